/* The table of containers, and the rules of their files' names. */
#include "store/tensors/formats/container.h"

#include "store/tensors/formats/gguf.h"
#include "store/tensors/formats/npy_read.h"
#include "store/tensors/formats/pytorch.h"
#include "store/tensors/formats/safetensors.h"

#include <assert.h>

static bool strip_suffix(struct view *text, const char *suffix)
{
    if (!view_ends_with_any_case(*text, suffix))
        return false;
    text->size -= strlen(suffix);
    return true;
}

/* STEM.SUFFIX */
static bool parse_plain_name(struct view path, const char *suffix, struct container_name *name)
{
    *name = (struct container_name){.stem = path};
    return strip_suffix(&name->stem, suffix);
}

/* STEM.SUFFIX.index.json, with a variant such as ".fp16" before or after ".index". */
static bool parse_index_name(struct view path, const char *suffix, struct container_name *name)
{
    if (!strip_suffix(&path, ".json"))
        return false;
    bool ends_in_index = strip_suffix(&path, ".index");
    if (ends_in_index && parse_plain_name(path, suffix, name))
        return true;

    const char *dot = memrchr(path.data, '.', path.size);
    if (!dot)
        return false;
    struct view variant = view_after(path, (size_t)(dot - path.data));
    if (memchr(variant.data, '/', variant.size))
        return false;
    path.size -= variant.size;
    if (!ends_in_index && !strip_suffix(&path, ".index"))
        return false;
    *name = (struct container_name){.stem = path, .variant = variant};
    return strip_suffix(&name->stem, suffix);
}

/* STEM.SUFFIX, where the suffix stays in the model's name. */
static bool parse_suffixed_name(struct view path, const char *suffix, struct container_name *name)
{
    if (!parse_plain_name(path, suffix, name))
        return false;
    name->variant = view_after(path, name->stem.size);
    return true;
}

/* Of the many files that end in .bin, only pytorch_model*.bin. */
static bool parse_pytorch_name(struct view path, const char *suffix, struct container_name *name)
{
    if (!parse_suffixed_name(path, suffix, name))
        return false;
    const char *slash = memrchr(path.data, '/', path.size);
    struct view file = view_after(path, slash ? (size_t)(slash + 1 - path.data) : 0);
    return strcmp(suffix, ".bin") != 0 || view_starts_with(file, view_of("pytorch_model"));
}

/* An index whose shards' suffix stays in the model's name. */
static bool parse_suffixed_index_name(struct view path, const char *suffix,
                                      struct container_name *name)
{
    if (!parse_index_name(path, suffix, name))
        return false;
    name->stem.size += strlen(suffix);
    return true;
}

#define SPLIT_START "-00001-of-"
enum { SPLIT_DIGITS = 5 };

/* Takes "-00001-of-0000N" off a stem. Returns N, or 0 if it ends otherwise. */
static size_t strip_split(struct view *stem)
{
    uint64_t files;
    if (stem->size < SPLIT_DIGITS ||
        !view_to_u64(view_after(*stem, stem->size - SPLIT_DIGITS), &files))
        return 0;
    stem->size -= SPLIT_DIGITS;
    return strip_suffix(stem, SPLIT_START) ? files : 0;
}

static bool parse_split_name(struct view path, const char *suffix, struct container_name *name)
{
    return parse_suffixed_name(path, suffix, name) && strip_split(&name->stem);
}

static struct view without_suffix(const char *path)
{
    return (struct view){path, (size_t)(strrchr(path, '.') - path)};
}

size_t container_split_files(const char *first)
{
    struct view stem = without_suffix(first);
    return strip_split(&stem);
}

const char *container_split_path(const char *first, size_t number, struct arena *arena)
{
    struct view stem = without_suffix(first);
    strip_split(&stem);
    return arena_printf(arena, "%.*s-%0*zu%s", (int)stem.size, stem.data, SPLIT_DIGITS, number + 1,
                        first + stem.size + 1 + SPLIT_DIGITS);
}

static const struct container CONTAINERS[MODEL_FORMAT_COUNT] = {
    [MODEL_SAFETENSORS] = {.kind = "safetensors",
                           .suffixes = {".safetensors"},
                           .default_stem = "model",
                           .parse_name = parse_plain_name,
                           .has_magic = safetensors_has_magic,
                           .read_header = safetensors_read_header},
    [MODEL_INDEX] = {.kind = "safetensors",
                     .suffixes = {".safetensors"},
                     .default_stem = "model",
                     .parse_name = parse_index_name,
                     .shards = &CONTAINERS[MODEL_SAFETENSORS]},
    [MODEL_NPY] = {.kind = "npy",
                   .suffixes = {".npy"},
                   .default_stem = "model",
                   .parse_name = parse_plain_name,
                   .has_magic = npy_has_magic,
                   .read_header = npy_read_header},
    [MODEL_GGUF_SPLIT] = {.kind = "gguf",
                          .suffixes = {".gguf"},
                          .default_stem = "model",
                          .parse_name = parse_split_name,
                          .shards = &CONTAINERS[MODEL_GGUF],
                          .is_split = true},
    [MODEL_GGUF] = {.kind = "gguf",
                    .suffixes = {".gguf"},
                    .default_stem = "model",
                    .parse_name = parse_suffixed_name,
                    .has_magic = gguf_has_magic,
                    .read_header = gguf_read_header},
    [MODEL_PYTORCH] = {.kind = "pytorch",
                       .suffixes = {".bin", ".pt", ".pth", ".ckpt"},
                       .default_stem = "pytorch_model",
                       .parse_name = parse_pytorch_name,
                       .has_magic = pytorch_has_magic,
                       .is_foreign = pytorch_is_foreign,
                       .read_header = pytorch_read_header},
    [MODEL_PYTORCH_INDEX] = {.kind = "pytorch",
                             .suffixes = {".bin"},
                             .default_stem = "pytorch_model",
                             .parse_name = parse_suffixed_index_name,
                             .shards = &CONTAINERS[MODEL_PYTORCH]},
};

const struct container *container_of(enum model_format format)
{
    assert(format < MODEL_FORMAT_COUNT);
    return &CONTAINERS[format];
}

bool container_parse_name(struct view path, struct container_name *name)
{
    for (enum model_format format = 0; format < MODEL_FORMAT_COUNT; format++) {
        const struct container *container = &CONTAINERS[format];
        for (size_t i = 0; i < CONTAINER_MAX_SUFFIXES && container->suffixes[i]; i++) {
            struct container_name parsed;
            if (container->parse_name(path, container->suffixes[i], &parsed)) {
                *name = (struct container_name){format, parsed.stem, parsed.variant};
                return true;
            }
        }
    }
    return false;
}

bool container_find_by_magic(struct view start, enum model_format *format)
{
    for (enum model_format row = 0; row < MODEL_FORMAT_COUNT; row++)
        if (CONTAINERS[row].has_magic && CONTAINERS[row].has_magic(start)) {
            *format = row;
            return true;
        }
    return false;
}

bool container_is_index(enum model_format format)
{
    return container_of(format)->shards != NULL;
}

bool container_can_be_shard(enum model_format format)
{
    for (size_t i = 0; i < MODEL_FORMAT_COUNT; i++)
        if (CONTAINERS[i].shards == container_of(format))
            return true;
    return false;
}
