/* The stored form of a table: a layout, which tables spelled alike share, and bit-packed lists of
 * integers. */
#pragma once

#include "base/arena.h"
#include "store/frames/text/row_table.h"

/* What the tables of one group share. */
struct table_dictionaries {
    struct words words;
    struct words layouts;
};

/* `reference` is a table that the reader can unpack first, or NULL. `arena` is for scratch. */
enum status table_pack(const struct table *table, const struct table *reference,
                       struct table_dictionaries *dictionaries, struct arena *arena,
                       struct bytes *out, struct error *err);

/* Whether table_pack() would use `reference`, which may be NULL, for this table. */
bool table_matches(const struct table *table, const struct table *reference);

struct table_source {
    struct reader in; /* LANE_PADDING bytes after it must be readable */
    const struct table_dictionaries *dictionaries;
    struct arena *arena;
    size_t cells_left; /* bounds the memory that malformed bytes can ask for */
};

/* Malformed bytes are STATUS_DAMAGED. */
enum status table_unpack(struct table_source *source, const struct table *reference,
                         struct table *table, struct error *err);
