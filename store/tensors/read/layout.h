/* Where the elements of a selection lie in a tensor's data, described by strides.
 *
 * Offsets and strides count units. A unit is a byte, or one element of a dtype that is narrower. */
#pragma once

#include "base/arena.h"
#include "store/tensors/tensor.h"

/* From index `at` until the next run's, an axis goes on from `offset`. */
struct axis_run {
    uint64_t at;
    int64_t offset;
};

/* Index i lies at i × stride, unless the axis is made of runs. */
struct axis {
    uint64_t count;
    int64_t stride;
    const struct axis_run *runs; /* two or more, the first at 0; or NULL */
    size_t run_count;
};

/* Its arrays lie in the arena that was given to the functions that made it. */
struct layout {
    int64_t base;
    size_t rank;
    struct axis *axes;
};

/* Consecutive indices of an axis. */
struct index_range {
    uint64_t first;
    uint64_t count;
};

/* The run that holds `index`. */
size_t axis_find_run(const struct axis *axis, uint64_t index);

/* The offset of `index`, which lies in the run numbered `run`. */
static inline int64_t axis_offset_in_run(const struct axis *axis, size_t run, uint64_t index)
{
    struct axis_run from = axis->runs ? axis->runs[run] : (struct axis_run){0};
    return from.offset + (int64_t)(index - from.at) * axis->stride;
}

static inline uint64_t axis_run_end(const struct axis *axis, size_t run)
{
    return run + 1 < axis->run_count ? axis->runs[run + 1].at : axis->count;
}

static inline int64_t axis_offset(const struct axis *axis, uint64_t index)
{
    return axis_offset_in_run(axis, axis_find_run(axis, index), index);
}

static inline unsigned layout_units_per_element(const struct dtype *dtype)
{
    return dtype->bits < 8 ? 1 : dtype->bits / 8;
}

/* All of the tensor. Of quantised blocks, the last axis counts elements and the others' strides
 * count bytes, so only whole rows mean anything. */
enum status layout_of_tensor(const struct tensor *tensor, struct arena *arena,
                             struct layout *layout, struct error *err);

/* Makes an axis that has no runs yet hold these ranges of itself, one after another: a list of
 * rows, or one part of each section. The axis must exist, and the ranges must lie within it. */
enum status layout_pick(struct layout *layout, size_t axis, const struct index_range *ranges,
                        size_t count, struct arena *arena, struct error *err);

/* NumPy's basic indexing, as in "3,...,10:0:-2". Fails with STATUS_BAD_REQUEST. */
enum status layout_slice(struct layout *layout, struct view text, struct arena *arena,
                         struct error *err);

enum status layout_shape(const struct layout *layout, struct arena *arena, struct shape *shape,
                         struct error *err);

/* NumPy's transpose(). */
void layout_reverse(struct layout *layout);

/* Turns a layout of elements into one of their units, in the same order, with as few axes as can
 * describe it: at least one, and at most MAX_RANK + 1. */
enum status layout_flatten(struct layout *layout, unsigned units_per_element, struct arena *arena,
                           struct error *err);
