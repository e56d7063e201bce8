/* Parses the rows of a dump's atoms, and gives each column its place in a frame. */
#include "store/frames/import/lammps_atoms.h"

#include "store/frames/text/text_cursor.h"
#include "store/frames/type_map.h"
#include "store/frames/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct lammps_column {
    const char *name;
    enum array_type type;
    bool is_text; /* it is real, and likely to be passed on as it is written */
    bool is_taken;
};

union lammps_cell {
    double real;
    int64_t whole; /* or the number of a word */
    struct {
        uint32_t offset, size; /* in the table's `texts` */
    } text;
};

void lammps_table_close(struct lammps_table *table)
{
    bytes_close(&table->cells);
    bytes_close(&table->texts);
    dictionary_close(&table->words);
}

/* `type` is a word, since it may hold labels. */
static enum array_type type_of_column(const char *name)
{
    static const char *const WHOLE[] = {"id", "mol", "proc", "procp1", "ix", "iy", "iz"};
    if (!strcmp(name, "type") || !strcmp(name, "typelabel") || !strcmp(name, "element"))
        return ARRAY_STRING;
    for (size_t i = 0; i < COUNT_OF(WHOLE); i++)
        if (!strcmp(name, WHOLE[i]))
            return ARRAY_INTEGER;
    return !strncmp(name, "i_", 2) || !strncmp(name, "i2_", 3) ? ARRAY_INTEGER : ARRAY_REAL;
}

enum status lammps_table_start(struct lammps_table *table, struct import *import, struct view names,
                               struct error *err)
{
    table->cells.size = table->texts.size = table->column_count = 0;
    dictionary_clear(&table->words);
    table->columns = arena_alloc(&import->arena, (names.size / 2 + 1) * sizeof *table->columns);
    for (struct view word; table->columns && line_take_token(&names, &word);) {
        const char *name = arena_copy(&import->arena, word);
        if (!name)
            return error_no_memory(err);
        const char *axis = name + (*name == 'f');
        table->columns[table->column_count++] = (struct lammps_column){
            name, type_of_column(name), *axis >= 'x' && *axis <= 'z' && !axis[1]};
    }
    if (!table->columns)
        return error_no_memory(err);
    if (!table->column_count || table->column_count > IMPORT_MAX_KEYS ||
        table->column_count * table->natoms > FRAME_MAX_BYTES / 2)
        return error_at_line(err, import->line,
                             "a frame must name from 1 to %d columns, and have at most %d values",
                             IMPORT_MAX_KEYS, FRAME_MAX_BYTES / 2);
    return STATUS_OK;
}

/* Scripts that pass a dump through NumPy write its whole numbers as "1.0" or "1e+00". */
static bool read_whole(struct view token, int64_t *whole)
{
    double real;
    if (view_to_i64(token, whole))
        return true;
    if (!decimal_read(token, &real) || real != floor(real) || fabs(real) >= 0x1p53)
        return false;
    *whole = (int64_t)real;
    return true;
}

/* `texts` has room for it. */
static bool take_text(struct bytes *texts, struct view *rest, union lammps_cell *cell)
{
    struct number_room room;
    struct view number;
    if (!import_take_text(rest, &room, &number))
        return false;
    cell->text.offset = (uint32_t)texts->size;
    cell->text.size = (uint32_t)number.size;
    memcpy(texts->data + texts->size, number.data, NUMBER_SPELL_BYTES);
    texts->data[texts->size + number.size] = ' ';
    texts->size += number.size + 1;
    return !rest->size || is_blank(rest->data[0]);
}

static bool take_cell(struct lammps_table *table, const struct lammps_column *column,
                      struct view *rest, union lammps_cell *cell)
{
    enum array_type type = column->type;
    struct view token;
    if (column->is_text)
        return take_text(&table->texts, rest, cell);
    if (type == ARRAY_REAL)
        return import_take_real(rest, &cell->real) && (!rest->size || is_blank(rest->data[0]));
    if (!line_take_token(rest, &token))
        return false;
    if (type == ARRAY_INTEGER)
        return read_whole(token, &cell->whole);
    char digits[24];
    if (token.size > 2 && memchr(token.data, '.', token.size) && read_whole(token, &cell->whole))
        token = (struct view){digits, (size_t)sprintf(digits, "%" PRId64, cell->whole)};
    cell->whole = (int64_t)dictionary_add(&table->words, token);
    return true;
}

enum status lammps_table_add_row(struct lammps_table *table, struct import *import,
                                 struct view line, struct error *err)
{
    size_t count = table->column_count;
    union lammps_cell *cells = (void *)bytes_reserve(&table->cells, count * sizeof *cells);
    if (!cells || !bytes_reserve(&table->texts, (count + 1) * NUMBER_SPELL_BYTES))
        return error_no_memory(err);
    if (table->texts.size > FRAME_MAX_BYTES)
        return error_at_line(err, import->line, "a frame may have at most %d MiB of text",
                             FRAME_MAX_BYTES >> 20);
    struct view rest = line;
    for (size_t i = 0; i < count; i++)
        if (!take_cell(table, &table->columns[i], &rest, &cells[i]))
            return error_at_line(err, import->line,
                                 "the row has no sound value of %.100s: \"%.*s\"",
                                 table->columns[i].name, VIEW_ARGS(line));
    if (rest.size)
        return error_at_line(err, import->line, "the row has more than its %zu values: \"%.*s\"",
                             count, VIEW_ARGS(line));
    table->cells.size += count * sizeof *cells;
    return STATUS_OK;
}

static struct lammps_column *find_column(const struct lammps_table *table, const char *name)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (!strcmp(table->columns[i].name, name))
            return &table->columns[i];
    return NULL;
}

static union lammps_cell cell_at(const struct lammps_table *table,
                                 const struct lammps_column *column, size_t atom)
{
    const union lammps_cell *cells = (const void *)table->cells.data;
    return cells[table->order[atom] * table->column_count + (size_t)(column - table->columns)];
}

static struct view text_at(const struct lammps_table *table, const struct lammps_column *column,
                           size_t atom)
{
    union lammps_cell cell = cell_at(table, column, atom);
    return (struct view){table->texts.data + cell.text.offset, cell.text.size};
}

/* The cell with its value, even in a column that is kept as text. */
static union lammps_cell value_at(const struct lammps_table *table,
                                  const struct lammps_column *column, size_t atom)
{
    union lammps_cell cell = cell_at(table, column, atom);
    if (column->is_text) {
        struct view text = text_at(table, column, atom);
        import_take_real(&text, &cell.real);
    }
    return cell;
}

static struct view word_at(const struct lammps_table *table, const struct lammps_column *column,
                           size_t atom)
{
    return dictionary_get(&table->words, (uint64_t)cell_at(table, column, atom).whole);
}

static int compare_rows(const void *a, const void *b, void *ids)
{
    size_t left = *(const size_t *)a, right = *(const size_t *)b;
    const uint64_t *id = ids;
    if (id[left] != id[right])
        return id[left] < id[right] ? -1 : 1;
    return left < right ? -1 : left > right;
}

/* `*ids` stays NULL if there are none. */
static enum status sort_atoms(struct lammps_table *table, struct arena *arena, uint64_t **ids,
                              struct error *err)
{
    struct lammps_column *column = find_column(table, "id");
    if (!(table->order = arena_alloc(arena, table->natoms * sizeof *table->order)))
        return error_no_memory(err);
    for (size_t atom = 0; atom < table->natoms; atom++)
        table->order[atom] = atom;
    if (!column)
        return STATUS_OK;
    column->is_taken = true;
    if (!(*ids = arena_alloc(arena, table->natoms * sizeof **ids)))
        return error_no_memory(err);
    bool is_sorted = true;
    for (size_t row = 0; row < table->natoms; row++) {
        if (cell_at(table, column, row).whole < 0)
            return error_set(err, STATUS_BAD_FILE, "an atom's id is negative");
        (*ids)[row] = (uint64_t)cell_at(table, column, row).whole;
        is_sorted &= !row || (*ids)[row - 1] <= (*ids)[row];
    }
    if (!is_sorted)
        qsort_r(table->order, table->natoms, sizeof *table->order, compare_rows, *ids);
    for (size_t atom = 0; !is_sorted && atom < table->natoms; atom++)
        (*ids)[atom] = (uint64_t)cell_at(table, column, atom).whole;
    return STATUS_OK;
}

/* Near enough to take 16.0 for oxygen, but not a united atom such as CH2, 14.027, for nitrogen. */
static int element_of_mass(double mass)
{
    int nearest = 1;
    for (int number = 2; number < ELEMENT_COUNT; number++)
        if (fabs(element_mass(number) - mass) < fabs(element_mass(nearest) - mass))
            nearest = number;
    return fabs(element_mass(nearest) - mass) <= fmax(0.015, 5e-4 * mass) ? nearest : -1;
}

/* The columns that can tell an atom's element, in the order of asking. Any may be NULL. */
enum { BY_TYPE, BY_LABEL, BY_ELEMENT, BY_MASS, SPECIES_COLUMNS };

static int32_t identify(const struct lammps_table *table, struct lammps_column *const *columns,
                        size_t atom, struct import *import)
{
    int number = -1;
    struct view name = {0};
    for (size_t i = BY_TYPE; i < BY_MASS && number < 0; i++)
        if (columns[i]) {
            name = name.size ? name : word_at(table, columns[i], atom);
            number =
                type_map_find(import->request->options->type_map, word_at(table, columns[i], atom));
        }
    if (number < 0 && columns[BY_ELEMENT])
        number = element_find(word_at(table, columns[BY_ELEMENT], atom));
    if (number < 0 && columns[BY_MASS] && table->has_real_masses) {
        number = element_of_mass(cell_at(table, columns[BY_MASS], atom).real);
        if (number >= 0)
            warnings_add(import->warnings, "elements are taken from the atoms' masses; type_map "
                                           "overrules that, as in type_map=1:O,2:H");
    }
    if (number >= 0)
        return number;
    warnings_add(import->warnings,
                 name.size ? "some types have no element, so their atoms have the atomic number 0; "
                             "give each one with type_map, as in type_map=1:O,2:H"
                           : "the dump has no column `type` for type_map to name, and no elements, "
                             "so its atoms have the atomic number 0");
    return 0;
}

static enum status take_species(struct lammps_table *table, struct import *import,
                                struct error *err)
{
    enum { REMEMBERED = 64 };
    struct lammps_column *columns[SPECIES_COLUMNS] = {
        find_column(table, "type"), find_column(table, "typelabel"), find_column(table, "element"),
        find_column(table, "mass")};
    size_t earlier[REMEMBERED] = {0}; /* an atom that may be alike, plus 1 */
    bool has_labels = false;
    int32_t *numbers = arena_alloc(&import->arena, table->natoms * sizeof *numbers);
    if (!numbers)
        return error_no_memory(err);
    for (size_t atom = 0; atom < table->natoms; atom++) {
        uint64_t mix = 0;
        for (size_t i = 0; i < SPECIES_COLUMNS; i++)
            mix += columns[i] ? (uint64_t)cell_at(table, columns[i], atom).whole : 0;
        size_t *slot = &earlier[(mix ^ mix >> 48) % REMEMBERED];
        bool is_alike = *slot;
        for (size_t i = 0; i < SPECIES_COLUMNS && is_alike; i++)
            is_alike = !columns[i] || cell_at(table, columns[i], atom).whole ==
                                          cell_at(table, columns[i], *slot - 1).whole;
        numbers[atom] = is_alike ? numbers[*slot - 1] : identify(table, columns, atom, import);
        *slot = atom + 1;
        if (!is_alike && columns[BY_ELEMENT])
            has_labels |=
                !view_is(word_at(table, columns[BY_ELEMENT], atom), element_symbol(numbers[atom]));
    }
    if (columns[BY_ELEMENT])
        columns[BY_ELEMENT]->is_taken = !has_labels;
    return import_set_atoms(import, numbers, table->natoms, err);
}

/* At most one is not NULL. */
struct lammps_vectors {
    double *values;
    struct view *texts;
};

/* Takes the columns PREFIXxSUFFIX, and so for y and z, if all are there. */
static enum status take_vectors(struct lammps_table *table, const char *prefix, const char *suffix,
                                double scale, struct arena *arena, struct lammps_vectors *vectors,
                                struct error *err)
{
    struct lammps_column *columns[3];
    *vectors = (struct lammps_vectors){0};
    for (size_t axis = 0; axis < 3; axis++) {
        char name[8], *end = stpcpy(name, prefix);
        *end++ = "xyz"[axis];
        memcpy(end, suffix, strlen(suffix) + 1);
        if (!(columns[axis] = find_column(table, name)))
            return STATUS_OK;
    }
    if (columns[0]->is_text && scale == 1)
        vectors->texts = arena_alloc(arena, 3 * table->natoms * sizeof *vectors->texts);
    else
        vectors->values = arena_alloc(arena, 3 * table->natoms * sizeof *vectors->values);
    if (!vectors->texts && !vectors->values)
        return error_no_memory(err);
    for (size_t axis = 0; axis < 3; axis++) {
        columns[axis]->is_taken = true;
        for (size_t atom = 0; vectors->texts && atom < table->natoms; atom++)
            vectors->texts[3 * atom + axis] = text_at(table, columns[axis], atom);
        for (size_t atom = 0; vectors->values && atom < table->natoms; atom++)
            vectors->values[3 * atom + axis] = value_at(table, columns[axis], atom).real * scale;
    }
    return STATUS_OK;
}

static enum status take_positions(struct lammps_table *table, struct import *import,
                                  struct error *err)
{
    static const char *const SUFFIXES[] = {"", "s", "u", "su"}; /* scaled, unwrapped */
    const double *cell = import->frame.cell, *origin = table->origin;
    struct lammps_vectors found = {0};
    bool is_scaled = false;
    for (size_t i = 0; i < COUNT_OF(SUFFIXES) && !found.values && !found.texts; i++) {
        TRY(take_vectors(table, "", SUFFIXES[i], 1, &import->arena, &found, err));
        is_scaled = SUFFIXES[i][0] == 's';
    }
    double *positions = found.values;
    if (!positions && !found.texts)
        return error_set(err, STATUS_BAD_FILE,
                         "the frame has no positions; dump x y z, or xs, xu or xsu and theirs");
    for (double *at = positions; is_scaled && at < positions + 3 * table->natoms; at += 3) {
        double a = at[0], b = at[1], c = at[2];
        for (size_t axis = 0; axis < 3; axis++)
            at[axis] = origin[axis] + (a * cell[axis] + b * cell[3 + axis] + c * cell[6 + axis]);
    }
    import->frame.positions = positions;
    import->position_texts = found.texts;
    bool has_origin = origin[0] != 0 || origin[1] != 0 || origin[2] != 0;
    return has_origin ? import_add_reals(import, "origin", origin, 3, err) : STATUS_OK;
}

static enum status take_motion(struct lammps_table *table, const struct lammps_units *units,
                               struct import *import, struct error *err)
{
    double force = 1, velocity = 1;
    struct lammps_vectors forces, velocities;
    if (units) {
        TRY(unit_factor(view_of(units->force), QUANTITY_FORCE, STATUS_INTERNAL, &force, err));
        TRY(unit_factor(view_of(units->velocity), QUANTITY_VELOCITY, STATUS_INTERNAL, &velocity,
                        err));
    }
    TRY(take_vectors(table, "f", "", force, &import->arena, &forces, err));
    TRY(take_vectors(table, "v", "", velocity, &import->arena, &velocities, err));
    import->frame.forces = forces.values;
    import->force_texts = forces.texts;
    if (!velocities.values)
        return STATUS_OK;
    return import_add_array(
        import, (struct atom_array){view_of("velocities"), ARRAY_REAL, 3, velocities.values}, err);
}

/* Columns such as c_stress[1] to c_stress[6] are one array, c_stress. */
static struct atom_array name_array(const struct lammps_table *table, size_t first)
{
    const struct lammps_column *column = &table->columns[first];
    struct atom_array array = {view_of(column->name), column->type, 1};
    if (!view_ends_with_any_case(array.name, "[1]")) {
        if (view_is(array.name, "q"))
            array.name = view_of("initial_charges");
        else if (view_is(array.name, "mass"))
            array.name = view_of("masses");
        return array;
    }
    array.name.size -= strlen("[1]");
    for (; first + array.width < table->column_count; array.width++) {
        char index[32];
        struct view next = view_of(column[array.width].name);
        snprintf(index, sizeof index, "[%zu]", array.width + 1);
        if (!view_starts_with(next, array.name) ||
            !view_is(view_after(next, array.name.size), index))
            break;
    }
    return array;
}

/* A column of words that are all whole numbers, as types usually are, is one of integers. */
static enum status take_words(const struct lammps_table *table, const struct lammps_column *column,
                              struct atom_array array, struct import *import, struct error *err)
{
    struct view *words = arena_alloc(&import->arena, table->natoms * sizeof *words);
    int64_t *wholes = arena_alloc(&import->arena, table->natoms * sizeof *wholes);
    bool are_whole = true;
    if (!words || !wholes)
        return error_no_memory(err);
    for (size_t atom = 0; atom < table->natoms; atom++) {
        words[atom] = word_at(table, column, atom);
        are_whole = are_whole && view_to_i64(words[atom], &wholes[atom]);
    }
    array.type = are_whole ? ARRAY_INTEGER : ARRAY_STRING;
    array.values = are_whole ? (void *)wholes : (void *)words;
    return import_add_array(import, array, err);
}

static enum status take_other_columns(struct lammps_table *table, struct import *import,
                                      struct error *err)
{
    for (size_t i = 0, width; i < table->column_count; i += width) {
        const struct lammps_column *column = &table->columns[i];
        struct atom_array array = name_array(table, i);
        width = array.width;
        if (column->is_taken)
            continue;
        if (column->type == ARRAY_STRING) {
            TRY(take_words(table, column, array, import, err));
            continue;
        }
        union lammps_cell *values =
            arena_alloc(&import->arena, table->natoms * width * sizeof *values);
        if (!values)
            return error_no_memory(err);
        for (size_t atom = 0; atom < table->natoms; atom++)
            for (size_t n = 0; n < width; n++)
                values[atom * width + n] = value_at(table, column + n, atom);
        array.values = values;
        TRY(import_add_array(import, array, err));
    }
    return STATUS_OK;
}

enum status lammps_table_emit(struct lammps_table *table, const struct lammps_units *units,
                              struct import *import, struct error *err)
{
    uint64_t *ids = NULL;
    TRY(dictionary_status(&table->words, err));
    TRY(sort_atoms(table, &import->arena, &ids, err));
    TRY(take_species(table, import, err));
    if (ids)
        import->frame.atom_ids = ids;
    TRY(take_positions(table, import, err));
    TRY(take_motion(table, units, import, err));
    TRY(take_other_columns(table, import, err));
    return import_emit(import, err);
}
