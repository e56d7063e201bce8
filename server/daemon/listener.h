/* The socket that a server listens on. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

struct listen_address {
    char host[256];
    char port[6];
    bool is_tls; /* only for the URL */
};

/* Reads HOST:PORT, where HOST is a name, an IPv4 address, or an IPv6 address in brackets. */
enum status listen_address_parse(const char *text, struct listen_address *address,
                                 struct error *err);

struct listener {
    int fd;
    char url[300];   /* with the port that the system chose, if it was 0 */
    bool is_exposed; /* other machines can reach it */
};

/* Leaves `fd` at -1 on failure. */
enum status listener_open(const struct listen_address *address, struct listener *listener,
                          struct error *err);
