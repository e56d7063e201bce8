/* Publishing has three steps:
 *
 *   1. check_unchanged()  fails each trajectory whose file changed while it was read
 *   2. decide_all()       in the first transaction: compares each file with what its name holds,
 *                         fails the rest of an atomic job, and drops lost files
 *   3. commit()           for each file: points its name at the new id, or adds its new frames to
 *                         the old one; remembers its source; and adds it to the job's list. The
 *                         last transaction ends the job
 *
 * Files are published in the order of their ids, on which open cursors rely. */
#include "store/ingest/publish.h"

#include "store/core/warnings.h"
#include "store/ingest/append.h"
#include "store/ingest/checkpoint.h"
#include "store/ingest/grown_file.h"
#include "store/ingest/notes.h"
#include "store/ingest/text_version.h"
#include "store/records/content_match.h"
#include "store/records/source.h"
#include "store/records/upload.h"
#include "store/records/uploaded_model.h"

#include <assert.h>

/* A transaction holds the pages that it changes in memory, and each file may change one or two. */
enum { FILES_PER_COMMIT = 512 };

static enum status check_unchanged(const struct store *store, const struct ingest_plan *plan,
                                   const struct ingest_task *task, struct error *err)
{
    struct stamp now;
    struct txn txn = {0};
    enum content_match match = CONTENT_DIFFERS;
    struct stat info;
    int fd;
    if (!stat(task->place.path, &info) && stamp_equals(stamp_of(&info), task->stamp))
        return STATUS_OK;
    enum status status =
        confinement_open(ingest_plan_folders(plan), task->place.path, &fd, &now, err);
    if (status == STATUS_OK && stamp_equals(now, task->stamp))
        match = CONTENT_SAME;
    else if (status == STATUS_OK && (status = txn_read(store->catalog, &txn, err)) == STATUS_OK)
        status = content_match_trajectory(store, &txn, task->trajectory, fd, &match, err);
    txn_close(&txn);
    file_close(&fd);
    TRY(status);
    if (match == CONTENT_SAME || (match == CONTENT_PREFIX && task->allow_partial_tail))
        return STATUS_OK;
    return error_set(err, STATUS_CONFLICT,
                     "the file changed while it was read; ingest it again, with "
                     "allow_partial_tail if it is still being written");
}

/* Compares a trajectory that was read with what its name holds now. */
static enum status decide_trajectory(struct txn *txn, const struct ingest_plan *plan,
                                     struct ingest_task *task, struct error *err)
{
    struct trajectory held, *read = task->trajectory;
    struct hash as_held;
    if (task->deleted && hash_equals(task->deleted->content, task->content)) {
        task->status = FILE_UNCHANGED;
        task->stays_deleted = true;
        task->notice = "its entry was deleted, and stays so; ingest it to bring it back";
        return STATUS_OK;
    }
    if (task->is_append)
        return append_decide(txn, task, err);
    TRY(text_version_of(task->content, &read->reading, &read->version, err));
    enum status status = trajectory_find(txn, view_of(task->name), &held, err);
    if (status != STATUS_OK)
        return status == STATUS_NOT_FOUND || status == STATUS_DAMAGED ? STATUS_OK : status;
    TRY(text_version_of(task->content, &held.reading, &as_held, err));
    bool is_same_text = hash_equals(as_held, held.version), is_cut_otherwise = false;
    if (!is_same_text && held.last_step && !*held.path)
        TRY(grown_file_has_same_text(plan->store, txn, &held, read, &is_cut_otherwise, err));
    if (*plan->spec->upload && plan->spec->options.if_exists != IF_EXISTS_REPLACE &&
        !is_same_text && !is_cut_otherwise)
        return upload_name_is_taken(task->name, err);
    /* With the same text, new groups can only be repairs. */
    bool is_same = is_cut_otherwise ? hash_equals(read->version, as_held)
                                    : hash_equals(read->version, held.version) && !task->groups_new;
    if (is_same)
        TRY(source_entry_is_intact(plan->store, txn, KIND_TRAJECTORY, task->name,
                                   is_cut_otherwise ? CHECK_CHECKSUMS : CHECK_CATALOG, &is_same,
                                   err));
    if (!is_same)
        return STATUS_OK;
    /* It keeps its id, and so its place in the order of ingest. */
    task->status = FILE_UNCHANGED;
    read->id = held.id;
    read->version = held.version;
    if (*plan->spec->upload)
        task->is_read = false;
    return STATUS_OK;
}

static enum status decide_uploaded_model(struct txn *txn, const struct ingest_plan *plan,
                                         struct ingest_task *task, struct error *err)
{
    enum model_match match;
    TRY(uploaded_model_match(txn, task->name, task->place.path, &task->content, &match, err));
    if (match == MODEL_DIFFERS && plan->spec->options.if_exists != IF_EXISTS_REPLACE)
        return upload_name_is_taken(task->name, err);
    if (match == MODEL_SAME) {
        task->status = FILE_UNCHANGED;
        task->is_read = false;
    }
    return STATUS_OK;
}

/* Raw regions are registered without the store's lock, so they may have taken the name meanwhile,
 * even between two commits of one job. */
static enum status decide_model(struct txn *txn, struct ingest_task *task, struct error *err)
{
    const char *held;
    TRY(source_path_of_name(txn, KIND_MODEL, task->name, &held, err));
    if (!held || *held)
        return STATUS_OK;
    task->should_retry = true;
    return error_set(err, STATUS_CONFLICT,
                     "raw regions took the name \"%s\" while the file was read; ingest it again",
                     task->name);
}

/* Gives every task its final status. */
static enum status decide_all(struct txn *txn, struct ingest_plan *plan, struct error *err)
{
    size_t count;
    struct ingest_task *tasks = ingest_plan_tasks(plan, &count);
    const struct ingest_task *culprit = NULL;
    for (struct ingest_task *task = tasks; task < tasks + count; task++) {
        enum status status = STATUS_OK;
        if (task->status == FILE_INGESTED && task->trajectory)
            status = decide_trajectory(txn, plan, task, err);
        else if (task->status == FILE_INGESTED && *plan->spec->upload)
            status = decide_uploaded_model(txn, plan, task, err);
        else if (task->status == FILE_INGESTED)
            status = decide_model(txn, task, err);
        if (status != STATUS_OK)
            TRY(ingest_plan_fail(plan, task, err, err));
        if (task->status == FILE_FAILED && !culprit)
            culprit = task;
    }
    for (size_t i = 0; culprit && plan->spec->options.atomic && i < count; i++)
        if (tasks[i].status == FILE_INGESTED) {
            error_format(err, STATUS_CONFLICT, 0,
                         "not ingested, since the job is atomic and %s failed",
                         culprit->place.relative);
            TRY(ingest_plan_fail(plan, &tasks[i], err, err));
            tasks[i].should_retry = tasks[i].is_held_back = true;
        }
    return culprit && plan->spec->options.atomic ? STATUS_OK
                                                 : notes_drop_lost_files(txn, plan, err);
}

static enum status remember(struct txn *txn, const struct ingest_task *task, struct error *err)
{
    struct source source = {task->place.path, task->place.relative, .name = ""};
    if (task->status == FILE_FAILED) {
        /* What it had before stands. */
        struct source earlier;
        if (source_find(txn, source.path, source.relative, &earlier, err) == STATUS_OK)
            source = earlier;
    } else {
        source.name = task->name;
        source.kind = task->type.kind;
        source.items = task->items;
        source.size = task->stamp.size;
        source.modified_ns = task->stamp.modified_ns;
        source.data_fingerprint = task->data_fingerprint;
        source.content = task->content;
        source.options = *task->options;
        source.warnings = task->warnings;
    }
    source.failed = task->status == FILE_FAILED;
    notes_describe_file(task, &source);
    return source_put(txn, &source, err);
}

/* If the new file failed, a trajectory keeps its frames and the record that it may yet continue.
 * A model goes, since it would serve the weights of the folder that was left. */
static enum status leave_old_folder(struct txn *txn, const struct ingest_task *task,
                                    struct error *err)
{
    const struct source *old = task->moved_from;
    bool has_entry;
    if (task->status == FILE_FAILED) {
        TRY(source_has_entry(txn, old, &has_entry, err));
        if (*old->name && (!has_entry || old->kind == KIND_TRAJECTORY))
            return STATUS_OK;
        if (has_entry)
            TRY(registry_remove(txn, old->name, err));
    }
    return source_remove(txn, old->path, old->relative, err);
}

static enum status publish_trajectory(const struct store *store, struct txn *txn,
                                      struct ingest_task *task, struct error *err)
{
    if (task->status == FILE_UNCHANGED)
        return trajectory_publish(txn, task->trajectory, err);
    return task->is_append ? append_publish(store, txn, task, err)
                           : grown_file_publish(store, txn, task, err);
}

static enum status apply(const struct store *store, struct txn *txn, struct ingest_task *task,
                         struct error *err)
{
    if (task->stays_deleted)
        return notes_update_source(txn, task, task->deleted->path, err);
    bool shows = task->is_read && task->status != FILE_FAILED;
    if (task->model.id)
        TRY(shows ? registry_publish(txn, task->name, &task->model, err)
                  : registry_discard(txn, &task->model, err));
    if (task->trajectory && shows)
        TRY(publish_trajectory(store, txn, task, err));
    if (task->moved_from && !task->is_held_back)
        TRY(leave_old_folder(txn, task, err));
    if (!*task->place.relative)
        return task->model.id && shows ? uploaded_model_publish(txn, task->name, task->content, err)
                                       : STATUS_OK;
    return task->is_read && !task->should_retry ? remember(txn, task, err) : STATUS_OK;
}

/* A job lists its failures first, then its files with warnings. */
enum list_section { SECTION_FAILED, SECTION_WARNED, SECTION_CLEAN, SECTIONS };

static enum list_section section_of(const struct ingest_task *task)
{
    if (task->status == FILE_FAILED)
        return SECTION_FAILED;
    return task->warnings.size || task->notice ? SECTION_WARNED : SECTION_CLEAN;
}

static enum status list_file(struct txn *txn, const struct ingest_task *task, uint32_t job,
                             uint64_t index, struct error *err)
{
    const char *path = *task->place.relative ? task->place.relative : task->name;
    struct job_file file = {*path ? path : ".",
                            task->name,
                            task->type.kind,
                            task->status,
                            task->items,
                            task->line,
                            task->error ? task->error : "",
                            task->warnings,
                            task->is_conflict};
    if (task->trajectory && !*task->place.relative && task->status != FILE_FAILED)
        file.version = task->trajectory->version;
    struct bytes warnings = {0};
    bytes_put_view(&warnings, task->warnings);
    if (task->notice)
        warnings_add(&warnings, "%s", task->notice);
    file.warnings = bytes_view(&warnings);
    enum status status =
        warnings.failed ? error_no_memory(err) : job_file_put(txn, job, index, &file, err);
    bytes_close(&warnings);
    return status;
}

/* Until the job ends, its files are listed as they were published. */
static enum status sort_list(struct txn *txn, const struct ingest_plan *plan, uint32_t job,
                             struct error *err)
{
    size_t count, index = 0;
    const struct ingest_task *tasks = ingest_plan_tasks(plan, &count);
    for (enum list_section section = 0; section < SECTIONS; section++)
        for (size_t i = 0; i < count; i++) {
            if (section_of(&tasks[i]) != section)
                continue;
            if (index != i)
                TRY(list_file(txn, &tasks[i], job, index, err));
            index++;
        }
    return STATUS_OK;
}

static enum status record(struct txn *txn, const struct ingest_task *task, struct job *job,
                          struct error *err)
{
    TRY(list_file(txn, task, job->id, job_file_count(job), err));
    job->counts[task->status]++;
    if (task->status == FILE_INGESTED && task->trajectory) {
        job->frames += task->items;
        job->groups += task->groups;
        job->groups_new += task->groups_new;
    }
    return STATUS_OK;
}

static enum status conclude(struct txn *txn, const struct ingest_plan *plan, struct job *job,
                            struct error *err)
{
    size_t count;
    const struct ingest_task *tasks = ingest_plan_tasks(plan, &count);
    bool left_garbage = false;
    for (size_t i = 0; i < count; i++)
        left_garbage |=
            tasks[i].trajectory && (tasks[i].status != FILE_INGESTED || tasks[i].has_grown);
    if (!left_garbage)
        TRY(store_add_garbage(txn, -1, err));
    uint64_t failed = job->counts[FILE_FAILED];
    assert(job_file_count(job) == count);
    if (!failed)
        job->state = JOB_DONE;
    else if (failed == count || plan->spec->options.atomic)
        job->state = JOB_FAILED;
    else
        job->state = JOB_PARTIAL;
    job->bytes_done = job->bytes_total;
    job->skipped = plan->skipped;
    TRY(sort_list(txn, plan, job->id, err));
    return job_save(txn, job, err);
}

/* Publishes the next files. */
static enum status commit(struct txn *txn, struct ingest_plan *plan, struct job *job,
                          struct error *err)
{
    size_t count, room = plan->spec->options.atomic ? SIZE_MAX : FILES_PER_COMMIT;
    struct ingest_task *tasks = ingest_plan_tasks(plan, &count);
    bool is_first = !job_file_count(job);
    /* Without its owner, nothing keeps an upload's file from being collected. */
    TRY(job_check_owner(plan->store, job->id, err));
    if (is_first)
        TRY(decide_all(txn, plan, err));
    while (job_file_count(job) < count) {
        struct ingest_task *task = &tasks[job_file_count(job)];
        if (!room)
            return job_save(txn, job, err);
        room--;
        if (!is_first && task->status == FILE_INGESTED && task->model.id &&
            decide_model(txn, task, err) != STATUS_OK)
            TRY(ingest_plan_fail(plan, task, err, err));
        TRY(apply(plan->store, txn, task, err));
        TRY(record(txn, task, job, err));
    }
    return conclude(txn, plan, job, err);
}

enum status publish_plan(const struct store *store, struct ingest_plan *plan, struct job *job,
                         struct error *err)
{
    assert(job->state == JOB_RUNNING);
    struct txn txn;
    size_t count;
    struct ingest_task *tasks = ingest_plan_tasks(plan, &count);
    for (struct ingest_task *task = tasks; task < tasks + count; task++) {
        if (task->status != FILE_INGESTED)
            continue;
        if (task->trajectory && check_unchanged(store, plan, task, err) != STATUS_OK)
            TRY(ingest_plan_fail(plan, task, err, err));
        if (task->is_append && task->status == FILE_INGESTED &&
            append_prepare(plan, task, err) != STATUS_OK)
            TRY(ingest_plan_fail(plan, task, err, err));
        if (plan->spec->is_scan && checkpoint_check_unchanged(task, err) != STATUS_OK) {
            task->should_retry = true;
            TRY(ingest_plan_fail(plan, task, err, err));
        }
    }
    while (!job_has_ended(job)) {
        TRY(txn_write(store->catalog, &txn, err));
        TRY(txn_finish(&txn, commit(&txn, plan, job, err), err));
    }
    return STATUS_OK;
}
