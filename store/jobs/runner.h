/* Sees one of the server's jobs through, from its file to its final record. */
#pragma once

#include "store/records/job.h"

#include <stdatomic.h>

/* Owns nothing. */
struct runner {
    const struct store *store;
    const char *mpirun; /* as in struct launch */
    const char *worker;
    const atomic_bool *stopping; /* any thread may set it, to end the job early */
    uint32_t job;
    unsigned ranks;
    struct view spec; /* encoded */
    bool is_pending;  /* see job.h */
};

/* Returns once the worker has exited, with `job` as it ended. A job that the worker left unfinished
 * is failed with the reason. A pending one is first launched again a few times, and stays queued if
 * the server is stopping. The status says only whether that could be recorded. */
enum status runner_run(struct runner *runner, struct job *job, struct error *err);
