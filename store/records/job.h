/* Jobs and the outcome of each of their files, as the catalog keeps them. */
#pragma once

#include "base/hash.h"
#include "store/core/file_kind.h"
#include "store/core/store.h"
#include "store/records/skipped.h"

/* job.c draws the transitions. These numbers are stored. */
enum job_state { JOB_QUEUED, JOB_RUNNING, JOB_DONE, JOB_PARTIAL, JOB_FAILED, JOB_CANCELLED };
enum file_status { FILE_INGESTED, FILE_UNCHANGED, FILE_FAILED, FILE_STATUSES };

/* Plain data. */
struct job {
    uint32_t id;
    enum job_state state;
    uint64_t ranks;
    uint64_t bytes_done;
    uint64_t bytes_total;
    uint64_t counts[FILE_STATUSES];
    uint64_t frames;
    uint64_t groups;
    uint64_t groups_new;
    uint64_t bytes_exchanged;
    uint64_t created_ms; /* since 1970 */
    uint64_t ended_ms;
    uint64_t server_deaths; /* while it ran */
    struct skipped_files skipped;
    char error[1024]; /* why the job as a whole failed, or "" */
};

static inline bool job_has_ended(const struct job *job)
{
    return job->state >= JOB_DONE;
}

/* A job that has not ended has an owner: a process that holds a lock on one byte of a file in the
 * store. If the owner dies the lock goes. A pending job, which is one whose request is stored, then
 * waits for a server to adopt it. Any other is failed by whoever next looks at it. */
enum status job_owner_open(const struct store *store, int *owner, struct error *err);

/* Records a queued job, owned through `owner`. It is pending unless `request` is empty. A request
 * starts with a string: the name of the job's file in uploads/, or "". */
enum status job_create(const struct store *store, int owner, uint64_t ranks, struct view request,
                       struct job *job, struct error *err);
void job_disown(int owner, uint32_t id);

/* STATUS_NOT_FOUND unless the job is pending. */
enum status job_request(struct txn *txn, uint32_t id, struct view *request, struct error *err);

struct pending_job {
    uint32_t id;
    size_t request_bytes;
};

/* Takes over and queues the pending jobs that have no owner. It adds a struct pending_job to
 * `adopted` for each, even if it then fails. `*pending_count` includes those that have one. */
enum status job_adopt_all(const struct store *store, int owner, struct bytes *adopted,
                          size_t *pending_count, struct error *err);

/* Makes a pending job queued again, unless it has ended. `job` is how it then stands. */
enum status job_requeue(const struct store *store, uint32_t id, struct job *job, struct error *err);

/* STATUS_CANCELLED if the job's owner has died, as when a worker outlives its server. */
enum status job_check_owner(const struct store *store, uint32_t id, struct error *err);

/* The job as it is now, given that its owner may have died. STATUS_NOT_FOUND if there is none. A
 * damaged one is given as failed, with that as its error. */
enum status job_load(const struct store *store, uint32_t id, struct job *job, struct error *err);

/* Marks a job as running, from nothing but the `ranks` and `bytes_total` of `job`. The caller holds
 * the store's lock for as long as it runs. STATUS_CANCELLED if it has ended. */
enum status job_start(struct txn *txn, struct job *job, struct error *err);

/* Stores a job's progress or result. STATUS_CANCELLED if it was ended or queued again meanwhile. */
enum status job_save(struct txn *txn, struct job *job, struct error *err);

/* Ends a job as failed or cancelled, unless it has ended already. `job` is how it then stands. */
enum status job_abort(const struct store *store, uint32_t id, enum job_state state,
                      const char *reason, struct job *job, struct error *err);

/* If any record of the job is damaged, puts a cancelled job without files in their place. */
enum status job_drop_damage(const struct store *store, struct job *job, struct error *err);

/* The id of the newest job whose id is at most `most`; STATUS_NOT_FOUND if there is none. */
enum status job_newest(struct txn *txn, uint32_t most, uint32_t *id, struct error *err);

/* Owns nothing. */
struct job_file {
    const char *path; /* relative; an upload has its name */
    const char *name;
    enum file_kind kind;
    enum file_status status;
    uint64_t items; /* frames or tensors */
    uint64_t line;  /* of the error; 0 if none is to blame */
    const char *error;
    struct view warnings;
    bool is_conflict;    /* it failed for what the store holds, and not for its own content */
    struct hash version; /* that an upload gave its trajectory; zeros for any other file */
};

/* A job's files are numbered from 0, without gaps. */
enum status job_file_put(struct txn *txn, uint32_t id, uint64_t index, const struct job_file *file,
                         struct error *err);
enum status job_file_get(struct txn *txn, uint32_t id, uint64_t index, struct job_file *file,
                         struct error *err);

static inline uint64_t job_file_count(const struct job *job)
{
    return job->counts[FILE_INGESTED] + job->counts[FILE_UNCHANGED] + job->counts[FILE_FAILED];
}
