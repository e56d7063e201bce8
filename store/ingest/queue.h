/* The server's jobs: queued in order, and run one at a time under mpirun. */
#pragma once

#include "store/folders.h"
#include "store/store.h"

/* Borrowed for as long as the queue is open. */
struct queue_config {
    const struct store *store;
    const struct folders *folders;
    const char *worker; /* the path of slabd-ingest */
    const char *mpirun; /* a launcher and its flags, split at spaces; NULL for a local mpirun */
    unsigned ranks;     /* for a job that does not say */
    bool scan;          /* look through the data folders at start */
    unsigned rescan_seconds;
};

/* Any thread may use it. */
struct queue;

/* Starts the queue's thread, which does the start-up scan. Block signals first. */
enum status queue_open(const struct queue_config *config, struct queue **queue, struct error *err);

/* False until the start-up scan, and the job that it made, have ended. */
bool queue_is_ready(struct queue *queue);

/* Ends the running job, fails the queued ones, and wakes whoever waits for one. Call it before
 * stopping the server, whose replies may be waiting. */
void queue_stop(struct queue *queue);

/* Stops it if need be. Accepts NULL. */
void queue_close(struct queue *queue);
