"""if_exists=append adds an upload's frames once, and only if they read as the stored ones do."""

import gzip
import os
import signal

import pytest

from tests.support.con import con_text
from tests.support.gate import Gate
from tests.support.ingest import (
    fill,
    run_worker,
    store_locked,
    tiny_model,
    wait_for_job,
    worker_job,
)
from tests.support.server import read_reply, wait_until
from tests.support.store import assert_verifies, count_groups
from tests.support.xyz import assert_serves_as_ase_reads, molecules_text, split_frames

FRAMES = split_frames(molecules_text(300, sizes=(2, 4)))


def text(start, end):
    return b"".join(FRAMES[start:end])


def post(server, content, name="t", **options):
    return server.request("POST", "/v1/ingest", content, name=name, if_exists="append", **options)


def append(server, content, name="t", **options):
    job = server.upload(name, content, if_exists="append", **options)
    assert job["counts"]["ingested"] == 1, job
    return job["files"][0]


def test_appends_of_any_size_give_the_joined_text(serve):
    server = serve()
    assert append(server, text(0, 2)[:-1])["frames"] == 2
    append(server, b"\xef\xbb\xbf" + text(2, 64)[:-1])
    append(server, gzip.compress(text(64, 65)))
    append(server, text(65, 200), ranks=2)
    for _ in range(2):
        added = append(server, text(200, 201))
    whole = text(0, 201) + text(200, 201)
    assert_serves_as_ase_reads(server, "t", whole)
    assert (added["frames"], added["version"]) == (1, server.json("/v1/trajectories/t")["version"])
    assert server.upload("t", whole)["counts"]["unchanged"] == 1
    assert count_groups(server.store) == 5

    cursor = server.json("/v1/frames", limit=2)["next"]
    server.upload("t", whole + text(0, 1), if_exists="replace")
    assert len(server.items(cursor)) == 200
    assert server.read("/v1/trajectories/t/file") == whole + text(0, 1)
    assert count_groups(server.store) == 4


def test_small_appends_are_stored_as_one_upload_would_be(serve):
    server = serve()
    parts = [con_text(frames, seed=frames) for frames in (63, 1, 2)]
    for part in parts:
        append(server, part)
    assert server.upload("whole", b"".join(parts))["groups_new"] == 0
    own = {"name": None, "url": None}
    assert server.json("/v1/trajectories/t") | own == server.json("/v1/trajectories/whole") | own
    assert count_groups(server.store) == 2


def test_an_append_inherits_the_options(serve):
    server = serve()
    renamed = [frame.replace(b"energy=", b"md=") for frame in FRAMES[:2]]
    append(server, renamed[0], energy_key="md", energy_unit="hartree")
    append(server, renamed[1])
    server.upload("whole", b"".join(renamed), energy_key="md", energy_unit="hartree")
    energies = [frame["energy"] for frame in server.items("/v1/frames")]
    assert energies[:2] == energies[2:] and energies[1] < -270
    assert "labels" in post(server, FRAMES[2], wait="true").problem(409)


def test_an_append_warns_of_a_second_energy_unless_it_names_the_first(serve):
    server, both = serve(), FRAMES[1].replace(b"energy=", b"REF_energy=7 energy=")
    append(server, FRAMES[0])
    assert append(server, both, energy_key="energy")["warnings"] == []
    (warning,) = append(server, both)["warnings"]
    assert "energy_key=REF_energy" in warning
    assert server.json("/v1/trajectories/t")["warnings"] == [warning]
    assert_serves_as_ase_reads(server, "t", FRAMES[0] + both + both)


def test_what_would_read_otherwise_is_a_conflict_and_adds_nothing(serve, data):
    fill(data, {"file.xyz": text(0, 1)})
    server = serve()
    old = append(server, text(0, 1))["version"]
    current = append(server, text(1, 2), version=old)["version"]
    more = text(2, 3)
    for content, options, cause in [
        (more, {"version": old}, current),
        (more, {"version": old, "name": "absent"}, "no trajectory"),
        (more, {"name": "file"}, "data folder"),
        (more, {"energy_unit": "hartree"}, "energy_unit"),
        (con_text(), {}, "format"),
        (tiny_model(), {}, "model"),
        (more.replace(b"energy=", b"REF_energy="), {"wait": "true"}, "REF_energy"),
        (more.replace(b"pbc=", b'stress="1 2 3 4 5 6" pbc='), {"wait": "true"}, "stress_key"),
    ]:
        assert cause in post(server, content, **options).problem(409)
    bad = post(server, more + b"1\n\nH 0 0 1.2.3\n", wait="true")
    assert bad.status == 422 and bad.json()["files"][0]["line"] == more.count(b"\n") + 3
    assert "hex" in post(server, more, version="1").problem(400)
    server.request("POST", "/v1/ingest", more, name="t", version=current).problem(400)
    server.request("POST", "/v1/ingest", {"paths": ["."], "if_exists": "append"}).problem(400)
    assert server.read("/v1/trajectories/t/file") == text(0, 2)


def test_a_retry_that_is_queued_behind_its_first_try_adds_nothing(serve):
    server = serve()
    version = append(server, text(0, 1))["version"]
    head = f"POST /v1/ingest?name=t&if_exists=append&wait=true&version={version} HTTP/1.1\r\n"
    with store_locked(server.store):
        assert post(server, FRAMES[1], version=version).status == 202
        wire = server.send(f"{head}Content-Length: {len(FRAMES[1])}\r\n\r\n".encode() + FRAMES[1])
        wait_until(lambda: server.json("/v1/jobs")["total"] == 3, "the retry's job")
    with wire:
        assert "retry" in read_reply(wire).problem(409)
    assert server.read("/v1/trajectories/t/file") == text(0, 2)


def test_a_trajectory_that_is_deleted_during_an_append_does_not_come_back(serve, tmp_path):
    with Gate(tmp_path) as gate, serve(env=gate.env) as server:
        append(server, text(0, 1))

        wires, request = [], "DELETE /v1/trajectories/t HTTP/1.1\r\n\r\n"
        gate.once(lambda step: step.commits("shard"), lambda _: wires.append(server.send(request)))
        assert "deleted" in post(server, text(1, 2), wait="true").problem(409)
        with wires[0] as wire:
            assert read_reply(wire).status == 204
        server.get("/v1/trajectories/t").problem(404)


@pytest.mark.parametrize("source", ["upload", "file"])
def test_a_kill_at_every_other_commit_adds_the_frames_once(serve, data, tmp_path, source):
    """The server and its worker die together, and the next server runs what is left."""
    fill(data, {"t.xyz": text(0, 130)} if source == "file" else {})
    with serve() as server:
        if source == "upload":
            append(server, text(0, 130))
    for turn in range(100):
        count, passed = 131 + turn, []
        with Gate(tmp_path) as gate:
            server = serve("--no-scan", env=gate.env)

            def kill(step, server=server, passed=passed, turn=turn):
                if step.kind == "commit" and step.pid != server.process.pid:
                    passed.append(step)
                    if len(passed) == 2 * turn + 1:
                        os.kill(server.process.pid, signal.SIGKILL)
                        os.kill(step.pid, signal.SIGKILL)

            gate.on_step = kill
            try:
                if source == "file":
                    fill(data, {"t.xyz": text(0, count)})
                    server.ingest("t.xyz")
                else:
                    append(server, FRAMES[count - 1])
            except ConnectionError:
                server.kill()
            gate.on_step = None
            server.stop()
        assert_verifies(server.store)
        with serve("--no-scan") as server:
            assert wait_for_job(server, f"/v1/jobs/{turn + 2}")["state"] == "done"
            assert server.read("/v1/trajectories/t/file") == text(0, count)
        if len(passed) < 2 * turn + 1:
            break
    assert turn >= 3 and count_groups(server.store) == 3


def test_the_worker_appends_a_file_under_a_name(serve, data, tmp_path):
    fill(data, {"a.xyz": text(0, 2), "b.xyz": text(2, 3), "m.safetensors": tiny_model()})
    store, flags = tmp_path / "store", ["--name", "t", "--if-exists", "append"]
    version = worker_job(store, *flags, data / "a.xyz")["files"][0]["version"]
    for state in ("done", "failed"):
        assert worker_job(store, *flags, "--if-version", version, data / "b.xyz")["state"] == state
    assert "is a model" in run_worker(store, *flags, data / "m.safetensors").stderr
    assert "for an upload" in run_worker(store, *flags[2:], data / "a.xyz").stderr
    assert serve("--no-scan").read("/v1/trajectories/t/file") == text(0, 3)
    assert (data / "a.xyz").read_bytes() == text(0, 2)
