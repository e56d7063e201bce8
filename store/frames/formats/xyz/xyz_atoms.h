/* Turns the rows of an XYZ frame into its per-atom arrays. */
#pragma once

#include "store/frames/formats/xyz/xyz_columns.h"
#include "store/frames/text/text_cursor.h"

struct xyz_rows {
    struct text_cursor *cursor; /* just past the rows */
    const struct row_table *table;
    const struct xyz_columns *columns;
    const struct xyz_column *forces; /* or NULL */
    uint64_t first_line;
    double energy; /* the factors of the file's units */
    double length;
};

/* Fills in every per-atom member of `frame`, and its mass. Nothing in it views the table. */
enum status xyz_atoms_gather(const struct xyz_rows *rows, struct frame *frame, struct error *err);

/* Warns of species that are no element, or only a guess at one, in the text of some rows. */
void xyz_atoms_warn(struct view text, const struct xyz_columns *columns, struct bytes *warnings);
