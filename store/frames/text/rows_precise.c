/* Parses rows as Python and the importers write them: fields with one space between, and numbers
 * with up to 19 digits, of which each has its own count of decimals. */
#include "store/frames/text/rows_precise.h"

#ifdef __x86_64__
#include "store/frames/text/digit_vectors.h"

/* A number is read from the two vectors that end at its last byte and at the one before. */
enum { WHOLE_VECTOR = 32, LONGEST = 25, LOOK_BEHIND = WHOLE_VECTOR + 1 };
_Static_assert(ROWS_PADDING >= (int)WHOLE_VECTOR, "a field's text is a vector");

static bool suits(const struct rows_request *request, const struct row_table *table)
{
    bool varies = false;
    for (size_t i = 0; i < request->shape->count; i++) {
        const union decimal_form *form = &table->columns[i].form;
        enum row_field_kind kind = request->shape->fields[i].kind;
        bool is_real = row_field_is_real(kind);
        if (form->prefix || form->width || form->gap != (i > 0))
            return false;
        if (kind == ROW_FIELD_WORD
                ? form->style != STYLE_WORD
                : form->digits != 1 || form->high || form->style != (is_real ? STYLE_POINT : 0))
            return false;
        varies |= is_real && table->columns[i].forms;
    }
    return varies;
}

AVX2 static inline __m256i load(const char *at)
{
    return _mm256_loadu_si256((const __m256i *)at);
}

/* All ones in the last `count` bytes. */
AVX2 static inline __m256i last_bytes(size_t count)
{
    static const int64_t ONES[8] = {0, 0, 0, 0, -1, -1, -1, -1};
    return load((const char *)ONES + count);
}

/* Of the `count` digits that end at `end`, the last `decimals` come after a point. A value that may
 * not fit gives 0. */
AVX2 static inline uint64_t read_digits(const char *end, size_t count, size_t decimals)
{
    __m256i text = _mm256_blendv_epi8(load(end - WHOLE_VECTOR - 1), load(end - WHOLE_VECTOR),
                                      last_bytes(decimals));
    __m256i digits = text & last_bytes(count) & _mm256_set1_epi8(15);
    __m256i twos = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(0x010A));
    __m256i fours = _mm256_madd_epi16(twos, _mm256_set1_epi32(0x00010064));
    __m256i eights =
        _mm256_madd_epi16(_mm256_packus_epi32(fours, fours), _mm256_set1_epi32(0x00012710));
    uint64_t top = (uint32_t)_mm256_extract_epi32(eights, 1);
    uint64_t rest = (uint64_t)_mm256_extract_epi64(eights, 2);
    return top > 921 ? 0 : (top * 100000000 + (uint32_t)rest) * 100000000 + (rest >> 32);
}

/* The field has `size` bytes, of which `others` has a bit for each that is no digit. */
AVX2 static inline bool take_number(const char *start, size_t size, uint32_t others,
                                    enum row_field_kind kind, struct row_table_column *column,
                                    size_t row)
{
    size_t negative = *start == '-', point = _tzcnt_u32(others >> negative) + negative;
    size_t whole = point - negative, decimals = size - point - 1;
    uint64_t number;
    if (!whole || (start[negative] == '0' && whole > 1))
        return false;
    if (!column->form.style) {
        if (point != size || (negative && kind == ROW_FIELD_UNSIGNED))
            return false;
        number = read_digits(start + size, whole, whole);
        decimals = 0;
    } else {
        if (start[point] != '.' || _tzcnt_u32(others >> point >> 1) != decimals)
            return false;
        number = read_digits(start + size, whole + decimals, decimals);
    }
    /* Of zeros, only a short one without a sign is sure to be no overflow, and to keep its form. */
    if (!number && (negative || size > 16))
        return false;
    column->values[row] = (int64_t)((number ^ -negative) + negative);
    if (!column->forms)
        return decimals == (size_t)column->form.decimals;
    column->forms[row] = column->form;
    column->forms[row].decimals = (int16_t)decimals;
    return true;
}

/* Returns the row's end, or NULL. */
AVX2 static inline const char *take_row(const struct rows_request *request, struct row_table *table,
                                        const char *at)
{
    size_t count = request->shape->count, row = table->rows;
    for (size_t i = 0; i < count; i++) {
        struct row_table_column *column = &table->columns[i];
        enum row_field_kind kind = request->shape->fields[i].kind;
        __m256i text = load(at);
        size_t size = _tzcnt_u32(
            (uint32_t)_mm256_movemask_epi8(_mm256_cmpgt_epi8(_mm256_set1_epi8('!'), text)));
        __m256i shifted = _mm256_sub_epi8(text, _mm256_set1_epi8((char)('0' + 128)));
        uint32_t others =
            (uint32_t)_mm256_movemask_epi8(_mm256_cmpgt_epi8(shifted, _mm256_set1_epi8(-128 + 9)));
        if (size - 1 >= LONGEST - 1 || at[size] != (i + 1 < count ? ' ' : '\n'))
            return NULL;
        if (kind == ROW_FIELD_WORD) {
            column->values[row] = dictionary_add(request->words, (struct view){at, size});
            if (column->forms)
                column->forms[row] = column->form;
        } else if (!take_number(at, size, others, kind, column, row)) {
            return NULL;
        }
        at += size + 1;
    }
    table->columns[count].values[row] = dictionary_add(request->words, view_of("\n"));
    return at;
}

AVX2 static size_t take_rows(const struct rows_request *request, struct row_table *table,
                             struct view text, size_t limit)
{
    const char *start = text.data;
    for (const char *end;
         limit && start < text.data + text.size && (end = take_row(request, table, start));
         limit--, start = end)
        table->rows++;
    for (size_t i = 0; i < request->shape->count; i++)
        if (table->columns[i].forms)
            table->columns[i].form = table->columns[i].forms[table->rows - 1];
    return (size_t)(start - text.data);
}

size_t rows_take_precise(const struct rows_request *request, struct row_table *table,
                         struct view text, size_t limit)
{
    if (!table->rows || text.data - request->text.data < LOOK_BEHIND || !suits(request, table) ||
        !has_vectors())
        return 0;
    return take_rows(request, table, text, limit);
}

#else

size_t rows_take_precise(const struct rows_request *request, struct row_table *table,
                         struct view text, size_t limit)
{
    (void)request, (void)table, (void)text, (void)limit;
    return 0;
}

#endif
