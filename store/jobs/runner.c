/* Writes a job's file, launches the worker on it, and records an end if the worker did not. */
#include "store/jobs/runner.h"

#include "base/file.h"
#include "store/core/disk_reserve.h"
#include "store/jobs/launcher.h"
#include "store/records/upload.h"

/* A worker that is killed records nothing, and the next launch may well succeed. */
enum { MAX_LAUNCHES = 3 };

static bool should_stop(void *context)
{
    const struct runner *runner = context;
    struct job job;
    struct error ignored;
    return *runner->stopping ||
           (job_load(runner->store, runner->job, &job, &ignored) == STATUS_OK &&
            job.state == JOB_CANCELLED);
}

/* The worker holds the store's lock past the job's end, while it sweeps. */
static bool is_over(void *context)
{
    const struct runner *runner = context;
    struct job job;
    struct error ignored;
    int lock = -1;
    bool over = job_load(runner->store, runner->job, &job, &ignored) == STATUS_OK &&
                job_has_ended(&job) && store_try_lock(runner->store, &lock, &ignored) == STATUS_OK;
    file_close(&lock);
    return over;
}

/* Kept as an upload is, so that one left by a crash is collected. */
static enum status write_job_file(const struct store *store, struct view spec, struct upload *file,
                                  struct error *err)
{
    upload_close(store, file);
    TRY(upload_open(store, file, err));
    return file_write(file->fd, spec, err) == STATUS_OK ? STATUS_OK
                                                        : error_context(err, "the job's file");
}

static enum status launch(struct runner *runner, struct error *err)
{
    struct upload file = {.fd = -1};
    enum status status = write_job_file(runner->store, runner->spec, &file, err);
    /* On a full disk the job may still fit into room that a sweep has freed. */
    if (status == STATUS_DISK_FULL && (status = disk_reserve_lend(runner->store, err)) == STATUS_OK)
        status = write_job_file(runner->store, runner->spec, &file, err);
    struct launch how = {runner->mpirun, runner->worker, file.path, runner->ranks,
                         should_stop,    is_over,        runner,    runner->store->path};
    if (status == STATUS_OK)
        status = launcher_run(&how, err);
    upload_close(runner->store, &file);
    return status;
}

enum status runner_run(struct runner *runner, struct job *job, struct error *err)
{
    const struct store *store = runner->store;
    for (unsigned launches = 1;; launches++) {
        struct error failure;
        const char *reason = "the worker exited without recording a result";
        if (!should_stop(runner) && launch(runner, &failure) != STATUS_OK)
            reason = failure.message;
        bool stopping = *runner->stopping;
        if (stopping)
            reason = "the server stopped before the scan's job ended";
        /* Neither of these changes anything if the worker recorded a result. */
        if (!runner->is_pending || (launches == MAX_LAUNCHES && !stopping))
            return job_abort(store, runner->job, JOB_FAILED, reason, job, err);
        TRY(job_requeue(store, runner->job, job, err));
        if (stopping || job_has_ended(job))
            return STATUS_OK;
    }
}
