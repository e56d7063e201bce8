/* The list of waiting jobs, and the thread that takes them in turn. It hands each to runner.c, and
 * rescans or sweeps when none waits. */
#include "store/jobs/queue.h"

#include "base/clock.h"
#include "base/cpu.h"
#include "base/log.h"
#include "base/ticker.h"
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
enum { RANKS_PER_CORE = 4, SWEEP_SECONDS = 30 };

struct queued_job {
    struct queued_job *next;
    uint32_t id;
    unsigned ranks;
    struct bytes spec; /* encoded */
    struct upload upload;
};

struct queue {
    struct queue_config config;
    int owner; /* see job_owner_open() */
    pthread_t thread;
    bool has_thread;
    atomic_bool ready;
    atomic_bool stopping;
    atomic_bool wants_sweep;

    pthread_mutex_t lock;   /* guards the rest */
    pthread_cond_t changed; /* a job came, ended or was cancelled, or the queue is stopping */
    struct queued_job *first;
    struct queued_job **end; /* where the next job is linked in */
    struct queue_stats stats;
    size_t waiting_bytes; /* of the specs */
    uint64_t changes;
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

static enum status make_entry(struct queue *queue, struct job_spec spec, uint64_t ranks,
                              struct queued_job *entry, struct job *job, struct error *err)
{
    const struct queue_config *config = &queue->config;
    uint64_t most = RANKS_PER_CORE * (uint64_t)cpu_allowed_count();
    most = most > config->ranks ? most : config->ranks;
    if (ranks > most)
        return error_set(err, STATUS_BAD_REQUEST,
                         "ranks must be at most %" PRIu64 " on this server", most);
    entry->ranks = ranks ? (unsigned)ranks : config->ranks;
    TRY(job_create(config->store, queue->owner, entry->ranks, job, err));
    spec.job = entry->id = job->id;
    spec.store = config->store->path;
    spec.folders = *config->folders;
    spec.inflation = config->inflation;
    spec.upload = entry->upload.fd < 0 ? "" : entry->upload.path;
    job_spec_encode(&spec, &entry->spec);
    return bytes_status(&entry->spec, err);
}

static void free_entry(struct queue *queue, struct queued_job *entry)
{
    if (!entry)
        return;
    job_disown(queue->owner, entry->id);
    bytes_close(&entry->spec);
    free(entry);
}

static enum status append(struct queue *queue, struct queued_job *entry, struct error *err)
{
    pthread_mutex_lock(&queue->lock);
    bool stopping = queue->stopping;
    if (!stopping) {
        *queue->end = entry;
        queue->end = &entry->next;
        queue->stats.waiting++;
        queue->waiting_bytes += entry->spec.capacity;
        pthread_cond_broadcast(&queue->changed);
    }
    pthread_mutex_unlock(&queue->lock);
    return stopping ? error_set(err, STATUS_BUSY, "the server is stopping") : STATUS_OK;
}

static enum status check_room(struct queue *queue, struct error *err)
{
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
    TRY(check_room(queue, err));
    struct queued_job *entry = calloc(1, sizeof *entry);
    if (!entry)
        return error_no_memory(err);
    entry->upload = upload ? *upload : (struct upload){.fd = -1};
    enum status status = make_entry(queue, *spec, ranks, entry, job, err);
    if (status == STATUS_OK)
        status = append(queue, entry, err);
    if (status != STATUS_OK)
        free_entry(queue, entry);
    else if (upload)
        upload->fd = -1;
    return status;
}

enum status queue_wait(struct queue *queue, struct job *job, struct error *err)
{
    for (uint64_t seen = UINT64_MAX;;) {
        pthread_mutex_lock(&queue->lock);
        while (queue->changes == seen)
            pthread_cond_wait(&queue->changed, &queue->lock);
        seen = queue->changes;
        pthread_mutex_unlock(&queue->lock);
        TRY(job_load(queue->config.store, job->id, job, err));
        if (job_has_ended(job))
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

static void count_ended(struct queue *queue, const struct job *job)
{
    pthread_mutex_lock(&queue->lock);
    queue->stats.running = false;
    queue->stats.ended[job_has_ended(job) ? job->state : JOB_FAILED]++;
    pthread_mutex_unlock(&queue->lock);
}

/* Runs a job and frees it. False if it failed as a whole, and not for any file. */
static bool run(struct queue *queue, struct queued_job *entry)
{
    const struct queue_config *config = &queue->config;
    struct runner runner = {.store = config->store,
                            .mpirun = config->mpirun,
                            .worker = config->worker,
                            .stopping = &queue->stopping,
                            .job = entry->id,
                            .ranks = entry->ranks,
                            .spec = bytes_view(&entry->spec)};
    struct job job = {0};
    struct error err;
    if (runner_run(&runner, &job, &err) != STATUS_OK)
        log_failure(queue, "cannot record the end of a job", &err);
    else if (config->log)
        job_report_print(config->store, &job, config->jobs_url, config->log);
    if (entry->upload.fd >= 0) {
        upload_close(config->store, &entry->upload);
        upload_collect(config->store); /* the upload may have replaced another */
    }
    free_entry(queue, entry);
    count_ended(queue, &job);
    return job_has_ended(&job) && !*job.error;
}

/* Waits for a job, but at most `seconds`, and not past a stop or a wish for a sweep. */
static struct queued_job *take(struct queue *queue, time_t seconds)
{
    uint64_t deadline = clock_us() + 1000000 * (uint64_t)(seconds > 0 ? seconds : 0);
    pthread_mutex_lock(&queue->lock);
    while (!queue->first && !queue->stopping && !queue->wants_sweep &&
           ticker_wait_until(&queue->changed, &queue->lock, deadline))
        continue;
    struct queued_job *entry = queue->first;
    if (entry) {
        queue->first = entry->next;
        if (!queue->first)
            queue->end = &queue->first;
        queue->stats.waiting--;
        queue->waiting_bytes -= entry->spec.capacity;
        queue->stats.running = true;
    }
    pthread_mutex_unlock(&queue->lock);
    return entry;
}

/* Queues a job if the data folders hold anything new. Returns its id, or 0. */
static uint32_t try_scan(struct queue *queue)
{
    struct arena arena = {0};
    struct job_spec spec;
    struct job job = {0};
    struct error err;
    bool needs_job;
    enum status status =
        rescan_look(queue->config.store, queue->config.folders, &arena, &spec, &needs_job, &err);
    if (status == STATUS_OK && needs_job)
        status = queue_submit(queue, &spec, 0, NULL, &job, &err);
    if (status != STATUS_OK && !queue->stopping)
        log_failure(queue, "cannot scan the data folders", &err);
    arena_close(&arena);
    return status == STATUS_OK ? job.id : 0;
}

static void try_sweep(struct queue *queue)
{
    struct error err;
    queue->wants_sweep = false;
    if (sweep_unless_locked(queue->config.store, &err) != STATUS_OK)
        log_failure(queue, "cannot free the room of deleted frames", &err);
}

/* The queue's thread. Jobs come first, and sweeps and scans fill the time between them. Once the
 * queue is stopping, it takes the jobs that are left only to fail them. */
static void *work(void *context)
{
    struct queue *queue = context;
    struct rescan_timer timer = {.period = queue->config.rescan_seconds};
    rescan_timer_restart(&timer);
    upload_collect(queue->config.store);
    uint32_t scan_job = queue->config.scan ? try_scan(queue) : 0;
    queue->ready = !scan_job;
    for (;;) {
        /* Read before take(), so that no job can be added between an empty list and the exit. */
        bool stopping = queue->stopping;
        struct queued_job *entry = take(queue, rescan_timer_wait(&timer, SWEEP_SECONDS));
        if (entry) {
            bool is_scan = entry->id == scan_job;
            bool failed = !run(queue, entry);
            rescan_timer_note_job(&timer, is_scan, failed);
            if (is_scan)
                queue->ready = true;
            notify_waiters(queue);
        } else if (stopping) {
            return NULL;
        } else if (!queue->stopping) {
            try_sweep(queue);
            if (rescan_timer_is_due(&timer)) {
                scan_job = try_scan(queue);
                rescan_timer_restart(&timer);
            }
        }
    }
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
    *opened = (struct queue){.config = *config,
                             .ready = !config->scan,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .end = &opened->first};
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
    file_close(&queue->owner);
    free(queue);
}
