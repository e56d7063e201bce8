"""Registering a sparse model of 100 GB, against one of 1 KB with as many tensors.

Each time is a whole job's, from the request to the reply.
"""

import os
import time

from tests.bench.inputs import fresh_server, scratch
from tests.bench.report import Row, interleave, require
from tests.support.models import entry, framed, write

TENSORS = 100


def write_sparse(path, size):
    each = size // TENSORS
    header = framed(
        {f"t{n}": entry("U8", [each], n * each, (n + 1) * each) for n in range(TENSORS)}
    )
    os.truncate(write(path, header), len(header) + size)


def measure(settings):
    with scratch() as data, fresh_server(data, "--no-scan") as server:

        def register(name, size):
            write_sparse(data / f"{name}.safetensors", size)
            start = time.perf_counter()
            job = server.ingest(f"{name}.safetensors")
            seconds = time.perf_counter() - start
            require(job["counts"]["ingested"] == 1, f"{name} was not registered")
            return 1000 * seconds

        sides = {"huge": lambda: register("huge", 10**11), "tiny": lambda: register("tiny", 1000)}
        times = interleave(sides, settings.repeats)
    yield Row("register 100 GB", "ms", times["huge"], "1 KB", times["tiny"], at_most=1.5)
