/* Turns a reply into a response of libmicrohttpd's, and feeds it the rest of a stream. */
#include "base/cpu.h"
#include "base/log.h"
#include "server/daemon/http_exchange.h"

#include <stdio.h>

_Static_assert(STREAM_SIZE_UNKNOWN == MHD_SIZE_UNKNOWN, "sizes pass to the library as they are");

static enum status fill_window(struct request *req, struct error *err)
{
    cpu_yield();
    return reply_read_stream(req, req->reply.body.buffer->data, req->reply.window.bytes, err);
}

/* The library would end TLS in good order, which a client that knows no length takes for the end.
 * In turbo mode it would leave the socket open until some other event wakes its loop. */
static ssize_t cut_short(const struct http_exchange *exchange)
{
    const struct request *req = &exchange->request;
    log_line(stderr, "slabd: a reply of %s was cut short: %s", req->match.route->pattern,
             req->error.message);
    client_socket_cut(&exchange->connection->socket);
    return MHD_CONTENT_READER_END_WITH_ERROR;
}

/* Gives up to `room` of the bytes at hand. They may have been read into `out` already. */
static ssize_t give(struct reply *reply, char *out, size_t room)
{
    size_t size = reply->data.size < room ? reply->data.size : room;
    if (reply->data.data != out)
        memcpy(out, reply->data.data, size);
    reply->data = view_after(reply->data, size);
    reply->sent += size;
    return (ssize_t)size;
}

/* What needs no waiting is read here, straight into the library's buffer. From the first read that
 * would block, a worker fills the request's window, which is then copied. */
static ssize_t next_piece(void *state, uint64_t position, char *out, size_t room)
{
    struct http_exchange *exchange = state;
    struct request *req = &exchange->request;
    struct reply *reply = &req->reply;
    if (!req->failed && !reply->data.size && reply->has_more && !exchange->streams_on_worker) {
        cpu_yield(); /* a long reply keeps its loop busy, and others wait for this core */
        enum status status = reply_read_stream(req, out, room, &req->error);
        exchange->streams_on_worker = status == STATUS_WOULD_BLOCK;
        req->failed = status != STATUS_OK && status != STATUS_WOULD_BLOCK;
    }
    if (req->failed)
        return cut_short(exchange);
    if (reply->data.size)
        return give(reply, out, room);
    if (!reply->has_more)
        return MHD_CONTENT_READER_END_OF_STREAM;
    return http_exchange_hand_off(exchange, fill_window) ? 0 : cut_short(exchange);
}

/* HEAD and 304 state a length and send nothing. Without a length the library would send a last
 * chunk even so, unless it is to close the connection. */
static struct MHD_Response *create_without_body(struct http_exchange *exchange, uint64_t length)
{
    struct MHD_Response *response =
        MHD_create_response_from_callback(length, 1, next_piece, exchange, NULL);
    if (response && length == STREAM_SIZE_UNKNOWN)
        MHD_set_response_options(response, MHD_RF_HTTP_1_0_COMPATIBLE_STRICT, MHD_RO_END);
    return response;
}

static struct MHD_Response *create(struct http_exchange *exchange)
{
    struct request *req = &exchange->request;
    struct reply *reply = &req->reply;
    if (request_is_head(req) || reply->code == HTTP_NOT_MODIFIED)
        return create_without_body(exchange, reply->length);
    if (!reply->has_more) { /* the head and the body then leave in one system call */
        reply->sent = reply->data.size;
        return MHD_create_response_from_buffer(reply->data.size, (void *)reply->data.data,
                                               MHD_RESPMEM_PERSISTENT);
    }
    /* An old client knows no chunks, and takes the close for the end. */
    if (reply->length == STREAM_SIZE_UNKNOWN && req->head.is_http_1_0)
        client_socket_set_resetting(&exchange->connection->socket, true);
    return MHD_create_response_from_callback(reply->length, reply->window.bytes, next_piece,
                                             exchange, NULL);
}

static bool add_headers(const struct http_exchange *exchange, struct MHD_Response *response)
{
    for (const struct http_header *at = exchange->request.reply.headers; at; at = at->next) {
        const char *value = at->value.size ? at->value.data : " "; /* it refuses an empty one */
        if (MHD_add_response_header(response, at->name.data, value) != MHD_YES)
            return false;
    }
    bool closes = exchange->connection->socket.is_spare ||
                  atomic_load_explicit(&exchange->loop->server->is_draining, memory_order_relaxed);
    return !closes || MHD_add_response_header(response, "Connection", "close") == MHD_YES;
}

enum MHD_Result response_queue(struct http_exchange *exchange)
{
    struct request *req = &exchange->request;
    if (req->failed && request_report_failure(req) != STATUS_OK)
        return MHD_NO;
    struct MHD_Response *response = create(exchange);
    if (!response)
        return MHD_NO;
    req->answered = add_headers(exchange, response) &&
                    MHD_queue_response(exchange->http, req->reply.code, response) == MHD_YES;
    MHD_destroy_response(response); /* the connection keeps its own reference */
    return req->answered ? MHD_YES : MHD_NO;
}
