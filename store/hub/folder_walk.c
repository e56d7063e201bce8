/* Walks a folder and those below it, following the links that stay within bounds. */
#include "store/hub/folder_walk.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

struct walk_position {
    struct folder_walk *walk;
    char path[PATH_MAX];
    char real[PATH_MAX];
};

/* The folders above the one being listed, so that a link back to one is not followed. */
struct parent_folder {
    const struct parent_folder *above;
    const struct stat *folder;
};

static bool is_among_parents(const struct parent_folder *parents, const struct stat *folder)
{
    while (parents &&
           (parents->folder->st_dev != folder->st_dev || parents->folder->st_ino != folder->st_ino))
        parents = parents->above;
    return parents;
}

static bool wants_file(const struct walk_position *at)
{
    const struct folder_walk *walk = at->walk;
    return !walk->wants || walk->wants(walk->folders, at->path + strlen(walk->root) + 1);
}

static enum status add_file(struct walk_position *at, const struct stat *info, struct error *err)
{
    const char *path = arena_copy(at->walk->arena, view_of(at->path));
    if (!path)
        return error_no_memory(err);
    struct repository_file file = {{path, path + strlen(at->walk->root) + 1, stamp_of(info)},
                                   ORIGIN_DISK};
    bytes_put(at->walk->files, &file, sizeof file);
    return bytes_status(at->walk->files, err);
}

static enum status visit(struct walk_position *at, const struct parent_folder *parents,
                         struct error *err);

static bool may_enter(const struct folder_walk *walk, const char *name)
{
    return name[0] != '.' ||
           (walk->takes_dot_files && strcmp(name, ".") != 0 && strcmp(name, "..") != 0);
}

static enum status list_folder(struct walk_position *at, const struct parent_folder *parents,
                               struct error *err)
{
    enum status status = STATUS_OK;
    size_t size = strlen(at->path), room = PATH_MAX - size;
    DIR *entries = opendir(at->path);
    if (!entries && errno != EACCES && errno != ENOENT)
        return error_errno(err, errno, "cannot list a folder of the repository");
    if (!entries)
        return STATUS_OK;
    for (const struct dirent *entry; status == STATUS_OK && (entry = readdir(entries));)
        if (may_enter(at->walk, entry->d_name) &&
            (size_t)snprintf(at->path + size, room, "/%s", entry->d_name) < room &&
            (entry->d_type != DT_REG || wants_file(at)))
            status = visit(at, parents, err);
    closedir(entries);
    return status;
}

/* Takes the file or folder at the position's path. */
static enum status visit(struct walk_position *at, const struct parent_folder *parents,
                         struct error *err)
{
    struct folder_walk *walk = at->walk;
    struct stat info;
    if (stat(at->path, &info))
        return STATUS_OK;
    bool is_wanted = S_ISDIR(info.st_mode) || (parents && S_ISREG(info.st_mode) && wants_file(at));
    if (!is_wanted || is_among_parents(parents, &info) ||
        data_folders_exclude(walk->folders, at->path))
        return STATUS_OK;
    if (!realpath(at->path, at->real) || !confinement_allows(walk->folders, at->path, at->real))
        return STATUS_OK;
    if (++walk->entries > HUB_MAX_ENTRIES)
        return error_set(err, STATUS_TOO_LARGE,
                         "a repository has at most %d files and folders; give the model a folder "
                         "of its own",
                         HUB_MAX_ENTRIES);
    return S_ISDIR(info.st_mode) ? list_folder(at, &(struct parent_folder){parents, &info}, err)
                                 : add_file(at, &info, err);
}

enum status folder_walk_run(struct folder_walk *walk, const char *folder, struct error *err)
{
    struct walk_position at = {walk};
    snprintf(at.path, sizeof at.path, "%s", folder);
    return visit(&at, NULL, err);
}
