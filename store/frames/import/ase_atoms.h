/* One of ASE's `Atoms` as named fields, which is what its three formats have in common. The names
 * are those of a row of its databases. */
#pragma once

#include "store/frames/import/ase_value.h"

enum { ASE_MAX_FIELDS = 64 };

struct ase_field {
    struct view name;
    struct ase_value value;
};

/* Start one by setting `count` to 0. */
struct ase_atoms {
    size_t count;
    struct ase_field fields[ASE_MAX_FIELDS];
};

enum status ase_atoms_add(struct ase_atoms *atoms, struct view name, struct ase_value value,
                          struct error *err);

/* Emits them as a frame. A field that has no place in a frame becomes metadata. */
enum status ase_atoms_emit(const struct ase_atoms *atoms, struct import *import, struct error *err);

/* The same for a JSON object of fields, of which `id` is the number. */
enum status ase_atoms_emit_json(struct view text, uint64_t id, struct import *import,
                                struct error *err);
