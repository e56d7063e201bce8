#include "base/machine.h"
#include "server/internal.h"

#include <assert.h>

enum { KEPT_BUFFER_BYTES = 8 * 1024 };

/* A proxy sends "http://host/path". */
static char *skip_authority(char *target)
{
    char *scheme_end = target[0] == '/' ? NULL : strstr(target, "://");
    return scheme_end ? strchrnul(scheme_end + 3, '/') : target;
}

static void note_header(struct request *req, const struct field *field)
{
    if (field_is(field, "Host"))
        req->caller.host = field->value;
    else if (field_is(field, "Authorization"))
        req->caller.authorization = field->value;
    else if (field_is(field, "Origin"))
        req->caller.origin = field->value;
    else if (field_is(field, "Range"))
        req->conditions.range = field->value;
    else if (field_is(field, "If-Range"))
        req->conditions.if_range = field->value;
    else if (field_is(field, "If-None-Match"))
        req->conditions.if_none_match = field->value;
}

void request_begin(struct request *req)
{
    const struct head *head = &req->head;
    req->started_us = machine_us();
    atomic_fetch_add_explicit(&req->connection.loop->busy, 1, memory_order_relaxed);
    for (size_t i = 0; i < head->field_count; i++)
        note_header(req, &head->fields[i]);
    if (!head->target)
        return;
    char *path = skip_authority(head->target), *mark = strchr(path, '?');
    req->is_head = !strcmp(head->method, "HEAD");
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
    return reply_problem(req, HTTP_METHOD_NOT_ALLOWED, err->message, err);
}

enum status request_route(struct request *req, struct error *err)
{
    const struct router *router = req->server->config.router;
    const char *method = req->head.method;
    bool found = router_find(router, method, view_of(req->path), &req->match);
    TRY(gate_check(req, err));
    if (req->reply.code)
        return STATUS_OK;
    if (!found)
        return refuse_path(req, method, err);
    TRY(router_decode(router, req->query, &req->arena, &req->match, err));
    req->query_is_known = true;
    return STATUS_OK;
}

static void let_go_if_large(struct bytes *buffer)
{
    if (!buffer->size && buffer->capacity > KEPT_BUFFER_BYTES)
        bytes_close(buffer);
}

void request_end(struct request *req)
{
    bool had_begun = req->phase != PHASE_HEAD && req->phase != PHASE_LINGER;
    if (had_begun)
        tally_request(req);
    /* Clean-ups may still look at the bodies. */
    arena_reset(&req->arena);
    budget_release(req);
    reply_reset(req);
    pooled_bytes_close(&req->intake.memory);
    bytes_clear(&req->output);
    let_go_if_large(&req->input);
    let_go_if_large(&req->output);
    memset(&req->phase, 0, sizeof *req - offsetof(struct request, phase));
    if (had_begun)
        atomic_fetch_sub_explicit(&req->connection.loop->busy, 1, memory_order_release);
}

enum status request_may_block(const struct request *req, struct error *err)
{
    return req->connection.in_loop ? error_set(err, STATUS_WOULD_BLOCK, "this needs a worker")
                                   : STATUS_OK;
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
        if (*req->match.parameters[i].name == *name && !strcmp(req->match.parameters[i].name, name))
            return req->match.parameters[i].value;
    return NULL;
}

const char *request_header(const struct request *req, const char *name)
{
    return head_find(&req->head, name);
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
