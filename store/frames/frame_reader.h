/* Reads stored frames: from a trajectory and an index, through the catalog and a shard, to text
 * or arrays. */
#pragma once

#include "store/frames/group.h"
#include "store/frames/trajectory.h"

/* Start one as `{.store = store, .catalog = snapshot}`; both must outlive it. It may read from any
 * trajectories of that snapshot, and is fastest when it stays within a group. One thread at a
 * time. */
struct frame_reader {
    const struct store *store;
    struct txn *catalog;
    /* Begun when first needed, so after the catalog's: they hold every group that it names. */
    struct txn shards[STORE_MAX_SHARDS];
    struct group_decoder *decoder;
    uint32_t id; /* of the trajectory whose `group` is loaded, or 0 */
    struct group_ref group;
};

void frame_reader_close(struct frame_reader *reader);

/* In these, `index` must be below the trajectory's count. The first appends the original text. */
enum status frame_reader_text(struct frame_reader *reader, const struct trajectory *trajectory,
                              uint64_t index, struct bytes *text, struct error *err);
enum status frame_reader_arrays(struct frame_reader *reader, const struct trajectory *trajectory,
                                uint64_t index, struct arena *arena, struct frame *frame,
                                struct error *err);

/* A frame's place and its hash, which the catalog alone can give. */
struct frame_address {
    struct trajectory trajectory;
    uint64_t index;
    struct hash hash;
};

/* Fills in the rest, given the trajectory. A negative index counts from the end, and one out of
 * range is STATUS_NOT_FOUND. */
enum status frame_find_index(struct txn *catalog, int64_t index, struct frame_address *address,
                             struct error *err);

/* The earliest ingested frame with this hash, or STATUS_NOT_FOUND. */
enum status frame_find_hash(struct txn *catalog, struct hash hash, struct frame_address *address,
                            struct error *err);
