#include "api/selection.h"

#include "api/context.h"
#include "api/models.h"
#include "server/reply.h"

enum status selection_planner(struct request *req, struct planner *planner, struct error *err)
{
    *planner = (struct planner){.arena = request_arena(req), .kernels = api_of(req)->kernels};
    return api_find_model(req, &planner->txn, &planner->model, err);
}

enum status selection_of_query(struct request *req, struct selector *selector, struct error *err)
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

struct workshop selection_workshop(struct request *req)
{
    return (struct workshop){api_of(req)->files, api_of(req)->kernels, {may_continue, req}};
}

static enum status read_window(void *bundle, uint64_t offset, char *out, size_t *size,
                               struct error *err)
{
    return bundle_read(bundle, offset, out, *size, err);
}

enum status selection_reply(struct request *req, const struct bundle *bundle, struct hash version,
                            const char *media_type, struct error *err)
{
    struct download {
        struct bundle bundle;
        char etag[HASH_HEX_SIZE];
    } *download = arena_alloc(request_arena(req), sizeof *download);
    if (!download)
        return error_no_memory(err);
    /* These replies may read no data, which is what shows that a file has changed. */
    if (!bundle->size || bundle->head.size || request_header(req, "If-None-Match"))
        TRY(bundle_check(bundle, err));
    download->bundle = *bundle;
    hash_to_hex(bundle_hash(bundle, version), download->etag);
    struct stream stream = {media_type,  bundle->size,      download->etag,
                            read_window, &download->bundle, .is_quick = true};
    return reply_stream(req, &stream, err);
}
