"""Models made of raw regions of files."""

import numpy as np
import pytest

from tests.support.ingest import fill, names, tiny_model
from tests.support.models import Tensor, tensor_of, tensor_url
from tests.support.server import Server

BYTES = np.random.default_rng(0).bytes(100)
FILES = {"a.bin": BYTES, "sub/b.bin": BYTES[::-1]}


def region(name="w", path="a.bin", dtype="U8", shape=(4,), **extra):
    return {"name": name, "path": path, "dtype": dtype, "shape": shape, **extra}


def put(server, model, *regions):
    return server.request("PUT", f"/v1/models/{model}", {"tensors": regions})


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("regions")
    fill(root, {"outside.bin": BYTES})
    fill(root / "data", FILES | {".env": BYTES, "private/c.bin": BYTES})
    (root / "data/link.bin").symlink_to("../outside.bin")
    with Server(root / "data", root / "data/store", "--exclude", "private") as server:
        yield server


def test_regions_are_served_as_tensors(server):
    reply = put(
        server,
        "raw/model",
        region("odd", "sub/b.bin", "I32", (3, 8), offset=3),
        region("all", str(server.data / "a.bin"), "BF16", (50,)),
        region("last", "./a.bin", "U8", (), offset=99),
        region("none", "a.bin", "F32", (0, 7), offset=100),
    )
    assert reply.status == 201
    model = server.json(reply.headers["Location"])
    assert model == reply.json()
    assert model["files"] == [{"path": path, "bytes": 100} for path in FILES]
    assert (model["tensors"], model["bytes"]) == (4, 197)

    odd = np.frombuffer(BYTES[::-1], "<i4", 24, 3).reshape(3, 8)
    found = tensor_of(server.get(tensor_url("raw/model", "odd"), slice="1:,::-3"))
    assert found == Tensor.of(odd[1:, ::-3])
    for name, content in {"all": BYTES, "last": BYTES[99:], "none": b""}.items():
        assert server.read(tensor_url("raw/model", name)) == content
    server.get("/hub/raw/model/resolve/main/a.bin").problem(404)


@pytest.mark.parametrize(
    ("regions", "status", "cause"),
    [
        ([], 400, "at least one"),
        ([region(offset=97)], 400, '4 bytes from offset 97, but "a.bin" has 100'),
        ([region(offset=2**64 - 1)], 400, "has 100"),
        ([region(offset=-1)], 400, "offset"),
        ([region(shape=[2**40, 2**40])], 400, "too many elements"),
        ([region(shape=[1.5])], 400, "whole numbers"),
        ([region(shape=[1] * 65)], 400, "at most 64"),
        ([region(dtype="F4", shape=[3])], 400, "whole number of bytes"),
        ([region(dtype="F31")], 400, '"F31" is not a dtype'),
        ([region(), region("x", dtype=None)], 400, 'entry 1 of "tensors": "dtype" is missing'),
        ([region(size=4)], 400, "size"),
        ([region(), *[0] * 1000], 400, "entry 1"),
        ([region(), region()], 400, 'two tensors are named "w"'),
        ([region("__metadata__")], 400, "reserves"),
        ([region(path="sub")], 400, "not a regular file"),
        ([region(path="absent.bin")], 404, "absent.bin"),
        ([region(path="../outside.bin")], 403, "outside"),
        ([region(path="link.bin")], 403, "outside"),
        ([region(path="store/catalog.mdb")], 403, "outside"),
        ([region(path=".env")], 403, "hidden"),
        ([region(path="private/c.bin")], 403, "hidden"),
    ],
)
def test_bad_regions_are_refused_with_their_cause(server, regions, status, cause):
    assert cause in put(server, "refused", *regions).problem(status)
    server.get("/v1/models/refused").problem(404)


@pytest.mark.parametrize("name", ["a%00b", "a%2F%2Fb", "x" * 501], ids=["nul", "empty", "long"])
def test_a_bad_name_is_refused(server, name):
    assert "name" in put(server, name, region()).problem(400)


def test_regions_and_files_leave_each_others_names_alone(serve, data):
    fill(data, FILES | {"file.safetensors": tiny_model()})
    with serve() as server:
        assert "delete" in put(server, "file", region()).problem(409)
        assert put(server, "raw", region()).status == 201
        server.request("POST", "/v1/ingest", tiny_model(), name="raw").problem(409)
    fill(data, {"raw.safetensors": tiny_model()})
    server = serve()
    assert names(server, "models") == ["file", "raw", "raw.safetensors"]
    assert server.read(tensor_url("raw", "w")) == BYTES[:4]


def test_a_changed_file_is_a_conflict_until_the_regions_are_put_again(serve, data):
    fill(data, FILES)
    server, url = serve(), tensor_url("raw", "w")
    versions = [put(server, "raw", region(offset=at)).json()["version"] for at in (1, 0, 0)]
    assert versions[0] != versions[1] == versions[2]
    fill(data, {"a.bin": BYTES[::-1]})
    server.get(url).problem(409)
    assert put(server, "raw", region()).status == 201
    assert server.read(url) == BYTES[::-1][:4]
    server.get(url, version=versions[2]).problem(409)
