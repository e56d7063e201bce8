/* Statistics and differences. */
#include "api/selection.h"
#include "api/tensor_page.h"
#include "api/tensors.h"
#include "server/reply.h"
#include "store/tensors/difference.h"
#include "store/tensors/stats.h"

static void write_count(struct json_writer *json, const char *key, bool known, uint64_t count)
{
    if (known)
        json_write_u64(json, key, count);
    else
        json_write_null(json, key);
}

static void write_figure(struct json_writer *json, const char *key, bool known, double figure)
{
    if (known)
        json_write_double(json, key, figure);
    else
        json_write_null(json, key);
}

static void write_stats(struct json_writer *json, bool known, const struct stats *stats)
{
    write_count(json, "count", known, stats->count);
    write_count(json, "nan", known, stats->nan);
    write_count(json, "inf", known, stats->inf);
    write_count(json, "zeros", known, stats->zeros);
    write_figure(json, "min", stats->count, stats->min);
    write_figure(json, "max", stats->count, stats->max);
    write_figure(json, "mean", stats->count, stats->mean);
    write_figure(json, "std", stats->count, stats->std);
    write_figure(json, "l2", known, stats->l2);
}

static void write_histogram(struct json_writer *json, const struct histogram *histogram)
{
    json_write_object(json, "histogram");
    json_write_array(json, "edges");
    for (size_t i = 0; i < COUNT_OF(histogram->edges); i++)
        json_write_double(json, NULL, histogram->edges[i]);
    json_write_array_end(json);
    json_write_array(json, "counts");
    for (size_t i = 0; i < COUNT_OF(histogram->counts); i++)
        json_write_u64(json, NULL, histogram->counts[i]);
    json_write_array_end(json);
    json_write_object_end(json);
}

/* Repeated rows can select many times the tensor, which no download pays for here. */
static enum status check_size(const struct tensor *tensor, const struct read_plan *plan,
                              struct error *err)
{
    enum { FREE_ELEMENTS = 1 << 28 };
    uint64_t selected = shape_elements(plan->result.shape);
    if (selected <= FREE_ELEMENTS || selected <= shape_elements(tensor->shape))
        return STATUS_OK;
    return error_set(err, STATUS_TOO_LARGE,
                     "statistics cover at most %d elements, or as many as the tensor has; repeat "
                     "fewer rows",
                     FREE_ELEMENTS);
}

enum status get_tensor_stats(struct request *req, struct error *err)
{
    struct workshop workshop = selection_workshop(req);
    struct planner planner;
    struct selector selector;
    const struct tensor *tensor;
    struct read_plan plan;
    struct stats stats;
    struct histogram histogram;

    TRY(selection_planner(req, &planner, err));
    TRY(planner_find(&planner, request_capture(req, "tensor"), &tensor, err));
    TRY(selection_of_query(req, &selector, err));
    selector.in_file_order = true;
    TRY(planner_plan_values(&planner, tensor, &selector, &plan, err));
    TRY(check_size(tensor, &plan, err));
    txn_close(planner.txn);
    TRY(stats_compute(&plan, &workshop, &stats, err));
    TRY(stats_histogram(&plan, &workshop, &stats, &histogram, err));

    struct json_writer json = {.out = reply_body(req)};
    json_write_object(&json, NULL);
    write_stats(&json, true, &stats);
    write_histogram(&json, &histogram);
    json_write_object_end(&json);
    return reply_send(req, 200, "application/json", err);
}

/* One tensor that has no statistics must not keep a client from the others'. */
static enum status write_stats_item(struct page *page, const struct tensor_pair *pair,
                                    struct error *err)
{
    struct workshop workshop = selection_workshop(page->req);
    struct stats stats = {0};
    bool real = dtype_is_real(pair->plans[HERE]->result.dtype);
    if (real)
        TRY(stats_compute(pair->plans[HERE], &workshop, &stats, err));
    write_stats(&page->json, real, &stats);
    return STATUS_OK;
}

enum status list_stats(struct request *req, struct error *err)
{
    struct planner planner;
    TRY(selection_planner(req, &planner, err));
    return tensor_page_send(req, &planner, 1, write_stats_item, err);
}

static bool same_shape(struct shape a, struct shape b)
{
    return a.rank == b.rank && !memcmp(a.dims, b.dims, a.rank * sizeof *a.dims);
}

static enum status write_difference(struct page *page, const struct tensor_pair *pair,
                                    struct error *err)
{
    const struct read_plan *here = pair->plans[HERE], *there = pair->plans[THERE];
    struct workshop workshop = selection_workshop(page->req);
    struct difference difference = {0};
    const char *status = !there ? "only_here" : !here ? "only_there" : "reshaped";
    if (here && there && same_shape(here->result.shape, there->result.shape)) {
        TRY(difference_compute(here, there, &workshop, &difference, err));
        status = difference.same ? "same" : "changed";
    } else {
        /* Nothing is read, and it is a read that shows whether a file has changed. */
        for (size_t side = 0; side < SIDES; side++)
            if (pair->plans[side])
                TRY(model_file_check(pair->plans[side]->file, err));
    }
    json_write_string(&page->json, "status", status);
    write_figure(&page->json, "max_abs", difference.measured, difference.max_abs);
    write_figure(&page->json, "rel_l2", difference.measured, difference.rel_l2);
    return STATUS_OK;
}

enum status list_differences(struct request *req, struct error *err)
{
    struct planner planners[SIDES];
    const char *other = request_parameter(req, "with");
    TRY(selection_planner(req, &planners[HERE], err));
    if (!other)
        return error_set(err, STATUS_BAD_REQUEST, "name the model to compare with: add ?with=NAME");
    planners[THERE] = planners[HERE];
    enum status status =
        registry_find_model(planners[THERE].txn, view_of(other), &planners[THERE].model, err);
    if (status == STATUS_NOT_FOUND)
        return error_set(err, status,
                         "there is no model named \"%.200s\" to compare with; GET /v1/models lists "
                         "them",
                         other);
    TRY(status);
    TRY(planner_check_index(&planners[THERE], err));
    return tensor_page_send(req, planners, SIDES, write_difference, err);
}
