/* Reads a model from its file, or from an index and its shards, and stages it in the registry. */
#pragma once

#include "store/core/confinement.h"
#include "store/tensors/formats/container.h"
#include "store/tensors/registry/registry.h"

/* Where a model is to be read from. */
struct model_source {
    enum model_format format;
    const char *path;                   /* absolute */
    const char *relative;               /* as users see it; its shards' paths follow from it */
    const struct data_folders *folders; /* NULL for an upload, which lies in the store */
};

/* The distinct files that an index names, as absolute paths (see path_join) in byte order,
 * whether or not they exist. */
enum status model_reader_list_shards(const struct model_source *index, struct arena *arena,
                                     const char ***paths, size_t *count, struct error *err);

/* Reads the headers, and only those, and stores the tensors in transactions of its own.
 * Adds to the list of `warnings`. Errors name a shard, but not the source's own path. */
enum status model_reader_stage(const struct store *store, const struct model_source *source,
                               struct arena *arena, struct staged_model *staged,
                               struct bytes *warnings, struct error *err);
