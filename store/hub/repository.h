/* A folder of registered models, seen as a repository of the Hugging Face Hub. */
#pragma once

#include "store/core/confinement.h"
#include "store/hub/repository_file.h"
#include "store/tensors/registry/registry.h"

enum { HUB_ID_SIZE = 41 }; /* 40 hex digits, as git has them, and a NUL */

/* What it holds at one moment. */
struct repository {
    const char *root;              /* absolute; NULL for a model that has no folder of its own */
    struct repository_file *files; /* in byte order of their paths */
    size_t count;
    char commit[HUB_ID_SIZE]; /* changes when any file does */
};

/* Finds the weights through the catalog, and the files that go with them on disk. It opens none of
 * them. STATUS_NOT_FOUND if `name` is no repository's. The result lies in `arena`. */
enum status repository_find(struct txn *txn, const struct data_folders *folders, const char *name,
                            struct arena *arena, struct repository *repository, struct error *err);

/* Whether `revision` means what the repository holds. In a Hub cache the snapshot's own commit
 * does, and then becomes `commit`, since a client files what it asked for under that. */
bool repository_choose_revision(struct repository *repository, const char *revision);

/* NULL if it has no such file. */
const struct repository_file *repository_file(const struct repository *repository,
                                              struct view path);

/* An id for the content of `count` files, which takes no reading. */
void repository_id(const struct repository_file *files, size_t count, char id[HUB_ID_SIZE]);
