/* Compares the shards on disk with those in the registry, and with the times of their index. */
#include "store/ingest/checkpoint.h"

#include "store/records/content_match.h"

struct changes {
    size_t shards;        /* that are new, or differ in size or modification time */
    size_t missing;       /* of those */
    uint64_t modified_ns; /* the latest of those shards' times */
    uint64_t changed_ns;
    bool has_new_index;
    bool has_copied_shard; /* one that is unchanged but for its times, which so show no order */
};

static bool was_written(struct stamp before, struct stamp after)
{
    return before.size != after.size || before.modified_ns != after.modified_ns;
}

static void count_shard(struct changes *changes, struct stamp stamp)
{
    changes->shards++;
    changes->missing += !stamp.changed_ns && !stamp.size;
    if (stamp.modified_ns > changes->modified_ns)
        changes->modified_ns = stamp.modified_ns;
    if (stamp.changed_ns > changes->changed_ns)
        changes->changed_ns = stamp.changed_ns;
}

static bool is_as_registered(const struct model_file *file)
{
    struct stat info;
    return !stat(file->path, &info) && !was_written(file->stamp, stamp_of(&info));
}

static enum status find_written_shard(struct txn *txn, const struct model *model,
                                      struct arena *arena, bool *found, struct error *err)
{
    struct model_file file;
    for (uint32_t i = 0; i < model->files && !*found; i++) {
        TRY(registry_file(txn, model, i, arena, &file, err));
        *found = !is_as_registered(&file);
    }
    return STATUS_OK;
}

/* A shard's path from its index's folder, which is the same after a move. */
static const char *beside(const char *index, const char *shard)
{
    size_t size = path_parent(index).size + 1;
    return strncmp(index, shard, size) ? shard : shard + size;
}

static enum status find_changes(struct txn *txn, const struct ingest_task *task, const char *name,
                                struct arena *arena, struct changes *changes, struct error *err)
{
    struct model model;
    struct model_file file;
    TRY(registry_find_model(txn, view_of(name), &model, err));
    TRY(registry_source(txn, &model, &file, err));
    changes->has_new_index = was_written(file.stamp, task->stamp);
    /* A copy that lost the times is read only if the folder that it came from has been written to.
     */
    bool may_be_mixed_copy = false;
    if (task->moved_from)
        TRY(find_written_shard(txn, &model, arena, &may_be_mixed_copy, err));
    /* Both lists are in byte order of the paths. */
    uint32_t next = 0;
    const char *old_index = file.path, *known = "";
    for (size_t i = 0; i < task->shard_count; i++) {
        const struct task_shard *shard = &task->shards[i];
        const char *wanted = beside(task->place.path, shard->path);
        while (next < model.files && strcmp(known, wanted) < 0) {
            TRY(registry_file(txn, &model, next++, arena, &file, err));
            known = beside(old_index, file.path);
        }
        bool is_known = !strcmp(known, wanted);
        if (is_known && !was_written(file.stamp, shard->stamp))
            continue;
        if (is_known && may_be_mixed_copy && is_as_registered(&file) &&
            content_match_files(file.path, shard->path))
            changes->has_copied_shard = true;
        else
            count_shard(changes, shard->stamp);
    }
    return STATUS_OK;
}

/* A copy may keep the modification times, so the change times must agree on the order. Times that
 * fall in one tick of the clock show no order, and count only if no old shard is left. */
static bool index_came_last(const struct ingest_task *task, const struct changes *changes)
{
    struct stamp index = task->stamp;
    if (!changes->has_new_index || changes->has_copied_shard ||
        index.changed_ns < changes->changed_ns)
        return false;
    return index.modified_ns > changes->modified_ns ||
           (index.modified_ns == changes->modified_ns && changes->shards == task->shard_count);
}

enum status checkpoint_judge(struct ingest_plan *plan, struct txn *txn,
                             const struct ingest_task *task, const struct source *source,
                             const char **waits_for, struct error *err)
{
    struct changes changes = {0};
    struct arena scratch = {0};
    *waits_for = NULL;
    enum status status = find_changes(txn, task, source->name, &scratch, &changes, err);
    arena_close(&scratch);
    /* Damaged records serve nothing, and reading the files again mends them. */
    if (status != STATUS_OK)
        return status == STATUS_DAMAGED ? STATUS_OK : status;
    bool have_all_changed = changes.shards == task->shard_count && !changes.missing;
    bool is_at_rest = source->waiting_fingerprint == task->fingerprint;
    bool is_another_copy = task->moved_from && !source->waiting_fingerprint;
    if (!changes.shards || (!changes.missing && index_came_last(task, &changes)) ||
        (have_all_changed && (is_at_rest || is_another_copy)))
        return STATUS_OK;
    plan->wants_rescan |= have_all_changed;
    bool is_own_index = task->shard_count && !strcmp(task->shards->path, task->place.path);
    const char *or_index =
        changes.has_copied_shard || is_own_index
            ? ""
            : arena_printf(&plan->arena, ", or for the index \"%s\" to be written after the shards",
                           task->place.relative);
    if (!or_index)
        return error_no_memory(err);
    *waits_for = arena_printf(
        &plan->arena,
        "the checkpoint is being written: %zu of its %zu shards have changed%s. It waits for %s%s; "
        "ingest it to take it as it is",
        changes.shards, task->shard_count, changes.missing ? " or are missing" : "",
        have_all_changed ? "a further scan to find them the same" : "all of them to be written",
        or_index);
    return *waits_for ? STATUS_OK : error_no_memory(err);
}

enum status checkpoint_check_unchanged(const struct ingest_task *task, struct error *err)
{
    struct stat info;
    for (size_t i = 0; i < task->shard_count; i++)
        if (stat(task->shards[i].path, &info) ||
            was_written(task->shards[i].stamp, stamp_of(&info)))
            return error_set(
                err, STATUS_CONFLICT,
                "the shard \"%s\" changed while the checkpoint was read; the next scan "
                "looks at it again",
                path_last(task->shards[i].path));
    return STATUS_OK;
}
