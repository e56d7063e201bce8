#include "api/service.h"

#include "api/context.h"
#include "api/embed.h"
#include "api/explorer.h"
#include "api/query.h"
#include "api/routes.h"
#include "api/yaml_json.h"
#include "base/json_write.h"
#include "server/reply.h"

EMBED_TEXT(OPENAPI_TEXT, OPENAPI_PATH);

/* A link is a route that can be followed as it stands, named by its last segment. */
static void write_links(struct json_writer *json)
{
    json_write_object(json, "links");
    for (size_t i = 0; i < API_ROUTER.route_count; i++) {
        const struct route *route = &API_ROUTER.routes[i];
        const char *last = strrchr(route->pattern, '/') + 1;
        if (strcmp(route->method, "GET") || strchr(route->pattern, '{') || !*last)
            continue;
        if (route->handler == get_openapi_json)
            last = "openapi_json";
        json_write_key(json, (struct view){last, strcspn(last, ".")});
        json_write_string(json, NULL, route->pattern);
    }
    json_write_object_end(json);
}

static void write_route(struct json_writer *json, const struct route *route)
{
    struct view rest = route->parameters ? view_of(route->parameters) : (struct view){0};
    json_write_object(json, NULL);
    json_write_string(json, "method", route->method);
    json_write_string(json, "path", route->pattern);
    json_write_array(json, "parameters");
    for (struct view name; view_split(&rest, ' ', &name);)
        json_write_view(json, NULL, name);
    json_write_array_end(json);
    json_write_object_end(json);
}

enum status get_index(struct request *req, struct error *err)
{
    static const struct reply_format FORMATS[] = {{"json", "application/json"},
                                                  {"html", "text/html"}};
    size_t format = 0;
    TRY(query_format(req, FORMATS, COUNT_OF(FORMATS), &format, err));
    if (format)
        return get_explorer_page(req, err);
    struct json_writer json = {.out = reply_body(req)};
    json_write_object(&json, NULL);
    json_write_string(&json, "name", "slabd");
    json_write_string(&json, "version", SLABD_VERSION);
    write_links(&json);
    json_write_array(&json, "routes");
    for (size_t i = 0; i < API_ROUTER.route_count; i++)
        write_route(&json, &API_ROUTER.routes[i]);
    json_write_array_end(&json);
    json_write_object_end(&json);
    return reply_send(req, 200, "application/json", err);
}

enum status get_openapi(struct request *req, struct error *err)
{
    return reply_constant(req, "application/yaml", view_of(OPENAPI_TEXT), err);
}

enum status get_openapi_json(struct request *req, struct error *err)
{
    TRY(yaml_put_json(reply_body(req), view_of(OPENAPI_TEXT), err));
    return reply_send(req, 200, "application/json", err);
}

enum status get_health(struct request *req, struct error *err)
{
    return reply_constant(req, "application/json", view_of("{\"status\":\"ok\"}\n"), err);
}

enum status get_readiness(struct request *req, struct error *err)
{
    if (!queue_is_ready(api_of(req)->queue))
        return error_set(err, STATUS_BUSY, "the start-up scan has not ended; /v1/jobs shows it");
    return reply_constant(req, "application/json", view_of("{\"status\":\"ready\"}\n"), err);
}
