/* Writes a frame as extended XYZ, with a column for each thing that a reader would not assume. */
#include "store/frames/formats/xyz/xyz.h"

#include "base/number.h"
#include "store/frames/elements.h"
#include "store/frames/formats/xyz/xyz_columns.h"
#include "store/frames/formats/xyz/xyz_write_keys.h"

#include <ctype.h>
#include <math.h>

enum { OWN_COLUMNS = 9 };

typedef void put_fn(const struct frame *frame, const void *values, size_t index, struct bytes *out);

struct output_column {
    struct view name;
    enum array_type type;
    size_t width;
    const void *values;
    put_fn *put;
};

struct output_columns {
    struct output_column *items;
    size_t count;
};

static void put_real(const struct frame *frame, const void *values, size_t index, struct bytes *out)
{
    (void)frame;
    frame_writer_put_real(out, ((const double *)values)[index]);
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
    frame_writer_put_real(out,
                          ((const double *)velocities)[index] * frame_atom_mass(frame, index / 3));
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
    if (column.values)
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

static void list_columns(const struct frame *frame, const char *forces,
                         struct output_columns *columns)
{
    struct needed_columns odd = find_oddities(frame);
    const struct output_column own[OWN_COLUMNS] = {
        {view_of("species"), ARRAY_STRING, 1, frame->symbols, put_string},
        {view_of("pos"), ARRAY_REAL, 3, frame->positions, put_real},
        {view_of("Z"), ARRAY_INTEGER, 1, odd.unknown_species ? frame->numbers : NULL, put_number},
        {view_of(forces), ARRAY_REAL, 3, frame->forces, put_real},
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
        frame_writer_put_real(out, stress[*prefix ? i : i % 3 * 3 + i / 3]);
        bytes_put_char(out, i < 8 ? ' ' : '"');
    }
}

static void put_labels(const struct frame *frame, const char *prefix, struct bytes *out)
{
    if (frame->has_energy) {
        bytes_printf(out, " %senergy=", prefix);
        frame_writer_put_real(out, frame->energy);
    }
    if (frame->has_stress)
        put_stress(frame->stress, prefix, out);
    if (isfinite(frame->stated_fmax)) {
        bytes_put_text(out, " fmax=");
        frame_writer_put_real(out, frame->stated_fmax);
    }
}

static void put_rows(const struct frame *frame, const struct output_columns *columns,
                     struct bytes *out)
{
    for (size_t atom = 0; atom < frame->natoms; atom++)
        for (size_t i = 0; i < columns->count; i++) {
            const struct output_column *column = &columns->items[i];
            for (size_t n = 0; n < column->width; n++) {
                column->put(frame, column->values, atom * column->width + n, out);
                bytes_put_char(out, i + 1 < columns->count || n + 1 < column->width ? ' ' : '\n');
            }
        }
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
    list_columns(frame, forces, &columns);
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
    put_rows(frame, &columns, out);
    return STATUS_OK;
}
