/* The start and the end of a connection. */
#include "base/file.h"
#include "server/daemon/http_exchange.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdlib.h>

static void note_client(struct connection *connection, struct MHD_Connection *http)
{
    const struct sockaddr *peer =
        MHD_get_connection_info(http, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    socklen_t size =
        peer->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in);
    if (getnameinfo(peer, size, connection->client, sizeof connection->client, NULL, 0,
                    NI_NUMERICHOST))
        connection->client[0] = '-';
}

static struct connection *open_connection(struct event_loop *loop, struct MHD_Connection *http)
{
    struct server *server = loop->server;
    int fd = MHD_get_connection_info(http, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection) {
        shutdown(fd, SHUT_RDWR);
        return NULL;
    }
    connection->loop = loop;
    connection->socket.fd = fd;
    connection->socket.is_spare = loop == &server->loops.spare;
    if (server->environment.config.log)
        note_client(connection, http);
    connections_add(&server->connections, &connection->socket);
    return connection;
}

static void linger(struct work_item *item)
{
    struct connection *connection = (struct connection *)item;
    struct event_loop *loop = connection->loop;
    client_socket_linger(&connection->socket);
    connections_remove(&loop->server->connections, &connection->socket);
    file_close(&connection->socket.fd);
    free(connection);
    loop->connections--;
}

static bool may_still_send(const struct connection *connection)
{
    char byte;
    ssize_t count = recv(connection->socket.fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT);
    return count > 0 || (count < 0 && errno == EAGAIN && !connection->has_read_all);
}

/* The library is about to close its descriptor, so a worker lingers on a copy. */
static bool start_lingering(struct connection *connection)
{
    struct server *server = connection->loop->server;
    int fd = fcntl(connection->socket.fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0 || !workers_reserve(&server->workers)) {
        file_close(&fd);
        return false;
    }
    connection->socket.fd = fd;
    connections_add(&server->connections, &connection->socket);
    connection->lingering.run = linger;
    workers_run(&server->workers, &connection->lingering);
    return true;
}

void connection_on_event(void *argument, struct MHD_Connection *http, void **state,
                         enum MHD_ConnectionNotificationCode event)
{
    struct event_loop *loop = argument;
    struct connection *connection = *state;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        *state = open_connection(loop, http);
        return;
    }
    if (connection) {
        http_exchange_free(connection->idle_exchange);
        connections_remove(&loop->server->connections, &connection->socket);
        if (!connection->socket.is_resetting && may_still_send(connection) &&
            start_lingering(connection))
            return;
        free(connection);
    }
    loop->connections--;
}
