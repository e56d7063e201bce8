/* Uploaded models lie in the store and are registered by path, so they must follow a store that is
 * moved or copied. */
#pragma once

#include "base/arena.h"
#include "store/records/source.h"

/* The uploads that models use. Of each, only the path, the name, the size and the time are set. */
enum status relocate_list(const struct store *store, struct arena *arena, struct source **uploads,
                          size_t *count, struct error *err);

/* Where an upload that was registered under `old_path` lies in this store. */
enum status relocate_path(const struct store *store, const char *old_path, char path[PATH_MAX],
                          struct error *err);

/* Points each uploaded model at its file in this store. Its version stays. */
enum status relocate_uploads(const struct store *store, struct error *err);
