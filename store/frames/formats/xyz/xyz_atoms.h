/* Turns the rows of an XYZ frame into its per-atom arrays. */
#pragma once

#include "store/frames/formats/xyz/xyz_header.h"
#include "store/frames/text/text_cursor.h"

struct xyz_rows {
    struct text_cursor *cursor; /* just past the rows */
    const struct row_table *table;
    const struct xyz_header *header;
    const struct read_options *options;
    const struct xyz_columns *columns; /* the header's */
    const struct xyz_column *forces;   /* or NULL */
    uint64_t first_line;
    double energy; /* the factors of the file's units */
    double length;
    double velocity;
};

/* Fills in every per-atom member of `frame`, and its mass. Nothing in it views the table. */
enum status xyz_atoms_gather(const struct xyz_rows *rows, struct frame *frame, struct error *err);
