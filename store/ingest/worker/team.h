/* The ranks of one job, and the collectives that they use. Every rank must make the same calls in
 * the same order, and each call returns the same status on all of them, so none is left waiting. */
#pragma once

#include "base/bytes.h"

#include <mpi.h>

/* Rank 0, the leader, runs on the store's host. */
struct team {
    MPI_Comm comm; /* a duplicate of the caller's */
    int rank;
    int size;
    int *locals; /* the ranks on the leader's host, in order */
    int local_count;
    bool is_local;
    int *scratch;
};

/* Close it either way. */
enum status team_open(MPI_Comm comm, struct team *team, struct error *err);
void team_close(struct team *team);

static inline bool team_leads(const struct team *team)
{
    return team->rank == 0;
}

/* How many ranks on the leader's host come before this one. */
int team_locals_before(const struct team *team);

/* If `status` is a failure on any rank, gives all ranks the error of the lowest such rank. A rank
 * that waits here sleeps, where MPI would spin. */
enum status team_agree(const struct team *team, enum status status, struct error *err);

/* Each of these replaces the contents of `received` with what was sent to this rank, in the order
 * of the senders' ranks. A failed `sent` is an error. */
enum status team_send_to_all(const struct team *team, const struct bytes *sent,
                             struct bytes *received, struct error *err);
enum status team_send_to_leader(const struct team *team, const struct bytes *sent,
                                struct bytes *received, struct error *err);

/* `sent` holds a part for each rank in turn, and `sizes` has their sizes. */
enum status team_exchange(const struct team *team, const struct bytes *sent, const size_t *sizes,
                          struct bytes *received, struct error *err);

/* Sets each of the flags, on every rank, that any rank has set. It cannot fail. */
void team_merge_flags(const struct team *team, char *flags, size_t count);
