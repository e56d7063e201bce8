/* What is behind a handle of the library. A collective gives one status on all ranks. */
#pragma once

#include "base/arena.h"
#include "clients/mpi/spool.h"
#include "store/files/text_stream.h"
#include "store/records/ingest_options.h"
#include "store/records/job.h"

/* A zeroed one is closed. */
struct session {
    struct comm comm;
    char store[PATH_MAX]; /* absolute, on the leader */
    struct arena arena;
    struct ingest_options options;
    struct bytes excludes; /* pointers into the arena */
    bool follow_symlinks;
    struct inflation_limits inflation;
    struct spool spool;
    struct bytes report; /* of the latest job, with a NUL; empty if none was recorded */
};

/* Collective. Close it either way. */
enum status session_open(MPI_Comm mpi_comm, const char *store, struct session *session,
                         struct error *err);
void session_close(struct session *session);

/* Fails before MPI_Init() and after MPI_Finalize(), when a collective would end the program. */
enum status session_check_mpi(struct error *err);

enum status session_set(struct session *session, const char *option, const char *value,
                        struct error *err);

/* Collective. A job that is not done is a failure. */
enum status session_ingest(struct session *session, const char *const *paths, size_t count,
                           struct error *err);
enum status session_commit(struct session *session, const char *name, struct error *err);
