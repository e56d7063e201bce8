/* Takes a path in a Hub cache apart, and reads the refs that say which snapshot is current. */
#include "store/detect/hub_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static const char PREFIX[] = "/models--", SNAPSHOTS[] = "/snapshots/";

/* Views one path: ... `repository` /snapshots/ `commit` `rest`. */
struct snapshot_path {
    struct view repository; /* with its leading slash */
    struct view commit;
    const char *rest;
};

static bool find_snapshot(const char *path, struct snapshot_path *snapshot)
{
    for (const char *at = path; (at = strstr(at, PREFIX)); at++) {
        const char *end = strchr(at + 1, '/');
        if (!end || !view_starts_with(view_of(end), view_of(SNAPSHOTS)))
            continue;
        const char *commit = end + strlen(SNAPSHOTS), *rest = strchrnul(commit, '/');
        *snapshot = (struct snapshot_path){
            {at, (size_t)(end - at)}, {commit, (size_t)(rest - commit)}, rest};
        return true;
    }
    return false;
}

enum main_branch { NO_MAIN, IS_MAIN, IS_NOT_MAIN };

/* The length of the part of `path` that is the repository's folder. */
static int root_size(const char *path, const struct snapshot_path *snapshot)
{
    return (int)(snapshot->repository.data + snapshot->repository.size - path);
}

struct view hub_cache_read_ref(struct view repository, const char *ref, char text[HUB_REF_BYTES])
{
    char file[PATH_MAX];
    if (strstr(ref, "..") || snprintf(file, sizeof file, "%.*s/refs/%s", (int)repository.size,
                                      repository.data, ref) >= PATH_MAX)
        return (struct view){text, 0};
    int fd = open(file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t size = fd < 0 ? -1 : read(fd, text, HUB_REF_BYTES);
    file_close(&fd);
    return view_trim((struct view){text, size < 0 ? 0 : (size_t)size});
}

static bool is_only_snapshot(const char *path, const struct snapshot_path *snapshot)
{
    char folder[PATH_MAX];
    size_t count = 0;
    snprintf(folder, sizeof folder, "%.*s%s", root_size(path, snapshot), path, SNAPSHOTS);
    DIR *entries = opendir(folder);
    if (!entries)
        return false;
    for (const struct dirent *entry; (entry = readdir(entries));)
        count += entry->d_name[0] != '.';
    closedir(entries);
    return count == 1;
}

static enum main_branch compare_with_main(const char *path, const struct snapshot_path *snapshot)
{
    char file[PATH_MAX], text[HUB_REF_BYTES];
    struct view current =
        hub_cache_read_ref((struct view){path, (size_t)root_size(path, snapshot)}, "main", text);
    if (view_equals(current, snapshot->commit))
        return IS_MAIN;
    snprintf(file, sizeof file, "%.*s%s%.*s", root_size(path, snapshot), path, SNAPSHOTS,
             VIEW_ARGS(current));
    if (current.size && !access(file, F_OK))
        return IS_NOT_MAIN;
    /* A download of a pinned commit or a tag writes no refs/main. */
    return is_only_snapshot(path, snapshot) ? IS_MAIN : NO_MAIN;
}

bool hub_cache_is_snapshot(const char *path)
{
    struct snapshot_path snapshot;
    return find_snapshot(path, &snapshot) && !*snapshot.rest;
}

bool hub_cache_is_stale(const char *path)
{
    struct snapshot_path snapshot;
    return find_snapshot(path, &snapshot) && compare_with_main(path, &snapshot) == IS_NOT_MAIN;
}

const char *hub_cache_alias(const struct data_place *place, struct arena *arena)
{
    struct snapshot_path snapshot;
    if (!find_snapshot(place->path, &snapshot) ||
        compare_with_main(place->path, &snapshot) != IS_MAIN)
        return place->relative;
    /* The data folder may be the repository or its snapshot, and a name given to it then wins. */
    size_t inside = strlen(snapshot.repository.data + 1), relative = strlen(place->relative);
    bool below_folder = snapshot.repository.data >= place->path + strlen(place->folder->path);
    if (!below_folder && *place->folder->name)
        return strlen(place->folder->path) > (size_t)(snapshot.rest - place->path)
                   ? place->relative
                   : arena_printf(arena, "%s%s", place->folder->name, snapshot.rest);
    struct view id = view_after(snapshot.repository, strlen(PREFIX));
    const char *dashes = memmem(id.data, id.size, "--", 2);
    struct view owner = {id.data, dashes ? (size_t)(dashes - id.data) : 0};
    struct view name = view_after(id, dashes ? owner.size + 2 : 0);
    return arena_printf(arena, "%.*s%.*s%s%.*s%s", below_folder ? (int)(relative - inside) : 0,
                        place->relative, VIEW_ARGS(owner), dashes ? "/" : "", VIEW_ARGS(name),
                        snapshot.rest);
}

/* The folder that a cache keeps for the last `parts` parts of `name`, below what comes before them.
 */
static bool guess_below(const char *base, const char *name, unsigned parts, char folder[PATH_MAX])
{
    const char *last = path_last(name), *id = last;
    if (parts == 2 && id == name)
        return false;
    if (parts == 2)
        for (id--; id > name && id[-1] != '/';)
            id--;
    int owner = parts == 2 ? (int)(last - 1 - id) : 0;
    bool has_dashes = memmem(id, parts == 2 ? (size_t)owner : strlen(id), "--", 2);
    return !has_dashes &&
           snprintf(folder, PATH_MAX, "%s/%.*s%s%.*s%s%s", base, (int)(id - name), name, PREFIX + 1,
                    owner, id, parts == 2 ? "--" : "", last) < PATH_MAX;
}

/* For a data folder that is a repository, or lies in one. */
static bool guess_around(const struct data_folder *data, const char *name, char folder[PATH_MAX])
{
    const char *start = NULL;
    for (const char *at = data->path; (at = strstr(at, PREFIX)); at++)
        start = at;
    if (!start)
        return false;
    struct view own = {start, (size_t)(strchrnul(start + 1, '/') - start)};
    bool is_named = *data->name ? !strcmp(name, data->name)
                                : guess_below("", name, strchr(name, '/') ? 2 : 1, folder) &&
                                      view_is(own, folder);
    snprintf(folder, PATH_MAX, "%.*s", (int)(own.data + own.size - data->path), data->path);
    return is_named;
}

bool hub_cache_guess_folder(const struct data_folder *data, const char *name, unsigned guess,
                            char folder[PATH_MAX])
{
    if (!guess)
        return guess_around(data, name, folder);
    const char *below = data_folder_below(data, name);
    return below && guess_below(data->path, below, guess, folder);
}
