/* Finds a selection's frames a group at a time. A mask has a bit for each frame of the group,
 * and each step clears some:
 *
 *     slice -> where -> only -> unique -> split -> part */
#include "store/frames/select/matches.h"

#include "store/core/id_key.h"
#include "store/frames/catalog/frame_reader.h"
#include "store/frames/catalog/growth.h"
#include "store/frames/select/distinct.h"
#include "store/frames/select/place_walk.h"

#include <stdlib.h>

static enum status check_cancel(const struct frame_query *query, struct error *err)
{
    return query->cancel.check ? query->cancel.check(query->cancel.state, err) : STATUS_OK;
}

/* Adds a trajectory's members, from its last step of growth back to its first frame. */
static enum status add_members(struct txn *catalog, struct trajectory_set *set,
                               const struct frame_query *query, uint32_t highest_id,
                               const struct trajectory *trajectory, struct error *err)
{
    if (trajectory->id > highest_id)
        return STATUS_OK;
    set->published++;
    if (!where_admits(&query->where, trajectory->name))
        return STATUS_OK;
    bool order_matters = query->unique != UNIQUE_NONE || query->parts > 1;
    struct trajectory_set_member member = {trajectory->id, set->ranks++, trajectory->frames,
                                           trajectory->name, .end = (uint32_t)trajectory->frames};
    struct growth_step step = {.previous = trajectory->last_step};
    while (step.previous > highest_id || (step.previous && order_matters)) {
        TRY(growth_find_step(catalog, step.previous, &step, err));
        member.order = step.number;
        member.first = (uint32_t)step.frames_before;
        if (step.number > highest_id)
            member.frames = step.frames_before;
        else
            bytes_put(&set->members, &member, sizeof member);
        member.end = member.first;
    }
    member.order = trajectory->id;
    member.first = 0;
    bytes_put(&set->members, &member, sizeof member);
    return STATUS_OK;
}

static int compare_orders(const void *left, const void *right)
{
    const struct trajectory_set_member *a = left, *b = right;
    return (a->order > b->order) - (a->order < b->order);
}

static enum status add_all(struct txn *catalog, struct trajectory_set *set,
                           const struct frame_query *query, uint32_t highest_id, struct error *err)
{
    struct trajectory trajectory;
    struct db_cursor cursor = {.txn = catalog, .table = TABLE_TRAJECTORIES};
    enum status status = STATUS_OK;
    while (status == STATUS_OK && db_cursor_next(&cursor) &&
           (status = check_cancel(query, err)) == STATUS_OK &&
           (status = trajectory_decode(cursor.key, cursor.value, &trajectory, err)) == STATUS_OK)
        status = add_members(catalog, set, query, highest_id, &trajectory, err);
    return db_cursor_finish(&cursor, status, err);
}

enum status trajectory_set_read(struct txn *catalog, const struct frame_query *query,
                                uint32_t highest_id, struct trajectory_set *set, struct error *err)
{
    if (query->dataset) {
        const struct dataset *dataset = query->dataset;
        struct trajectory_set_member member = {.id = dataset->id,
                                               .frames = dataset->frames,
                                               .name = dataset->name,
                                               .end = (uint32_t)dataset->frames};
        set->count = set->ranks = set->published = 1;
        bytes_put(&set->members, &member, sizeof member);
        return bytes_status(&set->members, err);
    }
    TRY(query->trajectory ? add_members(catalog, set, query, highest_id, query->trajectory, err)
                          : add_all(catalog, set, query, highest_id, err));
    TRY(bytes_status(&set->members, err));
    set->count = (uint32_t)(set->members.size / sizeof(struct trajectory_set_member));
    if (set->count)
        qsort(set->members.data, set->count, sizeof(struct trajectory_set_member), compare_orders);
    return STATUS_OK;
}

enum status trajectory_set_has_replacement(struct txn *catalog, const struct frame_query *query,
                                           uint32_t highest_id, uint32_t after, bool *has,
                                           struct error *err)
{
    struct id_key key;
    struct trajectory newer;
    struct db_cursor ids = {catalog, TABLE_TRAJECTORY_IDS, .from = key_of_id(&key, after + 1)};
    enum status status = STATUS_OK;
    *has = false;
    while (!*has && db_cursor_next(&ids) &&
           (status = trajectory_find(catalog, ids.value, &newer, err)) == STATUS_OK)
        *has = newer.first_id && newer.first_id <= highest_id &&
               where_admits(&query->where, newer.name);
    return db_cursor_finish(&ids, status, err);
}

void trajectory_set_close(struct trajectory_set *set)
{
    bytes_close(&set->members);
}

/* The frames of a slice, from the lowest up. */
struct frame_span {
    uint64_t low, end, step;
};

static struct frame_span span_of(struct slice slice, uint64_t frames)
{
    struct sliced sliced = slice_apply(slice, frames);
    if (!sliced.count)
        return (struct frame_span){.step = 1};
    uint64_t step = (uint64_t)llabs(sliced.step), reach = (sliced.count - 1) * step;
    uint64_t low = sliced.step < 0 ? sliced.first - reach : sliced.first;
    return (struct frame_span){low, low + reach + 1, step};
}

/* Those of them that are the member's own. */
static struct frame_span span_of_member(struct slice slice,
                                        const struct trajectory_set_member *member)
{
    struct frame_span span = span_of(slice, member->frames);
    if (span.low < member->first)
        span.low += (member->first - span.low + span.step - 1) / span.step * span.step;
    span.end = span.end < member->end ? span.end : member->end;
    return span.low < span.end ? span : (struct frame_span){.step = 1};
}

static uint64_t keep_span(struct frame_span span, const struct column_group *group)
{
    uint64_t first = group->first_frame, end = first + group->columns.frames, mask = 0;
    if (span.step == 1 && span.low <= first && end <= span.end)
        return columns_all(&group->columns);
    uint64_t steps = first > span.low ? (first - span.low + span.step - 1) / span.step : 0;
    for (uint64_t at = span.low + steps * span.step; at < end && at < span.end; at += span.step)
        mask |= (uint64_t)1 << (at - first);
    return mask;
}

static uint64_t keep_only(const bool *allowed, const struct columns *columns, uint64_t mask)
{
    struct column column;
    for (struct view rest = columns->entries;
         columns_next(columns, &rest, &column) && column.kind <= COLUMN_ELEMENT;)
        if (column.kind == COLUMN_ELEMENT && !allowed[element_find(column.name)])
            mask &= ~column.present;
    return mask;
}

/* What a frame's side of a split follows. One that lacks the key goes by its structure. */
static uint64_t split_hash(const struct frame_query *query, const struct column_group *group,
                           const struct frame_key_values *values, size_t frame)
{
    char buffer[FORMULA_SIZE];
    if (values->texts >> frame & 1)
        return hash_64(frame_key_text(&query->split_key, group, values, frame, buffer), 0);
    if (!((values->numbers | values->bools) >> frame & 1))
        return columns_structure_hash(&group->columns, frame);
    double number = values->number[frame] + 0.0; /* makes -0 into 0 */
    return hash_64((struct view){(const char *)&number, sizeof number}, 0);
}

static uint64_t keep_split(const struct frame_query *query, const struct column_group *group,
                           uint64_t mask)
{
    struct frame_key_values values = {0};
    uint64_t kept = 0;
    if (query->has_split_key)
        frame_key_load(&query->split_key, group, &values);
    for (; mask; mask &= mask - 1) {
        int frame = __builtin_ctzll(mask);
        uint64_t hash = frame_query_mix(split_hash(query, group, &values, frame));
        double share = (double)(hash >> 11) * 0x1p-53;
        kept |= (uint64_t)(share >= query->split_from && share < query->split_to) << frame;
    }
    return kept;
}

/* `turn` is the part that the next match belongs to. */
static uint64_t keep_part(const struct frame_query *query, uint64_t *turn, uint64_t mask)
{
    uint64_t kept = 0;
    for (; mask; mask &= mask - 1) {
        kept |= *turn == query->part ? mask & -mask : 0;
        *turn = *turn + 1 == query->parts ? 0 : *turn + 1;
    }
    return kept;
}

struct match_state {
    struct match_scan *scan;
    struct distinct seen;
    bool counts_copies; /* in a first pass, for `keep=latest` */
    uint64_t turn;
};

static enum status scan_group(struct match_state *state, const struct trajectory_set_member *member,
                              const struct column_group *group, uint64_t mask, struct error *err)
{
    struct match_scan *scan = state->scan;
    const struct frame_query *query = scan->query;
    mask = where_match(&query->where, group, mask);
    if (mask && query->has_only)
        mask = keep_only(query->only, &group->columns, mask);
    if (!mask)
        return STATUS_OK;
    if (state->counts_copies)
        return distinct_count(&state->seen, group, mask, err);
    scan->fingerprint = frame_query_mix(scan->fingerprint + member->id);
    if (query->unique != UNIQUE_NONE)
        TRY(distinct_keep(&state->seen, group, &mask, err));
    if (query->has_split)
        mask = keep_split(query, group, mask);
    if (query->parts > 1)
        mask = keep_part(query, &state->turn, mask);
    scan->total += (uint64_t)__builtin_popcountll(mask);
    return mask && scan->take ? scan->take(scan->state, member, group, mask, err) : STATUS_OK;
}

static enum status scan_member(struct match_state *state, struct txn *catalog,
                               const struct trajectory_set_member *member, struct error *err)
{
    const struct frame_query *query = state->scan->query;
    struct frame_span span = span_of_member(query->slice, member);
    struct group_ref start = {0};
    struct column_group group;
    if (span.low)
        TRY(trajectory_group_of_frame(catalog, &(struct trajectory){.id = member->id}, span.low,
                                      &start, err));
    for (uint64_t first = start.first_frame; first < span.end; first += group.columns.frames) {
        TRY(check_cancel(query, err));
        TRY(column_group_read(catalog, member->id, member->name, first, &group, err));
        TRY(scan_group(state, member, &group, keep_span(span, &group), err));
    }
    return STATUS_OK;
}

struct dataset_scan {
    struct match_state *state;
    const struct trajectory_set_member *member;
};

static enum status scan_visited(void *context, const struct trajectory *trajectory,
                                const struct column_group *group, uint64_t mask, struct error *err)
{
    (void)trajectory;
    const struct dataset_scan *scan = context;
    return scan_group(scan->state, scan->member, group, mask, err);
}

/* `chosen` has a bit for each index of the dataset, or is NULL for all. */
static enum status scan_dataset(struct match_state *state, struct txn *catalog,
                                const struct trajectory_set_member *member, const uint8_t *chosen,
                                struct error *err)
{
    const struct frame_query *query = state->scan->query;
    struct frame_span span = span_of(query->slice, query->dataset->frames);
    struct dataset_reader list = dataset_reader_of(catalog, query->dataset);
    struct frame_place place;
    struct place_walk walk;
    enum status status =
        place_walk_open(&walk, catalog, (span.end - span.low) / span.step + 1, err);
    walk.follows_ingest = query->unique != UNIQUE_NONE;
    for (uint64_t index = span.low; status == STATUS_OK && index < span.end; index += span.step) {
        if (chosen && !(chosen[index / 8] >> index % 8 & 1))
            continue;
        if ((status = dataset_place(&list, index, &place, err)) == STATUS_OK)
            place_walk_add(&walk, &place, index);
    }
    if (status == STATUS_OK)
        status = place_walk_run(&walk, query->cancel, scan_visited,
                                &(struct dataset_scan){state, member}, err);
    place_walk_close(&walk);
    return status;
}

static enum status choose_matches(void *state, const struct trajectory_set_member *member,
                                  const struct column_group *group, uint64_t mask,
                                  struct error *err)
{
    (void)member, (void)err;
    uint8_t *chosen = state;
    for (; mask; mask &= mask - 1) {
        uint32_t index = group->indexes[__builtin_ctzll(mask)];
        chosen[index / 8] |= (uint8_t)(1U << index % 8);
    }
    return STATUS_OK;
}

/* A dataset's parts are counted in its own order, which is not the order of a scan. So one scan
 * finds the matches of all parts, and a second gives those of this one. */
static enum status scan_part_of_dataset(struct match_scan *scan, struct txn *catalog,
                                        const struct trajectory_set *set, struct error *err)
{
    const struct frame_query *query = scan->query;
    size_t bytes = query->dataset->frames / 8 + 1;
    uint8_t *chosen = calloc(bytes, 1);
    if (!chosen)
        return error_no_memory(err);
    struct frame_query whole = *query, plain;
    whole.parts = 1;
    struct match_scan first = {&whole, scan->unique_bytes, choose_matches, chosen};
    enum status status = match_scan_run(&first, catalog, set, err);
    uint64_t turn = 0;
    for (size_t i = 0; i < bytes; i++)
        chosen[i] = (uint8_t)keep_part(query, &turn, chosen[i]);

    frame_query_begin_dataset(&plain, query->dataset);
    plain.cancel = query->cancel;
    struct match_scan second = {&plain, 0, scan->take, scan->state};
    if (status == STATUS_OK)
        status = scan_dataset(&(struct match_state){&second}, catalog, trajectory_set_at(set, 0),
                              chosen, err);
    scan->total = second.total;
    scan->fingerprint = second.fingerprint;
    free(chosen);
    return status;
}

static enum status scan_set(struct match_state *state, struct txn *catalog,
                            const struct trajectory_set *set, struct error *err)
{
    for (size_t i = 0; i < set->count; i++)
        TRY(state->scan->query->dataset
                ? scan_dataset(state, catalog, trajectory_set_at(set, i), NULL, err)
                : scan_member(state, catalog, trajectory_set_at(set, i), err));
    return STATUS_OK;
}

static uint64_t count_sliced(const struct frame_query *query, const struct trajectory_set *set)
{
    uint64_t frames = 0;
    for (size_t i = 0; i < set->count; i++) {
        struct frame_span span = span_of_member(query->slice, trajectory_set_at(set, i));
        frames += (span.end - span.low + span.step - 1) / span.step;
    }
    return frames;
}

enum status match_scan_unique_bytes(struct txn *catalog, const struct frame_query *query,
                                    uint32_t highest_id, size_t *bytes, struct error *err)
{
    struct trajectory_set set = {0};
    *bytes = 0;
    if (query->unique == UNIQUE_NONE)
        return STATUS_OK;
    enum status status = trajectory_set_read(catalog, query, highest_id, &set, err);
    if (status == STATUS_OK)
        *bytes = distinct_bytes(query, count_sliced(query, &set));
    trajectory_set_close(&set);
    return status;
}

enum status match_scan_run(struct match_scan *scan, struct txn *catalog,
                           const struct trajectory_set *set, struct error *err)
{
    struct match_state state = {scan};
    enum status status = STATUS_OK;
    if (scan->query->dataset && scan->query->parts > 1)
        return scan_part_of_dataset(scan, catalog, set, err);
    if (scan->query->unique != UNIQUE_NONE)
        status = distinct_open(&state.seen, scan->query, count_sliced(scan->query, set),
                               scan->unique_bytes, err);
    if (status == STATUS_OK && state.seen.slots && scan->query->keeps_latest) {
        state.counts_copies = true;
        status = scan_set(&state, catalog, set, err);
        state.counts_copies = false;
    }
    if (status == STATUS_OK)
        status = scan_set(&state, catalog, set, err);
    distinct_close(&state.seen);
    return status;
}
