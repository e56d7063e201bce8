""".npy files as NumPy writes them, and uploaded models."""

import io
import itertools
import random
import struct

import ml_dtypes
import numpy as np
import pytest

from tests.support.ingest import by_path, fill, tiny_model
from tests.support.models import Tensor, random_index, tensor_of, tensor_url
from tests.support.server import Server

CODES = ["b1", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8"]
SMALL = np.arange(6, dtype="<i4").reshape(2, 3)


def saved(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def with_header(text):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(text)) + text.encode() + SMALL.tobytes()


def numbers(code, order):
    values = np.random.default_rng(0).uniform(0, 120, (2, 3, 4, 5))
    kinds = {"b": values[0] > 60, "c": values[0] + 1j * values[1]}
    return kinds.get(code[1], values[0]).astype(code, order=order)


GOOD = {
    f"{endian}_{code}_{order}": saved(numbers(sign + code, order))
    for (endian, sign), code, order in itertools.product(
        {"little": "<", "big": ">"}.items(), CODES, "CF"
    )
}
GOOD |= {f"version_{major}": saved(SMALL, (major, 0)) for major in (1, 2, 3)}
GOOD |= {
    "scalar": saved(np.array(1.5)),
    "empty": saved(np.zeros((0, 3), order="F")),
    "vector": saved(SMALL.ravel()),
    "twice": saved(SMALL) * 2,
    "python_2": with_header("{'descr': '<i4', 'fortran_order': False, 'shape': (2L, 3L), }\n"),
    "terse": with_header('{"shape":(3,2,),"fortran_order":True,"descr":"i4"}'),
}
WHOLE = saved(SMALL)
BAD = {
    "object": (saved(np.array([{}, 1], dtype=object)), "object dtype"),
    "structured": (saved(np.zeros(2, [("x", "f4"), ("名", "i2")]), (3, 0)), "structured dtype"),
    "string": (saved(np.array(["ab"])), "string dtype '<U2'"),
    "date": (saved(np.zeros(2, "M8[s]")), "datetime dtype"),
    "complex128": (saved(np.zeros(2, complex)), "complex dtype '<c16'"),
    "bfloat16": (saved(np.zeros(2, ml_dtypes.bfloat16)), "raw region"),
    "float8": (saved(np.zeros(2, ml_dtypes.float8_e5m2)), "raw region"),
    "cut_data": (WHOLE[:-1], f"{len(WHOLE)} bytes but this one has {len(WHOLE) - 1}"),
    "cut_header": (WHOLE[:20], "128 bytes but this one has 20"),
    "magic_only": (WHOLE[:6], "cut short"),
    "version": (WHOLE[:6] + b"\4" + WHOLE[7:], "version 4.0"),
    "long_header": (WHOLE[:6] + b"\2\0\xff\xff\xff\xff", "limit"),
    "npz": (b"PK\3\4" + bytes(40), "zip"),
    "bare": (b"\1" * 24, "does not start as a .npy"),
    "open_quote": (with_header("{'descr': '<i4"), "'descr'"),
    "no_order": (with_header("{'descr': '<i4', 'shape': (6,)}"), "'fortran_order'"),
    "negative": (WHOLE.replace(b"(2, 3)", b"(-2,3)"), "'shape'"),
    "rank": (with_header(f"{{'shape': {(1,) * 65}}}"), "at most 64"),
    "overflow": (
        with_header(f"{{'descr': '<i4', 'fortran_order': False, 'shape': {(2**40,) * 2}}}"),
        "too many elements",
    ),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("npy")
    fill(root / "data", {f"good/{name}.npy": content for name, content in GOOD.items()})
    fill(root / "data", {f"bad/{name}.NPY": content for name, (content, _) in BAD.items()})
    with Server(root / "data", root / "store") as server:
        server.files = by_path(server.json("/v1/jobs/1"))
        yield server


def true_values(array):
    array = np.asarray(array)
    return Tensor.of(array.astype(array.dtype.newbyteorder("<")))


@pytest.mark.filterwarnings("ignore:.*Python 2")
@pytest.mark.parametrize("name", GOOD)
def test_an_array_and_its_slices_equal_numpys(server, name):
    array, url = np.load(io.BytesIO(GOOD[name])), tensor_url(f"good/{name}", "array")
    assert tensor_of(server.get(url)) == true_values(array)
    assert bool(server.files[f"good/{name}.npy"]["warnings"]) == (name == "twice")
    rng = random.Random(name)
    for _ in range(10):
        index, text = random_index(rng, array.shape)
        assert tensor_of(server.get(url, slice=text)) == true_values(array[index]), text


@pytest.mark.parametrize("pool", ["1G", "20000001"])
def test_a_large_array_in_fortran_order_equals_numpys(data, serve, pool):
    array = np.random.default_rng(0).normal(size=(301, 7, 211)).astype("f4")
    edited = array + (array > 3)
    arrays = {"little": array, "big": array.astype(">f4"), "edited": edited}
    fill(data, {f"{name}.npy": saved(np.asfortranarray(a)) for name, a in arrays.items()})
    fill(data, {"rows.npy": saved(array)})
    server = serve("--pool-bytes", pool)
    for name in ("little", "big"):
        url = tensor_url(name, "array")
        for dtype, code in {"F16": "f2", "F32": "f4", "F64": "f8"}.items():
            expected = array[::-1, 1:].astype(code).tobytes()
            query = {"dtype": dtype, "slice": "::-1,1:"}
            assert server.read(url, **query) == expected
            assert server.get(url, {"Range": "bytes=3-700000"}, **query).body == expected[3:700001]
        mean = server.json(f"{url}/stats", rows="5,1,5", axis=1, slice="9:")["mean"]
        assert mean == pytest.approx(array[9:, [5, 1, 5]].mean(dtype="f8"))
        for other, gap in {"rows": 0, "edited": np.abs(edited - array).max()}.items():
            (item,) = server.items(f"/v1/models/{name}/diff?with={other}")
            assert item["max_abs"] == pytest.approx(gap)


@pytest.mark.parametrize("name", BAD)
def test_a_bad_array_is_refused_with_its_cause(server, name):
    result = server.files[f"bad/{name}.NPY"]
    assert result["status"] == "failed"
    assert BAD[name][1] in result["error"]


def test_an_upload_is_told_by_its_bytes_and_lasts_until_it_is_deleted(serve):
    with serve() as server:
        assert server.upload("up/array", GOOD["big_f4_F"])["state"] == "done"
        assert server.upload("up/net", tiny_model())["state"] == "done"
        assert "object dtype" in server.upload("up/bad", BAD["object"][0])["files"][0]["error"]
        server.request("PUT", "/v1/ingest", WHOLE, name="up/net").problem(409)

    server = serve()
    server.ingest(".")
    found = tensor_of(server.get(tensor_url("up/array", "array")))
    assert found == true_values(numbers(">f4", "F"))
    assert server.read("/hub/up/array/resolve/main/model.npy") == GOOD["big_f4_F"]
    assert server.read("/hub/up/net/resolve/main/model.safetensors") == tiny_model()
    server.get("/hub/api/models/up").problem(404)
    for name in ("array", "net"):
        assert server.request("DELETE", f"/v1/models/up/{name}").status == 204
    assert not list((server.store / "uploads").iterdir())
