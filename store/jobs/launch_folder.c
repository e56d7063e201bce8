/* Finds a place for a launch's folder, and removes the folders that killed servers have left. */
#include "store/jobs/launch_folder.h"

#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* A rank maps 4 MiB, and dies of SIGBUS if the file system cannot supply a page of that. */
enum { MIB_PER_RANK = 5, OPEN_FOLDERS = 8 };

#define TEMPLATE "slabd-launch-XXXXXX"
#define PATTERN "slabd-launch-??????"

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info, (void)kind, (void)walk;
    remove(path);
    return 0;
}

static void remove_tree(const char *path)
{
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

/* -1 unless the folder is this user's, was free, and is still there. */
static int lock_folder(const char *path)
{
    struct stat info;
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 && (flock(fd, LOCK_EX | LOCK_NB) || lstat(path, &info) || info.st_uid != geteuid()))
        file_close(&fd);
    return fd;
}

static void remove_abandoned(const char *place)
{
    char path[PATH_MAX];
    DIR *listing = opendir(place);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (!view_matches_glob(view_of(entry->d_name), view_of(PATTERN)))
            continue;
        snprintf(path, sizeof path, "%s/%s", place, entry->d_name);
        int lock = lock_folder(path);
        if (lock >= 0)
            remove_tree(path);
        file_close(&lock);
    }
    closedir(listing);
}

static enum status create_in(const char *place, uint64_t needed_mib, struct launch_folder *folder,
                             struct error *err)
{
    struct statvfs disk;
    if (statvfs(place, &disk))
        return error_errno(err, errno, "%s", place);
    uint64_t free_mib = (uint64_t)disk.f_bavail * disk.f_frsize >> 20;
    if (disk.f_blocks && free_mib < needed_mib) /* one without a limit counts no blocks */
        return error_set(err, STATUS_DISK_FULL, "%s: only %" PRIu64 " MiB free", place, free_mib);
    /* Until it is locked, another server may take it for abandoned. */
    do {
        snprintf(folder->path, sizeof folder->path, "%s/" TEMPLATE, place);
        if (!mkdtemp(folder->path))
            return error_errno(err, errno, "%s", place);
        folder->lock = lock_folder(folder->path);
    } while (folder->lock < 0 && (errno == ENOENT || errno == EWOULDBLOCK));
    if (folder->lock >= 0)
        return STATUS_OK;
    enum status status = error_errno(err, errno, "%s", place);
    rmdir(folder->path);
    return status;
}

enum status launch_folder_open(const char *store, unsigned ranks, struct launch_folder *folder,
                               struct error *err)
{
    const char *places[] = {"/dev/shm", getenv("TMPDIR"), "/tmp", store};
    uint64_t needed_mib = MIB_PER_RANK * (uint64_t)ranks;
    char causes[sizeof err->message] = "";
    folder->lock = -1;
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (!places[i] || !*places[i])
            continue;
        remove_abandoned(places[i]);
        if (folder->lock >= 0)
            continue;
        folder->is_in_dev_shm = i == 0;
        size_t used = strlen(causes);
        if (create_in(places[i], needed_mib, folder, err) != STATUS_OK)
            snprintf(causes + used, sizeof causes - used, "; %s", err->message);
    }
    if (folder->lock >= 0)
        return STATUS_OK;
    return error_set(err, STATUS_IO,
                     "MPI needs a writable folder with %" PRIu64 " MiB free, %d for each rank, "
                     "which TMPDIR can name%s",
                     needed_mib, MIB_PER_RANK, causes);
}

void launch_folder_close(struct launch_folder *folder)
{
    remove_tree(folder->path);
    file_close(&folder->lock);
}
