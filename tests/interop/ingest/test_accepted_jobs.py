"""202 is a promise: an accepted job is on disk, and runs whatever becomes of its server."""

import resource
import shlex
from pathlib import Path

import pytest

from tests.support.con import con_text
from tests.support.gate import Gate
from tests.support.ingest import MPIRUN, fill, names, store_locked, tiny_model, wait_for_job
from tests.support.server import read_reply, wait_until
from tests.support.store import assert_verifies

TEXT = con_text(frames=70)


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def stuck(serve, tmp_path):
    """A server whose first job never starts."""
    return serve("--no-scan", "--mpirun", script(tmp_path / "stuck", "exec sleep 600"))


def accept(server, body, **query):
    reply = server.request("POST", "/v1/ingest", body, **query)
    assert reply.status == 202, reply.body
    return reply.headers["Location"]


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_accepted_jobs_run_in_order_after_a_restart(stuck, serve, data, tmp_path, ending):
    fill(data, {"runs/cut.con": TEXT[:-100]})
    jobs = [
        accept(stuck, con_text(seed=1), name="a"),
        accept(stuck, tiny_model(), name="m"),
        accept(stuck, {"paths": ["runs"], "allow_partial_tail": True, "ranks": 2}),
        accept(stuck, TEXT, name="a", if_exists="replace"),
    ]
    cancelled = accept(stuck, TEXT, name="cancelled")
    assert stuck.request("DELETE", cancelled).status == 200
    getattr(stuck, ending)()
    assert_verifies(stuck.store)

    store = stuck.store.rename(tmp_path / "moved store")
    server = serve("--no-scan", store=store.name, data=data.rename(tmp_path / "moved data"))
    ended = [wait_for_job(server, url) for url in jobs]
    assert [(job["state"], job["ranks"]) for job in ended] == [("done", n) for n in (1, 1, 2, 1)]
    assert ended[2]["frames"] == 69 and server.json(cancelled)["state"] == "cancelled"
    assert names(server) == ["a", "runs/cut"] and server.read("/v1/trajectories/a/file") == TEXT
    assert server.read("/v1/models/m/tensors/w") == tiny_model()[-24:]
    wait_until(lambda: len(list(store.glob("uploads/*"))) == 1, "all but the model's file to go")


def test_a_client_that_waits_is_told_202_when_the_server_stops(stuck, serve):
    head = f"POST /v1/ingest?name=a&wait=true HTTP/1.1\r\nContent-Length: {len(TEXT)}\r\n\r\n"
    with stuck.send(head.encode() + TEXT) as wire:
        wait_until(lambda: stuck.metrics()["slabd_jobs_running"], "the job")
        stuck.stop()
        reply = read_reply(wire)
    assert reply.status == 202 and reply.json()["state"] == "queued"
    assert wait_for_job(serve(), reply.headers["Location"])["state"] == "done"


def test_a_second_server_takes_over_the_jobs_only_when_the_first_has_gone(stuck, serve):
    url = accept(stuck, TEXT, name="a")
    second = serve()
    assert second.upload("b", con_text())["state"] == "done"
    assert second.json(url)["state"] == "queued"
    stuck.kill()
    assert wait_for_job(second, url)["state"] == "done"


def test_a_job_fails_if_its_data_folder_is_no_longer_served(stuck, serve, data):
    fill(data, {"a.con": TEXT})
    url = accept(stuck, {"paths": ["a.con"]})
    stuck.stop()
    job = wait_for_job(serve(data=None), url)
    assert job["state"] == "failed" and 'without the data folder of "a.con"' in job["error"]


def test_a_queued_upload_holds_no_descriptor(serve):
    server = serve()
    most = len(list(Path(f"/proc/{server.process.pid}/fd").iterdir())) + 64
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (most, most))
    with store_locked(server.store):
        urls = [accept(server, con_text(1), name=f"n{number}") for number in range(most + 10)]
        for url in urls[1:-1]:
            assert server.request("DELETE", url).status == 200
    assert [wait_for_job(server, url)["state"] for url in (urls[0], urls[-1])] == ["done"] * 2


def test_an_upload_is_on_disk_before_its_202(serve, tmp_path):
    with Gate(tmp_path) as gate:
        server = serve(env=gate.env)
        with store_locked(server.store):
            gate.steps.clear()
            accept(server, TEXT, name="a")
            files = {
                path.name for path in server.store.glob("uploads/*") if path.read_bytes() == TEXT
            }
        server.stop()
    order = [(step.kind, step.name) for step in gate.steps]
    recorded = order.index(("commit", "catalog.mdb"))
    assert {("sync", files.pop()), ("sync", "uploads")} <= set(order[:recorded])
    assert recorded < order.index(("reply", "202"))


@pytest.mark.parametrize("deaths, state", [(2, "done"), (3, "failed")])
def test_a_job_whose_launcher_dies_is_launched_three_times(serve, tmp_path, deaths, state):
    calls = tmp_path / "calls"
    lines = f"echo >>{calls}\n[ $(wc -l <{calls}) -le {deaths} ] && kill -9 $$\n"
    launcher = script(tmp_path / "launcher", f'{lines}exec {shlex.join(MPIRUN)} "$@"')
    job = serve("--mpirun", launcher).upload("a", TEXT)
    assert job["state"] == state and calls.read_text() == "\n" * 3
    assert state == "done" or "signal 9" in job["error"]


def test_steady_uploads_do_not_starve_the_rescan(serve, data):
    server = serve("--rescan", 1)
    with store_locked(server.store):
        urls = [accept(server, con_text(1), name=f"n{number}") for number in range(2)]
        fill(data, {"new.con": TEXT})

    def has_scanned():
        """Keeps a job waiting at all times."""
        urls.extend(accept(server, con_text(1), name="n0") for _ in range(8 - len(urls)))
        urls[:] = [url for url in urls if server.json(url)["state"] in ("queued", "running")]
        return "new" in names(server)

    wait_until(has_scanned, "the scan", 60)


def test_a_failed_start_up_job_is_503_with_its_cause_until_a_scan_succeeds(serve, data, tmp_path):
    fill(data, {"a.con": TEXT})
    mended = tmp_path / "mended"
    lines = f"[ -e {mended} ] || {{ echo no licence; exit 3; }}\n"
    launcher = script(tmp_path / "launcher", f'{lines}exec {shlex.join(MPIRUN)} "$@"')
    server = serve("--mpirun", launcher, ready=False)
    wait_until(lambda: "no licence" in server.get("/readyz").problem(503), "the cause")
    assert server.get("/healthz").status == 200
    mended.touch()
    wait_until(lambda: server.get("/readyz").status == 200, "the next scan")
    assert names(server) == ["a"]
    server.stop()

    mended.unlink()
    fill(data, {"b.con": TEXT})
    server = serve("--mpirun", launcher)
    assert server.json("/v1/jobs")["items"][0]["state"] == "failed" and names(server) == ["a"]


@pytest.mark.parametrize(
    "files, flags",
    [
        ({}, ["--mpirun", "false"]),
        ({"a.con": TEXT}, ["--mpirun", "false", "--no-scan"]),
        ({"a.con": b"junk\n" * 20}, []),
    ],
    ids=["empty folder", "no scan", "only a bad file"],
)
def test_an_empty_store_is_otherwise_ready(serve, data, files, flags):
    fill(data, files)
    server = serve(*flags)
    assert server.get("/readyz").status == 200 and names(server) == []
