/* Guards against the two ways in which LMDB's mapped files end in a SIGBUS: a sparse lock file on a
 * full disk, and a data file that was cut short. Also gives free pages back to the disk. */
#include "store/core/db_file.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { READER_SLOT_BYTES = 64, LOCK_HEADER_BYTES = 4096, FREE_LIST = 0, HEADER_PAGES = 2 };

enum status db_file_prepare(const char *path, unsigned readers, struct error *err)
{
    char lock_path[PATH_MAX];
    struct stat info;
    off_t bytes = LOCK_HEADER_BYTES + (off_t)readers * READER_SLOT_BYTES;
    snprintf(lock_path, sizeof lock_path, "%s-lock", path);
    /* Some file systems refuse even a needless fallocate() when they are full. */
    if (!stat(lock_path, &info) && info.st_blocks * S_BLKSIZE >= bytes)
        return STATUS_OK;
    int fd = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    bool failed = fd < 0 || (fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, bytes) && errno != EOPNOTSUPP);
    enum status status = failed ? error_errno(err, errno, "cannot write %s", lock_path) : STATUS_OK;
    file_close(&fd);
    return status;
}

/* A record of the free list has the number of the transaction that freed its pages as its key. Its
 * value is a count, and then that many page numbers, from the highest down. */
static size_t number_at(MDB_val numbers, size_t index)
{
    size_t number;
    memcpy(&number, (char *)numbers.mv_data + index * sizeof number, sizeof number);
    return number;
}

static size_t listed_pages(MDB_val list)
{
    size_t room = list.mv_size / sizeof(size_t);
    return room && number_at(list, 0) < room ? number_at(list, 0) : 0;
}

static size_t count_free_pages(MDB_cursor *cursor, size_t from, size_t to)
{
    size_t count = 0;
    for (MDB_val key, list; !mdb_cursor_get(cursor, &key, &list, MDB_NEXT);)
        for (size_t i = 1; i <= listed_pages(list); i++)
            count += number_at(list, i) >= from && number_at(list, i) < to;
    return count;
}

static void punch_listed(int fd, size_t page_bytes, size_t last_page, MDB_val list)
{
    for (size_t i = 1, run; i <= listed_pages(list); i += run) {
        size_t highest = number_at(list, i);
        run = 1;
        while (i + run <= listed_pages(list) && number_at(list, i + run) + run == highest)
            run++;
        if (highest <= last_page && highest + 1 >= HEADER_PAGES + run)
            fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                      (off_t)((highest + 1 - run) * page_bytes), (off_t)(run * page_bytes));
    }
}

void db_file_punch_free_pages(MDB_txn *snapshot, size_t oldest)
{
    MDB_env *env = mdb_txn_env(snapshot);
    MDB_envinfo info;
    MDB_stat pages;
    MDB_cursor *cursor;
    MDB_val key, list;
    int fd;
    if (mdb_env_get_fd(env, &fd) || mdb_env_info(env, &info) || mdb_env_stat(env, &pages) ||
        mdb_cursor_open(snapshot, FREE_LIST, &cursor))
        return;
    while (!mdb_cursor_get(cursor, &key, &list, MDB_NEXT) && key.mv_size == sizeof(size_t) &&
           number_at(key, 0) < oldest)
        punch_listed(fd, pages.ms_psize, info.me_last_pgno, list);
    mdb_cursor_close(cursor);
}

/* LMDB never writes a page that was taken and freed in one transaction, so a sound file can be
 * short. The list may itself lie past the end, so a child reads it. */
static bool are_all_free(MDB_txn *txn, size_t from, size_t to)
{
    MDB_cursor *cursor;
    int result = -1;
    if (mdb_cursor_open(txn, FREE_LIST, &cursor))
        return false;
    pid_t child = fork();
    if (child == 0) {
        signal(SIGBUS, SIG_DFL);
        _exit(count_free_pages(cursor, from, to) != to - from);
    }
    while (child > 0 && waitpid(child, &result, 0) < 0 && errno == EINTR)
        continue;
    mdb_cursor_close(cursor);
    return result == 0;
}

/* `*settled` is false if a commit came between looking at the header and taking the snapshot. */
static enum status check_length(MDB_env *env, int fd, const char *path, bool *settled,
                                struct error *err)
{
    MDB_envinfo info;
    MDB_stat pages;
    MDB_txn *txn;
    struct stamp file;
    mdb_env_info(env, &info);
    mdb_env_stat(env, &pages);
    TRY(file_stamp(fd, &file, err));
    size_t present = file.size / pages.ms_psize, needed = info.me_last_pgno + 1;
    bool sound = present >= needed;
    *settled = true;
    if (!sound && !mdb_txn_begin(env, NULL, MDB_RDONLY, &txn)) {
        *settled = mdb_txn_id(txn) == info.me_last_txnid;
        sound = !*settled || are_all_free(txn, present, needed);
        mdb_txn_abort(txn);
    }
    /* The commit may be one whose writer died, which only another writer brings into view. */
    if (!*settled && !mdb_txn_begin(env, NULL, 0, &txn))
        mdb_txn_abort(txn);
    if (sound)
        return STATUS_OK;
    return error_set(err, STATUS_DAMAGED,
                     "%s is truncated: it has %zu bytes and needs %zu; restore it from a backup",
                     path, (size_t)file.size, needed * pages.ms_psize);
}

enum status db_file_check(MDB_env *env, const char *path, struct error *err)
{
    int fd;
    mdb_env_get_fd(env, &fd);
    if (fcntl(fd, F_SETFD, FD_CLOEXEC))
        return error_errno(err, errno, "cannot use %s", path);
    for (bool settled = false; !settled;)
        TRY(check_length(env, fd, path, &settled, err));
    return STATUS_OK;
}
