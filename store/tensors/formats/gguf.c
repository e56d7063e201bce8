/* A file is "GGUF", a version (4 bytes), the counts of tensors and of keys (8 each), the keys with
 * their values, each tensor's name, dims, type and offset, and then the data, from the next
 * multiple of the alignment. A string is its length (8) and its bytes. The header does not state
 * its own length, so it is read as far as the parser has got. */
#include "store/tensors/formats/gguf.h"

#include "store/files/signatures.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_HEADER_BYTES = 256 << 20,
    MAX_ITEMS = 1 << 20, /* tensors, and keys */
    MAX_NESTING = 16,
    LEAST_READ_BYTES = 64 * 1024,
    DEFAULT_ALIGNMENT = 32,
    LEAST_TENSOR_BYTES = 24,
};

/* clang-format off */
enum gguf_value_type {
    GGUF_U8, GGUF_I8, GGUF_U16, GGUF_I16, GGUF_U32, GGUF_I32, GGUF_F32, GGUF_BOOL, GGUF_STRING,
    GGUF_ARRAY, GGUF_U64, GGUF_I64, GGUF_F64, GGUF_VALUE_TYPES
};

/* 0 for a string and an array. */
static const uint8_t VALUE_BYTES[GGUF_VALUE_TYPES] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};

/* By their numbers in a file. Those in the gaps have been withdrawn. */
static const char *const TENSOR_TYPES[] = {
    "F32", "F16", "Q4_0", "Q4_1",
    [6] = "Q5_0", "Q5_1", "Q8_0", "Q8_1", "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "Q8_K",
    [16] = "IQ2_XXS", "IQ2_XS", "IQ3_XXS", "IQ1_S", "IQ4_NL", "IQ3_S", "IQ2_S", "IQ4_XS",
    [24] = "I8", "I16", "I32", "I64", "F64", "IQ1_M", "BF16",
    [34] = "TQ1_0", "TQ2_0",
    [39] = "MXFP4", "NVFP4", "Q1_0",
};
/* clang-format on */

struct gguf_parser {
    int fd;
    uint64_t size;
    struct arena *arena;
    struct bytes *text; /* the start of the file; it moves as it grows */
    size_t at;
    struct bytes metadata;
    uint64_t alignment;
    struct file_header *header;
};

bool gguf_has_magic(struct view start)
{
    return view_starts_with(start, view_of("GGUF"));
}

static enum status read_further(struct gguf_parser *parser, uint64_t count, struct error *err)
{
    struct bytes *text = parser->text;
    if (count > parser->size - parser->at)
        return error_set(err, STATUS_BAD_FILE,
                         "the header needs %" PRIu64 " bytes at byte %zu but the file has %" PRIu64
                         " in all; was the download cut short?",
                         count, parser->at, parser->size);
    if (count > MAX_HEADER_BYTES - parser->at)
        return error_set(err, STATUS_BAD_FILE, "the header is longer than the limit of %d bytes",
                         MAX_HEADER_BYTES);
    uint64_t end = parser->at + count + LEAST_READ_BYTES;
    end = end < parser->size ? end : parser->size;
    end = end < MAX_HEADER_BYTES ? end : MAX_HEADER_BYTES;
    char *room = bytes_reserve(text, end - text->size);
    if (!room)
        return error_no_memory(err);
    TRY(file_read(parser->fd, text->size, room, end - text->size, err));
    text->size = end;
    return STATUS_OK;
}

/* The view is valid until the next call. */
static enum status take(struct gguf_parser *parser, uint64_t count, struct view *taken,
                        struct error *err)
{
    if (count > parser->text->size - parser->at)
        TRY(read_further(parser, count, err));
    *taken = (struct view){parser->text->data + parser->at, count};
    parser->at += count;
    return STATUS_OK;
}

static enum status take_number(struct gguf_parser *parser, size_t bytes, uint64_t *number,
                               struct error *err)
{
    struct view taken;
    TRY(take(parser, bytes, &taken, err));
    *number = 0;
    memcpy(number, taken.data, bytes);
    return STATUS_OK;
}

static enum status take_string(struct gguf_parser *parser, struct view *string, struct error *err)
{
    uint64_t size;
    TRY(take_number(parser, 8, &size, err));
    return take(parser, size, string, err);
}

static enum status take_name(struct gguf_parser *parser, struct view *name, struct error *err)
{
    TRY(take_string(parser, name, err));
    if (!view_is_utf8(*name))
        return error_set(err, STATUS_BAD_FILE, "the name that ends at byte %zu is not UTF-8",
                         parser->at);
    name->data = arena_copy(parser->arena, *name);
    return name->data ? STATUS_OK : error_no_memory(err);
}

static enum status take_type(struct gguf_parser *parser, uint64_t *type, struct error *err)
{
    TRY(take_number(parser, 4, type, err));
    if (*type >= GGUF_VALUE_TYPES)
        return error_set(err, STATUS_BAD_FILE, "GGUF has no value of type %" PRIu64, *type);
    return STATUS_OK;
}

static enum status skip_array(struct gguf_parser *parser, unsigned depth, struct error *err)
{
    uint64_t type, count, bytes;
    struct view skipped;
    if (depth == MAX_NESTING)
        return error_set(err, STATUS_BAD_FILE, "arrays are nested more than %d deep", MAX_NESTING);
    TRY(take_type(parser, &type, err));
    TRY(take_number(parser, 8, &count, err));
    if (VALUE_BYTES[type])
        return take(parser,
                    __builtin_mul_overflow(count, VALUE_BYTES[type], &bytes) ? UINT64_MAX : bytes,
                    &skipped, err);
    for (; count; count--)
        TRY(type == GGUF_STRING ? take_string(parser, &skipped, err)
                                : skip_array(parser, depth + 1, err));
    return STATUS_OK;
}

static void write_number(struct bulk_json *json, uint64_t type, uint64_t bits)
{
    uint64_t sign = UINT64_C(1) << (8 * VALUE_BYTES[type] - 1);
    float single;
    double wide;
    memcpy(&single, &bits, sizeof single);
    memcpy(&wide, &bits, sizeof wide);
    if (type == GGUF_F32 || type == GGUF_F64)
        bulk_json_double(json, NULL, type == GGUF_F32 ? single : wide);
    else if (type == GGUF_BOOL)
        bulk_json_bool(json, NULL, bits);
    else if (type == GGUF_I8 || type == GGUF_I16 || type == GGUF_I32 || type == GGUF_I64)
        bulk_json_i64(json, NULL, (int64_t)((bits ^ sign) - sign));
    else
        bulk_json_u64(json, NULL, bits);
}

static enum status take_value(struct gguf_parser *parser, struct view key, struct bulk_json *json,
                              struct error *err)
{
    struct file_split *split = &parser->header->split;
    uint64_t type, bits;
    struct view string;
    TRY(take_type(parser, &type, err));
    if (type == GGUF_ARRAY)
        return skip_array(parser, 0, err);
    if (type == GGUF_STRING) {
        TRY(take_string(parser, &string, err));
        bulk_json_key(json, key);
        bulk_json_view(json, NULL, string);
        return STATUS_OK;
    }
    TRY(take_number(parser, VALUE_BYTES[type], &bits, err));
    bulk_json_key(json, key);
    write_number(json, type, bits);
    if (view_is(key, "general.alignment"))
        parser->alignment = bits;
    else if (view_is(key, "split.no"))
        split->number = bits;
    else if (view_is(key, "split.count"))
        split->files = bits;
    else if (view_is(key, "split.tensors.count"))
        split->tensors = bits;
    return STATUS_OK;
}

static enum status take_keys(struct gguf_parser *parser, uint64_t count, struct error *err)
{
    struct bulk_json json = {.out = &parser->metadata};
    struct view key, *metadata = &parser->header->metadata;
    bulk_json_object(&json, NULL);
    for (; count; count--) {
        TRY(take_name(parser, &key, err));
        if (take_value(parser, key, &json, err) != STATUS_OK)
            return error_context(err, "key \"%.*s\"", VIEW_ARGS(key));
    }
    bulk_json_object_end(&json);
    TRY(bytes_status(&parser->metadata, err));
    if (__builtin_popcountll(parser->alignment) != 1 || parser->alignment > UINT32_MAX)
        return error_set(err, STATUS_BAD_FILE,
                         "general.alignment is %" PRIu64 ", and must be a power of two below 2^32",
                         parser->alignment);
    *metadata = bytes_view(&parser->metadata);
    metadata->data = arena_copy(parser->arena, *metadata);
    return metadata->data ? STATUS_OK : error_no_memory(err);
}

/* Leaves `start` as the offset within the data. A file has the dims in reverse. */
static enum status take_tensor(struct gguf_parser *parser, struct tensor *tensor, struct error *err)
{
    uint64_t rank, type;
    TRY(take_number(parser, 4, &rank, err));
    if (rank > MAX_RANK)
        return error_set(err, STATUS_BAD_FILE, "it has %" PRIu64 " axes, and the limit is %d", rank,
                         MAX_RANK);
    uint64_t *dims = arena_array(parser->arena, rank, sizeof *dims);
    if (!dims)
        return error_no_memory(err);
    tensor->shape = (struct shape){rank, dims};
    for (size_t axis = rank; axis--;)
        TRY(take_number(parser, 8, &dims[axis], err));
    TRY(take_number(parser, 4, &type, err));
    TRY(take_number(parser, 8, &tensor->start, err));
    if (type >= COUNT_OF(TENSOR_TYPES) || !TENSOR_TYPES[type])
        return error_set(err, STATUS_BAD_FILE,
                         "its type, number %" PRIu64 ", is not one that slabd knows", type);
    tensor->dtype = dtype_or_blocks_named(view_of(TENSOR_TYPES[type]));
    return shape_bytes(tensor->shape, tensor->dtype, STATUS_BAD_FILE, &tensor->bytes, err);
}

static enum status place_tensor(const struct gguf_parser *parser, struct tensor *tensor,
                                struct error *err)
{
    uint64_t data = (parser->at + parser->alignment - 1) & -parser->alignment, end;
    if (tensor->start % parser->alignment)
        return error_set(err, STATUS_BAD_FILE,
                         "its offset, %" PRIu64 ", is no multiple of the alignment, %" PRIu64,
                         tensor->start, parser->alignment);
    if (__builtin_add_overflow(tensor->start, data, &tensor->start) ||
        __builtin_add_overflow(tensor->start, tensor->bytes, &end))
        return error_set(err, STATUS_BAD_FILE, "its offset lies past the end of any file");
    if (end > parser->size)
        return error_set(err, STATUS_BAD_FILE,
                         "it ends at byte %" PRIu64 " but the file has %" PRIu64
                         "; was the download cut short?",
                         end, parser->size);
    return STATUS_OK;
}

static int by_start(const void *left, const void *right)
{
    const struct tensor *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

static enum status check_apart(struct tensor *tensors, size_t count, struct error *err)
{
    qsort(tensors, count, sizeof *tensors, by_start);
    for (size_t i = 1; i < count; i++)
        if (tensors[i].start < tensors[i - 1].start + tensors[i - 1].bytes)
            return error_set(err, STATUS_BAD_FILE, "tensors \"%.*s\" and \"%.*s\" overlap",
                             VIEW_ARGS(tensors[i - 1].name), VIEW_ARGS(tensors[i].name));
    return STATUS_OK;
}

static enum status take_tensors(struct gguf_parser *parser, uint64_t count, struct error *err)
{
    struct tensor *tensors = arena_array(parser->arena, count, sizeof *tensors);
    if (!tensors)
        return error_no_memory(err);
    for (struct tensor *tensor = tensors; tensor < tensors + count; tensor++) {
        TRY(take_name(parser, &tensor->name, err));
        if (take_tensor(parser, tensor, err) != STATUS_OK)
            return error_context(err, "tensor \"%.*s\"", VIEW_ARGS(tensor->name));
    }
    for (struct tensor *tensor = tensors; tensor < tensors + count; tensor++)
        if (place_tensor(parser, tensor, err) != STATUS_OK)
            return error_context(err, "tensor \"%.*s\"", VIEW_ARGS(tensor->name));
    parser->header->tensors = tensors;
    parser->header->count = count;
    TRY(check_apart(tensors, count, err));
    return tensors_sort(tensors, count, err);
}

static enum status take_version(struct gguf_parser *parser, struct error *err)
{
    struct view start;
    uint64_t version;
    TRY(take(parser, parser->size < SIGNATURE_BYTES ? parser->size : SIGNATURE_BYTES, &start, err));
    if (!gguf_has_magic(start)) {
        TRY(signature_check_model(start, err));
        return error_set(err, STATUS_BAD_FILE, "the file does not start as a GGUF file does");
    }
    parser->at = strlen("GGUF");
    TRY(take_number(parser, 4, &version, err));
    if (version == 2 << 24 || version == 3 << 24)
        return error_set(err, STATUS_BAD_FILE,
                         "the file is big-endian GGUF; convert it to little-endian");
    if (version != 2 && version != 3)
        return error_set(err, STATUS_BAD_FILE,
                         "the file is GGUF of version %" PRIu64 ", and slabd reads 2 and 3",
                         version);
    return STATUS_OK;
}

static enum status take_header(struct gguf_parser *parser, struct error *err)
{
    uint64_t tensors, keys;
    TRY(take_version(parser, err));
    TRY(take_number(parser, 8, &tensors, err));
    TRY(take_number(parser, 8, &keys, err));
    if (tensors > MAX_ITEMS || keys > MAX_ITEMS)
        return error_set(err, STATUS_BAD_FILE,
                         "the file claims %" PRIu64 " tensors and %" PRIu64
                         " keys, and the limit is %d of each",
                         tensors, keys, MAX_ITEMS);
    TRY(take_keys(parser, keys, err));
    if (tensors * LEAST_TENSOR_BYTES > parser->text->size - parser->at)
        TRY(read_further(parser, tensors * LEAST_TENSOR_BYTES, err));
    TRY(take_tensors(parser, tensors, err));
    parser->header->text = (struct view){parser->text->data, parser->at};
    return STATUS_OK;
}

static void close_text(void *text)
{
    bytes_close(text);
}

enum status gguf_read_header(int fd, uint64_t size, struct arena *arena, struct file_header *header,
                             struct bytes *warnings, struct error *err)
{
    (void)warnings;
    struct gguf_parser parser = {fd,
                                 size,
                                 arena,
                                 arena_array(arena, 1, sizeof *parser.text),
                                 .alignment = DEFAULT_ALIGNMENT,
                                 .header = header};
    if (!parser.text || !bytes_reserve(parser.text, 1))
        return error_no_memory(err);
    TRY(arena_defer(arena, close_text, parser.text, err));
    *header = (struct file_header){0};
    enum status status = take_header(&parser, err);
    bytes_close(&parser.metadata);
    return status;
}
