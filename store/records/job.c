/* A job's records, and the lock that shows its owner to be alive. Its states:
 *
 *               job_create        job_save             job_save
 *                   |         (the store is locked)   (published)
 *                   +--> QUEUED ------------> RUNNING ------------> DONE, PARTIAL or FAILED
 *                          |                   |  ^ |
 *                          |                   |  +-+ job_save (progress)
 *                          +---------+---------+
 *                                    | job_abort: an error, a dead owner, or a cancel
 *                                    v
 *                           FAILED or CANCELLED
 *
 * Each change is made in a write transaction that first reads the stored state, so a cancel and a
 * publish cannot both win. An ended job does not change, unless its record is damaged: that reads
 * as FAILED, and job_drop_damage() replaces it with CANCELLED. */
#include "store/records/job.h"

#include "base/file.h"
#include "store/core/disk_reserve.h"
#include "store/core/id_key.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

enum { JOBS_KEPT = 100000 };

static const char INTERRUPTED[] = "the job was interrupted before it ended; ingest its files again";
static const char DAMAGED[] = "the record of this job is damaged";

#define AT(field) offsetof(struct job, field)

/* In the order of the stored form. */
static const size_t NUMBERS[] = {
    AT(ranks),
    AT(bytes_done),
    AT(bytes_total),
    AT(counts[FILE_INGESTED]),
    AT(counts[FILE_UNCHANGED]),
    AT(counts[FILE_FAILED]),
    AT(frames),
    AT(groups),
    AT(groups_new),
    AT(bytes_exchanged),
    AT(created_ms),
    AT(ended_ms),
};

static uint64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static enum status put(struct txn *txn, struct job *job, struct error *err)
{
    struct id_key key;
    struct bytes value = {0};
    if (job_has_ended(job))
        job->ended_ms = now_ms();
    bytes_put_varint(&value, job->state);
    bytes_put_string(&value, view_of(job->error));
    for (size_t i = 0; i < COUNT_OF(NUMBERS); i++)
        bytes_put_varint(&value, *(const uint64_t *)((const char *)job + NUMBERS[i]));
    return table_put_built(txn, TABLE_JOBS, key_of_id(&key, job->id), &value, err);
}

static struct job damaged_job(uint32_t id)
{
    struct job job = {id, JOB_FAILED};
    memcpy(job.error, DAMAGED, sizeof DAMAGED);
    return job;
}

static enum status get(struct txn *txn, uint32_t id, struct job *job, struct error *err)
{
    struct id_key key;
    struct reader in = {0};
    enum status status = table_get(txn, TABLE_JOBS, key_of_id(&key, id), &in.rest, err);
    if (status == STATUS_NOT_FOUND)
        return error_set(err, status, "there is no job %" PRIu32, id);
    if (status == STATUS_DAMAGED) {
        *job = damaged_job(id);
        return STATUS_OK;
    }
    TRY(status);
    job->id = id;
    job->state = (enum job_state)reader_varint(&in);
    snprintf(job->error, sizeof job->error, "%s", reader_string(&in).data);
    for (size_t i = 0; i < COUNT_OF(NUMBERS); i++)
        *(uint64_t *)((char *)job + NUMBERS[i]) = reader_varint(&in);
    in.failed |= job->state > JOB_CANCELLED;
    return reader_status(&in, "a job's record", err);
}

static struct flock byte_of(uint32_t id, short type)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = id, .l_len = 1};
}

enum status job_owner_open(const struct store *store, int *owner, struct error *err)
{
    char path[PATH_MAX];
    *owner = -1;
    TRY(store_path(store, "jobs.lock", path, err));
    *owner = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    return *owner < 0 ? error_errno(err, errno, "cannot open %s", path) : STATUS_OK;
}

void job_disown(int owner, uint32_t id)
{
    struct flock lock = byte_of(id, F_UNLCK);
    fcntl(owner, F_OFD_SETLK, &lock);
}

static enum status has_owner(const struct store *store, uint32_t id, bool *owned, struct error *err)
{
    int fd;
    struct flock lock = byte_of(id, F_WRLCK);
    TRY(job_owner_open(store, &fd, err));
    *owned = fcntl(fd, F_OFD_GETLK, &lock) || lock.l_type != F_UNLCK;
    file_close(&fd);
    return STATUS_OK;
}

enum status job_check_owner(const struct store *store, uint32_t id, struct error *err)
{
    bool owned;
    TRY(has_owner(store, id, &owned, err));
    return owned ? STATUS_OK : error_set(err, STATUS_CANCELLED, "%s", INTERRUPTED);
}

static enum status put_new(struct txn *txn, int owner, struct job *job, struct error *err)
{
    TRY(store_take_ids(txn, "job", 1, &job->id, err));
    struct flock lock = byte_of(job->id, F_WRLCK);
    if (fcntl(owner, F_OFD_SETLK, &lock))
        return error_errno(err, errno, "cannot lock the new job");
    if (job->id > JOBS_KEPT) {
        struct id_key key;
        struct view oldest = key_of_id(&key, job->id - JOBS_KEPT);
        TRY(table_delete(txn, TABLE_JOBS, oldest, err));
        TRY(table_delete_prefix(txn, TABLE_JOB_FILES, oldest, err));
    }
    return put(txn, job, err);
}

enum status job_create(const struct store *store, int owner, uint64_t ranks, struct job *job,
                       struct error *err)
{
    struct txn txn;
    *job = (struct job){.state = JOB_QUEUED, .ranks = ranks, .created_ms = now_ms()};
    TRY(txn_write(store->catalog, &txn, err));
    enum status status = txn_finish(&txn, put_new(&txn, owner, job, err), err);
    if (status != STATUS_OK)
        job_disown(owner, job->id);
    return status;
}

static bool may_follow(enum job_state from, enum job_state to)
{
    if (from == JOB_QUEUED)
        return to == JOB_RUNNING || to == JOB_FAILED || to == JOB_CANCELLED;
    return from == JOB_RUNNING && to != JOB_QUEUED;
}

enum status job_save(struct txn *txn, struct job *job, struct error *err)
{
    struct job stored;
    TRY(get(txn, job->id, &stored, err));
    if (job_has_ended(&stored))
        return error_set(err, STATUS_CANCELLED, "the job was ended from outside");
    assert(may_follow(stored.state, job->state));
    return put(txn, job, err);
}

static void mark_aborted(struct job *job, enum job_state state, const char *reason)
{
    assert(state == JOB_FAILED || state == JOB_CANCELLED);
    assert(may_follow(job->state, state));
    job->state = state;
    snprintf(job->error, sizeof job->error, "%s", reason);
}

struct job_ending {
    uint32_t id;
    enum job_state state;
    const char *reason;
    struct job *job;
};

static enum status put_aborted(struct txn *txn, void *context, struct error *err)
{
    const struct job_ending *ending = context;
    TRY(get(txn, ending->id, ending->job, err));
    if (job_has_ended(ending->job))
        return STATUS_OK;
    mark_aborted(ending->job, ending->state, ending->reason);
    return put(txn, ending->job, err);
}

enum status job_abort(const struct store *store, uint32_t id, enum job_state state,
                      const char *reason, struct job *job, struct error *err)
{
    return disk_reserve_write(store, store->catalog, put_aborted,
                              &(struct job_ending){id, state, reason, job}, err);
}

static enum status get_latest(const struct store *store, uint32_t id, struct job *job,
                              struct error *err)
{
    struct txn txn;
    TRY(txn_read(store->catalog, &txn, err));
    enum status status = get(&txn, id, job, err);
    txn_close(&txn);
    return status;
}

enum status job_load(const struct store *store, uint32_t id, struct job *job, struct error *err)
{
    bool owned = true;
    TRY(get_latest(store, id, job, err));
    if (!job_has_ended(job))
        TRY(has_owner(store, id, &owned, err));
    if (owned || job_abort(store, id, JOB_FAILED, INTERRUPTED, job, err) == STATUS_OK)
        return STATUS_OK;
    /* The disk may be too full to record it, but the job is over all the same. */
    TRY(get_latest(store, id, job, err));
    if (!job_has_ended(job))
        mark_aborted(job, JOB_FAILED, INTERRUPTED);
    return STATUS_OK;
}

static enum status drop_if_damaged(struct txn *txn, void *context, struct error *err)
{
    struct job *job = context;
    struct id_key buffer;
    struct view key = key_of_id(&buffer, job->id), value;
    struct db_cursor files = {.txn = txn, .table = TABLE_JOB_FILES, .prefix = key};
    enum status status = table_get(txn, TABLE_JOBS, key, &value, err);
    while (status == STATUS_OK && db_cursor_next(&files))
        continue;
    status = db_cursor_finish(&files, status, err);
    if (status != STATUS_DAMAGED)
        return status;
    *job = damaged_job(job->id);
    job->state = JOB_CANCELLED;
    TRY(table_delete_prefix(txn, TABLE_JOB_FILES, key, err));
    return put(txn, job, err);
}

enum status job_drop_damage(const struct store *store, struct job *job, struct error *err)
{
    return disk_reserve_write(store, store->catalog, drop_if_damaged, job, err);
}

enum status job_newest(struct txn *txn, uint32_t most, uint32_t *id, struct error *err)
{
    struct id_key key;
    struct view found = {0}, value;
    enum status status =
        table_floor(txn, TABLE_JOBS, key_of_id(&key, most), 0, &found, &value, err);
    if (status != STATUS_DAMAGED || found.size != KEY_ID_BYTES)
        TRY(status);
    *id = id_in_key(found.data);
    return STATUS_OK;
}

enum status job_file_put(struct txn *txn, uint32_t id, uint64_t index, const struct job_file *file,
                         struct error *err)
{
    struct id_key key;
    struct bytes value = {0};
    bytes_put_string(&value, view_of(file->path));
    bytes_put_string(&value, view_of(file->name));
    bytes_put_varint(&value, file->kind);
    bytes_put_varint(&value, file->status);
    bytes_put_varint(&value, file->items);
    bytes_put_varint(&value, file->line);
    bytes_put_string(&value, view_of(file->error));
    bytes_put_string(&value, file->warnings);
    return table_put_built(txn, TABLE_JOB_FILES, key_of_part(&key, id, index), &value, err);
}

enum status job_file_get(struct txn *txn, uint32_t id, uint64_t index, struct job_file *file,
                         struct error *err)
{
    struct id_key key;
    struct reader in = {0};
    enum status status =
        table_get(txn, TABLE_JOB_FILES, key_of_part(&key, id, index), &in.rest, err);
    if (status != STATUS_NOT_FOUND)
        TRY(status);
    file->path = reader_string(&in).data;
    file->name = reader_string(&in).data;
    file->kind = (enum file_kind)reader_varint(&in);
    file->status = (enum file_status)reader_varint(&in);
    file->items = reader_varint(&in);
    file->line = reader_varint(&in);
    file->error = reader_string(&in).data;
    file->warnings = reader_string(&in);
    in.failed |= file->kind > KIND_MODEL || file->status >= FILE_STATUSES;
    return reader_status(&in, "the record of a job's file", err);
}
