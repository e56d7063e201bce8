/* One run of the index of hashes: sorted entries, packed into pages of TABLE_HASH_RUNS. A page's
 * key is the run's number and its last entry, so one seek finds the page of any entry. */
#pragma once

#include "store/core/store.h"

/* They sort by these fields, in this order. */
struct hash_entry {
    uint32_t prefix; /* the start of the frame's hash */
    uint32_t id;
    uint32_t frame;
};

static inline bool hash_entry_is_below(struct hash_entry a, struct hash_entry b)
{
    if (a.prefix != b.prefix)
        return a.prefix < b.prefix;
    return a.id != b.id ? a.id < b.id : a.frame < b.frame;
}

/* Stored as it is. The bounds of its ids and frames set the size of a packed entry. */
struct __attribute__((packed)) hash_run {
    uint64_t number;      /* from 1 */
    uint64_t merges_into; /* the run that its entries are being moved to, or 0 */
    uint64_t entries;
    uint32_t lowest_id;
    uint32_t highest_id;
    uint32_t highest_frame;
};

/* Writes the pages of a run that has only its number. It reorders `entries`, of which there is at
 * least one. */
enum status hash_run_write(struct txn *txn, struct hash_run *run, struct hash_entry *entries,
                           size_t count, struct error *err);

/* Finds the run's first entry that is not below `*entry`. STATUS_NOT_FOUND if there is none. */
enum status hash_run_seek(struct txn *txn, const struct hash_run *run, struct hash_entry *entry,
                          struct error *err);

enum { HASH_RUN_MAX_SOURCES = 8 };

/* Moves about `budget` of the lowest entries of `sources` to the end of `target`, whose bounds must
 * cover theirs. Each entry is in one of them at least, so the rest can wait for another
 * transaction. Repeats are dropped. */
enum status hash_run_merge(struct txn *txn, struct hash_run *const *sources, size_t count,
                           struct hash_run *target, uint64_t budget, struct error *err);

/* STATUS_DAMAGED unless its pages are sound and have all its entries. */
enum status hash_run_check(struct txn *txn, const struct hash_run *run, struct error *err);

enum status hash_run_remove(struct txn *txn, const struct hash_run *run, struct error *err);
