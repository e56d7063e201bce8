/* Rows of text held by column, whatever the format. A table gives back both its exact text and
 * its values. A frame is literal text with tables in it. */
#pragma once

#include "store/frames/text/decimal.h"
#include "store/frames/text/dictionary.h"

struct row_table_column {
    int64_t *values;           /* [rows] */
    union decimal_form *forms; /* [rows], or NULL when every row has `form` */
    union decimal_form form;   /* of the last row */
};

/* Owns nothing. */
struct row_table {
    struct row_table *next; /* in its frame */
    size_t rows;
    size_t column_count; /* the fields, and then the line ending, which is a word */
    struct row_table_column *columns;
    const struct dictionary *words;
    size_t literal_bytes; /* of the frame's literal text between the table before and this one */
    size_t text_bytes;    /* of the rows; known only when they were parsed */
    bool inexact;         /* it had blanks that a form cannot hold, so only its values are right */
};

static inline const union decimal_form *row_table_column_form(const struct row_table_column *column,
                                                              size_t row)
{
    return column->forms ? &column->forms[row] : &column->form;
}

static inline bool row_table_column_has(const struct row_table_column *column, size_t row)
{
    return !(row_table_column_form(column, row)->style & STYLE_ABSENT);
}

/* Words are often padded on the right, so a word counts towards the next field's width. */
static inline size_t form_lead(const union decimal_form *form, size_t spaces_and_length)
{
    return form->style & STYLE_WORD ? spaces_and_length : 0;
}

/* Counts `count` more rows, whose values are in place and whose forms are those of the last row. */
static inline void row_table_extend_forms(struct row_table *table, size_t count)
{
    for (size_t i = 0; i < table->column_count; i++)
        for (size_t row = 0; table->columns[i].forms && row < count; row++)
            table->columns[i].forms[table->rows + row] = table->columns[i].form;
    table->rows += count;
}

/* Scripts drop the zeros that end a number, so each has its own count of decimals. If the table
 * looks so, this gives each column of numbers one count, with STYLE_TRIMMED. */
void row_table_trim(struct row_table *table);

double row_table_real(const struct row_table *table, size_t column, size_t row);

/* Converts `width` columns from `first` on, row by row, and multiplies them by `scale`. */
void row_table_reals(const struct row_table *table, size_t first, size_t width, double scale,
                     double *out);

/* Appends the text of the rows. Gives up, with false, once `out` holds more than `limit` bytes. */
bool row_table_print(const struct row_table *table, size_t limit, struct bytes *out);
