"""Uploads, and the life of a job."""

import gzip

import pytest

from tests.support.con import con_text
from tests.support.ingest import fill, names, store_locked, tiny_model, wait_for_job
from tests.support.server import Server, wait_until

TEXT = con_text(frames=70)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    fill(folder, {"data/a.con": TEXT})
    with Server(folder / "data", folder / "store", "--no-scan", "--max-upload", "1M") as server:
        yield server


def uploaded_files(server):
    return list((server.store / "uploads").iterdir())


def test_an_upload_to_a_name_in_use_must_be_identical_or_replace(server):
    assert server.upload("up/one", TEXT)["files"][0]["name"] == "up/one"
    assert server.upload("up/one", gzip.compress(TEXT))["counts"]["unchanged"] == 1
    for other in (con_text(frames=70, seed=1), con_text(frames=71), TEXT + b"\n"):
        reply = server.request("PUT", "/v1/ingest", other, name="up/one")
        assert "if_exists=replace" in reply.problem(409)
    assert server.read("/v1/trajectories/up/one/file") == TEXT
    assert server.upload("up/one", con_text(), if_exists="replace")["frames"] == 3
    assert server.read("/v1/trajectories/up/one/file") == con_text()
    wait_until(lambda: not uploaded_files(server), "the uploads to be removed")


def test_an_uploaded_model_keeps_its_file_for_as_long_as_it_is_served(serve):
    with serve() as server:
        assert server.upload("m", tiny_model("old"))["files"][0]["kind"] == "model"
        assert server.upload("m", tiny_model("old"))["counts"]["unchanged"] == 1
        server.request("POST", "/v1/ingest", tiny_model("new"), name="m").problem(409)
        server.upload("m", tiny_model("new"), if_exists="replace")
    server = serve()
    assert tiny_model("new").endswith(server.read("/v1/models/m/tensors/new"))
    assert len(uploaded_files(server)) == 1
    assert server.request("DELETE", "/v1/models/m").status == 204
    assert not uploaded_files(server)


@pytest.mark.parametrize(
    "content, cause",
    [
        (TEXT.replace(b"\n", b""), "--data-binary"),
        (b"", "empty"),
        (gzip.compress(tiny_model()), "must not be compressed"),
        (TEXT[:-100], "line"),
    ],
    ids=["no newlines", "empty", "compressed model", "cut"],
)
def test_a_bad_upload_is_a_failed_job_that_names_the_cause(server, content, cause):
    job = server.upload("bad", content)
    assert job["state"] == "failed" and cause in job["files"][0]["error"]
    assert "bad" not in names(server)


def test_jobs_and_their_files_page_and_survive_a_restart(serve, data):
    fill(data, {f"{n:04}.con": con_text(1) if n % 500 else b"junk\n" * 20 for n in range(2100)})
    with serve() as server:
        server.ingest("0001.con")
    server = serve()
    jobs = server.items("/v1/jobs", limit=1)
    assert [job["id"] for job in jobs] == ["2", "1"] and "files" not in jobs[1]
    assert jobs[1]["counts"] == {"ingested": 2095, "unchanged": 0, "failed": 5}
    shown, files = server.json("/v1/jobs/1")["files"], server.items("/v1/jobs/1/files")
    assert shown == files[:1000] and len({file["path"] for file in files}) == 2100
    assert server.items("/v1/jobs/1/files", status="failed", limit=2) == shown[:5]
    server.get("/v1/jobs/1/files", status="lost").problem(400)


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_scans_job_that_its_server_left_behind_has_failed(serve, data, tmp_path, ending):
    serve().stop()
    fill(data, {"a.con": TEXT})
    with store_locked(tmp_path / "store"):
        server = serve(ready=False)
        wait_until(lambda: server.json("/v1/jobs")["total"], "the scan's job")
        assert server.get("/readyz").status == 503 and server.get("/healthz").status == 200
        getattr(server, ending)()
        server = serve("--no-scan")
        assert wait_for_job(server, "/v1/jobs/1")["state"] == "failed"
    assert server.ingest("a.con")["counts"]["ingested"] == 1


@pytest.mark.parametrize(
    "launcher, cause",
    [("no-such-launcher", "cannot run"), ("true", "without recording"), ("false", "status 1")],
)
def test_a_launcher_that_does_not_run_the_job_fails_it(serve, launcher, cause):
    job = serve("--mpirun", launcher).upload("a", TEXT)
    assert job["state"] == "failed" and cause in job["error"]
