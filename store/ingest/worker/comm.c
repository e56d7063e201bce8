/* The collectives. Each agrees on errors first, so that no rank enters an MPI call that another has
 * given up on. */
#include "store/ingest/worker/comm.h"

#include <assert.h>
#include <limits.h>
#include <stdlib.h>
#include <time.h>

enum { SCRATCH_ARRAYS = 4, SPINS = 2000, SHORT_NAP_NS = 50 * 1000, LONG_NAP_NS = 2 * 1000 * 1000 };

/* Spins at first, since most waits are short, and then sleeps for longer and longer. */
static void nap_until_done(MPI_Request request)
{
    int done = 0;
    for (uint64_t tries = 0; !done; tries++) {
        MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
        if (!done && tries > SPINS)
            nanosleep(&(struct timespec){0, tries > 2 * SPINS ? LONG_NAP_NS : SHORT_NAP_NS}, NULL);
    }
}

enum status comm_agree(const struct comm *comm, enum status status, struct error *err)
{
    int mine = status == STATUS_OK ? comm->size : comm->rank, culprit;
    MPI_Request request;
    MPI_Iallreduce(&mine, &culprit, 1, MPI_INT, MPI_MIN, comm->handle, &request);
    nap_until_done(request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (culprit == comm->size)
        return status;
    MPI_Bcast(err, sizeof *err, MPI_BYTE, culprit, comm->handle);
    return error_status(err);
}

static void survey_host(struct comm *comm)
{
    MPI_Comm host;
    int lowest;
    MPI_Comm_split_type(comm->handle, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Allreduce(&comm->rank, &lowest, 1, MPI_INT, MPI_MIN, host);
    MPI_Comm_size(host, &comm->host_size);
    MPI_Comm_free(&host);
    comm->is_local = lowest == 0;
}

enum status comm_open(MPI_Comm parent, struct comm *comm, struct error *err)
{
    *comm = (struct comm){0};
    MPI_Comm_dup(parent, &comm->handle);
    /* No rank could go on after a broken collective, whatever the caller's own handler does. */
    MPI_Comm_set_errhandler(comm->handle, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(comm->handle, &comm->rank);
    MPI_Comm_size(comm->handle, &comm->size);
    int thread_level;
    MPI_Query_thread(&thread_level);
    comm->allows_threads = thread_level >= MPI_THREAD_FUNNELED;
    survey_host(comm);
    comm->locals = calloc((size_t)comm->size, sizeof(int));
    comm->scratch = calloc((size_t)comm->size, SCRATCH_ARRAYS * sizeof(int));
    TRY(comm_agree(comm, comm->locals && comm->scratch ? STATUS_OK : error_no_memory(err), err));
    int is_local = comm->is_local;
    MPI_Allgather(&is_local, 1, MPI_INT, comm->scratch, 1, MPI_INT, comm->handle);
    for (int rank = 0; rank < comm->size; rank++)
        if (comm->scratch[rank])
            comm->locals[comm->local_count++] = rank;
    return STATUS_OK;
}

void comm_close(struct comm *comm)
{
    if (comm->size)
        MPI_Comm_free(&comm->handle);
    free(comm->locals);
    free(comm->scratch);
    *comm = (struct comm){0};
}

int comm_locals_before(const struct comm *comm)
{
    int count = 0;
    while (count < comm->local_count && comm->locals[count] < comm->rank)
        count++;
    return count;
}

static enum status check_size(size_t size, struct error *err)
{
    if (size > INT_MAX)
        return error_set(err, STATUS_INTERNAL, "the ranks would exchange more than 2 GiB at once");
    return STATUS_OK;
}

/* The first two scratch arrays hold the size and the offset of each rank's part of `sent`. */
static enum status transfer(const struct comm *comm, const struct bytes *sent,
                            struct bytes *received, struct error *err)
{
    int *sizes = comm->scratch, *offsets = sizes + comm->size;
    int *incoming = offsets + comm->size, *places = incoming + comm->size;
    size_t total = 0;
    TRY(comm_agree(comm, sent->failed ? error_no_memory(err) : check_size(sent->size, err), err));
    MPI_Alltoall(sizes, 1, MPI_INT, incoming, 1, MPI_INT, comm->handle);
    for (int rank = 0; rank < comm->size; rank++) {
        places[rank] = (int)total;
        total += (size_t)incoming[rank];
    }
    bytes_clear(received);
    enum status status = check_size(total, err);
    if (status == STATUS_OK && !bytes_reserve(received, total))
        status = error_no_memory(err);
    TRY(comm_agree(comm, status, err));
    MPI_Alltoallv(sent->data ? sent->data : "", sizes, offsets, MPI_BYTE, received->data, incoming,
                  places, MPI_BYTE, comm->handle);
    received->size = total;
    return STATUS_OK;
}

static enum status send_to_first(const struct comm *comm, int ranks, const struct bytes *sent,
                                 struct bytes *received, struct error *err)
{
    for (int rank = 0; rank < comm->size; rank++) {
        comm->scratch[rank] = rank < ranks ? (int)sent->size : 0;
        comm->scratch[comm->size + rank] = 0;
    }
    return transfer(comm, sent, received, err);
}

enum status comm_send_to_all(const struct comm *comm, const struct bytes *sent,
                             struct bytes *received, struct error *err)
{
    return send_to_first(comm, comm->size, sent, received, err);
}

enum status comm_send_to_leader(const struct comm *comm, const struct bytes *sent,
                                struct bytes *received, struct error *err)
{
    return send_to_first(comm, 1, sent, received, err);
}

enum status comm_exchange(const struct comm *comm, const struct bytes *sent, const size_t *sizes,
                          struct bytes *received, struct error *err)
{
    size_t offset = 0;
    for (int rank = 0; rank < comm->size; rank++) {
        comm->scratch[rank] = (int)sizes[rank];
        comm->scratch[comm->size + rank] = (int)offset;
        offset += sizes[rank];
    }
    assert(sent->failed || offset == sent->size);
    return transfer(comm, sent, received, err);
}

void comm_merge_flags(const struct comm *comm, char *flags, size_t count)
{
    MPI_Allreduce(MPI_IN_PLACE, flags, (int)count, MPI_BYTE, MPI_BOR, comm->handle);
}
