"""The checkpoints that people really have: what registers, and what is refused and why."""

import gzip
import io
import json
import pickle
import struct
import zipfile
from fnmatch import fnmatchcase

import pytest

from tests.support.models import (
    Tensor,
    entry,
    framed,
    safetensors_bytes,
    tensor_of,
    tensor_url,
    write,
    write_model,
    write_sharded,
)
from tests.support.server import Server

A, B, C = Tensor.random("F32", (3, 4), 1), Tensor.random("BF16", (5,), 2), Tensor.random("U8", (3,))
GOOD = safetensors_bytes({"a": A, "b": B})
BYTE = json.dumps(entry("U8", [1], 0, 1)).encode()
INDEX = "model.safetensors.index.json"
ODD_NAMES = ["", "a/b", "a b+c%2F?#&", 'q"\\\n\0', "名前🙂", "tensors", "stats", ".", ".."]
ODD_NAMES += ["x" * size + end for size in (502, 503, 504, 3000) for end in ("", "a", "b")]
ODD = {name: Tensor.random("I32", (2,), seed) for seed, name in enumerate(ODD_NAMES)}
MANY = 250_000
HOLE = 100 * 10**9


def zipped():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("archive/data.pkl", b"weights")
    return archive.getvalue()


BAD_FILES = {
    "lfs": (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git-lfs"),
    "html": (b"\n<!DOCTYPE html><html><body>Sign in</body></html>", "HTML"),
    "zip": (zipped(), "zip"),
    "pickle2": (pickle.dumps({"a": 1}, 2), "pickle"),
    "pickle4": (pickle.dumps(1000, 4), "pickle"),
    "gzip": (gzip.compress(GOOD), "gzip"),
    "empty": (b"", "empty"),
    "zeros": (bytes(100), "blank"),
    "tiny": (GOOD[:5], "only 5 bytes"),
    "cut_header": (GOOD[:40], f"needs {len(GOOD) - 58} bytes but the file has 40"),
    "cut_data": (GOOD[:-3], f"{len(GOOD)} bytes but this one has {len(GOOD) - 3}"),
    "trailing": (GOOD + b"\0", f"{len(GOOD)} bytes but this one has {len(GOOD) + 1}"),
    "long_header": (struct.pack("<Q", 2**64 - 1) + b"{}", "limit is 100000000"),
    "not_json": (framed(b'{"a": '), "invalid JSON at byte 6"),
    "not_utf8": (framed(b'{"\xff":' + BYTE + b"}", b"1"), "UTF-8"),
    "not_object": (framed(b"[]"), "not a JSON object"),
    "twice": (framed(b'{"a":' + BYTE + b',"\\u0061":' + BYTE + b"}", b"1"), '"a" twice'),
    "dtype": (framed({"a": entry("F31", [1], 0, 4)}, bytes(4)), '"F31" is not a dtype'),
    "no_shape": (framed({"a": {"dtype": "U8", "data_offsets": [0, 1]}}, b"1"), 'no "shape"'),
    "negative": (framed({"a": entry("U8", [-1], 0, 1)}, b"1"), "whole numbers"),
    "rank": (framed({"a": entry("U8", [1] * 65, 0, 1)}, b"1"), "at most 64"),
    "overflow": (framed({"a": entry("U8", [2**32, 2**32], 0, 0)}), "too many elements"),
    "half_byte": (framed({"a": entry("F4", [3], 0, 2)}, b"12"), "whole number of bytes"),
    "size": (framed({"a": entry("F32", [2], 0, 4)}, bytes(4)), "need 8 bytes"),
    "backward": (framed({"a": entry("U8", [1], 1, 0)}, b"1"), "data_offsets"),
    "wrapped": (framed({"a": entry("U8", [1], 2**64 - 2, 2**64 - 1)}, b"1"), "data_offsets"),
    "gap": (framed({"a": entry("U8", [1], 1, 2)}, b"12"), "gap"),
    "overlap": (
        framed({"a": entry("U8", [2], 0, 2), "b": entry("U8", [2], 1, 3)}, b"123"),
        '"a" and "b" overlap',
    ),
    "metadata": (framed({"__metadata__": [1]}), "__metadata__"),
}

# Each lies beside s.safetensors, which holds "a" and "b", and cut.bin, which is cut short.
BAD_INDEXES = {
    "lost_shard": ({"a": "s.safetensors", "c": "t.safetensors"}, 'shard "t.safetensors"'),
    "lost_tensor": ({"a": "s.safetensors", "c": "s.safetensors"}, 'lacks tensor "c"'),
    "cut_shard": ({"a": "s.safetensors", "b": "cut.bin"}, 'shard "cut.bin": the header describes'),
    "escape": ({"a": "../../outside.safetensors"}, "outside the data folders"),
    "escape_to_nothing": ({"a": "../../absent.safetensors"}, "outside the data folders"),
    "not_a_name": ({"a": 7}, "not a file's name"),
    "no_tensors": ({}, "lists no tensors"),
    "no_map": (None, "weight_map"),
}

METADATA = {
    "absent": ({}, {}),
    "null": ({"__metadata__": None}, {}),
    "blank": ({"__metadata__": {}}, {}),
    "numeric": ({"__metadata__": {"step": 7, "é": "pt"}}, {"step": 7, "é": "pt"}),
}


def write_refused(data):
    for name, (content, _) in BAD_FILES.items():
        write(data / f"bad/{name}.safetensors", content)
    write(data.parent / "outside.safetensors", GOOD)
    for name, (weight_map, _) in BAD_INDEXES.items():
        write(data / name / INDEX, {"weight_map": weight_map})
        write(data / name / "s.safetensors", GOOD)
        write(data / name / "cut.bin", GOOD[:-1])


def write_accepted(data):
    write_model(data / "odd", ODD)
    write_model(data / "nothing", {})
    for name, (extra, _) in METADATA.items():
        write_model(data / f"metadata/{name}", {"a": A}, **extra)
    # Its header's length starts as a pickle does.
    header = json.dumps({"a": entry(A.dtype, A.shape, 0, len(A.data))}).encode()
    write(data / "like_pickle.safetensors", framed(header.ljust(0x0280), A.data))

    folder = data / "sharded"
    write(folder / "1.safetensors", safetensors_bytes({"b": B}, __metadata__={"x": "1", "y": "1"}))
    write(folder / "sub/2.safetensors", safetensors_bytes({"c": C, "a": A, "b": C, "z": C}))
    weight_map = {"c": "sub/2.safetensors", "b": "1.safetensors", "a": "./sub/2.safetensors"}
    write(folder / INDEX, {"metadata": {"y": "2", "total_size": 61}, "weight_map": weight_map})

    folder = data / "variants"
    write_sharded(folder, {"model-1.safetensors": {"a": A}, "model-2.safetensors": {"b": B}})
    write_sharded(
        folder, {"model.fp16-1.safetensors": {"a": B}}, index="model.safetensors.index.fp16.json"
    )
    write(folder / "consolidated.safetensors", GOOD)
    write(folder / "._consolidated.safetensors", b"\0\5\x16\7")
    write_model(folder / "vae", {"a": C})

    repository = data / "models--org--name"
    snapshot = repository / "snapshots" / ("1" * 40)
    write(repository / "blobs/0a", GOOD)
    write(repository / "refs/main", b"1" * 40)
    snapshot.mkdir(parents=True)
    (snapshot / "model.safetensors").symlink_to("../../blobs/0a")


def write_large(data):
    header = framed(
        {
            "hole": entry("U8", [5, HOLE // 5], 0, HOLE),
            "last": entry(A.dtype, A.shape, HOLE, HOLE + len(A.data)),
        }
    )
    with write(data / "sparse.safetensors", header).open("r+b") as file:
        for offset in (2**31, 2**32):
            file.seek(len(header) + offset)
            file.write(b"%d" % (offset >> 31))
        file.seek(len(header) + HOLE - 1)
        file.write(b"!" + A.data)
    shards = {
        f"{shard}.safetensors": {
            f"experts.{i}.weight": Tensor("U32", (), struct.pack("<I", i))
            for i in range(shard, MANY, 4)
        }
        for shard in range(4)
    }
    write_sharded(data / "many", shards)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("files")
    for write_some in (write_refused, write_accepted, write_large):
        write_some(root / "data")
    with Server(root / "data", root / "store", "--no-scan") as server:
        server.files = {file["path"]: file for file in server.ingest(".")["files"]}
        yield server


def model_names(server, match):
    return [item["name"] for item in server.items("/v1/models", match=match, limit=2)]


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_refused_with_its_cause(server, name):
    result = server.files[f"bad/{name}.safetensors"]
    assert result["status"] == "failed"
    assert BAD_FILES[name][1] in result["error"]
    server.get(f"/v1/models/bad/{name}").problem(404)


@pytest.mark.parametrize("name", BAD_INDEXES)
def test_a_bad_index_is_refused_with_its_cause(server, name):
    result = server.files[f"{name}/{INDEX}"]
    assert result["status"] == "failed"
    assert BAD_INDEXES[name][1] in result["error"]
    server.get(f"/v1/models/{name}").problem(404)


@pytest.mark.parametrize("name", METADATA)
def test_metadata_may_be_missing_or_numeric(server, name):
    assert server.json(f"/v1/models/metadata/{name}")["metadata"] == METADATA[name][1]


def test_a_valid_file_may_start_like_another_kind(server):
    assert tensor_of(server.get(tensor_url("like_pickle", "a"))) == A


def test_a_model_may_have_no_tensors(server):
    assert server.json("/v1/models/nothing/tensors") == {"items": [], "total": 0, "next": None}


def test_any_name_is_listed_in_byte_order_and_can_be_read(server):
    items = server.items("/v1/models/odd/tensors", limit=1)
    assert [item["name"] for item in items] == sorted(ODD, key=str.encode)
    for item in items:
        assert tensor_of(server.get(item["url"])) == ODD[item["name"]]


def test_a_sharded_model_is_described_as_one(server):
    model = server.json("/v1/models/sharded")
    paths = ["sharded/1.safetensors", "sharded/sub/2.safetensors"]
    contents = [(server.data / path).read_bytes() for path in paths]
    assert model["files"] == [
        {"path": path, "bytes": len(content)} for path, content in zip(paths, contents, strict=True)
    ]
    assert (model["tensors"], model["bytes"]) == (3, 61)
    assert model["parameters"] == {"F32": 12, "BF16": 5, "U8": 3}
    assert model["metadata"] == {"x": "1", "y": "2", "total_size": 61}
    (listed,) = server.items("/v1/models", match="sharded*")
    assert listed == {key: model[key] for key in ("name", "version", "tensors", "bytes", "url")}
    for item, tensor in zip(server.items(model["url"] + "/tensors"), (A, B, C), strict=True):
        data = contents[item["file"]][item["start"] : item["end"]]
        assert Tensor(item["dtype"], tuple(item["shape"]), data) == tensor
        assert (item["numel"], item["bytes"]) == (tensor.array().size, len(data))


def test_the_index_wins_over_its_shards_with_a_warning(server):
    (warning,) = server.files[f"sharded/{INDEX}"]["warnings"]
    assert "sub/2.safetensors" in warning and '"b"' in warning
    assert tensor_of(server.get(tensor_url("sharded", "b"))) == B
    server.get(tensor_url("sharded", "z")).problem(404)


def test_variants_are_models_and_shards_are_not(server):
    ends = ["", "/consolidated", "/model.fp16", "/vae"]
    assert model_names(server, "variants*") == [f"variants{end}" for end in ends]
    assert tensor_of(server.get(tensor_url("variants/model.fp16", "a"))) == B


def test_a_hub_cache_is_served_through_its_links(server):
    assert tensor_of(server.get(tensor_url("org/name", "b"))) == B


def test_a_model_of_100_gb_serves_its_last_tensor_and_any_offset(server):
    for offset in (2**31, 2**32):
        span = {"Range": f"bytes={offset - 1}-{offset + 1}"}
        assert server.get(tensor_url("sparse", "hole"), span).body == b"\0%d\0" % (offset >> 31)
    assert tensor_of(server.get(tensor_url("sparse", "last"))) == A
    assert server.read(tensor_url("sparse", "hole"), slice="::-1,-1") == b"!\0\0\0\0"
    assert server.get(tensor_url("sparse", "hole"), {"Range": "bytes=-2"}).body == b"\0!"


def test_a_quarter_of_a_million_tensors_page_and_match(server):
    names = sorted(f"experts.{i}.weight" for i in range(MANY))
    items = server.items("/v1/models/many/tensors", limit=100_000)
    assert [item["name"] for item in items] == names
    assert server.read(items[-1]["url"]) == struct.pack("<I", 99999)

    globs = ["experts.1?.weight", "*777.*"]
    wanted = [name for name in names if any(fnmatchcase(name, glob) for glob in globs)]
    page, found = {"next": f"/v1/models/many/tensors?limit=50&match={'&match='.join(globs)}"}, []
    while page["next"]:
        page = server.json(page["next"])
        assert page["total"] == len(wanted)
        found += [item["name"] for item in page["items"]]
    assert found == wanted


def test_slices_that_select_nothing_are_empty(server):
    for text in ("0:0:2", "3:1"):
        found = tensor_of(server.get(tensor_url("variants", "a"), slice=text))
        assert found == Tensor("F32", (0, 4), b"")
