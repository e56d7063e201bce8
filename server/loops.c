#include "server/loops.h"

#include "base/machine.h"
#include "server/exchange.h"
#include "server/internal.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

enum {
    /* Holds a request's head and its reply's. The library clears all of it for each request. */
    CONNECTION_BYTES = SERVER_MAX_URL_BYTES + 8 * 1024,
    RETRY_MS = 10,
};

static struct loop *start_loop(struct loops *loops)
{
    struct loop *loop = &loops->items[loops->count];
    if (loops->count == MAX_LOOPS)
        return NULL;
    const struct server_config *config = &loops->server->config;
    struct MHD_OptionItem tls[] = {
        {config->tls_key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, (void *)config->tls_key},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)config->tls_certificate},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END},
    };
    loop->server = loops->server;
    /* clang-format off */
    loop->daemon = MHD_start_daemon(
        MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME |
            MHD_USE_TURBO | (config->tls_key ? MHD_USE_TLS : 0),
        0, NULL, NULL, exchange_on_request, loop,
        MHD_OPTION_NOTIFY_CONNECTION, exchange_on_connection, loop,
        MHD_OPTION_URI_LOG_CALLBACK, exchange_on_target, loop,
        MHD_OPTION_UNESCAPE_CALLBACK, exchange_keep_escapes, loop,
        MHD_OPTION_NOTIFY_COMPLETED, exchange_on_end, loop,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES,
        MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1,
        MHD_OPTION_ARRAY, tls,
        MHD_OPTION_END);
    /* clang-format on */
    loops->count += loop->daemon != NULL;
    return loop->daemon ? loop : NULL;
}

/* The loop with the fewest connections, or a new one; NULL at the limit. */
static struct loop *choose_loop(struct loops *loops)
{
    struct loop *chosen = loops->items;
    unsigned total = 0;
    for (struct loop *loop = loops->items; loop < loops->items + loops->count; loop++) {
        total += loop->connections;
        chosen = loop->connections < chosen->connections ? loop : chosen;
    }
    if (total >= loops->most_connections)
        return NULL;
    return chosen->connections < LOOP_CONNECTIONS ? chosen : start_loop(loops);
}

/* Waits for nothing, so under TLS the client is told nothing. */
static void turn_away(struct loops *loops, int fd)
{
    static const char BODY[] =
        "{\"status\":503,\"title\":\"Service Unavailable\",\"detail\":\"the server has all the "
        "connections that it takes; try again, or raise its --max-connections\"}\n";
    char text[4096];
    loops->refusals++;
    if (!loops->server->config.tls_key) {
        int size = snprintf(text, sizeof text,
                            "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n"
                            "Retry-After: 1\r\nContent-Type: application/problem+json\r\n"
                            "Content-Length: %zu\r\n\r\n%s",
                            strlen(BODY), BODY);
        send(fd, text, (size_t)size, MSG_NOSIGNAL);
        recv(fd, text, sizeof text, 0); /* an unread request would make the close a reset */
    }
    close(fd);
}

static void hand_over(struct loops *loops, int fd, const struct sockaddr *peer, socklen_t size)
{
    struct loop *loop = choose_loop(loops);
    if (!loop) {
        turn_away(loops, fd);
        return;
    }
    loop->connections++;
    if (MHD_add_connection(loop->daemon, fd, peer, size) != MHD_YES)
        loop->connections--;
}

static void *accept_all(void *argument)
{
    struct loops *loops = argument;
    for (;;) {
        struct sockaddr_storage peer;
        socklen_t size = sizeof peer;
        int fd =
            accept4(loops->listener, (struct sockaddr *)&peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0)
            hand_over(loops, fd, (struct sockaddr *)&peer, size);
        else if (errno == EINVAL) /* it has been shut down */
            return NULL;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){loops->listener, POLLIN, 0}, 1, -1);
        else if (errno != ECONNABORTED) /* out of descriptors or memory, for now */
            poll(NULL, 0, RETRY_MS);
    }
}

enum status loops_open(struct server *server, int listener, unsigned most_connections,
                       struct loops *loops, struct error *err)
{
    *loops = (struct loops){server, listener, most_connections};
    for (unsigned cores = machine_cores(); loops->count < cores && loops->count < MAX_LOOPS;)
        if (!start_loop(loops))
            return server->config.tls_key
                       ? error_set(err, STATUS_BAD_FILE,
                                   "cannot start TLS; --tls-cert and --tls-key must be PEM files "
                                   "that belong together, and the key must have no password")
                       : error_errno(err, errno, "cannot start the HTTP server");
    int code = pthread_create(&loops->acceptor, NULL, accept_all, loops);
    loops->accepting = !code;
    return code ? error_errno(err, code, "cannot start a thread") : STATUS_OK;
}

void loops_stop_accepting(struct loops *loops)
{
    if (!loops->accepting)
        return;
    shutdown(loops->listener, SHUT_RDWR);
    pthread_join(loops->acceptor, NULL);
    loops->accepting = false;
}

void loops_close(struct loops *loops)
{
    loops_stop_accepting(loops);
    while (loops->count)
        MHD_stop_daemon(loops->items[--loops->count].daemon);
}
