"""Slices of 3 KiB, 64 KiB and 4 MiB from many tensors, against nginx on the same byte ranges."""

import random
from contextlib import ExitStack
from functools import partial
from statistics import median

from tests.bench.inputs import fresh_server, random_model
from tests.bench.nginx import nginx
from tests.bench.report import Row, interleave, require
from tests.bench.wrk import Load

TENSORS, ROWS, COLUMNS = 64, 6144, 256
ROW_BYTES = 4 * COLUMNS

# The label, rows in a slice, different slices, and connections.
CASES = [("3 KiB", 3, 8192, 32), ("64 KiB", 64, 4096, 32), ("4 MiB", 4096, 128, 8)]


def random_slices(tensors, rows, count):
    """The same reads twice: as requests to slabd, and as ranges of the file."""
    rng, slices, ranges = random.Random(rows), [], []
    for tensor in rng.choices(tensors, k=count):
        row = rng.randrange(ROWS - rows + 1)
        start = tensor["start"] + row * ROW_BYTES
        slices.append((f"{tensor['url']}?slice={row}:{row + rows}", ""))
        ranges.append(("/weights.safetensors", f"bytes={start}-{start + rows * ROW_BYTES - 1}"))
    return slices, ranges


def measure(settings):
    data = random_model(TENSORS, ROWS, COLUMNS)
    with ExitStack() as stack:
        server = stack.enter_context(fresh_server(data))
        peers = {
            "nginx, sendfile on": stack.enter_context(nginx(data, sendfile=True)),
            "nginx, sendfile off": stack.enter_context(nginx(data, sendfile=False)),
        }
        tensors = server.items("/v1/models/weights/tensors")
        for label, rows, count, connections in CASES:
            slices, ranges = random_slices(tensors, rows, count)
            loads = {"slabd": Load(server.port, slices)}
            loads |= {name: Load(port, ranges) for name, port in peers.items()}
            # This also warms the page cache.
            for ours, *theirs in zip(*(load.bodies() for load in loads.values()), strict=True):
                same = len(ours) == rows * ROW_BYTES and all(body == ours for body in theirs)
                require(same, f"slabd and nginx differ on a read of {label}")
            runs = {
                name: partial(load.rate, connections, settings.seconds)
                for name, load in loads.items()
            }
            rates = interleave(runs, settings.repeats)
            best = max((median(rates[name]), name) for name in peers)[1]
            name = f"{label} reads, {connections} clients"
            yield Row(name, "/s", rates["slabd"], best, rates[best], at_least=0.6)
