/* Sorts a list of places, and cuts it where the group changes or a frame repeats. */
#include "store/frames/select/place_walk.h"

#include "base/path.h"

#include <assert.h>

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
    *ranking_at(places, ranking_count(places)) =
        (struct ranked){(uint64_t)place->id << 32 | place->frame, .frame = (uint32_t)index};
    places->entries.size += sizeof(struct ranked);
}

static struct frame_place place_of(const struct ranked *entry)
{
    return (struct frame_place){(uint32_t)(entry->key >> 32), (uint32_t)entry->key, entry->frame};
}

/* Takes the entries from `*next` on that lie in the first one's group, up to any repeat. */
static uint64_t take_group(const struct ranking *places, size_t *next,
                           const struct column_group *group, uint32_t indexes[GROUP_MAX_FRAMES])
{
    const struct ranked *first = ranking_at(places, *next), *entry = first;
    const struct ranked *end = ranking_at(places, ranking_count(places));
    uint64_t start = first->key - (place_of(first).frame - group->first_frame), mask = 0;
    for (; entry < end && entry->key - start < group->columns.frames; entry++) {
        uint64_t at = entry->key - start;
        if (mask >> at & 1)
            break;
        mask |= (uint64_t)1 << at;
        indexes[at] = entry->frame;
    }
    *next += (size_t)(entry - first);
    return mask;
}

enum status place_walk_run(struct place_walk *walk, struct cancel_check cancel,
                           place_visit_fn *visit, void *state, struct error *err)
{
    struct frame_reader reader = {.catalog = walk->catalog}; /* it opens no group */
    uint32_t indexes[GROUP_MAX_FRAMES];
    TRY(ranking_sort(&walk->places, SIZE_MAX, err));
    for (size_t next = 0; next < ranking_count(&walk->places);) {
        struct frame_place place = place_of(ranking_at(&walk->places, next));
        const struct trajectory *trajectory;
        const struct column_group *stored;
        if (cancel.check)
            TRY(cancel.check(cancel.state, err));
        TRY(frame_reader_trajectory(&reader, place.id, &trajectory, err));
        TRY(frame_reader_columns(&reader, place, &stored, err));
        struct column_group group = *stored;
        group.indexes = indexes;
        uint64_t mask = take_group(&walk->places, &next, &group, indexes);
        if (!mask)
            return error_set(err, STATUS_DAMAGED, "the groups of \"%.*s\" do not fit their columns",
                             VIEW_ARGS(trajectory->name));
        TRY(visit(state, trajectory, &group, mask, err));
    }
    return STATUS_OK;
}
