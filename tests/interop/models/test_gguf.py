"""GGUF files, against the gguf package."""

import os
import random
import struct

import gguf
import ml_dtypes
import numpy as np
import pytest

from tests.support.gguf_files import (
    dequantised,
    gguf_bytes,
    info,
    key,
    random_blocks,
    string,
    write_gguf,
)
from tests.support.models import (
    Tensor,
    assert_serves_values,
    parsed,
    tensor_of,
    tensor_url,
    write,
    write_model,
)
from tests.support.server import Server, wait_until

DEQUANTISED = ["Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K"]
DEQUANTISED += ["IQ4_NL", "IQ4_XS", "MXFP4"]
# The package has a wrong size for Q8_1, which is written by hand instead.
QUANTISED = [
    kind.name
    for kind, (size, _) in gguf.GGML_QUANT_SIZES.items()
    if size > 1 and kind.name != "Q8_1"
]
SHAPE = (3, 7, 768)
BLOCKS = {kind: random_blocks(kind, SHAPE) for kind in QUANTISED}
LARGE = random_blocks("Q6_K", (600, 1280))
PLAIN = {
    dtype: Tensor.random(dtype, (2, 3, 5))
    for dtype in ("F32", "F16", "F64", "I8", "I16", "I32", "I64")
}
BF16 = Tensor.random("BF16", (2, 8))
WEIGHT = np.random.default_rng(0).normal(size=(8, 64)).astype(np.float32)
Q8 = gguf.quantize(WEIGHT, gguf.GGMLQuantizationType.Q8_0)
SMALL = {"w": ("Q8_0", Q8), "norm": WEIGHT[0], "ids": np.arange(4, dtype=np.int32)}


def add_keys(writer):
    writer.add_custom_alignment(64)
    writer.add_token_list([f"token {i}" for i in range(20_000)])
    writer.add_array("nested", [[1, 2], [3]])
    writer.add_string("name", 'a "naïve" <b>')
    writer.add_bool("flag", True)
    writer.add_int8("i8", -3)
    writer.add_int64("i64", -(2**63))
    writer.add_uint64("u64", 2**64 - 1)
    writer.add_float32("f32", 0.25)
    writer.add_float64("f64", 0.1)


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    root = tmp_path_factory.mktemp("gguf")
    tensors = {kind: (kind, blocks) for kind, blocks in BLOCKS.items()}
    tensors |= {name: tensor.array() for name, tensor in PLAIN.items()}
    tensors |= {"BF16": ("BF16", BF16.array().view(np.uint8)), "large": ("Q6_K", LARGE)}
    write_gguf(root / "data/all.gguf", tensors, add_keys)
    write_gguf(root / "data/small/model.gguf", SMALL)
    write_model(root / "data/small", {"w": Tensor.of(WEIGHT)})
    write(root / "data/q8_1.gguf", gguf_bytes([info(b"w", [32, 2], 9)], data=bytes(range(72))))
    with (
        Server(root / "data", root / "best") as best,
        Server(root / "data", root / "portable", "--portable-kernels") as portable,
    ):
        yield best, portable


@pytest.fixture
def server(servers):
    return servers[0]


def test_a_file_lists_what_the_package_reads(server):
    expected = {
        tensor.name: [
            tensor.tensor_type.name,
            tensor.shape.tolist()[::-1],
            tensor.data_offset,
            tensor.n_bytes,
        ]
        for tensor in gguf.GGUFReader(server.data / "small/model.gguf").tensors
    }
    items = server.items("/v1/models/small/model.gguf/tensors")
    assert {i["name"]: [i["dtype"], i["shape"], i["start"], i["bytes"]] for i in items} == expected
    model = server.json("/v1/models/all.gguf")
    assert model["parameters"]["Q4_K"] == np.prod(SHAPE)
    assert model["metadata"] == {
        "general.architecture": "llama",
        "general.alignment": 64,
        "name": 'a "naïve" <b>',
        "flag": True,
        "i8": -3,
        "i64": -(2**63),
        "u64": 2**64 - 1,
        "f32": 0.25,
        "f64": 0.1,
    }
    for name, tensor in (PLAIN | {"BF16": BF16}).items():
        assert tensor_of(server.get(tensor_url("all.gguf", name))) == tensor
    assert server.read(tensor_url("q8_1.gguf", "w"), rows=1) == bytes(range(36, 72))


@pytest.mark.parametrize("kind", DEQUANTISED)
def test_any_selection_equals_the_packages_values(servers, kind):
    values = dequantised(kind, BLOCKS[kind])
    assert_serves_values(servers, tensor_url("all.gguf", kind), values, random.Random(kind))


def test_a_tensor_of_many_windows_equals_the_packages_values(servers):
    values = dequantised("Q6_K", LARGE)
    assert_serves_values(servers, tensor_url("all.gguf", "large"), values, random.Random(0), 8)


def test_whole_rows_of_every_type_come_as_their_blocks(server):
    for kind, blocks in BLOCKS.items():
        for query, expected in [
            ({}, blocks),
            ({"rows": "5,0,0", "axis": 1}, blocks[:, [5, 0, 0]]),
            ({"slice": "::-1,3,:"}, blocks[::-1, 3]),
            ({"part": "1/3", "slice": "0,0"}, blocks[1, 0]),
            ({"slice": "0:0"}, blocks[:0]),
        ]:
            found = tensor_of(server.get(tensor_url("all.gguf", kind), **query))
            assert found == Tensor(kind, (*expected.shape[:-1], SHAPE[-1]), expected.tobytes())


@pytest.mark.parametrize(
    "query",
    [
        "slice=...,:256",
        "slice=...,::-1",
        "slice=...,0",
        "slice=0,0,0",
        "part=0/3&axis=-1",
        "format=npy",
        "format=json",
        "format=safetensors",
    ],
)
def test_anything_else_needs_a_dtype(server, query):
    url = f"{tensor_url('all.gguf', 'Q4_K')}?{query}"
    assert "dtype=" in server.get(url).problem(400)
    assert server.get(url, dtype="F32").status == 200


def test_a_type_without_a_dequantiser_says_so(server):
    for kind in set(QUANTISED) - set(DEQUANTISED):
        url = tensor_url("all.gguf", kind)
        for refused in (f"{url}?dtype=F32", f"{url}/stats", f"{url}?format=json"):
            assert "cannot dequantise" in server.get(refused).problem(400)
    (item,) = server.items("/v1/models/all.gguf/stats", match="IQ1_S")
    assert item["count"] is None
    differences = server.items("/v1/models/all.gguf/diff", **{"with": "all.gguf"})
    assert {item["status"] for item in differences} == {"same"}


def test_a_batch_is_safetensors_once_it_has_a_dtype(server):
    url = "/v1/models/small/model.gguf/batch"
    detail = server.get(url).problem(400)
    assert '"w"' in detail and "dtype=" in detail
    assert parsed(server.read(url, dtype="BF16")) == {
        "w": Tensor.of(dequantised("Q8_0", Q8).astype(ml_dtypes.bfloat16)),
        "norm": Tensor.of(WEIGHT[0].astype(ml_dtypes.bfloat16)),
        "ids": Tensor.of(SMALL["ids"]),
    }


def test_statistics_and_differences_are_of_the_dequantised_values(server):
    values, url = dequantised("Q8_0", Q8).astype(np.float64), "/v1/models/small/model.gguf"
    stats = server.json(f"{url}/tensors/w/stats", slice="1:,5:40")
    assert (stats["min"], stats["count"]) == (values[1:, 5:40].min(), values[1:, 5:40].size)
    (item,) = server.items(f"{url}/stats", match="w")
    assert item["std"] == pytest.approx(values.std(), rel=1e-12)
    (item,) = server.items(f"{url}/diff", match="w", **{"with": "small"})
    assert (item["status"], item["max_abs"]) == ("changed", np.abs(values - WEIGHT).max())


def write_split(path, **options):
    write_gguf(path, SMALL, split_max_tensors=1, **options)
    return sorted(path.parent.glob(f"{path.stem}-*"))


def test_the_files_of_a_split_are_one_model(data, serve):
    paths = write_split(data / "org/net-Q8_0.gguf", small_first_shard=True)
    serve().stop()
    server = serve()
    assert server.json("/v1/jobs")["total"] == 1
    assert [item["name"] for item in server.items("/v1/models")] == ["org/net-Q8_0.gguf"]
    url = "/v1/models/org/net-Q8_0.gguf"
    model = server.json(url)
    assert [file["path"] for file in model["files"]] == [f"org/{path.name}" for path in paths]
    assert (len(paths), model["metadata"]["general.architecture"]) == (4, "llama")
    batch = parsed(server.read(f"{url}/batch", dtype="F32"))
    assert batch["w"] == Tensor.of(dequantised("Q8_0", Q8)) and set(batch) == set(SMALL)
    for path in paths:
        assert server.read(f"/hub/org/resolve/main/{path.name}") == path.read_bytes()

    paths[1].chmod(0o600)
    server.get(f"{url}/tensors/w").problem(409)
    assert server.ingest(paths[1])["counts"]["ingested"] == 1
    assert server.read(f"{url}/tensors/w") == Q8.tobytes()


def test_a_split_that_is_being_overwritten_is_never_served_as_a_mix(data, serve):
    steps = [{name: np.full(4, step, np.float32) for name in "abc"} for step in (0, 1)]
    write_gguf(data / "org/net.gguf", steps[0], split_max_tensors=1)
    write_gguf(data / ".next/net.gguf", steps[1], split_max_tensors=1)
    server, url = serve("--rescan", "1"), "/v1/models/org/net.gguf"
    *earlier, last = sorted((data / ".next").iterdir())
    for count, path in enumerate(earlier, 1):
        write(data / "org" / path.name, path.read_bytes())
        server.get(f"/hub/org/resolve/main/{last.name}").problem(409)
        waits = f"{count} of its 3 shards".encode()
        wait_until(lambda w=waits: w in server.get(f"{url}/tensors/c").body, "a scan")
        for refused in (f"{url}/tensors/a", f"{url}/batch", f"/hub/org/resolve/main/{last.name}"):
            assert "being written" in (detail := server.get(refused).problem(409))
            assert "index" not in detail
    write(data / "org" / last.name, last.read_bytes())
    wait_until(lambda: server.get(f"{url}/batch").status == 200, "a scan")
    assert parsed(server.read(f"{url}/batch")) == {k: Tensor.of(v) for k, v in steps[1].items()}
    assert server.read(f"/hub/org/resolve/main/{last.name}") == last.read_bytes()


def failures_of(server, job):
    return {item["path"]: item["error"] for item in job["files"] if item["status"] == "failed"}


def test_a_broken_split_is_refused(data, serve):
    write_split(data / "lacking/m.gguf")[2].unlink()
    write_split(data / "headless/m.gguf")[0].unlink()
    _, second, third = write_split(data / "swapped/m.gguf")
    third.write_bytes(second.read_bytes())
    other = {name: WEIGHT for name in ("w", "b", "c")}
    write_gguf(data / ".other/m.gguf", dict(reversed(other.items())), split_max_tensors=1)
    (data / ".other" / third.name).replace(write_split(data / "twice/m.gguf")[2])
    write_gguf(data / ".more/m.gguf", other | {"d": WEIGHT, "e": WEIGHT}, split_max_tensors=2)
    (data / ".more" / third.name).replace(write_split(data / "mixed/m.gguf")[2])
    server = serve("--no-scan")
    failures = failures_of(server, server.ingest("."))
    for path, words in {
        "lacking/m-00001": "file 3 of 3: the file is missing",
        "headless/m-00002": "file 2 of a split of 3",
        "swapped/m-00001": "says that it is file 2 of 3",
        "twice/m-00001": '"w" twice',
        "mixed/m-00001": "do not add up",
    }.items():
        assert words in failures[f"{path}-of-00003.gguf"]
    assert server.items("/v1/models") == []


def array_of(kind, count, items=b""):
    return struct.pack("<IQ", kind, count) + items


W = info(b"w", [4])
REFUSED = {
    "empty": (b"", "empty"),
    "pointer": (b"version https://git-lfs.github.com/spec/v1\n", "git-lfs"),
    "other": (b"some other kind of file", "does not start as a GGUF"),
    "version": (gguf_bytes(version=1), "version 1"),
    "big_endian": (gguf_bytes(version=3 << 24), "big-endian"),
    "cut_header": (gguf_bytes([W])[:40], "cut short"),
    "cut_data": (gguf_bytes([W], data=bytes(15)), "ends at byte 80 but the file has 79"),
    "many": (b"GGUF" + struct.pack("<IQQ", 3, 2**62, 0), "limit"),
    "long_string": (gguf_bytes(keys=[key(b"k", 8, struct.pack("<Q", 2**64 - 1))]), 'key "k"'),
    "long_array": (gguf_bytes(keys=[key(b"k", 9, array_of(10, 2**61))]), "cut short"),
    "deep": (gguf_bytes(keys=[key(b"k", 9, array_of(9, 1) * 99)]), "nested"),
    "value_type": (gguf_bytes(keys=[key(b"k", 13, string(b""))]), "type 13"),
    "alignment": (gguf_bytes(keys=[key(b"general.alignment", 4, bytes(4))]), "power of two"),
    "tensor_type": (gguf_bytes([info(b"w", [4], 99)]), 'tensor "w": its type, number 99'),
    "part_block": (gguf_bytes([info(b"w", [16, 2], 8)]), "does not fill blocks of Q8_0"),
    "huge": (gguf_bytes([info(b"w", [2**40, 2**40])]), "too many elements"),
    "far": (gguf_bytes([info(b"w", [4], offset=2**64 - 32)]), "past the end"),
    "unaligned": (gguf_bytes([info(b"w", [4], offset=4)]), "alignment"),
    "overlap": (gguf_bytes([W, info(b"v", [4])]), "overlap"),
    "repeated": (gguf_bytes([W, info(b"w", [4], offset=32)]), '"w" twice'),
    "name": (gguf_bytes([info(b"\xff", [4])]), "UTF-8"),
}


def test_a_damaged_or_unsupported_file_is_refused_by_name(data, serve):
    for name, (content, _) in REFUSED.items():
        write(data / f"{name}.gguf", content)
    write(data / "good.gguf", gguf_bytes([W], version=2))
    server = serve("--no-scan")
    failures = failures_of(server, server.ingest("."))
    for name, (_, words) in REFUSED.items():
        assert words in failures[f"{name}.gguf"]
    assert [item["name"] for item in server.items("/v1/models")] == ["good.gguf"]


def test_an_upload_and_a_file_named_outright_are_known_by_their_bytes(data, serve):
    content = write_gguf(data / "blob", SMALL).read_bytes()
    server = serve()
    assert server.upload("up", content)["state"] == "done"
    assert server.ingest("blob")["state"] == "done"
    for name in ("up", "blob"):
        assert server.read(tensor_url(name, "w")) == Q8.tobytes()
    assert server.read("/hub/up/resolve/main/model.gguf") == content


def test_the_last_row_of_a_huge_file_is_read_in_place(data, serve):
    rows, last = 400_000_000, random_blocks("Q4_K", (256,), seed=1)
    path = write(data / "huge.gguf", gguf_bytes([info(b"w", [256, rows], 12)], data=b""))
    os.truncate(path, path.stat().st_size + (rows - 1) * len(last))
    with path.open("ab") as file:
        file.write(last.tobytes())
    found = serve().read(tensor_url("huge.gguf", "w"), rows=-1, dtype="F32")
    assert found == dequantised("Q4_K", last).tobytes()
