"""Slices of 3 KiB, 64 KiB and 4 MiB from many tensors, against nginx on the same byte ranges."""

import random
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


def compare(server, settings, label, rows, count, connections):
    size = rows * ROW_BYTES
    slices, ranges = random_slices(server.items("/v1/models/weights/tensors"), rows, count)
    with nginx(server.data, True, size) as on, nginx(server.data, False, size) as off:
        peers = {"nginx, sendfile on": Load(on, ranges), "nginx, sendfile off": Load(off, ranges)}
        loads = {"slabd": Load(server.port, slices), **peers}
        # This also warms the page cache.
        for ours, *theirs in zip(*(load.bodies() for load in loads.values()), strict=True):
            same = len(ours) == size and all(body == ours for body in theirs)
            require(same, f"slabd and nginx differ on a read of {label}")
        runs = {name: partial(loads[name].rate, connections, settings.seconds) for name in loads}
        rates = interleave(runs, settings.repeats)
    best = max(peers, key=lambda name: median(rates[name]))
    name = f"{label} reads, {connections} clients"
    return Row(name, "/s", rates["slabd"], best, rates[best], at_least=0.6)


def measure(settings):
    with fresh_server(random_model(TENSORS, ROWS, COLUMNS)) as server:
        for case in CASES:
            yield compare(server, settings, *case)
