"""Files that real torch saved, held against what torch.load gives."""

import random

import numpy as np
import pytest

from tests.support.ingest import by_path, names
from tests.support.models import Tensor, parsed, random_index, tensor_of, tensor_url
from tests.support.server import Server


@pytest.fixture(scope="module")
def server(tmp_path_factory, torch_python):
    root = tmp_path_factory.mktemp("pytorch")
    data, expected = root / "data", root / "expected"
    torch_python.run("-m", "tests.support.torch_files", data, expected)
    with Server(data, root / "store") as server:
        server.files = by_path(server.json("/v1/jobs/1"))
        server.expected = {
            str(path.relative_to(expected)): parsed(path.read_bytes())
            for path in expected.rglob("*")
            if path.is_file()
        }
        yield server


def check_models(server):
    """Each keeps its suffix, and shards are no models of their own."""
    assert sorted(names(server, "models")) == sorted(server.expected)
    for model, tensors in server.expected.items():
        listed = [item["name"] for item in server.items(f"/v1/models/{model}/tensors")]
        assert sorted(listed) == sorted(tensors), model
        for name, tensor in tensors.items():
            assert tensor_of(server.get(tensor_url(model, name))) == tensor, (model, name)


def check_batches(server):
    for model in ("zip/training.ckpt", "legacy/views.pth", "sharded/pytorch_model.bin"):
        batch = server.read(f"/v1/models/{model}/batch", match="*")
        assert parsed(batch) == server.expected[model]


def check_selections(server):
    rng = random.Random(0)
    for model in ("zip/views.pth", "zip/big_endian.pt"):
        for name, tensor in server.expected[model].items():
            url, array = tensor_url(model, name), tensor.array()
            for dtype, code in [("F16", "f2"), ("F64", "f8"), ("F32", "f4")] * 2:
                index, text = random_index(rng, array.shape)
                wanted = Tensor.of(np.asarray(array[index]).astype(code))
                assert tensor_of(server.get(url, slice=text, dtype=dtype)) == wanted, (name, text)
            if array.size < 2:
                continue
            rows = [rng.randrange(len(array)) for _ in range(5)]
            assert server.read(url, rows=",".join(map(str, rows))) == array[rows].tobytes(), name
            first, last = sorted(rng.sample(range(len(tensor.data)), 2))
            part = server.get(url, {"Range": f"bytes={first}-{last}"})
            assert part.body == tensor.data[first : last + 1], name


def check_listed_places(server):
    """A client can find each element in the file from the listing alone."""
    file = (server.data / "zip/views.pth").read_bytes()
    url = "/v1/models/zip/views.pth/tensors"
    items, level = server.items(url), server.items(url, under="large.")
    assert level == [item for item in items if item["name"].startswith("large.")]
    for item in items:
        wanted = server.expected["zip/views.pth"][item["name"]].array()
        strides = item.get("strides") and [wanted.itemsize * step for step in item["strides"]]
        stored = file[item["start"] : item["end"]]
        assert np.array_equal(np.ndarray(item["shape"], wanted.dtype, stored, 0, strides), wanted)


def check_statistics(server):
    for name in ("permuted", "transposed", "windows", "large.rows"):
        array = server.expected["zip/views.pth"][name].array()
        stats = server.json(f"{tensor_url('zip/views.pth', name)}/stats")
        assert stats["mean"] == pytest.approx(array.mean(dtype="f8"))
    server.upload("dense", server.read("/v1/models/zip/views.pth/batch", match="*"))
    items = server.items("/v1/models/legacy/views.pth/diff?with=dense")
    assert len(items) == len(server.expected["zip/views.pth"])
    assert not any(item["max_abs"] for item in items)


def check_scaled_views(server):
    weight, scale = (server.expected["zip/scaled.pt"][f"a.weight{end}"] for end in ("", "_scale"))
    reply = server.get(tensor_url("zip/scaled.pt", "a.weight"), scale="apply")
    assert tensor_of(reply) == Tensor.of(weight.array().astype("f4") * scale.array())


def check_warnings(server):
    warned = {path: file["warnings"] for path, file in server.files.items() if file.get("warnings")}
    for kind in ("zip", "legacy"):
        assert warned.pop(f"{kind}/no_tensors.pt") == ["the file holds no tensors"]
        first = warned.pop(f"{kind}/partly.pt")[0]
        assert 'left out: 8; the first, "left_out.complex128" has a dtype' in first
    assert not warned
    assert "TorchScript" in server.files["script.pt"]["error"]


def test_files_equal_what_torch_loads(server):
    """One test, so that only one of pytest's workers has to import torch."""
    check_models(server)
    check_batches(server)
    check_selections(server)
    check_listed_places(server)
    check_statistics(server)
    check_scaled_views(server)
    check_warnings(server)
