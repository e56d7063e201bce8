/* Moves groups between trajectories in the catalog, with their columns and their entries in the
 * index of hashes. All of it happens in the caller's transaction. */
#pragma once

#include "store/frames/catalog/trajectory.h"

/* Where copied groups go. */
struct group_target {
    uint32_t id;
    uint64_t frame;          /* of the next group */
    uint64_t offset;         /* likewise */
    uint64_t indexed_frames; /* the first so many are in the index of hashes already */
};

/* Copies the groups of `from` that start in [first, end), and moves the target past them. */
enum status regroup_copy(struct txn *txn, const struct trajectory *from, uint64_t first,
                         uint64_t end, struct group_target *target, struct error *err);

/* Adds one group, of which only the key and the sizes count. `columns` must not view `txn`. */
enum status regroup_add(struct txn *txn, struct group_ref ref, struct view columns,
                        struct group_target *target, struct error *err);

/* Removes a trajectory's groups from the one that starts at `first`. */
enum status regroup_remove(struct txn *txn, const struct trajectory *trajectory, uint64_t first,
                           struct error *err);

/* Appends the text of one frame. */
enum status regroup_frame_text(const struct store *store, struct txn *txn,
                               const struct trajectory *trajectory, uint64_t frame,
                               struct bytes *text, struct error *err);
