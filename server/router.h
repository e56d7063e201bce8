/* From a method and a URL to a route, its captures and its query. */
#pragma once

#include "base/bytes.h"
#include "server/request.h"

/* It has a thread to itself, so it may block, unless its route is quick. */
typedef enum status handler_fn(struct request *req, struct error *err);

/* Runs before the body arrives, and may block, as the sink may. If it leaves `sink` alone, the body
 * is kept in memory. */
typedef enum status open_sink_fn(struct request *req, struct body_sink *sink, struct error *err);

/* Who may use a route. */
enum audience {
    FOR_METHOD,   /* readers for a GET, and writers for anything else */
    FOR_READERS,  /* although it is no GET */
    FOR_ANYONE,   /* without a token */
    FOR_BROWSERS, /* anyone who asks for HTML, and else readers */
    FOR_PROBES,   /* without a token, and under any Host */
};

struct route {
    const char *method;  /* "GET" also answers HEAD */
    const char *pattern; /* such as "/v1/jobs/{id}/files" */
    handler_fn *handler;
    const char *parameters; /* the query's names, separated by spaces; NULL for none */
    size_t body_limit;      /* for a body kept in memory; with 0 a body is passed over */
    open_sink_fn *open_sink;
    /* The handler is first tried in the event loop, which saves two thread switches. If it fails
     * with STATUS_WOULD_BLOCK, as request_may_block() makes it, it is run again. */
    bool is_quick;
    enum audience audience;
    bool checks_tag;        /* it writes, and its handler calls request_check_tag() first */
    bool answers_when_full; /* also on a connection past the server's limit */
};

static inline bool route_writes(const struct route *route)
{
    return route->audience == FOR_METHOD && strcmp(route->method, "GET") != 0;
}

/* A placeholder takes one segment that is not empty, unless a rule says otherwise. */
struct placeholder_rule {
    const char *name;
    /* If set, it goes on to take segments up to one that is, unescaped, among these words. */
    const char *ends_before;
    bool may_be_empty;
    /* If set, it also takes such a word where this holds of it and the path after it. */
    bool (*takes_word_before)(struct view word, struct view rest);
};

struct router {
    const struct route *routes; /* the first that matches wins */
    size_t route_count;
    const struct placeholder_rule *rules;
    size_t rule_count;
    const char *repeatable; /* the parameters that may come more than once */
    /* If set, the start of the paths whose errors repeat their detail in X-Error-Message. */
    const char *explains_below;
};

enum { MAX_CAPTURES = 4 };

struct route_match {
    const struct route *route;
    struct route_capture {
        struct view name;
        struct view text;
    } captures[MAX_CAPTURES];
    size_t capture_count;
    struct parameter *parameters;
    size_t parameter_count;
};

/* Sets the route and its captures, still escaped. False if no route has this method and path. */
bool router_find(const struct router *router, const char *method, struct view path,
                 struct route_match *match);

/* Decodes the captures of a match, and reads the query against its route's parameters. */
enum status router_decode(const struct router *router, struct view query, struct arena *arena,
                          struct route_match *match, struct error *err);

/* The methods that `path` takes, as an Allow header lists them: "" if no route has it, and NULL if
 * memory runs out. */
const char *router_methods(const struct router *router, struct view path, struct arena *arena);

/* Appends `text` as the given placeholder, escaped so that it is read back the same. */
void router_put_capture(const struct router *router, const char *placeholder, struct view text,
                        struct bytes *out);
