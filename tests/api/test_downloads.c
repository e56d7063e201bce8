/* Range, resuming and HEAD on each kind of download, and the pool that their buffers come from. */
#include "tests/api/client.h"
#include "tests/api/fixtures.h"

#include <stdlib.h>

#define TENSOR "/v1/models/net/tensors/w"

/* The tensor takes several of the windows that a long reply streams through. */
enum { ROWS = 1500, COLUMNS = 2000 };

static struct download {
    const char *path;
    struct view bytes;
} downloads[7];

static struct view weight;

static struct view model_of(struct view data)
{
    const char *shape = text_of("[%d,%d]", ROWS, COLUMNS);
    return safetensors_file(&(struct test_tensor){"w", "U8", shape, data}, 1);
}

/* weight[::-1, ::-2] */
static struct view reversed_halves(void)
{
    size_t size = weight.size / 2;
    char *data = keep(malloc(size));
    for (size_t i = 0; i < size; i++)
        data[i] = weight.data[weight.size - 1 - 2 * i];
    return (struct view){data, size};
}

/* The layout of the header is the server's choice, but the data must be the file's. */
static struct download checked_safetensors(const char *path)
{
    struct view file = assert_code(request("GET", path), 200).body;
    assert_bytes(tensor_in(file, "w", "U8", text_of("[%d, %d]", ROWS, COLUMNS)), weight);
    return (struct download){path, file};
}

static int start(void **state)
{
    weight = noise((size_t)ROWS * COLUMNS, 1);
    enter_scratch_folder();
    write_file("data/net/model.safetensors", model_of(weight));
    write_file("data/run.con", con_file(0, 500));
    write_file("data/changing/run.con", con_file(600, 3));
    write_file("data/changing/net.safetensors", model_of(weight));
    service_start();
    downloads[0] = (struct download){TENSOR, weight};
    downloads[1] = (struct download){TENSOR "?slice=::-1,::-2", reversed_halves()};
    downloads[2] = checked_safetensors(TENSOR "?format=safetensors");
    downloads[3] = checked_safetensors("/v1/models/net/batch");
    downloads[4] = (struct download){"/hub/net/resolve/main/model.safetensors", model_of(weight)};
    downloads[5] = (struct download){"/v1/trajectories/run/file", con_file(0, 500)};
    downloads[6] = (struct download){"/v1/trajectories/run/frames/70?format=con", con_file(70, 1)};
    return 0;
}

static void assert_range(struct download download, const char *range, size_t first, size_t last)
{
    struct reply reply = request("GET", download.path, {text_of("Range: bytes=%s", range)});
    assert_body(reply, 206, part_of(download.bytes, first, last - first + 1));
    assert_string_equal(header(reply, "Content-Range"),
                        text_of("bytes %zu-%zu/%zu", first, last, download.bytes.size));
}

static void a_range_is_that_part_of_the_download(void **state)
{
    for (size_t i = 0; i < COUNT_OF(downloads); i++) {
        size_t size = downloads[i].bytes.size, third = size / 3;
        assert_range(downloads[i], "0-0", 0, 0);
        assert_range(downloads[i], "3-200", 3, 200);
        assert_range(downloads[i], text_of("%zu-%zu", third, 2 * third), third, 2 * third);
        assert_range(downloads[i], text_of("%zu-", size - 1), size - 1, size - 1);
        assert_range(downloads[i], text_of("%zu-%zu", size - 9, size + 9), size - 9, size - 1);
        assert_range(downloads[i], "-100", size - 100, size - 1);
    }
}

static void a_range_past_the_end_is_refused_with_the_size(void **state)
{
    for (size_t i = 0; i < COUNT_OF(downloads); i++) {
        const char *size = text_of("%zu", downloads[i].bytes.size);
        struct reply reply = request("GET", downloads[i].path, {text_of("Range: bytes=%s-", size)});
        assert_problem(reply, 416, size);
        assert_string_equal(header(reply, "Content-Range"), text_of("bytes */%s", size));
    }
}

static void several_ranges_get_the_whole_download(void **state)
{
    assert_body(request("GET", TENSOR, {"Range: bytes=0-1,5-6"}), 200, weight);
}

static void a_download_that_was_cut_resumes(void **state)
{
    for (size_t i = 0; i < COUNT_OF(downloads); i++) {
        struct view whole = downloads[i].bytes;
        size_t cut = whole.size / 5;
        struct reply begun = request("GET", downloads[i].path, .hang_up_after = cut);
        assert_body(begun, 200, part_of(whole, 0, cut));
        struct reply rest = request(
            "GET", downloads[i].path,
            {text_of("Range: bytes=%zu-", cut), text_of("If-Range: %s", header(begun, "ETag"))});
        assert_body(rest, 206, part_of(whole, cut, whole.size - cut));
    }
}

static void a_download_does_not_resume_into_a_changed_file(void **state)
{
    const struct download changed[] = {
        {"/v1/trajectories/changing/run/file", con_file(700, 4)},
        {"/v1/models/changing/net/tensors/w", noise(weight.size, 2)},
    };
    const char *const tags[] = {header(request("HEAD", changed[0].path), "ETag"),
                                header(request("HEAD", changed[1].path), "ETag")};
    const char *version = header(request("HEAD", changed[0].path), "Slabd-Version");
    const char *hash = string_at(get("/v1/trajectories/changing/run/frames/0").json, "hash");
    write_file("data/changing/run.con", changed[0].bytes);
    write_file("data/changing/net.safetensors", model_of(changed[1].bytes));
    assert_reply(ingest("{'paths': ['changing']}"), 200, "{'counts': {'ingested': 2}}");
    for (size_t i = 0; i < COUNT_OF(changed); i++) {
        assert_string_not_equal(tags[i], "");
        struct reply reply = request("GET", changed[i].path,
                                     {"Range: bytes=100-", text_of("If-Range: %s", tags[i])});
        assert_body(reply, 200, changed[i].bytes);
    }
    assert_problem(get("%s?version=%s", changed[0].path, version), 409, "version");
    assert_problem(get("/v1/frames/%s", hash), 404, "hash");
}

static void a_download_that_the_client_has_is_not_sent_again(void **state)
{
    for (size_t i = 0; i < COUNT_OF(downloads); i++) {
        const char *path = downloads[i].path, *tag = header(request("HEAD", path), "ETag");
        assert_body(request("GET", path, {text_of("If-None-Match: %s", tag)}), 304, bytes_of(""));
        assert_body(request("GET", path, {"If-None-Match: \"other\""}), 200, downloads[i].bytes);
    }
}

static void head_has_the_headers_of_get(void **state)
{
    const char *const names[] = {"Tensor-Dtype", "Tensor-Shape", "ETag", "Slabd-Version",
                                 "Content-Type"};
    struct reply head = assert_code(request("HEAD", TENSOR "?slice=5:,::2"), 200);
    struct reply whole = assert_code(get(TENSOR "?slice=5:,::2"), 200);
    assert_string_equal(header(head, "Content-Length"), text_of("%d", (ROWS - 5) * COLUMNS / 2));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_string_not_equal(header(whole, names[i]), "");
        assert_string_equal(header(head, names[i]), header(whole, names[i]));
    }
}

/* A buffer may go back a moment after the client has the last byte. */
static void read_and_wait_for_the_pool(const char *path)
{
    assert_code(request("GET", path), 200);
    WAIT_UNTIL(metric("slabd_pool_used_bytes") == 0);
}

static void buffers_are_used_again(void **state)
{
    const char *const paths[] = {"/", TENSOR "?rows=3", TENSOR "?slice=::-1,::-2",
                                 "/v1/trajectories/run/frames/9"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        read_and_wait_for_the_pool(paths[i]);
        double hits = metric("slabd_pool_hits_total"), misses = metric("slabd_pool_misses_total");
        for (int n = 0; n < 10; n++)
            read_and_wait_for_the_pool(paths[i]);
        assert_true(metric("slabd_pool_hits_total") >= hits + 10);
        assert_true(misses > 0 && metric("slabd_pool_misses_total") == misses);
    }
    assert_true(metric("slabd_pool_drops_total") == 0);
    assert_true(metric("slabd_pool_idle_bytes") > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_range_is_that_part_of_the_download),
        cmocka_unit_test(a_range_past_the_end_is_refused_with_the_size),
        cmocka_unit_test(several_ranges_get_the_whole_download),
        cmocka_unit_test(a_download_that_was_cut_resumes),
        cmocka_unit_test(a_download_does_not_resume_into_a_changed_file),
        cmocka_unit_test(a_download_that_the_client_has_is_not_sent_again),
        cmocka_unit_test(head_has_the_headers_of_get),
        cmocka_unit_test(buffers_are_used_again),
        cmocka_unit_test(sigterm_ends_the_server_cleanly),
    };
    return cmocka_run_group_tests(tests, start, NULL);
}
