/* The list of waiting jobs, and the thread that takes them in turn and hands each to runner.c. The
 * list holds only ids: what a job is to do is in the catalog, and so outlasts the server. */
#include "store/jobs/queue.h"

#include "base/clock.h"
#include "base/cpu.h"
#include "base/log.h"
#include "base/ticker.h"
#include "store/core/totals.h"
#include "store/jobs/job_request.h"
#include "store/jobs/rescan.h"
#include "store/jobs/runner.h"
#include "store/records/job_report.h"
#include "store/upkeep/sweep.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { MAX_WAITING = 1024, MAX_WAITING_BYTES = 64 << 20 };
enum { RANKS_PER_CORE = 4, IDLE_SECONDS = 30, FURTHER_SCAN_SECONDS = 2, RETRY_SECONDS = 1 };

struct queued_job {
    struct queued_job *next;
    struct pending_job job;
};

struct queue {
    struct queue_config config;
    int owner; /* see job_owner_open() */
    pthread_t thread;
    bool has_thread;
    atomic_bool ready;
    atomic_bool stopping;
    atomic_bool wants_sweep;

    /* The thread's own. */
    struct rescan_timer timer;
    bool has_scanned; /* with success */

    pthread_mutex_t lock;     /* guards the rest */
    pthread_cond_t changed;   /* a job came, ended or was cancelled, or the queue is stopping */
    struct queued_job *first; /* in the order of their ids */
    struct queue_stats stats;
    size_t waiting_bytes; /* of the requests */
    uint64_t changes;
    uint32_t last_left;        /* the last job that the thread has let go of, ended or not */
    bool has_ended;            /* the thread has */
    struct error scan_failure; /* has STATUS_OK unless every scan so far failed as a whole */
};

static void notify_waiters(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->changes++;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
}

static void log_failure(const struct queue *queue, const char *what, const struct error *err)
{
    log_line(queue->config.log, "%s: %s", what, err->message);
}

/* Takes over `entry`. */
static void insert(struct queue *queue, struct queued_job *entry, struct pending_job job)
{
    pthread_mutex_lock(&queue->lock);
    struct queued_job **place = &queue->first;
    while (*place && (*place)->job.id < job.id)
        place = &(*place)->next;
    *entry = (struct queued_job){*place, job};
    *place = entry;
    queue->stats.waiting++;
    queue->waiting_bytes += job.request_bytes;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
}

enum status queue_check_room(struct queue *queue, struct error *err)
{
    if (queue->stopping)
        return error_set(err, STATUS_BUSY, "the server is stopping");
    pthread_mutex_lock(&queue->lock);
    size_t waiting = queue->stats.waiting, bytes = queue->waiting_bytes;
    pthread_mutex_unlock(&queue->lock);
    if (waiting >= MAX_WAITING)
        return error_set(err, STATUS_BUSY, "%zu jobs are waiting; try again when some have ended",
                         waiting);
    if (bytes >= MAX_WAITING_BYTES)
        return error_set(err, STATUS_BUSY,
                         "the paths of the waiting jobs take %d MiB; try again when some have "
                         "ended, and name folders in place of their files",
                         MAX_WAITING_BYTES >> 20);
    return STATUS_OK;
}

enum status queue_submit(struct queue *queue, const struct job_spec *spec, uint64_t ranks,
                         struct upload *upload, struct job *job, struct error *err)
{
    const struct queue_config *config = &queue->config;
    uint64_t most = RANKS_PER_CORE * (uint64_t)cpu_allowed_count();
    most = most > config->ranks ? most : config->ranks;
    if (ranks > most)
        return error_set(err, STATUS_BAD_REQUEST,
                         "ranks must be at most %" PRIu64 " on this server", most);
    TRY(queue_check_room(queue, err));

    struct job_spec asked = *spec;
    struct bytes request = {0};
    asked.upload = upload ? upload->path : "";
    job_request_encode(&asked, &request);
    struct queued_job *entry = malloc(sizeof *entry);
    enum status status = entry && !request.failed ? job_create(config->store, queue->owner,
                                                               ranks ? ranks : config->ranks,
                                                               bytes_view(&request), job, err)
                                                  : error_no_memory(err);
    if (status == STATUS_OK && upload)
        file_close(&upload->fd); /* the request keeps its file from being collected */
    if (status == STATUS_OK)
        insert(queue, entry, (struct pending_job){job->id, request.size});
    else
        free(entry);
    bytes_close(&request);
    return status;
}

enum status queue_wait(struct queue *queue, struct job *job, struct error *err)
{
    const struct store *store = queue->config.store;
    for (uint64_t seen = UINT64_MAX;;) {
        pthread_mutex_lock(&queue->lock);
        while (queue->changes == seen)
            pthread_cond_wait(&queue->changed, &queue->lock);
        seen = queue->changes;
        bool is_left = queue->has_ended || queue->last_left == job->id;
        pthread_mutex_unlock(&queue->lock);
        /* The job is accepted, so its client is told of it even if it cannot be read just now. */
        struct job now;
        if (job_load(store, job->id, &now, err) == STATUS_OK)
            *job = now;
        if (job_has_ended(job) || is_left)
            return STATUS_OK;
    }
}

enum status queue_cancel(struct queue *queue, uint32_t id, struct job *job, struct error *err)
{
    TRY(job_load(queue->config.store, id, job, err));
    TRY(job_drop_damage(queue->config.store, job, err));
    TRY(job_abort(queue->config.store, id, JOB_CANCELLED, "", job, err));
    notify_waiters(queue);
    if (job->state != JOB_CANCELLED)
        return error_set(err, STATUS_CONFLICT,
                         "job %" PRIu32 " has already ended; delete what it ingested by name", id);
    return STATUS_OK;
}

static void note_running(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->stats.running = true;
    pthread_mutex_unlock(&queue->lock);
}

static void let_go(struct queue *queue, const struct job *job)
{
    job_disown(queue->owner, job->id);
    pthread_mutex_lock(&queue->lock);
    queue->stats.running = false;
    queue->stats.ended[job->state] += job_has_ended(job);
    queue->last_left = job->id;
    pthread_mutex_unlock(&queue->lock);
    notify_waiters(queue);
}

/* Runs the job of a spec that lacks only what all jobs share. */
static enum status run(struct queue *queue, struct job_spec spec, struct job *job,
                       struct error *err)
{
    const struct queue_config *config = &queue->config;
    struct bytes encoded = {0};
    spec.job = job->id;
    spec.store = config->store->path;
    spec.inflation = config->inflation;
    job_spec_encode(&spec, &encoded);
    struct runner runner = {.store = config->store,
                            .mpirun = config->mpirun,
                            .worker = config->worker,
                            .stopping = &queue->stopping,
                            .job = job->id,
                            .ranks = (unsigned)job->ranks,
                            .spec = bytes_view(&encoded),
                            .is_pending = !spec.is_scan};
    enum status status = encoded.failed ? error_no_memory(err) : runner_run(&runner, job, err);
    bytes_close(&encoded);
    return status;
}

static void tell_outcome(const struct queue *queue, const struct job *job)
{
    const struct queue_config *config = &queue->config;
    if (config->log && job_has_ended(job))
        job_report_print(config->store, job, config->jobs_url, config->log);
}

static enum status run_request(struct queue *queue, struct arena *arena, struct job *job,
                               struct error *err)
{
    const struct store *store = queue->config.store;
    struct job_spec spec = {.job = job->id, .folders = *queue->config.folders};
    struct error failure;
    TRY(job_load(store, job->id, job, err));
    if (job_has_ended(job))
        return STATUS_OK;
    enum status status = job_request_load(store, arena, &spec, &failure);
    if (status == STATUS_NOT_FOUND || status == STATUS_DAMAGED)
        return job_abort(store, job->id, JOB_FAILED, failure.message, job, err);
    if (status != STATUS_OK) {
        *err = failure;
        return status;
    }
    return run(queue, spec, job, err);
}

/* A job that cannot be brought to an end stays pending, and is adopted again. */
static void run_pending(struct queue *queue, uint32_t id)
{
    struct arena arena = {0};
    struct job job = {id};
    struct error err;
    if (run_request(queue, &arena, &job, &err) == STATUS_OK)
        tell_outcome(queue, &job);
    else
        log_failure(queue, "a job has to wait", &err);
    arena_close(&arena);
    upload_collect(queue->config.store); /* its own upload, or one that it replaced */
    let_go(queue, &job);
    if (job_has_ended(&job) && job.state != JOB_CANCELLED && !*job.error)
        rescan_timer_end_backoff(&queue->timer);
}

/* Fails if the job did so as a whole, and not for any file. */
static enum status run_scan(struct queue *queue, const struct job_spec *spec, struct error *err)
{
    const struct queue_config *config = &queue->config;
    struct job job;
    TRY(job_create(config->store, queue->owner, config->ranks, (struct view){0}, &job, err));
    note_running(queue);
    enum status status = run(queue, *spec, &job, err);
    if (status == STATUS_OK)
        tell_outcome(queue, &job);
    let_go(queue, &job);
    TRY(status);
    return *job.error ? error_set(err, STATUS_INTERNAL, "%s", job.error) : STATUS_OK;
}

enum status queue_check_ready(struct queue *queue, struct error *err)
{
    if (!queue->ready)
        return error_set(err, STATUS_BUSY, "the start-up scan has not ended; /v1/jobs shows it");
    pthread_mutex_lock(&queue->lock);
    struct error failure = queue->scan_failure;
    pthread_mutex_unlock(&queue->lock);
    if (failure.status == STATUS_OK)
        return STATUS_OK;
    struct store_totals totals;
    TRY(totals_read(queue->config.store, &totals, err));
    if (totals.models || totals.trajectories)
        return STATUS_OK;
    return error_set(err, STATUS_BUSY, "the start-up scan failed, and the store is empty: %s",
                     failure.message);
}

/* Looks through the data folders, and runs a job at once if they hold anything new. */
static void scan(struct queue *queue)
{
    struct arena arena = {0};
    struct job_spec spec;
    struct error err;
    struct skipped_files skipped;
    bool needs_job, wants_rescan;
    enum status status = rescan_look(queue->config.store, queue->config.folders, &arena, &spec,
                                     &needs_job, &wants_rescan, &skipped, &err);
    if (status != STATUS_OK)
        log_failure(queue, "cannot scan the data folders", &err);
    else if (needs_job)
        status = run_scan(queue, &spec, &err);
    else if (!queue->has_scanned && queue->config.log)
        skipped_print(&skipped, "", queue->config.log);
    arena_close(&arena);
    rescan_timer_restart(&queue->timer, status != STATUS_OK);
    if (wants_rescan)
        rescan_timer_add_scan(&queue->timer, FURTHER_SCAN_SECONDS);

    queue->has_scanned |= status == STATUS_OK;
    pthread_mutex_lock(&queue->lock);
    if (status == STATUS_OK)
        queue->stats.skipped = skipped;
    queue->scan_failure = queue->has_scanned ? (struct error){STATUS_OK} : err;
    pthread_mutex_unlock(&queue->lock);
    queue->ready = true;
    /* A server that is not ready is sent no request that could mend that. */
    if (queue_check_ready(queue, &err) != STATUS_OK)
        rescan_timer_add_scan(&queue->timer, RETRY_SECONDS);
}

/* Queues the jobs that another server accepted and left. Returns the seconds until the next look,
 * which are few while another has jobs, as it may be about to exit. */
static time_t adopt_jobs(struct queue *queue)
{
    struct bytes adopted = {0};
    struct error err;
    size_t pending = 0;
    if (job_adopt_all(queue->config.store, queue->owner, &adopted, &pending, &err) != STATUS_OK) {
        log_failure(queue, "cannot take over the waiting jobs", &err);
        pending = 0;
    }
    const struct pending_job *jobs = (const struct pending_job *)adopted.data;
    for (size_t i = 0; i < adopted.size / sizeof *jobs; i++) {
        struct queued_job *entry = malloc(sizeof *entry);
        if (entry)
            insert(queue, entry, jobs[i]);
        else
            job_disown(queue->owner, jobs[i].id);
    }
    bytes_close(&adopted);
    return pending > queue_stats(queue).waiting ? RETRY_SECONDS : IDLE_SECONDS;
}

/* Waits for a job, but at most `seconds`, and not past a stop or a wish for a sweep. Returns its
 * id, or 0. */
static uint32_t take(struct queue *queue, time_t seconds)
{
    uint64_t deadline = clock_us() + 1000000 * (uint64_t)(seconds > 0 ? seconds : 0);
    uint32_t id = 0;
    pthread_mutex_lock(&queue->lock);
    while (!queue->first && !queue->stopping && !queue->wants_sweep &&
           ticker_wait_until(&queue->changed, &queue->lock, deadline))
        continue;
    struct queued_job *entry = queue->stopping ? NULL : queue->first;
    if (entry) {
        id = entry->job.id;
        queue->first = entry->next;
        queue->stats.waiting--;
        queue->waiting_bytes -= entry->job.request_bytes;
        queue->stats.running = true;
    }
    pthread_mutex_unlock(&queue->lock);
    free(entry);
    return id;
}

static void try_sweep(struct queue *queue)
{
    struct error err;
    queue->wants_sweep = false;
    if (sweep_unless_locked(queue->config.store, &err) != STATUS_OK)
        log_failure(queue, "cannot free the room of deleted frames", &err);
}

/* The queue's thread. A scan that is due and a waiting job take turns, so that neither starves the
 * other. Sweeps fill the time between them. */
static void *work(void *context)
{
    struct queue *queue = context;
    time_t adopt_seconds = adopt_jobs(queue);
    uint64_t adopted_ms = clock_ms();
    upload_collect(queue->config.store);
    queue->timer.period = queue->config.rescan_seconds;
    queue->has_scanned = !queue->config.scan;
    if (queue->config.scan)
        scan(queue);
    else
        rescan_timer_restart(&queue->timer, false);
    while (!queue->stopping) {
        uint32_t id = take(queue, rescan_timer_wait(&queue->timer, adopt_seconds));
        if (id)
            run_pending(queue, id);
        else if (!queue->stopping)
            try_sweep(queue);
        if (!queue->stopping && clock_ms() - adopted_ms >= 1000 * (uint64_t)adopt_seconds) {
            adopt_seconds = adopt_jobs(queue);
            adopted_ms = clock_ms();
        }
        if (!queue->stopping && rescan_timer_is_due(&queue->timer))
            scan(queue);
    }
    pthread_mutex_lock(&queue->lock);
    queue->has_ended = true;
    pthread_mutex_unlock(&queue->lock);
    notify_waiters(queue);
    return NULL;
}

void queue_sweep_soon(struct queue *queue)
{
    queue->wants_sweep = true;
    notify_waiters(queue);
}

enum status queue_open(const struct queue_config *config, struct queue **queue, struct error *err)
{
    struct queue *opened = *queue = malloc(sizeof *opened);
    if (!opened)
        return error_no_memory(err);
    *opened = (struct queue){
        .config = *config, .ready = !config->scan, .lock = PTHREAD_MUTEX_INITIALIZER};
    ticker_condition_init(&opened->changed);
    enum status status = job_owner_open(config->store, &opened->owner, err);
    int code = status == STATUS_OK ? pthread_create(&opened->thread, NULL, work, opened) : 0;
    if (code)
        status = error_errno(err, code, "cannot start the job queue");
    opened->has_thread = status == STATUS_OK;
    if (status != STATUS_OK) {
        queue_close(opened);
        *queue = NULL;
    }
    return status;
}

bool queue_is_ready(struct queue *queue)
{
    return queue->ready;
}

struct queue_stats queue_stats(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    struct queue_stats stats = queue->stats;
    pthread_mutex_unlock(&queue->lock);
    return stats;
}

void queue_stop(struct queue *queue)
{
    queue->stopping = true;
    notify_waiters(queue);
    if (queue->has_thread)
        pthread_join(queue->thread, NULL);
    queue->has_thread = false;
}

void queue_close(struct queue *queue)
{
    if (!queue)
        return;
    queue_stop(queue);
    while (queue->first) {
        struct queued_job *entry = queue->first;
        queue->first = entry->next;
        free(entry);
    }
    file_close(&queue->owner);
    free(queue);
}
