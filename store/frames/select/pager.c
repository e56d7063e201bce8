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
 * A page that runs past the end of a window goes round again. */
#include "store/frames/select/pager.h"

#include <assert.h>

/* Half of the memory keeps windows. The other half makes them: four at once, or one with `unique`.
 */
enum { WINDOWS_IN_ALL = 32, MOST_SHARING_PARTS = 64, LEAST_WINDOW_BYTES = 1024 };

enum status pager_open(size_t bytes, struct pager *pager, struct error *err)
{
    assert(bytes >= PAGER_LEAST_BYTES);
    *pager = (struct pager){.bytes = bytes};
    TRY(window_cache_open(bytes / 2, bytes / 2, &pager->windows, err));
    return glossary_open(&pager->glossary, err);
}

void pager_close(struct pager *pager)
{
    window_cache_close(pager->windows);
    glossary_close(pager->glossary);
    *pager = (struct pager){0};
}

/* The parts of a selection share one window's memory, so they do not push each other out. */
static struct window_limits limits_of(const struct pager *pager, const struct frame_query *query)
{
    size_t whole = pager->bytes / WINDOWS_IN_ALL;
    size_t share = whole / (query->parts < MOST_SHARING_PARTS ? query->parts : MOST_SHARING_PARTS);
    return (struct window_limits){
        share > LEAST_WINDOW_BYTES ? share : LEAST_WINDOW_BYTES,
        query->unique == UNIQUE_NONE ? 0 : pager->bytes / 2 - WINDOW_OVERHEAD * whole,
    };
}

enum status pager_count(const struct pager *pager, struct txn *catalog,
                        const struct frame_query *query, struct bookmark *bookmark,
                        struct error *err)
{
    struct window window;
    struct window_limits limits = limits_of(pager, query);
    struct scan_claim claim = {query->identity, limits.unique_bytes};
    if (bookmark->is_counted ||
        window_cache_take(pager->windows, query->identity, bookmark, &(struct window_order){0}))
        return STATUS_OK;
    if (claim.bytes)
        window_cache_claim(pager->windows, &claim);
    enum status status = window_make(catalog, query, bookmark, limits, true, &window, err);
    if (claim.bytes)
        window_cache_release(pager->windows, &claim);
    window_take(&window, bookmark, &(struct window_order){0});
    window_close(&window);
    return status;
}

/* Moves the bookmark to a new window's era, which has fewer trajectories if some have gone. The
 * others keep their order, but which of their frames are unique, or in a part, may have changed. */
static enum status adopt(const struct window *window, const struct frame_query *query,
                         struct bookmark *bookmark, struct error *err)
{
    if (bookmark->has_last && bookmark->fingerprint != window->fingerprint &&
        (query->unique != UNIQUE_NONE || query->parts > 1))
        return error_set(err, STATUS_CONFLICT,
                         "a trajectory of this selection has been replaced or deleted since the "
                         "first page, so going on could repeat frames; start again without the "
                         "cursor");
    bookmark->era = window->era;
    bookmark->position = window->start;
    return STATUS_OK;
}

static enum status take_from_new_window(const struct pager *pager, struct txn *catalog,
                                        const struct frame_query *query, struct bookmark *bookmark,
                                        struct window_order *wanted, struct error *err)
{
    struct window window;
    enum status status =
        window_make(catalog, query, bookmark, limits_of(pager, query), false, &window, err);
    if (status == STATUS_OK)
        status = adopt(&window, query, bookmark, err);
    if (status == STATUS_OK) {
        window_take(&window, bookmark, wanted);
        window_cache_keep(pager->windows, &window);
    }
    window_close(&window);
    return status;
}

static enum status take_some(const struct pager *pager, struct txn *catalog,
                             const struct frame_query *query, struct bookmark *bookmark,
                             struct window_order *wanted, struct error *err)
{
    if (window_cache_take(pager->windows, query->identity, bookmark, wanted))
        return STATUS_OK;
    struct window_limits limits = limits_of(pager, query);
    struct scan_claim claim = {query->identity,
                               WINDOW_OVERHEAD * limits.window_bytes + limits.unique_bytes};
    enum status status = STATUS_OK;
    window_cache_claim(pager->windows, &claim);
    if (!window_cache_take(pager->windows, query->identity, bookmark, wanted))
        status = take_from_new_window(pager, catalog, query, bookmark, wanted, err);
    window_cache_release(pager->windows, &claim);
    return status;
}

/* Takes the frames of unpublished trajectories out of the places from `start` on. */
static enum status drop_departed(struct txn *catalog, struct window_order *wanted, size_t start,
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

enum status pager_take(const struct pager *pager, struct txn *catalog,
                       const struct frame_query *query, struct bookmark *bookmark,
                       struct window_order wanted, struct error *err)
{
    struct era now;
    TRY(era_of(catalog, query, &now, err));
    while (wanted.count && bookmark_has_more(bookmark)) {
        if (bookmark->is_counted && wanted.skip >= bookmark->total - bookmark->position) {
            bookmark->position = bookmark->total;
            break;
        }
        size_t start = wanted.places->size;
        TRY(take_some(pager, catalog, query, bookmark, &wanted, err));
        TRY(bytes_status(wanted.places, err));
        if (!era_equals(now, bookmark->era))
            TRY(drop_departed(catalog, &wanted, start, err));
    }
    return STATUS_OK;
}
