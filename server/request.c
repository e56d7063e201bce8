/* Runs a request's handler, ends the request, and answers what a handler asks about it. */
#include "base/log.h"
#include "server/request_state.h"

#include <assert.h>
#include <stdio.h>

struct request_release {
    struct request_release *next;
    void (*run)(void *);
    void *object;
};

enum status request_on_return(struct request *req, void (*release)(void *), void *object,
                              struct error *err)
{
    struct request_release *entry = arena_alloc(&req->arena, sizeof *entry);
    if (!entry) {
        release(object);
        return error_no_memory(err);
    }
    *entry = (struct request_release){req->releases, release, object};
    req->releases = entry;
    return STATUS_OK;
}

enum status request_handle(struct request *req, struct error *err)
{
    const struct route *route = req->match.route;
    assert(!request_is_settled(req));
    if (!route->is_quick)
        TRY(request_may_block(req, err));
    TRY(request_body_flush(req, err));
    enum status status = route->handler(req, err);
    for (; req->releases; req->releases = req->releases->next)
        req->releases->run(req->releases->object);
    if (status == STATUS_WOULD_BLOCK)
        reply_reset(req);
    TRY(status);
    if (!req->reply.code)
        return error_set(err, STATUS_INTERNAL, "the handler made no reply");
    return request_check_tag_late(req, err);
}

enum status request_report_failure(struct request *req)
{
    struct error *err = &req->error;
    unsigned code = req->refusal ? req->refusal : req->environment->config.code_of(err->status);
    if (code == HTTP_INTERNAL_ERROR)
        log_line(stderr, "slabd: %s failed: %s",
                 req->match.route ? req->match.route->pattern : "a request", err->message);
    reply_reset(req);
    req->failed = false;
    return reply_problem(req, code, err->message, err);
}

void request_end(struct request *req)
{
    /* The arena goes first, since its clean-ups may still look at the bodies. */
    arena_reset(&req->arena);
    request_release_budget(req);
    reply_reset(req);
    pooled_bytes_close(&req->body.memory);
    bytes_close(&req->body.waiting);
    memset(&req->head, 0, sizeof *req - offsetof(struct request, head));
}

enum status request_may_block(const struct request *req, struct error *err)
{
    return req->on_worker ? STATUS_OK : error_set(err, STATUS_WOULD_BLOCK, "this needs a worker");
}

bool request_is_in_loop(const struct request *req)
{
    return !req->on_worker;
}

struct arena *request_arena(struct request *req)
{
    return &req->arena;
}

void *request_context(const struct request *req)
{
    return req->environment->config.context;
}

bool request_is_head(const struct request *req)
{
    return !strcmp(req->head.method, "HEAD");
}

const char *request_path(const struct request *req)
{
    return req->head.path;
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
