/* What a server is told when it starts. */
#pragma once

#include "server/access/access.h"
#include "server/metrics/access_log.h"
#include "server/router.h"

enum { SERVER_MAX_CONNECTIONS = 4096 };

/* Copied, but what it points to is borrowed for as long as the server is open. */
struct server_config {
    const struct router *router;
    void *context;                           /* for request_context() */
    unsigned (*code_of)(enum status status); /* the HTTP code of a failure */
    size_t pool_bytes;
    /* Holds a request's head, libmicrohttpd's index of it, and the reply's head. The library clears
     * all of it for each request, so more of it slows small reads. */
    size_t connection_bytes;
    uint64_t max_upload; /* for a body that goes to a sink */
    /* How long a client may take to send a request's head, to send each 64 KiB of its body, or to
     * accept any more of a reply. A handler's own time does not count. */
    unsigned client_timeout_ms;
    unsigned max_connections; /* 0 for as many as it can */
    struct access access;
    const char *tls_certificate, *tls_key; /* as PEM text; NULL for plain HTTP */
    struct access_log *log;                /* may be NULL */
};
