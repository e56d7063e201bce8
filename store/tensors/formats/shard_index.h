/* The index of a sharded model: which file holds each tensor. */
#pragma once

#include "base/arena.h"

struct shard_file {
    const char *written; /* as the index has it */
    const char *path;    /* absolute, but not yet known to exist or to lie in a data folder */
    size_t tensors;      /* how many the index puts there */
};

struct shard_entry {
    struct view name;
    uint32_t shard;
};

/* Everything lies in the arena that it was read into. */
struct shard_index {
    struct view text;
    struct view metadata;      /* a JSON object, or empty */
    struct shard_file *shards; /* distinct, in byte order of their paths */
    size_t shard_count;
    struct shard_entry *entries; /* distinct, in byte order of their names */
    size_t entry_count;
};

/* Reads a file of `size` bytes that lies in `folder`, an absolute path. */
enum status shard_index_read(int fd, uint64_t size, struct view folder, struct arena *arena,
                             struct shard_index *index, struct error *err);

/* NULL if the index does not list this tensor. */
const struct shard_entry *shard_index_find(const struct shard_index *index, struct view name);
