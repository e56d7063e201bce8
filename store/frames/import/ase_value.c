/* Reads ASE's values as numbers, and writes them as plain JSON. ASE spells an array as
 * {"__ndarray__": [shape, dtype, X]}, where X is a flat list or an offset into a blob. */
#include "store/frames/import/ase_value.h"

#include <assert.h>
#include <math.h>

#define refuse(err, ...) error_set(err, STATUS_BAD_FILE, __VA_ARGS__)

static const struct {
    const char *name;
    const char *code; /* as a big-endian one is named */
    char kind;
    size_t item_bytes;
} DTYPES[] = {
    {"float64", ">f8", 'f', 8}, {"int64", ">i8", 'i', 8},  {"int32", ">i4", 'i', 4},
    {"float32", ">f4", 'f', 4}, {"bool", "|b1", 'b', 1},   {"int16", ">i2", 'i', 2},
    {"int8", "|i1", 'i', 1},    {"uint64", ">u8", 'u', 8}, {"uint32", ">u4", 'u', 4},
    {"uint16", ">u2", 'u', 2},  {"uint8", "|u1", 'u', 1},
};

/* The size of the bare NaN, Infinity or -Infinity that starts `text`, or 0. */
static size_t bare_word_size(struct view text)
{
    static const char *const WORDS[] = {"NaN", "Infinity", "-Infinity"};
    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        if (text.data[0] == WORDS[i][0] && view_starts_with(text, view_of(WORDS[i])))
            return strlen(WORDS[i]);
    return 0;
}

static size_t copy_with_quotes(struct view text, char *out)
{
    char *at = out;
    for (bool in_string = false; text.size;) {
        size_t word = in_string ? 0 : bare_word_size(text);
        size_t size = word ? word : text.data[0] == '\\' && text.size > 1 ? 2 : 1;
        in_string ^= text.data[0] == '"';
        if (word)
            *at++ = '"';
        at = mempcpy(at, text.data, size);
        if (word)
            *at++ = '"';
        text = view_after(text, size);
    }
    return (size_t)(at - out);
}

const char *ase_json_copy(struct arena *arena, struct view text)
{
    char *copy = arena_alloc(arena, text.size + IMPORT_PADDING);
    if (copy)
        memset(mempcpy(copy, text.size ? text.data : "", text.size), 0, IMPORT_PADDING);
    return copy;
}

enum status ase_json_parse(struct arena *arena, struct view text, struct raw_json *json,
                           struct error *err)
{
    const char *plain = ase_json_copy(arena, text);
    if (!plain)
        return error_no_memory(err);
    if (raw_json_scan((struct view){plain, text.size}, STATUS_BAD_FILE, json, err) == STATUS_OK)
        return STATUS_OK;
    char *copy = arena_array(arena, 2 * text.size + IMPORT_PADDING, 1);
    if (!copy)
        return error_no_memory(err);
    return raw_json_scan((struct view){copy, copy_with_quotes(text, copy)}, STATUS_BAD_FILE, json,
                         err);
}

bool ase_json_member(struct raw_json object, const char *name, struct raw_json *value)
{
    struct raw_json key;
    for (struct view rest = object.text; raw_json_next_member(&rest, &key, value);)
        if (raw_json_is(key, name))
            return true;
    return false;
}

/* The text after `mark`, which blanks may precede. */
static bool take_mark(struct view *text, const char *mark)
{
    struct view rest = view_trim(*text);
    if (!view_starts_with(rest, view_of(mark)))
        return false;
    *text = view_trim(view_after(rest, strlen(mark)));
    return true;
}

/* An empty axis must not hide the others, which would still be written as lists. */
static bool read_shape(struct raw_json shape, struct ase_array *array)
{
    struct raw_json item;
    uint64_t lists = 1;
    for (struct view rest = shape.text; raw_json_next_item(&rest, &item); array->rank++) {
        uint64_t size;
        if (array->rank == ASE_MAX_RANK || !raw_json_u64(item, &size) ||
            __builtin_mul_overflow(lists, size ? size : 1, &lists) || lists > FRAME_MAX_BYTES)
            return false;
        array->shape[array->rank] = size;
        array->count *= size;
    }
    return shape.kind == RAW_JSON_ARRAY;
}

enum status ase_array_describe(struct view list, struct ase_array *array, struct view *last,
                               struct error *err)
{
    struct raw_json shape, dtype;
    *array = (struct ase_array){.count = 1};
    *last = list;
    if (!raw_json_next_item(last, &shape) || !raw_json_next_item(last, &dtype) ||
        !take_mark(last, ",") || !last->size || !read_shape(shape, array))
        return refuse(err, "an array's shape is malformed or too large: %.*s", VIEW_ARGS(list));
    for (size_t i = 0; i < COUNT_OF(DTYPES) && !array->kind; i++) {
        array->is_big_endian = raw_json_is(dtype, DTYPES[i].code);
        if (array->is_big_endian || raw_json_is(dtype, DTYPES[i].name)) {
            array->kind = DTYPES[i].kind;
            array->item_bytes = DTYPES[i].item_bytes;
        }
    }
    return STATUS_OK;
}

/* Gives the text from the list of an ASE array on, without a walk over that list. */
static bool is_ndarray(struct view json, struct view *list)
{
    *list = json;
    return take_mark(list, "{") && take_mark(list, "\"__ndarray__\"") && take_mark(list, ":");
}

/* Finds the array's bytes in `blob`, unless it has a flat list or a dtype that is not read. */
static enum status open_ndarray(struct view list, struct view blob, struct ase_array *array,
                                struct view *flat, struct error *err)
{
    TRY(ase_array_describe(list, array, flat, err));
    if (flat->data[0] == '[' || !array->kind)
        return STATUS_OK;
    double offset;
    if (!import_take_real(&(struct view){flat->data, flat->size}, &offset) || !blob.data ||
        !(offset >= 0 && offset + (double)(array->count * array->item_bytes) <= (double)blob.size))
        return refuse(err, "an array lies outside its data");
    array->bytes = blob.data + (size_t)offset;
    return STATUS_OK;
}

/* Sign-extended, if the dtype is signed. */
static uint64_t bits_at(const struct ase_array *array, size_t index)
{
    assert(array->item_bytes >= 1 && array->item_bytes <= sizeof(uint64_t));
    const char *item = array->bytes + index * array->item_bytes;
    uint64_t bits = 0, sign = (uint64_t)1 << (8 * array->item_bytes - 1);
    if (array->is_big_endian)
        bits = big_endian_load(item, array->item_bytes);
    else
        memcpy(&bits, item, array->item_bytes);
    return array->kind == 'i' ? (bits ^ sign) - sign : bits;
}

static double real_at(const struct ase_array *array, size_t index)
{
    union {
        uint64_t bits;
        double wide;
        float narrow;
    } item = {bits_at(array, index)};
    if (array->kind == 'f')
        return array->item_bytes == sizeof item.wide ? item.wide : item.narrow;
    return array->kind == 'i' ? (double)(int64_t)item.bits : (double)item.bits;
}

/* The usual dtypes of atomic numbers, which every frame has. */
static void read_integers(const struct ase_array *array, double *reals)
{
    int32_t narrow;
    int64_t wide;
    for (size_t i = 0; array->item_bytes == sizeof narrow && i < array->count; i++) {
        memcpy(&narrow, array->bytes + i * sizeof narrow, sizeof narrow);
        reals[i] = narrow;
    }
    for (size_t i = 0; array->item_bytes == sizeof wide && i < array->count; i++) {
        memcpy(&wide, array->bytes + i * sizeof wide, sizeof wide);
        reals[i] = (double)wide;
    }
}

static enum status read_bytes(const struct ase_array *array, struct arena *arena, double **reals,
                              size_t *count, struct error *err)
{
    *count = array->count;
    if (!(*reals = arena_alloc(arena, *count * sizeof **reals)))
        return error_no_memory(err);
    if (array->kind == 'f' && array->item_bytes == sizeof **reals && !array->is_big_endian)
        memcpy(*reals, array->bytes, *count * sizeof **reals);
    else if (array->kind == 'i' && array->item_bytes >= sizeof(int32_t) && !array->is_big_endian)
        read_integers(array, *reals);
    else
        for (size_t i = 0; i < *count; i++)
            (*reals)[i] = real_at(array, i);
    return STATUS_OK;
}

static bool take_scalar(struct view *text, double *value)
{
    static const struct {
        const char *word;
        double value;
    } WORDS[] = {{"true", 1},
                 {"false", 0},
                 {"null", NAN},
                 {"\"NaN\"", NAN},
                 {"\"Infinity\"", INFINITY},
                 {"\"-Infinity\"", -INFINITY}};
    if (import_take_real(text, value))
        return true;
    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        if (take_mark(text, WORDS[i].word)) {
            *value = WORDS[i].value;
            return true;
        }
    return false;
}

/* `text` starts with valid JSON, so only the brackets need counting. */
static enum status read_text(struct view text, struct arena *arena, double **reals, size_t *count,
                             struct error *err)
{
    size_t depth = 0;
    *count = 0;
    if (!(*reals = arena_alloc(arena, (text.size / 2 + 1) * sizeof **reals)))
        return error_no_memory(err);
    do {
        char c = text.data[0];
        depth += (size_t)((c == '[') - (c == ']'));
        if (c == '[' || c == ']' || c == ',' || (unsigned char)c <= ' ')
            text = view_after(text, 1);
        else if (!take_scalar(&text, &(*reals)[(*count)++]))
            return refuse(err, "expected a number, but found %.*s", VIEW_ARGS(text));
    } while (depth && text.size);
    return STATUS_OK;
}

enum status ase_value_reals(const struct ase_value *value, struct arena *arena, double **reals,
                            size_t *count, struct error *err)
{
    struct ase_array array = value->array;
    struct view text = value->json.text, list;
    struct raw_json inner;
    if (array.bytes)
        return read_bytes(&array, arena, reals, count, err);
    /* A cell may be an object around its array. */
    if (!is_ndarray(text, &list) && ase_json_member(value->json, "array", &inner))
        text = inner.text;
    if (!is_ndarray(text, &list))
        return read_text(text, arena, reals, count, err);
    TRY(open_ndarray(list, value->blob, &array, &text, err));
    if (!array.kind)
        return refuse(err, "expected an array of real or whole numbers: %.*s", VIEW_ARGS(list));
    return array.bytes ? read_bytes(&array, arena, reals, count, err)
                       : read_text(text, arena, reals, count, err);
}

/* A list of numbers, or of such lists. */
static bool take_texts(struct view *text, struct arena *arena, struct ase_value *value)
{
    enum { FIRST_CAPACITY = 256 };
    struct view *texts = NULL;
    struct number_room *room = NULL;
    size_t depth = 0, count = 0, capacity = 0;
    const char *at = text->data, *end = at + text->size;
    for (;;) {
        at += at < end && *at == ' ';
        for (; *at == '[' && depth < ASE_MAX_RANK; at++)
            depth++;
        if (count == capacity) {
            capacity = capacity ? 2 * capacity : FIRST_CAPACITY;
            struct view *larger = arena_alloc(arena, capacity * sizeof *texts);
            if (!larger)
                return false;
            texts = count ? memcpy(larger, texts, count * sizeof *texts) : larger;
        }
        struct view rest = {at, (size_t)(end - at)};
        if (!depth || (!room && !(room = arena_alloc(arena, sizeof *room))) ||
            !import_take_text(&rest, room, &texts[count]))
            return false;
        room = texts[count++].data == room->data ? NULL : room;
        for (at = rest.data; *at == ']' && depth; at++)
            depth--;
        if (!depth)
            break;
        if (*at != ',')
            return false;
        at++;
    }
    *text = (struct view){at, (size_t)(end - at)};
    value->texts = texts;
    value->text_count = count;
    return true;
}

bool ase_value_take_texts(struct view *text, struct arena *arena, struct ase_value *value)
{
    struct view rest = view_trim(*text), list;
    struct ase_array array;
    const char *start = rest.data;
    bool is_object = is_ndarray(rest, &list);
    if (is_object &&
        (ase_array_describe(list, &array, &rest, &(struct error){0}) != STATUS_OK || !array.kind))
        return false;
    if (!rest.size || !take_texts(&rest, arena, value) ||
        (is_object && (!take_mark(&rest, "]") || !take_mark(&rest, "}"))))
        return false;
    value->json = (struct raw_json){is_object ? RAW_JSON_OBJECT : RAW_JSON_ARRAY,
                                    {start, (size_t)(rest.data - start)}};
    *text = rest;
    return true;
}

struct array_writer {
    struct import *import;
    const struct ase_array *array;
    size_t next;      /* in the array's bytes */
    struct view flat; /* or in its list */
};

static bool write_item(struct array_writer *writer)
{
    const struct ase_array *array = writer->array;
    struct bulk_json *json = &writer->import->json;
    struct raw_json item;
    if (!array->bytes) {
        if (!raw_json_next_item(&writer->flat, &item))
            return false;
        bulk_json_raw(json, NULL, item.text);
    } else if (array->kind == 'f') {
        bulk_json_double(json, NULL, real_at(array, writer->next++));
    } else if (array->kind == 'i') {
        bulk_json_i64(json, NULL, (int64_t)bits_at(array, writer->next++));
    } else if (array->kind == 'u') {
        bulk_json_u64(json, NULL, bits_at(array, writer->next++));
    } else {
        bulk_json_bool(json, NULL, bits_at(array, writer->next++));
    }
    return true;
}

static enum status write_axis(struct array_writer *writer, size_t axis, struct error *err)
{
    enum { MAX_METADATA = 64 << 20 };
    if (writer->import->metadata.size > MAX_METADATA)
        return refuse(err, "a frame's metadata may have at most %d MiB", MAX_METADATA >> 20);
    if (axis == writer->array->rank)
        return write_item(writer) ? STATUS_OK : refuse(err, "an array is shorter than its shape");
    bulk_json_array(&writer->import->json, NULL);
    for (uint64_t i = 0; i < writer->array->shape[axis]; i++)
        TRY(write_axis(writer, axis + 1, err));
    bulk_json_array_end(&writer->import->json);
    return STATUS_OK;
}

static enum status write_ndarray(const struct ase_value *value, struct view list,
                                 struct import *import, struct error *err)
{
    struct ase_array array;
    struct array_writer writer = {import, &array};
    TRY(open_ndarray(list, value->blob, &array, &writer.flat, err));
    if (!array.bytes && writer.flat.data[0] != '[') {
        warnings_add(import->warnings, "an array of text or of complex or half-precision numbers "
                                       "in the metadata is left out, and given as null");
        bulk_json_null(&import->json, NULL);
        return STATUS_OK;
    }
    /* A complex array's list has two numbers for each item. */
    if (memmem(list.data, (size_t)(writer.flat.data - list.data), "complex", strlen("complex")) &&
        array.rank < ASE_MAX_RANK)
        array.shape[array.rank++] = 2;
    return write_axis(&writer, 0, err);
}

enum status ase_value_write(const struct ase_value *value, struct import *import, struct error *err)
{
    struct ase_value part = {.blob = value->blob};
    struct view rest = value->json.text, list, name;
    struct raw_json key;
    if (value->array.bytes)
        return write_axis(&(struct array_writer){import, &value->array}, 0, err);
    if (is_ndarray(rest, &list))
        return write_ndarray(value, list, import, err);
    if (value->json.kind == RAW_JSON_OBJECT) {
        bulk_json_object(&import->json, NULL);
        while (raw_json_next_member(&rest, &key, &part.json)) {
            if (!raw_json_string(key, &import->arena, &name))
                return error_no_memory(err);
            bulk_json_key(&import->json, name);
            TRY(ase_value_write(&part, import, err));
        }
        bulk_json_object_end(&import->json);
    } else if (value->json.kind == RAW_JSON_ARRAY) {
        bulk_json_array(&import->json, NULL);
        while (raw_json_next_item(&rest, &part.json))
            TRY(ase_value_write(&part, import, err));
        bulk_json_array_end(&import->json);
    } else {
        bulk_json_raw(&import->json, NULL, rest);
    }
    return STATUS_OK;
}
