/* The dialect of i-PI, which writes any vector of an atom where its position would be:
 *
 *     # CELL(abcABC): 20 22 24 90 90 90  Step: 40  Bead: 0 positions{atomic_unit} cell{angstrom}
 *
 * In extended XYZ, it puts that text in the key `ipi_comment`. */
#pragma once

#include "store/frames/formats/xyz/xyz_header.h"

bool xyz_ipi_is_marked(const struct xyz_header *header);

/* What the rows of a marked frame hold, such as "forces"; empty if they hold positions. */
struct view xyz_ipi_other_quantity(const struct xyz_header *header);

/* Sets the units and the cell. Errors name no line. */
enum status xyz_ipi_read(const struct read_options *options, struct xyz_header *header,
                         struct frame *frame, struct error *err);
