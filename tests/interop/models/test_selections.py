"""Rows, parts, slices, casts and formats together, against NumPy."""

import io
import random

import numpy as np
import pytest

from tests.support.models import Tensor, parsed, tensor_of, tensor_url, write_model
from tests.support.selections import (
    KERNELS,
    assert_same_values,
    random_selection,
    random_tensors,
)
from tests.support.server import Server

RANDOM = random_tensors(random.Random(1), 500)
NAMED = {
    "matrix": Tensor.random("BF16", (10, 8)),
    "scalar": Tensor.random("F32", ()),
    "complex": Tensor.random("C64", (4,)),
    "six": Tensor.random("F6_E2M3", (4,)),
    "mega": Tensor.random("U8", (2**20 + 1,)),
    "hollow": Tensor("F32", (10**12, 0), b""),
    "longest": Tensor.of(np.full((50, 1, 1), -2.2250738585072014e-308)),
}


@pytest.fixture(scope="module", params=KERNELS)
def server(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("selections")
    write_model(root / "data/m", RANDOM | NAMED)
    with Server(root / "data", root / "store", *KERNELS[request.param]) as server:
        yield server


def random_cases(seed, count):
    rng = random.Random(seed)
    for name in rng.choices(list(RANDOM), k=count):
        yield rng, name, *random_selection(rng, RANDOM[name])


def test_random_selections_and_ranges_equal_numpy(server):
    for rng, name, query, expected in random_cases("raw", 4000):
        found = tensor_of(server.get(tensor_url("m", name), **query))
        assert_same_values(found, expected, (name, query))
        if found.data:
            first = rng.randrange(len(found.data))
            last = rng.randrange(first, len(found.data))
            reply = server.get(tensor_url("m", name), {"Range": f"bytes={first}-{last}"}, **query)
            assert (reply.status, reply.body) == (206, found.data[first : last + 1]), (name, query)


def test_files_load_with_numpy_and_safetensors(server):
    for _, name, query, expected in random_cases("files", 500):
        url = tensor_url("m", name)
        assert_same_values(parsed(server.read(url, format="safetensors", **query))[name], expected)
        reply = server.get(url, format="npy", **query)
        if expected.dtype.type.__module__ != "numpy":
            assert "dtype=F32" in reply.problem(400)
            continue
        assert_same_values(Tensor.of(np.load(io.BytesIO(reply.body))), expected, (name, query))
        assert (len(reply.body) - expected.nbytes) % 64 == 0


def as_json(value):
    if isinstance(value, list):
        return [as_json(item) for item in value]
    if isinstance(value, complex):
        return as_json([value.real, value.imag])
    return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}.get(str(value), value)


def test_json_holds_the_exact_values(server):
    for _, name, query, expected in random_cases("json", 500):
        if expected.size > 5000:
            continue
        found = server.json(tensor_url("m", name), format="json", **query)
        assert found["dtype"] == query.get("dtype", RANDOM[name].dtype)
        assert found["shape"] == list(expected.shape)
        assert repr(found["data"]) == repr(as_json(expected.tolist())), (name, query)


def test_json_has_room_for_the_longest_numbers_and_the_most_elements(server):
    for name, index, text in [("longest", ..., "..."), ("mega", np.s_[1:], "1:")]:
        found = server.json(tensor_url("m", name), format="json", slice=text)
        assert found["data"] == NAMED[name].array()[index].tolist()


def test_json_gives_an_odd_number_of_f4_elements(server):
    name = next(name for name, tensor in RANDOM.items() if tensor.dtype == "F4" and tensor.data)
    array = RANDOM[name].array()
    reply = server.get(tensor_url("m", name), format="json", slice="0," * array.ndim)
    assert reply.json() == {"dtype": "F4", "shape": [], "data": float(array.flat[0])}
    assert (reply.headers["Tensor-Dtype"], reply.headers["Tensor-Shape"]) == ("F4", "scalar")


@pytest.mark.parametrize(
    ("form", "media_type"), [("npy", "application/x-npy"), ("json", "application/json")]
)
def test_every_format_takes_accept_range_and_etags(server, form, media_type):
    url = tensor_url("m", "matrix") + "?dtype=F32"
    whole = server.get(url, format=form)
    assert whole.headers["Content-Type"] == media_type
    assert server.get(url, {"Accept": media_type}).body == whole.body
    tag = whole.headers["ETag"]
    assert (
        server.get(url, {"Range": "bytes=9-", "If-Range": tag}, format=form).body == whole.body[9:]
    )
    assert server.get(url, {"If-None-Match": tag}, format=form).status == 304


def test_an_axis_without_rows_or_part_changes_nothing(server):
    reply = server.get(tensor_url("m", "matrix"), axis=1, slice="0:2")
    assert tensor_of(reply) == Tensor.of(NAMED["matrix"].array()[0:2])


def test_selections_that_differ_have_etags_that_differ(server):
    queries = ["rows=1,2", "rows=2,1", "rows=1,2&axis=1", "rows=1,5,3", "rows=1,6,3", "part=0/2"]
    queries += ["part=1/2", "part=0/2&sections=4,6", "dtype=F16", "dtype=F32", "", "format=json"]
    tags = {server.get(f"{tensor_url('m', 'matrix')}?{text}").headers["ETag"] for text in queries}
    assert len(tags) == len(queries)


@pytest.mark.parametrize(
    ("name", "query", "status", "cause"),
    [
        ("matrix", "rows=10", 400, "row 10 is out of range for axis 0, whose size is 10"),
        ("matrix", "rows=0,-9&axis=-1", 400, "row -9 is out of range for axis 1"),
        ("matrix", f"rows={10**30}", 400, "out of range"),
        ("matrix", "rows=1,,2", 400, "rows must be integers"),
        ("matrix", "rows=1:3", 400, '"1:3" is not one'),
        ("matrix", "rows=1&part=0/2", 400, "exclude each other"),
        ("matrix", "rows=1,2&slice=2", 400, "index 2 is out of range for axis 0, whose size is 2"),
        ("matrix", "part=4/4", 400, "I below N"),
        ("matrix", "part=0/0", 400, "I below N"),
        ("matrix", "part=-1/2", 400, "I below N"),
        ("matrix", "part=1", 400, "I below N"),
        ("matrix", "part=0/4", 400, "uneven=true"),
        ("matrix", "part=0/2&sections=7,3", 400, "a section of axis 0 has size 7"),
        ("matrix", "part=0/2&sections=4,4", 400, "add up to 8, but the size of axis 0 is 10"),
        ("matrix", "part=0/2&sections=12,-2", 400, "-2 is not"),
        ("matrix", f"part=0/2&sections={2**63 - 1},{2**63 - 1},12", 400, "sizes from 0 to 10"),
        ("matrix", "part=0/2&uneven=maybe", 400, "true or false"),
        ("matrix", "sections=4,6", 400, "needs a part"),
        ("matrix", "part=0/2&axis=2", 400, "axis 2 is out of range for a tensor of rank 2"),
        ("matrix", "part=0/2&axis=x", 400, "axis must be an integer"),
        ("matrix", "axis=2&slice=0:2", 400, "axis 2 is out of range"),
        ("matrix", "dtype=I8", 400, "F64, F32, F16 or BF16"),
        ("matrix", "scale=auto", 400, "apply or none"),
        ("scalar", "rows=0", 400, "rank 0"),
        ("complex", "dtype=F32", 400, "C64 cannot be cast"),
        ("six", "dtype=F32", 400, "F6_E2M3 cannot be cast"),
        ("six", "part=0/2", 400, "only whole"),
        ("six", "format=json", 400, "format=raw"),
        ("mega", "format=json", 413, "at most 1048576 elements"),
        ("hollow", "format=json", 413, "lists"),
    ],
)
def test_a_bad_selection_is_refused_with_its_cause(server, name, query, status, cause):
    assert cause in server.get(f"{tensor_url('m', name)}?{query}").problem(status)
