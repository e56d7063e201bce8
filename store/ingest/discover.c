/* Walks the spec's folders, makes a task for each file, and then folds shards into their indexes.
 */
#include "store/ingest/discover.h"

#include "store/detect/hub_cache.h"
#include "store/ingest/scan_filter.h"
#include "store/tensors/formats/container.h"
#include "store/tensors/registry/model_reader.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

/* The folders above the one being listed, so that a link back to one is not followed. */
struct ancestor {
    const struct ancestor *parent;
    dev_t device;
    ino_t inode;
    const char *real; /* its path without links */
};

/* NULL if memory runs out. The task moves when the next is added. */
static struct ingest_task *add_task(struct ingest_plan *plan, const struct data_place *place,
                                    struct file_type type)
{
    struct ingest_task added = {.place = *place, .type = type, .name = "", .fingerprint = 1};
    added.place.path = arena_copy(&plan->arena, view_of(place->path));
    added.place.relative = arena_copy(&plan->arena, view_of(place->relative));
    added.options = &plan->spec->options;
    bytes_put(&plan->task_array, &added, sizeof added);
    if (!added.place.path || !added.place.relative || plan->task_array.failed)
        return NULL;
    return (struct ingest_task *)(plan->task_array.data + plan->task_array.size) - 1;
}

/* Takes the error in `err`. */
static enum status add_failure(struct ingest_plan *plan, const struct data_place *place,
                               struct error *err)
{
    struct ingest_task *task = add_task(plan, place, (struct file_type){0});
    return task ? ingest_plan_fail(plan, task, err, err) : error_no_memory(err);
}

static uint64_t hash_place(struct view real_folder, const char *name)
{
    return hash_64(view_of(name), hash_64(real_folder, 0));
}

static uint64_t hash_target(const char *path)
{
    char real[PATH_MAX];
    return realpath(path, real) ? hash_place(path_parent(real), path_last(real)) : 0;
}

/* A FUSE file system may give a file a new inode number at any time, so `target`, a hash of its
 * path without links, stands in for that. */
static void add_to_fingerprints(struct ingest_task *task, struct stamp stamp, uint64_t target)
{
    uint64_t parts[] = {stamp.size, stamp.modified_ns, stamp.changed_ns, target};
    task->fingerprint = hash_64((struct view){(char *)parts, sizeof parts}, task->fingerprint);
    task->data_fingerprint =
        hash_64((struct view){(char *)parts, 2 * sizeof *parts}, task->data_fingerprint);
    task->format1_fingerprint =
        hash_64((struct view){(char *)&stamp, sizeof stamp}, task->format1_fingerprint);
}

/* Rows may be committed to SQLite's log, and leave the database's own file as it was. */
static void add_log_to_fingerprints(struct ingest_task *task)
{
    char real[PATH_MAX], log[PATH_MAX + sizeof "-wal"];
    struct stat info;
    if (task->type.importer != IMPORT_ASE_DB || !realpath(task->place.path, real))
        return;
    snprintf(log, sizeof log, "%s-wal", real);
    if (!lstat(log, &info) && info.st_size)
        add_to_fingerprints(task, stamp_of(&info), 0);
}

/* `home` is the file's folder if that has been checked and the file is no link, or else NULL. */
static enum status add_file(struct ingest_plan *plan, const struct data_place *place,
                            const struct ancestor *home, struct error *err)
{
    struct ingest_task *task = add_task(plan, place, file_type_of_path(place->path));
    struct stat info;
    int fd = -1;
    if (!task)
        return error_no_memory(err);
    enum status status = STATUS_OK;
    /* Whoever reads a trajectory opens it within bounds, so here a cheaper look is enough. */
    if (home && task->type.kind == KIND_TRAJECTORY && !lstat(place->path, &info))
        task->stamp = stamp_of(&info);
    else
        status = confinement_open(ingest_plan_folders(plan), place->path, &fd, &task->stamp, err);
    if (status == STATUS_OK)
        add_to_fingerprints(task, task->stamp,
                            home ? hash_place(view_of(home->real), path_last(place->path))
                                 : hash_target(place->path));
    if (status == STATUS_OK && task->type.kind == KIND_UNKNOWN)
        status = file_type_of_content(fd, task->stamp.size, &task->type, err);
    if (status == STATUS_OK)
        add_log_to_fingerprints(task);
    file_close(&fd);
    task->was_reached = status == STATUS_OK;
    return status == STATUS_OK ? status : ingest_plan_fail(plan, task, err, err);
}

static enum status walk(struct ingest_plan *plan, const struct data_place *folder,
                        const struct ancestor *above, struct error *err);

static enum status visit(struct ingest_plan *plan, const struct data_place *place,
                         unsigned char type, const struct ancestor *above, struct error *err)
{
    struct stat info;
    if (data_folders_pass_over(&plan->spec->folders, place->relative))
        return STATUS_OK;
    bool is_folder = type == DT_DIR;
    if ((type == DT_LNK || type == DT_UNKNOWN) && !stat(place->path, &info))
        is_folder = S_ISDIR(info.st_mode);
    if (!is_folder)
        return scan_filter_takes(plan, place)
                   ? add_file(plan, place, type == DT_REG ? above : NULL, err)
                   : STATUS_OK;
    bool is_old_snapshot = view_ends_with_any_case(path_parent(place->path), "/snapshots") &&
                           hub_cache_is_stale(place->path);
    if (is_old_snapshot || !strcmp(path_last(place->path), "lost+found"))
        return STATUS_OK;
    return walk(plan, place, above, err);
}

/* Calls `each` for the entries of a folder. One that cannot be listed becomes a failed task. */
static enum status list(struct ingest_plan *plan, const struct data_place *folder,
                        const struct ancestor *above,
                        enum status (*each)(struct ingest_plan *, const struct data_place *,
                                            unsigned char, const struct ancestor *, struct error *),
                        struct error *err)
{
    struct arena scratch = {0};
    enum status status = STATUS_OK;
    DIR *entries = opendir(folder->path);
    int code = entries ? 0 : errno;
    while (entries && status == STATUS_OK) {
        errno = 0;
        const struct dirent *entry = readdir(entries);
        code = errno;
        if (!entry)
            break;
        if (entry->d_name[0] == '.')
            continue;
        struct data_place place;
        const char *path = path_join(&scratch, view_of(folder->path), entry->d_name);
        status = path ? data_folder_place(folder->folder, path, &scratch, &place, err)
                      : error_no_memory(err);
        if (status == STATUS_OK)
            status = each(plan, &place, entry->d_type, above, err);
        arena_reset(&scratch);
    }
    arena_close(&scratch);
    if (entries)
        closedir(entries);
    if (status != STATUS_OK || !code)
        return status;
    error_format_errno(err, code, "cannot list the folder");
    return add_failure(plan, folder, err);
}

static enum status walk(struct ingest_plan *plan, const struct data_place *folder,
                        const struct ancestor *above, struct error *err)
{
    const struct data_folders *folders = &plan->spec->folders;
    char real[PATH_MAX];
    struct stat info;
    if (!realpath(folder->path, real) || stat(real, &info)) {
        error_format_errno(err, errno, "cannot enter the folder");
        return add_failure(plan, folder, err);
    }
    if (confinement_is_store(folders, real))
        return STATUS_OK;
    for (const struct ancestor *ancestor = above; ancestor; ancestor = ancestor->parent)
        if (ancestor->device == info.st_dev && ancestor->inode == info.st_ino)
            return STATUS_OK;
    if (!confinement_allows(folders, folder->path, real)) {
        error_format(err, STATUS_FORBIDDEN, 0,
                     "the link leads outside the data folders; --follow-symlinks allows that, and "
                     "--exclude passes it over");
        return add_failure(plan, folder, err);
    }
    return list(plan, folder, &(struct ancestor){above, info.st_dev, info.st_ino, real}, visit,
                err);
}

static enum status list_shards(struct ingest_plan *plan, const struct data_place *index,
                               struct arena *arena, const char ***paths, size_t *count,
                               struct error *err)
{
    struct model_source source = {file_type_of_path(index->path).model, index->path,
                                  index->relative, ingest_plan_folders(plan)};
    enum status status = model_reader_list_shards(&source, arena, paths, count, err);
    /* Any fault of the index itself is reported when the model is read. */
    if (status != STATUS_OK)
        *count = 0;
    return status == STATUS_NO_MEMORY ? status : STATUS_OK;
}

/* Adds this index if it names the file of the latest task that is not an index. */
static enum status visit_sibling(struct ingest_plan *plan, const struct data_place *place,
                                 unsigned char type, const struct ancestor *above,
                                 struct error *err)
{
    (void)type, (void)above;
    size_t count, shard_count;
    const char **shards;
    if (!file_type_is_index(file_type_of_path(place->path)))
        return STATUS_OK;
    const struct ingest_task *task = ingest_plan_tasks(plan, &count);
    task += count - 1;
    while (file_type_is_index(task->type))
        task--;
    TRY(list_shards(plan, place, &plan->arena, &shards, &shard_count, err));
    for (size_t i = 0; i < shard_count; i++)
        if (!strcmp(shards[i], task->place.path))
            return add_file(plan, place, NULL, err);
    return STATUS_OK;
}

/* Its bytes overrule its name where either is of an imported kind. */
static void note_named_file(const struct ingest_plan *plan, struct ingest_task *task)
{
    struct file_type type;
    struct stamp stamp;
    struct error ignored;
    int fd = -1;
    task->is_named = true;
    if (task->type.kind == KIND_TRAJECTORY &&
        confinement_open(ingest_plan_folders(plan), task->place.path, &fd, &stamp, &ignored) ==
            STATUS_OK &&
        file_type_of_content(fd, stamp.size, &type, &ignored) == STATUS_OK &&
        (type.importer || task->type.importer))
        task->type = type;
    file_close(&fd);
}

static enum status add_place(struct ingest_plan *plan, const struct data_place *place,
                             struct error *err)
{
    struct stat info;
    struct data_place parent;
    if (!stat(place->path, &info) && S_ISDIR(info.st_mode))
        return walk(plan, place, NULL, err);
    TRY(add_file(plan, place, NULL, err));
    size_t count;
    struct ingest_task *tasks = ingest_plan_tasks(plan, &count);
    note_named_file(plan, &tasks[count - 1]);
    struct file_type type = file_type_of_path(place->path);
    if (type.kind != KIND_MODEL || !container_can_be_shard(type.model))
        return STATUS_OK;
    /* Naming a shard stands for naming its index. */
    const char *path = path_join(&plan->arena, path_parent(place->path), ".");
    if (!path)
        return error_no_memory(err);
    TRY(data_folder_place(place->folder, path, &plan->arena, &parent, err));
    return list(plan, &parent, NULL, visit_sibling, err);
}

/* Whether it is a model's file named as one of several, as in model-00001-of-00002.safetensors. */
static bool is_named_as_shard(const struct ingest_task *task)
{
    const char *name = path_last(task->place.path);
    return task->type.kind == KIND_MODEL && container_can_be_shard(task->type.model) &&
           !fnmatch("*-[0-9]*[0-9]-of-[0-9]*[0-9].*", name, 0) && fnmatch("*-of-00001.*", name, 0);
}

/* For an index that cannot be read, so that its shards do not show as models. */
static enum status guess_shards(struct ingest_plan *plan, const struct ingest_task *index,
                                struct error *err)
{
    size_t count;
    const struct ingest_task *tasks = ingest_plan_tasks(plan, &count);
    for (size_t i = 0; i < count; i++)
        if (tasks[i].type.kind == KIND_MODEL &&
            view_equals(path_parent(tasks[i].place.path), path_parent(index->place.path)) &&
            is_named_as_shard(&tasks[i]))
            bytes_put(&plan->shard_array, &tasks[i].place.path, sizeof(char *));
    return bytes_status(&plan->shard_array, err);
}

static enum status note_shards(struct ingest_plan *plan, struct ingest_task *index,
                               struct error *err)
{
    const char **paths;
    size_t count;
    struct error ignored;
    TRY(list_shards(plan, &index->place, &plan->arena, &paths, &count, err));
    if (!count)
        return guess_shards(plan, index, err);
    index->shards = arena_array(&plan->arena, count, sizeof *index->shards);
    if (!index->shards)
        return error_no_memory(err);
    index->shard_count = count;
    for (size_t i = 0; i < count; i++) {
        struct stamp stamp = {0};
        int fd;
        if (confinement_open(ingest_plan_folders(plan), paths[i], &fd, &stamp, &ignored) !=
            STATUS_OK)
            index->was_reached = false;
        file_close(&fd);
        index->shards[i] = (struct task_shard){paths[i], stamp};
        add_to_fingerprints(index, stamp, stamp.inode ? hash_target(paths[i]) : 0);
        bytes_put(&plan->shard_array, &paths[i], sizeof paths[i]);
    }
    return bytes_status(&plan->shard_array, err);
}

static int compare_places(const void *a, const void *b)
{
    const struct data_place *left = a, *right = b;
    int order = strcmp(left->relative, right->relative);
    return order ? order : strcmp(left->path, right->path);
}

static int compare_tasks(const void *a, const void *b)
{
    return compare_places(&((const struct ingest_task *)a)->place,
                          &((const struct ingest_task *)b)->place);
}

/* Sorts the tasks, and drops repeats and shards. */
static enum status sort_and_fold_shards(struct ingest_plan *plan, struct error *err)
{
    size_t count, kept = 0;
    struct ingest_task *tasks = ingest_plan_tasks(plan, &count);
    if (count)
        qsort(tasks, count, sizeof *tasks, compare_tasks);
    for (size_t i = 0; i < count; i++)
        if (file_type_is_index(tasks[i].type) && (!i || compare_tasks(&tasks[i - 1], &tasks[i])))
            TRY(note_shards(plan, &tasks[i], err));
    ingest_plan_sort_shards(plan);
    for (size_t i = 0; i < count; i++) {
        bool is_shard =
            tasks[i].type.kind == KIND_MODEL && ingest_plan_has_shard(plan, tasks[i].place.path);
        if (is_named_as_shard(&tasks[i]))
            tasks[i].notice = "it is named like a shard, but no index lists it, so it is served as "
                              "a model of its own";
        if (!is_shard && (!kept || compare_tasks(&tasks[kept - 1], &tasks[i])))
            tasks[kept++] = tasks[i];
        else if (!is_shard && tasks[i].is_named)
            tasks[kept - 1] = tasks[i];
    }
    plan->task_array.size = kept * sizeof *tasks;
    return STATUS_OK;
}

/* Each only once, or a short list that repeats a folder would be long work. */
static enum status add_places(struct ingest_plan *plan, struct error *err)
{
    size_t count = plan->spec->place_count;
    if (!count)
        return STATUS_OK;
    struct data_place *places = arena_array(&plan->arena, count, sizeof *places);
    if (!places)
        return error_no_memory(err);
    memcpy(places, plan->spec->places, count * sizeof *places);
    qsort(places, count, sizeof *places, compare_places);
    for (size_t i = 0; i < count; i++)
        if (!i || compare_places(&places[i - 1], &places[i]))
            TRY(add_place(plan, &places[i], err));
    return STATUS_OK;
}

enum status discover_files(struct ingest_plan *plan, struct error *err)
{
    const struct job_spec *spec = plan->spec;
    if (*spec->upload)
        return add_file(plan, &(struct data_place){NULL, spec->upload, ""}, NULL, err);
    TRY(scan_filter_start(plan, err));
    TRY(add_places(plan, err));
    TRY(sort_and_fold_shards(plan, err));
    return scan_filter_finish(plan, err);
}
