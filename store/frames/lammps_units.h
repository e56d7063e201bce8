/* The styles of LAMMPS's `units` command that the option lammps_units can name. */
#pragma once

#include "base/view.h"

/* Each is spelled as units.h reads it. Lengths are in angstrom. */
struct lammps_units {
    const char *name;
    const char *energy;
    const char *force;
    const char *velocity;
    double pascals; /* in its unit of pressure */
};

/* NULL if there is no such style. */
const struct lammps_units *lammps_units_find(struct view name);
