/* Rank 0's work, in the order of a job: open and plan, then list, record and end each batch, and
 * last publish. */
#include "store/ingest/worker/leader.h"

#include "store/core/disk_reserve.h"
#include "store/ingest/append.h"
#include "store/ingest/grown_file.h"
#include "store/ingest/job_planner.h"
#include "store/ingest/publish.h"
#include "store/ingest/text_version.h"
#include "store/records/uploaded_model.h"
#include "store/upkeep/sweep.h"

#include <assert.h>

/* Compressed files are inflated a batch at a time, so this bounds the disk for their text. */
enum { BATCH_COMPRESSED_BYTES = 1 << 30 };

static bool is_pending(const struct ingest_task *task, enum file_kind kind)
{
    return task->status == FILE_INGESTED && task->type.kind == kind;
}

static enum status keep(struct ingest_plan *plan, struct view text, struct view *copy,
                        struct error *err)
{
    *copy = (struct view){text.size ? arena_copy(&plan->arena, text) : "", text.size};
    return copy->data ? STATUS_OK : error_no_memory(err);
}

static enum status stage_model(struct leader *leader, struct ingest_task *task, struct error *err)
{
    struct ingest_plan *plan = &leader->plan;
    const char *relative = *task->place.relative ? task->place.relative : task->name;
    struct model_source source = {task->type.model, task->place.path, relative,
                                  ingest_plan_folders(plan)};
    struct staged_model staged = {0};
    struct bytes warnings = {0};
    enum status status =
        model_reader_stage(leader->store, &source, &plan->arena, &staged, &warnings, err);
    if (status == STATUS_OK) {
        task->model = staged;
        task->items = staged.tensors;
        status = keep(plan, bytes_view(&warnings), &task->warnings, err);
    }
    if (status == STATUS_OK && *plan->spec->upload)
        status = uploaded_model_seal(task->place.path, &task->content, err);
    bytes_close(&warnings);
    leader->job.bytes_done += task->stamp.size;
    return status == STATUS_OK ? status : ingest_plan_fail(plan, task, err, err);
}

/* Gives each trajectory its id, in path order, and marks the job as running. */
static enum status start(struct leader *leader, struct txn *txn, struct error *err)
{
    size_t count;
    uint32_t trajectories = 0, id;
    struct ingest_task *tasks = ingest_plan_tasks(&leader->plan, &count);
    for (size_t i = 0; i < count; i++) {
        trajectories += is_pending(&tasks[i], KIND_TRAJECTORY);
        leader->job.bytes_total += tasks[i].status == FILE_INGESTED ? tasks[i].stamp.size : 0;
    }
    TRY(store_take_ids(txn, "trajectory", trajectories, &id, err));
    for (struct ingest_task *task = tasks; task < tasks + count; task++) {
        if (!is_pending(task, KIND_TRAJECTORY))
            continue;
        task->trajectory = arena_alloc(&leader->plan.arena, sizeof *task->trajectory);
        if (!task->trajectory)
            return error_no_memory(err);
        *task->trajectory = (struct trajectory){
            .name = view_of(task->name),
            .id = id++,
            .path = *task->place.relative ? task->place.path : "",
            .source = task->place.relative,
        };
    }
    TRY(store_add_garbage(txn, 1, err));
    return job_start(txn, &leader->job, err);
}

static enum status take_job(struct leader *leader, uint32_t id, uint64_t ranks, struct error *err)
{
    if (id) {
        TRY(job_load(leader->store, id, &leader->job, err));
        leader->job = (struct job){.id = id, .ranks = ranks};
        return STATUS_OK;
    }
    TRY(job_owner_open(leader->store, &leader->owner, err));
    return job_create(leader->store, leader->owner, ranks, (struct view){0}, &leader->job, err);
}

enum status leader_open(const struct store *store, const struct job_spec *spec, uint64_t ranks,
                        struct leader *leader, struct error *err)
{
    struct txn txn;
    size_t count;
    *leader = (struct leader){.store = store, .owner = -1, .lock = -1};
    TRY(take_job(leader, spec->job, ranks, err));
    TRY(store_lock(store, &leader->lock, err));
    TRY(store_clear_scratch(store, err));
    /* A job is not failed for garbage that cannot be freed. */
    sweep_store(store, err);
    if (!spec->options.prune)
        TRY(disk_reserve_prepare(store, err));
    TRY(job_planner_build(store, spec, &leader->plan, err));
    TRY(txn_write(store->catalog, &txn, err));
    TRY(txn_finish(&txn, start(leader, &txn, err), err));
    struct ingest_task *tasks = ingest_plan_tasks(&leader->plan, &count);
    for (size_t i = 0; i < count; i++)
        if (is_pending(&tasks[i], KIND_MODEL))
            TRY(stage_model(leader, &tasks[i], err));
    return STATUS_OK;
}

void leader_close(struct leader *leader)
{
    struct error ignored;
    if (!leader->store)
        return;
    if (leader->lock >= 0) {
        store_clear_scratch(leader->store, &ignored);
        sweep_store(leader->store, &ignored);
    }
    hash_index_writer_close(&leader->hashes);
    ingest_plan_close(&leader->plan);
    file_close(&leader->lock);
    file_close(&leader->owner);
}

enum status leader_list_batch(struct leader *leader, struct bytes *listing, struct error *err)
{
    assert(leader->job.state == JOB_RUNNING && !listing->size);
    size_t count, listed = 0;
    uint64_t compressed = 0;
    struct ingest_task *tasks = ingest_plan_tasks(&leader->plan, &count);
    while (leader->next_task < count && listed < BATCH_FILES &&
           compressed < BATCH_COMPRESSED_BYTES) {
        struct ingest_task *task = &tasks[leader->next_task++];
        if (!is_pending(task, KIND_TRAJECTORY))
            continue;
        bool is_packed = task->type.importer || file_type_is_named_as_compressed(task->place.path);
        if (!is_packed)
            TRY(grown_file_plan(&leader->plan, task, err));
        input_batch_list(task, is_packed, listing);
        leader->members[listed++] = task;
        compressed += is_packed ? task->stamp.size : 0;
    }
    return bytes_status(listing, err);
}

static enum status record_group(struct leader *leader, struct txn *txn,
                                const struct group_offer *offer, struct view details,
                                struct error *err)
{
    struct ingest_task *task = leader->members[offer->input];
    struct trajectory *trajectory = task->trajectory;
    for (uint64_t i = 0; i < offer->ref.frames; i++) {
        struct hash hash;
        memcpy(&hash, details.data + offer->columns_bytes + i * sizeof hash, sizeof hash);
        hash_index_add(&leader->hashes, hash, trajectory->id, offer->ref.first_frame + i);
    }
    text_version_add_group(&task->content, &offer->ref);
    task->groups++;
    trajectory->frames += offer->ref.frames;
    trajectory->bytes += offer->ref.bytes;
    trajectory->stored_bytes += offer->stored_bytes;
    return trajectory_add_group(txn, trajectory->id, &offer->ref,
                                (struct view){details.data, offer->columns_bytes}, err);
}

static enum status record_groups(struct leader *leader, struct txn *txn,
                                 const struct input_batch *batch, const struct exchange *exchange,
                                 struct view details, struct error *err)
{
    size_t count;
    const struct group_offer *offers = exchange_offers(exchange, &count);
    for (size_t i = 0; i < count; i++) {
        const struct group_offer *offer = &offers[i];
        const struct input_file *input = &batch->inputs[offer->input];
        if (exchange->wanted.data[i]) {
            leader->members[offer->input]->groups_new++;
            leader->job.bytes_exchanged += offer->stored_bytes;
        }
        /* Progress counts the bytes of files, which may be compressed. */
        leader->job.bytes_done +=
            (uint64_t)((double)input->size / (double)input->text_size * (double)offer->ref.bytes);
        if (!input->fault)
            TRY(record_group(leader, txn, offer, details, err));
        details =
            view_after(details, offer->columns_bytes + offer->ref.frames * sizeof(struct hash));
    }
    return job_save(txn, &leader->job, err);
}

enum status leader_record_round(struct leader *leader, const struct input_batch *batch,
                                const struct exchange *exchange, struct view details,
                                struct error *err)
{
    assert(leader->job.state == JOB_RUNNING && leader->lock >= 0);
    struct txn txn;
    TRY(txn_write(leader->store->catalog, &txn, err));
    TRY(txn_finish(&txn, record_groups(leader, &txn, batch, exchange, details, err), err));
    if (hash_index_is_full(&leader->hashes))
        TRY(hash_index_flush(&leader->hashes, leader->store->catalog, err));
    return STATUS_OK;
}

static enum status complete(struct ingest_plan *plan, struct ingest_task *task,
                            const struct input_file *input, struct error *err)
{
    struct trajectory *trajectory = task->trajectory;
    if (input->fault && input->frames)
        append_explain(task, input->fault);
    if (input->fault)
        return ingest_plan_fail(plan, task, input->fault, err);
    if (input->is_resumed)
        grown_file_add_start(task);
    if (trajectory->frames != input->frames) {
        error_format(err, STATUS_CONFLICT, 0,
                     "the file changed while it was read; ingest it again");
        return ingest_plan_fail(plan, task, err, err);
    }
    text_version_add_ends(&task->content, input->head, input->tail);
    trajectory->finds_dialect = task->options->read.dialect == DIALECT_AUTO;
    task->items = trajectory->frames;
    trajectory->reading = input->reading;
    trajectory->bytes += input->head.size + input->tail.size;
    TRY(keep(plan, input->head, &trajectory->head, err));
    TRY(keep(plan, input->tail, &trajectory->tail, err));
    TRY(keep(plan, input->warnings, &task->warnings, err));
    trajectory->warnings = task->warnings;
    return STATUS_OK;
}

enum status leader_end_batch(struct leader *leader, const struct input_batch *batch,
                             struct error *err)
{
    for (size_t i = 0; i < batch->count; i++)
        TRY(complete(&leader->plan, leader->members[i], &batch->inputs[i], err));
    return store_clear_scratch(leader->store, err);
}

enum status leader_publish(struct leader *leader, struct error *err)
{
    size_t count;
    ingest_plan_tasks(&leader->plan, &count);
    assert(leader->job.state == JOB_RUNNING && leader->next_task == count);
    TRY(hash_index_flush(&leader->hashes, leader->store->catalog, err));
    return publish_plan(leader->store, &leader->plan, &leader->job, err);
}
