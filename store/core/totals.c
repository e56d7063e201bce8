/* Adds up the row counts that LMDB keeps, and the sizes of the store's files. */
#include "store/core/totals.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

static uint64_t bytes_on_disk(const struct db *db)
{
    struct stat info;
    return stat(db_path(db), &info) ? 0 : (uint64_t)info.st_blocks * S_BLKSIZE;
}

static enum status add_rows(struct db *db, unsigned table, uint64_t *total, struct error *err)
{
    struct txn txn;
    uint64_t rows = 0;
    TRY(txn_read(db, &txn, err));
    enum status status = table_count(&txn, table, &rows, err);
    txn_close(&txn);
    *total += rows;
    return status;
}

enum status totals_read(const struct store *store, struct store_totals *totals, struct error *err)
{
    struct statvfs disk;
    *totals = (struct store_totals){.bytes = bytes_on_disk(store->catalog)};
    if (!statvfs(store->path, &disk))
        totals->free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    TRY(add_rows(store->catalog, TABLE_MODELS, &totals->models, err));
    TRY(add_rows(store->catalog, TABLE_TRAJECTORIES, &totals->trajectories, err));
    for (unsigned i = 0; i < store->shard_count; i++) {
        totals->bytes += bytes_on_disk(store->shards[i]);
        TRY(add_rows(store->shards[i], TABLE_GROUPS, &totals->groups, err));
    }
    return STATUS_OK;
}
