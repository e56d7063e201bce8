/* The geometry of a cell, which is three vectors as rows. */
#pragma once

#include <stdbool.h>

/* Puts a along x and b in the xy plane. The angles are alpha, beta and gamma, in degrees.
 * False, with a cell of zeros, if no cell has those angles. */
bool cell_from_parameters(const double lengths[3], const double angles[3], double cell[9]);

/* The reverse, which loses the orientation. An angle beside a vector of no length is 90. */
void cell_to_parameters(const double cell[9], double lengths[3], double angles[3]);
