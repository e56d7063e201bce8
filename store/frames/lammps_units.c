/* The table of LAMMPS's styles of units. */
#include "store/frames/lammps_units.h"

static const struct lammps_units STYLES[] = {
    {"metal", "eV", "eV/angstrom", "angstrom/ps", 1e5},
    {"real", "kcal/mol", "kcal/mol/angstrom", "angstrom/fs", 101325},
};

const struct lammps_units *lammps_units_find(struct view name)
{
    for (size_t i = 0; i < COUNT_OF(STYLES); i++)
        if (view_is(name, STYLES[i].name))
            return &STYLES[i];
    return NULL;
}
