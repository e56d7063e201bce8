/* Gathers the searchable values of a group's frames into columns. */
#include "store/frames/codec/column_writer.h"
#include "store/frames/frame_properties.h"
#include "store/frames/text/dictionary.h"

#include <assert.h>
#include <stdlib.h>

enum { NAMED_KINDS = COLUMN_TEXT_ARRAY - COLUMN_NUMBER + 1, REMEMBERED_NAMES = 64 };

_Static_assert(COLUMN_NUMBER + METADATA_COMPOUND == COLUMN_COMPOUND, "the kinds are in one order");

/* One frame's value in a column that the file names. There may be any number of such columns, most
 * of them nearly empty, so each is a linked list. A link is an index plus one, or 0. */
struct named_value {
    uint32_t earlier;
    uint32_t frame;
    double number;
    uint32_t string_start;
    uint32_t string_size;
};

struct named_columns {
    struct view name; /* set once all are known */
    uint32_t latest[NAMED_KINDS];
};

struct columns_builder {
    size_t frames;
    struct number_column unnamed[COLUMN_ELEMENT];
    struct number_column elements[ELEMENT_COUNT];
    uint64_t structure_hashes[GROUP_MAX_FRAMES];
    struct hash hashes[GROUP_MAX_FRAMES];
    struct composition composition;
    struct dictionary names;
    uint32_t recent_names[REMEMBERED_NAMES]; /* of the frame before, in its order */
    struct bytes named_columns;              /* for each of the names */
    struct bytes named_values;
    struct bytes strings;
    struct arena scratch;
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
    dictionary_close(&builder->names);
    bytes_close(&builder->named_columns);
    bytes_close(&builder->named_values);
    bytes_close(&builder->strings);
    bytes_close(&builder->packed);
    arena_close(&builder->scratch);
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
    dictionary_clear(&builder->names);
    bytes_clear(&builder->named_columns);
    bytes_clear(&builder->strings);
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

/* `place` counts the frame's named values. False if memory runs out. */
static bool add_named_value(struct columns_builder *builder, size_t place, enum column_kind kind,
                            const struct metadata_member *member)
{
    uint32_t *name = &builder->recent_names[place % REMEMBERED_NAMES];
    size_t known = builder->named_columns.size / sizeof(struct named_columns);
    if (*name >= known || !view_equals(dictionary_get(&builder->names, *name), member->name))
        *name = dictionary_add(&builder->names, member->name);
    if (*name == known)
        bytes_put(&builder->named_columns, &(struct named_columns){0},
                  sizeof(struct named_columns));
    if (builder->named_columns.failed)
        return false;
    uint32_t *latest =
        &((struct named_columns *)builder->named_columns.data)[*name].latest[kind - COLUMN_NUMBER];
    struct named_value value = {*latest, (uint32_t)builder->frames, member->number,
                                (uint32_t)builder->strings.size, (uint32_t)member->string.size};
    bytes_put_view(&builder->strings, member->string);
    bytes_put(&builder->named_values, &value, sizeof value);
    *latest = (uint32_t)(builder->named_values.size / sizeof value);
    return !builder->strings.failed && !builder->named_values.failed;
}

static enum status add_named_values(struct columns_builder *builder, const struct frame *frame,
                                    struct error *err)
{
    struct metadata_member *parsed = NULL;
    size_t count = frame->member_count;
    if (!frame->members) {
        arena_reset(&builder->scratch);
        TRY(metadata_members(frame->metadata, &builder->scratch, &parsed, &count, err));
    }
    const struct metadata_member *members = frame->members ? frame->members : parsed;
    for (size_t i = 0; i < count; i++)
        if (members[i].kind != METADATA_NULL &&
            !add_named_value(builder, i, COLUMN_NUMBER + members[i].kind, &members[i]))
            return error_no_memory(err);
    for (size_t i = 0; i < frame->array_count; i++) {
        const struct atom_array *array = &frame->arrays[i];
        enum column_kind kind = array->type == ARRAY_STRING ? COLUMN_TEXT_ARRAY : COLUMN_ARRAY;
        if (!add_named_value(
                builder, count + i, kind,
                &(struct metadata_member){array->name, .number = (double)array->width}))
            return error_no_memory(err);
    }
    return STATUS_OK;
}

enum status columns_add(struct columns_builder *builder, const struct frame *frame,
                        struct hash hash, struct error *err)
{
    assert(builder->frames < GROUP_MAX_FRAMES);
    builder->hashes[builder->frames] = hash;
    builder->structure_hashes[builder->frames] = frame_structure_hash(frame);
    add_unnamed(builder->unnamed, builder->frames, frame);
    add_elements(builder, frame);
    TRY(add_named_values(builder, frame, err));
    builder->frames++;
    return STATUS_OK;
}

/* Of a frame's values under one name, the last counts. */
static void put_named(struct columns_builder *builder, enum column_kind kind,
                      const struct named_columns *named)
{
    const struct named_value *values = (const struct named_value *)builder->named_values.data;
    struct column column = {kind, named->name, .frames = builder->frames};
    struct number_column numbers = {0};
    struct view strings[GROUP_MAX_FRAMES] = {0};
    for (uint32_t link = named->latest[kind - COLUMN_NUMBER]; link;
         link = values[link - 1].earlier) {
        const struct named_value *value = &values[link - 1];
        if (numbers.present >> value->frame & 1)
            continue;
        set(&numbers, value->frame, true, value->number);
        if (value->string_size)
            strings[value->frame] =
                (struct view){builder->strings.data + value->string_start, value->string_size};
    }
    column.present = numbers.present;
    if (kind == COLUMN_STRING)
        column_put_strings(&builder->packed, column, strings);
    else
        column_put_numbers(&builder->packed, column, &numbers);
}

static int compare_names(const void *left, const void *right)
{
    return view_compare(((const struct named_columns *)left)->name,
                        ((const struct named_columns *)right)->name);
}

static void put_all_named(struct columns_builder *builder)
{
    struct named_columns *named = (struct named_columns *)builder->named_columns.data;
    size_t count = builder->named_columns.size / sizeof *named;
    for (size_t i = 0; i < count; i++)
        named[i].name = dictionary_get(&builder->names, i);
    if (count)
        qsort(named, count, sizeof *named, compare_names);
    for (enum column_kind kind = COLUMN_NUMBER; kind <= COLUMN_TEXT_ARRAY; kind++)
        for (size_t i = 0; i < count; i++)
            if (named[i].latest[kind - COLUMN_NUMBER])
                put_named(builder, kind, &named[i]);
}

enum status columns_finish(struct columns_builder *builder, struct view *packed, struct error *err)
{
    assert(builder->frames > 0);
    struct bytes *out = &builder->packed;
    size_t frames = builder->frames;
    bytes_clear(out);
    bytes_put_char(out, (char)frames);
    for (enum column_kind kind = 0; kind < COLUMN_ELEMENT; kind++)
        column_put_numbers(out, (struct column){kind, .frames = frames}, &builder->unnamed[kind]);
    for (int i = 0; i < ELEMENT_COUNT; i++)
        if (builder->elements[i].present)
            column_put_numbers(
                out, (struct column){COLUMN_ELEMENT, view_of(element_symbol(i)), .frames = frames},
                &builder->elements[i]);
    TRY(dictionary_status(&builder->names, err));
    put_all_named(builder);
    bytes_put(out, builder->structure_hashes, frames * sizeof *builder->structure_hashes);
    bytes_put(out, builder->hashes, frames * sizeof *builder->hashes);
    if (out->size > UINT32_MAX)
        return error_set(err, STATUS_BAD_FILE, "a frame's metadata is larger than 4 GiB");
    *packed = bytes_view(out);
    return bytes_status(out, err);
}
