/* Sums a key's numbers in two passes, as NumPy does, and counts each of its texts. */
#include "store/frames/select/key_summary.h"

#include <math.h>
#include <stdlib.h>

enum { BYTES_PER_TEXT = 40 }; /* its count and its share of the dictionary's tables */

struct text_counts {
    struct dictionary words;
    struct bytes counts; /* a uint64_t for each word */
};

void key_summary_close(struct key_summary *summary)
{
    if (summary->texts) {
        dictionary_close(&summary->texts->words);
        bytes_close(&summary->texts->counts);
        free(summary->texts);
    }
    summary->texts = NULL;
    summary->text_bytes = 0;
}

void key_summary_forget_texts(struct key_summary *summary)
{
    key_summary_close(summary);
    summary->forgets_texts = true;
}

static size_t count_distinct(const struct text_counts *texts)
{
    return texts->counts.size / sizeof(uint64_t);
}

static uint64_t *counts_of(const struct text_counts *texts)
{
    return (uint64_t *)texts->counts.data;
}

static enum status count_text(struct key_summary *summary, struct view text, struct error *err)
{
    if (!summary->texts && !(summary->texts = calloc(1, sizeof *summary->texts)))
        return error_no_memory(err);
    struct text_counts *texts = summary->texts;
    uint32_t number = dictionary_add(&texts->words, text);
    if (number == count_distinct(texts)) {
        bytes_put_u64(&texts->counts, 0);
        summary->text_bytes += text.size + BYTES_PER_TEXT;
        TRY(bytes_status(&texts->counts, err));
    }
    counts_of(texts)[number]++;
    return STATUS_OK;
}

static void add_numbers(struct key_summary *summary, const double *numbers, uint64_t mask)
{
    double min = summary->numbers ? summary->min : INFINITY;
    double max = summary->numbers ? summary->max : -INFINITY;
    double sum = 0; /* of this group alone, which keeps the rounding error small */
    uint64_t finite = 0, all = (uint64_t)__builtin_popcountll(mask);
    for (; mask; mask &= mask - 1) {
        double number = numbers[__builtin_ctzll(mask)];
        if (!isfinite(number))
            continue;
        min = number < min ? number : min;
        max = number > max ? number : max;
        sum += number;
        finite++;
    }
    summary->min = min;
    summary->max = max;
    summary->sum += sum;
    summary->numbers += finite;
    summary->count += finite;
    summary->not_finite += all - finite;
}

enum status key_summary_add(struct key_summary *summary, const struct frame_key *key,
                            const struct column_group *group, const struct frame_key_values *values,
                            uint64_t mask, struct error *err)
{
    char buffer[FORMULA_SIZE];
    uint64_t texts = mask & (values->texts | values->bools);
    if (frame_key_type(key) == KEY_IS_FLAG)
        summary->count += (uint64_t)__builtin_popcountll(mask & values->others);
    add_numbers(summary, values->number, mask & values->numbers);
    summary->count += (uint64_t)__builtin_popcountll(texts);
    if (!texts || summary->forgets_texts)
        return STATUS_OK;
    for (; texts; texts &= texts - 1) {
        size_t frame = __builtin_ctzll(texts);
        TRY(count_text(summary, frame_key_spell(key, group, values, frame, buffer), err));
    }
    return dictionary_status(&summary->texts->words, err);
}

/* The bins of numpy.histogram(). Each holds its lower edge, and the last its upper one too. */
struct bins {
    double low, high, width;
};

static struct bins bins_of(const struct key_summary *summary)
{
    double margin = summary->min == summary->max ? 0.5 : 0;
    double low = summary->min - margin, high = summary->max + margin;
    return (struct bins){low, high, high / SUMMARY_BINS - low / SUMMARY_BINS};
}

/* This and the next work in halves, since the range may be more than a double holds. */
static double edge_of(struct bins bins, int bin)
{
    return bin == SUMMARY_BINS ? bins.high : 2 * (bins.low / 2 + bin * (bins.width / 2));
}

static int bin_of(struct bins bins, double number)
{
    double guess = (number / 2 - bins.low / 2) / (bins.width / 2);
    int bin = guess < SUMMARY_BINS ? (int)guess : SUMMARY_BINS - 1;
    /* The guess is rounded, and the edges decide. */
    while (bin > 0 && number < edge_of(bins, bin))
        bin--;
    while (bin < SUMMARY_BINS - 1 && number >= edge_of(bins, bin + 1))
        bin++;
    return bin;
}

static double rough_mean(const struct key_summary *summary)
{
    return fmin(fmax(summary->sum / (double)summary->numbers, summary->min), summary->max);
}

void key_summary_spread(struct key_summary *summary, const struct frame_key_values *values,
                        uint64_t mask)
{
    if (!(mask &= values->numbers) || !summary->numbers)
        return;
    struct bins bins = bins_of(summary);
    double mean = rough_mean(summary), deviations = 0, squares = 0;
    for (; mask; mask &= mask - 1) {
        double number = values->number[__builtin_ctzll(mask)];
        if (!isfinite(number))
            continue;
        deviations += number - mean;
        squares += (number - mean) * (number - mean);
        summary->bins[bin_of(bins, number)]++;
    }
    summary->deviations += deviations;
    summary->squares += squares;
}

static void write_numbers(const struct key_summary *summary, struct bulk_json *json)
{
    double count = (double)summary->numbers, correction = summary->deviations / count;
    double variance = summary->squares / count - correction * correction;
    bulk_json_double(json, "min", summary->min);
    bulk_json_double(json, "max", summary->max);
    bulk_json_double(json, "mean", rough_mean(summary) + correction);
    bulk_json_double(json, "std", variance < 0 ? 0 : sqrt(variance));
    bulk_json_object(json, "histogram");
    bulk_json_array(json, "edges");
    for (int bin = 0; bin <= SUMMARY_BINS; bin++)
        bulk_json_double(json, NULL, edge_of(bins_of(summary), bin));
    bulk_json_array_end(json);
    bulk_json_array(json, "counts");
    for (int bin = 0; bin < SUMMARY_BINS; bin++)
        bulk_json_u64(json, NULL, summary->bins[bin]);
    bulk_json_array_end(json);
    bulk_json_object_end(json);
}

/* Ties go by the texts' bytes. */
static bool is_more_common(const struct text_counts *texts, size_t a, size_t b)
{
    const uint64_t *counts = counts_of(texts);
    if (counts[a] != counts[b])
        return counts[a] > counts[b];
    return view_compare(dictionary_get(&texts->words, a), dictionary_get(&texts->words, b)) < 0;
}

static void write_texts(const struct text_counts *texts, struct bulk_json *json)
{
    size_t best[SUMMARY_MOST_VALUES + 1], kept = 0;
    for (size_t number = 0; number < count_distinct(texts); number++) {
        size_t at = kept;
        for (; at && is_more_common(texts, number, best[at - 1]); at--)
            best[at] = best[at - 1];
        best[at] = number;
        kept += kept < SUMMARY_MOST_VALUES;
    }
    bulk_json_u64(json, "distinct", count_distinct(texts));
    bulk_json_object(json, "values");
    for (size_t i = 0; i < kept; i++) {
        bulk_json_key(json, dictionary_get(&texts->words, best[i]));
        bulk_json_u64(json, NULL, counts_of(texts)[best[i]]);
    }
    bulk_json_object_end(json);
}

void key_summary_write(const struct key_summary *summary, struct bulk_json *json)
{
    bulk_json_object(json, NULL);
    bulk_json_u64(json, "count", summary->count);
    if (summary->not_finite)
        bulk_json_u64(json, "not_finite", summary->not_finite);
    if (summary->numbers)
        write_numbers(summary, json);
    if (summary->texts) {
        write_texts(summary->texts, json);
    } else if (summary->forgets_texts && summary->count > summary->numbers) {
        bulk_json_null(json, "distinct");
        bulk_json_null(json, "values");
    }
    bulk_json_object_end(json);
}
