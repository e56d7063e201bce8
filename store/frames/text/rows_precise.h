/* The fast way for rows of doubles that are printed in full. */
#pragma once

#include "store/frames/text/rows.h"

/* Adds up to `limit` rows from `text`, which ends in a newline, to a table that has some, and
 * returns their bytes. It stops at a row that differs from the last in more than its decimals. */
size_t rows_take_precise(const struct rows_request *request, struct row_table *table,
                         struct view text, size_t limit);
