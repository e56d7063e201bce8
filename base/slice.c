/* Parses a slice, and works out which indices it selects, by Python's rules. */
#include "base/slice.h"

#include <assert.h>

bool slice_parse_index(struct view text, int64_t *index)
{
    text = view_trim(text);
    bool negative = view_starts_with(text, view_of("-"));
    text = view_after(text, negative || view_starts_with(text, view_of("+")));
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] < '0' || text.data[i] > '9')
            return false;
    if (!view_to_i64(text, index))
        *index = INT64_MAX;
    *index = negative ? -*index : *index;
    return text.size > 0;
}

static bool parse_optional(struct view text, int64_t fallback, int64_t *value)
{
    *value = fallback;
    return !view_trim(text).size || slice_parse_index(text, value);
}

enum status slice_parse(struct view text, struct slice *slice, struct error *err)
{
    struct view rest = text, start, stop, step = {0};
    bool valid = view_split(&rest, ':', &start) && view_split(&rest, ':', &stop);
    view_split(&rest, ':', &step);
    valid = valid && !rest.data && parse_optional(step, 1, &slice->step) &&
            parse_optional(start, slice->step > 0 ? 0 : INT64_MAX, &slice->start) &&
            parse_optional(stop, slice->step > 0 ? INT64_MAX : INT64_MIN, &slice->stop);
    if (!valid)
        return error_set(err, STATUS_BAD_REQUEST,
                         "\"%.*s\" is not a slice; write start:stop or start:stop:step in whole "
                         "numbers, any of which may be left out",
                         VIEW_ARGS(text));
    if (!slice->step)
        return error_set(err, STATUS_BAD_REQUEST, "the step of \"%.*s\" must not be 0",
                         VIEW_ARGS(text));
    return STATUS_OK;
}

static int64_t clamp_bound(int64_t bound, int64_t length, bool backward)
{
    int64_t index = bound < 0 ? bound + length : bound;
    if (index < 0)
        return backward ? -1 : 0;
    if (index >= length)
        return backward ? length - 1 : length;
    return index;
}

struct sliced slice_apply(struct slice slice, uint64_t length)
{
    assert(slice.step != 0 && length <= INT64_MAX);
    bool backward = slice.step < 0;
    int64_t start = clamp_bound(slice.start, (int64_t)length, backward);
    int64_t stop = clamp_bound(slice.stop, (int64_t)length, backward);
    int64_t distance = backward ? start - stop : stop - start;
    if (distance <= 0)
        return (struct sliced){.step = 1};
    int64_t count = (distance - 1) / (backward ? -slice.step : slice.step) + 1;
    return (struct sliced){start, count > 1 ? slice.step : 1, count};
}
