/* Takes a path in a Hub cache apart, and reads the refs that say which snapshot is current. */
#include "store/detect/hub_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum { REF_BYTES = 256 };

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

/* The commit that a branch or tag names, in `text`; empty if there is no such ref. */
static struct view read_ref(const char *path, const struct snapshot_path *snapshot, const char *ref,
                            char text[REF_BYTES])
{
    char file[PATH_MAX];
    snprintf(file, sizeof file, "%.*s/refs/%s", root_size(path, snapshot), path, ref);
    int fd = open(file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t size = fd < 0 ? -1 : read(fd, text, REF_BYTES);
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
    char file[PATH_MAX], text[REF_BYTES];
    struct view current = read_ref(path, snapshot, "main", text);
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

bool hub_cache_has_revision(const char *path, const char *revision)
{
    struct snapshot_path snapshot;
    char text[REF_BYTES];
    return find_snapshot(path, &snapshot) &&
           (view_is(snapshot.commit, revision) ||
            (!strstr(revision, "..") &&
             view_equals(read_ref(path, &snapshot, revision, text), snapshot.commit)));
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
