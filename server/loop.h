/* An event loop: a thread that runs its connections when their sockets are ready, lends them to
 * workers for what may block, and holds their clients to deadlines. */
#pragma once

#include "server/wire.h"
#include "server/workers.h"

#include <stdalign.h>
#include <stdatomic.h>

/* What a connection needs next. */
enum turn {
    TURN_AGAIN,  /* nothing */
    TURN_YIELD,  /* nothing, but others should go first */
    TURN_WAIT,   /* an event on its socket; on a worker, also its loop */
    TURN_WORKER, /* the worker that has been reserved for it */
    TURN_CLOSE,
};

/* Its loop has it, or else one worker. */
struct connection {
    struct errand errand; /* first */
    struct loop *loop;
    struct wire wire;
    uint64_t deadline_ms; /* 0 for none; then the socket is shut down */
    bool in_loop;
    enum turn last_turn; /* on a worker */

    /* Only the loop's thread uses these. */
    struct connection *next, **link, *next_in_line;
    bool may_read; /* false if no input has come since the socket was found empty */
    bool hung_up;
    bool is_absent; /* it is with a worker, or in a line */
};

struct line {
    struct connection *first, *last;
};

struct loop {
    alignas(64) struct workers *workers; /* so that no two loops share a cache line */
    unsigned tick_ms;                    /* between two looks at the deadlines */
    int epoll, bell;
    pthread_t thread;
    bool has_thread;
    atomic_uint connections;
    atomic_uint busy; /* those in the middle of a request */
    atomic_bool cutting, stopping;

    pthread_mutex_t lock;
    struct line inbox; /* under the lock: new connections, and those back from workers */

    struct connection *first;
    struct line ready;
};

/* Close it either way. */
enum status loop_open(struct loop *loop, struct workers *workers, unsigned tick_ms,
                      struct error *err);

/* Cuts the connections, and waits until the workers have given all of them back. */
void loop_close(struct loop *loop);

/* Any thread may call these. The loop comes to own the connection. */
void loop_add(struct loop *loop, struct connection *connection);
void loop_cut(struct loop *loop);
