/* What libmicrohttpd calls, and the state that is kept for it. A connection has one exchange at a
 * time: a request and its reply. Each callback is given its `struct event_loop` first. */
#pragma once

#include "server/daemon/state.h"

#include <microhttpd.h>
#include <netdb.h>

#pragma GCC diagnostic ignored "-Wunused-parameter" /* the library sets the signatures */

struct connection {
    struct work_item lingering; /* first */
    struct event_loop *loop;
    struct client_socket socket;
    struct http_exchange *idle_exchange; /* kept for the next request */
    bool has_read_all;                   /* the last request arrived whole, and was answered */
    char client[64];                     /* its address, if there is an access log */
};

/* The phases are drawn in http_exchange.c. */
enum http_exchange_phase { PHASE_URL, PHASE_HEAD, PHASE_BODY, PHASE_HANDLE, PHASE_REPLY };

typedef enum status http_exchange_step_fn(struct request *req, struct error *err);

struct http_exchange {
    struct work_item work; /* first */
    struct request request;
    struct event_loop *loop;
    struct connection *connection;
    struct MHD_Connection *http;
    enum http_exchange_phase phase;
    http_exchange_step_fn *step; /* what a worker is to do */
    bool has_read_all;           /* of the request */
    bool streams_on_worker;      /* a read of the reply would have blocked */
};

static inline struct http_exchange *http_exchange_of(struct request *req)
{
    return (struct http_exchange *)((char *)req - offsetof(struct http_exchange, request));
}

/* connection.c */
void connection_on_event(void *argument, struct MHD_Connection *http, void **state,
                         enum MHD_ConnectionNotificationCode event);

/* http_exchange.c */
void *http_exchange_on_url(void *argument, const char *url, struct MHD_Connection *http);
size_t http_exchange_keep_escapes(void *loop, struct MHD_Connection *http, char *text);
enum MHD_Result http_exchange_on_request(void *loop, struct MHD_Connection *http, const char *path,
                                         const char *method, const char *version, const char *data,
                                         size_t *size, void **state);
void http_exchange_on_end(void *loop, struct MHD_Connection *http, void **state,
                          enum MHD_RequestTerminationCode why);
/* Accepts NULL. */
void http_exchange_free(struct http_exchange *exchange);

/* Suspends the connection until a worker has taken `step`. The caller must then return to the
 * library without touching the request. False, and the request has failed, if no thread is free. */
bool http_exchange_hand_off(struct http_exchange *exchange, http_exchange_step_fn *step);

/* response.c: gives the request's reply to the library. */
enum MHD_Result response_queue(struct http_exchange *exchange);
