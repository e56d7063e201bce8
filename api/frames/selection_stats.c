/* GET .../frames/stats: reads the selection and the choice of keys, and sends the figures. */
#include "api/frames/selection_stats.h"

#include "api/frames/datasets.h"
#include "api/frames/frame_list.h"
#include "api/frames/trajectories.h"
#include "api/request/context.h"
#include "api/request/page.h"
#include "api/request/query.h"
#include "server/reply.h"
#include "store/frames/select/frame_stats.h"

/* The query borrows `trajectory`. */
static enum status begin_query(struct request *req, struct txn *catalog,
                               struct trajectory *trajectory, struct frame_query *query,
                               struct error *err)
{
    const struct dataset *dataset;
    if (request_has_capture(req, "dataset")) {
        TRY(api_find_dataset(req, catalog, request_capture(req, "dataset"), &dataset, err));
        frame_query_begin_dataset(query, dataset);
    } else if (request_has_capture(req, "trajectory")) {
        TRY(api_find_trajectory(req, catalog, trajectory, err));
        frame_query_begin(query, trajectory);
    } else {
        frame_query_begin(query, NULL);
    }
    return STATUS_OK;
}

enum status get_frame_stats(struct request *req, struct error *err)
{
    const struct pager *pager = &api_of(req)->pager;
    struct txn *catalog;
    struct trajectory trajectory;
    struct frame_query query;
    struct stats_choice choice;
    struct view encoded = {0};
    struct page_cursor cursor = {0};
    TRY(page_read_cursor(req, &encoded, err));
    struct stats_extent extent = {UINT64_MAX, encoded.data ? &cursor : NULL};
    TRY(query_u64(req, "limit", INT64_MAX, &extent.limit, err));
    TRY(api_snapshot(req, &catalog, err));
    TRY(begin_query(req, catalog, &trajectory, &query, err));
    TRY(api_read_selection(req, &query, err));
    TRY(encoded.data ? page_cursor_decode(encoded, &query, &cursor, err)
                     : frame_query_check(&query, pager->key_catalog, catalog, err));
    struct key_catalog keys = key_catalog_within(pager->key_catalog, query.dataset);
    TRY(stats_choice_parse(request_parameter(req, "keys"), request_parameter(req, "by"), &keys,
                           catalog, request_arena(req), &choice, err));
    TRY(frame_stats_write(pager, catalog, &query, extent, &choice, reply_body(req), err));
    return reply_send(req, 200, "application/json", err);
}
