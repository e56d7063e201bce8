/* How far the values of one tensor are from another's, whatever their dtypes. */
#pragma once

#include "store/tensors/read/values.h"

/* NaN equals NaN, and an infinity itself. A NaN on one side alone makes both figures NaN. */
struct difference {
    bool same;
    bool measured; /* false for tensors that differ where one of them cannot be read as numbers */
    double max_abs;
    double rel_l2; /* against the norm of the finite values here */
};

/* Both plans came from read_planner_plan_values(), and have one shape. */
enum status difference_compute(const struct read_plan *here, const struct read_plan *there,
                               const struct read_context *context, struct difference *difference,
                               struct error *err);
