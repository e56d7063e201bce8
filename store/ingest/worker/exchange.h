/* Gets each new group to the rank that owns its shard, and onto the disk. */
#pragma once

#include "store/ingest/worker/share.h"

/* A zeroed one is ready. Its buffers are used again each round. */
struct exchange {
    struct bytes offers; /* of all ranks, in the order of the ranks */
    struct bytes wanted; /* a flag for each offer: no copy of its group was there before */
    struct bytes scratch;
    struct bytes outgoing;
    struct bytes incoming;
};

static inline const struct offer *exchange_offers(const struct exchange *exchange, size_t *count)
{
    *count = exchange->offers.size / sizeof(struct offer);
    return (const struct offer *)exchange->offers.data;
}

/* Collective. When it returns, every group of every rank's harvest is on disk. */
enum status exchange_groups(const struct worker *worker, unsigned shards,
                            const struct harvest *harvest, struct exchange *exchange,
                            struct error *err);
void exchange_close(struct exchange *exchange);
