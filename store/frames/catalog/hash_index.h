/* From a frame's hash to the places that may hold it. */
#pragma once

#include "store/core/store.h"

enum { HASH_INDEX_KEY_BYTES = 16 };

/* Gathers entries and writes them sorted, since random inserts would copy the whole tree with each
 * commit. A zeroed one is empty. */
struct hash_index_writer {
    struct bytes entries; /* their keys */
};

void hash_index_add(struct hash_index_writer *writer, struct hash hash, uint32_t id,
                    uint64_t frame);

/* Whether it holds as much as it should before a flush. */
bool hash_index_is_full(const struct hash_index_writer *writer);

/* Writes the entries in transactions of its own, and empties the writer. */
enum status hash_index_flush(struct hash_index_writer *writer, struct db *catalog,
                             struct error *err);

/* These two write or remove all the entries in the caller's transaction, and empty the writer. */
enum status hash_index_put_all(struct hash_index_writer *writer, struct txn *txn,
                               struct error *err);
enum status hash_index_remove_all(struct hash_index_writer *writer, struct txn *txn,
                                  struct error *err);
void hash_index_writer_close(struct hash_index_writer *writer);

struct frame_place {
    uint32_t id; /* of the trajectory */
    uint64_t frame;
    uint64_t index; /* in the dataset that it was found through, if any */
};

/* Finds the first entry for `hash` after `place`, in order of ingest; start from a zeroed place.
 * STATUS_NOT_FOUND at the end. Only part of a hash is indexed and the id may be unpublished, so
 * the caller must check both. */
enum status hash_index_next(struct txn *txn, struct hash hash, struct frame_place *place,
                            struct error *err);

/* STATUS_NOT_FOUND unless this very entry is there. */
enum status hash_index_check(struct txn *txn, struct hash hash, uint32_t id, uint64_t frame,
                             struct error *err);
