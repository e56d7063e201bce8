/* Keeps a handle's options, and turns its calls into jobs for ingest_run(). */
#include "clients/mpi/session.h"

#include "store/ingest/job_spec_paths.h"
#include "store/ingest/naming.h"
#include "store/ingest/worker/ingest_run.h"
#include "store/ingest/worker/placement.h"
#include "store/upkeep/migrate.h"

#include <inttypes.h>
#include <stdio.h>

enum status session_check_mpi(struct error *err)
{
    int started, ended;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    if (!started || ended)
        return error_set(err, STATUS_BAD_REQUEST, "call this between MPI_Init and MPI_Finalize");
    return STATUS_OK;
}

static enum status check_communicator(MPI_Comm mpi_comm, struct error *err)
{
    int is_inter = false;
    TRY(session_check_mpi(err));
    if (mpi_comm != MPI_COMM_NULL)
        MPI_Comm_test_inter(mpi_comm, &is_inter);
    if (mpi_comm == MPI_COMM_NULL || is_inter)
        return error_set(err, STATUS_BAD_REQUEST,
                         "the communicator is null or an intercommunicator");
    return STATUS_OK;
}

/* The store stays closed between calls, since each job opens it and LMDB allows that only once. */
static enum status find_store(const char *path, struct session *session, struct error *err)
{
    struct store store;
    if (!*path)
        return error_set(err, STATUS_BAD_REQUEST, "name the folder of the store");
    TRY(migrate_store(path, NULL, err));
    TRY(store_open(path, 0, &store, err));
    memcpy(session->store, store.path, PATH_MAX);
    upload_collect(&store);
    store_close(&store);
    return STATUS_OK;
}

enum status session_open(MPI_Comm mpi_comm, const char *store, struct session *session,
                         struct error *err)
{
    const struct comm *comm = &session->comm;
    *session =
        (struct session){.inflation = {(uint64_t)DEFAULT_INFLATED_GIB << 30, DEFAULT_INFLATION},
                         .spool = {comm, session->store, .upload.fd = -1}};
    TRY(check_communicator(mpi_comm, err));
    TRY(comm_open(mpi_comm, &session->comm, err));
    TRY(placement_check(comm, store, err));
    return comm_agree(comm, comm_is_leader(comm) ? find_store(store, session, err) : STATUS_OK,
                      err);
}

void session_close(struct session *session)
{
    int ended;
    if (session->spool.comm)
        spool_discard(&session->spool);
    MPI_Finalized(&ended);
    /* After that the communicator is gone, and freeing it would end the program. */
    if (ended)
        session->comm.size = 0;
    comm_close(&session->comm);
    bytes_close(&session->excludes);
    bytes_close(&session->report);
    arena_close(&session->arena);
}

static enum status add_exclude(struct session *session, const char *pattern, struct error *err)
{
    const char *copy = arena_copy(&session->arena, view_of(pattern));
    if (!copy)
        return error_no_memory(err);
    session->excludes.failed = false;
    bytes_put(&session->excludes, &copy, sizeof copy);
    return bytes_status(&session->excludes, err);
}

static enum status unknown_option(const char *option, struct error *err)
{
    char known[256] = "exclude, follow_symlinks, max_inflated, max_inflation";
    for (size_t i = 0, used = strlen(known); i < INGEST_OPTION_COUNT; i++)
        used += (size_t)snprintf(known + used, sizeof known - used, ", %s", INGEST_OPTIONS[i].name);
    return error_set(err, STATUS_BAD_REQUEST, "there is no option \"%.100s\"; the options are %s",
                     option, known);
}

static enum status set_inflation(struct inflation_limits *limits, bool is_ratio, const char *value,
                                 struct error *err)
{
    uint64_t number;
    if (!view_to_u64(view_of(value), &number) || (is_ratio && number > UINT_MAX))
        return error_set(err, STATUS_BAD_REQUEST, "%s, or 0 for no limit, not \"%.100s\"",
                         is_ratio ? "max_inflation must be a whole number"
                                  : "max_inflated must be a number of bytes",
                         value);
    if (is_ratio)
        limits->most_ratio = (unsigned)number;
    else
        limits->most_bytes = number;
    return STATUS_OK;
}

enum status session_set(struct session *session, const char *option, const char *value,
                        struct error *err)
{
    const struct ingest_option *found = ingest_option_find(option);
    if (found)
        return ingest_option_set(&session->options, found, value, err);
    if (!strcmp(option, "exclude"))
        return add_exclude(session, value, err);
    bool is_ratio = !strcmp(option, "max_inflation");
    if (is_ratio || !strcmp(option, "max_inflated"))
        return set_inflation(&session->inflation, is_ratio, value, err);
    if (strcmp(option, "follow_symlinks") != 0)
        return unknown_option(option, err);
    if (strcmp(value, "true") != 0 && strcmp(value, "false") != 0)
        return error_set(err, STATUS_BAD_REQUEST, "%s must be false or true, not \"%.100s\"",
                         option, value);
    session->follow_symlinks = *value == 't';
    return STATUS_OK;
}

/* A job lists its failures first. */
static enum status explain(const char *path, const struct job *job, struct error *err)
{
    struct store store;
    struct txn txn = {0};
    struct job_file file;
    if (*job->error || !job->counts[FILE_FAILED])
        return error_set(err, STATUS_CANCELLED, "%s",
                         *job->error ? job->error : "it was cancelled");
    TRY(store_open_existing(path, &store, err));
    if (txn_read(store.catalog, &txn, err) == STATUS_OK &&
        job_file_get(&txn, job->id, 0, &file, err) == STATUS_OK)
        error_format(err, STATUS_BAD_FILE, file.line, "%s: %s", file.path, file.error);
    txn_close(&txn);
    store_close(&store);
    if (job->counts[FILE_FAILED] == 1)
        return error_status(err);
    return error_context(err, "%" PRIu64 " files failed, among them", job->counts[FILE_FAILED]);
}

static enum status run(struct session *session, const struct job_spec *spec, struct error *err)
{
    const struct comm *comm = &session->comm;
    struct bytes report = {0};
    struct job job;
    enum status status = ingest_run(
        comm->handle, &(struct ingest_request){spec, .jobs_url = "/v1/jobs"}, &job, &report, err);
    if (comm_is_leader(comm))
        bytes_put_char(&report, '\0');
    if (status == STATUS_OK)
        status = comm_send_to_all(comm, &report, &session->report, err);
    bytes_close(&report);
    if (status != STATUS_OK || job.state == JOB_DONE)
        return status;
    return comm_agree(comm, comm_is_leader(comm) ? explain(session->store, &job, err) : STATUS_OK,
                      err);
}

static struct job_spec start_spec(const struct session *session)
{
    return (struct job_spec){
        .store = session->store,
        .folders = {.excludes = (const char *const *)session->excludes.data,
                    .exclude_count = session->excludes.size / sizeof(char *),
                    .follow_symlinks = session->follow_symlinks},
        .options = session->options,
        .inflation = session->inflation,
    };
}

enum status session_ingest(struct session *session, const char *const *paths, size_t count,
                           struct error *err)
{
    const struct comm *comm = &session->comm;
    struct job_spec spec = start_spec(session);
    struct arena arena = {0};
    enum status status = comm_agree(
        comm,
        comm_is_leader(comm) ? job_spec_set_paths(&spec, paths, count, &arena, err) : STATUS_OK,
        err);
    if (status == STATUS_OK)
        status = run(session, &spec, err);
    arena_close(&arena);
    return status;
}

static enum status check_commit(struct session *session, const char *name, struct error *err)
{
    if (!*name)
        return error_set(err, STATUS_BAD_REQUEST, "give the trajectory a name");
    TRY(naming_check(name, err));
    TRY(ingest_options_check(&session->options, true, err));
    return spool_finish(&session->spool, err);
}

enum status session_commit(struct session *session, const char *name, struct error *err)
{
    const struct comm *comm = &session->comm;
    struct job_spec spec = start_spec(session);
    TRY(comm_agree(comm, comm_is_leader(comm) ? check_commit(session, name, err) : STATUS_OK, err));
    spec.upload = session->spool.upload.path;
    spec.upload_name = name;
    TRY(run(session, &spec, err));
    spool_discard(&session->spool);
    *session->options.version = '\0';
    return STATUS_OK;
}
