#include "tests/http/client.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define BLOCK "GET /block" HTTP_1_1 "\r\n"
#define ECHO "GET /echo?text=hello" HTTP_1_1 "\r\n"

static void expect_reply(int fd, const char *part)
{
    struct answer answer = {0};
    assert_contains(raw_read(fd, part, &answer), part);
    answer_close(&answer);
}

static bool is_closed(int fd)
{
    return poll(&(struct pollfd){fd, POLLRDHUP}, 1, 0) > 0;
}

static void blocked_handlers_and_reads_hold_up_nobody(void **state)
{
    struct site *site = *state;
    static const char *const REQUESTS[] = {
        "GET /stream?size=600000&block_at=599999" HTTP_1_1 "\r\n", BLOCK,
        "GET /quick?size=600000&block_at=599999" HTTP_1_1 "\r\n",  BLOCK,
        "GET /quick?size=100&block_at=0" HTTP_1_1 "\r\n",          BLOCK,
    };
    int fds[60];
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        fds[i] = raw_start(site, REQUESTS[i % COUNT_OF(REQUESTS)]);
    WAIT_UNTIL(site->blocked == COUNT_OF(fds));
    assert_int_equal(metric(site, "slabd_http_connections"), COUNT_OF(fds) + 1);
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        sem_post(&site->gate);
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        expect_reply(fds[i], i % 2 ? "204 No Content" : "200 OK");
        close(fds[i]);
    }
}

/* Removing the file of a large upload takes long too. */
static void blocked_sinks_and_their_clean_ups_hold_up_nobody(void **state)
{
    struct site *site = *state;
    struct view body = make_pattern(270000); /* enough to be worth a write */
    int fds[16];
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        fds[i] = raw_start(site, "POST /upload?block_at=5&block_end=1" HTTP_1_1
                                 "Content-Length: 999999\r\n\r\n");
        assert_true(raw_send(fds[i], body));
    }
    WAIT_UNTIL(site->blocked == COUNT_OF(fds));
    assert_int_equal(metric(site, "slabd_http_connections"), COUNT_OF(fds) + 1);
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        sem_post(&site->gate);
    WAIT_UNTIL(site->blocked == 0);
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        close(fds[i]);
    WAIT_UNTIL(site->blocked == COUNT_OF(fds));
    assert_int_equal(metric(site, "slabd_http_requests_in_flight"), COUNT_OF(fds) + 1);
    free((void *)body.data);
}

/* Closing a socket that has unread input throws away what it has yet to send. */
static void stray_input_does_not_spoil_the_last_reply(void **state)
{
    struct site *site = *state;
    struct answer answer = {0};
    int fd = raw_start(site, "GET /stream?size=200000&block_at=0 HTTP/1.0\r\n\r\n");
    WAIT_UNTIL(site->blocked == 1);
    assert_true(raw_send(fd, view_of("\r\n")));
    sem_post(&site->gate);
    /* The reply fits the two sockets, but not the client's alone. */
    WAIT_UNTIL(metric(site, "slabd_http_requests_in_flight") == 1);
    errno = 0;
    const char *text = raw_read(fd, NULL, &answer);
    assert_int_not_equal(errno, ECONNRESET);
    size_t head = (size_t)(strstr(text, "\r\n\r\n") + 4 - text);
    assert_pattern(view_after(bytes_view(&answer.body), head), 0, 200000);
    close(fd);
    answer_close(&answer);
}

/* A loop takes 128 events at a time, and stalls if there are exactly so many. */
static void many_connections_are_served_at_once(void **state)
{
    static const size_t COUNTS[] = {127, 128, 256, 1000};
    int fds[1000];
    for (size_t c = 0; c < COUNT_OF(COUNTS); c++) {
        for (size_t i = 0; i < COUNTS[c]; i++)
            fds[i] = raw_open(*state);
        for (int round = 0; round < 2; round++) {
            for (size_t i = 0; i < COUNTS[c]; i++)
                assert_true(raw_send(fds[i], view_of(ECHO)));
            for (size_t i = 0; i < COUNTS[c]; i++)
                expect_reply(fds[i], "\r\n\r\nhello");
        }
        for (size_t i = 0; i < COUNTS[c]; i++)
            close(fds[i]);
        WAIT_UNTIL(metric(*state, "slabd_http_connections") == 1);
    }
}

static void a_close_that_arrives_with_the_last_bytes_is_noticed(void **state)
{
    static const char PART[] = "POST /echo" HTTP_1_1 "Content-Length: 9\r\n\r\nabc";
    int fd = raw_start(*state, ECHO);
    expect_reply(fd, "\r\n\r\nhello");
    assert_int_equal(send(fd, PART, sizeof PART - 1, MSG_MORE), sizeof PART - 1);
    close(fd);
    WAIT_UNTIL(metric(*state, "slabd_http_connections") == 1);
}

static void a_client_that_drips_is_dropped(void **state)
{
    static const char *const STARTS[] = {"GET /echo" HTTP_1_1 "X-Slow: ",
                                         "POST /echo" HTTP_1_1 "Content-Length: 99999\r\n\r\n"};
    for (size_t i = 0; i < COUNT_OF(STARTS); i++) {
        int fd = raw_start(*state, STARTS[i]);
        WAIT_UNTIL(!raw_send(fd, view_of("x")));
        close(fd);
    }
}

static void a_client_that_stops_reading_is_dropped(void **state)
{
    struct site *site = *state;
    int fd = raw_start(site, "GET /stream?size=1000000000000" HTTP_1_1 "\r\n");
    expect_reply(fd, "200 OK");
    WAIT_UNTIL(site->unclosed == 0);
    close(fd);
}

static void a_slow_handler_does_not_use_up_its_clients_time(void **state)
{
    struct site *site = *state;
    int waiting = raw_start(site, BLOCK);
    WAIT_UNTIL(site->blocked == 1);
    int idle = raw_open(site);
    WAIT_UNTIL(is_closed(idle));
    sem_post(&site->gate);
    expect_reply(waiting, "204 No Content");
    close(waiting);
    close(idle);
}

static void exactly_128_busy_connections_are_all_answered(void **state)
{
    struct site *site = *state;
    int fds[128];
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        fds[i] = raw_open(site);
    WAIT_UNTIL(metric(site, "slabd_http_connections") == COUNT_OF(fds) + 1);
    for (int round = 0; round < 20; round++) {
        for (size_t i = 0; i < COUNT_OF(fds); i++)
            assert_true(raw_send(fds[i], view_of(BLOCK)));
        WAIT_UNTIL(site->blocked == COUNT_OF(fds));
        for (size_t i = 0; i < COUNT_OF(fds); i++)
            sem_post(&site->gate);
        for (size_t i = 0; i < COUNT_OF(fds); i++)
            expect_reply(fds[i], "204 No Content");
    }
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        close(fds[i]);
}

static bool is_refusing(const struct site *site)
{
    int fd = raw_open(site);
    if (fd >= 0)
        close(fd);
    return fd < 0;
}

static void *drain(void *site)
{
    return server_drain(((struct site *)site)->server, 60 * 1000) ? site : NULL;
}

static void draining_refuses_new_clients_and_finishes_open_replies(void **state)
{
    struct site *site = *state;
    pthread_t thread;
    void *drained;
    int idle = raw_start(site, ECHO), waiting = raw_start(site, BLOCK);
    WAIT_UNTIL(site->blocked == 1);
    assert_int_equal(pthread_create(&thread, NULL, drain, site), 0);
    WAIT_UNTIL(is_refusing(site));
    sem_post(&site->gate);
    expect_reply(waiting, "Connection: close");
    pthread_join(thread, &drained);
    assert_non_null(drained);
    close(waiting);
    close(idle);
}

static void draining_cuts_off_what_outlasts_the_grace(void **state)
{
    struct site *site = *state;
    int stalled = raw_start(site, "GET /stream?size=1000000000000" HTTP_1_1 "\r\n");
    int stuck = raw_start(site, BLOCK);
    WAIT_UNTIL(site->blocked == 1 && site->unclosed == 1);
    assert_false(server_drain(site->server, 10));
    WAIT_UNTIL(site->unclosed == 0 && is_closed(stuck));
    close(stalled);
    close(stuck);
}

static void a_reply_that_ends_with_the_connection_is_cut_off_by_a_reset(void **state)
{
    struct site *site = *state;
    struct answer answer = {0};
    int fd = raw_start(site, "GET /stream?size=900000&unsized=1&block_at=600000 HTTP/1.0\r\n\r\n");
    char unused[64 * 1024];
    WAIT_UNTIL(recv(fd, unused, sizeof unused, MSG_DONTWAIT) < 0 && site->blocked == 1);
    assert_false(server_drain(site->server, 0));
    errno = 0;
    raw_read(fd, NULL, &answer);
    assert_int_equal(errno, ECONNRESET);
    close(fd);
    answer_close(&answer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SITE_TEST(blocked_handlers_and_reads_hold_up_nobody),
        SITE_TEST(blocked_sinks_and_their_clean_ups_hold_up_nobody),
        SITE_TEST(stray_input_does_not_spoil_the_last_reply),
        SITE_TEST(many_connections_are_served_at_once),
        SITE_TEST(exactly_128_busy_connections_are_all_answered),
        SITE_TEST(a_close_that_arrives_with_the_last_bytes_is_noticed),
        IMPATIENT_TEST(a_client_that_drips_is_dropped),
        IMPATIENT_TEST(a_client_that_stops_reading_is_dropped),
        IMPATIENT_TEST(a_slow_handler_does_not_use_up_its_clients_time),
        SITE_TEST(draining_refuses_new_clients_and_finishes_open_replies),
        SITE_TEST(draining_cuts_off_what_outlasts_the_grace),
        SITE_TEST(a_reply_that_ends_with_the_connection_is_cut_off_by_a_reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
