/* A real server in the test's own process, with routes that can be made to fail and to block.
 *
 *   GET  /stream?size=&unsized=&fail_at=&block_at=   site_byte() of each offset, tagged "tag"
 *   GET  /buffer?size=                               the same, from one buffer
 *   GET  /block                                      waits for the gate
 *   GET  /fail?status=                               fails after writing a header and a body
 *   GET  /echo?text=                                 the text, and its start in X-Text
 *   POST /echo                                       the body, up to SITE_BODY_LIMIT
 *   POST /upload?refuse=&fail_at=&block_at=          checks site_byte(), and answers the count
 *        &block_end=                                 its clean-up waits for the gate
 *   GET  /format?format=                             "raw", "json" or "text"
 *   GET  /numbers?limit=&cursor=&match=              a paged list of 0 to 9
 *   GET  /metrics
 */
#pragma once

#include "server/daemon/listener.h"
#include "server/daemon/server.h"

#include <semaphore.h>
#include <stdatomic.h>

enum { SITE_BODY_LIMIT = 100000, SITE_MAX_UPLOAD = 8 << 20, SITE_POOL_BYTES = 64 << 20 };

struct site {
    struct listener listener;
    struct server *server;
    sem_t gate;
    atomic_int blocked;  /* at the gate */
    atomic_int unclosed; /* streams and sinks whose clean-up has not run */
};

static inline char site_byte(uint64_t offset)
{
    return (char)(offset % 251);
}

/* For cmocka: `*state` becomes a struct site. An impatient one gives clients 300 ms. */
int site_open(void **state);
int site_open_impatient(void **state);

/* Fails the test if a request's clean-up did not run, or its buffers were not given back. */
int site_close(void **state);

#define SITE_TEST(test) cmocka_unit_test_setup_teardown(test, site_open, site_close)
#define IMPATIENT_TEST(test) cmocka_unit_test_setup_teardown(test, site_open_impatient, site_close)
