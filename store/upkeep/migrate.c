/* A migration first reads the uploaded models for their checksums. It then has three writes, and
 * the next start takes up one that was killed:
 *
 *   1. the format file says "format 2, migrating from 1", which an older slabd refuses
 *   2. one transaction creates the catalog's new tables and runs STEPS; then each shard gets
 *      its own
 *   3. the format file says "format 2" */
#include "store/upkeep/migrate.h"

#include "store/core/disk_reserve.h"
#include "store/detect/scan_formats.h"
#include "store/records/source.h"
#include "store/records/upload.h"
#include "store/records/uploaded_model.h"

#include <fcntl.h>
#include <inttypes.h>

struct migration {
    struct store *store;
    FILE *log;
    struct arena arena;
    struct bytes uploads; /* of struct uploaded_model, as they are to be saved */
};

/* Format 1 has no checksum, so only the file's times can show that it was written to. A restored
 * copy has other times as well, but it is another file, or one born later under the same inode
 * number. */
static bool was_written_to(const struct uploaded_model *old, int fd, struct stamp now)
{
    enum { NANOSECONDS = 1000000000 };
    struct stamp then = old->file.stamp;
    struct statx info;
    if (now.size != then.size)
        return true;
    if (now.modified_ns == then.modified_ns || now.inode != then.inode ||
        strcmp(old->old_path, old->file.path) != 0)
        return false;
    return statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &info) || !(info.stx_mask & STATX_BTIME) ||
           (uint64_t)info.stx_btime.tv_sec * NANOSECONDS + info.stx_btime.tv_nsec <=
               then.changed_ns;
}

/* A file that is lost or changed gets no checksum. */
static enum status take_checksum(struct uploaded_model *upload, struct error *err)
{
    struct stamp now;
    int fd;
    enum status status = confinement_open(NULL, upload->file.path, &fd, &now, err);
    if (status != STATUS_OK)
        return status == STATUS_NOT_FOUND ? STATUS_OK : status;
    if (!was_written_to(upload, fd, now)) {
        stamp_settle(now);
        status = hash_of_file(fd, now.size, &upload->checksum.hash, err);
        upload->checksum.is_known = true;
        upload->file.stamp = now;
    }
    file_close(&fd);
    return status;
}

static enum status read_upload(void *context, struct view name, const struct uploaded_model *found,
                               struct error *err)
{
    struct migration *migration = context;
    struct uploaded_model upload = *found;
    if (!found->old_path)
        return STATUS_OK;
    upload.old_path = arena_copy(&migration->arena, view_of(found->old_path));
    upload.file.path = arena_copy(&migration->arena, view_of(found->file.path));
    upload.file.relative = arena_copy(&migration->arena, view_of(found->file.relative));
    if (!upload.old_path || !upload.file.path || !upload.file.relative)
        return error_no_memory(err);
    if (migration->log)
        fprintf(migration->log, "slabd: migrating: reading %s, an upload of %" PRIu64 " bytes\n",
                upload.file.path, upload.file.stamp.size);
    if (take_checksum(&upload, err) != STATUS_OK)
        return error_context(err, "the uploaded model \"%.*s\"", VIEW_ARGS(name));
    if (migration->log && !upload.checksum.is_known)
        fprintf(migration->log, "slabd: migrating: it is lost or changed; run slabd verify\n");
    bytes_put(&migration->uploads, &upload, sizeof upload);
    return bytes_status(&migration->uploads, err);
}

static enum status read_uploads(struct migration *migration, struct error *err)
{
    struct txn txn;
    TRY(db_catch_up(migration->store->catalog, err));
    TRY(txn_read(migration->store->catalog, &txn, err));
    enum status status = uploaded_model_visit(&txn, read_upload, migration, err);
    txn_close(&txn);
    return status;
}

static enum status save_uploads(struct txn *txn, struct migration *migration, struct error *err)
{
    const struct uploaded_model *uploads = (const void *)migration->uploads.data;
    for (size_t i = 0; i < migration->uploads.size / sizeof *uploads; i++) {
        TRY(uploaded_model_save(txn, &uploads[i], err));
        TRY(source_remove(txn, uploads[i].old_path, "", err));
    }
    return STATUS_OK;
}

static enum status create_tables(struct txn *txn, struct migration *migration, struct error *err)
{
    (void)migration;
    return txn_create_tables(txn, err);
}

/* What a catalog of format 1 needs, in order. A new store gets none of it. A kill before the third
 * write runs every step again, so each must leave alone what it has done. */
static enum status keep_formats(struct txn *txn, struct migration *migration, struct error *err)
{
    (void)migration;
    return scan_formats_write(txn, FIRST_FORMATS, err);
}

static enum status (*const STEPS[])(struct txn *, struct migration *, struct error *) = {
    create_tables,
    save_uploads,
    keep_formats,
};

static enum status change_catalog(struct txn *txn, void *migration, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(STEPS); i++)
        TRY(STEPS[i](txn, migration, err));
    return STATUS_OK;
}

static enum status create_shard_tables(struct txn *txn, void *unused, struct error *err)
{
    (void)unused;
    return txn_create_tables(txn, err);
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
    for (unsigned i = 0; i < store->shard_count; i++)
        TRY(disk_reserve_write(store, store->shards[i], create_shard_tables, NULL, err));
    store->migrating_from = 0;
    return disk_reserve_write(store, store->catalog, write_format, store, err);
}

static enum status migrate(struct store *store, void *log, struct error *err)
{
    struct migration migration = {store, log};
    /* Between calls, a handle of the C library holds only the file of its appended frames. */
    if (upload_is_any_open(store))
        return store_is_in_use(store, err);
    enum status status = read_uploads(&migration, err);
    if (status == STATUS_OK)
        status = write_all(&migration, err);
    bytes_close(&migration.uploads);
    arena_close(&migration.arena);
    if (status != STATUS_OK)
        return error_context(err, "cannot migrate the store %s", store->path);
    if (log)
        fprintf(log, "slabd: migrated the store %s to format %d\n", store->path, STORE_FORMAT);
    return STATUS_OK;
}

enum status migrate_store(const char *path, FILE *log, struct error *err)
{
    return store_with_old_format(path, migrate, log, err);
}
