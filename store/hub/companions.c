/* Walks a repository's folders for the files that are not weights, going by their suffixes. */
#include "store/hub/companions.h"

#include "store/detect/hub_cache.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_ENTRIES = 100000 }; /* files listed and folders entered */

static const char *const SUFFIXES[] = {".json",  ".txt", ".model", ".tiktoken",
                                       ".jinja", ".md",  ".py"};

/* One of these tells a model's own folder from one that merely has models somewhere below it. */
static const char *const MANIFESTS[] = {"model_index.json", "modules.json", "config.json"};

struct companion_walk {
    const struct data_folders *folders;
    size_t root_size;
    struct arena *arena;
    struct bytes *files;
    size_t entries;
    char path[PATH_MAX];
    char real[PATH_MAX];
};

/* The folders above the one being listed, so that a link back to one is not followed. */
struct parent_folder {
    const struct parent_folder *above;
    const struct stat *folder;
};

static bool is_companion(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(SUFFIXES); i++)
        if (view_ends_with_any_case(view_of(name), SUFFIXES[i]))
            return true;
    return false;
}

static bool is_among_parents(const struct parent_folder *parents, const struct stat *folder)
{
    while (parents &&
           (parents->folder->st_dev != folder->st_dev || parents->folder->st_ino != folder->st_ino))
        parents = parents->above;
    return parents;
}

static enum status add_file(struct companion_walk *walk, const struct stat *info, struct error *err)
{
    const char *path = arena_copy(walk->arena, view_of(walk->path));
    if (!path)
        return error_no_memory(err);
    struct repository_file file = {{path, path + walk->root_size + 1, stamp_of(info)},
                                   stamp_of(info)};
    bytes_put(walk->files, &file, sizeof file);
    return STATUS_OK;
}

static enum status visit(struct companion_walk *walk, const struct parent_folder *parents,
                         struct error *err);

static enum status list_folder(struct companion_walk *walk, const struct parent_folder *parents,
                               struct error *err)
{
    enum status status = STATUS_OK;
    size_t size = strlen(walk->path);
    DIR *entries = opendir(walk->path);
    if (!entries && errno != EACCES && errno != ENOENT)
        return error_errno(err, errno, "cannot list a folder of the repository");
    if (!entries)
        return STATUS_OK;
    for (const struct dirent *entry; status == STATUS_OK && (entry = readdir(entries));)
        if (entry->d_name[0] != '.' && (entry->d_type != DT_REG || is_companion(entry->d_name)) &&
            (size_t)snprintf(walk->path + size, PATH_MAX - size, "/%s", entry->d_name) <
                PATH_MAX - size)
            status = visit(walk, parents, err);
    closedir(entries);
    return status;
}

/* Takes the file or folder at the walk's path. What is out of bounds is not there. */
static enum status visit(struct companion_walk *walk, const struct parent_folder *parents,
                         struct error *err)
{
    struct stat info;
    if (stat(walk->path, &info))
        return STATUS_OK;
    bool is_wanted = S_ISDIR(info.st_mode) || (S_ISREG(info.st_mode) && is_companion(walk->path));
    if (!is_wanted || is_among_parents(parents, &info) ||
        data_folders_hide(walk->folders, walk->path))
        return STATUS_OK;
    if (!realpath(walk->path, walk->real) ||
        !confinement_allows(walk->folders, walk->path, walk->real))
        return STATUS_OK;
    if (++walk->entries > MAX_ENTRIES)
        return error_set(err, STATUS_TOO_LARGE,
                         "a repository has at most %d files and folders; give the model a folder "
                         "of its own",
                         MAX_ENTRIES);
    return S_ISDIR(info.st_mode) ? list_folder(walk, &(struct parent_folder){parents, &info}, err)
                                 : add_file(walk, &info, err);
}

static bool is_whole(const char *root)
{
    char path[PATH_MAX];
    for (size_t i = 0; i < COUNT_OF(MANIFESTS); i++)
        if (snprintf(path, sizeof path, "%s/%s", root, MANIFESTS[i]) < PATH_MAX &&
            !access(path, F_OK))
            return true;
    return hub_cache_is_snapshot(root);
}

static int by_text(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

enum status companions_list(const struct data_folders *folders, const char *root,
                            const char **homes, size_t count, struct arena *arena,
                            struct bytes *files, struct error *err)
{
    struct companion_walk walk = {folders, strlen(root), arena, files};
    const char *walked = NULL;
    if (!count)
        return STATUS_OK;
    if (is_whole(root))
        homes[0] = root;
    qsort(homes, count, sizeof *homes, by_text);
    for (size_t i = 0; i < count; i++) {
        if (walked && path_is_within(homes[i], walked))
            continue;
        walked = homes[i];
        snprintf(walk.path, sizeof walk.path, "%s", walked);
        TRY(visit(&walk, NULL, err));
    }
    return STATUS_OK;
}
