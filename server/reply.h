/* How a handler answers. It calls one of the functions that return a status, or returns an error,
 * which drops the body and headers made so far. Bodies come from the buffer pool, and HEAD and
 * compression need no care from the handler. */
#pragma once

#include "base/bytes.h"
#include "server/request.h"

/* Copies the value, and escapes its control characters. A failure shows in the reply's status. */
void reply_header(struct request *req, const char *name, const char *value);

/* Adds the name of a request's header to Vary. */
void reply_vary(struct request *req, const char *name);

/* A pooled buffer to write the body into. The request owns it. */
struct bytes *reply_body(struct request *req);

/* Sends what was written to reply_body(), if anything. STATUS_BUSY if the pool had no room. */
enum status reply_send(struct request *req, unsigned code, const char *content_type,
                       struct error *err);

/* Sends a 200 whose body outlives the request, and is not copied. It needs no buffer, so probes and
 * metrics still answer when the pool is full. */
enum status reply_constant(struct request *req, const char *content_type, struct view body,
                           struct error *err);

/* Answers with problem+json. Unlike an error that is returned, it keeps the headers set so far. */
enum status reply_problem(struct request *req, unsigned code, const char *detail,
                          struct error *err);

/* Drops whatever has been made of the reply, so that another can be made. */
void reply_reset(struct request *req);

#define STREAM_SIZE_UNKNOWN UINT64_MAX

/* A body that is made as it is sent, through a window of fixed size. */
struct stream {
    const char *content_type;
    uint64_t size;
    /* Strong and plain, without its quotes, or NULL. With it the server answers If-None-Match, and
     * if the size is known Range and If-Range too. */
    const char *etag;
    /* Fills all `*size` bytes with the body from `offset` on. Offsets only move forward. A stream
     * of unknown size lowers `*size` when it reaches its end. The first window is read before the
     * headers go, so an early failure is an error reply; a later one cuts the connection. */
    enum status (*read)(void *state, uint64_t offset, char *out, size_t *size, struct error *err);
    void *state; /* clean it up through the request's arena */
    /* Its reads are tried in the event loop before a worker gets them. There they must do little,
     * fail with STATUS_WOULD_BLOCK in place of waiting, and bear being repeated. */
    bool is_quick;
};

/* Copies `stream`, but not what it points to. */
enum status reply_stream(struct request *req, const struct stream *stream, struct error *err);

/* After reply_stream(): whether the stream will be read again once the headers have gone. */
bool reply_has_more(const struct request *req);
