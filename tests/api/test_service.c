/* The routes that describe the service, and what all routes have in common. */
#include "tests/api/client.h"
#include "tests/api/coverage.h"

static int start(void **state)
{
    enter_scratch_folder();
    service_start();
    return 0;
}

static void every_link_of_the_index_answers_get_and_head(void **state)
{
    struct reply index = get("/");
    assert_reply(index, 200, "{'name': 'slabd', 'version': '%s'}", SLABD_VERSION);
    assert_json(index.json, "{'links': {'openapi': '/openapi.yaml', 'healthz': '/healthz',"
                            "'readyz': '/readyz', 'metrics': '/metrics'}}");
    const char *name;
    json_t *link;
    json_object_foreach(json_object_get(index.json, "links"), name, link)
    {
        struct reply head = assert_code(request("HEAD", json_string_value(link)), 200);
        struct reply whole = assert_code(request("GET", json_string_value(link)), 200);
        assert_string_not_equal(header(whole, "Content-Type"), "");
        assert_string_equal(header(head, "Content-Type"), header(whole, "Content-Type"));
    }
}

static void probes_say_that_all_is_well(void **state)
{
    assert_reply(get("/healthz"), 200, "{'status': 'ok'}");
    assert_reply(get("/readyz"), 200, "{'status': 'ready'}");
    assert_true(metric("slabd_ready") == 1);
}

static void the_description_comes_as_yaml_and_as_json(void **state)
{
    assert_body(get("/openapi.yaml"), 200, read_file(SOURCE_DIR "/openapi.yaml"));
    assert_reply(get("/openapi.json"), 200,
                 "{'info': {'title': 'slabd'}, 'paths': {'/healthz': {'get': {'security': []}}}}");
}

static void a_browser_gets_the_explorer(void **state)
{
    struct reply page = assert_code(request("GET", "/", {"Accept: text/html"}), 200);
    assert_contains(header(page, "Content-Type"), "text/html");
    assert_contains(page.body.data, "main.js");

    struct reply script = assert_code(get("/ui/main.js"), 200);
    assert_contains(header(script, "Content-Type"), "text/javascript");
    const char *unless_same = text_of("If-None-Match: %s", header(script, "ETag"));
    assert_code(request("GET", "/ui/main.js", {unless_same}), 304);
}

static void a_request_that_fits_no_route_is_refused(void **state)
{
    const struct refusal refusals[] = {
        {{"GET", "/v2/models"}, 404, "/v2/models"},
        {{"GET", "/ui/absent.js"}, 404, "absent.js"},
        {{"DELETE", "/healthz"}, 405, "GET"},
        {{"GET", "/v1/models?limt=1"}, 400, "limt"},
        {{"GET", "/v1/models?limit=1&limit=2"}, 400, "limit"},
        {{"GET", "/v1/models?limit=100001"}, 400, "limit"},
    };
    assert_refused(refusals);
    assert_contains(header(request("DELETE", "/healthz"), "Allow"), "GET");
}

static void an_empty_store_has_empty_lists(void **state)
{
    const char *const lists[] = {"models", "trajectories", "frames", "caches", "jobs"};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        assert_reply(get("/v1/%s", lists[i]), 200, "{'items': [], 'total': 0, 'next': null}");
}

static void every_route_was_reached(void **state)
{
    assert_routes_were_reached(AREA_SERVICE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_link_of_the_index_answers_get_and_head),
        cmocka_unit_test(probes_say_that_all_is_well),
        cmocka_unit_test(the_description_comes_as_yaml_and_as_json),
        cmocka_unit_test(a_browser_gets_the_explorer),
        cmocka_unit_test(a_request_that_fits_no_route_is_refused),
        cmocka_unit_test(an_empty_store_has_empty_lists),
        cmocka_unit_test(every_route_was_reached),
        cmocka_unit_test(sigterm_ends_the_server_cleanly),
    };
    return cmocka_run_group_tests(tests, start, NULL);
}
