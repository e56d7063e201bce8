/* Statistics and histograms, a block at a time.
 *
 * Each block is summed about its own mean, so a large mean cancels nothing. The blocks are then
 * merged in long double, whose range holds the square of any double. */
#include "store/tensors/read/stats.h"

#include <float.h>
#include <math.h>

_Static_assert(LDBL_MAX_EXP >= 4 * DBL_MAX_EXP, "long double must have a wider range than double");

static const struct block_summary NOTHING = {INFINITY, -INFINITY};

struct moments {
    long double sum;
    long double origin;  /* the first block's centre */
    long double mean;    /* less `origin` */
    long double squares; /* about the mean */
};

static double clamp(double value, double least, double most)
{
    return value < least ? least : value > most ? most : value;
}

/* Moves the finite numbers to the front, and returns how many they are. */
static size_t keep_finite(double *numbers, size_t count, struct stats *stats)
{
    size_t kept = 0, nan = 0;
    for (size_t i = 0; i < count; i++) {
        double number = numbers[i];
        numbers[kept] = number;
        kept += fabs(number) <= DBL_MAX;
        nan += isnan(number) != 0;
    }
    stats->nan += nan;
    stats->inf += count - kept - nan;
    return kept;
}

static struct block_summary summarize(const struct reducers *reducers, const double *numbers,
                                      size_t count)
{
    struct block_summary summary = NOTHING;
    reducers->summary(numbers, count, &summary);
    return summary;
}

/* A power of two that brings a block to where its squares neither overflow nor vanish. */
static double scale_for(struct block_summary summary)
{
    double most = summary.max > -summary.min ? summary.max : -summary.min;
    if (most > 0x1p400)
        return 0x1p-600;
    if (most < 0x1p-400 && most != 0)
        return 0x1p600;
    return 1;
}

/* Chan's update, from `before` numbers to `count` more. */
static void merge(struct moments *all, uint64_t before, size_t count, long double centre,
                  long double offsets, long double squares)
{
    if (!before)
        all->origin = centre;
    long double shift = offsets / count, share = (long double)count / (before + count);
    long double step = centre - all->origin + shift - all->mean;
    all->squares += squares - offsets * shift + step * step * share * before;
    all->mean += step * share;
}

static void add_block(const struct reducers *reducers, double *numbers, size_t count,
                      struct stats *stats, struct moments *moments)
{
    struct block_summary summary = summarize(reducers, numbers, count);
    if (!isfinite(summary.sum)) {
        count = keep_finite(numbers, count, stats);
        summary = summarize(reducers, numbers, count);
    }
    if (!count)
        return;
    stats->min = summary.min < stats->min ? summary.min : stats->min;
    stats->max = summary.max > stats->max ? summary.max : stats->max;
    stats->zeros += summary.zeros;
    double scale = scale_for(summary);
    if (scale != 1) {
        for (size_t i = 0; i < count; i++)
            numbers[i] *= scale;
        summary = summarize(reducers, numbers, count);
    }
    struct block_spread spread = {0};
    double centre = clamp(summary.sum / (double)count, summary.min, summary.max);
    long double unit = 1 / scale;
    reducers->spread(numbers, count, centre, &spread);
    merge(moments, stats->count, count, centre * unit, spread.sum * unit,
          spread.squares * unit * unit);
    moments->sum += summary.sum * unit;
    stats->count += count;
}

static void finish(const struct moments *moments, struct stats *stats)
{
    long double squares = moments->squares > 0 ? moments->squares : 0;
    long double variance = squares / stats->count, mean = moments->origin + moments->mean;
    stats->std = (double)sqrtl(variance);
    stats->l2 = (double)sqrtl(squares + mean * mean * stats->count);
    /* Near zero the plain sum is the better one: it is exact where the values cancel exactly. */
    if (mean * mean < variance)
        mean = moments->sum / stats->count;
    stats->mean = clamp((double)mean, stats->min, stats->max);
}

enum status stats_compute(const struct read_plan *plan, const struct read_context *context,
                          struct stats *stats, struct error *err)
{
    struct values values;
    struct moments moments = {0};
    *stats = (struct stats){.min = NOTHING.min, .max = NOTHING.max};
    if (plan->result.dtype->block_elements)
        return error_set(err, STATUS_BAD_REQUEST,
                         "slabd cannot dequantise %s, so it has no statistics",
                         plan->result.dtype->name);
    if (!dtype_is_real(plan->result.dtype))
        return error_set(err, STATUS_BAD_REQUEST,
                         "%s is not read as real numbers, so it has no statistics",
                         plan->result.dtype->name);
    TRY(values_begin(&values, plan, context, err));
    TRY(values_next(&values, err));
    while (values.count) {
        add_block(kernels_reducers(context->kernels), values_numbers(&values), values.count, stats,
                  &moments);
        TRY(values_next(&values, err));
    }
    if (stats->count)
        finish(&moments, stats);
    return STATUS_OK;
}

/* The arithmetic of numpy.linspace(), on halves where the width would overflow. */
static void place_edges(const struct stats *stats, double *edges)
{
    double low = stats->count ? stats->min : 0, high = stats->count ? stats->max : 1;
    if (low == high) {
        low -= 0.5;
        high += 0.5;
    }
    double unit = isfinite(high - low) ? 1 : 2;
    double step = (high / unit - low / unit) / HISTOGRAM_BINS;
    for (int i = 0; i < HISTOGRAM_BINS; i++)
        edges[i] = clamp((i * step + low / unit) * unit, low, high);
    edges[HISTOGRAM_BINS] = high;
}

static size_t bin_by_edges(double number, const double *edges)
{
    size_t bin = 0;
    for (size_t step = HISTOGRAM_BINS / 2; step; step /= 2)
        bin += number >= edges[bin + step] ? step : 0;
    return bin;
}

/* One multiplication finds a number's place to a 65,536th of a bin. The edges are rounded, so a
 * number in a bin's first or last such part is compared with the edges instead. */
static void count_block(const double *numbers, size_t count, struct histogram *histogram)
{
    enum { PARTS = 1 << 16, COUNTERS = 4 };
    /* Several, since neighbours often share a bin and each addition would wait for the last. */
    uint32_t counters[COUNTERS][HISTOGRAM_BINS] = {0};
    const double *edges = histogram->edges;
    double low = edges[0], high = edges[HISTOGRAM_BINS];
    double density = HISTOGRAM_BINS * PARTS / (high - low);
    bool is_precise = 16 * DBL_EPSILON * fmax(fabs(low), fabs(high)) * density < 1;
    double end = is_precise ? HISTOGRAM_BINS * PARTS : 0;
    for (size_t i = 0; i < count; i++) {
        double place = (numbers[i] - low) * density;
        uint32_t part = place >= 0 && place < end ? (uint32_t)place : 0;
        bool is_clear_of_edges = (part + 1) % PARTS > 1;
        if (__builtin_expect(is_clear_of_edges, true))
            counters[i % COUNTERS][part / PARTS]++;
        else if (isfinite(numbers[i]))
            counters[i % COUNTERS][bin_by_edges(numbers[i], edges)]++;
    }
    for (size_t counter = 0; counter < COUNTERS; counter++)
        for (size_t bin = 0; bin < HISTOGRAM_BINS; bin++)
            histogram->counts[bin] += counters[counter][bin];
}

enum status stats_histogram(const struct read_plan *plan, const struct read_context *context,
                            const struct stats *stats, struct histogram *histogram,
                            struct error *err)
{
    struct values values;
    *histogram = (struct histogram){0};
    place_edges(stats, histogram->edges);
    if (!stats->count)
        return STATUS_OK;
    TRY(values_begin(&values, plan, context, err));
    TRY(values_next(&values, err));
    while (values.count) {
        count_block(values_numbers(&values), values.count, histogram);
        TRY(values_next(&values, err));
    }
    return STATUS_OK;
}
