/* Makes requests with libcurl, and reads the replies with jansson. */
#include "tests/api/client.h"

#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>

static json_t *keep_json(json_t *value)
{
    static json_t *all;
    all = all ? all : json_array();
    assert_int_equal(json_array_append_new(all, value), 0);
    return value;
}

static json_t *parse(struct view text)
{
    json_error_t error;
    json_t *value = json_loadb(text.data, text.size,
                               JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &error);
    if (!value)
        fail_msg("%s in %.*s", error.text, VIEW_ARGS(text));
    return keep_json(value);
}

static struct view with_double_quotes(const char *text)
{
    char *copy = keep(strdup(text));
    for (char *quote = strchr(copy, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    return bytes_of(copy);
}

/* Collects the head or the body of a reply. */
struct collector {
    FILE *stream;
    char *data;
    size_t size;
    size_t room;
};

static void collector_open(struct collector *collector, size_t room)
{
    collector->stream = open_memstream(&collector->data, &collector->size);
    collector->room = room;
    assert_non_null(collector->stream);
}

/* libcurl closes the connection when this takes less than it is given. */
static size_t collect(char *data, size_t one, size_t size, void *state)
{
    struct collector *collector = state;
    size_t taken = size < collector->room ? size : collector->room;
    collector->room -= taken;
    return fwrite(data, 1, taken, collector->stream);
}

static struct view collector_close(struct collector *collector)
{
    assert_int_equal(fclose(collector->stream), 0);
    return (struct view){keep(collector->data), collector->size};
}

static CURL *prepare(struct call call)
{
    static CURL *curl; /* holds the kept connection */
    struct view body = call.json ? with_double_quotes(call.json) : call.body;
    curl = curl ? curl : curl_easy_init();
    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_URL, text_of("%s%s", service_url(), call.path));
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, 120L);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call.method);
    curl_easy_setopt(curl, CURLOPT_NOBODY, (long)!strcmp(call.method, "HEAD"));
    if (body.data) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.data);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)body.size);
    }
    return curl;
}

struct reply perform(struct call call)
{
    struct reply reply = {text_of("%s %.200s", call.method, call.path)};
    struct collector head, body;
    struct curl_slist *headers = NULL;
    CURL *curl = prepare(call);
    for (size_t i = 0; i < COUNT_OF(call.headers) && call.headers[i]; i++)
        headers = curl_slist_append(headers, call.headers[i]);
    collector_open(&head, SIZE_MAX);
    collector_open(&body, call.hang_up_after ? call.hang_up_after : SIZE_MAX);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, &head);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &body);

    CURLcode result = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply.code);
    curl_slist_free_all(headers);
    reply.head = collector_close(&head).data;
    reply.body = collector_close(&body);
    if (result != (call.hang_up_after ? CURLE_WRITE_ERROR : CURLE_OK))
        fail_msg("%s: %s", reply.request, curl_easy_strerror(result));
    if (reply.body.size && strstr(header(reply, "Content-Type"), "json"))
        reply.json = parse(reply.body);
    return reply;
}

const char *header(struct reply reply, const char *name)
{
    const char *line = strcasestr(reply.head, text_of("\r\n%s:", name));
    if (!line)
        return "";
    const char *value = strchr(line, ':') + 1;
    value += strspn(value, " ");
    return text_of("%.*s", (int)strcspn(value, "\r"), value);
}

const char *string_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    if (!text)
        fail_msg("there is no string \"%s\"", key);
    return text ? text : "";
}

double metric(const char *sample)
{
    const char *start = text_of("\n%s ", sample);
    const char *line = strstr(assert_code(get("/metrics"), 200).body.data, start);
    return line ? strtod(line + strlen(start), NULL) : -1;
}

json_t *list_all(const char *path, const char *key)
{
    json_t *values = keep_json(json_array()), *page = NULL, *item;
    size_t i;
    for (; path; path = json_string_value(json_object_get(page, "next"))) {
        page = assert_code(request("GET", path), 200).json;
        json_array_foreach(json_object_get(page, "items"), i, item)
            assert_int_equal(json_array_append(values, json_object_get(item, key)), 0);
    }
    assert_json(page, "{'total': %zu, 'next': null}", json_array_size(values));
    return values;
}

struct view tensor_in(struct view file, const char *name, const char *dtype, const char *shape)
{
    uint64_t head_size;
    json_int_t start, end;
    assert_true(file.size >= sizeof head_size);
    memcpy(&head_size, file.data, sizeof head_size);
    assert_in_range(head_size, 2, file.size - sizeof head_size);
    json_t *entry = json_object_get(parse(part_of(file, sizeof head_size, head_size)), name);
    assert_json(entry, "{'dtype': '%s', 'shape': %s}", dtype, shape);
    assert_int_equal(json_unpack(entry, "{s:[II]}", "data_offsets", &start, &end), 0);
    assert_in_range(end, start, file.size - sizeof head_size - head_size);
    return part_of(file, sizeof head_size + head_size + (size_t)start, (size_t)(end - start));
}

static bool is_like(const json_t *value, json_t *expected)
{
    const char *key;
    json_t *member;
    size_t i;
    if (json_is_number(expected))
        return json_is_number(value) && json_number_value(value) == json_number_value(expected);
    if (json_is_object(expected)) {
        json_object_foreach(expected, key,
                            member) if (!is_like(json_object_get(value, key), member)) return false;
        return json_is_object(value);
    }
    if (json_is_array(expected)) {
        json_array_foreach(expected, i,
                           member) if (!is_like(json_array_get(value, i), member)) return false;
        return json_is_array(value) && json_array_size(value) == json_array_size(expected);
    }
    return json_equal(value, expected);
}

void check_json(const json_t *value, const char *expected, const char *file, int line)
{
    if (!is_like(value, parse(with_double_quotes(expected)))) {
        const char *text = value ? keep(json_dumps(value, JSON_ENCODE_ANY)) : "nothing";
        fprintf(stderr, "%.2000s\nis not like\n%s\n", text, expected);
        _fail(file, line);
    }
}

struct reply check_code(struct reply reply, long code, const char *file, int line)
{
    if (reply.code != code) {
        print_error("%s is %ld and not %ld: %.600s\n", reply.request, reply.code, code,
                    reply.json ? reply.body.data : "");
        _fail(file, line);
    }
    return reply;
}

void check_bytes(struct view actual, struct view expected, const char *file, int line)
{
    size_t same = 0;
    while (same < actual.size && same < expected.size && actual.data[same] == expected.data[same])
        same++;
    if (same < actual.size || same < expected.size) {
        print_error("%zu bytes differ from the %zu expected, first at %zu\n", actual.size,
                    expected.size, same);
        _fail(file, line);
    }
}

void check_problem(struct reply reply, long code, const char *cause, const char *file, int line)
{
    check_code(reply, code, file, line);
    _assert_string_equal(header(reply, "Content-Type"), "application/problem+json", file, line);
    check_json(reply.json, text_of("{'status': %ld}", code), file, line);
    assert_string_not_equal(string_at(reply.json, "title"), "");
    check_contains(string_at(reply.json, "detail"), cause, file, line);
}
