#include "server/internal.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

enum {
    WINDOW_BYTES = 512 * 1024, /* sent faster than half or twice as much */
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
    server->tallies = tallies_open(config->router);
    if (!server->pool || !server->tallies)
        return error_no_memory(err);
    TRY(tune_listener(listener, config->patience_ms, err));
    if (config->tls_key)
        TRY(tls_open(config->tls_certificate, config->tls_key, &server->tls, err));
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
    (*server)->config = *config;
    workers_open(&(*server)->workers);
    enum status status = start(*server, listener, err);
    if (status != STATUS_OK) {
        server_close(*server);
        *server = NULL;
    }
    return status;
}

bool server_drain(struct server *server, unsigned grace_ms)
{
    server->draining = true;
    loops_stop_accepting(&server->loops);
    if (loops_wait_idle(&server->loops, grace_ms))
        return true;
    loops_cut(&server->loops);
    return loops_wait_idle(&server->loops, CUT_OFF_MS);
}

void server_close(struct server *server)
{
    if (!server)
        return;
    loops_close(&server->loops);
    workers_close(&server->workers);
    tls_close(server->tls);
    pool_close(server->pool);
    free(server->tallies);
    free(server);
}
