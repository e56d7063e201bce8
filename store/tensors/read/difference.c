/* Compares two tensors: first their bytes, and if those differ, their values. A block is summed
 * in double by a kernel, or in long double where double would overflow or lose digits. */
#include "store/tensors/read/difference.h"

#include <assert.h>
#include <float.h>
#include <math.h>

_Static_assert(LDBL_MANT_DIG >= 64, "long double must hold any 64-bit integer");

struct difference_sums {
    long double here_squares, gap_squares, gap_most;
    bool lone_nan, lone_infinity;
};

struct exact_value {
    long double real, imaginary;
};

static enum status begin_both(struct values *sides, const struct read_plan *here,
                              const struct read_plan *there, const struct read_context *context,
                              struct error *err)
{
    TRY(values_begin(&sides[0], here, context, err));
    return values_begin(&sides[1], there, context, err);
}

static enum status next_of_both(struct values *sides, struct error *err)
{
    TRY(values_next(&sides[0], err));
    return values_next(&sides[1], err);
}

/* Most tensors of two checkpoints are either the same throughout, or differ from the start. */
static enum status compare_bytes(struct values *sides, bool *same, struct error *err)
{
    do {
        TRY(next_of_both(sides, err));
        size_t size = sides->count * sides->width;
        *same =
            view_equals((struct view){sides[0].block, size}, (struct view){sides[1].block, size});
    } while (*same && sides->count);
    return STATUS_OK;
}

static bool fits_double(const struct values *side)
{
    const struct dtype *dtype = side->plan->result.dtype;
    return dtype->bits < 64 || dtype->kind == DTYPE_KIND_FLOAT;
}

static struct exact_value element_of(const struct values *side, size_t index)
{
    if (fits_double(side))
        return (struct exact_value){side->numbers[index]};
    switch (side->plan->result.dtype->kind) {
    case DTYPE_KIND_SIGNED:
        return (struct exact_value){(int64_t)values_integer(side, index)};
    case DTYPE_KIND_UNSIGNED:
        return (struct exact_value){values_integer(side, index)};
    default:
        return (struct exact_value){values_part(side, index, 0), values_part(side, index, 1)};
    }
}

/* Returns the square of the gap, if that is finite. */
static long double add_pair(long double here, long double there, struct difference_sums *sums)
{
    if (isfinite(here))
        sums->here_squares += here * here;
    if (isfinite(here) && isfinite(there))
        return (here - there) * (here - there);
    if (isnan(here) || isnan(there))
        sums->lone_nan |= !isnan(here) || !isnan(there);
    else
        sums->lone_infinity |= here != there;
    return 0;
}

static void add_exactly(const struct values *sides, struct difference_sums *sums)
{
    long double most = 0;
    for (size_t i = 0; i < sides->count; i++) {
        struct exact_value here = element_of(&sides[0], i), there = element_of(&sides[1], i);
        long double square = add_pair(here.real, there.real, sums);
        square += add_pair(here.imaginary, there.imaginary, sums);
        sums->gap_squares += square;
        most = square > most ? square : most;
    }
    sums->gap_most = fmaxl(sums->gap_most, sqrtl(most));
}

static bool squares_are_sound(double most, double squares)
{
    return squares < DBL_MAX && (most > 0x1p-400 || most == 0);
}

static void add_block(const struct reducers *reducers, struct values *sides,
                      struct difference_sums *sums)
{
    const double *here = fits_double(&sides[0]) ? values_numbers(&sides[0]) : NULL;
    const double *there = fits_double(&sides[1]) ? values_numbers(&sides[1]) : NULL;
    struct block_distance block = {0};
    if (here && there)
        reducers->distance(here, there, sides->count, &block);
    if (!here || !there || !squares_are_sound(block.here_most, block.here_squares) ||
        !squares_are_sound(block.gap_most, block.gap_squares)) {
        add_exactly(sides, sums);
        return;
    }
    sums->here_squares += block.here_squares;
    sums->gap_squares += block.gap_squares;
    if (block.gap_most > sums->gap_most)
        sums->gap_most = block.gap_most;
}

static struct difference conclude(const struct difference_sums *sums)
{
    if (sums->lone_nan)
        return (struct difference){.measured = true, .max_abs = NAN, .rel_l2 = NAN};
    if (sums->lone_infinity)
        return (struct difference){.measured = true, .max_abs = INFINITY, .rel_l2 = INFINITY};
    if (sums->gap_most == 0)
        return (struct difference){.same = true, .measured = true};
    return (struct difference){.measured = true,
                               .max_abs = (double)sums->gap_most,
                               .rel_l2 = (double)sqrtl(sums->gap_squares / sums->here_squares)};
}

enum status difference_compute(const struct read_plan *here, const struct read_plan *there,
                               const struct read_context *context, struct difference *difference,
                               struct error *err)
{
    assert(shape_elements(here->result.shape) == shape_elements(there->result.shape));
    struct values sides[2];
    struct difference_sums sums = {0};
    bool same = !here->result.bytes;
    TRY(begin_both(sides, here, there, context, err));
    if (here->result.dtype == there->result.dtype)
        TRY(compare_bytes(sides, &same, err));
    *difference = (struct difference){.same = same, .measured = same};
    if (same || here->result.dtype->bits < 8 || there->result.dtype->bits < 8)
        return STATUS_OK;
    TRY(begin_both(sides, here, there, context, err));
    TRY(next_of_both(sides, err));
    while (sides->count) {
        add_block(kernels_reducers(context->kernels), sides, &sums);
        TRY(next_of_both(sides, err));
    }
    *difference = conclude(&sums);
    return STATUS_OK;
}
