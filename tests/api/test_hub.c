/* The routes under /hub. */
#include "tests/api/client.h"
#include "tests/api/coverage.h"
#include "tests/api/fixtures.h"

#define ABOUT "/hub/api/models/org/net"

static struct view weights;

static int start(void **state)
{
    weights = safetensors_file(&(struct test_tensor){"w", "U8", "[500]", noise(500, 1)}, 1);
    enter_scratch_folder();
    write_file("data/org/net/model.safetensors", weights);
    write_file("data/org/net/config.json", bytes_of("{}"));
    write_file("data/org/net/tokenizer/vocab.txt", bytes_of("a\nb\n"));
    write_file("data/org/net/.hidden.json", bytes_of("{}"));
    service_start();
    return 0;
}

static void a_repository_is_described_at_each_name_of_its_revision(void **state)
{
    const char *commit = string_at(get(ABOUT).json, "sha");
    assert_int_equal(strspn(commit, "0123456789abcdef"), 40);
    const char *const ends[] = {"", "/revision/main", text_of("/revision/%s", commit)};
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        assert_reply(get(ABOUT "%s", ends[i]), 200,
                     "{'id': 'org/net', 'sha': '%s', 'siblings': ["
                     " {'rfilename': 'config.json', 'size': 2},"
                     " {'rfilename': 'model.safetensors', 'size': %zu},"
                     " {'rfilename': 'tokenizer/vocab.txt', 'size': 4}]}",
                     commit, weights.size);
}

static void a_tree_is_listed_by_folder(void **state)
{
    assert_reply(
        get(ABOUT "/tree/main"), 200,
        "[{'type': 'file', 'path': 'config.json'}, {'type': 'file', 'path': 'model.safetensors'},"
        " {'type': 'directory', 'path': 'tokenizer'}]");
    assert_reply(get(ABOUT "/tree/main/tokenizer"), 200,
                 "[{'path': 'tokenizer/vocab.txt', 'size': 4}]");
    assert_int_equal(json_array_size(get(ABOUT "/tree/main?recursive=true").json), 4);
}

static void files_come_byte_for_byte_with_their_commit(void **state)
{
    const char *const files[] = {"model.safetensors", "config.json", "tokenizer/vocab.txt"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct reply reply = get("/hub/org/net/resolve/main/%s", files[i]);
        assert_body(reply, 200, read_file(text_of("data/org/net/%s", files[i])));
        assert_string_equal(header(reply, "X-Repo-Commit"), string_at(get(ABOUT).json, "sha"));
    }
}

static void refs_paths_and_access_are_told(void **state)
{
    assert_reply(get(ABOUT "/refs"), 200,
                 "{'branches': [{'name': 'main', 'ref': 'refs/heads/main', 'targetCommit': '%s'}],"
                 " 'tags': [], 'converts': []}",
                 string_at(get(ABOUT).json, "sha"));
    assert_code(get(ABOUT "/auth-check"), 200);
    assert_reply(
        request("POST", ABOUT "/paths-info/main",
                .body = bytes_of("paths=tokenizer&paths=absent&paths=config.json")),
        200, "[{'type': 'directory', 'path': 'tokenizer'}, {'path': 'config.json', 'size': 2}]");
    assert_problem(request("POST", ABOUT "/paths-info/main", .body = bytes_of("{}")), 400,
                   "must be a form");
}

static void a_header_says_what_is_missing(void **state)
{
    const char *const cases[][3] = {
        {"/hub/org/absent/resolve/main/config.json", "RepoNotFound", "org/absent"},
        {"/hub/api/models/org/absent", "RepoNotFound", "org/absent"},
        {"/hub/org/net/resolve/v9/config.json", "RevisionNotFound", "v9"},
        {ABOUT "/revision/v9", "RevisionNotFound", "v9"},
        {"/hub/api/models/org/absent/refs", "RepoNotFound", "org/absent"},
        {"/hub/api/models/org/absent/auth-check", "RepoNotFound", "org/absent"},
        {ABOUT "/tree/v9", "RevisionNotFound", "v9"},
        {"/hub/org/net/resolve/main/absent.json", "EntryNotFound", "absent.json"},
        {"/hub/org/net/resolve/main/.hidden.json", "EntryNotFound", ".hidden.json"},
        {ABOUT "/tree/main/absent", "EntryNotFound", "absent"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct reply reply = request("GET", cases[i][0]);
        assert_problem(reply, 404, cases[i][2]);
        assert_string_equal(header(reply, "X-Error-Code"), cases[i][1]);
    }
}

static void every_route_was_reached(void **state)
{
    assert_routes_were_reached(AREA_HUB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_repository_is_described_at_each_name_of_its_revision),
        cmocka_unit_test(a_tree_is_listed_by_folder),
        cmocka_unit_test(files_come_byte_for_byte_with_their_commit),
        cmocka_unit_test(refs_paths_and_access_are_told),
        cmocka_unit_test(a_header_says_what_is_missing),
        cmocka_unit_test(every_route_was_reached),
        cmocka_unit_test(sigterm_ends_the_server_cleanly),
    };
    return cmocka_run_group_tests(tests, start, NULL);
}
