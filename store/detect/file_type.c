/* Asks the tables of containers, frame formats, importers and compressions what a file is. */
#include "store/detect/file_type.h"

#include "store/detect/hub_cache.h"
#include "store/files/compression.h"
#include "store/files/signatures.h"
#include "store/frames/formats/frame_format.h"
#include "store/frames/import/importer.h"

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

bool file_type_is_allxyz(const char *path)
{
    struct view name = view_of(path);
    compression_take_suffix(&name);
    return view_ends_with_any_case(name, "." KIND_ALLXYZ);
}

/* Only frames may have a compression's suffix too, since a model is read in place. An imported
 * kind's own suffix is part of its stem, and so is .allxyz. */
static struct parsed_name parse_name(const char *path)
{
    struct parsed_name name = {.stem = view_of(path)};
    struct container_name model;
    if (container_parse_name(name.stem, &model))
        return (struct parsed_name){{KIND_MODEL, .model = model.format}, model.stem, model.variant};
    compression_take_suffix(&name.stem);
    if (frame_format_take_suffix(&name.stem, &name.type.frames))
        name.type.kind = KIND_TRAJECTORY;
    else if (file_type_is_allxyz(path))
        name.type = (struct file_type){KIND_TRAJECTORY, FORMAT_XYZ};
    else if ((name.type.importer = importer_find_by_name(name.stem)))
        name.type = (struct file_type){KIND_TRAJECTORY, FORMAT_XYZ, .importer = name.type.importer};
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
    *type =
        (struct file_type){KIND_TRAJECTORY, FORMAT_XYZ, .importer = importer_find_by_magic(start)};
    if (type->importer)
        return STATUS_OK;
    *type = (struct file_type){KIND_MODEL};
    if (container_find_by_magic(start, &type->model)) {
        return compressed ? error_set(err, STATUS_BAD_FILE,
                                      "a model is read in place, so it must not be compressed")
                          : STATUS_OK;
    }
    *type = (struct file_type){KIND_TRAJECTORY};
    return frame_format_guess(start, &type->frames, err);
}

static enum status read_start(int fd, uint64_t size, struct bytes *start, struct error *err)
{
    struct text_stream *stream;
    TRY(text_stream_open(fd, size, &stream, err));
    enum status status = text_stream_read(stream, SNIFF_BYTES, start, err);
    text_stream_close(stream);
    return status;
}

enum status file_type_of_content(int fd, uint64_t size, struct file_type *type, struct error *err)
{
    struct bytes start = {0};
    bool compressed;
    TRY(text_stream_is_needed(fd, size, &compressed, err));
    enum status status = read_start(fd, size, &start, err);
    if (status == STATUS_OK)
        status = type_of_start(bytes_view(&start), compressed, type, err);
    bytes_close(&start);
    return status;
}

const char *file_type_kind_name(struct file_type type)
{
    if (type.kind == KIND_MODEL)
        return container_of(type.model)->kind;
    /* A text format goes by its usual suffix. */
    return type.importer ? importer_of(type.importer)->name
                         : frame_format_of(type.frames)->suffixes[0] + 1;
}

typedef bool is_foreign_fn(const char *path, struct view start);

static is_foreign_fn *foreign_test_of(struct file_type type)
{
    if (type.kind == KIND_MODEL)
        return container_of(type.model)->is_foreign;
    return type.importer ? importer_of(type.importer)->is_foreign : NULL;
}

bool file_type_has_common_name(struct file_type type)
{
    return foreign_test_of(type);
}

/* Whether a user must hear of a file that starts so, or will get its frames all the same. */
static bool is_of_interest(struct file_type type, struct view start)
{
    static const char ZEROS[32];
    struct error ignored;
    if (!start.size || view_starts_with(start, (struct view){ZEROS, sizeof ZEROS}) ||
        signature_is_failed_download(start))
        return true;
    return type.kind == KIND_TRAJECTORY && !importer_find_by_magic(start) &&
           frame_format_guess(start, &type.frames, &ignored) == STATUS_OK;
}

bool file_type_is_foreign(struct file_type type, const char *path, int fd, uint64_t size)
{
    struct bytes start = {0};
    struct error ignored;
    bool is_foreign = read_start(fd, size, &start, &ignored) == STATUS_OK &&
                      !is_of_interest(type, bytes_view(&start)) &&
                      foreign_test_of(type)(path, bytes_view(&start));
    bytes_close(&start);
    return is_foreign;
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
