/* The groups of a shard. LMDB rounds a long value up to whole pages, so small groups that are
 * written together share one value, a pack, and their rows in TABLE_GROUPS say where they lie. Any
 * other group lies whole in its row. Whoever writes must hold the store's lock. */
#pragma once

#include "store/core/store.h"

/* Finds a group without reading it, for a caller that checks the parts that it uses.
 * STATUS_NOT_FOUND if it has no row, and STATUS_DAMAGED if that leads nowhere. */
enum status shard_group_find(struct txn *shard, struct hash key, struct view *stored,
                             struct error *err);

/* The same, and checks all of the group, but nothing else in its pack. */
enum status shard_group_get(struct txn *shard, struct hash key, struct view *stored,
                            struct error *err);

/* These two use a transaction of their own. The first checks a group, and gives its size. */
enum status shard_group_check(const struct store *store, struct hash key, uint64_t *bytes,
                              struct error *err);
enum status shard_group_put(const struct store *store, struct hash key, struct view stored,
                            struct error *err);

/* What the row of a packed group says. */
struct packed_group {
    struct hash key;
    uint64_t pack;
    uint64_t offset;
    uint64_t size;
    uint64_t checksum;
};

enum { PACK_KEY_BYTES = 8 }; /* a pack's number, big-endian */

/* Reads the row at an unchecked cursor, and never touches a long value. STATUS_NOT_FOUND if it
 * holds a whole group, and STATUS_DAMAGED if there is no telling. */
enum status packed_group_at(const struct db_cursor *row, struct packed_group *group,
                            struct error *err);

/* Copies groups to new packs, and points their rows there. A damaged one stays damaged. */
enum status packed_groups_move(struct txn *shard, const struct packed_group *groups, size_t count,
                               struct error *err);

struct new_group {
    struct hash key;
    struct view stored;
    uint64_t checksum; /* for shard_groups.c to fill in */
};

/* Adds groups to one shard, in several commits. Keys are random, so a commit that adds rows copies
 * most of the table's pages, and leaves as many free. So the rows of packed groups wait here until
 * there are thousands. A sweep frees the packs whose rows never came. A zeroed one is ready. */
struct shard_writer {
    struct bytes waiting;  /* struct packed_group, by key */
    struct bytes unpacked; /* struct new_group: too few for a pack, so kept for the next call */
    struct bytes copies;   /* what those view */
};

/* Makes one commit. With `flush`, all that the writer was ever given can then be read. After a
 * failure it can only be closed. */
enum status shard_writer_add(struct shard_writer *writer, struct db *shard,
                             const struct new_group *groups, size_t count, bool flush,
                             struct error *err);

/* Whether it was given this group, which cannot be read yet. */
bool shard_writer_has(const struct shard_writer *writer, struct hash key);
void shard_writer_close(struct shard_writer *writer);
