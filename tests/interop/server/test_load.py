"""Many clients at once. `./run race` runs these under ThreadSanitizer."""

import copy
import gzip
import http.client
import os
import resource
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import pytest

from tests.support.con import con_text
from tests.support.models import Tensor, safetensors_bytes, tensor_url, write, write_model
from tests.support.server import Server, is_sanitized, read_reply, wait_until

POOL = 128 << 20
SMALL, LARGE = Tensor.random("U8", (3000,)), Tensor("U8", (32 << 20,), bytes(32 << 20))
TEXT = con_text(70, 100)
FILE = "/v1/trajectories/run/file"


def get(url):
    return f"GET {url} HTTP/1.1\r\n\r\n"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("load")
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    write_model(root / "data/net", {"small": SMALL, "large": LARGE})
    write(root / "data/run.con", TEXT)
    write(root / "data/long.con", TEXT * 30)
    flags = ["--pool-bytes", POOL, "--access-log", root / "log", "--rescan", 1]
    with Server(root / "data", root / "store", *flags) as started:
        yield started


def descriptors(server):
    """Less those of the event loops, which are added as connections need them and then stay."""
    names = []
    for entry in os.scandir(f"/proc/{server.process.pid}/fd"):
        with suppress(FileNotFoundError):
            names.append(os.readlink(entry.path))
    return sorted(name for name in names if not name.startswith("anon_inode:[event"))


def test_stalled_and_dripping_clients_starve_nobody_and_leave_nothing(server):
    small, upload = tensor_url("net", "small"), "PUT /v1/ingest?name=slow"
    server.read(small)
    before, memory = descriptors(server), server.memory("VmRSS")
    with ExitStack() as stack:

        def connect(texts):
            return [stack.enter_context(server.send(text)) for text in texts]

        readers = connect([get(tensor_url("net", "large")), get("/v1/trajectories/long/file")] * 50)
        starts = [
            f"{start} HTTP/1.1\r\nContent-Length: 999\r\n\r\n"
            for start in (upload, "PUT /v1/caches/c")
        ]
        writers = connect([*starts, "GET / HTTP/1.1\r\nX: ", "GET /"] * 25)
        others = connect([""] * 800)
        assert all(wire.recv(12) == b"HTTP/1.1 200" for wire in readers)
        for url, body in [(small, SMALL.data), (small + "?slice=:9", SMALL.data[:9])]:
            for wire in writers:
                wire.sendall(b"x")
            for wire in others:
                wire.sendall(get(url).encode())
            assert all(read_reply(wire).body == body for wire in others)
        assert server.read(FILE) == TEXT
        metrics = server.metrics()
        assert metrics["slabd_http_connections"] == 1001
        assert 0 < metrics["slabd_pool_used_bytes"] <= POOL - metrics["slabd_pool_idle_bytes"]
        assert is_sanitized() or server.memory("VmHWM") < memory + POOL + 1000 * (160 << 10)
    wait_until(lambda: server.metrics()["slabd_http_connections"] == 1, "the connections to end")
    assert server.metrics()["slabd_pool_used_bytes"] == 0
    wait_until(lambda: set(descriptors(server)) <= set(before), "the descriptors to close")
    assert len(descriptors(server)) <= len(before)


def test_exactly_128_busy_connections_are_served(server):
    with ExitStack() as stack:
        wires = [stack.enter_context(server.send("")) for _ in range(128)]
        for url in [tensor_url("net", "small"), "/v1/trajectories/run/frames/1"] * 5:
            expected = server.read(url)
            for wire in wires:
                wire.sendall(get(url).encode())
            assert all(read_reply(wire).body == expected for wire in wires)


def test_reads_stay_whole_among_ingests_and_deletes(server):
    done, churned = threading.Event(), con_text(70, 50, seed=1)

    def connect():
        client = copy.copy(server)
        client.connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=120)
        return closing(client.connection), client

    def read(key):
        closer, client = connect()
        with closer:
            while not done.is_set():
                assert client.read(tensor_url("net", "small")) == SMALL.data
                assert gzip.decompress(client.get(FILE, {"Accept-Encoding": "gzip"}).body) == TEXT
                for url, body in (
                    ("/v1/trajectories/t/file", churned),
                    (tensor_url("m", "w"), SMALL.data),
                ):
                    reply = client.get(url)
                    assert reply.status in (404, 409) or reply.body == body
                client.read("/v1/frames?where=Cu>2&shuffle=1&limit=64&format=safetensors")
                client.read("/v1/models/net/stats?match=small")
                assert client.request("PUT", f"/v1/caches/c/{key}", b"x").status in (200, 404)
                assert client.get(f"/v1/caches/c/{key}").status in (200, 404)
                client.metrics()

    with ThreadPoolExecutor() as threads:
        readers = [threads.submit(read, key) for key in range(4)]
        try:
            for _ in range(3):
                assert server.request("PUT", "/v1/caches/c", {"config": "a"}).status == 201
                assert server.upload("t", churned)["state"] == "done"
                assert server.upload("m", safetensors_bytes({"w": SMALL}))["state"] == "done"
                for url in "/v1/trajectories/t", "/v1/models/m", "/v1/caches/c":
                    assert server.request("DELETE", url).status == 204
        finally:
            done.set()
        for reader in readers:
            reader.result()
