/* The line and the headers of an HTTP/1.1 request. Whatever a proxy in front might read in another
 * way is refused. */
#pragma once

#include "base/arena.h"

enum { HEAD_MAX_URL_BYTES = 56 * 1024, HEAD_MAX_HEADER_BYTES = 32 * 1024 };

struct field {
    struct view name;
    const char *value; /* trimmed */
};

/* Start it zeroed. */
struct head {
    size_t scanned;    /* input that is known not to hold the end */
    size_t lines;      /* that have ended */
    size_t line_bytes; /* of the first line, once that has ended */
    unsigned refusal;  /* after a failure, its HTTP code if no status has that one */

    const char *method;
    char *target;
    struct field *fields;
    size_t field_count;
    uint64_t length; /* of the body, unless it is chunked */
    bool is_chunked;
    bool expects_continue;
    bool is_old; /* HTTP/1.0 */
    bool closes; /* the client wants no more on this connection */
};

/* Gives the size of the head that starts `input`, or 0 if it has not ended; then call it again when
 * the input has grown. Fails as soon as the head is past a limit or cannot be HTTP. */
enum status head_measure(struct head *head, struct view input, size_t *size, struct error *err);

/* `text` is what was measured. The strings lie in `arena`. */
enum status head_parse(struct head *head, struct view text, struct arena *arena, struct error *err);

/* The first value of that header, or NULL. */
const char *head_find(const struct head *head, const char *name);

/* Inline, since a request's every header is compared with several names. */
static inline bool field_is(const struct field *field, const char *name)
{
    return field->name.size == strlen(name) && view_is_any_case(field->name, name);
}
