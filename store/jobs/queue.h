/* The server's jobs: queued in order, and run one at a time under mpirun. */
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

/* Starts the queue's thread, which does the start-up scan. Block signals first. */
enum status queue_open(const struct queue_config *config, struct queue **queue, struct error *err);

/* False until the start-up scan, and the job that it made, have ended. */
bool queue_is_ready(struct queue *queue);

struct queue_stats {
    uint64_t waiting;
    bool running;
    unsigned ended[JOB_CANCELLED + 1]; /* by state, since it was opened */
};

struct queue_stats queue_stats(struct queue *queue);

/* Queues a job. It copies `spec`, and fills in the store, the folders and the upload's path.
 * `ranks` of 0 takes the default. On success it takes over `upload`, if that is not NULL, and sets
 * its descriptor to -1. STATUS_BUSY if too many jobs wait. */
enum status queue_submit(struct queue *queue, const struct job_spec *spec, uint64_t ranks,
                         struct upload *upload, struct job *job, struct error *err);

/* Blocks until a job of this queue has ended, and updates `job`. */
enum status queue_wait(struct queue *queue, struct job *job, struct error *err);

/* Cancels any job of the store. Nothing of it is published after this returns.
 * STATUS_CONFLICT if it has ended otherwise. */
enum status queue_cancel(struct queue *queue, uint32_t id, struct job *job, struct error *err);

/* Has the room of deleted frames freed once no job waits. */
void queue_sweep_soon(struct queue *queue);

/* Ends the running job, fails the queued ones, and wakes whoever waits for one. Call it before
 * stopping the server, whose replies may be waiting. */
void queue_stop(struct queue *queue);

/* Stops it if need be. Accepts NULL. */
void queue_close(struct queue *queue);
