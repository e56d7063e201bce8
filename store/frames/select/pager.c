/* Serves a page from a window, which is a sorted run of the selection's frames:
 *
 *     a kept window has the page? --yes--> copy its frames
 *           | no                              ^
 *     wait for memory, and for any            |
 *     scan of the same query                  |
 *           |                                 |
 *     a kept window has it now? ----yes-------+
 *           | no                              |
 *     scan, sort and keep a new window -------+
 *
 * A page that runs past the end of a window goes round again. A small first page does not wait for
 * memory: while long scans hold that, it makes a small window in a share of its own. */
#include "store/frames/select/pager.h"

#include "store/frames/select/matches.h"

#include <assert.h>

/* Half of the memory makes windows: four at once, or one with `unique`. One window's worth is for
 * express scans, and the rest keeps windows. */
enum { WINDOWS_IN_ALL = 32, MOST_SHARING_PARTS = 64, LEAST_WINDOW_BYTES = 1024 };
enum { SMALL_WINDOWS_IN_ALL = 32 * WINDOWS_IN_ALL };

enum status pager_open(size_t bytes, struct pager *pager, struct error *err)
{
    assert(bytes >= PAGER_LEAST_BYTES);
    *pager = (struct pager){.bytes = bytes};
    size_t express = bytes / WINDOWS_IN_ALL;
    struct window_budget budget = {bytes / 2 - express, bytes / 2, express};
    TRY(window_cache_open(budget, &pager->windows, err));
    return key_catalog_open(&pager->key_catalog, err);
}

void pager_close(struct pager *pager)
{
    window_cache_close(pager->windows);
    key_catalog_close(pager->key_catalog);
    *pager = (struct pager){0};
}

struct scan_memory pager_scan_memory(const struct pager *pager, const struct frame_query *query)
{
    size_t result = WINDOW_OVERHEAD * (pager->bytes / WINDOWS_IN_ALL);
    return (struct scan_memory){result,
                                query->unique == UNIQUE_NONE ? 0 : pager->bytes / 2 - result};
}

/* The parts of a selection share one window's memory, so they do not push each other out. */
static struct window_limits limits_of(const struct pager *pager, const struct frame_query *query)
{
    size_t whole = pager->bytes / WINDOWS_IN_ALL;
    size_t share = whole / (query->parts < MOST_SHARING_PARTS ? query->parts : MOST_SHARING_PARTS);
    return (struct window_limits){
        share > LEAST_WINDOW_BYTES ? share : LEAST_WINDOW_BYTES,
        pager_scan_memory(pager, query).unique_bytes,
    };
}

/* Such a selection needs no window: its frames are a range of the dataset's own list. */
static bool is_range_of_dataset(const struct frame_query *query)
{
    return query->dataset && !frame_query_reads_columns(query) &&
           query->ordering == ORDER_BY_NAME && query->slice.step > 0;
}

/* Gives indexes in the dataset, as a window would. */
static void take_range(const struct frame_query *query, struct page_cursor *cursor,
                       struct wanted_frames wanted)
{
    struct sliced range = slice_apply(query->slice, query->dataset->frames);
    uint64_t total =
        query->part < range.count ? (range.count - query->part - 1) / query->parts + 1 : 0;
    uint64_t left = cursor->position < total ? total - cursor->position : 0;
    cursor->is_counted = true;
    cursor->total = total;
    cursor->position += wanted.skip < left ? wanted.skip : left;
    for (; wanted.count && cursor->position < total; wanted.count--) {
        uint64_t in_range = query->part + cursor->position++ * query->parts;
        struct frame_place place = {.frame = range.first + in_range * (uint64_t)range.step};
        bytes_put(wanted.places, &place, sizeof place);
    }
}

enum status pager_count(const struct pager *pager, struct txn *catalog,
                        const struct frame_query *query, struct page_cursor *cursor,
                        struct error *err)
{
    struct sorted_window window;
    struct window_limits limits = limits_of(pager, query);
    struct window_claim claim = {.bytes = limits.unique_bytes};
    if (is_range_of_dataset(query))
        take_range(query, cursor, (struct wanted_frames){0});
    if (cursor->is_counted ||
        window_cache_take(pager->windows, query->identity, cursor, &(struct wanted_frames){0}))
        return STATUS_OK;
    TRY(match_scan_unique_bytes(catalog, query, cursor->scope.highest_id, &claim.least_bytes, err));
    if (claim.bytes)
        window_cache_claim(pager->windows, &claim);
    enum status status = sorted_window_make(catalog, query, cursor, limits, true, &window, err);
    if (claim.bytes)
        window_cache_release(pager->windows, &claim);
    sorted_window_take(&window, cursor, &(struct wanted_frames){0});
    sorted_window_close(&window);
    return status;
}

/* Moves the cursor to a new window's scope, which has fewer trajectories if some have gone. The
 * others keep their order, but which of their frames are unique, or in a part, may have changed. */
static enum status adopt(const struct sorted_window *window, const struct frame_query *query,
                         struct page_cursor *cursor, struct error *err)
{
    if (cursor->has_last && cursor->fingerprint != window->fingerprint &&
        (query->unique != UNIQUE_NONE || query->parts > 1))
        return error_set(err, STATUS_CONFLICT,
                         "a trajectory of this selection has been replaced or deleted since the "
                         "first page, so going on could repeat frames; start again without the "
                         "cursor");
    cursor->scope = window->scope;
    cursor->position = window->start;
    return STATUS_OK;
}

static enum status take_from_new_window(const struct pager *pager, struct txn *catalog,
                                        const struct frame_query *query,
                                        struct window_limits limits, struct page_cursor *cursor,
                                        struct wanted_frames *wanted, struct error *err)
{
    struct sorted_window window;
    enum status status = sorted_window_make(catalog, query, cursor, limits, false, &window, err);
    if (status == STATUS_OK)
        status = adopt(&window, query, cursor, err);
    if (status == STATUS_OK) {
        sorted_window_take(&window, cursor, wanted);
        window_cache_keep(pager->windows, &window, cursor->position);
    }
    sorted_window_close(&window);
    return status;
}

static enum status take_some(const struct pager *pager, struct txn *catalog,
                             const struct frame_query *query, struct page_cursor *cursor,
                             struct wanted_frames *wanted, struct error *err)
{
    if (window_cache_take(pager->windows, query->identity, cursor, wanted))
        return STATUS_OK;
    struct window_limits limits = limits_of(pager, query);
    struct window_claim claim = {&query->identity,
                                 WINDOW_OVERHEAD * limits.window_bytes + limits.unique_bytes};
    size_t small_bytes = pager->bytes / SMALL_WINDOWS_IN_ALL;
    if (small_bytes > limits.window_bytes)
        small_bytes = limits.window_bytes;
    /* A reader that goes on past its first window is better off waiting for a large one. */
    if (!cursor->has_last && wanted->skip + wanted->count <= small_bytes / sizeof(struct ranked)) {
        TRY(match_scan_unique_bytes(catalog, query, cursor->scope.highest_id, &claim.least_bytes,
                                    err));
        claim.least_bytes += WINDOW_OVERHEAD * small_bytes;
    }
    enum status status = STATUS_OK;
    window_cache_claim(pager->windows, &claim);
    if (claim.is_express)
        limits.window_bytes = small_bytes;
    if (!window_cache_take(pager->windows, query->identity, cursor, wanted))
        status = take_from_new_window(pager, catalog, query, limits, cursor, wanted, err);
    window_cache_release(pager->windows, &claim);
    return status;
}

/* Takes the frames of unpublished trajectories out of the places from `start` on. */
static enum status drop_departed(struct txn *catalog, struct wanted_frames *wanted, size_t start,
                                 struct error *err)
{
    struct bytes *places = wanted->places;
    size_t end = places->size;
    places->size = start;
    for (size_t at = start; at < end; at += sizeof(struct frame_place)) {
        struct frame_place place = *(struct frame_place *)(places->data + at);
        struct view name;
        enum status status = trajectory_name_of(catalog, place.id, &name, err);
        if (status == STATUS_NOT_FOUND) {
            wanted->count++;
            continue;
        }
        TRY(status);
        *(struct frame_place *)(places->data + places->size) = place;
        places->size += sizeof place;
    }
    return STATUS_OK;
}

/* A replaced trajectory's columns may be gone, so whether the cursor had yet to give any of its
 * frames shows only in how many are left. Nor can a kept window tell. */
static enum status check_replacements(const struct pager *pager, struct txn *catalog,
                                      const struct frame_query *query, struct selection_scope now,
                                      struct page_cursor *cursor, struct error *err)
{
    uint32_t highest = cursor->scope.highest_id;
    uint32_t checked = cursor->checked_id > highest ? cursor->checked_id : highest;
    bool has_replacement;
    if (query->dataset || query->trajectory || !cursor->has_last || now.highest_id <= checked)
        return STATUS_OK;
    TRY(trajectory_set_has_replacement(catalog, query, highest, checked, &has_replacement, err));
    cursor->checked_id = now.highest_id;
    if (!has_replacement)
        return STATUS_OK;

    struct sorted_window window;
    struct window_limits limits = limits_of(pager, query);
    struct window_claim claim = {&query->identity,
                                 WINDOW_OVERHEAD * limits.window_bytes + limits.unique_bytes};
    window_cache_claim(pager->windows, &claim);
    enum status status = sorted_window_make(catalog, query, cursor, limits, false, &window, err);
    if (status == STATUS_OK && window.total - window.start < cursor->total - cursor->position)
        status =
            error_set(err, STATUS_CONFLICT,
                      "a trajectory of this selection has been replaced since the first page, "
                      "so going on would leave out its frames; start again without the cursor");
    if (status == STATUS_OK)
        status = adopt(&window, query, cursor, err);
    if (status == STATUS_OK) {
        cursor->total = window.total;
        cursor->fingerprint = window.fingerprint;
        window_cache_keep(pager->windows, &window, cursor->position);
    }
    window_cache_release(pager->windows, &claim);
    sorted_window_close(&window);
    return status;
}

static enum status take_from_windows(const struct pager *pager, struct txn *catalog,
                                     const struct frame_query *query, struct page_cursor *cursor,
                                     struct wanted_frames wanted, struct error *err)
{
    struct selection_scope now;
    TRY(selection_scope_of(catalog, query, &now, err));
    TRY(check_replacements(pager, catalog, query, now, cursor, err));
    while (wanted.count && page_cursor_has_more(cursor)) {
        if (cursor->is_counted && wanted.skip >= cursor->total - cursor->position) {
            cursor->position = cursor->total;
            break;
        }
        size_t start = wanted.places->size;
        TRY(take_some(pager, catalog, query, cursor, &wanted, err));
        TRY(bytes_status(wanted.places, err));
        if (!selection_scope_equals(now, cursor->scope))
            TRY(drop_departed(catalog, &wanted, start, err));
    }
    return STATUS_OK;
}

static enum status take_from_dataset(const struct pager *pager, struct txn *catalog,
                                     const struct frame_query *query, struct page_cursor *cursor,
                                     struct wanted_frames wanted, struct error *err)
{
    struct bytes *places = wanted.places;
    struct dataset_reader list = dataset_reader_of(catalog, query->dataset);
    size_t start = places->size;
    if (is_range_of_dataset(query))
        take_range(query, cursor, wanted);
    else
        TRY(take_from_windows(pager, catalog, query, cursor, wanted, err));
    for (size_t at = start; at < places->size; at += sizeof(struct frame_place)) {
        struct frame_place *place = (struct frame_place *)(places->data + at);
        TRY(dataset_place(&list, place->frame, place, err));
    }
    return bytes_status(places, err);
}

enum status pager_take(const struct pager *pager, struct txn *catalog,
                       const struct frame_query *query, struct page_cursor *cursor,
                       struct wanted_frames wanted, struct error *err)
{
    return query->dataset ? take_from_dataset(pager, catalog, query, cursor, wanted, err)
                          : take_from_windows(pager, catalog, query, cursor, wanted, err);
}
