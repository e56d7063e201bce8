/* Line 2 of a CON frame: the version, and from version 2 on a JSON object. */
#pragma once

#include "store/frames/frame.h"
#include "store/frames/units.h"

enum { CON_MAX_SECTIONS = 16, CON_MAX_ARITY = 64 };

struct con_section {
    struct view name;
    size_t width;
    enum quantity quantity; /* QUANTITY_COUNT if it has no unit */
    bool is_known;
};

struct con_metadata {
    int version;
    uint64_t minor;
    bool validate;
    bool declares_sections;
    size_t section_count;
    struct con_section sections[CON_MAX_SECTIONS];
    struct view units[QUANTITY_COUNT];  /* as written; empty if not given */
    double factors[QUANTITY_COUNT + 1]; /* from the frame's values to slabd's units */
    bool has_lattice;
    bool has_odd_energy;   /* "energy" is there, but is not a number */
    uint64_t bonded_atoms; /* the fewest atoms that the bonds need; 0 unless validating */
};

/* Also fills what the line says of `frame`: metadata, energy, stated_fmax, pbc, and the cell if it
 * has lattice vectors. Errors name no line. */
enum status con_metadata_read(struct view line, struct arena *arena, struct con_metadata *metadata,
                              struct frame *frame, struct error *err);

/* Adds a section that the format reserves, as when a velocity block comes undeclared. */
enum status con_metadata_add_section(struct con_metadata *metadata, struct view name,
                                     struct error *err);

/* Whether `name`, in any case, is that of a section that the format reserves. */
bool con_is_section_name(struct view name);

/* The values for each atom in the reserved section of exactly this name; 0 if there is none. */
size_t con_section_width(struct view name);
