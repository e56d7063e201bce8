/* Every cast and sum in plain C. These define the results that the AVX2 kernels must give. */
#include "store/tensors/float_bits.h"
#include "store/tensors/kernels.h"

#include <math.h>

static inline uint32_t widen_minifloat(uint8_t code, struct minifloat format)
{
    int magnitude = code & (format.sign - 1);
    uint32_t sign = code & format.sign ? 0x80000000 : 0;
    if (magnitude >= format.first_nan || code == format.stray_nan)
        return sign | F32_NAN;
    if (magnitude == format.infinity)
        return sign | F32_INFINITY;
    if (magnitude < 1 << format.mantissa_bits)
        return sign |
               bits_of((float)magnitude / (float)(1 << (format.bias - 1 + format.mantissa_bits)));
    return sign | ((magnitude << (23 - format.mantissa_bits)) + ((127 - format.bias) << 23));
}

/* It is an exponent alone, and its least value is subnormal in F32. */
static inline uint32_t widen_e8m0(uint8_t code)
{
    return code == 0xFF ? F32_NAN : code ? (uint32_t)code << 23 : 1 << 22;
}

static inline uint32_t shift_to_nearest_even(uint32_t bits, unsigned shift)
{
    return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

/* Here and below a NaN keeps its payload and turns quiet, as in widen_f16(). */
static inline uint32_t narrow_to_f16(uint32_t bits)
{
    uint32_t sign = bits >> 16 & 0x8000, magnitude = bits & 0x7FFFFFFF, exponent = magnitude >> 23;
    if (magnitude > F32_INFINITY)
        return sign | 0x7E00 | (magnitude >> 13 & 0x3FF);
    if (exponent > 127 + 15)
        return sign | 0x7C00;
    if (exponent > 127 - 15)
        return sign | shift_to_nearest_even(magnitude - ((127 - 15) << 23), 13);
    if (exponent < 127 - 25)
        return sign;
    return sign | shift_to_nearest_even((magnitude & 0x7FFFFF) | 0x800000, 126 - exponent);
}

static inline uint32_t narrow_to_bf16(uint32_t bits)
{
    return (bits & 0x7FFFFFFF) > F32_INFINITY ? bits >> 16 | 0x40 : shift_to_nearest_even(bits, 16);
}

static inline uint32_t round_to_odd(double value)
{
    float nearest = (float)value;
    bool inexact = nearest < value || nearest > value;
    return (bits_of(nearest) - (fabsf(nearest) > fabs(value))) | inexact;
}

/* Folds the bits that a double has no room for into the lowest one that it has. */
static inline double sticky_u64(uint64_t value)
{
    return (double)(value >> 53 && value & 0x7FF ? (value & ~UINT64_C(0x7FF)) | 0x800 : value);
}

static inline double sticky_i64(int64_t value)
{
    return value < 0 ? -sticky_u64(-(uint64_t)value) : sticky_u64((uint64_t)value);
}

/* Each row is a conversion, the two C types, and the result for `x`. */
#define CASTS(ROW)                                                                                 \
    ROW(BOOL_TO_F32, uint8_t, float, x != 0)                                                       \
    ROW(U8_TO_F32, uint8_t, float, x)                                                              \
    ROW(I8_TO_F32, int8_t, float, x)                                                               \
    ROW(U16_TO_F32, uint16_t, float, x)                                                            \
    ROW(I16_TO_F32, int16_t, float, x)                                                             \
    ROW(F16_TO_F32, uint16_t, uint32_t, widen_f16(x))                                              \
    ROW(BF16_TO_F32, uint16_t, uint32_t, (uint32_t)x << 16)                                        \
    ROW(E4M3_TO_F32, uint8_t, uint32_t, widen_minifloat(x, E4M3))                                  \
    ROW(E5M2_TO_F32, uint8_t, uint32_t, widen_minifloat(x, E5M2))                                  \
    ROW(E4M3FNUZ_TO_F32, uint8_t, uint32_t, widen_minifloat(x, E4M3FNUZ))                          \
    ROW(E5M2FNUZ_TO_F32, uint8_t, uint32_t, widen_minifloat(x, E5M2FNUZ))                          \
    ROW(E8M0_TO_F32, uint8_t, uint32_t, widen_e8m0(x))                                             \
    ROW(E2M1_TO_F32, uint8_t, uint32_t, widen_minifloat(x, E2M1))                                  \
    ROW(U32_TO_F32, uint32_t, float, x)                                                            \
    ROW(U32_TO_ODD, uint32_t, uint32_t, round_to_odd(x))                                           \
    ROW(U32_TO_F64, uint32_t, double, x)                                                           \
    ROW(I32_TO_F32, int32_t, float, x)                                                             \
    ROW(I32_TO_ODD, int32_t, uint32_t, round_to_odd(x))                                            \
    ROW(I32_TO_F64, int32_t, double, x)                                                            \
    ROW(U64_TO_F32, uint64_t, float, x)                                                            \
    ROW(U64_TO_ODD, uint64_t, uint32_t, round_to_odd(sticky_u64(x)))                               \
    ROW(U64_TO_F64, uint64_t, double, x)                                                           \
    ROW(I64_TO_F32, int64_t, float, x)                                                             \
    ROW(I64_TO_ODD, int64_t, uint32_t, round_to_odd(sticky_i64(x)))                                \
    ROW(I64_TO_F64, int64_t, double, x)                                                            \
    ROW(F64_TO_F32, double, float, x)                                                              \
    ROW(F64_TO_ODD, double, uint32_t, round_to_odd(x))                                             \
    ROW(F32_TO_F64, float, double, x)                                                              \
    ROW(F32_TO_F16, uint32_t, uint16_t, narrow_to_f16(x))                                          \
    ROW(F32_TO_BF16, uint32_t, uint16_t, narrow_to_bf16(x))

#define DEFINE_CAST(conversion, from, to, result)                                                  \
    static void cast_##conversion(const char *in, char *out, size_t count)                         \
    {                                                                                              \
        for (size_t i = 0; i < count; i++) {                                                       \
            from x;                                                                                \
            memcpy(&x, in + i * sizeof x, sizeof x);                                               \
            to y = (to)(result);                                                                   \
            memcpy(out + i * sizeof y, &y, sizeof y);                                              \
        }                                                                                          \
    }
#define LIST_CAST(conversion, ...) [conversion] = cast_##conversion,

CASTS(DEFINE_CAST)

cast_fn *const PORTABLE_CASTS[CONVERSION_COUNT] = {CASTS(LIST_CAST)};

static inline float plain_nan(float value)
{
    return isnan(value) ? float_of(F32_NAN) : value;
}

static void expand(const int8_t *restrict codes, const struct quant_group *restrict groups,
                   float *restrict values, size_t count)
{
    for (; count; count -= QUANT_GROUP, codes += QUANT_GROUP, values += QUANT_GROUP, groups++)
        for (size_t i = 0; i < QUANT_GROUP; i++)
            values[i] = plain_nan(groups->scale * (float)codes[i] + groups->offset);
}

static void scale(float *values, size_t count, float zero_point, float factor, float divisor)
{
    for (size_t i = 0; i < count; i++)
        values[i] = plain_nan((values[i] - zero_point) * factor / divisor);
}

const struct scalers PORTABLE_SCALERS = {expand, scale};

static inline double larger(double a, double b)
{
    return a > b ? a : b;
}

static void add_summary(const double *numbers, size_t count, struct block_summary *summary)
{
    struct block_summary all = *summary;
    for (size_t i = 0; i < count; i++) {
        all.min = numbers[i] < all.min ? numbers[i] : all.min;
        all.max = larger(numbers[i], all.max);
        all.sum += numbers[i];
        all.zeros += numbers[i] == 0;
    }
    *summary = all;
}

static void add_spread(const double *numbers, size_t count, double centre,
                       struct block_spread *spread)
{
    struct block_spread all = *spread;
    for (size_t i = 0; i < count; i++) {
        double offset = numbers[i] - centre;
        all.sum += offset;
        all.squares += offset * offset;
    }
    *spread = all;
}

static void add_distance(const double *here, const double *there, size_t count,
                         struct block_distance *distance)
{
    struct block_distance all = *distance;
    for (size_t i = 0; i < count; i++) {
        double gap = here[i] - there[i];
        all.here_most = larger(fabs(here[i]), all.here_most);
        all.here_squares += here[i] * here[i];
        all.gap_most = larger(fabs(gap), all.gap_most);
        all.gap_squares += gap * gap;
    }
    *distance = all;
}

const struct reducers PORTABLE_REDUCERS = {add_summary, add_spread, add_distance};
