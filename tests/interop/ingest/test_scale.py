"""Files large enough for ranks to share their scan, and jobs too large for one commit."""

import gzip
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.con import con_text
from tests.support.gate import Gate
from tests.support.ingest import by_path, fill, start_worker, tiny_model, worker_job
from tests.support.store import assert_verifies
from tests.support.xyz import molecules_text, xyz_frame

LARGE = 13 << 20  # three stretches
CON, XYZ = con_text(frames=7, atoms=300), molecules_text(frames=7, sizes=(100, 300))


def repeated(text, size=LARGE):
    return text * (size // len(text) + 1)


def count_of(text):
    return text.count(b"Test frame") + text.count(b"Properties=")


# Its comment reads as a count, so a rank that starts there finds frames that are none.
DECOY = xyz_frame(["H 0 0 0"] * 300, "299")
BARE = xyz_frame(["H 0 0 0"] * 300, "Properties=species:S:1:pos:R:3")
SOUND = {
    "plain.con": lambda: repeated(CON),
    "framed.xyz": lambda: b"\xef\xbb\xbf" + repeated(XYZ) + b"\n\n",
    "late-labels.xyz": lambda: repeated(BARE) + XYZ,
    "decoy.xyz": lambda: repeated(DECOY),
}


@pytest.mark.parametrize("path", SOUND)
def test_a_large_file_is_stored_alike_by_one_rank_and_by_three(serve, data, tmp_path, path):
    text, name = SOUND[path](), path.split(".")[0]
    fill(data, {path: text})
    shared = worker_job(tmp_path / "store", data, ranks=3)
    assert shared["frames"] == (count_of(text) or text.count(DECOY))
    server = serve("--no-scan")
    assert server.read(f"/v1/trajectories/{name}/file") == text
    # It is unchanged only if it is cut into the same groups, and read with the same labels.
    again = server.upload(name, text, ranks=1)
    assert again["counts"]["unchanged"] == 1
    assert again["files"][0]["warnings"] == shared["files"][0]["warnings"]


def test_a_fault_in_a_large_file_has_its_line(data, tmp_path):
    start = repeated(XYZ, LARGE // 2)
    fill(data, {"a.xyz": start + xyz_frame(["H 0 0 0", "H 0 zero 0"]) + start})
    [file] = worker_job(tmp_path / "store", data, ranks=3)["files"]
    assert file["line"] == start.count(b"\n") + 4


def test_a_partial_tail_of_a_large_file_has_its_line(data, tmp_path):
    whole = repeated(CON)
    fill(data, {"a.con": whole + CON[:500]})
    [file] = worker_job(tmp_path / "store", "--allow-partial-tail", data, ranks=3)["files"]
    line = whole.count(b"\n") + 1
    assert file["frames"] == count_of(whole) and f"line {line};" in file["warnings"][0]


def test_compression_is_told_by_content_and_not_by_name(data, tmp_path):
    packed = gzip.compress(repeated(CON), 0)
    fill(data, {"packed.con": packed, "plain.con.gz": CON})
    files = by_path(worker_job(tmp_path / "store", data, ranks=2))
    assert files["packed.con"]["frames"] == count_of(repeated(CON))
    assert files["plain.con.gz"]["frames"] == 7


@pytest.mark.parametrize("atomic", [False, True])
def test_thousands_of_files_are_all_published_or_all_refused(serve, data, tmp_path, atomic):
    good = {f"simulation{n:04}.xyz": xyz_frame([f"H 0 0 {n}"]) for n in range(2500)}
    fill(data, good | {"z.xyz": b"2\n\nH 0 0 0\n"})
    job = worker_job(tmp_path / "store", *["--atomic"] * atomic, data, ranks=2)
    kept = 0 if atomic else len(good)
    assert job["counts"] == {"ingested": kept, "unchanged": 0, "failed": len(good) + 1 - kept}
    server = serve("--no-scan")
    listed = [file["path"] for file in server.items("/v1/jobs/1/files", limit=1000)]
    assert listed == ([*good, "z.xyz"] if atomic else ["z.xyz", *good])
    assert server.json("/v1/trajectories")["total"] == kept
    assert atomic or server.read("/v1/trajectories/simulation2499/file") == good[listed[-1]]
    assert_verifies(tmp_path / "store")


def test_a_kill_between_two_commits_leaves_the_files_that_the_job_lists(serve, data, tmp_path):
    files = {f"{n:04}.xyz": xyz_frame([f"H 0 0 {n}"]) for n in range(1100)}
    fill(data, files)
    server = serve("--no-scan")
    with Gate(tmp_path) as gate:
        gate.once(
            lambda step: step.kind == "sync" and server.json("/v1/trajectories")["total"],
            lambda step: os.kill(step.pid, signal.SIGKILL),
        )
        start_worker(server.store, data, env=gate.env).communicate()
    job = server.json("/v1/jobs/1")
    assert job["state"] == "failed"
    assert job["counts"]["ingested"] == server.json("/v1/trajectories")["total"] == 512
    again = worker_job(server.store, data)
    assert again["counts"] == {"ingested": len(files) - 512, "unchanged": 512, "failed": 0}
    assert server.read("/v1/trajectories/0511/file") == files["0511.xyz"]
    assert_verifies(server.store)


def test_regions_registered_between_two_commits_are_not_replaced(serve, data, tmp_path):
    fill(data, {f"{n:04}.xyz": xyz_frame([f"H 0 0 {n}"]) for n in range(2500)})
    fill(data, {"z.safetensors": tiny_model(), "raw.bin": b"mine"})
    regions = {"tensors": [{"name": "raw", "path": "raw.bin", "dtype": "U8", "shape": [4]}]}
    server, replies = serve("--no-scan"), []
    with Gate(tmp_path) as gate, ThreadPoolExecutor() as pool:

        def on_step(_):
            if not replies and server.json("/v1/trajectories")["total"]:
                replies.append(pool.submit(server.request, "PUT", "/v1/models/z", regions))

        gate.on_step = on_step
        start_worker(server.store, data, env=gate.env).communicate()
    # Either may get the name first, but only one is told so.
    was_registered = replies[0].result().status == 201
    assert server.json("/v1/jobs/1")["counts"]["failed"] == was_registered
    assert [tensor["name"] for tensor in server.items("/v1/models/z/tensors")] == [
        "raw" if was_registered else "w"
    ]
    assert_verifies(server.store)
