#include "store/ingest/worker/team.h"

#include <limits.h>
#include <stdlib.h>
#include <time.h>

enum { SCRATCH_ARRAYS = 4, SPINS = 2000, SHORT_NAP_NS = 50 * 1000, LONG_NAP_NS = 2 * 1000 * 1000 };

static void nap_until_done(MPI_Request request)
{
    int done = 0;
    for (uint64_t tries = 0; !done; tries++) {
        MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
        if (!done && tries > SPINS)
            nanosleep(&(struct timespec){0, tries > 2 * SPINS ? LONG_NAP_NS : SHORT_NAP_NS}, NULL);
    }
}

enum status team_agree(const struct team *team, enum status status, struct error *err)
{
    int mine = status == STATUS_OK ? team->size : team->rank, culprit;
    MPI_Request request;
    MPI_Iallreduce(&mine, &culprit, 1, MPI_INT, MPI_MIN, team->comm, &request);
    nap_until_done(request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (culprit == team->size)
        return status;
    MPI_Bcast(err, sizeof *err, MPI_BYTE, culprit, team->comm);
    return error_status(err);
}

static bool shares_host_with_leader(const struct team *team)
{
    MPI_Comm host;
    int lowest;
    MPI_Comm_split_type(team->comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Allreduce(&team->rank, &lowest, 1, MPI_INT, MPI_MIN, host);
    MPI_Comm_free(&host);
    return lowest == 0;
}

enum status team_open(MPI_Comm comm, struct team *team, struct error *err)
{
    *team = (struct team){0};
    MPI_Comm_dup(comm, &team->comm);
    /* No rank could go on after a broken collective, whatever the caller's own handler does. */
    MPI_Comm_set_errhandler(team->comm, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(team->comm, &team->rank);
    MPI_Comm_size(team->comm, &team->size);
    team->is_local = shares_host_with_leader(team);
    team->locals = calloc((size_t)team->size, sizeof(int));
    team->scratch = calloc((size_t)team->size, SCRATCH_ARRAYS * sizeof(int));
    TRY(team_agree(team, team->locals && team->scratch ? STATUS_OK : error_no_memory(err), err));
    int is_local = team->is_local;
    MPI_Allgather(&is_local, 1, MPI_INT, team->scratch, 1, MPI_INT, team->comm);
    for (int rank = 0; rank < team->size; rank++)
        if (team->scratch[rank])
            team->locals[team->local_count++] = rank;
    return STATUS_OK;
}

void team_close(struct team *team)
{
    if (team->size)
        MPI_Comm_free(&team->comm);
    free(team->locals);
    free(team->scratch);
    *team = (struct team){0};
}

int team_locals_before(const struct team *team)
{
    int count = 0;
    while (count < team->local_count && team->locals[count] < team->rank)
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
static enum status transfer(const struct team *team, const struct bytes *sent,
                            struct bytes *received, struct error *err)
{
    int *sizes = team->scratch, *offsets = sizes + team->size;
    int *incoming = offsets + team->size, *places = incoming + team->size;
    size_t total = 0;
    TRY(team_agree(team, sent->failed ? error_no_memory(err) : check_size(sent->size, err), err));
    MPI_Alltoall(sizes, 1, MPI_INT, incoming, 1, MPI_INT, team->comm);
    for (int rank = 0; rank < team->size; rank++) {
        places[rank] = (int)total;
        total += (size_t)incoming[rank];
    }
    bytes_clear(received);
    enum status status = check_size(total, err);
    if (status == STATUS_OK && !bytes_reserve(received, total))
        status = error_no_memory(err);
    TRY(team_agree(team, status, err));
    MPI_Alltoallv(sent->data ? sent->data : "", sizes, offsets, MPI_BYTE, received->data, incoming,
                  places, MPI_BYTE, team->comm);
    received->size = total;
    return STATUS_OK;
}

static enum status send_to_first(const struct team *team, int ranks, const struct bytes *sent,
                                 struct bytes *received, struct error *err)
{
    for (int rank = 0; rank < team->size; rank++) {
        team->scratch[rank] = rank < ranks ? (int)sent->size : 0;
        team->scratch[team->size + rank] = 0;
    }
    return transfer(team, sent, received, err);
}

enum status team_send_to_all(const struct team *team, const struct bytes *sent,
                             struct bytes *received, struct error *err)
{
    return send_to_first(team, team->size, sent, received, err);
}

enum status team_send_to_leader(const struct team *team, const struct bytes *sent,
                                struct bytes *received, struct error *err)
{
    return send_to_first(team, 1, sent, received, err);
}

enum status team_exchange(const struct team *team, const struct bytes *sent, const size_t *sizes,
                          struct bytes *received, struct error *err)
{
    size_t offset = 0;
    for (int rank = 0; rank < team->size; offset += sizes[rank++]) {
        team->scratch[rank] = (int)sizes[rank];
        team->scratch[team->size + rank] = (int)offset;
    }
    return transfer(team, sent, received, err);
}

void team_merge_flags(const struct team *team, char *flags, size_t count)
{
    MPI_Allreduce(MPI_IN_PLACE, flags, (int)count, MPI_BYTE, MPI_BOR, team->comm);
}
