/* A queue of places is a list of blocks, each of which holds runs of consecutive frames. */
#include "store/frames/catalog/place_queue.h"

enum { RUNS_PER_BLOCK = 1024 };

struct place_block {
    struct place_block *next;
    size_t count;
    struct place_run {
        uint32_t id, first, frames;
    } runs[RUNS_PER_BLOCK];
};

void place_queue_close(struct place_queue *queue)
{
    arena_close(&queue->arena);
    *queue = (struct place_queue){0};
}

static enum status add_block(struct place_queue *queue, struct error *err)
{
    struct place_block *block = arena_alloc(&queue->arena, sizeof *block);
    if (!block)
        return error_no_memory(err);
    block->next = NULL;
    block->count = 0;
    if (queue->last)
        queue->last->next = block;
    else
        queue->first = block;
    queue->last = block;
    return STATUS_OK;
}

enum status place_queue_add(struct place_queue *queue, struct frame_place place, struct error *err)
{
    struct place_run *run = queue->last ? &queue->last->runs[queue->last->count - 1] : NULL;
    queue->frozen_at = place.frozen_at;
    if (run && run->id == place.id && (uint64_t)run->first + run->frames == place.frame) {
        run->frames++;
        return STATUS_OK;
    }
    if (!run || queue->last->count == RUNS_PER_BLOCK)
        TRY(add_block(queue, err));
    queue->last->runs[queue->last->count++] =
        (struct place_run){place.id, (uint32_t)place.frame, 1};
    return STATUS_OK;
}

bool place_queue_take(struct place_queue *queue, struct frame_place *place)
{
    struct place_block *block = queue->first;
    if (!block)
        return false;
    struct place_run *run = &block->runs[queue->runs_taken];
    *place = (struct frame_place){run->id, run->first++, .frozen_at = queue->frozen_at};
    if (!--run->frames && ++queue->runs_taken == block->count) {
        queue->first = block->next;
        queue->runs_taken = 0;
    }
    return true;
}
