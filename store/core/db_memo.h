/* Where this thread last found some records. A snapshot never changes, so a record lies at the same
 * address for every transaction on it, and a run of like requests need not search again. For db.c
 * alone. */
#pragma once

#include "base/view.h"

/* A table, in one snapshot of one environment. */
struct db_memo_scope {
    uint64_t db; /* never 0, and never used again */
    uint64_t snapshot;
    uint64_t table;
};

/* Where to keep the address of that record. Its data is NULL unless it was kept before. The result
 * is NULL for a long key. */
struct view *db_memo_slot(struct db_memo_scope scope, struct view key, uint64_t key_hash);
