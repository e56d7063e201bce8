/* Each process holds a read lock on one byte of users.lock. The byte's offset is a hash of the
 * host's boot and the PID namespace, so a lock on any other byte shows a user from elsewhere. */
#include "store/core/host_lock.h"

#include "base/file.h"
#include "base/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

static bool is_on_network(int folder)
{
    /* The headers of kernels before 5.17 have no names for CIFS and SMB2. */
    static const uint32_t TYPES[] = {NFS_SUPER_MAGIC, SMB_SUPER_MAGIC, AFS_FS_MAGIC,
                                     0xFF534D42 /* CIFS */, 0xFE534D42 /* SMB2 */};
    struct statfs info;
    bool known = !fstatfs(folder, &info);
    for (size_t i = 0; known && i < COUNT_OF(TYPES); i++)
        if ((uint32_t)info.f_type == TYPES[i])
            return true;
    return false;
}

/* A positive offset that stands for this boot of this host, and this PID namespace. */
static off_t own_offset(void)
{
    char boot[64] = "";
    struct stat namespace = {0};
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, boot, sizeof boot);
    file_close(&fd);
    stat("/proc/self/ns/pid", &namespace);
    uint64_t hash = hash_64((struct view){boot, size < 0 ? 0 : (size_t)size}, namespace.st_ino);
    return (off_t)(hash >> 2) + 1;
}

/* A length of 0 reaches to the end. */
static bool is_locked(int fd, off_t start, off_t length)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = start, .l_len = length};
    return !fcntl(fd, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;
}

enum status host_lock_take(int folder, const char *path, int *fd, struct error *err)
{
    off_t own = own_offset();
    *fd = -1;
    if (is_on_network(folder))
        return error_set(
            err, STATUS_CONFLICT,
            "%s is on a network file system, where a store is not safe; give --store a "
            "folder on a local disk",
            path);
    *fd = openat(folder, "users.lock", O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (*fd < 0 ||
        fcntl(*fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK, .l_start = own, .l_len = 1}))
        return error_errno(err, errno, "cannot lock the store %s", path);
    if (is_locked(*fd, 0, own) || is_locked(*fd, own + 1, 0))
        return error_set(err, STATUS_CONFLICT,
                         "the store %s is in use from another host, container or PID namespace; "
                         "run this command there",
                         path);
    return STATUS_OK;
}

bool host_lock_is_shared(int fd)
{
    return is_locked(fd, 0, 0);
}
