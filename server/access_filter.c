/* Holds each request to the rules of access.h, and tells browsers what other sites may see. */
#include "server/request_state.h"

static enum need need_of(const struct request *req)
{
    const struct route *route = req->match.route;
    if (!route)
        return NEED_READ;
    switch (route->audience) {
    case FOR_ANYONE:
        return NEED_NO_TOKEN;
    case FOR_BROWSERS: {
        /* First and without a weight, as browsers send it, so that no other form can be preferred.
         */
        const char *accept = request_header(req, "Accept");
        struct view first = {accept, accept ? strcspn(accept, ",") : 0};
        return view_is(first, "text/html") ? NEED_NO_TOKEN : NEED_READ;
    }
    default:
        return route_writes(route) ? NEED_WRITE : NEED_READ;
    }
}

static enum status refuse(struct request *req, const struct access_refusal *refusal,
                          struct error *err)
{
    if (refusal->challenge)
        reply_header(req, "WWW-Authenticate", refusal->challenge);
    return reply_problem(req, refusal->code, refusal->detail, err);
}

/* It grants nothing: the request that follows is checked as any other, and its page can then read
 * why it was refused. */
static enum status answer_preflight(struct request *req, struct error *err)
{
    const struct server_config *config = &req->environment->config;
    const char *headers = request_header(req, "Access-Control-Request-Headers");
    const char *methods = router_methods(config->router, view_of(req->head.path), &req->arena);
    if (!methods)
        return error_no_memory(err);
    if (!access_shares_with(&config->access, req->head.caller.origin))
        return error_set(err, STATUS_FORBIDDEN,
                         "pages from this Origin may not call the server; --cors ORIGIN lets them");
    reply_header(req, "Access-Control-Allow-Methods", *methods ? methods : "GET");
    if (headers)
        reply_header(req, "Access-Control-Allow-Headers", headers);
    if (request_header(req, "Access-Control-Request-Private-Network"))
        reply_header(req, "Access-Control-Allow-Private-Network", "true");
    reply_header(req, "Access-Control-Max-Age", "3600");
    return reply_send(req, HTTP_NO_CONTENT, NULL, err);
}

enum status access_filter_check(struct request *req, struct error *err)
{
    if (req->match.route && req->match.route->audience == FOR_PROBES)
        return STATUS_OK;
    bool is_preflight = req->head.caller.origin && !strcmp(req->head.method, "OPTIONS") &&
                        request_header(req, "Access-Control-Request-Method");
    const struct access_refusal *refusal =
        access_check(&req->environment->config.access, &req->head.caller,
                     is_preflight ? NEED_NO_TOKEN : need_of(req));
    if (refusal)
        return refuse(req, refusal, err);
    return is_preflight ? answer_preflight(req, err) : STATUS_OK;
}

void access_filter_add_headers(struct request *req)
{
    const struct access *access = &req->environment->config.access;
    if (!access->origin_count)
        return;
    reply_vary(req, "Origin");
    if (!access_shares_with(access, req->head.caller.origin))
        return;
    const char *names = "Content-Length";
    for (const struct http_header *header = req->reply.headers; header && names;
         header = header->next)
        names = arena_printf(&req->arena, "%s, %s", header->name.data, names);
    reply_header(req, "Access-Control-Allow-Origin", req->head.caller.origin);
    reply_header(req, "Access-Control-Expose-Headers", names ? names : "*");
}
