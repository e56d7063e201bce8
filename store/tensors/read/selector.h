/* What a client asks of a tensor, parsed once so that it can be put to many. Every failure but a
 * lack of memory is STATUS_BAD_REQUEST. */
#pragma once

#include "store/tensors/read/read_plan.h"

enum selector_key {
    SELECTOR_ROWS,
    SELECTOR_PART,
    SELECTOR_UNEVEN,
    SELECTOR_SECTIONS,
    SELECTOR_AXIS,
    SELECTOR_SLICE,
    SELECTOR_DTYPE,
    SELECTOR_SCALE,
    SELECTOR_UNIT,
    SELECTOR_KEY_COUNT,
};

/* In that order. */
#define SELECTOR_KEY_NAMES                                                                         \
    "rows", "part", "uneven", "sections", "axis", "slice", "dtype", "scale", "unit"

enum scale_choice { SCALE_UNSAID, SCALE_NONE, SCALE_APPLY };

struct integers {
    const int64_t *items; /* NULL if no list was given */
    size_t count;
};

/* A zeroed one selects the tensor as it is. */
struct selector {
    struct integers rows, sections;
    uint64_t part, parts;
    uint64_t unit; /* a part is cut only at its multiples; 0 if none was given */
    bool uneven;
    int64_t axis;
    const char *slice;
    const struct dtype *dtype;
    bool keeps_integers; /* `dtype` is only for floating point, and for weights that are scaled */
    enum scale_choice scale;
    bool in_file_order; /* see struct tensor_selection */
};

/* Each text is written as in a query, or is NULL. Borrows them, and keeps the rest in `arena`. */
enum status selector_parse(const char *const texts[SELECTOR_KEY_COUNT], struct arena *arena,
                           struct selector *selector, struct error *err);

enum status selector_parse_scale(const char *text, enum scale_choice *scale, struct error *err);

/* Checks the rows or the part against `shape`. Leaves the selection's kernels portable. */
enum status selector_apply(const struct selector *selector, struct shape shape, struct arena *arena,
                           struct tensor_selection *selection, struct error *err);
