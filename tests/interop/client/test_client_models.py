"""The Python client on models, against NumPy and the files; and how it meets a bad network."""

import os
import pickle
import pty
import random
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

import slabd
from slabd import download
from tests.support.models import NUMPY_DTYPES, Tensor, random_index, write_model, write_sharded
from tests.support.relay import Relay
from tests.support.server import ROOT, Server, make_certificate, wait_until

CUBE = np.arange(7 * 5 * 6, dtype=np.float32).reshape(7, 5, 6)
KINDS = {name: Tensor.random(name, (3, 4)) for name in NUMPY_DTYPES}
KINDS |= {"scalar": Tensor.random("F32", ()), "empty": Tensor.random("F32", (0, 3))}
BLOCKS = np.random.default_rng(0).integers(0, 256, (3, 2, 16), np.uint8)
LAYERS = {
    f"layers.{n}.{name}": np.random.default_rng([n, size]).random((64, size), np.float32)
    for n in range(3)
    for name, size in [("q.weight", 1024), ("o.weight", 512), ("norm", 3)]
} | {"steps": np.arange(4)}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("client")
    write_model(
        root / "data/org/tensors", {"a/b c": Tensor.of(CUBE), "f4": Tensor.random("F4", (4,))}
    )
    write_model(root / "data/kinds", KINDS)
    packed = {"w_blocks": BLOCKS, "w_scales": np.full((3, 2), 128, np.uint8)}
    write_model(root / "data/mxfp4", {name: Tensor.of(array) for name, array in packed.items()})
    shards = {
        f"{n}.safetensors": {name: Tensor.of(LAYERS[name]) for name in sorted(LAYERS)[n::2]}
        for n in range(2)
    }
    write_sharded(root / "data/net", shards)
    with Server(root / "data", root / "store") as server:
        yield server


@pytest.fixture
def client(server):
    with slabd.connect(server.url) as client:
        yield client


@pytest.fixture
def in_parts(monkeypatch):
    """Makes a small model count as large."""
    monkeypatch.setattr(download, "BYTES_FOR_A_CONNECTION", 100_000)


def assert_same(ours, theirs):
    assert (ours.dtype, ours.shape, ours.tobytes()) == (
        theirs.dtype,
        theirs.shape,
        theirs.tobytes(),
    )


def assert_all_same(ours, theirs):
    assert sorted(ours) == sorted(theirs)
    for name in theirs:
        assert_same(ours[name], theirs[name])


def test_indexing_follows_numpy(client):
    tensor, rng = client.model("org/tensors")["a/b c"], random.Random(0)
    assert (tensor.shape, tensor.dtype) == (CUBE.shape, CUBE.dtype)
    s = np.s_
    indexes = [random_index(rng, CUBE.shape)[0] for _ in range(150)]
    indexes += [s[[5, -1, 5]], s[:, [[1], [0]], [2, 3]], s[1, :, [4, 0]], s[[1], ..., 2, 3], s[[]]]
    indexes += [CUBE > 100, CUBE[:, 0, 0] > 70, s[None, 2, None], s[True], s[1, False], s[1, 2, 3]]
    indexes += [s[:, np.int64(2)], s[:: 1 << 70], s[np.array([3], np.uint8), ::-2], s[[], 2], ()]
    for index in indexes:
        assert_same(tensor[index], CUBE[index])
        assert type(tensor[index]) is type(CUBE[index])
    for wrong in 7, s[0, 0, 0, 0], [9], "a", 1.5, s[::0]:
        with pytest.raises(IndexError) as caught:
            tensor[wrong]
        assert isinstance(caught.value, slabd.Error)
    assert_same(tensor.read(1, dtype=np.float16), CUBE[1].astype("f2"))
    assert_same(np.asarray(tensor), CUBE)


def test_an_index_of_applied_mxfp4_refers_to_the_applied_shape(client):
    sizes = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6], np.float32)
    codes = np.stack([BLOCKS & 15, BLOCKS >> 4], -1).reshape(3, 64)
    values, tensor = 2 * np.concatenate([sizes, -sizes])[codes], client.model("mxfp4")["w_blocks"]
    for index in np.s_[:, :], np.s_[1, -1], np.s_[:, 40:], ...:
        np.testing.assert_array_equal(tensor.read(index, scale="apply"), values[index], strict=True)
    assert_same(tensor[:, :], BLOCKS)


def test_a_share_refuses_a_pattern_that_matches_nothing(client):
    with pytest.raises(slabd.Error, match="stepz"):
        client.model("net").load(["*.q.*", "stepz"], part=(0, 2), split={"*.q.*": 0})


def test_an_index_fetches_only_its_part(server):
    with Relay(server) as relay:
        tensor = slabd.connect(relay.url).model("net")["layers.0.q.weight"]
        before = relay.reply_bytes
        assert_same(tensor[[0, 63], ::2], LAYERS["layers.0.q.weight"][[0, 63], ::2])
        assert relay.reply_bytes - before < 2 * 512 * 4 + 1000
        assert relay.connections == 1


def test_every_dtype_arrives_as_it_is(client):
    model = client.model("kinds")
    assert_all_same(model.load(), {name: tensor.array() for name, tensor in KINDS.items()})
    assert_same(model["BF16"][1:, ::2], KINDS["BF16"].array()[1:, ::2])
    assert_same(model["scalar"][...], KINDS["scalar"].array())
    narrow = client.model("org/tensors")
    assert_same(narrow["f4"][:3], Tensor.random("F4", (4,)).array()[:3].astype("f4"))
    assert narrow.load("f4")["f4"].tobytes() == Tensor.random("F4", (4,)).data


def test_a_load_matches_and_casts(client, in_parts):
    model = client.model("net")
    assert sorted(model.keys()) == sorted(LAYERS) and "nothing" not in model
    assert_all_same(model.load(), LAYERS)
    halves = {name: a.astype("f2") for name, a in LAYERS.items() if name.startswith("layers.1")}
    found = model.load(["layers.1.*", "steps"], dtype="F16")
    assert_all_same(found, halves | {"steps": LAYERS["steps"]})


@pytest.mark.parametrize("match", ["*", "layers.1.*"])
def test_the_ranks_shares_join_into_the_model(client, match):
    split = {"*.q.*": 0, "*.weight": {"axis": 1, "unit": 64}}
    shares = [client.model("net").load(match, part=(rank, 4), split=split) for rank in range(4)]
    assert sorted(shares[0]) == sorted(name for name in LAYERS if name.startswith(match[:-1]))
    for name in shares[0]:
        parts = [share[name] for share in shares]
        joined = np.concatenate(parts, int(".o." in name)) if "weight" in name else parts[3]
        assert_same(joined, LAYERS[name])
    for wrong in {"part": (0, 4)}, {"part": (0, 4), "split": {"*.k.*": 0}}, {"framework": "jax"}:
        with pytest.raises(slabd.Error):
            client.model("net").load(match, **wrong)


def test_a_load_resumes_wherever_its_connections_break(server, in_parts):
    cuts = [900, 300, 405, 700, 5000, 40_001, 123_457, 0, 250_000, 1, 77_777]
    with Relay(server, cuts) as relay:
        assert_all_same(slabd.connect(relay.url).model("net").load(), LAYERS)
        assert relay.connections >= len(cuts)
        assert relay.reply_bytes < 1.5 * sum(array.nbytes for array in LAYERS.values())


def test_a_load_never_mixes_two_versions(serve, data):
    write_model(data / "net", {"w": Tensor.random("U8", (500_000,), seed=1)})
    server = serve()

    def replace():
        write_model(data / "net", {"w": Tensor.random("U8", (500_000,), seed=2)})
        server.ingest("net")

    with Relay(server, [200_000]) as relay:
        relay.on_cut = replace
        model = slabd.connect(relay.url).model("net")
        for read in model.load, lambda: model["w"][0]:
            with pytest.raises(slabd.Error, match="version") as caught:
                read()
            assert caught.value.status == 409


def test_errors_carry_the_servers_words(client, server):
    with pytest.raises(slabd.Error) as caught:
        client.model("nothing")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.status, error.detail) == (404, server.get("/v1/models/nothing").problem(404))


def test_a_busy_server_is_tried_again_when_it_says(serve):
    server = serve("--max-connections", 2)
    with ExitStack() as stack:
        stack.enter_context(server.send(""))
        with pytest.raises(slabd.Error, match="--max-connections") as caught:
            slabd.connect(server.url, timeout=0.9).items("/v1/models")
        assert caught.value.status == 503

        def make_room():
            refused = "slabd_http_refused_connections_total"
            wait_until(lambda: server.metrics()[refused] == 2, "a second refusal")
            stack.close()

        helper = threading.Thread(target=make_room)
        helper.start()
        assert slabd.connect(server.url).items("/v1/models") == []
        helper.join()


def test_a_silent_server_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(slabd.Error) as caught:
        slabd.connect(f"127.0.0.1:{silent.getsockname()[1]}", timeout=0.1).get("/healthz")
    assert caught.value.status is None and "timed out" in caught.value.detail


def test_another_programs_page_is_an_error():
    class Page(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n<html>")

    with HTTPServer(("127.0.0.1", 0), Page) as other:
        threading.Thread(target=other.handle_request).start()
        with pytest.raises(slabd.Error, match="is this slabd"):
            slabd.connect(f"127.0.0.1:{other.server_port}").model("net")


def test_tls_is_verified_and_the_token_is_sent(serve, tmp_path, monkeypatch):
    certificate, key = make_certificate(tmp_path, "a")
    flags, token = ("--tls-cert", certificate, "--tls-key", key), "r" * 32
    server = serve(*flags, env={"SLABD_READ_TOKEN": token}, ready=False)
    monkeypatch.setenv("SLABD_URL", f"https://127.0.0.1:{server.port}")
    with pytest.raises(slabd.Error, match="CERTIFICATE_VERIFY_FAILED"):
        slabd.connect().items("/v1/models")
    with pytest.raises(slabd.Error) as caught:
        slabd.connect(cafile=certificate).items("/v1/models")
    assert caught.value.status == 401
    monkeypatch.setenv("SLABD_TOKEN", token)
    assert slabd.connect(cafile=certificate).items("/v1/models") == []


def test_only_a_terminal_gets_a_progress_bar(server):
    script = "import slabd; slabd.download.BYTES_FOR_A_CONNECTION = 1000; "
    script += f"slabd.connect({server.url!r}).model('net').load()"
    command, folder = [sys.executable, "-c", script], ROOT / "clients/python"
    assert subprocess.run(command, cwd=folder, stderr=subprocess.PIPE, check=True).stderr == b""
    ours, theirs = pty.openpty()
    subprocess.run(command, cwd=folder, stderr=theirs, check=True)
    assert b"net [" + b"#" * 24 + b"] 1/1 MB" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
