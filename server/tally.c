/* Counts the requests that have ended by route, and logs them. A label is always from the route
 * table, so no client can add a series or put text in one. */
#include "base/machine.h"
#include "server/internal.h"
#include "server/metrics.h"

#include <inttypes.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>

enum { CLIENT_LEFT = 499 }; /* as nginx has it */

static const uint64_t BOUNDS_US[] = {100,    250,    1000,    2500,    10000,    25000,
                                     100000, 250000, 1000000, 2500000, 10000000, 60000000};

struct tally {
    atomic_uint_fast64_t received, sent, microseconds;
    atomic_uint_fast64_t buckets[COUNT_OF(BOUNDS_US) + 1]; /* not cumulative */
    atomic_uint_fast64_t codes[HTTP_CODES];
};

/* One more than there are routes, for the requests that match none. */
struct tally *tallies_open(const struct router *router)
{
    return calloc(router->route_count + 1, sizeof(struct tally));
}

static void add(atomic_uint_fast64_t *counter, uint64_t amount)
{
    if (amount)
        atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
}

static void log_visit(const struct request *req, struct visit visit)
{
    char client[NI_MAXHOST] = "-";
    getnameinfo((const struct sockaddr *)&req->peer, sizeof req->peer, client, sizeof client, NULL,
                0, NI_NUMERICHOST);
    visit.client = client;
    visit.method = req->head.method ? req->head.method : "-";
    visit.path = req->path ? req->path : "";
    visit.route = req->match.route ? req->match.route->pattern : NULL;
    /* Another query may hold anything, such as a token sent in the wrong place. */
    if (req->query_is_known)
        visit.query = req->query;
    access_log_add(req->server->config.log, &visit);
}

void tally_request(const struct request *req)
{
    const struct server *server = req->server;
    const struct router *router = server->config.router;
    const struct route *route = req->match.route;
    struct tally *tally =
        &server->tallies[route ? (size_t)(route - router->routes) : router->route_count];
    struct visit visit = {.code = req->answered ? req->reply.code : CLIENT_LEFT,
                          .received = req->intake.received,
                          .sent = req->answered && !req->is_head ? req->reply.sent : 0,
                          .microseconds = machine_us() - req->started_us};
    size_t bucket = 0;
    while (bucket < COUNT_OF(BOUNDS_US) && visit.microseconds > BOUNDS_US[bucket])
        bucket++;
    add(&tally->codes[visit.code], 1);
    add(&tally->buckets[bucket], 1);
    add(&tally->microseconds, visit.microseconds);
    add(&tally->received, visit.received);
    add(&tally->sent, visit.sent);
    if (server->config.log)
        log_visit(req, visit);
}

struct series {
    const char *name, *labels;
};

static void put_codes(struct series series, struct tally *tally, struct bytes *out)
{
    for (unsigned code = 0; code < HTTP_CODES; code++)
        if (tally->codes[code])
            bytes_printf(out, "%s{%s,code=\"%u\"} %" PRIuFAST64 "\n", series.name, series.labels,
                         code, tally->codes[code]);
}

static void put_received(struct series series, struct tally *tally, struct bytes *out)
{
    bytes_printf(out, "%s{%s} %" PRIuFAST64 "\n", series.name, series.labels, tally->received);
}

static void put_sent(struct series series, struct tally *tally, struct bytes *out)
{
    bytes_printf(out, "%s{%s} %" PRIuFAST64 "\n", series.name, series.labels, tally->sent);
}

static void put_durations(struct series series, struct tally *tally, struct bytes *out)
{
    uint64_t count = 0;
    for (size_t i = 0; i < COUNT_OF(tally->buckets); i++) {
        char bound[16] = "+Inf";
        if (i < COUNT_OF(BOUNDS_US))
            snprintf(bound, sizeof bound, "%g", (double)BOUNDS_US[i] / 1e6);
        count += tally->buckets[i];
        bytes_printf(out, "%s_bucket{%s,le=\"%s\"} %" PRIu64 "\n", series.name, series.labels,
                     bound, count);
    }
    bytes_printf(out, "%s_sum{%s} %.6f\n", series.name, series.labels,
                 (double)tally->microseconds / 1e6);
    bytes_printf(out, "%s_count{%s} %" PRIu64 "\n", series.name, series.labels, count);
}

static const struct family {
    const char *name, *type, *help;
    void (*put)(struct series series, struct tally *tally, struct bytes *out);
} FAMILIES[] = {
    {"slabd_http_requests_total", "counter", "Requests that have ended.", put_codes},
    {"slabd_http_received_bytes_total", "counter", "Bytes of request bodies.", put_received},
    {"slabd_http_sent_bytes_total", "counter", "Bytes of reply bodies.", put_sent},
    {"slabd_http_request_duration_seconds", "histogram",
     "From a request's head to its reply's end.", put_durations},
};

static bool is_used(struct tally *tally)
{
    for (size_t i = 0; i < COUNT_OF(tally->buckets); i++)
        if (tally->buckets[i])
            return true;
    return false;
}

void tallies_put(const struct server *server, struct bytes *out)
{
    static const struct route UNMATCHED = {"other", "other"};
    const struct router *router = server->config.router;
    for (const struct family *family = FAMILIES; family < FAMILIES + COUNT_OF(FAMILIES); family++) {
        metrics_put_heading(out, family->name, family->type, family->help);
        for (size_t i = 0; i <= router->route_count; i++) {
            const struct route *route = i < router->route_count ? &router->routes[i] : &UNMATCHED;
            char labels[256];
            snprintf(labels, sizeof labels, "method=\"%s\",route=\"%s\"", route->method,
                     route->pattern);
            if (is_used(&server->tallies[i]))
                family->put((struct series){family->name, labels}, &server->tallies[i], out);
        }
    }
}
