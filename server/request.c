#include "server/internal.h"

#include <assert.h>

/* A proxy sends "http://host/path". */
static const char *skip_authority(const char *target)
{
    const char *scheme_end = target[0] == '/' ? NULL : strstr(target, "://");
    return scheme_end ? strchrnul(scheme_end + 3, '/') : target;
}

void request_begin(struct request *req, const char *target)
{
    struct view whole = view_of(skip_authority(target));
    char *path = arena_copy(&req->arena, whole);
    char *mark = path ? strchr(path, '?') : NULL;
    req->path = path;
    if (mark) {
        *mark = '\0';
        req->query = view_of(mark + 1);
    }
}

static enum status refuse_path(struct request *req, const char *method, struct error *err)
{
    struct view path = view_of(req->path);
    const char *methods = router_methods(req->server->config.router, path, &req->arena);
    if (!methods)
        return error_no_memory(err);
    if (!*methods)
        return error_set(err, STATUS_NOT_FOUND, "there is no route %.*s; GET / lists the routes",
                         VIEW_ARGS(path));
    reply_header(req, "Allow", methods);
    error_format(err, STATUS_BAD_REQUEST, 0, "%.*s does not take %.20s; it takes %s",
                 VIEW_ARGS(path), method, methods);
    return reply_problem(req, MHD_HTTP_METHOD_NOT_ALLOWED, err->message, err);
}

enum status request_route(struct request *req, const char *method, struct error *err)
{
    const struct router *router = req->server->config.router;
    if (!req->path)
        return error_no_memory(err);
    struct view path = view_of(req->path);
    if (path.size + req->query.size > SERVER_MAX_URL_BYTES) {
        error_format(err, STATUS_TOO_LARGE, 0, "the URL is longer than %d bytes; split the request",
                     SERVER_MAX_URL_BYTES);
        return reply_problem(req, MHD_HTTP_URI_TOO_LONG, err->message, err);
    }
    bool found = router_find(router, method, path, &req->match);
    TRY(gate_check(req, err));
    if (req->reply.response)
        return STATUS_OK;
    if (!found)
        return refuse_path(req, method, err);
    TRY(router_decode(router, req->query, &req->arena, &req->match, err));
    req->query_is_known = true;
    return STATUS_OK;
}

void request_end(struct request *req)
{
    if (req->head_seen)
        tally_request(req);
    /* Clean-ups may still look at the bodies. */
    arena_reset(&req->arena);
    budget_release(req);
    reply_reset(req);
    pooled_bytes_close(&req->intake.memory);
    memset(&req->path, 0, sizeof *req - offsetof(struct request, path));
    atomic_store_explicit(&req->connection.busy, false, memory_order_release);
}

struct arena *request_arena(struct request *req)
{
    return &req->arena;
}

void *request_context(const struct request *req)
{
    return req->server->config.context;
}

bool request_is_head(const struct request *req)
{
    return req->is_head;
}

const char *request_path(const struct request *req)
{
    return req->path;
}

static size_t find_capture(const struct request *req, const char *placeholder)
{
    size_t i = 0;
    while (i < req->match.capture_count && !view_is(req->match.captures[i].name, placeholder))
        i++;
    return i;
}

bool request_has_capture(const struct request *req, const char *placeholder)
{
    return find_capture(req, placeholder) < req->match.capture_count;
}

struct view request_capture(const struct request *req, const char *placeholder)
{
    size_t i = find_capture(req, placeholder);
    assert(i < req->match.capture_count);
    return req->match.captures[i].text;
}

const struct parameter *request_parameters(const struct request *req, size_t *count)
{
    *count = req->match.parameter_count;
    return req->match.parameters;
}

const char *request_parameter(const struct request *req, const char *name)
{
    for (size_t i = 0; i < req->match.parameter_count; i++)
        if (!strcmp(req->match.parameters[i].name, name))
            return req->match.parameters[i].value;
    return NULL;
}

const char *request_header(const struct request *req, const char *name)
{
    return MHD_lookup_connection_value(req->http, MHD_HEADER_KIND, name);
}

struct view request_body(const struct request *req)
{
    const struct bytes *body = &req->intake.memory.bytes;
    return body->size ? bytes_view(body) : view_of("");
}

static void return_loan(void *loan)
{
    pooled_bytes_close(loan);
}

void *request_borrow(struct request *req, size_t *bytes)
{
    enum { SHARES = 64 };
    struct error ignored;
    struct pool *pool = req->server->pool;
    size_t share = pool_stats(pool).cap_bytes / SHARES;
    struct pooled_bytes *loan = arena_alloc(&req->arena, sizeof *loan);
    if (!loan)
        return NULL;
    *bytes = *bytes < share ? *bytes : share;
    *loan = (struct pooled_bytes){.pool = pool, .buffer = pool_take(pool, *bytes)};
    if (!loan->buffer || arena_defer(&req->arena, return_loan, loan, &ignored) != STATUS_OK)
        return NULL;
    return loan->buffer->data;
}

void *request_sink_state(const struct request *req)
{
    return req->intake.sink.state;
}
