#include "store/ingest/queue.h"

#include "base/log.h"
#include "base/machine.h"
#include "base/ticker.h"
#include "store/ingest/job_report.h"
#include "store/ingest/launcher.h"
#include "store/ingest/publish.h"
#include "store/reserve.h"
#include "store/upkeep/relocate.h"
#include "store/upkeep/sweep.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { MAX_WAITING = 1024, MAX_WAITING_BYTES = 64 << 20 };
enum { RANKS_PER_CORE = 4, SWEEP_SECONDS = 30, LONGEST_PAUSE_SECONDS = 500 };

struct queued_job {
    struct queued_job *next;
    uint32_t id;
    unsigned ranks;
    struct bytes order; /* encoded */
    struct upload upload;
};

struct queue {
    struct queue_config config;
    int owner;
    pthread_t thread;
    bool has_thread;
    atomic_bool ready;
    atomic_bool stopping;
    atomic_bool wants_sweep;
    uint32_t running; /* the queue's thread's own */

    pthread_mutex_t lock;   /* guards the rest */
    pthread_cond_t changed; /* a job came, ended or was cancelled, or the queue is stopping */
    struct queued_job *first;
    struct queued_job **end;
    struct queue_stats stats;
    size_t waiting_bytes; /* of the orders */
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

static enum status make_entry(struct queue *queue, struct order order, uint64_t ranks,
                              struct queued_job *entry, struct job *job, struct error *err)
{
    const struct queue_config *config = &queue->config;
    uint64_t most = RANKS_PER_CORE * (uint64_t)machine_cores();
    most = most > config->ranks ? most : config->ranks;
    if (ranks > most)
        return error_set(err, STATUS_BAD_REQUEST,
                         "ranks must be at most %" PRIu64 " on this server", most);
    entry->ranks = ranks ? (unsigned)ranks : config->ranks;
    TRY(job_create(config->store, queue->owner, entry->ranks, job, err));
    order.job = entry->id = job->id;
    order.store = config->store->path;
    order.folders = *config->folders;
    order.inflation = config->inflation;
    order.upload = entry->upload.fd < 0 ? "" : entry->upload.path;
    order_encode(&order, &entry->order);
    return bytes_status(&entry->order, err);
}

static void free_entry(struct queue *queue, struct queued_job *entry)
{
    if (!entry)
        return;
    job_disown(queue->owner, entry->id);
    bytes_close(&entry->order);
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
        queue->waiting_bytes += entry->order.capacity;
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

enum status queue_submit(struct queue *queue, const struct order *order, uint64_t ranks,
                         struct upload *upload, struct job *job, struct error *err)
{
    TRY(check_room(queue, err));
    struct queued_job *entry = calloc(1, sizeof *entry);
    if (!entry)
        return error_no_memory(err);
    entry->upload = upload ? *upload : (struct upload){.fd = -1};
    enum status status = make_entry(queue, *order, ranks, entry, job, err);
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

static bool should_stop(void *context)
{
    struct queue *queue = context;
    struct job job;
    struct error ignored;
    return queue->stopping ||
           (job_load(queue->config.store, queue->running, &job, &ignored) == STATUS_OK &&
            job.state == JOB_CANCELLED);
}

/* The worker holds the store's lock past the job's end, while it sweeps. */
static bool is_over(void *context)
{
    struct queue *queue = context;
    struct job job;
    struct error ignored;
    int lock = -1;
    bool over = job_load(queue->config.store, queue->running, &job, &ignored) == STATUS_OK &&
                job_has_ended(&job) &&
                store_try_lock(queue->config.store, &lock, &ignored) == STATUS_OK;
    file_close(&lock);
    return over;
}

/* Kept as an upload is, so that one left by a crash is collected. */
static enum status write_job_file(const struct store *store, const struct queued_job *entry,
                                  struct upload *file, struct error *err)
{
    upload_close(store, file);
    TRY(upload_open(store, file, err));
    return file_write(file->fd, bytes_view(&entry->order), err) == STATUS_OK
               ? STATUS_OK
               : error_context(err, "the job's file");
}

static enum status launch(struct queue *queue, const struct queued_job *entry, struct error *err)
{
    const struct queue_config *config = &queue->config;
    struct upload file = {.fd = -1};
    enum status status = write_job_file(config->store, entry, &file, err);
    /* On a full disk the job may still fit into room that a sweep has freed. */
    if (status == STATUS_DISK_FULL && (status = reserve_lend(config->store, err)) == STATUS_OK)
        status = write_job_file(config->store, entry, &file, err);
    struct launch how = {config->mpirun, config->worker, file.path, entry->ranks,
                         should_stop,    is_over,        queue};
    if (status == STATUS_OK)
        status = launcher_run(&how, err);
    upload_close(config->store, &file);
    return status;
}

static void count_ended(struct queue *queue, const struct job *job)
{
    pthread_mutex_lock(&queue->lock);
    queue->stats.running = false;
    queue->stats.ended[job_has_ended(job) ? job->state : JOB_FAILED]++;
    pthread_mutex_unlock(&queue->lock);
}

/* False if the job failed as a whole, and not for any file. */
static bool run(struct queue *queue, struct queued_job *entry)
{
    const struct store *store = queue->config.store;
    struct error err;
    struct job job = {0};
    const char *reason = "the worker exited without recording a result";
    queue->running = entry->id;
    if (!should_stop(queue) && launch(queue, entry, &err) != STATUS_OK)
        reason = err.message;
    if (queue->stopping)
        reason = "the server stopped before the job ended; ingest its files again";
    db_forget_dead_readers(store->catalog);
    for (unsigned i = 0; i < store->shard_count; i++)
        db_forget_dead_readers(store->shards[i]);

    struct error problem;
    if (job_abort(store, entry->id, JOB_FAILED, reason, &job, &problem) != STATUS_OK)
        log_failure(queue, "cannot record the end of a job", &problem);
    else if (queue->config.log)
        job_report_lines(store, &job, queue->config.log);
    if (entry->upload.fd >= 0) {
        upload_close(store, &entry->upload);
        upload_collect(store); /* the upload may have replaced another */
    }
    free_entry(queue, entry);
    count_ended(queue, &job);
    return job_has_ended(&job) && !*job.error;
}

/* Queues a job if the data folders hold anything new. `*id` is that job's, or 0. */
static enum status scan(struct queue *queue, struct arena *arena, uint32_t *id, struct error *err)
{
    const struct queue_config *config = &queue->config;
    struct order order = {.folders = *config->folders, .is_scan = true, .upload = ""};
    order.place_count = order.folders.count;
    order.places = arena_array(arena, order.place_count, sizeof *order.places);
    if (!order.places)
        return error_no_memory(err);
    for (size_t i = 0; i < order.place_count; i++) {
        const struct folder *folder = &order.folders.items[i];
        order.places[i] = (struct place){folder, folder->path, folder->name};
    }

    struct ingest_plan plan;
    struct job job = {0};
    enum status status = planner_build(config->store, &order, &plan, err);
    if (status == STATUS_OK && plan.task_array.size)
        status = queue_submit(queue, &order, 0, NULL, &job, err);
    else if (status == STATUS_OK && plan.lost_array.size)
        status = publish_lost_files(config->store, &plan, err);
    ingest_plan_close(&plan);
    *id = status == STATUS_OK ? job.id : 0;
    return status;
}

/* Waits for a job, but at most `seconds`, and not past a stop or a wish for a sweep. */
static struct queued_job *take(struct queue *queue, time_t seconds)
{
    uint64_t deadline = machine_us() + 1000000 * (uint64_t)(seconds > 0 ? seconds : 0);
    pthread_mutex_lock(&queue->lock);
    while (!queue->first && !queue->stopping && !queue->wants_sweep &&
           wait_until(&queue->changed, &queue->lock, deadline))
        continue;
    struct queued_job *entry = queue->first;
    if (entry) {
        queue->first = entry->next;
        queue->end = queue->first ? queue->end : &queue->first;
        queue->stats.waiting--;
        queue->waiting_bytes -= entry->order.capacity;
        queue->stats.running = true;
    }
    pthread_mutex_unlock(&queue->lock);
    return entry;
}

/* The id of the job that it made, or 0. */
static uint32_t try_scan(struct queue *queue)
{
    struct arena arena = {0};
    struct error err;
    uint32_t id = 0;
    if (scan(queue, &arena, &id, &err) != STATUS_OK && !queue->stopping)
        log_failure(queue, "cannot scan the data folders", &err);
    arena_close(&arena);
    return id;
}

/* An ingest that holds the lock sweeps when it ends. */
static void try_sweep(struct queue *queue)
{
    const struct store *store = queue->config.store;
    struct error err;
    int lock = -1;
    queue->wants_sweep = false;
    if (sweep_is_due(store) && store_try_lock(store, &lock, &err) == STATUS_OK &&
        sweep_store(store, &err) != STATUS_OK)
        log_failure(queue, "cannot free the room of deleted frames", &err);
    file_close(&lock);
}

static time_t now_seconds(void)
{
    return (time_t)(machine_us() / 1000000);
}

/* Jobs come first. Sweeps and scans fill the time between them. */
static void *work(void *context)
{
    struct queue *queue = context;
    time_t period = queue->config.rescan_seconds, next_scan = now_seconds() + period;
    upload_collect(queue->config.store);
    uint32_t scan_job = queue->config.scan ? try_scan(queue) : 0;
    time_t pause = 0;
    queue->ready = !scan_job;
    for (;;) {
        bool stopping = queue->stopping;
        time_t left = period ? next_scan - now_seconds() : SWEEP_SECONDS;
        struct queued_job *entry = take(queue, left < SWEEP_SECONDS ? left : SWEEP_SECONDS);
        if (entry) {
            /* Without a pause, a broken launcher would fill the list of jobs with scans. */
            pause = run(queue, entry) ? 0 : pause < LONGEST_PAUSE_SECONDS ? 2 * pause + 1 : pause;
            next_scan += queue->running == scan_job ? pause : 0;
            queue->ready = queue->ready || queue->running == scan_job;
            notify_waiters(queue);
        } else if (stopping) {
            return NULL;
        } else if (!queue->stopping) {
            try_sweep(queue);
            if (period && now_seconds() >= next_scan) {
                scan_job = try_scan(queue);
                next_scan = now_seconds() + period;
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
                             .changed = PTHREAD_COND_INITIALIZER,
                             .end = &opened->first};
    enum status status = job_owner_open(config->store, &opened->owner, err);
    if (status == STATUS_OK)
        status = relocate_uploads(config->store, err);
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
