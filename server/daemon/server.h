/* An HTTP/1.1 server on libmicrohttpd. The library's event loops serve the connections, and work
 * that may block goes to a thread of its own, so it holds up no other request. */
#pragma once

#include "server/config.h"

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

/* Writes the metrics of the server that took this request: its pool, connections and replies. */
void server_put_metrics(const struct request *req, struct bytes *out);
