/* The statistics of a selection, with every value taken as the nearest double. */
#pragma once

#include "store/tensors/read/values.h"

enum { HISTOGRAM_BINS = 32 };

/* All but `nan` and `inf` cover the finite values. With none, `min` to `std` mean nothing. */
struct stats {
    uint64_t count, nan, inf, zeros;
    double min, max, mean, std, l2;
};

/* As numpy.histogram() gives it: the last bin holds its upper edge too. */
struct histogram {
    double edges[HISTOGRAM_BINS + 1];
    uint64_t counts[HISTOGRAM_BINS];
};

/* `plan` came from read_planner_plan_values(). STATUS_BAD_REQUEST unless its dtype is real. */
enum status stats_compute(const struct read_plan *plan, const struct read_context *context,
                          struct stats *stats, struct error *err);

/* Reads the plan again, since the edges depend on its `stats`. */
enum status stats_histogram(const struct read_plan *plan, const struct read_context *context,
                            const struct stats *stats, struct histogram *histogram,
                            struct error *err);
