#include "server/loop.h"

#include "base/file.h"
#include "base/machine.h"
#include "server/exchange.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

enum { EVENTS_AT_ONCE = 128 };

static void line_add(struct line *line, struct connection *connection)
{
    connection->next_in_line = NULL;
    *(line->first ? &line->last->next_in_line : &line->first) = connection;
    line->last = connection;
}

static struct connection *line_take(struct line *line)
{
    struct connection *connection = line->first;
    if (connection)
        line->first = connection->next_in_line;
    return connection;
}

/* The bell is rung under the lock, since the loop may end as soon as it has the connection. */
static void post(struct loop *loop, struct connection *connection)
{
    pthread_mutex_lock(&loop->lock);
    if (!loop->inbox.first)
        eventfd_write(loop->bell, 1);
    line_add(&loop->inbox, connection);
    pthread_mutex_unlock(&loop->lock);
}

static void run_on_worker(struct errand *errand)
{
    struct connection *connection = (struct connection *)errand;
    do
        connection->last_turn = exchange_step(connection);
    while (connection->last_turn == TURN_AGAIN || connection->last_turn == TURN_YIELD);
    post(connection->loop, connection);
}

/* A child that is being started may share the socket, and then closing would leave it watched. */
static void drop(struct loop *loop, struct connection *connection)
{
    epoll_ctl(loop->epoll, EPOLL_CTL_DEL, connection->wire.fd, NULL);
    *connection->link = connection->next;
    if (connection->next)
        connection->next->link = connection->link;
    exchange_close(connection);
    loop->connections--;
}

static void run(struct loop *loop, struct connection *connection)
{
    enum turn turn = TURN_AGAIN;
    while (turn == TURN_AGAIN)
        turn = exchange_step(connection);
    connection->is_absent = turn != TURN_WAIT;
    if (turn == TURN_YIELD) {
        line_add(&loop->ready, connection);
    } else if (turn == TURN_WORKER) {
        connection->in_loop = false;
        workers_run(loop->workers, &connection->errand);
    } else if (turn == TURN_CLOSE) {
        drop(loop, connection);
    }
}

static bool watch(struct loop *loop, struct connection *connection)
{
    struct epoll_event wanted = {EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, {connection}};
    connection->link = &loop->first;
    connection->next = loop->first;
    if (loop->first)
        loop->first->link = &connection->next;
    loop->first = connection;
    return !epoll_ctl(loop->epoll, EPOLL_CTL_ADD, connection->wire.fd, &wanted);
}

/* A connection is always run on its return, which makes up for the events that it missed. */
static void empty_inbox(struct loop *loop)
{
    eventfd_t rings;
    eventfd_read(loop->bell, &rings);
    pthread_mutex_lock(&loop->lock);
    struct line arrivals = loop->inbox;
    loop->inbox.first = NULL;
    pthread_mutex_unlock(&loop->lock);
    for (struct connection *connection; (connection = line_take(&arrivals));) {
        connection->in_loop = true;
        if (connection->link ? connection->last_turn != TURN_CLOSE : watch(loop, connection))
            run(loop, connection);
        else
            drop(loop, connection);
    }
}

static void take_event(struct loop *loop, const struct epoll_event *event)
{
    struct connection *connection = event->data.ptr;
    connection->may_read = true;
    connection->hung_up |= event->events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR);
    if (!connection->is_absent)
        run(loop, connection);
}

/* Whoever has the connection then finds its socket broken. */
static void cut_overdue(struct loop *loop, uint64_t now, bool all)
{
    for (struct connection *at = loop->first; at; at = at->next)
        if (all || (at->in_loop && at->deadline_ms && at->deadline_ms < now))
            wire_cut(&at->wire);
}

/* New events go first. The connections that yielded then get as many turns as those had. */
static void go_round(struct loop *loop)
{
    struct epoll_event events[EVENTS_AT_ONCE];
    int idle_ms = loop->first ? (int)loop->tick_ms : -1;
    int count = epoll_wait(loop->epoll, events, EVENTS_AT_ONCE, loop->ready.first ? 0 : idle_ms);
    bool rung = false;
    for (int i = 0; i < count; i++)
        if (events[i].data.ptr)
            take_event(loop, &events[i]);
        else
            rung = true;
    if (rung)
        empty_inbox(loop);
    for (int turns = count > 1 ? count : 1; turns && loop->ready.first; turns--)
        run(loop, line_take(&loop->ready));
}

static void *serve(void *argument)
{
    struct loop *loop = argument;
    for (uint64_t next_tick = 0; !loop->stopping || loop->connections;) {
        go_round(loop);
        uint64_t now = machine_ms();
        if (now < next_tick && !loop->cutting)
            continue;
        cut_overdue(loop, now, atomic_exchange(&loop->cutting, false) || loop->stopping);
        next_tick = now + loop->tick_ms;
    }
    return NULL;
}

enum status loop_open(struct loop *loop, struct workers *workers, unsigned tick_ms,
                      struct error *err)
{
    *loop =
        (struct loop){workers, tick_ms, epoll_create1(EPOLL_CLOEXEC),
                      eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), .lock = PTHREAD_MUTEX_INITIALIZER};
    if (loop->epoll < 0 || loop->bell < 0 ||
        epoll_ctl(loop->epoll, EPOLL_CTL_ADD, loop->bell, &(struct epoll_event){EPOLLIN}))
        return error_errno(err, errno, "cannot start an event loop");
    int code = pthread_create(&loop->thread, NULL, serve, loop);
    loop->has_thread = !code;
    return code ? error_errno(err, code, "cannot start a thread") : STATUS_OK;
}

void loop_add(struct loop *loop, struct connection *connection)
{
    connection->errand.run = run_on_worker;
    connection->loop = loop;
    loop->connections++;
    post(loop, connection);
}

void loop_cut(struct loop *loop)
{
    loop->cutting = true;
    eventfd_write(loop->bell, 1);
}

void loop_close(struct loop *loop)
{
    if (loop->has_thread) {
        loop->stopping = true;
        loop_cut(loop);
        pthread_join(loop->thread, NULL);
    }
    file_close(&loop->epoll);
    file_close(&loop->bell);
}
