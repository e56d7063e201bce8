/* The routes that list, describe and delete models. */
#include "api/models/models.h"

#include "api/request/context.h"
#include "api/request/page.h"
#include "api/request/urls.h"
#include "server/reply.h"
#include "store/core/disk_reserve.h"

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

static json_t *summarize(struct request *req, struct view name, const struct model *model)
{
    char version[HASH_HEX_SIZE];
    hash_to_hex(model->version, version);
    return DOCUMENT_OBJECT({"name", document_string(name)}, {"version", json_string(version)},
                           {"tensors", document_u64(model->tensors)},
                           {"bytes", document_u64(model->bytes)},
                           {"url", json_string(url_of_model(request_arena(req), name))});
}

static enum status write_item(struct page *page, struct view name, struct view record,
                              struct error *err)
{
    struct model model;
    TRY(registry_decode_model(record, &model, err));
    page_add(page, summarize(page->req, name, &model));
    return STATUS_OK;
}

enum status list_models(struct request *req, struct error *err)
{
    struct txn *txn;
    TRY(api_snapshot(req, &txn, err));
    return page_of_names(req, txn, TABLE_MODELS, write_item, err);
}

static enum status write_files(struct request *req, struct txn *txn, const struct model *model,
                               struct error *err)
{
    for (uint32_t i = 0; i < model->files; i++) {
        struct model_file file;
        TRY(registry_file(txn, model, i, request_arena(req), &file, err));
        document_put_item(reply_body(req),
                          json_pack("{s:o, s:o}", "path", document_text(file.relative), "bytes",
                                    document_u64(file.stamp.size)));
    }
    return STATUS_OK;
}

static json_t *describe_details(const struct model_details *details)
{
    json_t *parameters = json_object();
    for (unsigned i = 0; i < DTYPE_COUNT; i++)
        if (details->elements[i])
            parameters = document_set(parameters, dtype_numbered(i)->name,
                                      document_u64(details->elements[i]));
    return json_pack("{s:o, s:o}", "parameters", parameters, "metadata",
                     document_verbatim(details->metadata));
}

enum status reply_model(struct request *req, unsigned code, struct error *err)
{
    struct txn *txn;
    struct model model;
    struct model_details details;
    TRY(api_find_model(req, &txn, &model, err));
    TRY(registry_details(txn, &model, &details, err));
    TRY(request_reserve(req, 2 * details.metadata.size, err)); /* for its way into the document */
    document_begin_list(reply_body(req), summarize(req, request_capture(req, "model"), &model),
                        "files");
    TRY(write_files(req, txn, &model, err));
    document_end_list(reply_body(req), describe_details(&details));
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
    TRY(api_check_if_match(req, status == STATUS_OK ? &model.version : NULL, err));
    return registry_remove(txn, request_capture(req, "model").data, err);
}

enum status delete_model(struct request *req, struct error *err)
{
    const struct store *store = api_of(req)->store;
    TRY(disk_reserve_write(store, store->catalog, remove_named, req, err));
    upload_collect(store);
    return reply_send(req, 204, NULL, err);
}
