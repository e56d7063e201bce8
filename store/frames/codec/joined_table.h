/* A table that grows, so that the rows of many small frames can be packed together. */
#pragma once

#include "store/frames/codec/bitpack.h"
#include "store/frames/text/row_table.h"

enum { JOINED_MAX_COLUMNS = 64 };

/* Owns its memory; a zeroed one is empty. It must not be moved. */
struct joined_table {
    struct row_table table; /* all the rows so far */
    struct row_table_column columns[JOINED_MAX_COLUMNS];
    struct bytes values[JOINED_MAX_COLUMNS];
    struct bytes forms[JOINED_MAX_COLUMNS]; /* empty while a column has one form */
};

void joined_table_close(struct joined_table *joined);

/* Empties it for rows of so many columns, but keeps the memory. */
void joined_table_start(struct joined_table *joined, size_t column_count);

/* `rows` must have as many columns. */
enum status joined_table_add(struct joined_table *joined, const struct row_table *rows,
                             struct error *err);

/* Some of the rows, as a table that views `joined` until it next changes. */
struct table_slice {
    struct row_table table;
    struct row_table_column columns[JOINED_MAX_COLUMNS];
};

void joined_table_slice(const struct joined_table *joined, struct list_part rows,
                        struct table_slice *slice);
