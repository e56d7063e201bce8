"""Accept-Encoding."""

import gzip

import pytest
import zstandard

from tests.support.con import con_text
from tests.support.models import Tensor, tensor_url, write, write_model
from tests.support.server import Server, wait_until

TEXT = con_text(60, 300) + con_text(1, 5000)
FILE = "/v1/trajectories/run/file"


def unzstd(packed):
    """As a browser would: one frame, within a window of 8 MiB."""
    stream = zstandard.ZstdDecompressor(max_window_size=8 << 20).decompressobj()
    plain = stream.decompress(packed)
    assert stream.eof and not stream.unused_data
    return plain


UNPACK = {"gzip": gzip.decompress, "zstd": unzstd}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("compression")
    write(root / "data/run.con", TEXT)
    write_model(root / "data/net", {"w": Tensor("U8", (5000,), bytes(5000))})
    write(root / "data/net/config.json", {"words": ["same"] * 1000})
    with Server(root / "data", root / "store") as started:
        yield started
        wait_until(lambda: not started.metrics()["slabd_pool_used_bytes"], "the pool to empty")


@pytest.mark.parametrize("coding", UNPACK)
@pytest.mark.parametrize(
    "url",
    [
        "/openapi.yaml",
        "/v1/frames",
        "/v1/frames?format=extxyz",
        FILE,
        "/v1/trajectories/run/frames/0?format=con",
        "/v1/trajectories/run/frames/0",
        "/v1/trajectories/run/frames/-1",
    ],
)
def test_text_is_compressed_whole_or_streamed(server, url, coding):
    plain, packed = server.get(url), server.get(url, {"Accept-Encoding": coding})
    assert (plain.headers["Content-Encoding"], packed.headers["Content-Encoding"]) == (None, coding)
    assert UNPACK[coding](packed.body) == plain.body and len(packed.body) < len(plain.body) * 0.6
    head = server.request("HEAD", url, headers={"Accept-Encoding": coding})
    assert head.headers["Content-Encoding"] == coding
    assert all("Accept-Encoding" in reply.headers["Vary"] for reply in (plain, packed, head))


@pytest.mark.parametrize(
    ("accepted", "coding"),
    [
        ("gzip, deflate, br, zstd", "zstd"),
        ("zstd;q=0.5, GZIP", "gzip"),
        ("zstd; q=0, gzip;q=0.001", "gzip"),
        ("*", "gzip"),
        ("gzip;q=0.0, *", None),
        ("identity, gzip;q=0.5", None),
        ("br,,;", None),
    ],
)
def test_the_clients_preference_is_followed(server, accepted, coding):
    assert server.get(FILE, {"Accept-Encoding": accepted}).headers["Content-Encoding"] == coding


@pytest.mark.parametrize(
    "url",
    [
        tensor_url("net", "w"),
        tensor_url("net", "w") + "?format=json",
        "/v1/models/net/batch",
        "/v1/frames?format=safetensors",
        "/hub/net/resolve/main/config.json",
        "/healthz",
    ],
)
def test_tensors_downloads_and_short_replies_are_left_alone(server, url):
    reply = server.get(url, {"Accept-Encoding": "zstd, gzip"})
    assert (reply.headers["Content-Encoding"], reply.body) == (None, server.read(url))


def test_each_coding_has_its_own_tag_and_ranges_count_plain_bytes(server):
    tags = {
        c: server.get(FILE, {"Accept-Encoding": c}).headers["ETag"] for c in ("identity", *UNPACK)
    }
    for coding in tags:
        for tagged, tag in tags.items():
            reply = server.get(FILE, {"Accept-Encoding": coding, "If-None-Match": tag})
            assert reply.status == (304 if tagged == coding else 200)
    ranged = {"Accept-Encoding": "gzip", "Range": "bytes=100-"}
    for tagged, status, body in [("identity", 206, TEXT[100:]), ("gzip", 200, TEXT)]:
        reply = server.get(FILE, ranged | {"If-Range": tags[tagged]})
        assert (reply.status, reply.body, reply.headers["Content-Encoding"]) == (status, body, None)


def test_a_small_pool_sends_plain_text(server):
    with Server(None, server.store, "--pool-bytes", "1M") as small:
        assert small.get(FILE, {"Accept-Encoding": "gzip"}).body == TEXT
