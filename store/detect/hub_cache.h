/* The layout of a Hugging Face cache: models--ORG--NAME/snapshots/COMMIT/, and refs/main, which
 * names the current commit. */
#pragma once

#include "store/core/confinement.h"

#include <limits.h>

/* Whether `path` lies in a snapshot of a repository whose refs/main names another one. */
bool hub_cache_is_stale(const char *path);

/* Whether `path` is a snapshot's own folder. */
bool hub_cache_is_snapshot(const char *path);

/* The commit that a branch or tag names in a repository's folder; empty if there is no such ref. */
enum { HUB_REF_BYTES = 256 };
struct view hub_cache_read_ref(struct view repository, const char *ref, char text[HUB_REF_BYTES]);

/* A place's relative path, with ORG/NAME in place of a repository's current snapshot. NULL if
 * memory runs out. */
const char *hub_cache_alias(const struct data_place *place, struct arena *arena);

/* The other way: a folder that would be served under `name`, if it exists. There are several, since
 * an id may lack its ORG, and a data folder may be the repository itself. False if the guess of
 * this number does not apply. */
enum { HUB_CACHE_GUESSES = 3 };
bool hub_cache_guess_folder(const struct data_folder *data, const char *name, unsigned guess,
                            char folder[PATH_MAX]);
