#include "server/exchange.h"

#include "base/log.h"
#include "base/machine.h"
#include "server/internal.h"

#include <stdio.h>
#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wunused-parameter" /* the library sets the signatures */

enum { PROGRESS_BYTES = 64 * 1024 };

static void note_peer(struct request *req)
{
    const struct sockaddr *peer =
        MHD_get_connection_info(req->http, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    memcpy(&req->peer, peer,
           peer->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in));
}

void exchange_on_connection(void *loop, struct MHD_Connection *http, void **state,
                            enum MHD_ConnectionNotificationCode event)
{
    struct server *server = ((struct loop *)loop)->server;
    struct connections *all = &server->connections;
    struct request *req = *state;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        *state = req = calloc(1, sizeof *req);
        if (!req)
            return;
        req->server = server;
        req->http = http;
        if (server->config.log)
            note_peer(req);
        connections_add(
            all, &req->connection,
            MHD_get_connection_info(http, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
        return;
    }
    ((struct loop *)loop)->connections--;
    if (req) {
        request_end(req);
        connections_remove(all, &req->connection);
        arena_close(&req->arena);
        free(req);
    }
}

void *exchange_on_target(void *loop, const char *target, struct MHD_Connection *http)
{
    struct request *req =
        MHD_get_connection_info(http, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (req)
        request_begin(req, target ? target : "");
    /* The library would now split this query, which we have copied, into the connection's memory.
     * If a thousand parameters fill that, it never answers. So it is left an empty one. */
    char *mark = target ? strchr(target, '?') : NULL;
    if (mark)
        mark[1] = '\0';
    return req;
}

/* The router works on the URL as it was sent, where %2F is not a slash. */
size_t exchange_keep_escapes(void *loop, struct MHD_Connection *http, char *text)
{
    return strlen(text);
}

struct head {
    struct framing framing;
    struct conditions *conditions;
    struct caller *caller;
    size_t bytes;
};

static enum MHD_Result note_header(void *state, enum MHD_ValueKind kind, const char *key,
                                   size_t key_size, const char *value, size_t value_size)
{
    struct head *head = state;
    struct view name = {key, key_size};
    head->bytes += key_size + value_size + strlen(": \r\n");
    if (view_is_any_case(name, "Host"))
        head->caller->host = value;
    else if (view_is_any_case(name, "Authorization"))
        head->caller->authorization = value;
    else if (view_is_any_case(name, "Origin"))
        head->caller->origin = value;
    else if (view_is_any_case(name, "Range"))
        head->conditions->range = value;
    else if (view_is_any_case(name, "If-Range"))
        head->conditions->if_range = value;
    else if (view_is_any_case(name, "If-None-Match"))
        head->conditions->if_none_match = value;
    else
        framing_note(&head->framing, name, value);
    return MHD_YES;
}

static bool is_settled(const struct request *req)
{
    return req->failed || req->reply.response;
}

static enum status replace_with_problem(struct request *req, struct error *err)
{
    unsigned code = req->server->config.code_of(err->status);
    if (code == MHD_HTTP_INTERNAL_SERVER_ERROR)
        log_line(stderr, "slabd: %s failed: %s",
                 req->match.route ? req->match.route->pattern : "a request", err->message);
    reply_reset(req);
    return reply_problem(req, code, err->message, err);
}

static enum status run_handler(struct request *req, struct error *err)
{
    TRY(req->match.route->handler(req, err));
    return req->reply.response ? STATUS_OK
                               : error_set(err, STATUS_INTERNAL, "the handler made no reply");
}

/* False if a worker has the request, and will settle it. */
static bool settle(struct request *req)
{
    enum status status = STATUS_WOULD_BLOCK;
    if (req->match.route->is_quick)
        status = handoff_try_in_loop(req, run_handler, &req->error);
    if (status == STATUS_WOULD_BLOCK) {
        reply_reset(req);
        if (handoff_to_worker(req, run_handler, &req->error) == STATUS_OK)
            return false;
    }
    req->failed = status != STATUS_OK;
    return true;
}

static enum MHD_Result answer(struct request *req)
{
    struct server *server = req->server;
    connection_stop_clock(&req->connection);
    if (!is_settled(req) && !settle(req))
        return MHD_YES;
    if (req->failed && replace_with_problem(req, &req->error) != STATUS_OK)
        return MHD_NO;
    if (atomic_load_explicit(&server->draining, memory_order_relaxed))
        MHD_add_response_header(req->reply.response, "Connection", "close");
    req->answered = true;
    return MHD_queue_response(req->http, req->reply.code, req->reply.response);
}

static enum status admit(struct request *req, const char *method, const struct head *head,
                         struct error *err)
{
    const struct framing *framing = &head->framing;
    TRY(framing_check(framing, err));
    if (head->bytes > SERVER_MAX_HEADER_BYTES) {
        error_format(err, STATUS_TOO_LARGE, 0, "the headers are longer than %d bytes; send fewer",
                     SERVER_MAX_HEADER_BYTES);
        return reply_problem(req, MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE, err->message, err);
    }
    TRY(request_route(req, method, err));
    return is_settled(req) ? STATUS_OK : intake_open(req, framing, err);
}

static enum MHD_Result take_head(struct request *req, const char *method)
{
    struct head head = {.conditions = &req->conditions, .caller = &req->caller};
    req->started_us = machine_us();
    memcpy(req->method, method, strnlen(method, sizeof req->method - 1));
    req->head_seen = true;
    req->is_head = !strcmp(method, "HEAD");
    atomic_store_explicit(&req->connection.busy, true, memory_order_relaxed);
    connection_stop_clock(&req->connection);
    MHD_get_connection_values_n(req->http, MHD_HEADER_KIND, note_header, &head);
    req->failed = admit(req, method, &head, &req->error) != STATUS_OK;
    /* Replying now closes the connection, so a refusal waits for a small body to pass. */
    if (is_settled(req) && !framing_is_cheap_to_drain(&head.framing)) {
        req->intake.left_unread = true;
        return answer(req);
    }
    connection_await_client(&req->server->connections, &req->connection);
    return MHD_YES;
}

/* The library cannot reply in the middle of a body, so after a failure the rest is discarded. That
 * earns the client no more time. */
static void take_body(struct request *req, struct view data)
{
    if (is_settled(req))
        return;
    struct connection *connection = &req->connection;
    uint64_t deadline = connection->deadline_ms, steps = req->intake.received / PROGRESS_BYTES;
    connection_stop_clock(connection);
    req->failed = intake_write(req, data, &req->error) != STATUS_OK;
    if (req->intake.received / PROGRESS_BYTES > steps)
        connection_await_client(&req->server->connections, connection);
    else
        connection->deadline_ms = deadline;
}

enum MHD_Result exchange_on_request(void *loop, struct MHD_Connection *http, const char *path,
                                    const char *method, const char *version, const char *data,
                                    size_t *size, void **state)
{
    struct request *req = *state;
    if (!req)
        return MHD_NO;
    if (!req->head_seen)
        return take_head(req, method);
    if (!*size)
        return answer(req);
    take_body(req, (struct view){data, *size});
    *size = 0;
    return MHD_YES;
}

void exchange_on_end(void *loop, struct MHD_Connection *http, void **state,
                     enum MHD_RequestTerminationCode why)
{
    struct request *req = *state;
    if (!req)
        return;
    bool lingers = req->intake.left_unread && why == MHD_REQUEST_TERMINATED_COMPLETED_OK;
    request_end(req);
    connection_await_client(&req->server->connections, &req->connection);
    if (lingers)
        handoff_linger(req);
}
