/* Parses rows of fixed-width fields with AVX2, by a plan made from the row above them. */
#include "store/frames/text/rows_aligned.h"

#ifdef __x86_64__
#include "store/frames/text/digit_vectors.h"

/* Rows are taken a column at a time, in batches that grow, since the work done on the other
 * columns past a row that does not fit is lost. */
enum { MAX_COLUMNS = 32, FIRST_BATCH = 16, MAX_BATCH = 256 };

/* How to read one column. A number is, from the left: a margin of spaces; a window that holds
 * more spaces, the sign, the point and some digits; and, if it is long, a tail of 16 decimals. */
struct aligned_field {
    size_t start; /* in the row */
    size_t size;
    bool is_number; /* anything else must repeat the model's bytes */
    bool is_unsigned;
    bool has_tail;
    size_t margin;
    size_t window;
    ptrdiff_t point; /* in the window; negative if there is none */
    /* Places in the window, once it is moved to the right of a vector and its point taken out. */
    int units;
    int spaces_end; /* before this there are only spaces */
    int ink_start;  /* from this on there are none */
};

/* False if a number's column is too wide for the vectors. */
static bool plan_number(struct aligned_field *plan, const union decimal_form *form, size_t lead)
{
    size_t point = form->style & STYLE_POINT, decimals = (size_t)form->decimals;
    plan->has_tail = decimals >= VECTOR;
    size_t tail = plan->has_tail ? VECTOR : 0, head = plan->size - tail;
    plan->window = head < VECTOR ? head : VECTOR;
    plan->margin = head - plan->window;
    decimals -= tail;
    if (plan->margin > VECTOR || decimals + point >= plan->window)
        return false;
    plan->point = point ? (ptrdiff_t)(plan->window - decimals - 1) : -1;
    plan->units = VECTOR - 1 - (int)decimals;
    /* Only the first field can do without a space before it. */
    int gap = form->gap || !plan->start ? form->gap : 1;
    plan->spaces_end = VECTOR - (int)(head - point) + gap;
    bool padded = (size_t)form->width == lead + plan->size;
    plan->ink_start = padded ? plan->units : plan->spaces_end;
    return plan->ink_start >= (int)point; /* or else the number reaches into the margin */
}

static bool plan_columns(const struct row_table *table, const struct row_shape *shape,
                         const size_t *ends, struct aligned_field *plans)
{
    size_t lead = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        const union decimal_form *form = &table->columns[i].form;
        size_t start = i ? ends[i - 1] : 0;
        struct aligned_field *plan = &plans[i];
        *plan = (struct aligned_field){.start = start, .size = ends[i] - start};
        plan->is_number = !(form->style & (STYLE_WORD | STYLE_ABSENT));
        if (form->prefix)
            return false;
        if (plan->is_number) {
            plan->is_unsigned = shape->fields[i].kind == ROW_FIELD_UNSIGNED;
            if (form->style & ~STYLE_POINT || form->digits != 1 || form->high ||
                !plan_number(plan, form, lead))
                return false;
        }
        lead = form_lead(form, plan->size);
    }
    return true;
}

AVX2 static inline __m256i load_pair(const char *first, const char *second)
{
    return _mm256_loadu2_m128i((const __m128i *)second, (const __m128i *)first);
}

AVX2 static inline __m256i digit_values(__m256i text)
{
    return _mm256_sub_epi8(text, _mm256_set1_epi8('0'));
}

/* head * 10^16 + tail, where a head of more than 921 might pass 2^63 and is marked in `bad`. */
AVX2 static inline __m256i join_tail(__m256i head, __m256i tail_text, __m256i *bad)
{
    const __m256i scale = _mm256_set1_epi64x(10000000000000000);
    __m256i tail = digit_values(tail_text);
    *bad |= ~are_digits(tail) | _mm256_cmpgt_epi64(head, _mm256_set1_epi64x(921));
    __m256i upper = _mm256_slli_epi64(_mm256_mul_epu32(head, _mm256_srli_epi64(scale, 32)), 32);
    return _mm256_add_epi64(_mm256_add_epi64(upper, _mm256_mul_epu32(head, scale)),
                            add_digits(tail));
}

/* Reads two rows at a time, and returns how many fit. It is inlined so that `is_wide`, which
 * turns on the margin and the tail, is a constant. */
AVX2 static inline __attribute__((always_inline)) size_t
take_numbers(const struct aligned_field *plan, const char *at, size_t stride, size_t count,
             int64_t *values, bool is_wide)
{
    bool has_point = plan->point >= 0, has_tail = plan->has_tail;
    size_t margin = plan->margin, tail_at = plan->margin + plan->window;
    __m256i order = _mm256_add_epi8(places(), _mm256_set1_epi8((char)(plan->window - VECTOR)));
    if (has_point)
        order = _mm256_add_epi8(order, before(plan->units + 1));
    const __m256i filler =
        before(VECTOR - (ptrdiff_t)plan->window + has_point) & _mm256_set1_epi8(' ');
    const __m256i must_be_point = before(plan->point + 1) & ~before(plan->point);
    const __m256i must_be_space = before(plan->spaces_end), may_be_space = before(plan->ink_start);
    const __m256i before_units = before(plan->units), in_margin = before((ptrdiff_t)margin);
    const __m256i may_be_minus = plan->is_unsigned ? before(0) : before_units;
    const __m256i zero = _mm256_setzero_si256();

    for (size_t row = 0; row < count; row += 2, at += 2 * stride) {
        const char *next = row + 1 < count ? at + stride : at;
        __m256i raw = load_pair(at + margin, next + margin);
        __m256i text = _mm256_shuffle_epi8(raw, order) | filler, digits = digit_values(text);
        __m256i digit = are_digits(digits), space = equal(text, ' '), minus = equal(text, '-');
        __m256i after_ink = _mm256_slli_si256(~space, 1), after_digit = _mm256_slli_si256(digit, 1);
        __m256i leading = ((space & may_be_space) | (minus & may_be_minus)) & ~after_ink;
        __m256i bad = ~(digit | leading) | (must_be_space & ~space) |
                      (must_be_point & ~equal(raw, '.')) |
                      (equal(text, '0') & before_units & ~after_digit);
        __m256i number = add_digits(digits & digit);
        if (is_wide)
            bad |= in_margin & ~equal(load_pair(at, next), ' ');
        if (is_wide && has_tail)
            number = join_tail(number, load_pair(at + tail_at, next + tail_at), &bad);

        __m256i negative = ~_mm256_cmpeq_epi64(minus | _mm256_shuffle_epi32(minus, 0x4E), zero);
        bad |= negative & _mm256_cmpeq_epi64(number, zero);
        number = _mm256_permute4x64_epi64(_mm256_sub_epi64(number ^ negative, negative), 0x08);
        uint32_t faults = (uint32_t)_mm256_movemask_epi8(bad);
        if (faults || next == at) {
            values[row] = _mm256_extract_epi64(number, 0);
            return row + !(faults & 0xFFFF);
        }
        _mm_storeu_si128((__m128i *)&values[row], _mm256_castsi256_si128(number));
    }
    return count;
}

static size_t take_repeats(const char *at, size_t size, size_t stride, size_t count,
                           int64_t *values)
{
    const char *model = at - stride;
    int64_t value = values[-1];
    size_t row = 0;
    if (size == 1)
        for (char only = *model; row < count && *at == only; at += stride)
            values[row++] = value;
    else
        for (; row < count && !memcmp(at, model, size); at += stride)
            values[row++] = value;
    return row;
}

AVX2 static size_t take_column(const struct aligned_field *plan, const char *row, size_t stride,
                               size_t count, int64_t *values)
{
    const char *at = row + plan->start;
    if (!plan->is_number)
        return take_repeats(at, plan->size, stride, count, values);
    if (plan->margin || plan->has_tail)
        return take_numbers(plan, at, stride, count, values, true);
    return take_numbers(plan, at, stride, count, values, false);
}

size_t rows_take_aligned(struct row_table *table, const struct row_shape *shape, const size_t *ends,
                         const char *model, size_t limit)
{
    struct aligned_field plans[MAX_COLUMNS];
    size_t stride = ends[table->column_count - 1], taken = 0;
    if (limit < 2 || model[2 * stride - 1] != '\n' || model[3 * stride - 1] != '\n' ||
        table->column_count > MAX_COLUMNS || table->inexact || !has_vectors() ||
        !plan_columns(table, shape, ends, plans))
        return 0;

    for (size_t batch = FIRST_BATCH; taken < limit; batch = batch < MAX_BATCH ? 4 * batch : batch) {
        size_t wanted = limit - taken < batch ? limit - taken : batch, count = wanted;
        /* The line ending goes first, as it is the cheapest to find out of place. */
        for (size_t i = table->column_count; i-- > 0;)
            count = take_column(&plans[i], model + (taken + 1) * stride, stride, count,
                                table->columns[i].values + table->rows);
        row_table_extend_forms(table, count);
        taken += count;
        if (count < wanted)
            break;
    }
    return taken;
}

#else

size_t rows_take_aligned(struct row_table *table, const struct row_shape *shape, const size_t *ends,
                         const char *model, size_t limit)
{
    (void)table, (void)shape, (void)ends, (void)model, (void)limit;
    return 0;
}

#endif
