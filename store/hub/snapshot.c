/* Joins what a cache knows of a commit from two places:
 *
 *   snapshots/COMMIT/PATH    a link to blobs/ETAG for each file that is held
 *   trees/COMMIT.json        if it is there, all files of the commit, with their sizes and ids
 *
 * Clients keep for ever what they are told about a real commit. So a listing counts as whole only
 * if it is the tree, with nothing taken out. */
#include "store/hub/snapshot.h"

#include "store/hub/folder_walk.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_TREE_BYTES = 16 << 20 };

struct file_list {
    struct repository_file *files;
    size_t count;
};

static bool is_plain_path(const char *path)
{
    struct view rest = view_of(path), part;
    bool is_plain = rest.size < PATH_MAX;
    while (is_plain && view_split(&rest, '/', &part))
        is_plain = part.size && !view_is(part, ".") && !view_is(part, "..");
    return is_plain;
}

static bool read_tree_entry(const char *path, json_t *entry, struct repository_file *file)
{
    const char *oid, *sha256 = NULL;
    json_int_t size;
    if (json_unpack(entry, "{s:I, s:s, s?s}", "size", &size, "blob_id", &oid, "lfs_sha256",
                    &sha256) ||
        size < 0 || !hub_id_is_valid(oid, HUB_ID_SIZE) ||
        (sha256 && !hub_id_is_valid(sha256, HUB_SHA256_SIZE)) || !is_plain_path(path))
        return false;
    *file = (struct repository_file){{.stamp.size = (uint64_t)size}, ORIGIN_TREE};
    memcpy(file->oid, oid, HUB_ID_SIZE);
    if (sha256)
        memcpy(file->sha256, sha256, HUB_SHA256_SIZE);
    return true;
}

/* The tree is left empty if there is none, or if it is damaged, too large or of another version. */
static enum status read_tree(const struct repository *repository, struct file_list *tree,
                             struct error *err)
{
    char path[PATH_MAX];
    struct stat info;
    struct bytes list = {0};
    json_t *document = NULL, *entry;
    const char *name;
    snprintf(path, sizeof path, "%s/trees/%s.json", repository->cache, repository->commit);
    if (!lstat(path, &info) && S_ISREG(info.st_mode) && info.st_size <= MAX_TREE_BYTES)
        document = json_load_file(path, 0, NULL);
    json_t *files = json_object_get(document, "files");
    bool is_valid = json_integer_value(json_object_get(document, "format_version")) == 1 &&
                    json_object_size(files) <= HUB_MAX_ENTRIES;
    json_object_foreach(files, name, entry)
    {
        struct repository_file file;
        is_valid = is_valid && read_tree_entry(name, entry, &file);
        if (!is_valid)
            break;
        file.file.relative = arena_copy(repository->arena, view_of(name));
        list.failed |= !file.file.relative;
        bytes_put(&list, &file, sizeof file);
    }
    enum status status =
        is_valid ? repository_files_keep(&list, repository->arena, &tree->files, &tree->count, err)
                 : STATUS_OK;
    json_decref(document);
    bytes_close(&list);
    return status;
}

/* Only the first link names the ETag. The blob may link on to one that repositories share, which is
 * named by another hash. */
static enum status read_link(struct repository_file *file, struct error *err)
{
    char target[PATH_MAX];
    ssize_t size = readlink(file->file.path, target, sizeof target - 1);
    target[size < 0 ? 0 : size] = '\0';
    const char *etag = path_last(target);
    if (!view_ends_with_any_case(path_parent(target), "/blobs"))
        return STATUS_OK;
    if (hub_id_is_valid(etag, HUB_ID_SIZE))
        memcpy(file->oid, etag, HUB_ID_SIZE);
    if (!hub_id_is_valid(etag, HUB_SHA256_SIZE))
        return STATUS_OK;
    memcpy(file->sha256, etag, HUB_SHA256_SIZE);
    return lfs_pointer_set_oid(file, err);
}

/* `home` is the repository's folder without links. */
static bool stays_in_cache(const char *home, const char *path)
{
    char real[PATH_MAX];
    size_t above = path_parent(home).size;
    return realpath(path, real) &&
           (path_is_within(real, home) ||
            (!strncmp(real, home, above) && path_is_within(real + above, "/blobs")));
}

/* A file that is no link to a blob is left without ids. */
static enum status list_held(const struct repository *repository, const char *root,
                             struct file_list *held, struct error *err)
{
    char home[PATH_MAX];
    struct bytes list = {0};
    struct folder_walk walk = {repository->folders, root, .takes_dot_files = true,
                               .arena = repository->arena, .files = &list};
    size_t count = 0;
    if (!realpath(repository->cache, home))
        return STATUS_OK;
    enum status status = folder_walk_run(&walk, root, err);
    if (status == STATUS_OK)
        status = repository_files_keep(&list, repository->arena, &held->files, &count, err);
    bytes_close(&list);
    TRY(status);
    for (size_t i = 0; i < count; i++) {
        if (!repository->folders->follow_symlinks &&
            !stays_in_cache(home, held->files[i].file.path))
            continue;
        held->files[held->count] = held->files[i];
        TRY(read_link(&held->files[held->count++], err));
    }
    return STATUS_OK;
}

/* A file that a client downloaded for this commit, and that the tree lacks, proves the tree wrong.
 */
static bool tree_has_all(struct file_list tree, struct file_list held)
{
    for (size_t i = 0; i < held.count; i++)
        if (*held.files[i].oid &&
            !repository_files_find(tree.files, tree.count, held.files[i].file.relative))
            return false;
    return true;
}

/* A file of another size or ETag is not the commit's, and so counts as not held. */
static bool is_listed_file(const struct repository_file *held, const struct repository_file *listed)
{
    return held->file.stamp.size == listed->file.stamp.size &&
           (!*held->oid || !strcmp(repository_file_etag(held), repository_file_etag(listed)));
}

static void take_tree(struct repository *repository, const char *root, struct file_list tree,
                      struct file_list held)
{
    char path[2 * PATH_MAX];
    repository->files = tree.files;
    for (size_t i = 0; i < tree.count; i++) {
        struct repository_file listed = tree.files[i];
        const struct repository_file *found =
            repository_files_find(held.files, held.count, listed.file.relative);
        if (found && is_listed_file(found, &listed)) {
            listed.file = found->file;
            listed.origin = ORIGIN_DISK;
        }
        snprintf(path, sizeof path, "%s/%s", root, listed.file.relative);
        if (!data_folders_exclude(repository->folders, path))
            repository->files[repository->count++] = listed;
    }
    repository->is_partial = repository->count < tree.count;
}

static void take_held(struct repository *repository, struct file_list held)
{
    repository->files = held.files;
    repository->is_partial = true;
    for (size_t i = 0; i < held.count; i++) {
        struct repository_file file = held.files[i];
        /* Nothing shows that such a dot file came from the Hub. */
        if (!*file.oid && data_folders_hide(repository->folders, file.file.path))
            continue;
        /* No time or inode goes into it, so that copies of the cache agree. */
        if (!*file.oid) {
            struct view size = {(const char *)&file.file.stamp.size, sizeof file.file.stamp.size};
            struct hash place = hash_join(hash_of(view_of(repository->commit)),
                                          hash_of(view_of(file.file.relative)));
            hub_id_make_up(hash_join(place, hash_of(size)), file.oid);
        }
        repository->files[repository->count++] = file;
    }
}

enum status snapshot_list(struct repository *repository, struct error *err)
{
    struct file_list tree = {0}, held = {0};
    const char *root =
        arena_printf(repository->arena, "%s/snapshots/%s", repository->cache, repository->commit);
    if (!root)
        return error_no_memory(err);
    TRY(read_tree(repository, &tree, err));
    TRY(list_held(repository, root, &held, err));
    if (tree.count && tree_has_all(tree, held))
        take_tree(repository, root, tree, held);
    else
        take_held(repository, held);
    return STATUS_OK;
}
