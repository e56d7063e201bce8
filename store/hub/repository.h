/* A repository of the Hugging Face Hub, as slabd can serve it. It is one of two things:
 *
 *   a repository in a Hub cache      with its real commits and ids; see cached_repository.h
 *   a folder of registered models    with a made-up commit; see plain_repository.h
 *
 * Find it by its name, and then check out a revision to get its files. */
#pragma once

#include "store/core/confinement.h"
#include "store/hub/repository_file.h"
#include "store/tensors/registry/registry.h"

/* All that it points to lies in its arena. */
struct repository {
    const struct data_folders *folders;
    struct arena *arena;
    const char *name;
    const char *root;      /* the folder of its models, or NULL if it has none */
    const char *cache;     /* its folder in a Hub cache, or NULL */
    const char *main;      /* in a cache, the commit that stands for main; NULL if none does */
    const char *waits_for; /* NULL unless one of its models is being written */

    /* Of the revision that is checked out. */
    char commit[HUB_ID_SIZE];
    struct repository_file *files; /* in byte order of their paths */
    size_t count;
    bool is_partial; /* the commit may have files that are not among these */
};

/* STATUS_NOT_FOUND if `name` is no repository's. The result outlasts `txn`. */
enum status repository_find(struct txn *txn, const struct data_folders *folders, const char *name,
                            struct arena *arena, struct repository *repository, struct error *err);

/* Call it once. STATUS_NOT_FOUND if the revision is not held, and STATUS_CONFLICT while the
 * repository's weights are being written. */
enum status repository_check_out(struct repository *repository, const char *revision,
                                 struct error *err);

/* NULL if the revision lists no such file. */
const struct repository_file *repository_file(const struct repository *repository,
                                              const char *path);

/* For a path that is not listed: whether the commit is known to have no such file. */
bool repository_knows_absent(const struct repository *repository, const char *path);

/* Call it before a file is sent. It proves that the file lies within bounds, and is as listed. */
enum status repository_check_file(const struct repository *repository,
                                  const struct repository_file *file, struct error *err);

struct repository_ref {
    const char *name; /* such as "main" or "refs/pr/1" */
    char commit[HUB_ID_SIZE];
};

/* The revisions that have a name, in byte order. Call it in place of repository_check_out(). */
enum status repository_list_refs(struct repository *repository, struct repository_ref **refs,
                                 size_t *count, struct error *err);
