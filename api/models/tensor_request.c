/* Plans reads of tensors for a request, and streams their bytes as its reply. */
#include "api/models/tensor_request.h"

#include "api/models/models.h"
#include "api/request/context.h"
#include "server/reply.h"

enum { TILE_BYTES = 16 * 1024 * 1024 };

/* In an event loop, a read that would wait or take long is left to a worker. */
static struct read_budget *budget_for(const struct request *req, struct read_budget *fresh)
{
    *fresh = (struct read_budget){0};
    return request_is_in_loop(req) ? fresh : NULL;
}

enum status tensor_request_planner(struct request *req, struct read_planner *planner,
                                   struct error *err)
{
    struct read_budget budget;
    *planner = (struct read_planner){.arena = request_arena(req),
                                     .kernels = api_of(req)->kernels,
                                     .folders = api_of(req)->folders,
                                     .may_wait = !request_is_in_loop(req)};
    TRY(api_refresh_upload(req, request_capture(req, "model"), err));
    TRY(api_find_model(req, &planner->txn, &planner->model, err));
    return read_planner_check_index(planner, api_of(req)->files, budget_for(req, &budget), err);
}

enum status tensor_request_selector(struct request *req, struct selector *selector,
                                    struct error *err)
{
    const char *texts[SELECTOR_KEY_COUNT] = {SELECTOR_KEY_NAMES};
    for (size_t i = 0; i < SELECTOR_KEY_COUNT; i++)
        texts[i] = request_parameter(req, texts[i]);
    return selector_parse(texts, request_arena(req), selector, err);
}

static enum status may_continue(void *req, struct error *err)
{
    return request_may_continue(req, err);
}

struct read_context tensor_request_read_context(struct request *req)
{
    return (struct read_context){api_of(req)->files, api_of(req)->kernels, {may_continue, req}};
}

struct tensor_download {
    struct request *req;
    struct bundle bundle;
    char etag[HASH_HEX_SIZE];
    bool has_read;
    bool wants_tile;
    /* Transposed data is read far ahead, since a read costs the same for one row as for many. */
    char *tile;
    size_t tile_capacity;
    uint64_t tile_start, tile_end;
};

static enum status read_tiled(struct tensor_download *download, uint64_t offset, char *out,
                              size_t size, struct error *err)
{
    for (size_t done = 0, step; done < size; done += step) {
        uint64_t at = offset + done, left = download->bundle.size - at;
        if (at >= download->tile_end) {
            size_t bytes = left < download->tile_capacity ? left : download->tile_capacity;
            TRY(bundle_read(&download->bundle, NULL, at, download->tile, bytes, err));
            download->tile_start = at;
            download->tile_end = at + bytes;
        }
        step = download->tile_end - at < size - done ? download->tile_end - at : size - done;
        memcpy(out + done, download->tile + (at - download->tile_start), step);
    }
    return STATUS_OK;
}

/* The first window takes no tile: it is all that HEAD or a short range needs. */
static enum status read_window(void *state, uint64_t offset, char *out, size_t *size,
                               struct error *err)
{
    struct tensor_download *download = state;
    struct read_budget budget;
    if (download->wants_tile && download->has_read) {
        uint64_t left = download->bundle.size - offset;
        download->tile_capacity = left < TILE_BYTES ? left : TILE_BYTES;
        download->tile = request_borrow(download->req, &download->tile_capacity);
        download->wants_tile = false;
    }
    download->has_read = true;
    return download->tile ? read_tiled(download, offset, out, *size, err)
                          : bundle_read(&download->bundle, budget_for(download->req, &budget),
                                        offset, out, *size, err);
}

enum status tensor_request_reply(struct request *req, const struct bundle *bundle,
                                 struct hash version, const char *media_type, struct error *err)
{
    struct tensor_download *download = arena_alloc(request_arena(req), sizeof *download);
    if (!download)
        return error_no_memory(err);
    *download = (struct tensor_download){req, *bundle};
    for (size_t i = 0; i < bundle->count; i++)
        download->wants_tile |= bundle->plans[i].transposed;
    hash_to_hex(bundle_hash(bundle, version), download->etag);
    struct stream stream = {media_type,  bundle->size, download->etag,
                            read_window, download,     .is_quick = !download->wants_tile};
    TRY(reply_stream(req, &stream, err));
    struct read_budget budget;
    if (reply_has_more(req))
        return bundle_hold(bundle, budget_for(req, &budget), request_arena(req), err);
    /* It is a read of data that shows whether a file has changed. A head, a 304 or a 416 has none.
     */
    if (download->has_read && !bundle->head.size)
        return STATUS_OK;
    return bundle_check(bundle, budget_for(req, &budget), err);
}
