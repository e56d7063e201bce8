/* The open connections, and their deadlines. libmicrohttpd's own timeout will not do: a client that
 * drips bytes never meets it, and a handler that waits for a job does. */
#pragma once

#include "base/ticker.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

struct connection {
    struct connection *next, **link;
    int fd;
    atomic_uint_fast64_t deadline_ms; /* 0 for none */
    atomic_bool busy;                 /* with a request */
};

/* Any thread may use it. */
struct connections {
    pthread_mutex_t lock;
    struct ticker watcher;
    bool watching;
    unsigned patience_ms;
    struct connection *first;
};

struct connection_counts {
    unsigned open, busy;
};

/* Starts a thread that shuts down the sockets whose deadlines have passed. */
enum status connections_open(struct connections *all, unsigned patience_ms, struct error *err);
void connections_close(struct connections *all);

/* A connection must be removed before its socket is closed. */
void connections_add(struct connections *all, struct connection *connection, int fd);
void connections_remove(struct connections *all, struct connection *connection);

struct connection_counts connections_count(struct connections *all);

/* False if some are still busy after `ms`. */
bool connections_wait_idle(struct connections *all, unsigned ms);
void connections_cut(struct connections *all);

/* Starts the client's clock afresh, and stops it. Neither takes a lock or makes a system call. */
void connection_await_client(const struct connections *all, struct connection *connection);
void connection_stop_clock(struct connection *connection);

/* Discards what the client still sends, for a while. Closing a socket with unread bytes resets it,
 * and the client would see that and not the reply. */
void connection_linger(struct connection *connection);
