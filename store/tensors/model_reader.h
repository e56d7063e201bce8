/* What ingest needs of models: reading their headers, and putting them in the registry. */
#pragma once

#include "store/folders.h"
#include "store/store.h"
#include "store/tensors/container.h"

/* Where a model is to be read from. */
struct model_source {
    enum model_format format;
    const char *path;              /* absolute */
    const char *relative;          /* as users see it; its shards' paths follow from it */
    const struct folders *folders; /* NULL for an upload, which lies in the store */
};

/* The distinct files that an index names, as absolute paths (see path_join) in byte order,
 * whether or not they exist. */
enum status model_list_shards(const struct model_source *index, struct arena *arena,
                              const char ***paths, size_t *count, struct error *err);

/* A model whose tensors are in the catalog under an id that no name points to yet. */
struct staged_model {
    uint32_t id;
    uint64_t tensors;
    struct view record; /* for model_publish(); in the arena given to model_stage() */
};

/* Reads the headers, and only those, and stores the tensors in transactions of its own.
 * Adds to the list of `warnings`. Errors name a shard, but not the source's own path. */
enum status model_stage(const struct store *store, const struct model_source *source,
                        struct arena *arena, struct staged_model *staged, struct bytes *warnings,
                        struct error *err);

/* Points `name` at a staged model, and removes the model that it named before. */
enum status model_publish(struct txn *txn, const char *name, const struct staged_model *staged,
                          struct error *err);

/* Removes a staged model that will not be published. */
enum status model_discard(struct txn *txn, const struct staged_model *staged, struct error *err);

/* The absolute path that the model was read from, valid as long as `txn`; "" for raw regions.
 * STATUS_NOT_FOUND if no model has this name. */
enum status model_source_path(struct txn *txn, const char *name, const char **path,
                              struct error *err);

/* STATUS_NOT_FOUND if no model has this name. */
enum status model_remove(struct txn *txn, const char *name, struct error *err);
