/* Compares the files found with the catalog's records of them. That tells which must be read, which
 * are unchanged, and which remembered files are lost. */
#include "store/ingest/job_planner.h"

#include "store/detect/hub_cache.h"
#include "store/ingest/discover.h"
#include "store/ingest/naming.h"
#include "store/records/source.h"

static bool is_lost(const struct ingest_plan *plan, const struct source *source)
{
    const struct job_spec *spec = plan->spec;
    if (!*source->relative || (!source->fingerprint && !spec->options.prune))
        return false;
    /* An old snapshot stays when it is asked for by its own path. */
    for (size_t i = 0; i < spec->place_count; i++)
        if (path_is_within(source->path, spec->places[i].path))
            return hub_cache_is_stale(spec->places[i].path)
                       ? ingest_file_is_gone(source->path)
                       : ingest_plan_has_lost(plan, source->kind, source->path);
    return source->kind == KIND_MODEL && ingest_plan_has_shard(plan, source->path);
}

static enum status note_if_lost(struct ingest_plan *plan, struct view record, struct error *err)
{
    struct source source;
    TRY(source_decode(record, &source, err));
    if (!is_lost(plan, &source))
        return STATUS_OK;
    struct lost_file lost = {arena_copy(&plan->arena, view_of(source.path)),
                             arena_copy(&plan->arena, view_of(source.relative))};
    bytes_put(&plan->lost_array, &lost, sizeof lost);
    return lost.path && lost.relative ? bytes_status(&plan->lost_array, err) : error_no_memory(err);
}

static enum status find_lost_files(struct ingest_plan *plan, struct txn *txn, struct error *err)
{
    struct stat info;
    bool has_folder = plan->shard_array.size > 0;
    for (size_t i = 0; i < plan->spec->place_count && !has_folder; i++)
        has_folder = !stat(plan->spec->places[i].path, &info) && S_ISDIR(info.st_mode);
    struct db_cursor cursor = {.txn = txn, .table = TABLE_SOURCES, .unchecked = true};
    enum status status = STATUS_OK;
    while (has_folder && status == STATUS_OK && db_cursor_next(&cursor))
        if (db_cursor_check(&cursor))
            status = note_if_lost(plan, cursor.value, err);
    return db_cursor_finish(&cursor, status, err);
}

static enum status take_remembered_options(struct ingest_plan *plan, struct ingest_task *task,
                                           const struct source *source, bool *options_differ,
                                           struct error *err)
{
    struct ingest_options options = source->options;
    *options_differ = ingest_options_update(&options, &plan->spec->options);
    task->name = arena_copy(&plan->arena, view_of(source->name));
    /* Most files are read as the spec says, and need no copy of their own. */
    if (options.allow_partial_tail != task->options->allow_partial_tail ||
        memcmp(&options.read, &task->options->read, sizeof options.read) != 0) {
        struct ingest_options *copy = arena_alloc(&plan->arena, sizeof *copy);
        task->options = copy ? memcpy(copy, &options, sizeof options) : NULL;
    }
    return task->name && task->options ? STATUS_OK : error_no_memory(err);
}

/* Decides whether a task's file must be read, and whether the job mentions it at all. */
static enum status compare_with_record(struct ingest_plan *plan, struct txn *txn,
                                       struct ingest_task *task, bool *keep, struct error *err)
{
    struct source source;
    bool options_differ, has_entry, is_intact;
    *keep = task->is_read = true;
    enum status status = source_find(txn, task->place.path, task->place.relative, &source, err);
    if (status != STATUS_OK)
        return status == STATUS_NOT_FOUND || status == STATUS_DAMAGED ? STATUS_OK : status;
    bool same_file = source.fingerprint == task->fingerprint;
    *keep = !same_file || !plan->spec->is_scan;
    if (!*keep)
        return STATUS_OK;
    TRY(take_remembered_options(plan, task, &source, &options_differ, err));
    /* A scan's leniency is not remembered, but a tail that it dropped left a warning. */
    options_differ |= source.warnings.size && ingest_options_refuse_tail(&plan->spec->options);
    TRY(source_has_entry(txn, &source, &has_entry, err));
    /* A chmod must not bring back an entry that was deleted. */
    if (plan->spec->is_scan && !has_entry && !source.failed && source.fingerprint &&
        !file_type_is_index(task->type))
        *keep = source.size != task->stamp.size || source.modified_ns != task->stamp.modified_ns;
    if (!same_file || source.failed || !has_entry || task->status == FILE_FAILED ||
        (options_differ && task->type.kind == KIND_TRAJECTORY))
        return STATUS_OK;
    TRY(source_entry_is_intact(plan->store, txn, source.kind, source.name, CHECK_CHECKSUMS,
                               &is_intact, err));
    if (!is_intact)
        return STATUS_OK;
    task->status = FILE_UNCHANGED;
    task->is_read = false;
    task->items = source.items;
    task->warnings = (struct view){arena_copy(&plan->arena, source.warnings), source.warnings.size};
    return task->warnings.data ? STATUS_OK : error_no_memory(err);
}

static enum status consult_catalog(struct ingest_plan *plan, struct txn *txn, struct error *err)
{
    size_t count, kept = 0;
    struct ingest_task *tasks = ingest_plan_tasks(plan, &count);
    for (size_t i = 0; i < count; i++) {
        bool keep;
        TRY(compare_with_record(plan, txn, &tasks[i], &keep, err));
        tasks[i].allow_partial_tail = plan->spec->is_scan || tasks[i].options->allow_partial_tail;
        if (keep)
            tasks[kept++] = tasks[i];
    }
    plan->task_array.size = kept * sizeof *tasks;
    TRY(find_lost_files(plan, txn, err));
    return naming_assign(plan, txn, err);
}

enum status job_planner_build(const struct store *store, const struct job_spec *spec,
                              struct ingest_plan *plan, struct error *err)
{
    struct txn txn;
    ingest_plan_init(plan, store, spec);
    TRY(discover_files(plan, err));
    TRY(txn_read(store->catalog, &txn, err));
    enum status status = consult_catalog(plan, &txn, err);
    txn_close(&txn);
    return status;
}
