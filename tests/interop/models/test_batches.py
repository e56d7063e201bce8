"""Many selections as one safetensors file, against NumPy and the safetensors package."""

import json
import random
import struct

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
from safetensors.numpy import load, load_file

from tests.support.models import BITS, Tensor, parsed, write_model, write_sharded
from tests.support.selections import assert_same_values, cast, random_selection, random_tensors
from tests.support.server import Server, wait_until

RANDOM = random_tensors(random.Random(2), 200)
SMALL = {
    "net.0.weight": Tensor.random("BF16", (4, 6), 1),
    "net.0.bias": Tensor.random("F32", (3,), 2),
    "net.10.weight": Tensor.random("F16", (4, 6), 3),
    "ids": Tensor.random("I64", (5,), 4),
    "mask": Tensor.random("BOOL", (3,), 5),
    "*": Tensor.random("U8", (1,), 6),
    "long" * 200: Tensor.random("U8", (1,), 7),
}
BATCH, RANDOM_BATCH = "/v1/models/small/batch", "/v1/models/random/batch"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("batches")
    shards = {f"{n}.safetensors": dict(list(RANDOM.items())[n::3]) for n in range(3)}
    write_sharded(root / "data/random", shards)
    write_model(root / "data/small", SMALL, __metadata__={"format": "pt", "step": 7, "é": '"'})
    write_model(root / "data/empty", {})
    with Server(root / "data", root / "store") as server:
        yield server


def post(server, url, *entries):
    reply = server.request("POST", url, {"tensors": entries})
    assert reply.status == 200, reply.body[:500]
    return reply.body


def header_of(file):
    return json.loads(file[8 : 8 + struct.unpack_from("<Q", file)[0]])


def test_a_sharded_model_comes_as_one_aligned_file(server):
    file = server.read(RANDOM_BATCH)
    assert parsed(file) == RANDOM
    assert struct.unpack_from("<Q", file)[0] % 8 == 0
    for entry in header_of(file).values():
        assert entry["data_offsets"][0] * 8 % BITS[entry["dtype"]] == 0
    assert parsed(server.read("/v1/models/empty/batch")) == {}


def test_the_file_keeps_the_metadata_that_safetensors_allows(server):
    metadata = header_of(server.read(BATCH))["__metadata__"]
    assert metadata.items() >= {"format": "pt", "é": '"'}.items()
    assert all(isinstance(value, str) for value in metadata.values())


@pytest.mark.parametrize(
    ("globs", "names"),
    [
        (["*.weight"], ["net.0.weight", "net.10.weight"]),
        (["net.?.*", "*.weight", "ids"], ["net.0.weight", "net.0.bias", "net.10.weight", "ids"]),
        (["long" * 199 + "*"], ["long" * 200]),
    ],
)
def test_patterns_are_a_union(server, globs, names):
    assert parsed(server.read(BATCH, match=globs)) == {name: SMALL[name] for name in names}


def test_beside_a_pattern_only_floats_are_cast(server):
    file = server.read(BATCH, dtype="F64")
    assert post(server, BATCH, {"match": "*", "dtype": "F64"}) == file
    for name, found in parsed(file).items():
        array = SMALL[name].array()
        assert_same_values(found, cast(array, "F64") if name.startswith("net") else array)
    named = parsed(post(server, BATCH, {"name": "ids", "dtype": "F64"}))
    assert_same_values(named["ids"], cast(SMALL["ids"].array(), "F64"))


def test_random_selections_equal_numpy(server):
    rng, entries, expected = random.Random(3), [], {}
    for number, name in enumerate(rng.choices(list(RANDOM), k=2000)):
        query, expected[f"s{number}"] = random_selection(rng, RANDOM[name])
        for key in ("rows", "sections", "uneven"):
            if key in query and rng.random() < 0.5:
                query[key] = json.loads(query[key] if key == "uneven" else f"[{query[key]}]")
        entries.append({"name": name, "as": f"s{number}", **query})
    found = parsed(post(server, RANDOM_BATCH, *entries))
    assert found.keys() == expected.keys()
    for entry in entries:
        assert_same_values(found[entry["as"]], expected[entry["as"]], entry)


@pytest.mark.parametrize(
    ("entry", "sources"),
    [
        ({"match": "*bias", "as": "b"}, {"b": "net.0.bias"}),
        (
            {"match": "net.*.w*", "as": "*/*"},
            {"0/eight": "net.0.weight", "10/eight": "net.10.weight"},
        ),
        ({"match": "*.*bias*", "as": "*|*|*"}, {"net|0.|": "net.0.bias"}),
        ({"name": "*", "as": "a*\0é"}, {"a*\0é": "*"}),
        ({"name": "ids", "as": ""}, {"": "ids"}),
        ({"name": "ids", "as": None, "slice": None}, {"ids": "ids"}),
    ],
)
def test_as_renames(server, entry, sources):
    expected = {name: SMALL[source] for name, source in sources.items()}
    assert parsed(post(server, BATCH, entry)) == expected


@pytest.mark.parametrize(
    ("method", "body"), [("GET", None), ("POST", {"tensors": [{"match": "*", "slice": "..."}]})]
)
def test_a_batch_resumes_from_any_byte(server, method, body):
    whole = server.request(method, RANDOM_BATCH, body)
    size, tag = len(whole.body), whole.headers["ETag"]
    for first in [1, 8, size - 1, *random.Random(4).sample(range(size), 20)]:
        headers = {"Range": f"bytes={first}-", "If-Range": tag}
        reply = server.request(method, RANDOM_BATCH, body, headers)
        assert (reply.status, reply.body) == (206, whole.body[first:])
    assert server.request(method, RANDOM_BATCH, body, {"If-None-Match": tag}).status == 304
    version = whole.headers["Slabd-Version"]
    assert server.request(method, RANDOM_BATCH, body, version=version).body == whole.body
    server.request(method, RANDOM_BATCH, body, version="0").problem(409)


def test_batches_with_one_header_and_other_data_have_other_etags(server):
    bodies = [{"tensors": [{"match": "*.weight", "part": f"{n}/2"}]} for n in range(2)]
    first, second = (server.request("POST", BATCH, body) for body in bodies)
    assert header_of(first.body) == header_of(second.body)
    assert first.headers["ETag"] != second.headers["ETag"]


@pytest.mark.parametrize(
    ("entries", "status", "cause"),
    [
        ([{"name": "ids"}, {"match": "i*"}], 400, '"ids" is produced twice'),
        ([{"match": "net*", "as": "x"}], 400, '"x" is produced twice'),
        (
            [{"name": "ids"}, {"match": "z*"}],
            404,
            'tensors[1]: no tensor of the model matches "z*"',
        ),
        ([{"name": "id"}], 404, '"id"'),
        ([{"match": "net*", "part": "0/2"}], 400, '"net.0.bias": axis 0 has size 3'),
        ([{"name": "ids", "match": "*"}], 400, "either"),
        ([{}], 400, "either"),
        ([{"name": 3}], 400, '"name" must be a string'),
        ([{"name": "ids", "row": 1}], 400, 'no key "row"'),
        ([{"name": "ids", "rows": [1.5]}], 400, "rows must be integers"),
        ([{"name": "ids", "rows": [[1]]}], 400, "rows must be integers"),
        ([{"name": "ids", "slice": [0, 2]}], 400, '"slice" must be a string'),
        ([{"name": "ids", "slice": "0\0"}], 400, "u0000"),
        ([{"name": "ids", "slice": " " * 9000}], 400, "longer than"),
        ([{"name": "ids", "as": "__metadata__"}], 400, "choose another"),
        ([{"match": "i*", "as": "**"}], 400, "too many stars"),
        ([{"match": "*" * 2000}], 400, "at most 1024 bytes"),
        (["ids"], 400, "not a JSON object"),
        ([], 400, "needs an entry"),
        ("ids", 400, "must be an array"),
    ],
)
def test_a_bad_entry_is_refused_with_its_cause(server, entries, status, cause):
    assert cause in server.request("POST", BATCH, {"tensors": entries}).problem(status)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "must be JSON such as"),
        (b"[" * 100000, "must be JSON such as"),
        (b"[]", "must be an object"),
        (b"{}", '"tensors" is missing'),
        (b'{"tensors": [], "dtype": "F32"}', 'no key "dtype"; the keys are tensors'),
        (b'{"tensors": [{"name": "ids", "name": "mask"}]}', '"name" is given twice'),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_body_is_refused_with_its_cause(server, body, cause):
    assert cause in server.request("POST", BATCH, body).problem(400)


def test_a_changed_shard_fails_whatever_reads_it_and_nothing_else(serve, data):
    shards = {f"{name}.safetensors": {name: Tensor.random("F32", (4,))} for name in "ab"}
    shards["b.safetensors"]["empty"] = Tensor.random("F32", (0,))
    write_sharded(data / "m", shards)
    server = serve()
    (data / "m/b.safetensors").unlink()
    routes = ["batch", "stats", "diff?with=m", "tensors/b/stats", "tensors/b?format=json"]
    for route in [*routes, "tensors/empty/stats", "tensors/empty?format=json"]:
        assert "b.safetensors" in server.get(f"/v1/models/m/{route}").problem(409), route
    server.get("/v1/models/m/batch", {"Range": "bytes=0-7"}).problem(409)
    assert parsed(server.read("/v1/models/m/batch", match="a")) == shards["a.safetensors"]


def test_a_quarter_of_a_million_tensors_fit_the_default_pool_but_not_a_small_one(serve, data):
    tensors = {f"e.{n}.w": Tensor("U32", (1,), struct.pack("<I", n)) for n in range(250_000)}
    write_model(data / "m", tensors)
    with serve() as server:
        assert parsed(server.read("/v1/models/m/batch")) == tensors
        patterns = [{"match": f"e.{n}.*"} for n in range(0, 250_000, 50)]
        assert len(parsed(post(server, "/v1/models/m/batch", *patterns))) == len(patterns)
    server = serve("--pool-bytes", "8M")
    assert "--pool-bytes" in server.get("/v1/models/m/batch").problem(503)
    wait_until(lambda: b"\nslabd_pool_used_bytes 0\n" in server.read("/metrics"), "the refund")
    assert len(parsed(server.read("/v1/models/m/batch", match="e.2499*"))) == 111


# For each suffix, the axis that tensor parallelism splits and how many matrices are fused along it.
GPT2_SPLITS = {
    "attn.c_attn.weight": (1, 3),
    "attn.c_attn.bias": (0, 3),
    "attn.c_proj.weight": (0, 1),
    "mlp.c_fc.weight": (1, 1),
    "mlp.c_fc.bias": (0, 1),
    "mlp.c_proj.weight": (0, 1),
    "wte.weight": (0, 1),
}


def test_four_ranks_shares_of_distilgpt2_join_into_the_original(serve, data):
    try:
        path = hf_hub_download("distilbert/distilgpt2", "model.safetensors")
    except (HfHubHTTPError, LocalEntryNotFoundError) as error:
        pytest.skip(f"cannot download distilbert/distilgpt2: {error}")
    (data / "gpt2.safetensors").symlink_to(path)
    server, weights = serve("--follow-symlinks"), load_file(path)
    whole = [name for name in weights if not name.endswith(tuple(GPT2_SPLITS))]
    shares = []
    for rank in range(4):
        entries = [{"name": name, "as": name.removeprefix("transformer.")} for name in whole]
        for suffix, (axis, fused) in GPT2_SPLITS.items():
            entry = {"match": f"transformer.*{suffix}", "as": f"*{suffix}", "axis": axis}
            entry |= {"sections": [768] * fused} if fused > 1 else {"uneven": True}
            entries.append(entry | {"part": f"{rank}/4"})
        shares.append(load(post(server, "/v1/models/gpt2/batch", *entries)))
    assert shares[3]["h.5.attn.c_attn.weight"].shape == (768, 3 * 192)
    assert all(len(share) == len(weights) for share in shares)
    for name, original in weights.items():
        pieces = [share[name.removeprefix("transformer.")] for share in shares]
        if name in whole:
            assert all(np.array_equal(piece, original) for piece in pieces), name
            continue
        axis, fused = next(split for end, split in GPT2_SPLITS.items() if name.endswith(end))
        joined = [np.split(piece, fused, axis)[n] for n in range(fused) for piece in pieces]
        assert np.array_equal(np.concatenate(joined, axis), original), name
