"""Reading, backing up, cancelling and changing files, while a job runs."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import xxhash

from tests.support.con import con_text, read_con
from tests.support.gate import Gate
from tests.support.ingest import fill, names, start_worker, wait_for_job
from tests.support.processes import workers_of
from tests.support.server import wait_until
from tests.support.store import assert_verifies, count_groups, slabd

TEXT = con_text(frames=130)


@pytest.fixture
def gate(tmp_path):
    with Gate(tmp_path) as gate:
        yield gate


def read_until(done, client, texts):
    """Returns the version of each whole text that it got, having checked every reply."""
    last_frames = [xxhash.xxh3_128_hexdigest(read_con(text)[-1].text) for text in texts]
    seen = set()
    while not done.is_set():
        whole, frame = (client.get(f"/v1/trajectories/a/{part}") for part in ("file", "frames/-1"))
        assert {whole.status, frame.status} <= {200, 404}
        assert frame.status == 404 or frame.json()["hash"] in last_frames
        if whole.status == 200:
            seen.add((whole.headers["ETag"], texts.index(whole.body)))
    return seen


def test_readers_get_whole_replies_while_a_trajectory_is_replaced_deleted_and_swept(serve):
    texts = [con_text(frames=300, atoms=40, seed=seed) for seed in range(3)]
    server, done = serve(), threading.Event()
    # The second has its own process, and so its own part in LMDB's table of readers.
    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(read_until, done, serve(), texts) for _ in range(2)]
        try:
            for turn in range(6):
                assert server.upload("a", texts[turn % 3], if_exists="replace")["state"] == "done"
                if turn % 2:
                    assert server.request("DELETE", "/v1/trajectories/a").status == 204
        finally:
            done.set()
    seen = set.union(*(reader.result() for reader in readers))
    assert len(seen) == len(dict(seen)) == len({index for _, index in seen}) > 1
    server.upload("b", TEXT)
    assert count_groups(server.store) == 3


def test_a_backup_at_any_step_of_an_ingest_and_its_sweep_is_whole(serve, data, gate, tmp_path):
    new, copies = con_text(frames=200, seed=1), []
    fill(data, {"a.con": TEXT})
    store = serve("--shards", "2").store
    fill(data, {"a.con": new})

    def back_up(step):
        if step.kind == "commit":
            copies.append(f"copy{len(copies)}")
            assert slabd("backup", "--store", store, tmp_path / copies[-1]).returncode == 0

    gate.on_step = back_up
    with start_worker(store, data, ranks=2, env=gate.env) as worker:
        assert worker.wait() == 0
    texts = []
    for copy in copies:
        assert_verifies(tmp_path / copy)
        with serve(data=None, store=copy) as server:
            texts.append(server.read("/v1/trajectories/a/file"))
            assert {job["state"] for job in server.items("/v1/jobs")} <= {"done", "failed"}
    old = texts.count(TEXT)
    assert 0 < old < len(texts) and texts[old:] == [new] * (len(texts) - old)


def test_a_backup_keeps_the_groups_that_are_replaced_while_it_is_written(serve, gate, tmp_path):
    server = serve()
    server.upload("a", TEXT)
    gate.once(
        lambda step: step.name == "catalog.mdb",
        lambda _: server.upload("a", con_text(seed=1), if_exists="replace"),
    )
    assert slabd("backup", "--store", server.store, tmp_path / "copy", env=gate.env).returncode == 0
    assert server.read("/v1/trajectories/a/file") == con_text(seed=1)
    assert_verifies(tmp_path / "copy")
    assert serve(store="copy").read("/v1/trajectories/a/file") == TEXT


def test_raw_regions_are_registered_in_one_commit_so_no_sweep_can_come_between(serve, data, gate):
    fill(data, {"x.bin": bytes(range(8))})
    server = serve(env=gate.env)
    gate.steps.clear()
    regions = [{"name": "w", "path": "x.bin", "dtype": "U8", "shape": [4], "offset": 2}]
    assert server.request("PUT", "/v1/models/raw", {"tensors": regions}).status == 201
    assert [step.kind for step in gate.steps] == ["sync", "commit", "reply"]
    server.upload("bad", TEXT[:-100])
    assert count_groups(server.store) == 0
    assert server.read("/v1/models/raw/tensors/w") == bytes(range(2, 6))


LONGER, OTHER = con_text(frames=140), TEXT.replace(b"Cu", b"Ag")


@pytest.mark.parametrize("moment", ["catalog", "shard"], ids=["before reading", "after reading"])
@pytest.mark.parametrize(
    "content, allow_partial_tail, is_kept",
    [
        (LONGER, True, True),
        (LONGER, False, False),
        (OTHER + LONGER, True, None),
        (TEXT[:5000], True, False),
    ],
    ids=["grows as allowed", "grows", "is rewritten", "shrinks"],
)
def test_a_file_that_changes_during_its_job_fails_unless_it_may_grow(
    serve, data, gate, moment, content, allow_partial_tail, is_kept
):
    fill(data, {"a.con": TEXT})
    server = serve("--no-scan", env=gate.env)
    gate.once(
        lambda step: step.commits(moment) and step.pid != server.process.pid,
        lambda _: fill(data, {"a.con": content}),
    )
    [file] = server.ingest("a.con", allow_partial_tail=allow_partial_tail)["files"]
    if is_kept or (is_kept is None and moment == "catalog"):
        assert server.read("/v1/trajectories/a/file") == content[: len(TEXT)]
    else:
        assert file["status"] == "failed" and "ingest it again" in file["error"]
        assert names(server) == []


def test_a_running_job_shows_progress_and_leaves_nothing_when_cancelled(serve, data, gate):
    text = con_text(frames=64, atoms=400) * 20  # several rounds
    fill(data, {"a.con": text, "b.con": TEXT})
    server, watcher = serve("--no-scan", env=gate.env), serve("--no-scan")
    reached, seen = threading.Event(), []

    def is_midway(step):
        if step.kind == "reply" or step.pid == server.process.pid:
            return False
        seen.append(watcher.json("/v1/jobs/1"))
        return seen[-1]["progress"]["bytes_done"] > 0 and step.commits("shard")

    def cancel(_):
        seen.append(watcher.request("DELETE", "/v1/jobs/1").json())
        reached.set()

    gate.once(is_midway, cancel)
    server.request("POST", "/v1/ingest", {"paths": ["."]})
    assert reached.wait(120)
    progress = seen[-2]["progress"]
    assert [job["state"] for job in seen[-2:]] == ["running", "cancelled"]
    assert 0 < progress["bytes_done"] < progress["bytes_total"] == len(text) + len(TEXT)

    wait_until(lambda: not workers_of(server.store), "the workers to exit")
    assert wait_for_job(server, "/v1/jobs/1")["state"] == "cancelled" and names(server) == []
    assert server.ingest("b.con")["state"] == "done"
    assert count_groups(server.store) == 3
