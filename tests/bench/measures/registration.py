"""Registering a huge sparse model of each kind, against a tiny one with as many tensors.

Each time is a whole job's, from the request to the reply.
"""

import os
import time
from functools import partial

from tests.bench.inputs import fresh_server, scratch
from tests.bench.report import Row, interleave, require
from tests.support.gguf_files import gguf_bytes, info
from tests.support.models import entry, framed, write
from tests.support.torch_pickles import write_byte_tensors

TENSORS = 100


def write_safetensors(path, size):
    each = size // TENSORS
    header = framed(
        {f"t{n}": entry("U8", [each], n * each, (n + 1) * each) for n in range(TENSORS)}
    )
    os.truncate(write(path, header), len(header) + size)


def write_gguf(path, size):
    """Rows of 16 blocks of Q4_0 keep each tensor aligned."""
    row_bytes = 16 * 18
    rows = size // TENSORS // row_bytes
    infos = [info(b"t%d" % n, [16 * 32, rows], 2, n * rows * row_bytes) for n in range(TENSORS)]
    header = gguf_bytes(infos, data=b"")
    os.truncate(write(path, header), len(header) + size)


def write_pytorch(path, size):
    write_byte_tensors(path, [size // TENSORS] * TENSORS)


# The row's name, the suffix, the writer, the huge size, and the tiny size with its label.
KINDS = [
    ("register 100 GB", ".safetensors", write_safetensors, 10**11, 1000, "1 KB"),
    ("register 50 GB of GGUF", ".gguf", write_gguf, 5 * 10**10, 30_000, "30 KB"),
    ("register 50 GB of PyTorch", ".pt", write_pytorch, 5 * 10**10, 1000, "1 KB"),
]


def measure(settings):
    with scratch() as data, fresh_server(data, "--no-scan") as server:

        def register(name, write_sparse, size):
            write_sparse(data / name, size)
            start = time.perf_counter()
            job = server.ingest(name)
            seconds = time.perf_counter() - start
            require(job["counts"]["ingested"] == 1, f"{name} was not registered")
            return 1000 * seconds

        for label, suffix, write_sparse, huge, tiny, peer in KINDS:
            sides = {
                side: partial(register, side + suffix, write_sparse, size)
                for side, size in {"huge": huge, "tiny": tiny}.items()
            }
            times = interleave(sides, settings.repeats)
            yield Row(label, "ms", times["huge"], peer, times["tiny"], at_most=1.5)
