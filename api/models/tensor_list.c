/* GET /v1/models/{model}/tensors: all of a model's tensors, or with `under=` one level of the tree
 * of their names, so that a client can show the tree without reading all of it. */
#include "api/models/models.h"
#include "api/models/tensors.h"
#include "api/request/page.h"
#include "api/request/query.h"
#include "api/request/urls.h"

static json_t *strides_of(const struct tensor *tensor)
{
    json_t *strides = json_array();
    for (size_t axis = 0; axis < tensor->shape.rank; axis++)
        strides = document_append(strides, document_u64(tensor_stride(tensor, axis)));
    return strides;
}

/* An item of either list. It resets `scratch`. */
static void add_tensor_item(struct page *page, const struct tensor *tensor, struct arena *scratch)
{
    arena_reset(scratch);
    const char *url = url_of_tensor(scratch, request_capture(page->req, "model"), tensor->name);
    json_t *shape = json_array();
    for (size_t axis = 0; axis < tensor->shape.rank; axis++)
        shape = document_append(shape, document_u64(tensor->shape.dims[axis]));
    json_t *item = DOCUMENT_OBJECT(
        {"name", document_string(tensor->name)}, {"dtype", json_string(tensor->dtype->name)},
        {"shape", shape}, {"numel", document_u64(shape_elements(tensor->shape))},
        {"bytes", document_u64(tensor->bytes)}, {"file", document_u64(tensor->file)},
        {"start", document_u64(tensor->start)}, {"end", document_u64(tensor_end(tensor))},
        {"url", json_string(url)});
    if (!tensor_is_in_c_order(tensor))
        item = document_set(item, "strides", strides_of(tensor));
    page_add(page, item);
}

/* A cursor is this, and then a position. Only the first page has to count the matches. */
struct tensor_list_cursor {
    uint64_t question; /* a hash of the model's version and the globs */
    uint64_t total;
};

static uint64_t hash_question(const struct request *req, const struct model *model)
{
    size_t count;
    const struct parameter *parameters = request_parameters(req, &count);
    uint64_t hash = hash_64(hash_view(&model->version), 0);
    for (size_t i = 0; i < count; i++)
        if (!strcmp(parameters[i].name, "match"))
            hash = hash_64(view_of(parameters[i].value), hash);
    return hash;
}

static enum status count_matches(const struct request *req, struct txn *txn,
                                 const struct model *model, uint64_t *total, struct error *err)
{
    struct tensor_walk walk;
    *total = model->tensors;
    if (!request_parameter(req, "match"))
        return STATUS_OK;
    tensor_walk_begin(&walk, txn, model, (struct view){0});
    for (*total = 0; tensor_walk_next(&walk);)
        *total += query_matches(req, walk.tensor.name);
    return tensor_walk_finish(&walk, STATUS_OK, err);
}

static enum status read_cursor(const struct page *page, struct txn *txn, const struct model *model,
                               struct tensor_list_cursor *head, struct view *position,
                               struct error *err)
{
    struct reader cursor = {page->cursor};
    uint64_t question = hash_question(page->req, model);
    reader_copy(&cursor, head, sizeof *head);
    *position = cursor.rest;
    if (page->cursor.data && cursor.failed)
        return error_set(err, STATUS_BAD_REQUEST, "the cursor belongs to another list");
    if (page->cursor.data && head->question == question)
        return STATUS_OK;
    head->question = question;
    return count_matches(page->req, txn, model, &head->total, err);
}

/* Leaves `next` alone on the last page. */
static enum status write_items(struct page *page, struct tensor_walk *walk, struct view *next,
                               struct error *err)
{
    struct arena scratch = {0};
    for (uint64_t written = 0; !next->data && tensor_walk_next(walk);) {
        if (!query_matches(page->req, walk->tensor.name))
            continue;
        if (written++ < page->limit)
            add_tensor_item(page, &walk->tensor, &scratch);
        else
            *next = walk->position;
    }
    arena_close(&scratch);
    return tensor_walk_finish(walk, STATUS_OK, err);
}

static enum status list_all(struct request *req, struct error *err)
{
    struct txn *txn;
    struct model model;
    struct page page;
    struct tensor_walk walk;
    struct view position, next = {0};
    struct {
        struct tensor_list_cursor head;
        char position[DB_MAX_KEY];
    } cursor;

    TRY(api_find_model(req, &txn, &model, err));
    TRY(query_check_globs(req, model.tensors, err));
    TRY(page_begin(req, &page, err));
    TRY(read_cursor(&page, txn, &model, &cursor.head, &position, err));
    tensor_walk_begin(&walk, txn, &model, position);
    TRY(write_items(&page, &walk, &next, err));
    if (next.data) {
        memcpy(cursor.position, next.data, next.size);
        next = (struct view){(const char *)&cursor, sizeof cursor.head + next.size};
    }
    txn_close(txn);
    return page_send(&page, cursor.head.total, next, err);
}

/* Neighbours in byte order whose names go on alike up to a separator. */
struct name_branch {
    struct tensor first;
    struct shape_room room;
    size_t shared; /* the bytes that all its names start with, up to a separator; 0 for a leaf */
    uint64_t tensors;
    uint64_t bytes;
};

struct name_level {
    struct page page;
    struct view prefix;
    uint64_t passed; /* the branches of earlier pages, which is what a cursor holds */
    uint64_t total;
    struct name_branch branch;
    struct arena scratch;
};

static bool is_separator(char c)
{
    return c == '.' || c == '/';
}

/* The length of what two names start with, up to its last separator. */
static size_t shared_size(struct view a, struct view b)
{
    size_t shared = 0;
    for (size_t i = 0; i < a.size && i < b.size && a.data[i] == b.data[i]; i++)
        shared = is_separator(a.data[i]) ? i + 1 : shared;
    return shared;
}

static void end_branch(struct name_level *level)
{
    const struct name_branch *branch = &level->branch;
    if (!branch->tensors)
        return;
    uint64_t index = level->total++;
    if (index < level->passed || index - level->passed >= level->page.limit)
        return;
    struct view prefix = {branch->first.name.data, branch->shared};
    if (branch->tensors == 1)
        add_tensor_item(&level->page, &branch->first, &level->scratch);
    else
        page_add(&level->page, DOCUMENT_OBJECT({"prefix", document_string(prefix)},
                                               {"tensors", document_u64(branch->tensors)},
                                               {"bytes", document_u64(branch->bytes)}));
}

static void add_to_level(struct name_level *level, const struct tensor *tensor)
{
    struct name_branch *branch = &level->branch;
    size_t shared = branch->tensors ? shared_size(branch->first.name, tensor->name) : 0;
    if (shared <= level->prefix.size) {
        end_branch(level);
        branch->first = *tensor;
        size_t size = tensor->shape.rank * sizeof(uint64_t);
        branch->first.shape.dims = memcpy(branch->room.dims, tensor->shape.dims, size);
        if (tensor->strides)
            branch->first.strides = memcpy(branch->room.strides, tensor->strides, size);
        branch->tensors = branch->bytes = 0;
    }
    branch->shared = shared;
    branch->tensors++;
    branch->bytes += tensor->bytes;
}

static enum status write_level(struct name_level *level, struct tensor_walk *walk,
                               struct error *err)
{
    while (tensor_walk_next(walk)) {
        struct view name = walk->tensor.name;
        if (!view_starts_with(name, level->prefix)) {
            if (view_compare(name, level->prefix) > 0)
                break;
        } else if (query_matches(level->page.req, name)) {
            add_to_level(level, &walk->tensor);
        }
    }
    end_branch(level);
    arena_close(&level->scratch);
    return tensor_walk_finish(walk, STATUS_OK, err);
}

static enum status list_level(struct request *req, struct error *err)
{
    struct txn *txn;
    struct model model;
    struct tensor_walk walk;
    struct name_level level = {.prefix = view_of(request_parameter(req, "under"))};
    const struct view *cursor = &level.page.cursor;

    TRY(api_find_model(req, &txn, &model, err));
    TRY(query_check_globs(req, model.tensors, err));
    TRY(page_begin(req, &level.page, err));
    if (cursor->data && cursor->size != sizeof level.passed)
        return error_set(err, STATUS_BAD_REQUEST, "the cursor belongs to another list");
    if (cursor->data)
        memcpy(&level.passed, cursor->data, sizeof level.passed);
    tensor_walk_begin(&walk, txn, &model, (struct view){0});
    TRY(write_level(&level, &walk, err));
    txn_close(txn);
    uint64_t passed = level.passed + level.page.limit;
    struct view next = {passed < level.total ? (const char *)&passed : NULL, sizeof passed};
    return page_send(&level.page, level.total, next, err);
}

enum status list_tensors(struct request *req, struct error *err)
{
    return request_parameter(req, "under") ? list_level(req, err) : list_all(req, err);
}
