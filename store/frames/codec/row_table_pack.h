/* The stored form of a table: a layout, which tables spelled alike share, and bit-packed lists of
 * integers. */
#pragma once

#include "base/arena.h"
#include "store/frames/codec/bitpack.h"
#include "store/frames/text/row_table.h"

/* What the tables of one group share. */
struct row_table_dictionaries {
    struct dictionary words;
    struct dictionary layouts;
};

/* `reference` is a table that the reader can unpack first, or NULL. `arena` is for scratch. */
enum status row_table_pack(const struct row_table *table, const struct row_table *reference,
                           struct row_table_dictionaries *dictionaries, struct arena *arena,
                           struct bytes *out, struct error *err);

/* Whether row_table_pack() would use `reference`, which may be NULL, for this table. */
bool row_table_matches(const struct row_table *table, const struct row_table *reference);

struct row_table_source {
    struct reader in; /* BITPACK_PADDING bytes after it must be readable */
    const struct row_table_dictionaries *dictionaries;
    struct arena *arena;
    size_t cells_left;            /* bounds the memory that malformed bytes can ask for */
    const struct list_part *part; /* the only rows to unpack, or NULL for all */
};

/* Malformed bytes are STATUS_DAMAGED. */
enum status row_table_unpack(struct row_table_source *source, const struct row_table *reference,
                             struct row_table *table, struct error *err);
