/* Compares the routes that `GET /` lists with the requests that /metrics has counted. */
#include "tests/api/coverage.h"

#include "tests/api/client.h"

/* A route that starts with none of these belongs to AREA_SERVICE. */
static const struct {
    const char *prefix;
    enum area area;
} AREAS[] = {
    {"/v1/models", AREA_MODELS}, {"/hub/", AREA_HUB},           {"/v1/trajectories", AREA_FRAMES},
    {"/v1/frames", AREA_FRAMES}, {"/v1/caches", AREA_CACHES},   {"/v1/ingest", AREA_INGEST},
    {"/v1/jobs", AREA_INGEST},   {"/v1/datasets", AREA_FRAMES},
};

static enum area area_of(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(AREAS); i++)
        if (!strncmp(path, AREAS[i].prefix, strlen(AREAS[i].prefix)))
            return AREAS[i].area;
    return AREA_SERVICE;
}

void assert_routes_were_reached(enum area area)
{
    const char *metrics = assert_code(get("/metrics"), 200).body.data;
    json_t *routes = json_object_get(get("/").json, "routes"), *route;
    size_t i, checked = 0;
    json_array_foreach(routes, i, route)
    {
        const char *method = string_at(route, "method"), *path = string_at(route, "path");
        if (area_of(path) != area)
            continue;
        if (!strstr(metrics,
                    text_of("slabd_http_requests_total{method=\"%s\",route=\"%s\",code=\"2", method,
                            path)))
            fail_msg("no test has had a success from %s %s", method, path);
        checked++;
    }
    assert_true(checked > 0);
}
