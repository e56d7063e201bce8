#include "server/request_state.h"
#include "tests/http/client.h"

#include <errno.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <unistd.h>

#define CHUNKED "Transfer-Encoding: chunked"
#define NO_EXPECT "Expect:"

/* What the library says by itself depends on its version. */
#if MHD_VERSION < 0x01000000
#define BY_VERSION(before_1_0, since_1_0) before_1_0
#else
#define BY_VERSION(before_1_0, since_1_0) since_1_0
#endif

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
    bytes_printf(&path, "/echo?text=%0*d", REQUEST_MAX_URL_BYTES - 11, 7);
    fetch(*state, (struct call){path.data}, &answer);
    assert_string_equal(answer.body.data, path.data + 11);
    bytes_printf(&path, "00");
    fetch(*state, (struct call){path.data}, &answer);
    assert_problem(&answer, 414, "57344 bytes");
    bytes_printf(&path, "%0*d", REQUEST_MAX_URL_BYTES, 7);
    fetch(*state, (struct call){path.data}, &answer);
    assert_problem(&answer, 414, "57344 bytes");
    bytes_close(&path);
    answer_close(&answer);
}

/* The library keeps an index of the headers, and a second copy of the cookies. */
static void the_longest_url_may_come_with_the_longest_headers(void **state)
{
    static const struct {
        const char *name;
        int count;
    } CASES[] = {{"X", 1}, {"X", 256}, {"Cookie", 1}};
    struct answer answer = {0};
    struct bytes text = {0};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        int digits = REQUEST_MAX_HEADER_BYTES / CASES[i].count - (int)strlen(CASES[i].name) - 6;
        bytes_clear(&text);
        bytes_printf(&text, "GET /echo?text=%0*d HTTP/1.0\r\n", REQUEST_MAX_URL_BYTES - 11, 7);
        for (int n = 0; n < CASES[i].count; n++)
            bytes_printf(&text, "%s: a=%0*d\r\n", CASES[i].name, digits, 0);
        bytes_printf(&text, "\r\n");
        int fd = raw_start(*state, text.data);
        assert_memory_equal(raw_read(fd, NULL, &answer), "HTTP/1.1 200", 12);
        assert_true(view_ends_with_any_case(bytes_view(&answer.body), "007"));
        close(fd);
    }
    bytes_close(&text);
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
    int fd = raw_start(*state, "POST /upload" HTTP_1_1 "Content-Length: 40000000\r\n\r\n");
    bool sent = raw_send(fd, body);
    free((void *)body.data);
    assert_true(sent);
    assert_contains(raw_read(fd, NULL, &answer), "--max-upload");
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
        {"Transfer-Encoding: gzip", BY_VERSION("HTTP/1.1 400", "HTTP/1.1 501")},
        {"Content-Length: five", "HTTP/1.1 400"},
    };
    struct answer answer = {0};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        char text[200];
        snprintf(text, sizeof text, "POST /upload" HTTP_1_1 "%s\r\n\r\n", CASES[i][0]);
        int fd = raw_start(*state, text);
        assert_memory_equal(raw_read(fd, NULL, &answer), CASES[i][1], strlen(CASES[i][1]));
        close(fd);
    }
    answer_close(&answer);
}

static void an_abandoned_upload_is_cleaned_up(void **state)
{
    struct site *site = *state;
    int fd = raw_start(site, "POST /upload" HTTP_1_1 "Content-Length: 100000\r\n\r\n");
    WAIT_UNTIL(site->unclosed == 1);
    close(fd);
    WAIT_UNTIL(site->unclosed == 0);
}

static void one_connection_outlives_errors_and_pipelining(void **state)
{
    static const char *const STEPS[][2] = {
        {"GET /nothing" HTTP_1_1 "\r\n", "404 Not Found"},
        {"POST /nothing" HTTP_1_1 "Content-Length: 3\r\n\r\nabc", "404 Not Found"},
        {"PUT /echo" HTTP_1_1 "\r\n", "405 Method"},
        {"HEAD /stream?size=999999" HTTP_1_1 "\r\n", "999999\r\n\r\nHTTP/1.1 304"},
        {"GET /stream?size=9" HTTP_1_1 "If-None-Match: *\r\n\r\n", " 9\r\n\r\nHTTP/1.1 200"},
        {"GET /echo?text=first" HTTP_1_1 "Content-Length: 2\r\n\r\nxy", "\r\n\r\nfirst"},
        {"GET http://localhost/echo?text=last" HTTP_1_1 "Connection: close\r\n\r\n", "\r\nlast"},
    };
    struct answer answer = {0};
    int fd = raw_open(*state);
    for (size_t i = 0; i < COUNT_OF(STEPS); i++)
        assert_true(raw_send(fd, view_of(STEPS[i][0])));
    const char *rest = raw_read(fd, NULL, &answer);
    for (size_t i = 0; i < COUNT_OF(STEPS); i++) {
        assert_contains(rest, STEPS[i][1]);
        rest = strstr(rest, STEPS[i][1]) + 1;
    }
    close(fd);
    answer_close(&answer);
}

/* What the library lets through is refused in our words. */
static void an_ambiguous_request_is_told_its_fault(void **state)
{
    static const char *const CASES[][3] = {
        {"OPTIONS *" HTTP_1_1 "Connection: close\r\n\r\n", "404", "no route"},
#if MHD_VERSION < 0x01000000 /* later ones refuse or mend these themselves */
        {"GET /stream" HTTP_1_1 "Host: b\r\n\r\n", "400", "one Host"},
        {"POST /echo HTTP/1.0\r\n" CHUNKED "\r\n\r\n0\r\n\r\n", "400", "with HTTP/1.1"},
        {"GET /echo?text=a b" HTTP_1_1 "\r\n", "400", "%20"},
        {"GET /stream" HTTP_1_1 "A: b\r\nContent-Length : 1\r\n\r\n", "400", "header's name"},
        {"GET /stream" HTTP_1_1 "A: b\r\n folded: c\r\n\r\n", "400", "folded"},
        {"POST /echo" HTTP_1_1 "Content-Lengt: 1\r\n h\r\n\r\na", "400", "folded"},
        {"GET /stream" HTTP_1_1 "A: b\rC: d\r\n\r\n", "400", "stray CR"},
        {"POST /echo" HTTP_1_1 CHUNKED " \r\n\r\n0\r\n\r\n", "400", "is chunked"},
#endif
    };
    struct answer answer = {0};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        int fd = raw_start(*state, CASES[i][0]);
        const char *text = raw_read(fd, NULL, &answer);
        assert_memory_equal(text + strlen("HTTP/1.1 "), CASES[i][1], 3);
        assert_contains(text, "Content-Type: application/problem+json\r\n");
        assert_contains(text, CASES[i][2]);
        close(fd);
    }
    answer_close(&answer);
}

/* The library refuses these itself, and the words are its own. */
static void a_mangled_request_is_refused(void **state)
{
    static const char *const CASES[][2] = {
        {"GET /echo\r\n\r\n", "400"},
        {"GET /stream HTTP/9.9\r\n\r\n", "505"},
        {"GET /stream" HTTP_1_1 "no colon\r\n\r\n", "400"},
        {"GET /stream" HTTP_1_1 "Range:\r\nContent-Length:\r\n\r\n", "400"},
        {"POST /echo" HTTP_1_1 "Content-Length: +1\r\n\r\na", "400"},
        {"POST /echo" HTTP_1_1 "Content-Length: 18446744073709551617\r\n\r\na",
         BY_VERSION("413", "4")},
        {"POST /upload" HTTP_1_1 CHUNKED "\r\n\r\nzz\r\n", "400"},
        {"POST /echo" HTTP_1_1 CHUNKED "\r\n\r\n1\r\nab\r\n0\r\n\r\n", "400"},
        {"POST /echo" HTTP_1_1 CHUNKED "\r\n\r\n0x1\r\na\r\n0\r\n\r\n", "400"},
        {"POST /echo" HTTP_1_1 CHUNKED "\r\n\r\n10000000000000000\r\n\r\n", BY_VERSION("413", "4")},
    };
    struct answer answer = {0};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        int fd = raw_start(*state, CASES[i][0]);
        assert_memory_equal(raw_read(fd, NULL, &answer) + strlen("HTTP/1.1 "), CASES[i][1],
                            strlen(CASES[i][1]));
        close(fd);
    }
    answer_close(&answer);
}

static void a_head_that_never_ends_is_refused_at_its_limit(void **state)
{
    static const char *const CASES[][2] = {{"GET /", "HTTP/1.1 414"},
                                           {"GET /echo" HTTP_1_1 "X: ", "HTTP/1.1 431"}};
    struct answer answer = {0};
    struct bytes text = {0};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        bytes_clear(&text);
        bytes_printf(&text, "%s%0*d", CASES[i][0], 200000, 0);
        int fd = raw_start(*state, text.data);
        assert_contains(raw_read(fd, NULL, &answer), CASES[i][1]);
        close(fd);
    }
    bytes_close(&text);
    answer_close(&answer);
}

static void requests_may_be_cut_anywhere(void **state)
{
    static const char TEXT[] =
        "\r\nPOST /echo" HTTP_1_1 CHUNKED "\r\n\r\n"
        "3;a=b\r\none\r\n00A\r\n\r\n0\r\n\r\ntwo\r\n0\r\nX: y\r\n\r\n"
        "POST /echo HTTP/1.1\nhost: localhost\ncontent-length:\t5\n\nthree\r\n"
        "POST /upload" HTTP_1_1 "Expect: 100-continue\r\n" CHUNKED "\r\n\r\n0\r\n\r\n"
        "GET /echo?text=four" HTTP_1_1 "Connection: TE, Close\r\n\r\n";
    struct answer answer = {0};
    for (size_t cut = 0; cut < strlen(TEXT); cut++) {
        int fd = raw_open(*state);
        assert_true(raw_send(fd, (struct view){TEXT, cut}));
        fetch(*state, (struct call){"/echo?text="}, &answer); /* gives the first part time */
        assert_true(raw_send(fd, view_of(TEXT + cut)));
        const char *text = raw_read(fd, NULL, &answer);
        assert_contains(text, " 13\r\n\r\none\r\n0\r\n\r\ntwoHTTP/1.1 200");
        /* Version 1.0 does not invite a body that has already come. */
        assert_contains(
            text, " 5\r\n\r\nthreeHTTP/1.1 " BY_VERSION("100 Continue\r\n\r\nHTTP/1.1 200", ""));
        assert_contains(text, " 1\r\n\r\n0HTTP/1.1 200");
        assert_string_equal(strrchr(text, '\n'), "\nfour");
        close(fd);
    }
    answer_close(&answer);
}

static void a_client_that_has_closed_its_side_is_answered(void **state)
{
    struct answer answer = {0};
    int fd = raw_start(*state, "GET /quick?size=1" HTTP_1_1 "\r\n"
                               "GET /echo?text=last" HTTP_1_1 "\r\n");
    assert_int_equal(shutdown(fd, SHUT_WR), 0);
    raw_read(fd, NULL, &answer);
    assert_true(view_ends_with_any_case(bytes_view(&answer.body), "\r\n\r\nlast"));
    close(fd);

    struct view pattern = make_pattern(1000000);
    for (size_t size = 10; size < pattern.size; size += 33333) {
        char head[80], count[32];
        snprintf(head, sizeof head, "POST /upload" HTTP_1_1 "Content-Length: %zu\r\n\r\n", size);
        snprintf(count, sizeof count, "\r\n\r\n%zu", size);
        fd = raw_start(*state, head);
        assert_true(raw_send(fd, (struct view){pattern.data, size}));
        assert_int_equal(shutdown(fd, SHUT_WR), 0);
        assert_contains(raw_read(fd, count, &answer), count);
        close(fd);
    }
    free((void *)pattern.data);
    answer_close(&answer);
}

static void an_old_client_gets_no_chunks_and_stays_only_if_it_asks(void **state)
{
    struct answer answer = {0};
    int fd = raw_start(*state, "GET /echo?text=one HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n");
    assert_contains(raw_read(fd, "\r\n\r\none", &answer), "Connection: Keep-Alive\r\n");
    /* It ends just where a window does. */
    assert_true(raw_send(fd, view_of("GET /stream?size=1048576&unsized=1 HTTP/1.0\r\n\r\n")));
    const char *text = raw_read(fd, NULL, &answer);
    assert_contains(text, "Connection: close\r\n");
    size_t head = (size_t)(strstr(text, "\r\n\r\n") + 4 - text);
    assert_pattern(view_after(bytes_view(&answer.body), head), 0, 1048576);
    close(fd);

    /* A close would pass for the end of the body. */
    fd = raw_start(*state, "GET /stream?size=900000&unsized=1&fail_at=600000 HTTP/1.0\r\n\r\n");
    errno = 0;
    raw_read(fd, NULL, &answer);
    assert_int_equal(errno, ECONNRESET);
    close(fd);
    answer_close(&answer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_wrong_request_is_told_what_to_change),
        SITE_TEST(a_url_may_be_long_up_to_the_limit),
        SITE_TEST(the_longest_url_may_come_with_the_longest_headers),
        SITE_TEST(bodies_arrive_or_are_refused_with_the_cause),
        SITE_TEST(a_client_that_sends_all_before_it_reads_sees_the_refusal),
        SITE_TEST(these_are_refused_before_any_body_and_close_the_connection),
        SITE_TEST(an_abandoned_upload_is_cleaned_up),
        SITE_TEST(one_connection_outlives_errors_and_pipelining),
        SITE_TEST(an_ambiguous_request_is_told_its_fault),
        SITE_TEST(a_mangled_request_is_refused),
        SITE_TEST(a_head_that_never_ends_is_refused_at_its_limit),
        SITE_TEST(requests_may_be_cut_anywhere),
        SITE_TEST(a_client_that_has_closed_its_side_is_answered),
        SITE_TEST(an_old_client_gets_no_chunks_and_stays_only_if_it_asks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
