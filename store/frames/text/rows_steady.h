/* The fast path of rows_parse() for short tables and ragged rows, whose fields keep their forms. */
#pragma once

#include "store/frames/text/rows.h"

/* Adds up to `limit` rows from the start of `text`, which ends in a newline, and returns their
 * bytes. It stops before any row that would change a column's form, or that is faulty, so the table
 * is the one that parsing field by field gives. It takes none on a processor without AVX2. */
size_t rows_take_steady(const struct rows_request *request, struct row_table *table,
                        struct view text, size_t limit);
