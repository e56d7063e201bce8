/* A migration has three writes, and the next start takes up one that was killed:
 *
 *   1. the format file says "format 2, migrating from 1", which an older slabd refuses
 *   2. one transaction creates the new tables and runs STEPS
 *   3. the format file says "format 2" */
#include "store/upkeep/migrate.h"

#include "store/core/disk_reserve.h"

struct migration {
    struct store *store;
    FILE *log;
};

static enum status create_tables(struct txn *txn, struct migration *migration, struct error *err)
{
    (void)migration;
    return txn_create_tables(txn, err);
}

/* What a catalog of format 1 needs, in order. A new store gets none of it. A kill before the third
 * write runs every step again, so each must leave alone what it has done. */
static enum status (*const STEPS[])(struct txn *, struct migration *, struct error *) = {
    create_tables,
};

static enum status change_catalog(struct txn *txn, void *migration, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(STEPS); i++)
        TRY(STEPS[i](txn, migration, err));
    return STATUS_OK;
}

/* In the shape of a change, so that it can spend the reserve on a full disk. */
static enum status write_format(struct txn *txn, void *store, struct error *err)
{
    (void)txn;
    return store_write_format(store, err);
}

static enum status write_all(struct migration *migration, struct error *err)
{
    struct store *store = migration->store;
    if (!store->migrating_from)
        store->migrating_from = store->format;
    store->format = STORE_FORMAT;
    TRY(disk_reserve_write(store, store->catalog, write_format, store, err));
    TRY(disk_reserve_write(store, store->catalog, change_catalog, migration, err));
    store->migrating_from = 0;
    return disk_reserve_write(store, store->catalog, write_format, store, err);
}

static enum status migrate(struct store *store, void *log, struct error *err)
{
    struct migration migration = {store, log};
    if (write_all(&migration, err) != STATUS_OK)
        return error_context(err, "cannot migrate the store %s", store->path);
    if (log)
        fprintf(log, "slabd: migrated the store %s to format %d\n", store->path, STORE_FORMAT);
    return STATUS_OK;
}

enum status migrate_store(const char *path, FILE *log, struct error *err)
{
    return store_with_old_format(path, migrate, log, err);
}
