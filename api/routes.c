/* The table of routes, the index that GET / makes of it, and the HTTP code of each status. */
#include "api/routes.h"

#include "api/caches/caches.h"
#include "api/frames/datasets.h"
#include "api/frames/frame_batch.h"
#include "api/frames/frame_list.h"
#include "api/frames/frames.h"
#include "api/frames/selection_stats.h"
#include "api/frames/trajectories.h"
#include "api/hub/hub.h"
#include "api/ingest/ingest.h"
#include "api/ingest/jobs.h"
#include "api/models/models.h"
#include "api/models/tensors.h"
#include "api/request/context.h"
#include "api/request/query.h"
#include "api/request/urls.h"
#include "api/service/explorer.h"
#include "api/service/metrics.h"
#include "api/service/service.h"
#include "store/cache/sample_codec.h"

enum { JSON_BODY = 16 * 1024 * 1024, FORM_BODY = 1024 * 1024 };

#define PAGED "limit cursor"
#define SELECTION "rows part uneven sections axis slice dtype scale unit"
#define HUB_DETAILS "expand blobs securityStatus"
#define FRAME_FORM "format fields dtype normalize label_prefix"
#define FRAME_STEPS "where only unique unique_by keep split split_by part sort shuffle"
#define FRAME_LIST PAGED " offset " FRAME_STEPS " " FRAME_FORM
#define FRAME_STATS PAGED " " FRAME_STEPS " keys by"
#define INGEST                                                                                     \
    "name wait ranks if_exists version prune atomic allow_partial_tail angle_order energy_key "    \
    "forces_key "                                                                                  \
    "stress_key energy_unit length_unit type_map lammps_units dialect"

static handler_fn get_index;

/* Method, pattern, handler and query parameters. A test holds openapi.yaml to this table. */
static const struct route ROUTES[] = {
    /* First, since routes are tried in turn and this one is over in microseconds. */
    {"GET", "/v1/models/{model}/tensors/{tensor}", get_tensor, SELECTION " format version",
     .is_quick = true},

    {"GET", "/", get_index, .audience = FOR_BROWSERS},
    {"GET", "/openapi.yaml", get_openapi},
    {"GET", "/openapi.json", get_openapi_json},
    {"GET", "/ui/{path}", get_explorer_file, .audience = FOR_ANYONE},
    {"GET", "/healthz", get_health, .audience = FOR_PROBES, .answers_when_full = true},
    {"GET", "/readyz", get_readiness, .audience = FOR_PROBES, .answers_when_full = true},
    {"GET", "/metrics", get_metrics, .answers_when_full = true},

    /* Models */
    {"GET", "/v1/models", list_models, PAGED " match"},
    {"GET", "/v1/models/{model}", get_model, "version"},
    {"PUT", "/v1/models/{model}", put_model, NULL, JSON_BODY, .checks_tag = true},
    {"DELETE", "/v1/models/{model}", delete_model, .checks_tag = true},
    {"GET", "/v1/models/{model}/tensors", list_tensors, PAGED " match under version"},
    {"GET", "/v1/models/{model}/tensors/{tensor}/stats", get_tensor_stats, SELECTION " version"},
    {"GET", "/v1/models/{model}/stats", list_stats, PAGED " match scale version"},
    {"GET", "/v1/models/{model}/diff", list_differences, PAGED " with match scale version"},
    {"GET", "/v1/models/{model}/batch", get_batch, "match dtype scale format version"},
    {"POST", "/v1/models/{model}/batch", post_batch, "format version", JSON_BODY,
     .audience = FOR_READERS},

    /* Hub */
    {"GET", "/hub/{repo}/resolve/{revision}/{path}", get_hub_file, "download"},
    {"GET", "/hub/api/models/{repo}", get_hub_model, HUB_DETAILS},
    {"GET", "/hub/api/models/{repo}/revision/{revision}", get_hub_model, HUB_DETAILS},
    {"GET", "/hub/api/models/{repo}/tree/{revision}", get_hub_tree, "recursive expand"},
    {"GET", "/hub/api/models/{repo}/tree/{revision}/{path}", get_hub_tree, "recursive expand"},
    {"GET", "/hub/api/models/{repo}/refs", get_hub_refs, "include_prs " HUB_DETAILS},
    {"GET", "/hub/api/models/{repo}/auth-check", check_hub_access, HUB_DETAILS},
    {"POST", "/hub/api/models/{repo}/paths-info/{revision}", post_hub_paths, NULL, FORM_BODY,
     .audience = FOR_READERS},

    /* Frames */
    {"GET", "/v1/trajectories", list_trajectories, PAGED " match"},
    {"GET", "/v1/trajectories/{trajectory}", get_trajectory, "version"},
    {"DELETE", "/v1/trajectories/{trajectory}", delete_trajectory, "version", .checks_tag = true},
    {"GET", "/v1/trajectories/{trajectory}/file", get_trajectory_file, "version"},
    {"GET", "/v1/trajectories/{trajectory}/frames", list_trajectory_frames,
     FRAME_LIST " slice version"},
    {"GET", "/v1/trajectories/{trajectory}/frames/stats", get_frame_stats,
     FRAME_STATS " slice version"},
    {"GET", "/v1/trajectories/{trajectory}/frames/{frame}", get_frame, FRAME_FORM " version"},
    {"GET", "/v1/frames", list_frames, FRAME_LIST},
    {"POST", "/v1/frames/batch", post_frame_batch, FRAME_FORM " version", JSON_BODY,
     .audience = FOR_READERS},
    {"GET", "/v1/frames/stats", get_frame_stats, FRAME_STATS},
    {"GET", "/v1/frames/{hash}", get_frame_by_hash, FRAME_FORM " version"},

    /* Datasets */
    {"GET", "/v1/datasets", list_datasets, PAGED " match"},
    {"GET", "/v1/datasets/{dataset}", get_dataset, "version"},
    {"PUT", "/v1/datasets/{dataset}", put_dataset, NULL, JSON_BODY, .checks_tag = true},
    {"DELETE", "/v1/datasets/{dataset}", delete_dataset, "version", .checks_tag = true},
    {"GET", "/v1/datasets/{dataset}/frames", list_dataset_frames, FRAME_LIST " slice version"},
    {"GET", "/v1/datasets/{dataset}/frames/stats", get_frame_stats, FRAME_STATS " slice version"},
    {"GET", "/v1/datasets/{dataset}/frames/{frame}", get_dataset_frame, FRAME_FORM " version"},

    /* Sample caches */
    {"GET", "/v1/caches", list_caches, PAGED " match"},
    {"GET", "/v1/caches/{cache}", get_cache},
    {"PUT", "/v1/caches/{cache}", put_cache, NULL, JSON_BODY},
    {"DELETE", "/v1/caches/{cache}", delete_cache},
    {"POST", "/v1/caches/{cache}/flush", flush_cache},
    {"GET", "/v1/caches/{cache}/{key}", get_sample, "config"},
    {"PUT", "/v1/caches/{cache}/{key}", put_sample, "config", SAMPLE_MAX_BYTES},

    /* Ingest */
    {"POST", "/v1/ingest", post_ingest, INGEST, JSON_BODY, open_upload},
    {"PUT", "/v1/ingest", post_ingest, INGEST, JSON_BODY, open_upload},
    {"GET", "/v1/jobs", list_jobs, PAGED},
    {"GET", "/v1/jobs/{id}", get_job},
    {"DELETE", "/v1/jobs/{id}", cancel_job},
    {"GET", "/v1/jobs/{id}/files", list_job_files, PAGED " status"},
};

const struct router API_ROUTER = {
    ROUTES,
    COUNT_OF(ROUTES),
    URL_PLACEHOLDERS,
    URL_PLACEHOLDER_COUNT,
    .repeatable = "match where expand",
    .explains_below = "/hub/",
};

/* A link is a route that can be followed as it stands, named by its last segment. */
static json_t *describe_links(void)
{
    json_t *links = json_object();
    for (const struct route *route = ROUTES; route < ROUTES + COUNT_OF(ROUTES); route++) {
        const char *last = strrchr(route->pattern, '/') + 1;
        if (strcmp(route->method, "GET") || strchr(route->pattern, '{') || !*last)
            continue;
        if (route->handler == get_frame_stats)
            last = "frame_stats";
        if (route->handler == get_openapi)
            last = "openapi";
        if (route->handler == get_openapi_json)
            last = "openapi_json";
        links = document_set(links, last, json_string(route->pattern));
    }
    return links;
}

static json_t *describe_route(const struct route *route)
{
    struct view rest = route->parameters ? view_of(route->parameters) : (struct view){0};
    json_t *parameters = json_array();
    for (struct view name; view_split(&rest, ' ', &name);)
        parameters = document_append(parameters, document_string(name));
    return json_pack("{s:s, s:s, s:o}", "method", route->method, "path", route->pattern,
                     "parameters", parameters);
}

static enum status get_index(struct request *req, struct error *err)
{
    static const struct reply_format FORMATS[] = {{"json", "application/json"},
                                                  {"html", "text/html"}};
    size_t format = 0;
    TRY(query_format(req, FORMATS, COUNT_OF(FORMATS), &format, err));
    if (format)
        return get_explorer_page(req, err);
    json_t *routes = json_array();
    for (size_t i = 0; i < COUNT_OF(ROUTES); i++)
        routes = document_append(routes, describe_route(&ROUTES[i]));
    json_t *index =
        DOCUMENT_OBJECT({"name", json_string("slabd")}, {"version", json_string(SLABD_VERSION)},
                        {"links", describe_links()}, {"routes", routes});
    return api_reply(req, 200, index, err);
}

unsigned api_code_of(enum status status)
{
    static const unsigned CODES[] = {
        [STATUS_BAD_REQUEST] = 400, [STATUS_FORBIDDEN] = 403, [STATUS_NOT_FOUND] = 404,
        [STATUS_CONFLICT] = 409,    [STATUS_TOO_LARGE] = 413, [STATUS_BAD_FILE] = 422,
        [STATUS_BUSY] = 503,        [STATUS_NO_MEMORY] = 503, [STATUS_CANCELLED] = 503,
        [STATUS_DISK_FULL] = 507,
    };
    return status < COUNT_OF(CODES) && CODES[status] ? CODES[status] : 500;
}
