/* The insides of a request, and the steps that server/daemon/ takes it through. Handlers use
 * request.h and reply.h, and never include this. Nothing here knows libmicrohttpd. */
#pragma once

#include "server/config.h"
#include "server/http_codes.h"
#include "server/pool.h"
#include "server/range.h"
#include "server/reply.h"

#include <stdatomic.h>

enum { REQUEST_MAX_URL_BYTES = 56 * 1024, REQUEST_MAX_HEADER_BYTES = 32 * 1024 };

/* What all the requests of one server share. */
struct request_environment {
    struct server_config config;
    struct pool *pool;
    size_t window_bytes;      /* how much of a stream is read at a time */
    atomic_bool is_overdrawn; /* one request holds memory that the pool does not count */
};

/* A growing buffer whose memory is the pool's. */
struct pooled_bytes {
    struct bytes bytes; /* first, so that its grow() finds the rest */
    struct pool *pool;
    struct pool_buffer *buffer;
};

/* Of a request or a reply. */
struct http_header {
    struct http_header *next;
    struct view name, value; /* a NUL follows each */
};

struct request_head {
    const char *method;
    const char *path;
    struct view query;
    size_t url_bytes;
    struct http_header *headers, *last_header;
    size_t header_bytes;
    struct caller caller;
    struct conditions conditions;
    uint64_t length; /* of the body, unless it is chunked */
    bool is_chunked;
    bool expects_continue;
    bool is_http_1_0;
};

struct request_body {
    bool is_open; /* it is known where the body goes, and how large it may be */
    struct body_sink sink;
    struct pooled_bytes memory; /* where there is no sink */
    uint64_t limit;
    uint64_t received;
    struct bytes waiting; /* received, and not yet given to the sink */
};

struct request_budget {
    size_t charged_bytes;   /* to the pool, for the arena and what was reserved */
    size_t overdraft_bytes; /* held beyond the pool; see request_reserve() */
    uint64_t next_poll_ms;  /* see request_check_client() */
};

/* How far a stream has been read. */
struct reply_window {
    struct stream stream;
    uint64_t next; /* the first byte not yet read */
    uint64_t end;
    size_t bytes;         /* the most that is read at a time */
    size_t charged_bytes; /* to the pool, for the library's own buffer */
};

struct reply {
    unsigned code; /* 0 until there is a reply */
    struct http_header *headers, *last_header;
    bool header_failed;
    uint64_t length;  /* as stated, or STREAM_SIZE_UNKNOWN */
    struct view data; /* what is at hand of the body */
    bool has_more;    /* which reply_read_stream() gives */
    uint64_t sent;    /* bytes of the body */
    struct pooled_bytes body;
    struct reply_window window;
};

/* One thread has it at a time: its connection's event loop, or a worker. */
struct request {
    struct request_environment *environment;
    struct arena arena;
    struct error error;

    /* From here on it is zeroed when a request ends, so that the next can use the struct. */
    struct request_head head;
    int client_fd;
    uint64_t started_us;
    struct route_match match;
    bool query_is_known;              /* the route takes all of its parameters */
    bool tag_matched;                 /* see request_offer_tag() */
    bool on_worker;                   /* it may block */
    bool failed;                      /* `error` says why */
    unsigned refusal;                 /* after a failure, its HTTP code if no status has that one */
    bool answered;                    /* the reply has begun to go */
    struct request_release *releases; /* see request_on_return() */
    struct request_body body;
    struct request_budget budget;
    struct reply reply;
};

/* Whether its handler is not to be run. */
static inline bool request_is_settled(const struct request *req)
{
    return req->failed || req->reply.code;
}

/* request_head.c: called in this order. The first two copy and borrow the library's strings. */
enum status request_set_url(struct request *req, const char *url, struct error *err);
enum status request_add_header(struct request *req, struct view name, struct view value,
                               struct error *err);
/* Finds the route. May settle the request, with a refusal or the answer to a preflight. */
enum status request_admit(struct request *req, struct error *err);

/* request_body.c */
/* Decides where the body goes. It may block if the route has a sink. */
enum status request_body_open(struct request *req, struct error *err);
/* Takes a piece, and never blocks. A sink's pieces wait for request_body_flush(). */
enum status request_body_add(struct request *req, struct view data, struct error *err);
/* Opens the body if need be, and gives it what waits. It may block if the route has a sink. */
enum status request_body_flush(struct request *req, struct error *err);

/* request.c */
/* Runs the handler. In an event loop it may be STATUS_WOULD_BLOCK, and is then to be run again. */
enum status request_handle(struct request *req, struct error *err);
/* Turns the request's failure into its reply. */
enum status request_report_failure(struct request *req);
/* Frees what the request holds. It may block if the body has a sink. */
void request_end(struct request *req);

/* request_tags.c: If-Match, before a handler that writes and after one that reads. */
enum status request_check_tag_early(struct request *req, struct error *err);
enum status request_check_tag_late(struct request *req, struct error *err);

/* request_budget.c */
void request_release_budget(struct request *req);

/* access_filter.c */
enum status access_filter_check(struct request *req, struct error *err);
void access_filter_add_headers(struct request *req);

/* reply_compress.c: each gives what to send, and sets the headers that go with it. */
struct view reply_compress_body(struct request *req, const char *content_type);
struct view reply_compress_constant(struct request *req, const char *content_type,
                                    struct view body);
enum status reply_compress_stream(struct request *req, struct stream *stream, struct error *err);

/* reply_stream.c */
/* Reads the stream's next bytes into `out`, and makes them the reply's data. */
enum status reply_read_stream(struct request *req, char *out, size_t room, struct error *err);

/* reply.c */
struct bytes *pooled_bytes_open(struct pooled_bytes *pooled, struct pool *pool);
void pooled_bytes_close(struct pooled_bytes *pooled);
enum status error_pool_full(struct error *err);
enum status error_ended_early(struct error *err);
struct http_header *reply_find_header(struct request *req, const char *name);
/* These keep what they are given, and take a NULL value as memory having run out. */
void reply_put_header(struct request *req, struct view name, struct view value);
void reply_change_header(struct request *req, struct http_header *header, const char *value);
enum status reply_set(struct request *req, unsigned code, const char *content_type,
                      struct view data, uint64_t length, struct error *err);
