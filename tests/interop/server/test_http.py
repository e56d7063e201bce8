"""What operators and careful clients rely on: probes, signals and preconditions."""

import os
import signal
import subprocess
from contextlib import ExitStack

import pytest

from tests.support.con import con_text
from tests.support.models import Tensor, tensor_url, write, write_model
from tests.support.server import BIN, Server, read_reply, wait_until
from tests.support.slow_disk import slow_disk

WEIGHT = Tensor.random("U8", (2048, 1024))


def ask(server, path):
    with server.send(f"GET {path} HTTP/1.1\r\n\r\n") as wire:
        return read_reply(wire)


def test_the_server_is_built_on_its_libraries():
    linked = subprocess.check_output(["ldd", BIN / "slabd"], text=True)
    for library in "libmicrohttpd", "libjansson", "liblmdb", "libzstd":
        assert library in linked


@pytest.mark.parametrize("idle", [3, 150])
def test_probes_are_answered_while_idle_connections_fill_the_server(serve, idle):
    server = serve("--max-connections", 4)
    with ExitStack() as wires:
        admitted = [wires.enter_context(server.send("")) for _ in range(idle)][:3]
        assert ask(server, "/healthz").json() == {"status": "ok"}
        assert ask(server, "/readyz").json() == {"status": "ready"}
        assert "--max-connections" in ask(server, "/v1/models").problem(503)
        assert b"\nslabd_http_refused_connections_total 1\n" in ask(server, "/metrics").body
        for wire in admitted:
            wire.sendall(b"GET /v1/models HTTP/1.1\r\n\r\n")
            assert read_reply(wire).status == 200


@pytest.mark.parametrize("operation", ["read", "getattr"])
def test_a_stuck_file_system_holds_up_only_its_own_readers(data, tmp_path, operation):
    write_model(data / "net", {"w": WEIGHT})
    url, count = tensor_url("net", "w"), 2 * os.cpu_count()
    with (
        slow_disk(data, tmp_path / "disk") as disk,
        Server(disk.path, tmp_path / "store", prefix=disk.enter) as server,
        ExitStack() as stack,
    ):
        assert server.read(url, rows=0) == WEIGHT.data[:1024]  # so the file is open
        with disk.holding(operation):
            wires = [
                stack.enter_context(server.send(f"GET {url}?rows={row} HTTP/1.1\r\n\r\n"))
                for row in range(count)
            ]
            wait_until(disk.held, "a read to be stuck")
            wait_until(
                lambda: server.metrics()["slabd_http_requests_in_flight"] == count + 1, "all reads"
            )
            assert ask(server, "/healthz").status == 200
        for row, wire in enumerate(wires):
            assert read_reply(wire).body == WEIGHT.data[1024 * row : 1024 * (row + 1)]
        assert server.read(url) == WEIGHT.data


def test_sighup_reopens_the_access_log(serve, tmp_path):
    log, rotated = tmp_path / "access.log", tmp_path / "access.log.1"
    server = serve("--access-log", log)
    server.get("/before")
    wait_until(lambda: "/before" in log.read_text(), "the first line")
    log.rename(rotated)
    server.process.send_signal(signal.SIGHUP)
    wait_until(log.exists, "a new log")
    server.get("/after")
    wait_until(lambda: "/after" in log.read_text(), "the second line")
    assert "/after" not in rotated.read_text()

    log.rename(rotated)
    log.mkdir()
    server.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "cannot open the access log" in server.log(), "the complaint")
    server.get("/kept")
    wait_until(lambda: "/kept" in rotated.read_text(), "the line in the old file")


def test_sighup_without_a_log_does_nothing(serve):
    server = serve()
    server.process.send_signal(signal.SIGHUP)
    assert server.get("/healthz").status == 200
    assert server.process.poll() is None


def if_match(server, method, url, tag, body=None):
    return server.request(method, url, body, {"If-Match": tag})


@pytest.mark.parametrize("url", ["/v1/models/net", "/v1/trajectories/run"])
def test_an_entry_is_deleted_only_under_its_current_tag(serve, data, url):
    write_model(data / "net", {"w": WEIGHT})
    write(data / "run.con", con_text())
    server = serve()
    version = server.json(url)["version"]
    for wrong in '"0123"', f'W/"{version}"', version, '""':
        assert version in if_match(server, "DELETE", url, wrong).problem(412)
        if_match(server, "GET", url, wrong).problem(412)
    assert if_match(server, "GET", url, f'"{version}"').status == 200
    assert if_match(server, "DELETE", url, f'"0123", "{version}"').status == 204
    if_match(server, "DELETE", url, "*").problem(404)


@pytest.mark.parametrize("coding", ["identity", "gzip"])
def test_the_tag_of_a_download_allows_its_deletion(serve, data, coding):
    write(data / "run.con", con_text(100, 10))
    server = serve()
    tag = server.get("/v1/trajectories/run/file", {"Accept-Encoding": coding}).headers["ETag"]
    assert if_match(server, "DELETE", "/v1/trajectories/run", tag).status == 204


def test_regions_are_replaced_only_under_their_current_tag(serve, data):
    write(data / "a.bin", b"abcd")
    server, url = serve(), "/v1/models/raw"

    def regions(size):
        return {"tensors": [{"name": "w", "path": "a.bin", "dtype": "U8", "shape": [size]}]}

    if_match(server, "PUT", url, "*", regions(1)).problem(412)
    tag = '"' + server.request("PUT", url, regions(2)).json()["version"] + '"'
    assert if_match(server, "PUT", url, tag, regions(3)).status == 201
    if_match(server, "PUT", url, tag, regions(4)).problem(412)
    assert server.read(f"{url}/tensors/w") == b"abc"


def test_a_write_that_has_no_tag_to_check_is_not_made(serve):
    server = serve()
    assert server.request("PUT", "/v1/caches/c", {"config": "a"}).status == 201
    if_match(server, "DELETE", "/v1/caches/c", '"a"').problem(412)
    if_match(server, "POST", "/v1/ingest?name=run", '"a"', con_text()).problem(412)
    assert server.json("/v1/trajectories")["total"] == 0
    assert if_match(server, "DELETE", "/v1/caches/c", "*").status == 204


def test_a_small_connection_buffer_serves_short_urls_and_refuses_long_ones(serve, data):
    write_model(data / "net", {"w": WEIGHT})
    server, url = serve("--connection-bytes", "16K"), tensor_url("net", "w")
    assert server.read(url, rows=",".join(["1"] * 1000)) == WEIGHT.data[1024:2048] * 1000
    assert server.upload("run", con_text(100, 100))["state"] == "done"
    assert server.read("/v1/trajectories/run/file") == con_text(100, 100)
    assert ask(server, f"{url}?rows={'1,' * 10_000}1").status == 414
