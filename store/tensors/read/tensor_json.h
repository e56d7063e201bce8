/* A selection as {"dtype", "shape", "data"}, with the data in nested lists. */
#pragma once

#include "store/tensors/read/values.h"

/* `plan` came from read_planner_plan_values(), and `dtype` is the one to state. The text lies in
 * `arena`. STATUS_TOO_LARGE past 2^20 elements. */
enum status tensor_json(const struct read_plan *plan, const struct dtype *dtype,
                        const struct read_context *context, struct arena *arena, struct view *text,
                        struct error *err);
