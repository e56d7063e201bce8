/* What the files of server/ share. Nothing outside the folder includes it. */
#pragma once

#include "server/chunks.h"
#include "server/codes.h"
#include "server/head.h"
#include "server/loops.h"
#include "server/pool.h"
#include "server/range.h"
#include "server/reply.h"
#include "server/server.h"
#include "server/workers.h"

#include <netinet/in.h>

struct server {
    struct server_config config;
    struct loops loops;
    struct workers workers;
    struct tls *tls; /* NULL for plain HTTP */
    struct pool *pool;
    size_t window_bytes;
    atomic_bool draining;
    atomic_bool is_overdrawn; /* one request holds memory that the pool does not count */
    struct tally *tallies;
};

/* A growing buffer whose memory is the pool's. */
struct pooled_bytes {
    struct bytes bytes; /* first, so that its grow() finds the rest */
    struct pool *pool;
    struct buffer *buffer;
};

struct header {
    struct header *next;
    struct view name, value; /* a NUL follows each */
};

/* A request's body on its way in. */
struct intake {
    struct body_sink sink;
    struct pooled_bytes memory;
    uint64_t limit;
    uint64_t received;
    struct chunks chunks;
    bool is_invited;  /* by a 100 Continue */
    bool left_unread; /* the reply went first, and the client may still be sending */
};

/* The part of a stream that is being sent. Its bytes are the reply's body. */
struct window {
    struct stream stream;
    uint64_t next; /* the first byte not yet read */
    uint64_t end;
    size_t bytes;
};

struct reply {
    unsigned code; /* 0 until there is a reply */
    struct header *headers, *last_header;
    bool header_failed;
    uint64_t length;  /* as stated, or STREAM_SIZE_UNKNOWN */
    struct view data; /* what is at hand of the body */
    bool has_more;    /* which stream_fill() gives */
    bool is_chunked;
    bool closes;   /* the connection */
    uint64_t sent; /* bytes of the body */
    struct pooled_bytes body;
    struct window window;
};

enum phase {
    PHASE_HEAD,
    PHASE_ADMIT,
    PHASE_BODY,
    PHASE_HANDLE,
    PHASE_SEND,
    PHASE_CONCLUDE,
    PHASE_LINGER,
    PHASE_ABANDON,
};

/* One for each connection, used again for each of its requests. */
struct request {
    struct connection connection; /* first */
    struct server *server;
    struct sockaddr_in6 peer; /* or one of IPv4, which is smaller */
    struct bytes input;       /* read, and not yet taken */
    struct bytes output;      /* what goes before the reply's data */
    struct arena arena;
    struct error error;

    /* From here on it is zeroed for each request. */
    enum phase phase;
    struct head head;
    const char *path;
    struct view query;
    bool query_is_known; /* the route takes all of its parameters */
    struct caller caller;
    uint64_t started_us;
    uint64_t linger_until_ms;
    bool answered; /* the reply has begun to go */
    bool is_head;
    bool failed;            /* `error` says why */
    size_t charged_bytes;   /* to the pool, for the arena and what was reserved */
    size_t overdraft_bytes; /* held beyond the pool; see request_reserve() */
    uint64_t next_poll_ms;  /* see request_check_client() */
    struct match match;
    struct conditions conditions;
    struct intake intake;
    struct reply reply;
    struct view pending[WIRE_PIECES]; /* not yet on the wire */
};

/* Whether its handler is not to be run. */
static inline bool request_is_settled(const struct request *req)
{
    return req->failed || req->reply.code;
}

/* For a read or a write that did not get through. */
static inline enum turn turn_after(enum wire_result result)
{
    return result == WIRE_WAIT ? TURN_WAIT : TURN_CLOSE;
}

/* exchange.c */
/* Starts the client's clock afresh. */
void exchange_await_client(struct request *req);
/* Before TURN_WORKER. If there is none, the request fails. */
bool exchange_reserve_worker(struct request *req);

/* request.c */
/* Takes what there is of the head, which may have been refused. */
void request_begin(struct request *req);
enum status request_route(struct request *req, struct error *err);
void request_end(struct request *req);

/* budget.c */
void budget_release(struct request *req);

/* gate.c */
/* May settle the request, with a refusal or the answer to a preflight. */
enum status gate_check(struct request *req, struct error *err);
void gate_add_headers(struct request *req);

/* tally.c */
struct tally *tallies_open(const struct router *router); /* for free() */
void tally_request(const struct request *req);
void tallies_put(const struct server *server, struct bytes *out);

/* squeeze.c: each gives what to send, and sets the headers that go with it. */
struct view squeeze_body(struct request *req, const char *content_type);
struct view squeeze_constant(struct request *req, const char *content_type, struct view body);
enum status squeeze_stream(struct request *req, struct stream *stream, struct error *err);

/* intake.c */
enum turn intake_admit(struct request *req);
enum turn intake_step(struct request *req);

/* outflow.c */
bool outflow_begin(struct request *req); /* false if memory runs out */
enum turn outflow_step(struct request *req);

/* stream.c */
enum status stream_fill(struct request *req, struct error *err);

/* reply.c */
struct bytes *pooled_bytes_open(struct pooled_bytes *pooled, struct pool *pool);
void pooled_bytes_close(struct pooled_bytes *pooled);
enum status error_pool_full(struct error *err);
enum status error_ended_early(struct error *err);
struct header *reply_find_header(struct request *req, const char *name);
/* These keep what they are given, and take a NULL value as memory having run out. */
void reply_put_header(struct request *req, struct view name, struct view value);
void reply_change_header(struct request *req, struct header *header, const char *value);
enum status reply_set(struct request *req, unsigned code, const char *content_type,
                      struct view data, uint64_t length, struct error *err);
/* Drops whatever has been made of the reply. */
void reply_reset(struct request *req);
