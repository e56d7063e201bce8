/* Cuts each text at its numbers. Most texts have the words of the one before, which is tried first.
 */
#include "store/frames/codec/literal_table.h"

/* Any further numbers stay in the ending. */
enum { MAX_NUMBERS = 48, SPARE_COLUMNS = 4 };

struct literal_field {
    struct view prefix; /* or the ending */
    uint32_t word;
    int64_t value;
    union decimal_form form;
};

static bool is_digit(char c)
{
    return (unsigned char)(c - '0') < 10;
}

/* Returns the end of the number at `at`, or NULL. */
static const char *take_number(const char *at, const char *end, struct literal_field *field)
{
    if (at == end || !is_digit(at[*at == '-']))
        return NULL;
    const char *stop = decimal_parse(at, &field->value, &field->form);
    return stop && stop <= end ? stop : NULL;
}

/* Short runs of digits, as in "pos:R:3" or "C2H6", are parts of words. */
static bool is_in_word(const char *start, const char *at, const char *stop)
{
    return at > start && stop - at < 3 && (at[-1] == ':' || (unsigned)(at[-1] | 0x20) - 'a' < 26);
}

/* `field` is that of the text before, unless its prefix is NULL. False if no number is left. */
static bool take_field(struct view *rest, struct dictionary *words, struct literal_field *field)
{
    const char *end = rest->data + rest->size, *stop = NULL;
    if (field->prefix.data && view_starts_with(*rest, field->prefix))
        stop = take_number(rest->data + field->prefix.size, end, field);
    for (const char *at = rest->data; !stop && at < end; at++) {
        stop = take_number(at, end, field);
        if (stop && !is_in_word(rest->data, at, stop)) {
            field->prefix = (struct view){rest->data, (size_t)(at - rest->data)};
            field->word = dictionary_add(words, field->prefix);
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
        column->values = arena_array(arena, table->rows, sizeof *column->values);
        column->forms = arena_alloc(arena, table->rows * sizeof *column->forms);
        if (!column->values || !column->forms)
            return error_no_memory(err);
    }
    return table->columns ? STATUS_OK : error_no_memory(err);
}

static void set_cell(struct row_table_column *column, size_t row, int64_t value,
                     union decimal_form form)
{
    column->values[row] = value;
    column->forms[row] = column->form = form;
}

/* Returns how many numbers the text has. `ending` is that of the text before. */
static size_t take_row(struct view rest, size_t row, struct literal_field *fields,
                       struct literal_field *ending, struct dictionary *words,
                       struct row_table *table)
{
    size_t count = 0, last = table->column_count - 1;
    for (; count < last && !view_equals(rest, ending->prefix) &&
           take_field(&rest, words, &fields[count]);
         count++) {
        table->inexact |= fields[count].word >= INT16_MAX;
        fields[count].form.prefix = (int16_t)(fields[count].word + 1);
        set_cell(&table->columns[count], row, fields[count].value, fields[count].form);
    }
    for (size_t i = count; i < last; i++)
        set_cell(&table->columns[i], row, fields[i].value,
                 (union decimal_form){.style = STYLE_ABSENT});
    if (!row || !view_equals(rest, ending->prefix))
        *ending = (struct literal_field){rest, dictionary_add(words, rest)};
    set_cell(&table->columns[last], row, ending->word, (union decimal_form){.style = STYLE_WORD});
    return count;
}

enum status literal_table_build(const struct view *literals, size_t count, struct dictionary *words,
                                struct arena *arena, struct row_table *table, struct error *err)
{
    struct literal_field fields[MAX_NUMBERS + SPARE_COLUMNS] = {0}, ending = {0};
    size_t numbers = 0, used = 0, unlike = 0;
    for (struct view rest = literals[0];
         numbers < MAX_NUMBERS && take_field(&rest, words, &fields[numbers]);)
        numbers++;
    *table = (struct row_table){
        .rows = count, .column_count = numbers + SPARE_COLUMNS + 1, .words = words};
    TRY(start_columns(table, arena, err));
    for (size_t row = 0, before = numbers; row < count; row++) {
        numbers = take_row(literals[row], row, fields, &ending, words, table);
        unlike += numbers != before;
        used = numbers > used ? numbers : used;
        before = numbers;
    }
    table->columns[used] = table->columns[table->column_count - 1];
    table->column_count = used + 1;
    table->inexact |= 4 * unlike > count;
    row_table_trim(table);
    return dictionary_status(words, err);
}
