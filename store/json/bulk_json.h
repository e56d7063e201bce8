/* Writes JSON in bulk, straight into a buffer: arrays of numbers, and what comes once for each
 * frame or for each tensor of a safetensors header. There a tree costs ten times as much. A
 * document is built with jansson instead; see base/document.h. Failures collect in the buffer. */
#pragma once

#include "base/bytes.h"

/* Start one as `{.out = &bytes}`. It may be pointed at another buffer between calls. */
struct bulk_json {
    struct bytes *out;
    bool needs_comma;
};

/* In each call `key` is the member's name inside an object, and NULL anywhere else. */
void bulk_json_object(struct bulk_json *json, const char *key);
void bulk_json_object_end(struct bulk_json *json);
void bulk_json_array(struct bulk_json *json, const char *key);
void bulk_json_array_end(struct bulk_json *json);

/* A member's name that may hold any bytes. The value that follows takes a NULL key. */
void bulk_json_key(struct bulk_json *json, struct view key);

/* Bytes that are not UTF-8 are read as Latin-1. */
void bulk_json_view(struct bulk_json *json, const char *key, struct view value);

/* NULL is written as null. */
void bulk_json_string(struct bulk_json *json, const char *key, const char *value);
void bulk_json_u64(struct bulk_json *json, const char *key, uint64_t value);
void bulk_json_i64(struct bulk_json *json, const char *key, int64_t value);

/* NaN and the infinities become "NaN", "Infinity" and "-Infinity". */
void bulk_json_double(struct bulk_json *json, const char *key, double value);
void bulk_json_bool(struct bulk_json *json, const char *key, bool value);
void bulk_json_null(struct bulk_json *json, const char *key);

/* `value` is JSON already. */
void bulk_json_raw(struct bulk_json *json, const char *key, struct view value);
