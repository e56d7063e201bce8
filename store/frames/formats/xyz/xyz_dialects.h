/* What known programs put on the second line of an XYZ frame. A dialect is known by its mark, which
 * is text that only its program writes. Each frame is read by its own mark, and a file reports the
 * first. To add one, add a value to enum dialect_id and a row to xyz_dialects.c. */
#pragma once

#include "store/frames/formats/xyz/xyz_header.h"
#include "store/frames/text/text_cursor.h"

/* Sets the mark of a header that has its pairs and columns. If dialects are read, it also adds the
 * keys, units and cell that the line gives. The cell is in the file's units. Errors name no line.
 */
enum status xyz_dialects_read(const struct text_cursor *cursor, const struct read_options *options,
                              struct xyz_header *header, struct frame *frame, struct error *err);

/* Plain data; a zeroed one has seen nothing. */
struct dialect_findings {
    enum dialect_id first;   /* mark */
    uint64_t first_line;     /* that bears it */
    uint64_t differing_line; /* that does not */
    bool has_number;
    bool has_names; /* of atoms, as xyz_species_has_names() finds them */
};

/* Call it before the frame's labels are noted, since a dialect may name the energy. */
void xyz_dialects_note(struct dialect_findings *notes, struct scan_findings *findings,
                       const struct xyz_header *header);

/* Warns of rows that cannot be positions, where only the file's name would say so. */
void xyz_dialects_warn_of_rows(const struct xyz_header *header, struct view rows,
                               const struct read_options *options, struct bytes *warnings);

/* Call it after the labels are settled. */
void xyz_dialects_settle(const struct dialect_findings *notes, struct read_options *options,
                         struct bytes *warnings);

/* Adds a warning if a frame that is read with dialect=none bears a mark. `name` is its file's. */
void xyz_dialects_warn_unread(const struct xyz_header *header, const char *name,
                              struct bytes *warnings);

/* As a trajectory reports it; "" if no program is known. */
const char *xyz_dialect_name(enum dialect_id id);

/* The units that a file's settled options or its dialect give; "" for an unknown one. */
const char *xyz_dialect_length_unit(const struct read_options *options);
const char *xyz_dialect_energy_unit(const struct read_options *options);
