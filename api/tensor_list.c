#include "api/models.h"
#include "api/page.h"
#include "api/query.h"
#include "api/tensors.h"
#include "api/urls.h"
#include "server/reply.h"

/* A cursor is this, and then a position. Only the first page has to count the matches. */
struct tally {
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
                               struct tally *tally, struct view *position, struct error *err)
{
    struct reader cursor = {page->cursor};
    uint64_t question = hash_question(page->req, model);
    reader_copy(&cursor, tally, sizeof *tally);
    *position = cursor.rest;
    if (page->cursor.data && cursor.failed)
        return error_set(err, STATUS_BAD_REQUEST, "the cursor belongs to another list");
    if (page->cursor.data && tally->question == question)
        return STATUS_OK;
    tally->question = question;
    return count_matches(page->req, txn, model, &tally->total, err);
}

enum status write_tensor_item(struct page *page, const struct tensor *tensor, struct arena *scratch,
                              struct error *err)
{
    struct json_writer *json = &page->json;
    arena_reset(scratch);
    const char *url = url_of_tensor(scratch, request_capture(page->req, "model"), tensor->name);
    json_write_object(json, NULL);
    json_write_view(json, "name", tensor->name);
    json_write_string(json, "dtype", tensor->dtype->name);
    shape_write(json, "shape", tensor->shape);
    json_write_u64(json, "numel", shape_elements(tensor->shape));
    json_write_u64(json, "bytes", tensor->bytes);
    json_write_u64(json, "file", tensor->file);
    json_write_u64(json, "start", tensor->start);
    json_write_u64(json, "end", tensor->start + tensor->bytes);
    json_write_string(json, "url", url);
    json_write_object_end(json);
    return url ? STATUS_OK : error_no_memory(err);
}

/* Leaves `next` alone on the last page. */
static enum status write_items(struct page *page, struct tensor_walk *walk, struct view *next,
                               struct error *err)
{
    struct arena scratch = {0};
    enum status status = STATUS_OK;
    for (uint64_t written = 0; status == STATUS_OK && !next->data && tensor_walk_next(walk);) {
        if (!query_matches(page->req, walk->tensor.name))
            continue;
        if (written++ < page->limit)
            status = write_tensor_item(page, &walk->tensor, &scratch, err);
        else
            *next = walk->position;
    }
    arena_close(&scratch);
    return tensor_walk_finish(walk, status, err);
}

enum status list_tensors(struct request *req, struct error *err)
{
    struct txn *txn;
    struct model model;
    struct page page;
    struct tensor_walk walk;
    struct view position, next = {0};
    struct {
        struct tally tally;
        char position[DB_MAX_KEY];
    } cursor;

    if (request_parameter(req, "under"))
        return list_tensor_level(req, err);
    TRY(api_find_model(req, &txn, &model, err));
    TRY(query_check_globs(req, model.tensors, err));
    TRY(page_begin(req, &page, err));
    TRY(read_cursor(&page, txn, &model, &cursor.tally, &position, err));
    tensor_walk_begin(&walk, txn, &model, position);
    TRY(write_items(&page, &walk, &next, err));
    if (next.data) {
        memcpy(cursor.position, next.data, next.size);
        next = (struct view){(const char *)&cursor, sizeof cursor.tally + next.size};
    }
    txn_close(txn);
    return page_send(&page, cursor.tally.total, next, err);
}
