/* The routes under /v1/trajectories and /v1/frames. */
#include "tests/api/client.h"
#include "tests/api/coverage.h"
#include "tests/api/fixtures.h"

#include <inttypes.h>
#include <xxhash.h>

#define LONG "/v1/trajectories/runs/long"

/* The number of each file's first frame. */
enum { LONG_FIRST = 0, SHORT_FIRST = 300, TWIN_FIRST = 400 };

static int start(void **state)
{
    enter_scratch_folder();
    write_file("data/runs/long.con", con_file(LONG_FIRST, 200));
    write_file("data/short.xyz", xyz_file(SHORT_FIRST, 3));
    service_start();
    return 0;
}

static const char *hash_of(struct view text)
{
    XXH128_hash_t hash = XXH3_128bits(text.data, text.size);
    return text_of("%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
}

static const char *vectors_json(double vectors[3][3])
{
    const char *rows[3];
    for (int i = 0; i < 3; i++)
        rows[i] = text_of("[%f, %f, %f]", vectors[i][0], vectors[i][1], vectors[i][2]);
    return text_of("[%s, %s, %s]", rows[0], rows[1], rows[2]);
}

static void assert_is_frame(struct reply reply, int number)
{
    struct test_frame frame = test_frame(number);
    assert_reply(reply, 200,
                 "{'natoms': 3, 'symbols': ['Cu', 'Cu', 'H'], 'numbers': [29, 29, 1],"
                 " 'energy': %f, 'positions': %s, 'forces': %s}",
                 frame.energy, vectors_json(frame.positions), vectors_json(frame.forces));
}

static void assert_is_batch(struct reply reply, const int numbers[3])
{
    double energies[3], positions[3][3][3];
    for (int i = 0; i < 3; i++) {
        struct test_frame frame = test_frame(numbers[i]);
        energies[i] = frame.energy;
        memcpy(positions[i], frame.positions, sizeof frame.positions);
    }
    struct view file = assert_code(reply, 200).body;
    assert_bytes(tensor_in(file, "energy", "F64", "[3]"),
                 ((struct view){(char *)energies, sizeof energies}));
    assert_bytes(tensor_in(file, "positions", "F64", "[9, 3]"),
                 ((struct view){(char *)positions, sizeof positions}));
}

static void trajectories_are_listed_and_described(void **state)
{
    assert_json(list_all("/v1/trajectories?limit=1", "name"), "['runs/long', 'short']");
    assert_json(list_all("/v1/trajectories?match=s*", "format"), "['extxyz']");
    assert_reply(get(LONG), 200,
                 "{'name': 'runs/long', 'format': 'con', 'frames': 200, 'bytes': %zu,"
                 " 'source': 'runs/long.con', 'missing': false, 'warnings': []}",
                 read_file("data/runs/long.con").size);
}

static void a_file_comes_back_byte_for_byte(void **state)
{
    assert_body(get(LONG "/file"), 200, read_file("data/runs/long.con"));
    assert_body(get("/v1/trajectories/short/file"), 200, read_file("data/short.xyz"));
}

static void a_frame_is_found_by_its_place_and_by_its_hash(void **state)
{
    const int places[] = {0, 63, 64, 199, -1, -200};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        int number = (places[i] + 200) % 200;
        const char *hash = hash_of(con_file(number, 1));
        struct reply reply = get(LONG "/frames/%d", places[i]);
        assert_is_frame(reply, number);
        assert_json(reply.json, "{'trajectory': 'runs/long', 'frame': %d, 'hash': '%s'}", number,
                    hash);
        assert_is_frame(get("/v1/frames/%s", hash), number);
    }
    assert_is_frame(get("/v1/trajectories/short/frames/1"), SHORT_FIRST + 1);
}

static void the_format_comes_from_the_query_or_else_from_accept(void **state)
{
    const char *const cases[][3] = {
        {"*/*", "", "application/json"},
        {"chemical/x-con", "", "chemical/x-con"},
        {"application/json;q=0.5, chemical/x-con", "", "chemical/x-con"},
        {"chemical/x-con", "?format=json", "application/json"},
        {"application/json", "?format=con", "chemical/x-con"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct reply reply = request("GET", text_of(LONG "/frames/7%s", cases[i][1]),
                                     {text_of("Accept: %s", cases[i][0])});
        assert_string_equal(header(reply, "Content-Type"), cases[i][2]);
        if (reply.json)
            assert_is_frame(reply, 7);
        else
            assert_body(reply, 200, con_file(7, 1));
    }
}

static void frames_are_selected_sorted_and_paged(void **state)
{
    assert_reply(get("/v1/frames?limit=0"), 200, "{'total': 203, 'items': []}");
    const char *lowest =
        text_of("/v1/frames?where=energy%%3C%f&sort=energy&limit=2", test_frame(197).energy);
    assert_json(list_all(lowest, "frame"), "[2, 1, 0, 199, 198]");
    assert_json(list_all(LONG "/frames?slice=10:200:60&limit=3", "frame"), "[10, 70, 130, 190]");
    assert_json(list_all("/v1/frames?where=Cu%3E2", "frame"), "[]");
}

static void a_selection_comes_as_text_or_as_arrays(void **state)
{
    assert_body(get(LONG "/frames?slice=60:70&format=con"), 200, con_file(60, 10));
    struct reply page = get(LONG "/frames?slice=63:&limit=3&format=safetensors");
    assert_is_batch(page, (int[]){63, 64, 65});
    assert_string_equal(header(page, "Total-Count"), "137");
    assert_contains(header(page, "Link"), "rel=\"next\"");
}

static void a_batch_keeps_its_order_and_its_repeats(void **state)
{
    const char *frames = text_of("{'frames': ['%s', {'trajectory': 'short', 'frame': -1},"
                                 " {'trajectory': 'runs/long', 'frame': 150}]}",
                                 hash_of(con_file(150, 1)));
    assert_is_batch(request("POST", "/v1/frames/batch", .json = frames),
                    (int[]){150, SHORT_FIRST + 2, 150});
}

static void a_read_has_a_head_and_a_version(void **state)
{
    const char *version = string_at(get(LONG).json, "version");
    const char *const paths[] = {LONG, LONG "/file", LONG "/frames/3",
                                 text_of("/v1/frames/%s?format=con", hash_of(con_file(3, 1)))};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        const char *pin = text_of("%s%cversion=", paths[i], strchr(paths[i], '?') ? '&' : '?');
        struct reply head = assert_code(request("HEAD", paths[i]), 200);
        struct reply whole = assert_code(get("%s%s", pin, version), 200);
        assert_string_equal(header(head, "Slabd-Version"), version);
        assert_string_equal(header(head, "Content-Length"), text_of("%zu", whole.body.size));
        assert_problem(get("%s%s", pin, repeated('0', 32)), 409, version);
    }
}

static void a_bad_request_says_what_to_change(void **state)
{
    const char *batch = "/v1/frames/batch";
    const struct refusal refusals[] = {
        {{"GET", "/v1/trajectories/absent"}, 404, "absent"},
        {{"GET", "/v1/trajectories/absent/frames"}, 404, "absent"},
        {{"GET", "/v1/trajectories/runs/file"}, 404, "\"runs\""},
        {{"GET", LONG "%00/frames/0"}, 404, "runs/long"},
        {{"GET", text_of("/v1/trajectories/%s/file", repeated('x', 600))}, 404, "xxx"},
        {{"GET", LONG "/frames/200"}, 404, "199"},
        {{"GET", LONG "/frames/-201"}, 404, "-200"},
        {{"GET", LONG "/frames/-9223372036854775808"}, 404, "199"},
        {{"GET", text_of(LONG "/frames/%s", repeated('9', 30))}, 404, "199"},
        {{"GET", LONG "/frames/last"}, 400, "-1"},
        {{"GET", LONG "/frames/1.5"}, 400, "whole number"},
        {{"GET", LONG "/frames/-"}, 400, "whole number"},
        {{"GET", LONG "/frames/1%00"}, 400, "whole number"},
        {{"GET", LONG "/frames/0?format=pdb"}, 400, "con"},
        {{"GET", LONG "/frames/0?fromat=con"}, 400, "fromat"},
        {{"GET", LONG "/frames?slice=::0"}, 400, "must not be 0"},
        {{"GET", LONG "/file?format=con"}, 400, "format"},
        {{"GET", text_of("/v1/frames/%s", repeated('0', 32))}, 404, "hash"},
        {{"GET", text_of("/v1/frames/%.16s%s", hash_of(con_file(0, 1)), repeated('0', 16))},
         404,
         "hash"},
        {{"GET", "/v1/frames/abc"}, 400, "32 hex digits"},
        {{"GET", "/v1/frames?where=enrgy%3C0"}, 400, "enrgy"},
        {{"GET", "/v1/frames?sort=energy&shuffle=1"}, 400, "shuffle"},
        {{"GET", "/v1/trajectories?limit=many"}, 400, "limit"},
        {{"POST", batch, .json = "{}"}, 400, "frames"},
        {{"POST", batch, .json = "{'frames': [{'trajectory': 'absent', 'frame': 0}]}"},
         404,
         "absent"},
        {{"POST", batch, .json = "{'frames': [{'trajectory': 'short', 'frame': 3}]}"},
         404,
         "short"},
    };
    assert_refused(refusals);
}

static void a_dataset_is_made_read_and_deleted(void **state)
{
    const char *url = "/v1/datasets/paper/v1";
    const char *body = "{'where': ['trajectory=runs/*', 'frame<3'], 'sort': '-frame'}";
    struct reply made = request("PUT", url, .json = body);
    assert_reply(made, 201, "{'name': 'paper/v1', 'frames': 3, 'atoms': 9, 'selection': %s}", body);
    assert_string_equal(header(made, "Location"), url);
    assert_reply(get("%s", url), 200, "{'digest': '%s'}", string_at(made.json, "digest"));
    assert_json(list_all("/v1/datasets", "url"), "['%s']", url);
    assert_json(list_all(text_of("%s/frames?limit=2", url), "frame"), "[2, 1, 0]");
    assert_is_frame(get("%s/frames/0", url), LONG_FIRST + 2);
    assert_is_batch(request("POST", "/v1/frames/batch",
                            .json = "{'dataset': 'paper/v1', 'frames': [-1, 0, 0]}"),
                    (int[]){LONG_FIRST, LONG_FIRST + 2, LONG_FIRST + 2});
    assert_code(request("DELETE", url), 204);
    assert_problem(get("%s", url), 404, "no dataset is named");
}

static void statistics_cover_the_store_a_trajectory_or_a_dataset(void **state)
{
    const char *three = "{'frames': 3, 'atoms': 9}";
    assert_reply(get("/v1/frames/stats?where=trajectory~runs/*,frame%%3C3"), 200, "%s", three);
    assert_reply(get("/v1/trajectories/runs/long/frames/stats?slice=:3"), 200, "%s", three);
    assert_code(request("PUT", "/v1/datasets/few", .json = "{'limit': 3}"), 201);
    assert_reply(get("/v1/datasets/few/frames/stats?by=frame"), 200, "%s", three);
    assert_code(request("DELETE", "/v1/datasets/few"), 204);
}

static void delete_leaves_the_file_and_other_copies(void **state)
{
    struct view text = con_file(TWIN_FIRST, 200);
    const char *by_hash = text_of("/v1/frames/%s", hash_of(con_file(TWIN_FIRST + 70, 1)));
    write_file("data/twins/a.con", text);
    write_file("data/twins/b.con", text);
    assert_code(ingest("{'paths': ['twins']}"), 200);

    assert_problem(request("DELETE", "/v1/trajectories/twins/a?version=stale"), 409, "version");
    assert_reply(request("GET", by_hash), 200, "{'trajectory': 'twins/a'}");
    assert_code(request("DELETE", "/v1/trajectories/twins/a"), 204);
    assert_problem(request("DELETE", "/v1/trajectories/twins/a"), 404, "twins/a");
    assert_reply(request("GET", by_hash), 200, "{'trajectory': 'twins/b'}");
    assert_body(get("/v1/trajectories/twins/b/file"), 200, text);
    assert_bytes(read_file("data/twins/a.con"), text);

    assert_code(request("DELETE", "/v1/trajectories/twins/b"), 204);
    assert_problem(request("GET", by_hash), 404, "hash");
    assert_json(list_all("/v1/trajectories", "name"), "['runs/long', 'short']");
}

/* After the tests that read them. */
static void deleting_the_last_trajectory_empties_the_list(void **state)
{
    assert_code(request("DELETE", LONG), 204);
    assert_code(request("DELETE", "/v1/trajectories/short"), 204);
    assert_json(list_all("/v1/trajectories", "name"), "[]");
}

static void every_route_was_reached(void **state)
{
    assert_routes_were_reached(AREA_FRAMES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trajectories_are_listed_and_described),
        cmocka_unit_test(a_file_comes_back_byte_for_byte),
        cmocka_unit_test(a_frame_is_found_by_its_place_and_by_its_hash),
        cmocka_unit_test(the_format_comes_from_the_query_or_else_from_accept),
        cmocka_unit_test(frames_are_selected_sorted_and_paged),
        cmocka_unit_test(a_selection_comes_as_text_or_as_arrays),
        cmocka_unit_test(a_batch_keeps_its_order_and_its_repeats),
        cmocka_unit_test(a_read_has_a_head_and_a_version),
        cmocka_unit_test(a_bad_request_says_what_to_change),
        cmocka_unit_test(a_dataset_is_made_read_and_deleted),
        cmocka_unit_test(statistics_cover_the_store_a_trajectory_or_a_dataset),
        cmocka_unit_test(delete_leaves_the_file_and_other_copies),
        cmocka_unit_test(deleting_the_last_trajectory_empties_the_list),
        cmocka_unit_test(every_route_was_reached),
        cmocka_unit_test(sigterm_ends_the_server_cleanly),
    };
    return cmocka_run_group_tests(tests, start, NULL);
}
