/* Runs the worker under mpirun, and sees it to its end. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

struct launch {
    const char *mpirun; /* a launcher and its flags, split at spaces; NULL for a local mpirun */
    const char *worker;
    const char *job_file;
    unsigned ranks;
    bool (*should_stop)(void *context); /* asked several times a second */
    bool (*is_over)(void *context);     /* likewise; the launcher then has a few seconds to exit */
    void *context;
    const char *store; /* its folder, which is the last resort for MPI's own files */
};

/* Returns when the launcher has exited. It dies with the calling thread. A failure quotes the
 * worker's error, or else what the launcher printed. Success is no proof that the job ran: only the
 * job's record is. */
enum status launcher_run(const struct launch *launch, struct error *err);
