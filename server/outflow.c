/* Puts a reply on the wire: its head, and then its body, a window at a time. */
#include "base/log.h"
#include "base/machine.h"
#include "base/number.h"
#include "server/internal.h"

#include <stdio.h>
#include <time.h>

static const char *date_line(void)
{
    static _Thread_local time_t written;
    static _Thread_local char line[48];
    struct tm parts;
    time_t now = time(NULL);
    if (now != written && gmtime_r(&now, &parts))
        strftime(line, sizeof line, "\r\nDate: %a, %d %b %Y %H:%M:%S GMT\r\n", &parts);
    written = now;
    return line;
}

static void put_chunk_size(struct bytes *out, const struct reply *reply)
{
    if (reply->is_chunked && reply->data.size)
        bytes_printf(out, "%zx\r\n", reply->data.size);
}

static void put_head(struct bytes *out, const struct request *req)
{
    const struct reply *reply = &req->reply;
    bytes_put_text(out, "HTTP/1.1 ");
    number_put_u64(out, reply->code);
    bytes_put_char(out, ' ');
    bytes_put_text(out, code_title(reply->code));
    bytes_put_text(out, date_line());
    if (reply->closes || req->head.is_old)
        bytes_put_text(out, reply->closes ? "Connection: close\r\n" : "Connection: keep-alive\r\n");
    for (const struct header *header = reply->headers; header; header = header->next) {
        bytes_put_view(out, header->name);
        bytes_put(out, ": ", 2);
        bytes_put_view(out, header->value);
        bytes_put(out, "\r\n", 2);
    }
    if (reply->is_chunked)
        bytes_put_text(out, "Transfer-Encoding: chunked\r\n");
    if (reply->length != STREAM_SIZE_UNKNOWN && reply->code != HTTP_NO_CONTENT) {
        bytes_put_text(out, "Content-Length: ");
        number_put_u64(out, reply->length);
        bytes_put(out, "\r\n", 2);
    }
    bytes_put(out, "\r\n", 2);
}

/* Sends the reply's data next, after what `output` holds. */
static bool queue(struct request *req)
{
    struct reply *reply = &req->reply;
    const char *ending = reply->has_more ? "\r\n" : "\r\n0\r\n\r\n";
    put_chunk_size(&req->output, reply);
    req->pending[0] = bytes_view(&req->output);
    req->pending[1] = reply->data;
    if (reply->is_chunked)
        req->pending[2] = view_of(reply->data.size ? ending : ending + 2);
    reply->sent += reply->data.size;
    return !req->output.failed;
}

bool outflow_begin(struct request *req)
{
    struct reply *reply = &req->reply;
    if (req->is_head || reply->code == HTTP_NO_CONTENT) {
        reply->data.size = 0;
        reply->has_more = false;
    }
    /* An old client knows no chunks, and takes the close for the end. */
    bool is_unsized = reply->has_more && reply->length == STREAM_SIZE_UNKNOWN;
    reply->is_chunked = is_unsized && !req->head.is_old;
    bool is_unframed = is_unsized && req->head.is_old;
    if (is_unframed)
        wire_set_resetting(&req->connection.wire, true);
    reply->closes = req->head.closes || req->intake.left_unread || is_unframed ||
                    atomic_load_explicit(&req->server->draining, memory_order_relaxed);
    req->answered = true;
    req->phase = PHASE_SEND;
    put_head(&req->output, req);
    return queue(req);
}

static enum turn cut_short(struct request *req)
{
    log_line(stderr, "slabd: a reply of %s was cut short: %s", req->match.route->pattern,
             req->error.message);
    return TURN_CLOSE;
}

/* Past its first window a reply is a worker's, which goes on for as long as the client keeps up. */
static enum turn refill(struct request *req)
{
    if (req->connection.in_loop)
        return exchange_reserve_worker(req) ? TURN_WORKER : cut_short(req);
    machine_give_way();
    if (stream_fill(req, &req->error) != STATUS_OK)
        return cut_short(req);
    bytes_clear(&req->output);
    return queue(req) ? TURN_AGAIN : TURN_CLOSE;
}

enum turn outflow_step(struct request *req)
{
    struct view *pending = req->pending;
    if (req->reply.has_more && !pending[0].size && !pending[1].size && !pending[2].size)
        return refill(req);
    enum wire_result result = wire_write(&req->connection.wire, pending);
    if (result != WIRE_DONE)
        return turn_after(result);
    if (req->reply.has_more)
        return TURN_YIELD;
    req->phase = PHASE_CONCLUDE;
    return TURN_AGAIN;
}
