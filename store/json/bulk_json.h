/* Writes JSON in bulk, straight into a buffer: arrays of numbers, and what comes once for each
 * frame or for each tensor of a safetensors header. There a tree costs ten times as much. A
 * document is built with jansson instead; see base/document.h. Failures collect in the buffer. */
#pragma once

#include "base/bytes.h"

/* Start one as `{.out = &bytes}`. It may be pointed at another buffer between calls. */
struct json_writer {
    struct bytes *out;
    bool needs_comma;
};

/* In each call `key` is the member's name inside an object, and NULL anywhere else. */
void json_write_object(struct json_writer *json, const char *key);
void json_write_object_end(struct json_writer *json);
void json_write_array(struct json_writer *json, const char *key);
void json_write_array_end(struct json_writer *json);

/* A member's name that may hold any bytes. The value that follows takes a NULL key. */
void json_write_key(struct json_writer *json, struct view key);

/* Bytes that are not UTF-8 are read as Latin-1. */
void json_write_view(struct json_writer *json, const char *key, struct view value);

/* NULL is written as null. */
void json_write_string(struct json_writer *json, const char *key, const char *value);
void json_write_u64(struct json_writer *json, const char *key, uint64_t value);
void json_write_i64(struct json_writer *json, const char *key, int64_t value);

/* NaN and the infinities become "NaN", "Infinity" and "-Infinity". */
void json_write_double(struct json_writer *json, const char *key, double value);
void json_write_bool(struct json_writer *json, const char *key, bool value);
void json_write_null(struct json_writer *json, const char *key);

/* `value` is JSON already. */
void json_write_raw(struct json_writer *json, const char *key, struct view value);
