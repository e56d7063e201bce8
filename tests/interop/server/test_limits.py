"""Input at each limit is taken, and input just past it refused, by a server with little memory."""

import gzip
import json
import resource
import socket
from contextlib import ExitStack

import lmdb
import numpy as np
import pytest
import zstandard
from safetensors.numpy import load

from tests.support.con import con_text
from tests.support.models import Tensor, entry, framed, write, write_model
from tests.support.server import Server, is_sanitized, read_reply, wait_until

MIB = 1 << 20


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Neither it nor a worker can take 512 MiB of memory, or write a file of 160 MiB."""
    root = tmp_path_factory.mktemp("limits")
    write_model(root / "data/net", {"w": Tensor.random("U8", (4, 1))})
    write_model(root / "data/many", {str(name): Tensor("U8", (1,), b"1") for name in range(4096)})
    row = write(root / "data/row.safetensors", framed({"w": entry("U8", [1, MIB], 0, MIB)}))
    write(row, row.read_bytes() + bytes(MIB))
    write(root / "data/run.con", con_text(1, 1))
    with Server(
        root / "data", root / "store", "--pool-bytes", "96M", "--max-upload", "2M"
    ) as capped:
        resource.prlimit(capped.process.pid, resource.RLIMIT_FSIZE, (160 * MIB,) * 2)
        if not is_sanitized():
            resource.prlimit(capped.process.pid, resource.RLIMIT_DATA, (512 * MIB,) * 2)
        yield capped


def url_of(server, size):
    return server.get("/v1/models?match=" + "x" * (size - len("/v1/models?match=")))


def headers_of(server, size):
    with server.send(f"GET /healthz HTTP/1.1\r\nX: {'x' * (size - 5)}\r\n\r\n") as wire:
        return read_reply(wire)


def body_of(server, size):
    return server.request("POST", "/v1/frames/batch", b'{"frames": []}'.ljust(size))


def frames_of(server, count):
    frames = [{"trajectory": "run", "frame": 0}] * count
    return server.request("POST", "/v1/frames/batch", {"frames": frames, "fields": "frame"})


def rows_of(server, count):
    body = {"tensors": [{"name": "w", "rows": [0] * count}]}
    return server.request("POST", "/v1/models/net/batch", body)


def page_of(server, count):
    return server.get("/v1/frames", limit=count)


def terms_of(server, count):
    return server.get("/v1/frames", where=["H", "|".join(["H"] * (count - 1))])


def upload_of(server, size):
    return server.request("PUT", "/v1/ingest?name=big", con_text(1).rjust(size, b"x"))


@pytest.mark.parametrize(
    ("ask", "limit", "status"),
    [
        (url_of, 56 * 1024, 414),
        (headers_of, 32 * 1024, 431),
        (body_of, 16 * MIB, 413),
        (frames_of, 100_000, 413),
        (page_of, 100_000, 400),
        (terms_of, 1024, 413),
        (upload_of, 2 * MIB, 413),
    ],
)
def test_a_request_just_past_a_limit_is_refused_with_the_limit(server, ask, limit, status):
    assert ask(server, limit).status in (200, 202, 422)
    assert str(limit) in ask(server, limit + 1).problem(status).replace(",", "")


def test_rows_are_bounded_by_the_body_and_the_pool(server):
    assert rows_of(server, 1_000_000).status == 200
    assert rows_of(server, 16 * MIB // 3).status == 413


def test_a_url_may_be_all_parameters(server):
    assert server.json("/v1/models?" + "match=x&" * 7000 + "match=net")["total"] == 1


def test_a_link_too_long_for_a_header_is_refused(server):
    url = "/v1/frames?format=con&limit=1&where=trajectory!="
    server.upload("second", con_text(2))
    assert "x" * 28_000 in server.get(url + "x" * 28_000).headers["Link"]
    assert "Link" in server.get(url + "x" * 40_000).problem(413)


def test_statistics_of_repeated_rows_are_bounded(server):
    url = "/v1/models/row/tensors/w/stats"
    assert server.json(url, rows="0,0,0")["zeros"] == 3 * MIB
    assert str(256 * MIB) in server.get(url, rows=",".join("0" * 257)).problem(413)


@pytest.mark.parametrize("route", ["tensors?", "tensors?under=&", "stats?", "diff?with=net&"])
def test_patterns_times_names_are_bounded(server, route):
    url = f"/v1/models/many/{route}limit=0" + "&match=*" * 4095
    assert server.json(url + "&match=*")["total"] >= 4096
    for more in "&match=*" * 2, "&match=" + "*" * 64:
        assert "at most 4096 patterns" in server.get(url + more).problem(413)


@pytest.mark.parametrize("url", ["/v1/ingest", "/v1/frames/batch", "/v1/models/net/batch"])
def test_deep_and_wide_json_is_refused(server, url):
    assert "64" not in server.request("POST", url, b"[" * 64 + b"]" * 64).problem(400)
    assert "64" in server.request("POST", url, b"[" * 65 + b"]" * 65).problem(400)
    server.request("POST", url, b"[" + b"{}," * 5_000_000 + b"{}]").problem(400)


def test_a_job_takes_only_so_many_paths(server):
    assert "100000" in server.request("POST", "/v1/ingest", {"paths": ["."] * 100_001}).problem(413)


def test_a_folder_that_a_job_repeats_is_walked_once(server):
    for number in range(200):
        write(server.data / f"repeated/{number}.con", b"")
    assert server.ingest(*["repeated"] * 100_000)["counts"]["failed"] == 200


def test_bombs_and_huge_frames_fail_and_leave_nothing(server):
    start, filler = con_text(1), bytes(16 * MIB)
    bombs = {
        "a.con.zst": zstandard.compress(start) + zstandard.compress(filler) * 2048,
        "b.con.gz": gzip.compress(start) + gzip.compress(filler) * 100,
    }
    files = bombs | {"c.xyz": b"8388609\n\nH 0 0 0\n"}
    files["d.con"] = start.replace(b"\n3 1\n", b"\n8388608 1\n")
    for name, content in files.items():
        write(server.data / "bad" / name, content)
    errors = [file["error"] for file in server.ingest("bad")["files"]]
    errors.append(server.upload("bomb", bombs["a.con.zst"])["files"][0]["error"])
    words = ["--max-inflation"] * 2 + ["8388608"] * 2 + ["--max-inflation"]
    assert [word in error for word, error in zip(words, errors, strict=True)] == [True] * 5, errors
    assert sum(file.stat().st_blocks * 512 for file in server.store.rglob("*")) < 32 * MIB


def test_the_inflated_size_is_a_flag_and_spares_plain_files(serve, data):
    text = con_text(1) * 2000
    write(data / "at.con.zst", zstandard.compress(text))
    write(data / "past.con.gz", gzip.compress(text + b"\n"))
    write(data / "plain.con", text * 2)
    server = serve("--max-inflated", len(text))
    assert [item["name"] for item in server.items("/v1/trajectories")] == ["at", "plain"]
    assert "--max-inflated" in server.json("/v1/jobs/1")["files"][0]["error"]


@pytest.fixture
def stuck(serve, tmp_path):
    """A server whose first job never ends."""
    launcher = write(tmp_path / "launcher", b"#!/bin/sh\nexec sleep 600\n")
    launcher.chmod(0o755)
    return serve("--mpirun", launcher)


def test_the_queue_holds_only_so_many_bytes_of_paths(stuck, data):
    path = "/".join(["x" * 250] * 12)
    (data / path).mkdir(parents=True)
    replies = (stuck.request("POST", "/v1/ingest", {"paths": [path] * 2000}) for _ in range(14))
    assert "64 MiB" in next(reply for reply in replies if reply.status != 202).problem(503)
    assert stuck.metrics()["slabd_jobs_queued"] >= 3


def test_the_queue_takes_only_so_many_jobs(stuck):
    server = stuck
    for job in range(1025):
        assert server.request("POST", "/v1/ingest", {"paths": ["."]}).status == 202
        wait_until(lambda job=job: job or server.metrics()["slabd_jobs_running"], "the first job")
    reply = server.request("POST", "/v1/ingest", {"paths": ["."]})
    assert "1024 jobs" in reply.problem(503) and reply.headers["Retry-After"]
    assert server.metrics()["slabd_jobs_queued"] == 1024


def test_a_connection_too_many_is_told_so_and_idle_ones_make_room(serve):
    server, probe = serve("--max-connections", 3), "GET /v1/models HTTP/1.1\r\n\r\n"
    with server.send(probe) as second, server.send(probe) as third, server.send(probe) as fourth:
        assert read_reply(second).status == read_reply(third).status == 200
        assert "--max-connections" in read_reply(fourth).problem(503)
    with serve("--client-timeout", 1, store="other").send("GET /healthz HTT") as slow:
        assert slow.recv(1) == b""


def test_frames_larger_than_the_pool_take_turns(serve, data):
    atoms = 400_000
    text = f"{atoms}\n\n".encode() + b"".join(
        b"H %d.5 0.125000 0.250000\n" % i for i in range(atoms)
    )
    write(data / "big.xyz", text)
    write(data / "small.con", con_text())
    server, big = serve("--pool-bytes", "1M"), "/v1/trajectories/big"
    urls = [f"{big}/frames/0?format={form}" for form in ("json", "con", "extxyz", "safetensors")]
    urls += [f"{big}/file", f"{big}/frames?format=con", f"{big}/frames?format=safetensors"]
    assert server.read(f"{big}/file") == text
    assert len(json.loads(server.read(urls[0]))["positions"]) == atoms
    assert all(len(server.read(url)) > atoms * 24 for url in urls)
    peak = server.memory("VmHWM")
    with ExitStack() as wires:
        stalled = wires.enter_context(server.send(f"GET {urls[1]} HTTP/1.1\r\n\r\n"))
        assert stalled.recv(12) == b"HTTP/1.1 200"
        for wire in [
            wires.enter_context(server.send(f"GET {url} HTTP/1.1\r\n\r\n")) for url in urls
        ]:
            assert "take turns" in read_reply(wire).problem(503)
        assert server.json("/v1/trajectories/small/frames/0")["natoms"] == 4
        assert is_sanitized() or server.memory("VmHWM") < 2 * peak
    wait_until(lambda: not server.metrics()["slabd_pool_overdrawn"], "the turn to end")
    assert server.read(f"{big}/file") == text


def wide_xyz(atoms, column):
    """One frame with a further column such as `q:R:100`, where an atom has its index mod 10."""
    width = int(column.rpartition(":")[2])
    rows = (b"H 0 0 0" + b" %d" % (atom % 10) * width + b"\n" for atom in range(atoms))
    return f"{atoms}\nProperties=species:S:1:pos:R:3:{column}\n".encode() + b"".join(rows)


@pytest.mark.skipif(is_sanitized(), reason="a sanitizer's memory hides the server's")
@pytest.mark.parametrize(
    ("column", "query"),
    [
        ("q:R:100", ""),
        ("q:S:100", ""),
        ("q:R:1", "?format=safetensors&fields=wider"),
    ],
)
def test_a_frame_takes_no_more_memory_than_the_pool_counts(serve, data, column, query):
    write(data / "big.xyz", wide_xyz(20_000, column))
    write(data / "other.xyz", wide_xyz(1, "wider:R:1000"))
    server = serve()
    before = server.memory("VmHWM")
    with server.send(f"GET /v1/trajectories/big/frames/0{query} HTTP/1.1\r\n\r\n") as stalled:
        assert stalled.recv(12) == b"HTTP/1.1 200"
        counted = server.metrics()["slabd_pool_used_bytes"]
        assert server.memory("VmHWM") - before < counted + 4 * MIB


@pytest.mark.parametrize("column", ["q:R:100", "q:I:100"])
def test_a_wide_array_is_streamed_whole(serve, data, column):
    write(data / "a.xyz", wide_xyz(999, column) + wide_xyz(500, "other:R:1"))
    arrays = load(serve("--pool-bytes", "1M").read("/v1/frames?format=safetensors&fields=q"))
    rows = np.concatenate([np.arange(999) % 10, np.full(500, np.nan)])
    np.testing.assert_array_equal(arrays["q"], np.repeat(rows[:, None], 100, axis=1))


LONG_SCAN = "offset=99999&sort=hash&where=" + "|".join(["tag=x"] * 1023 + ["H"])
LONG_BATCH = json.dumps({"frames": [{"trajectory": "big", "frame": 0}] * 50_000, "fields": "pbc"})


@pytest.mark.parametrize(
    "text",
    [
        f"GET /v1/frames?{LONG_SCAN} HTTP/1.1\r\n\r\n",
        f"POST /v1/frames/batch HTTP/1.1\r\nContent-Length: {len(LONG_BATCH)}\r\n\r\n{LONG_BATCH}",
    ],
    ids=["scan", "batch"],
)
def test_minutes_of_work_on_frames_stop_when_their_client_leaves(serve, data, text):
    write(data / "big.xyz", wide_xyz(100_000, "q:R:1"))
    write(data / "long.xyz", b"1\ntag=y\nH 0 0 0\n" * 100_000)
    with serve("--selection-bytes", "64K").send(text) as client:
        client.shutdown(socket.SHUT_WR)
        assert "client closed" in read_reply(client).problem(503)


def test_an_abandoned_upload_does_not_wait_for_the_catalogs_writer(serve):
    server = serve()
    uploads = server.store / "uploads"
    with lmdb.open(str(server.store / "catalog.mdb"), subdir=False) as env, env.begin(write=True):
        with server.send("PUT /v1/ingest?name=a HTTP/1.1\r\nContent-Length: 99999\r\n\r\nx"):
            wait_until(lambda: any(uploads.glob("*")), "the upload to begin")
        wait_until(lambda: not any(uploads.glob("*")), "the upload to go", 30)
