/* Resolves the address to listen on, and opens its socket. */
#include "server/daemon/listener.h"

#include "base/file.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <sys/socket.h>

enum status listen_address_parse(const char *text, struct listen_address *address,
                                 struct error *err)
{
    const char *colon = strrchr(text, ':');
    struct view host = {text, colon ? (size_t)(colon - text) : 0};
    bool bracketed = host.size > 2 && text[0] == '[' && colon[-1] == ']';
    uint64_t port;
    if (bracketed)
        host = (struct view){text + 1, host.size - 2};
    if (!host.size || host.size >= sizeof address->host ||
        (!bracketed && memchr(host.data, ':', host.size)) ||
        !view_to_u64(view_of(colon + 1), &port) || port > UINT16_MAX)
        return error_set(err, STATUS_BAD_REQUEST,
                         "\"%s\" is not HOST:PORT, such as 127.0.0.1:8420 or [::1]:8420", text);
    snprintf(address->host, sizeof address->host, "%.*s", (int)host.size, host.data);
    snprintf(address->port, sizeof address->port, "%u", (unsigned)port);
    return STATUS_OK;
}

/* Returns 0 or an errno. */
static int listen_on(const struct addrinfo *where, int *fd)
{
    const int on = 1;
    *fd = socket(where->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*fd >= 0 && !setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) &&
        !bind(*fd, where->ai_addr, where->ai_addrlen) && !listen(*fd, SOMAXCONN))
        return 0;
    int code = errno;
    file_close(fd);
    return code;
}

/* A name with both kinds of address gets IPv4, which every client tries. A port in use ends the
 * search, since a second server on the name's other address would only confuse. */
static int listen_on_first(const struct addrinfo *found, int *fd)
{
    static const int FAMILIES[] = {AF_INET, AF_INET6};
    int code = EADDRNOTAVAIL;
    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++)
        for (const struct addrinfo *at = found; at && code && code != EADDRINUSE; at = at->ai_next)
            if (at->ai_family == FAMILIES[i])
                code = listen_on(at, fd);
    return code;
}

static bool is_loopback(const struct sockaddr_storage *bound)
{
    const struct in6_addr *six = &((const struct sockaddr_in6 *)bound)->sin6_addr;
    if (bound->ss_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)bound)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    return bound->ss_family == AF_INET6 &&
           (IN6_IS_ADDR_LOOPBACK(six) ||
            (IN6_IS_ADDR_V4MAPPED(six) && six->s6_addr[12] == IN_LOOPBACKNET));
}

static void describe(const struct listen_address *address, struct listener *listener)
{
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    struct listen_address real = *address;
    if (listener->fd >= 0 && !getsockname(listener->fd, (struct sockaddr *)&bound, &size))
        getnameinfo((struct sockaddr *)&bound, size, NULL, 0, real.port, sizeof real.port,
                    NI_NUMERICSERV);
    listener->is_exposed = !is_loopback(&bound);
    snprintf(listener->url, sizeof listener->url,
             strchr(real.host, ':') ? "%s://[%s]:%s" : "%s://%s:%s", real.is_tls ? "https" : "http",
             real.host, real.port);
}

enum status listener_open(const struct listen_address *address, struct listener *listener,
                          struct error *err)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found;
    listener->fd = -1;
    int code = getaddrinfo(address->host, address->port, &hints, &found);
    if (code)
        return error_set(err, STATUS_NOT_FOUND, "cannot find the host \"%s\": %s", address->host,
                         gai_strerror(code));
    code = listen_on_first(found, &listener->fd);
    freeaddrinfo(found);
    describe(address, listener);
    return code ? error_errno(err, code, "cannot listen on %s (--listen picks another address)",
                              listener->url)
                : STATUS_OK;
}
