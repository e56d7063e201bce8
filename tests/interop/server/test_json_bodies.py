"""What JSON bodies may hold and cost, and values that a JSON library would not keep by itself."""

import json
import os
import struct

import numpy as np
import pytest
import safetensors.numpy

from tests.support.server import is_sanitized

MIB = 1 << 20
BATCH = "/v1/models/m/batch"
ROUTES = [
    ("POST", BATCH),
    ("POST", "/v1/frames/batch"),
    ("POST", "/v1/ingest"),
    ("PUT", "/v1/models/new"),
    ("PUT", "/v1/caches/c"),
]
VALUES = np.arange(10, dtype="u1")


@pytest.fixture
def files(data):
    safetensors.numpy.save_file({"v": VALUES, "w": np.array([0.1, 0.7])}, data / "m.safetensors")
    (data / "t.xyz").write_text("1\nenergy=-1.5\nH 0 0 0\n1\nenergy=-2.5\nH 0 0 1\n")
    return data


@pytest.fixture
def server(files, serve):
    return serve()


def compact(value):
    return json.dumps(value, separators=(",", ":")).encode()


def test_a_body_of_empty_objects_is_refused_before_it_takes_memory(server):
    body = b"[" + b"{}," * (16 * MIB // 3 - 2) + b"{}]"
    before = server.memory("VmHWM")
    for method, path in ROUTES:
        assert "empty or tiny values" in server.request(method, path, body).problem(400)
    assert is_sanitized() or server.memory("VmHWM") - before < 80 * MIB


def test_a_tree_counts_against_the_pool(files, serve):
    server = serve("--pool-bytes", "16M")
    entries = [{"name": "absent"}] * 100_000
    body = compact({"tensors": entries})
    assert len(body) < 2 * MIB
    assert "--pool-bytes" in server.request("POST", BATCH, body).problem(503)
    assert "absent" in server.request("POST", BATCH, {"tensors": entries[:1000]}).problem(404)


def test_a_batch_of_100000_frames_is_read(server):
    frames = [{"trajectory": "t", "frame": i % 2} for i in range(100_000)]
    reply = server.request("POST", "/v1/frames/batch", {"frames": frames, "fields": ["energy"]})
    assert safetensors.numpy.load(reply.body)["energy"].tolist() == [-1.5, -2.5] * 50_000


def test_a_list_of_100000_paths_is_read(server):
    assert server.ingest(*["t.xyz"] * 100_000)["state"] == "done"


def test_rows_may_fill_a_whole_body(server):
    rows = np.arange(8 * MIB - 100) * 7 % 10
    body = compact({"tensors": [{"name": "v", "rows": rows.tolist()}]})
    reply = server.request("POST", BATCH, body)
    assert reply.status == 200, reply.body[:500]
    assert np.array_equal(safetensors.numpy.load(reply.body)["v"], VALUES[rows])


def test_integers_past_2_to_the_63_are_exact(server):
    settings = {"config": "ÿ1", "max_bytes": 2**53 + 1, "expected_samples": 2**64 - 1}
    reply = server.request("PUT", "/v1/caches/c", settings)
    assert reply.status == 201, reply.body
    for cache in reply.json(), server.items("/v1/caches")[0]:
        assert {key: cache[key] for key in settings} == settings


def test_a_bad_body_is_refused_with_its_cause_and_place(server):
    cases = [
        (b'{"config": "a" "b"}', "at byte 18"),
        (b'{"config": "a", "config": "b"}', 'at byte 16, the key "config" is given twice'),
        (b'{"a\\"b": 1, "a\\"b": 2}', 'the key "a\\"b" is given twice'),
        (b'{"config": "\xff"}', "at byte 12"),
        (b'{"config": "a"} x', "at byte 17"),
        (b'{"config\\u0000": "a"}', "NUL"),
        (b'{"config": "a\\u0000"}', "without \\u0000"),
        (b'{"config": 18446744073709551615}', "must be a string, not 18446744073709551615"),
        (b'{"config": "a", "max_bytes": 18446744073709551616}', "not 18446744073709551616"),
        (b'{"config": "a", "max_bytes": 0.1}', "not 0.1"),
        (b'{"config": "a", "max_bytes": -1}', "not -1"),
        (b'{"config": "a", "max_bytes": "1"}', 'not "1"'),
        (b'{"config": "a", "max_bytes": 1e999}', "at byte 34"),
        (b'{"config": ' + b"[" * 63 + b"]" * 63 + b"}", "must be a string"),
        (b'{"config": ' + b"[" * 64 + b"]" * 64 + b"}", "more than 64 deep"),
        (b'{"a":' * 100_000, "more than 64 deep"),
    ]
    for body, words in cases:
        assert words in server.request("PUT", "/v1/caches/c", body).problem(400), body[:80]


def test_metadata_stays_as_it_was_written(data, serve):
    metadata = b'{"big":123456789012345678901234567890,"k\\u0000":1.50}'
    safetensors.numpy.save_file({"v": VALUES}, data / "part.safetensors")
    index = b'{"metadata":%s,"weight_map":{"v":"part.safetensors"}}' % metadata
    (data / "m.safetensors.index.json").write_bytes(index)
    assert b'"metadata":' + metadata in serve().read("/v1/models/m")


def test_names_keep_their_nuls_and_other_bytes_are_read_as_latin_1(data, serve):
    header = compact({"a\0b": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}})
    (data / "m.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + b"\7")
    (data / os.fsdecode(b"caf\xe9.xyz")).write_text("no frame")
    server = serve()
    assert [item["name"] for item in server.items("/v1/models/m/tensors")] == ["a\0b"]
    reply = server.request("POST", BATCH, {"tensors": [{"name": "a\0b", "as": "x"}]})
    assert safetensors.numpy.load(reply.body)["x"].tolist() == [7]
    assert "café.xyz" in [file["path"] for file in server.ingest(".")["files"]]


def test_reals_are_as_short_as_they_can_be(server):
    stats = json.loads(server.read("/v1/models/m/tensors/w/stats"), parse_float=str)
    assert (stats["min"], stats["max"]) == ("0.1", "0.7")
