/* The routes of statistics, and of differences between two models. */
#include "api/models/tensor_page.h"
#include "api/models/tensor_request.h"
#include "api/models/tensors.h"
#include "api/request/context.h"
#include "store/tensors/read/difference.h"
#include "store/tensors/read/stats.h"

static json_t *count_or_null(bool known, uint64_t count)
{
    return known ? document_u64(count) : json_null();
}

static json_t *real_or_null(bool known, double real)
{
    return known ? document_real(real) : json_null();
}

static json_t *describe_stats(bool known, const struct stats *stats)
{
    return DOCUMENT_OBJECT(
        {"count", count_or_null(known, stats->count)}, {"nan", count_or_null(known, stats->nan)},
        {"inf", count_or_null(known, stats->inf)}, {"zeros", count_or_null(known, stats->zeros)},
        {"min", real_or_null(stats->count, stats->min)},
        {"max", real_or_null(stats->count, stats->max)},
        {"mean", real_or_null(stats->count, stats->mean)},
        {"std", real_or_null(stats->count, stats->std)}, {"l2", real_or_null(known, stats->l2)});
}

static json_t *describe_histogram(const struct histogram *histogram)
{
    json_t *edges = json_array(), *counts = json_array();
    for (size_t i = 0; i < COUNT_OF(histogram->edges); i++)
        edges = document_append(edges, document_real(histogram->edges[i]));
    for (size_t i = 0; i < COUNT_OF(histogram->counts); i++)
        counts = document_append(counts, document_u64(histogram->counts[i]));
    return json_pack("{s:o, s:o}", "edges", edges, "counts", counts);
}

/* Repeated rows can select many times the tensor, which no download pays for here. */
static enum status check_size(const struct read_plan *plan, struct error *err)
{
    enum { FREE_ELEMENTS = 1 << 28 };
    uint64_t selected = shape_elements(plan->result.shape);
    if (selected <= FREE_ELEMENTS || selected <= shape_elements(plan->source->shape))
        return STATUS_OK;
    return error_set(err, STATUS_TOO_LARGE,
                     "statistics cover at most %d elements, or as many as the tensor has; repeat "
                     "fewer rows",
                     FREE_ELEMENTS);
}

enum status get_tensor_stats(struct request *req, struct error *err)
{
    struct read_context context = tensor_request_read_context(req);
    struct read_planner planner;
    struct selector selector;
    const struct tensor *tensor;
    struct read_plan plan;
    struct stats stats;
    struct histogram histogram;

    TRY(tensor_request_planner(req, &planner, err));
    TRY(read_planner_find(&planner, request_capture(req, "tensor"), &tensor, err));
    TRY(tensor_request_selector(req, &selector, err));
    selector.in_file_order = true;
    TRY(read_planner_plan_values(&planner, tensor, &selector, &plan, err));
    TRY(check_size(&plan, err));
    txn_close(planner.txn);
    TRY(stats_compute(&plan, &context, &stats, err));
    TRY(stats_histogram(&plan, &context, &stats, &histogram, err));

    json_t *reply =
        document_set(describe_stats(true, &stats), "histogram", describe_histogram(&histogram));
    if (plan.is_unscaled)
        reply = document_set(reply, "unscaled", json_true());
    return api_reply(req, 200, reply, err);
}

/* One tensor that has no statistics must not keep a client from the others'. */
static enum status stats_of_pair(struct request *req, const struct tensor_pair *pair,
                                 json_t **members, struct error *err)
{
    struct read_context context = tensor_request_read_context(req);
    struct stats stats = {0};
    bool real = dtype_is_real(pair->plans[HERE]->result.dtype);
    if (real)
        TRY(stats_compute(pair->plans[HERE], &context, &stats, err));
    *members = describe_stats(real, &stats);
    return STATUS_OK;
}

enum status list_stats(struct request *req, struct error *err)
{
    struct read_planner planner;
    TRY(tensor_request_planner(req, &planner, err));
    return tensor_page_send(req, &planner, 1, stats_of_pair, err);
}

static bool same_shape(struct shape a, struct shape b)
{
    return a.rank == b.rank && !memcmp(a.dims, b.dims, a.rank * sizeof *a.dims);
}

static enum status difference_of_pair(struct request *req, const struct tensor_pair *pair,
                                      json_t **members, struct error *err)
{
    const struct read_plan *here = pair->plans[HERE], *there = pair->plans[THERE];
    struct read_context context = tensor_request_read_context(req);
    struct difference difference = {0};
    const char *status = !there ? "only_here" : !here ? "only_there" : "reshaped";
    if (here && there && same_shape(here->result.shape, there->result.shape)) {
        TRY(difference_compute(here, there, &context, &difference, err));
        status = difference.same ? "same" : "changed";
    } else {
        /* Nothing is read, and it is a read that shows whether a file has changed. */
        for (size_t side = 0; side < SIDES; side++)
            if (pair->plans[side])
                TRY(model_file_check(pair->plans[side]->file, err));
    }
    *members = DOCUMENT_OBJECT({"status", json_string(status)},
                               {"max_abs", real_or_null(difference.measured, difference.max_abs)},
                               {"rel_l2", real_or_null(difference.measured, difference.rel_l2)});
    return STATUS_OK;
}

enum status list_differences(struct request *req, struct error *err)
{
    struct read_planner planners[SIDES];
    const char *other = request_parameter(req, "with");
    if (other)
        TRY(api_refresh_upload(req, view_of(other), err));
    TRY(tensor_request_planner(req, &planners[HERE], err));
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
    TRY(read_planner_check_index(&planners[THERE], api_of(req)->files, NULL, err));
    return tensor_page_send(req, planners, SIDES, difference_of_pair, err);
}
