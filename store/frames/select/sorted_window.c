/* Makes a window by scanning for matches and keeping the first in order, and takes pages from
 * one. */
#include "store/frames/select/sorted_window.h"

#include "store/frames/select/matches.h"

#include <stdlib.h>

/* A frame's place in the order. */
struct sort_position {
    struct rank_value value;
    uint32_t rank; /* of its trajectory, by name */
    int64_t frame;
};

/* Keeps the first matches after `floor`. When it holds twice what it may keep, it sorts them and
 * drops the later half, and from then on passes over any match that follows the ones it kept. */
struct window_builder {
    const struct frame_query *query;
    struct sorted_window *window;
    size_t most_bytes;
    bool has_floor;
    struct sort_position floor;
    size_t kept;
    uint64_t highest_key; /* of a shuffle, that may still be kept */
};

#define HIGHEST_SHUFFLE_KEY (UINT64_MAX >> 1)

static bool follows(struct sort_position a, struct sort_position b, bool descending)
{
    int order = rank_compare(a.value, b.value, descending);
    if (order)
        return order > 0;
    if (a.rank != b.rank)
        return a.rank > b.rank;
    return a.frame > b.frame;
}

static uint64_t lowest_key(const struct window_builder *builder)
{
    return builder->has_floor ? builder->floor.value.key : 0;
}

/* A shuffle's keys are spread evenly, so the later half of its matches can be dropped without a
 * sort. False, with none dropped, if that would drop none or all. */
static bool halve_key_range(struct window_builder *builder)
{
    struct ranking *ranking = &builder->window->ranking;
    uint64_t middle = (lowest_key(builder) + builder->highest_key) / 2;
    size_t count = ranking_count(ranking), kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct ranked entry = *ranking_at(ranking, i);
        *ranking_at(ranking, i) = *ranking_at(ranking, kept);
        *ranking_at(ranking, kept) = entry;
        kept += entry.key <= middle;
    }
    if (!kept || kept == count)
        return false;
    ranking->entries.size = kept * sizeof(struct ranked);
    builder->highest_key = middle;
    builder->kept = 0;
    return true;
}

static enum status offer(struct window_builder *builder, struct sort_position match,
                         struct error *err)
{
    struct ranking *ranking = &builder->window->ranking;
    if (builder->has_floor && !follows(match, builder->floor, ranking->descending)) {
        builder->window->start++;
        return STATUS_OK;
    }
    if (builder->kept) {
        const struct ranked *last = ranking_at(ranking, builder->kept - 1);
        struct sort_position ceiling = {ranking_value(ranking, last), last->trajectory,
                                        last->frame};
        if (follows(match, ceiling, ranking->descending))
            return STATUS_OK;
    }
    ranking_add(ranking, match.value, match.rank, (uint32_t)match.frame);
    if (ranking_bytes(ranking) < 2 * builder->most_bytes ||
        (builder->query->ordering == ORDER_SHUFFLED && halve_key_range(builder)))
        return STATUS_OK;
    TRY(ranking_sort(ranking, builder->most_bytes, err));
    builder->kept = ranking_count(ranking);
    builder->highest_key = ranking_at(ranking, builder->kept - 1)->key;
    return STATUS_OK;
}

static struct rank_value sort_value(const struct frame_query *query,
                                    const struct column_group *group,
                                    const struct frame_key_values *values, size_t frame,
                                    char buffer[FORMULA_SIZE])
{
    if ((values->numbers | values->bools) >> frame & 1)
        return rank_of_number(values->number[frame], query->descending);
    if (values->texts >> frame & 1)
        return rank_of_text(frame_key_text(&query->sort_key, group, values, frame, buffer));
    return (struct rank_value){RANK_ABSENT};
}

static uint64_t frame_at(const struct column_group *group, size_t at)
{
    return group->indexes ? group->indexes[at] : group->first_frame + at;
}

static enum status gather(void *state, const struct trajectory_set_member *member,
                          const struct column_group *group, uint64_t mask, struct error *err)
{
    struct window_builder *builder = state;
    const struct frame_query *query = builder->query;
    struct frame_key_values values;
    char buffer[FORMULA_SIZE];
    if (query->ordering == ORDER_BY_KEY) {
        frame_key_load(&query->sort_key, group, &values);
        frame_key_take_not_finite(&query->sort_key, mask, &values);
    }
    for (; mask; mask &= mask - 1) {
        size_t at = __builtin_ctzll(mask);
        uint64_t frame = frame_at(group, at);
        struct sort_position match = {.rank = member->rank, .frame = (int64_t)frame};
        if (query->ordering == ORDER_BY_KEY)
            match.value = sort_value(query, group, &values, at, buffer);
        else if (query->slice.step < 0)
            match.value.key = UINT32_MAX - frame;
        TRY(offer(builder, match, err));
    }
    return STATUS_OK;
}

/* Most matches lie outside the window, and which side is a toss-up, so they are counted and passed
 * over without a branch. The key decides a seed's order, and must never change. */
static enum status gather_shuffled(void *state, const struct trajectory_set_member *member,
                                   const struct column_group *group, uint64_t mask,
                                   struct error *err)
{
    struct window_builder *builder = state;
    uint64_t seed = hash_64(member->name, builder->query->seed), keys[GROUP_MAX_FRAMES];
    uint64_t lowest = lowest_key(builder), earlier = 0, inside = 0;
    for (; mask; mask &= mask - 1) {
        size_t at = __builtin_ctzll(mask);
        keys[at] = frame_query_mix(seed + frame_at(group, at) * 0x9E3779B97F4A7C15) >> 1;
        earlier += keys[at] < lowest;
        inside |= (uint64_t)((keys[at] >= lowest) & (keys[at] <= builder->highest_key)) << at;
    }
    builder->window->start += earlier;
    for (; inside; inside &= inside - 1) {
        size_t at = __builtin_ctzll(inside);
        struct sort_position match = {{keys[at]}, member->rank, (int64_t)frame_at(group, at)};
        if (keys[at] <= builder->highest_key) /* an offer may have lowered it */
            TRY(offer(builder, match, err));
    }
    return STATUS_OK;
}

static struct sort_position position_of(const struct page_cursor *cursor,
                                        const struct trajectory_set *set)
{
    /* If its trajectory is gone, it stands before every frame of the next by name. */
    struct sort_position position = {{cursor->key, {cursor->text, cursor->text_size}}, 0, -1};
    for (size_t i = 0; i < set->count; i++) {
        if (trajectory_set_at(set, i)->first)
            continue; /* each trajectory counts once */
        int order = view_compare(trajectory_set_at(set, i)->name,
                                 (struct view){cursor->name, cursor->name_size});
        if (order < 0)
            position.rank++;
        else if (!order)
            position.frame = cursor->frame;
    }
    return position;
}

/* Gives the window the ids and names of its trajectories, in place of their ranks. It ends early
 * if they take more than `most_bytes`. */
static enum status name_trajectories(struct sorted_window *window, const struct trajectory_set *set,
                                     size_t most_bytes, struct error *err)
{
    struct name_offset {
        uint32_t member, end; /* `end` is 0 until it has an offset, and then that plus one */
    } *by_rank = calloc(set->ranks + 1, sizeof *by_rank);
    struct bytes *out = &window->trajectories;
    size_t count = 0;
    if (!by_rank)
        return error_no_memory(err);
    for (uint32_t i = 0; i < set->count; i++)
        by_rank[trajectory_set_at(set, i)->rank].member = i;
    for (; count < ranking_count(&window->ranking); count++) {
        struct ranked *entry = ranking_at(&window->ranking, count);
        struct name_offset *naming = &by_rank[entry->trajectory];
        if (!naming->end) {
            if (out->size > most_bytes || out->size >= UINT32_MAX)
                break;
            const struct trajectory_set_member *member = trajectory_set_at(set, naming->member);
            naming->end = (uint32_t)out->size + 1;
            bytes_put(out, &member->id, sizeof member->id);
            bytes_put_string(out, member->name);
        }
        entry->trajectory = naming->end - 1;
    }
    window->ranking.entries.size = count * sizeof(struct ranked);
    free(by_rank);
    return bytes_status(out, err);
}

static void shrink(struct bytes *bytes)
{
    char *data = bytes->size ? realloc(bytes->data, bytes->size) : NULL;
    if (data) {
        bytes->data = data;
        bytes->capacity = bytes->size;
    }
}

static void shrink_window(struct sorted_window *window)
{
    shrink(&window->ranking.entries);
    shrink(&window->ranking.texts);
    shrink(&window->trajectories);
}

static enum status fill(struct window_builder *builder, struct match_scan *scan,
                        struct txn *catalog, const struct trajectory_set *set, struct error *err)
{
    struct sorted_window *window = builder->window;
    TRY(match_scan_run(scan, catalog, set, err));
    window->scope.trajectories = set->published;
    window->total = scan->total;
    window->fingerprint = scan->fingerprint;
    TRY(ranking_sort(&window->ranking, builder->most_bytes, err));
    TRY(name_trajectories(window, set, builder->most_bytes, err));
    shrink_window(window);
    return STATUS_OK;
}

enum status sorted_window_make(struct txn *catalog, const struct frame_query *query,
                               const struct page_cursor *after, struct window_limits limits,
                               bool count_only, struct sorted_window *window, struct error *err)
{
    struct trajectory_set set = {0};
    struct window_builder builder = {query, window, limits.window_bytes, after->has_last,
                                     .highest_key = HIGHEST_SHUFFLE_KEY};
    matches_fn *take = query->ordering == ORDER_SHUFFLED ? gather_shuffled : gather;
    struct match_scan scan = {query, limits.unique_bytes, count_only ? NULL : take, &builder};
    *window = (struct sorted_window){query->identity, after->scope, .ranking = {query->descending}};
    enum status status = trajectory_set_read(catalog, query, after->scope.highest_id, &set, err);
    if (status == STATUS_OK) {
        builder.floor = position_of(after, &set);
        status = fill(&builder, &scan, catalog, &set, err);
    }
    trajectory_set_close(&set);
    return status;
}

void sorted_window_close(struct sorted_window *window)
{
    ranking_close(&window->ranking);
    bytes_close(&window->trajectories);
}

size_t sorted_window_bytes(const struct sorted_window *window)
{
    return sizeof *window + window->ranking.entries.capacity + window->ranking.texts.capacity +
           window->trajectories.capacity;
}

static struct view name_at(const struct bytes *trajectories, uint32_t offset)
{
    struct reader in = {view_after(bytes_view(trajectories), offset + sizeof(uint32_t))};
    return reader_string(&in);
}

/* With many small trajectories, their names take more than the frames do. */
static bool drop_unused_names(struct sorted_window *window)
{
    struct bytes old = window->trajectories, *kept = &window->trajectories;
    /* For each old offset, the new one plus one. No two are closer than an id is long. */
    uint32_t *moved = calloc(old.size / sizeof(uint32_t) + 1, sizeof *moved);
    if (!moved)
        return false;
    *kept = (struct bytes){0};
    for (size_t i = 0; i < ranking_count(&window->ranking); i++) {
        uint32_t *offset = &ranking_at(&window->ranking, i)->trajectory;
        uint32_t *to = &moved[*offset / sizeof(uint32_t)];
        if (!*to) {
            *to = (uint32_t)kept->size + 1;
            bytes_put(kept, old.data + *offset, sizeof(uint32_t));
            bytes_put_string(kept, name_at(&old, *offset));
        }
        *offset = *to - 1;
    }
    free(moved);
    bytes_close(&old);
    return !kept->failed;
}

bool sorted_window_halve(struct sorted_window *window, uint64_t position)
{
    /* A page may be asked for again, and workers that share an order are a little apart. */
    enum { LEAST_FRAMES = 16, KEPT_PER_PASSED = 8 };
    struct error ignored;
    size_t count = ranking_count(&window->ranking), half = count / 2;
    uint64_t passed = position > window->start ? position - window->start : 0;
    uint64_t first = passed > half / KEPT_PER_PASSED ? passed - half / KEPT_PER_PASSED : 0;
    if (first > count - half)
        first = count - half;
    if (half < LEAST_FRAMES || ranking_cut(&window->ranking, first, half, &ignored) != STATUS_OK ||
        !drop_unused_names(window))
        return false;
    window->start += first;
    shrink_window(window);
    return true;
}

static uint64_t end_of(const struct sorted_window *window)
{
    return window->start + ranking_count(&window->ranking);
}

bool sorted_window_serves(const struct sorted_window *window, const struct page_cursor *cursor,
                          const struct wanted_frames *wanted)
{
    return window->start <= cursor->position + wanted->skip &&
           (cursor->position < end_of(window) || !window->total);
}

static void mark(const struct sorted_window *window, const struct ranked *entry,
                 struct page_cursor *cursor)
{
    struct rank_value value = ranking_value(&window->ranking, entry);
    struct view name = name_at(&window->trajectories, entry->trajectory);
    cursor->has_last = true;
    cursor->key = value.key;
    cursor->frame = entry->frame;
    cursor->name_size = name.size;
    memcpy(cursor->name, name.data, name.size);
    cursor->text_size = value.text.size;
    if (value.text.size)
        memcpy(cursor->text, value.text.data, value.text.size);
}

void sorted_window_take(const struct sorted_window *window, struct page_cursor *cursor,
                        struct wanted_frames *wanted)
{
    uint64_t target = cursor->position + wanted->skip, end = end_of(window);
    uint64_t first = target < end ? target : end;
    uint64_t count = end - first < wanted->count ? end - first : wanted->count;
    struct frame_place *places =
        count ? (struct frame_place *)bytes_reserve(wanted->places, count * sizeof *places) : NULL;
    for (uint64_t i = 0; places && i < count; i++) {
        const struct ranked *entry = ranking_at(&window->ranking, first - window->start + i);
        places[i] = (struct frame_place){.frame = entry->frame};
        memcpy(&places[i].id, window->trajectories.data + entry->trajectory, sizeof places[i].id);
        wanted->places->size += sizeof *places;
    }
    wanted->skip = target - first;
    wanted->count -= count;
    cursor->is_counted = true;
    cursor->total = window->total;
    cursor->fingerprint = window->fingerprint;
    cursor->position = first + count;
    if (cursor->position > window->start)
        mark(window, ranking_at(&window->ranking, cursor->position - window->start - 1), cursor);
}
