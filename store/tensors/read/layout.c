/* Applies rows, parts and slices to a tensor's strides. It reads no file. */
#include "store/tensors/read/layout.h"

#include "base/slice.h"

#include <assert.h>
#include <inttypes.h>

size_t axis_find_run(const struct axis *axis, uint64_t index)
{
    if (!axis->runs)
        return 0;
    /* Each run holds at least one index, so the run's number is at most `index`, and at most
     * `spare` below it. With scattered rows, `spare` is small. */
    uint64_t spare = axis->count - axis->run_count;
    size_t low = index > spare ? index - spare : 0;
    for (size_t high = index < axis->run_count ? index + 1 : axis->run_count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        if (axis->runs[middle].at <= index)
            low = middle;
        else
            high = middle;
    }
    return low;
}

enum status layout_of_tensor(const struct tensor *tensor, struct arena *arena,
                             struct layout *layout, struct error *err)
{
    size_t rank = tensor->shape.rank;
    *layout = (struct layout){0, rank, arena_array(arena, rank, sizeof *layout->axes)};
    if (!layout->axes)
        return error_no_memory(err);
    int64_t width = layout_units_per_element(tensor->dtype), stride = width;
    for (size_t i = 0; i < rank; i++) {
        size_t axis = tensor->fortran_order ? i : rank - 1 - i;
        if (tensor->strides)
            stride = width * (int64_t)tensor->strides[axis];
        layout->axes[axis] = (struct axis){tensor->shape.dims[axis], stride};
        stride *= (int64_t)tensor->shape.dims[axis];
        if (!i && tensor->dtype->block_elements)
            stride = stride / tensor->dtype->block_elements * tensor->dtype->block_bytes;
    }
    return STATUS_OK;
}

/* Adds indices to an axis whose `runs` have room for one more. */
static void extend_axis(struct axis *axis, struct axis_run *runs, int64_t offset, uint64_t count)
{
    axis->runs = runs;
    if (count &&
        (!axis->run_count || axis_offset_in_run(axis, axis->run_count - 1, axis->count) != offset))
        runs[axis->run_count++] = (struct axis_run){axis->count, offset};
    axis->count += count;
}

/* An axis of a single run needs no list. */
static void settle_axis(struct layout *layout, struct axis *axis)
{
    if (axis->run_count == 1)
        layout->base += axis->runs[0].offset;
    if (axis->run_count <= 1)
        *axis = (struct axis){axis->count, axis->stride};
}

enum status layout_pick(struct layout *layout, size_t axis, const struct index_range *ranges,
                        size_t count, struct arena *arena, struct error *err)
{
    assert(axis < layout->rank && !layout->axes[axis].runs);
    struct axis whole = layout->axes[axis], picked = {.stride = whole.stride};
    struct axis_run *runs = arena_array(arena, count, sizeof *runs);
    if (!runs)
        return error_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        int64_t reach;
        assert(ranges[i].first <= whole.count && ranges[i].count <= whole.count - ranges[i].first);
        if (__builtin_add_overflow(picked.count, ranges[i].count, &reach) ||
            __builtin_mul_overflow(reach, 2 * whole.stride, &reach))
            return error_set(err, STATUS_TOO_LARGE, "the selection has too many elements");
        extend_axis(&picked, runs, axis_offset(&whole, ranges[i].first), ranges[i].count);
    }
    settle_axis(layout, &picked);
    layout->axes[axis] = picked;
    return STATUS_OK;
}

static enum status add_sliced_axis(struct layout *out, const struct axis *whole, struct view term,
                                   struct arena *arena, struct error *err)
{
    struct slice slice;
    TRY(slice_parse(term, &slice, err));
    struct sliced kept = slice_apply(slice, whole->count);
    struct axis axis = {.stride = whole->stride * kept.step};
    struct axis_run *runs = arena_alloc(arena, (whole->run_count + 1) * sizeof *runs);
    if (!runs)
        return error_no_memory(err);
    while (axis.count < kept.count) {
        uint64_t index = kept.first + axis.count * (uint64_t)kept.step;
        size_t run = axis_find_run(whole, index);
        uint64_t further = kept.step > 0
                               ? (axis_run_end(whole, run) - 1 - index) / kept.step
                               : (index - (whole->runs ? whole->runs[run].at : 0)) / -kept.step;
        uint64_t left = kept.count - axis.count;
        extend_axis(&axis, runs, axis_offset_in_run(whole, run, index),
                    further < left ? further + 1 : left);
    }
    settle_axis(out, &axis);
    out->axes[out->rank++] = axis;
    return STATUS_OK;
}

static enum status take_index(struct layout *out, const struct axis *axis, size_t number,
                              struct view term, struct error *err)
{
    int64_t index, count = (int64_t)axis->count;
    if (!slice_parse_index(term, &index))
        return error_set(err, STATUS_BAD_REQUEST,
                         "\"%.*s\" is not an index; write an integer, start:stop:step or ... for "
                         "each axis, as in 10:20,::2",
                         VIEW_ARGS(term));
    if (index < -count || index >= count)
        return error_set(err, STATUS_BAD_REQUEST,
                         "index %.*s is out of range for axis %zu, whose size is %" PRId64,
                         VIEW_ARGS(term), number, count);
    out->base += axis_offset(axis, index < 0 ? index + count : index);
    return STATUS_OK;
}

/* As in Python, a comma may follow the last term. */
static bool next_term(struct view *rest, struct view *term)
{
    if (!view_split(rest, ',', term))
        return false;
    *term = view_trim(*term);
    return term->size || rest->data;
}

/* Finds how many axes no term names, and how many the result has. */
static enum status count_axes(const struct layout *layout, struct view text, size_t *unnamed,
                              size_t *rank, struct error *err)
{
    size_t named = 0, ellipses = 0, added = 0, dropped = 0;
    for (struct view term; next_term(&text, &term);) {
        if (view_is(term, "...")) {
            ellipses++;
        } else if (view_is(term, "None")) {
            added++;
        } else {
            named++;
            dropped += !memchr(term.data, ':', term.size);
        }
    }
    if (ellipses > 1)
        return error_set(err, STATUS_BAD_REQUEST, "\"...\" may appear only once");
    if (named > layout->rank)
        return error_set(err, STATUS_BAD_REQUEST, "too many indices: %zu, for a tensor of rank %zu",
                         named, layout->rank);
    *unnamed = layout->rank - named;
    *rank = layout->rank - dropped + added;
    if (*rank > MAX_RANK)
        return error_set(err, STATUS_BAD_REQUEST, "the result would have more than %d axes",
                         MAX_RANK);
    return STATUS_OK;
}

enum status layout_slice(struct layout *layout, struct view text, struct arena *arena,
                         struct error *err)
{
    size_t unnamed, rank, next = 0;
    TRY(count_axes(layout, text, &unnamed, &rank, err));
    struct layout out = {.base = layout->base, .axes = arena_alloc(arena, rank * sizeof *out.axes)};
    if (!out.axes)
        return error_no_memory(err);
    for (struct view term; next_term(&text, &term);) {
        if (view_is(term, "...")) {
            for (size_t i = 0; i < unnamed; i++)
                out.axes[out.rank++] = layout->axes[next++];
        } else if (view_is(term, "None")) {
            out.axes[out.rank++] = (struct axis){.count = 1};
        } else {
            const struct axis *axis = &layout->axes[next++];
            TRY(memchr(term.data, ':', term.size) ? add_sliced_axis(&out, axis, term, arena, err)
                                                  : take_index(&out, axis, next - 1, term, err));
        }
    }
    while (next < layout->rank)
        out.axes[out.rank++] = layout->axes[next++];
    *layout = out;
    return STATUS_OK;
}

enum status layout_shape(const struct layout *layout, struct arena *arena, struct shape *shape,
                         struct error *err)
{
    uint64_t *dims = arena_alloc(arena, layout->rank * sizeof *dims);
    if (!dims)
        return error_no_memory(err);
    for (size_t axis = 0; axis < layout->rank; axis++)
        dims[axis] = layout->axes[axis].count;
    *shape = (struct shape){layout->rank, dims};
    return STATUS_OK;
}

void layout_reverse(struct layout *layout)
{
    for (size_t i = 0; i < layout->rank / 2; i++) {
        struct axis outer = layout->axes[i];
        layout->axes[i] = layout->axes[layout->rank - 1 - i];
        layout->axes[layout->rank - 1 - i] = outer;
    }
}

static void append_merging(struct layout *layout, struct axis inner)
{
    struct axis *outer = layout->rank ? &layout->axes[layout->rank - 1] : NULL;
    if (inner.count == 1)
        return;
    if (outer && !outer->runs && !inner.runs &&
        outer->stride == inner.stride * (int64_t)inner.count)
        *outer = (struct axis){outer->count * inner.count, inner.stride};
    else
        layout->axes[layout->rank++] = inner;
}

enum status layout_flatten(struct layout *layout, unsigned units_per_element, struct arena *arena,
                           struct error *err)
{
    struct layout flat = {.base = layout->base,
                          .axes = arena_alloc(arena, (layout->rank + 1) * sizeof *flat.axes)};
    if (!flat.axes)
        return error_no_memory(err);
    for (size_t axis = 0; axis < layout->rank; axis++)
        append_merging(&flat, layout->axes[axis]);
    append_merging(&flat, (struct axis){units_per_element, 1});
    if (!flat.rank)
        flat.axes[flat.rank++] = (struct axis){1, 1};
    *layout = flat;
    return STATUS_OK;
}
