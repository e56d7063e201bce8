/* What the files of server/ share. Nothing outside the folder includes it. */
#pragma once

#include "server/connections.h"
#include "server/loops.h"
#include "server/pool.h"
#include "server/range.h"
#include "server/reply.h"
#include "server/server.h"
#include "server/workers.h"

#include <microhttpd.h>
#include <netinet/in.h>

enum { HTTP_CODES = 600 };

struct server {
    struct server_config config;
    struct loops loops;
    struct workers workers;
    atomic_uint lingering;
    struct pool *pool;
    size_t window_bytes;
    struct connections connections;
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
    uint64_t next;      /* the first byte not yet read */
    struct view unsent; /* in the reply's body */
    uint64_t end;
    size_t window_bytes;
    char *offered; /* the library's window */
    size_t offered_bytes;
    bool on_worker;       /* windows are read by a worker, from now on */
    bool ended;           /* a stream of unknown size has no more */
    size_t charged_bytes; /* for the library's own window */
};

struct reply {
    unsigned code;
    struct MHD_Response *response;
    struct header *headers; /* latest first */
    bool header_failed;
    uint64_t sent; /* bytes of the body that the library has been given */
    struct pooled_bytes body;
    struct outflow outflow;
};

typedef enum status step_fn(struct request *req, struct error *err);

/* One for each connection, used again for each of its requests. Its loop has it, except while a
 * worker runs `step`. */
struct request {
    struct errand errand; /* first */
    step_fn *step;
    struct server *server;
    struct MHD_Connection *http;
    struct connection connection;
    struct sockaddr_in6 peer; /* or one of IPv4, which is smaller; set only for the log */
    struct arena arena;
    struct error error;

    /* From here on it is zeroed for each request. */
    const char *path;
    struct view query;
    bool query_is_known; /* the route takes all of its parameters */
    char method[16];
    struct caller caller;
    uint64_t started_us;
    bool head_seen;
    bool answered; /* the library has the reply */
    bool is_head;
    bool in_loop;           /* the step that is running must not block */
    bool failed;            /* `error` says why */
    size_t charged_bytes;   /* to the pool, for the arena and what was reserved */
    size_t overdraft_bytes; /* held beyond the pool; see request_reserve() */
    uint64_t next_poll_ms;  /* see request_check_client() */
    struct match match;
    struct conditions conditions;
    struct intake intake;
    struct reply reply;
};

/* request.c */
void request_begin(struct request *req, const char *target);
enum status request_route(struct request *req, const char *method, struct error *err);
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

/* handoff.c */
/* Runs `step` at once. STATUS_WOULD_BLOCK if it is to be run again by a worker. */
enum status handoff_try_in_loop(struct request *req, step_fn *step, struct error *err);
/* Suspends the connection until a worker has run `step` and set `failed` by its outcome. The
 * library then repeats the callback that this was called from. */
enum status handoff_to_worker(struct request *req, step_fn *step, struct error *err);
/* Keeps the socket open past the connection's end; see connection_linger(). */
void handoff_linger(struct request *req);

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
enum status error_ended_early(struct error *err);
struct header *reply_find_header(struct request *req, const char *name);
struct MHD_Response *response_of(struct request *req, struct view body);
enum status reply_set(struct request *req, unsigned code, const char *content_type,
                      struct MHD_Response *response, struct error *err);
/* Drops whatever has been made of the reply. */
void reply_reset(struct request *req);
