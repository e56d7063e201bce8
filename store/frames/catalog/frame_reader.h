/* Reads stored frames: from a trajectory and an index, through the catalog and a shard, to text
 * or arrays. */
#pragma once

#include "store/frames/catalog/hash_index.h"
#include "store/frames/catalog/trajectory.h"
#include "store/frames/codec/columns.h"
#include "store/frames/codec/group.h"

/* Start one as `{.store = store, .catalog = snapshot}`; both must outlive it. It may read from any
 * trajectories of that snapshot, and is fastest when it stays within a group. One thread at a
 * time. */
struct frame_reader {
    const struct store *store;
    struct txn *catalog;
    /* If set, it is asked before each frame is decoded. `bytes` is about the most that decoding the
     * frame and writing it in another form will hold. */
    enum status (*reserve)(void *owner, size_t bytes, struct error *err);
    void *owner;
    /* Begun when first needed, so after the catalog's: they hold every group that it names. */
    struct txn shards[STORE_MAX_SHARDS];
    struct group_decoder *decoder;
    uint32_t id; /* of the trajectory whose `group` is loaded, or 0 */
    struct group_ref group;
    struct view stored;           /* where that group lay in its shard */
    bool must_refetch;            /* the snapshot that it lay in has ended */
    struct trajectory trajectory; /* the last that was found by its id */
    uint32_t columns_id;          /* of the trajectory that `columns` belongs to, or 0 */
    struct column_group columns;
    struct hash
        frozen_hashes[GROUP_MAX_FRAMES]; /* those of `columns`, if growth may have changed one */
};

void frame_reader_close(struct frame_reader *reader);

/* The first ends all its snapshots, the catalog's too, and with them the life of any trajectory or
 * columns that it gave. The second goes on in a new one, so what it reads must have been pinned. */
void frame_reader_pause(struct frame_reader *reader);
enum status frame_reader_resume(struct frame_reader *reader, struct error *err);

/* In these, `index` must be below the trajectory's count. The first appends the original text. */
enum status frame_reader_text(struct frame_reader *reader, const struct trajectory *trajectory,
                              uint64_t index, struct bytes *text, struct error *err);
enum status frame_reader_arrays(struct frame_reader *reader, const struct trajectory *trajectory,
                                uint64_t index, struct arena *arena, struct frame *frame,
                                struct error *err);

/* These two take a place that exists, though its trajectory may be retired. What they give lasts
 * until the same one is called again. All places that one reader is given have one `frozen_at`. */
enum status frame_reader_trajectory(struct frame_reader *reader, uint32_t id,
                                    const struct trajectory **trajectory, struct error *err);
enum status frame_reader_columns(struct frame_reader *reader, struct frame_place place,
                                 const struct column_group **group, struct error *err);

/* Appends a frame as text of this format: its own, or else converted. It uses `scratch`. */
enum status frame_reader_write(struct frame_reader *reader, struct frame_place place,
                               enum frame_format_id format, struct arena *scratch,
                               struct bytes *text, struct error *err);

/* Appends it as extended XYZ with the labels that slabd resolved; see frame_normalize(). */
enum status frame_reader_normalize(struct frame_reader *reader, struct frame_place place,
                                   const char *label_prefix, struct arena *scratch,
                                   struct bytes *text, struct error *err);

/* The columns of the group that starts at `first_frame`. The next starts where they end. */
enum status column_group_read(struct txn *catalog, uint32_t id, struct view name,
                              uint64_t first_frame, struct column_group *group, struct error *err);

/* Returns `status`, and if it is a failure, names the frame in its message. */
enum status frame_blame(const struct trajectory *trajectory, uint64_t index, enum status status,
                        struct error *err);

/* Counts an index from the start, in the trajectory or dataset `name` that has `frames`. A negative
 * one counts from the end, and one out of range is STATUS_NOT_FOUND. */
enum status frame_index_resolve(int64_t index, struct view name, uint64_t frames,
                                uint64_t *from_start, struct error *err);

/* A frame's place and its hash, which the catalog alone can give. */
struct frame_address {
    struct trajectory trajectory;
    uint64_t index;
    struct hash hash;
};

/* Fills in the rest, given the trajectory. The index is as for frame_index_resolve(). */
enum status frame_find_index(struct txn *catalog, int64_t index, struct frame_address *address,
                             struct error *err);

/* The earliest ingested frame with this hash, or STATUS_NOT_FOUND. */
enum status frame_find_hash(struct txn *catalog, struct hash hash, struct frame_address *address,
                            struct error *err);
