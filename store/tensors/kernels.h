/* The loops that touch every element. Each has a portable form, and the common ones an AVX2 form as
 * well. Both give the same bits for a cast or a scaling; sums may differ in their last digits. */
#pragma once

#include "base/view.h"

enum kernels { KERNELS_PORTABLE, KERNELS_AVX2 };

/* The fastest that this processor can run. */
enum kernels kernels_best(void);

/* Converts `count` little-endian elements. One that is narrower than a byte comes in a byte of its
 * own. Neither side is aligned. */
typedef void cast_fn(const char *in, char *out, size_t count);

/* They round to nearest even, but those "to odd" cut the value short and set its last bit if that
 * lost anything, so that rounding it again to 16 bits gives what rounding once would. */
/* clang-format off */
enum conversion {
    NO_CONVERSION,
    BOOL_TO_F32, U8_TO_F32, I8_TO_F32, U16_TO_F32, I16_TO_F32, F16_TO_F32, BF16_TO_F32,
    E4M3_TO_F32, E5M2_TO_F32, E4M3FNUZ_TO_F32, E5M2FNUZ_TO_F32, E8M0_TO_F32, E2M1_TO_F32,
    U32_TO_F32, U32_TO_ODD, U32_TO_F64,
    I32_TO_F32, I32_TO_ODD, I32_TO_F64,
    U64_TO_F32, U64_TO_ODD, U64_TO_F64,
    I64_TO_F32, I64_TO_ODD, I64_TO_F64,
    F64_TO_F32, F64_TO_ODD,
    F32_TO_F64, F32_TO_F16, F32_TO_BF16,
    CONVERSION_COUNT,
};
/* clang-format on */

/* NULL for NO_CONVERSION. */
cast_fn *kernels_cast(enum kernels kernels, enum conversion conversion);

/* A float of a byte or less, whose NaNs and infinities lie at the top of its range. */
struct minifloat {
    int mantissa_bits;
    int bias;
    int sign;     /* its bit */
    int infinity; /* these are codes without the sign; `sign` for one that it lacks */
    int first_nan;
    int stray_nan; /* a NaN in the place of -0, or -1 */
};

static const struct minifloat E4M3 = {3, 7, 0x80, 0x80, 0x7F, -1};
static const struct minifloat E5M2 = {2, 15, 0x80, 0x7C, 0x7D, -1};
static const struct minifloat E4M3FNUZ = {3, 8, 0x80, 0x80, 0x80, 0x80};
static const struct minifloat E5M2FNUZ = {2, 16, 0x80, 0x80, 0x80, 0x80};
static const struct minifloat E2M1 = {1, 1, 0x08, 0x08, 0x08, -1};

enum { F32_INFINITY = 0x7F800000, F32_NAN = 0x7FC00000 };

enum { QUANT_GROUP = 16 };

/* See quants.h. */
struct quant_group {
    float scale, offset;
};

/* Each step is rounded to F32. Any NaN comes out as F32_NAN, since processors differ in those. */
struct scalers {
    /* scale × code + offset, for whole groups. */
    void (*expand)(const int8_t *restrict codes, const struct quant_group *restrict groups,
                   float *restrict values, size_t count);
    /* (value - zero_point) × factor / divisor. */
    void (*scale)(float *values, size_t count, float zero_point, float factor, float divisor);
};

const struct scalers *kernels_scalers(enum kernels kernels);

/* Unless every number is finite, `sum` is not, and the rest means nothing. */
struct block_summary {
    double min, max, sum;
    uint64_t zeros;
};

/* Of each number less a centre. */
struct block_spread {
    double sum, squares;
};

struct block_distance {
    double here_most, here_squares; /* of the first side's magnitudes */
    double gap_most, gap_squares;   /* of the differences */
};

/* Each adds `count` numbers to its last argument. */
struct reducers {
    void (*summary)(const double *numbers, size_t count, struct block_summary *summary);
    void (*spread)(const double *numbers, size_t count, double centre, struct block_spread *spread);
    void (*distance)(const double *here, const double *there, size_t count,
                     struct block_distance *distance);
};

const struct reducers *kernels_reducers(enum kernels kernels);

/* For kernels.c alone. The AVX2 casts have gaps, and exist only on x86-64. */
extern cast_fn *const PORTABLE_CASTS[CONVERSION_COUNT], *const AVX2_CASTS[CONVERSION_COUNT];
extern const struct scalers PORTABLE_SCALERS, AVX2_SCALERS;
extern const struct reducers PORTABLE_REDUCERS, AVX2_REDUCERS;
