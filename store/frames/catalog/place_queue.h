/* Any number of frames' places, to be taken out in the order in which they were added. */
#pragma once

#include "base/arena.h"
#include "store/frames/catalog/hash_index.h"

/* Start one as `{.arena.spill = folder}`. It takes 12 bytes for each run of consecutive frames, and
 * keeps a long list in nameless files in that folder. */
struct place_queue {
    struct arena arena;
    struct place_block *first, *last;
    size_t runs_taken;  /* of the first block */
    uint32_t frozen_at; /* the same for all */
};

void place_queue_close(struct place_queue *queue);

/* All are added before any is taken. */
enum status place_queue_add(struct place_queue *queue, struct frame_place place, struct error *err);

/* False once it is empty. */
bool place_queue_take(struct place_queue *queue, struct frame_place *place);
