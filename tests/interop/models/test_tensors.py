"""Tensor reads, against NumPy and the safetensors package."""

import os
import random

import numpy as np
import pytest

from tests.support.models import (
    BITS,
    Tensor,
    parsed,
    random_index,
    tensor_of,
    tensor_url,
    write_model,
)
from tests.support.server import Server

SHAPES = [(), (0,), (7,), (3, 0, 2), (1, 1), (5, 6, 4), (2, 3, 4, 5, 2), (300, 700), (9, 20000)]
TENSORS = {dtype: Tensor.random(dtype, (6, 5, 4), seed) for seed, dtype in enumerate(BITS)}
TENSORS |= {f"shape{i}": Tensor.random("F32", shape, i) for i, shape in enumerate(SHAPES)}
TENSORS |= {"matrix": Tensor.random("BF16", (10, 8)), "large": Tensor.random("F32", (1500, 1000))}
MATRIX, LARGE = tensor_url("m", "matrix"), tensor_url("m", "large")
HUGE = 10**30


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("tensors")
    write_model(root / "data/m", TENSORS)
    with Server(root / "data", root / "store") as server:
        yield server


def test_every_dtype_and_shape_comes_back_in_both_formats(server):
    stored = parsed((server.data / "m/model.safetensors").read_bytes())
    assert len({tensor.dtype for tensor in stored.values()}) == 22
    for name, tensor in stored.items():
        assert tensor_of(server.get(tensor_url("m", name))) == tensor
        file = server.read(tensor_url("m", name), format="safetensors")
        assert parsed(file) == {name: tensor}
        assert (len(file) - len(tensor.data)) % 8 == 0


@pytest.mark.parametrize("name", [name for name in TENSORS if not name.startswith("F6")])
def test_random_slices_equal_numpy(server, name):
    rng, array = random.Random(name), TENSORS[name].array()
    for _ in range(60):
        index, text = random_index(rng, array.shape)
        expected = np.asarray(array[index])
        reply = server.get(tensor_url("m", name), slice=text)
        if name == "F4" and expected.size % 2:
            assert "whole number of bytes" in reply.problem(400), text
        else:
            assert tensor_of(reply) == Tensor.of(expected), text


@pytest.mark.parametrize(
    ("text", "index"),
    [
        ("0:0:2", np.s_[0:0:2]),
        ("3:1", np.s_[3:1]),
        ("-1,-8", np.s_[-1, -8]),
        ("...", np.s_[...]),
        ("1,...,2", np.s_[1, ..., 2]),
        (" 1 : 4 , +2 ", np.s_[1:4, 2]),
        ("2,", np.s_[2,]),
        ("None,:,None,1", np.s_[None, :, None, 1]),
        (f"-{HUGE}:{HUGE}", np.s_[-HUGE:HUGE]),
        (f"{HUGE}:-{HUGE}:-1", np.s_[HUGE:-HUGE:-1]),
        (f"::{HUGE},::-{HUGE}", np.s_[::HUGE, ::-HUGE]),
        (f"{-(2**63)}::{-(2**63)}", np.s_[-(2**63) :: -(2**63)]),
    ],
)
def test_unusual_slices_equal_numpy(server, text, index):
    expected = Tensor.of(np.asarray(TENSORS["matrix"].array()[index]))
    assert tensor_of(server.get(MATRIX, slice=text)) == expected
    assert parsed(server.read(MATRIX, slice=text, format="safetensors")) == {"matrix": expected}


@pytest.mark.parametrize("text", ["0", "0,0,0", "::-1", "0:0"])
def test_six_bit_tensors_are_only_served_whole(server, text):
    assert "only whole" in server.get(tensor_url("m", "F6_E2M3"), slice=text).problem(400)


@pytest.mark.parametrize("text", ["...", ":,250:500", "::-1,::-3"])
@pytest.mark.parametrize("form", ["raw", "safetensors"])
def test_ranges_apply_to_the_selected_reply(server, text, form):
    whole = server.read(LARGE, slice=text, format=form)
    rng = random.Random(text)
    for first in [0, 3, len(whole) - 1, *rng.sample(range(len(whole)), 8)]:
        last = min(first + rng.choice([0, 5, 5000, 900000]), len(whole) - 1)
        reply = server.get(LARGE, {"Range": f"bytes={first}-{last}"}, slice=text, format=form)
        assert reply.status == 206
        assert reply.headers["Content-Range"] == f"bytes {first}-{last}/{len(whole)}"
        assert reply.body == whole[first : last + 1]


def test_each_reply_has_an_etag_of_its_own(server):
    slices = ["...", "0", "1", "0:1", "::2", "::-1", ":,0", ":,::2", "0,0"]
    requests = [(MATRIX, {"slice": text}) for text in slices]
    requests += [(MATRIX, {"format": "safetensors"})]
    requests += [(tensor_url("m", dtype), {}) for dtype in BITS]
    tags = [server.get(url, **query).headers["ETag"] for url, query in requests]
    assert len(set(tags)) == len(tags)
    assert server.get(MATRIX, {"If-None-Match": tags[0]}).status == 304
    assert server.get(MATRIX, {"If-None-Match": tags[1]}).status == 200


def test_accept_chooses_the_format(server):
    reply = server.get(MATRIX, {"Accept": "application/x-safetensors"})
    assert parsed(reply.body) == {"matrix": TENSORS["matrix"]}


@pytest.mark.parametrize("cold_from", [0, 3 << 20])
def test_a_file_that_is_not_in_the_page_cache_reads_the_same(serve, data, cold_from):
    tensor = Tensor.random("U8", (8 << 20,))
    path = write_model(data / "m", {"w": tensor})
    server = serve()
    with open(path, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), cold_from, 0, os.POSIX_FADV_DONTNEED)
    assert server.read("/v1/models/m/tensors/w") == tensor.data
