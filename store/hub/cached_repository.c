/* Finds a repository's folder in a cache, and the snapshot that a revision names. */
#include "store/hub/cached_repository.h"

#include "store/detect/hub_cache.h"
#include "store/hub/folder_walk.h"
#include "store/hub/snapshot.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

enum { SHORTEST_COMMIT = 7 }; /* digits, as git abbreviates one */

/* Whether the repository's folder has a snapshot of this commit that may be served. */
static bool holds(const struct data_folders *folders, const char *cache, const char *commit)
{
    char path[PATH_MAX], real[PATH_MAX];
    return hub_id_is_valid(commit, HUB_ID_SIZE) &&
           snprintf(path, sizeof path, "%s/snapshots/%s", cache, commit) < PATH_MAX &&
           !data_folders_hide(folders, path) && realpath(path, real) &&
           confinement_allows(folders, path, real);
}

/* False unless the branch or tag names a snapshot that is held. */
static bool read_ref(const struct repository *repository, const char *ref, char commit[HUB_ID_SIZE])
{
    char text[HUB_REF_BYTES];
    struct view named = hub_cache_read_ref(view_of(repository->cache), ref, text);
    if (named.size != HUB_ID_SIZE - 1)
        return false;
    snprintf(commit, HUB_ID_SIZE, "%.*s", VIEW_ARGS(named));
    return holds(repository->folders, repository->cache, commit);
}

/* Those whose commits begin with `start`. Stops at two. `commit` becomes one of them. */
static size_t count_snapshots(const struct data_folders *folders, const char *cache,
                              const char *start, char commit[HUB_ID_SIZE])
{
    char path[PATH_MAX];
    size_t count = 0;
    snprintf(path, sizeof path, "%s/snapshots", cache);
    DIR *entries = opendir(path);
    if (!entries)
        return 0;
    for (const struct dirent *entry; count < 2 && (entry = readdir(entries));)
        if (view_starts_with(view_of(entry->d_name), view_of(start)) &&
            holds(folders, cache, entry->d_name)) {
            memcpy(commit, entry->d_name, HUB_ID_SIZE);
            count++;
        }
    closedir(entries);
    return count;
}

static enum status take_if_cache(struct repository *repository, const char *folder,
                                 struct error *err)
{
    char only[HUB_ID_SIZE], named[HUB_ID_SIZE];
    size_t snapshots = count_snapshots(repository->folders, folder, "", only);
    if (!snapshots)
        return STATUS_OK;
    repository->cache = arena_copy(repository->arena, view_of(folder));
    if (!repository->cache)
        return error_no_memory(err);
    bool has_ref = read_ref(repository, "main", named);
    /* A download of a pinned commit or a tag writes no refs/main. */
    if (!has_ref && snapshots > 1)
        return STATUS_OK;
    repository->main = arena_copy(repository->arena, view_of(has_ref ? named : only));
    return repository->main ? STATUS_OK : error_no_memory(err);
}

enum status cached_repository_find(const char *name, struct repository *repository,
                                   struct error *err)
{
    const struct data_folders *folders = repository->folders;
    const char *root = repository->root;
    char folder[PATH_MAX];
    if (root && !hub_cache_is_snapshot(root))
        return STATUS_OK;
    for (size_t i = 0; i < folders->count; i++)
        for (unsigned guess = 0; guess < HUB_CACHE_GUESSES && !repository->cache; guess++)
            if (hub_cache_guess_folder(&folders->items[i], name, guess, folder))
                TRY(take_if_cache(repository, folder, err));
    if (repository->cache || !root)
        return STATUS_OK;
    /* The name is that of one snapshot, such as an older one that was ingested by its path. */
    const char *cache = path_join(repository->arena, view_of(root), "../..");
    if (cache && holds(folders, cache, path_last(root))) {
        repository->cache = cache;
        repository->main = path_last(root);
    }
    return cache ? STATUS_OK : error_no_memory(err);
}

static bool find_commit(const struct repository *repository, const char *revision,
                        char commit[HUB_ID_SIZE])
{
    const char *known = !strcmp(revision, "main") ? repository->main : revision;
    if (!known || !hub_id_is_valid(known, HUB_ID_SIZE))
        return read_ref(repository, revision, commit) ||
               (strlen(revision) >= SHORTEST_COMMIT &&
                count_snapshots(repository->folders, repository->cache, revision, commit) == 1);
    memcpy(commit, known, HUB_ID_SIZE);
    return holds(repository->folders, repository->cache, commit);
}

enum status cached_repository_check_out(struct repository *repository, const char *revision,
                                        struct error *err)
{
    if (find_commit(repository, revision, repository->commit))
        TRY(snapshot_list(repository, err));
    /* An empty listing has no file to carry the mark of a partial one. */
    if (repository->count)
        return STATUS_OK;
    return error_set(err, STATUS_NOT_FOUND,
                     "the mirror's cache has no snapshot of \"%.100s\"; download it there first",
                     revision);
}

bool cached_repository_notes_absent(const struct repository *repository, const char *path)
{
    char note[PATH_MAX];
    struct stat info;
    return !strstr(path, "..") &&
           snprintf(note, sizeof note, "%s/.no_exist/%s/%s", repository->cache, repository->commit,
                    path) < PATH_MAX &&
           !lstat(note, &info) && S_ISREG(info.st_mode);
}

enum status cached_repository_list_refs(const struct repository *repository,
                                        struct repository_ref **refs, size_t *count,
                                        struct error *err)
{
    struct repository_file *files, main = {.file.relative = "main"};
    struct bytes list = {0};
    size_t listed = 0;
    struct folder_walk walk = {repository->folders,
                               arena_printf(repository->arena, "%s/refs", repository->cache),
                               .arena = repository->arena, .files = &list};
    bytes_put(&list, &main, sizeof main);
    enum status status = walk.root ? folder_walk_run(&walk, walk.root, err) : error_no_memory(err);
    if (status == STATUS_OK)
        status = repository_files_keep(&list, repository->arena, &files, &listed, err);
    bytes_close(&list);
    TRY(status);
    *count = 0;
    *refs = arena_array(repository->arena, listed, sizeof **refs);
    if (!*refs)
        return error_no_memory(err);
    for (size_t i = 0; i < listed; i++) {
        struct repository_ref *ref = &(*refs)[*count];
        ref->name = files[i].file.relative;
        *count += find_commit(repository, ref->name, ref->commit);
    }
    return STATUS_OK;
}
