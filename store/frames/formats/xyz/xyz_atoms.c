/* Fills a frame's per-atom arrays from the table of its XYZ rows. */
#include "store/frames/formats/xyz/xyz_atoms.h"

#include "store/frames/elements.h"
#include "store/frames/formats/xyz/xyz_species.h"
#include "store/frames/formats/xyz/xyz_values.h"
#include "store/frames/type_map.h"

#include <inttypes.h>
#include <stdio.h>

static const size_t VALUE_BYTES[] = {
    [ARRAY_REAL] = sizeof(double),
    [ARRAY_INTEGER] = sizeof(int64_t),
    [ARRAY_LOGICAL] = sizeof(bool),
    [ARRAY_STRING] = sizeof(struct view),
};

static int64_t value_at(const struct xyz_rows *rows, const struct xyz_column *column, size_t index)
{
    size_t width = column->width;
    return rows->table->columns[column->first_field + index % width].values[index / width];
}

static struct view word_at(const struct xyz_rows *rows, const struct xyz_column *column,
                           size_t index)
{
    return dictionary_get(rows->table->words, (uint64_t)value_at(rows, column, index));
}

static enum status fail_logical(const struct xyz_rows *rows, const struct xyz_column *column,
                                size_t index, struct error *err)
{
    const struct row_table *table = rows->table;
    size_t row = index / column->width;
    int64_t ending = table->columns[table->column_count - 1].values[row];
    rows->cursor->cut = !dictionary_get(table->words, (uint64_t)ending).size;
    return error_at_line(err, rows->first_line + row,
                         "a value of %.*s is \"%.*s\", but must be T, F, true or false",
                         VIEW_ARGS(column->name), VIEW_ARGS(word_at(rows, column, index)));
}

static enum status read_values(const struct xyz_rows *rows, const struct xyz_column *column,
                               void *out, struct error *err)
{
    size_t count = rows->table->rows * column->width;
    if (column->type == ARRAY_REAL)
        row_table_reals(rows->table, column->first_field, column->width, 1, out);
    for (size_t i = 0; column->type == ARRAY_INTEGER && i < count; i++)
        ((int64_t *)out)[i] = value_at(rows, column, i);
    for (size_t i = 0; column->type == ARRAY_LOGICAL && i < count; i++)
        if (!xyz_logicals(word_at(rows, column, i), (bool *)out + i, 1))
            return fail_logical(rows, column, i, err);
    for (size_t i = 0; column->type == ARRAY_STRING && i < count; i++) {
        struct view word = word_at(rows, column, i);
        if (!(word.data = arena_copy(rows->cursor->arena, word)))
            return error_no_memory(err);
        ((struct view *)out)[i] = word;
    }
    return STATUS_OK;
}

/* `values` stays as it is if there is no such column. */
static enum status read_reals(const struct xyz_rows *rows, const struct xyz_column *column,
                              double scale, const double **values, struct error *err)
{
    if (!column)
        return STATUS_OK;
    double *out = arena_alloc(rows->cursor->arena, rows->table->rows * column->width * sizeof *out);
    if (!out)
        return error_no_memory(err);
    row_table_reals(rows->table, column->first_field, column->width, scale, out);
    *values = out;
    return STATUS_OK;
}

/* The columns that CON has sections for are converted as those are. */
static double scale_of(const struct xyz_rows *rows, const struct xyz_column *column)
{
    if (column->type != ARRAY_REAL)
        return 1;
    if (view_is(column->name, "displacements") || view_is(column->name, "spreads"))
        return rows->length;
    return view_is(column->name, "energies") ? rows->energy : 1;
}

static enum status read_array(const struct xyz_rows *rows, const struct xyz_column *column,
                              struct atom_array *array, struct error *err)
{
    size_t count = rows->table->rows * column->width;
    void *values = arena_alloc(rows->cursor->arena, count * VALUE_BYTES[column->type]);
    struct view name = {arena_copy(rows->cursor->arena, column->name), column->name.size};
    if (!values || !name.data)
        return error_no_memory(err);
    *array = (struct atom_array){name, column->type, column->width, values};
    TRY(read_values(rows, column, values, err));
    double scale = scale_of(rows, column);
    for (size_t i = 0; scale != 1 && i < count; i++)
        ((double *)values)[i] *= scale;
    return STATUS_OK;
}

static enum status identify(const struct xyz_rows *rows, struct known_species *species,
                            struct error *err)
{
    struct view written = dictionary_get(rows->table->words, (uint64_t)species->word);
    struct xyz_species found = xyz_species_identify(written, rows->header, rows->options);
    species->number = found.number < 0 ? 0 : found.number;
    species->mass = found.mass;
    species->is_label = false;
    species->symbol = view_of(element_symbol(species->number));
    if (found.number < 0)
        species->symbol = (struct view){arena_copy(rows->cursor->arena, written), written.size};
    else if (found.is_name)
        species->is_label = !view_equals(written, species->symbol);
    else
        species->is_label = written.size > species->symbol.size && written.data[0] > '9';
    return species->symbol.data ? STATUS_OK : error_no_memory(err);
}

/* `isotopes` stays NULL unless there is one. Then it has the mass of each such atom, and else 0. */
static enum status read_species(const struct xyz_rows *rows, struct view *symbols, int32_t *numbers,
                                double **isotopes, bool *has_labels, struct error *err)
{
    const struct xyz_column *column = rows->columns->roles[XYZ_SPECIES];
    if (!column)
        return STATUS_OK;
    struct xyz_species_memory own, *memory = rows->species ? rows->species : &own;
    if (!rows->species || memory->clearings != rows->table->words->clearings)
        memory->lasting = 0;
    memory->clearings = rows->table->words->clearings;
    struct known_species *known = memory->items;
    const int64_t *words = rows->table->columns[column->first_field].values;
    uint64_t filled = memory->lasting;
    for (size_t atom = 0, count = rows->table->rows; atom < count; atom++) {
        size_t slot = (uint64_t)words[atom] % XYZ_KNOWN_SPECIES;
        uint64_t bit = (uint64_t)1 << slot;
        if (!(filled & bit) || known[slot].word != words[atom]) {
            known[slot].word = words[atom];
            filled |= bit;
            memory->lasting &= ~bit;
            TRY(identify(rows, &known[slot], err));
            memory->lasting |= known[slot].number ? bit : 0;
        }
        *has_labels |= known[slot].is_label;
        symbols[atom] = known[slot].symbol;
        numbers[atom] = known[slot].number;
        if (known[slot].mass == 0)
            continue;
        if (!*isotopes &&
            !(*isotopes = arena_array(rows->cursor->arena, rows->table->rows, sizeof **isotopes)))
            return error_no_memory(err);
        (*isotopes)[atom] = known[slot].mass;
    }
    return STATUS_OK;
}

static void read_types(const struct xyz_rows *rows, const struct xyz_column *column,
                       struct view *symbols, int32_t *numbers)
{
    for (size_t atom = 0; atom < rows->table->rows; atom++) {
        char type[sizeof "-9223372036854775808"];
        snprintf(type, sizeof type, "%" PRId64, value_at(rows, column, atom));
        int number = type_map_find(rows->options->type_map, view_of(type));
        numbers[atom] = number < 0 ? 0 : number;
        symbols[atom] = view_of(element_symbol(numbers[atom]));
    }
}

/* Atomic numbers win over the species, as they do in ASE. */
static enum status read_numbers(const struct xyz_rows *rows, struct view *symbols, int32_t *numbers,
                                bool *has_labels, struct error *err)
{
    const struct xyz_column *column = rows->columns->roles[XYZ_NUMBERS];
    bool has_species = rows->columns->roles[XYZ_SPECIES];
    for (size_t atom = 0; (column || !has_species) && atom < rows->table->rows; atom++) {
        int64_t number = column ? value_at(rows, column, atom) : 0;
        if (column && (number < 0 || number >= ELEMENT_COUNT))
            return error_at_line(err, rows->first_line + atom,
                                 "%.*s is %" PRId64 ", but an atomic number is from 0 to %d",
                                 VIEW_ARGS(column->name), number, ELEMENT_COUNT - 1);
        if (has_species && numbers[atom] == number)
            continue;
        *has_labels |= has_species;
        symbols[atom] = view_of(element_symbol((int)number));
        numbers[atom] = (int32_t)number;
    }
    return STATUS_OK;
}

/* A column is also served under its own name, unless a member of the frame says just the same. */
static bool is_array(const struct xyz_rows *rows, const struct xyz_column *column, bool has_labels)
{
    const struct xyz_column *const *roles = rows->columns->roles;
    struct view name = column->name;
    if (column == roles[XYZ_SPECIES])
        return has_labels;
    return column != roles[XYZ_POSITIONS] &&
           !(column == rows->header->labels.forces && view_is(name, "forces")) &&
           !(column == roles[XYZ_NUMBERS] && view_is(name, "numbers")) &&
           !(column == roles[XYZ_VELOCITIES] && view_is(name, "velocities"));
}

static void read_move_mask(const struct atom_array *mask, size_t natoms, uint8_t *fixed)
{
    for (size_t i = 0; i < natoms * mask->width; i++) {
        bool moves = mask->type == ARRAY_LOGICAL ? ((const bool *)mask->values)[i]
                                                 : ((const int64_t *)mask->values)[i] != 0;
        if (!moves)
            fixed[i / mask->width] |= (uint8_t)(mask->width == 1 ? 7 : 1 << i % 3);
    }
}

/* False unless all are whole numbers from 0 up. Those too large for ASE come as strings. */
static bool read_ids(const struct xyz_rows *rows, uint64_t *ids)
{
    const struct xyz_column *column = rows->columns->roles[XYZ_IDS];
    for (size_t atom = 0; column && atom < rows->table->rows; atom++) {
        int64_t value = value_at(rows, column, atom);
        ids[atom] = (uint64_t)value;
        if (column->type == ARRAY_STRING ? !view_to_u64(word_at(rows, column, atom), &ids[atom])
                                         : value < 0)
            return false;
    }
    return column;
}

static enum status read_motion(const struct xyz_rows *rows, struct frame *frame, struct error *err)
{
    const struct xyz_column *const *roles = rows->columns->roles;
    TRY(read_reals(rows, roles[XYZ_MASSES], 1, &frame->masses, err));
    for (size_t atom = 0; atom < frame->natoms; atom++)
        frame->mass += frame_atom_mass(frame, atom);
    if (roles[XYZ_VELOCITIES] || !roles[XYZ_MOMENTA])
        return read_reals(rows, roles[XYZ_VELOCITIES], rows->velocity, &frame->velocities, err);
    double *velocities = arena_alloc(rows->cursor->arena, 3 * frame->natoms * sizeof *velocities);
    if (!velocities)
        return error_no_memory(err);
    row_table_reals(rows->table, roles[XYZ_MOMENTA]->first_field, 3, rows->length, velocities);
    for (size_t i = 0; i < 3 * frame->natoms; i++)
        velocities[i] /= frame_atom_mass(frame, i / 3);
    frame->velocities = velocities;
    return STATUS_OK;
}

enum status xyz_atoms_gather(const struct xyz_rows *rows, struct frame *frame, struct error *err)
{
    const struct xyz_columns *columns = rows->columns;
    struct arena *arena = rows->cursor->arena;
    size_t natoms = frame->natoms = rows->table->rows;
    struct view *symbols = arena_alloc(arena, natoms * sizeof *symbols);
    int32_t *numbers = arena_alloc(arena, natoms * sizeof *numbers);
    uint8_t *fixed = arena_array(arena, natoms, 1);
    uint64_t *ids = arena_alloc(arena, natoms * sizeof *ids);
    struct atom_array *arrays = arena_alloc(arena, columns->count * sizeof *arrays);
    if (!symbols || !numbers || !fixed || !ids || !arrays)
        return error_no_memory(err);
    frame->symbols = symbols;
    frame->numbers = numbers;
    frame->fixed = fixed;
    frame->atom_ids = ids;
    frame->arrays = arrays;

    bool has_labels = false;
    double *masses = NULL;
    TRY(read_species(rows, symbols, numbers, &masses, &has_labels, err));
    const struct xyz_column *types = xyz_species_mapped_types(columns, rows->options);
    if (types)
        read_types(rows, types, symbols, numbers);
    else
        TRY(read_numbers(rows, symbols, numbers, &has_labels, err));
    for (size_t atom = 0; masses && atom < natoms; atom++)
        if (masses[atom] == 0 || numbers[atom] != 1)
            masses[atom] = element_mass(numbers[atom]);
    frame->masses = masses;
    for (size_t atom = read_ids(rows, ids) ? natoms : 0; atom < natoms; atom++)
        ids[atom] = atom;
    for (size_t i = 0; i < columns->count; i++) {
        const struct xyz_column *column = &columns->items[i];
        if (!is_array(rows, column, has_labels))
            continue;
        struct atom_array *array = &arrays[frame->array_count++];
        TRY(read_array(rows, column, array, err));
        if (column == columns->roles[XYZ_MOVE_MASK])
            read_move_mask(array, natoms, fixed);
    }
    TRY(read_reals(rows, columns->roles[XYZ_POSITIONS], rows->length, &frame->positions, err));
    TRY(read_reals(rows, rows->header->labels.forces, rows->energy / rows->length, &frame->forces,
                   err));
    return read_motion(rows, frame, err);
}
