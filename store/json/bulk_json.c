/* Places the commas and escapes the strings of JSON that is written without a tree. */
#include "store/json/bulk_json.h"

#include "base/number.h"

#include <math.h>

static void put_quoted(struct bytes *out, struct view text)
{
    size_t written = 0;
    bytes_put_char(out, '"');
    for (size_t at = 0; at < text.size;) {
        unsigned char c = (unsigned char)text.data[at];
        size_t length = c < 0x80 ? 1 : view_utf8_length(view_after(text, at));
        if (length && c >= 0x20 && c != '"' && c != '\\') {
            at += length;
            continue;
        }
        bytes_put(out, text.data + written, at - written);
        if (c == '"' || c == '\\')
            bytes_printf(out, "\\%c", c);
        else
            bytes_printf(out, "\\u%04x", c);
        written = ++at;
    }
    bytes_put_view(out, view_after(text, written));
    bytes_put_char(out, '"');
}

void bulk_json_key(struct bulk_json *json, struct view key)
{
    if (json->needs_comma)
        bytes_put_char(json->out, ',');
    put_quoted(json->out, key);
    bytes_put_char(json->out, ':');
    json->needs_comma = false;
}

static struct bytes *begin_value(struct bulk_json *json, const char *key)
{
    if (key)
        bulk_json_key(json, view_of(key));
    else if (json->needs_comma)
        bytes_put_char(json->out, ',');
    json->needs_comma = true;
    return json->out;
}

void bulk_json_object(struct bulk_json *json, const char *key)
{
    bytes_put_char(begin_value(json, key), '{');
    json->needs_comma = false;
}

void bulk_json_object_end(struct bulk_json *json)
{
    bytes_put_char(json->out, '}');
    json->needs_comma = true;
}

void bulk_json_array(struct bulk_json *json, const char *key)
{
    bytes_put_char(begin_value(json, key), '[');
    json->needs_comma = false;
}

void bulk_json_array_end(struct bulk_json *json)
{
    bytes_put_char(json->out, ']');
    json->needs_comma = true;
}

void bulk_json_view(struct bulk_json *json, const char *key, struct view value)
{
    put_quoted(begin_value(json, key), value);
}

void bulk_json_string(struct bulk_json *json, const char *key, const char *value)
{
    if (value)
        bulk_json_view(json, key, view_of(value));
    else
        bulk_json_null(json, key);
}

void bulk_json_u64(struct bulk_json *json, const char *key, uint64_t value)
{
    number_put_u64(begin_value(json, key), value);
}

void bulk_json_i64(struct bulk_json *json, const char *key, int64_t value)
{
    number_put_i64(begin_value(json, key), value);
}

void bulk_json_double(struct bulk_json *json, const char *key, double value)
{
    if (isfinite(value))
        number_put_double(begin_value(json, key), value);
    else
        bulk_json_string(json, key, isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
}

void bulk_json_bool(struct bulk_json *json, const char *key, bool value)
{
    bytes_put_text(begin_value(json, key), value ? "true" : "false");
}

void bulk_json_null(struct bulk_json *json, const char *key)
{
    bytes_put_text(begin_value(json, key), "null");
}

void bulk_json_raw(struct bulk_json *json, const char *key, struct view value)
{
    bytes_put_view(begin_value(json, key), value);
}
