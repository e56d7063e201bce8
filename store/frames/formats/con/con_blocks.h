/* The blocks of a CON frame: for each atom type, a symbol, a label and a row for each atom. The
 * coordinates are one set of blocks, and each section is another. */
#pragma once

#include "store/frames/formats/con/con_header.h"

enum { CON_FLAG_COLUMN = 3, CON_ID_COLUMN = 4 };

struct con_block {
    struct view symbol;            /* as written */
    int number;                    /* 0 if the symbol is no element */
    const struct row_table *table; /* NULL when rows are skipped */
};

/* Reads a block for each type, into the cursor's arena. For the coordinates themselves, `section`
 * and `coordinates` are NULL. */
enum status con_blocks_read(struct text_cursor *cursor, const struct con_header *header,
                            const struct con_section *section, const struct con_block *coordinates,
                            struct con_block **blocks, struct error *err);

/* Whether a line has the fields of a coordinate row. */
bool con_is_row(struct view line);

/* The error for a row that is on `line_number`, past those that a header declared. */
enum status con_fail_surplus_row(uint64_t line_number, struct view line, struct error *err);
