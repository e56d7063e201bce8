/* Takes typed values from a body's tree, and says what was expected of one that is wrong. */
#include "api/request/body.h"

#include "api/request/body_parse.h"
#include "base/slice.h"

#include <stdio.h>

/* The start of a value's JSON, for a message. */
struct excerpt {
    char text[201];
};

static struct excerpt excerpt_of(json_t *value)
{
    struct excerpt excerpt;
    struct bytes whole = {0};
    document_put(&whole, json_incref(value));
    snprintf(excerpt.text, sizeof excerpt.text, "%.*s", VIEW_ARGS(bytes_view(&whole)));
    bytes_close(&whole);
    return excerpt;
}

static enum status unknown_key(const char *key, const char *const *keys, size_t count,
                               struct error *err)
{
    char known[512] = "";
    for (size_t i = 0, used = 0; i < count && used < sizeof known; i++)
        used += (size_t)snprintf(known + used, sizeof known - used, "%s%s", i ? ", " : "", keys[i]);
    return error_set(err, STATUS_BAD_REQUEST, "there is no key \"%.200s\"; the keys are %s", key,
                     known);
}

enum status body_members(json_t *object, const char *const *keys, size_t count, json_t **values,
                         struct error *err)
{
    for (size_t i = 0; i < count; i++)
        values[i] = NULL;
    if (!json_is_object(object)) {
        struct excerpt excerpt = excerpt_of(object);
        return error_set(err, STATUS_BAD_REQUEST, "%s is not a JSON object", excerpt.text);
    }
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *key = json_object_iter_key(at);
        size_t i = 0;
        while (i < count && strcmp(key, keys[i]))
            i++;
        if (i == count)
            return unknown_key(key, keys, count, err);
        values[i] = json_object_iter_value(at);
    }
    return STATUS_OK;
}

enum status body_read(struct request *req, const char *example, const char *const *keys,
                      size_t count, json_t **values, struct error *err)
{
    json_t *body;
    enum status status = body_parse(req, &body, err);
    if (status == STATUS_BAD_REQUEST)
        return error_context(err, "the body must be JSON such as %s", example);
    TRY(status);
    if (!json_is_object(body))
        return error_set(err, STATUS_BAD_REQUEST, "the body must be an object such as %s", example);
    return body_members(body, keys, count, values, err);
}

bool body_is_given(const json_t *value)
{
    return value && !json_is_null(value);
}

bool body_is_string(const json_t *value)
{
    return json_is_string(value) && !document_verbatim_text(value).data;
}

bool body_is_number(const json_t *value)
{
    return json_is_number(value) || document_verbatim_text(value).data;
}

bool body_to_u64(const json_t *value, uint64_t *number)
{
    if (!json_is_integer(value))
        return view_to_u64(document_verbatim_text(value), number);
    if (json_integer_value(value) < 0)
        return false;
    *number = (uint64_t)json_integer_value(value);
    return true;
}

bool body_to_index(const json_t *value, int64_t *index)
{
    if (!json_is_integer(value))
        return slice_parse_index(document_verbatim_text(value), index);
    *index = json_integer_value(value);
    return true;
}

static enum status wrong_kind(json_t *value, const char *key, const char *kind, struct error *err)
{
    if (!value)
        return error_set(err, STATUS_BAD_REQUEST, "\"%s\" is missing; it must be %s", key, kind);
    struct excerpt excerpt = excerpt_of(value);
    return error_set(err, STATUS_BAD_REQUEST, "\"%s\" must be %s, not %s", key, kind, excerpt.text);
}

enum status body_bool(json_t *value, const char *key, bool *truth, struct error *err)
{
    if (!body_is_given(value))
        return STATUS_OK;
    if (!json_is_boolean(value))
        return wrong_kind(value, key, "true or false", err);
    *truth = json_is_true(value);
    return STATUS_OK;
}

enum status body_u64(json_t *value, const char *key, uint64_t *number, struct error *err)
{
    if (!body_is_given(value) || body_to_u64(value, number))
        return STATUS_OK;
    return wrong_kind(value, key, "a whole number, 0 or more", err);
}

enum status body_view(json_t *value, const char *key, struct view *text, struct error *err)
{
    if (!body_is_given(value))
        return STATUS_OK;
    if (!body_is_string(value))
        return wrong_kind(value, key, "a string", err);
    *text = (struct view){json_string_value(value), json_string_length(value)};
    return STATUS_OK;
}

enum status body_string(json_t *value, const char *key, const char **text, struct error *err)
{
    struct view whole = {0};
    TRY(body_view(value, key, &whole, err));
    if (!whole.data)
        return STATUS_OK;
    if (strlen(whole.data) != whole.size)
        return wrong_kind(value, key, "a string without \\u0000", err);
    *text = whole.data;
    return STATUS_OK;
}

enum status body_array(json_t *value, const char *key, size_t *count, struct error *err)
{
    *count = json_array_size(value);
    return json_is_array(value) ? STATUS_OK : wrong_kind(value, key, "an array", err);
}
