/* The element types of safetensors, and the quantised types of GGUF. */
#pragma once

#include "base/error.h"
#include "store/tensors/quants.h"

enum { DTYPE_COUNT = 48 };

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
    unsigned bits; /* 0 for a quantised type */
    enum dtype_kind kind;
    const char *npy; /* NumPy's `descr`; NULL if NumPy lacks the dtype */
    enum conversion to_f32;
    enum conversion to_odd, to_f64; /* only for one that F32 cannot hold exactly */
    enum conversion from_f32;
    const char *aliases; /* separated by spaces; only for one that others can be cast to */
    /* A quantised type is stored in blocks along the last axis. */
    unsigned block_elements, block_bytes;
    unpack_fn *unpack; /* NULL if it is served only as its blocks */
};

/* NULL if there is no such dtype. Only the second knows the quantised types. */
const struct dtype *dtype_named(struct view name);
const struct dtype *dtype_or_blocks_named(struct view name);

const struct dtype *dtype_f32(void);

/* F64, F32, F16 or BF16, by any of its names in any case; else NULL. */
const struct dtype *dtype_cast_target(struct view name);

/* Whether its elements can be cast one by one, and so read as real numbers. */
static inline bool dtype_is_real(const struct dtype *dtype)
{
    return dtype->to_f32 || dtype->aliases;
}

/* STATUS_BAD_REQUEST, for a quantised type in a format of reply that cannot hold its blocks. */
enum status dtype_refuse_blocks(const struct dtype *dtype, const char *format, struct error *err);

/* A dtype's number is below DTYPE_COUNT and never changes, so it may be stored. */
unsigned dtype_number(const struct dtype *dtype);
const struct dtype *dtype_numbered(uint64_t number);
