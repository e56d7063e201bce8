#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum { IMPATIENT_BYTES = 2 << 20, COST_OF_A_READ = 16 << 10 };

/* A setting of the thread, since the layers between a loop and its reads need not know of it. */
static _Thread_local struct {
    bool is_set;
    size_t spent;
} impatience;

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

void file_set_impatient(bool impatient)
{
    impatience.is_set = impatient;
    impatience.spent = 0;
}

static ssize_t read_some(int fd, void *out, size_t size, off_t offset)
{
    if (!impatience.is_set)
        return pread(fd, out, size, offset);
    impatience.spent += size + COST_OF_A_READ;
    if (impatience.spent > IMPATIENT_BYTES) {
        errno = EAGAIN;
        return -1;
    }
    ssize_t count = preadv2(fd, &(struct iovec){out, size}, 1, offset, RWF_NOWAIT);
    /* Some file systems cannot tell, and some kernels give 0 where they would wait. */
    return !count || (count < 0 && errno == EOPNOTSUPP) ? pread(fd, out, size, offset) : count;
}

enum status file_read(int fd, uint64_t offset, void *out, size_t size, struct error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = read_some(fd, (char *)out + done, size - done, (off_t)(offset + done));
        if (count < 0 && errno == EAGAIN && impatience.is_set)
            return error_set(err, STATUS_WOULD_BLOCK, "the read would take long");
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
