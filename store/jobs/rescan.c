/* Plans a scan of the data folders without starting a worker, and keeps the time of the next. */
#include "store/jobs/rescan.h"

#include "base/clock.h"
#include "store/ingest/job_planner.h"

enum { BACKOFF_LIMIT_SECONDS = 500 }; /* it stops doubling once it is past this */

enum status rescan_look(const struct store *store, const struct data_folders *folders,
                        struct arena *arena, struct job_spec *spec, bool *needs_job,
                        bool *wants_rescan, struct skipped_files *skipped, struct error *err)
{
    *needs_job = *wants_rescan = false;
    *spec = (struct job_spec){.folders = *folders, .is_scan = true, .upload = ""};
    spec->place_count = folders->count;
    spec->places = arena_array(arena, spec->place_count, sizeof *spec->places);
    if (!spec->places)
        return error_no_memory(err);
    for (size_t i = 0; i < spec->place_count; i++) {
        const struct data_folder *folder = &folders->items[i];
        spec->places[i] = (struct data_place){folder, folder->path, folder->name};
    }
    return job_planner_look(store, spec, needs_job, wants_rescan, skipped, err);
}

static time_t now_seconds(void)
{
    return (time_t)(clock_us() / 1000000);
}

void rescan_timer_restart(struct rescan_timer *timer, bool failed)
{
    if (!failed)
        timer->backoff = 0;
    else if (timer->backoff < BACKOFF_LIMIT_SECONDS)
        timer->backoff = 2 * timer->backoff + 1;
    timer->due = timer->period ? now_seconds() + timer->period + timer->backoff : 0;
}

void rescan_timer_add_scan(struct rescan_timer *timer, time_t seconds)
{
    if (!timer->due)
        timer->due = now_seconds() + seconds + timer->backoff;
}

void rescan_timer_end_backoff(struct rescan_timer *timer)
{
    if (timer->due)
        timer->due -= timer->backoff;
    timer->backoff = 0;
}

bool rescan_timer_is_due(const struct rescan_timer *timer)
{
    return timer->due && now_seconds() >= timer->due;
}

time_t rescan_timer_wait(const struct rescan_timer *timer, time_t longest)
{
    time_t left = timer->due - now_seconds();
    return timer->due && left < longest ? left : longest;
}
