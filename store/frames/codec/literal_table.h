/* The literal text of a group's small frames as a table, with a row for each frame. Each number is
 * a field, whose prefix is the text before it, and the text after the last is the row's ending. So
 * the keys are stored once, the numbers are packed, and one frame's text is printed without the
 * rest. */
#pragma once

#include "base/arena.h"
#include "store/frames/text/row_table.h"

/* ROWS_PADDING bytes after each of the `literals` must be readable. The table is `inexact` if the
 * texts are too unlike to share columns. It views `arena`. */
enum status literal_table_build(const struct view *literals, size_t count, struct dictionary *words,
                                struct arena *arena, struct row_table *table, struct error *err);
