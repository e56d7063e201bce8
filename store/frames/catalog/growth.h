/* The steps by which trajectories have grown.
 *
 * A trajectory that grows keeps its id. Each step takes a number from the same counter as the ids,
 * so ids and steps together give the order of ingest:
 *
 *     id 3: frames 0-99      id 4: frames 0-9      step 7 of id 3: frames 100-101
 *
 * A trajectory's record names its last step, and each step the one before. */
#pragma once

#include "store/frames/catalog/trajectory.h"

/* Plain data. */
struct growth_step {
    uint32_t number;
    uint32_t previous;      /* 0 for the trajectory's first */
    uint64_t frames_before; /* so its own frames start here */
    struct hash version_before;
};

/* Records that `trajectory`, as it is before the step, is about to grow. */
enum status growth_add_step(struct txn *txn, const struct trajectory *trajectory, uint32_t number,
                            struct error *err);

/* The step must be one that a record names, so a miss is STATUS_DAMAGED. */
enum status growth_find_step(struct txn *txn, uint32_t number, struct growth_step *step,
                             struct error *err);

/* The step that brought a frame, or else the trajectory's id: its place in the order of ingest. */
enum status growth_order_of_frame(struct txn *txn, const struct trajectory *trajectory,
                                  uint64_t frame, uint32_t *order, struct error *err);

/* The highest number of any step, or 0. */
enum status growth_newest_step(struct txn *txn, uint32_t *number, struct error *err);

/* Removes a step and those before it. */
enum status growth_remove_steps(struct txn *txn, uint32_t last, struct error *err);

/* How many frames the trajectory had under this version; STATUS_CONFLICT if it never had it. */
enum status growth_frames_of_version(struct txn *txn, const struct trajectory *trajectory,
                                     struct hash version, uint64_t *frames, struct error *err);

/* STATUS_DAMAGED unless its steps are all there, and in order. */
enum status growth_check(struct txn *txn, const struct trajectory *trajectory, struct error *err);
