/* The routes under /v1/caches. */
#include "tests/api/client.h"
#include "tests/api/coverage.h"

#define CACHES "/v1/caches"

static int start(void **state)
{
    enter_scratch_folder();
    service_start();
    return 0;
}

/* It takes one page of 4 KiB. */
static struct view sample(unsigned key)
{
    return noise(3000, key);
}

static struct reply put_sample(const char *cache, unsigned key)
{
    return request("PUT", text_of("%s/%u", cache, key), .body = sample(key));
}

static void a_cache_is_made_listed_and_deleted(void **state)
{
    const char *settings = "{'config': 'v1', 'max_bytes': 50000, 'expected_samples': 7}";
    assert_reply(request("PUT", CACHES "/a%2Fb", .json = settings), 201, "%s", settings);
    assert_reply(request("PUT", CACHES "/a%2Fb", .json = settings), 200, "%s", settings);
    assert_reply(request("GET", CACHES "/a%2Fb"), 200,
                 "{'name': 'a/b', 'samples': 0, 'error': null}");
    assert_code(request("PUT", CACHES "/a", .json = settings), 201);
    assert_json(list_all(CACHES "?match=a*&limit=1", "name"), "['a', 'a/b']");

    assert_code(request("DELETE", CACHES "/a"), 204);
    assert_problem(get(CACHES "/a"), 404, "\"a\"");
    assert_json(list_all(CACHES "?match=a*", "name"), "['a/b']");
}

static void a_sample_comes_back_before_and_after_a_flush(void **state)
{
    assert_code(request("PUT", CACHES "/kept", .json = "{'config': ''}"), 201);
    assert_reply(put_sample(CACHES "/kept", 7), 200, "{'stored': true}");
    assert_body(get(CACHES "/kept/7"), 200, sample(7));
    assert_code(request("POST", CACHES "/kept/flush"), 204);
    assert_body(get(CACHES "/kept/7"), 200, sample(7));
    assert_problem(get(CACHES "/kept/8"), 404, "8");
    assert_reply(get(CACHES "/kept"), 200, "{'samples': 1, 'hits': 2, 'misses': 1}");
}

static void a_full_cache_says_so_and_keeps_what_it_has(void **state)
{
    assert_code(request("PUT", CACHES "/full", .json = "{'config': '', 'max_bytes': 4096}"), 201);
    assert_reply(put_sample(CACHES "/full", 1), 200, "{'stored': true}");
    assert_reply(put_sample(CACHES "/full", 2), 200, "{'stored': false, 'reason': 'full'}");
    assert_body(get(CACHES "/full/1"), 200, sample(1));
    assert_code(get(CACHES "/full/2"), 404);
}

static void another_config_empties_a_cache_and_refuses_the_old_one(void **state)
{
    const char *cache = CACHES "/changing";
    assert_code(request("PUT", cache, .json = "{'config': 'v1'}"), 201);
    put_sample(cache, 1);
    assert_code(request("POST", text_of("%s/flush", cache)), 204);
    put_sample(cache, 2);
    assert_code(request("PUT", cache, .json = "{'config': 'v1', 'max_bytes': 0}"), 200);
    for (unsigned key = 1; key <= 2; key++)
        assert_body(get("%s/%u", cache, key), 200, sample(key));
    put_sample(cache, 3);

    assert_code(request("PUT", cache, .json = "{'config': 'v2'}"), 200);
    assert_reply(request("GET", cache), 200, "{'samples': 0, 'bytes': 0, 'hits': 0}");
    for (unsigned key = 1; key <= 3; key++)
        assert_code(get("%s/%u", cache, key), 404);
    assert_problem(get("%s/1?config=v1", cache), 409, "\"v2\"");
    assert_problem(request("PUT", text_of("%s/1?config=v1", cache), .body = bytes_of("")), 409,
                   "\"v2\"");
    struct reply stored = request("PUT", text_of("%s/1?config=v2", cache), .body = bytes_of("x"));
    assert_reply(stored, 200, "{'stored': true}");
    assert_int_equal(json_object_size(stored.json), 1);
}

static void a_bad_request_is_refused(void **state)
{
    const char *bad = CACHES "/bad";
    const struct refusal refusals[] = {
        {{"PUT", bad, .json = "{}"}, 400, "config"},
        {{"PUT", bad, .json = "{'config': 1}"}, 400, "config"},
        {{"PUT", bad, .json = "{'config': '', 'max_bytes': -1}"}, 400, "max_bytes"},
        {{"PUT", bad, .json = "{'config': '', 'size': 1}"}, 400, "size"},
        {{"PUT", bad, .json = text_of("{'config': '%s'}", repeated('x', 70000))}, 413, "config"},
        {{"PUT", CACHES "/a%00b", .json = "{'config': ''}"}, 400, "name"},
        {{"PUT", text_of(CACHES "/%s", repeated('x', 501)), .json = "{'config': ''}"}, 400, "500"},
        {{"PUT", CACHES "/bad/1", .body = bytes_of("x")}, 404, "bad"},
        {{"GET", CACHES "/bad/1"}, 404, "bad"},
        {{"POST", CACHES "/bad/flush"}, 404, "bad"},
        {{"DELETE", bad}, 404, "bad"},
        {{"GET", CACHES "/bad/-1"}, 400, "key"},
        {{"GET", CACHES "/bad/18446744073709551616"}, 400, "key"},
        {{"GET", CACHES "/bad/1.0"}, 400, "key"},
        {{"GET", CACHES "/bad/0x1"}, 400, "key"},
        {{"GET", CACHES "/bad/flush"}, 400, "key"},
    };
    assert_refused(refusals);
}

static void every_route_was_reached(void **state)
{
    assert_routes_were_reached(AREA_CACHES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cache_is_made_listed_and_deleted),
        cmocka_unit_test(a_sample_comes_back_before_and_after_a_flush),
        cmocka_unit_test(a_full_cache_says_so_and_keeps_what_it_has),
        cmocka_unit_test(another_config_empties_a_cache_and_refuses_the_old_one),
        cmocka_unit_test(a_bad_request_is_refused),
        cmocka_unit_test(every_route_was_reached),
        cmocka_unit_test(sigterm_ends_the_server_cleanly),
    };
    return cmocka_run_group_tests(tests, start, NULL);
}
