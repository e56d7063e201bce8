/* /v1/ingest and /v1/jobs. The server runs each job under the real mpirun. */
#include "tests/api/client.h"
#include "tests/api/coverage.h"
#include "tests/api/fixtures.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

static struct view model;

static int start(void **state)
{
    model = safetensors_file(&(struct test_tensor){"w", "U8", "[3]", bytes_of("abc")}, 1);
    enter_scratch_folder();
    service_start();
    write_file("data/a.con", con_file(0, 3));
    write_file("outside.con", con_file(0, 3));
    return 0;
}

static bool has_ended(const char *job)
{
    return !json_is_null(json_object_get(assert_code(request("GET", job), 200).json, "ended"));
}

static void two_ranks_ingest_a_folder(void **state)
{
    for (int i = 0; i < 4; i++)
        write_file(text_of("data/runs/%d.con", i), con_file(150 * i, 150));
    write_file("data/runs/other.xyz", xyz_file(0, 70));
    write_file("data/runs/net.safetensors", model);

    struct reply job = ingest("{'paths': ['runs'], 'ranks': 2}");
    assert_reply(job, 200,
                 "{'state': 'done', 'error': null, 'ranks': 2, 'frames': 670,"
                 " 'counts': {'ingested': 6, 'unchanged': 0, 'failed': 0}}");
    assert_true(json_integer_value(json_object_get(job.json, "bytes_exchanged")) > 0);
    for (int i = 0; i < 4; i++)
        assert_body(get("/v1/trajectories/runs/%d/file", i), 200, con_file(150 * i, 150));
    assert_body(get("/v1/trajectories/runs/other/file"), 200, xyz_file(0, 70));
    assert_body(get("/v1/models/runs/net/tensors/w"), 200, bytes_of("abc"));

    assert_reply(ingest("{'paths': ['runs']}"), 200, "{'counts': {'ingested': 0, 'unchanged': 6}}");
}

static void a_bad_file_is_named_and_the_others_are_served(void **state)
{
    write_file("data/mixed/good.xyz", xyz_file(0, 2));
    write_file("data/mixed/wrong.xyz", bytes_of("2\n\nH 0 0 0\nH 0 zero 0\n"));
    struct reply job = ingest("{'paths': ['mixed']}");
    assert_reply(job, 422, "{'state': 'partial', 'counts': {'ingested': 1, 'failed': 1}}");
    assert_json(list_all("/v1/trajectories?match=mixed/*", "name"), "['mixed/good']");

    const char *url = string_at(job.json, "url");
    assert_json(list_all(text_of("%s/files?limit=1", url), "path"),
                "['mixed/wrong.xyz', 'mixed/good.xyz']");
    assert_reply(get("%s/files?status=failed", url), 200,
                 "{'items': [{'path': 'mixed/wrong.xyz', 'line': 4}]}");
    assert_problem(get("%s/files?status=lost", url), 400, "failed");
    assert_reply(get("/v1/jobs?limit=1"), 200, "{'items': [{'url': '%s', 'state': 'partial'}]}",
                 url);
}

static void an_upload_replaces_an_entry_only_when_asked(void **state)
{
    const char *upload = "/v1/ingest?name=up&wait=true";
    assert_reply(request("PUT", upload, .body = con_file(0, 70)), 200,
                 "{'files': [{'name': 'up', 'kind': 'trajectory', 'frames': 70}]}");
    assert_problem(request("POST", upload, .body = con_file(1, 2)), 409, "if_exists=replace");
    assert_body(get("/v1/trajectories/up/file"), 200, con_file(0, 70));

    assert_code(request("POST", text_of("%s&if_exists=replace", upload),
                        {"Transfer-Encoding: chunked"}, .body = con_file(1, 2)),
                200);
    assert_body(get("/v1/trajectories/up/file"), 200, con_file(1, 2));
}

static void a_job_waits_for_the_lock_and_can_be_cancelled(void **state)
{
    const char *jobs[3];
    int lock = open("store/ingest.lock", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(flock(lock, LOCK_EX), 0); /* as another ingest would */
    for (int i = 0; i < 3; i++) {
        struct reply queued =
            request("POST", text_of("/v1/ingest?name=late/%d", i), .body = con_file(0, 70));
        jobs[i] = header(queued, "Location");
        assert_reply(queued, 202, "{'url': '%s'}", jobs[i]);
    }
    assert_reply(request("GET", jobs[0]), 200, "{'state': 'queued'}");
    for (int i = 0; i < 2; i++)
        assert_reply(request("DELETE", jobs[i]), 200, "{'state': 'cancelled'}");
    close(lock);

    for (int i = 0; i < 3; i++) {
        WAIT_UNTIL(has_ended(jobs[i]));
        assert_reply(request("GET", jobs[i]), 200, "{'state': '%s'}", i < 2 ? "cancelled" : "done");
    }
    assert_json(list_all("/v1/trajectories?match=late/*", "name"), "['late/2']");
    assert_problem(request("DELETE", jobs[2]), 409, "already ended");
}

static void an_unknown_job_is_not_found(void **state)
{
    const char *const ids[] = {"999", "x", "99999999999"};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        assert_problem(get("/v1/jobs/%s", ids[i]), 404, "job");
        assert_problem(get("/v1/jobs/%s/files", ids[i]), 404, "job");
        assert_problem(request("DELETE", text_of("/v1/jobs/%s", ids[i])), 404, "job");
    }
}

static void a_bad_request_makes_no_job(void **state)
{
    const char *url = "/v1/ingest";
    struct view text = con_file(0, 70);
    const struct refusal refusals[] = {
        {{"POST", url, .body = bytes_of("")}, 400, "?name="},
        {{"POST", url, .body = text}, 400, "?name="},
        {{"POST", url, .json = "[]"}, 400, "paths"},
        {{"POST", url, .json = "{'paths': []}"}, 400, "paths"},
        {{"POST", url, .json = "{'paths': 'a.con'}"}, 400, "paths"},
        {{"POST", url, .json = "{'paths': [3]}"}, 400, "string"},
        {{"POST", url, .json = "{'paths': ['a.con'], 'rank': 2}"}, 400, "ranks"},
        {{"POST", url, .json = "{'paths': ['a.con'], 'ranks': 0}"}, 400, "ranks"},
        {{"POST", url, .json = "{'paths': ['a.con'], 'ranks': '2'}"}, 400, "ranks"},
        {{"POST", url, .json = "{'paths': ['a.con'], 'ranks': 100000}"}, 400, "at most"},
        {{"POST", url, .json = "{'paths': ['a.con'], 'atomic': 'yes'}"}, 400, "true or false"},
        {{"POST", url, .json = "{'paths': ['a.con'], 'angle_order': 'abc'}"},
         400,
         "gamma_beta_alpha"},
        {{"POST", url, .json = text_of("{'paths': ['%s']}", repeated('x', 5000))}, 404, "no"},
        {{"POST", url, .json = "{'paths': ['../outside.con']}"}, 403, "outside.con"},
        {{"POST", "/v1/ingest?wait=perhaps", .json = "{'paths': ['a.con']}"}, 400, "wait"},
        {{"POST", "/v1/ingest?name=", .body = text}, 400, "name"},
        {{"POST", "/v1/ingest?name=../a", .body = text}, 400, "name"},
        {{"POST", text_of("/v1/ingest?name=%s", repeated('n', 501)), .body = text}, 400, "500"},
        {{"POST", "/v1/ingest?name=a&if_exists=merge", .body = text}, 400, "replace"},
        /* Without Expect, the body is on its way when the refusal comes. */
        {{"POST", "/v1/ingest?name=a", {"Expect:"}, .body = con_file(0, 3000)},
         413,
         "--max-upload"},
    };
    size_t jobs = json_array_size(list_all("/v1/jobs", "id"));
    assert_refused(refusals);
    assert_reply(get("/v1/jobs"), 200, "{'total': %zu}", jobs);
}

static void every_route_was_reached(void **state)
{
    assert_routes_were_reached(AREA_INGEST);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_ranks_ingest_a_folder),
        cmocka_unit_test(a_bad_file_is_named_and_the_others_are_served),
        cmocka_unit_test(an_upload_replaces_an_entry_only_when_asked),
        cmocka_unit_test(a_job_waits_for_the_lock_and_can_be_cancelled),
        cmocka_unit_test(an_unknown_job_is_not_found),
        cmocka_unit_test(a_bad_request_makes_no_job),
        cmocka_unit_test(every_route_was_reached),
        cmocka_unit_test(sigterm_ends_the_server_cleanly),
    };
    return cmocka_run_group_tests(tests, start, NULL);
}
