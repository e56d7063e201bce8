/* Matches a path against the routes' patterns, and checks the query against the route. */
#include "server/router.h"

#include "server/escape.h"

#include <assert.h>

static bool is_among(struct view word, const char *words)
{
    for (const char *at = words ? words : ""; *at;) {
        const char *end = strchrnul(at, ' ');
        if (view_equals(word, (struct view){at, (size_t)(end - at)}))
            return true;
        at = end + (*end == ' ');
    }
    return false;
}

static struct placeholder_rule rule_of(const struct router *router, struct view name)
{
    for (size_t i = 0; i < router->rule_count; i++)
        if (view_is(name, router->rules[i].name))
            return router->rules[i];
    return (struct placeholder_rule){0};
}

static struct view take_capture(struct placeholder_rule rule, struct view *path)
{
    struct view rest = *path, text, segment;
    view_split(&rest, '/', &text);
    while (rule.ends_before && view_split(&rest, '/', &segment) &&
           (!is_among(segment, rule.ends_before) ||
            (rule.takes_word_before && rule.takes_word_before(segment, rest))))
        text.size += 1 + segment.size;
    *path = view_after(*path, text.size);
    return text;
}

static bool pattern_matches(const struct router *router, const char *pattern, struct view path,
                            struct route_match *match)
{
    for (match->capture_count = 0;;) {
        const char *brace = strchrnul(pattern, '{');
        struct view literal = {pattern, (size_t)(brace - pattern)};
        if (!*brace)
            return view_equals(path, literal);
        if (!view_starts_with(path, literal))
            return false;
        path = view_after(path, literal.size);
        pattern = strchrnul(brace, '}') + 1;
        struct view name = {brace + 1, (size_t)(pattern - brace - 2)};
        struct placeholder_rule rule = rule_of(router, name);
        struct view text = take_capture(rule, &path);
        if (!text.size && !rule.may_be_empty)
            return false;
        assert(match->capture_count < MAX_CAPTURES);
        match->captures[match->capture_count++] = (struct route_capture){name, text};
    }
}

bool router_find(const struct router *router, const char *method, struct view path,
                 struct route_match *match)
{
    if (!strcmp(method, "HEAD"))
        method = "GET";
    for (size_t i = 0; i < router->route_count; i++) {
        const struct route *route = &router->routes[i];
        if (!strcmp(route->method, method) &&
            pattern_matches(router, route->pattern, path, match)) {
            match->route = route;
            return true;
        }
    }
    return false;
}

const char *router_methods(const struct router *router, struct view path, struct arena *arena)
{
    const char *methods = "";
    for (size_t i = 0; methods && i < router->route_count; i++) {
        const struct route *route = &router->routes[i];
        struct route_match ignored;
        if (!strstr(methods, route->method) &&
            pattern_matches(router, route->pattern, path, &ignored))
            methods = arena_printf(arena, "%s%s%s%s", methods, *methods ? ", " : "", route->method,
                                   strcmp(route->method, "GET") ? "" : ", HEAD");
    }
    return methods;
}

static enum status check_name(const struct router *router, const struct route_match *match,
                              struct view name, struct error *err)
{
    const char *known = match->route->parameters;
    if (!is_among(name, known))
        return error_set(err, STATUS_BAD_REQUEST,
                         "unknown parameter \"%.*s\"; this route takes%s%s", VIEW_ARGS(name),
                         known ? ": " : " none", known ? known : "");
    for (size_t i = 0; i < match->parameter_count; i++)
        if (view_is(name, match->parameters[i].name))
            return is_among(name, router->repeatable)
                       ? STATUS_OK
                       : error_set(err, STATUS_BAD_REQUEST,
                                   "the parameter \"%s\" is repeated; give it once", name.data);
    return STATUS_OK;
}

static enum status add_parameter(const struct router *router, struct view pair, struct arena *arena,
                                 struct route_match *match, struct error *err)
{
    struct view name, value = pair;
    view_split(&value, '=', &name);
    TRY(escape_decode(&name, URL_QUERY, arena, err));
    TRY(escape_decode(&value, URL_QUERY, arena, err));
    TRY(check_name(router, match, name, err));
    if (strlen(value.data) != value.size)
        return error_set(err, STATUS_BAD_REQUEST,
                         "the value of \"%s\" holds a NUL; remove the %%00", name.data);
    match->parameters[match->parameter_count++] = (struct parameter){name.data, value.data};
    return STATUS_OK;
}

enum status router_decode(const struct router *router, struct view query, struct arena *arena,
                          struct route_match *match, struct error *err)
{
    for (size_t i = 0; i < match->capture_count; i++)
        TRY(escape_decode(&match->captures[i].text, URL_PATH, arena, err));
    size_t most = 0;
    for (struct view rest = query, pair; view_split(&rest, '&', &pair);)
        most++;
    match->parameter_count = 0;
    match->parameters = arena_alloc(arena, most * sizeof *match->parameters);
    if (!match->parameters)
        return error_no_memory(err);
    for (struct view pair; view_split(&query, '&', &pair);)
        if (pair.size)
            TRY(add_parameter(router, pair, arena, match, err));
    return STATUS_OK;
}

/* Clients resolve "." and ".." before they send a path, and some merge slashes. */
static bool clients_rewrite(struct view segment)
{
    return !segment.size || view_is(segment, ".") || view_is(segment, "..");
}

void router_put_capture(const struct router *router, const char *placeholder, struct view text,
                        struct bytes *out)
{
    const char *words = rule_of(router, view_of(placeholder)).ends_before;
    if (text.size && clients_rewrite(text)) {
        bytes_put_text(out, text.size == 1 ? "%2E" : "%2E%2E");
        return;
    }
    struct view previous = {0};
    for (struct view segment; view_split(&text, '/', &segment); previous = segment) {
        if (previous.data) {
            bool plain = words && !is_among(segment, words) && !clients_rewrite(segment) &&
                         !clients_rewrite(previous);
            bytes_put_text(out, plain ? "/" : "%2F");
        }
        escape_encode(segment, out);
    }
}
