/* An HTTP/1.1 server. Event loops serve the connections, and work that may block goes to a thread
 * of its own, so it holds up no other request. */
#pragma once

#include "server/access.h"
#include "server/access_log.h"
#include "server/router.h"

enum { SERVER_MAX_CONNECTIONS = 4096 };

/* Copied, but what it points to is borrowed for as long as the server is open. */
struct server_config {
    const struct router *router;
    void *context;                           /* for request_context() */
    unsigned (*code_of)(enum status status); /* the HTTP code of a failure */
    size_t pool_bytes;
    uint64_t max_upload; /* for a body that goes to a sink */
    /* How long a client may take to send a request's head, to send each 64 KiB of its body, or to
     * accept any more of a reply. A handler's own time does not count. */
    unsigned patience_ms;
    unsigned max_connections; /* 0 for as many as it can */
    struct access access;
    const char *tls_certificate, *tls_key; /* as PEM text; NULL for plain HTTP */
    struct access_log *log;                /* may be NULL */
};

struct server;

/* Starts serving on a listening socket, which stays the caller's to close after the server. Raises
 * the process's limit on descriptors, and makes it ignore SIGPIPE. */
enum status server_open(const struct server_config *config, int listener, struct server **server,
                        struct error *err);

/* Refuses new connections, gives open requests `grace_ms` to finish, and cuts off the rest. False
 * if a handler is still running even so, which server_close() would wait for. */
bool server_drain(struct server *server, unsigned grace_ms);

/* Accepts NULL. */
void server_close(struct server *server);
