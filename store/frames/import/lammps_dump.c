/* The text dump of LAMMPS, as a row of the table of importers. A frame is a run of items, each a
 * line "ITEM: NAME" and its values, of which ATOMS is the last. Only the units carry over to the
 * next frame. lammps_atoms.c makes sense of the columns. */
#include "store/frames/import/lammps_atoms.h"

#include "base/path.h"
#include "store/frames/text/frame_writer.h"
#include "store/frames/text/text_cursor.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define ITEM "ITEM:"

enum { WRITE_BLOCK = 4096 };

struct dump_reader {
    struct import *import;
    struct lammps_table table;
    char units[32];      /* as the file states them, or "" */
    uint64_t first_line; /* of the frame; 0 between frames */
    size_t decimals;     /* that every row has ended with; 0 if they differ, SIZE_MAX at first */
    bool has_count;
    bool has_box;
    bool ends_early;
};

static bool has_magic(struct view start)
{
    start = import_text_start(start);
    return view_starts_with(start, view_of(ITEM " TIME")) ||
           view_starts_with(start, view_of(ITEM " UNITS"));
}

/* Databases, debuggers and LAMMPS's own `dump local` use the suffix too. */
static bool is_foreign(const char *path, struct view start)
{
    return !view_contains_any_case(view_of(path_last(path)), ".lammpstrj") &&
           (!has_magic(start) || view_contains_any_case(start, ITEM " NUMBER OF ENTRIES"));
}

static enum status take_line(struct dump_reader *reader, struct view *line, struct error *err)
{
    do
        TRY(import_line(reader->import, line, err));
    while (line->data && !line->size);
    reader->ends_early = !line->data;
    return line->data ? STATUS_OK : error_at_line(err, reader->import->line, "the file ends");
}

static enum status fail_line(const struct dump_reader *reader, const char *expected,
                             struct view line, struct error *err)
{
    return error_at_line(err, reader->import->line, "expected %s, but found \"%.*s\"", expected,
                         VIEW_ARGS(line));
}

static enum status read_units(struct dump_reader *reader, struct view words, struct error *err)
{
    TRY(take_line(reader, &words, err));
    snprintf(reader->units, sizeof reader->units, "%.*s", VIEW_ARGS(words));
    return STATUS_OK;
}

static enum status read_time(struct dump_reader *reader, struct view line, struct error *err)
{
    double time;
    TRY(take_line(reader, &line, err));
    if (!decimal_read(line, &time))
        return fail_line(reader, "the time", line, err);
    return import_add_reals(reader->import, "time", &time, 1, err);
}

static enum status read_timestep(struct dump_reader *reader, struct view line, struct error *err)
{
    int64_t step;
    TRY(take_line(reader, &line, err));
    if (!view_to_i64(line, &step))
        return fail_line(reader, "the number of the step", line, err);
    TRY(import_add_key(reader->import, RENAMED_PREFIX, view_of("timestep"), err));
    bulk_json_i64(&reader->import->json, NULL, step);
    return STATUS_OK;
}

static enum status read_count(struct dump_reader *reader, struct view line, struct error *err)
{
    uint64_t count;
    TRY(take_line(reader, &line, err));
    if (!view_to_u64(line, &count))
        return fail_line(reader, "the count of atoms", line, err);
    if (count > FRAME_MAX_ATOMS)
        return error_at_line(err, reader->import->line,
                             "a frame may have at most %d atoms, not %" PRIu64, FRAME_MAX_ATOMS,
                             count);
    reader->table.natoms = count;
    reader->has_count = true;
    return STATUS_OK;
}

/* The rows are low and high of the box that encloses the cell, and one of the tilts. */
static void set_tilted_cell(double rows[3][4], const size_t tilt_rows[3], double cell[9],
                            double origin[3])
{
    double xy = rows[tilt_rows[0]][2], xz = rows[tilt_rows[1]][2], yz = rows[tilt_rows[2]][2];
    double least = fmin(fmin(0, xy), fmin(xz, xy + xz)),
           most = fmax(fmax(0, xy), fmax(xz, xy + xz));
    origin[0] = rows[0][0] - least;
    origin[1] = rows[1][0] - fmin(0, yz);
    origin[2] = rows[2][0];
    double x = rows[0][1] - most - origin[0], y = rows[1][1] - fmax(0, yz) - origin[1];
    memcpy(cell, (double[9]){x, 0, 0, xy, y, 0, xz, yz, rows[2][1] - origin[2]}, 9 * sizeof *cell);
}

/* The rows of a box have two numbers, or with tilts three, or with `abc origin` four. Before July
 * 2009 the heading named no tilts, so without any the first row decides. */
static enum status read_box_rows(struct dump_reader *reader, size_t width, double rows[3][4],
                                 struct error *err)
{
    for (size_t axis = 0; axis < 3; axis++) {
        struct view line, rest, token;
        size_t count = 0;
        TRY(take_line(reader, &line, err));
        for (rest = line; line_take_token(&rest, &token); count++)
            if (count == 4 || !decimal_read(token, &rows[axis][count]))
                break;
        width = !axis && width == 2 && count == 3 ? 3 : width;
        if (count != width || token.size)
            return fail_line(reader, width == 2 ? "two bounds of the box" : "a row of the box",
                             line, err);
    }
    return STATUS_OK;
}

/* A letter for each end of an axis, or one for both. */
static bool is_boundary(struct view word)
{
    return word.size <= 2 && memchr("pfsm", word.data[0], 4) &&
           memchr("pfsm", word.data[word.size - 1], 4);
}

static bool is_visible(struct view word)
{
    while (word.size && word.data[0] > ' ' && word.data[0] <= '~')
        word = view_after(word, 1);
    return !word.size;
}

static enum status read_box(struct dump_reader *reader, struct view words, struct error *err)
{
    static const char *const TILTS[] = {"xy", "xz", "yz"};
    struct frame *frame = &reader->import->frame;
    double rows[3][4] = {{0}}, *origin = reader->table.origin;
    bool has_odd_flag = false;
    size_t flags = 0, width = 2, tilts = 0, tilt_rows[3] = {0, 1, 2};
    for (struct view word; line_take_token(&words, &word);) {
        size_t tilt = 0;
        while (tilt < 3 && !view_is(word, TILTS[tilt]))
            tilt++;
        if (view_is(word, "abc") || view_is(word, "origin")) {
            width = 4;
        } else if (tilt < 3) {
            width = 3;
            tilt_rows[tilt] = tilts++ % 3;
        } else if (!is_visible(word)) {
            return fail_line(reader, "a boundary such as pp", word, err);
        } else if (flags < 3) {
            has_odd_flag |= !is_boundary(word);
            frame->pbc[flags++] = view_is(word, "pp") || view_is(word, "p");
        }
    }
    if (flags < 3)
        warnings_add(reader->import->warnings,
                     "the box does not name all three boundaries, so an axis without one is "
                     "taken as not periodic");
    else if (has_odd_flag)
        warnings_add(reader->import->warnings,
                     "the box has a boundary that is not one such as pp or fs, so that axis is "
                     "taken as not periodic");
    TRY(read_box_rows(reader, width, rows, err));
    for (size_t axis = 0; width == 4 && axis < 3; axis++) {
        memcpy(frame->cell + 3 * axis, rows[axis], 3 * sizeof *frame->cell);
        origin[axis] = rows[axis][3];
    }
    if (width != 4)
        set_tilted_cell(rows, tilt_rows, frame->cell, origin);
    reader->has_box = true;
    return STATUS_OK;
}

static const struct lammps_units *find_units(struct dump_reader *reader)
{
    struct import *import = reader->import;
    const char *name = *reader->units ? reader->units : import->request->options->lammps_units;
    const struct lammps_units *units = lammps_units_find(view_of(name));
    if (units || import->has_unknown_units)
        return units;
    import->has_unknown_units = true;
    if (*reader->units)
        warnings_add(import->warnings,
                     "the units are \"%s\", which are not converted, so values are as written",
                     reader->units);
    else
        warnings_add(import->warnings, "the dump does not state its units, so values are as "
                                       "written; give lammps_units=metal or lammps_units=real");
    return NULL;
}

/* The characters after the point in a row's last field. */
static size_t last_decimals(struct view row)
{
    size_t start = row.size;
    while (start && row.data[start - 1] != '.' && !is_blank(row.data[start - 1]))
        start--;
    return start && row.data[start - 1] == '.' ? row.size - start : 0;
}

/* A file cut inside its last number still parses, but people's editors drop final newlines too. It
 * is taken as cut if that number has fewer decimals than every row ended with, or if the file ends
 * where a buffered write would. */
static enum status check_row(struct dump_reader *reader, struct view row, struct error *err)
{
    struct import *import = reader->import;
    size_t decimals = last_decimals(row);
    if (!import->unterminated) {
        bool is_steady = reader->decimals == SIZE_MAX || reader->decimals == decimals;
        reader->decimals = is_steady ? decimals : 0;
        return STATUS_OK;
    }
    bool is_suspect = decimals < reader->decimals || import->size % WRITE_BLOCK == 0;
    if (is_suspect && import->request->allow_partial_tail && import->frames)
        return error_at_line(err, import->line, "the line has no newline");
    warnings_add(import->warnings,
                 "line %" PRIu64 " has no newline, so its last number may be cut short",
                 import->line);
    return STATUS_OK;
}

static enum status read_atoms(struct dump_reader *reader, struct view names, struct error *err)
{
    struct import *import = reader->import;
    struct lammps_table *table = &reader->table;
    if (!reader->has_count || !reader->has_box)
        return error_at_line(err, import->line, "the atoms come before their count or their box");
    TRY(lammps_table_start(table, import, names, err));
    for (size_t row = 0; row < table->natoms; row++) {
        struct view line;
        TRY(take_line(reader, &line, err));
        if (view_starts_with(line, view_of(ITEM)))
            return error_at_line(err, import->line, "the frame has %zu of its %zu atoms", row,
                                 table->natoms);
        TRY(lammps_table_add_row(table, import, line, err));
        TRY(check_row(reader, line, err));
    }
    table->has_real_masses = strcmp(reader->units, "lj") != 0;
    if (lammps_table_emit(table, find_units(reader), import, err) != STATUS_OK)
        return err->status == STATUS_BAD_FILE
                   ? error_at_line(err, reader->first_line, "%s", err->message)
                   : error_status(err);
    reader->first_line = 0;
    reader->has_count = reader->has_box = false;
    return STATUS_OK;
}

/* A name stands before any that starts it. */
static const struct {
    const char *name;
    enum status (*read)(struct dump_reader *reader, struct view words, struct error *err);
} ITEMS[] = {
    {"TIMESTEP", read_timestep}, {"NUMBER OF ATOMS", read_count},
    {"BOX BOUNDS", read_box},    {"ATOMS", read_atoms},
    {"TIME", read_time},         {"UNITS", read_units},
};

static enum status read_item(struct dump_reader *reader, struct view line, struct error *err)
{
    if (!view_starts_with(line, view_of(ITEM)))
        return fail_line(reader, "a line \"" ITEM " ...\"", line, err);
    struct view name = view_trim(view_after(line, strlen(ITEM)));
    for (size_t i = 0; i < COUNT_OF(ITEMS); i++)
        if (view_starts_with(name, view_of(ITEMS[i].name)))
            return ITEMS[i].read(reader, view_after(name, strlen(ITEMS[i].name)), err);
    return error_at_line(err, reader->import->line,
                         "\"%.*s\" is no item of a dump of atoms; write one with `dump atom` or "
                         "`dump custom`",
                         VIEW_ARGS(name));
}

static enum status read_items(struct dump_reader *reader, struct error *err)
{
    struct import *import = reader->import;
    char place[64];
    enum status status;
    do {
        struct view line;
        status = take_line(reader, &line, err);
        if (reader->ends_early && !reader->first_line)
            return STATUS_OK;
        reader->first_line = reader->first_line ? reader->first_line : import->line;
        if (status == STATUS_OK)
            status = read_item(reader, line, err);
    } while (status == STATUS_OK);
    if (status != STATUS_BAD_FILE ||
        !(reader->ends_early || (import->unterminated && err->line == import->line)))
        return status;
    snprintf(place, sizeof place, "the frame that starts on line %" PRIu64, reader->first_line);
    return import_cut(import, import->line, place, err);
}

static enum status read_dump(struct import *import, struct error *err)
{
    struct dump_reader reader = {import, .decimals = SIZE_MAX};
    enum status status = read_items(&reader, err);
    lammps_table_close(&reader.table);
    return status;
}

const struct importer IMPORTER_LAMMPS_DUMP = {
    .name = "lammps-dump",
    .patterns = {"*.lammpstrj", "*.dump"},
    .has_magic = has_magic,
    .is_foreign = is_foreign,
    .read = read_dump,
};
