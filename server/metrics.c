#include "server/metrics.h"

#include "server/internal.h"

#include <inttypes.h>

void metrics_put_heading(struct bytes *out, const char *name, const char *type, const char *help)
{
    bytes_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void metrics_put(struct bytes *out, const char *name, const char *help, uint64_t value)
{
    bool counts = view_ends_with_any_case(view_of(name), "_total");
    metrics_put_heading(out, name, counts ? "counter" : "gauge", help);
    bytes_printf(out, "%s %" PRIu64 "\n", name, value);
}

void metrics_put_server(const struct request *req, struct bytes *out)
{
    struct pool_stats pool = pool_stats(req->server->pool);
    struct connection_counts connections = loops_count(&req->server->loops);
    metrics_put(out, "slabd_pool_hits_total", "Buffers that were used again.", pool.hits);
    metrics_put(out, "slabd_pool_misses_total", "Buffers that had to be made.", pool.misses);
    metrics_put(out, "slabd_pool_drops_total", "Idle buffers freed to make room.", pool.drops);
    metrics_put(out, "slabd_pool_refusals_total", "Times the pool had no room.", pool.refusals);
    metrics_put(out, "slabd_pool_idle_bytes", "Bytes in idle buffers.", pool.idle_bytes);
    metrics_put(out, "slabd_pool_used_bytes", "Bytes that requests hold.", pool.used_bytes);
    metrics_put(out, "slabd_pool_cap_bytes", "The most that the pool may hold.", pool.cap_bytes);
    metrics_put(out, "slabd_pool_overdrawn", "1 while a request holds memory beyond the pool.",
                req->server->is_overdrawn);
    metrics_put(out, "slabd_http_connections", "Open connections.", connections.open);
    metrics_put(out, "slabd_http_requests_in_flight", "Requests under way.", connections.busy);
    metrics_put(out, "slabd_http_refused_connections_total", "Connections past the limit.",
                req->server->loops.refusals);
    metrics_put(out, "slabd_access_log_lost_lines_total", "Lines that could not be written.",
                access_log_losses(req->server->config.log));
    tallies_put(req->server, out);
}
