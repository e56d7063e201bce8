#include "server/router.h"
#include "tests/support/unit.h"

static const struct route ROUTES[] = {
    {"GET", "/m", .parameters = "limit match"},
    {"GET", "/m/{model}"},
    {"DELETE", "/m/{model}"},
    {"GET", "/m/{model}/tensors"},
    {"GET", "/m/{model}/tensors/{tensor}"},
    {"GET", "/m/{model}/tensors/{tensor}/stats"},
    {"GET", "/jobs/{id}"},
    {"GET", "/hub/{repo}/resolve/{id}/{path}"},
};

static const struct placeholder_rule RULES[] = {
    {"model", "tensors stats"},
    {"repo", "resolve"},
    {"path", ""},
    {"tensor", .may_be_empty = true},
};

static const struct router ROUTER = {ROUTES, COUNT_OF(ROUTES), RULES, COUNT_OF(RULES), "match"};

/* The route's index, its captures and its parameters, joined by bars; or why there are none. */
static const char *resolve(const char *method, const char *url, struct arena *arena)
{
    struct view query = view_of(url), path;
    struct route_match match;
    struct error err;
    view_split(&query, '?', &path);
    if (!router_find(&ROUTER, method, path, &match))
        return "no route";
    if (router_decode(&ROUTER, query, arena, &match, &err) != STATUS_OK)
        return arena_printf(arena, "%s", err.status == STATUS_BAD_REQUEST ? err.message : "");
    const char *text = arena_printf(arena, "%td", match.route - ROUTES);
    for (size_t i = 0; i < match.capture_count; i++)
        text = arena_printf(arena, "%s|%s", text, match.captures[i].text.data);
    for (size_t i = 0; i < match.parameter_count; i++)
        text = arena_printf(arena, "%s|%s:%s", text, match.parameters[i].name,
                            match.parameters[i].value);
    return text;
}

static void urls_resolve_to_routes_names_and_parameters(void **state)
{
    static const char *const CASES[][2] = {
        {"/m", "0"},
        {"/m/", "no route"},
        {"/mx", "no route"},
        {"", "no route"},
        {"/m/org/bert", "1|org/bert"},
        {"/m/org%2fbert", "1|org/bert"},
        {"/m/a+b%20c", "1|a+b c"},
        {"/m/a%252F", "1|a%2F"},
        {"/m/tensors", "1|tensors"},
        {"/m/tensors/tensors", "3|tensors"},
        {"/m/a%2Ftensors", "1|a/tensors"},
        {"/m/a/%74ensors", "1|a/tensors"},
        {"/m/a/tensors2/tensors", "3|a/tensors2"},
        {"/m/a/stats", "no route"},
        {"/m/a/stats/tensors", "no route"},
        {"/m/a/b/tensors/x%2Fy", "4|a/b|x/y"},
        {"/m/a/tensors/x/y", "no route"},
        {"/m/a/tensors/stats", "4|a|stats"},
        {"/m/a/tensors/tensors/stats", "5|a|tensors"},
        {"/m/a/tensors/", "4|a|"},
        {"/m/a/tensors//stats", "5|a|"},
        {"/jobs/7", "6|7"},
        {"/jobs/", "no route"},
        {"/jobs/7/8", "no route"},
        {"/hub/org/name/resolve/main/sub/resolve/f.json", "7|org/name|main|sub/resolve/f.json"},
        {"/m?", "0"},
        {"/m?&limit&", "0|limit:"},
        {"/m?match=a+b%2B%26&%6Cimit=x=y&match=", "0|match:a b+&|limit:x=y|match:"},
    };
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        assert_string_equal(resolve("GET", CASES[i][0], &arena), CASES[i][1]);
        assert_string_equal(resolve("HEAD", CASES[i][0], &arena), CASES[i][1]);
    }
    assert_string_equal(resolve("DELETE", "/m/a", &arena), "2|a");
    assert_string_equal(resolve("PUT", "/m/a", &arena), "no route");
    arena_close(&arena);
}

static void a_bad_url_is_refused_with_the_way_out(void **state)
{
    static const char *const CASES[][2] = {
        {"/m?lim=1", "\"lim\"; this route takes: limit match"},
        {"/m?limit+match=1", "unknown parameter"},
        {"/m?=1", "unknown parameter"},
        {"/m?limit%00=1", "unknown parameter"},
        {"/m/a?limit=1", "takes none"},
        {"/m?limit=1&limit=1", "\"limit\" is repeated"},
        {"/m?limit=1%002", "NUL"},
        {"/m?match=100%", "%25"},
        {"/m/a%2", "%25"},
        {"/m/a%zz", "%25"},
    };
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_contains(resolve("GET", CASES[i][0], &arena), CASES[i][1]);
    arena_close(&arena);
}

static void a_path_lists_its_methods(void **state)
{
    struct arena arena = {0};
    assert_string_equal(router_methods(&ROUTER, view_of("/m/a"), &arena), "GET, HEAD, DELETE");
    assert_string_equal(router_methods(&ROUTER, view_of("/x"), &arena), "");
    arena_close(&arena);
}

static void names_are_escaped_so_that_they_read_back(void **state)
{
    static const char *const CASES[][3] = {
        /* a name; as a model; as a tensor */
        {"org/bert.v1", "org/bert.v1", "org%2Fbert.v1"},
        {"tensors/stats/x", "tensors%2Fstats/x", "tensors%2Fstats%2Fx"},
        {"a b+%?#\xc3\xa9", "a%20b%2B%25%3F%23%C3%A9", "a%20b%2B%25%3F%23%C3%A9"},
        {"..", "%2E%2E", "%2E%2E"},
        {"../a/./b", "..%2Fa%2F.%2Fb", "..%2Fa%2F.%2Fb"},
        {"/a//b/", "%2Fa%2F%2Fb%2F", "%2Fa%2F%2Fb%2F"},
    };
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        const char *name = CASES[i][0];
        struct bytes url = {0};
        bytes_put_text(&url, "/m/");
        router_put_capture(&ROUTER, "model", view_of(name), &url);
        bytes_put_text(&url, "/tensors/");
        router_put_capture(&ROUTER, "tensor", view_of(name), &url);
        bytes_put_char(&url, '\0');
        assert_string_equal(url.data,
                            arena_printf(&arena, "/m/%s/tensors/%s", CASES[i][1], CASES[i][2]));
        assert_string_equal(resolve("GET", url.data, &arena),
                            arena_printf(&arena, "4|%s|%s", name, name));
        bytes_close(&url);
    }
    arena_close(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(urls_resolve_to_routes_names_and_parameters),
        cmocka_unit_test(a_bad_url_is_refused_with_the_way_out),
        cmocka_unit_test(a_path_lists_its_methods),
        cmocka_unit_test(names_are_escaped_so_that_they_read_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
