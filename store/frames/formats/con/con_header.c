/* Reads the header of a CON frame: comment, metadata, cell, and the count and mass of each atom
 * type. */
#include "store/frames/formats/con/con_header.h"

#include "store/core/warnings.h"
#include "store/frames/cell.h"
#include "store/frames/frame_limits.h"

#include <inttypes.h>
#include <stdio.h>

/* A comment may follow the numbers of a header line, even with no space before its mark. */
static struct view without_comment(struct view line)
{
    for (size_t i = 0; i < line.size; i++)
        if (line.data[i] == '#' || line.data[i] == '!')
            return (struct view){line.data, i};
    return line;
}

size_t con_count_numbers(struct view line, size_t limit)
{
    struct view rest = without_comment(line), token;
    size_t count = 0;
    for (double value;
         count < limit && line_take_token(&rest, &token) && decimal_read(token, &value);)
        count++;
    return count;
}

enum status con_header_blame_metadata(const struct con_header *header, struct error *err)
{
    if (err->status != STATUS_BAD_FILE)
        return error_status(err);
    return error_at_line(err, header->first_line + 1, "%s", err->message);
}

static enum status fail_line(const struct text_cursor *cursor, const char *what, struct view line,
                             struct error *err)
{
    if (!line.size)
        return error_at_line(err, cursor->line, "expected %s, but the line is blank", what);
    return error_at_line(err, cursor->line, "expected %s, but found \"%.*s\"", what,
                         VIEW_ARGS(line));
}

static enum status take_real(const struct text_cursor *cursor, const char *what, struct view line,
                             struct view *rest, double *value, struct error *err)
{
    struct view token;
    if (!line_take_token(rest, &token))
        return fail_line(cursor, what, line, err);
    if (!decimal_read(token, value))
        return error_at_line(err, cursor->line, "expected %s, but \"%.*s\" has \"%.*s\", %s", what,
                             VIEW_ARGS(line), VIEW_ARGS(token), decimal_fault(token));
    return STATUS_OK;
}

static enum status read_triple(struct text_cursor *cursor, const char *what, double values[3],
                               struct error *err)
{
    struct view line;
    TRY(text_cursor_line(cursor, what, &line, err));
    struct view rest = without_comment(line);
    for (size_t i = 0; i < 3; i++)
        TRY(take_real(cursor, what, line, &rest, &values[i], err));
    return con_count_numbers(rest, 1) ? fail_line(cursor, what, line, err) : STATUS_OK;
}

static void place_cell(const struct text_cursor *cursor, const struct read_settings *reading,
                       const double lengths[3], const double written[3], double cell[9])
{
    bool reversed = reading->options.angle_order == ANGLES_GAMMA_BETA_ALPHA;
    double angles[3] = {written[reversed ? 2 : 0], written[1], written[reversed ? 0 : 2]};
    bool is_possible = cell_from_parameters(lengths, angles, cell);
    if (!cursor->findings || (lengths[0] == 0 && lengths[1] == 0 && lengths[2] == 0))
        return;
    if (!is_possible)
        warnings_add(cursor->findings->warnings,
                     "a frame has angles that no cell can have, so its cell is given as zeros");
    else if (!reversed && angles[0] != angles[2])
        warnings_add(cursor->findings->warnings,
                     "the first and last cell angles differ, and were read as alpha beta gamma; "
                     "TSASE, eOn up to 3.1 and older releases of ASE write gamma beta alpha, so "
                     "for their files ingest with angle_order=gamma_beta_alpha");
}

static enum status read_cell(struct text_cursor *cursor, const struct read_settings *reading,
                             const struct con_metadata *metadata, double cell[9], struct error *err)
{
    double lengths[3], angles[3];
    TRY(read_triple(cursor, "the three cell lengths", lengths, err));
    for (size_t i = 0; i < 3; i++) {
        if (metadata->validate && lengths[i] <= 0)
            return error_at_line(err, cursor->line,
                                 "with \"validate\", cell lengths must be positive, not %g",
                                 lengths[i]);
        lengths[i] *= metadata->factors[QUANTITY_LENGTH];
    }
    TRY(read_triple(cursor, "the three cell angles", angles, err));
    for (size_t i = 0; metadata->validate && i < 3; i++)
        if (angles[i] <= 0 || angles[i] >= 180)
            return error_at_line(
                err, cursor->line,
                "with \"validate\", cell angles must lie between 0 and 180, not %g", angles[i]);
    if (!metadata->has_lattice)
        place_cell(cursor, reading, lengths, angles, cell);
    return STATUS_OK;
}

static enum status read_type_count(struct text_cursor *cursor, struct con_header *header,
                                   struct error *err)
{
    const char *what = "the number of atom types";
    struct view line, token;
    uint64_t count;
    TRY(text_cursor_line(cursor, what, &line, err));
    struct view rest = without_comment(line);
    if (!line_take_token(&rest, &token) || !view_to_u64(token, &count) ||
        con_count_numbers(rest, 1))
        return fail_line(cursor, what, line, err);
    if (count > CON_MAX_TYPES)
        return error_at_line(err, cursor->line,
                             "a frame may have at most %d atom types, not %" PRIu64, CON_MAX_TYPES,
                             count);
    header->type_count = count;
    return STATUS_OK;
}

static enum status read_counts(struct text_cursor *cursor, struct con_header *header,
                               size_t *natoms, struct error *err)
{
    struct view line, token;
    TRY(text_cursor_line(cursor, "the number of atoms of each type", &line, err));
    header->counts = arena_alloc(cursor->arena, header->type_count * sizeof *header->counts);
    if (!header->counts)
        return error_no_memory(err);
    struct view rest = without_comment(line);
    for (size_t i = 0; i < header->type_count; i++) {
        uint64_t count;
        if (!line_take_token(&rest, &token) || !view_to_u64(token, &count) || !count)
            return error_at_line(err, cursor->line,
                                 "expected a count of atoms, 1 or more, for each of the %zu types "
                                 "that the line above declares, but found \"%.*s\"",
                                 header->type_count, VIEW_ARGS(line));
        if (count > FRAME_MAX_ATOMS - *natoms)
            return error_at_line(err, cursor->line,
                                 "a frame may have at most %d atoms, but the counts are \"%.*s\"",
                                 FRAME_MAX_ATOMS, VIEW_ARGS(line));
        header->counts[i] = count;
        *natoms += count;
    }
    return STATUS_OK;
}

static enum status read_masses(struct text_cursor *cursor, struct con_header *header, double *total,
                               struct error *err)
{
    const char *what = "a mass for each atom type";
    struct view line;
    TRY(text_cursor_line(cursor, what, &line, err));
    struct view rest = without_comment(line);
    header->masses = arena_alloc(cursor->arena, header->type_count * sizeof *header->masses);
    if (!header->masses)
        return error_no_memory(err);
    for (size_t i = 0; i < header->type_count; i++) {
        double mass = 0;
        TRY(take_real(cursor, what, line, &rest, &mass, err));
        if (header->metadata.validate && mass <= 0)
            return error_at_line(err, cursor->line,
                                 "with \"validate\", masses must be positive, not %g", mass);
        header->masses[i] = mass * header->metadata.factors[QUANTITY_MASS];
        *total += header->masses[i] * (double)header->counts[i];
    }
    return STATUS_OK;
}

/* At the end of a file the two lines may be missing, as ASE leaves them. */
static enum status read_no_atoms(struct text_cursor *cursor, const struct con_header *header,
                                 struct error *err)
{
    if (header->metadata.section_count)
        return error_at_line(err, header->first_line + 1,
                             "a frame of no atoms can have no sections");
    struct view line;
    for (int i = 0; i < 2 && text_cursor_take_line(cursor, &line); i++)
        if (without_comment(line).size)
            return fail_line(cursor, "a blank line, as the frame has 0 atom types", line, err);
    return STATUS_OK;
}

static void report_unit(struct view unit, const char *otherwise, char out[READ_OPTION_BYTES])
{
    snprintf(out, READ_OPTION_BYTES, "%.*s", VIEW_ARGS(unit.size ? unit : view_of(otherwise)));
}

static void note_metadata(struct scan_findings *findings, const struct con_metadata *metadata,
                          const struct frame *frame)
{
    struct read_options *options = &findings->reading->options;
    if (!findings->frames) {
        *options = (struct read_options){.angle_order = options->angle_order};
        report_unit(metadata->units[QUANTITY_ENERGY], "eV", options->energy_unit);
        report_unit(metadata->units[QUANTITY_LENGTH], "angstrom", options->length_unit);
    }
    if (frame->has_energy)
        strcpy(options->energy_key, "energy");
    if (frame->has_stress)
        strcpy(options->stress_key, "stress");
    for (size_t i = 0; i < metadata->section_count; i++)
        if (metadata->sections[i].quantity == QUANTITY_FORCE)
            strcpy(options->forces_key, "forces");
    if (metadata->has_odd_energy)
        warnings_add(findings->warnings,
                     "a frame's \"energy\" is not a number, so the frame has no energy");
}

enum status con_header_read(struct text_cursor *cursor, const struct read_settings *reading,
                            struct con_header *header, struct frame *frame, struct error *err)
{
    struct view line;
    *frame = (struct frame){0};
    header->first_line = cursor->line + 1;
    TRY(text_cursor_line(cursor, "the first line of a frame", &line, err));
    TRY(text_cursor_line(cursor, "the second line of a frame's header", &line, err));
    if (con_metadata_read(line, cursor->arena, &header->metadata, frame, err) != STATUS_OK)
        return con_header_blame_metadata(header, err);
    if (cursor->findings)
        note_metadata(cursor->findings, &header->metadata, frame);
    TRY(read_cell(cursor, reading, &header->metadata, frame->cell, err));
    TRY(text_cursor_line(cursor, "the fifth line of a frame's header", &line, err));
    TRY(text_cursor_line(cursor, "the sixth line of a frame's header", &line, err));
    TRY(read_type_count(cursor, header, err));
    if (header->type_count)
        TRY(read_counts(cursor, header, &frame->natoms, err));
    if (header->metadata.bonded_atoms > frame->natoms)
        return error_at_line(err, header->first_line + 1,
                             "\"bonds\" names atom %" PRIu64 ", but the frame has %zu atoms",
                             header->metadata.bonded_atoms - 1, frame->natoms);
    return header->type_count ? read_masses(cursor, header, &frame->mass, err)
                              : read_no_atoms(cursor, header, err);
}
