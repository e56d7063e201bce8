/* Writes a frame as extended XYZ, with a column for each thing that a reader would not assume. */
#include "store/frames/formats/xyz/xyz.h"

#include "base/number.h"
#include "base/number_spell.h"
#include "store/frames/elements.h"
#include "store/frames/formats/xyz/xyz_columns.h"
#include "store/frames/formats/xyz/xyz_write_keys.h"

#include <ctype.h>
#include <math.h>

enum { OWN_COLUMNS = 9, SPELLED_AT_ONCE = 128 };

typedef void put_fn(const struct frame *frame, const void *values, size_t index, struct bytes *out);

struct output_column {
    struct view name;
    enum array_type type;
    size_t width;
    const void *values;
    put_fn *put;
    const struct view *texts; /* of the rows being written, if they are spelled ahead */
};

struct output_columns {
    struct output_column *items;
    size_t count;
};

static void put_real(const struct frame *frame, const void *values, size_t index, struct bytes *out)
{
    (void)frame;
    number_put_real(out, ((const double *)values)[index]);
}

static void put_integer(const struct frame *frame, const void *values, size_t index,
                        struct bytes *out)
{
    (void)frame;
    number_put_i64(out, ((const int64_t *)values)[index]);
}

static void put_logical(const struct frame *frame, const void *values, size_t index,
                        struct bytes *out)
{
    (void)frame;
    bytes_put_char(out, ((const bool *)values)[index] ? 'T' : 'F');
}

static void put_string(const struct frame *frame, const void *values, size_t index,
                       struct bytes *out)
{
    (void)frame;
    bytes_put_view(out, ((const struct view *)values)[index]);
}

static void put_number(const struct frame *frame, const void *values, size_t index,
                       struct bytes *out)
{
    (void)frame;
    number_put_i64(out, ((const int32_t *)values)[index]);
}

static void put_id(const struct frame *frame, const void *values, size_t index, struct bytes *out)
{
    (void)frame;
    number_put_u64(out, ((const uint64_t *)values)[index]);
}

static void put_momentum(const struct frame *frame, const void *velocities, size_t index,
                         struct bytes *out)
{
    number_put_real(out, ((const double *)velocities)[index] * frame_atom_mass(frame, index / 3));
}

static void put_atom_moves(const struct frame *frame, const void *masks, size_t index,
                           struct bytes *out)
{
    (void)frame;
    bytes_put_char(out, ((const uint8_t *)masks)[index] ? 'F' : 'T');
}

static void put_axis_moves(const struct frame *frame, const void *masks, size_t index,
                           struct bytes *out)
{
    (void)frame;
    bytes_put_char(out, ((const uint8_t *)masks)[index / 3] >> index % 3 & 1 ? 'F' : 'T');
}

static put_fn *const PUTS[] = {
    [ARRAY_REAL] = put_real,
    [ARRAY_INTEGER] = put_integer,
    [ARRAY_LOGICAL] = put_logical,
    [ARRAY_STRING] = put_string,
};

/* Leaves out a column with no values, or with a name that is taken. */
static void add(struct output_columns *columns, struct output_column column)
{
    for (size_t i = 0; i < columns->count; i++)
        if (view_equals(columns->items[i].name, column.name))
            return;
    if (column.values || column.texts)
        columns->items[columns->count++] = column;
}

/* What the atoms have that a reader would not assume. */
struct needed_columns {
    bool unknown_species;
    bool own_masses;
    bool own_ids;
    bool wide_ids; /* ASE reads an I column as 32 bits */
    bool fixed;
    bool fixed_axes;
};

static struct needed_columns find_oddities(const struct frame *frame)
{
    struct needed_columns odd = {0};
    for (size_t atom = 0; atom < frame->natoms; atom++) {
        odd.unknown_species |= !frame->numbers[atom] && !view_is(frame->symbols[atom], "X");
        odd.own_masses |= frame_atom_mass(frame, atom) != element_mass(frame->numbers[atom]);
        odd.own_ids |= frame->atom_ids[atom] != atom;
        odd.wide_ids |= frame->atom_ids[atom] > INT32_MAX;
        odd.fixed |= frame->fixed[atom] != 0;
        odd.fixed_axes |= frame->fixed[atom] != 0 && frame->fixed[atom] != 7;
    }
    return odd;
}

static void list_columns(const struct frame *frame, const struct key_rules *rules,
                         const char *forces, struct output_columns *columns)
{
    struct needed_columns odd = find_oddities(frame);
    const struct output_column own[OWN_COLUMNS] = {
        {view_of("species"), ARRAY_STRING, 1, frame->symbols, put_string},
        {view_of("pos"), ARRAY_REAL, 3, frame->positions, put_real, rules->position_texts},
        {view_of("Z"), ARRAY_INTEGER, 1, odd.unknown_species ? frame->numbers : NULL, put_number},
        {view_of(forces), ARRAY_REAL, 3, frame->forces, put_real, rules->force_texts},
        /* ASE knows only momenta, which do not give back the velocities to the last bit. */
        {view_of("velocities"), ARRAY_REAL, 3, frame->velocities, put_real},
        {view_of("momenta"), ARRAY_REAL, 3, frame->velocities, put_momentum},
        {view_of("masses"), ARRAY_REAL, 1, odd.own_masses ? frame->masses : NULL, put_real},
        {view_of("move_mask"), ARRAY_LOGICAL, odd.fixed_axes ? 3 : 1,
         odd.fixed ? frame->fixed : NULL, odd.fixed_axes ? put_axis_moves : put_atom_moves},
        {view_of("atom_id"), odd.wide_ids ? ARRAY_STRING : ARRAY_INTEGER, 1,
         odd.own_ids ? frame->atom_ids : NULL, put_id},
    };
    for (size_t i = 0; i < OWN_COLUMNS; i++)
        add(columns, own[i]);
    for (size_t i = 0; i < frame->array_count; i++) {
        const struct atom_array *array = &frame->arrays[i];
        add(columns, (struct output_column){array->name, array->type, array->width, array->values,
                                            PUTS[array->type]});
    }
}

static void put_properties(const struct output_columns *columns, struct bytes *out)
{
    bytes_put_text(out, "Properties");
    for (size_t i = 0; i < columns->count; i++) {
        const struct output_column *column = &columns->items[i];
        bytes_put_char(out, i ? ':' : '=');
        for (size_t n = 0; n < column->name.size; n++) {
            unsigned char c = (unsigned char)column->name.data[n];
            bytes_put(out, isalnum(c) || c == '-' || c == '.' || c > 127 ? (char *)&c : "_", 1);
        }
        bytes_put_text(out, column->name.size ? "" : "_");
        bytes_put(out, (char[]){':', xyz_type_letter(column->type), ':'}, 3);
        number_put_u64(out, column->width);
    }
}

/* Readers take nine numbers by columns under the name `stress`, and by rows under any other. */
static void put_stress(const double stress[9], const char *prefix, struct bytes *out)
{
    bytes_printf(out, " %sstress=\"", prefix);
    for (size_t i = 0; i < 9; i++) {
        number_put_real(out, stress[*prefix ? i : i % 3 * 3 + i / 3]);
        bytes_put_char(out, i < 8 ? ' ' : '"');
    }
}

static void put_labels(const struct frame *frame, const char *prefix, struct bytes *out)
{
    if (frame->has_energy) {
        bytes_printf(out, " %senergy=", prefix);
        number_put_real(out, frame->energy);
    }
    if (frame->has_stress)
        put_stress(frame->stress, prefix, out);
    if (isfinite(frame->stated_fmax)) {
        bytes_put_text(out, " fmax=");
        number_put_real(out, frame->stated_fmax);
    }
}

/* Each is followed by a space. */
static void put_texts(const struct view *texts, size_t count, struct bytes *out)
{
    char *at = bytes_reserve(out, count * NUMBER_SPELL_BYTES);
    if (!at)
        return;
    for (size_t i = 0; i < count; i++) {
        struct view text = texts[i];
        memcpy(at, text.data, NUMBER_SPELL_BYTES);
        at += text.size;
        *at++ = ' ';
    }
    out->size = (size_t)(at - out->data);
}

static bool needs_spelling(const struct output_column *column)
{
    return column->put == put_real && column->values;
}

/* The texts of a column that needs spelling start at `first`. */
static void put_row(const struct frame *frame, const struct output_columns *columns, size_t first,
                    size_t atom, struct bytes *out)
{
    for (size_t i = 0; i < columns->count; i++) {
        const struct output_column *column = &columns->items[i];
        size_t at = atom * column->width;
        if (column->texts)
            put_texts(column->texts + at - (column->values ? first * column->width : 0),
                      column->width, out);
        for (size_t n = 0; !column->texts && n < column->width; n++) {
            column->put(frame, column->values, at + n, out);
            bytes_put_char(out, ' ');
        }
    }
    if (!out->failed)
        out->data[out->size - 1] = '\n';
}

/* Reals are spelled a column of several rows at a time, which takes half as long. */
static enum status put_rows(const struct frame *frame, struct output_columns *columns,
                            struct arena *scratch, struct bytes *out, struct error *err)
{
    size_t reals = 0;
    for (size_t i = 0; i < columns->count; i++)
        reals += needs_spelling(&columns->items[i]) ? columns->items[i].width : 0;
    size_t step = reals ? (SPELLED_AT_ONCE / reals + 3) / 4 * 4 : frame->natoms;
    step = step ? step : 1;
    struct number_room *rooms = arena_alloc(scratch, step * reals * sizeof *rooms);
    struct view *texts = arena_alloc(scratch, step * reals * sizeof *texts);
    if (!rooms || !texts)
        return error_no_memory(err);
    for (size_t first = 0; first < frame->natoms; first += step) {
        size_t rows = frame->natoms - first < step ? frame->natoms - first : step, used = 0;
        for (size_t i = 0; i < columns->count; i++) {
            struct output_column *column = &columns->items[i];
            if (!needs_spelling(column))
                continue;
            number_spell((const double *)column->values + first * column->width,
                         rows * column->width, rooms + used, texts + used);
            column->texts = texts + used;
            used += rows * column->width;
        }
        for (size_t atom = first; atom < first + rows; atom++)
            put_row(frame, columns, first, atom, out);
    }
    return STATUS_OK;
}

bool xyz_is_reserved_key(struct view key)
{
    static const char *const KEYS[] = {"lattice", "properties", "pbc"};
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        if (view_is_any_case(key, KEYS[i]))
            return true;
    return false;
}

enum status xyz_write(const struct frame *frame, const struct key_rules *rules,
                      struct arena *scratch, struct bytes *out, struct error *err)
{
    struct output_columns columns = {
        arena_array(scratch, OWN_COLUMNS + frame->array_count, sizeof *columns.items)};
    const char *prefix = rules->label_prefix ? rules->label_prefix : "";
    const char *forces = arena_printf(scratch, "%sforces", prefix);
    if (!columns.items || !forces)
        return error_no_memory(err);
    list_columns(frame, rules, forces, &columns);
    number_put_u64(out, frame->natoms);
    bytes_put_char(out, '\n');
    if (frame_writer_has_cell(frame)) {
        bytes_put_text(out, "Lattice=\"");
        frame_writer_put_reals(out, frame->cell, 9);
        bytes_put_text(out, "\" ");
    }
    put_properties(&columns, out);
    put_labels(frame, prefix, out);
    TRY(xyz_write_keys(frame, rules, scratch, out, err));
    bytes_printf(out, " pbc=\"%c %c %c\"\n", "FT"[frame->pbc[0]], "FT"[frame->pbc[1]],
                 "FT"[frame->pbc[2]]);
    return put_rows(frame, &columns, scratch, out, err);
}
