/* A request's JSON body, as jansson reads it. The route bounds its size, and it nests at most 64
 * deep. The tree lies in the request's arena and counts against the pool: borrow from it freely,
 * and never change or release it. A value of the wrong kind is STATUS_BAD_REQUEST. */
#pragma once

#include "base/document.h"
#include "server/request.h"

/* Sets `values[i]` to the member named `keys[i]`, or to NULL if there is none. Anything but an
 * object, and a key that is unknown, is refused. */
enum status body_members(json_t *object, const char *const *keys, size_t count, json_t **values,
                         struct error *err);

/* body_members() of the whole body, in which no object may repeat a key. `example` is a good body,
 * for the message about a bad one. */
enum status body_read(struct request *req, const char *example, const char *const *keys,
                      size_t count, json_t **values, struct error *err);

/* Whether a member is there, and is not null. */
bool body_is_given(const json_t *value);

/* Use these and not jansson's own tests, to which an integer past 2^63 is a string. */
bool body_is_string(const json_t *value);
bool body_is_number(const json_t *value);

/* False unless it is a whole number in range. An index past 2^63 becomes the nearest that fits. */
bool body_to_u64(const json_t *value, uint64_t *number);
bool body_to_index(const json_t *value, int64_t *index);

/* Each of these leaves its output alone if the value is not given, and names `key` when it is of
 * another kind. A view may hold a NUL; a string that holds one is refused. */
enum status body_bool(json_t *value, const char *key, bool *truth, struct error *err);
enum status body_u64(json_t *value, const char *key, uint64_t *number, struct error *err);
enum status body_view(json_t *value, const char *key, struct view *text, struct error *err);
enum status body_string(json_t *value, const char *key, const char **text, struct error *err);

/* Counts the items of an array that must be there. */
enum status body_array(json_t *value, const char *key, size_t *count, struct error *err);
