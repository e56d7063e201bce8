/* Gathers the searchable values of a group's frames, and packs each column in the smallest form
 * that keeps every bit. */
#include "store/frames/codec/columns.h"
#include "store/frames/codec/columns_layout.h"
#include "store/frames/frame_properties.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

/* A column being gathered. Only the values that are present mean anything. */
struct number_column {
    uint64_t present;
    double values[GROUP_MAX_FRAMES];
};

/* One frame's value in a column that the file names. There may be any number of such columns, so
 * their values are listed as they come and sorted into columns at the end. */
struct named_value {
    enum column_kind kind;
    struct view name;
    size_t order;
    size_t frame;
    double number;
    struct view string;
};

struct columns_builder {
    size_t frames;
    struct number_column unnamed[COLUMN_ELEMENT];
    struct number_column elements[ELEMENT_COUNT];
    uint64_t structure_hashes[GROUP_MAX_FRAMES];
    struct hash hashes[GROUP_MAX_FRAMES];
    struct composition composition;
    struct bytes named_values;
    struct arena texts; /* what the named values view */
    struct bytes packed;
};

enum status columns_builder_open(struct columns_builder **builder, struct error *err)
{
    *builder = calloc(1, sizeof **builder);
    return *builder ? STATUS_OK : error_no_memory(err);
}

void columns_builder_close(struct columns_builder *builder)
{
    if (!builder)
        return;
    bytes_close(&builder->named_values);
    bytes_close(&builder->packed);
    arena_close(&builder->texts);
    free(builder);
}

void columns_begin(struct columns_builder *builder)
{
    builder->frames = 0;
    for (size_t i = 0; i < COUNT_OF(builder->unnamed); i++)
        builder->unnamed[i].present = 0;
    for (size_t i = 0; i < COUNT_OF(builder->elements); i++)
        builder->elements[i].present = 0;
    bytes_clear(&builder->named_values);
    arena_reset(&builder->texts);
}

static void set(struct number_column *column, size_t frame, bool present, double value)
{
    column->present |= (uint64_t)present << frame;
    column->values[frame] = value;
}

static void add_unnamed(struct number_column *columns, size_t index, const struct frame *frame)
{
    double fmax, volume = frame_volume(frame);
    bool has_fmax = frame_fmax(frame, &fmax);
    set(&columns[COLUMN_NATOMS], index, true, (double)frame->natoms);
    set(&columns[COLUMN_ENERGY], index, frame->has_energy, frame->energy);
    set(&columns[COLUMN_FMAX], index, has_fmax, fmax);
    set(&columns[COLUMN_VOLUME], index, volume > 0, volume);
    set(&columns[COLUMN_MASS], index, true, frame->mass);
    set(&columns[COLUMN_PBC], index, true, frame->pbc[0] | frame->pbc[1] << 1 | frame->pbc[2] << 2);
    set(&columns[COLUMN_FORCES], index, frame->forces, 0);
    set(&columns[COLUMN_VELOCITIES], index, frame->velocities, 0);
    set(&columns[COLUMN_STRESS], index, frame->has_stress, 0);
}

static void add_elements(struct columns_builder *builder, const struct frame *frame)
{
    struct composition *composition = &builder->composition;
    composition_add_frame(composition, frame);
    for (size_t i = 0; i < composition->count; i++) {
        int number = composition->numbers[i];
        set(&builder->elements[number], builder->frames, true, (double)composition->atoms[number]);
    }
    composition_clear(composition);
}

static bool add_named_value(struct columns_builder *builder, struct named_value named)
{
    named.order = builder->named_values.size;
    named.frame = builder->frames;
    named.name.data = arena_copy(&builder->texts, named.name);
    named.string.data = named.string.size ? arena_copy(&builder->texts, named.string) : "";
    bytes_put(&builder->named_values, &named, sizeof named);
    return named.name.data && named.string.data && !builder->named_values.failed;
}

/* False if memory runs out. */
static bool add_member(struct columns_builder *builder, struct raw_json key, struct raw_json value)
{
    struct named_value named = {.kind = COLUMN_COMPOUND};
    bool truth;
    if (value.kind == RAW_JSON_NULL)
        return true;
    if (value.kind == RAW_JSON_NUMBER) {
        named.kind = COLUMN_NUMBER;
        if (!raw_json_double(value, &named.number))
            named.number = value.text.data[0] == '-' ? -INFINITY : INFINITY;
    } else if (raw_json_bool(value, &truth)) {
        named.kind = COLUMN_BOOL;
        named.number = truth;
    } else if (value.kind == RAW_JSON_STRING) {
        named.kind = COLUMN_STRING;
        if (!raw_json_string(value, &builder->texts, &named.string))
            return false;
    } else {
        named.number = (double)frame_metadata_numbers(value, NULL, 0);
    }
    return raw_json_string(key, &builder->texts, &named.name) && add_named_value(builder, named);
}

enum status columns_add(struct columns_builder *builder, const struct frame *frame,
                        struct hash hash, struct error *err)
{
    assert(builder->frames < GROUP_MAX_FRAMES);
    builder->hashes[builder->frames] = hash;
    builder->structure_hashes[builder->frames] = frame_structure_hash(frame);
    add_unnamed(builder->unnamed, builder->frames, frame);
    add_elements(builder, frame);
    struct raw_json key, value;
    for (struct view rest = frame->metadata.text; raw_json_next_member(&rest, &key, &value);)
        if (!add_member(builder, key, value))
            return error_no_memory(err);
    for (size_t i = 0; i < frame->array_count; i++) {
        const struct atom_array *array = &frame->arrays[i];
        enum column_kind kind = array->type == ARRAY_STRING ? COLUMN_TEXT_ARRAY : COLUMN_ARRAY;
        struct named_value named = {kind, array->name, .number = (double)array->width};
        if (!add_named_value(builder, named))
            return error_no_memory(err);
    }
    builder->frames++;
    return STATUS_OK;
}

static void put_header(struct bytes *out, const struct column *column, size_t data_size)
{
    struct column_header header = {(uint8_t)column->kind, (uint8_t)column->packing,
                                   (uint32_t)column->name.size, (uint32_t)data_size,
                                   column->present};
    bytes_put(out, &header, sizeof header);
    bytes_put_view(out, column->name);
}

static bool is_whole(double value)
{
    return fabs(value) < 0x1p53 && value == (double)(int64_t)value &&
           (value != 0 || !signbit(value));
}

/* The smallest packing that keeps every bit, and the number that it counts from. */
static enum column_packing choose_packing(const double *values, size_t count, double *base)
{
    double low = values[0], high = values[0];
    bool constant = true, whole = true;
    for (size_t i = 0; i < count; i++) {
        constant &= values[i] == values[0] && signbit(values[i]) == signbit(values[0]);
        whole = whole && is_whole(values[i]);
        low = values[i] < low ? values[i] : low;
        high = values[i] > high ? values[i] : high;
    }
    *base = low;
    if (constant)
        return PACKING_CONSTANT;
    if (!whole || high - low > UINT16_MAX)
        return PACKING_DOUBLES;
    return high - low > UINT8_MAX ? PACKING_U16 : PACKING_U8;
}

static void put_numbers(struct bytes *out, struct column column,
                        const struct number_column *numbers)
{
    double values[GROUP_MAX_FRAMES] = {0}, base;
    column.present = numbers->present;
    if (!column.present)
        return;
    /* A frame without a value repeats another's, which never widens the packing. */
    for (size_t i = 0, first = (size_t)__builtin_ctzll(column.present); i < column.frames; i++)
        values[i] = numbers->values[column_has(&column, i) ? i : first];
    column.packing = choose_packing(values, column.frames, &base);
    if (column.packing == PACKING_DOUBLES) {
        put_header(out, &column, column.frames * sizeof *values);
        bytes_put(out, values, column.frames * sizeof *values);
        return;
    }
    size_t width = 0; /* of each frame's offset from `base` */
    if (column.packing != PACKING_CONSTANT)
        width = column.packing == PACKING_U16 ? 2 : 1;
    put_header(out, &column, sizeof base + column.frames * width);
    bytes_put(out, &base, sizeof base);
    for (size_t i = 0; width && i < column.frames; i++)
        bytes_put(out, &(uint16_t){(uint16_t)(values[i] - base)}, width);
}

static void put_strings(struct bytes *out, struct column column, const struct view *strings)
{
    struct view first = strings[__builtin_ctzll(column.present)];
    uint32_t ends[GROUP_MAX_FRAMES], size = 0;
    column.packing = PACKING_CONSTANT;
    for (size_t i = 0; i < column.frames; i++) {
        size += (uint32_t)strings[i].size;
        ends[i] = size;
        if (column_has(&column, i) && !view_equals(strings[i], first))
            column.packing = PACKING_STRINGS;
    }
    if (column.packing == PACKING_CONSTANT) {
        put_header(out, &column, first.size);
        bytes_put_view(out, first);
        return;
    }
    put_header(out, &column, column.frames * sizeof *ends + size);
    bytes_put(out, ends, column.frames * sizeof *ends);
    for (size_t i = 0; i < column.frames; i++)
        bytes_put_view(out, strings[i]);
}

static int compare_columns(const struct named_value *a, const struct named_value *b)
{
    return a->kind != b->kind ? (int)a->kind - (int)b->kind : view_compare(a->name, b->name);
}

static int compare_named_values(const void *left, const void *right)
{
    const struct named_value *a = left, *b = right;
    int order = compare_columns(a, b);
    return order ? order : (a->order > b->order) - (a->order < b->order);
}

/* Writes the column that the sorted values start with, and returns the next column's first.
 */
static const struct named_value *put_named(struct columns_builder *builder,
                                           const struct named_value *first,
                                           const struct named_value *end)
{
    struct column column = {first->kind, first->name, .frames = builder->frames};
    struct number_column numbers = {0};
    struct view strings[GROUP_MAX_FRAMES] = {0};
    const struct named_value *named = first;
    for (; named < end && !compare_columns(first, named); named++) {
        set(&numbers, named->frame, true, named->number);
        strings[named->frame] = named->string;
    }
    column.present = numbers.present;
    if (column.kind == COLUMN_STRING)
        put_strings(&builder->packed, column, strings);
    else
        put_numbers(&builder->packed, column, &numbers);
    return named;
}

enum status columns_finish(struct columns_builder *builder, struct view *packed, struct error *err)
{
    assert(builder->frames > 0);
    struct bytes *out = &builder->packed;
    size_t frames = builder->frames;
    bytes_clear(out);
    bytes_put_char(out, (char)frames);
    for (enum column_kind kind = 0; kind < COLUMN_ELEMENT; kind++)
        put_numbers(out, (struct column){kind, .frames = frames}, &builder->unnamed[kind]);
    for (int i = 0; i < ELEMENT_COUNT; i++)
        if (builder->elements[i].present)
            put_numbers(
                out, (struct column){COLUMN_ELEMENT, view_of(element_symbol(i)), .frames = frames},
                &builder->elements[i]);
    size_t count = builder->named_values.size / sizeof(struct named_value);
    if (count) {
        struct named_value *named_values = (struct named_value *)builder->named_values.data;
        qsort(named_values, count, sizeof *named_values, compare_named_values);
        for (const struct named_value *named = named_values; named < named_values + count;)
            named = put_named(builder, named, named_values + count);
    }
    bytes_put(out, builder->structure_hashes, frames * sizeof *builder->structure_hashes);
    bytes_put(out, builder->hashes, frames * sizeof *builder->hashes);
    if (out->size > UINT32_MAX)
        return error_set(err, STATUS_BAD_FILE, "a frame's metadata is larger than 4 GiB");
    *packed = bytes_view(out);
    return bytes_status(out, err);
}
