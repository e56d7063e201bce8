/* Reads raw JSON in place, with no tree. It is for text that is huge or must stay as written:
 * safetensors headers and indexes, frames' metadata, and integers past 2^63. All else is read by
 * jansson. */
#pragma once

#include "base/arena.h"

enum raw_json_kind {
    RAW_JSON_NULL,
    RAW_JSON_BOOL,
    RAW_JSON_NUMBER,
    RAW_JSON_STRING,
    RAW_JSON_ARRAY,
    RAW_JSON_OBJECT
};

/* One valid value, viewed where it stands, with its quotes or brackets. */
struct raw_json {
    enum raw_json_kind kind;
    struct view text;
};

/* Checks that `text` is one UTF-8 JSON value, nested at most 64 deep. Repeated keys are left to
 * the caller. A failure has `on_failure` as its status, and names the cause and the byte. */
enum status raw_json_scan(struct view text, enum status on_failure, struct raw_json *value,
                          struct error *err);

/* Walks an array or an object:  for (struct view rest = span.text; raw_json_next_item(&rest,
 * &item);)
 */
bool raw_json_next_item(struct view *rest, struct raw_json *item);
bool raw_json_next_member(struct view *rest, struct raw_json *key, struct raw_json *value);

/* Each of these is false for a value of another kind. */
bool raw_json_is(struct raw_json span, const char *string);
bool raw_json_u64(struct raw_json span, uint64_t *value);
bool raw_json_double(struct raw_json span, double *value);
bool raw_json_bool(struct raw_json span, bool *value);

/* A string's characters: in place, or in `arena` if it has escapes. False for another kind,
 * and if memory runs out. */
bool raw_json_string(struct raw_json span, struct arena *arena, struct view *string);
