/* The open sockets, and their clients' deadlines. libmicrohttpd's own timeout will not do: a client
 * that drips bytes never meets it. */
#pragma once

#include "base/ticker.h"

#include <stdatomic.h>
#include <stdint.h>

struct client_socket {
    struct client_socket *next, **link; /* under the list's lock */
    int fd;
    bool is_spare; /* it came when the server was full */
    uint64_t opened_ms;
    atomic_uint_fast64_t deadline_ms; /* 0 unless the server waits for the client's bytes */
    atomic_bool is_resetting;         /* see client_socket_set_resetting() */
};

/* Any thread may use it. */
struct connections {
    pthread_mutex_t lock;
    struct ticker watcher;
    unsigned timeout_ms;
    bool is_cutting; /* also those that are added from now on */
    struct client_socket *first;
};

void connections_open(struct connections *all, unsigned timeout_ms);
void connections_close(struct connections *all);

/* Starts a thread that cuts the sockets whose deadlines have passed. */
enum status connections_watch(struct connections *all, struct error *err);

/* Starts the client's clock. A socket must be removed before it is closed. */
void connections_add(struct connections *all, struct client_socket *client);
void connections_remove(struct connections *all, struct client_socket *client);

void connections_cut_all(struct connections *all);

/* Cuts the spare sockets that have had time to send a request, and have not. */
void connections_cut_idle_spares(struct connections *all);

/* Starts the client's clock afresh, and stops it. Neither takes a lock or makes a system call. */
void client_socket_start_clock(const struct connections *all, struct client_socket *client);
void client_socket_stop_clock(struct client_socket *client);

/* While it is set, every end of the connection is a reset, which no client takes for the end of a
 * body. That holds if the process is killed, too. */
void client_socket_set_resetting(struct client_socket *client, bool is_resetting);

/* Breaks the connection, even while another thread uses it. The descriptor stays open. */
void client_socket_cut(const struct client_socket *client);

/* Discards what the client still sends, for a while. Closing a socket with unread bytes resets it,
 * and the client would see that and not the reply. */
void client_socket_linger(const struct client_socket *client);
