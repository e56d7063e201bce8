/* The element types of safetensors. */
#pragma once

#include "base/view.h"

enum { DTYPE_COUNT = 22 };

/* There is one of each, so pointers to them may be compared. */
struct dtype {
    const char *name;
    unsigned bits;
    bool is_complex; /* two numbers, each of half the bits */
};

/* NULL if there is no such dtype. */
const struct dtype *dtype_named(struct view name);

/* A dtype's number is below DTYPE_COUNT and never changes, so it may be stored. */
unsigned dtype_number(const struct dtype *dtype);
const struct dtype *dtype_numbered(uint64_t number);
