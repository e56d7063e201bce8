/* Parses the keys of a selection, and turns rows and parts into ranges of one axis. */
#include "store/tensors/read/selector.h"

#include "base/slice.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_SLICE_BYTES = 8192 }; /* a pattern has it parsed for each tensor */

static enum status parse_integers(const char *text, const char *key, struct arena *arena,
                                  struct integers *list, struct error *err)
{
    if (!text)
        return STATUS_OK;
    struct view rest = view_trim(view_of(text)), field;
    size_t most = 1;
    for (const char *c = text; *c; c++)
        most += *c == ',';
    int64_t *items = arena_alloc(arena, most * sizeof *items);
    if (!items)
        return error_no_memory(err);
    *list = (struct integers){items};
    if (!rest.size)
        return STATUS_OK;
    while (view_split(&rest, ',', &field))
        if (!slice_parse_index(field, &items[list->count++]))
            return error_set(
                err, STATUS_BAD_REQUEST,
                "%s must be integers with commas between them, and \"%.*s\" is not one", key,
                VIEW_ARGS(field));
    return STATUS_OK;
}

static enum status parse_part(const char *text, struct selector *selector, struct error *err)
{
    if (!text)
        return STATUS_OK;
    struct view parts = view_of(text), part;
    view_split(&parts, '/', &part);
    if (view_to_u64(view_trim(part), &selector->part) &&
        view_to_u64(view_trim(parts), &selector->parts) && selector->part < selector->parts)
        return STATUS_OK;
    return error_set(err, STATUS_BAD_REQUEST,
                     "part must be I/N with I below N, as in 0/4 to 3/4, not \"%.100s\"", text);
}

static enum status parse_words(const char *const texts[SELECTOR_KEY_COUNT],
                               struct selector *selector, struct error *err)
{
    const char *uneven = texts[SELECTOR_UNEVEN], *axis = texts[SELECTOR_AXIS];
    const char *dtype = texts[SELECTOR_DTYPE], *unit = texts[SELECTOR_UNIT];
    if (uneven && !view_to_bool(view_of(uneven), &selector->uneven))
        return error_set(err, STATUS_BAD_REQUEST, "uneven must be true or false, not \"%.100s\"",
                         uneven);
    if (axis && !slice_parse_index(view_of(axis), &selector->axis))
        return error_set(err, STATUS_BAD_REQUEST, "axis must be an integer, not \"%.100s\"", axis);
    selector->dtype = dtype ? dtype_cast_target(view_of(dtype)) : NULL;
    if (dtype && !selector->dtype)
        return error_set(err, STATUS_BAD_REQUEST,
                         "dtype must be F64, F32, F16 or BF16, not \"%.100s\"", dtype);
    if (unit && (!view_to_u64(view_of(unit), &selector->unit) || !selector->unit))
        return error_set(err, STATUS_BAD_REQUEST, "unit must be 1 or more, not \"%.100s\"", unit);
    return selector_parse_scale(texts[SELECTOR_SCALE], &selector->scale, err);
}

enum status selector_parse_scale(const char *text, enum scale_choice *scale, struct error *err)
{
    if (!text)
        *scale = SCALE_UNSAID;
    else if (!strcmp(text, "none"))
        *scale = SCALE_NONE;
    else if (!strcmp(text, "apply"))
        *scale = SCALE_APPLY;
    else
        return error_set(err, STATUS_BAD_REQUEST, "scale must be apply or none, not \"%.100s\"",
                         text);
    return STATUS_OK;
}

static enum status check_together(const struct selector *selector, struct error *err)
{
    if (selector->rows.items && selector->parts)
        return error_set(err, STATUS_BAD_REQUEST, "rows and part exclude each other; give one");
    if (selector->sections.items && !selector->parts)
        return error_set(err, STATUS_BAD_REQUEST, "sections needs a part, as in part=0/4");
    if (selector->unit && !selector->parts)
        return error_set(err, STATUS_BAD_REQUEST, "unit needs a part, as in part=0/4");
    if (selector->slice && strlen(selector->slice) > MAX_SLICE_BYTES)
        return error_set(err, STATUS_BAD_REQUEST, "slice is longer than %d bytes", MAX_SLICE_BYTES);
    return STATUS_OK;
}

enum status selector_parse(const char *const texts[SELECTOR_KEY_COUNT], struct arena *arena,
                           struct selector *selector, struct error *err)
{
    *selector = (struct selector){.slice = texts[SELECTOR_SLICE]};
    TRY(parse_integers(texts[SELECTOR_ROWS], "rows", arena, &selector->rows, err));
    TRY(parse_integers(texts[SELECTOR_SECTIONS], "sections", arena, &selector->sections, err));
    TRY(parse_part(texts[SELECTOR_PART], selector, err));
    TRY(parse_words(texts, selector, err));
    return check_together(selector, err);
}

static enum status pick_rows(struct integers rows, size_t axis, int64_t size,
                             struct index_range *picks, struct error *err)
{
    for (size_t i = 0; i < rows.count; i++) {
        int64_t row = rows.items[i];
        if (row < -size || row >= size)
            return error_set(err, STATUS_BAD_REQUEST,
                             "row %" PRId64 " is out of range for axis %zu, whose size is %" PRId64,
                             row, axis, size);
        picks[i] = (struct index_range){row < 0 ? row + size : row, 1};
    }
    return STATUS_OK;
}

static enum status check_sections(struct integers sections, size_t axis, int64_t size,
                                  struct error *err)
{
    int64_t sum = 0;
    for (size_t i = 0; i < sections.count; i++)
        if (sections.items[i] < 0 || __builtin_add_overflow(sum, sections.items[i], &sum))
            return error_set(err, STATUS_BAD_REQUEST,
                             "sections must be sizes from 0 to %" PRId64 ", and %" PRId64 " is not",
                             size, sections.items[i]);
    if (sum == size)
        return STATUS_OK;
    return error_set(err, STATUS_BAD_REQUEST,
                     "the sections add up to %" PRId64 ", but the size of axis %zu is %" PRId64,
                     sum, axis, size);
}

static enum status refuse_uneven(const struct selector *selector, size_t axis, uint64_t size,
                                 struct error *err)
{
    char units[48] = "";
    if (selector->unit)
        snprintf(units, sizeof units, " in units of %" PRIu64, selector->unit);
    return error_set(err, STATUS_BAD_REQUEST,
                     "%saxis %zu has size %" PRIu64 ", which does not split into %" PRIu64
                     " equal parts%s; uneven=true allows that",
                     selector->sections.items ? "a section of " : "", axis, size, selector->parts,
                     units);
}

/* As in array_split(), the first parts each take one of the units that are left over. The last
 * unit may be short. */
static uint64_t start_of_part(uint64_t part, uint64_t parts, uint64_t size, uint64_t unit)
{
    uint64_t units = size / unit + (size % unit != 0), left_over = units % parts;
    uint64_t before = part * (units / parts) + (part < left_over ? part : left_over);
    return before < units ? before * unit : size;
}

static enum status pick_parts(const struct selector *selector, struct integers sections,
                              size_t axis, struct index_range *picks, struct error *err)
{
    uint64_t start = 0, parts = selector->parts, unit = selector->unit ? selector->unit : 1;
    for (size_t i = 0; i < sections.count; i++) {
        uint64_t size = sections.items[i];
        if ((size % unit || size / unit % parts) && !selector->uneven)
            return refuse_uneven(selector, axis, size, err);
        uint64_t first = start_of_part(selector->part, parts, size, unit);
        uint64_t end = start_of_part(selector->part + 1, parts, size, unit);
        picks[i] = (struct index_range){start + first, end - first};
        start += size;
    }
    return STATUS_OK;
}

enum status selector_apply(const struct selector *selector, struct shape shape, struct arena *arena,
                           struct tensor_selection *selection, struct error *err)
{
    *selection = (struct tensor_selection){.slice = selector->slice,
                                           .dtype = selector->dtype,
                                           .in_file_order = selector->in_file_order};
    bool uses_axis = selector->rows.items || selector->parts;
    int64_t rank = (int64_t)shape.rank;
    if ((uses_axis || selector->axis) && (selector->axis < -rank || selector->axis >= rank))
        return error_set(err, STATUS_BAD_REQUEST,
                         "axis %" PRId64 " is out of range for a tensor of rank %zu",
                         selector->axis, shape.rank);
    if (!uses_axis)
        return STATUS_OK;
    size_t axis = selector->axis < 0 ? selector->axis + rank : selector->axis;
    int64_t size = (int64_t)shape.dims[axis];
    struct integers sections =
        selector->sections.items ? selector->sections : (struct integers){&size, 1};
    size_t count = selector->parts ? sections.count : selector->rows.count;
    struct index_range *picks = arena_alloc(arena, count * sizeof *picks);
    if (!picks)
        return error_no_memory(err);
    selection->picks = picks;
    selection->pick_count = count;
    selection->pick_axis = axis;
    if (!selector->parts)
        return pick_rows(selector->rows, axis, size, picks, err);
    TRY(check_sections(sections, axis, size, err));
    return pick_parts(selector, sections, axis, picks, err);
}
