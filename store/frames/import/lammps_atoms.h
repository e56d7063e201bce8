/* The table of atoms in one frame of a LAMMPS dump. */
#pragma once

#include "store/frames/import/import.h"
#include "store/frames/lammps_units.h"
#include "store/frames/text/dictionary.h"

/* A zeroed one is empty. The caller sets the first three members. */
struct lammps_table {
    size_t natoms;
    double origin[3];
    bool has_real_masses; /* in amu, so that they can tell an element */

    struct lammps_column *columns; /* in the import's arena */
    size_t column_count;
    struct bytes cells; /* row by row, as the file has them */
    struct bytes texts; /* of the numbers that are kept as text */
    struct dictionary words;
    size_t *order; /* the row of each atom */
};

void lammps_table_close(struct lammps_table *table);

/* Empties it, and names its columns. */
enum status lammps_table_start(struct lammps_table *table, struct import *import, struct view names,
                               struct error *err);
enum status lammps_table_add_row(struct lammps_table *table, struct import *import,
                                 struct view line, struct error *err);

/* Emits the import's frame, which has its cell, with these atoms in the order of their ids. `units`
 * is NULL if they are unknown. */
enum status lammps_table_emit(struct lammps_table *table, const struct lammps_units *units,
                              struct import *import, struct error *err);
