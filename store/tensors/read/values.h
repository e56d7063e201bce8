/* Reads a plan's result from start to end, in blocks that stay in the processor's cache. */
#pragma once

#include "base/cancel.h"
#include "store/tensors/read/read_plan.h"

#include <stdalign.h>

enum { VALUES_BLOCK = 1024, VALUES_BUFFER_BYTES = 128 * 1024 };

/* What a computation on tensors borrows. */
struct read_context {
    struct file_cache *files;
    enum kernels kernels;
    struct cancel_check cancel;
};

/* Needs no closing. An element of a dtype narrower than a byte is taken to be one byte. */
struct values {
    const char *block; /* as the result has it */
    size_t count;      /* VALUES_BLOCK in all blocks but the last, and 0 after that */
    size_t width;      /* of an element */

    const struct read_plan *plan;
    const struct read_context *context;
    struct cast widen;
    uint64_t offset;
    struct view unread;
    alignas(64) double numbers[VALUES_BLOCK];
    char buffer[VALUES_BUFFER_BYTES];
};

enum status values_begin(struct values *values, const struct read_plan *plan,
                         const struct read_context *context, struct error *err);

/* Sets `block` and `count`. */
enum status values_next(struct values *values, struct error *err);

/* The block as doubles, which the caller may change. Only for a real dtype. */
double *values_numbers(struct values *values);

/* One element of the block, which is of an integer dtype; a negative one in two's complement. */
uint64_t values_integer(const struct values *values, size_t index);

/* Half of one element of the block, which is complex: 0 for the real part, 1 for the other. */
float values_part(const struct values *values, size_t index, size_t part);
