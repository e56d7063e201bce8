/* libmicrohttpd's event loops, and the thread that accepts connections and deals them out. */
#pragma once

#include "base/error.h"
#include "server/config.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    /* The library's loop stalls if exactly 128 events are ready at once, and one is its own. */
    LOOP_MAX_CONNECTIONS = 126,
    MAX_LOOPS = 128,
};

_Static_assert(MAX_LOOPS *LOOP_MAX_CONNECTIONS >= SERVER_MAX_CONNECTIONS, "too few loops");

/* One of the library's daemons, with its thread. */
struct event_loop {
    struct server *server;
    struct MHD_Daemon *daemon;
    atomic_uint connections;
    atomic_uint requests; /* that have begun, and have not been cleaned up */
    char padding[64];     /* so that no two loops count in one cache line */
};

struct loops {
    struct server *server;
    int listener;
    unsigned max_connections;
    atomic_uint_fast64_t refusals; /* of requests that found the server full */
    pthread_t acceptor;
    atomic_bool is_accepting;
    /* Takes the connections past the limit, so that probes are answered and others are told why
     * they are not. */
    struct event_loop spare;
    /* One for each core, and more as those fill up. */
    struct event_loop items[MAX_LOOPS];
    atomic_uint count;
};

struct connection_counts {
    unsigned open, busy;
};

/* Close it either way. */
enum status loops_open(struct server *server, int listener, unsigned max_connections,
                       struct loops *loops, struct error *err);

/* Shuts the listening socket down, so that new clients are refused. */
void loops_stop_accepting(struct loops *loops);

/* No connection may be suspended. */
void loops_close(struct loops *loops);

struct connection_counts loops_count(const struct loops *loops);
