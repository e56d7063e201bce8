/* The server's jobs: stored, queued in order, and run one at a time under mpirun. */
#pragma once

#include "store/ingest/job_spec.h"
#include "store/records/job.h"
#include "store/records/upload.h"

#include <stdio.h>

/* Borrowed for as long as the queue is open. */
struct queue_config {
    const struct store *store;
    const struct data_folders *folders;
    const char *worker; /* the path of slabd-ingest */
    const char *mpirun; /* a launcher and its flags, split at spaces; NULL for a local mpirun */
    unsigned ranks;     /* for a job that does not say */
    bool scan;          /* look through the data folders at start */
    unsigned rescan_seconds;
    struct inflation_limits inflation;
    FILE *log;            /* where each job's outcome is told; may be NULL */
    const char *jobs_url; /* for the link in that log, as job_report_print() takes it */
};

/* Any thread may use it. */
struct queue;

/* Starts the queue's thread, which adopts the jobs that an earlier server left and does the
 * start-up scan. Block signals first. */
enum status queue_open(const struct queue_config *config, struct queue **queue, struct error *err);

/* False until the start-up scan, and the job that it made, have ended. */
bool queue_is_ready(struct queue *queue);

/* STATUS_BUSY until then, and also while the store is empty and every scan has failed as a whole.
 */
enum status queue_check_ready(struct queue *queue, struct error *err);

struct queue_stats {
    uint64_t waiting;
    bool running;
    unsigned ended[JOB_CANCELLED + 1]; /* by state, since it was opened */
    struct skipped_files skipped;      /* by the latest scan, whether or not it made a job */
};

struct queue_stats queue_stats(struct queue *queue);

/* STATUS_BUSY if too many jobs wait, or the queue is stopping. */
enum status queue_check_room(struct queue *queue, struct error *err);

/* Checks for room, and queues a job with the places, the options and the upload's name of `spec`.
 * On success the job is on disk, and will be run by this server or a later one. `upload`, which is
 * NULL or finished, is then closed. `ranks` of 0 takes the default. */
enum status queue_submit(struct queue *queue, const struct job_spec *spec, uint64_t ranks,
                         struct upload *upload, struct job *job, struct error *err);

/* Blocks until a job of this queue has ended, or is left for later, and updates `job`. */
enum status queue_wait(struct queue *queue, struct job *job, struct error *err);

/* Cancels any job of the store. Nothing of it is published after this returns.
 * STATUS_CONFLICT if it has ended otherwise. */
enum status queue_cancel(struct queue *queue, uint32_t id, struct job *job, struct error *err);

/* Has the room of deleted frames freed once no job waits. */
void queue_sweep_soon(struct queue *queue);

/* Ends the worker, leaves the jobs queued, and wakes whoever waits for one. Call it before
 * stopping the server, whose replies may be waiting. */
void queue_stop(struct queue *queue);

/* Stops it if need be. Accepts NULL. */
void queue_close(struct queue *queue);
