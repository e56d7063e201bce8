/* Request bodies: their limits, and where they go. A sink may block, so a worker feeds it. */
#include "base/machine.h"
#include "server/internal.h"

#include <inttypes.h>

enum { CHEAP_DRAIN_BYTES = 64 * 1024, PROGRESS_BYTES = 64 * 1024, READ_BYTES = 128 * 1024 };

static enum status check_size(const struct intake *intake, uint64_t size, struct error *err)
{
    if (size <= intake->limit)
        return STATUS_OK;
    return error_set(err, STATUS_TOO_LARGE, "the body is larger than %" PRIu64 " bytes; %s",
                     intake->limit,
                     intake->sink.write ? "the server's --max-upload sets that limit"
                                        : "send less in one request");
}

static enum status open_destination(struct request *req, struct error *err)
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
    return check_size(intake, req->head.length, err);
}

static enum status deliver(struct intake *intake, struct view data, struct error *err)
{
    TRY(check_size(intake, intake->received, err));
    if (intake->sink.write)
        return intake->sink.write(intake->sink.state, data, err);
    if (intake->memory.pool)
        bytes_put_view(&intake->memory.bytes, data);
    return intake->memory.bytes.failed ? error_pool_full(err) : STATUS_OK;
}

static bool has_ended(const struct request *req)
{
    return req->head.is_chunked ? req->intake.chunks.part == CHUNKS_ENDED
                                : req->intake.received == req->head.length;
}

/* A refusal waits for a small rest of the body to pass, so that the connection can stay open. */
static enum turn go_on(struct request *req, enum turn turn)
{
    struct intake *intake = &req->intake;
    bool is_cheap = !req->head.is_chunked && (intake->is_invited || !req->head.expects_continue) &&
                    req->head.length - intake->received <= CHEAP_DRAIN_BYTES;
    intake->left_unread = !has_ended(req);
    bool is_over = !intake->left_unread || (request_is_settled(req) && !is_cheap);
    req->phase = is_over ? PHASE_HANDLE : PHASE_BODY;
    return is_over ? TURN_AGAIN : turn;
}

enum turn intake_admit(struct request *req)
{
    if (!request_is_settled(req)) {
        if (req->match.route->open_sink && req->connection.in_loop)
            return exchange_reserve_worker(req) ? TURN_WORKER : TURN_AGAIN;
        req->failed = open_destination(req, &req->error) != STATUS_OK;
    }
    if (has_ended(req))
        return go_on(req, TURN_AGAIN);
    req->intake.is_invited = req->head.expects_continue && !request_is_settled(req);
    if (req->intake.is_invited)
        req->pending[0] = view_of("HTTP/1.1 100 Continue\r\n\r\n");
    exchange_await_client(req);
    return go_on(req, TURN_AGAIN);
}

/* False if the body's framing is broken. */
static bool take_piece(struct request *req, struct view *input, struct view *data)
{
    uint64_t left = req->head.length - req->intake.received;
    if (req->head.is_chunked)
        return chunks_decode(&req->intake.chunks, input, data, &req->error) == STATUS_OK;
    *data = (struct view){input->data, input->size < left ? input->size : left};
    *input = view_after(*input, data->size);
    return true;
}

/* Leaves in `input` what follows the body. Only steady progress earns the client more time, but its
 * clock stands while the sink works. */
static void consume(struct request *req, struct view *input)
{
    struct intake *intake = &req->intake;
    uint64_t steps = intake->received / PROGRESS_BYTES, started_ms = machine_ms();
    for (struct view data; input->size && !has_ended(req);) {
        bool was_settled = request_is_settled(req);
        if ((was_settled && req->head.is_chunked) || !take_piece(req, input, &data)) {
            req->failed = true;
            return;
        }
        intake->received += data.size;
        if (data.size && !was_settled)
            req->failed = deliver(intake, data, &req->error) != STATUS_OK;
    }
    req->connection.deadline_ms += machine_ms() - started_ms;
    if (intake->received / PROGRESS_BYTES > steps)
        exchange_await_client(req);
}

static bool needs_worker(const struct request *req)
{
    return req->connection.in_loop && req->intake.sink.write && !request_is_settled(req);
}

static enum wire_result receive(struct request *req)
{
    char buffer[READ_BYTES];
    size_t size = needs_worker(req) ? 1 : sizeof buffer; /* one byte shows that there is work */
    enum wire_result result = wire_read(&req->connection.wire, buffer, &size);
    struct view input = {buffer, size};
    if (!needs_worker(req))
        consume(req, &input);
    bytes_put_view(&req->input, input);
    return req->input.failed ? WIRE_BROKEN : result;
}

enum turn intake_step(struct request *req)
{
    enum wire_result result = wire_write(&req->connection.wire, req->pending);
    if (result != WIRE_DONE)
        return turn_after(result);
    if (!req->input.size) {
        result = receive(req);
        return result == WIRE_DONE ? go_on(req, TURN_YIELD) : turn_after(result);
    }
    if (needs_worker(req))
        return exchange_reserve_worker(req) ? TURN_WORKER : go_on(req, TURN_AGAIN);
    struct view input = bytes_view(&req->input);
    consume(req, &input);
    bytes_drop_first(&req->input, req->input.size - input.size);
    return go_on(req, TURN_AGAIN);
}
