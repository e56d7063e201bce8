#include "server/internal.h"

#include "base/json_write.h"

#include <assert.h>
#include <stdio.h>

static bool grow_in_pool(struct bytes *bytes, size_t capacity)
{
    struct pooled_bytes *pooled = (struct pooled_bytes *)bytes;
    struct buffer *larger = pool_take(pooled->pool, capacity);
    if (!larger)
        return false;
    if (bytes->size)
        memcpy(larger->data, bytes->data, bytes->size);
    pool_give(pooled->pool, pooled->buffer);
    pooled->buffer = larger;
    bytes->data = larger->data;
    bytes->capacity = larger->capacity;
    return true;
}

struct bytes *pooled_bytes_open(struct pooled_bytes *pooled, struct pool *pool)
{
    pooled->pool = pool;
    pooled->bytes.grow = grow_in_pool;
    return &pooled->bytes;
}

void pooled_bytes_close(struct pooled_bytes *pooled)
{
    pool_give(pooled->pool, pooled->buffer);
    *pooled = (struct pooled_bytes){0};
}

enum status error_pool_full(struct error *err)
{
    return error_set(err, STATUS_BUSY,
                     "the buffer pool has no room for this request; try again, ask for less at "
                     "once, or raise the server's --pool-bytes");
}

enum status error_ended_early(struct error *err)
{
    return error_set(err, STATUS_INTERNAL, "the reply ended before its stated length");
}

static bool is_control(char c)
{
    return (unsigned char)c < 0x20 || c == 0x7F;
}

static char *copy_escaped(struct arena *arena, const char *text)
{
    size_t size = 1;
    for (const char *c = text; *c; c++)
        size += is_control(*c) ? 3 : 1;
    char *copy = arena_alloc(arena, size), *end = copy;
    if (!copy)
        return NULL;
    for (const char *c = text; *c; c++)
        if (is_control(*c))
            end += snprintf(end, 4, "%%%02X", (unsigned char)*c);
        else
            *end++ = *c;
    *end = '\0';
    return copy;
}

void reply_header(struct request *req, const char *name, const char *value)
{
    struct header *header = arena_alloc(&req->arena, sizeof *header);
    name = arena_copy(&req->arena, view_of(name));
    value = copy_escaped(&req->arena, *value ? value : " "); /* the library refuses an empty one */
    if (!header || !name || !value) {
        req->reply.header_failed = true;
        return;
    }
    *header = (struct header){req->reply.headers, name, value};
    req->reply.headers = header;
}

struct header *reply_find_header(struct request *req, const char *name)
{
    struct header *header = req->reply.headers;
    while (header && strcmp(header->name, name) != 0)
        header = header->next;
    return header;
}

void reply_vary(struct request *req, const char *name)
{
    struct header *vary = reply_find_header(req, "Vary");
    const char *both = vary ? arena_printf(&req->arena, "%s, %s", vary->value, name) : NULL;
    if (both)
        vary->value = both;
    else
        reply_header(req, "Vary", name);
}

struct bytes *reply_body(struct request *req)
{
    return pooled_bytes_open(&req->reply.body, req->server->pool);
}

struct MHD_Response *response_of(struct request *req, struct view body)
{
    req->reply.sent = body.size;
    return MHD_create_response_from_buffer(body.size, (void *)body.data, MHD_RESPMEM_PERSISTENT);
}

static bool add_headers(struct MHD_Response *response, const struct header *latest)
{
    return !latest || (add_headers(response, latest->next) &&
                       MHD_add_response_header(response, latest->name, latest->value));
}

enum status reply_set(struct request *req, unsigned code, const char *content_type,
                      struct MHD_Response *response, struct error *err)
{
    struct reply *reply = &req->reply;
    assert(!reply->response && code < HTTP_CODES);
    reply->response = response;
    reply->code = code;
    gate_add_headers(req);
    if (!response || reply->header_failed ||
        (content_type && !MHD_add_response_header(response, "Content-Type", content_type)) ||
        !add_headers(response, reply->headers))
        return error_no_memory(err);
    return STATUS_OK;
}

enum status reply_send(struct request *req, unsigned code, const char *content_type,
                       struct error *err)
{
    if (req->reply.body.bytes.failed)
        return error_pool_full(err);
    struct view body = squeeze_body(req, content_type);
    return reply_set(req, code, content_type, response_of(req, body), err);
}

enum status reply_constant(struct request *req, const char *content_type, struct view body,
                           struct error *err)
{
    body = squeeze_constant(req, content_type, body);
    return reply_set(req, MHD_HTTP_OK, content_type, response_of(req, body), err);
}

/* This body is not the pool's: it is small, and must go out when the pool is full. */
enum status reply_problem(struct request *req, unsigned code, const char *detail, struct error *err)
{
    struct bytes text = {0};
    struct json_writer json = {.out = &text};
    json_write_object(&json, NULL);
    json_write_u64(&json, "status", code);
    json_write_string(&json, "title", MHD_get_reason_phrase_for(code));
    json_write_string(&json, "detail", detail);
    json_write_object_end(&json);
    bytes_put_char(&text, '\n');
    struct MHD_Response *response =
        text.failed ? NULL
                    : MHD_create_response_from_buffer(text.size, text.data, MHD_RESPMEM_MUST_COPY);
    req->reply.sent = text.size;
    bytes_close(&text);
    if (code == MHD_HTTP_SERVICE_UNAVAILABLE)
        reply_header(req, "Retry-After", "1");
    return reply_set(req, code, "application/problem+json", response, err);
}

void reply_reset(struct request *req)
{
    struct reply *reply = &req->reply;
    if (reply->response)
        MHD_destroy_response(reply->response);
    if (reply->outflow.charged_bytes)
        pool_refund(req->server->pool, reply->outflow.charged_bytes);
    pooled_bytes_close(&reply->body);
    *reply = (struct reply){0};
}
