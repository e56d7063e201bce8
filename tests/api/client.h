/* Requests to the shared server through libcurl, on one kept connection, and checks of replies. */
#pragma once

#include "tests/api/service.h"

#include <jansson.h>

struct call {
    const char *method, *path;
    const char *headers[2];
    const char *json;     /* a body, written with ' for " */
    struct view body;     /* or any bytes */
    size_t hang_up_after; /* closes the connection once this much of the reply's body has come */
};

/* What it points to lasts as long as the program. */
struct reply {
    const char *request; /* the method and the path, for messages */
    long code;
    const char *head;
    struct view body; /* followed by a NUL */
    json_t *json;     /* NULL unless the Content-Type says JSON */
};

struct reply perform(struct call call);
#define request(...) perform((struct call){__VA_ARGS__})
#define get(...) request("GET", text_of(__VA_ARGS__))

/* POSTs a JSON request for an ingest, and returns the ended job. */
#define ingest(body) request("POST", "/v1/ingest?wait=true", .json = (body))

/* A header's value, or "" if the reply lacks it. */
const char *header(struct reply reply, const char *name);

/* A string member, which must be there. */
const char *string_at(const json_t *object, const char *key);

/* One sample of /metrics, by its name and labels; -1 if there is none. */
double metric(const char *sample);

/* An array of one member of each item of a list, following `next` to the last page. */
json_t *list_all(const char *path, const char *key);

/* The tensor of this name in a safetensors file, which must have this dtype and shape. */
struct view tensor_in(struct view file, const char *name, const char *dtype, const char *shape);

#define HERE __FILE__, __LINE__

/* `value` is like the JSON that the format gives, written with ' for ". Numbers are compared by
 * value, and an object may have further members. */
#define assert_json(value, ...) check_json(value, text_of(__VA_ARGS__), HERE)
#define assert_code(reply, code) check_code(reply, code, HERE)
#define assert_reply(reply, code, ...)                                                             \
    check_json(check_code(reply, code, HERE).json, text_of(__VA_ARGS__), HERE)
#define assert_bytes(actual, expected) check_bytes(actual, expected, HERE)
#define assert_body(reply, code, expected)                                                         \
    check_bytes(check_code(reply, code, HERE).body, expected, HERE)

/* An application/problem+json reply whose detail holds `cause`. */
#define assert_problem(reply, code, cause) check_problem(reply, code, cause, HERE)

struct reply check_code(struct reply reply, long code, const char *file, int line);
void check_json(const json_t *value, const char *expected, const char *file, int line);
void check_bytes(struct view actual, struct view expected, const char *file, int line);
void check_problem(struct reply reply, long code, const char *cause, const char *file, int line);

struct refusal {
    struct call call;
    long code;
    const char *cause;
};

#define assert_refused(refusals)                                                                   \
    for (size_t row = 0; row < sizeof(refusals) / sizeof *(refusals); row++)                       \
    assert_problem(perform((refusals)[row].call), (refusals)[row].code, (refusals)[row].cause)

static inline struct view bytes_of(const char *text)
{
    return (struct view){text, strlen(text)};
}

static inline struct view part_of(struct view whole, size_t start, size_t size)
{
    return (struct view){whole.data + start, size};
}
