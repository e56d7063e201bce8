/* The fast path of rows_parse(), for rows whose fields end where those of the row above do. */
#pragma once

#include "store/frames/text/rows.h"

/* Adds up to `limit` of the rows that follow `model`, which is the table's last row and has its
 * columns ending at `ends`. It stops before any row that would change a form, or that is faulty,
 * so the table is the one that parsing row by row gives. Returns the count, which is always 0 on a
 * processor without AVX2. */
size_t rows_take_aligned(struct row_table *table, const struct row_shape *shape, const size_t *ends,
                         const char *model, size_t limit);
