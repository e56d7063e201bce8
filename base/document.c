/* What jansson lacks for slabd's documents: any bytes as a string, integers past 2^63, short reals,
 * text that stays as it was written, and lists that are written an item at a time. */
#include "base/document.h"

#include "base/number.h"

#include <assert.h>
#include <math.h>

/* A verbatim value is a string that starts with this byte. No UTF-8 has it, so no string that was
 * parsed or made from a user's bytes can pass for one. */
static const char VERBATIM_MARK = '\xFF';

/* Closes `text`. */
static json_t *string_from(struct bytes *text)
{
    json_t *string = text->failed ? NULL : json_stringn_nocheck(text->data, text->size);
    bytes_close(text);
    return string;
}

json_t *document_string(struct view text)
{
    if (view_is_utf8(text))
        return json_stringn_nocheck(text.size ? text.data : "", text.size);
    struct bytes utf8 = {0};
    while (text.size) {
        size_t length = view_utf8_length(text);
        if (length) {
            bytes_put(&utf8, text.data, length);
        } else {
            unsigned char latin1 = (unsigned char)text.data[0];
            bytes_put_char(&utf8, (char)(0xC0 | latin1 >> 6));
            bytes_put_char(&utf8, (char)(0x80 | (latin1 & 0x3F)));
            length = 1;
        }
        text = view_after(text, length);
    }
    return string_from(&utf8);
}

json_t *document_text(const char *text)
{
    return text ? document_string(view_of(text)) : json_null();
}

json_t *document_u64(uint64_t value)
{
    if (value <= INT64_MAX)
        return json_integer((json_int_t)value);
    struct bytes text = {0};
    bytes_put_char(&text, VERBATIM_MARK);
    number_put_u64(&text, value);
    return string_from(&text);
}

json_t *document_real(double value)
{
    if (isfinite(value))
        return json_real(value);
    if (isnan(value))
        return json_string("NaN");
    return json_string(value > 0 ? "Infinity" : "-Infinity");
}

json_t *document_verbatim(struct view json)
{
    struct bytes text = {0};
    bytes_put_char(&text, VERBATIM_MARK);
    bytes_put_view(&text, json);
    return string_from(&text);
}

struct view document_verbatim_text(const json_t *value)
{
    const char *string = json_string_value(value);
    if (!string || string[0] != VERBATIM_MARK)
        return (struct view){0};
    return (struct view){string + 1, json_string_length(value) - 1};
}

static json_t *unless_failed(json_t *container, int failed)
{
    if (!failed)
        return container;
    json_decref(container);
    return NULL;
}

json_t *document_append(json_t *array, json_t *item)
{
    return unless_failed(array, json_array_append_new(array, item));
}

json_t *document_set(json_t *object, const char *key, json_t *value)
{
    return unless_failed(object, json_object_set_new(object, key, value));
}

json_t *document_object(const struct document_member *members)
{
    json_t *object = json_object();
    for (; members->key; members++)
        object = document_set(object, members->key, members->value);
    return object;
}

json_t *document_join(json_t *object, json_t *more)
{
    return unless_failed(object, json_object_update_new(object, more));
}

/* Whether jansson writes all of `value` as we want it. It gives every real 17 digits. */
static bool is_plain(json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!is_plain(json_array_get(value, i)))
            return false;
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        if (!is_plain(json_object_iter_value(at)))
            return false;
    return !json_is_real(value) && !document_verbatim_text(value).data;
}

static int put_dumped(const char *text, size_t size, void *state)
{
    struct bytes *out = state;
    bytes_put(out, text, size);
    return out->failed ? -1 : 0;
}

/* Nothing that has been written whole ends in an opening bracket. */
static void put_comma_unless_first(struct bytes *out)
{
    if (out->failed)
        return;
    assert(out->size);
    char last = out->data[out->size - 1];
    if (last != '[' && last != '{')
        bytes_put_char(out, ',');
}

static void put_key(struct bytes *out, struct view key)
{
    put_comma_unless_first(out);
    document_put(out, document_string(key));
    bytes_put_char(out, ':');
}

/* Borrows `object`. */
static void put_members(struct bytes *out, json_t *object)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        put_key(out, (struct view){json_object_iter_key(at), json_object_iter_key_len(at)});
        document_put(out, json_incref(json_object_iter_value(at)));
    }
}

void document_put(struct bytes *out, json_t *value)
{
    if (!value) {
        out->failed = true;
    } else if (is_plain(value)) {
        if (json_dump_callback(value, put_dumped, out, JSON_COMPACT | JSON_ENCODE_ANY))
            out->failed = true;
    } else if (json_is_object(value)) {
        bytes_put_char(out, '{');
        put_members(out, value);
        bytes_put_char(out, '}');
    } else if (json_is_array(value)) {
        bytes_put_char(out, '[');
        for (size_t i = 0; i < json_array_size(value); i++)
            document_put_item(out, json_incref(json_array_get(value, i)));
        bytes_put_char(out, ']');
    } else if (json_is_real(value)) {
        number_put_double(out, json_real_value(value));
    } else {
        bytes_put_view(out, document_verbatim_text(value));
    }
    json_decref(value);
}

void document_begin_list(struct bytes *out, json_t *before, const char *key)
{
    assert(!before || json_is_object(before));
    out->failed |= !before;
    bytes_put_char(out, '{');
    put_members(out, before);
    put_key(out, view_of(key));
    bytes_put_char(out, '[');
    json_decref(before);
}

void document_put_item(struct bytes *out, json_t *item)
{
    put_comma_unless_first(out);
    document_put(out, item);
}

void document_end_list(struct bytes *out, json_t *after)
{
    assert(!after || json_is_object(after));
    out->failed |= !after;
    bytes_put_char(out, ']');
    put_members(out, after);
    bytes_put_char(out, '}');
    json_decref(after);
}
