"""Q4_K, Q8_0 and block FP8 to BF16, against a plain read and the gguf package.

The package works in memory and stops at F32, so it is counted by the BF16 that its values make."""

import time
from functools import partial

import gguf
import ml_dtypes
import numpy as np

from tests.bench.inputs import fresh_server, kept
from tests.bench.report import Row, interleave, require
from tests.bench.wrk import Load
from tests.support.gguf_files import dequantised, random_blocks, write_gguf
from tests.support.models import Tensor, tensor_url, write_model

SHAPE = (4096, 8192)
SCALE_BYTES = {"Q4_K": 4, "Q8_0": 2}  # at the start of each block
CLIENTS = 2


def usual_blocks(kind):
    """Random codes under scales of the size that real models have."""
    blocks = random_blocks(kind, SHAPE)
    each = blocks.reshape(-1, gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[kind]][1])
    scales = np.random.default_rng(0).uniform(1e-5, 1e-3, (len(each), SCALE_BYTES[kind] // 2))
    each[:, : SCALE_BYTES[kind]] = scales.astype(np.float16).view(np.uint8)
    return blocks


def block_fp8():
    rng = np.random.default_rng(0)
    weight = (rng.standard_normal(SHAPE, np.float32) * 50).astype(ml_dtypes.float8_e4m3fn)
    return weight, rng.uniform(1e-4, 1e-3, np.floor_divide(SHAPE, 128)).astype(np.float32)


def generate(folder):
    write_gguf(folder / "net.gguf", {kind: (kind, usual_blocks(kind)) for kind in SCALE_BYTES})
    weight, scale = block_fp8()
    arrays = {"w": weight, "w_scale_inv": scale, "plain": weight.astype(ml_dtypes.bfloat16)}
    write_model(folder / "net", {name: Tensor.of(array) for name, array in arrays.items()})


def rate_of_package(kind, blocks):
    start = time.perf_counter()
    values = dequantised(kind, blocks)
    return 2 * values.size / 1e6 / (time.perf_counter() - start)


def measure(settings):
    with fresh_server(kept("quantised-{}x{}".format(*SHAPE), generate)) as server:

        def rate(url, clients=CLIENTS):
            return Load(server.port, [(url, "")]).bytes_rate(clients, settings.seconds) / 1e6

        def against_plain(label, url, values):
            expected = values.astype(ml_dtypes.bfloat16).tobytes()
            require(server.read(url) == expected, f"{label} has other values")
            sides = {"ours": partial(rate, url), "plain": partial(rate, tensor_url("net", "plain"))}
            ours, plain = interleave(sides, settings.repeats).values()
            return Row(f"{label} to BF16", "MB/s", ours, "a plain read", plain, at_least=0.5)

        for kind in SCALE_BYTES:
            url, blocks = f"{tensor_url('net.gguf', kind)}?dtype=BF16", usual_blocks(kind)
            yield against_plain(kind, url, dequantised(kind, blocks))
            sides = {"ours": partial(rate, url, 1), "gguf": partial(rate_of_package, kind, blocks)}
            ours, theirs = interleave(sides, settings.repeats).values()
            yield Row(f"{kind}, 1 client", "MB/s", ours, "gguf.dequantize", theirs, at_least=3)
        weight, scale = block_fp8()
        values = weight.astype(np.float32) * scale.repeat(128, 0).repeat(128, 1)
        yield against_plain("block FP8", f"{tensor_url('net', 'w')}?dtype=BF16&scale=apply", values)
