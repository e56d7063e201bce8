/* The one `slabd serve` that a program's tests share, and the folder that it runs in. */
#pragma once

#include "tests/support/unit.h"

#include <poll.h>

/* Makes a temporary folder with an empty data/ in it, and makes that folder the current one. */
void enter_scratch_folder(void);

/* Writes a file, and the folders above it. */
void write_file(const char *path, struct view content);

/* The content is followed by a NUL. */
struct view read_file(const char *path);

/* Serves data/ from store/ on a free port, and returns once the start-up scan has ended. */
void service_start(void);

/* Such as "http://127.0.0.1:41234". */
const char *service_url(void);

/* The last test of every program. It is no teardown, since cmocka does not count their failures.
 * A sanitizer's report fails it. */
void sigterm_ends_the_server_cleanly(void **state);

/* The tests free nothing: what these two return lasts as long as the program. */
void *keep(void *memory);
const char *text_of(const char *format, ...) PRINTF_LIKE(1, 2);

/* `count` times the character. */
const char *repeated(char character, size_t count);

/* Bytes that do not compress, and that are the same for the same seed. */
struct view noise(size_t size, unsigned seed);

#define WAIT_UNTIL(condition)                                                                      \
    for (int tries = 0; !(condition); tries++) {                                                   \
        if (tries == 12000)                                                                        \
            fail_msg("gave up waiting for %s", #condition);                                        \
        poll(NULL, 0, 10);                                                                         \
    }
