/* Growth can change how a trajectory's last frame ends: it gains its newline, blank lines or ORCA's
 * ">". The former end is kept, so that a dataset gives the frame as it was frozen. */
#pragma once

#include "store/frames/catalog/hash_index.h"

/* Records that this step of growth turns the frame's text from `before` into `after`, of which one
 * starts with the other. It does nothing if they are equal. */
enum status frame_end_keep(struct txn *txn, struct frame_place place, uint32_t step,
                           struct view before, struct view after, struct error *err);

/* `text` ends with the frame, from `start` on. Gives it the end that it had at `place.frozen_at`.
 */
enum status frame_end_restore_text(struct txn *txn, struct frame_place place, struct bytes *text,
                                   size_t start, struct error *err);

/* The same for the hashes of `count` frames from `first` on. */
enum status frame_end_restore_hashes(struct txn *txn, struct frame_place first, struct hash *hashes,
                                     size_t count, struct error *err);

enum status frame_end_remove_all(struct txn *txn, uint32_t id, struct error *err);
