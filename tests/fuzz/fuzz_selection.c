/* A line with a tensor's dtype and dims, and then a line for each of the selector's keys, in their
 * order. Whatever is selected must lie within the tensor. */
#include "store/tensors/read/selector.h"
#include "tests/fuzz/fuzz.h"

/* As in "F32 4 6", or "F32 fortran 4 6". */
static bool parse_tensor(const char *line, uint64_t dims[MAX_RANK], struct tensor *tensor)
{
    struct error err;
    struct view rest = view_of(line ? line : ""), word;
    view_split(&rest, ' ', &word);
    *tensor = (struct tensor){.dtype = dtype_or_blocks_named(word), .shape.dims = dims};
    while (tensor->shape.rank < MAX_RANK && view_split(&rest, ' ', &word)) {
        if (view_to_u64(word, &dims[tensor->shape.rank]))
            tensor->shape.rank++;
        else
            tensor->fortran_order = true;
    }
    return tensor->dtype && fuzz_accepted(shape_bytes(tensor->shape, tensor->dtype, STATUS_BAD_FILE,
                                                      &tensor->bytes, &err),
                                          STATUS_BAD_FILE, &err);
}

/* Offsets are linear within a run, so the ends of the runs bound them all. */
static void check_bounds(const struct layout *layout, uint64_t selected, uint64_t stored)
{
    int64_t lowest = layout->base, highest = layout->base;
    uint64_t count = 1;
    for (const struct axis *axis = layout->axes; axis < layout->axes + layout->rank; axis++) {
        int64_t low = INT64_MAX, high = INT64_MIN;
        for (size_t run = 0; run < (axis->runs ? axis->run_count : 1); run++) {
            int64_t first = axis_offset(axis, axis->runs ? axis->runs[run].at : 0);
            uint64_t end = axis->runs ? axis_run_end(axis, run) : axis->count;
            int64_t last = axis_offset(axis, end - 1);
            int64_t least = first < last ? first : last, most = first < last ? last : first;
            low = least < low ? least : low;
            high = most > high ? most : high;
        }
        lowest += low;
        highest += high;
        count *= axis->count;
    }
    FUZZ_CHECK(count == selected);
    FUZZ_CHECK(lowest >= 0 && (uint64_t)highest < stored);
}

static enum status plan_selection(const struct tensor *tensor, struct view lines,
                                  struct arena *arena, struct read_plan *plan, struct error *err)
{
    const char *texts[SELECTOR_KEY_COUNT];
    struct selector selector;
    struct tensor_selection selection;
    for (size_t key = 0; key < SELECTOR_KEY_COUNT; key++)
        texts[key] = fuzz_line(&lines, arena);
    TRY(selector_parse(texts, arena, &selector, err));
    TRY(selector_apply(&selector, tensor->shape, arena, &selection, err));
    return read_plan_build(tensor, NULL, &selection, arena, plan, err);
}

bool fuzz_one(struct view input, struct arena *arena)
{
    struct error err;
    uint64_t dims[MAX_RANK];
    struct tensor tensor;
    struct read_plan plan;
    if (!parse_tensor(fuzz_line(&input, arena), dims, &tensor))
        return false;
    enum status status = plan_selection(&tensor, input, arena, &plan, &err);
    if (!fuzz_accepted(status, status == STATUS_TOO_LARGE ? status : STATUS_BAD_REQUEST, &err))
        return false;
    unsigned units = layout_units_per_element(plan.source->dtype);
    if (plan.result.bytes && plan.result.dtype->block_elements)
        check_bounds(&plan.layout, plan.result.bytes, tensor.bytes);
    else if (plan.result.bytes)
        check_bounds(&plan.layout, shape_elements(plan.result.shape) * units,
                     shape_elements(tensor.shape) * units);
    return true;
}
