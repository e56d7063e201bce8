/* The lists of frames: reads the selection and the cursor, and takes a page. */
#include "api/frames/frame_list.h"

#include "api/frames/datasets.h"
#include "api/frames/frame_items.h"
#include "api/frames/trajectories.h"
#include "api/request/context.h"
#include "api/request/page.h"
#include "api/request/query.h"

struct frame_listing {
    const struct pager *pager;
    struct frame_feed *feed;
    struct trajectory trajectory;
    struct frame_query query;
    struct page_cursor position;
};

static enum status open_listing(struct request *req, struct frame_listing **listing,
                                struct error *err)
{
    struct frame_reader *reader;
    if (!(*listing = arena_array(request_arena(req), 1, sizeof **listing)))
        return error_no_memory(err);
    (*listing)->pager = &api_of(req)->pager;
    TRY(api_frame_reader(req, &reader, err));
    return frame_feed_open(req, reader, &(*listing)->feed, err);
}

static enum status read_parameter(struct request *req, const struct parameter *parameter,
                                  struct frame_query *query, struct error *err)
{
    enum status status =
        frame_query_set(query, parameter->name, view_of(parameter->value), request_arena(req), err);
    if (status != STATUS_TOO_LARGE || strcmp(parameter->name, "where"))
        return status;
    struct error cause = *err;
    return error_set(err, status,
                     "%s; to fetch frames by their hashes, POST them to /v1/frames/batch",
                     cause.message);
}

enum status api_read_selection(struct request *req, struct frame_query *query, struct error *err)
{
    size_t count;
    const struct parameter *parameters = request_parameters(req, &count);
    query->cancel = api_cancel_check(req);
    for (size_t i = 0; i < count; i++)
        TRY(read_parameter(req, &parameters[i], query, err));
    return STATUS_OK;
}

static enum status read_query(struct request *req, struct frame_listing *listing,
                              struct view cursor, struct error *err)
{
    struct txn *catalog = listing->feed->reader->catalog;
    TRY(api_read_selection(req, &listing->query, err));
    /* The first page was checked, and a key may since have left with its trajectory. */
    if (cursor.data)
        return page_cursor_decode(cursor, &listing->query, &listing->position, err);
    TRY(frame_query_check(&listing->query, listing->pager->key_catalog, catalog, err));
    return selection_scope_of(catalog, &listing->query, &listing->position.scope, err);
}

static enum status take(struct frame_listing *listing, uint64_t skip, uint64_t count,
                        struct error *err)
{
    struct frame_feed *feed = listing->feed;
    if (!count)
        return pager_count(listing->pager, feed->reader->catalog, &listing->query,
                           &listing->position, err);
    return pager_take(listing->pager, feed->reader->catalog, &listing->query, &listing->position,
                      (struct wanted_frames){skip, count, &feed->places}, err);
}

static enum status refill(struct frame_feed *feed, struct error *err)
{
    enum { FRAMES_AT_A_TIME = 4096 };
    return take(feed->state, 0, FRAMES_AT_A_TIME, err);
}

static enum status make_cursor(const struct frame_listing *listing, struct arena *arena,
                               struct view *cursor, struct error *err)
{
    struct bytes encoded = {0};
    page_cursor_encode(&listing->position, &listing->query, &encoded);
    *cursor = (struct view){encoded.failed ? NULL : arena_copy(arena, bytes_view(&encoded)),
                            encoded.size};
    bytes_close(&encoded);
    return cursor->data ? STATUS_OK : error_no_memory(err);
}

static enum status reply_listing(struct request *req, struct frame_listing *listing,
                                 struct error *err)
{
    struct frame_form form = {.format = AS_JSON, .dataset = listing->query.dataset};
    struct page page;
    struct view next = {0};
    uint64_t offset = 0;
    TRY(frame_form_read(req, &form, err));
    TRY(page_read(req, &page, err));
    TRY(query_u64(req, "offset", INT64_MAX, &offset, err));
    TRY(read_query(req, listing, page.cursor, err));
    TRY(take(listing, offset, page.limit, err));
    if (form.format >= AS_TEXT && !request_parameter(req, "limit")) {
        listing->feed->refill = refill;
        listing->feed->state = listing;
    } else if (page.limit && page_cursor_has_more(&listing->position)) {
        TRY(make_cursor(listing, request_arena(req), &next, err));
    }
    if (form.format == AS_JSON)
        return reply_frame_items(req, &form, listing->feed, listing->position.total, next, err);
    TRY(page_add_headers(req, listing->position.total, next, err));
    return reply_frames(req, &form, listing->feed, err);
}

enum status list_frames(struct request *req, struct error *err)
{
    struct frame_listing *listing;
    TRY(open_listing(req, &listing, err));
    frame_query_begin(&listing->query, NULL);
    return reply_listing(req, listing, err);
}

enum status list_trajectory_frames(struct request *req, struct error *err)
{
    struct frame_listing *listing;
    TRY(open_listing(req, &listing, err));
    TRY(api_find_trajectory(req, listing->feed->reader->catalog, &listing->trajectory, err));
    frame_query_begin(&listing->query, &listing->trajectory);
    return reply_listing(req, listing, err);
}

enum status list_dataset_frames(struct request *req, struct error *err)
{
    struct frame_listing *listing;
    const struct dataset *dataset;
    TRY(open_listing(req, &listing, err));
    TRY(api_find_dataset(req, listing->feed->reader->catalog, request_capture(req, "dataset"),
                         &dataset, err));
    frame_query_begin_dataset(&listing->query, dataset);
    return reply_listing(req, listing, err);
}
