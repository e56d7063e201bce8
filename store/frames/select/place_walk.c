/* Sorts a list of places, and cuts it where the group changes or a frame repeats. */
#include "store/frames/select/place_walk.h"

#include "base/path.h"
#include "store/frames/catalog/growth.h"

#include <assert.h>
#include <stdlib.h>

enum { MOST_HEAP_BYTES = 32 << 20 };

enum status place_walk_open(struct place_walk *walk, struct txn *catalog, size_t most_places,
                            struct error *err)
{
    size_t bytes = most_places * sizeof(struct ranked);
    *walk = (struct place_walk){catalog};
    if (bytes > MOST_HEAP_BYTES)
        walk->arena.spill = arena_copy(&walk->arena, path_parent(db_path(catalog->db)));
    walk->places.entries = (struct bytes){arena_alloc(&walk->arena, bytes), .capacity = bytes};
    return walk->places.entries.data ? STATUS_OK : error_no_memory(err);
}

void place_walk_close(struct place_walk *walk)
{
    arena_close(&walk->arena);
    *walk = (struct place_walk){0};
}

void place_walk_add(struct place_walk *walk, const struct frame_place *place, uint64_t index)
{
    struct ranking *places = &walk->places;
    assert(places->entries.size < places->entries.capacity);
    walk->frozen_at = place->frozen_at;
    *ranking_at(places, ranking_count(places)) =
        (struct ranked){(uint64_t)place->id << 32 | place->frame, .frame = (uint32_t)index};
    places->entries.size += sizeof(struct ranked);
}

static struct frame_place place_of(const struct ranked *entry)
{
    return (struct frame_place){(uint32_t)(entry->key >> 32), (uint32_t)entry->key, entry->frame};
}

/* Sorted entries that are visited one after another. */
struct place_run {
    uint32_t order; /* a trajectory's id, or the number of a step of its growth */
    size_t first, end;
};

/* Takes from the run the entries that lie in its first one's group, up to any repeat. */
static uint64_t take_group(const struct ranking *places, struct place_run *run,
                           const struct column_group *group, uint32_t indexes[GROUP_MAX_FRAMES])
{
    const struct ranked *first = ranking_at(places, run->first), *entry = first;
    const struct ranked *end = ranking_at(places, run->end);
    uint64_t start = first->key - (place_of(first).frame - group->first_frame), mask = 0;
    for (; entry < end && entry->key - start < group->columns.frames; entry++) {
        uint64_t at = entry->key - start;
        if (mask >> at & 1)
            break;
        mask |= (uint64_t)1 << at;
        indexes[at] = entry->frame;
    }
    run->first += (size_t)(entry - first);
    return mask;
}

/* Adds a run for each ingest that gave entries to the trajectory of the last one before `*end`, and
 * moves `*end` back past them. */
static enum status add_runs(struct place_walk *walk, size_t *end, struct bytes *runs,
                            struct error *err)
{
    uint32_t id = place_of(ranking_at(&walk->places, *end - 1)).id;
    struct trajectory trajectory;
    TRY(trajectory_find_kept(walk->catalog, id, &trajectory, err));
    struct growth_step step = {.previous = trajectory.last_step};
    do {
        if (step.previous)
            TRY(growth_find_step(walk->catalog, step.previous, &step, err));
        else
            step = (struct growth_step){.number = id};
        struct place_run run = {step.number, *end, *end};
        uint64_t first_key = (uint64_t)id << 32 | step.frames_before;
        while (run.first && ranking_at(&walk->places, run.first - 1)->key >= first_key)
            run.first--;
        if (run.first < run.end)
            bytes_put(runs, &run, sizeof run);
        *end = run.first;
    } while (step.frames_before);
    return bytes_status(runs, err);
}

static int compare_runs(const void *left, const void *right)
{
    const struct place_run *a = left, *b = right;
    return (a->order > b->order) - (a->order < b->order);
}

static enum status list_runs(struct place_walk *walk, struct bytes *runs, struct error *err)
{
    struct place_run whole = {.end = ranking_count(&walk->places)};
    if (!walk->follows_ingest || !whole.end) {
        bytes_put(runs, &whole, sizeof whole);
        return bytes_status(runs, err);
    }
    while (whole.end)
        TRY(add_runs(walk, &whole.end, runs, err));
    qsort(runs->data, runs->size / sizeof whole, sizeof whole, compare_runs);
    return STATUS_OK;
}

static enum status visit_run(struct place_walk *walk, struct place_run run,
                             struct cancel_check cancel, place_visit_fn *visit, void *state,
                             struct error *err)
{
    struct frame_reader reader = {.catalog = walk->catalog}; /* it opens no group */
    uint32_t indexes[GROUP_MAX_FRAMES];
    while (run.first < run.end) {
        struct frame_place place = place_of(ranking_at(&walk->places, run.first));
        const struct trajectory *trajectory;
        const struct column_group *stored;
        place.frozen_at = walk->frozen_at;
        if (cancel.check)
            TRY(cancel.check(cancel.state, err));
        TRY(frame_reader_trajectory(&reader, place.id, &trajectory, err));
        TRY(frame_reader_columns(&reader, place, &stored, err));
        struct column_group group = *stored;
        group.indexes = indexes;
        uint64_t mask = take_group(&walk->places, &run, &group, indexes);
        if (!mask)
            return error_set(err, STATUS_DAMAGED, "the groups of \"%.*s\" do not fit their columns",
                             VIEW_ARGS(trajectory->name));
        TRY(visit(state, trajectory, &group, mask, err));
    }
    return STATUS_OK;
}

enum status place_walk_run(struct place_walk *walk, struct cancel_check cancel,
                           place_visit_fn *visit, void *state, struct error *err)
{
    struct bytes runs = {0};
    TRY(ranking_sort(&walk->places, SIZE_MAX, err));
    enum status status = list_runs(walk, &runs, err);
    for (size_t at = 0; status == STATUS_OK && at < runs.size; at += sizeof(struct place_run))
        status = visit_run(walk, *(struct place_run *)(runs.data + at), cancel, visit, state, err);
    bytes_close(&runs);
    return status;
}
