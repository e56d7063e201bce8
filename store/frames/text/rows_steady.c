/* Parses rows a field at a time, each with one vector, as long as every field has the form of the
 * one above it. Bit N of a mask stands for byte N of the vector. */
#include "store/frames/text/rows_steady.h"

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,bmi,bmi2")))
#define INLINED AVX2 static inline __attribute__((always_inline))

enum { VECTOR = 16, MAX_FIELDS = 32 };
_Static_assert(ROWS_PADDING >= 2 * VECTOR, "a field's spaces and its text are a vector each");

/* Each has its own copy of the loop in take_numbers(). */
enum steady_kind { STEADY_WORD, STEADY_WHOLE, STEADY_FIXED, STEADY_TRIMMED };

/* Neighbouring columns of one form, such as x, y and z. */
struct steady_run {
    enum steady_kind kind;
    bool is_unsigned;
    union decimal_form form;
    const struct row_table_column *columns, *end;
};

static bool plan_column(const struct row_table_column *column, enum row_field_kind field,
                        struct steady_run *run)
{
    const union decimal_form *form = &column->form;
    bool is_real = field == ROW_FIELD_REAL || field == ROW_FIELD_ANY_REAL;
    *run = (struct steady_run){STEADY_WORD, field == ROW_FIELD_UNSIGNED, *form, column, column + 1};
    if (form->prefix || form->gap >= VECTOR)
        return false;
    if (field == ROW_FIELD_WORD)
        return form->style == STYLE_WORD;
    run->kind = !form->style                  ? STEADY_WHOLE
                : form->style & STYLE_TRIMMED ? STEADY_TRIMMED
                                              : STEADY_FIXED;
    return form->digits == 1 && !form->high && form->decimals < VECTOR - 1 &&
           (!form->style || (is_real && (form->style & ~STYLE_TRIMMED) == STYLE_POINT));
}

/* Returns how many runs there are, or 0 if some column has no fast way. */
static size_t plan_runs(const struct row_shape *shape, const struct row_table *table,
                        struct steady_run *runs)
{
    size_t count = 0;
    for (size_t i = 0; i < shape->count; i++) {
        const struct row_table_column *column = &table->columns[i];
        enum row_field_kind field = shape->fields[i].kind;
        if (i > 1 && (field == ROW_FIELD_REAL || field == ROW_FIELD_ANY_REAL) &&
            runs[count - 1].kind >= STEADY_FIXED && form_equals(&column->form, &column[-1].form))
            runs[count - 1].end++;
        else if (!plan_column(column, field, &runs[count++]))
            return 0;
    }
    return count;
}

INLINED __m128i load(const void *at)
{
    return _mm_loadu_si128(at);
}

INLINED unsigned mask_of(__m128i bytes)
{
    return (unsigned)_mm_movemask_epi8(bytes);
}

INLINED unsigned mask_equal(__m128i text, char c)
{
    return mask_of(_mm_cmpeq_epi8(text, _mm_set1_epi8(c)));
}

INLINED unsigned count_spaces(const char *at)
{
    return _tzcnt_u32(~mask_equal(load(at), ' '));
}

/* How far a row has been read. */
struct steady_row {
    const char *at;
    size_t index;
    size_t lead;
    unsigned fewest_spaces; /* only the first field can do without one */
};

INLINED bool take_word(const struct steady_run *run, struct dictionary *words,
                       struct steady_row *row)
{
    size_t spaces = count_spaces(row->at);
    const char *start = row->at + spaces;
    size_t size = _tzcnt_u32(mask_of(_mm_cmpgt_epi8(_mm_set1_epi8('!'), load(start))));
    if (!size || size >= VECTOR || spaces < row->fewest_spaces ||
        spaces != form_spaces(&run->form, row->lead + size) ||
        !(start[size] == ' ' || start[size] == '\n' || start[size] == '\r'))
        return false;
    run->columns->values[row->index] = dictionary_add(words, (struct view){start, size});
    row->at = start + size;
    row->lead = spaces + size;
    return true;
}

/* Moves the digits of a number whose point is at byte 0 to the end of a vector, without the point.
 * Bytes before the number get negative places, which a shuffle fills with zeros. */
INLINED __m128i order_of(int decimals)
{
    __m128i places = _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    __m128i order = _mm_add_epi8(places, _mm_set1_epi8((char)(decimals - VECTOR)));
    return _mm_sub_epi8(order, _mm_cmpgt_epi8(order, _mm_set1_epi8(-1)));
}

INLINED uint64_t add_digits(__m128i digits)
{
    __m128i twos = _mm_maddubs_epi16(digits, _mm_set1_epi16(0x010A));
    __m128i fours = _mm_madd_epi16(twos, _mm_set1_epi32(0x00010064));
    __m128i eights = _mm_madd_epi16(_mm_packus_epi32(fours, fours), _mm_set1_epi32(0x00012710));
    uint64_t halves = (uint64_t)_mm_cvtsi128_si64(eights);
    return (uint64_t)(uint32_t)halves * 100000000 + (halves >> 32);
}

/* Returns the length of the number at `start`, or 0 if it is not spelled as `kind` says. */
INLINED size_t take_number(const char *start, enum steady_kind kind, unsigned decimals,
                           __m128i order, int64_t *value)
{
    static const char KEEP[2 * VECTOR] = {15, 15, 15, 15, 15, 15, 15, 15,
                                          15, 15, 15, 15, 15, 15, 15, 15};
    __m128i text = load(start);
    unsigned ends = mask_of(_mm_cmpgt_epi8(_mm_set1_epi8('-'), text)), size = _tzcnt_u32(ends);
    __m128i is_digit = _mm_cmpgt_epi8(_mm_set1_epi8(-128 + 10),
                                      _mm_sub_epi8(text, _mm_set1_epi8((char)('0' + 128))));
    unsigned negative = *start == '-', first = negative + 1, digits = mask_of(is_digit);
    /* Adding a run's lowest bit carries to the place after the run. */
    unsigned after_whole = digits + first, point = _tzcnt_u32(after_whole);
    unsigned zeros = mask_equal(text, '0');
    if (size >= VECTOR || !((digits & ~(zeros & digits >> 1)) & first))
        return 0;
    if (kind == STEADY_WHOLE) {
        if (point != size)
            return 0;
    } else {
        if (start[point] != '.' || _tzcnt_u32(after_whole + _blsi_u32(after_whole)) != size)
            return 0;
        unsigned written = size - point - 1;
        if (kind == STEADY_FIXED ? written != decimals
                                 : written - 1 >= decimals || point + decimals >= VECTOR ||
                                       (2 * zeros & 4 * digits) >> size & 1)
            return 0;
    }
    __m128i values =
        text & is_digit & (kind == STEADY_TRIMMED ? load(KEEP + VECTOR - size) : _mm_set1_epi8(15));
    uint64_t number =
        add_digits(_mm_shuffle_epi8(values, _mm_add_epi8(order, _mm_set1_epi8((char)point))));
    *value = (int64_t)((number ^ -(uint64_t)negative) + negative);
    return number < negative ? 0 : size;
}

INLINED bool take_numbers(const struct steady_run *run, enum steady_kind kind, bool is_padded,
                          struct steady_row *row)
{
    unsigned decimals = (unsigned)run->form.decimals, gap = (unsigned)run->form.gap;
    __m128i order = order_of(run->form.decimals);
    const char *at = row->at;
    if (gap < row->fewest_spaces) {
        if (!is_padded)
            return false;
        gap = row->fewest_spaces;
    }
    const char *end = at + run->form.width - row->lead;
    const struct row_table_column *column = run->columns;
    do {
        unsigned spaces = is_padded || gap != 1 ? count_spaces(at) : *at == ' ';
        const char *start = at + (is_padded ? spaces : gap);
        size_t size = take_number(start, kind, decimals, order, &column->values[row->index]);
        if (!size || (is_padded ? spaces < gap || start + size != end : spaces != gap) ||
            (kind == STEADY_WHOLE && run->is_unsigned && *start == '-'))
            return false;
        /* Or the compiler would have the next field wait for `start + size`, which is the same. */
        __asm__("" : "+r"(end));
        at = is_padded ? end : start + size;
        end += run->form.width;
    } while (++column < run->end);
    row->at = at;
    row->lead = 0;
    return true;
}

INLINED bool take_run(const struct steady_run *run, struct dictionary *words,
                      struct steady_row *row)
{
    if (run->kind == STEADY_WORD)
        return take_word(run, words, row);
    if (run->kind == STEADY_FIXED)
        return run->form.width ? take_numbers(run, STEADY_FIXED, true, row)
                               : take_numbers(run, STEADY_FIXED, false, row);
    if (run->kind == STEADY_TRIMMED && !run->form.width)
        return take_numbers(run, STEADY_TRIMMED, false, row);
    return take_numbers(run, run->kind, run->form.width, row);
}

AVX2 static size_t take_rows(const struct steady_run *runs, size_t run_count,
                             struct dictionary *words, struct row_table *table, struct view text,
                             size_t limit)
{
    int64_t *endings = table->columns[table->column_count - 1].values;
    const char *start = text.data;
    size_t index = table->rows;
    for (limit += index; index < limit && start < text.data + text.size; index++) {
        struct steady_row row = {start, index};
        size_t taken = 0;
        for (; taken < run_count && take_run(&runs[taken], words, &row); taken++)
            row.fewest_spaces = 1;
        if (taken < run_count)
            break;
        struct view ending = {row.at, 1};
        if (*row.at != '\n') {
            while (is_blank(row.at[ending.size - 1]))
                ending.size++;
            if (row.at[ending.size - 1] != '\n')
                break;
        }
        endings[index] =
            ending.size == 1 ? dictionary_add(words, view_of("\n")) : dictionary_add(words, ending);
        start = row.at + ending.size;
    }
    row_table_extend_forms(table, index - table->rows);
    return (size_t)(start - text.data);
}

size_t rows_take_steady(const struct rows_request *request, struct row_table *table,
                        struct view text, size_t limit)
{
    struct steady_run runs[MAX_FIELDS];
    if (request->shape->count > MAX_FIELDS || !__builtin_cpu_supports("avx2") ||
        !__builtin_cpu_supports("bmi2"))
        return 0;
    size_t count = plan_runs(request->shape, table, runs);
    return count ? take_rows(runs, count, request->words, table, text, limit) : 0;
}

#else

size_t rows_take_steady(const struct rows_request *request, struct row_table *table,
                        struct view text, size_t limit)
{
    (void)request, (void)table, (void)text, (void)limit;
    return 0;
}

#endif
