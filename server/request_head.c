/* Takes a request's URL and headers from libmicrohttpd, which has parsed them, and finds the route.
 * It refuses what the library lets through but a proxy in front might read in another way. */
#include "server/request_state.h"

#include <ctype.h>

/* A proxy sends "http://host/path". */
static char *skip_authority(char *url)
{
    char *scheme_end = url[0] == '/' ? NULL : strstr(url, "://");
    return scheme_end ? strchrnul(scheme_end + 3, '/') : url;
}

enum status request_set_url(struct request *req, const char *url, struct error *err)
{
    struct request_head *head = &req->head;
    head->url_bytes = strlen(url);
    char *copy = arena_copy(&req->arena, (struct view){url, head->url_bytes});
    if (!copy)
        return error_no_memory(err);
    char *path = skip_authority(copy), *mark = strchr(path, '?');
    head->path = path;
    if (mark) {
        *mark = '\0';
        head->query = view_of(mark + 1);
    }
    if (head->url_bytes > REQUEST_MAX_URL_BYTES) {
        req->refusal = HTTP_URL_TOO_LONG;
        return error_set(err, STATUS_TOO_LARGE,
                         "the URL is longer than %d bytes; split the request",
                         REQUEST_MAX_URL_BYTES);
    }
    if (strpbrk(url, " \t\r"))
        return error_set(err, STATUS_BAD_REQUEST, "the URL holds a space; write it as %%20");
    return STATUS_OK;
}

static bool is_named(struct view name, const char *wanted)
{
    return name.size == strlen(wanted) && view_is_any_case(name, wanted);
}

static bool is_token(struct view name)
{
    for (size_t i = 0; i < name.size; i++)
        if (!isalnum((unsigned char)name.data[i]) && !strchr("-!#$%&'*+.^_`|~", name.data[i]))
            return false;
    return name.size > 0;
}

static enum status check_header(struct request *req, struct view name, struct view value,
                                struct error *err)
{
    req->head.header_bytes += name.size + value.size + strlen(": \r\n");
    if (req->head.header_bytes > REQUEST_MAX_HEADER_BYTES) {
        req->refusal = HTTP_HEADERS_TOO_LARGE;
        return error_set(err, STATUS_TOO_LARGE, "the headers are longer than %d bytes; send fewer",
                         REQUEST_MAX_HEADER_BYTES);
    }
    if (!is_token(name))
        return error_set(err, STATUS_BAD_REQUEST,
                         "\"%.*s\" is not a header's name; write \"Name: value\" on one line",
                         VIEW_ARGS(name));
    if (memchr(value.data, '\r', value.size))
        return error_set(err, STATUS_BAD_REQUEST, "the header %.*s holds a stray CR",
                         VIEW_ARGS(name));
    return STATUS_OK;
}

/* `value` is as the library sees it, untrimmed, so that both agree on where the body ends. */
static enum status note_framing(struct request *req, struct view name, struct view value,
                                struct error *err)
{
    struct request_head *head = &req->head;
    if (request_header(req, "Content-Length") || request_header(req, "Transfer-Encoding"))
        return error_set(err, STATUS_BAD_REQUEST,
                         "send one Content-Length or one Transfer-Encoding, not several");
    if (is_named(name, "Content-Length")) {
        if (!view_to_u64(value, &head->length))
            return error_set(err, STATUS_BAD_REQUEST, "Content-Length must be a whole number");
        return STATUS_OK;
    }
    head->is_chunked = true;
    if (head->is_http_1_0 || !view_is_any_case(value, "chunked"))
        return error_set(err, STATUS_BAD_REQUEST,
                         "the only Transfer-Encoding taken is chunked, with HTTP/1.1");
    return STATUS_OK;
}

/* A list may be split over several headers, and no tag of it may be lost. */
static enum status note_if_match(struct request *req, const char *value, struct error *err)
{
    const char **tags = &req->head.conditions.if_match;
    *tags = *tags ? arena_printf(&req->arena, "%s,%s", *tags, value) : value;
    return *tags ? STATUS_OK : error_no_memory(err);
}

static enum status note_header(struct request *req, const struct http_header *header,
                               struct error *err)
{
    struct request_head *head = &req->head;
    struct view name = header->name;
    const char *value = header->value.data;
    if (is_named(name, "Host")) {
        if (head->caller.host)
            return error_set(err, STATUS_BAD_REQUEST, "send one Host, not several");
        head->caller.host = value;
    } else if (is_named(name, "Authorization")) {
        head->caller.authorization = value;
    } else if (is_named(name, "Origin")) {
        head->caller.origin = value;
    } else if (is_named(name, "Range")) {
        head->conditions.range = value;
    } else if (is_named(name, "If-Range")) {
        head->conditions.if_range = value;
    } else if (is_named(name, "If-None-Match")) {
        head->conditions.if_none_match = value;
    } else if (is_named(name, "If-Match")) {
        return note_if_match(req, value, err);
    } else if (is_named(name, "Expect")) {
        head->expects_continue = !head->is_http_1_0 && is_named(header->value, "100-continue");
    }
    return STATUS_OK;
}

enum status request_add_header(struct request *req, struct view name, struct view value,
                               struct error *err)
{
    struct request_head *head = &req->head;
    TRY(check_header(req, name, value, err));
    if (is_named(name, "Content-Length") || is_named(name, "Transfer-Encoding"))
        TRY(note_framing(req, name, value, err));
    struct view trimmed = view_trim(value);
    if (trimmed.size != value.size)
        trimmed.data = arena_copy(&req->arena, trimmed);
    struct http_header *header = arena_alloc(&req->arena, sizeof *header);
    if (!header || !trimmed.data)
        return error_no_memory(err);
    *header = (struct http_header){NULL, name, trimmed};
    if (head->last_header)
        head->last_header->next = header;
    else
        head->headers = header;
    head->last_header = header;
    return note_header(req, header, err);
}

const char *request_header(const struct request *req, const char *name)
{
    for (const struct http_header *header = req->head.headers; header; header = header->next)
        if (is_named(header->name, name))
            return header->value.data;
    return NULL;
}

static enum status refuse_path(struct request *req, struct error *err)
{
    struct view path = view_of(req->head.path);
    const char *methods = router_methods(req->environment->config.router, path, &req->arena);
    if (!methods)
        return error_no_memory(err);
    if (!*methods)
        return error_set(err, STATUS_NOT_FOUND, "there is no route %.*s; GET / lists the routes",
                         VIEW_ARGS(path));
    reply_header(req, "Allow", methods);
    error_format(err, STATUS_BAD_REQUEST, 0, "%.*s does not take %.20s; it takes %s",
                 VIEW_ARGS(path), req->head.method, methods);
    return reply_problem(req, HTTP_METHOD_NOT_ALLOWED, err->message, err);
}

enum status request_admit(struct request *req, struct error *err)
{
    const struct router *router = req->environment->config.router;
    bool found = router_find(router, req->head.method, view_of(req->head.path), &req->match);
    TRY(access_filter_check(req, err));
    if (req->reply.code)
        return STATUS_OK;
    if (!found)
        return refuse_path(req, err);
    TRY(router_decode(router, req->head.query, &req->arena, &req->match, err));
    req->query_is_known = true;
    return request_check_tag_early(req, err);
}
