/* Walks the names of one or two models in step, plans a page of reads, and then computes its
 * items with no transaction open. */
#include "api/models/tensor_page.h"

#include "api/request/query.h"
#include "api/request/urls.h"

enum { NAMES_BETWEEN_CHECKS = 1024 };

/* No name in UTF-8 sorts after it. */
static const struct view PAST_THE_END = {"\xFF", 1};

/* A cursor is this, and then each side's position. Only the first page has to count. */
struct pair_cursor {
    uint64_t question; /* a hash of the path and the parameters that choose the items */
    uint64_t versions;
    uint64_t total;
};

struct pair_listing {
    struct page page;
    struct read_planner *planners;
    size_t sides;
    enum scale_choice scale;
    struct pair_cursor head;
    struct tensor_walk walks[SIDES];
    bool more[SIDES];
    struct pair_link {
        struct tensor_pair pair;
        struct pair_link *next;
    } * first;
    struct bytes next;
};

static struct pair_cursor cursor_head_of(const struct pair_listing *listing)
{
    size_t count;
    const struct request *req = listing->page.req;
    const struct parameter *parameters = request_parameters(req, &count);
    struct pair_cursor head = {hash_64(request_capture(req, "model"), listing->sides)};
    for (size_t i = 0; i < count; i++)
        if (!strcmp(parameters[i].name, "match") || !strcmp(parameters[i].name, "with") ||
            !strcmp(parameters[i].name, "scale"))
            head.question = hash_64(view_of(parameters[i].value), head.question);
    for (size_t side = 0; side < listing->sides; side++)
        head.versions = hash_64(hash_view(&listing->planners[side].model.version), head.versions);
    return head;
}

static enum status read_cursor(struct pair_listing *listing, struct view *positions,
                               struct error *err)
{
    struct reader cursor = {listing->page.cursor};
    struct pair_cursor expected = listing->head = cursor_head_of(listing);
    if (!listing->page.cursor.data)
        return STATUS_OK;
    reader_copy(&cursor, &listing->head, sizeof listing->head);
    for (size_t side = 0; side < listing->sides; side++)
        positions[side] = reader_string(&cursor);
    if (cursor.failed || listing->head.question != expected.question)
        return error_set(err, STATUS_BAD_REQUEST, "the cursor belongs to another list");
    if (listing->head.versions != expected.versions)
        return error_set(err, STATUS_CONFLICT,
                         "a model has changed since the first page; start again without a cursor");
    return STATUS_OK;
}

/* Which sides stand at the least name. */
static struct view least_name(const struct pair_listing *listing, bool at[SIDES])
{
    const struct tensor_walk *walks = listing->walks;
    int order;
    if (!listing->more[THERE])
        order = -1;
    else if (!listing->more[HERE])
        order = 1;
    else
        order = view_compare(walks[HERE].tensor.name, walks[THERE].tensor.name);
    at[HERE] = order <= 0;
    at[THERE] = order >= 0;
    return walks[at[HERE] ? HERE : THERE].tensor.name;
}

static enum status plan_pair(struct pair_listing *listing, const bool at[SIDES],
                             struct pair_link ***end, struct error *err)
{
    struct arena *arena = request_arena(listing->page.req);
    struct pair_link *link = arena_array(arena, 1, sizeof *link);
    if (!link)
        return error_no_memory(err);
    /* The order of the elements is free, as long as both sides have the same. */
    const struct tensor_walk *walks = listing->walks;
    struct selector whole = {.scale = listing->scale, .in_file_order = true};
    if (at[HERE] && at[THERE])
        whole.in_file_order = listing->scale != SCALE_APPLY &&
                              walks[HERE].tensor.fortran_order == walks[THERE].tensor.fortran_order;
    for (size_t side = 0; side < SIDES; side++) {
        const struct tensor *tensor;
        if (!at[side])
            continue;
        struct read_planner *planner = &listing->planners[side];
        struct read_plan *plan = link->pair.plans[side] = arena_alloc(arena, sizeof *plan);
        if (!plan)
            return error_no_memory(err);
        TRY(read_planner_keep(planner, &listing->walks[side].tensor, &tensor, err));
        if (read_planner_plan_values(planner, tensor, &whole, plan, err) != STATUS_OK)
            return error_context(err, "\"%.*s\"", VIEW_ARGS(tensor->name));
        link->pair.name = tensor->name;
    }
    **end = link;
    *end = &link->next;
    return STATUS_OK;
}

/* Its total is filled in once it is known. */
static void mark_next_page(struct pair_listing *listing)
{
    bytes_put(&listing->next, &listing->head, sizeof listing->head);
    for (size_t side = 0; side < listing->sides; side++)
        bytes_put_string(&listing->next,
                         listing->more[side] ? listing->walks[side].position : PAST_THE_END);
}

static enum status walk_names(struct pair_listing *listing, struct error *err)
{
    struct page *page = &listing->page;
    struct pair_link **end = &listing->first;
    bool counting = !page->cursor.data, at[SIDES];
    uint64_t found = 0;
    for (uint64_t seen = 1; listing->more[HERE] || listing->more[THERE]; seen++) {
        bool matches = query_matches(page->req, least_name(listing, at));
        if (matches && found < page->limit)
            TRY(plan_pair(listing, at, &end, err));
        if (matches && found++ == page->limit)
            mark_next_page(listing);
        if (found > page->limit && !counting)
            break;
        for (size_t side = 0; side < SIDES; side++)
            if (at[side])
                listing->more[side] = tensor_walk_next(&listing->walks[side]);
        if (seen % NAMES_BETWEEN_CHECKS == 0)
            TRY(request_may_continue(page->req, err));
    }
    if (counting)
        listing->head.total = found;
    if (listing->next.size)
        memcpy(listing->next.data, &listing->head, sizeof listing->head);
    return bytes_status(&listing->next, err);
}

static enum status plan_page(struct pair_listing *listing, struct error *err)
{
    struct view positions[SIDES] = {0};
    TRY(read_cursor(listing, positions, err));
    for (size_t side = 0; side < listing->sides; side++) {
        struct read_planner *planner = &listing->planners[side];
        tensor_walk_begin(&listing->walks[side], planner->txn, &planner->model, positions[side]);
        listing->more[side] = tensor_walk_next(&listing->walks[side]);
    }
    enum status status = walk_names(listing, err);
    for (size_t side = 0; side < listing->sides; side++)
        status = tensor_walk_finish(&listing->walks[side], status, err);
    txn_close(listing->planners->txn);
    return status;
}

static enum status write_item(struct page *page, const struct tensor_pair *pair, pair_item_fn *item,
                              struct arena *scratch, struct error *err)
{
    struct view model = pair->plans[HERE] ? request_capture(page->req, "model")
                                          : view_of(request_parameter(page->req, "with"));
    arena_reset(scratch);
    const char *url = url_of_tensor(scratch, model, pair->name);
    json_t *members;
    TRY(item(page->req, pair, &members, err));
    json_t *whole = document_join(json_pack("{s:o}", "name", document_string(pair->name)), members);
    for (size_t side = 0; side < SIDES; side++)
        if (pair->plans[side] && pair->plans[side]->is_unscaled)
            whole = document_set(whole, "unscaled", json_true());
    page_add(page, document_set(whole, "url", json_string(url)));
    return STATUS_OK;
}

enum status tensor_page_send(struct request *req, struct read_planner *planners, size_t count,
                             pair_item_fn *item, struct error *err)
{
    struct pair_listing listing = {.planners = planners, .sides = count};
    struct arena scratch = {0};
    for (size_t side = 0; side < count; side++)
        TRY(query_check_globs(req, planners[side].model.tensors, err));
    TRY(selector_parse_scale(request_parameter(req, "scale"), &listing.scale, err));
    TRY(page_begin(req, &listing.page, err));
    enum status status = plan_page(&listing, err);
    for (struct pair_link *link = listing.first; link && status == STATUS_OK; link = link->next)
        status = write_item(&listing.page, &link->pair, item, &scratch, err);
    if (status == STATUS_OK)
        status = page_send(&listing.page, listing.head.total, bytes_view(&listing.next), err);
    arena_close(&scratch);
    bytes_close(&listing.next);
    return status;
}
