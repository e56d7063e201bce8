#include "server/wire.h"

#include "base/file.h"

#include <errno.h>
#include <gnutls/gnutls.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

enum { DISCARDED_AT_ONCE = 64 * 1024 };

struct tls {
    gnutls_certificate_credentials_t credentials;
    gnutls_priority_t priorities;
};

static gnutls_datum_t datum_of(const char *text)
{
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

enum status tls_open(const char *certificate, const char *key, struct tls **tls, struct error *err)
{
    gnutls_datum_t chain = datum_of(certificate), secret = datum_of(key);
    *tls = calloc(1, sizeof **tls);
    if (!*tls || gnutls_certificate_allocate_credentials(&(*tls)->credentials) < 0)
        return error_no_memory(err);
    int code = gnutls_priority_init(&(*tls)->priorities, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1", NULL);
    if (code >= 0)
        code = gnutls_certificate_set_x509_key_mem((*tls)->credentials, &chain, &secret,
                                                   GNUTLS_X509_FMT_PEM);
    if (code >= 0)
        return STATUS_OK;
    return error_set(err, STATUS_BAD_FILE,
                     "cannot start TLS; --tls-cert and --tls-key must be PEM files that belong "
                     "together, and the key must have no password: %s",
                     gnutls_strerror(code));
}

void tls_close(struct tls *tls)
{
    if (tls && tls->priorities)
        gnutls_priority_deinit(tls->priorities);
    if (tls && tls->credentials)
        gnutls_certificate_free_credentials(tls->credentials);
    free(tls);
}

bool wire_open(struct wire *wire, int fd, const struct tls *tls)
{
    *wire = (struct wire){fd};
    if (!tls)
        return true;
    if (gnutls_init(&wire->session, GNUTLS_SERVER | GNUTLS_NONBLOCK | GNUTLS_NO_SIGNAL) < 0) {
        wire->session = NULL;
        return false;
    }
    gnutls_transport_set_int(wire->session, fd);
    gnutls_handshake_set_timeout(wire->session, 0); /* the head's deadline covers it */
    return gnutls_priority_set(wire->session, tls->priorities) >= 0 &&
           gnutls_credentials_set(wire->session, GNUTLS_CRD_CERTIFICATE, tls->credentials) >= 0;
}

void wire_close(struct wire *wire)
{
    if (wire->session)
        gnutls_deinit(wire->session);
    file_close(&wire->fd);
}

static enum wire_result plain_result(ssize_t count)
{
    if (count > 0)
        return WIRE_DONE;
    return count < 0 && errno == EAGAIN ? WIRE_WAIT : WIRE_BROKEN;
}

static enum wire_result tls_result(ssize_t count)
{
    if (count > 0)
        return WIRE_DONE;
    return count == GNUTLS_E_AGAIN ? WIRE_WAIT : WIRE_BROKEN;
}

static ssize_t receive_record(struct wire *wire, char *out, size_t size)
{
    if (!wire->has_shaken) {
        int code = gnutls_handshake(wire->session);
        if (code < 0 && gnutls_error_is_fatal(code))
            gnutls_alert_send_appropriate(wire->session, code);
        if (code < 0)
            return code;
        wire->has_shaken = true;
    }
    return gnutls_record_recv(wire->session, out, size);
}

/* The library also says "again" after a record that held no data, such as a change of keys. No new
 * event would come for the records behind that one. */
static bool has_more_records(const struct wire *wire)
{
    return !gnutls_record_get_direction(wire->session) &&
           poll(&(struct pollfd){.fd = wire->fd, .events = POLLIN}, 1, 0) > 0;
}

enum wire_result wire_read(struct wire *wire, char *out, size_t *size)
{
    ssize_t count;
    do
        count = wire->session ? receive_record(wire, out, *size) : recv(wire->fd, out, *size, 0);
    while (count == GNUTLS_E_AGAIN && has_more_records(wire));
    *size = count > 0 ? (size_t)count : 0;
    return wire->session ? tls_result(count) : plain_result(count);
}

/* One system call takes them all, so a small reply is one packet. */
static ssize_t send_plain(int fd, const struct view *pieces, size_t count)
{
    struct iovec parts[WIRE_PIECES];
    for (size_t i = 0; i < count; i++)
        parts[i] = (struct iovec){(void *)pieces[i].data, pieces[i].size};
    return sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = count}, MSG_NOSIGNAL);
}

enum wire_result wire_write(struct wire *wire, struct view pieces[WIRE_PIECES])
{
    for (size_t sent = 0, i = 0; i < WIRE_PIECES;) {
        size_t gone = sent < pieces[i].size ? sent : pieces[i].size;
        pieces[i] = view_after(pieces[i], gone);
        sent -= gone;
        if (!pieces[i].size) {
            i++;
            continue;
        }
        ssize_t count = wire->session
                            ? gnutls_record_send(wire->session, pieces[i].data, pieces[i].size)
                            : send_plain(wire->fd, pieces + i, WIRE_PIECES - i);
        if (count <= 0)
            return wire->session ? tls_result(count) : plain_result(count);
        sent = (size_t)count;
    }
    return WIRE_DONE;
}

enum wire_result wire_finish(struct wire *wire)
{
    if (wire->has_shaken && gnutls_bye(wire->session, GNUTLS_SHUT_WR) == GNUTLS_E_AGAIN)
        return WIRE_WAIT;
    if (wire->is_resetting)
        wire_set_resetting(wire, false);
    shutdown(wire->fd, SHUT_WR);
    return WIRE_DONE;
}

enum wire_result wire_discard(struct wire *wire)
{
    char unused[DISCARDED_AT_ONCE];
    return plain_result(recv(wire->fd, unused, sizeof unused, 0));
}

void wire_set_resetting(struct wire *wire, bool is_resetting)
{
    const struct linger linger = {is_resetting, 0};
    wire->is_resetting = is_resetting;
    setsockopt(wire->fd, SOL_SOCKET, SO_LINGER, &linger, sizeof linger);
}

/* Connecting to no address resets a connection and keeps its descriptor. */
void wire_cut(const struct wire *wire)
{
    const struct sockaddr nowhere = {AF_UNSPEC};
    if (!wire->is_resetting || connect(wire->fd, &nowhere, sizeof nowhere))
        shutdown(wire->fd, SHUT_RDWR);
}
