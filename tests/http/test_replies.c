#include "tests/http/client.h"

#include <stdlib.h>
#include <unistd.h>

#define BIG "3000000" /* many windows */

static void bodies_of_every_size_arrive_whole(void **state)
{
    static const size_t SIZES[] = {0, 1, 4096, 524287, 524288, 524289, 1048576, 3000000};
    static const char *const PATHS[] = {"/buffer?", "/stream?", "/stream?unsized=true&"};
    struct answer answer = {0};
    for (size_t i = 0; i < COUNT_OF(SIZES) * COUNT_OF(PATHS); i++) {
        char path[64];
        size_t size = SIZES[i / COUNT_OF(PATHS)];
        snprintf(path, sizeof path, "%ssize=%zu", PATHS[i % COUNT_OF(PATHS)], size);
        fetch(*state, (struct call){path}, &answer);
        assert_int_equal(answer.result, CURLE_OK);
        assert_int_equal(answer.code, 200);
        assert_pattern(bytes_view(&answer.body), 0, size);
    }
    answer_close(&answer);
}

static void ranges_and_tags_apply_to_streams(void **state)
{
    static const struct {
        const char *headers[2];
        long code;
        uint64_t start, size;
        const char *shows;
    } CASES[] = {
        {{"range: bytes=5-9"}, 206, 5, 5, "Content-Range: bytes 5-9/" BIG "\r\n"},
        {{"Range: bytes=1000001-", "If-Range: \"tag\""}, 206, 1000001, 1999999, "ETag: \"tag\""},
        {{"Range: bytes=5-9", "If-Range: \"old\""}, 200, 0, 3000000, "Accept-Ranges: bytes"},
        {{"If-None-Match: \"tag\""}, 304, 0, 0, "Content-Length: " BIG "\r\n"},
    };
    struct answer answer = {0};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct call call = {"/stream?size=" BIG, NULL, {CASES[i].headers[0], CASES[i].headers[1]}};
        fetch(*state, call, &answer);
        assert_int_equal(answer.code, CASES[i].code);
        assert_pattern(bytes_view(&answer.body), CASES[i].start, CASES[i].size);
        assert_contains(answer.head.data, CASES[i].shows);
    }
    fetch(*state, (struct call){"/stream?size=10", NULL, {"Range: bytes=10-"}}, &answer);
    assert_problem(&answer, 416, "10 bytes");
    assert_contains(answer.head.data, "Content-Range: bytes */10\r\n");
    answer_close(&answer);
}

static void if_match_holds_only_for_a_tag_that_is_current(void **state)
{
    static const struct {
        struct call call;
        long code;
    } CASES[] = {
        {{"/stream?size=9", NULL, {"If-Match: \"tag\""}}, 200},
        {{"/stream?size=9", NULL, {"If-Match: \"a\", \"tag\" "}}, 200},
        {{"/stream?size=9", NULL, {"If-Match: \"tag\"", "If-Match: \"a\""}}, 200},
        {{"/stream?size=9", NULL, {"If-Match: *"}}, 200},
        {{"/stream?size=9", NULL, {"If-Match: \"tag\"", "Range: bytes=1-"}}, 206},
        {{"/stream?size=9", NULL, {"If-Match: \"old\"", "Range: bytes=1-"}}, 412},
        {{"/stream?size=9", NULL, {"If-Match: \"old\"", "If-None-Match: \"tag\""}}, 412},
        {{"/stream?size=9", NULL, {"If-Match: W/\"tag\""}}, 412},
        {{"/stream?size=9", NULL, {"If-Match: tag"}}, 412},
        {{"/echo?text=a", NULL, {"If-Match: *"}}, 200},
        {{"/echo?text=a", NULL, {"If-Match: \"tag\""}}, 412},
        {{"/echo", NULL, {"If-Match: \"tag\""}, {"a", 1}}, 412},
        {{"/nothing", NULL, {"If-Match: \"tag\""}}, 404},
    };
    struct answer answer = {0};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        fetch(*state, CASES[i].call, &answer);
        assert_int_equal(answer.code, CASES[i].code);
        if (answer.code == 412)
            assert_problem(&answer, 412, "If-Match");
    }
    answer_close(&answer);
}

static void head_sends_the_headers_and_nothing_more(void **state)
{
    static const char *const CASES[][2] = {
        {"/buffer?size=10", "Content-Length: 10\r\n"},
        {"/stream?size=" BIG, "Content-Length: " BIG "\r\n"},
        {"/stream?size=10&unsized=1", "Content-Length: 10\r\n"},
        {"/stream?size=" BIG "&unsized=1", "200 OK"},
        {"/stream?size=" BIG "&fail_at=0", "409 Conflict"},
    };
    struct answer answer = {0};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        char text[128];
        snprintf(text, sizeof text, "HEAD %s" HTTP_1_1 "Connection: close\r\n\r\n", CASES[i][0]);
        int fd = raw_start(*state, text);
        assert_contains(raw_read(fd, NULL, &answer), CASES[i][1]);
        assert_string_equal(strstr(answer.body.data, "\r\n\r\n"), "\r\n\r\n");
        close(fd);
    }
    answer_close(&answer);
}

static void a_stream_that_fails_is_an_error_or_is_cut_short(void **state)
{
    static const char *const LATE[] = {"/stream?fail_at=1000000&size=" BIG,
                                       "/stream?fail_at=1000000&unsized=1&size=" BIG};
    struct answer answer = {0};
    fetch(*state, (struct call){"/stream?fail_at=5&size=" BIG}, &answer);
    assert_problem(&answer, 409, "the source changed");
    assert_null(strstr(answer.head.data, "ETag"));
    for (size_t i = 0; i < COUNT_OF(LATE); i++) {
        fetch(*state, (struct call){LATE[i]}, &answer);
        assert_int_equal(answer.result, CURLE_PARTIAL_FILE);
        assert_in_range(answer.body.size, 1, 1000000);
        assert_pattern(bytes_view(&answer.body), 0, answer.body.size);
    }
    answer_close(&answer);
}

static void a_failure_becomes_a_problem_without_the_half_made_reply(void **state)
{
    static const long CODES[][2] = {
        {STATUS_BAD_REQUEST, 400}, {STATUS_FORBIDDEN, 403}, {STATUS_NOT_FOUND, 404},
        {STATUS_CONFLICT, 409},    {STATUS_TOO_LARGE, 413}, {STATUS_BAD_FILE, 422},
        {STATUS_BUSY, 503},        {STATUS_DISK_FULL, 507}, {STATUS_DAMAGED, 500},
        {STATUS_INTERNAL, 500},
    };
    struct answer answer = {0};
    for (size_t i = 0; i < COUNT_OF(CODES); i++) {
        char path[32];
        snprintf(path, sizeof path, "/fail?status=%ld", CODES[i][0]);
        fetch(*state, (struct call){path}, &answer);
        assert_problem(&answer, CODES[i][1], "a \"quoted\" cause");
        assert_null(strstr(answer.head.data, "X-Text"));
        assert_int_equal(!!strstr(answer.head.data, "Retry-After: "), CODES[i][1] == 503);
    }
    WAIT_UNTIL(
        metric(*state, "slabd_http_requests_total{method=\"GET\",route=\"/fail\",code=\"500\"}") ==
        2);
    answer_close(&answer);
}

static void a_header_cannot_be_split_by_its_value(void **state)
{
    struct answer answer = {0};
    fetch(*state, (struct call){"/echo?text=a%0D%0AX-Other:+b"}, &answer);
    assert_contains(answer.head.data, "X-Text: a%0D%0AX-Other: b\r\n");
    fetch(*state, (struct call){"/echo?text="}, &answer);
    assert_int_equal(answer.code, 200);
    answer_close(&answer);
}

static void a_full_pool_is_503_until_a_client_leaves(void **state)
{
    struct answer answer = {0};
    int stalled = raw_start(*state, "GET /buffer?size=30000000" HTTP_1_1 "\r\n");
    raw_read(stalled, "200 OK", &answer);
    fetch(*state, (struct call){"/buffer?size=30000000"}, &answer);
    assert_problem(&answer, 503, "--pool-bytes");
    assert_contains(answer.head.data, "Retry-After: 1\r\n");
    close(stalled);
    WAIT_UNTIL(metric(*state, "slabd_pool_used_bytes") == 0);
    fetch(*state, (struct call){"/buffer?size=30000000"}, &answer);
    assert_pattern(bytes_view(&answer.body), 0, 30000000);
    answer_close(&answer);
}

static void a_huge_stream_holds_only_a_window(void **state)
{
    struct site *site = *state;
    struct answer answer = {0};
    int fd = raw_start(site, "GET /stream?size=1000000000000" HTTP_1_1 "\r\n");
    raw_read(fd, "200 OK", &answer);
    assert_in_range(metric(site, "slabd_pool_used_bytes"), 1, 1 << 20);
    close(fd);
    WAIT_UNTIL(!site->unclosed && metric(site, "slabd_pool_used_bytes") == 0);
    answer_close(&answer);
}

static void the_format_is_named_or_accepted_or_the_default(void **state)
{
    static const char *const CASES[][3] = {
        {"/format", "Accept:", "raw"},
        {"/format", "Accept: */*", "raw"},
        {"/format", "Accept: image/png", "raw"},
        {"/format", "Accept: application/*", "raw"},
        {"/format", "Accept: text/html, */*;q=0.8", "raw"},
        {"/format", "Accept: application/json;q=0", "raw"},
        {"/format", "Accept: Application/JSON, */*", "json"},
        {"/format", "Accept: application/json; q=0.5, text/plain", "text"},
        {"/format", "Accept: text/*", "text"},
        {"/format?format=json", "Accept: text/plain", "json"},
    };
    struct answer answer = {0};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        fetch(*state, (struct call){CASES[i][0], NULL, {CASES[i][1]}}, &answer);
        assert_string_equal(answer.body.data, CASES[i][2]);
        assert_int_equal(!strstr(answer.head.data, "Vary: Accept"), !!strchr(CASES[i][0], '?'));
    }
    answer_close(&answer);
}

static void the_next_page_keeps_the_query(void **state)
{
    struct answer answer = {0};
    char next[200];
    fetch(*state, (struct call){"/numbers?match=2&match=5*&match=7&match=%26+&limit=2"}, &answer);
    assert_int_equal(
        sscanf(answer.body.data, "{\"items\":[2,5],\"total\":3,\"next\":\"%199[^\"]", next), 1);
    fetch(*state, (struct call){next}, &answer);
    assert_string_equal(answer.body.data, "{\"items\":[7],\"total\":3,\"next\":null}");
    next[strlen(next) - 2] = '\0';
    fetch(*state, (struct call){next}, &answer);
    assert_problem(&answer, 400, "cursor");
    fetch(*state, (struct call){"/numbers?limit=0"}, &answer);
    assert_string_equal(answer.body.data, "{\"items\":[],\"total\":10,\"next\":null}");
    answer_close(&answer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SITE_TEST(bodies_of_every_size_arrive_whole),
        SITE_TEST(ranges_and_tags_apply_to_streams),
        SITE_TEST(if_match_holds_only_for_a_tag_that_is_current),
        SITE_TEST(head_sends_the_headers_and_nothing_more),
        SITE_TEST(a_stream_that_fails_is_an_error_or_is_cut_short),
        SITE_TEST(a_failure_becomes_a_problem_without_the_half_made_reply),
        SITE_TEST(a_header_cannot_be_split_by_its_value),
        SITE_TEST(a_full_pool_is_503_until_a_client_leaves),
        SITE_TEST(a_huge_stream_holds_only_a_window),
        SITE_TEST(the_format_is_named_or_accepted_or_the_default),
        SITE_TEST(the_next_page_keeps_the_query),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
