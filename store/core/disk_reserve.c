/* The reserve is a file of allocated blocks, which is truncated when its room is needed. */
#include "store/core/disk_reserve.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { MOST_BYTES = 2 << 20, LEAST_BYTES = 512 << 10, STEP_BYTES = 64 << 10 };

static const char RESERVE_FILE[] = "reserve";

enum status disk_reserve_restore(const struct store *store, struct error *err)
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
        if ((code = posix_fallocate(fd, (off_t)stamp.size, STEP_BYTES)))
            break;
    file_close(&fd);
    if (code && stamp.size < LEAST_BYTES)
        return error_errno(err, code, "cannot add to the store");
    return status;
}

enum status disk_reserve_lend(const struct store *store, struct error *err)
{
    char path[PATH_MAX];
    struct stat info;
    TRY(disk_reserve_restore(store, err));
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
    enum status status = attempt(db, change, context, err);
    if (status != STATUS_DISK_FULL ||
        store_path(store, RESERVE_FILE, path, &ignored) != STATUS_OK || truncate(path, 0))
        return status;
    status = attempt(db, change, context, err);
    disk_reserve_restore(store, &ignored);
    return status;
}
