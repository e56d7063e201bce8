/* Finds groups through their rows, and lays new ones out in packs. A packed group has a checksum of
 * its own in its row, so damage to one leaves its neighbours sound, and nothing here reads a whole
 * pack. See "The shards" in docs/internals/storage.md. */
#include "store/frames/catalog/shard_groups.h"

#include "base/path.h"

#include <stdlib.h>

enum {
    PACKED = 0, /* starts the row of a packed group; a whole group starts with its version */
    MOST_ROW_BYTES = 1 + 3 * 10 + 8,
    WAITING_ROWS = 4096,
    KEPT_GROUPS = 64,

    LARGE_GROUP_BYTES = 256 << 10, /* loses under 1% to rounding, so it stays whole */
    MOST_PACK_BYTES = 2 * LARGE_GROUP_BYTES,
    CANDIDATES = 32, /* the groups that are tried as a pack's last ones */
    FREE_SHARE = 64, /* more than 1/64 of a shard in free pages is worth filling */
};

/* A pack takes groups in order until it has `bytes`, and then up to `fillers` to end near the end
 * of a page. A value needs adjacent pages, so only short packs fit the gaps that sweeps leave. */
struct pack_shape {
    size_t bytes;
    unsigned fillers;
};

static const struct pack_shape LONG_PACKS = {LARGE_GROUP_BYTES, 2}, SHORT_PACKS = {16 << 10, 1};

static enum status damaged(const struct txn *shard, const char *cause, struct error *err)
{
    return error_set(err, STATUS_DAMAGED, "a group in the store's %s %s",
                     path_last(db_path(shard->db)), cause);
}

static bool is_packed(struct view row)
{
    return row.size && row.size <= MOST_ROW_BYTES && row.data[0] == PACKED;
}

static enum status decode_row(struct view row, struct packed_group *group, struct error *err)
{
    struct reader in = {.rest = view_after(row, 1)};
    group->pack = reader_varint(&in);
    group->offset = reader_varint(&in);
    group->size = reader_varint(&in);
    group->checksum = reader_u64(&in);
    return reader_status(&in, "a group's row", err);
}

static enum status put_row(struct txn *shard, const struct packed_group *group, struct error *err)
{
    struct bytes row = {0};
    bytes_put_char(&row, PACKED);
    bytes_put_varint(&row, group->pack);
    bytes_put_varint(&row, group->offset);
    bytes_put_varint(&row, group->size);
    bytes_put_u64(&row, group->checksum);
    return table_put_built(shard, TABLE_GROUPS, hash_view(&group->key), &row, err);
}

static enum status put_whole(struct txn *shard, struct hash key, struct view stored,
                             struct error *err)
{
    return table_put(shard, TABLE_GROUPS, hash_view(&key), stored, err);
}

static enum status find_pack(struct txn *shard, uint64_t number, struct view *pack,
                             struct error *err)
{
    char key[PACK_KEY_BYTES];
    big_endian_store(key, number, sizeof key);
    return table_get_unchecked(shard, TABLE_PACKS, (struct view){key, sizeof key}, pack, err);
}

static enum status find_in_pack(struct txn *shard, const struct packed_group *group,
                                struct view *stored, struct error *err)
{
    struct view pack;
    enum status status = find_pack(shard, group->pack, &pack, err);
    if (status == STATUS_NOT_FOUND)
        return damaged(shard, "has lost its pack", err);
    TRY(status);
    if (group->offset > pack.size || group->size > pack.size - group->offset)
        return damaged(shard, "lies outside its pack", err);
    *stored = (struct view){pack.data + group->offset, group->size};
    return STATUS_OK;
}

enum status shard_group_find(struct txn *shard, struct hash key, struct view *stored,
                             struct error *err)
{
    struct packed_group group;
    TRY(table_get_unchecked(shard, TABLE_GROUPS, hash_view(&key), stored, err));
    if (!is_packed(*stored))
        return STATUS_OK;
    TRY(decode_row(*stored, &group, err));
    return find_in_pack(shard, &group, stored, err);
}

enum status shard_group_get(struct txn *shard, struct hash key, struct view *stored,
                            struct error *err)
{
    struct packed_group group;
    TRY(table_get(shard, TABLE_GROUPS, hash_view(&key), stored, err));
    if (!is_packed(*stored))
        return STATUS_OK;
    TRY(decode_row(*stored, &group, err));
    TRY(find_in_pack(shard, &group, stored, err));
    return db_checksum(hash_view(&key), *stored) == group.checksum
               ? STATUS_OK
               : damaged(shard, "fails its checksum", err);
}

enum status shard_group_check(const struct store *store, struct hash key, uint64_t *bytes,
                              struct error *err)
{
    struct txn shard;
    struct view stored = {0};
    TRY(txn_read(store->shards[store_shard_of(store, key)], &shard, err));
    enum status status = shard_group_get(&shard, key, &stored, err);
    if (status == STATUS_NOT_FOUND)
        status = damaged(&shard, "is missing", err);
    txn_close(&shard);
    *bytes = stored.size;
    return status;
}

enum status shard_group_put(const struct store *store, struct hash key, struct view stored,
                            struct error *err)
{
    struct txn shard;
    TRY(txn_write(store->shards[store_shard_of(store, key)], &shard, err));
    return txn_finish(&shard, put_whole(&shard, key, stored, err), err);
}

enum status packed_group_at(const struct db_cursor *row, struct packed_group *group,
                            struct error *err)
{
    if (row->value.size <= MOST_ROW_BYTES && !db_cursor_check(row))
        return damaged(row->txn, "has a row that fails its checksum", err);
    if (!is_packed(row->value) || row->key.size != sizeof group->key)
        return STATUS_NOT_FOUND;
    memcpy(&group->key, row->key.data, sizeof group->key);
    return decode_row(row->value, group, err);
}

/* Moves groups[index] to the front, and keeps the order of the others. */
static void bring_forward(struct new_group *groups, size_t index)
{
    struct new_group chosen = groups[index];
    memmove(groups + 1, groups, index * sizeof *groups);
    groups[0] = chosen;
}

/* Brings forward the groups, `most` or fewer, after which a pack of `size` leaves the least of its
 * last page empty. Returns how many they are. */
static size_t choose_fillers(const struct db *shard, size_t size, unsigned most,
                             struct new_group *groups, size_t count)
{
    size_t least = db_padding(shard, size), first = 0, second = 0, chosen = 0;
    count = count < CANDIDATES ? count : CANDIDATES;
    for (size_t i = 0; i < count; i++) {
        /* j == i stands for one group alone. */
        for (size_t j = i; j < (most > 1 ? count : i + 1); j++) {
            size_t total = size + groups[i].stored.size + (j > i ? groups[j].stored.size : 0);
            size_t padding = db_padding(shard, total);
            if (total > MOST_PACK_BYTES || padding >= least)
                continue;
            least = padding;
            first = i;
            second = j;
            chosen = j > i ? 2 : 1;
        }
    }
    if (chosen > 0)
        bring_forward(groups, first);
    if (chosen > 1)
        bring_forward(groups + 1, second - 1);
    return chosen;
}

/* Arranges that the next pack is the first so many of `groups`, which are more than it needs. */
static size_t choose_pack(const struct db *shard, struct pack_shape shape, struct new_group *groups,
                          size_t count)
{
    size_t taken = 0, size = 0;
    while (size < shape.bytes)
        size += groups[taken++].stored.size;
    return taken + choose_fillers(shard, size, shape.fillers, groups + taken, count - taken);
}

/* Gives the first unused number after `*number`. The last key, from which the search starts, has no
 * checksum that is cheap to test, and a damaged one must not lead to overwriting a pack. */
static enum status next_pack_number(struct txn *shard, uint64_t *number, struct error *err)
{
    struct view pack;
    enum status status = STATUS_OK;
    while (status == STATUS_OK)
        status = find_pack(shard, ++*number, &pack, err);
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}

/* Appends a struct packed_group for each group to `rows`. */
static enum status put_pack(struct txn *shard, uint64_t number, const struct new_group *groups,
                            size_t count, struct bytes *rows, struct error *err)
{
    char key[PACK_KEY_BYTES];
    struct view *parts = malloc(count * sizeof *parts);
    if (!parts)
        return error_no_memory(err);
    for (size_t i = 0, offset = 0; i < count; offset += parts[i++].size) {
        parts[i] = groups[i].stored;
        struct packed_group row = {groups[i].key, number, offset, parts[i].size,
                                   groups[i].checksum};
        bytes_put(rows, &row, sizeof row);
    }
    big_endian_store(key, number, sizeof key);
    enum status status =
        table_put_parts(shard, TABLE_PACKS, (struct view){key, sizeof key}, parts, count, err);
    free(parts);
    return status == STATUS_OK ? bytes_status(rows, err) : status;
}

/* The last pack has no choice of groups to fill its last page. So if they are `may_keep` or fewer,
 * it is left out, and its groups stay at the end of `groups`. */
static enum status put_packs(struct txn *shard, struct new_group *groups, size_t count,
                             size_t may_keep, struct bytes *rows, struct error *err)
{
    struct view last;
    struct db_usage usage;
    size_t left = 0;
    TRY(txn_usage(shard, &usage, err));
    TRY(table_last_key(shard, TABLE_PACKS, &last, err));
    uint64_t number = last.size == PACK_KEY_BYTES ? big_endian_load(last.data, last.size) : 0;
    bool has_gaps = usage.free > LARGE_GROUP_BYTES && usage.free > usage.bytes / FREE_SHARE;
    struct pack_shape shape = has_gaps ? SHORT_PACKS : LONG_PACKS;
    for (size_t i = 0; i < count; i++)
        left += groups[i].stored.size;
    while (left > 2 * shape.bytes || count > may_keep) {
        size_t taken =
            left > 2 * shape.bytes ? choose_pack(shard->db, shape, groups, count) : count;
        TRY(next_pack_number(shard, &number, err));
        TRY(put_pack(shard, number, groups, taken, rows, err));
        for (count -= taken; taken; taken--)
            left -= groups++->stored.size;
    }
    return STATUS_OK;
}

/* A struct packed_group starts with its key. */
static int compare_keys(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct hash));
}

static size_t count_rows(const struct bytes *rows)
{
    return rows->size / sizeof(struct packed_group);
}

static enum status put_rows(struct txn *shard, struct bytes *rows, struct error *err)
{
    for (size_t i = 0; i < count_rows(rows); i++)
        TRY(put_row(shard, (const struct packed_group *)rows->data + i, err));
    bytes_clear(rows);
    return STATUS_OK;
}

enum status packed_groups_move(struct txn *shard, const struct packed_group *groups, size_t count,
                               struct error *err)
{
    struct new_group *moved = malloc(count * sizeof *moved);
    struct bytes rows = {0};
    struct txn before = {0}; /* what `shard` itself returns would not outlast a write */
    enum status status = moved ? txn_read(shard->db, &before, err) : error_no_memory(err);
    for (size_t i = 0; i < count && status == STATUS_OK; i++) {
        moved[i] = (struct new_group){groups[i].key, .checksum = groups[i].checksum};
        status = find_in_pack(&before, &groups[i], &moved[i].stored, err);
    }
    if (status == STATUS_OK)
        status = put_packs(shard, moved, count, 0, &rows, err);
    if (status == STATUS_OK)
        status = put_rows(shard, &rows, err);
    txn_close(&before);
    bytes_close(&rows);
    free(moved);
    return status;
}

static struct new_group *unpacked_groups(const struct shard_writer *writer, size_t *count)
{
    *count = writer->unpacked.size / sizeof(struct new_group);
    return (struct new_group *)writer->unpacked.data;
}

/* Drops the first `packed` of the unpacked groups, and gives the rest memory of their own. */
static enum status keep_rest(struct shard_writer *writer, size_t packed, struct error *err)
{
    struct bytes copies = {0};
    size_t count;
    bytes_drop_first(&writer->unpacked, packed * sizeof(struct new_group));
    struct new_group *groups = unpacked_groups(writer, &count);
    for (size_t i = 0; i < count; i++)
        bytes_put_view(&copies, groups[i].stored);
    bytes_close(&writer->copies);
    writer->copies = copies;
    TRY(bytes_status(&copies, err));
    for (size_t i = 0, at = 0; i < count; at += groups[i++].stored.size)
        groups[i].stored.data = copies.data + at;
    return STATUS_OK;
}

static enum status pack_unpacked(struct txn *shard, struct shard_writer *writer, bool flush,
                                 struct error *err)
{
    struct bytes *rows = &writer->waiting;
    size_t count, before = count_rows(rows);
    struct new_group *groups = unpacked_groups(writer, &count);
    if (flush && count == 1) {
        TRY(put_whole(shard, groups->key, groups->stored, err));
        return keep_rest(writer, 1, err);
    }
    TRY(put_packs(shard, groups, count, flush ? 0 : KEPT_GROUPS, rows, err));
    if (rows->size)
        qsort(rows->data, count_rows(rows), sizeof(struct packed_group), compare_keys);
    return keep_rest(writer, count_rows(rows) - before, err);
}

static enum status add_groups(struct txn *shard, struct shard_writer *writer,
                              const struct new_group *groups, size_t count, bool flush,
                              struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        struct new_group group = groups[i];
        if (group.stored.size >= LARGE_GROUP_BYTES) {
            TRY(put_whole(shard, group.key, group.stored, err));
        } else {
            group.checksum = db_checksum(hash_view(&group.key), group.stored);
            bytes_put(&writer->unpacked, &group, sizeof group);
        }
    }
    TRY(bytes_status(&writer->unpacked, err));
    TRY(pack_unpacked(shard, writer, flush, err));
    if (!flush && count_rows(&writer->waiting) < WAITING_ROWS)
        return STATUS_OK;
    return put_rows(shard, &writer->waiting, err);
}

enum status shard_writer_add(struct shard_writer *writer, struct db *shard,
                             const struct new_group *groups, size_t count, bool flush,
                             struct error *err)
{
    struct txn txn;
    if (!count && !(flush && (writer->waiting.size || writer->unpacked.size)))
        return STATUS_OK;
    TRY(txn_write(shard, &txn, err));
    return txn_finish(&txn, add_groups(&txn, writer, groups, count, flush, err), err);
}

bool shard_writer_has(const struct shard_writer *writer, struct hash key)
{
    const struct bytes *rows = &writer->waiting;
    size_t count;
    const struct new_group *groups = unpacked_groups(writer, &count);
    for (size_t i = 0; i < count; i++)
        if (hash_equals(groups[i].key, key))
            return true;
    return rows->size &&
           bsearch(&key, rows->data, count_rows(rows), sizeof(struct packed_group), compare_keys);
}

void shard_writer_close(struct shard_writer *writer)
{
    bytes_close(&writer->waiting);
    bytes_close(&writer->unpacked);
    bytes_close(&writer->copies);
}
