/* Compares the files found with the catalog's records of them. That tells which must be read, which
 * are unchanged, and which remembered files are lost. */
#include "store/ingest/job_planner.h"

#include "store/detect/hub_cache.h"
#include "store/ingest/append.h"
#include "store/ingest/checkpoint.h"
#include "store/ingest/discover.h"
#include "store/ingest/moves.h"
#include "store/ingest/naming.h"
#include "store/ingest/notes.h"

struct planner {
    struct ingest_plan *plan;
    struct txn txn;
    struct moves moves;
    bool only_looks; /* it is asked whether there is any task, so it need not compare contents */
};

/* `path` is where the record's file is expected. */
static bool is_lost(const struct ingest_plan *plan, enum file_kind kind, const char *path)
{
    const struct data_place *place = spec_index_place_of(&plan->spec_index, plan->spec, path);
    if (!place)
        return kind == KIND_MODEL && ingest_plan_has_shard(plan, path);
    /* An old snapshot stays when it is asked for by its own path. */
    return hub_cache_is_stale(place->path) ? ingest_file_is_gone(path)
                                           : ingest_plan_has_lost(plan, kind, path);
}

static enum status note_if_lost(struct planner *planner, struct view record, struct error *err)
{
    struct ingest_plan *plan = planner->plan;
    struct source source;
    TRY(source_decode(record, &source, err));
    if (!*source.relative || (!source.fingerprint && !plan->spec->options.prune) ||
        moves_has_taken(&planner->moves, &source))
        return STATUS_OK;
    const char *expected = moves_expected_path(plan, &source);
    if (!expected)
        return error_no_memory(err);
    if (!is_lost(plan, source.kind, expected))
        return STATUS_OK;
    struct lost_file lost = {arena_copy(&plan->arena, view_of(source.path)),
                             arena_copy(&plan->arena, view_of(source.relative))};
    bytes_put(&plan->lost_array, &lost, sizeof lost);
    return lost.path && lost.relative ? bytes_status(&plan->lost_array, err) : error_no_memory(err);
}

static enum status find_lost_files(struct planner *planner, struct error *err)
{
    struct ingest_plan *plan = planner->plan;
    struct stat info;
    bool has_folder = plan->shard_array.size > 0;
    for (size_t i = 0; i < plan->spec->place_count && !has_folder; i++)
        has_folder = !stat(plan->spec->places[i].path, &info) && S_ISDIR(info.st_mode);
    struct db_cursor cursor = {.txn = &planner->txn, .table = TABLE_SOURCES, .unchecked = true};
    enum status status = STATUS_OK;
    while (has_folder && status == STATUS_OK && db_cursor_next(&cursor))
        if (db_cursor_check(&cursor))
            status = note_if_lost(planner, cursor.value, err);
    TRY(db_cursor_finish(&cursor, status, err));
    ingest_plan_sort_lost(plan);
    return STATUS_OK;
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
        /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): padding can only cause a copy */
        memcmp(&options.read, &task->options->read, sizeof options.read) != 0) {
        struct ingest_options *copy = arena_alloc(&plan->arena, sizeof *copy);
        task->options = copy ? memcpy(copy, &options, sizeof options) : NULL;
    }
    return task->name && task->options ? STATUS_OK : error_no_memory(err);
}

/* Finds the file's own record, or else the one from before its data folder moved. */
static enum status find_record(struct planner *planner, struct ingest_task *task,
                               struct source *source, bool *found, struct error *err)
{
    enum status status =
        source_find(&planner->txn, task->place.path, task->place.relative, source, err);
    if (status != STATUS_OK && status != STATUS_NOT_FOUND && status != STATUS_DAMAGED)
        return status;
    *found = status == STATUS_OK;
    /* A file that has only ever failed here has no name, and may yet continue another record. */
    bool is_settled = *found && (*source->name || (planner->plan->spec->is_scan &&
                                                   ingest_task_is_as_recorded(task, source)));
    /* A checkpoint that has moved may be waiting, and then needs no job. */
    if (is_settled || !*task->place.relative || (planner->only_looks && !task->shard_count))
        return STATUS_OK;
    TRY(moves_find(&planner->moves, task, err));
    if (task->moved_from) {
        *source = *task->moved_from;
        *found = true;
    }
    return STATUS_OK;
}

/* A server's scan says how its folders were given. Any job adds that to a record of format 1. */
static enum status note_folder(struct ingest_plan *plan, const struct ingest_task *task,
                               const struct source *source, struct error *err)
{
    const char *alias = task->place.folder ? task->place.folder->alias : NULL;
    if (!alias || !strcmp(alias, source->folder_alias) ||
        (*source->folder_alias && !plan->spec->is_scan))
        return STATUS_OK;
    return ingest_plan_note(plan, task, source, NULL, err);
}

/* Whether a scan passes over a changed file: a checkpoint that is being written, or one whose entry
 * was deleted and which a chmod, a move or a spell of absence must not bring back. */
static enum status scan_passes_over(struct planner *planner, struct ingest_task *task,
                                    const struct source *source, bool has_entry, bool *passes,
                                    struct error *err)
{
    struct ingest_plan *plan = planner->plan;
    const char *waits_for = NULL;
    *passes = false;
    if (has_entry && task->shard_count) {
        TRY(checkpoint_judge(plan, &planner->txn, task, source, &waits_for, err));
        *passes = waits_for != NULL;
        return *passes && source->waiting_fingerprint != task->fingerprint
                   ? ingest_plan_note(plan, task, source, waits_for, err)
                   : STATUS_OK;
    }
    if (has_entry || !*source->name)
        return STATUS_OK;
    *passes = moves_has_same_files(plan, task, source);
    if (*passes)
        return ingest_plan_note(plan, task, source, NULL, err);
    if (source->kind != KIND_TRAJECTORY || (source->fingerprint && !task->moved_from))
        return STATUS_OK;
    task->deleted = source_copy(source, &plan->arena);
    return task->deleted ? STATUS_OK : error_no_memory(err);
}

/* Decides whether a task's file must be read, and whether the job mentions it at all. */
static enum status compare_with_record(struct planner *planner, struct ingest_task *task,
                                       bool *keep, struct error *err)
{
    struct ingest_plan *plan = planner->plan;
    struct source source;
    bool found, options_differ, has_entry, is_intact, passes = false;
    *keep = task->is_read = true;
    TRY(find_record(planner, task, &source, &found, err));
    if (!found)
        return STATUS_OK;
    bool same_file = !task->moved_from && ingest_task_is_as_recorded(task, &source);
    if (same_file)
        TRY(note_folder(plan, task, &source, err));
    *keep = !same_file || !plan->spec->is_scan;
    if (!*keep)
        return STATUS_OK;
    TRY(source_has_entry(&planner->txn, &source, &has_entry, err));
    if (plan->spec->is_scan)
        TRY(scan_passes_over(planner, task, &source, has_entry, &passes, err));
    *keep = !passes;
    TRY(take_remembered_options(plan, task, &source, &options_differ, err));
    /* A scan's leniency is not remembered, but a tail that it dropped left a warning. */
    options_differ |= source.warnings.size && ingest_options_refuse_tail(&plan->spec->options);
    task->may_have_grown = has_entry && !options_differ && task->stamp.size > source.size;
    if (!same_file || source.failed || !has_entry || task->status == FILE_FAILED ||
        (options_differ && task->type.kind == KIND_TRAJECTORY))
        return STATUS_OK;
    TRY(source_entry_is_intact(plan->store, &planner->txn, source.kind, source.name,
                               CHECK_CHECKSUMS, &is_intact, err));
    if (!is_intact)
        return STATUS_OK;
    task->status = FILE_UNCHANGED;
    task->is_read = false;
    task->items = source.items;
    task->warnings = (struct view){arena_copy(&plan->arena, source.warnings), source.warnings.size};
    return task->warnings.data ? STATUS_OK : error_no_memory(err);
}

static enum status consult_catalog(struct planner *planner, struct error *err)
{
    struct ingest_plan *plan = planner->plan;
    size_t count, kept = 0;
    struct ingest_task *tasks = ingest_plan_tasks(plan, &count);
    for (size_t i = 0; i < count; i++) {
        bool keep;
        TRY(compare_with_record(planner, &tasks[i], &keep, err));
        tasks[i].allow_partial_tail = plan->spec->is_scan || tasks[i].options->allow_partial_tail;
        if (keep)
            tasks[kept++] = tasks[i];
    }
    plan->task_array.size = kept * sizeof *tasks;
    if (kept && planner->only_looks)
        return STATUS_OK;
    TRY(find_lost_files(planner, err));
    if (plan->spec->is_scan)
        TRY(moves_note_regions(plan, &planner->txn, err));
    TRY(naming_assign(plan, &planner->txn, err));
    bool appends = *plan->spec->upload && plan->spec->options.if_exists == IF_EXISTS_APPEND &&
                   tasks->status == FILE_INGESTED;
    if (appends && append_plan(plan, &planner->txn, tasks, err) != STATUS_OK)
        return ingest_plan_fail(plan, tasks, err, err);
    return STATUS_OK;
}

static enum status build(struct planner *planner, struct error *err)
{
    struct ingest_plan *plan = planner->plan;
    TRY(spec_index_build(plan->spec, &plan->arena, &plan->spec_index, err));
    TRY(discover_files(plan, err));
    TRY(txn_read(plan->store->catalog, &planner->txn, err));
    planner->moves = (struct moves){plan, &planner->txn};
    enum status status = consult_catalog(planner, err);
    moves_close(&planner->moves);
    txn_close(&planner->txn);
    return status;
}

enum status job_planner_build(const struct store *store, const struct job_spec *spec,
                              struct ingest_plan *plan, struct error *err)
{
    ingest_plan_init(plan, store, spec);
    TRY(build(&(struct planner){plan}, err));
    return notes_write(plan, err);
}

static enum status record_without_job(const struct ingest_plan *plan, struct error *err)
{
    struct txn txn;
    TRY(notes_write(plan, err));
    if (!plan->lost_array.size)
        return STATUS_OK;
    TRY(txn_write(plan->store->catalog, &txn, err));
    return txn_finish(&txn, notes_drop_lost_files(&txn, plan, err), err);
}

/* The notes are left to the job, if there is one. Its own plan would otherwise pass for the further
 * scan that a checkpoint waits for. */
enum status job_planner_look(const struct store *store, const struct job_spec *spec,
                             bool *needs_job, bool *wants_rescan, struct skipped_files *skipped,
                             struct error *err)
{
    struct ingest_plan plan;
    ingest_plan_init(&plan, store, spec);
    enum status status = build(&(struct planner){&plan, .only_looks = true}, err);
    *needs_job = status == STATUS_OK && plan.task_array.size;
    *wants_rescan = plan.wants_rescan;
    *skipped = plan.skipped;
    if (status == STATUS_OK && !*needs_job)
        status = record_without_job(&plan, err);
    ingest_plan_close(&plan);
    return status;
}
