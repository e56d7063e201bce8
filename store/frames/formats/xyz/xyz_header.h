/* What an XYZ frame says of itself on its second line. */
#pragma once

#include "store/frames/formats/xyz/xyz_columns.h"
#include "store/frames/formats/xyz/xyz_pairs.h"
#include "store/frames/read_options.h"

/* Spelled as units.h reads them. NULL where the writer's unit is unknown. */
struct xyz_units {
    const char *energy;
    const char *length;
    const char *cell;     /* only if it is not that of the positions */
    const char *velocity; /* of the column `vel` */
    double pascals;       /* in the unit of a pressure, or 0 */
};

/* Where a frame has the labels that its options name. Each may be NULL. */
struct xyz_label_places {
    bool are_found;
    const struct xyz_pair *energy;
    const struct xyz_pair *stress;
    bool is_virial; /* what `stress` holds */
    const struct xyz_pair *fmax;
    const struct xyz_column *forces;
};

/* Views the text and the arena. */
struct xyz_header {
    uint64_t line;
    struct view text;
    struct xyz_pairs pairs;
    struct xyz_columns columns;
    const struct xyz_pair *lattice; /* that gave the cell, or NULL */
    bool pbc[3];                    /* as `Lattice` and `pbc` give it */
    struct xyz_label_places labels;
    bool has_cell;
    bool is_sampled; /* one of the first frames, which a scan looks at more closely */

    enum dialect_id mark; /* that the line bears, whether or not dialects are read */
    /* These are set only if dialects are read. */
    struct xyz_units units;
    const struct xyz_pair *pressure; /* a key that has a stress's name and the opposite sign */
    bool has_types;                  /* a species that is a number is no atomic number */
    bool has_number;                 /* the line starts with one, which became the key `number` */
    bool assumes_bohr;               /* i-PI's line leaves a unit out */
};

/* The text of an imported file is slabd's own, and has no dialect. */
static inline bool xyz_reads_dialects(const struct read_options *options)
{
    return options->dialect != DIALECT_NONE && options->imported_from == IMPORT_NONE;
}
