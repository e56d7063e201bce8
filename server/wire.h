/* A client's socket, plain or under TLS. Nothing here waits. One thread at a time. */
#pragma once

#include "base/error.h"
#include "base/view.h"

#include <stdatomic.h>

struct tls;

/* Takes PEM text. Close it either way. */
enum status tls_open(const char *certificate, const char *key, struct tls **tls, struct error *err);
void tls_close(struct tls *tls);

struct wire {
    int fd;
    struct gnutls_session_int *session; /* NULL for plain HTTP */
    bool has_shaken;                    /* TLS has been set up */
    atomic_bool is_resetting;
};

enum wire_result { WIRE_DONE, WIRE_WAIT, WIRE_BROKEN };
enum { WIRE_PIECES = 3 };

/* `tls` may be NULL. The wire owns `fd` even if this fails. */
bool wire_open(struct wire *wire, int fd, const struct tls *tls);
void wire_close(struct wire *wire);

/* Reads at least one byte, and at most `*size`. The end of the input is WIRE_BROKEN. */
enum wire_result wire_read(struct wire *wire, char *out, size_t *size);

/* Sends the pieces in turn, and takes what has gone off them. */
enum wire_result wire_write(struct wire *wire, struct view pieces[WIRE_PIECES]);

/* Tells the client that it has had everything. Afterwards, only wire_discard() may be called. */
enum wire_result wire_finish(struct wire *wire);
enum wire_result wire_discard(struct wire *wire);

/* Makes every end but wire_finish() a reset, which no client takes for the end of a body. That
 * holds if the process is killed, too. */
void wire_set_resetting(struct wire *wire, bool is_resetting);

/* Breaks the connection, even while another thread uses it. */
void wire_cut(const struct wire *wire);
