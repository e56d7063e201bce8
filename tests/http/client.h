/* Two ways to talk to a site: libcurl, and a bare socket for what libcurl would not send or show.
 */
#pragma once

#include "tests/http/site.h"
#include "tests/support/unit.h"

#include <curl/curl.h>
#include <poll.h>

/* Follows the URL of a request. libmicrohttpd 1.0 refuses one that names no host. */
#define HTTP_1_1 " HTTP/1.1\r\nHost: localhost\r\n"

struct call {
    const char *path;
    const char *method; /* GET, or POST with a body, when NULL */
    const char *headers[2];
    struct view body;
};

/* Both buffers end in a NUL that their sizes leave out. */
struct answer {
    CURLcode result;
    long code;
    struct bytes head, body;
};

/* Makes a call on a new connection. `answer` starts zeroed, and may be used again. */
void fetch(const struct site *site, struct call call, struct answer *answer);
void answer_close(struct answer *answer);

void assert_problem(const struct answer *answer, long code, const char *detail);
void assert_pattern(struct view body, uint64_t start, uint64_t size);

/* `size` bytes of site_byte(), for the caller to free. */
struct view make_pattern(size_t size);

uint64_t metric(const struct site *site, const char *name);

/* A connected socket, or -1 if the site refuses. */
int raw_open(const struct site *site);

/* Connects and sends `text`. */
int raw_start(const struct site *site, const char *text);
bool raw_send(int fd, struct view data);

/* Reads until `end` has come, or with NULL until the site closes. The text is in `answer->body`. */
const char *raw_read(int fd, const char *end, struct answer *answer);

#define WAIT_UNTIL(condition)                                                                      \
    for (int tries = 0; !(condition); tries++) {                                                   \
        if (tries == 12000)                                                                        \
            fail_msg("gave up waiting for %s", #condition);                                        \
        poll(NULL, 0, 5);                                                                          \
    }
