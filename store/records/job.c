/* A job's records, and the lock that shows its owner to be alive. Its states:
 *
 *               job_create        job_start            job_save
 *                   |         (the store is locked)   (published)
 *                   +--> QUEUED ------------> RUNNING ------------> DONE, PARTIAL or FAILED
 *                         |  ^               | |  ^ |
 *                         |  +---------------+ |  +-+ job_save (progress)
 *                         |    job_requeue,    |
 *                         |    job_adopt_all   |
 *                         +---------+----------+
 *                                   | job_abort: an error, a cancel, or the dead owner of a job
 *                                   v            that is not pending
 *                          FAILED or CANCELLED
 *
 * Each change is made in a write transaction that first reads the stored state, so a cancel and a
 * publish cannot both win. An ended job does not change, unless its record is damaged: that reads
 * as FAILED, and job_drop_damage() replaces it with CANCELLED.
 *
 * A pending job may be launched many times, and a worker may outlive its server. It still takes
 * effect once. A worker holds the store's lock from job_start() to its last job_save(), so RUNNING
 * is its own doing; and the transaction that publishes an upload also ends the job and deletes its
 * request. */
#include "store/records/job.h"

#include "base/file.h"
#include "base/timestamp.h"
#include "store/core/disk_reserve.h"
#include "store/core/id_key.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

enum { JOBS_KEPT = 100000 };

/* A job may be what kills its server, as by using up a container's memory. */
enum { MAX_SERVER_DEATHS = 20 };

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

static enum status put(struct txn *txn, struct job *job, struct error *err)
{
    struct id_key key;
    struct bytes value = {0};
    if (job_has_ended(job)) {
        job->ended_ms = timestamp_now();
        TRY(table_delete(txn, TABLE_PENDING_JOBS, key_of_id(&key, job->id), err));
    }
    bytes_put_varint(&value, job->state);
    bytes_put_string(&value, view_of(job->error));
    for (size_t i = 0; i < COUNT_OF(NUMBERS); i++)
        bytes_put_varint(&value, *(const uint64_t *)((const char *)job + NUMBERS[i]));
    bytes_put_varint(&value, job->server_deaths);
    skipped_encode(&job->skipped, &value);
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
    job->server_deaths = in.rest.size ? reader_varint(&in) : 0;
    job->skipped = (struct skipped_files){0};
    if (in.rest.size)
        skipped_decode(&in, &job->skipped);
    in.failed |= job->state > JOB_CANCELLED;
    return reader_status(&in, "a job's record", err);
}

enum status job_request(struct txn *txn, uint32_t id, struct view *request, struct error *err)
{
    struct id_key key;
    return table_get(txn, TABLE_PENDING_JOBS, key_of_id(&key, id), request, err);
}

/* A damaged request counts, so that a server takes the job and fails it with that cause. */
static bool is_pending(struct txn *txn, uint32_t id)
{
    struct view request;
    struct error ignored;
    return job_request(txn, id, &request, &ignored) != STATUS_NOT_FOUND;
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

static bool take_ownership(int owner, uint32_t id)
{
    struct flock lock = byte_of(id, F_WRLCK);
    return !fcntl(owner, F_OFD_SETLK, &lock);
}

static enum status put_new(struct txn *txn, int owner, struct view request, struct job *job,
                           struct error *err)
{
    struct id_key key;
    TRY(store_take_ids(txn, "job", 1, &job->id, err));
    if (!take_ownership(owner, job->id))
        return error_errno(err, errno, "cannot lock the new job");
    if (job->id > JOBS_KEPT && !is_pending(txn, job->id - JOBS_KEPT)) {
        struct view oldest = key_of_id(&key, job->id - JOBS_KEPT);
        TRY(table_delete(txn, TABLE_JOBS, oldest, err));
        TRY(table_delete_prefix(txn, TABLE_JOB_FILES, oldest, err));
    }
    if (request.size)
        TRY(table_put(txn, TABLE_PENDING_JOBS, key_of_id(&key, job->id), request, err));
    return put(txn, job, err);
}

static enum status try_create(const struct store *store, int owner, uint64_t ranks,
                              struct view request, struct job *job, struct error *err)
{
    struct txn txn;
    *job = (struct job){.state = JOB_QUEUED, .ranks = ranks, .created_ms = timestamp_now()};
    TRY(txn_write(store->catalog, &txn, err));
    enum status status = txn_finish(&txn, put_new(&txn, owner, request, job, err), err);
    if (status != STATUS_OK)
        job_disown(owner, job->id);
    return status;
}

enum status job_create(const struct store *store, int owner, uint64_t ranks, struct view request,
                       struct job *job, struct error *err)
{
    enum status status = try_create(store, owner, ranks, request, job, err);
    if (status != STATUS_DISK_FULL)
        return status;
    disk_reserve_reclaim(store);
    return try_create(store, owner, ranks, request, job, err);
}

/* Leaves nothing of an earlier run. */
static void mark_queued(struct job *job)
{
    assert(!job_has_ended(job));
    *job = (struct job){job->id, JOB_QUEUED, job->ranks, .created_ms = job->created_ms,
                        .server_deaths = job->server_deaths};
}

static enum status put_without_files(struct txn *txn, struct job *job, struct error *err)
{
    struct id_key key;
    TRY(table_delete_prefix(txn, TABLE_JOB_FILES, key_of_id(&key, job->id), err));
    return put(txn, job, err);
}

static enum status taken_away(struct error *err)
{
    return error_set(err, STATUS_CANCELLED, "the job was ended from outside");
}

enum status job_start(struct txn *txn, struct job *job, struct error *err)
{
    struct job stored;
    TRY(get(txn, job->id, &stored, err));
    if (job_has_ended(&stored))
        return taken_away(err);
    mark_queued(&stored);
    stored.state = JOB_RUNNING;
    stored.ranks = job->ranks;
    stored.bytes_total = job->bytes_total;
    *job = stored;
    return put_without_files(txn, job, err);
}

enum status job_save(struct txn *txn, struct job *job, struct error *err)
{
    assert(job->state != JOB_QUEUED);
    struct job stored;
    TRY(get(txn, job->id, &stored, err));
    return stored.state == JOB_RUNNING ? put(txn, job, err) : taken_away(err);
}

static enum status put_requeued(struct txn *txn, void *context, struct error *err)
{
    struct job *job = context;
    TRY(get(txn, job->id, job, err));
    if (job->state != JOB_RUNNING)
        return STATUS_OK;
    mark_queued(job);
    return put_without_files(txn, job, err);
}

enum status job_requeue(const struct store *store, uint32_t id, struct job *job, struct error *err)
{
    job->id = id;
    return disk_reserve_write(store, store->catalog, put_requeued, job, err);
}

static void mark_aborted(struct job *job, enum job_state state, const char *reason)
{
    assert(state == JOB_FAILED || state == JOB_CANCELLED);
    assert(!job_has_ended(job));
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

static enum status put_adopted(struct txn *txn, void *context, struct error *err)
{
    struct job *job = context;
    TRY(get(txn, job->id, job, err));
    if (job->state != JOB_RUNNING)
        return STATUS_OK;
    if (++job->server_deaths < MAX_SERVER_DEATHS) {
        mark_queued(job);
        return put_without_files(txn, job, err);
    }
    job->state = JOB_FAILED;
    snprintf(job->error, sizeof job->error,
             "the server died %d times while this job ran; see whether it has enough memory",
             MAX_SERVER_DEATHS);
    return put(txn, job, err);
}

static enum status adopt(const struct store *store, int owner, struct pending_job pending,
                         struct bytes *adopted, struct error *err)
{
    bool owned;
    struct job job = {pending.id};
    /* Taking the lock would succeed for a job that is the caller's already. */
    TRY(has_owner(store, job.id, &owned, err));
    if (owned || !take_ownership(owner, job.id))
        return STATUS_OK;
    enum status status = bytes_reserve(adopted, sizeof pending)
                             ? disk_reserve_write(store, store->catalog, put_adopted, &job, err)
                             : error_no_memory(err);
    if (status == STATUS_OK && !job_has_ended(&job))
        bytes_put(adopted, &pending, sizeof pending);
    else
        job_disown(owner, job.id);
    return status;
}

static enum status list_pending(const struct store *store, struct bytes *list, struct error *err)
{
    struct txn txn;
    /* As a writer, to see a job whose server died inside the commit. */
    TRY(txn_write(store->catalog, &txn, err));
    struct db_cursor row = {.txn = &txn, .table = TABLE_PENDING_JOBS, .unchecked = true};
    while (db_cursor_next(&row))
        if (row.key.size == KEY_ID_BYTES)
            bytes_put(list, &(struct pending_job){id_in_key(row.key.data), row.value.size},
                      sizeof(struct pending_job));
    enum status status = db_cursor_finish(&row, bytes_status(list, err), err);
    txn_close(&txn);
    return status;
}

enum status job_adopt_all(const struct store *store, int owner, struct bytes *adopted,
                          size_t *pending_count, struct error *err)
{
    struct bytes list = {0};
    enum status status = list_pending(store, &list, err);
    const struct pending_job *pending = (const struct pending_job *)list.data;
    *pending_count = list.size / sizeof *pending;
    for (size_t i = 0; i < *pending_count && status == STATUS_OK; i++) {
        status = adopt(store, owner, pending[i], adopted, err);
        if (status == STATUS_NOT_FOUND) /* the request's key is damaged */
            status = STATUS_OK;
    }
    bytes_close(&list);
    return status;
}

static enum status get_latest(const struct store *store, uint32_t id, struct job *job,
                              bool *pending, struct error *err)
{
    struct txn txn;
    TRY(txn_read(store->catalog, &txn, err));
    enum status status = get(&txn, id, job, err);
    *pending = status == STATUS_OK && !job_has_ended(job) && is_pending(&txn, id);
    txn_close(&txn);
    return status;
}

enum status job_load(const struct store *store, uint32_t id, struct job *job, struct error *err)
{
    bool pending, owned = true;
    TRY(get_latest(store, id, job, &pending, err));
    /* A pending job needs no owner to wait its turn. */
    if (pending ? job->state == JOB_RUNNING : !job_has_ended(job))
        TRY(has_owner(store, id, &owned, err));
    if (owned)
        return STATUS_OK;
    if (!pending && job_abort(store, id, JOB_FAILED, INTERRUPTED, job, err) == STATUS_OK)
        return STATUS_OK;
    /* Its owner may have ended it and left. Or the disk is too full to record the failure. */
    TRY(get_latest(store, id, job, &pending, err));
    if (pending)
        mark_queued(job);
    else if (!job_has_ended(job))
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
    return put_without_files(txn, job, err);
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
    bytes_put_varint(&value, file->is_conflict);
    if (!hash_equals(file->version, (struct hash){0}))
        bytes_put_view(&value, hash_view(&file->version));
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
    file->is_conflict = in.rest.size && reader_varint(&in);
    file->version = (struct hash){0};
    if (in.rest.size)
        reader_copy(&in, &file->version, sizeof file->version);
    in.failed |= file->kind > KIND_MODEL || file->status >= FILE_STATUSES;
    return reader_status(&in, "the record of a job's file", err);
}
