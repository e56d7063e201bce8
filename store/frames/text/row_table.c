/* Turns a table's columns into doubles, or back into the text of its rows. */
#include "store/frames/text/row_table.h"

#include <math.h>

/* A double that is printed in full has more, and would gain digits that cost more than its form. */
enum { MOST_TRIMMED = 12 };

static void convert_run(const struct row_table *table, const int64_t *values, size_t count,
                        const union decimal_form *form, double *out, size_t stride)
{
    if (!(form->style & STYLE_WORD)) {
        decimal_to_doubles(values, count, form, out, stride);
        return;
    }
    for (size_t i = 0; i < count; i++)
        if (!decimal_read_any(dictionary_get(table->words, (uint64_t)values[i]), &out[i * stride]))
            out[i * stride] = NAN;
}

double row_table_real(const struct row_table *table, size_t column, size_t row)
{
    const struct row_table_column *source = &table->columns[column];
    double value;
    convert_run(table, &source->values[row], 1, row_table_column_form(source, row), &value, 1);
    return value;
}

void row_table_reals(const struct row_table *table, size_t first, size_t width, double scale,
                     double *out)
{
    for (size_t i = 0; i < width; i++) {
        const struct row_table_column *column = &table->columns[first + i];
        if (!column->forms)
            convert_run(table, column->values, table->rows, &column->form, out + i, width);
        for (size_t row = 0; column->forms && row < table->rows; row++) {
            row += decimal_each_to_double(column->values + row, table->rows - row,
                                          column->forms + row, out + row * width + i, width);
            if (row < table->rows)
                out[row * width + i] = row_table_real(table, first + i, row);
        }
    }
    if (scale != 1)
        for (size_t i = 0; i < table->rows * width; i++)
            out[i] *= scale;
}

/* The most decimals of a column's numbers, if all that have a plain point may be trimmed; else 0.
 */
static int find_decimals(const struct row_table_column *column, size_t rows, bool *varies)
{
    int most = 0;
    for (size_t row = 0; row < rows; row++) {
        const union decimal_form *form = row_table_column_form(column, row);
        if ((form->style & ~STYLE_TRIMMED) != STYLE_POINT)
            continue;
        if (!decimal_may_be_trimmed(column->values[row], form) || form->decimals > MOST_TRIMMED)
            return 0;
        *varies |= most && form->decimals != most;
        most = form->decimals > most ? form->decimals : most;
    }
    return most;
}

static void trim_column(struct row_table_column *column, size_t rows, int decimals)
{
    if (!column->forms) {
        column->form.style |= STYLE_TRIMMED;
        return;
    }
    bool is_steady = true;
    for (size_t row = 0; row < rows; row++) {
        if (decimal_may_be_trimmed(column->values[row], &column->forms[row]))
            decimal_trim(&column->values[row], &column->forms[row], decimals);
        is_steady &= form_equals(&column->forms[row], column->forms);
    }
    column->form = column->forms[rows - 1];
    column->forms = is_steady ? NULL : column->forms;
}

void row_table_trim(struct row_table *table)
{
    bool varies = false;
    for (size_t i = 0; i < table->column_count && !varies; i++)
        if (table->columns[i].forms && !find_decimals(&table->columns[i], table->rows, &varies))
            varies = false;
    for (size_t i = 0; i < table->column_count && varies; i++) {
        int decimals = find_decimals(&table->columns[i], table->rows, &varies);
        if (decimals)
            trim_column(&table->columns[i], table->rows, decimals);
    }
}

/* Returns the lead for the next field. */
static size_t print_word(struct view word, const union decimal_form *form, size_t lead,
                         struct bytes *out)
{
    size_t spaces = form_spaces(form, lead + word.size);
    char *end = bytes_reserve(out, spaces + word.size);
    if (!end)
        return 0;
    for (size_t i = 0; i < spaces; i++)
        *end++ = ' ';
    if (word.size == 1)
        *end = *word.data;
    else
        memcpy(end, word.data, word.size);
    out->size += spaces + word.size;
    return form_lead(form, spaces + word.size);
}

static size_t print_field(const struct row_table *table, int64_t value,
                          const union decimal_form *form, size_t lead, struct bytes *out)
{
    if (form->style & STYLE_ABSENT)
        return 0;
    if (form->prefix)
        bytes_put_view(out, dictionary_get(table->words, (uint64_t)form->prefix - 1));
    if (form->style & STYLE_WORD)
        return print_word(dictionary_get(table->words, (uint64_t)value), form, lead, out);
    union decimal_form trimmed;
    if (form->style & STYLE_TRIMMED && value % 10 == 0) {
        for (trimmed = *form; trimmed.decimals > 1 && value % 10 == 0; trimmed.decimals--)
            value /= 10;
        form = &trimmed;
    }
    char *end = bytes_reserve(out, form_spaces(form, 0) + DECIMAL_MAX_TEXT);
    if (end)
        out->size = (size_t)(decimal_print(value, form, lead, end) - out->data);
    return 0;
}

bool row_table_print(const struct row_table *table, size_t limit, struct bytes *out)
{
    for (size_t row = 0; row < table->rows; row++) {
        size_t lead = 0;
        for (size_t i = 0; i < table->column_count; i++) {
            const struct row_table_column *column = &table->columns[i];
            lead = print_field(table, column->values[row], row_table_column_form(column, row), lead,
                               out);
            if (out->size > limit)
                return false;
        }
    }
    return true;
}
