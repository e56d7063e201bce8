/* Unit expressions such as "kcal/mol" or "(amu*angstrom^2/eV)^0.5". */
#pragma once

#include "base/error.h"
#include "base/view.h"

enum quantity {
    QUANTITY_LENGTH,
    QUANTITY_ENERGY,
    QUANTITY_MASS,
    QUANTITY_TIME,
    QUANTITY_VELOCITY,
    QUANTITY_FORCE,
    QUANTITY_COUNT,
};

/* "length", "energy" and so on. */
const char *quantity_name(enum quantity quantity);

/* What to multiply by to get angstrom, eV, amu and the time unit that follows from those, which is
 * ASE's. A malformed expression, or one of another dimension, fails with `on_failure`. */
enum status unit_factor(struct view expression, enum quantity quantity, enum status on_failure,
                        double *factor, struct error *err);
