/* Request bodies: their limits, and where they go. A body is passed over, kept in the pool, or
 * given to its route's sink. A sink may block, so its pieces wait until a worker flushes them. */
#include "server/request_state.h"

#include <assert.h>
#include <inttypes.h>

enum { PASSED_OVER_BYTES = 64 * 1024 };

static enum status check_size(const struct request_body *body, uint64_t size, struct error *err)
{
    if (size <= body->limit)
        return STATUS_OK;
    return error_set(err, STATUS_TOO_LARGE, "the body is larger than %" PRIu64 " bytes; %s",
                     body->limit,
                     body->sink.write ? "the server's --max-upload sets that limit"
                                      : "send less in one request");
}

enum status request_body_open(struct request *req, struct error *err)
{
    const struct route *route = req->match.route;
    struct request_body *body = &req->body;
    assert(!body->is_open && (req->on_worker || !route->open_sink));
    body->is_open = true;
    if (route->open_sink)
        TRY(route->open_sink(req, &body->sink, err));
    if (body->sink.write) {
        body->limit = req->environment->config.max_upload;
    } else if (route->body_limit) {
        body->limit = route->body_limit;
        pooled_bytes_open(&body->memory, req->environment->pool);
    } else {
        body->limit = PASSED_OVER_BYTES;
    }
    return check_size(body, req->head.length, err);
}

static enum status keep_in_memory(struct request_body *body, struct view data, struct error *err)
{
    if (body->memory.pool)
        bytes_put_view(&body->memory.bytes, data);
    return body->memory.bytes.failed ? error_pool_full(err) : STATUS_OK;
}

enum status request_body_add(struct request *req, struct view data, struct error *err)
{
    struct request_body *body = &req->body;
    if (body->is_open)
        TRY(check_size(body, body->received, err));
    if (body->is_open && !body->sink.write)
        return keep_in_memory(body, data, err);
    bytes_put_view(&body->waiting, data);
    return bytes_status(&body->waiting, err);
}

enum status request_body_flush(struct request *req, struct error *err)
{
    struct request_body *body = &req->body;
    if (!body->is_open)
        TRY(request_body_open(req, err));
    struct view data = bytes_view(&body->waiting);
    if (!data.size)
        return STATUS_OK;
    assert(req->on_worker);
    bytes_clear(&body->waiting);
    if (body->sink.write)
        return body->sink.write(body->sink.state, data, err);
    return keep_in_memory(body, data, err);
}

struct view request_body(const struct request *req)
{
    const struct bytes *body = &req->body.memory.bytes;
    return body->size ? bytes_view(body) : view_of("");
}

void *request_sink_state(const struct request *req)
{
    return req->body.sink.state;
}
