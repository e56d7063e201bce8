/* Starts libmicrohttpd's daemons, and gives each new connection to the one that has the fewest. */
#include "server/daemon/loops.h"

#include "base/cpu.h"
#include "server/daemon/http_exchange.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

enum { SPARE_CONNECTIONS = 32, RETRY_MS = 10 };

static bool start_daemon(struct server *server, struct event_loop *loop)
{
    const struct server_config *config = &server->environment.config;
    struct MHD_OptionItem tls[] = {
        {config->tls_key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, (void *)config->tls_key},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)config->tls_certificate},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END},
    };
    /* Turbo saves system calls, but it would end TLS without the alert that says all was sent. */
    unsigned flags = MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_NO_LISTEN_SOCKET |
                     MHD_ALLOW_SUSPEND_RESUME | (config->tls_key ? MHD_USE_TLS : MHD_USE_TURBO);
    loop->server = server;
    /* clang-format off */
    loop->daemon = MHD_start_daemon(flags, 0, NULL, NULL, http_exchange_on_request, loop,
        MHD_OPTION_NOTIFY_CONNECTION, connection_on_event, loop,
        MHD_OPTION_URI_LOG_CALLBACK, http_exchange_on_url, loop,
        MHD_OPTION_UNESCAPE_CALLBACK, http_exchange_keep_escapes, loop,
        MHD_OPTION_NOTIFY_COMPLETED, http_exchange_on_end, loop,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, config->connection_bytes,
        MHD_OPTION_THREAD_STACK_SIZE, (size_t)WORKER_STACK_BYTES,
        MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1,
        MHD_OPTION_ARRAY, tls,
        MHD_OPTION_END);
    /* clang-format on */
    return loop->daemon;
}

static struct event_loop *add_loop(struct loops *loops)
{
    unsigned count = loops->count;
    if (count == MAX_LOOPS || !start_daemon(loops->server, &loops->items[count]))
        return NULL;
    loops->count = count + 1;
    return &loops->items[count];
}

/* NULL at the limit. */
static struct event_loop *find_room(struct loops *loops)
{
    struct event_loop *emptiest = loops->items;
    unsigned total = 0;
    for (struct event_loop *loop = loops->items; loop < loops->items + loops->count; loop++) {
        total += loop->connections;
        if (loop->connections < emptiest->connections)
            emptiest = loop;
    }
    if (total >= loops->max_connections)
        return NULL;
    return emptiest->connections < LOOP_MAX_CONNECTIONS ? emptiest : add_loop(loops);
}

/* When the spare loop is full too, the client waits until idle ones there have been cut. */
static struct event_loop *choose_loop(struct loops *loops)
{
    for (;;) {
        struct event_loop *loop = find_room(loops);
        if (loop)
            return loop;
        if (loops->spare.connections < SPARE_CONNECTIONS || !loops->is_accepting)
            return &loops->spare;
        connections_cut_idle_spares(&loops->server->connections);
        poll(NULL, 0, RETRY_MS);
    }
}

static void hand_over(struct loops *loops, int fd, const struct sockaddr *peer, socklen_t size)
{
    struct event_loop *loop = choose_loop(loops);
    loop->connections++;
    if (MHD_add_connection(loop->daemon, fd, peer, size) != MHD_YES) /* it has closed `fd` */
        loop->connections--;
}

static void *accept_all(void *argument)
{
    struct loops *loops = argument;
    while (loops->is_accepting) {
        struct sockaddr_storage peer;
        socklen_t size = sizeof peer;
        int fd =
            accept4(loops->listener, (struct sockaddr *)&peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0)
            hand_over(loops, fd, (struct sockaddr *)&peer, size);
        else if (errno == EAGAIN)
            poll(&(struct pollfd){loops->listener, POLLIN, 0}, 1, -1);
        else if (errno != ECONNABORTED) /* out of descriptors or memory, for now */
            poll(NULL, 0, RETRY_MS);
    }
    return NULL;
}

static enum status refuse_to_start(const struct server *server, struct error *err)
{
    if (!server->environment.config.tls_key)
        return error_errno(err, errno, "cannot start the HTTP server");
    if (MHD_is_feature_supported(MHD_FEATURE_TLS) != MHD_YES)
        return error_set(err, STATUS_BAD_REQUEST,
                         "cannot start TLS, since this libmicrohttpd was built without it");
    return error_set(err, STATUS_BAD_FILE,
                     "cannot start TLS; --tls-cert and --tls-key must be PEM files that belong "
                     "together, and the key must have no password");
}

enum status loops_open(struct server *server, int listener, unsigned max_connections,
                       struct loops *loops, struct error *err)
{
    *loops = (struct loops){server, listener, max_connections};
    if (!start_daemon(server, &loops->spare))
        return refuse_to_start(server, err);
    for (unsigned cores = cpu_count(); loops->count < cores && loops->count < MAX_LOOPS;)
        if (!add_loop(loops))
            return refuse_to_start(server, err);
    loops->is_accepting = true;
    int code = pthread_create(&loops->acceptor, NULL, accept_all, loops);
    if (code)
        loops->is_accepting = false;
    return code ? error_errno(err, code, "cannot start a thread") : STATUS_OK;
}

void loops_stop_accepting(struct loops *loops)
{
    if (!atomic_exchange(&loops->is_accepting, false))
        return;
    shutdown(loops->listener, SHUT_RDWR);
    pthread_join(loops->acceptor, NULL);
}

void loops_close(struct loops *loops)
{
    loops_stop_accepting(loops);
    for (unsigned i = 0; i < loops->count; i++)
        MHD_stop_daemon(loops->items[i].daemon);
    if (loops->spare.daemon)
        MHD_stop_daemon(loops->spare.daemon);
}

struct connection_counts loops_count(const struct loops *loops)
{
    struct connection_counts counts = {loops->spare.connections, loops->spare.requests};
    for (unsigned i = 0; i < loops->count; i++) {
        counts.open += loops->items[i].connections;
        counts.busy += loops->items[i].requests;
    }
    return counts;
}
