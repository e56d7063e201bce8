/* The routes that list, describe and delete datasets. dataset_freeze.c makes them. */
#include "api/frames/datasets.h"

#include "api/request/context.h"
#include "api/request/page.h"
#include "api/request/urls.h"
#include "base/timestamp.h"
#include "server/reply.h"
#include "store/core/disk_reserve.h"

enum status api_find_dataset(struct request *req, struct txn *catalog, struct view name,
                             const struct dataset **dataset, struct error *err)
{
    struct dataset *found = arena_alloc(request_arena(req), sizeof *found);
    if (!(*dataset = found))
        return error_no_memory(err);
    TRY(dataset_find(catalog, name, found, err));
    return api_check_version(req, found->digest, err);
}

json_t *dataset_describe(const struct dataset *dataset, struct arena *arena)
{
    char digest[HASH_HEX_SIZE];
    hash_to_hex(dataset->digest, digest);
    return DOCUMENT_OBJECT(
        {"name", document_string(dataset->name)}, {"digest", json_string(digest)},
        {"frames", document_u64(dataset->frames)}, {"atoms", document_u64(dataset->atoms)},
        {"selection", document_verbatim(dataset->selection)},
        {"description",
         dataset->description.size ? document_string(dataset->description) : json_null()},
        {"created", timestamp_to_json(dataset->created_ms)},
        {"url", json_string(url_of_dataset(arena, dataset->name))});
}

static enum status write_item(struct page *page, struct view key, struct view value,
                              struct error *err)
{
    struct dataset dataset;
    TRY(dataset_decode(key, value, &dataset, err));
    page_add(page, dataset_describe(&dataset, request_arena(page->req)));
    return STATUS_OK;
}

enum status list_datasets(struct request *req, struct error *err)
{
    struct txn *catalog;
    TRY(api_snapshot(req, &catalog, err));
    return page_of_names(req, catalog, TABLE_DATASETS, write_item, err);
}

enum status get_dataset(struct request *req, struct error *err)
{
    struct txn *catalog;
    const struct dataset *dataset;
    TRY(api_snapshot(req, &catalog, err));
    TRY(api_find_dataset(req, catalog, request_capture(req, "dataset"), &dataset, err));
    return api_reply(req, 200, dataset_describe(dataset, request_arena(req)), err);
}

static enum status remove_named(struct txn *txn, void *req, struct error *err)
{
    struct view name = request_capture(req, "dataset");
    const struct dataset *dataset;
    enum status status = api_find_dataset(req, txn, name, &dataset, err);
    if (status != STATUS_DAMAGED)
        TRY(status);
    TRY(api_check_if_match(req, status == STATUS_OK ? &dataset->digest : NULL, err));
    return dataset_remove(txn, name, err);
}

enum status delete_dataset(struct request *req, struct error *err)
{
    const struct api *api = api_of(req);
    TRY(disk_reserve_write(api->store, api->store->catalog, remove_named, req, err));
    queue_sweep_soon(api->queue);
    return reply_send(req, 204, NULL, err);
}
