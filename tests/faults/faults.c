/* CMakeLists.txt gives the linker a --wrap for each function that is wrapped here. */
#include "tests/faults/faults.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the linker's names

/* A wrapper can be handed nothing. LMDB copies on a second thread. */
static struct {
    atomic_long countdown;
    atomic_long held;
    const char *_Atomic failed;
    bool lasting;
} faults;

void faults_begin(long nth, bool lasting)
{
    faults.failed = NULL;
    faults.lasting = lasting;
    faults.countdown = nth;
}

const char *faults_end(void)
{
    faults.countdown = 0;
    faults.lasting = false;
    return faults.failed;
}

long faults_held(void)
{
    return faults.held;
}

static bool fails(const char *function, int code)
{
    if (faults.countdown > 0 && --faults.countdown == 0)
        faults.failed = function;
    else if (!faults.failed || !faults.lasting)
        return false;
    errno = code;
    return true;
}

#define WRAPPER(type, name, parameters)                                                            \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters

/* `takes` says whether `result` is something that must be given back. */
#define WRAP(type, name, parameters, arguments, code, failure, takes)                              \
    WRAPPER(type, name, parameters)                                                                \
    {                                                                                              \
        type result = fails(#name, code) ? failure : __real_##name arguments;                      \
        faults.held += takes;                                                                      \
        return result;                                                                             \
    }

WRAP(void *, malloc, (size_t n), (n), ENOMEM, NULL, !!result)
WRAP(void *, calloc, (size_t n, size_t m), (n, m), ENOMEM, NULL, !!result)
WRAP(void *, realloc, (void *p, size_t n), (p, n), ENOMEM, NULL, (result && !p))
WRAP(char *, strdup, (const char *s), (s), ENOMEM, NULL, !!result)
WRAP(char *, realpath, (const char *s, char *out), (s, out), EIO, NULL, (result && !out))
WRAP(int, posix_memalign, (void **p, size_t a, size_t n), (p, a, n), ENOMEM, ENOMEM, !result)
WRAP(void *, mmap, (void *p, size_t n, int a, int b, int fd, off_t at), (p, n, a, b, fd, at),
     ENOMEM, MAP_FAILED, result != MAP_FAILED)
WRAP(int, pthread_create, (pthread_t * t, const pthread_attr_t *a, void *(*f)(void *), void *p),
     (t, a, f, p), EAGAIN, EAGAIN, 0)
WRAP(DIR *, opendir, (const char *s), (s), EIO, NULL, !!result)
WRAP(int, mkostemp, (char *s, int flags), (s, flags), ENOSPC, -1, result >= 0)
WRAP(int, mkdir, (const char *s, mode_t mode), (s, mode), ENOSPC, -1, 0)
WRAP(int, renameat, (int a, const char *s, int b, const char *t), (a, s, b, t), EIO, -1, 0)
WRAP(int, stat, (const char *s, struct stat *out), (s, out), EIO, -1, 0)
WRAP(int, lstat, (const char *s, struct stat *out), (s, out), EIO, -1, 0)
WRAP(int, fstat, (int fd, struct stat *out), (fd, out), EIO, -1, 0)
WRAP(int, flock, (int fd, int how), (fd, how), ENOLCK, -1, 0)
WRAP(int, ftruncate, (int fd, off_t n), (fd, n), EIO, -1, 0)
WRAP(int, fallocate, (int fd, int how, off_t at, off_t n), (fd, how, at, n), ENOSPC, -1, 0)
WRAP(int, posix_fallocate, (int fd, off_t at, off_t n), (fd, at, n), ENOSPC, ENOSPC, 0)
WRAP(ssize_t, readlink, (const char *s, char *out, size_t n), (s, out, n), EIO, -1, 0)
WRAP(ssize_t, read, (int fd, void *p, size_t n), (fd, p, n), EIO, -1, 0)
WRAP(ssize_t, pread, (int fd, void *p, size_t n, off_t at), (fd, p, n, at), EIO, -1, 0)
WRAP(ssize_t, write, (int fd, const void *p, size_t n), (fd, p, n), ENOSPC, -1, 0)
WRAP(ssize_t, pwrite, (int fd, const void *p, size_t n, off_t at), (fd, p, n, at), EIO, -1, 0)
WRAP(ssize_t, writev, (int fd, const struct iovec *v, int n), (fd, v, n), ENOSPC, -1, 0)
WRAP(ssize_t, sendfile, (int to, int fd, off_t *at, size_t n), (to, fd, at, n), ENOSPC, -1, 0)
WRAP(int, fsync, (int fd), (fd), EIO, -1, 0)
WRAP(int, fdatasync, (int fd), (fd), EIO, -1, 0)

WRAPPER(int, openat, (int folder, const char *path, int flags, ...))
{
    va_list rest;
    va_start(rest, flags);
    int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
    va_end(rest);
    int fd = fails("open", EIO) ? -1 : __real_openat(folder, path, flags, mode);
    faults.held += fd >= 0;
    return fd;
}

WRAPPER(int, open, (const char *path, int flags, ...))
{
    va_list rest;
    va_start(rest, flags);
    int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
    va_end(rest);
    return __wrap_openat(AT_FDCWD, path, flags, mode);
}

WRAPPER(void, free, (void *memory))
{
    faults.held -= memory != NULL;
    __real_free(memory);
}

WRAPPER(int, munmap, (void *memory, size_t size))
{
    faults.held -= memory != MAP_FAILED;
    return __real_munmap(memory, size);
}

WRAPPER(int, close, (int fd))
{
    faults.held--;
    return __real_close(fd);
}

WRAPPER(int, closedir, (DIR * entries))
{
    faults.held--;
    return __real_closedir(entries);
}

// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)
