/* Builds JSON documents with jansson, and writes them into a buffer.
 *
 * A function that takes a `json_t *` takes over the reference, as json_pack()'s "o" does. NULL
 * stands for a lack of memory and is passed on, until writing it sets the buffer's `failed`. So a
 * caller builds a whole document and checks once. */
#pragma once

#include "base/bytes.h"

#include <jansson.h>

/* A string from any bytes, NULs included. A byte that is not part of UTF-8 is read as Latin-1. */
json_t *document_string(struct view text);

/* The same for a C string. NULL gives null. */
json_t *document_text(const char *text);

/* Exact past 2^63 too, where jansson's own integers end. */
json_t *document_u64(uint64_t value);

/* NaN and the infinities become "NaN", "Infinity" and "-Infinity". */
json_t *document_real(double value);

/* A value that is JSON already, and is written as it stands. jansson takes it for a string, and
 * only this file's functions can write it. */
json_t *document_verbatim(struct view json);

/* The text of such a value. Its data is NULL for any other value, and for NULL. */
struct view document_verbatim_text(const json_t *value);

/* An object of many members, each beside its key: DOCUMENT_OBJECT({"a", x}, {"b", y}). */
#define DOCUMENT_OBJECT(...) document_object((struct document_member[]){__VA_ARGS__, {NULL}})

struct document_member {
    const char *key; /* NULL after the last member */
    json_t *value;
};

json_t *document_object(const struct document_member *members);

/* Each adds to its first argument, and returns it. */
json_t *document_append(json_t *array, json_t *item);
json_t *document_set(json_t *object, const char *key, json_t *value);
json_t *document_join(json_t *object, json_t *more);

/* Appends compact text, with members in the order of their adding and reals as short as they can
 * be. */
void document_put(struct bytes *out, json_t *value);

/* Writes an object that holds a long list, without a tree of the whole list:
 *
 *     document_begin_list(out, before, "key")    {...before, "key": [
 *     document_put_item(out, item)                   item, item
 *     document_end_list(out, after)              ], ...after}
 *
 * `before` and `after` are objects, which may be empty. Items may also follow a bare '['. */
void document_begin_list(struct bytes *out, json_t *before, const char *key);
void document_put_item(struct bytes *out, json_t *item);
void document_end_list(struct bytes *out, json_t *after);
