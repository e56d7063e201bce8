/* The routes under /v1/models. */
#include "tests/api/client.h"
#include "tests/api/coverage.h"
#include "tests/api/fixtures.h"

#define NET "/v1/models/org/net"
#define MATRIX NET "/tensors/layer.weight"
#define FLOATS(...)                                                                                \
    ((struct view){(const char *)(float[]){__VA_ARGS__}, sizeof(float[]){__VA_ARGS__}})

static float matrix[10][8]; /* counts up from 0 */
static const struct view WEIGHT = {(const char *)matrix, sizeof matrix};
static struct view net_file, blob;

static struct view model_with_bias(struct view bias)
{
    const struct test_tensor tensors[] = {
        {"layer.weight", "F32", "[10,8]", WEIGHT},
        {"layer.bias", "F32", "[4]", bias},
        {"ids", "U8", "[3]", bytes_of("abc")},
    };
    return safetensors_file(tensors, COUNT_OF(tensors));
}

static int start(void **state)
{
    for (int row = 0; row < 10; row++)
        for (int column = 0; column < 8; column++)
            matrix[row][column] = (float)(8 * row + column);
    net_file = model_with_bias(FLOATS(-1, 1, -1, 1));
    blob = noise(100, 1);
    enter_scratch_folder();
    write_file("data/org/net/model.safetensors", net_file);
    write_file("data/tuned.safetensors", model_with_bias(FLOATS(-1, 1, -1, 2)));
    write_file("data/blob.bin", blob);
    write_file("outside.bin", blob);
    service_start();
    return 0;
}

static void models_are_listed_in_pages_and_by_pattern(void **state)
{
    assert_json(list_all("/v1/models?limit=1", "name"), "['org/net', 'tuned']");
    assert_json(list_all("/v1/models?match=t*", "url"), "['/v1/models/tuned']");
}

static void a_model_is_described_as_its_file_is(void **state)
{
    assert_reply(get(NET), 200,
                 "{'name': 'org/net', 'tensors': 3, 'bytes': 339, 'metadata': {'format': 'pt'},"
                 " 'parameters': {'F32': 84, 'U8': 3},"
                 " 'files': [{'path': 'org/net/model.safetensors', 'bytes': %zu}]}",
                 net_file.size);
    assert_reply(get("/v1/models/org%%2Fnet"), 200, "{'name': 'org/net'}");
}

static void tensors_are_listed_with_their_places_in_the_file(void **state)
{
    assert_json(list_all(NET "/tensors?limit=2", "name"), "['ids', 'layer.bias', 'layer.weight']");
    assert_reply(get(NET "/tensors?match=ids"), 200,
                 "{'items': [{'dtype': 'U8', 'shape': [3], 'file': 0, 'start': %zu, 'end': %zu}]}",
                 net_file.size - 3, net_file.size);
    assert_reply(get(NET "/tensors?under="), 200,
                 "{'items': [{'name': 'ids'}, {'prefix': 'layer.', 'tensors': 2, 'bytes': 336}]}");
}

static void a_selection_gives_its_elements_and_its_shape(void **state)
{
    const struct {
        const char *query, *dtype, *shape;
        struct view data;
    } cases[] = {
        {"format=raw", "F32", "10,8", WEIGHT},
        {"slice=2:4,::4", "F32", "2,2", FLOATS(16, 20, 24, 28)},
        {"slice=-1,-1", "F32", "scalar", FLOATS(79)},
        {"rows=7,0,7&slice=:,1", "F32", "3", FLOATS(57, 1, 57)},
        {"part=1/2", "F32", "5,8", part_of(WEIGHT, 160, 160)},
        {"part=3/4&axis=1&slice=0", "F32", "2", FLOATS(6, 7)},
        {"slice=1,1&dtype=F64", "F64", "scalar", {(const char *)&(double){9}, sizeof(double)}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct reply reply = get(MATRIX "?%s", cases[i].query);
        assert_body(reply, 200, cases[i].data);
        assert_string_equal(header(reply, "Tensor-Dtype"), cases[i].dtype);
        assert_string_equal(header(reply, "Tensor-Shape"), cases[i].shape);
    }
}

static void a_tensor_comes_in_each_format(void **state)
{
    assert_reply(get(MATRIX "?slice=:2,:2&format=json"), 200,
                 "{'dtype': 'F32', 'shape': [2, 2], 'data': [[0, 1], [8, 9]]}");
    struct view file = assert_code(get(MATRIX "?format=safetensors"), 200).body;
    assert_bytes(tensor_in(file, "layer.weight", "F32", "[10, 8]"), WEIGHT);
    file = assert_code(get(MATRIX "?format=npy"), 200).body;
    assert_true(file.size > WEIGHT.size);
    assert_memory_equal(file.data, "\x93NUMPY", 6);
    assert_bytes(part_of(file, file.size - WEIGHT.size, WEIGHT.size), WEIGHT);
}

static void a_bad_selection_is_refused_with_its_cause(void **state)
{
    const char *too_many_axes = "slice=";
    for (int i = 0; i < 63; i++)
        too_many_axes = text_of("%sNone,", too_many_axes);
    const char *const cases[][2] = {
        {"slice=10", "index 10 is out of range for axis 0, whose size is 10"},
        {"slice=...,-9", "index -9 is out of range for axis 1, whose size is 8"},
        {text_of("slice=1%s", repeated('0', 30)), "out of range"},
        {"slice=1,2,3", "too many indices"},
        {"slice=...,...", "only once"},
        {"slice=::0", "must not be 0"},
        {"slice=1:2:3:4", "not a slice"},
        {"slice=1.5:", "not a slice"},
        {"slice=--1:", "not a slice"},
        {"slice=a", "not an index"},
        {"slice=,1", "not an index"},
        {too_many_axes, "more than 64 axes"},
        {"rows=10", "out of range"},
        {"part=0/3", "uneven"},
        {"format=csv", "raw"},
        {"slise=1", "slise"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_problem(get(MATRIX "?%s", cases[i][0]), 400, cases[i][1]);
}

static void statistics_are_those_of_the_values(void **state)
{
    const char *figures = "'count': 4, 'nan': 0, 'inf': 0, 'zeros': 0, 'min': -1, 'max': 1,"
                          "'mean': 0, 'std': 1, 'l2': 2";
    assert_reply(get(NET "/tensors/layer.bias/stats"), 200, "{%s}", figures);
    assert_reply(get(NET "/stats?match=*.bias"), 200, "{'items': [{'name': 'layer.bias', %s}]}",
                 figures);
    assert_reply(get(MATRIX "/stats?rows=0"), 200,
                 "{'count': 8, 'zeros': 1, 'max': 7, 'mean': 3.5}");
    assert_problem(get(MATRIX "/stats?rows=10"), 400, "out of range");
}

static void a_diff_finds_the_tensor_that_changed(void **state)
{
    assert_reply(get(NET "/diff?with=tuned"), 200,
                 "{'items': [{'name': 'ids', 'status': 'same'},"
                 " {'name': 'layer.bias', 'status': 'changed', 'max_abs': 1, 'rel_l2': 0.5},"
                 " {'name': 'layer.weight', 'status': 'same'}]}");
    assert_problem(get(NET "/diff"), 400, "with");
}

static void a_batch_is_one_safetensors_file(void **state)
{
    struct view file = assert_code(get(NET "/batch?match=layer.*"), 200).body;
    assert_bytes(tensor_in(file, "layer.weight", "F32", "[10, 8]"), WEIGHT);
    assert_bytes(tensor_in(file, "layer.bias", "F32", "[4]"), FLOATS(-1, 1, -1, 1));
    assert_null(memmem(file.data, file.size, "\"ids\"", 5));

    const char *entries = "{'tensors': [{'name': 'layer.weight', 'rows': [7, 2], 'slice': ':,0',"
                          " 'as': 'picked'}, {'match': 'i*'}]}";
    file = assert_code(request("POST", NET "/batch", .json = entries), 200).body;
    assert_bytes(tensor_in(file, "picked", "F32", "[2]"), FLOATS(56, 16));
    assert_bytes(tensor_in(file, "ids", "U8", "[3]"), bytes_of("abc"));
}

static void a_bad_batch_is_refused(void **state)
{
    const struct refusal refusals[] = {
        {{"GET", NET "/batch?match=absent*"}, 404, "absent*"},
        {{"POST", NET "/batch", .json = "{'tensors': [{'name': 'absent'}]}"}, 404, "absent"},
        {{"POST", NET "/batch", .json = "{'tensors': [{'name': 'ids'}, {'name': 'ids'}]}"},
         400,
         "ids"},
        {{"POST", NET "/batch", .json = "{'tensors': []}"}, 400, "tensors"},
        {{"POST", NET "/batch", .json = "{'tensors': ["}, 400, "JSON"},
    };
    assert_refused(refusals);
}

static void version_pins_every_read(void **state)
{
    const char *const paths[] = {NET,          NET "/tensors", MATRIX, MATRIX "/stats",
                                 NET "/stats", NET "/batch"};
    const char *version = string_at(get(NET).json, "version");
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct reply reply = assert_code(get("%s?version=%s", paths[i], version), 200);
        assert_string_equal(header(reply, "Slabd-Version"), version);
        assert_problem(get("%s?version=%s", paths[i], repeated('0', 32)), 409, version);
    }
}

static void unknown_names_are_not_found(void **state)
{
    const char *const routes[] = {"",       "/tensors", "/tensors/ids",    "/tensors/ids/stats",
                                  "/stats", "/batch",   "/diff?with=tuned"};
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        assert_problem(get("/v1/models/absent%s", routes[i]), 404, "\"absent\"");
    const struct refusal refusals[] = {
        {{"GET", NET "/tensors/absent"}, 404, "\"absent\""},
        {{"GET", NET "/diff?with=absent"}, 404, "\"absent\""},
        {{"GET", text_of(NET "/tensors/%s", repeated('x', 2000))}, 404, "xxx"},
        {{"GET", text_of("/v1/models/%s/tensors/ids", repeated('m', 2000))}, 404, "mmm"},
        {{"DELETE", NET "%00x"}, 404, "org/net"},
    };
    assert_refused(refusals);
}

static struct reply put_region(const char *model, const char *path, int offset)
{
    return request("PUT", model,
                   .json = text_of("{'tensors': [{'name': 't', 'path': '%s', 'offset': %d,"
                                   " 'dtype': 'U16', 'shape': [5, 4]}]}",
                                   path, offset));
}

static void a_raw_region_is_served_until_its_model_is_deleted(void **state)
{
    struct reply made = put_region("/v1/models/raw", "blob.bin", 60);
    assert_reply(made, 201, "{'name': 'raw', 'tensors': 1, 'bytes': 40}");
    assert_string_equal(header(made, "Location"), "/v1/models/raw");
    assert_body(get("/v1/models/raw/tensors/t"), 200, part_of(blob, 60, 40));

    assert_code(request("DELETE", "/v1/models/raw"), 204);
    assert_problem(get("/v1/models/raw/tensors/t"), 404, "raw");
    assert_problem(request("DELETE", "/v1/models/raw"), 404, "raw");
    assert_bytes(read_file("data/blob.bin"), blob);
}

static void a_bad_region_makes_no_model(void **state)
{
    assert_problem(put_region("/v1/models/bad", "blob.bin", 61), 400, "100");
    assert_problem(put_region("/v1/models/bad", "absent.bin", 0), 404, "absent.bin");
    assert_problem(put_region("/v1/models/bad", "../outside.bin", 0), 403, "outside.bin");
    assert_problem(put_region(NET, "blob.bin", 0), 409, "org/net");
    assert_json(list_all("/v1/models", "tensors"), "[3, 3]");
}

static void a_file_that_changed_is_a_conflict(void **state)
{
    write_file("data/shrinks.bin", blob);
    assert_code(put_region("/v1/models/shrinks", "shrinks.bin", 0), 201);
    write_file("data/shrinks.bin", noise(50, 2));
    assert_problem(get("/v1/models/shrinks/tensors/t"), 409, "shrinks.bin");
    assert_code(request("DELETE", "/v1/models/shrinks"), 204);
}

static void every_route_was_reached(void **state)
{
    assert_routes_were_reached(AREA_MODELS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(models_are_listed_in_pages_and_by_pattern),
        cmocka_unit_test(a_model_is_described_as_its_file_is),
        cmocka_unit_test(tensors_are_listed_with_their_places_in_the_file),
        cmocka_unit_test(a_selection_gives_its_elements_and_its_shape),
        cmocka_unit_test(a_tensor_comes_in_each_format),
        cmocka_unit_test(a_bad_selection_is_refused_with_its_cause),
        cmocka_unit_test(statistics_are_those_of_the_values),
        cmocka_unit_test(a_diff_finds_the_tensor_that_changed),
        cmocka_unit_test(a_batch_is_one_safetensors_file),
        cmocka_unit_test(a_bad_batch_is_refused),
        cmocka_unit_test(version_pins_every_read),
        cmocka_unit_test(unknown_names_are_not_found),
        cmocka_unit_test(a_raw_region_is_served_until_its_model_is_deleted),
        cmocka_unit_test(a_bad_region_makes_no_model),
        cmocka_unit_test(a_file_that_changed_is_a_conflict),
        cmocka_unit_test(every_route_was_reached),
        cmocka_unit_test(sigterm_ends_the_server_cleanly),
    };
    return cmocka_run_group_tests(tests, start, NULL);
}
