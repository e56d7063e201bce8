/* From a frame's hash to the places that may hold it.
 *
 * Inserts into one sorted table would copy pages all over it. So each batch of entries becomes a
 * sorted run of its own (see hash_run.h), runs of like size are merged, and a search asks each run.
 * An entry is only a hint, which the columns must confirm. None is removed by itself: a sweep
 * builds the index anew from the columns when many are stale. Only the holder of the store's lock
 * writes it. */
#pragma once

#include "store/core/store.h"

/* Gathers the entries of one run. A zeroed one is empty. */
struct hash_index_writer {
    struct bytes entries; /* of struct hash_entry */
};

void hash_index_add(struct hash_index_writer *writer, struct hash hash, uint32_t id,
                    uint64_t frame);

/* Whether it holds as much as it should before a flush. */
bool hash_index_is_full(const struct hash_index_writer *writer);

/* These two write the entries and empty the writer: in a transaction of its own, or in the
 * caller's. */
enum status hash_index_flush(struct hash_index_writer *writer, struct db *catalog,
                             struct error *err);
enum status hash_index_put_all(struct hash_index_writer *writer, struct txn *txn,
                               struct error *err);
void hash_index_writer_close(struct hash_index_writer *writer);

struct frame_place {
    uint32_t id; /* of the trajectory */
    uint64_t frame;
    uint32_t index;     /* in the dataset that it was found through, if any */
    uint32_t frozen_at; /* that dataset's, or 0 */
};

/* STATUS_OK if the frame is there and is the best so far, and STATUS_NOT_FOUND if not. It may rule
 * out the rest of the trajectory by setting the place's frame to UINT32_MAX, and all ids above
 * `*highest_id` by lowering that. */
typedef enum status hash_confirm_fn(void *context, struct frame_place *place, uint32_t *highest_id,
                                    struct error *err);

/* Offers `confirm` the places that may have `hash`, and succeeds if it accepts any. */
enum status hash_index_find(struct txn *txn, struct hash hash, hash_confirm_fn *confirm,
                            void *context, struct error *err);

/* STATUS_NOT_FOUND unless this very entry is there. `*hint` starts at 0, and speeds up the next
 * call for the same trajectory. */
enum status hash_index_check(struct txn *txn, struct hash hash, uint32_t id, uint64_t frame,
                             size_t *hint, struct error *err);

/* Builds the index anew if it is damaged, has rows of format 1, or has far more entries than the
 * `frames` that the columns hold. It stays whole meanwhile, and after a kill. */
enum status hash_index_renew(const struct store *store, uint64_t frames, struct error *err);
