/* What a handler can ask of a request. Everything returned lives as long as the request, which
 * ends when its reply has been sent or its client has gone. */
#pragma once

#include "base/arena.h"

struct request;

struct arena *request_arena(struct request *req);

/* Has `release(object)` called as soon as the handler returns, for what must not be held while the
 * reply waits for its client. The latest goes first. On failure it is called at once. */
enum status request_on_return(struct request *req, void (*release)(void *), void *object,
                              struct error *err);

/* The pointer that the server was configured with. */
void *request_context(const struct request *req);

/* The handler of a quick route must try this before any long work. */
enum status request_may_block(const struct request *req, struct error *err);

/* For work that can be done in two ways, one of which never waits. */
bool request_is_in_loop(const struct request *req);

bool request_is_head(const struct request *req);

/* The path as it was sent, still escaped, without the query. */
const char *request_path(const struct request *req);

/* The decoded text of a `{placeholder}` in the route's pattern. A NUL follows it, but it may also
 * hold one. */
struct view request_capture(const struct request *req, const char *placeholder);

/* For a handler that serves several routes. */
bool request_has_capture(const struct request *req, const char *placeholder);

/* Decoded. Only those that the route lists get this far, and none holds a NUL. */
struct parameter {
    const char *name;
    const char *value;
};

/* The whole query, in order. */
const struct parameter *request_parameters(const struct request *req, size_t *count);

/* NULL if it is absent. */
const char *request_parameter(const struct request *req, const char *name);
const char *request_header(const struct request *req, const char *name);

/* If-Match. A tag is strong, and is given without its quotes. A stream's tag needs neither call.
 *
 * A handler that writes checks the target's tag in the same transaction, with NULL if there is no
 * target yet. One that reads may offer a tag. Either way a mismatch is answered with 412. */
enum status request_check_tag(struct request *req, const char *tag, struct error *err);
void request_offer_tag(struct request *req, const char *tag);

/* The whole body, on a route that keeps it in memory. */
struct view request_body(const struct request *req);

/* For long work to call often, which costs little. STATUS_CANCELLED if the client has hung up. */
enum status request_check_client(struct request *req, struct error *err);

/* The same for a handler that gathers much. It also counts a large arena against the pool until the
 * request ends, and is STATUS_BUSY if the pool has no room for it. Other threads may go first. */
enum status request_may_continue(struct request *req, struct error *err);

/* Call it before allocating much for something that cannot be split, such as one frame. `bytes` is
 * the most that the request will hold at once, and counts against the pool until it ends. What the
 * pool has no room for is allowed to one request at a time; another waits a little for its turn,
 * and is then STATUS_BUSY. It checks the client as well. A stream's read may call it too. */
enum status request_reserve(struct request *req, size_t bytes, struct error *err);

/* Pooled memory that a request can do without, until it ends. Lowers `*bytes` to a small share of
 * the pool, and is NULL if there is no room. */
void *request_borrow(struct request *req, size_t *bytes);

/* Where a large body goes as it arrives. Its owner cleans up through the request's arena, since
 * the handler is not called if the client leaves or a write fails. */
struct body_sink {
    enum status (*write)(void *state, struct view data, struct error *err);
    void *state;
};

/* The `state` of the sink that the route opened for this request, or NULL. */
void *request_sink_state(const struct request *req);
