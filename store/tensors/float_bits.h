/* Floats as bits, for the portable kernels and for the scales in quantised blocks. */
#pragma once

#include "store/tensors/kernels.h"

static inline uint32_t bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_of(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* A NaN keeps its payload and turns quiet, as the F16C instructions have it. */
static inline uint32_t widen_f16(uint16_t code)
{
    uint32_t sign = (uint32_t)(code & 0x8000) << 16, magnitude = code & 0x7FFF;
    if (magnitude >= 0x7C00)
        return sign | magnitude << 13 | (magnitude == 0x7C00 ? F32_INFINITY : F32_NAN);
    if (magnitude < 0x400)
        return sign | bits_of((float)magnitude * 0x1p-24F);
    return sign | ((magnitude << 13) + ((127 - 15) << 23));
}
