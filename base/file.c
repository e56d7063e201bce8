/* The system calls on files and folders, with their retries and their errors. */
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

struct stamp stamp_of(const struct stat *info)
{
    return (struct stamp){(uint64_t)info->st_size, info->st_ino, nanoseconds(info->st_mtim),
                          nanoseconds(info->st_ctim)};
}

bool stamp_equals(struct stamp a, struct stamp b)
{
    return !memcmp(&a, &b, sizeof a);
}

bool stamp_same_data(struct stamp a, struct stamp b)
{
    return a.size == b.size && a.modified_ns == b.modified_ns && a.changed_ns == b.changed_ns;
}

/* A time further ahead than a tick is another machine's. */
void stamp_settle(struct stamp stamp)
{
    enum { LONGEST_TICK_NS = 20000000 };
    struct timespec now;
    while (!clock_gettime(CLOCK_REALTIME_COARSE, &now) &&
           stamp.changed_ns - nanoseconds(now) < LONGEST_TICK_NS)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

enum status file_stamp(int fd, struct stamp *stamp, struct error *err)
{
    struct stat info;
    if (fstat(fd, &info))
        return error_errno(err, errno, "cannot examine the file");
    *stamp = stamp_of(&info);
    return STATUS_OK;
}

static enum status read_exactly(int fd, uint64_t offset, void *out, size_t size, bool may_wait,
                                struct error *err)
{
    for (size_t done = 0; done < size;) {
        struct iovec rest = {(char *)out + done, size - done};
        off_t at = (off_t)(offset + done);
        ssize_t count = may_wait ? pread(fd, rest.iov_base, rest.iov_len, at)
                                 : preadv2(fd, &rest, 1, at, RWF_NOWAIT);
        /* Some file systems cannot tell whether they would wait, and some kernels then give 0. */
        if (count <= 0 && !may_wait)
            return error_set(err, STATUS_WOULD_BLOCK, "the read may have to wait");
        if (count < 0 && errno != EINTR)
            return error_errno(err, errno, "cannot read at byte %" PRIu64, offset + done);
        if (count == 0)
            return error_set(err, STATUS_CONFLICT,
                             "the file now ends before byte %" PRIu64 "; ingest it again",
                             offset + size);
        done += count > 0 ? (size_t)count : 0;
    }
    return STATUS_OK;
}

enum status file_read(int fd, uint64_t offset, void *out, size_t size, struct error *err)
{
    return read_exactly(fd, offset, out, size, true, err);
}

enum status file_read_within(struct read_budget *budget, int fd, uint64_t offset, void *out,
                             size_t size, struct error *err)
{
    enum { BUDGET_BYTES = 2 << 20, COST_OF_A_CALL = 16 << 10 };
    if (budget) {
        budget->spent += size + COST_OF_A_CALL;
        if (budget->spent > BUDGET_BYTES)
            return error_set(err, STATUS_WOULD_BLOCK, "the reads would take long");
    }
    return read_exactly(fd, offset, out, size, !budget, err);
}

bool file_is_on_local_disk(int fd)
{
    enum { XFS_MAGIC = 0x58465342 }; /* older kernel headers lack it */
    static const uint32_t KINDS[] = {EXT4_SUPER_MAGIC, XFS_MAGIC, BTRFS_SUPER_MAGIC,
                                     F2FS_SUPER_MAGIC, TMPFS_MAGIC};
    struct statfs info;
    if (fstatfs(fd, &info))
        return false;
    for (size_t i = 0; i < COUNT_OF(KINDS); i++)
        if ((uint32_t)info.f_type == KINDS[i])
            return true;
    return false;
}

struct view file_read_start(const char *path, char *text, size_t room)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, text, room - 1);
    text[size < 0 ? 0 : size] = '\0';
    file_close(&fd);
    return view_of(text);
}

enum status file_write(int fd, struct view data, struct error *err)
{
    while (data.size) {
        ssize_t count = write(fd, data.data, data.size);
        if (count < 0 && errno != EINTR)
            return error_errno(err, errno, "cannot write");
        data = view_after(data, count > 0 ? (size_t)count : 0);
    }
    return STATUS_OK;
}

enum status folder_create(const char *path, struct error *err)
{
    struct stat info;
    char copy[PATH_MAX];
    if (!stat(path, &info))
        return S_ISDIR(info.st_mode) ? STATUS_OK : error_errno(err, ENOTDIR, "cannot use %s", path);
    if (errno != ENOENT || !*path)
        return error_errno(err, errno, "cannot create the folder \"%s\"", path);
    snprintf(copy, sizeof copy, "%s", path);
    const char *parent = dirname(copy);
    TRY(folder_create(parent, err));
    if (mkdir(path, 0777) && errno != EEXIST)
        return error_errno(err, errno, "cannot create the folder \"%s\"", path);
    return folder_sync(parent, err);
}

enum status folder_sync(const char *path, struct error *err)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    enum status status =
        fd < 0 || fsync(fd) ? error_errno(err, errno, "cannot sync %s", path) : STATUS_OK;
    file_close(&fd);
    return status;
}

void file_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}
