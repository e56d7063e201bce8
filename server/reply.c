/* Gathers a reply's code, headers and body, which server/daemon/ then sends. */
#include "base/document.h"
#include "server/request_state.h"

#include <assert.h>
#include <stdio.h>

static bool grow_in_pool(struct bytes *bytes, size_t capacity)
{
    struct pooled_bytes *pooled = (struct pooled_bytes *)bytes;
    struct pool_buffer *larger = pool_take(pooled->pool, capacity);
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

/* Its data is NULL if memory runs out. */
static struct view copy_escaped(struct arena *arena, const char *text)
{
    size_t size = 0;
    while (!is_control(text[size]))
        size++;
    if (!text[size])
        return (struct view){arena_copy(arena, (struct view){text, size}), size};
    for (const char *c = text + size; *c; c++)
        size += is_control(*c) ? 3 : 1;
    char *copy = arena_alloc(arena, size + 1), *end = copy;
    if (!copy)
        return (struct view){0};
    for (const char *c = text; *c; c++)
        if (is_control(*c))
            end += snprintf(end, 4, "%%%02X", (unsigned char)*c);
        else
            *end++ = *c;
    *end = '\0';
    return (struct view){copy, size};
}

void reply_put_header(struct request *req, struct view name, struct view value)
{
    struct reply *reply = &req->reply;
    struct http_header *header = arena_alloc(&req->arena, sizeof *header);
    if (!header || !value.data) {
        reply->header_failed = true;
        return;
    }
    *header = (struct http_header){NULL, name, value};
    if (reply->last_header)
        reply->last_header->next = header;
    else
        reply->headers = header;
    reply->last_header = header;
}

void reply_header(struct request *req, const char *name, const char *value)
{
    reply_put_header(req, view_of(name), copy_escaped(&req->arena, value));
}

struct http_header *reply_find_header(struct request *req, const char *name)
{
    struct http_header *header = req->reply.headers;
    while (header && !view_is(header->name, name))
        header = header->next;
    return header;
}

void reply_change_header(struct request *req, struct http_header *header, const char *value)
{
    req->reply.header_failed |= !value;
    if (value)
        header->value = view_of(value);
}

void reply_vary(struct request *req, const char *name)
{
    struct http_header *vary = reply_find_header(req, "Vary");
    if (vary)
        reply_change_header(req, vary, arena_printf(&req->arena, "%s, %s", vary->value.data, name));
    else
        reply_header(req, "Vary", name);
}

struct bytes *reply_body(struct request *req)
{
    return pooled_bytes_open(&req->reply.body, req->environment->pool);
}

enum status reply_set(struct request *req, unsigned code, const char *content_type,
                      struct view data, uint64_t length, struct error *err)
{
    struct reply *reply = &req->reply;
    assert(!reply->code && code < HTTP_CODES);
    reply->code = code;
    reply->data = data;
    reply->length = length;
    access_filter_add_headers(req);
    if (content_type)
        reply_put_header(req, view_of("Content-Type"), view_of(content_type));
    return reply->header_failed ? error_no_memory(err) : STATUS_OK;
}

enum status reply_send(struct request *req, unsigned code, const char *content_type,
                       struct error *err)
{
    if (req->reply.body.bytes.failed)
        return error_pool_full(err);
    struct view body = reply_compress_body(req, content_type);
    return reply_set(req, code, content_type, body, body.size, err);
}

enum status reply_constant(struct request *req, const char *content_type, struct view body,
                           struct error *err)
{
    body = reply_compress_constant(req, content_type, body);
    return reply_set(req, HTTP_OK, content_type, body, body.size, err);
}

/* This body is not the pool's: it is small, and must go out when the pool is full. */
enum status reply_problem(struct request *req, unsigned code, const char *detail, struct error *err)
{
    struct bytes text = {0};
    document_put(&text, json_pack("{s:i, s:s, s:o}", "status", (int)code, "title",
                                  http_code_title(code), "detail", document_text(detail)));
    bytes_put_char(&text, '\n');
    struct view body = {text.failed ? NULL : arena_copy(&req->arena, bytes_view(&text)), text.size};
    bytes_close(&text);
    if (!body.data)
        return error_no_memory(err);
    const char *explained = req->environment->config.router->explains_below;
    if (explained && req->head.path &&
        view_starts_with(view_of(req->head.path), view_of(explained)))
        reply_header(req, "X-Error-Message", detail);
    if (code == HTTP_UNAVAILABLE)
        reply_header(req, "Retry-After", "1");
    return reply_set(req, code, "application/problem+json", body, body.size, err);
}

void reply_reset(struct request *req)
{
    struct reply *reply = &req->reply;
    if (reply->window.charged_bytes)
        pool_refund(req->environment->pool, reply->window.charged_bytes);
    pooled_bytes_close(&reply->body);
    *reply = (struct reply){0};
}
