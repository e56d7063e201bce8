/* Counts the requests that have ended by route, and logs them. A label is always from the route
 * table, so no client can add a series or put text in one. */
#include "server/request_metrics.h"

#include "base/clock.h"
#include "server/metrics/metrics.h"
#include "server/request_state.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { CLIENT_LEFT = 499 }; /* as nginx has it */

static const uint64_t BOUNDS_US[] = {100,    250,    1000,    2500,    10000,    25000,
                                     100000, 250000, 1000000, 2500000, 10000000, 60000000};

struct route_counts {
    atomic_uint_fast64_t received, sent, microseconds;
    atomic_uint_fast64_t buckets[COUNT_OF(BOUNDS_US) + 1]; /* not cumulative */
    atomic_uint_fast64_t codes[HTTP_CODES];
};

/* One more than there are routes, for the requests that match none. */
struct route_counts *request_metrics_open(const struct router *router)
{
    return calloc(router->route_count + 1, sizeof(struct route_counts));
}

static void add(atomic_uint_fast64_t *counter, uint64_t amount)
{
    if (amount)
        atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
}

static void log_request(const struct request *req, const char *client, struct access_record record)
{
    record.client = client;
    record.method = req->head.method;
    record.path = req->head.path ? req->head.path : "";
    record.route = req->match.route ? req->match.route->pattern : NULL;
    /* Another query may hold anything, such as a token sent in the wrong place. */
    if (req->query_is_known)
        record.query = req->head.query;
    access_log_add(req->environment->config.log, &record);
}

void request_metrics_add(struct route_counts *routes, const struct request *req, const char *client)
{
    const struct router *router = req->environment->config.router;
    const struct route *route = req->match.route;
    struct route_counts *counts =
        &routes[route ? (size_t)(route - router->routes) : router->route_count];
    struct access_record record = {.code = req->answered ? req->reply.code : CLIENT_LEFT,
                                   .received = req->body.received,
                                   .sent = req->reply.sent,
                                   .microseconds = clock_us() - req->started_us};
    size_t bucket = 0;
    while (bucket < COUNT_OF(BOUNDS_US) && record.microseconds > BOUNDS_US[bucket])
        bucket++;
    add(&counts->codes[record.code], 1);
    add(&counts->buckets[bucket], 1);
    add(&counts->microseconds, record.microseconds);
    add(&counts->received, record.received);
    add(&counts->sent, record.sent);
    if (req->environment->config.log)
        log_request(req, client, record);
}

struct metric_series {
    const char *name, *labels;
};

static void put_codes(struct metric_series series, struct route_counts *counts, struct bytes *out)
{
    for (unsigned code = 0; code < HTTP_CODES; code++)
        if (counts->codes[code])
            bytes_printf(out, "%s{%s,code=\"%u\"} %" PRIuFAST64 "\n", series.name, series.labels,
                         code, counts->codes[code]);
}

static void put_received(struct metric_series series, struct route_counts *counts,
                         struct bytes *out)
{
    bytes_printf(out, "%s{%s} %" PRIuFAST64 "\n", series.name, series.labels, counts->received);
}

static void put_sent(struct metric_series series, struct route_counts *counts, struct bytes *out)
{
    bytes_printf(out, "%s{%s} %" PRIuFAST64 "\n", series.name, series.labels, counts->sent);
}

static void put_durations(struct metric_series series, struct route_counts *counts,
                          struct bytes *out)
{
    uint64_t count = 0;
    for (size_t i = 0; i < COUNT_OF(counts->buckets); i++) {
        char bound[16] = "+Inf";
        if (i < COUNT_OF(BOUNDS_US))
            snprintf(bound, sizeof bound, "%g", (double)BOUNDS_US[i] / 1e6);
        count += counts->buckets[i];
        bytes_printf(out, "%s_bucket{%s,le=\"%s\"} %" PRIu64 "\n", series.name, series.labels,
                     bound, count);
    }
    bytes_printf(out, "%s_sum{%s} %.6f\n", series.name, series.labels,
                 (double)counts->microseconds / 1e6);
    bytes_printf(out, "%s_count{%s} %" PRIu64 "\n", series.name, series.labels, count);
}

static const struct metric_family {
    const char *name, *type, *help;
    void (*put)(struct metric_series series, struct route_counts *counts, struct bytes *out);
} FAMILIES[] = {
    {"slabd_http_requests_total", "counter", "Requests that have ended.", put_codes},
    {"slabd_http_received_bytes_total", "counter", "Bytes of request bodies.", put_received},
    {"slabd_http_sent_bytes_total", "counter", "Bytes of reply bodies.", put_sent},
    {"slabd_http_request_duration_seconds", "histogram",
     "From a request's head to its reply's end.", put_durations},
};

static bool is_used(struct route_counts *counts)
{
    for (size_t i = 0; i < COUNT_OF(counts->buckets); i++)
        if (counts->buckets[i])
            return true;
    return false;
}

void request_metrics_put(struct route_counts *routes, const struct router *router,
                         struct bytes *out)
{
    static const struct route UNMATCHED = {"other", "other"};
    for (const struct metric_family *family = FAMILIES; family < FAMILIES + COUNT_OF(FAMILIES);
         family++) {
        metrics_put_heading(out, family->name, family->type, family->help);
        for (size_t i = 0; i <= router->route_count; i++) {
            const struct route *route = i < router->route_count ? &router->routes[i] : &UNMATCHED;
            char labels[256];
            snprintf(labels, sizeof labels, "method=\"%s\",route=\"%s\"", route->method,
                     route->pattern);
            if (is_used(&routes[i]))
                family->put((struct metric_series){family->name, labels}, &routes[i], out);
        }
    }
}
