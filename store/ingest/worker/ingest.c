#include "store/ingest/worker/ingest.h"

#include "store/ingest/job_report.h"
#include "store/ingest/worker/leader.h"
#include "store/ingest/worker/placement.h"
#include "store/ingest/worker/survey.h"

/* All that a rank holds for one ingest. A zeroed one is empty. */
struct run {
    const struct ingest_request *request;
    struct worker worker;
    struct store store;
    unsigned shards;
    struct arena arena;
    struct bytes order; /* what the worker's order views */
    struct leader leader;
    struct harvest harvest;
    struct exchange exchange;
    struct bytes message;
};

static bool leads(const struct run *run)
{
    return team_leads(&run->worker.team);
}

static enum status open_as_leader(struct run *run, struct error *err)
{
    struct order order = *run->request->order;
    TRY(store_open(order.store, run->request->shards, &run->store, err));
    order.store = run->store.path;
    bytes_put_varint(&run->message, run->store.shard_count);
    order_encode(&order, &run->message);
    return STATUS_OK;
}

static enum status join(struct run *run, struct error *err)
{
    struct worker *worker = &run->worker;
    struct reader in = {.rest = bytes_view(&run->order)};
    run->shards = (unsigned)reader_varint(&in);
    TRY(order_decode(in.rest, &run->arena, &worker->order, err));
    if (!worker->team.is_local)
        return STATUS_OK;
    worker->store = &run->store;
    if (!leads(run))
        return store_open(worker->order.store, 0, &run->store, err);
    return leader_open(&run->store, &worker->order, (uint64_t)worker->team.size, &run->leader, err);
}

static enum status record_round(struct run *run, const struct batch *batch, struct error *err)
{
    TRY(leader_record_round(&run->leader, batch, &run->exchange, bytes_view(&run->message), err));
    if (run->request->on_progress)
        run->request->on_progress(run->request->context, &run->leader.job);
    return STATUS_OK;
}

static enum status run_rounds(struct run *run, struct batch *batch, struct share *share,
                              struct error *err)
{
    const struct worker *worker = &run->worker;
    const struct team *team = &worker->team;
    TRY(team_agree(team, share_open(worker, batch, share, err), err));
    for (char more = true; more;) {
        share_encode_round(share, &run->harvest);
        TRY(batch_share_faults(worker, &run->harvest.faults, batch, err));
        more = (char)!share_is_done(share);
        team_merge_flags(team, &more, 1);
        TRY(exchange_groups(worker, run->shards, &run->harvest, !more, &run->exchange, err));
        TRY(team_send_to_leader(team, &run->harvest.details, &run->message, err));
        TRY(team_agree(team, leads(run) ? record_round(run, batch, err) : STATUS_OK, err));
    }
    return STATUS_OK;
}

static enum status run_batch(struct run *run, struct batch *batch, struct share *share,
                             struct error *err)
{
    const struct team *team = &run->worker.team;
    bytes_clear(&run->message);
    TRY(team_agree(
        team, leads(run) ? leader_list_batch(&run->leader, &run->message, err) : STATUS_OK, err));
    TRY(batch_share(&run->worker, &run->message, batch, err));
    if (!batch->count)
        return STATUS_OK;
    TRY(survey_batch(&run->worker, batch, err));
    TRY(run_rounds(run, batch, share, err));
    return team_agree(team, leads(run) ? leader_end_batch(&run->leader, batch, err) : STATUS_OK,
                      err);
}

static enum status run_job(struct run *run, struct error *err)
{
    const struct team *team = &run->worker.team;
    TRY(placement_check(team, leads(run) ? run->request->order->store : NULL, err));
    TRY(team_agree(team, leads(run) ? open_as_leader(run, err) : STATUS_OK, err));
    TRY(team_send_to_all(team, &run->message, &run->order, err));
    TRY(team_agree(team, join(run, err), err));
    for (bool more = true; more;) {
        struct batch batch = {0};
        struct share share = {0};
        enum status status = run_batch(run, &batch, &share, err);
        more = batch.count > 0;
        share_close(&share);
        batch_close(&batch);
        TRY(status);
    }
    return team_agree(team, leads(run) ? leader_publish(&run->leader, err) : STATUS_OK, err);
}

/* Records a failure of the job as a whole, if there is a job to record it in. */
static enum status conclude(struct run *run, enum status status, struct bytes *report,
                            struct error *err)
{
    struct job *job = &run->leader.job;
    struct error ignored;
    if (status != STATUS_OK && (!job->id || job_abort(&run->store, job->id, JOB_FAILED,
                                                      err->message, job, &ignored) != STATUS_OK))
        return status;
    if (!report)
        return STATUS_OK;
    TRY(job_report(&run->store, job, &(struct json_writer){.out = report}, err));
    return bytes_status(report, err);
}

enum status ingest_run(MPI_Comm comm, const struct ingest_request *request, struct job *job,
                       struct bytes *report, struct error *err)
{
    struct run run = {.request = request};
    struct team *team = &run.worker.team;
    enum status status = team_open(comm, team, err);
    if (status == STATUS_OK) {
        struct error ignored;
        status = run_job(&run, err);
        /* Only a job that has failed can still be writing. */
        exchange_wait(&run.exchange, &ignored);
        status =
            team_agree(team, leads(&run) ? conclude(&run, status, report, err) : STATUS_OK, err);
        *job = run.leader.job;
        MPI_Bcast(job, sizeof *job, MPI_BYTE, 0, team->comm);
    }
    bytes_close(&run.message);
    exchange_close(&run.exchange);
    harvest_close(&run.harvest);
    leader_close(&run.leader);
    bytes_close(&run.order);
    arena_close(&run.arena);
    store_close(&run.store);
    team_close(team);
    return status;
}
