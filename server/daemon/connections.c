/* A list of the sockets, which one thread looks through a few times a second. To end a connection
 * it only breaks the socket: libmicrohttpd then notices, and closes it. */
#include "server/daemon/connections.h"

#include "base/clock.h"

#include <poll.h>
#include <sys/socket.h>

enum {
    LONGEST_PAUSE_MS = 250,
    LOOKS_PER_TIMEOUT = 8,
    POLLED_AT_ONCE = 256,
    SPARE_TIMEOUT_MS = 5000,
    SPARE_GRACE_MS = 250,
    LINGER_MS = 30000,
    LINGER_SILENCE_MS = 5000,
};

static uint64_t deadline_of(const struct client_socket *client)
{
    return atomic_load_explicit(&client->deadline_ms, memory_order_relaxed);
}

/* Makes epoll report the socket again, without reading from it. Either call does that. */
static void wake_loop(struct pollfd client)
{
    const int one_byte = 1;
    if (client.revents & POLLRDHUP)
        shutdown(client.fd, SHUT_RD);
    else if (client.revents & POLLIN)
        setsockopt(client.fd, SOL_SOCKET, SO_RCVLOWAT, &one_byte, sizeof one_byte);
}

/* The library takes a short read to mean that a socket is empty. So it misses a close that comes
 * with a client's last bytes, and a request that comes right behind a change of TLS keys. */
static void repeat_missed_events(const struct connections *all)
{
    for (const struct client_socket *at = all->first; at;) {
        struct pollfd awaited[POLLED_AT_ONCE];
        nfds_t count = 0;
        for (; at && count < POLLED_AT_ONCE; at = at->next)
            if (deadline_of(at))
                awaited[count++] = (struct pollfd){.fd = at->fd, .events = POLLIN | POLLRDHUP};
        if (poll(awaited, count, 0) <= 0)
            continue;
        for (nfds_t i = 0; i < count; i++)
            wake_loop(awaited[i]);
    }
}

static void cut_overdue(void *argument)
{
    struct connections *all = argument;
    pthread_mutex_lock(&all->lock);
    uint64_t now = clock_ms();
    repeat_missed_events(all);
    for (const struct client_socket *at = all->first; at; at = at->next) {
        uint64_t deadline = deadline_of(at);
        if (deadline && deadline < now)
            client_socket_cut(at);
    }
    pthread_mutex_unlock(&all->lock);
}

void connections_open(struct connections *all, unsigned timeout_ms)
{
    *all = (struct connections){PTHREAD_MUTEX_INITIALIZER, .timeout_ms = timeout_ms};
}

enum status connections_watch(struct connections *all, struct error *err)
{
    unsigned pause = all->timeout_ms / LOOKS_PER_TIMEOUT + 1;
    return ticker_start(&all->watcher, pause < LONGEST_PAUSE_MS ? pause : LONGEST_PAUSE_MS,
                        cut_overdue, all, err);
}

void connections_close(struct connections *all)
{
    ticker_stop(&all->watcher);
}

void connections_add(struct connections *all, struct client_socket *client)
{
    client->opened_ms = clock_ms();
    client_socket_start_clock(all, client);
    pthread_mutex_lock(&all->lock);
    client->link = &all->first;
    client->next = all->first;
    if (all->first)
        all->first->link = &client->next;
    all->first = client;
    if (all->is_cutting)
        client_socket_cut(client);
    pthread_mutex_unlock(&all->lock);
}

void connections_remove(struct connections *all, struct client_socket *client)
{
    pthread_mutex_lock(&all->lock);
    *client->link = client->next;
    if (client->next)
        client->next->link = client->link;
    pthread_mutex_unlock(&all->lock);
}

void connections_cut_all(struct connections *all)
{
    pthread_mutex_lock(&all->lock);
    all->is_cutting = true;
    for (const struct client_socket *at = all->first; at; at = at->next)
        client_socket_cut(at);
    pthread_mutex_unlock(&all->lock);
}

void connections_cut_idle_spares(struct connections *all)
{
    pthread_mutex_lock(&all->lock);
    uint64_t now = clock_ms();
    for (const struct client_socket *at = all->first; at; at = at->next)
        if (at->is_spare && deadline_of(at) && at->opened_ms + SPARE_GRACE_MS < now)
            client_socket_cut(at);
    pthread_mutex_unlock(&all->lock);
}

void client_socket_start_clock(const struct connections *all, struct client_socket *client)
{
    unsigned timeout_ms = all->timeout_ms;
    if (client->is_spare && timeout_ms > SPARE_TIMEOUT_MS)
        timeout_ms = SPARE_TIMEOUT_MS;
    atomic_store_explicit(&client->deadline_ms, clock_ms() + timeout_ms, memory_order_relaxed);
}

void client_socket_stop_clock(struct client_socket *client)
{
    atomic_store_explicit(&client->deadline_ms, 0, memory_order_relaxed);
}

void client_socket_set_resetting(struct client_socket *client, bool is_resetting)
{
    const struct linger linger = {is_resetting, 0};
    client->is_resetting = is_resetting;
    setsockopt(client->fd, SOL_SOCKET, SO_LINGER, &linger, sizeof linger);
}

/* Connecting to no address resets a connection and keeps its descriptor. */
void client_socket_cut(const struct client_socket *client)
{
    const struct sockaddr nowhere = {AF_UNSPEC};
    if (!client->is_resetting || connect(client->fd, &nowhere, sizeof nowhere))
        shutdown(client->fd, SHUT_RDWR);
}

void client_socket_linger(const struct client_socket *client)
{
    struct pollfd input = {.fd = client->fd, .events = POLLIN};
    char discarded[64 * 1024];
    shutdown(client->fd, SHUT_WR);
    for (uint64_t deadline = clock_ms() + LINGER_MS; clock_ms() < deadline;)
        if (poll(&input, 1, LINGER_SILENCE_MS) <= 0 ||
            recv(client->fd, discarded, sizeof discarded, 0) <= 0)
            return;
}
