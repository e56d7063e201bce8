/* What libmicrohttpd calls, and the state that is kept for it. A connection has one exchange at a
 * time: a request and its reply. Each callback is given its `struct loop` first. */
#pragma once

#include "server/daemon/state.h"

#include <microhttpd.h>
#include <netdb.h>

#pragma GCC diagnostic ignored "-Wunused-parameter" /* the library sets the signatures */

struct connection {
    struct work_item lingering; /* first */
    struct loop *loop;
    struct client_socket socket;
    struct exchange *idle_exchange; /* kept for the next request */
    bool has_read_all;              /* the last request arrived whole, and was answered */
    char client[64];                /* its address, if there is an access log */
};

/* The phases are drawn in exchange.c. */
enum exchange_phase { PHASE_URL, PHASE_HEAD, PHASE_BODY, PHASE_HANDLE, PHASE_REPLY };

typedef enum status exchange_step_fn(struct request *req, struct error *err);

struct exchange {
    struct work_item work; /* first */
    struct request request;
    struct loop *loop;
    struct connection *connection;
    struct MHD_Connection *http;
    enum exchange_phase phase;
    exchange_step_fn *step; /* what a worker is to do */
    bool has_read_all;      /* of the request */
    bool streams_on_worker; /* a read of the reply would have blocked */
};

static inline struct exchange *exchange_of(struct request *req)
{
    return (struct exchange *)((char *)req - offsetof(struct exchange, request));
}

/* connection.c */
void connection_on_event(void *loop, struct MHD_Connection *http, void **state,
                         enum MHD_ConnectionNotificationCode event);

/* exchange.c */
void *exchange_on_url(void *loop, const char *url, struct MHD_Connection *http);
size_t exchange_keep_escapes(void *loop, struct MHD_Connection *http, char *text);
enum MHD_Result exchange_on_request(void *loop, struct MHD_Connection *http, const char *path,
                                    const char *method, const char *version, const char *data,
                                    size_t *size, void **state);
void exchange_on_end(void *loop, struct MHD_Connection *http, void **state,
                     enum MHD_RequestTerminationCode why);
/* Accepts NULL. */
void exchange_free(struct exchange *exchange);

/* Suspends the connection until a worker has taken `step`. The caller must then return to the
 * library without touching the request. False, and the request has failed, if no thread is free. */
bool exchange_hand_off(struct exchange *exchange, exchange_step_fn *step);

/* response.c: gives the request's reply to the library. */
enum MHD_Result response_queue(struct exchange *exchange);
