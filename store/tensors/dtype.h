/* The element types of safetensors. */
#pragma once

#include "store/tensors/kernels.h"

enum { DTYPE_COUNT = 22 };

/* A complex element is two floats, each of half the bits. */
enum dtype_kind {
    DTYPE_KIND_FLOAT,
    DTYPE_KIND_SIGNED,
    DTYPE_KIND_UNSIGNED,
    DTYPE_KIND_BOOL,
    DTYPE_KIND_COMPLEX
};

/* There is one of each, so pointers to them may be compared. */
struct dtype {
    const char *name;
    unsigned bits;
    enum dtype_kind kind;
    const char *npy; /* NumPy's `descr`; NULL if NumPy lacks the dtype */
    enum conversion to_f32;
    enum conversion to_odd, to_f64; /* only for one that F32 cannot hold exactly */
    enum conversion from_f32;
    const char *aliases; /* separated by spaces; only for one that others can be cast to */
};

/* NULL if there is no such dtype. */
const struct dtype *dtype_named(struct view name);

/* F64, F32, F16 or BF16, by any of its names in any case; else NULL. */
const struct dtype *dtype_cast_target(struct view name);

/* Whether its elements can be cast, and so read as real numbers. */
static inline bool dtype_is_real(const struct dtype *dtype)
{
    return dtype->to_f32 || dtype->aliases;
}

/* A dtype's number is below DTYPE_COUNT and never changes, so it may be stored. */
unsigned dtype_number(const struct dtype *dtype);
const struct dtype *dtype_numbered(uint64_t number);
