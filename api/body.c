#include "api/body.h"

#include <assert.h>
#include <stdio.h>

static enum status unknown_key(struct json_span key, const char *const *keys, size_t count,
                               struct error *err)
{
    char known[512] = "";
    for (size_t i = 0, used = 0; i < count && used < sizeof known; i++)
        used += (size_t)snprintf(known + used, sizeof known - used, "%s%s", i ? ", " : "", keys[i]);
    return error_set(err, STATUS_BAD_REQUEST, "there is no key %.*s; the keys are %s",
                     VIEW_ARGS(key.text), known);
}

enum status body_members(struct json_span object, const char *const *keys, size_t count,
                         struct json_span *values, struct error *err)
{
    struct json_span key, value;
    uint64_t seen = 0;
    assert(count <= 64);
    for (size_t i = 0; i < count; i++)
        values[i] = (struct json_span){SPAN_NULL};
    if (object.kind != SPAN_OBJECT)
        return error_set(err, STATUS_BAD_REQUEST, "%.*s is not a JSON object",
                         VIEW_ARGS(object.text));
    for (struct view rest = object.text; json_scan_member(&rest, &key, &value);) {
        size_t i = 0;
        while (i < count && !json_span_is(key, keys[i]))
            i++;
        if (i == count)
            return unknown_key(key, keys, count, err);
        if (seen >> i & 1)
            return error_set(err, STATUS_BAD_REQUEST, "the key \"%s\" is given twice", keys[i]);
        seen |= UINT64_C(1) << i;
        values[i] = value;
    }
    return STATUS_OK;
}

enum status body_read(const struct request *req, const char *example, const char *const *keys,
                      size_t count, struct json_span *values, struct error *err)
{
    struct json_span body;
    if (json_scan(request_body(req), STATUS_BAD_REQUEST, &body, err) != STATUS_OK)
        return error_context(err, "the body must be JSON such as %s", example);
    if (body.kind != SPAN_OBJECT)
        return error_set(err, STATUS_BAD_REQUEST, "the body must be an object such as %s", example);
    return body_members(body, keys, count, values, err);
}

static enum status wrong_kind(struct json_span span, const char *key, const char *kind,
                              struct error *err)
{
    if (!span.text.size)
        return error_set(err, STATUS_BAD_REQUEST, "\"%s\" is missing; it must be %s", key, kind);
    return error_set(err, STATUS_BAD_REQUEST, "\"%s\" must be %s, not %.*s", key, kind,
                     VIEW_ARGS(span.text));
}

enum status body_bool(struct json_span span, const char *key, bool *value, struct error *err)
{
    if (span.kind == SPAN_NULL || json_span_bool(span, value))
        return STATUS_OK;
    return wrong_kind(span, key, "true or false", err);
}

enum status body_u64(struct json_span span, const char *key, uint64_t *value, struct error *err)
{
    if (span.kind == SPAN_NULL || json_span_u64(span, value))
        return STATUS_OK;
    return wrong_kind(span, key, "a whole number, 0 or more", err);
}

enum status body_view(struct json_span span, const char *key, struct arena *arena,
                      struct view *value, struct error *err)
{
    if (span.kind == SPAN_NULL)
        return STATUS_OK;
    if (span.kind != SPAN_STRING)
        return wrong_kind(span, key, "a string", err);
    return json_span_string(span, arena, value) ? STATUS_OK : error_no_memory(err);
}

enum status body_string(struct json_span span, const char *key, struct arena *arena,
                        const char **value, struct error *err)
{
    struct view text = {0};
    if (span.kind == SPAN_NULL)
        return STATUS_OK;
    TRY(body_view(span, key, arena, &text, err));
    if (text.size && memchr(text.data, '\0', text.size))
        return wrong_kind(span, key, "a string without \\u0000", err);
    *value = arena_copy(arena, text);
    return *value ? STATUS_OK : error_no_memory(err);
}

enum status body_array(struct json_span span, const char *key, size_t *count, struct error *err)
{
    struct json_span item;
    *count = 0;
    if (span.kind != SPAN_ARRAY)
        return wrong_kind(span, key, "an array", err);
    for (struct view rest = span.text; json_scan_item(&rest, &item);)
        ++*count;
    return STATUS_OK;
}
