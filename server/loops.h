/* The event loops, each a libmicrohttpd daemon with a thread, and the thread that accepts
 * connections and spreads them evenly over the loops. */
#pragma once

#include "server/server.h"

#include <pthread.h>
#include <stdatomic.h>

/* The library's epoll loop stalls when exactly 128 descriptors are ready at once. So a loop takes
 * fewer than that, and more loops are started as they are needed. Its poll() loop will not do: that
 * drops a suspended connection whose client has closed its sending side. */
enum { LOOP_CONNECTIONS = 120, MAX_LOOPS = SERVER_MAX_CONNECTIONS / LOOP_CONNECTIONS + 1 };

struct loop {
    struct server *server;
    struct MHD_Daemon *daemon;
    atomic_uint connections;
};

struct loops {
    struct server *server;
    int listener;
    unsigned most_connections;
    atomic_uint_fast64_t refusals; /* connections past that limit */
    unsigned count;
    struct loop items[MAX_LOOPS];
    pthread_t acceptor;
    bool accepting;
};

/* Starts a loop for each core. Close them either way. */
enum status loops_open(struct server *server, int listener, unsigned most_connections,
                       struct loops *loops, struct error *err);

/* Shuts the listening socket down, which refuses at once the clients in its backlog. */
void loops_stop_accepting(struct loops *loops);

/* No connection may be suspended. */
void loops_close(struct loops *loops);
