/* Models that a client describes: each tensor is a stretch of bare numbers in any file. */
#pragma once

#include "store/tensors/registry/registry.h"

/* Borrows everything. Of the tensor, the name, dtype, shape and start must be set. */
struct region {
    struct tensor tensor;
    const char *path; /* as a user gives it: absolute, or relative to a data folder */
};

/* Asked in the writing transaction, with the version that would be replaced or NULL. It may refuse.
 */
struct replace_check {
    enum status (*check)(void *state, const struct hash *version, struct error *err);
    void *state;
};

/* Checks the regions against their files, reordering them, and stores them as the model `name`.
 * That replaces a model of regions, and is STATUS_CONFLICT for any other. */
enum status regions_register(const struct store *store, const struct data_folders *folders,
                             const char *name, struct region *regions, size_t count,
                             struct replace_check may_replace, struct arena *arena,
                             struct error *err);
