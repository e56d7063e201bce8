/* Turns the rows of an XYZ frame into its per-atom arrays. */
#pragma once

#include "store/frames/formats/xyz/xyz_header.h"
#include "store/frames/text/text_cursor.h"

/* What a word of the species column stands for. */
struct known_species {
    int64_t word;
    struct view symbol;
    int32_t number;
    bool is_label; /* it says more than the symbol */
    double mass;   /* of an isotope, or 0 */
};

enum { XYZ_KNOWN_SPECIES = 64 };

/* A zeroed one is empty. */
struct xyz_species_memory {
    uint64_t clearings; /* of the dictionary that numbers the words */
    uint64_t lasting;   /* a bit for each item that is filled, and views nothing of its frame */
    struct known_species items[XYZ_KNOWN_SPECIES];
};

struct xyz_rows {
    struct text_cursor *cursor; /* just past the rows */
    const struct row_table *table;
    const struct xyz_header *header;
    const struct read_options *options;
    const struct xyz_columns *columns;  /* the header's */
    struct xyz_species_memory *species; /* from frames with like headers, or NULL */
    uint64_t first_line;
    double energy; /* the factors of the file's units */
    double length;
    double velocity;
};

/* Fills in every per-atom member of `frame`, and its mass. Nothing in it views the table. */
enum status xyz_atoms_gather(const struct xyz_rows *rows, struct frame *frame, struct error *err);
