/* Cuts each text at its numbers. Most texts have the words of the one before, which is tried first.
 */
#include "store/frames/codec/literal_table.h"

/* Any further numbers stay in the ending. */
enum { MAX_NUMBERS = 48, SPARE_COLUMNS = 4 };

/* The text before a number, or after the last. */
struct literal_word {
    struct view text;
    uint32_t number;
};

/* Where a number goes. */
struct literal_cell {
    int64_t *value;
    union decimal_form *form;
};

static bool is_digit(char c)
{
    return (unsigned char)(c - '0') < 10;
}

/* Returns the end of the number at `at`, or NULL. */
static const char *take_number(const char *at, const char *end, struct literal_cell cell)
{
    if (at == end || !is_digit(at[*at == '-']))
        return NULL;
    const char *stop = decimal_parse(at, cell.value, cell.form);
    return stop && stop <= end ? stop : NULL;
}

/* Short runs of digits, as in "pos:R:3" or "C2H6", are parts of words. */
static bool is_in_word(const char *start, const char *at, const char *stop)
{
    return at > start && stop - at < 3 && (at[-1] == ':' || (unsigned)(at[-1] | 0x20) - 'a' < 26);
}

/* `prefix` is that of the text before, unless it is zeroed. False if no number is left. */
static bool take_field(struct view *rest, struct dictionary *words, struct literal_word *prefix,
                       struct literal_cell cell)
{
    const char *end = rest->data + rest->size, *stop = NULL;
    if (prefix->text.data && view_starts_with(*rest, prefix->text))
        stop = take_number(rest->data + prefix->text.size, end, cell);
    for (const char *at = rest->data; !stop && at < end; at++) {
        stop = take_number(at, end, cell);
        if (stop && !is_in_word(rest->data, at, stop)) {
            prefix->text = (struct view){rest->data, (size_t)(at - rest->data)};
            prefix->number = dictionary_add(words, prefix->text);
            break;
        }
        for (stop = NULL; is_digit(*at) && at + 1 < end && is_digit(at[1]);)
            at++;
    }
    if (stop)
        *rest = view_after(*rest, (size_t)(stop - rest->data));
    return stop;
}

static enum status start_columns(struct row_table *table, struct arena *arena, struct error *err)
{
    table->columns = arena_alloc(arena, table->column_count * sizeof *table->columns);
    for (size_t i = 0; table->columns && i < table->column_count; i++) {
        struct row_table_column *column = &table->columns[i];
        column->values = arena_alloc(arena, table->rows * sizeof *column->values);
        column->forms = arena_array(arena, table->rows, sizeof *column->forms);
        if (!column->values || !column->forms)
            return error_no_memory(err);
    }
    return table->columns ? STATUS_OK : error_no_memory(err);
}

/* Returns how many numbers the text has. `before` has a word for each column. */
static size_t take_row(struct view rest, size_t row, struct literal_word *before,
                       struct dictionary *words, struct row_table *table)
{
    size_t count = 0, last = table->column_count - 1;
    struct row_table_column *columns = table->columns;
    for (; count < last && !view_equals(rest, before[last].text); count++) {
        struct literal_cell cell = {&columns[count].values[row], &columns[count].forms[row]};
        if (!take_field(&rest, words, &before[count], cell))
            break;
        table->inexact |= before[count].number >= INT16_MAX;
        cell.form->prefix = (int16_t)(before[count].number + 1);
    }
    for (size_t i = count; i < last; i++) {
        columns[i].values[row] = row ? columns[i].values[row - 1] : 0;
        columns[i].forms[row] = (union decimal_form){.style = STYLE_ABSENT};
    }
    if (!row || !view_equals(rest, before[last].text))
        before[last] = (struct literal_word){rest, dictionary_add(words, rest)};
    columns[last].values[row] = before[last].number;
    columns[last].forms[row].style = STYLE_WORD;
    return count;
}

static void note_steady_forms(struct row_table_column *column, size_t rows)
{
    bool is_steady = !memcmp(column->forms, column->forms + 1, (rows - 1) * sizeof column->form);
    column->form = column->forms[rows - 1];
    column->forms = is_steady ? NULL : column->forms;
}

enum status literal_table_build(const struct view *literals, size_t count, struct dictionary *words,
                                struct arena *arena, struct row_table *table, struct error *err)
{
    struct literal_word before[MAX_NUMBERS + SPARE_COLUMNS + 1] = {0};
    int64_t value;
    union decimal_form form;
    struct literal_cell unused = {&value, &form};
    size_t numbers = 0, used = 0, unlike = 0;
    for (struct view rest = literals[0];
         numbers < MAX_NUMBERS && take_field(&rest, words, &before[numbers], unused);)
        numbers++;
    *table = (struct row_table){
        .rows = count, .column_count = numbers + SPARE_COLUMNS + 1, .words = words};
    TRY(start_columns(table, arena, err));
    for (size_t row = 0; row < count; row++) {
        size_t found = take_row(literals[row], row, before, words, table);
        unlike += found != numbers;
        used = found > used ? found : used;
        numbers = found;
    }
    table->columns[used] = table->columns[table->column_count - 1];
    table->column_count = used + 1;
    table->inexact |= 4 * unlike > count;
    for (size_t i = 0; i < table->column_count; i++)
        note_steady_forms(&table->columns[i], count);
    row_table_trim(table);
    return dictionary_status(words, err);
}
