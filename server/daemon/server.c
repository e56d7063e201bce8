/* Starts and stops a server's parts in the right order, and reports on them. */
#include "server/daemon/server.h"

#include "base/clock.h"
#include "server/daemon/state.h"
#include "server/metrics/metrics.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

enum {
    WINDOW_BYTES = 512 * 1024, /* sent faster than half or twice as much */
    WINDOWS_IN_SMALL_POOL = 32,
    WANTED_DESCRIPTORS = 4 * SERVER_MAX_CONNECTIONS,
    CUT_OFF_MS = 500,
    IDLE_POLL_MS = 5,
};

/* Returns how many connections to take, leaving half of the descriptors for files. */
static unsigned raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit))
        return SERVER_MAX_CONNECTIONS;
    struct rlimit raised = limit;
    raised.rlim_cur = limit.rlim_max < WANTED_DESCRIPTORS ? limit.rlim_max : WANTED_DESCRIPTORS;
    if (raised.rlim_cur > limit.rlim_cur && !setrlimit(RLIMIT_NOFILE, &raised))
        limit = raised;
    return limit.rlim_cur / 2 < SERVER_MAX_CONNECTIONS ? (unsigned)(limit.rlim_cur / 2)
                                                       : SERVER_MAX_CONNECTIONS;
}

/* Accepted sockets inherit these. The kernel ends one whose client accepts nothing for so long. */
static enum status tune_listener(int listener, unsigned timeout_ms, struct error *err)
{
    const int on = 1;
    if (setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) ||
        setsockopt(listener, IPPROTO_TCP, TCP_USER_TIMEOUT, &timeout_ms, sizeof timeout_ms))
        return error_errno(err, errno, "cannot set up the listening socket");
    return STATUS_OK;
}

static enum status start(struct server *server, int listener, struct error *err)
{
    struct request_environment *environment = &server->environment;
    const struct server_config *config = &environment->config;
    environment->window_bytes = config->pool_bytes / WINDOWS_IN_SMALL_POOL;
    if (environment->window_bytes > WINDOW_BYTES)
        environment->window_bytes = WINDOW_BYTES;
    environment->pool = pool_open(config->pool_bytes);
    server->route_counts = request_metrics_open(config->router);
    if (!environment->pool || !server->route_counts)
        return error_no_memory(err);
    TRY(tune_listener(listener, config->client_timeout_ms, err));
    TRY(connections_watch(&server->connections, err));
    signal(SIGPIPE, SIG_IGN);
    unsigned most = raise_descriptor_limit();
    if (config->max_connections && config->max_connections < most)
        most = config->max_connections;
    return loops_open(server, listener, most, &server->loops, err);
}

enum status server_open(const struct server_config *config, int listener, struct server **server,
                        struct error *err)
{
    *server = calloc(1, sizeof **server);
    if (!*server)
        return error_no_memory(err);
    (*server)->environment.config = *config;
    workers_open(&(*server)->workers);
    connections_open(&(*server)->connections, config->client_timeout_ms);
    enum status status = start(*server, listener, err);
    if (status != STATUS_OK) {
        server_close(*server);
        *server = NULL;
    }
    return status;
}

/* Polls, so that requests need not signal anything as they end. */
static bool wait_until_idle(const struct server *server, unsigned ms)
{
    for (uint64_t deadline = clock_ms() + ms; loops_count(&server->loops).busy;) {
        if (clock_ms() >= deadline)
            return false;
        poll(NULL, 0, IDLE_POLL_MS);
    }
    return true;
}

bool server_drain(struct server *server, unsigned grace_ms)
{
    server->is_draining = true;
    loops_stop_accepting(&server->loops);
    if (wait_until_idle(server, grace_ms))
        return true;
    connections_cut_all(&server->connections);
    return wait_until_idle(server, CUT_OFF_MS);
}

/* The library must not be stopped while a connection is suspended, so the workers end first. */
void server_close(struct server *server)
{
    if (!server)
        return;
    loops_stop_accepting(&server->loops);
    connections_cut_all(&server->connections);
    workers_close(&server->workers);
    loops_close(&server->loops);
    connections_close(&server->connections);
    pool_close(server->environment.pool);
    free(server->route_counts);
    free(server);
}

void server_put_metrics(const struct request *req, struct bytes *out)
{
    struct server *server = (struct server *)req->environment;
    struct pool_stats pool = pool_stats(req->environment->pool);
    struct connection_counts connections = loops_count(&server->loops);
    metrics_put(out, "slabd_pool_hits_total", "Buffers that were used again.", pool.hits);
    metrics_put(out, "slabd_pool_misses_total", "Buffers that had to be made.", pool.misses);
    metrics_put(out, "slabd_pool_drops_total", "Idle buffers freed to make room.", pool.drops);
    metrics_put(out, "slabd_pool_refusals_total", "Times the pool had no room.", pool.refusals);
    metrics_put(out, "slabd_pool_idle_bytes", "Bytes in idle buffers.", pool.idle_bytes);
    metrics_put(out, "slabd_pool_used_bytes", "Bytes that requests hold.", pool.used_bytes);
    metrics_put(out, "slabd_pool_cap_bytes", "The most that the pool may hold.", pool.cap_bytes);
    metrics_put(out, "slabd_pool_overdrawn", "1 while a request holds memory beyond the pool.",
                req->environment->is_overdrawn);
    metrics_put(out, "slabd_http_connections", "Open connections.", connections.open);
    metrics_put(out, "slabd_http_requests_in_flight", "Requests under way.", connections.busy);
    metrics_put(out, "slabd_http_refused_connections_total", "Connections past the limit.",
                server->loops.refusals);
    metrics_put(out, "slabd_access_log_lost_lines_total", "Lines that could not be written.",
                access_log_losses(req->environment->config.log));
    request_metrics_put(server->route_counts, req->environment->config.router, out);
}
