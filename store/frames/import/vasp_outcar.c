/* VASP's OUTCAR, as a row of the table of importers. It is a log, in which a few lines are known by
 * how they start. An ionic step gathers them until it has both its positions and its energies. VASP
 * 4 writes the energies first, and later versions write them last. */
#include "base/file.h"
#include "base/path.h"
#include "store/frames/import/vasp_run.h"
#include "store/frames/text/text_cursor.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

enum { MAX_POTENTIALS = 1024 };

enum step_order { ORDER_UNKNOWN, ORDER_ENERGIES_FIRST, ORDER_ENERGIES_LAST };

struct outcar_reader {
    struct import *import;
    struct vasp_run run;
    struct vasp_step step;
    int32_t potentials[MAX_POTENTIALS]; /* the element of each "POTCAR:" line */
    size_t potential_count;
    uint64_t natoms;
    bool has_cell;
    double cell[9];
    double magmom[3];
    size_t magmom_count; /* 3 if spins are not collinear */
    double *magmoms[3];  /* along x, y and z; in the import's arena */
    uint64_t first_line; /* of the step; 0 between steps */
    bool has_energies;
    enum step_order order; /* of this run */
    bool ends_early;
};

static bool has_magic(struct view start)
{
    start = import_text_start(start);
    return view_starts_with(start, view_of("vasp.")) && start.size > 5 && start.data[5] >= '0' &&
           start.data[5] <= '9';
}

/* The text after the first `mark`. Its data is NULL if there is none. */
static struct view text_after(struct view line, const char *mark)
{
    const char *at = line.size ? memmem(line.data, line.size, mark, strlen(mark)) : NULL;
    return at ? view_after(line, (size_t)(at - line.data) + strlen(mark)) : (struct view){0};
}

static bool count_after(struct view line, const char *mark, uint64_t *count)
{
    double value;
    line = text_after(line, mark);
    if (!import_take_real(&line, &value) || !(value >= 0 && value <= INT32_MAX))
        return false;
    *count = (uint64_t)value;
    return true;
}

/* The next line that is neither blank nor a rule. It must be whole. */
static enum status take_line(struct outcar_reader *reader, struct view *line, struct error *err)
{
    do
        TRY(import_line(reader->import, line, err));
    while (line->data && (!line->size || view_starts_with(*line, view_of("--"))));
    reader->ends_early = !line->data || reader->import->unterminated;
    return reader->ends_early ? error_at_line(err, reader->import->line, "the file ends")
                              : STATUS_OK;
}

static enum status take_reals(struct outcar_reader *reader, struct view *text, int decimals,
                              double *values, size_t count, const char *what, struct error *err)
{
    struct view whole = *text;
    if (vasp_take_reals(reader->import, text, decimals, values, count))
        return STATUS_OK;
    return error_at_line(err, reader->import->line, "expected %s, but found \"%.*s\"", what,
                         VIEW_ARGS(whole));
}

static void forget_step(struct outcar_reader *reader)
{
    vasp_step_clear(&reader->step);
    import_begin_frame(reader->import);
    memset(reader->magmoms, 0, sizeof reader->magmoms);
    reader->magmom_count = 0;
    reader->first_line = 0;
    reader->has_energies = false;
}

/* Call it where a step cannot go on. */
static void drop_lone_energies(struct outcar_reader *reader)
{
    if (!reader->has_energies)
        return;
    reader->run.without_atoms++;
    forget_step(reader);
}

static void note_step(struct outcar_reader *reader)
{
    reader->first_line = reader->first_line ? reader->first_line : reader->import->line;
}

/* The files of several runs may have been joined. */
static enum status read_banner(struct outcar_reader *reader, struct view line, struct error *err)
{
    (void)err;
    if (!has_magic(line))
        return STATUS_OK;
    drop_lone_energies(reader);
    if (reader->first_line)
        warnings_add(reader->import->warnings,
                     "a run stops inside a step and another follows; that step is left out");
    forget_step(reader);
    reader->potential_count = reader->natoms = reader->run.numbers.size = 0;
    reader->has_cell = false;
    reader->order = ORDER_UNKNOWN;
    return STATUS_OK;
}

/* "POTCAR: PAW_PBE Fe_pv 02Aug2007", or from an old set "POTCAR: H 1/r potential". */
static enum status read_potential(struct outcar_reader *reader, struct view line, struct error *err)
{
    struct view words = text_after(line, ":"), name;
    line_take_token(&words, &name);
    if (!text_after(line, "1/r potential").data && view_trim(words).size)
        line_take_token(&words, &name);
    if (reader->potential_count == MAX_POTENTIALS)
        return error_at_line(err, reader->import->line, "a run may have at most %d species",
                             MAX_POTENTIALS / 2);
    reader->potentials[reader->potential_count++] = vasp_element(reader->import, name);
    return STATUS_OK;
}

static enum status read_natoms(struct outcar_reader *reader, struct view line, struct error *err)
{
    if (count_after(line, "NIONS =", &reader->natoms) && reader->natoms > FRAME_MAX_ATOMS)
        return error_at_line(err, reader->import->line, "a frame may have at most %d atoms",
                             FRAME_MAX_ATOMS);
    return STATUS_OK;
}

static void add_atoms(struct outcar_reader *reader, size_t type, uint64_t count)
{
    while (count--)
        bytes_put(&reader->run.numbers, &reader->potentials[type], sizeof *reader->potentials);
}

/* Old versions give a count four places, so one of a thousand or more touches the one before. */
static bool take_count(struct view *words, struct view *word, uint64_t most, uint64_t *count)
{
    enum { PLACES = 4 };
    if (!line_take_token(words, word) || !view_to_u64(*word, count))
        return false;
    size_t size = (word->size - 1) % PLACES + 1;
    if (*count > most && size < word->size) {
        *words = (struct view){word->data + size, words->size + word->size - size};
        view_to_u64((struct view){word->data, size}, count);
    }
    return *count <= most;
}

/* Each potential is listed twice, the whole list and then one by one. Past the tenth, counts may be
 * on the next line or missing. A last one follows from the number of ions. */
static enum status read_counts(struct outcar_reader *reader, struct view line, struct error *err)
{
    struct vasp_run *run = &reader->run;
    uint64_t count, first_line = reader->import->line, left = reader->natoms;
    size_t type = 0;
    struct view words = text_after(line, "="), word;
    run->numbers.size = 0;
    for (bool has_more = true; has_more;) {
        size_t before = type;
        for (; type < reader->potential_count && take_count(&words, &word, left, &count);
             left -= count)
            add_atoms(reader, type++, count);
        has_more = left && type > before && !word.size;
        if (has_more)
            TRY(import_line(reader->import, &words, err));
    }
    if (left && type >= 10 && 2 * (type + 1) == reader->potential_count)
        add_atoms(reader, type, left);
    TRY(bytes_status(&run->numbers, err));
    if (reader->natoms && vasp_run_natoms(run) == reader->natoms)
        return STATUS_OK;
    return error_at_line(err, first_line,
                         "the ions per type and the POTCAR lines give %zu atoms, but NIONS is "
                         "%" PRIu64 "; ingest this run's vasprun.xml instead",
                         vasp_run_natoms(run), reader->natoms);
}

/* The INCAR may be echoed before VASP gives the value that it uses. */
static enum status read_nelm(struct outcar_reader *reader, struct view line, struct error *err)
{
    (void)err;
    if (text_after(line, "NELMIN").data && !reader->first_line)
        count_after(line, "=", &reader->run.most_iterations);
    return STATUS_OK;
}

/* VASP 5 says that EDIFF is reached even when it is not, so the count has to tell. */
static enum status read_rule(struct outcar_reader *reader, struct view line, struct error *err)
{
    (void)err;
    while (line.size && line.data[0] == '-')
        line = view_after(line, 1);
    if (view_starts_with(line, view_of(" Iteration"))) {
        drop_lone_energies(reader);
        note_step(reader);
        if (!count_after(line, "(", &reader->step.iterations))
            reader->step.iterations++;
    }
    reader->step.has_run_out |= text_after(line, "EDIFF was not reached").data != NULL;
    return STATUS_OK;
}

static enum status read_fermi(struct outcar_reader *reader, struct view line, struct error *err)
{
    (void)err;
    line = text_after(line, ":");
    import_take_real(&line, &reader->step.fermi_energy);
    return STATUS_OK;
}

static enum status read_magmom(struct outcar_reader *reader, struct view line, struct error *err)
{
    (void)err;
    size_t count = 0;
    line = text_after(line, "magnetization");
    while (count < 3 && import_take_real(&line, &reader->magmom[count]))
        count++;
    reader->magmom_count = line.size || count == 2 ? 0 : count;
    return STATUS_OK;
}

/* A row has the ion's number, a moment for each kind of orbital, and their sum. */
static enum status read_magmoms(struct outcar_reader *reader, struct view line, struct error *err)
{
    size_t natoms = vasp_run_natoms(&reader->run);
    struct view name = text_after(line, "(");
    size_t axis = name.size ? (size_t)(name.data[0] - 'x') : 3;
    if (axis >= 3 || !natoms || !reader->first_line)
        return STATUS_OK;
    if (!reader->magmoms[axis])
        reader->magmoms[axis] = arena_alloc(&reader->import->arena, natoms * sizeof(double));
    if (!reader->magmoms[axis])
        return error_no_memory(err);
    TRY(take_line(reader, &line, err));
    for (size_t atom = 0; atom < natoms; atom++) {
        double *sum = &reader->magmoms[axis][atom];
        TRY(take_line(reader, &line, err));
        do
            TRY(take_reals(reader, &line, 3, sum, 1, "an ion's magnetization", err));
        while (line.size && !isnan(*sum));
    }
    return STATUS_OK;
}

static enum status read_stress(struct outcar_reader *reader, struct view line, struct error *err)
{
    static const uint8_t PLACES[9] = {0, 3, 5, 3, 1, 4, 5, 4, 2}; /* in xx yy zz xy yz zx */
    double values[6];
    line = view_after(line, strlen("in kB"));
    TRY(take_reals(reader, &line, 5, values, 6, "six numbers of the stress", err));
    for (size_t i = 0; i < 9; i++)
        reader->step.stress[i] = values[PLACES[i]];
    reader->step.has_stress = true;
    return STATUS_OK;
}

static enum status read_cell(struct outcar_reader *reader, struct view line, struct error *err)
{
    for (size_t axis = 0; axis < 3; axis++) {
        TRY(take_line(reader, &line, err));
        TRY(take_reals(reader, &line, 9, reader->cell + 3 * axis, 3, "a lattice vector", err));
    }
    reader->has_cell = true;
    return STATUS_OK;
}

static enum status add_magnetism(struct outcar_reader *reader, struct error *err)
{
    struct import *import = reader->import;
    size_t natoms = import->frame.natoms, width = reader->magmoms[1] && reader->magmoms[2] ? 3 : 1;
    if (reader->magmom_count)
        TRY(import_add_reals(import, "magmom", reader->magmom, reader->magmom_count, err));
    if (!reader->magmoms[0])
        return STATUS_OK;
    double *values = arena_alloc(&import->arena, width * natoms * sizeof *values);
    if (!values)
        return error_no_memory(err);
    for (size_t i = 0; i < width * natoms; i++)
        values[i] = reader->magmoms[i % width][i / width];
    return import_add_array(
        import, (struct atom_array){view_of("magmoms"), ARRAY_REAL, width, values}, err);
}

static enum status emit_step(struct outcar_reader *reader, enum step_order order, struct error *err)
{
    struct import *import = reader->import;
    struct vasp_run *run = &reader->run;
    memcpy(import->frame.cell, reader->cell, sizeof reader->cell);
    TRY(import_set_atoms(import, (int32_t *)run->numbers.data, vasp_run_natoms(run), err));
    TRY(add_magnetism(reader, err));
    TRY(vasp_run_emit(run, &reader->step, import, err));
    forget_step(reader);
    reader->order = order;
    return STATUS_OK;
}

static enum status read_atoms(struct outcar_reader *reader, struct view line, struct error *err)
{
    struct import *import = reader->import;
    size_t natoms = vasp_run_natoms(&reader->run);
    if (!text_after(line, "TOTAL-FORCE").data || text_after(line, "(ML)").data)
        return STATUS_OK;
    if (!natoms || !reader->has_cell)
        return error_at_line(err, import->line,
                             "the positions come before the ions per type or the lattice");
    note_step(reader);
    double *positions = (double *)import->frame.positions;
    if (!positions && !(positions = arena_alloc(&import->arena, 6 * natoms * sizeof *positions)))
        return error_no_memory(err);
    double *forces = positions + 3 * natoms;
    for (size_t atom = 0; atom < natoms; atom++) {
        TRY(take_line(reader, &line, err));
        TRY(take_reals(reader, &line, 5, positions + 3 * atom, 3, "a position", err));
        TRY(take_reals(reader, &line, 6, forces + 3 * atom, 3, "a force", err));
    }
    import->frame.positions = positions;
    import->frame.forces = forces;
    return reader->has_energies ? emit_step(reader, ORDER_ENERGIES_FIRST, err) : STATUS_OK;
}

static enum status take_energy(struct outcar_reader *reader, const char *mark, double *energy,
                               struct error *err)
{
    struct view line;
    TRY(take_line(reader, &line, err));
    struct view value = text_after(text_after(line, mark), "=");
    if (!value.data)
        return error_at_line(err, reader->import->line, "expected %s, but found \"%.*s\"", mark,
                             VIEW_ARGS(line));
    return take_reals(reader, &value, 8, energy, 1, "an energy", err);
}

static enum status read_energies(struct outcar_reader *reader, struct view line, struct error *err)
{
    (void)line;
    drop_lone_energies(reader);
    TRY(take_energy(reader, "TOTEN", &reader->step.free_energy, err));
    TRY(take_energy(reader, "energy(sigma->0)", &reader->step.energy, err));
    if (reader->import->frame.positions && reader->order != ORDER_ENERGIES_FIRST)
        return emit_step(reader, ORDER_ENERGIES_LAST, err);
    reader->import->frame.positions = NULL;
    note_step(reader);
    reader->has_energies = true;
    if (reader->order == ORDER_ENERGIES_LAST)
        drop_lone_energies(reader);
    return STATUS_OK;
}

/* The stress of a predicted step bears no mark, and must not pass to the next step. */
static enum status read_prediction(struct outcar_reader *reader, struct view line,
                                   struct error *err)
{
    (void)line, (void)err;
    drop_lone_energies(reader);
    reader->run.predicted++;
    forget_step(reader);
    return STATUS_OK;
}

/* Response calculations iterate after their last ionic step, so the footer must end any step. */
static enum status read_footer(struct outcar_reader *reader, struct view line, struct error *err)
{
    (void)line, (void)err;
    drop_lone_energies(reader);
    if (reader->import->frame.positions)
        warnings_add(reader->import->warnings,
                     "the last positions have no energy, and are left out");
    forget_step(reader);
    return STATUS_OK;
}

#define START(text)                                                                                \
    {                                                                                              \
        text, sizeof(text) - 1                                                                     \
    }

static const struct {
    struct view start;
    enum status (*read)(struct outcar_reader *reader, struct view line, struct error *err);
    bool is_header; /* it counts only until the atoms are known */
} LINES[] = {
    {START("--"), read_rule},
    {START("vasp."), read_banner},
    {START("POTCAR:"), read_potential, true},
    {START("number of dos"), read_natoms, true},
    {START("ions per type"), read_counts, true},
    {START("NELM "), read_nelm},
    {START("E-fermi"), read_fermi},
    {START("number of electron "), read_magmom},
    {START("magnetization ("), read_magmoms},
    {START("in kB"), read_stress},
    {START("direct lattice vectors"), read_cell},
    {START("POSITION"), read_atoms},
    {START("FREE ENERGIE OF THE ION-ELECTRON"), read_energies},
    {START("ML FREE ENERGIE OF THE ION-ELECTRON"), read_prediction},
    {START("General timing and accounting"), read_footer},
};

static enum status read_line(struct outcar_reader *reader, struct view line, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(LINES); i++)
        if (line.data[0] == LINES[i].start.data[0] && view_starts_with(line, LINES[i].start) &&
            !(LINES[i].is_header && reader->run.numbers.size))
            return LINES[i].read(reader, line, err);
    return STATUS_OK;
}

static enum status read_lines(struct outcar_reader *reader, struct error *err)
{
    struct import *import = reader->import;
    char place[64];
    for (;;) {
        struct view line;
        TRY(import_line(import, &line, err));
        if (!line.data || import->unterminated)
            break;
        /* Numbers start most lines, and none of those that matter. */
        if (!line.size || (line.data[0] >= '0' && line.data[0] <= '9') ||
            read_line(reader, line, err) == STATUS_OK)
            continue;
        if (!reader->ends_early)
            return error_status(err);
        note_step(reader);
        break;
    }
    if (!reader->first_line)
        return STATUS_OK;
    snprintf(place, sizeof place, "the step that starts on line %" PRIu64, reader->first_line);
    return import_cut(import, import->line, place, err);
}

/* Line 8 of a POSCAR, or line 7 of an old one, starts with S if some atoms may be fixed. */
static bool has_selective_dynamics(int fd)
{
    char start[4096];
    ssize_t size = fd < 0 ? 0 : pread(fd, start, sizeof start, 0);
    struct view rest = {start, size > 0 ? (size_t)size : 0}, line;
    for (int number = 1; number <= 8 && view_split(&rest, '\n', &line); number++)
        if (number >= 7 && view_trim(line).size && (view_trim(line).data[0] | 0x20) == 's')
            return true;
    return false;
}

static void warn_of_constraints(struct import *import)
{
    static const char *const NAMES[] = {"/CONTCAR", "/POSCAR"};
    char path[PATH_MAX];
    bool is_selective = false, has_path = import_real_path(import, path);
    for (size_t i = 0; has_path && i < COUNT_OF(NAMES) && !is_selective; i++) {
        int fd = import_open_beside(path_parent(path), NAMES[i]);
        is_selective = has_selective_dynamics(fd);
        file_close(&fd);
        if (is_selective)
            warnings_add(import->warnings,
                         "the %s beside it has selective dynamics, but an OUTCAR does not say "
                         "which atoms are fixed; the run's vasprun.xml has those constraints",
                         NAMES[i] + 1);
    }
}

static enum status read_outcar(struct import *import, struct error *err)
{
    struct outcar_reader reader = {import};
    forget_step(&reader);
    warn_of_constraints(import);
    return vasp_run_finish(&reader.run, read_lines(&reader, err), import, err);
}

const struct importer IMPORTER_VASP_OUTCAR = {
    .name = "vasp-outcar",
    .patterns = {"OUTCAR", "OUTCAR.*", "*.outcar"},
    .has_magic = has_magic,
    .read = read_outcar,
};
