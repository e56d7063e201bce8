/* The periodic table. Number 0 is "X", no element. */
#pragma once

#include "base/view.h"

enum { ELEMENT_COUNT = 119 };

const char *element_symbol(int number);

/* The standard atomic weight in amu, or that of the longest-lived isotope. */
double element_mass(int number);

/* The number of a symbol spelled exactly so, as "Cu"; -1 if there is none. */
int element_find(struct view symbol);

/* The same for what files have: a symbol in any case, an atomic number, or a label such as "C1",
 * "Fe3+" or "O_w". */
int element_guess(struct view written);
