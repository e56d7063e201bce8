/* Frees a shard's room in three steps:
 *
 *   1. delete the rows of the dead groups
 *   2. add up what the other rows use of each pack, and delete the packs that none uses
 *   3. move the groups out of the packs that have much unused, and delete each such pack in the
 *      commit that moves them
 *
 * Only step 3 needs room, so it comes last and goes in small commits. Each step works from what the
 * shard holds, so the next sweep takes up whatever a kill or a full disk has left. */
#include "store/upkeep/shard_sweep.h"

#include "store/core/disk_reserve.h"
#include "store/frames/catalog/shard_groups.h"

#include <stdlib.h>

enum {
    UNUSED_SHARE = 16,       /* a pack with less than 1/16 unused is not worth copying */
    LISTED_GROUPS = 1 << 17, /* at a time, for step 3 */
    COMMIT_BYTES = 4 << 20,
    LOW_DISK_COMMIT_BYTES = 64 << 10,
};

struct pack_use {
    uint64_t number;
    uint64_t bytes;
    uint64_t used_bytes;
    uint64_t groups;
};

struct shard_sweep {
    const struct store *store;
    struct db *shard;
    struct bytes packs;  /* struct pack_use, by number; in step 3 only those to be emptied */
    struct bytes groups; /* struct packed_group: those of some of these packs */
    bool has_freed;      /* since settle() */
};

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_packs(const void *a, const void *b)
{
    const struct pack_use *left = a, *right = b;
    return compare_numbers(left->number, right->number);
}

static int compare_places(const void *a, const void *b)
{
    const struct packed_group *left = a, *right = b;
    int order = compare_numbers(left->pack, right->pack);
    return order ? order : compare_numbers(left->offset, right->offset);
}

static enum status commit_nothing(struct txn *txn, void *unused, struct error *err)
{
    (void)unused;
    TRY(table_put(txn, TABLE_GROUPS, view_of("-"), (struct view){0}, err));
    return table_delete(txn, TABLE_GROUPS, view_of("-"), err);
}

/* Pages that a commit frees can be used only once another commit has followed it. */
static enum status settle(struct shard_sweep *sweep, struct error *err)
{
    if (!sweep->has_freed)
        return STATUS_OK;
    sweep->has_freed = false;
    return disk_reserve_write(sweep->store, sweep->shard, commit_nothing, NULL, err);
}

static enum status list_packs(struct shard_sweep *sweep, struct error *err)
{
    struct txn txn;
    TRY(txn_read(sweep->shard, &txn, err));
    struct db_cursor cursor = {.txn = &txn, .table = TABLE_PACKS, .unchecked = true};
    while (db_cursor_next(&cursor)) {
        if (cursor.key.size != PACK_KEY_BYTES)
            continue;
        struct pack_use pack = {big_endian_load(cursor.key.data, PACK_KEY_BYTES),
                                cursor.value.size};
        bytes_put(&sweep->packs, &pack, sizeof pack);
    }
    enum status status = db_cursor_finish(&cursor, bytes_status(&sweep->packs, err), err);
    txn_close(&txn);
    return status;
}

/* Walks the rows that point into `packs`. It appends them to `groups`, or without that, adds them
 * to their packs' use. */
static enum status walk_rows(struct db *shard, struct pack_use *packs, size_t count,
                             struct bytes *groups, struct error *err)
{
    struct txn txn;
    struct packed_group group;
    enum status status = STATUS_OK;
    TRY(txn_read(shard, &txn, err));
    struct db_cursor row = {.txn = &txn, .table = TABLE_GROUPS, .unchecked = true};
    while (status != STATUS_DAMAGED && db_cursor_next(&row)) {
        if ((status = packed_group_at(&row, &group, err)) != STATUS_OK)
            continue;
        struct pack_use *pack =
            bsearch(&(struct pack_use){group.pack}, packs, count, sizeof *packs, compare_packs);
        if (pack && groups) {
            bytes_put(groups, &group, sizeof group);
        } else if (pack) {
            pack->used_bytes += group.size;
            pack->groups++;
        }
    }
    status = db_cursor_finish(&row, status == STATUS_NOT_FOUND ? STATUS_OK : status, err);
    txn_close(&txn);
    return status;
}

/* Step 2. It leaves the packs for step 3 in the list. */
static enum status delete_unused(struct shard_sweep *sweep, struct error *err)
{
    struct pack_use *packs = (void *)sweep->packs.data;
    size_t count = sweep->packs.size / sizeof *packs, left = 0;
    struct key_set unused = {PACK_KEY_BYTES};
    qsort(packs, count, sizeof *packs, compare_packs); /* a damaged key may be out of order */
    TRY(walk_rows(sweep->shard, packs, count, NULL, err));
    for (size_t i = 0; i < count; i++) {
        char key[PACK_KEY_BYTES];
        big_endian_store(key, packs[i].number, sizeof key);
        if (!packs[i].groups)
            key_set_add(&unused, key);
        else if (packs[i].used_bytes < packs[i].bytes - packs[i].bytes / UNUSED_SHARE)
            packs[left++] = packs[i];
    }
    sweep->packs.size = left * sizeof *packs;
    sweep->has_freed |= unused.keys.size > 0;
    enum status status = key_set_delete(&unused, sweep->store, sweep->shard, TABLE_PACKS, err);
    bytes_close(&unused.keys);
    return status;
}

/* All the groups of some packs. */
struct group_move {
    const struct packed_group *groups;
    size_t count;
};

static enum status move_groups(struct txn *txn, void *context, struct error *err)
{
    const struct group_move *move = context;
    TRY(packed_groups_move(txn, move->groups, move->count, err));
    for (size_t i = 0; i < move->count; i++) {
        char key[PACK_KEY_BYTES];
        big_endian_store(key, move->groups[i].pack, sizeof key);
        if (!i || move->groups[i].pack != move->groups[i - 1].pack)
            TRY(table_delete(txn, TABLE_PACKS, (struct view){key, sizeof key}, err));
    }
    return STATUS_OK;
}

static enum status empty_packs(struct shard_sweep *sweep, struct pack_use *packs, size_t count,
                               struct error *err)
{
    bytes_clear(&sweep->groups);
    TRY(walk_rows(sweep->shard, packs, count, &sweep->groups, err));
    TRY(bytes_status(&sweep->groups, err));
    struct packed_group *groups = (void *)sweep->groups.data;
    size_t total = sweep->groups.size / sizeof *groups;
    qsort(groups, total, sizeof *groups, compare_places);
    for (size_t first = 0, end = 0; first < total; first = end) {
        bool is_tight = disk_is_low(sweep->store);
        uint64_t bytes = 0, enough = is_tight ? LOW_DISK_COMMIT_BYTES : COMMIT_BYTES;
        while (end < total && (bytes < enough || groups[end].pack == groups[end - 1].pack))
            bytes += groups[end++].size;
        struct group_move move = {groups + first, end - first};
        TRY(disk_reserve_write(sweep->store, sweep->shard, move_groups, &move, err));
        sweep->has_freed = true;
        /* Then only the first move needs the reserve: each of the others has the last one's room.
         */
        if (is_tight)
            TRY(settle(sweep, err));
    }
    return STATUS_OK;
}

/* Step 3. */
static enum status repack(struct shard_sweep *sweep, struct error *err)
{
    struct pack_use *packs = (void *)sweep->packs.data;
    size_t count = sweep->packs.size / sizeof *packs;
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (uint64_t groups = 0; end < count && groups < LISTED_GROUPS;)
            groups += packs[end++].groups;
        TRY(empty_packs(sweep, packs + first, end - first, err));
    }
    return STATUS_OK;
}

static enum status sweep_packs(struct shard_sweep *sweep, struct error *err)
{
    TRY(list_packs(sweep, err));
    if (!sweep->packs.size)
        return STATUS_OK;
    TRY(delete_unused(sweep, err));
    TRY(settle(sweep, err));
    enum status status = repack(sweep, err);
    return status == STATUS_DISK_FULL ? STATUS_OK : status;
}

enum status shard_sweep(const struct store *store, struct db *shard, struct key_set *dead,
                        struct error *err)
{
    struct shard_sweep sweep = {store, shard, .has_freed = dead->keys.size > 0};
    TRY(key_set_delete(dead, store, shard, TABLE_GROUPS, err));
    enum status status = sweep_packs(&sweep, err);
    bytes_close(&sweep.packs);
    bytes_close(&sweep.groups);
    /* A damaged row may point into any pack, so all stay until it is mended or deleted. */
    return status == STATUS_OK || status == STATUS_DAMAGED ? settle(&sweep, err) : status;
}
