/* Builds a plain repository in three steps. The models named below it give its root folder. Every
 * model in that folder adds its weights. Then the config and tokenizer files are added from
 * disk. */
#include "store/hub/plain_repository.h"

#include "store/detect/file_type.h"
#include "store/detect/hub_cache.h"
#include "store/hub/folder_walk.h"
#include "store/tensors/registry/file_cache.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *const COMPANION_SUFFIXES[] = {
    ".json", ".txt", ".model", ".tiktoken", ".jinja", ".md", ".py", ".spm", ".codes", ".tokenizer"};

/* One of these tells a model's own folder from one that merely has models somewhere below it. */
static const char *const MANIFESTS[] = {"model_index.json", "modules.json", "config.json"};

struct repository_finder {
    struct txn *txn;
    const struct data_folders *folders;
    const char *name;
    struct arena *arena;
    const char *root;
    const char *waits_for;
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

enum status plain_repository_find_root(struct txn *txn, const char *name,
                                       struct repository *repository, struct error *err)
{
    struct repository_finder finder = {txn, repository->folders, name, repository->arena};
    if (strlen(name) <= DB_MAX_KEY)
        TRY(visit_models(&finder, name, note_root, err));
    repository->root = finder.root;
    return STATUS_OK;
}

static enum status add_weights(struct repository_finder *finder, struct model_file file,
                               const char *relative, enum file_origin origin, struct error *err)
{
    if (data_folders_hide(finder->folders, file.path))
        return STATUS_OK;
    struct repository_file added = {file, origin};
    added.file.path = arena_copy(finder->arena, view_of(file.path));
    added.file.relative = arena_copy(finder->arena, view_of(relative));
    bytes_put(&finder->files, &added, sizeof added);
    return added.file.path && added.file.relative ? STATUS_OK : error_no_memory(err);
}

/* One shard cannot tell whether the others are written yet, so a sharded model that has changed
 * waits for a scan to judge it. */
static enum status add_model_file(struct repository_finder *finder, const char *root,
                                  const struct model_file *file, bool is_sharded, struct error *err)
{
    struct error ignored;
    const char *relative = file->path + strlen(root) + 1;
    bool has_changed = model_file_check(file, &ignored) != STATUS_OK;
    if (has_changed && is_sharded && !finder->waits_for) {
        finder->waits_for = arena_printf(
            finder->arena,
            "\"%s\" has changed, and its checkpoint may still be being written; ingest it when it "
            "is complete, or have the server look with --rescan",
            relative);
        if (!finder->waits_for)
            return error_no_memory(err);
    }
    return add_weights(finder, *file, relative, has_changed ? ORIGIN_CHANGED : ORIGIN_REGISTRY,
                       err);
}

/* Adds the index, if there is one, and those of the model's files that lie below `root`. */
static enum status add_model(struct repository_finder *finder, const char *root,
                             const struct model *model, const struct model_file *source,
                             struct error *err)
{
    const char *waits_for;
    bool is_sharded = source->stamp.size || model->files > 1;
    TRY(registry_waiting(finder->txn, model, &waits_for, err));
    if (*waits_for && !(finder->waits_for = arena_copy(finder->arena, view_of(waits_for))))
        return error_no_memory(err);
    if (source->stamp.size)
        TRY(add_model_file(finder, root, source, true, err));
    for (uint32_t i = 0; i < model->files; i++) {
        struct model_file file;
        TRY(registry_file(finder->txn, model, i, finder->arena, &file, err));
        if (path_is_within(file.path, root))
            TRY(add_model_file(finder, root, &file, is_sharded, err));
    }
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
    if (!home)
        return error_no_memory(err);
    /* A training run removes the folders of its old checkpoints. That must not hold up the rest. */
    if (strcmp(home, finder->root) != 0 && access(home, F_OK) && errno == ENOENT)
        return STATUS_OK;
    bytes_put(&finder->homes, &home, sizeof home);
    return add_model(finder, finder->root, model, source, err);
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
    return name ? add_weights(finder, file, name, ORIGIN_REGISTRY, err) : error_no_memory(err);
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

static bool is_companion(const struct data_folders *folders, const char *relative)
{
    for (size_t i = 0; i < COUNT_OF(COMPANION_SUFFIXES); i++)
        if (view_ends_with_any_case(view_of(relative), COMPANION_SUFFIXES[i]))
            return true;
    for (size_t i = 0; i < folders->hub_file_count; i++) {
        struct view glob = view_of(folders->hub_files[i]);
        if (view_matches_glob(view_of(relative), glob) ||
            view_matches_glob(view_of(path_last(relative)), glob))
            return true;
    }
    return false;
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

/* Those in and below the models' folders. When the root is itself a whole, such as a pipeline with
 * its models in subfolders, all of it counts. */
static enum status add_companions(struct repository_finder *finder, struct error *err)
{
    struct folder_walk walk = {finder->folders, finder->root, .wants = is_companion,
                               .arena = finder->arena, .files = &finder->files};
    const char **homes = (const char **)finder->homes.data, *walked = NULL;
    size_t count = finder->homes.size / sizeof *homes;
    if (!count)
        return STATUS_OK;
    if (is_whole(finder->root))
        homes[0] = finder->root;
    qsort(homes, count, sizeof *homes, by_text);
    for (size_t i = 0; i < count; i++) {
        if (walked && path_is_within(homes[i], walked))
            continue;
        walked = homes[i];
        TRY(folder_walk_run(&walk, walked, err));
    }
    return STATUS_OK;
}

static enum status find_files(struct repository_finder *finder, struct error *err)
{
    if (strlen(finder->name) > DB_MAX_KEY)
        return STATUS_OK;
    if (!finder->root)
        return visit_models(finder, finder->name, add_if_named, err);
    TRY(visit_models(finder, "", add_if_below_root, err));
    TRY(bytes_status(&finder->homes, err));
    return add_companions(finder, err);
}

enum status plain_repository_list(struct txn *txn, const char *name, struct repository *repository,
                                  struct error *err)
{
    struct repository_finder finder = {txn, repository->folders, name, repository->arena,
                                       repository->root};
    enum status status = find_files(&finder, err);
    if (status == STATUS_OK)
        status = repository_files_keep(&finder.files, repository->arena, &repository->files,
                                       &repository->count, err);
    repository->waits_for = finder.waits_for;
    bytes_close(&finder.files);
    bytes_close(&finder.homes);
    return status;
}

static enum status check_header(int fd, const struct model_file *file, struct error *err)
{
    struct file_type type = file_type_of_path(file->path);
    if (type.kind == KIND_UNKNOWN)
        TRY(file_type_of_content(fd, file->stamp.size, &type, err));
    if (type.kind != KIND_MODEL || file_type_is_index(type))
        return error_set(err, STATUS_BAD_FILE, "it holds no tensors");
    struct arena scratch = {0};
    struct bytes warnings = {0};
    struct file_header header = {0};
    enum status status = container_of(type.model)
                             ->read_header(fd, file->stamp.size, &scratch, &header, &warnings, err);
    bytes_close(&warnings);
    arena_close(&scratch);
    return status;
}

/* Takes a file as it is now, if its header shows it to be whole. The catalog is left to an ingest:
 * a client that had to wait for one would time out, and use the weights that it has cached. */
static enum status take_changed(const struct data_folders *folders, struct model_file *file,
                                struct error *err)
{
    int fd;
    enum status status = confinement_open(folders, file->path, &fd, &file->stamp, err);
    if (status == STATUS_OK)
        status = check_header(fd, file, err);
    file_close(&fd);
    file->target_hash = model_file_target(file->path);
    if (status == STATUS_OK)
        return STATUS_OK;
    struct error cause = *err;
    return error_set(err, STATUS_CONFLICT,
                     "\"%s\" has changed, and may still be being written: %s; try again, or ingest "
                     "its folder",
                     file->relative, cause.message);
}

/* A hash of paths and stamps, so it takes no reading. */
static void make_up_id(const struct repository_file *files, size_t count, char id[HUB_ID_SIZE])
{
    struct hash hash = {0};
    for (size_t i = 0; i < count; i++) {
        const struct model_file *file = &files[i].file;
        struct view stamp = {(const char *)&file->stamp, sizeof file->stamp};
        hash = hash_join(hash_join(hash, hash_of(view_of(file->relative))), hash_of(stamp));
    }
    hub_id_make_up(hash, id);
}

enum status plain_repository_check_out(struct repository *repository, const char *revision,
                                       struct error *err)
{
    if (repository->waits_for)
        return error_set(err, STATUS_CONFLICT, "%s", repository->waits_for);
    for (size_t i = 0; i < repository->count; i++) {
        struct repository_file *file = &repository->files[i];
        if (file->origin == ORIGIN_CHANGED)
            TRY(take_changed(repository->folders, &file->file, err));
        make_up_id(file, 1, file->oid);
    }
    make_up_id(repository->files, repository->count, repository->commit);
    if (!strcmp(revision, "main") || !strcmp(revision, repository->commit))
        return STATUS_OK;
    return error_set(err, STATUS_NOT_FOUND,
                     "the repository is at %s, and does not keep \"%.100s\"; ask for main",
                     repository->commit, revision);
}
