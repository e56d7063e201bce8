"""Casts on both sets of kernels, against NumPy, ml_dtypes and exact arithmetic."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from tests.support.models import BITS, NUMPY_DTYPES, Tensor, tensor_of, tensor_url, write_model
from tests.support.selections import KERNELS, REAL, TARGETS, assert_same_values, cast
from tests.support.server import Server

INTEGERS = ["U32", "I32", "U64", "I64"]


def every_value(dtype):
    codes = np.arange(2 ** max(BITS[dtype], 8), dtype="u2" if BITS[dtype] == 16 else "u1")
    return Tensor(dtype, (codes.nbytes * 8 // BITS[dtype],), codes.tobytes())


def around_ties(dtype):
    """Each point halfway between two 16-bit floats, and its neighbours in `dtype`."""
    ties = []
    for target, infinity in [("F16", 0x7C00), ("BF16", 0x7F80)]:
        grid = np.arange(infinity, dtype="u2").view(NUMPY_DTYPES[target]).astype("f8")
        ties += [(grid[1:] + grid[:-1]) / 2, [grid[-1] + (grid[-1] - grid[-2]) / 2]]
    ties = np.concatenate(ties).astype(NUMPY_DTYPES[dtype])
    near = np.concatenate([np.nextafter(ties, 0), ties, np.nextafter(ties, np.inf)])
    return np.concatenate([near, -near, [np.inf, -np.inf, np.nan, -0.0]], dtype=ties.dtype)


def integers_around_ties(dtype):
    limits = np.iinfo(NUMPY_DTYPES[dtype])
    values = {limits.min, limits.max}
    for top in range(8, 64):
        for digits in (digits for digits in (8, 11, 24, 53) if digits <= top):
            for halves in (1, 3, 2**digits - 1):
                tie = 2**top + halves * 2 ** (top - digits)
                values |= {sign * (tie + nudge) for sign in (1, -1) for nudge in (-1, 0, 1)}
    return np.array(sorted(v for v in values if limits.min <= v <= limits.max), limits.dtype)


TENSORS = {dtype: every_value(dtype) for dtype in REAL if BITS[dtype] <= 16}
TENSORS |= {dtype: Tensor.random(dtype, (100003,)) for dtype in REAL if BITS[dtype] > 16}
TENSORS |= {f"ties.{dtype}": Tensor.of(around_ties(dtype)) for dtype in ("F32", "F64")}
TENSORS |= {f"ties.{dtype}": Tensor.of(integers_around_ties(dtype)) for dtype in INTEGERS}
SCALED = {"a": "F8_E4M3", "a_scale": "F32", "b": "F4", "b_scale_inv": "F8_E8M0"}
SCALED |= {"c": "BF16", "c_scale": "F32", "d": "F8_E5M2", "d_scales": "F32"}
SCALED = {name: Tensor.random(dtype, (4,)) for name, dtype in SCALED.items()}


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    root = tmp_path_factory.mktemp("casts")
    write_model(root / "data/m", TENSORS)
    write_model(root / "data/scaled", SCALED)
    with (
        Server(root / "data", root / "best") as best,
        Server(root / "data", root / "portable", *KERNELS["portable"]) as portable,
    ):
        yield best, portable


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", TENSORS)
def test_both_kernels_give_numpys_bits(servers, name, target):
    best, portable = (tensor_of(each.get(tensor_url("m", name), dtype=target)) for each in servers)
    assert best == portable
    assert_same_values(best, cast(TENSORS[name].array(), target))


def rounded_once(value, target):
    limits = ml_dtypes.finfo(NUMPY_DTYPES[target])
    exponent = abs(value).bit_length() if isinstance(value, int) else math.frexp(value)[1]
    unit = Fraction(2) ** (max(exponent - 1, limits.minexp) - limits.nmant)
    nearest = round(Fraction(value) / unit) * unit
    return float(nearest) if abs(nearest) <= float(limits.max) else math.copysign(math.inf, value)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", ["F64", *INTEGERS])
def test_wide_values_are_rounded_once(servers, dtype, target):
    stop, step = (-4, 97) if dtype == "F64" else (None, 1)
    values = TENSORS[f"ties.{dtype}"].array()[:stop:step].tolist()
    query = {"slice": f":{stop or ''}:{step}", "dtype": target}
    found = tensor_of(servers[0].get(tensor_url("m", f"ties.{dtype}"), **query))
    assert found.array().astype("f8").tolist() == [rounded_once(v, target) for v in values]


@pytest.mark.parametrize(
    ("alias", "target"),
    [
        ("float64", "F64"),
        ("float32", "F32"),
        ("fp32", "F32"),
        ("float16", "F16"),
        ("half", "F16"),
        ("bfloat16", "BF16"),
        ("torch.bfloat16", "BF16"),
        ("bf16", "BF16"),
    ],
)
def test_dtypes_have_their_usual_names(servers, alias, target):
    assert tensor_of(servers[0].get(tensor_url("m", "U8"), dtype=alias)).dtype == target


@pytest.mark.parametrize(("name", "scale"), [("a", "a_scale"), ("b", "b_scale_inv")])
def test_a_scaled_tensor_is_cast_only_when_its_bare_values_are_asked_for(servers, name, scale):
    server, url = servers[0], tensor_url("scaled", name)
    for refused in (url, f"{url}/stats", f"/v1/models/scaled/batch?match={name}"):
        detail = server.get(refused, dtype="F32").problem(400)
        assert f'"{scale}"' in detail and "scale=none" in detail
        assert server.get(refused, dtype="F32", scale="none").status == 200
    bare = tensor_of(server.get(url, dtype="F32", scale="none"))
    assert_same_values(bare, cast(SCALED[name].array(), "F32"))
    assert tensor_of(server.get(url)) == SCALED[name]


@pytest.mark.parametrize("name", ["c", "d", "b_scale_inv"])
def test_other_tensors_are_cast_freely(servers, name):
    found = tensor_of(servers[0].get(tensor_url("scaled", name), dtype="F32"))
    assert_same_values(found, cast(SCALED[name].array(), "F32"))
