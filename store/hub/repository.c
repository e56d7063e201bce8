/* Builds a repository in three steps. The models named below it give its root folder. Every
 * model in that folder adds its weights. Then the config and tokenizer files are added from
 * disk. */
#include "store/hub/repository.h"

#include "store/detect/file_type.h"
#include "store/detect/hub_cache.h"
#include "store/hub/companions.h"

#include <stdlib.h>

struct repository_finder {
    struct txn *txn;
    const struct data_folders *folders;
    const char *name;
    struct arena *arena;
    const char *root;
    struct bytes files; /* of struct repository_file */
    struct bytes homes; /* of paths: the folders that hold a model */
};

typedef enum status visit_fn(struct repository_finder *finder, struct view name,
                             const struct model *model, const struct model_file *source,
                             struct error *err);

static enum status visit_models(struct repository_finder *finder, const char *prefix,
                                visit_fn *visit, struct error *err)
{
    struct db_cursor cursor = {
        .txn = finder->txn, .table = TABLE_MODELS, .prefix = view_of(prefix)};
    enum status status = STATUS_OK;
    while (status == STATUS_OK && db_cursor_next(&cursor)) {
        struct model model;
        struct model_file source;
        status = registry_decode_model(cursor.value, &model, err);
        if (status == STATUS_OK)
            status = registry_source(finder->txn, &model, &source, err);
        /* Raw regions have no source, and their files are not for downloading. */
        if (status == STATUS_OK && *source.path)
            status = visit(finder, cursor.key, &model, &source, err);
    }
    return db_cursor_finish(&cursor, status, err);
}

static bool is_upload(const struct model_file *source)
{
    return *source->path != '/';
}

/* A model's name ends as its path does, so the part of the name below the repository's tells how
 * far above the model's file the repository's folder is. */
static enum status note_root(struct repository_finder *finder, struct view name,
                             const struct model *model, const struct model_file *source,
                             struct error *err)
{
    (void)model;
    struct view below = view_after(name, strlen(finder->name)), folder = path_parent(source->path);
    if (finder->root || (below.size && below.data[0] != '/') || is_upload(source))
        return STATUS_OK;
    if (!file_type_is_named_by_folder(source->path) ||
        view_ends_with_any_case(below, strrchr(source->path, '/'))) {
        if (!below.size)
            return STATUS_OK;
        below.size = (size_t)((const char *)memrchr(below.data, '/', below.size) - below.data);
    }
    if (below.size >= folder.size ||
        !view_equals(view_after(folder, folder.size - below.size), below))
        return STATUS_OK;
    finder->root = arena_copy(finder->arena, (struct view){folder.data, folder.size - below.size});
    return finder->root ? STATUS_OK : error_no_memory(err);
}

static enum status add_weights(struct repository_finder *finder, struct model_file file,
                               const char *relative, struct error *err)
{
    struct stat info;
    if (data_folders_hide(finder->folders, file.path))
        return STATUS_OK;
    struct repository_file added = {
        {arena_copy(finder->arena, view_of(file.path)),
         arena_copy(finder->arena, view_of(relative)), file.stamp, file.target_hash,
         .is_upload = file.is_upload},
        stat(file.path, &info) ? (struct stamp){0} : stamp_of(&info),
        .is_weights = true,
    };
    if (stamp_same_data(added.now, file.stamp))
        added.now = file.stamp;
    bytes_put(&finder->files, &added, sizeof added);
    return added.file.path && added.file.relative ? STATUS_OK : error_no_memory(err);
}

/* Adds the index, if there is one, and those of the model's files that lie below `root`. */
static enum status add_model(struct repository_finder *finder, const char *root,
                             const struct model *model, const struct model_file *source,
                             struct error *err)
{
    const char *waits_for;
    size_t first = finder->files.size;
    if (source->stamp.size)
        TRY(add_weights(finder, *source, source->path + strlen(root) + 1, err));
    for (uint32_t i = 0; i < model->files; i++) {
        struct model_file file;
        TRY(registry_file(finder->txn, model, i, finder->arena, &file, err));
        if (path_is_within(file.path, root))
            TRY(add_weights(finder, file, file.path + strlen(root) + 1, err));
    }
    TRY(registry_waiting(finder->txn, model, &waits_for, err));
    if (*waits_for && !(waits_for = arena_copy(finder->arena, view_of(waits_for))))
        return error_no_memory(err);
    for (size_t at = first; *waits_for && at < finder->files.size;
         at += sizeof(struct repository_file))
        ((struct repository_file *)(finder->files.data + at))->waits_for = waits_for;
    return STATUS_OK;
}

/* By path, since a model below a data folder's own is not named after it. */
static enum status add_if_below_root(struct repository_finder *finder, struct view name,
                                     const struct model *model, const struct model_file *source,
                                     struct error *err)
{
    (void)name;
    if (!path_is_within(source->path, finder->root) || is_upload(source) ||
        data_folders_hide(finder->folders, source->path))
        return STATUS_OK;
    const char *home = arena_copy(finder->arena, path_parent(source->path));
    bytes_put(&finder->homes, &home, sizeof home);
    return home ? add_model(finder, finder->root, model, source, err) : error_no_memory(err);
}

static enum status add_upload(struct repository_finder *finder, const struct model *model,
                              struct error *err)
{
    struct model_file file;
    struct stamp stamp;
    struct file_type type = {0};
    struct error ignored; /* a file that cannot be read says so when it is asked for */
    int fd;
    TRY(registry_file(finder->txn, model, 0, finder->arena, &file, err));
    if (confinement_open(NULL, file.path, &fd, &stamp, &ignored) == STATUS_OK)
        file_type_of_content(fd, stamp.size, &type, &ignored);
    file_close(&fd);
    const struct container *container = container_of(type.model);
    const char *name =
        arena_printf(finder->arena, "%s%s", container->default_stem, container->suffixes[0]);
    return name ? add_weights(finder, file, name, err) : error_no_memory(err);
}

/* A model that has no folder of its own is a repository of its weights alone. */
static enum status add_if_named(struct repository_finder *finder, struct view name,
                                const struct model *model, const struct model_file *source,
                                struct error *err)
{
    if (!view_is(name, finder->name))
        return STATUS_OK;
    if (is_upload(source))
        return add_upload(finder, model, err);
    const char *folder = arena_copy(finder->arena, path_parent(source->path));
    return folder ? add_model(finder, folder, model, source, err) : error_no_memory(err);
}

static enum status find_files(struct repository_finder *finder, struct error *err)
{
    if (strlen(finder->name) > DB_MAX_KEY)
        return STATUS_OK;
    TRY(visit_models(finder, finder->name, note_root, err));
    if (!finder->root)
        return visit_models(finder, finder->name, add_if_named, err);
    TRY(visit_models(finder, "", add_if_below_root, err));
    TRY(bytes_status(&finder->homes, err));
    return companions_list(finder->folders, finder->root, (const char **)finder->homes.data,
                           finder->homes.size / sizeof(char *), finder->arena, &finder->files, err);
}

/* Weights come before the same file found on disk, as an index is. */
static int by_path(const void *left, const void *right)
{
    const struct repository_file *a = left, *b = right;
    int order = strcmp(a->file.relative, b->file.relative);
    return order ? order : b->is_weights - a->is_weights;
}

static enum status keep_files(struct repository_finder *finder, struct repository *repository,
                              struct error *err)
{
    struct repository_file *found = (struct repository_file *)finder->files.data;
    size_t count = finder->files.size / sizeof *found;
    TRY(bytes_status(&finder->files, err));
    if (!count)
        return error_set(err, STATUS_NOT_FOUND,
                         "no folder named \"%.200s\" holds a registered model", finder->name);
    *repository =
        (struct repository){finder->root, arena_array(finder->arena, count, sizeof *found)};
    if (!repository->files)
        return error_no_memory(err);
    qsort(found, count, sizeof *found, by_path);
    for (size_t i = 0; i < count; i++)
        if (!i || strcmp(found[i - 1].file.relative, found[i].file.relative) != 0)
            repository->files[repository->count++] = found[i];
    repository_id(repository->files, repository->count, repository->commit);
    return STATUS_OK;
}

enum status repository_find(struct txn *txn, const struct data_folders *folders, const char *name,
                            struct arena *arena, struct repository *repository, struct error *err)
{
    struct repository_finder finder = {txn, folders, name, arena};
    enum status status = find_files(&finder, err);
    if (status == STATUS_OK)
        status = keep_files(&finder, repository, err);
    bytes_close(&finder.files);
    bytes_close(&finder.homes);
    return status;
}

bool repository_choose_revision(struct repository *repository, const char *revision)
{
    if (!strcmp(revision, "main") || !strcmp(revision, repository->commit))
        return true;
    if (!repository->root || !hub_cache_has_revision(repository->root, revision))
        return false;
    if (strlen(revision) == HUB_ID_SIZE - 1 && !revision[strspn(revision, "0123456789abcdef")])
        memcpy(repository->commit, revision, HUB_ID_SIZE);
    return true;
}

const struct repository_file *repository_file(const struct repository *repository, struct view path)
{
    for (size_t i = 0; i < repository->count; i++)
        if (view_is(path, repository->files[i].file.relative))
            return &repository->files[i];
    return NULL;
}

void repository_id(const struct repository_file *files, size_t count, char id[HUB_ID_SIZE])
{
    struct hash hash = {0};
    char more[HASH_HEX_SIZE];
    for (const struct repository_file *file = files; file < files + count; file++) {
        hash = hash_join(hash, hash_of(view_of(file->file.relative)));
        hash = hash_join(hash, hash_of((struct view){(const char *)&file->now, sizeof file->now}));
    }
    hash_to_hex(hash, id);
    hash_to_hex(hash_join(hash, hash), more);
    memcpy(id + HASH_HEX_SIZE - 1, more, HUB_ID_SIZE - HASH_HEX_SIZE);
    id[HUB_ID_SIZE - 1] = '\0';
}
