/* Which element a word in an XYZ file's column of species stands for. */
#pragma once

#include "store/frames/formats/xyz/xyz_header.h"

struct xyz_species {
    int number;   /* negative if the word is no element */
    double mass;  /* of an isotope; 0 for the element's own */
    bool is_name; /* the type map or the table of atoms' names gave the number */
};

struct xyz_species xyz_species_identify(struct view word, const struct xyz_header *header,
                                        const struct read_options *options);

/* The integer column whose elements the type map gives; NULL if another column says what they are,
 * or if there is no map. */
const struct xyz_column *xyz_species_mapped_types(const struct xyz_columns *columns,
                                                  const struct read_options *options);

/* Whether the text of some rows has a species that only dialect=auto knows, such as OW or D. It is
 * quick enough for every frame of a scan. */
bool xyz_species_has_names(struct view rows, const struct xyz_columns *columns);

/* Warns of species that are no element, or only a guess at one, in the text of some rows. */
void xyz_species_warn(struct view rows, const struct xyz_header *header,
                      const struct read_options *options, struct bytes *warnings);
