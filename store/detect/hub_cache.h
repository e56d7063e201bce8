/* The layout of a Hugging Face cache: models--ORG--NAME/snapshots/COMMIT/, and refs/main, which
 * names the current commit. */
#pragma once

#include "store/core/confinement.h"

/* Whether `path` lies in a snapshot of a repository whose refs/main names another one. */
bool hub_cache_is_stale(const char *path);

/* Whether `path` is a snapshot's own folder. */
bool hub_cache_is_snapshot(const char *path);

/* Whether `path` lies in the snapshot that a commit, a branch or a tag names. */
bool hub_cache_has_revision(const char *path, const char *revision);

/* A place's relative path, with ORG/NAME in place of a repository's current snapshot. NULL if
 * memory runs out. */
const char *hub_cache_alias(const struct data_place *place, struct arena *arena);
