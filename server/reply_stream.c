/* Replies that are read as they are sent. */
#include "server/request_state.h"

#include <inttypes.h>
#include <stdio.h>

enum status reply_read_stream(struct request *req, char *out, size_t room, struct error *err)
{
    struct reply *reply = &req->reply;
    struct reply_window *window = &reply->window;
    const struct stream *stream = &window->stream;
    uint64_t left = window->end - window->next;
    size_t size = left < room ? left : room, filled = size;
    if (!stream->is_quick)
        TRY(request_may_block(req, err));
    TRY(stream->read(stream->state, window->next, out, &filled, err));
    if (filled != size && stream->size != STREAM_SIZE_UNKNOWN)
        return error_ended_early(err);
    reply->data = (struct view){out, filled};
    reply->has_more = filled == size && size < left;
    window->next += filled;
    return STATUS_OK;
}

/* Reads the first window. A longer reply also needs libmicrohttpd's buffer, of the same size. That
 * is charged first: pool_take() may return a far larger idle buffer, and leave no room for it. */
static enum status open_window(struct request *req, uint64_t size, struct error *err)
{
    struct reply *reply = &req->reply;
    struct reply_window *window = &reply->window;
    struct pool *pool = req->environment->pool;
    if (size > window->bytes) {
        if (!pool_charge(pool, window->bytes))
            return error_pool_full(err);
        window->charged_bytes = window->bytes;
    }
    reply->body = (struct pooled_bytes){.pool = pool, .buffer = pool_take(pool, window->bytes)};
    if (!reply->body.buffer)
        return error_pool_full(err);
    return reply_read_stream(req, reply->body.buffer->data, window->bytes, err);
}

static enum status send_range(struct request *req, unsigned code, const struct stream *stream,
                              struct byte_range range, struct error *err)
{
    struct reply *reply = &req->reply;
    uint64_t size = range.end - range.start;
    size_t most = req->environment->window_bytes;
    reply->window =
        (struct reply_window){*stream, range.start, range.end, size < most ? size : most};
    if (size)
        TRY(open_window(req, size, err));
    return reply_set(req, code, stream->content_type, reply->data,
                     reply->has_more ? size : reply->data.size, err);
}

static enum status refuse_range(struct request *req, uint64_t size, struct error *err)
{
    char text[32];
    snprintf(text, sizeof text, "bytes */%" PRIu64, size);
    reply_header(req, "Content-Range", text);
    error_format(err, STATUS_BAD_REQUEST, 0,
                 "the range \"%.100s\" selects none of the reply's %" PRIu64
                 " bytes; write bytes=FIRST-LAST, counting from 0",
                 req->head.conditions.range, size);
    return reply_problem(req, HTTP_RANGE_NOT_SATISFIABLE, err->message, err);
}

static void add_etag(struct request *req, const char *etag)
{
    size_t size = strlen(etag);
    char *quoted = arena_alloc(&req->arena, size + 3);
    if (quoted) {
        quoted[0] = '"';
        memcpy(stpcpy(quoted + 1, etag), "\"", 2);
    }
    reply_put_header(req, view_of("ETag"), (struct view){quoted, size + 2});
}

static enum status send_stream(struct request *req, const struct stream *stream, struct error *err)
{
    struct byte_range range = {RANGE_WHOLE, 0, stream->size};
    char text[80];
    pooled_bytes_close(&req->reply.body);
    if (stream->etag) {
        TRY(request_check_tag(req, stream->etag, err));
        add_etag(req, stream->etag);
    }
    if (stream->etag && stream->size != STREAM_SIZE_UNKNOWN) {
        reply_put_header(req, view_of("Accept-Ranges"), view_of("bytes"));
        range = range_choose(&req->head.conditions, stream->etag, stream->size);
    } else if (stream->etag) {
        struct conditions unranged = {.if_none_match = req->head.conditions.if_none_match};
        range = range_choose(&unranged, stream->etag, stream->size);
    }
    switch (range.kind) {
    case RANGE_NOT_MODIFIED:
        return reply_set(req, HTTP_NOT_MODIFIED, NULL, (struct view){0}, stream->size, err);
    case RANGE_UNSATISFIABLE:
        return refuse_range(req, stream->size, err);
    case RANGE_PART:
        snprintf(text, sizeof text, "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64, range.start,
                 range.end - 1, stream->size);
        reply_header(req, "Content-Range", text);
        return send_range(req, HTTP_PARTIAL_CONTENT, stream, range, err);
    default:
        return send_range(req, HTTP_OK, stream, range, err);
    }
}

enum status reply_stream(struct request *req, const struct stream *stream, struct error *err)
{
    struct stream chosen = *stream;
    TRY(reply_compress_stream(req, &chosen, err));
    return send_stream(req, &chosen, err);
}

bool reply_has_more(const struct request *req)
{
    return req->reply.has_more && !request_is_head(req);
}
