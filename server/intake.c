/* Request bodies: their framing, their limits, and where they go. */
#include "server/internal.h"

#include <inttypes.h>

enum { CHEAP_DRAIN_BYTES = 64 * 1024 };

void framing_note(struct framing *framing, struct view name, const char *value)
{
    if (view_is_any_case(name, "Content-Length")) {
        framing->lengths++;
        framing->length = value;
    } else if (view_is_any_case(name, "Transfer-Encoding")) {
        framing->encodings++;
        framing->encoding = value;
    } else if (view_is_any_case(name, "Expect")) {
        framing->expects_continue = true;
    }
}

/* libmicrohttpd would pick one reading of these, and a proxy in front might pick another. */
enum status framing_check(const struct framing *framing, struct error *err)
{
    if (framing->lengths + framing->encodings > 1)
        return error_set(err, STATUS_BAD_REQUEST,
                         "send one Content-Length or one Transfer-Encoding, not several");
    if (framing->encoding && !view_is_any_case(view_of(framing->encoding), "chunked"))
        return error_set(err, STATUS_BAD_REQUEST, "the only Transfer-Encoding taken is chunked");
    return STATUS_OK;
}

/* 0 for a chunked body. libmicrohttpd has refused a length that is not a number. */
static uint64_t declared_length(const struct framing *framing)
{
    uint64_t length = 0;
    if (framing->length && !view_to_u64(view_trim(view_of(framing->length)), &length))
        return UINT64_MAX;
    return length;
}

bool framing_is_cheap_to_drain(const struct framing *framing)
{
    return framing->lengths <= 1 && !framing->encodings && !framing->expects_continue &&
           declared_length(framing) <= CHEAP_DRAIN_BYTES;
}

static enum status check_size(const struct intake *intake, uint64_t size, struct error *err)
{
    if (size <= intake->limit)
        return STATUS_OK;
    return error_set(err, STATUS_TOO_LARGE, "the body is larger than %" PRIu64 " bytes; %s",
                     intake->limit,
                     intake->sink.write ? "the server's --max-upload sets that limit"
                                        : "send less in one request");
}

static enum status keep_in_memory(struct intake *intake, struct view data, struct error *err)
{
    bytes_put_view(&intake->memory.bytes, data);
    return intake->memory.bytes.failed ? error_pool_full(err) : STATUS_OK;
}

enum status intake_open(struct request *req, const struct framing *framing, struct error *err)
{
    const struct route *route = req->match.route;
    struct intake *intake = &req->intake;
    if (route->open_sink)
        TRY(route->open_sink(req, &intake->sink, err));
    if (intake->sink.write) {
        intake->limit = req->server->config.max_upload;
    } else if (route->body_limit) {
        intake->limit = route->body_limit;
        pooled_bytes_open(&intake->memory, req->server->pool);
    } else {
        intake->limit = CHEAP_DRAIN_BYTES;
    }
    return check_size(intake, declared_length(framing), err);
}

enum status intake_write(struct request *req, struct view data, struct error *err)
{
    struct intake *intake = &req->intake;
    intake->received += data.size;
    TRY(check_size(intake, intake->received, err));
    if (intake->sink.write)
        return intake->sink.write(intake->sink.state, data, err);
    return intake->memory.pool ? keep_in_memory(intake, data, err) : STATUS_OK;
}
