/* What the files of server/ share. Nothing outside the folder includes it. */
#pragma once

#include "server/connections.h"
#include "server/pool.h"
#include "server/range.h"
#include "server/reply.h"
#include "server/server.h"

#include <microhttpd.h>

enum { HTTP_CODES = 600 };

struct server {
    struct server_config config;
    struct MHD_Daemon *daemon;
    struct pool *pool;
    size_t window_bytes;
    struct connections connections;
    atomic_bool draining;
    atomic_uint_fast64_t replies[HTTP_CODES];
};

/* A growing buffer whose memory is the pool's. */
struct pooled_bytes {
    struct bytes bytes; /* first, so that its grow() finds the rest */
    struct pool *pool;
    struct buffer *buffer;
};

struct header {
    struct header *next;
    const char *name;
    const char *value;
};

/* A request's body on its way in. */
struct intake {
    struct body_sink sink;
    struct pooled_bytes memory;
    uint64_t limit;
    uint64_t received;
    bool left_unread; /* the reply went first, and the client may still be sending */
};

/* A stream on its way out. */
struct outflow {
    struct stream stream;
    uint64_t start;       /* of the reply, in the stream */
    uint64_t next;        /* the first byte not yet read */
    struct view unsent;   /* in the reply's body */
    bool ended;           /* a stream of unknown size has no more */
    size_t charged_bytes; /* for the library's own window */
};

struct reply {
    unsigned code;
    struct MHD_Response *response;
    struct header *headers; /* latest first */
    bool header_failed;
    struct pooled_bytes body;
    struct outflow outflow;
};

/* One for each connection, used again for each of its requests. */
struct request {
    struct server *server;
    struct MHD_Connection *http;
    struct connection connection;
    struct arena arena;
    struct error error;

    /* From here on it is zeroed for each request. */
    const char *path;
    struct view query;
    bool head_seen;
    bool is_head;
    bool failed;          /* `error` says why */
    size_t charged_bytes; /* to the pool, for the arena */
    uint64_t checks;      /* calls of request_may_continue() */
    struct match match;
    struct conditions conditions;
    struct intake intake;
    struct reply reply;
};

/* request.c */
void request_begin(struct request *req, const char *target);
enum status request_route(struct request *req, const char *method, struct error *err);
void request_end(struct request *req);

/* intake.c */
struct framing {
    unsigned lengths, encodings; /* how many such headers came */
    const char *length, *encoding;
    bool expects_continue;
};
void framing_note(struct framing *framing, struct view name, const char *value);
enum status framing_check(const struct framing *framing, struct error *err);
bool framing_is_cheap_to_drain(const struct framing *framing);
enum status intake_open(struct request *req, const struct framing *framing, struct error *err);
enum status intake_write(struct request *req, struct view data, struct error *err);

/* reply.c */
struct bytes *pooled_bytes_open(struct pooled_bytes *pooled, struct pool *pool);
void pooled_bytes_close(struct pooled_bytes *pooled);
enum status error_pool_full(struct error *err);
struct MHD_Response *response_of(struct view body);
enum status reply_set(struct request *req, unsigned code, const char *content_type,
                      struct MHD_Response *response, struct error *err);
/* Drops whatever has been made of the reply. */
void reply_reset(struct request *req);
