/* A request's JSON body, read in place: the route bounds its size, it nests at most 64 deep, and no
 * tree is built. Every failure but a lack of memory is STATUS_BAD_REQUEST. */
#pragma once

#include "base/json_scan.h"
#include "server/request.h"

/* Sets `values[i]` to the member named `keys[i]`, or to a SPAN_NULL if there is none. Anything but
 * an object, and a key that is unknown or repeated, is refused. At most 64 keys. */
enum status body_members(struct json_span object, const char *const *keys, size_t count,
                         struct json_span *values, struct error *err);

/* body_members() of the whole body. `example` is a good body, for the message about a bad one. */
enum status body_read(const struct request *req, const char *example, const char *const *keys,
                      size_t count, struct json_span *values, struct error *err);

/* Each of these leaves its output alone for a SPAN_NULL, and names `key` when the value is of
 * another kind. */
enum status body_bool(struct json_span span, const char *key, bool *value, struct error *err);
enum status body_u64(struct json_span span, const char *key, uint64_t *value, struct error *err);

/* Lies in the body or in `arena`, and may hold a NUL. */
enum status body_view(struct json_span span, const char *key, struct arena *arena,
                      struct view *value, struct error *err);

/* Is copied into `arena`. One that holds a NUL is refused. */
enum status body_string(struct json_span span, const char *key, struct arena *arena,
                        const char **value, struct error *err);

/* Counts the items of an array that must be there. Walk them with json_scan_item(). */
enum status body_array(struct json_span span, const char *key, size_t *count, struct error *err);
