#include "store/ingest/queue.h"

#include "store/ingest/job_report.h"
#include "store/ingest/launcher.h"
#include "store/ingest/publish.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_WAITING = 1024, RANKS_PER_CORE = 4 };

struct entry {
    struct entry *next;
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
    uint32_t running; /* the queue's thread's own */

    pthread_mutex_t lock;   /* guards the rest */
    pthread_cond_t changed; /* a job came, ended or was cancelled, or the queue is stopping */
    struct entry *first;
    struct entry **end;
    size_t waiting;
    uint64_t changes;
};

static void announce(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->changes++;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
}

static void complain(const struct queue *queue, const char *what, const struct error *err)
{
    if (queue->config.log)
        fprintf(queue->config.log, "%s: %s\n", what, err->message);
}

static enum status make_entry(struct queue *queue, struct order order, uint64_t ranks,
                              struct entry *entry, struct job *job, struct error *err)
{
    const struct queue_config *config = &queue->config;
    uint64_t most = RANKS_PER_CORE * (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    most = most > config->ranks ? most : config->ranks;
    if (ranks > most)
        return error_set(err, STATUS_BAD_REQUEST,
                         "ranks must be at most %" PRIu64 " on this server", most);
    entry->ranks = ranks ? (unsigned)ranks : config->ranks;
    TRY(job_create(config->store, queue->owner, entry->ranks, job, err));
    order.job = entry->id = job->id;
    order.store = config->store->path;
    order.folders = *config->folders;
    order.upload = entry->upload.fd < 0 ? "" : entry->upload.path;
    order_encode(&order, &entry->order);
    return bytes_status(&entry->order, err);
}

static void free_entry(struct queue *queue, struct entry *entry)
{
    if (!entry)
        return;
    job_disown(queue->owner, entry->id);
    bytes_close(&entry->order);
    free(entry);
}

static enum status append(struct queue *queue, struct entry *entry, struct error *err)
{
    pthread_mutex_lock(&queue->lock);
    bool stopping = queue->stopping;
    if (!stopping) {
        *queue->end = entry;
        queue->end = &entry->next;
        queue->waiting++;
        pthread_cond_broadcast(&queue->changed);
    }
    pthread_mutex_unlock(&queue->lock);
    return stopping ? error_set(err, STATUS_BUSY, "the server is stopping") : STATUS_OK;
}

static enum status check_room(struct queue *queue, struct error *err)
{
    pthread_mutex_lock(&queue->lock);
    size_t waiting = queue->waiting;
    pthread_mutex_unlock(&queue->lock);
    if (waiting >= MAX_WAITING)
        return error_set(err, STATUS_BUSY, "%zu jobs are waiting; try again when some have ended",
                         waiting);
    return STATUS_OK;
}

enum status queue_submit(struct queue *queue, const struct order *order, uint64_t ranks,
                         struct upload *upload, struct job *job, struct error *err)
{
    TRY(check_room(queue, err));
    struct entry *entry = calloc(1, sizeof *entry);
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
    TRY(job_abort(queue->config.store, id, JOB_CANCELLED, "", job, err));
    announce(queue);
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

static enum status launch(struct queue *queue, const struct entry *entry, struct error *err)
{
    const struct queue_config *config = &queue->config;
    char name[32], path[PATH_MAX];
    snprintf(name, sizeof name, "job-%" PRIu32, entry->id);
    TRY(store_path(config->store, name, path, err));
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(err, errno, "cannot write the job's file");
    enum status status = file_write(fd, bytes_view(&entry->order), err);
    file_close(&fd);
    struct launch how = {config->mpirun, config->worker, path, entry->ranks, should_stop, queue};
    if (status == STATUS_OK)
        status = launcher_run(&how, err);
    unlink(path);
    return status;
}

static void run(struct queue *queue, struct entry *entry)
{
    const struct store *store = queue->config.store;
    struct error err;
    struct job job;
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
        complain(queue, "cannot record the end of a job", &problem);
    else if (queue->config.log)
        job_report_lines(store, &job, queue->config.log);
    if (entry->upload.fd >= 0) {
        upload_close(store, &entry->upload);
        upload_collect(store); /* the upload may have replaced another */
    }
    free_entry(queue, entry);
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
    TRY(ingest_option_set(&order.options, ingest_option_find("allow_partial_tail"), "true", err));

    struct plan plan;
    struct job job = {0};
    enum status status = plan_build(config->store, &order, &plan, err);
    if (status == STATUS_OK && plan.task_array.size)
        status = queue_submit(queue, &order, 0, NULL, &job, err);
    else if (status == STATUS_OK && plan.departure_array.size)
        status = publish_departures(config->store, &plan, err);
    plan_close(&plan);
    *id = status == STATUS_OK ? job.id : 0;
    return status;
}

/* NULL when the queue is stopping and empty, or when `deadline`, if there is one, has passed. */
static struct entry *take(struct queue *queue, const struct timespec *deadline)
{
    int code = 0;
    pthread_mutex_lock(&queue->lock);
    while (!queue->first && !queue->stopping && !code)
        code = deadline ? pthread_cond_clockwait(&queue->changed, &queue->lock, CLOCK_MONOTONIC,
                                                 deadline)
                        : pthread_cond_wait(&queue->changed, &queue->lock);
    struct entry *entry = queue->first;
    if (entry) {
        queue->first = entry->next;
        queue->end = queue->first ? queue->end : &queue->first;
        queue->waiting--;
    }
    pthread_mutex_unlock(&queue->lock);
    return entry;
}

/* Scans, if asked to, and then runs jobs until the next scan is due and none waits. */
static void work_one_period(struct queue *queue, bool with_scan)
{
    struct arena arena = {0};
    struct error err;
    struct timespec deadline;
    uint32_t scan_job = 0;
    if (with_scan && scan(queue, &arena, &scan_job, &err) != STATUS_OK && !queue->stopping)
        complain(queue, "cannot scan the data folders", &err);
    arena_close(&arena);
    if (!scan_job)
        queue->ready = true;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += queue->config.rescan_seconds;
    for (struct entry *entry;
         (entry = take(queue, queue->config.rescan_seconds ? &deadline : NULL));) {
        run(queue, entry);
        if (queue->running == scan_job)
            queue->ready = true;
        announce(queue);
    }
}

static void *work(void *context)
{
    struct queue *queue = context;
    upload_collect(queue->config.store);
    work_one_period(queue, queue->config.scan);
    while (!queue->stopping)
        work_one_period(queue, true);
    /* Fails what came between the last look and the stop. */
    work_one_period(queue, false);
    return NULL;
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

void queue_stop(struct queue *queue)
{
    queue->stopping = true;
    announce(queue);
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
