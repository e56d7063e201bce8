/* Replies that are read as they are sent. */
#include "base/log.h"
#include "server/internal.h"

#include <inttypes.h>
#include <stdio.h>

static enum status read_next(struct outflow *flow, char *out, size_t room, struct error *err)
{
    size_t size = flow->end - flow->next < room ? flow->end - flow->next : room, filled = size;
    TRY(flow->stream.read(flow->stream.state, flow->next, out, &filled, err));
    if (filled != size && flow->stream.size != STREAM_SIZE_UNKNOWN)
        return error_ended_early(err);
    flow->unsent = (struct view){out, filled};
    flow->next += filled;
    flow->ended = filled < size;
    return STATUS_OK;
}

/* Reads into the pooled window. */
static enum status fill_window(struct request *req, struct error *err)
{
    struct reply *reply = &req->reply;
    return read_next(&reply->outflow, reply->body.buffer->data, reply->outflow.window_bytes, err);
}

/* Reads into the library's window, which saves copying. */
static enum status fill_offered(struct request *req, struct error *err)
{
    struct outflow *flow = &req->reply.outflow;
    return read_next(flow, flow->offered, flow->offered_bytes, err);
}

static ssize_t copy_unsent(struct outflow *flow, char *out, size_t room)
{
    size_t size = flow->unsent.size < room ? flow->unsent.size : room;
    memcpy(out, flow->unsent.data, size);
    flow->unsent = view_after(flow->unsent, size);
    return (ssize_t)size;
}

static ssize_t cut_short(const struct request *req)
{
    log_line(stderr, "slabd: a reply of %s was cut short: %s", req->match.route->pattern,
             req->error.message);
    return MHD_CONTENT_READER_END_WITH_ERROR;
}

/* The library sends only from a window of its own, and asks for small pieces of a chunked reply. */
static ssize_t next_piece(struct request *req, char *out, size_t room)
{
    struct outflow *flow = &req->reply.outflow;
    if (req->failed)
        return cut_short(req);
    if (flow->unsent.size)
        return copy_unsent(flow, out, room);
    if (flow->ended)
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (!flow->on_worker) {
        flow->offered = out;
        flow->offered_bytes = room;
        enum status status = handoff_try_in_loop(req, fill_offered, &req->error);
        size_t size = flow->unsent.size;
        flow->unsent.size = 0;
        if (status != STATUS_WOULD_BLOCK)
            return status == STATUS_OK ? (ssize_t)size : cut_short(req);
        flow->on_worker = true;
    }
    return handoff_to_worker(req, fill_window, &req->error) == STATUS_OK ? 0 : cut_short(req);
}

static ssize_t produce(void *state, uint64_t position, char *out, size_t room)
{
    struct request *req = state;
    ssize_t size = next_piece(req, out, room);
    if (size > 0)
        req->reply.sent = position + (uint64_t)size;
    return size;
}

/* For HEAD and 304, which state a length and send nothing. */
static struct MHD_Response *response_without_body(struct request *req, uint64_t size)
{
    struct MHD_Response *response = MHD_create_response_from_callback(size, 1, produce, req, NULL);
    /* Chunking would put a last chunk after the headers, so the connection is closed instead. */
    if (response && size == MHD_SIZE_UNKNOWN)
        MHD_set_response_options(response, MHD_RF_HTTP_1_0_COMPATIBLE_STRICT, MHD_RO_END);
    return response;
}

static enum status send_range(struct request *req, unsigned code, const struct stream *stream,
                              struct range range, struct error *err)
{
    struct reply *reply = &req->reply;
    struct pool *pool = req->server->pool;
    uint64_t size = range.end - range.start;
    size_t window = size < req->server->window_bytes ? size : req->server->window_bytes;
    reply->outflow =
        (struct outflow){*stream, .next = range.start, .end = range.end, .window_bytes = window,
                         .on_worker = !stream->is_quick || size == STREAM_SIZE_UNKNOWN};
    if (reply->outflow.on_worker)
        TRY(request_may_block(req, err));
    /* The library's window comes first, since an idle buffer may be as large as the whole pool. */
    if (size > window && !req->is_head) {
        if (!pool_charge(pool, window))
            return error_pool_full(err);
        reply->outflow.charged_bytes = window;
    }
    if (window) {
        reply->body = (struct pooled_bytes){.pool = pool, .buffer = pool_take(pool, window)};
        TRY(reply->body.buffer ? fill_window(req, err) : error_pool_full(err));
    }
    /* From one buffer, the headers and the body leave in one system call. */
    if (size == window || reply->outflow.ended)
        return reply_set(req, code, stream->content_type, response_of(req, reply->outflow.unsent),
                         err);
    if (req->is_head)
        return reply_set(req, code, stream->content_type, response_without_body(req, size), err);
    return reply_set(req, code, stream->content_type,
                     MHD_create_response_from_callback(size, window, produce, req, NULL), err);
}

static enum status refuse_range(struct request *req, uint64_t size, struct error *err)
{
    char text[32];
    snprintf(text, sizeof text, "bytes */%" PRIu64, size);
    reply_header(req, "Content-Range", text);
    error_format(err, STATUS_BAD_REQUEST, 0,
                 "the range \"%.100s\" selects none of the reply's %" PRIu64
                 " bytes; write bytes=FIRST-LAST, counting from 0",
                 req->conditions.range, size);
    return reply_problem(req, MHD_HTTP_RANGE_NOT_SATISFIABLE, err->message, err);
}

static void add_etag(struct request *req, const char *etag)
{
    size_t size = strlen(etag);
    char *quoted = arena_alloc(&req->arena, size + 3);
    if (!quoted) {
        req->reply.header_failed = true;
        return;
    }
    quoted[0] = '"';
    memcpy(stpcpy(quoted + 1, etag), "\"", 2);
    reply_header(req, "ETag", quoted);
}

static enum status send_stream(struct request *req, const struct stream *stream, struct error *err)
{
    _Static_assert(STREAM_SIZE_UNKNOWN == MHD_SIZE_UNKNOWN,
                   "sizes pass to the library as they are");
    struct range range = {RANGE_WHOLE, 0, stream->size};
    char text[80];
    pooled_bytes_close(&req->reply.body);
    if (stream->etag)
        add_etag(req, stream->etag);
    if (stream->etag && stream->size != STREAM_SIZE_UNKNOWN) {
        reply_header(req, "Accept-Ranges", "bytes");
        range = range_choose(&req->conditions, stream->etag, stream->size);
    } else if (stream->etag) {
        struct conditions unranged = {.if_none_match = req->conditions.if_none_match};
        range = range_choose(&unranged, stream->etag, stream->size);
    }
    switch (range.kind) {
    case RANGE_NOT_MODIFIED:
        return reply_set(req, MHD_HTTP_NOT_MODIFIED, NULL, response_without_body(req, stream->size),
                         err);
    case RANGE_UNSATISFIABLE:
        return refuse_range(req, stream->size, err);
    case RANGE_PART:
        snprintf(text, sizeof text, "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64, range.start,
                 range.end - 1, stream->size);
        reply_header(req, "Content-Range", text);
        return send_range(req, MHD_HTTP_PARTIAL_CONTENT, stream, range, err);
    default:
        return send_range(req, MHD_HTTP_OK, stream, range, err);
    }
}

enum status reply_stream(struct request *req, const struct stream *stream, struct error *err)
{
    struct stream chosen = *stream;
    TRY(squeeze_stream(req, &chosen, err));
    return send_stream(req, &chosen, err);
}
