#include "tests/http/site.h"

#include "api/request/page.h"
#include "api/request/query.h"
#include "api/routes.h"
#include "base/file.h"
#include "server/metrics/metrics.h"
#include "server/reply.h"

#include <inttypes.h>
#include <stdlib.h>

struct transfer {
    struct site *site;
    uint64_t size, fail_at, block_at, done;
    struct request *req;
    bool blocks_at_end;
};

static uint64_t number(const struct request *req, const char *name, uint64_t otherwise)
{
    const char *text = request_parameter(req, name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

static void wait_at_gate(struct site *site)
{
    site->blocked++;
    sem_wait(&site->gate);
    site->blocked--;
}

static void close_transfer(void *state)
{
    struct transfer *transfer = state;
    if (transfer->blocks_at_end)
        wait_at_gate(transfer->site);
    transfer->site->unclosed--;
}

static enum status open_transfer(struct request *req, struct transfer **out, struct error *err)
{
    struct transfer *transfer = *out = arena_alloc(request_arena(req), sizeof *transfer);
    *transfer =
        (struct transfer){request_context(req), number(req, "size", 0),
                          number(req, "fail_at", UINT64_MAX), number(req, "block_at", UINT64_MAX)};
    transfer->req = req;
    transfer->blocks_at_end = number(req, "block_end", 0);
    transfer->site->unclosed++;
    return arena_defer(request_arena(req), close_transfer, transfer, err);
}

static enum status read_pattern(void *state, uint64_t offset, char *out, size_t *size,
                                struct error *err)
{
    struct transfer *transfer = state;
    if (offset < transfer->done)
        return error_set(err, STATUS_INTERNAL, "the offset went back");
    if (*size > transfer->size - offset)
        *size = transfer->size - offset;
    bool blocks = transfer->block_at >= offset && transfer->block_at < offset + *size;
    if (blocks)
        TRY(request_may_block(transfer->req, err));
    transfer->done = offset + *size;
    if (transfer->fail_at < transfer->done)
        return error_set(err, STATUS_CONFLICT, "the source changed");
    if (blocks)
        wait_at_gate(transfer->site);
    for (size_t i = 0; i < *size; i++)
        out[i] = site_byte(offset + i);
    return STATUS_OK;
}

static enum status get_stream(struct request *req, struct error *err)
{
    struct transfer *transfer;
    bool unsized = false;
    TRY(query_bool(req, "unsized", &unsized, err));
    TRY(open_transfer(req, &transfer, err));
    struct stream stream = {"application/octet-stream",
                            unsized ? STREAM_SIZE_UNKNOWN : transfer->size,
                            "tag",
                            read_pattern,
                            transfer,
                            .is_quick = !strcmp(request_path(req), "/quick")};
    return reply_stream(req, &stream, err);
}

static enum status get_buffer(struct request *req, struct error *err)
{
    struct bytes *body = reply_body(req);
    for (uint64_t i = 0, size = number(req, "size", 0); i < size && !body->failed; i++)
        bytes_put_char(body, site_byte(i));
    return reply_send(req, 200, "application/octet-stream", err);
}

static enum status get_block(struct request *req, struct error *err)
{
    wait_at_gate(request_context(req));
    return reply_send(req, 204, NULL, err);
}

static enum status get_failure(struct request *req, struct error *err)
{
    reply_header(req, "X-Text", "half made");
    bytes_put_text(reply_body(req), "half made");
    return error_set(err, (enum status)number(req, "status", 0), "a \"quoted\" cause");
}

static enum status get_echo(struct request *req, struct error *err)
{
    const char *text = request_parameter(req, "text");
    reply_header(req, "X-Text", arena_printf(request_arena(req), "%.50s", text));
    bytes_put_text(reply_body(req), text);
    return reply_send(req, 200, "text/plain", err);
}

static enum status post_echo(struct request *req, struct error *err)
{
    bytes_put_view(reply_body(req), request_body(req));
    return reply_send(req, 200, "text/plain", err);
}

static enum status check_pattern(void *state, struct view data, struct error *err)
{
    struct transfer *transfer = state;
    if (transfer->block_at >= transfer->done && transfer->block_at < transfer->done + data.size)
        wait_at_gate(transfer->site);
    for (size_t i = 0; i < data.size; i++)
        if (data.data[i] != site_byte(transfer->done++))
            return error_set(err, STATUS_BAD_FILE, "a wrong byte arrived");
    if (transfer->done > transfer->fail_at)
        return error_set(err, STATUS_DISK_FULL, "the disk is full");
    return STATUS_OK;
}

static enum status open_upload(struct request *req, struct body_sink *sink, struct error *err)
{
    struct transfer *transfer;
    TRY(open_transfer(req, &transfer, err));
    if (request_parameter(req, "refuse"))
        return error_set(err, STATUS_CONFLICT, "the name is in use");
    *sink = (struct body_sink){check_pattern, transfer};
    return STATUS_OK;
}

static enum status post_upload(struct request *req, struct error *err)
{
    const struct transfer *transfer = request_sink_state(req);
    bytes_printf(reply_body(req), "%" PRIu64, transfer->done);
    return reply_send(req, 200, "text/plain", err);
}

static enum status get_format(struct request *req, struct error *err)
{
    static const struct reply_format FORMATS[] = {{"json", "application/json"},
                                                  {"raw", "application/octet-stream"},
                                                  {"text", "text/plain; charset=utf-8"}};
    size_t chosen = 1;
    TRY(query_format(req, FORMATS, COUNT_OF(FORMATS), &chosen, err));
    bytes_put_text(reply_body(req), FORMATS[chosen].name);
    return reply_send(req, 200, "text/plain", err);
}

static enum status get_numbers(struct request *req, struct error *err)
{
    struct page page;
    struct view next = {0};
    uint64_t total = 0, written = 0;
    TRY(page_begin(req, &page, err));
    for (const char *digit = "0123456789"; *digit; digit++) {
        struct view name = {digit, 1};
        if (!query_matches(req, name))
            continue;
        total++;
        if (next.data || view_compare(name, page.cursor) < 0)
            continue;
        if (written++ < page.limit)
            page_add(&page, json_integer(*digit - '0'));
        else
            next = name;
    }
    return page_send(&page, total, next, err);
}

static enum status get_site_metrics(struct request *req, struct error *err)
{
    server_put_metrics(req, reply_body(req));
    return reply_send(req, 200, METRICS_CONTENT_TYPE, err);
}

static const struct route ROUTES[] = {
    {"GET", "/stream", get_stream, "size unsized fail_at block_at"},
    {"GET", "/quick", get_stream, "size fail_at block_at", .is_quick = true},
    {"GET", "/buffer", get_buffer, "size"},
    {"GET", "/block", get_block},
    {"GET", "/fail", get_failure, "status"},
    {"GET", "/echo", get_echo, "text"},
    {"POST", "/echo", post_echo, .body_limit = SITE_BODY_LIMIT},
    {"POST", "/upload", post_upload, "refuse fail_at block_at block_end", .open_sink = open_upload},
    {"GET", "/format", get_format, "format"},
    {"GET", "/numbers", get_numbers, "limit cursor match"},
    {"GET", "/metrics", get_site_metrics},
};

static int open_with_timeout(void **state, unsigned client_timeout_ms)
{
    static const struct router ROUTER = {ROUTES, COUNT_OF(ROUTES), .repeatable = "match"};
    struct site *site = *state = calloc(1, sizeof *site);
    struct error err;
    if (!site)
        return -1;
    const struct server_config config = {&ROUTER,          site,       api_code_of,
                                         SITE_POOL_BYTES,  128 * 1024, SITE_MAX_UPLOAD,
                                         client_timeout_ms};
    return sem_init(&site->gate, 0, 0) ||
           listener_open(&(struct listen_address){"127.0.0.1", "0"}, &site->listener, &err) ||
           server_open(&config, site->listener.fd, &site->server, &err);
}

int site_open(void **state)
{
    return open_with_timeout(state, 120 * 1000);
}

int site_open_impatient(void **state)
{
    return open_with_timeout(state, 300);
}

int site_close(void **state)
{
    struct site *site = *state;
    for (int i = site->blocked; i > 0; i--)
        sem_post(&site->gate);
    server_close(site->server); /* the pool asserts that it has everything back */
    file_close(&site->listener.fd);
    int unclosed = site->unclosed;
    free(site);
    return unclosed;
}
