/* Checks where a path, or an open file, really leads. */
#include "store/core/confinement.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { XET_HASH_DIGITS = 64 }; /* which name a shared blob */

/* Whether `real` lies in the folder "blobs" that follows the first `size` bytes of `path`. */
static bool is_in_blobs(const char *path, size_t size, const char *real)
{
    return !strncmp(path, real, size) && path_is_within(real + size, "/blobs");
}

/* Whether `real` is a blob of the repository whose snapshot holds `path`, or one that the
 * repositories of its cache share. */
static bool is_own_hub_blob(const char *path, const char *real)
{
    for (const char *at = path; (at = strstr(at, "/models--")); at++) {
        const char *end = strchr(at + 1, '/');
        if (!end || !path_is_within(end, "/snapshots"))
            continue;
        if (is_in_blobs(path, (size_t)(end - path), real) ||
            (is_in_blobs(path, (size_t)(at - path), real) &&
             strspn(path_last(real), "0123456789abcdef") == XET_HASH_DIGITS))
            return true;
    }
    return false;
}

bool confinement_allows(const struct data_folders *folders, const char *path, const char *real)
{
    bool inside = folders->follow_symlinks || is_own_hub_blob(path, real);
    for (size_t i = 0; i < folders->count && !inside; i++)
        inside = path_is_within(real, folders->items[i].path);
    return inside && !confinement_is_store(folders, real);
}

bool confinement_is_store(const struct data_folders *folders, const char *real)
{
    if (!folders->store || !path_is_within(real, folders->store))
        return false;
    /* A data folder may itself lie below the store's folder. */
    for (size_t i = 0; i < folders->count; i++)
        if (path_is_within(real, folders->items[i].path) &&
            path_is_within(folders->items[i].path, folders->store))
            return false;
    return true;
}

/* The absolute path that `given` means in this folder; NULL if it cannot lie in it. */
static enum status path_in(const struct data_folder *folder, const char *given, struct arena *arena,
                           const char **path, struct error *err)
{
    const char *base = folder->path;
    if (given[0] != '/' && *folder->name) {
        /* Worked out below a stand-in root, so that a leading ".." is not lost. */
        given = path_join(arena, view_of("/\n"), given);
        base = arena_printf(arena, "/\n/%s", folder->name);
    } else {
        given = path_join(arena, view_of(folder->path), given);
        /* The folder may have been given, and be known to the user, through a link. */
        if (given && !path_is_within(given, base) && folder->given && folder->given[0] == '/')
            base = path_join(arena, view_of("/"), folder->given);
    }
    if (!given || !base)
        return error_no_memory(err);
    *path = NULL;
    if (!path_is_within(given, base))
        return STATUS_OK;
    const char *below = given + strlen(base);
    *path = path_join(arena, view_of(folder->path), below + (*below == '/'));
    return *path ? STATUS_OK : error_no_memory(err);
}

/* Whether the deepest part of `path` that exists is within bounds, so that the answer for a path
 * behind an escaping link does not tell what exists there. */
static bool leads_inside(const struct data_folders *folders, const char *path)
{
    char part[PATH_MAX], real[PATH_MAX];
    snprintf(part, sizeof part, "%s", path);
    while (!realpath(*part ? part : "/", real))
        part[path_parent(part).size] = '\0';
    return confinement_allows(folders, path, real);
}

enum status confinement_locate(const struct data_folders *folders, const char *given,
                               struct arena *arena, struct data_place *place, struct error *err)
{
    const struct data_folder *found = NULL;
    const char *path = NULL;
    struct stat info;
    for (size_t i = 0; i < folders->count; i++) {
        const char *candidate;
        TRY(path_in(&folders->items[i], given, arena, &candidate, err));
        if (candidate && (!found || strlen(folders->items[i].path) > strlen(found->path))) {
            found = &folders->items[i];
            path = candidate;
        }
    }
    if (!found && given[0] != '/' && folders->count && *folders->items[0].name &&
        !strstr(given, ".."))
        return error_set(err, STATUS_NOT_FOUND,
                         "\"%s\" does not start with the name of a data folder, such as \"%s/\"",
                         given, folders->items[0].name);
    if (!found || !leads_inside(folders, path))
        return error_set(err, STATUS_FORBIDDEN,
                         "\"%s\" is outside the data folders; give a path inside one, or upload "
                         "the file",
                         given);
    if (lstat(path, &info))
        return error_set(err, STATUS_NOT_FOUND,
                         "the data folders hold no \"%s\"; to drop the entries of a path that is "
                         "gone, ingest the folder above it with prune",
                         given);
    return data_folder_place(found, path, arena, place, err);
}

static enum status check_open_file(const struct data_folders *folders, const char *path, int fd,
                                   struct stamp *stamp, struct error *err)
{
    char link[64], real[PATH_MAX];
    struct stat info;
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t size = readlink(link, real, sizeof real - 1);
    if (size < 0 || fstat(fd, &info))
        return error_errno(err, errno, "cannot tell where the file lies");
    real[size] = '\0';
    if (folders && !confinement_allows(folders, path, real))
        return error_set(err, STATUS_FORBIDDEN,
                         "the path leads outside the data folders; --follow-symlinks allows links "
                         "that do");
    if (!S_ISREG(info.st_mode))
        return error_set(err, STATUS_BAD_FILE, "it is not a regular file");
    *stamp = stamp_of(&info);
    return STATUS_OK;
}

enum status confinement_open(const struct data_folders *folders, const char *path, int *fd,
                             struct stamp *stamp, struct error *err)
{
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    *fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (*fd < 0 && (errno == ENOENT || errno == ENOTDIR))
        return error_set(err, STATUS_NOT_FOUND, "the file is missing, or is a link to nothing");
    if (*fd < 0)
        return error_errno(err, errno, "cannot open the file");
    enum status status = check_open_file(folders, path, *fd, stamp, err);
    if (status != STATUS_OK)
        file_close(fd);
    return status;
}
