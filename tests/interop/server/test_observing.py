"""Metrics, the access log, and what start-up prints."""

import json
import os
import shutil
import subprocess

import pytest

from tests.support.con import con_text
from tests.support.models import Tensor, tensor_url, write, write_model
from tests.support.server import Server, read_reply, wait_until

WEIGHT = Tensor.random("U8", (700_000,))
ODD = 'a\nforged "line" \x1b[2J'
TENSORS = 'method="GET",route="/v1/models/{model}/tensors/{tensor}"'


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("observing")
    write_model(root / "data/net", {"w": WEIGHT})
    write(root / "data/run.con", con_text())
    write(root / f"data/{ODD}.con", b"no frame\n")
    with Server(root / "data", root / "store") as started:
        for name in "w", "w", ODD:
            started.get(tensor_url("net", name))
        started.request("HEAD", tensor_url("net", "w"))
        started.request("BREW", '/%0A"}')
        started.request("PUT", "/v1/caches/c", {"config": ODD})
        started.request("PUT", "/v1/caches/c/1", bytes(123))
        started.read("/v1/caches/c/1")
        yield started


def test_metrics_count_by_route_and_gauge_the_store(server):
    missing = len(server.get(tensor_url("net", ODD)).body)
    expected = {
        f'slabd_http_requests_total{{{TENSORS},code="200"}}': 3,
        f'slabd_http_requests_total{{{TENSORS},code="404"}}': 2,
        f"slabd_http_sent_bytes_total{{{TENSORS}}}": 2 * len(WEIGHT.data) + 2 * missing,
        f'slabd_http_request_duration_seconds_bucket{{{TENSORS},le="+Inf"}}': 5,
        'slabd_http_requests_total{method="other",route="other",code="404"}': 1,
        'slabd_http_received_bytes_total{method="PUT",route="/v1/caches/{cache}/{key}"}': 123,
        'slabd_jobs_total{state="partial"}': 1,
        "slabd_jobs_queued": 0,
        "slabd_jobs_running": 0,
        "slabd_store_models": 1,
        "slabd_store_trajectories": 1,
        "slabd_store_groups": 1,
        "slabd_cache_samples": 1,
        "slabd_cache_hits": 1,
    }
    metrics = server.metrics()
    assert {name: metrics.get(name) for name in expected} == expected
    assert metrics[f"slabd_http_request_duration_seconds_sum{{{TENSORS}}}"] > 0
    assert not any("forged" in name or "BREW" in name for name in metrics)


def test_promtool_passes_the_metrics(server):
    if not shutil.which("promtool"):
        pytest.skip("promtool, of the package prometheus, is not on the PATH")
    command = ["promtool", "check", "metrics"]
    done = subprocess.run(command, input=server.read("/metrics"), capture_output=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, b"")


def test_start_up_tells_what_was_found_and_refused(server):
    with Server(server.data, server.store) as again:
        for started, words in [(server, "  refused a"), (again, "refused before: a")]:
            wait_until(
                lambda s=started: "ready: 1 model and 1 trajectory" in s.log(), "the summary"
            )
            assert words in started.log() and "access: anyone on this machine" in started.log()
            assert "\nforged" not in started.log() and "\x1b" not in started.log()
    assert "GET" not in server.log()


@pytest.mark.parametrize("form", ["plain", "json"])
def test_the_access_log_has_one_line_for_each_request(serve, tmp_path, form):
    log = write(tmp_path / "access.log", b"earlier\n")
    server = serve("--access-log", log, "--access-log-format", form, ready=False)
    sent = len(server.read("/v1/models?match=a%0A"))
    wait_until(lambda: b"match" in log.read_bytes(), "the first line")
    with server.send(b'GET /"\x1b\xff HTTP/1.1\r\n\r\n') as wire:
        read_reply(wire).problem(404)
    wait_until(lambda: log.read_bytes().count(b"\n") == 3, "the second line")
    server.send("PUT /v1/caches/c HTTP/1.1\r\nContent-Length: 9\r\n\r\n").close()
    wait_until(lambda: log.read_bytes().count(b"\n") == 4, "the third line")
    earlier, first, odd, left = log.read_text().splitlines()
    assert earlier == "earlier"
    if form == "plain":
        _, client, status, received, size, _, request = first.split(" ", 6)
        assert (client, status, received, size) == ("127.0.0.1", "200", "0", str(sent))
        assert request == "GET /v1/models?match=a%0A"
        assert odd.endswith(r'GET /"\x1B\xFF') and left.split()[2] == "499"
    else:
        wanted = {"client": "127.0.0.1", "route": "/v1/models", "query": "match=a%0A", "sent": sent}
        assert json.loads(first).items() >= wanted.items()
        assert (json.loads(odd)["path"], json.loads(left)["status"]) == ('/"\x1b\xff', 499)


def test_a_log_that_nobody_reads_loses_lines_and_holds_up_nothing(serve, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb"):
        server = serve("--access-log", tmp_path / "pipe")
        for _ in range(4500):
            assert server.get("/" + "x" * 2000).status == 404
        assert server.metrics()["slabd_access_log_lost_lines_total"] > 0
        server.stop()
