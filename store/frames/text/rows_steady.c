/* Parses rows whose fields keep their forms, a batch of rows at a time, in three steps:
 *
 *     cut_row()        finds each field, and lines a number's digits up in a cell of 16 bytes
 *     convert_cells()  checks and converts the cells, two at a time
 *     keep_row()       puts the values of a sound row into the table
 */
#include "store/frames/text/rows_steady.h"

#ifdef __x86_64__
#include "store/frames/text/digit_vectors.h"

#define INLINED AVX2 static inline __attribute__((always_inline))

enum { MAX_FIELDS = 32, MAX_CELLS = 512, MAX_BATCH = 64, ENDS_AT_ONCE = 3 };
_Static_assert(ROWS_PADDING >= 4 * VECTOR, "find_ends() may start at the last newline");

enum run_kind { RUN_WORD, RUN_PADDED, RUN_SPACED, RUN_TRIMMED };

/* Neighbouring columns of one form, such as x, y and z. */
struct run {
    enum run_kind kind;
    bool is_unsigned;
    union decimal_form form;
    size_t gap;   /* the fewest spaces: only the first field can do without one */
    size_t first; /* column */
    size_t count;
    size_t cells; /* where they start, row by row, with room to make an even number */
    __m128i order;
};

/* A cell has a number's text without the point, and each byte XOR a space. The last decimal is in
 * its last byte. */
union cell {
    __m128i digits;
    struct view word;
};

struct batch {
    struct run runs[MAX_FIELDS];
    size_t run_count;
    struct view endings[MAX_BATCH];
    union cell cells[MAX_CELLS + MAX_FIELDS];
    int64_t values[MAX_CELLS + MAX_FIELDS];
};

/* For a number whose point is at byte 0. Bytes before the text get negative places, which a shuffle
 * fills with zeros. */
INLINED __m128i order_of(int decimals)
{
    __m128i order =
        _mm_add_epi8(_mm256_castsi256_si128(places()), _mm_set1_epi8((char)(decimals - VECTOR)));
    return _mm_sub_epi8(order, _mm_cmpgt_epi8(order, _mm_set1_epi8(-1)));
}

INLINED bool plan_run(const union decimal_form *form, enum row_field_kind field, size_t column,
                      struct run *run)
{
    *run = (struct run){RUN_WORD, field == ROW_FIELD_UNSIGNED,
                        *form,    form->gap ? (size_t)form->gap : column > 0,
                        column,   1};
    if (form->prefix || form->gap >= VECTOR || (!form->width && run->gap != (size_t)form->gap))
        return false;
    if (field == ROW_FIELD_WORD)
        return form->style == STYLE_WORD;
    run->kind = form->width ? RUN_PADDED : form->style & STYLE_TRIMMED ? RUN_TRIMMED : RUN_SPACED;
    run->order = order_of(form->decimals);
    int style = form->width ? form->style : form->style & ~STYLE_TRIMMED;
    return form->digits == 1 && !form->high && form->decimals < VECTOR - 1 &&
           (!form->style || (style == STYLE_POINT && row_field_is_real(field)));
}

/* Returns the most rows in a batch, or 0 if some column has no fast way. */
INLINED size_t plan_batch(const struct row_shape *shape, const struct row_table *table,
                          struct batch *batch)
{
    size_t rows = MAX_CELLS / shape->count < MAX_BATCH ? MAX_CELLS / shape->count : MAX_BATCH;
    batch->run_count = 0;
    for (size_t i = 0; i < shape->count; i++) {
        const struct row_table_column *column = &table->columns[i];
        struct run *run = &batch->runs[batch->run_count];
        if (i > 1 && row_field_is_real(shape->fields[i].kind) &&
            row_field_is_real(shape->fields[i - 1].kind) &&
            form_equals(&column->form, &column[-1].form)) {
            run[-1].count++;
            continue;
        }
        if (!plan_run(&column->form, shape->fields[i].kind, i, run))
            return 0;
        run->cells = i * rows + batch->run_count++;
    }
    return rows;
}

/* These are loaded, since GCC would build each anew for every field. */
static const struct {
    char spaces[VECTOR], minuses[VECTOR], points[VECTOR], zeros[VECTOR];
    char past_end[2 * VECTOR];
} BYTES = {"                ", "----------------", "................", "0000000000000000",
           "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\377\377\377\377\377\377\377\377\377\377\377\377\377"
           "\377\377\377"};

INLINED __m128i load(const char *at)
{
    __asm__("" : "+r"(at));
    return _mm_loadu_si128((const __m128i *)at);
}

/* 32 if there is none. */
INLINED size_t first_of(__m128i bytes)
{
    return _tzcnt_u32((unsigned)_mm_movemask_epi8(bytes));
}

INLINED size_t count_spaces(const char *at)
{
    return _tzcnt_u32(~(unsigned)_mm_movemask_epi8(_mm_cmpeq_epi8(load(at), load(BYTES.spaces))));
}

/* Each cut_ function returns where the last of its fields ends, or NULL if one has another form. */
INLINED const char *cut_word(const struct run *run, const char *at, size_t *lead, union cell *cell)
{
    size_t spaces = run->gap || run->form.width ? count_spaces(at) : 0;
    const char *start = at + spaces;
    size_t size = first_of(
        _mm_cmpeq_epi8(_mm_subs_epu8(load(start), load(BYTES.spaces)), _mm_setzero_si128()));
    if (!size || size >= VECTOR || spaces < run->gap ||
        spaces != form_spaces(&run->form, *lead + size))
        return NULL;
    cell->word = (struct view){start, size};
    *lead = spaces + size;
    return start + size;
}

INLINED __m128i order_at(const struct run *run, size_t point)
{
    return _mm_add_epi8(run->order, _mm_set1_epi8((char)point));
}

INLINED __m128i line_up(__m128i text, __m128i order)
{
    return _mm_shuffle_epi8(text ^ load(BYTES.spaces), order);
}

/* A field is a margin of spaces, and then at most a vector. */
INLINED const char *cut_padded(const struct run *run, const char *at, size_t size, size_t count,
                               union cell *cells)
{
    size_t has_point = run->form.style & STYLE_POINT,
           point = size - (size_t)run->form.decimals - has_point;
    size_t margin = size > VECTOR ? size - VECTOR : 0,
           spaces = margin > run->gap ? margin : run->gap;
    __m128i order = order_at(run, point - margin);
    for (size_t i = 0; i < count; i++, at += size) {
        if ((spaces == 1 ? *at != ' ' : count_spaces(at) < spaces) ||
            (has_point && at[point] != '.'))
            return NULL;
        cells[i].digits = line_up(load(at + margin), order);
    }
    return at;
}

/* A word before the first field counts towards its width. */
INLINED const char *cut_padded_run(const struct run *run, const char *at, const char *limit,
                                   size_t lead, union cell *cells)
{
    size_t width = (size_t)run->form.width;
    if (width <= lead + (size_t)run->form.decimals + (run->form.style & STYLE_POINT) ||
        run->count * width - lead >= (size_t)(limit - at) ||
        !(at = cut_padded(run, at, width - lead, 1, cells)))
        return NULL;
    return cut_padded(run, at, width, run->count - 1, cells + 1);
}

/* A bit for each of 64 bytes, which is set if it is below all that a number has. */
INLINED uint64_t find_ends(const char *at)
{
    __m256i lowest = _mm256_broadcastsi128_si256(load(BYTES.minuses));
    const __m256i *text = (const __m256i *)at;
    uint32_t low =
        (uint32_t)_mm256_movemask_epi8(_mm256_cmpgt_epi8(lowest, _mm256_loadu_si256(text)));
    uint32_t high =
        (uint32_t)_mm256_movemask_epi8(_mm256_cmpgt_epi8(lowest, _mm256_loadu_si256(text + 1)));
    return low | (uint64_t)high << 32;
}

INLINED const char *cut_spaced(const struct run *run, bool is_trimmed, const char *at,
                               union cell *cells)
{
    size_t decimals = (size_t)run->form.decimals, has_point = run->form.style & STYLE_POINT;
    size_t gap = run->gap, count = run->count, known = 0;
    const char *base = NULL;
    uint64_t ends = 0;
    for (size_t i = 0; i < count; i++, known--, ends &= ends - 1) {
        if (gap == 1 ? *at != ' ' : count_spaces(at) != gap)
            return NULL;
        at += gap;
        __m128i text = load(at);
        /* Finding each end from the one before would be one long chain of waits. */
        if (!known) {
            ends = find_ends(base = at);
            known = gap == 1 ? ENDS_AT_ONCE : 1;
        }
        size_t size = (size_t)(base - at) + _tzcnt_u64(ends);
        size_t point = is_trimmed ? first_of(_mm_cmpeq_epi8(text, load(BYTES.points)))
                                  : size - decimals - has_point;
        if (point - 1 >= VECTOR - 1 - decimals)
            return NULL;
        if (is_trimmed) {
            size_t later = size - point - 2; /* decimals after the first */
            if (later >= decimals || (at[size - 1] == '0' && later))
                return NULL;
            text = _mm_blendv_epi8(text, load(BYTES.zeros), load(BYTES.past_end + VECTOR - size));
        } else if (has_point && at[point] != '.') {
            return NULL;
        }
        cells[i].digits = line_up(text, order_at(run, point));
        at += size;
    }
    return at;
}

/* Returns the start of the next row. Past a row whose cells are faulty, that means nothing. */
INLINED const char *cut_row(struct batch *batch, size_t row, const char *at, const char *limit)
{
    size_t lead = 0;
    for (const struct run *run = batch->runs; run < batch->runs + batch->run_count; run++) {
        union cell *cells = &batch->cells[run->cells + row * run->count];
        if (run->kind == RUN_WORD)
            at = cut_word(run, at, &lead, cells);
        else if (run->kind == RUN_PADDED)
            at = cut_padded_run(run, at, limit, lead, cells);
        else
            at = run->kind == RUN_TRIMMED ? cut_spaced(run, true, at, cells)
                                          : cut_spaced(run, false, at, cells);
        if (!at)
            return NULL;
        lead = run->kind == RUN_WORD ? lead : 0;
    }
    const char *end = at;
    while (*end != '\n')
        if (!is_blank(*end++))
            return NULL;
    batch->endings[row] = (struct view){at, (size_t)(end + 1 - at)};
    return end + 1;
}

/* Returns how many of the cells are sound. Kept apart so that its constants stay in registers. */
AVX2 static __attribute__((noinline)) size_t
convert_cells(const struct run *run, const union cell *cells, size_t count, int64_t *values)
{
    const __m256i zero = _mm256_setzero_si256(),
                  before_units = before(VECTOR - 1 - run->form.decimals);
    const __m256i may_be_minus = run->is_unsigned ? zero : before_units;
    for (size_t i = 0; i < count; i += 2) {
        __m256i text = _mm256_loadu_si256((const __m256i *)&cells[i]);
        __m256i digits = text ^ _mm256_set1_epi8('0' ^ ' '), digit = are_digits(digits);
        __m256i space = _mm256_cmpeq_epi8(text, zero), minus = equal(text, '-' ^ ' ');
        __m256i after_ink = _mm256_slli_si256(~space, 1), after_digit = _mm256_slli_si256(digit, 1);
        __m256i leading = ((space & before_units) | (minus & may_be_minus)) & ~after_ink;
        __m256i bad =
            ~(digit | leading) | (_mm256_cmpeq_epi8(digits, zero) & before_units & ~after_digit);
        __m256i number = add_digits(digits & digit);
        __m256i negative = ~_mm256_cmpeq_epi64(minus | _mm256_shuffle_epi32(minus, 0x4E), zero);
        bad |= negative & _mm256_cmpeq_epi64(number, zero);
        number = _mm256_permute4x64_epi64(_mm256_sub_epi64(number ^ negative, negative), 0x08);
        _mm_storeu_si128((__m128i *)&values[i], _mm256_castsi256_si128(number));
        uint32_t faults = (uint32_t)_mm256_movemask_epi8(bad);
        if (faults)
            return i + !(faults & 0xFFFF);
    }
    return count;
}

/* Words are numbered in the order that parsing field by field meets them. */
INLINED void keep_row(const struct batch *batch, size_t row, struct dictionary *words,
                      const struct row_table_column *column, size_t index)
{
    for (const struct run *run = batch->runs; run < batch->runs + batch->run_count; run++) {
        size_t count = run->count, cell = run->cells + row * count;
        if (run->kind == RUN_WORD)
            column++->values[index] = dictionary_add(words, batch->cells[cell].word);
        else
            for (size_t i = 0; i < count; i++)
                column++->values[index] = batch->values[cell + i];
    }
    struct view ending = batch->endings[row];
    column->values[index] = row && ending.size == 1 && batch->endings[row - 1].size == 1
                                ? column->values[index - 1]
                                : dictionary_add(words, ending);
}

/* Returns the rows that it took from `*text`, of at most `limit`. */
INLINED size_t take_batch(struct batch *batch, struct dictionary *words, struct row_table *table,
                          struct view *text, size_t limit)
{
    const char *at = text->data, *end = at + text->size;
    size_t rows = 0;
    while (rows < limit && at < end && (at = cut_row(batch, rows, at, end)))
        rows++;
    for (const struct run *run = batch->runs; run < batch->runs + batch->run_count; run++) {
        if (run->kind == RUN_WORD)
            continue;
        size_t count = rows * run->count;
        batch->cells[run->cells + count].digits = _mm_setzero_si128();
        size_t sound =
            convert_cells(run, &batch->cells[run->cells], count, &batch->values[run->cells]);
        rows = sound < count ? sound / run->count : rows;
    }
    for (size_t row = 0; row < rows; row++)
        keep_row(batch, row, words, table->columns, table->rows + row);
    row_table_extend_forms(table, rows);
    if (rows) {
        struct view last = batch->endings[rows - 1];
        *text = view_after(*text, (size_t)(last.data + last.size - text->data));
    }
    return rows;
}

AVX2 static size_t take_rows(const struct rows_request *request, struct row_table *table,
                             struct view text, size_t limit)
{
    struct batch batch;
    struct view rest = text;
    size_t most = plan_batch(request->shape, table, &batch);
    while (most && limit &&
           take_batch(&batch, request->words, table, &rest, limit < most ? limit : most) == most)
        limit -= most;
    return text.size - rest.size;
}

size_t rows_take_steady(const struct rows_request *request, struct row_table *table,
                        struct view text, size_t limit)
{
    return request->shape->count <= MAX_FIELDS && has_vectors()
               ? take_rows(request, table, text, limit)
               : 0;
}

#else

size_t rows_take_steady(const struct rows_request *request, struct row_table *table,
                        struct view text, size_t limit)
{
    (void)request, (void)table, (void)text, (void)limit;
    return 0;
}

#endif
