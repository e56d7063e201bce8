/* Python's `start:stop:step`. */
#pragma once

#include "base/error.h"
#include "base/view.h"

/* A bound that was left out is the farthest number on its side. */
struct slice {
    int64_t start;
    int64_t stop;
    int64_t step; /* never 0 */
};

/* The indices `first`, `first + step` and so on. With fewer than two, `step` is 1. */
struct sliced {
    uint64_t first;
    int64_t step;
    uint64_t count;
};

/* A whole number with an optional sign, and spaces around it. One too large becomes the nearest
 * that fits, which is out of every range just the same. */
bool slice_parse_index(struct view text, int64_t *index);

/* Takes one or two colons, with any of the numbers left out. Fails with STATUS_BAD_REQUEST. */
enum status slice_parse(struct view text, struct slice *slice, struct error *err);

/* What it selects of `length` items, which must be below 2^63. Bounds clamp. */
struct sliced slice_apply(struct slice slice, uint64_t length);
