#include "store/tensors/dtype.h"

/* Stores refer to these by position: add new ones at the end. */
static const struct dtype DTYPES[] = {
    {.name = "F32", .bits = 32},
    {.name = "BF16", .bits = 16},
    {.name = "F16", .bits = 16},
    {.name = "F64", .bits = 64},
    {.name = "C64", .bits = 64, .is_complex = true},
    {.name = "BOOL", .bits = 8},
    {.name = "U8", .bits = 8},
    {.name = "I8", .bits = 8},
    {.name = "U16", .bits = 16},
    {.name = "I16", .bits = 16},
    {.name = "U32", .bits = 32},
    {.name = "I32", .bits = 32},
    {.name = "U64", .bits = 64},
    {.name = "I64", .bits = 64},
    {.name = "F8_E4M3", .bits = 8},
    {.name = "F8_E5M2", .bits = 8},
    {.name = "F8_E4M3FNUZ", .bits = 8},
    {.name = "F8_E5M2FNUZ", .bits = 8},
    {.name = "F8_E8M0", .bits = 8},
    {.name = "F4", .bits = 4},
    {.name = "F6_E2M3", .bits = 6},
    {.name = "F6_E3M2", .bits = 6},
};
_Static_assert(COUNT_OF(DTYPES) == DTYPE_COUNT, "DTYPE_COUNT is out of date");

const struct dtype *dtype_named(struct view name)
{
    for (size_t i = 0; i < DTYPE_COUNT; i++)
        if (view_is(name, DTYPES[i].name))
            return &DTYPES[i];
    return NULL;
}

unsigned dtype_number(const struct dtype *dtype)
{
    return (unsigned)(dtype - DTYPES);
}

const struct dtype *dtype_numbered(uint64_t number)
{
    return number < DTYPE_COUNT ? &DTYPES[number] : NULL;
}
