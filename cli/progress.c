/* Draws the progress of an ingest, and finds out whether a terminal is behind the MPI launcher. */
#include "cli/progress.h"

#include "base/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TERMINAL_MS = 100, LOG_MS = 5000 };

bool progress_has_terminal(void)
{
    char link[64], target[64] = "";
    struct stat info;
    if (isatty(STDERR_FILENO))
        return true;
    /* A launcher gives each rank a pipe, and copies what comes through to its own stream. */
    bool is_launched = getenv("PMIX_RANK") || getenv("PMI_RANK");
    if (!is_launched || fstat(STDERR_FILENO, &info) || !S_ISFIFO(info.st_mode))
        return false;
    snprintf(link, sizeof link, "/proc/%d/fd/%d", (int)getppid(), STDERR_FILENO);
    return readlink(link, target, sizeof target - 1) > 0 &&
           (view_starts_with(view_of(target), view_of("/dev/pts/")) ||
            view_starts_with(view_of(target), view_of("/dev/tty")));
}

static void show(const struct progress *progress, const char *text)
{
    if (progress->is_shown)
        fprintf(stderr, progress->on_terminal ? "\r%s\033[K" : "%s\n", text);
}

static void show_job(const struct progress *progress, const struct job *job)
{
    char text[128];
    double done = (double)job->bytes_done / 1e6, total = (double)job->bytes_total / 1e6;
    snprintf(text, sizeof text, "job %" PRIu32 ": %d%%, %.1f of %.1f MB in %.1f s", job->id,
             done < total ? (int)(100 * done / total) : 100, done, total,
             (double)(clock_ms() - progress->started_ms) / 1e3);
    show(progress, text);
}

void progress_start(struct progress *progress)
{
    progress->started_ms = clock_ms();
    show(progress, "waiting for the store, and scanning the files");
}

void progress_update(void *context, const struct job *job)
{
    struct progress *progress = context;
    uint64_t interval = progress->on_terminal ? TERMINAL_MS : LOG_MS;
    if (progress->shown_ms && clock_ms() - progress->shown_ms < interval)
        return;
    progress->shown_ms = clock_ms();
    show_job(progress, job);
}

void progress_end(struct progress *progress, const struct job *job)
{
    /* On a terminal the line is wiped, since the launcher may mix the two streams in any order. */
    if (progress->on_terminal)
        show(progress, "");
    else if (job)
        show_job(progress, job);
}
