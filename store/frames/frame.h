/* One frame as arrays, whatever text it came from. */
#pragma once

#include "store/frames/elements.h"
#include "store/frames/metadata.h"

enum array_type {
    ARRAY_REAL,    /* double */
    ARRAY_INTEGER, /* int64_t */
    ARRAY_LOGICAL, /* bool */
    ARRAY_STRING,  /* struct view */
};

/* A further per-atom array: `width` values for each atom, atom by atom. */
struct atom_array {
    struct view name;
    enum array_type type;
    size_t width;
    const void *values;
};

/* Owns nothing. Atoms are in file order. Values are in eV, angstrom and ASE's time unit, where
 * the file's units are known. An array that the frame lacks is NULL. */
struct frame {
    size_t natoms;
    const struct view *symbols; /* [natoms]; the element's symbol if it has one, else as written */
    const int32_t *numbers;     /* [natoms]; 0 where the symbol is no element */
    const double *positions;    /* [natoms][3] */
    const double *forces;       /* [natoms][3] */
    const double *velocities;   /* [natoms][3] */
    const uint8_t *fixed;       /* [natoms]; bit 0 is x. Never NULL */
    const uint64_t *atom_ids;   /* [natoms]. Never NULL */
    const double *masses;       /* [natoms], in amu; see frame_atom_mass() */
    const struct atom_array *arrays;
    size_t array_count;
    double cell[9]; /* vectors as rows; zeros when there is none */
    bool pbc[3];
    bool has_energy;
    bool has_stress;
    double energy;
    double stress[9];
    double mass;              /* of all atoms, in amu */
    double stated_fmax;       /* the metadata's `fmax` in eV/angstrom; NaN if it has none */
    struct raw_json metadata; /* an object, with the values as written */
    /* NULL, except in place of `metadata` for a cursor that wants them. */
    const struct metadata_member *members;
    size_t member_count;
};

static inline double frame_atom_mass(const struct frame *frame, size_t atom)
{
    return frame->masses ? frame->masses[atom] : element_mass(frame->numbers[atom]);
}
