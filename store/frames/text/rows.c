/* Parses rows one field at a time, and hands those that keep their forms to the faster
 * rows_aligned.c, rows_steady.c and rows_precise.c. */
#include "store/frames/text/rows.h"

#include "store/frames/text/rows_aligned.h"
#include "store/frames/text/rows_precise.h"
#include "store/frames/text/rows_steady.h"

#include <assert.h>

/* Planning for aligned rows pays for a long run, or for a short one if nothing else is fast. A way
 * that has failed is not tried again for some rows. */
enum { LONG_RUN = 64, SHORT_RUN = 4, BACKOFF = 16, STEADY_TRIES = 3 };

/* After this many changes of form, the rows so far may show that the numbers are trimmed. */
enum { CHANGES_TO_TRIM = 32, PRECISE_DECIMALS = 15 };

struct row_parser {
    const struct rows_request *request;
    struct row_table *table;
    size_t capacity;
    union decimal_form *forms; /* of the current row, or else of the one before */
    size_t *ends;              /* where each field of the latest row ends, from the row's start */
    int *trimmed_to;           /* for each field, the decimals of its latest STYLE_TRIMMED, or 0 */
    size_t changes;            /* how often a field's form has changed */
    struct view row;           /* starts at the current row; ends with the text */
    bool unterminated; /* the current row is the last line of the text, and has no newline */
    bool cut;
};

static bool ends_field(char c)
{
    return is_blank(c) || c == '\n';
}

static struct view token_at(const char *start)
{
    const char *end = start;
    while (!ends_field(*end))
        end++;
    return (struct view){start, (size_t)(end - start)};
}

static uint64_t line_of(const struct row_parser *parser)
{
    return parser->request->first_line + parser->table->rows;
}

static struct view row_text(const struct row_parser *parser)
{
    struct view rest = parser->row, line;
    view_split(&rest, '\n', &line);
    return view_trim(line);
}

static enum status fail_short_text(struct row_parser *parser, struct error *err)
{
    parser->cut = true;
    return error_at_line(err, line_of(parser), "the file ends after %zu of %zu %s rows",
                         parser->table->rows, parser->request->count, parser->request->shape->name);
}

static enum status fail_missing(struct row_parser *parser, size_t index, struct error *err)
{
    const struct row_shape *shape = parser->request->shape;
    if (parser->unterminated || !view_trim(parser->row).size)
        return fail_short_text(parser, err);
    if (!index)
        return error_at_line(err, line_of(parser),
                             "expected %s row %zu of %zu, but the line is blank", shape->name,
                             parser->table->rows + 1, parser->request->count);
    return error_at_line(err, line_of(parser), "%s row %zu of %zu lacks %s: \"%.*s\"", shape->name,
                         parser->table->rows + 1, parser->request->count, shape->fields[index].name,
                         VIEW_ARGS(row_text(parser)));
}

/* Whether one more digit would make a number of it, as with "-" or "1e". */
static bool is_unfinished_number(struct view token)
{
    char text[DECIMAL_MAX_TEXT];
    double ignored;
    if (token.size >= sizeof text)
        return false;
    memcpy(text, token.data, token.size);
    text[token.size] = '0';
    return decimal_read((struct view){text, token.size + 1}, &ignored);
}

static enum status fail_value(struct row_parser *parser, const struct row_field *field,
                              struct view token, struct error *err)
{
    if (parser->unterminated && token.data[token.size] == '\n' && row_field_is_real(field->kind) &&
        is_unfinished_number(token))
        return fail_short_text(parser, err);
    const char *fault = row_field_is_real(field->kind) ? decimal_fault(token)
                        : field->kind == ROW_FIELD_INTEGER
                            ? "which is not a 64-bit whole number"
                            : "which is not an unsigned 64-bit whole number";
    return error_at_line(err, line_of(parser), "in %s row %zu of %zu, %s is \"%.*s\", %s",
                         parser->request->shape->name, parser->table->rows + 1,
                         parser->request->count, field->name, VIEW_ARGS(token), fault);
}

static bool number_suits(enum row_field_kind kind, int64_t value, const union decimal_form *form)
{
    if (kind == ROW_FIELD_INTEGER)
        return !(form->style & ~(STYLE_PLUS | STYLE_MINUS_ZERO)) && !form->high;
    return row_field_is_real(kind) || (!form->style && form->high == (value < 0));
}

static int64_t spell_as_word(struct row_parser *parser, struct view word, union decimal_form *form)
{
    *form = (union decimal_form){
        .style = STYLE_WORD, .prefix = form->prefix, .gap = form->gap, .width = form->width};
    return dictionary_add(parser->request->words, word);
}

/* Returns the end of the token, or NULL if it is not of that kind. */
static const char *take_value(struct row_parser *parser, size_t index, const char *start,
                              int64_t *value)
{
    enum row_field_kind kind = parser->request->shape->fields[index].kind;
    union decimal_form *form = &parser->forms[index];
    if (kind != ROW_FIELD_WORD) {
        int trimmed_to = parser->trimmed_to[index];
        const char *end = decimal_parse(start, value, form);
        if (end && ends_field(*end)) {
            if (trimmed_to && decimal_may_be_trimmed(*value, form))
                decimal_trim(value, form, trimmed_to);
            if (form->style == STYLE_POINT)
                parser->trimmed_to[index] = 0;
            return number_suits(kind, *value, form) ? end : NULL;
        }
    }
    struct view token = token_at(start);
    double ignored;
    /* A real that no form can hold is kept as a word. */
    bool is_valid = kind == ROW_FIELD_WORD ||
                    (kind == ROW_FIELD_REAL && decimal_read(token, &ignored)) ||
                    (kind == ROW_FIELD_ANY_REAL && decimal_read_any(token, &ignored));
    if (!is_valid)
        return NULL;
    *value = spell_as_word(parser, token, form);
    return start + token.size;
}

static int16_t narrow(struct row_parser *parser, size_t value)
{
    parser->table->inexact |= value > INT16_MAX;
    return (int16_t)(value > INT16_MAX ? 0 : value);
}

/* Files either pad fields to a width or put a steady gap between them, and one row cannot tell
 * which. A form is kept while it fits, and the other kind is tried when it does not. */
static void fit_spacing(struct row_parser *parser, size_t spaces, size_t taken,
                        union decimal_form *form)
{
    if (spaces == form_spaces(form, taken))
        return;
    bool padded = parser->table->rows ? !form->width : spaces > 1;
    form->width = narrow(parser, padded ? spaces + taken : 0);
    form->gap = narrow(parser, padded ? spaces && form->gap : spaces);
}

static bool note_form(struct row_parser *parser, struct row_table_column *column,
                      const union decimal_form *form)
{
    size_t row = parser->table->rows;
    bool changes = row && !form_equals(form, &column->form);
    parser->changes += changes;
    if (changes && !column->forms) {
        column->forms = arena_alloc(parser->request->arena, parser->capacity * sizeof *form);
        if (!column->forms)
            return false;
        for (size_t i = 0; i < row; i++)
            column->forms[i] = column->form;
    }
    if (column->forms)
        column->forms[row] = *form;
    column->form = *form;
    return true;
}

/* `at` moves to the end of the field, unless the row lacks it. */
static enum status take_field(struct row_parser *parser, size_t index, const char **at,
                              size_t *lead, struct error *err)
{
    const struct row_shape *shape = parser->request->shape;
    struct row_table_column *column = &parser->table->columns[index];
    size_t row = parser->table->rows;
    union decimal_form *form = &parser->forms[index];
    const char *padding = *at, *start = *at;
    for (; is_blank(*start); start++)
        if (*start != ' ')
            padding = start + 1;

    if (*start == '\n') {
        /* A last line that stops short of the row above was cut off, even in an optional field. */
        if (index < shape->required ||
            (parser->unterminated && row && row_table_column_has(column, row - 1)))
            return fail_missing(parser, index, err);
        *form = (union decimal_form){.style = STYLE_ABSENT};
        column->values[row] = 0;
    } else {
        const struct row_field *field = &shape->fields[index];
        const char *end = take_value(parser, index, start, &column->values[row]);
        if (!end)
            return fail_value(parser, field, token_at(start), err);
        struct view prefix = {*at, (size_t)(padding - *at)};
        form->prefix =
            narrow(parser, prefix.size ? dictionary_add(parser->request->words, prefix) + 1 : 0);
        fit_spacing(parser, (size_t)(start - padding), *lead + (size_t)(end - start), form);
        *lead = form_lead(form, (size_t)(end - padding));
        *at = end;
    }
    return STATUS_OK;
}

static enum status take_row(struct row_parser *parser, const char *start, struct error *err)
{
    const struct row_shape *shape = parser->request->shape;
    const char *at = start;
    size_t lead = 0;
    for (size_t i = 0; i < shape->count; i++) {
        TRY(take_field(parser, i, &at, &lead, err));
        parser->ends[i] = (size_t)(at - start);
    }
    struct view ending = {at, 0};
    while (is_blank(at[ending.size]))
        ending.size++;
    if (at[ending.size] != '\n' && shape->has_remarks &&
        !decimal_is_intended(token_at(at + ending.size)))
        while (at[ending.size] != '\n')
            ending.size++;
    if (at[ending.size] != '\n')
        return error_at_line(err, line_of(parser),
                             "%s row %zu of %zu has more than %zu fields: \"%.*s\"", shape->name,
                             parser->table->rows + 1, parser->request->count, shape->count,
                             VIEW_ARGS(row_text(parser)));
    /* Not as each is made: reading a form whole just after its parts are written is slow. */
    for (size_t i = 0; i < shape->count; i++)
        if (!note_form(parser, &parser->table->columns[i], &parser->forms[i]))
            return error_no_memory(err);
    ending.size += !parser->unterminated;
    parser->ends[shape->count] = (size_t)(at - start) + ending.size;
    parser->table->columns[shape->count].values[parser->table->rows++] =
        dictionary_add(parser->request->words, ending);
    parser->row = view_after(parser->row, parser->ends[shape->count]);
    return STATUS_OK;
}

/* Every loop over a row stops at its newline, so a row that lacks one is read from a copy. */
static enum status take_unterminated_row(struct row_parser *parser, struct error *err)
{
    if (!parser->row.size)
        return fail_short_text(parser, err);
    char *copy = arena_array(parser->request->arena, parser->row.size + ROWS_PADDING, 1);
    if (!copy)
        return error_no_memory(err);
    memcpy(copy, parser->row.data, parser->row.size);
    copy[parser->row.size] = '\n';
    parser->unterminated = true;
    return take_row(parser, copy, err);
}

static size_t take_aligned_rows(struct row_parser *parser)
{
    size_t length = parser->ends[parser->table->column_count - 1];
    size_t wanted = parser->request->count - parser->table->rows, room = parser->row.size / length;
    size_t count = rows_take_aligned(parser->table, parser->request->shape, parser->ends,
                                     parser->row.data - length, wanted < room ? wanted : room);
    parser->row = view_after(parser->row, count * length);
    return count;
}

static size_t take_steady_rows(struct row_parser *parser, const char *last_newline, size_t most)
{
    size_t before = parser->table->rows, wanted = parser->request->count - before;
    /* A row that turns out faulty has its values written too. */
    wanted = parser->capacity - before < wanted ? parser->capacity - before : wanted;
    struct view text = {parser->row.data, (size_t)(last_newline + 1 - parser->row.data)};
    parser->row = view_after(parser->row, rows_take_steady(parser->request, parser->table, text,
                                                           wanted < most ? wanted : most));
    return parser->table->rows - before;
}

static void follow_forms(struct row_parser *parser)
{
    for (size_t i = 0; i + 1 < parser->table->column_count; i++) {
        parser->forms[i] = parser->table->columns[i].form;
        parser->trimmed_to[i] =
            parser->forms[i].style & STYLE_TRIMMED ? parser->forms[i].decimals : 0;
    }
}

/* Whether the last row shows doubles that are printed in full, and no field is being trimmed. */
static bool is_precise(const struct row_parser *parser)
{
    const struct row_table *table = parser->table;
    bool has_long = false;
    for (size_t i = 0; i + 1 < table->column_count; i++) {
        if (parser->trimmed_to[i])
            return false;
        has_long |= table->columns[i].forms && table->columns[i].form.decimals >= PRECISE_DECIMALS;
    }
    return has_long;
}

/* Its changes of form are not counted, so any trimming is left to the end, with or without it. */
static void take_precise_rows(struct row_parser *parser, const char *last_newline)
{
    struct row_table *table = parser->table;
    parser->changes = parser->changes < CHANGES_TO_TRIM ? CHANGES_TO_TRIM : parser->changes;
    if (parser->request->portable)
        return;
    struct view text = {parser->row.data, (size_t)(last_newline + 1 - parser->row.data)};
    size_t bytes = rows_take_precise(parser->request, table, text, parser->capacity - table->rows);
    parser->row = view_after(parser->row, bytes);
    if (bytes)
        follow_forms(parser);
}

static enum status take_single_row(struct row_parser *parser, struct error *err)
{
    size_t changes = parser->changes;
    TRY(take_row(parser, parser->row.data, err));
    if (changes < CHANGES_TO_TRIM && parser->changes >= CHANGES_TO_TRIM) {
        row_table_trim(parser->table);
        follow_forms(parser);
    }
    return STATUS_OK;
}

static enum status take_rows(struct row_parser *parser, struct error *err)
{
    const struct rows_request *request = parser->request;
    const struct row_table *table = parser->table;
    const char *last_newline =
        request->text.size ? memrchr(request->text.data, '\n', request->text.size) : NULL;
    /* The first row for which each of the faster ways is worth a try. */
    size_t steady_from = request->portable ? SIZE_MAX : 0, aligned_from = steady_from, misses = 0;
    while (table->rows < request->count) {
        if (!last_newline || parser->row.data > last_newline) {
            TRY(take_unterminated_row(parser, err));
            continue;
        }
        bool is_long = request->count - table->rows > LONG_RUN;
        if (table->rows >= steady_from && !(is_long && table->rows >= aligned_from)) {
            size_t taken =
                take_steady_rows(parser, last_newline, is_long ? 2 * LONG_RUN : SIZE_MAX);
            misses = taken < SHORT_RUN ? misses + 1 : 0;
            steady_from = misses > STEADY_TRIES ? table->rows + BACKOFF : 0;
            if (taken)
                continue;
        }
        TRY(take_single_row(parser, err));
        if (table->rows > aligned_from && request->count - table->rows >= SHORT_RUN &&
            take_aligned_rows(parser) < SHORT_RUN)
            aligned_from = table->rows + BACKOFF;
        if (is_precise(parser))
            take_precise_rows(parser, last_newline);
    }
    return STATUS_OK;
}

static enum status start_table(struct row_parser *parser, struct error *err)
{
    const struct rows_request *request = parser->request;
    size_t count = request->shape->count + 1;
    /* A field takes two bytes or more, so a false count cannot ask for much more than the text. */
    size_t most = request->text.size / (2 * request->shape->required) + 1;
    parser->capacity = request->count < most ? request->count : most;
    parser->ends = arena_alloc(request->arena, count * sizeof *parser->ends);
    struct row_table_column *columns = arena_alloc(request->arena, count * sizeof *columns);
    int64_t *values = arena_alloc(request->arena, count * parser->capacity * sizeof *values);
    parser->forms = arena_alloc(request->arena, count * sizeof *parser->forms);
    parser->trimmed_to = arena_alloc(request->arena, count * sizeof *parser->trimmed_to);
    if (!parser->ends || !parser->forms || !parser->trimmed_to || !columns || !values)
        return error_no_memory(err);

    bool guided = request->like && request->like->column_count == count;
    for (size_t i = 0; i < count; i++)
        columns[i] = (struct row_table_column){.values = values + i * parser->capacity,
                                               .form = guided ? request->like->columns[i].form
                                                              : (union decimal_form){.gap = i > 0}};
    columns[count - 1].form = (union decimal_form){.style = STYLE_WORD};
    parser->table->column_count = count;
    parser->table->columns = columns;
    follow_forms(parser);
    return STATUS_OK;
}

enum status rows_parse(const struct rows_request *request, struct row_table *table, bool *cut,
                       struct error *err)
{
    assert(request->shape->required >= 1 && request->shape->required <= request->shape->count);
    struct row_parser parser = {.request = request, .table = table, .row = request->text};
    *table = (struct row_table){.words = request->words};
    TRY(start_table(&parser, err));
    enum status status = take_rows(&parser, err);
    table->text_bytes = request->text.size - parser.row.size;
    *cut = parser.cut;
    if (parser.changes)
        row_table_trim(table);
    return status == STATUS_OK ? dictionary_status(request->words, err) : status;
}

size_t rows_skip(struct view *text, size_t count)
{
    /* The count fits a byte and the length is fixed, so compilers vectorise the inner loop. */
    enum { STRIDE = 240 };
    struct view rest = *text;
    size_t left = count;
    while (rest.size >= STRIDE) {
        uint8_t newlines = 0;
        for (size_t i = 0; i < STRIDE; i++)
            newlines = (uint8_t)(newlines + (rest.data[i] == '\n'));
        if (newlines >= left || rest.size == STRIDE)
            break;
        left -= newlines;
        rest = view_after(rest, STRIDE);
    }
    for (; left && rest.size; left--) {
        const char *newline = memchr(rest.data, '\n', rest.size);
        rest = view_after(rest, newline ? (size_t)(newline - rest.data) + 1 : rest.size);
    }
    *text = rest;
    return count - left;
}
