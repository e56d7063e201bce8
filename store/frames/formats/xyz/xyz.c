/* Reads an XYZ frame: the count, the second line, the rows, and the lines that some programs put
 * after them. */
#include "store/frames/formats/xyz/xyz.h"

#include "store/core/warnings.h"
#include "store/files/signatures.h"
#include "store/frames/formats/xyz/xyz_second_line.h"
#include "store/frames/formats/xyz/xyz_species.h"
#include "store/frames/formats/xyz/xyz_values.h"
#include "store/frames/frame_limits.h"
#include "store/frames/units.h"

#include <math.h>

enum { SAMPLED_FRAMES = 16 };

/* A remark may follow the count, but not a number: that would be a row. */
static bool parse_count(struct view line, uint64_t *count)
{
    struct view token;
    if (!line_take_token(&line, &token) ||
        !view_to_u64(view_after(token, token.data[0] == '+'), count))
        return false;
    return !line_take_token(&line, &token) || !decimal_is_intended(token);
}

bool xyz_recognise(struct view start)
{
    struct view line;
    uint64_t count;
    while (view_split(&start, '\n', &line) && start.data)
        if (view_trim(line).size)
            return parse_count(line, &count);
    return false;
}

static bool looks_like_row(struct view line)
{
    struct view token;
    size_t numbers = 0;
    for (double value; line_take_token(&line, &token);)
        numbers += decimal_read(token, &value);
    return numbers >= 3;
}

static enum status read_count(struct text_cursor *cursor, size_t *natoms, struct error *err)
{
    bool is_first = !cursor->line;
    struct view line;
    uint64_t count;
    do
        TRY(text_cursor_line(cursor, "the count of atoms", &line, err));
    while (!line.size);
    if (view_starts_with(line, view_of(BYTE_ORDER_MARK))) /* of a file joined on with cat */
        line = view_after(line, strlen(BYTE_ORDER_MARK));
    if (!parse_count(line, &count)) {
        cursor->unterminated = false; /* no more text would make a count of it */
        return error_at_line(err, cursor->line, "expected the count of atoms, but found \"%.*s\"%s",
                             VIEW_ARGS(line),
                             !looks_like_row(line) ? ""
                             : is_first ? "; XYZ starts with that count and then a comment line"
                                        : "; the frame before has more rows than its count");
    }
    if (count > FRAME_MAX_ATOMS)
        return error_at_line(err, cursor->line, "a frame may have at most %d atoms, not %.*s",
                             FRAME_MAX_ATOMS, VIEW_ARGS(line));
    *natoms = count;
    return STATUS_OK;
}

/* Of the line that starts `text`, which is padded. Odd bytes may make it too many, never too few.
 */
static size_t most_tokens(struct view text)
{
    typedef signed char vector __attribute__((vector_size(16)));
    static const vector PLACES = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const char *newline = memchr(text.data, '\n', text.size);
    size_t size = newline ? (size_t)(newline - text.data) : SIZE_MAX;
    if (size > UINT8_MAX)
        return SIZE_MAX;
    vector counts = {0};
    for (size_t at = 0; at < size; at += sizeof(vector)) {
        vector here, next;
        memcpy(&here, text.data + at, sizeof here);
        memcpy(&next, text.data + at + 1, sizeof next);
        signed char left = (signed char)(size - at < sizeof(vector) ? size - at : sizeof(vector));
        counts -= (here != ' ') & (here != '\r') & (next <= ' ') & (PLACES < left);
    }
    uint64_t halves[2];
    memcpy(halves, &counts, sizeof halves);
    return (halves[0] + halves[1]) * 0x0101010101010101 >> 56;
}

/* The numbers that the first row has past the named columns. Every row must then have them. */
static size_t count_extra_fields(struct text_cursor *cursor, size_t named)
{
    struct view line, token;
    size_t count = 0;
    double value;
    if (cursor->source == ROWS_STORED)
        return cursor->guide && cursor->guide->column_count > named
                   ? cursor->guide->column_count - 1 - named
                   : 0;
    if (cursor->memory && cursor->rest.size && most_tokens(cursor->rest) <= named)
        return 0;
    text_cursor_peek(cursor, &line, 1);
    for (size_t i = 0; i < named; i++)
        line_take_token(&line, &token);
    while (named + count < XYZ_MAX_FIELDS && line_take_token(&line, &token) &&
           decimal_read_any(token, &value))
        count++;
    return count;
}

/* As the next frame usually does. */
static bool starts_with_digit(struct view text)
{
    return text.size && text.data[0] >= '0' && text.data[0] <= '9';
}

/* ADF and ASE can give the cell after the rows, as a line "VEC1 x y z" for each periodic axis. */
static enum status read_vectors(struct text_cursor *cursor, struct frame *frame, struct error *err)
{
    for (size_t axis = 0; axis < 3 && cursor->rest.size; axis++) {
        struct view line, name;
        if (starts_with_digit(cursor->rest))
            break;
        text_cursor_peek(cursor, &line, 1);
        if (line.size < 3 || !view_is_any_case((struct view){line.data, 3}, "vec"))
            break;
        text_cursor_take_line(cursor, &line);
        struct view rest = line;
        line_take_token(&rest, &name);
        if (!axis) {
            memset(frame->cell, 0, sizeof frame->cell);
            frame->pbc[1] = frame->pbc[2] = false;
        }
        double *vector = frame->cell + 3 * axis;
        if (name.size != 4 || name.data[3] != '1' + (int)axis ||
            xyz_numbers(rest, vector, 3) != 3 || !xyz_all_finite(vector, 3))
            return error_at_line(err, cursor->line,
                                 "expected VEC%zu and three numbers, but found \"%.*s\"", axis + 1,
                                 VIEW_ARGS(line));
        frame->pbc[axis] = true;
    }
    return STATUS_OK;
}

/* The files of QM9 as published have three more lines after the rows. */
static enum status read_qm9_lines(struct text_cursor *cursor, struct xyz_pairs *pairs,
                                  struct error *err)
{
    static const char *const KEYS[] = {"frequencies", "smiles", "inchi"};
    struct view lines[COUNT_OF(KEYS)];
    if (pairs->count || !view_starts_with(pairs->comment, view_of("gdb")))
        return STATUS_OK;
    text_cursor_peek(cursor, lines, COUNT_OF(lines));
    if (!view_starts_with(lines[2], view_of("InChI=")))
        return STATUS_OK;
    if (!(pairs->items = arena_alloc(cursor->arena, COUNT_OF(KEYS) * sizeof *pairs->items)))
        return error_no_memory(err);
    for (; pairs->count < COUNT_OF(KEYS) && text_cursor_take_line(cursor, lines); pairs->count++)
        pairs->items[pairs->count] =
            (struct xyz_pair){view_of(KEYS[pairs->count]), lines[0], XYZ_QUOTED};
    return STATUS_OK;
}

static bool is_vector(struct view line)
{
    return xyz_numbers(line, (double[3]){0}, 3) == 3;
}

/* A run of xtb's dynamics can have a row of velocities for each atom after the positions. */
static enum status take_xtb_velocities(struct text_cursor *cursor, size_t natoms, struct error *err)
{
    struct view line;
    if (!text_cursor_peek(cursor, &line, 1) || !is_vector(line))
        return STATUS_OK;
    for (size_t atom = 0; atom < natoms; atom++) {
        TRY(text_cursor_line(cursor, "a row of velocities", &line, err));
        if (!is_vector(line))
            return error_at_line(err, cursor->line,
                                 "expected the three numbers of a velocity, but found \"%.*s\"",
                                 VIEW_ARGS(line));
    }
    if (cursor->findings)
        warnings_add(cursor->findings->warnings,
                     "xtb's rows of velocities state no unit, so they are kept only in the text");
    return STATUS_OK;
}

/* ORCA puts a line ">" between the frames of a path. It goes with the frame before it. */
static void take_separator(struct text_cursor *cursor)
{
    struct view line;
    if (cursor->rest.size && cursor->rest.data[0] == '>' && text_cursor_peek(cursor, &line, 1) &&
        line.size == 1)
        text_cursor_take_line(cursor, &line);
}

/* Blank lines go with the frame before them, except at the end of the file. Only a scan sees those:
 * no piece includes them. */
static void take_blank_lines(struct text_cursor *cursor)
{
    struct text_cursor ahead = {.rest = cursor->rest};
    struct view line;
    size_t count = 0;
    if (starts_with_digit(cursor->rest))
        return;
    while (text_cursor_take_line(&ahead, &line) && !line.size)
        count++;
    cursor->touched_end |= ahead.touched_end;
    for (; count && (line.size || !cursor->findings); count--)
        text_cursor_take_line(cursor, &(struct view){0});
}

static void note_frame(struct scan_findings *findings, const struct xyz_header *header,
                       struct xyz_pattern *pattern, size_t extra, struct view rows)
{
    struct xyz_findings *notes = findings->notes;
    const struct read_options *options = &findings->reading->options;
    xyz_dialects_note(&notes->dialects, findings, header);
    /* A dialect may change the options, and with them what is noted of the same keys. */
    if (!pattern || !pattern->is_noted || header->is_sampled || notes->dialects.first_line)
        xyz_labels_note(&notes->labels, options, header);
    if (pattern)
        pattern->is_noted = true;
    if (xyz_reads_dialects(options) && !notes->dialects.first_line && !notes->dialects.has_names)
        notes->dialects.has_names = xyz_species_has_names(rows, &header->columns);
    if (header->pairs.clash.size)
        warnings_add(findings->warnings, "a frame gives \"%.*s\" twice; the last value is taken",
                     VIEW_ARGS(header->pairs.clash));
    if (!header->is_sampled)
        return;
    xyz_species_warn(rows, header, options, findings->warnings);
    xyz_dialects_warn_of_rows(header, rows, options, findings->warnings);
    if (extra)
        warnings_add(findings->warnings,
                     "rows have numbers that nothing names, served as \"extra\"; to name them, put "
                     "on each frame's second line, say, Properties=" XYZ_PLAIN_PROPERTIES
                     ":forces:R:3");
}

/* An option that is `given` wins over what the dialect has `stated`, which may be NULL. With
 * neither, `factor` stays as it is. */
static enum status find_factor(const char *given, const char *stated, enum quantity quantity,
                               double *factor, struct error *err)
{
    const char *unit = *given ? given : stated;
    return unit ? unit_factor(view_of(unit), quantity, STATUS_BAD_FILE, factor, err) : STATUS_OK;
}

static enum status fill_frame(struct xyz_rows *rows, struct xyz_header *header,
                              const struct xyz_pattern *pattern, const struct read_options *options,
                              struct frame *frame, struct error *err)
{
    const struct xyz_units *units = &header->units;
    rows->energy = rows->length = 1;
    TRY(find_factor(options->energy_unit, units->energy, QUANTITY_ENERGY, &rows->energy, err));
    TRY(find_factor(options->length_unit, units->length, QUANTITY_LENGTH, &rows->length, err));
    double cell = rows->velocity = rows->length;
    TRY(find_factor("", units->velocity, QUANTITY_VELOCITY, &rows->velocity, err));
    TRY(find_factor("", units->cell, QUANTITY_LENGTH, &cell, err));
    for (size_t i = 0; i < 9; i++)
        frame->cell[i] *= cell;
    if (!header->labels.are_found)
        xyz_labels_find(header, options);
    TRY(xyz_labels_read(header, rows->energy, rows->length, frame, err));
    if (pattern)
        rows->species = &((struct xyz_memory *)rows->cursor->memory->state)->species;
    TRY(xyz_atoms_gather(rows, frame, err));
    if (pattern && rows->cursor->wants_members) {
        frame->members = pattern->members;
        frame->member_count = pattern->member_count;
        return STATUS_OK;
    }
    return xyz_metadata(&header->pairs, rows->cursor->arena, &frame->metadata, err);
}

static enum status explain_bad_rows(const struct text_cursor *cursor, struct view second_line,
                                    struct error *err)
{
    struct view line;
    uint64_t count;
    struct text_cursor ahead = {.rest = cursor->rest};
    if (err->status != STATUS_BAD_FILE)
        return error_status(err);
    bool is_short =
        cursor->cut || (text_cursor_take_line(&ahead, &line) && parse_count(line, &count));
    if (is_short && !memchr(second_line.data, '=', second_line.size) && looks_like_row(second_line))
        return text_cursor_add_hint(err, "is the comment line after the count missing?");
    if (is_short && !cursor->cut)
        return text_cursor_add_hint(err, "the frame seems to have fewer rows than its count");
    return error_status(err);
}

enum status xyz_read(struct text_cursor *cursor, const struct read_settings *reading,
                     struct frame *frame, struct error *err)
{
    struct xyz_pattern *pattern;
    struct view line;
    *frame = (struct frame){.stated_fmax = NAN};
    TRY(read_count(cursor, &frame->natoms, err));
    TRY(text_cursor_line(cursor, "the comment line", &line, err));
    struct xyz_header header;
    if (xyz_second_line_read(cursor, line, &reading->options, &header, frame, &pattern, err) !=
        STATUS_OK)
        return err->status == STATUS_BAD_FILE ? error_at_line(err, cursor->line, "%s", err->message)
                                              : error_status(err);
    header.is_sampled = cursor->findings && cursor->findings->frames < SAMPLED_FRAMES;
    bool needs_fields = frame->natoms && (cursor->source != ROWS_SKIPPED || header.is_sampled);
    size_t extra = needs_fields ? count_extra_fields(cursor, header.columns.field_count) : 0;
    struct row_shape shape;
    if (extra) {
        xyz_columns_add_extra(&header.columns, extra);
        header.labels.are_found = false;
    }
    if (pattern && !extra)
        shape = pattern->shape;
    else
        TRY(xyz_columns_shape(&header.columns, cursor->arena, &shape, err));

    struct xyz_rows rows = {cursor, .header = &header, .options = &reading->options,
                            .columns = &header.columns, .first_line = header.line + 1};
    struct view text = cursor->rest;
    if (text_cursor_rows(cursor, frame->natoms, &shape, &rows.table, err) != STATUS_OK)
        return explain_bad_rows(cursor, line, err);
    text.size -= cursor->rest.size;
    if (cursor->findings && !cursor->unterminated)
        note_frame(cursor->findings, &header, pattern, extra, text);
    TRY(read_vectors(cursor, frame, err));
    TRY(read_qm9_lines(cursor, &header.pairs, err));
    if (header.mark == DIALECT_XTB)
        TRY(take_xtb_velocities(cursor, frame->natoms, err));
    take_separator(cursor);
    take_blank_lines(cursor);
    return rows.table ? fill_frame(&rows, &header, pattern, &reading->options, frame, err)
                      : STATUS_OK;
}

enum status xyz_settle(struct scan_findings *findings, struct error *err)
{
    const struct xyz_findings *notes = findings->notes;
    TRY(xyz_labels_settle(&notes->labels, &findings->reading->options, findings->warnings, err));
    xyz_dialects_settle(&notes->dialects, &findings->reading->options, findings->warnings);
    return STATUS_OK;
}

void xyz_warn_of_dialect(struct view frame, const char *name, struct arena *scratch,
                         struct bytes *warnings)
{
    static const struct read_options UNREAD = {.dialect = DIALECT_NONE};
    struct text_cursor cursor = {.rest = frame, .arena = scratch};
    struct xyz_header header;
    struct view line;
    struct frame parsed = {0};
    struct error ignored;
    if (read_count(&cursor, &parsed.natoms, &ignored) == STATUS_OK &&
        text_cursor_take_line(&cursor, &line) &&
        xyz_second_line_read(&cursor, line, &UNREAD, &header, &parsed, &(struct xyz_pattern *){0},
                             &ignored) == STATUS_OK)
        xyz_dialects_warn_unread(&header, name, warnings);
}

/* `rows` end in no blank. Those of xtb start with a species, and its velocities do not. */
static struct view without_additions(struct view rows, struct view second_line)
{
    bool may_have_velocities = view_starts_with(second_line, view_of("energy:")) &&
                               view_contains_any_case(second_line, "xtb:");
    for (const char *newline; rows.size && (newline = memrchr(rows.data, '\n', rows.size));) {
        struct view last = view_trim(view_after(rows, (size_t)(newline - rows.data)));
        if (!view_is(last, ">") && !(may_have_velocities && is_vector(last)))
            break;
        rows = view_trim((struct view){rows.data, (size_t)(newline - rows.data)});
    }
    return rows;
}

struct view xyz_trim(struct view frame)
{
    struct text_cursor cursor = {.rest = frame};
    struct view line;
    while (text_cursor_take_line(&cursor, &line) && !line.size)
        frame = cursor.rest;
    if (view_starts_with(line, view_of(BYTE_ORDER_MARK)))
        frame = view_after(frame, (size_t)(line.data - frame.data) + strlen(BYTE_ORDER_MARK));
    /* The comment line stays, even if it is blank and last. */
    text_cursor_take_line(&cursor, &line);
    struct view rows = without_additions(view_trim(cursor.rest), line);
    if (rows.size) {
        cursor.rest = view_after(cursor.rest, (size_t)(rows.data - cursor.rest.data) + rows.size);
        text_cursor_take_line(&cursor, &line);
    }
    return (struct view){frame.data, frame.size - cursor.rest.size};
}
