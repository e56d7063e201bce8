/* Datasets in the catalog. A dataset is a named, frozen, ordered list of frames' places. It holds
 * the trajectories that those lie in, so a sweep keeps them even once they are retired. */
#pragma once

#include "store/frames/catalog/hash_index.h"

enum { DATASET_MAX_FRAMES = 200000000 };

/* When read from the catalog, it views the transaction. */
struct dataset {
    struct view name;
    uint32_t id; /* one that is deleted and made again gets another */
    struct hash digest;
    uint64_t frames;
    uint64_t atoms;
    uint64_t created_ms;
    struct view selection; /* JSON */
    struct view description;
    uint32_t frozen_at; /* its frames are read as before the steps of growth from this number on */
};

/* STATUS_NOT_FOUND if there is none. */
enum status dataset_find(struct txn *txn, struct view name, struct dataset *dataset,
                         struct error *err);

/* Reads an entry of TABLE_DATASETS, whose keys are the names. */
enum status dataset_decode(struct view key, struct view value, struct dataset *dataset,
                           struct error *err);

/* The id of the latest dataset that was made, even if it is gone; or 0. */
enum status dataset_newest_id(struct txn *txn, uint32_t *id, struct error *err);

/* Removes it even if its records are damaged. `name` must not view `txn`. */
enum status dataset_remove(struct txn *txn, struct view name, struct error *err);

/* Appends the ids of the trajectories that a dataset holds, in order, each as key_of_id() gives it.
 * With NULL it does so for each dataset in turn. */
enum status dataset_holds(struct txn *txn, const struct dataset *dataset, struct bytes *ids,
                          struct error *err);

/* The list is stored in chunks of this many places. The largest then just fits in a page. */
enum { DATASET_CHUNK_FRAMES = 500 };

/* Finds places by their indexes, fastest within one chunk. It borrows the first two. */
struct dataset_reader {
    struct txn *txn;
    const struct dataset *dataset;
    struct hash prefix; /* of its keys */
    uint64_t chunk;     /* the one that is loaded */
    struct dataset_packing {
        uint32_t lowest_id, lowest_frame;
        uint8_t frame_bits, place_bytes;
    } packing;
    struct view places;
};

struct dataset_reader dataset_reader_of(struct txn *txn, const struct dataset *dataset);

/* `index` must be below the dataset's count. */
enum status dataset_place(struct dataset_reader *reader, uint64_t index, struct frame_place *place,
                          struct error *err);

/* The same for an index that a user gave. A negative one counts from the end, and one out of range
 * is STATUS_NOT_FOUND. */
enum status dataset_find_index(struct dataset_reader *reader, int64_t index,
                               struct frame_place *place, struct error *err);

/* A new dataset's list and holds, in their stored form. A zeroed one is empty. A lack of memory
 * shows in dataset_publish(). */
struct dataset_draft {
    struct bytes chunks; /* each is a string */
    struct frame_place waiting[DATASET_CHUNK_FRAMES];
    size_t waiting_count;
    struct bytes holds;
};

void dataset_draft_close(struct dataset_draft *draft);
void dataset_draft_add(struct dataset_draft *draft, const struct frame_place *place);

/* Each id once, from the lowest up. */
void dataset_draft_hold(struct dataset_draft *draft, uint32_t id);

/* Writes it under a name that is free, and sets its id. The snapshot in which its frames were found
 * must stay open until `txn` is committed, since that is what makes a sweep wait for its holds. */
enum status dataset_publish(struct txn *txn, struct dataset *dataset, struct dataset_draft *draft,
                            struct error *err);
