/* The table of containers: the kinds of file that hold tensors. It tells a file's kind from its
 * name or its first bytes, and gives the function that lists its tensors.
 *
 * To add a container, write a file with those functions, and give it a number here and a row in
 * container.c. */
#pragma once

#include "store/tensors/formats/file_header.h"

/* The number of a row. It is never stored. */
enum model_format {
    MODEL_SAFETENSORS,
    MODEL_INDEX, /* *.safetensors.index.json, with the shards that it names */
    MODEL_NPY,
    MODEL_GGUF_SPLIT, /* *-00001-of-0000N.gguf, with the others of its N */
    MODEL_GGUF,
    MODEL_PYTORCH,
    MODEL_PYTORCH_INDEX, /* *.bin.index.json, with the shards that it names */
    MODEL_FORMAT_COUNT,
};

enum { CONTAINER_MAX_SUFFIXES = 4 };

/* A path, less its suffixes, is `stem` and then `variant`, such as ".fp16". Both view the path. */
struct container_name {
    enum model_format format;
    struct view stem;
    struct view variant;
};

struct container {
    const char *kind;                             /* its name in --formats, which rows may share */
    const char *suffixes[CONTAINER_MAX_SUFFIXES]; /* the usual one first */
    const char *default_stem;                     /* a file of this stem takes its folder's name */

    /* The rule of its names: whether `path` is such a name with this suffix, in any letter case. If
     * so, it sets the stem and the variant. */
    bool (*parse_name)(struct view path, const char *suffix, struct container_name *name);

    /* Whether a file that starts so is of this kind. NULL if only its name can tell. */
    bool (*has_magic)(struct view start);

    /* Whether a file with such a name is plainly another program's, by its first 64 KiB. NULL if
     * the name is not in wider use. */
    bool (*is_foreign)(const char *path, struct view start);

    /* A container has one of these two. An index holds no tensors, but names files that do. */
    read_header_fn *read_header;
    const struct container *shards;
    bool is_split; /* such an index is the first of its own shards, and its name tells the others */
};

const struct container *container_of(enum model_format format);

/* False if the path is not named as any container is. */
bool container_parse_name(struct view path, struct container_name *name);

/* False if no container starts so. */
bool container_find_by_magic(struct view start, enum model_format *format);

/* For the path of a split's first file: how many files there are, and the path of the one of this
 * number, from 0. That is NULL if memory runs out. */
size_t container_split_files(const char *first);
const char *container_split_path(const char *first, size_t number, struct arena *arena);

/* Whether it is an index, and whether an index may name such files as its shards. */
bool container_is_index(enum model_format format);
bool container_can_be_shard(enum model_format format);
