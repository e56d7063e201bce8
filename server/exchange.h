/* The course of a connection: a request's head, its body, its handler, its reply, and the next. */
#pragma once

#include "server/loop.h"

#include <sys/socket.h>

struct server;

/* Owns `fd`, even if memory runs out and this is NULL. */
struct connection *exchange_open(struct server *server, int fd, const struct sockaddr *peer);
void exchange_close(struct connection *connection);

/* Does a little of whatever is due. */
enum turn exchange_step(struct connection *connection);
