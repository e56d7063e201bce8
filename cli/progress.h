/* The progress of slabd-ingest on standard error: one line that a terminal redraws, or else a line
 * now and then. */
#pragma once

#include "store/records/job.h"

struct progress {
    bool is_shown;
    bool on_terminal;
    uint64_t started_ms;
    uint64_t shown_ms;
};

/* Whether standard error ends at a terminal. Ask before MPI starts. */
bool progress_has_terminal(void);

void progress_start(struct progress *progress);

/* An ingest_request's on_progress, whose context is a struct progress. */
void progress_update(void *context, const struct job *job);

/* `job` is NULL if none was recorded. */
void progress_end(struct progress *progress, const struct job *job);
