/* The reserve is a file of allocated blocks, which is truncated when its room is needed. */
#include "store/core/disk_reserve.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { MOST_BYTES = 2 << 20, LEAST_BYTES = 512 << 10, STEP_BYTES = 64 << 10 };
enum { LOW_DISK_BYTES = 64 << 20 };

static const char RESERVE_FILE[] = "reserve";

static bool has_less_free(const struct store *store, uint64_t bytes)
{
    struct statvfs disk;
    return !statvfs(store->path, &disk) && disk.f_bavail * disk.f_frsize < bytes;
}

/* Past `owed` bytes, it leaves as much free as it holds. Otherwise it would swallow the room that
 * deleting has made for an ingest. */
static enum status refill(const struct store *store, uint64_t owed, struct error *err)
{
    char path[PATH_MAX];
    struct stamp stamp;
    int code = 0;
    TRY(store_path(store, RESERVE_FILE, path, err));
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_errno(err, errno, "cannot write to the store");
    enum status status = file_stamp(fd, &stamp, err);
    for (; status == STATUS_OK && stamp.size < MOST_BYTES; stamp.size += STEP_BYTES)
        if ((stamp.size >= owed && has_less_free(store, stamp.size)) ||
            (code = posix_fallocate(fd, (off_t)stamp.size, STEP_BYTES)))
            break;
    file_close(&fd);
    if (code && stamp.size < LEAST_BYTES)
        return error_errno(err, code, "cannot add to the store");
    return status;
}

enum status disk_reserve_restore(const struct store *store, struct error *err)
{
    return refill(store, LEAST_BYTES, err);
}

static void release_free_pages(const struct store *store)
{
    db_release_free_pages(store->catalog);
    for (unsigned i = 0; i < store->shard_count; i++)
        db_release_free_pages(store->shards[i]);
}

void disk_reserve_reclaim(const struct store *store)
{
    struct error ignored;
    release_free_pages(store);
    disk_reserve_restore(store, &ignored);
}

bool disk_is_low(const struct store *store)
{
    return has_less_free(store, LOW_DISK_BYTES);
}

enum status disk_reserve_prepare(const struct store *store, struct error *err)
{
    if (!disk_is_low(store) && disk_reserve_restore(store, err) == STATUS_OK)
        return STATUS_OK;
    release_free_pages(store);
    if (disk_reserve_restore(store, err) == STATUS_OK)
        return STATUS_OK;
    return error_context(err,
                         "free some disk, or delete entries; `slabd backup` makes a compact copy");
}

enum status disk_reserve_append(const struct store *store, int fd, struct view data,
                                struct error *err)
{
    off_t start = lseek(fd, 0, SEEK_CUR);
    enum status status = file_write(fd, data, err);
    if (status != STATUS_DISK_FULL || lseek(fd, start, SEEK_SET) < 0)
        return status;
    disk_reserve_reclaim(store);
    return file_write(fd, data, err);
}

enum status disk_reserve_lend(const struct store *store, struct error *err)
{
    char path[PATH_MAX];
    struct stat info;
    TRY(disk_reserve_prepare(store, err));
    TRY(store_path(store, RESERVE_FILE, path, err));
    if (stat(path, &info) || truncate(path, info.st_size - STEP_BYTES))
        return error_errno(err, errno, "cannot add to the store");
    return STATUS_OK;
}

static enum status attempt(struct db *db, change_fn *change, void *context, struct error *err)
{
    struct txn txn;
    TRY(txn_write(db, &txn, err));
    return txn_finish(&txn, change(&txn, context, err), err);
}

enum status disk_reserve_write(const struct store *store, struct db *db, change_fn *change,
                               void *context, struct error *err)
{
    char path[PATH_MAX];
    struct error ignored;
    struct stat before;
    enum status status = attempt(db, change, context, err);
    if (status != STATUS_DISK_FULL ||
        store_path(store, RESERVE_FILE, path, &ignored) != STATUS_OK || stat(path, &before) ||
        truncate(path, 0))
        return status;
    status = attempt(db, change, context, err);
    if (status == STATUS_DISK_FULL) {
        release_free_pages(store);
        status = attempt(db, change, context, err);
    }
    refill(store, before.st_size > LEAST_BYTES ? (uint64_t)before.st_size : LEAST_BYTES, &ignored);
    return status;
}
