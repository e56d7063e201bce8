/* One exchange. A shard's owner is a rank on the store's host.
 *
 *   every rank                                  a shard's owner
 *   ----------                                  ---------------
 *                                               waits for the last round's write
 *   offers the keys of its groups --- to all -> flags those that its shards lack
 *                                <- merged ---
 *   sends its flagged groups ------ to owner -> writes them, on a second thread unless this is
 *                                               the batch's last round
 *
 * So a group that the store already has never travels, nor does one that its owner encoded. */
#include "store/ingest/worker/exchange.h"

#include <assert.h>
#include <stdlib.h>

static int owner_of(const struct comm *comm, unsigned shards, struct hash key)
{
    return comm->locals[shard_of_key(key, shards) % (unsigned)comm->local_count];
}

/* By key, and among equal keys in the order of the offers. */
static int compare_offers(const void *a, const void *b)
{
    const struct group_offer *left = *(const struct group_offer *const *)a;
    const struct group_offer *right = *(const struct group_offer *const *)b;
    int order = memcmp(&left->ref.key, &right->ref.key, sizeof left->ref.key);
    return order ? order : (left > right) - (left < right);
}

/* A damaged group counts as absent, so that it is written again. */
static enum status is_absent(const struct store *store, const struct exchange *exchange,
                             struct txn *snapshots, struct hash key, char *absent,
                             struct error *err)
{
    unsigned shard = store_shard_of(store, key);
    struct view value;
    if (shard_writer_has(&exchange->shards[shard], key))
        return STATUS_OK;
    if (!snapshots[shard].handle)
        TRY(txn_read(store->shards[shard], &snapshots[shard], err));
    enum status status = shard_group_get(&snapshots[shard], key, &value, err);
    *absent = (char)(status == STATUS_NOT_FOUND || status == STATUS_DAMAGED);
    return *absent ? STATUS_OK : status;
}

/* Flags the first offer of each group that one of this rank's shards lacks. */
static enum status choose(const struct worker *worker, unsigned shards, struct exchange *exchange,
                          struct error *err)
{
    assert(!exchange->is_writing); /* the writer reads these buffers */
    size_t count, owned = 0;
    const struct group_offer *offers = exchange_offers(exchange, &count);
    bytes_clear(&exchange->wanted);
    bytes_clear(&exchange->scratch);
    const struct group_offer **mine =
        (void *)bytes_reserve(&exchange->scratch, count * sizeof(void *));
    char *wanted = bytes_reserve(&exchange->wanted, count);
    if (!mine || !wanted)
        return error_no_memory(err);
    memset(wanted, 0, count);
    for (size_t i = 0; i < count; i++)
        if (owner_of(&worker->comm, shards, offers[i].ref.key) == worker->comm.rank)
            mine[owned++] = &offers[i];
    qsort(mine, owned, sizeof(void *), compare_offers);

    struct txn snapshots[STORE_MAX_SHARDS] = {0};
    enum status status = STATUS_OK;
    for (size_t i = 0; i < owned && status == STATUS_OK; i++)
        if (!i || !hash_equals(mine[i]->ref.key, mine[i - 1]->ref.key))
            status = is_absent(worker->store, exchange, snapshots, mine[i]->ref.key,
                               &wanted[mine[i] - offers], err);
    for (unsigned shard = 0; shard < shards; shard++)
        txn_close(&snapshots[shard]);
    return status;
}

/* Appends this rank's wanted groups that belong to `owner`, and returns their size. */
static size_t gather_for(const struct comm *comm, unsigned shards, int owner, struct view groups,
                         struct exchange *exchange)
{
    size_t count, before = exchange->outgoing.size;
    const struct group_offer *offers = exchange_offers(exchange, &count);
    for (size_t i = 0; i < count; i++) {
        if (offers[i].rank != (uint64_t)comm->rank)
            continue;
        if (exchange->wanted.data[i] && owner_of(comm, shards, offers[i].ref.key) == owner)
            bytes_put(&exchange->outgoing, groups.data, offers[i].stored_bytes);
        groups = view_after(groups, offers[i].stored_bytes);
    }
    return exchange->outgoing.size - before;
}

static enum status send_groups(const struct comm *comm, unsigned shards, struct view groups,
                               struct exchange *exchange, struct error *err)
{
    size_t bytes = (size_t)comm->size * sizeof(size_t);
    size_t *sizes = (void *)bytes_reserve(&exchange->scratch, bytes);
    TRY(comm_agree(comm, sizes ? STATUS_OK : error_no_memory(err), err));
    memset(sizes, 0, bytes);
    bytes_clear(&exchange->outgoing);
    for (int i = 0; i < comm->local_count && i < (int)shards; i++)
        if (comm->locals[i] != comm->rank)
            sizes[comm->locals[i]] = gather_for(comm, shards, comm->locals[i], groups, exchange);
    return comm_exchange(comm, &exchange->outgoing, sizes, &exchange->incoming, err);
}

/* The groups lie in the order of their offers, so they need no labels. */
static enum status write_shard(const struct worker *worker, unsigned shard,
                               struct exchange *exchange, struct error *err)
{
    const struct store *store = worker->store;
    size_t count, found = 0;
    const struct group_offer *offers = exchange_offers(exchange, &count);
    struct reader own = {bytes_view(&exchange->own)}, incoming = {bytes_view(&exchange->incoming)};
    struct new_group *groups = (void *)bytes_reserve(&exchange->scratch, count * sizeof *groups);
    if (!groups)
        return error_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        struct new_group group = {offers[i].ref.key};
        bool is_mine = exchange->wanted.data[i] &&
                       owner_of(&worker->comm, store->shard_count, group.key) == worker->comm.rank;
        if (offers[i].rank == (uint64_t)worker->comm.rank)
            group.stored = reader_take(&own, offers[i].stored_bytes);
        else if (is_mine)
            group.stored = reader_take(&incoming, offers[i].stored_bytes);
        if (is_mine && store_shard_of(store, group.key) == shard)
            groups[found++] = group;
    }
    assert(!own.failed && !incoming.failed);
    return shard_writer_add(&exchange->shards[shard], store->shards[shard], groups, found,
                            exchange->is_last, err);
}

static void *write_shards(void *state)
{
    struct exchange *exchange = state;
    const struct worker *worker = exchange->worker;
    assert(worker->comm.is_local);
    for (unsigned i = 0; i < worker->store->shard_count && exchange->written == STATUS_OK; i++)
        exchange->written = write_shard(worker, i, exchange, &exchange->error);
    return NULL;
}

enum status exchange_wait(struct exchange *exchange, struct error *err)
{
    if (exchange->is_writing)
        pthread_join(exchange->writer, NULL);
    exchange->is_writing = false;
    if (exchange->written != STATUS_OK)
        *err = exchange->error;
    return exchange->written;
}

enum status exchange_groups(const struct worker *worker, unsigned shards,
                            struct encoded_round *encoded, bool last, struct exchange *exchange,
                            struct error *err)
{
    const struct comm *comm = &worker->comm;
    TRY(comm_agree(comm, exchange_wait(exchange, err), err));
    TRY(comm_send_to_all(comm, &encoded->offers, &exchange->offers, err));
    TRY(comm_agree(comm, choose(worker, shards, exchange, err), err));
    comm_merge_flags(comm, exchange->wanted.data,
                     exchange->offers.size / sizeof(struct group_offer));
    TRY(send_groups(comm, shards, bytes_view(&encoded->groups), exchange, err));
    struct bytes spare = exchange->own;
    exchange->own = encoded->groups;
    encoded->groups = spare;
    exchange->worker = worker;
    exchange->is_last = last;
    if (comm->is_local) {
        if (!last && comm->allows_threads)
            exchange->is_writing =
                pthread_create(&exchange->writer, NULL, write_shards, exchange) == 0;
        /* Without a thread, the groups are written here. */
        if (!exchange->is_writing)
            write_shards(exchange);
    }
    return last ? comm_agree(comm, exchange_wait(exchange, err), err) : STATUS_OK;
}

void exchange_close(struct exchange *exchange)
{
    assert(!exchange->is_writing);
    bytes_close(&exchange->offers);
    bytes_close(&exchange->wanted);
    bytes_close(&exchange->scratch);
    bytes_close(&exchange->outgoing);
    bytes_close(&exchange->incoming);
    bytes_close(&exchange->own);
    for (size_t i = 0; i < COUNT_OF(exchange->shards); i++)
        shard_writer_close(&exchange->shards[i]);
}
