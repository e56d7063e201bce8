/* Takes a request through its phases, a step each time that libmicrohttpd calls.
 *
 *      URL ---> HEAD ---> BODY ---> HANDLE ---> REPLY
 *                |         |                      ^
 *                |         +----------------------+  a quick route, or a refusal
 *                +--------------------------------+  a refusal that does not wait for a long body
 *
 *   URL     the first line has come; the library is reading the headers
 *   HEAD    the route is known; a worker may be opening the body's sink
 *   BODY    pieces arrive; now and then a worker gives them to the sink
 *   HANDLE  the handler is to run on a worker
 *   REPLY   there is a reply or a failure, which response.c sends
 *
 * All of this runs in the connection's event loop, and must not block. For a worker's step the
 * connection is suspended, so the two never hold the request at once. A client can leave in any
 * phase in which it is not.
 */
#include "server/daemon/http_exchange.h"

#include "base/clock.h"

#include <assert.h>
#include <stdlib.h>

enum {
    SMALL_BODY_BYTES = 64 * 1024, /* is read even if it will be refused, to keep the connection */
    PROGRESS_BYTES = 64 * 1024,   /* earns a client more time */
    FLUSH_BYTES = 256 * 1024,     /* is worth waking a worker for */
};

static void enter(struct http_exchange *exchange, enum http_exchange_phase phase)
{
    assert(phase > exchange->phase);
    exchange->phase = phase;
}

static void start_clock(struct http_exchange *exchange)
{
    client_socket_start_clock(&exchange->loop->server->connections, &exchange->connection->socket);
}

static void run_step(struct work_item *item)
{
    struct http_exchange *exchange = (struct http_exchange *)item;
    struct request *req = &exchange->request;
    req->on_worker = true;
    req->failed = exchange->step(req, &req->error) != STATUS_OK;
    req->on_worker = false;
    MHD_resume_connection(exchange->http);
}

bool http_exchange_hand_off(struct http_exchange *exchange, http_exchange_step_fn *step)
{
    struct workers *workers = &exchange->loop->server->workers;
    struct request *req = &exchange->request;
    if (!workers_reserve(workers)) {
        error_format(&req->error, STATUS_BUSY, 0, "the server has no thread to spare; try again");
        req->failed = true;
        return false;
    }
    exchange->work.run = run_step;
    exchange->step = step;
    MHD_suspend_connection(exchange->http);
    workers_run(workers, &exchange->work);
    return true;
}

void *http_exchange_on_url(void *argument, const char *url, struct MHD_Connection *http)
{
    struct event_loop *loop = argument;
    struct connection *connection =
        MHD_get_connection_info(http, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (!connection)
        return NULL;
    struct http_exchange *exchange = connection->idle_exchange;
    if (!exchange && !(exchange = calloc(1, sizeof *exchange)))
        return NULL;
    connection->idle_exchange = NULL;
    connection->has_read_all = false;
    exchange->loop = loop;
    exchange->connection = connection;
    exchange->http = http;
    struct request *req = &exchange->request;
    req->environment = &loop->server->environment;
    req->client_fd = connection->socket.fd;
    req->failed = request_set_url(req, url ? url : "", &req->error) != STATUS_OK;
    /* The library would now split this query, which we have copied, into the connection's memory.
     * If a thousand parameters fill that, it never answers. So it is left an empty one. */
    char *mark = url ? strchr(url, '?') : NULL;
    if (mark)
        mark[1] = '\0';
    return exchange;
}

/* The router works on the URL as it was sent, where %2F is not a slash. */
size_t http_exchange_keep_escapes(void *loop, struct MHD_Connection *http, char *text)
{
    return strlen(text);
}

static enum MHD_Result take_header(void *state, enum MHD_ValueKind kind, const char *name,
                                   size_t name_size, const char *value, size_t value_size)
{
    struct request *req = state;
    /* Version 0.9.75 adds a folded line to the header's name, which it moves behind the value. */
    enum status status = value < name
                             ? error_set(&req->error, STATUS_BAD_REQUEST,
                                         "a header is folded; write \"Name: value\" on one line")
                             : request_add_header(req, (struct view){name, name_size},
                                                  (struct view){value, value_size}, &req->error);
    req->failed = status != STATUS_OK;
    return req->failed ? MHD_NO : MHD_YES;
}

static enum status admit(struct http_exchange *exchange, struct error *err)
{
    struct request *req = &exchange->request;
    enum status status = request_admit(req, err);
    const struct route *route = req->match.route;
    if (exchange->connection->socket.is_spare && !(route && route->answers_when_full)) {
        exchange->loop->server->loops.refusals++;
        req->refusal = 0;
        return error_set(err, STATUS_BUSY,
                         "the server has all the connections that it takes; try again, or raise "
                         "its --max-connections");
    }
    if (status != STATUS_OK || request_is_settled(req) || route->open_sink)
        return status;
    return request_body_open(req, err);
}

/* A reply that is queued before the body has been read closes the connection. */
static enum MHD_Result answer(struct http_exchange *exchange)
{
    enter(exchange, PHASE_REPLY);
    return response_queue(exchange);
}

/* A long body is invited only once its sink is open, so that a refusal comes first. */
static enum MHD_Result await_body(struct http_exchange *exchange)
{
    struct request *req = &exchange->request;
    const struct request_head *head = &req->head;
    bool is_small =
        !head->is_chunked && !head->expects_continue && head->length <= SMALL_BODY_BYTES;
    if (!is_small && !request_is_settled(req) && !req->body.is_open &&
        http_exchange_hand_off(exchange, request_body_open))
        return MHD_YES;
    if (!is_small && request_is_settled(req))
        return answer(exchange);
    enter(exchange, PHASE_BODY);
    start_clock(exchange);
    return MHD_YES;
}

static enum MHD_Result take_head(struct http_exchange *exchange, const char *method,
                                 const char *version)
{
    struct request *req = &exchange->request;
    req->head.method = arena_copy(&req->arena, view_of(method));
    if (!req->head.method)
        return MHD_NO;
    enter(exchange, PHASE_HEAD);
    atomic_fetch_add_explicit(&exchange->loop->requests, 1, memory_order_relaxed);
    client_socket_stop_clock(&exchange->connection->socket);
    req->started_us = clock_us();
    req->head.is_http_1_0 = !strcmp(version, MHD_HTTP_VERSION_1_0);
    if (!req->failed)
        MHD_get_connection_values_n(exchange->http, MHD_HEADER_KIND, take_header, req);
    if (req->failed) /* where this request ends is not known */
        return answer(exchange);
    req->failed = admit(exchange, &req->error) != STATUS_OK;
    return await_body(exchange);
}

/* The client's clock stands while the sink works. */
static enum status flush_body(struct request *req, struct error *err)
{
    struct client_socket *client = &http_exchange_of(req)->connection->socket;
    uint64_t started_ms = clock_ms(), deadline_ms = atomic_exchange(&client->deadline_ms, 0);
    enum status status = request_body_flush(req, err);
    client->deadline_ms = deadline_ms + (clock_ms() - started_ms);
    return status;
}

static bool flush_if_due(struct http_exchange *exchange)
{
    const struct request *req = &exchange->request;
    return !request_is_settled(req) && req->body.waiting.size >= FLUSH_BYTES &&
           http_exchange_hand_off(exchange, flush_body);
}

/* The library cannot reply in the middle of a body, so after a failure the rest is discarded. A
 * chunked one may never end, and then earns no more time.
 *
 * Suspending needs care. The library goes on to the next chunk unless this one is left unused, so
 * chunks are flushed before a piece. But on resuming it reads first, and takes the end of the input
 * for a broken request, so other bodies are flushed after a piece, and only if more is to come. */
static void take_piece(struct http_exchange *exchange, const char *data, size_t *size)
{
    struct request *req = &exchange->request;
    bool is_chunked = req->head.is_chunked;
    if (is_chunked && flush_if_due(exchange))
        return;
    uint64_t steps = req->body.received / PROGRESS_BYTES;
    req->body.received += *size;
    if (!request_is_settled(req))
        req->failed = request_body_add(req, (struct view){data, *size}, &req->error) != STATUS_OK;
    *size = 0;
    if (req->body.received / PROGRESS_BYTES > steps && !(is_chunked && req->failed))
        start_clock(exchange);
    if (!is_chunked && req->body.received < req->head.length)
        flush_if_due(exchange);
}

/* If a worker is needed, this only returns, and the library calls again. Had the connection been
 * suspended here, the library would resume with a read, and drop a client that closed its side. */
static enum MHD_Result end_body(struct http_exchange *exchange)
{
    struct request *req = &exchange->request;
    exchange->has_read_all = true;
    client_socket_stop_clock(&exchange->connection->socket);
    if (request_is_settled(req))
        return answer(exchange);
    enum status status = request_handle(req, &req->error);
    if (status == STATUS_WOULD_BLOCK) {
        enter(exchange, PHASE_HANDLE);
        return MHD_YES;
    }
    req->failed = status != STATUS_OK;
    return answer(exchange);
}

enum MHD_Result http_exchange_on_request(void *loop, struct MHD_Connection *http, const char *path,
                                         const char *method, const char *version, const char *data,
                                         size_t *size, void **state)
{
    struct http_exchange *exchange = *state;
    if (!exchange)
        return MHD_NO;
    switch (exchange->phase) {
    case PHASE_URL:
        return take_head(exchange, method, version);
    case PHASE_HEAD:
        return await_body(exchange);
    case PHASE_BODY:
        if (!*size)
            return end_body(exchange);
        take_piece(exchange, data, size);
        return MHD_YES;
    case PHASE_HANDLE:
        if (!request_is_settled(&exchange->request) &&
            http_exchange_hand_off(exchange, request_handle))
            return MHD_YES;
        return answer(exchange);
    default: /* a daemon that is stopping ignores a reply, and asks again */
        return MHD_NO;
    }
}

void http_exchange_free(struct http_exchange *exchange)
{
    if (exchange)
        arena_close(&exchange->request.arena);
    free(exchange);
}

static void clean_up(struct http_exchange *exchange)
{
    bool had_begun = exchange->phase != PHASE_URL;
    request_end(&exchange->request);
    exchange->phase = PHASE_URL;
    exchange->has_read_all = exchange->streams_on_worker = false;
    if (had_begun)
        atomic_fetch_sub_explicit(&exchange->loop->requests, 1, memory_order_release);
}

static void clean_up_and_free(struct work_item *item)
{
    clean_up((struct http_exchange *)item);
    http_exchange_free((struct http_exchange *)item);
}

void http_exchange_on_end(void *loop, struct MHD_Connection *http, void **state,
                          enum MHD_RequestTerminationCode why)
{
    struct http_exchange *exchange = *state;
    if (!exchange)
        return;
    *state = NULL;
    struct server *server = exchange->loop->server;
    struct connection *connection = exchange->connection;
    bool is_complete = why == MHD_REQUEST_TERMINATED_COMPLETED_OK;
    connection->has_read_all = is_complete && exchange->has_read_all;
    if (is_complete && connection->socket.is_resetting)
        client_socket_set_resetting(&connection->socket, false);
    start_clock(exchange);
    if (exchange->phase != PHASE_URL)
        request_metrics_add(server->route_counts, &exchange->request, connection->client);
    /* Cleaning up after a sink may block, as when a large file is removed. The connection does not
     * wait for that, and its next request gets an exchange of its own. */
    if (exchange->request.body.sink.write && workers_reserve(&server->workers)) {
        exchange->work.run = clean_up_and_free;
        workers_run(&server->workers, &exchange->work);
        return;
    }
    clean_up(exchange);
    connection->idle_exchange = exchange;
}
