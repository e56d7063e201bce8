/* An event loop for each core, and the thread that accepts connections and spreads them evenly. */
#pragma once

#include "server/loop.h"
#include "server/server.h"

struct loops {
    struct server *server;
    int listener;
    unsigned most_connections;
    atomic_uint_fast64_t refusals; /* connections past that limit */
    unsigned count;
    struct loop *items;
    pthread_t acceptor;
    bool accepting;
};

struct connection_counts {
    unsigned open, busy;
};

/* Close them either way. */
enum status loops_open(struct server *server, int listener, unsigned most_connections,
                       struct loops *loops, struct error *err);
void loops_close(struct loops *loops);

/* Shuts the listening socket down, which refuses at once the clients in its backlog. */
void loops_stop_accepting(struct loops *loops);

struct connection_counts loops_count(const struct loops *loops);

/* False if some connections are still busy after `ms`. */
bool loops_wait_idle(const struct loops *loops, unsigned ms);
void loops_cut(struct loops *loops);
