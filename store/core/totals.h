/* How much a store holds. It reads no records, so it is quick however large the store is. */
#pragma once

#include "store/core/store.h"

struct store_totals {
    uint64_t models, trajectories, groups;
    uint64_t bytes;      /* of the catalog's and the shards' files, on disk */
    uint64_t free_bytes; /* on their disk */
};

enum status totals_read(const struct store *store, struct store_totals *totals, struct error *err);
