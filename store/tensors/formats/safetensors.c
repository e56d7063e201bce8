/* Reads and writes safetensors headers. A file is the header's length in eight bytes, a JSON
 * object with each tensor's dtype, shape and data_offsets, and then the data. */
#include "store/tensors/formats/safetensors.h"

#include "store/files/signatures.h"
#include "store/json/raw_json.h"

#include <inttypes.h>
#include <stdlib.h>

enum { LENGTH_BYTES = 8 };

/* The format has no magic number, but a header's length has zeros in its four high bytes, which no
 * text has. */
bool safetensors_has_magic(struct view start)
{
    return start.size > LENGTH_BYTES && !memcmp(start.data + 4, "\0\0\0\0", 4) &&
           (start.data[LENGTH_BYTES] == '{' || start.data[LENGTH_BYTES] == ' ');
}

static enum status read_length(int fd, uint64_t size, uint64_t *length, struct error *err)
{
    char first[SIGNATURE_BYTES] = {0};
    struct view start = {first, size < sizeof first ? size : sizeof first};
    TRY(file_read(fd, 0, first, start.size, err));
    memcpy(length, first, LENGTH_BYTES);
    bool plausible = *length && *length <= SAFETENSORS_MAX_HEADER && first[LENGTH_BYTES] == '{';
    if (!plausible)
        TRY(signature_check_model(start, err));
    if (size < LENGTH_BYTES)
        return error_set(err, STATUS_BAD_FILE,
                         "the file has only %" PRIu64 " bytes; was the download cut short?", size);
    if (*length > SAFETENSORS_MAX_HEADER)
        return error_set(err, STATUS_BAD_FILE,
                         "this is not a safetensors file: it claims a header of %" PRIu64
                         " bytes, and the limit is %d",
                         *length, SAFETENSORS_MAX_HEADER);
    if (*length > size - LENGTH_BYTES)
        return error_set(err, STATUS_BAD_FILE,
                         "the header alone needs %" PRIu64 " bytes but the file has %" PRIu64
                         "; was the download cut short?",
                         LENGTH_BYTES + *length, size);
    return STATUS_OK;
}

/* False unless `list` is an array of at most `most` whole numbers. */
static bool parse_numbers(struct raw_json list, uint64_t *numbers, size_t most, size_t *count)
{
    struct raw_json item;
    *count = 0;
    if (list.kind != RAW_JSON_ARRAY)
        return false;
    for (struct view rest = list.text; raw_json_next_item(&rest, &item);)
        if (*count == most || !raw_json_u64(item, &numbers[(*count)++]))
            return false;
    return true;
}

static enum status parse_dtype(struct raw_json value, struct arena *arena, struct tensor *tensor,
                               struct error *err)
{
    struct view name = {0};
    if (value.kind == RAW_JSON_STRING && !raw_json_string(value, arena, &name))
        return error_no_memory(err);
    tensor->dtype = dtype_named(name);
    if (!tensor->dtype)
        return error_set(err, STATUS_BAD_FILE, "%.*s is not a dtype that slabd knows",
                         VIEW_ARGS(value.text));
    return STATUS_OK;
}

static enum status parse_shape(struct raw_json value, struct arena *arena, struct tensor *tensor,
                               struct error *err)
{
    uint64_t dims[MAX_RANK];
    size_t rank;
    if (!parse_numbers(value, dims, MAX_RANK, &rank))
        return error_set(err, STATUS_BAD_FILE,
                         "the shape must be a list of at most %d whole numbers, not %.*s", MAX_RANK,
                         VIEW_ARGS(value.text));
    uint64_t *kept = arena_alloc(arena, rank * sizeof *dims);
    if (!kept)
        return error_no_memory(err);
    tensor->shape = (struct shape){rank, memcpy(kept, dims, rank * sizeof *dims)};
    return shape_bytes(tensor->shape, tensor->dtype, STATUS_BAD_FILE, &tensor->bytes, err);
}

/* Leaves `start` counted from the data. */
static enum status parse_offsets(struct raw_json value, struct arena *arena, struct tensor *tensor,
                                 struct error *err)
{
    uint64_t ends[2];
    size_t count;
    (void)arena;
    if (!parse_numbers(value, ends, 2, &count) || count != 2 || ends[0] > ends[1] ||
        ends[1] > INT64_MAX)
        return error_set(err, STATUS_BAD_FILE, "data_offsets must be [start, end], not %.*s",
                         VIEW_ARGS(value.text));
    if (ends[1] - ends[0] != tensor->bytes)
        return error_set(err, STATUS_BAD_FILE,
                         "its dtype and shape need %" PRIu64
                         " bytes but its data_offsets span %" PRIu64,
                         tensor->bytes, ends[1] - ends[0]);
    tensor->start = ends[0];
    return STATUS_OK;
}

/* Each needs those before it. */
static const struct entry_field {
    const char *key;
    enum status (*parse)(struct raw_json value, struct arena *arena, struct tensor *tensor,
                         struct error *err);
} FIELDS[] = {{"dtype", parse_dtype}, {"shape", parse_shape}, {"data_offsets", parse_offsets}};

static enum status parse_tensor(struct raw_json entry, struct arena *arena, struct tensor *tensor,
                                struct error *err)
{
    struct raw_json values[COUNT_OF(FIELDS)] = {0}, key, value;
    if (entry.kind != RAW_JSON_OBJECT)
        return error_set(err, STATUS_BAD_FILE, "its entry is not a JSON object");
    for (struct view rest = entry.text; raw_json_next_member(&rest, &key, &value);)
        for (size_t i = 0; i < COUNT_OF(FIELDS); i++) {
            if (!raw_json_is(key, FIELDS[i].key))
                continue;
            if (values[i].text.size)
                return error_set(err, STATUS_BAD_FILE, "it has \"%s\" twice", FIELDS[i].key);
            values[i] = value;
        }
    for (size_t i = 0; i < COUNT_OF(FIELDS); i++) {
        if (!values[i].text.size)
            return error_set(err, STATUS_BAD_FILE, "it has no \"%s\"", FIELDS[i].key);
        TRY(FIELDS[i].parse(values[i], arena, tensor, err));
    }
    return STATUS_OK;
}

static enum status parse_metadata(struct raw_json value, struct file_header *header,
                                  struct error *err)
{
    if (value.kind == RAW_JSON_NULL)
        return STATUS_OK;
    if (value.kind != RAW_JSON_OBJECT || header->metadata.size)
        return error_set(err, STATUS_BAD_FILE, "__metadata__ must be one JSON object");
    header->metadata = value.text;
    return STATUS_OK;
}

static enum status parse_header(struct arena *arena, struct file_header *header, struct error *err)
{
    static const char SHORTEST_ENTRY[] = "'':{'dtype':'U8','shape':[],'data_offsets':[0,1]}";
    struct raw_json root, key, value;
    if (raw_json_scan(header->text, STATUS_BAD_FILE, &root, err) != STATUS_OK)
        return error_context(err, "the safetensors header is damaged");
    if (root.kind != RAW_JSON_OBJECT)
        return error_set(err, STATUS_BAD_FILE, "the safetensors header is not a JSON object");
    size_t most = header->text.size / strlen(SHORTEST_ENTRY) + 1;
    header->tensors = arena_alloc(arena, most * sizeof *header->tensors);
    if (!header->tensors)
        return error_no_memory(err);
    for (struct view rest = root.text; raw_json_next_member(&rest, &key, &value);) {
        if (raw_json_is(key, "__metadata__")) {
            TRY(parse_metadata(value, header, err));
            continue;
        }
        struct tensor tensor = {0};
        if (!raw_json_string(key, arena, &tensor.name))
            return error_no_memory(err);
        if (parse_tensor(value, arena, &tensor, err) != STATUS_OK)
            return error_context(err, "tensor \"%.*s\"", VIEW_ARGS(tensor.name));
        header->tensors[header->count++] = tensor;
    }
    return STATUS_OK;
}

static int by_place(const void *left, const void *right)
{
    const struct tensor *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

/* Sorts `tensors`, whose starts count from the file's. */
static enum status check_tiling(struct tensor *tensors, size_t count, uint64_t end, uint64_t size,
                                struct error *err)
{
    qsort(tensors, count, sizeof *tensors, by_place);
    for (size_t i = 0; i < count; i++) {
        if (tensors[i].start > end)
            return error_set(err, STATUS_BAD_FILE,
                             "a %" PRIu64 "-byte gap comes before tensor \"%.*s\"",
                             tensors[i].start - end, VIEW_ARGS(tensors[i].name));
        if (i && tensors[i].start < end)
            return error_set(err, STATUS_BAD_FILE, "tensors \"%.*s\" and \"%.*s\" overlap",
                             VIEW_ARGS(tensors[i - 1].name), VIEW_ARGS(tensors[i].name));
        end += tensors[i].bytes;
    }
    if (end != size)
        return error_set(err, STATUS_BAD_FILE,
                         "the header describes a file of %" PRIu64
                         " bytes but this one has %" PRIu64 "; %s",
                         end, size,
                         end > size ? "was the download cut short?"
                                    : "it has trailing bytes, so download it again");
    return STATUS_OK;
}

enum status safetensors_read_header(int fd, uint64_t size, struct arena *arena,
                                    struct file_header *header, struct bytes *warnings,
                                    struct error *err)
{
    uint64_t length;
    (void)warnings;
    TRY(read_length(fd, size, &length, err));
    char *text = arena_alloc(arena, length);
    if (!text)
        return error_no_memory(err);
    *header = (struct file_header){.text = {text, length}};
    TRY(file_read(fd, LENGTH_BYTES, text, length, err));
    TRY(parse_header(arena, header, err));
    for (size_t i = 0; i < header->count; i++)
        header->tensors[i].start += LENGTH_BYTES + length;
    enum status tiling =
        check_tiling(header->tensors, header->count, LENGTH_BYTES + length, size, err);
    /* A repeated entry also overlaps itself, and its name is the better explanation. */
    TRY(tensors_sort(header->tensors, header->count, err));
    return tiling;
}

void safetensors_write(struct bytes *out, const struct tensor *tensors, size_t count,
                       struct view metadata)
{
    struct bulk_json json = {.out = out};
    size_t start = out->size;
    uint64_t offset = 0;
    bytes_put_u64(out, 0);
    bulk_json_object(&json, NULL);
    if (metadata.size)
        bulk_json_raw(&json, "__metadata__", metadata);
    for (size_t i = 0; i < count; i++) {
        bulk_json_key(&json, tensors[i].name);
        bulk_json_object(&json, NULL);
        bulk_json_string(&json, "dtype", tensors[i].dtype->name);
        shape_write(&json, "shape", tensors[i].shape);
        bulk_json_array(&json, "data_offsets");
        bulk_json_u64(&json, NULL, offset);
        offset += tensors[i].bytes;
        bulk_json_u64(&json, NULL, offset);
        bulk_json_array_end(&json);
        bulk_json_object_end(&json);
    }
    bulk_json_object_end(&json);
    bytes_put(out, "       ", (start - out->size) % 8);
    uint64_t length = out->size - start - LENGTH_BYTES;
    if (!out->failed)
        memcpy(out->data + start, &length, LENGTH_BYTES);
}
