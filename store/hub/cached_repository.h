/* A repository in a Hub cache. It is read from disk for each request, so it needs no scan, and
 * every copy of the cache gives the same answers. */
#pragma once

#include "store/hub/repository.h"

/* Sets `cache` and `main` if `name` means such a repository. If `root` is set, it must be one of
 * its snapshots. */
enum status cached_repository_find(const char *name, struct repository *repository,
                                   struct error *err);

enum status cached_repository_check_out(struct repository *repository, const char *revision,
                                        struct error *err);

/* Whether the cache's own client was told that the commit has no such file. */
bool cached_repository_notes_absent(const struct repository *repository, const char *path);

enum status cached_repository_list_refs(const struct repository *repository,
                                        struct repository_ref **refs, size_t *count,
                                        struct error *err);
