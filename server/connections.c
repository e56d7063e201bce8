#include "server/connections.h"

#include "base/machine.h"

#include <poll.h>
#include <sys/socket.h>

enum {
    LONGEST_PAUSE_MS = 250,
    POLLED_AT_ONCE = 256,
    CHECKS_PER_PATIENCE = 8,
    IDLE_POLL_MS = 5,
    LINGER_MS = 30000,
    LINGER_SILENCE_MS = 5000
};

/* The library's loop misses a close that arrives together with a client's last bytes. Shutting the
 * reading side down wakes it again, and loses none of those bytes. */
static void repeat_closes(const struct connections *all)
{
    for (const struct connection *at = all->first; at;) {
        struct pollfd awaited[POLLED_AT_ONCE];
        nfds_t count = 0;
        for (; at && count < POLLED_AT_ONCE; at = at->next)
            if (atomic_load_explicit(&at->deadline_ms, memory_order_relaxed))
                awaited[count++] = (struct pollfd){.fd = at->fd, .events = POLLRDHUP};
        if (poll(awaited, count, 0) <= 0)
            continue;
        for (nfds_t i = 0; i < count; i++)
            if (awaited[i].revents)
                shutdown(awaited[i].fd, SHUT_RD);
    }
}

static void watch(void *argument)
{
    struct connections *all = argument;
    pthread_mutex_lock(&all->lock);
    uint64_t now = machine_ms();
    repeat_closes(all);
    for (struct connection *at = all->first; at; at = at->next) {
        uint64_t deadline = atomic_load_explicit(&at->deadline_ms, memory_order_relaxed);
        if (deadline && deadline < now)
            shutdown(at->fd, SHUT_RDWR);
    }
    pthread_mutex_unlock(&all->lock);
}

enum status connections_open(struct connections *all, unsigned patience_ms, struct error *err)
{
    unsigned pause = patience_ms / CHECKS_PER_PATIENCE + IDLE_POLL_MS;
    *all = (struct connections){PTHREAD_MUTEX_INITIALIZER, .patience_ms = patience_ms};
    TRY(ticker_start(&all->watcher, pause < LONGEST_PAUSE_MS ? pause : LONGEST_PAUSE_MS, watch, all,
                     err));
    all->watching = true;
    return STATUS_OK;
}

void connections_close(struct connections *all)
{
    ticker_stop(&all->watcher);
}

void connections_add(struct connections *all, struct connection *connection, int fd)
{
    connection->fd = fd;
    connection_await_client(all, connection);
    pthread_mutex_lock(&all->lock);
    connection->link = &all->first;
    connection->next = all->first;
    if (all->first)
        all->first->link = &connection->next;
    all->first = connection;
    pthread_mutex_unlock(&all->lock);
}

void connections_remove(struct connections *all, struct connection *connection)
{
    pthread_mutex_lock(&all->lock);
    *connection->link = connection->next;
    if (connection->next)
        connection->next->link = connection->link;
    pthread_mutex_unlock(&all->lock);
}

struct connection_counts connections_count(struct connections *all)
{
    struct connection_counts counts = {0};
    pthread_mutex_lock(&all->lock);
    for (struct connection *at = all->first; at; at = at->next) {
        counts.open++;
        counts.busy += at->busy;
    }
    pthread_mutex_unlock(&all->lock);
    return counts;
}

/* Polls, so that requests need not signal anything as they end. */
bool connections_wait_idle(struct connections *all, unsigned ms)
{
    for (uint64_t deadline = machine_ms() + ms; connections_count(all).busy;) {
        if (machine_ms() >= deadline)
            return false;
        poll(NULL, 0, IDLE_POLL_MS);
    }
    return true;
}

void connections_cut(struct connections *all)
{
    pthread_mutex_lock(&all->lock);
    for (struct connection *at = all->first; at; at = at->next)
        shutdown(at->fd, SHUT_RDWR);
    pthread_mutex_unlock(&all->lock);
}

void connection_await_client(const struct connections *all, struct connection *connection)
{
    atomic_store_explicit(&connection->deadline_ms, machine_ms() + all->patience_ms,
                          memory_order_relaxed);
}

void connection_stop_clock(struct connection *connection)
{
    atomic_store_explicit(&connection->deadline_ms, 0, memory_order_relaxed);
}

void connection_linger(struct connection *connection)
{
    struct pollfd input = {.fd = connection->fd, .events = POLLIN};
    char discarded[32 * 1024];
    shutdown(connection->fd, SHUT_WR);
    for (uint64_t deadline = machine_ms() + LINGER_MS; machine_ms() < deadline;)
        if (poll(&input, 1, LINGER_SILENCE_MS) <= 0 ||
            recv(connection->fd, discarded, sizeof discarded, 0) <= 0)
            return;
}
