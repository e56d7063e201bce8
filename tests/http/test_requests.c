#include "tests/http/client.h"

#include <stdlib.h>
#include <unistd.h>

#define CHUNKED "Transfer-Encoding: chunked"
#define NO_EXPECT "Expect:"

static void a_wrong_request_is_told_what_to_change(void **state)
{
    static const struct {
        struct call call;
        long code;
        const char *detail;
    } CASES[] = {
        {{"/nothing"}, 404, "GET / lists the routes"},
        {{"/echo?txt=1"}, 400, "takes: text"},
        {{"/stream?unsized=maybe"}, 400, "true or false"},
        {{"/format?format=xml"}, 400, "json, raw, text"},
        {{"/numbers?limit=100001"}, 400, "0 to 100000"},
        {{"/numbers?limit=-1"}, 400, "0 to 100000"},
        {{"/numbers?cursor=zz"}, 400, "\"next\""},
        {{"/echo", "DELETE"}, 405, "it takes GET, HEAD, POST"},
    };
    struct answer answer = {0};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        fetch(*state, CASES[i].call, &answer);
        assert_problem(&answer, CASES[i].code, CASES[i].detail);
    }
    assert_contains(answer.head.data, "Allow: GET, HEAD, POST\r\n");
    answer_close(&answer);
}

static void a_url_may_be_long_up_to_the_limit(void **state)
{
    struct answer answer = {0};
    struct bytes path = {0};
    bytes_printf(&path, "/echo?text=%0*d", SERVER_MAX_URL_BYTES - 11, 7);
    fetch(*state, (struct call){path.data}, &answer);
    assert_string_equal(answer.body.data, path.data + 11);
    bytes_printf(&path, "00");
    fetch(*state, (struct call){path.data}, &answer);
    assert_problem(&answer, 414, "57344 bytes");
    bytes_printf(&path, "%0*d", SERVER_MAX_URL_BYTES, 7);
    fetch(*state, (struct call){path.data}, &answer);
    assert_int_equal(answer.code, 414);
    bytes_close(&path);
    answer_close(&answer);
}

static void bodies_arrive_or_are_refused_with_the_cause(void **state)
{
    static const struct {
        const char *path;
        size_t size;
        long code;
        const char *detail;
    } CASES[] = {
        {"/echo", 0, 200},
        {"/echo", SITE_BODY_LIMIT, 200},
        {"/echo", SITE_BODY_LIMIT + 1, 413, "100000 bytes"},
        {"/upload", 0, 200},
        {"/upload", SITE_MAX_UPLOAD, 200},
        {"/upload", SITE_MAX_UPLOAD + 1, 413, "--max-upload"},
        {"/upload?refuse=1", SITE_MAX_UPLOAD, 409, "in use"},
        {"/upload?fail_at=100000", SITE_MAX_UPLOAD, 507, "the disk is full"},
        {"/nothing", SITE_MAX_UPLOAD, 404, "no route"},
    };
    static const char *const STYLES[][2] = {
        {NO_EXPECT}, {"Expect: 100-continue"}, {NO_EXPECT, CHUNKED}};
    struct view pattern = make_pattern(SITE_MAX_UPLOAD + 1);
    struct answer answer = {0};
    for (size_t n = 0; n < COUNT_OF(CASES) * COUNT_OF(STYLES); n++) {
        size_t i = n / COUNT_OF(STYLES), size = CASES[i].size;
        const char *const *style = STYLES[n % COUNT_OF(STYLES)];
        fetch(*state,
              (struct call){CASES[i].path, NULL, {style[0], style[1]}, {pattern.data, size}},
              &answer);
        assert_int_equal(answer.code, CASES[i].code);
        if (CASES[i].detail)
            assert_problem(&answer, CASES[i].code, CASES[i].detail);
        else if (!strcmp(CASES[i].path, "/echo"))
            assert_pattern(bytes_view(&answer.body), 0, size);
        else
            assert_int_equal(strtoull(answer.body.data, NULL, 10), size);
    }
    free((void *)pattern.data);
    answer_close(&answer);
}

static void a_client_that_sends_all_before_it_reads_sees_the_refusal(void **state)
{
    struct view body = make_pattern(40000000);
    struct answer answer = {0};
    int fd = wire_start(*state, "POST /upload HTTP/1.1\r\nContent-Length: 40000000\r\n\r\n");
    bool sent = wire_send(fd, body);
    free((void *)body.data);
    assert_true(sent);
    assert_contains(wire_read(fd, NULL, &answer), "--max-upload");
    close(fd);
    answer_close(&answer);
}

static void these_are_refused_before_any_body_and_close_the_connection(void **state)
{
    static const char *const CASES[][2] = {
        {"Content-Length: 99999999999", "HTTP/1.1 413"},
        {"Content-Length: 99999999999\r\nExpect: 100-continue", "HTTP/1.1 413"},
        {"Content-Length: 0\r\ncontent-length: 5", "HTTP/1.1 400"},
        {"Content-Length: 5\r\n" CHUNKED, "HTTP/1.1 400"},
        {CHUNKED "\r\n" CHUNKED, "HTTP/1.1 400"},
        {"Transfer-Encoding: gzip", "HTTP/1.1 400"},
        {"Content-Length: five", "HTTP/1.1 400"},
    };
    struct answer answer = {0};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        char text[200];
        snprintf(text, sizeof text, "POST /upload HTTP/1.1\r\n%s\r\n\r\n", CASES[i][0]);
        int fd = wire_start(*state, text);
        assert_memory_equal(wire_read(fd, NULL, &answer), CASES[i][1], strlen(CASES[i][1]));
        close(fd);
    }
    answer_close(&answer);
}

static void an_abandoned_upload_is_cleaned_up(void **state)
{
    struct site *site = *state;
    int fd = wire_start(site, "POST /upload HTTP/1.1\r\nContent-Length: 1000\r\n\r\n");
    WAIT_UNTIL(site->unclosed == 1);
    close(fd);
    WAIT_UNTIL(site->unclosed == 0);
}

static void one_connection_outlives_errors_and_pipelining(void **state)
{
    static const char *const STEPS[][2] = {
        {"GET /nothing HTTP/1.1\r\n\r\n", "404 Not Found"},
        {"POST /nothing HTTP/1.1\r\nContent-Length: 3\r\n\r\nabc", "404 Not Found"},
        {"PUT /echo HTTP/1.1\r\n\r\n", "405 Method"},
        {"HEAD /stream?size=999999 HTTP/1.1\r\n\r\n", "999999\r\n\r\nHTTP/1.1 304"},
        {"GET /stream?size=9 HTTP/1.1\r\nIf-None-Match: *\r\n\r\n", " 9\r\n\r\nHTTP/1.1 200"},
        {"GET /echo?text=first HTTP/1.1\r\nContent-Length: 2\r\n\r\nxy", "\r\n\r\nfirst"},
        {"GET http://localhost/echo?text=last HTTP/1.1\r\nConnection: close\r\n\r\n", "\r\nlast"},
    };
    struct answer answer = {0};
    int fd = wire_open(*state);
    for (size_t i = 0; i < COUNT_OF(STEPS); i++)
        assert_true(wire_send(fd, view_of(STEPS[i][0])));
    const char *rest = wire_read(fd, NULL, &answer);
    for (size_t i = 0; i < COUNT_OF(STEPS); i++) {
        assert_contains(rest, STEPS[i][1]);
        rest = strstr(rest, STEPS[i][1]) + 1;
    }
    close(fd);
    answer_close(&answer);
}

static void a_mangled_request_leaves_the_server_serving(void **state)
{
    static const char *const CASES[] = {
        "GET\r\n\r\n",
        "GET \r\n\r\n",
        "GET /echo\r\n\r\n",
        "GET  HTTP/1.1\r\n\r\n",
        "OPTIONS * HTTP/1.1\r\n\r\n",
        "GET /stream HTTP/9.9\r\n\r\n",
        "GET /stream HTTP/1.1\r\nno colon\r\n\r\n",
        "GET /stream HTTP/1.1\r\nRange:\r\nIf-None-Match:\r\nContent-Length:\r\n\r\n",
        "POST /upload HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
    };
    struct answer answer = {0};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        int fd = wire_start(*state, CASES[i]);
        assert_null(strstr(wire_read(fd, "\r\n\r\n", &answer), "200 OK"));
        close(fd);
    }
    fetch(*state, (struct call){"/echo?text=alive"}, &answer);
    assert_string_equal(answer.body.data, "alive");
    answer_close(&answer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_wrong_request_is_told_what_to_change),
        SITE_TEST(a_url_may_be_long_up_to_the_limit),
        SITE_TEST(bodies_arrive_or_are_refused_with_the_cause),
        SITE_TEST(a_client_that_sends_all_before_it_reads_sees_the_refusal),
        SITE_TEST(these_are_refused_before_any_body_and_close_the_connection),
        SITE_TEST(an_abandoned_upload_is_cleaned_up),
        SITE_TEST(one_connection_outlives_errors_and_pipelining),
        SITE_TEST(a_mangled_request_leaves_the_server_serving),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
