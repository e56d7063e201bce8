#include "api/models.h"

#include "api/context.h"
#include "api/page.h"
#include "api/urls.h"
#include "server/reply.h"
#include "store/reserve.h"

static enum status find_named(struct request *req, struct txn *txn, struct model *model,
                              struct error *err)
{
    struct view name = request_capture(req, "model");
    enum status status = registry_find_model(txn, name, model, err);
    if (status == STATUS_NOT_FOUND)
        return error_set(err, status, "there is no model named \"%.*s\"; GET /v1/models lists them",
                         VIEW_ARGS(name));
    return status;
}

enum status api_find_model(struct request *req, struct txn **txn, struct model *model,
                           struct error *err)
{
    TRY(api_snapshot(req, txn, err));
    TRY(find_named(req, *txn, model, err));
    return api_check_version(req, model->version, err);
}

static enum status write_summary(struct request *req, struct json_writer *json, struct view name,
                                 const struct model *model, struct error *err)
{
    char version[HASH_HEX_SIZE];
    const char *url = url_of_model(request_arena(req), name);
    hash_to_hex(model->version, version);
    json_write_view(json, "name", name);
    json_write_string(json, "version", version);
    json_write_u64(json, "tensors", model->tensors);
    json_write_u64(json, "bytes", model->bytes);
    json_write_string(json, "url", url);
    return url ? STATUS_OK : error_no_memory(err);
}

static enum status write_item(struct page *page, struct view name, struct view record,
                              struct error *err)
{
    struct model model;
    TRY(registry_decode_model(record, &model, err));
    json_write_object(&page->json, NULL);
    TRY(write_summary(page->req, &page->json, name, &model, err));
    json_write_object_end(&page->json);
    return STATUS_OK;
}

enum status list_models(struct request *req, struct error *err)
{
    struct txn *txn;
    TRY(api_snapshot(req, &txn, err));
    return page_of_names(req, txn, TABLE_MODELS, write_item, err);
}

static enum status write_files(struct request *req, struct json_writer *json, struct txn *txn,
                               const struct model *model, struct error *err)
{
    json_write_array(json, "files");
    for (uint32_t i = 0; i < model->files; i++) {
        struct model_file file;
        TRY(registry_file(txn, model, i, request_arena(req), &file, err));
        json_write_object(json, NULL);
        json_write_string(json, "path", file.relative);
        json_write_u64(json, "bytes", file.stamp.size);
        json_write_object_end(json);
    }
    json_write_array_end(json);
    return STATUS_OK;
}

static enum status write_details(struct json_writer *json, struct txn *txn,
                                 const struct model *model, struct error *err)
{
    struct model_details details;
    TRY(registry_details(txn, model, &details, err));
    json_write_object(json, "parameters");
    for (unsigned i = 0; i < DTYPE_COUNT; i++)
        if (details.elements[i])
            json_write_u64(json, dtype_numbered(i)->name, details.elements[i]);
    json_write_object_end(json);
    json_write_raw(json, "metadata", details.metadata);
    return STATUS_OK;
}

enum status reply_model(struct request *req, unsigned code, struct error *err)
{
    struct txn *txn;
    struct model model;
    struct json_writer json = {.out = reply_body(req)};
    TRY(api_find_model(req, &txn, &model, err));
    json_write_object(&json, NULL);
    TRY(write_summary(req, &json, request_capture(req, "model"), &model, err));
    TRY(write_files(req, &json, txn, &model, err));
    TRY(write_details(&json, txn, &model, err));
    json_write_object_end(&json);
    txn_close(txn);
    return reply_send(req, code, "application/json", err);
}

enum status get_model(struct request *req, struct error *err)
{
    return reply_model(req, 200, err);
}

static enum status remove_named(struct txn *txn, void *req, struct error *err)
{
    struct model model;
    /* By its whole name first, which may hold a NUL. A damaged model can still be deleted. */
    enum status status = find_named(req, txn, &model, err);
    if (status != STATUS_OK && status != STATUS_DAMAGED)
        return status;
    return model_remove(txn, request_capture(req, "model").data, err);
}

enum status delete_model(struct request *req, struct error *err)
{
    const struct store *store = api_of(req)->store;
    TRY(reserve_write(store, store->catalog, remove_named, req, err));
    upload_collect(store);
    return reply_send(req, 204, NULL, err);
}
