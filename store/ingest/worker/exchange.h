/* Gets each new group to the rank that owns its shard, and onto the disk. */
#pragma once

#include "store/frames/catalog/shard_groups.h"
#include "store/ingest/worker/encode_step.h"

#include <pthread.h>

/* A zeroed one is ready. Its buffers are used again each round. */
struct exchange {
    struct bytes offers; /* of all ranks, in the order of the ranks */
    struct bytes wanted; /* a flag for each offer: no copy of its group was there before */
    struct bytes scratch;
    struct bytes outgoing;
    struct bytes incoming; /* the wanted groups of the other ranks, for this rank's shards */
    struct bytes own;      /* all the groups that this rank encoded */
    struct shard_writer shards[STORE_MAX_SHARDS];

    /* The writing of a round, which may go on while the next is encoded. It calls no MPI. */
    const struct worker *worker;
    pthread_t writer;
    bool is_writing;
    bool is_last;
    enum status written;
    struct error error;
};

static inline const struct group_offer *exchange_offers(const struct exchange *exchange,
                                                        size_t *count)
{
    *count = exchange->offers.size / sizeof(struct group_offer);
    return (const struct group_offer *)exchange->offers.data;
}

/* Collective. It takes `encoded->groups`, and leaves another buffer there. The groups of all rounds
 * can be read once the `last` has returned. After any other they may still be on their way to the
 * disk, and until the next call the exchange may only be read. */
enum status exchange_groups(const struct worker *worker, unsigned shards,
                            struct encoded_round *encoded, bool last, struct exchange *exchange,
                            struct error *err);

/* Waits for this rank's writing, and gives its outcome. */
enum status exchange_wait(struct exchange *exchange, struct error *err);

/* Call exchange_wait() first. */
void exchange_close(struct exchange *exchange);
