/* One level of a model's names, so that a client can show a tree without reading all of it. */
#include "api/models.h"
#include "api/page.h"
#include "api/query.h"
#include "api/tensors.h"

/* Neighbours in byte order whose names go on alike up to a separator. */
struct branch {
    struct tensor first;
    uint64_t dims[MAX_RANK];
    size_t shared; /* the bytes that all its names start with, up to a separator; 0 for a leaf */
    uint64_t tensors;
    uint64_t bytes;
};

struct level {
    struct page page;
    struct view prefix;
    uint64_t passed; /* the branches of earlier pages, which is what a cursor holds */
    uint64_t total;
    struct branch branch;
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

static enum status end_branch(struct level *level, struct error *err)
{
    const struct branch *branch = &level->branch;
    struct json_writer *json = &level->page.json;
    if (!branch->tensors)
        return STATUS_OK;
    uint64_t index = level->total++;
    if (index < level->passed || index - level->passed >= level->page.limit)
        return STATUS_OK;
    if (branch->tensors == 1)
        return write_tensor_item(&level->page, &branch->first, &level->scratch, err);
    json_write_object(json, NULL);
    json_write_view(json, "prefix", (struct view){branch->first.name.data, branch->shared});
    json_write_u64(json, "tensors", branch->tensors);
    json_write_u64(json, "bytes", branch->bytes);
    json_write_object_end(json);
    return STATUS_OK;
}

static enum status add_tensor(struct level *level, const struct tensor *tensor, struct error *err)
{
    struct branch *branch = &level->branch;
    size_t shared = branch->tensors ? shared_size(branch->first.name, tensor->name) : 0;
    if (shared <= level->prefix.size) {
        TRY(end_branch(level, err));
        branch->first = *tensor;
        memcpy(branch->dims, tensor->shape.dims, tensor->shape.rank * sizeof *branch->dims);
        branch->first.shape.dims = branch->dims;
        branch->tensors = branch->bytes = 0;
    }
    branch->shared = shared;
    branch->tensors++;
    branch->bytes += tensor->bytes;
    return STATUS_OK;
}

static enum status write_level(struct level *level, struct tensor_walk *walk, struct error *err)
{
    enum status status = STATUS_OK;
    while (status == STATUS_OK && tensor_walk_next(walk)) {
        struct view name = walk->tensor.name;
        if (!view_starts_with(name, level->prefix)) {
            if (view_compare(name, level->prefix) > 0)
                break;
        } else if (query_matches(level->page.req, name)) {
            status = add_tensor(level, &walk->tensor, err);
        }
    }
    if (status == STATUS_OK)
        status = end_branch(level, err);
    arena_close(&level->scratch);
    return tensor_walk_finish(walk, status, err);
}

enum status list_tensor_level(struct request *req, struct error *err)
{
    struct txn *txn;
    struct model model;
    struct tensor_walk walk;
    struct level level = {.prefix = view_of(request_parameter(req, "under"))};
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
