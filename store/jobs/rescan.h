/* The server's own scans of its data folders: what one finds, and when the next is due. */
#pragma once

#include "store/core/store.h"
#include "store/ingest/job_spec.h"
#include "store/records/skipped.h"

#include <time.h>

/* Compares the data folders with the catalog. If files are new or changed it sets `*needs_job`, and
 * `spec`, which views `arena`, is the job to queue. Files that are merely gone need no job, and
 * are recorded here. `*wants_rescan` says that a checkpoint waits only for a further scan. */
enum status rescan_look(const struct store *store, const struct data_folders *folders,
                        struct arena *arena, struct job_spec *spec, bool *needs_job,
                        bool *wants_rescan, struct skipped_files *skipped, struct error *err);

/* In seconds. Set `period`, which is 0 for no rescans, and restart it. */
struct rescan_timer {
    time_t period;
    time_t due;     /* on the monotonic clock; 0 if no scan is to come */
    time_t backoff; /* grows while scans fail as a whole */
};

/* Call it after each scan. One that failed as a whole puts off the next. Otherwise a broken
 * launcher would fill the list of jobs with scans. */
void rescan_timer_restart(struct rescan_timer *timer, bool failed);

/* Asks for one more scan, if none is to come. */
void rescan_timer_add_scan(struct rescan_timer *timer, time_t seconds);

/* For when another job has shown that jobs can run. */
void rescan_timer_end_backoff(struct rescan_timer *timer);

bool rescan_timer_is_due(const struct rescan_timer *timer);

/* The time until a scan is due, but at most `longest`. Negative if it is overdue. */
time_t rescan_timer_wait(const struct rescan_timer *timer, time_t longest);
