/* Preloaded into slabd's programs by tests/support/gate.py. At each step that durability depends on
 * it sends a line to the socket that GATE_SOCKET names, and waits until the test closes that. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

static void stop_at(const char *kind, const char *subject)
{
    struct sockaddr_un address = {AF_UNIX};
    const char *name = getenv("GATE_SOCKET");
    int saved = errno;
    char byte;
    if (!name || strncmp(program_invocation_short_name, "slabd", strlen("slabd")) != 0)
        return;
    int size = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", name);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (!connect(fd, (struct sockaddr *)&address, (socklen_t)(sizeof(sa_family_t) + 1 + size)) &&
        dprintf(fd, "%d %s %s\n", getpid(), kind, subject) > 0)
        while (read(fd, &byte, 1) < 0 && errno == EINTR)
            continue;
    close(fd);
    errno = saved;
}

static void stop_at_file(const char *kind, int fd)
{
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) > 0)
        stop_at(kind, path);
}

int fsync(int fd)
{
    stop_at_file("sync", fd);
    return REAL(fsync)(fd);
}

int fdatasync(int fildes)
{
    stop_at_file("sync", fildes);
    return REAL(fdatasync)(fildes);
}

/* LMDB commits by writing its header through a descriptor that syncs. */
ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    ssize_t written = REAL(pwrite)(fd, buf, n, offset);
    if (written > 0 && fcntl(fd, F_GETFL) & O_DSYNC)
        stop_at_file("commit", fd);
    return written;
}

int renameat(int oldfd, const char *old, int newfd, const char *new)
{
    stop_at("rename", new);
    return REAL(renameat)(oldfd, old, newfd, new);
}

static void stop_at_reply(const char *data, size_t size)
{
    static const char START[] = "HTTP/1.1 ";
    char code[4] = "";
    if (size > sizeof START + sizeof code && !memcmp(data, START, strlen(START)))
        stop_at("reply", memcpy(code, data + strlen(START), sizeof code - 1));
}

ssize_t send(int fd, const void *buf, size_t n, int flags)
{
    stop_at_reply(buf, n);
    return REAL(send)(fd, buf, n, flags);
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    if (message->msg_iovlen)
        stop_at_reply(message->msg_iov->iov_base, message->msg_iov->iov_len);
    return REAL(sendmsg)(fd, message, flags);
}
