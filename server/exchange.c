#include "server/exchange.h"

#include "base/file.h"
#include "base/log.h"
#include "base/machine.h"
#include "server/internal.h"

#include <stdio.h>
#include <stdlib.h>

enum { HEAD_READ_BYTES = 4096, LINGER_MS = 30000, LINGER_SILENCE_MS = 5000 };

void exchange_await_client(struct request *req)
{
    req->connection.deadline_ms = machine_ms() + req->server->config.patience_ms;
}

bool exchange_reserve_worker(struct request *req)
{
    if (workers_reserve(&req->server->workers))
        return true;
    error_format(&req->error, STATUS_BUSY, 0, "the server has no thread to spare; try again");
    req->failed = true;
    return false;
}

/* A short read shows the socket to be empty, which saves the read that would say so. */
static enum wire_result read_more(struct request *req, char *room, size_t size)
{
    struct connection *connection = &req->connection;
    size_t count = size;
    enum wire_result result =
        connection->may_read ? wire_read(&connection->wire, room, &count) : WIRE_WAIT;
    if (result == WIRE_DONE)
        req->input.size += count;
    if (result != WIRE_DONE || (count < size && !connection->wire.session && !connection->hung_up))
        connection->may_read = false;
    return result;
}

static void skip_blank_lines(struct bytes *input)
{
    size_t count = 0;
    while (count < input->size && (input->data[count] == '\r' || input->data[count] == '\n'))
        count++;
    bytes_drop_first(input, count);
}

static enum turn take_head(struct request *req)
{
    struct bytes *input = &req->input;
    size_t size = 0;
    if (!req->connection.in_loop)
        return TURN_WAIT;
    if (req->head.scanned == input->size) {
        char *room = bytes_reserve(input, HEAD_READ_BYTES);
        enum wire_result result = room ? read_more(req, room, HEAD_READ_BYTES) : WIRE_BROKEN;
        if (result != WIRE_DONE)
            return turn_after(result);
    }
    skip_blank_lines(input);
    enum status status =
        input->size ? head_measure(&req->head, bytes_view(input), &size, &req->error) : STATUS_OK;
    if (status == STATUS_OK && !size)
        return TURN_YIELD;
    if (status == STATUS_OK)
        status = head_parse(&req->head, (struct view){input->data, size}, &req->arena, &req->error);
    bytes_drop_first(input, size);
    request_begin(req);
    req->intake.left_unread = status != STATUS_OK;
    req->failed = status != STATUS_OK || request_route(req, &req->error) != STATUS_OK;
    req->phase = status == STATUS_OK ? PHASE_ADMIT : PHASE_HANDLE;
    return TURN_AGAIN;
}

static enum status run_handler(struct request *req, struct error *err)
{
    const struct route *route = req->match.route;
    if (req->connection.in_loop && !route->is_quick)
        return STATUS_WOULD_BLOCK;
    file_set_impatient(req->connection.in_loop);
    enum status status = route->handler(req, err);
    file_set_impatient(false);
    return status != STATUS_OK || req->reply.code
               ? status
               : error_set(err, STATUS_INTERNAL, "the handler made no reply");
}

static enum status replace_with_problem(struct request *req, struct error *err)
{
    unsigned code =
        req->head.refusal ? req->head.refusal : req->server->config.code_of(err->status);
    if (code == HTTP_INTERNAL_ERROR)
        log_line(stderr, "slabd: %s failed: %s",
                 req->match.route ? req->match.route->pattern : "a request", err->message);
    reply_reset(req);
    return reply_problem(req, code, err->message, err);
}

static enum turn handle(struct request *req)
{
    req->connection.deadline_ms = 0;
    if (!request_is_settled(req)) {
        enum status status = run_handler(req, &req->error);
        if (status == STATUS_WOULD_BLOCK && req->connection.in_loop) {
            reply_reset(req);
            if (exchange_reserve_worker(req))
                return TURN_WORKER;
        }
        req->failed = status != STATUS_OK;
    }
    if (req->failed && replace_with_problem(req, &req->error) != STATUS_OK)
        return TURN_CLOSE;
    return outflow_begin(req) ? TURN_AGAIN : TURN_CLOSE;
}

static bool may_have_input(const struct request *req)
{
    return !req->connection.in_loop || req->input.size || req->connection.may_read;
}

static enum turn conclude(struct request *req)
{
    bool closes = req->reply.closes;
    bool is_spent = req->head.closes && !req->intake.left_unread && !may_have_input(req);
    if (closes && wire_finish(&req->connection.wire) == WIRE_WAIT)
        return TURN_WAIT;
    request_end(req);
    if (!closes) {
        exchange_await_client(req);
        return may_have_input(req) ? TURN_YIELD : TURN_WAIT;
    }
    req->phase = PHASE_LINGER;
    req->linger_until_ms = machine_ms() + LINGER_MS;
    req->connection.deadline_ms = machine_ms() + LINGER_SILENCE_MS;
    return is_spent ? TURN_CLOSE : TURN_AGAIN;
}

/* Closing a socket with unread bytes resets it, and the client would see that and not the reply. */
static enum turn linger(struct request *req)
{
    enum wire_result result = wire_discard(&req->connection.wire);
    if (result != WIRE_DONE)
        return turn_after(result);
    req->connection.deadline_ms = machine_ms() + LINGER_SILENCE_MS;
    return machine_ms() < req->linger_until_ms ? TURN_YIELD : TURN_CLOSE;
}

/* Cleaning up after a sink may block, as when a large file is removed. */
static enum turn abandon(struct request *req)
{
    if (!req->connection.in_loop) {
        request_end(req);
    } else if (req->intake.sink.write && workers_reserve(&req->server->workers)) {
        req->phase = PHASE_ABANDON;
        return TURN_WORKER;
    }
    return TURN_CLOSE;
}

enum turn exchange_step(struct connection *connection)
{
    static enum turn (*const STEPS[])(struct request *) = {
        [PHASE_HEAD] = take_head, [PHASE_ADMIT] = intake_admit, [PHASE_BODY] = intake_step,
        [PHASE_HANDLE] = handle,  [PHASE_SEND] = outflow_step,  [PHASE_CONCLUDE] = conclude,
        [PHASE_LINGER] = linger,  [PHASE_ABANDON] = abandon,
    };
    struct request *req = (struct request *)connection;
    enum turn turn = STEPS[req->phase](req);
    return turn == TURN_CLOSE ? abandon(req) : turn;
}

struct connection *exchange_open(struct server *server, int fd, const struct sockaddr *peer)
{
    struct request *req = calloc(1, sizeof *req);
    if (!req) {
        file_close(&fd);
        return NULL;
    }
    req->server = server;
    memcpy(&req->peer, peer,
           peer->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in));
    exchange_await_client(req);
    if (wire_open(&req->connection.wire, fd, server->tls))
        return &req->connection;
    exchange_close(&req->connection);
    return NULL;
}

void exchange_close(struct connection *connection)
{
    struct request *req = (struct request *)connection;
    request_end(req);
    wire_close(&connection->wire);
    bytes_close(&req->input);
    bytes_close(&req->output);
    arena_close(&req->arena);
    free(req);
}
