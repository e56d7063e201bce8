#include "server/exchange.h"
#include "server/internal.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

enum {
    /* Holds a request's head and its reply's. The library clears all of it for each request. */
    CONNECTION_BYTES = SERVER_MAX_URL_BYTES + 8 * 1024,
    STACK_BYTES = 1024 * 1024,
    WINDOW_BYTES = 256 * 1024, /* stays in a core's cache between the read and the send */
    WINDOWS_IN_SMALL_POOL = 16,
    WANTED_DESCRIPTORS = 4 * SERVER_MAX_CONNECTIONS,
    CUT_OFF_MS = 500,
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
static enum status tune_listener(int listener, unsigned patience_ms, struct error *err)
{
    const int on = 1;
    if (setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) ||
        setsockopt(listener, IPPROTO_TCP, TCP_USER_TIMEOUT, &patience_ms, sizeof patience_ms))
        return error_errno(err, errno, "cannot set up the listening socket");
    return STATUS_OK;
}

static enum status start(struct server *server, int listener, struct error *err)
{
    const struct server_config *config = &server->config;
    server->window_bytes = config->pool_bytes / WINDOWS_IN_SMALL_POOL;
    if (server->window_bytes > WINDOW_BYTES)
        server->window_bytes = WINDOW_BYTES;
    server->pool = pool_open(config->pool_bytes);
    if (!server->pool)
        return error_no_memory(err);
    TRY(tune_listener(listener, config->patience_ms, err));
    TRY(connections_open(&server->connections, config->patience_ms, err));
    signal(SIGPIPE, SIG_IGN);
    /* clang-format off */
    server->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
        exchange_on_request, server,
        MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_NOTIFY_CONNECTION, exchange_on_connection, server,
        MHD_OPTION_URI_LOG_CALLBACK, exchange_on_target, server,
        MHD_OPTION_UNESCAPE_CALLBACK, exchange_keep_escapes, server,
        MHD_OPTION_NOTIFY_COMPLETED, exchange_on_end, server,
        MHD_OPTION_CONNECTION_LIMIT, raise_descriptor_limit(),
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES,
        MHD_OPTION_THREAD_STACK_SIZE, (size_t)STACK_BYTES,
        MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1,
        MHD_OPTION_END);
    /* clang-format on */
    return server->daemon ? STATUS_OK : error_errno(err, errno, "cannot start the HTTP server");
}

enum status server_open(const struct server_config *config, int listener, struct server **server,
                        struct error *err)
{
    *server = calloc(1, sizeof **server);
    if (!*server)
        return error_no_memory(err);
    (*server)->config = *config;
    enum status status = start(*server, listener, err);
    if (status != STATUS_OK) {
        server_close(*server);
        *server = NULL;
    }
    return status;
}

/* Takes the socket back from the library. Shutting it down refuses clients at once, which would
 * otherwise wait in its backlog. */
static void stop_listening(struct server *server)
{
    if (!atomic_exchange(&server->draining, true))
        shutdown(MHD_quiesce_daemon(server->daemon), SHUT_RDWR);
}

bool server_drain(struct server *server, unsigned grace_ms)
{
    stop_listening(server);
    if (connections_wait_idle(&server->connections, grace_ms))
        return true;
    connections_cut(&server->connections);
    return connections_wait_idle(&server->connections, CUT_OFF_MS);
}

void server_close(struct server *server)
{
    if (!server)
        return;
    if (server->daemon) {
        stop_listening(server);
        MHD_stop_daemon(server->daemon);
    }
    connections_close(&server->connections);
    pool_close(server->pool);
    free(server);
}
