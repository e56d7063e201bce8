/* Rows of text held by column, whatever the format. A table gives back both its exact text and
 * its values. A frame is literal text with tables in it. */
#pragma once

#include "store/frames/text/decimal.h"
#include "store/frames/text/dictionary.h"

struct table_column {
    int64_t *values;   /* [rows] */
    union form *forms; /* [rows], or NULL when every row has `form` */
    union form form;   /* of the last row */
};

/* Owns nothing. */
struct table {
    struct table *next; /* in its frame */
    size_t rows;
    size_t column_count; /* the fields, and then the line ending, which is a word */
    struct table_column *columns;
    const struct words *words;
    size_t literal_bytes; /* of the frame's literal text between the table before and this one */
    size_t text_bytes;    /* of the rows; known only when they were parsed */
    bool inexact;         /* it had blanks that a form cannot hold, so only its values are right */
};

static inline const union form *table_column_form(const struct table_column *column, size_t row)
{
    return column->forms ? &column->forms[row] : &column->form;
}

static inline bool table_column_has(const struct table_column *column, size_t row)
{
    return !(table_column_form(column, row)->style & STYLE_ABSENT);
}

/* Words are often padded on the right, so a word counts towards the next field's width. */
static inline size_t form_lead(const union form *form, size_t spaces_and_length)
{
    return form->style & STYLE_WORD ? spaces_and_length : 0;
}

double table_real(const struct table *table, size_t column, size_t row);

/* Converts `width` columns from `first` on, row by row, and multiplies them by `scale`. */
void table_reals(const struct table *table, size_t first, size_t width, double scale, double *out);

/* Appends the text of the rows. Gives up, with false, once `out` holds more than `limit` bytes. */
bool table_print(const struct table *table, size_t limit, struct bytes *out);
