#include "store/ingest/file_type.h"

#include "store/frames/format.h"
#include "store/ingest/hub_cache.h"
#include "store/ingest/text_stream.h"
#include "store/tensors/npy_reader.h"

enum { SNIFF_BYTES = 64 * 1024 };

static const struct suffix {
    const char *text;
    struct file_type type;
} SUFFIXES[] = {
    {".safetensors", {KIND_MODEL, .model = MODEL_SAFETENSORS}},
    {".npy", {KIND_MODEL, .model = MODEL_NPY}},
};

static const char *const COMPRESSION_SUFFIXES[] = {".gz", ".zst", ".zstd"};

/* A path, less its suffixes, is `stem` and then `variant`. */
struct parsed_name {
    struct file_type type;
    struct view stem;
    struct view variant;
};

static bool strip(struct view *text, const char *suffix)
{
    bool found = view_ends_with_any_case(*text, suffix);
    text->size -= found ? strlen(suffix) : 0;
    return found;
}

bool file_is_named_as_compressed(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(COMPRESSION_SUFFIXES); i++)
        if (view_ends_with_any_case(view_of(path), COMPRESSION_SUFFIXES[i]))
            return true;
    return false;
}

/* X.safetensors.index.json, with a variant such as ".fp16" before or after ".index". */
static bool parse_index_name(struct view path, struct parsed_name *name)
{
    struct view variant = {0};
    if (!strip(&path, ".json"))
        return false;
    bool has_index = strip(&path, ".index");
    if (!has_index || !strip(&path, ".safetensors")) {
        const char *dot = memrchr(path.data, '.', path.size);
        variant = dot ? view_after(path, (size_t)(dot - path.data)) : path;
        path.size -= variant.size;
        if (memchr(variant.data, '/', variant.size) ||
            !strip(&path, has_index ? ".safetensors" : ".safetensors.index"))
            return false;
    }
    *name = (struct parsed_name){{KIND_MODEL, .model = MODEL_INDEX}, path, variant};
    return true;
}

static struct parsed_name parse_name(const char *path)
{
    struct parsed_name name = {.stem = view_of(path)};
    bool compressed = false;
    if (parse_index_name(name.stem, &name))
        return name;
    for (size_t i = 0; i < COUNT_OF(COMPRESSION_SUFFIXES) && !compressed; i++)
        compressed = strip(&name.stem, COMPRESSION_SUFFIXES[i]);
    if (format_take_suffix(&name.stem, &name.type.frames))
        name.type.kind = KIND_TRAJECTORY;
    for (size_t i = 0; i < COUNT_OF(SUFFIXES) && name.type.kind == KIND_UNKNOWN; i++)
        if (!compressed && strip(&name.stem, SUFFIXES[i].text))
            name.type = SUFFIXES[i].type;
    return name;
}

struct file_type file_type_of_path(const char *path)
{
    return parse_name(path).type;
}

bool file_is_named_by_folder(const char *path)
{
    struct parsed_name name = parse_name(path_last(path));
    return view_is(name.stem, "model") && !name.variant.size;
}

/* A header's length has zeros in its high bytes, which no text has. */
static bool looks_like_safetensors(struct view start)
{
    return start.size > 8 && !memcmp(start.data + 4, "\0\0\0", 4) &&
           (start.data[8] == '{' || start.data[8] == ' ');
}

static enum status type_of_start(struct view start, bool compressed, struct file_type *type,
                                 struct error *err)
{
    bool is_npy = view_starts_with(start, view_of(NPY_MAGIC));
    if (is_npy || looks_like_safetensors(start)) {
        *type = (struct file_type){KIND_MODEL, .model = is_npy ? MODEL_NPY : MODEL_SAFETENSORS};
        return compressed ? error_set(err, STATUS_BAD_FILE,
                                      "a model is read in place, so it must not be compressed")
                          : STATUS_OK;
    }
    *type = (struct file_type){KIND_TRAJECTORY};
    return format_guess(start, &type->frames, err);
}

enum status file_type_of_content(int fd, uint64_t size, struct file_type *type, struct error *err)
{
    struct text_stream *stream;
    struct bytes start = {0};
    bool compressed;
    TRY(text_is_packed(fd, size, &compressed, err));
    TRY(text_stream_open(fd, size, &stream, err));
    enum status status = text_stream_read(stream, SNIFF_BYTES, &start, err);
    if (status == STATUS_OK)
        status = type_of_start(bytes_view(&start), compressed, type, err);
    bytes_close(&start);
    text_stream_close(stream);
    return status;
}

const char *file_preferred_name(const struct place *place, enum file_kind kind, struct arena *arena)
{
    const char *path = kind == KIND_MODEL ? hub_cache_alias(place, arena) : place->relative;
    if (!path)
        return NULL;
    struct parsed_name parsed = parse_name(path);
    if (!parsed.stem.size || parsed.stem.data[parsed.stem.size - 1] == '/')
        return path;
    char *name = arena_printf(arena, "%.*s%.*s", (int)parsed.stem.size, parsed.stem.data,
                              VIEW_ARGS(parsed.variant));
    if (!name || kind != KIND_MODEL || strcmp(path_last(name), "model") != 0)
        return name;
    if (!strchr(name, '/'))
        return *path_last(place->folder->path) ? path_last(place->folder->path) : name;
    name[path_parent(name).size] = '\0';
    return name;
}
