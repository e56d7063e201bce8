/* The table of dialects: first each one's mark and line, then how a frame is read by its row, then
 * what a scan says of a file. */
#include "store/frames/formats/xyz/xyz_dialects.h"

#include "store/core/warnings.h"
#include "store/frames/formats/xyz/xyz_ipi.h"
#include "store/frames/lammps_units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* A marked frame that is being read. */
struct marked_frame {
    const struct read_options *options;
    struct arena *arena;
    struct xyz_header *header;
    struct frame *frame;
};

static bool starts_with(const struct xyz_header *header, const char *start)
{
    return view_starts_with(header->text, view_of(start));
}

/* A key that the line already has stays as it is. */
static enum status add_key(const struct marked_frame *marked, const char *key, struct view value,
                           struct error *err)
{
    struct xyz_pairs *pairs = &marked->header->pairs;
    for (size_t i = 0; i < pairs->count; i++)
        if (view_is(pairs->items[i].key, key))
            return STATUS_OK;
    struct xyz_pair *items = arena_alloc(marked->arena, (pairs->count + 1) * sizeof *items);
    if (!items)
        return error_no_memory(err);
    if (pairs->count)
        memcpy(items, pairs->items, pairs->count * sizeof *items);
    items[pairs->count++] = (struct xyz_pair){view_of(key), value, XYZ_QUOTED};
    pairs->items = items;
    return STATUS_OK;
}

/* The word after "KEY:", or nothing. */
static struct view word_after(struct view text, const char *key)
{
    struct view word, name = view_of(key);
    while (line_take_token(&text, &word))
        if (word.size == name.size + 1 && view_starts_with(word, name) &&
            word.data[name.size] == ':')
            break;
    line_take_token(&text, &word);
    return word;
}

static enum status add_colon_key(const struct marked_frame *marked, const char *key,
                                 struct error *err)
{
    struct view value = word_after(marked->header->pairs.comment, key);
    return value.size ? add_key(marked, key, value, err) : STATUS_OK;
}

static struct view ipi_other_quantity(const struct xyz_header *header, const char *name)
{
    (void)name;
    return xyz_ipi_other_quantity(header);
}

static enum status read_ipi(const struct marked_frame *marked, struct error *err)
{
    TRY(xyz_ipi_read(marked->options, marked->header, marked->frame, err));
    TRY(add_colon_key(marked, "Step", err));
    return add_colon_key(marked, "Bead", err);
}

/* "i = 3, time = 1.5, E = -21.6", or the keys Step, Time and Energy beside rows of positions alone.
 * Further columns would be another program's, in units of its own. */
static bool is_cp2k(const struct xyz_header *header)
{
    const struct xyz_pair *pairs = header->pairs.items;
    size_t count = header->pairs.count;
    if (header->columns.count != 2)
        return false;
    if (count >= 2 && view_is(pairs[0].key, "i") && is_blank(header->text.data[1]))
        return view_is(pairs[1].key, "E") ||
               (count >= 3 && view_is(pairs[1].key, "time") && view_is(pairs[2].key, "E"));
    for (size_t i = 0; i + 2 < count; i++)
        if (view_is(pairs[i].key, "Step"))
            return view_is(pairs[i + 1].key, "Time") && view_is(pairs[i + 2].key, "Energy");
    return false;
}

/* Only the name tells, as in "water-frc-1". The project's own name comes first, so the last wins.
 */
static struct view cp2k_other_quantity(const struct xyz_header *header, const char *name)
{
    static const char *const PARTS[][2] = {
        {"-pos", ""}, {"-frc", "forces"}, {"-vel", "velocities"}};
    const char *slash = strrchr(name, '/'), *quantity = "";
    (void)header;
    for (const char *at = slash ? slash : name; (at = strchr(at, '-')); at++)
        for (size_t i = 0; i < COUNT_OF(PARTS); i++) {
            size_t size = strlen(PARTS[i][0]);
            if (!strncmp(at, PARTS[i][0], size) && (!at[size] || strchr("-._", at[size])))
                quantity = PARTS[i][1];
        }
    return view_of(quantity);
}

/* "energy: -5.75 gnorm: 0.0003 xtb: 6.7.1 (edcfbbe)" */
static bool is_xtb(const struct xyz_header *header)
{
    return starts_with(header, "energy:") && word_after(header->text, "xtb").size;
}

static enum status read_xtb(const struct marked_frame *marked, struct error *err)
{
    TRY(add_colon_key(marked, "energy", err));
    return add_colon_key(marked, "gnorm", err);
}

/* "Coordinates from ORCA-job water E -76.3", where the energy is optional. */
static bool is_orca(const struct xyz_header *header)
{
    return starts_with(header, "Coordinates from ORCA-job");
}

static enum status read_orca(const struct marked_frame *marked, struct error *err)
{
    struct view rest = marked->header->text;
    for (struct view word, before = {0}; line_take_token(&rest, &word); before = word)
        if (view_is(before, "E") && !rest.size)
            return add_key(marked, "E", word, err);
    return STATUS_OK;
}

/* "Conf 1. Box X: 12 0 0 Y: 0 13 0 Z: 0 0 14", where the box is optional. Gives what follows it. */
static bool take_cpptraj_start(struct view *rest)
{
    struct view word;
    if (!view_starts_with(*rest, view_of("Conf")) || !line_take_token(rest, &word) ||
        !view_is(word, "Conf") || !line_take_token(rest, &word) ||
        word.data[word.size - 1] != '.' ||
        !view_to_u64((struct view){word.data, word.size - 1}, &(uint64_t){0}))
        return false;
    return !line_take_token(rest, &word) || view_is(word, "Box");
}

static bool is_cpptraj(const struct xyz_header *header)
{
    struct view rest = header->text;
    return take_cpptraj_start(&rest);
}

static enum status read_cpptraj(const struct marked_frame *marked, struct error *err)
{
    static const char *const AXES[] = {"X:", "Y:", "Z:"};
    struct frame *frame = marked->frame;
    struct view rest = marked->header->text, word;
    if (!take_cpptraj_start(&rest) || !rest.size)
        return STATUS_OK;
    for (size_t i = 0; i < 9; i++) {
        bool is_named = i % 3 || (line_take_token(&rest, &word) && view_is(word, AXES[i / 3]));
        if (!is_named || !line_take_token(&rest, &word) || !decimal_read(word, &frame->cell[i]) ||
            !isfinite(frame->cell[i]))
            return error_set(err, STATUS_BAD_FILE,
                             "cpptraj's box must have %s and three numbers, not \"%.*s\"",
                             AXES[i / 3], VIEW_ARGS(word));
        frame->pbc[i / 3] |= frame->cell[i] != 0;
    }
    marked->header->has_cell = true;
    return STATUS_OK;
}

/* The styles extxyz and xyz of the dump command. */
static bool is_lammps(const struct xyz_header *header)
{
    return (starts_with(header, "Timestep=") && header->has_cell) ||
           starts_with(header, "Atoms. Timestep:");
}

static enum status read_lammps(const struct marked_frame *marked, struct error *err)
{
    struct xyz_header *header = marked->header;
    struct xyz_columns *columns = &header->columns;
    const struct lammps_units *style = lammps_units_find(view_of(marked->options->lammps_units));
    TRY(add_colon_key(marked, "Timestep", err));
    struct xyz_pair *pressure = xyz_pairs_find(&header->pairs, "Stress");
    header->has_types = true;
    if (pressure && view_is(pressure->key, "Stress")) {
        header->pressure = pressure;
        pressure->is_no_label = !style && strcmp(marked->options->stress_key, "Stress") != 0;
    }
    if (!style)
        return STATUS_OK;
    header->units = (struct xyz_units){style->energy, "angstrom", .pascals = style->pascals};
    for (size_t i = 0; i < columns->count && !columns->roles[XYZ_VELOCITIES]; i++) {
        const struct xyz_column *column = &columns->items[i];
        if (view_is(column->name, "vel") && column->width == 3 && xyz_column_is_numeric(column)) {
            columns->roles[XYZ_VELOCITIES] = column;
            header->units.velocity = style->velocity;
        }
    }
    return STATUS_OK;
}

enum { FIRST_MARK = DIALECT_IPI };

/* All but `name`, `program` and `is_marked` may be NULL. */
static const struct dialect {
    const char *name;
    const char *program;
    bool (*is_marked)(const struct xyz_header *header);
    enum status (*read)(const struct marked_frame *marked, struct error *err);
    struct xyz_units units;
    const char *energy_key; /* if it is no standard name */
    /* What the rows hold in a file of this name; empty if they hold positions. */
    struct view (*other_quantity)(const struct xyz_header *header, const char *name);
} DIALECTS[DIALECT_COUNT] = {
    [DIALECT_IPI] = {"i-pi", "i-PI", xyz_ipi_is_marked, read_ipi,
                     .other_quantity = ipi_other_quantity},
    [DIALECT_CP2K] =
        {"cp2k", "CP2K", is_cp2k, NULL, {"hartree", "angstrom"}, "E", cp2k_other_quantity},
    [DIALECT_XTB] = {"xtb", "xtb", is_xtb, read_xtb, {"hartree", "angstrom"}},
    [DIALECT_ORCA] = {"orca", "ORCA", is_orca, read_orca, {"hartree", "angstrom"}, "E"},
    [DIALECT_CPPTRAJ] = {"cpptraj", "cpptraj", is_cpptraj, read_cpptraj, {NULL, "angstrom"}},
    [DIALECT_LAMMPS] = {"lammps", "LAMMPS", is_lammps, read_lammps,
                        .energy_key = "Potential_energy"},
};

static enum dialect_id find_mark(const struct xyz_header *header)
{
    for (int id = FIRST_MARK; id < DIALECT_COUNT; id++)
        if (DIALECTS[id].is_marked(header))
            return (enum dialect_id)id;
    return DIALECT_NONE;
}

static struct view other_quantity(const struct xyz_header *header, const char *name)
{
    const struct dialect *dialect = &DIALECTS[header->mark];
    return dialect->other_quantity ? dialect->other_quantity(header, name ? name : "")
                                   : view_of("");
}

/* CREST and many scripts write an energy so, but others write a step or a charge. */
static enum status read_number(const struct marked_frame *marked, struct error *err)
{
    struct view rest = marked->header->pairs.comment, word;
    if (!line_take_token(&rest, &word) || !decimal_read(word, &(double){0}))
        return STATUS_OK;
    marked->header->has_number = true;
    return add_key(marked, "number", word, err);
}

enum status xyz_dialects_read(const struct text_cursor *cursor, const struct read_options *options,
                              struct xyz_header *header, struct frame *frame, struct error *err)
{
    struct marked_frame marked = {options, cursor->arena, header, frame};
    header->mark = find_mark(header);
    if (!xyz_reads_dialects(options))
        return strcmp(options->energy_key, "number") ? STATUS_OK : read_number(&marked, err);
    if (header->mark == DIALECT_NONE)
        return read_number(&marked, err);
    const struct dialect *dialect = &DIALECTS[header->mark];
    struct view quantity = other_quantity(header, cursor->findings ? cursor->findings->name : "");
    if (quantity.size)
        return error_set(err, STATUS_BAD_FILE,
                         "this file from %s holds %.*s, not positions; ingest the run's file of "
                         "positions instead",
                         dialect->program, VIEW_ARGS(quantity));
    header->units = dialect->units;
    return dialect->read ? dialect->read(&marked, err) : STATUS_OK;
}

void xyz_dialects_warn_unread(const struct xyz_header *header, const char *name,
                              struct bytes *warnings)
{
    const char *program = DIALECTS[header->mark].program;
    struct view quantity = other_quantity(header, name);
    if (quantity.size)
        warnings_add(warnings,
                     "this file from %s holds %.*s, which are served as positions; delete it, "
                     "since dialect=auto refuses such a file",
                     program, VIEW_ARGS(quantity));
    else if (program)
        warnings_add(warnings,
                     "the frames are from %s, but are read without its conventions for the cell, "
                     "the units and the labels; to apply them, ingest with dialect=auto",
                     program);
}

static void warn_of_units(const struct xyz_header *header, const struct read_options *options,
                          struct bytes *warnings)
{
    if (header->assumes_bohr)
        warnings_add(warnings, "i-PI's line gives no unit for the positions or for the cell, so "
                               "its default is taken, which is bohr; length_unit gives another");
    if (header->mark != DIALECT_LAMMPS || *options->lammps_units)
        return;
    if (header->pressure)
        warnings_add(warnings,
                     "LAMMPS's \"Stress\" is a pressure, in units that it does not state; to have "
                     "it served as a stress, ingest with lammps_units=metal or lammps_units=real");
    else if (!*options->length_unit && !*options->energy_unit)
        warnings_add(warnings,
                     "LAMMPS does not state its units, so values are as written; to convert them, "
                     "ingest with lammps_units=metal or lammps_units=real");
}

/* The file's label is chosen as if the option had named it, unless there is a standard one. */
static void name_energy(const struct xyz_header *header, struct read_options *options)
{
    const char *key = DIALECTS[header->mark].energy_key;
    const struct xyz_pair *pair =
        key && !*options->energy_key ? xyz_pairs_find(&header->pairs, key) : NULL;
    if (pair && view_is(pair->key, key) && !xyz_pairs_find(&header->pairs, "energy"))
        snprintf(options->energy_key, sizeof options->energy_key, "%s", key);
}

void xyz_dialects_note(struct dialect_findings *notes, struct scan_findings *findings,
                       const struct xyz_header *header)
{
    struct read_options *options = &findings->reading->options;
    if (!xyz_reads_dialects(options)) {
        if (header->mark != DIALECT_NONE && header->is_sampled && !options->imported_from)
            xyz_dialects_warn_unread(header, findings->name, findings->warnings);
        return;
    }
    notes->has_number |= header->has_number;
    if (header->mark != DIALECT_NONE && !notes->first_line) {
        notes->first = header->mark;
        notes->first_line = header->line;
        snprintf(options->stated_length_unit, sizeof options->stated_length_unit, "%s",
                 header->mark == DIALECT_IPI && header->units.length ? header->units.length : "");
    }
    if (header->mark != notes->first && !notes->differing_line)
        notes->differing_line = header->line;
    if (header->mark == DIALECT_NONE)
        return;
    name_energy(header, options);
    warn_of_units(header, options, findings->warnings);
}

/* Forces and velocities in atomic units are small, and no two atoms are within 0.6 angstrom. */
void xyz_dialects_warn_of_rows(const struct xyz_header *header, struct view rows,
                               const struct read_options *options, struct bytes *warnings)
{
    static const double RADIUS = 0.3;
    size_t atoms = 0;
    if (header->mark != DIALECT_CP2K || !xyz_reads_dialects(options) || *options->length_unit)
        return;
    for (struct view row, word; view_split(&rows, '\n', &row) && line_take_token(&row, &word);
         atoms++) {
        double square = 0, value;
        while (line_take_token(&row, &word) && decimal_read(word, &value))
            square += value * value;
        if (square > RADIUS * RADIUS)
            return;
    }
    if (atoms > 1)
        warnings_add(warnings,
                     "all atoms of a frame are within %g angstrom of the origin, so this file from "
                     "CP2K seems to hold forces or velocities, which are served as positions; "
                     "ingest the run's file of positions instead",
                     RADIUS);
}

void xyz_dialects_settle(const struct dialect_findings *notes, struct read_options *options,
                         struct bytes *warnings)
{
    if (!xyz_reads_dialects(options))
        return;
    if (notes->first_line)
        options->dialect = notes->first;
    else if (notes->has_number || notes->has_names)
        options->dialect = DIALECT_PLAIN;
    else if (options->dialect != DIALECT_PLAIN)
        options->dialect = DIALECT_NONE;
    if (notes->first_line && notes->differing_line)
        warnings_add(warnings,
                     "line %" PRIu64 " is from %s, but line %" PRIu64
                     " is not; each frame is read in its own program's units, or else as written, "
                     "and has an energy only under the file's one name for it. Split the file, or "
                     "ingest with dialect=none",
                     notes->first_line, DIALECTS[notes->first].program, notes->differing_line);
    if (notes->has_number && !*options->energy_key)
        warnings_add(warnings, "a frame's second line starts with a number, served as "
                               "metadata.number; if it is the energy, ingest with "
                               "energy_key=number, and energy_unit unless it is in eV");
}

const char *xyz_dialect_name(enum dialect_id id)
{
    return DIALECTS[id].name ? DIALECTS[id].name : "";
}

static struct xyz_units units_of_file(const struct read_options *options)
{
    const struct lammps_units *style = lammps_units_find(view_of(options->lammps_units));
    if (options->dialect == DIALECT_LAMMPS && style)
        return (struct xyz_units){style->energy, "angstrom"};
    if (options->dialect == DIALECT_IPI)
        return (struct xyz_units){.length = options->stated_length_unit};
    return DIALECTS[options->dialect].units;
}

const char *xyz_dialect_length_unit(const struct read_options *options)
{
    const char *unit = units_of_file(options).length;
    return unit && !*options->length_unit ? unit : options->length_unit;
}

const char *xyz_dialect_energy_unit(const struct read_options *options)
{
    const char *unit = units_of_file(options).energy;
    return unit && !*options->energy_unit ? unit : options->energy_unit;
}
