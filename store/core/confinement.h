/* The rule that no path leaves the data folders. A file may be read if its real path lies in a data
 * folder or among the blobs of its own Hub cache, or anywhere with --follow-symlinks. The
 * store's own files are never data. */
#pragma once

#include "base/file.h"
#include "store/core/data_folders.h"

/* Finds a path that a user gave, absolute or relative to a data folder. STATUS_FORBIDDEN if it
 * lies outside them, whether or not it exists; STATUS_NOT_FOUND if it is missing. */
enum status confinement_locate(const struct data_folders *folders, const char *given,
                               struct arena *arena, struct data_place *place, struct error *err);

/* Opens a regular file to read, and then checks where the open file really lies: in a data
 * folder, or in the Hub cache repository that `path` is in. The messages do not name the file.
 * STATUS_NOT_FOUND if it is missing, STATUS_FORBIDDEN if it leads outside. With NULL `folders`,
 * for the store's own files, any place will do. */
enum status confinement_open(const struct data_folders *folders, const char *path, int *fd,
                             struct stamp *stamp, struct error *err);

/* Whether following `path` to `real`, its form without links, stays within bounds. */
bool confinement_allows(const struct data_folders *folders, const char *path, const char *real);

/* Whether a path without links belongs to the store. */
bool confinement_is_store(const struct data_folders *folders, const char *real);
