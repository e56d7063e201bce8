/* Reads the second line of an XYZ frame, by a remembered pattern if it has one. */
#pragma once

#include "store/frames/formats/xyz/xyz_atoms.h"
#include "store/frames/formats/xyz/xyz_pattern.h"

enum { XYZ_PATTERNS = 6 };

/* The state of a cursor's memory. */
struct xyz_memory {
    struct xyz_pattern *patterns[XYZ_PATTERNS]; /* the latest to match comes first */
    size_t pattern_count;
    size_t misses;
    struct xyz_species_memory species;
};

/* Fills `header`, and the frame's cell and periodicity; but not the cell if
 * rows are skipped. `pattern` is the one that matched, or NULL. Errors name no line. */
enum status xyz_second_line_read(const struct text_cursor *cursor, struct view line,
                                 const struct read_options *options, struct xyz_header *header,
                                 struct frame *frame, struct xyz_pattern **pattern,
                                 struct error *err);
