/* The ranks of one job, and the collectives that they use. Every rank must make the same calls in
 * the same order, and each call returns the same status on all of them, so none is left waiting. */
#pragma once

#include "base/bytes.h"

#include <mpi.h>

/* Rank 0, the leader, runs on the store's host. */
struct comm {
    MPI_Comm handle; /* a duplicate of the caller's */
    int rank;
    int size;
    int host_size;       /* the ranks on this rank's host */
    bool allows_threads; /* MPI was started with MPI_THREAD_FUNNELED or more */
    int *locals;         /* the ranks on the leader's host, in order */
    int local_count;
    bool is_local; /* this rank is one of them */
    int *scratch;  /* arrays of sizes and offsets, with an item for each rank */
};

/* Close it either way. */
enum status comm_open(MPI_Comm parent, struct comm *comm, struct error *err);
void comm_close(struct comm *comm);

static inline bool comm_is_leader(const struct comm *comm)
{
    return comm->rank == 0;
}

/* How many ranks on the leader's host come before this one. */
int comm_locals_before(const struct comm *comm);

/* If `status` is a failure on any rank, gives all ranks the error of the lowest such rank. A rank
 * that waits here sleeps, where MPI would spin. */
enum status comm_agree(const struct comm *comm, enum status status, struct error *err);

/* Each of these replaces the contents of `received` with what was sent to this rank, in the order
 * of the senders' ranks. A failed `sent` is an error. */
enum status comm_send_to_all(const struct comm *comm, const struct bytes *sent,
                             struct bytes *received, struct error *err);
enum status comm_send_to_leader(const struct comm *comm, const struct bytes *sent,
                                struct bytes *received, struct error *err);

/* `sent` holds a part for each rank in turn, and `sizes` has their sizes. */
enum status comm_exchange(const struct comm *comm, const struct bytes *sent, const size_t *sizes,
                          struct bytes *received, struct error *err);

/* Sets each of the flags, on every rank, that any rank has set. It cannot fail. */
void comm_merge_flags(const struct comm *comm, char *flags, size_t count);
