/* The course of a job. All ranks run this code in step, and rank 0 is the leader.
 *
 *                 leader                       all ranks
 *   start         opens the store  -- spec -->  those on its host open the store too
 *                 locks it, plans, and
 *                 stages the models
 *   each batch    lists files  ------ list -->  scan_step: find each file's pieces
 *     each round                                encode_step: pieces become groups
 *                                               exchange: new groups go to their shards
 *                 records the groups <-------   the groups' columns and frame hashes
 *                 under unnamed ids, on a
 *                 thread beside the next round
 *                 ends the batch                (the last round waited for every write)
 *   end           publishes, or records the
 *                 failure  ---------- job --->
 *
 * Rounds go on while any rank has pieces left, and batches until the list is empty. Each step that
 * can fail on one rank ends in comm_agree(), so all ranks leave at the same place. A fault of one
 * file is passed around as data, and ends only that file. */
#include "store/ingest/worker/ingest_run.h"

#include "store/ingest/worker/frame_budget.h"
#include "store/ingest/worker/leader.h"
#include "store/ingest/worker/placement.h"
#include "store/ingest/worker/scan_step.h"
#include "store/records/job_report.h"
#include "store/upkeep/migrate.h"

#include <assert.h>

/* The leader's record of a round, which goes on while the next is encoded. It calls no MPI. */
struct recording {
    const struct input_batch *batch; /* NULL unless one has been started */
    pthread_t thread;
    bool has_thread;
    enum status status;
    struct error error;
};

/* All that a rank holds for one ingest. A zeroed one is empty. */
struct ingest_state {
    const struct ingest_request *request;
    struct worker worker;
    struct store store;
    unsigned shards;
    struct arena arena;
    struct bytes spec; /* what the worker's spec views */
    struct leader leader;
    struct encoded_round encoded;
    struct exchange exchange;
    struct bytes message;
    struct recording recording;
};

static bool is_leader(const struct ingest_state *state)
{
    return comm_is_leader(&state->worker.comm);
}

static enum status open_as_leader(struct ingest_state *state, struct error *err)
{
    struct job_spec spec = *state->request->spec;
    TRY(migrate_store(spec.store, NULL, err));
    TRY(store_open(spec.store, state->request->shards, &state->store, err));
    TRY(scan_formats_remember(&state->store, spec.formats, err));
    spec.store = state->store.path;
    bytes_put_varint(&state->message, state->store.shard_count);
    job_spec_encode(&spec, &state->message);
    return STATUS_OK;
}

/* Reads the leader's message, and opens the store on its host. The leader also starts the job. */
static enum status join(struct ingest_state *state, struct error *err)
{
    struct worker *worker = &state->worker;
    struct reader in = {.rest = bytes_view(&state->spec)};
    state->shards = (unsigned)reader_varint(&in);
    TRY(job_spec_decode(in.rest, &state->arena, &worker->spec, err));
    if (!worker->comm.is_local)
        return STATUS_OK;
    worker->store = &state->store;
    if (!is_leader(state))
        return store_open(worker->spec.store, 0, &state->store, err);
    return leader_open(&state->store, &worker->spec, (uint64_t)worker->comm.size, &state->leader,
                       err);
}

static void *record_round(void *argument)
{
    struct ingest_state *state = argument;
    struct recording *recording = &state->recording;
    recording->status = leader_record_round(&state->leader, recording->batch, &state->exchange,
                                            bytes_view(&state->message), &recording->error);
    return NULL;
}

/* Until finish_recording(), the leader is the recording's own, and the batch, the exchange and the
 * message may only be read. */
static void start_recording(struct ingest_state *state, const struct input_batch *batch)
{
    struct recording *recording = &state->recording;
    recording->batch = batch;
    recording->has_thread = state->worker.comm.allows_threads &&
                            pthread_create(&recording->thread, NULL, record_round, state) == 0;
    if (!recording->has_thread)
        record_round(state);
}

static enum status finish_recording(struct ingest_state *state, struct error *err)
{
    struct recording *recording = &state->recording;
    if (!recording->batch)
        return STATUS_OK;
    if (recording->has_thread)
        pthread_join(recording->thread, NULL);
    recording->batch = NULL;
    if (recording->status != STATUS_OK)
        *err = recording->error;
    else if (state->request->on_progress)
        state->request->on_progress(state->request->context, &state->leader.job);
    return recording->status;
}

static enum status run_rounds(struct ingest_state *state, struct input_batch *batch,
                              struct encode_step *step, struct error *err)
{
    const struct worker *worker = &state->worker;
    const struct comm *comm = &worker->comm;
    TRY(comm_agree(comm, encode_step_open(worker, batch, step, err), err));
    for (char more = true; more;) {
        encode_step_next_round(step, &state->encoded);
        TRY(comm_agree(comm, finish_recording(state, err), err));
        TRY(input_batch_merge_faults(worker, &state->encoded.faults, batch, err));
        more = (char)!encode_step_is_done(step);
        comm_merge_flags(comm, &more, 1);
        TRY(exchange_groups(worker, state->shards, &state->encoded, !more, &state->exchange, err));
        TRY(comm_send_to_leader(comm, &state->encoded.details, &state->message, err));
        if (is_leader(state))
            start_recording(state, batch);
    }
    return comm_agree(comm, finish_recording(state, err), err);
}

static enum status run_batch(struct ingest_state *state, struct input_batch *batch,
                             struct encode_step *step, struct error *err)
{
    const struct comm *comm = &state->worker.comm;
    bytes_clear(&state->message);
    TRY(comm_agree(comm,
                   is_leader(state) ? leader_list_batch(&state->leader, &state->message, err)
                                    : STATUS_OK,
                   err));
    TRY(input_batch_broadcast(&state->worker, &state->message, batch, err));
    if (!batch->count)
        return STATUS_OK;
    TRY(scan_step_run(&state->worker, batch, err));
    TRY(run_rounds(state, batch, step, err));
    assert(encode_step_is_done(step) && !state->exchange.is_writing);
    return comm_agree(
        comm, is_leader(state) ? leader_end_batch(&state->leader, batch, err) : STATUS_OK, err);
}

static enum status run_job(struct ingest_state *state, struct error *err)
{
    const struct comm *comm = &state->worker.comm;
    TRY(placement_check(comm, is_leader(state) ? state->request->spec->store : NULL, err));
    TRY(comm_agree(comm, is_leader(state) ? open_as_leader(state, err) : STATUS_OK, err));
    TRY(comm_send_to_all(comm, &state->message, &state->spec, err));
    TRY(comm_agree(comm, join(state, err), err));
    state->worker.frame_budget = frame_budget(comm);
    for (bool more = true; more;) {
        struct input_batch batch = {0};
        struct encode_step step = {0};
        enum status status = run_batch(state, &batch, &step, err);
        more = batch.count > 0;
        encode_step_close(&step);
        input_batch_close(&batch);
        TRY(status);
    }
    return comm_agree(comm, is_leader(state) ? leader_publish(&state->leader, err) : STATUS_OK,
                      err);
}

/* Records a failure of the job as a whole, if there is a job to record it in. A worker that has
 * lost its job, or its server, leaves the record alone: the job may be run again. */
static enum status conclude(struct ingest_state *state, enum status status, struct bytes *report,
                            struct error *err)
{
    struct job *job = &state->leader.job;
    struct error ignored;
    if (status != STATUS_OK) {
        if (!job->id || job_check_owner(&state->store, job->id, &ignored) != STATUS_OK)
            return status;
        enum status recorded =
            status == STATUS_CANCELLED
                ? job_load(&state->store, job->id, job, &ignored)
                : job_abort(&state->store, job->id, JOB_FAILED, err->message, job, &ignored);
        if (recorded != STATUS_OK || !job_has_ended(job))
            return status;
    }
    if (!report)
        return STATUS_OK;
    TRY(job_report_write(&state->store, job, state->request->jobs_url, report, err));
    return bytes_status(report, err);
}

enum status ingest_run(MPI_Comm mpi_comm, const struct ingest_request *request, struct job *job,
                       struct bytes *report, struct error *err)
{
    struct ingest_state state = {.request = request};
    struct comm *comm = &state.worker.comm;
    enum status status = comm_open(mpi_comm, comm, err);
    if (status == STATUS_OK) {
        struct error ignored;
        status = run_job(&state, err);
        /* Only a job that has failed can still be writing. */
        exchange_wait(&state.exchange, &ignored);
        status = comm_agree(
            comm, is_leader(&state) ? conclude(&state, status, report, err) : STATUS_OK, err);
        *job = state.leader.job;
        MPI_Bcast(job, sizeof *job, MPI_BYTE, 0, comm->handle);
    }
    bytes_close(&state.message);
    exchange_close(&state.exchange);
    encoded_round_close(&state.encoded);
    leader_close(&state.leader);
    bytes_close(&state.spec);
    arena_close(&state.arena);
    store_close(&state.store);
    comm_close(comm);
    return status;
}
