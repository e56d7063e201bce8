/* Visits the frames of a dataset's list group by group, so that each group's columns are read once
 * however the list is ordered. */
#pragma once

#include "base/arena.h"
#include "base/cancel.h"
#include "store/frames/catalog/frame_reader.h"
#include "store/frames/select/ranking.h"

/* It takes 16 bytes for each place. Past 32 MiB those lie in a nameless file in the store's folder.
 * A zeroed one can be closed. */
struct place_walk {
    struct txn *catalog;
    struct arena arena;
    struct ranking places; /* the key is the place, and `frame` is its index in the list */
    uint32_t frozen_at;    /* the same for all */
    bool follows_ingest;   /* may be set once it is open */
};

enum status place_walk_open(struct place_walk *walk, struct txn *catalog, size_t most_places,
                            struct error *err);
void place_walk_close(struct place_walk *walk);
void place_walk_add(struct place_walk *walk, const struct frame_place *place, uint64_t index);

/* Is given some frames of a group as a mask, and their indexes in `group->indexes`. A frame that
 * is listed several times comes in as many calls. */
typedef enum status place_visit_fn(void *state, const struct trajectory *trajectory,
                                   const struct column_group *group, uint64_t mask,
                                   struct error *err);

/* Goes by trajectory id, then by frame, then by index. With `follows_ingest`, the frames that a
 * trajectory gained by growth come when they were ingested. */
enum status place_walk_run(struct place_walk *walk, struct cancel_check cancel,
                           place_visit_fn *visit, void *state, struct error *err);
