"""Weights with a scale beside them, against NumPy."""

import random

import ml_dtypes
import numpy as np
import pytest

from tests.support.models import (
    Tensor,
    assert_serves_values,
    parsed,
    safetensors_bytes,
    tensor_of,
    tensor_url,
    write,
    write_model,
    write_sharded,
)
from tests.support.server import Server

RNG = np.random.default_rng(0)


def factors(*shape, dtype=np.float32):
    return Tensor.of(np.asarray(RNG.uniform(0.001, 0.1, shape)).astype(dtype))


def floats(tensor):
    return tensor.array().astype(np.float32)


def powers(exponents):
    return np.ldexp(np.float32(1), exponents.array().view(np.uint8).astype(int) - 127)


def exponents(*shape):
    return Tensor.of(RNG.integers(0, 250, shape, np.uint8))


def spread(scale, block, like):
    """The scale of each element, for blocks over the last two axes."""
    rows, columns = like.shape[-2:]
    return scale.repeat(block[0], -2).repeat(block[1], -1)[..., :rows, :columns]


F8, I8 = Tensor.random("F8_E4M3", (200, 300)), Tensor.random("I8", (200, 320))
EXPERTS, F4 = Tensor.random("F8_E5M2", (3, 130, 140)), Tensor.random("F4", (6, 64))
PACKED, WIDE = Tensor.random("U8", (2, 5, 3, 16)), Tensor.random("F8_E4M3", (576, 2048))
SQUARE = Tensor.random("F8_E4M3", (192, 192))


def plain(weight, name, scale, shape=None):
    values = floats(weight) * floats(scale).reshape(shape or scale.shape)
    return {"l.weight": weight, f"l.{name}": scale}, values, None


def blocked(weight, name, scale, block, config=None):
    each = powers(scale) if scale.dtype in ("U8", "F8_E8M0") else floats(scale)
    values = floats(weight) * spread(each, block, weight)
    return {"l.weight": weight, f"l.{name}": scale}, values, config


def asymmetric(scale, block, config=None):
    zero = Tensor.random("I8", scale.shape, 1)
    values = (floats(I8) - spread(floats(zero), block, I8)) * spread(floats(scale), block, I8)
    return {"l.weight": I8, "l.weight_scale": scale, "l.weight_zero_point": zero}, values, config


def scb(scale):
    return {"l.weight": I8, "l.SCB": scale}, floats(I8) * floats(scale)[:, None] / 127, None


def mxfp4(separator):
    scales = exponents(*PACKED.shape[:-1])
    codes = Tensor("F4", (*scales.shape, 32), PACKED.data)
    values = (floats(codes) * powers(scales)[..., None]).reshape(2, 5, 96)
    return {f"l{separator}blocks": PACKED, f"l{separator}scales": scales}, values, None


def stating(**keys):
    return {"hidden_size": 8, "quantization_config": keys}


def grouped(**weights):
    group = {"weights": weights, "input_activations": {"group_size": 110}}
    return {"text_config": stating(config_groups={"group_0": group})}


# The tensors, of which the weight is the first; its true values; and the config.
with np.errstate(all="ignore"):
    APPLIED = {
        "tensor": plain(F8, "weight_scale", factors()),
        "tensor_bf16": plain(F8, "weight_scale", factors(1, dtype=ml_dtypes.bfloat16)),
        "comfy": plain(F8, "scale_weight", factors()),
        "row": plain(F8, "weight_scale", factors(200, 1, dtype=np.float16)),
        "row_vector": plain(F8, "weight_scale", factors(200), (200, 1)),
        "column": plain(F8, "weight_scale", factors(1, 300)),
        "expert": plain(EXPERTS, "weight_scale", factors(3), (3, 1, 1)),
        "expert_row": plain(EXPERTS, "weight_scale", factors(3, 130, 1)),
        "expert_block": blocked(EXPERTS, "weight_scale_inv", factors(3, 2, 2), (128, 128)),
        "block": blocked(F8, "scale", factors(2, 3), (128, 128)),
        "wide": blocked(
            WIDE,
            "weight_scale_inv",
            factors(5, 16),
            (128, 128),
            stating(weight_block_size=[128, 128]),
        ),
        "stated": blocked(
            SQUARE,
            "weight_scale_inv",
            factors(2, 2),
            (96, 100),
            stating(weight_block_size=[96, 100]),
        ),
        "structure": blocked(
            F8, "weight_scale", factors(29, 43), (7, 7), grouped(block_structure=[7, 7])
        ),
        "exponents": blocked(WIDE, "weight_scale", exponents(576, 64), (1, 32)),
        "e8m0": blocked(F4, "scale", Tensor("F8_E8M0", (6, 2), exponents(6, 2).data), (1, 32)),
        "int8": plain(I8, "weight_scale", factors(200, 1)),
        "zero_point": asymmetric(factors(200, 1), (1, 320)),
        "groups": asymmetric(factors(200, 3), (1, 120), grouped(group_size=120)),
        "scb": scb(factors(200)),
        "mxfp4": mxfp4("_"),
        "mxfp4_dotted": mxfp4("."),
    }


def small(dtype, *shape):
    return Tensor.random(dtype, shape or (4, 16))


ROW = factors(4, 1)
# The weight, the scale and any others, and words of the refusal.
UNSUPPORTED = {
    "packed": ({"weight_packed": small("I32"), "weight_scale": ROW}, "compressed-tensors"),
    "nf4": ({"weight": small("U8"), "weight.absmax": factors(2)}, "NF4"),
    "nvfp4": (
        {
            "weight": small("U8"),
            "weight_scale": small("F8_E4M3", 4, 2),
            "weight_scale_2": factors(),
        },
        "NVFP4",
    ),
    "gptq": ({"qweight": small("I32"), "scales": ROW, "qzeros": small("I32")}, "GPTQ or AWQ"),
    "mlx": ({"weight": small("U32"), "scales": ROW}, "MLX"),
    "fp4_in_i8": ({"weight": small("I8"), "weight_scale_inv": ROW}, "packed"),
    "fp4_in_i8_scale": ({"weight": small("I8"), "scale": small("F8_E8M0", 4, 1)}, "packed"),
    "ordered": (
        {"weight": small("I8"), "weight_scale": ROW, "weight_g_idx": small("I32")},
        "order",
    ),
    "rotated": (
        {"weight": small("I8"), "weight_scale": ROW, "comfy_quant": small("U8")},
        "ComfyUI",
    ),
    "misshapen": ({"weight": small("F8_E4M3"), "weight_scale": factors(16)}, "by tensor, row or"),
    "norm": ({"weight": small("F8_E4M3"), "scale": factors(4)}, "by tensor, row or"),
    "no_block": ({"weight": small("F8_E4M3"), "weight_scale": factors(1, 3)}, "weight_block_size"),
    "zero": (
        {"weight": small("I8"), "weight_scale": ROW, "weight_zero_point": small("I32", 1, 1)},
        "zero point",
    ),
    "short_blocks": ({"w_blocks": small("U8", 4, 8), "w_scales": small("U8", 4)}, "16 consecutive"),
}

ORIGINAL = RNG.normal(0, 0.02, (200, 300)).astype(np.float32)
STEP = np.float32(np.abs(ORIGINAL).max() / 448)
QUANTISED = (ORIGINAL / STEP).astype(ml_dtypes.float8_e4m3fn)
TRUE = QUANTISED.astype(np.float32) * STEP
BYSTANDERS = {
    "l.input_scale": factors(),
    "norm.scale": factors(4),
    "half.weight": small("BF16"),
    "half.weight_scale": ROW,
    "ids": small("I64"),
}


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    root = tmp_path_factory.mktemp("scaled")
    data = root / "data"
    for name, (tensors, _, config) in APPLIED.items():
        shards = {f"{i}.safetensors": dict([item]) for i, item in enumerate(tensors.items())}
        write_sharded(data / name, shards) if config else write_model(data / name, tensors)
        if config:
            write(data / name / "config.json", config)
    for name, (tensors, _) in UNSUPPORTED.items():
        write_model(data / name, {f"l.{key}": tensor for key, tensor in tensors.items()})
    weight = {"l.weight": Tensor.of(QUANTISED), "l.weight_scale": Tensor.of(np.asarray(STEP))}
    write_model(data / "net", weight | BYSTANDERS)
    write_model(data / "original", {"l.weight": Tensor.of(ORIGINAL)})
    with (
        Server(data, root / "best") as best,
        Server(data, root / "portable", "--portable-kernels") as portable,
    ):
        yield best, portable


@pytest.fixture
def server(servers):
    return servers[0]


def assert_guarded(server, model, name, scale):
    url = tensor_url(model, name)
    body = {"tensors": [{"name": name, "dtype": "F32"}]}
    for reply in (
        server.get(url, dtype="BF16"),
        server.get(f"{url}/stats", dtype="F32"),
        server.request("POST", f"/v1/models/{model}/batch", body),
    ):
        assert f'"{scale}"' in reply.problem(400)
    bare = tensor_of(server.get(url, dtype="F64", scale="none")).array()
    assert np.array_equal(bare, tensor_of(server.get(url)).array().astype(float), equal_nan=True)
    assert server.json(f"{url}/stats")["unscaled"] is True
    for route in ("stats", f"diff?with={model}"):
        items = server.items(f"/v1/models/{model}/{route}")
        assert {item["name"] for item in items if item.get("unscaled")} == {name}


@pytest.mark.parametrize("model", APPLIED)
def test_any_selection_of_an_applied_weight_equals_numpys(servers, model):
    tensors, values, _ = APPLIED[model]
    name, scale, *_ = tensors
    url, rounds = tensor_url(model, name), 6 if values.size > 1e6 else 12
    assert_serves_values(servers, url, values, random.Random(model), rounds, scale="apply")
    assert_guarded(servers[0], model, name, scale)
    batch = parsed(servers[0].read(f"/v1/models/{model}/batch", scale="apply"))
    assert batch == {name: tensor_of(servers[0].get(url, scale="apply", dtype="F32"))}


@pytest.mark.parametrize("model", UNSUPPORTED)
def test_a_layout_that_cannot_be_applied_is_guarded_and_refused_by_name(server, model):
    tensors, words = UNSUPPORTED[model]
    name, scale, *_ = (f"l.{key}" for key in tensors)
    assert_guarded(server, model, name, scale)
    for route in (f"tensors/{name}", "batch", "stats", f"diff?with={model}"):
        detail = server.get(f"/v1/models/{model}/{route}", scale="apply").problem(400)
        assert words in detail and f'"{scale}"' in detail


def test_a_pattern_leaves_out_only_the_scales_that_it_applies(server):
    url = "/v1/models/net/batch"
    assert parsed(server.read(url, scale="apply")) == BYSTANDERS | {"l.weight": Tensor.of(TRUE)}
    cast = parsed(server.read(url, scale="apply", dtype="F16"))
    assert cast["l.weight"] == Tensor.of(TRUE.astype(np.float16))
    assert (cast["norm.scale"].dtype, cast["ids"].dtype) == ("F16", "I64")
    assert parsed(server.read("/v1/models/int8/batch", dtype="F16"))["l.weight"] == I8
    applied = parsed(server.read("/v1/models/int8/batch", dtype="F64", scale="apply"))
    assert applied == {"l.weight": Tensor.of(APPLIED["int8"][1].astype(np.float64))}

    entries = [{"name": "l.weight", "scale": "apply"}, {"match": "*", "rest": True}]
    share = parsed(server.request("POST", url, {"tensors": entries}).body)
    assert set(share) == {"l.weight", *BYSTANDERS}
    entries = [{"name": "l.weight_scale", "scale": "apply"}]
    assert set(parsed(server.request("POST", url, {"tensors": entries}).body)) == {"l.weight_scale"}


def test_statistics_differences_and_json_have_the_true_values(server):
    url, wide = tensor_url("net", "l.weight"), TRUE.astype(np.float64)
    row = server.json(url, scale="apply", rows=3, format="json")
    assert (row["dtype"], row["data"]) == ("F32", wide[[3]].tolist())
    (listed,) = server.items("/v1/models/net/stats", match="l.weight", scale="apply")
    for stats in (listed, server.json(f"{url}/stats", scale="apply")):
        assert stats["max"] == wide.max() and "unscaled" not in stats
    query = {"with": "original", "match": "l.weight"}
    (item,) = server.items("/v1/models/net/diff", scale="apply", **query)
    error = np.linalg.norm(wide - ORIGINAL) / np.linalg.norm(wide)
    assert item["rel_l2"] == pytest.approx(error) and error < 0.05 and "unscaled" not in item
    (item,) = server.items("/v1/models/original/diff", **query | {"with": "net"})
    assert item["unscaled"] is True
    tags = {server.get(url, dtype="F32", scale=way).headers["ETag"] for way in ("apply", "none")}
    assert len(tags) == 2


def test_the_config_and_the_scales_file_are_checked(data, serve, tmp_path):
    weight, scale = small("F8_E4M3", 192, 192), factors(2, 2)
    shards = {"1.safetensors": {"weight": weight}, "2.safetensors": {"weight_scale_inv": scale}}
    write_sharded(data / "m", shards)
    server, url = serve(), f"{tensor_url('m', 'weight')}?scale=apply"
    tags = set()
    for size in (96, 128):
        config = write(data / "m/config.json", stating(weight_block_size=[size, size]))
        reply = server.get(url)
        expected = floats(weight) * spread(floats(scale), (size, size), weight)
        assert np.array_equal(tensor_of(reply).array(), expected, equal_nan=True)
        tags.add(reply.headers["ETag"])
    assert len(tags) == 2
    for content, words in [
        (stating(weight_block_size=[64, 64]), "no block size in config.json fits"),
        (stating(weight_block_size=[96, 96], block_structure=[128, 128]), "two block sizes"),
        (b"{", "config.json"),
    ]:
        write(config, content)
        assert words in server.get(url).problem(400)
    config.unlink()
    config.symlink_to(write(tmp_path / "outside.json", stating()))
    server.get(url).problem(403)

    config.unlink()
    tag = server.get(url).headers["ETag"]
    write(data / "m/2.safetensors", safetensors_bytes({"weight_scale_inv": factors(2, 2)}))
    for headers in ({}, {"If-None-Match": tag}):
        assert "2.safetensors" in server.get(url, headers).problem(409)
