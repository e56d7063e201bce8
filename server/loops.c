#include "server/loops.h"

#include "base/machine.h"
#include "server/exchange.h"
#include "server/internal.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { RETRY_MS = 10, IDLE_POLL_MS = 5, LONGEST_TICK_MS = 250, TICKS_PER_PATIENCE = 8 };

/* The loop with the fewest connections; NULL at the limit. */
static struct loop *choose_loop(struct loops *loops)
{
    struct loop *chosen = loops->items;
    for (struct loop *loop = loops->items; loop < loops->items + loops->count; loop++)
        chosen = loop->connections < chosen->connections ? loop : chosen;
    return loops_count(loops).open < loops->most_connections ? chosen : NULL;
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

static void hand_over(struct loops *loops, int fd, const struct sockaddr *peer)
{
    struct loop *loop = choose_loop(loops);
    struct connection *connection = loop ? exchange_open(loops->server, fd, peer) : NULL;
    if (connection)
        loop_add(loop, connection);
    else if (!loop)
        turn_away(loops, fd);
}

static void *accept_all(void *argument)
{
    struct loops *loops = argument;
    for (;;) {
        struct sockaddr_storage peer = {0};
        socklen_t size = sizeof peer;
        int fd =
            accept4(loops->listener, (struct sockaddr *)&peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0)
            hand_over(loops, fd, (struct sockaddr *)&peer);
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
    unsigned cores = machine_cores(), tick_ms = server->config.patience_ms / TICKS_PER_PATIENCE + 1;
    *loops =
        (struct loops){server, listener, most_connections,
                       .items = aligned_alloc(alignof(struct loop), cores * sizeof(struct loop))};
    if (!loops->items)
        return error_no_memory(err);
    while (loops->count < cores)
        TRY(loop_open(&loops->items[loops->count++], &server->workers,
                      tick_ms < LONGEST_TICK_MS ? tick_ms : LONGEST_TICK_MS, err));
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

struct connection_counts loops_count(const struct loops *loops)
{
    struct connection_counts counts = {0};
    for (unsigned i = 0; i < loops->count; i++) {
        counts.open += loops->items[i].connections;
        counts.busy += loops->items[i].busy;
    }
    return counts;
}

/* Polls, so that requests need not signal anything as they end. */
bool loops_wait_idle(const struct loops *loops, unsigned ms)
{
    for (uint64_t deadline = machine_ms() + ms; loops_count(loops).busy;) {
        if (machine_ms() >= deadline)
            return false;
        poll(NULL, 0, IDLE_POLL_MS);
    }
    return true;
}

void loops_cut(struct loops *loops)
{
    for (unsigned i = 0; i < loops->count; i++)
        loop_cut(&loops->items[i]);
}

void loops_close(struct loops *loops)
{
    loops_stop_accepting(loops);
    loops_cut(loops);
    for (unsigned i = 0; i < loops->count; i++)
        loop_close(&loops->items[i]);
    free(loops->items);
}
