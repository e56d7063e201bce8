/* Parses rows of fields into a table. It records how each field was spaced and spelled as it
 * reads it, so the table prints as the same text without that ever being tried. */
#pragma once

#include "base/arena.h"
#include "store/frames/text/row_table.h"

enum row_field_kind {
    ROW_FIELD_REAL,     /* finite */
    ROW_FIELD_ANY_REAL, /* or NaN, or infinite */
    ROW_FIELD_INTEGER,  /* the value is an int64_t */
    ROW_FIELD_UNSIGNED, /* digits only; the value is a uint64_t */
    ROW_FIELD_WORD,     /* anything without blanks; the value is the number of a word */
};

static inline bool row_field_is_real(enum row_field_kind kind)
{
    return kind == ROW_FIELD_REAL || kind == ROW_FIELD_ANY_REAL;
}

struct row_field {
    enum row_field_kind kind;
    const char *name; /* for messages: "the flag" */
};

struct row_shape {
    const struct row_field *fields;
    size_t count;
    size_t required;  /* at least 1; a row may lack the fields after these */
    const char *name; /* for messages: "coordinate" */
    bool has_remarks; /* text that is not a number may follow the fields, as part of the ending */
};

enum { ROWS_PADDING = 64 };

struct rows_request {
    struct view text; /* ROWS_PADDING bytes after it must be readable */
    uint64_t first_line;
    size_t count;
    const struct row_shape *shape;
    const struct row_table *like; /* a table that is probably spaced the same way, or NULL */
    struct dictionary *words;
    struct arena *arena;
    bool portable; /* use no vector instructions; the table is the same either way */
};

/* After STATUS_BAD_FILE the table holds the rows before the faulty one, and `cut` tells whether
 * the fault is only that the text stops too soon. */
enum status rows_parse(const struct rows_request *request, struct row_table *table, bool *cut,
                       struct error *err);

/* Moves past up to `count` lines, and returns how many there were. The last may lack a newline. */
size_t rows_skip(struct view *text, size_t count);

static inline bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}
