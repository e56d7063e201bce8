/* Asks the tables of tensor containers, frame formats and compressions what a file is. */
#include "store/detect/file_type.h"

#include "store/detect/hub_cache.h"
#include "store/files/compression.h"
#include "store/files/text_stream.h"
#include "store/frames/formats/frame_format.h"

enum { SNIFF_BYTES = 64 * 1024 };

/* A path, less its suffixes, is `stem` and then `variant`. */
struct parsed_name {
    struct file_type type;
    struct view stem;
    struct view variant;
};

bool file_type_is_named_as_compressed(const char *path)
{
    struct view name = view_of(path);
    return compression_take_suffix(&name);
}

/* Only frames may have a compression's suffix too, since a model is read in place. */
static struct parsed_name parse_name(const char *path)
{
    struct parsed_name name = {.stem = view_of(path)};
    struct container_name model;
    if (container_parse_name(name.stem, &model))
        return (struct parsed_name){{KIND_MODEL, .model = model.format}, model.stem, model.variant};
    compression_take_suffix(&name.stem);
    if (frame_format_take_suffix(&name.stem, &name.type.frames))
        name.type.kind = KIND_TRAJECTORY;
    return name;
}

struct file_type file_type_of_path(const char *path)
{
    return parse_name(path).type;
}

/* A model that was told by its content, and has no known suffix, follows safetensors' rule. */
static bool is_default_stem(const struct parsed_name *name, struct view stem)
{
    enum model_format format = name->type.kind == KIND_MODEL ? name->type.model : MODEL_SAFETENSORS;
    const char *default_stem = container_of(format)->default_stem;
    return default_stem && view_is(stem, default_stem);
}

bool file_type_is_named_by_folder(const char *path)
{
    struct parsed_name name = parse_name(path_last(path));
    return is_default_stem(&name, name.stem) && !name.variant.size;
}

static enum status type_of_start(struct view start, bool compressed, struct file_type *type,
                                 struct error *err)
{
    *type = (struct file_type){KIND_MODEL};
    if (container_find_by_magic(start, &type->model)) {
        return compressed ? error_set(err, STATUS_BAD_FILE,
                                      "a model is read in place, so it must not be compressed")
                          : STATUS_OK;
    }
    *type = (struct file_type){KIND_TRAJECTORY};
    return frame_format_guess(start, &type->frames, err);
}

enum status file_type_of_content(int fd, uint64_t size, struct file_type *type, struct error *err)
{
    struct text_stream *stream;
    struct bytes start = {0};
    bool compressed;
    TRY(text_stream_is_needed(fd, size, &compressed, err));
    TRY(text_stream_open(fd, size, &stream, err));
    enum status status = text_stream_read(stream, SNIFF_BYTES, &start, err);
    if (status == STATUS_OK)
        status = type_of_start(bytes_view(&start), compressed, type, err);
    bytes_close(&start);
    text_stream_close(stream);
    return status;
}

const char *file_type_preferred_name(const struct data_place *place, enum file_kind kind,
                                     struct arena *arena)
{
    const char *path = kind == KIND_MODEL ? hub_cache_alias(place, arena) : place->relative;
    if (!path)
        return NULL;
    struct parsed_name parsed = parse_name(path);
    if (!parsed.stem.size || parsed.stem.data[parsed.stem.size - 1] == '/')
        return path;
    char *name = arena_printf(arena, "%.*s%.*s", (int)parsed.stem.size, parsed.stem.data,
                              VIEW_ARGS(parsed.variant));
    if (!name || kind != KIND_MODEL || !is_default_stem(&parsed, view_of(path_last(name))))
        return name;
    if (!strchr(name, '/'))
        return *path_last(place->folder->path) ? path_last(place->folder->path) : name;
    name[path_parent(name).size] = '\0';
    return name;
}
