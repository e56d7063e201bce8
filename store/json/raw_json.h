/* Reads raw JSON in place, with no tree. It is for text that is huge or must stay as written:
 * safetensors headers and indexes, frames' metadata, and integers past 2^63. All else is read by
 * jansson. */
#pragma once

#include "base/arena.h"

enum span_kind { SPAN_NULL, SPAN_BOOL, SPAN_NUMBER, SPAN_STRING, SPAN_ARRAY, SPAN_OBJECT };

/* One valid value, viewed where it stands, with its quotes or brackets. */
struct json_span {
    enum span_kind kind;
    struct view text;
};

/* Checks that `text` is one UTF-8 JSON value, nested at most 64 deep. Repeated keys are left to
 * the caller. A failure has `on_failure` as its status, and names the cause and the byte. */
enum status json_scan(struct view text, enum status on_failure, struct json_span *value,
                      struct error *err);

/* Walks an array or an object:  for (struct view rest = span.text; json_scan_item(&rest, &item);)
 */
bool json_scan_item(struct view *rest, struct json_span *item);
bool json_scan_member(struct view *rest, struct json_span *key, struct json_span *value);

/* Each of these is false for a value of another kind. */
bool json_span_is(struct json_span span, const char *string);
bool json_span_u64(struct json_span span, uint64_t *value);
bool json_span_double(struct json_span span, double *value);
bool json_span_bool(struct json_span span, bool *value);

/* A string's characters: in place, or in `arena` if it has escapes. False for another kind,
 * and if memory runs out. */
bool json_span_string(struct json_span span, struct arena *arena, struct view *string);
