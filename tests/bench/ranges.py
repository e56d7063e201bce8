"""The same reads twice: as slices of slabd's tensors, and as ranges of the file from nginx."""

import random
from contextlib import ExitStack, contextmanager

from tests.bench.peers.nginx import nginx
from tests.bench.report import require
from tests.bench.wrk import Load


def random_slices(tensors, rows, count):
    """The requests for each side, and the size of a reply."""
    rng, slices, ranges = random.Random(rows), [], []
    for tensor in rng.choices(tensors, k=count):
        height = tensor["shape"][0]
        row, row_bytes = rng.randrange(height - rows + 1), tensor["bytes"] // height
        start = tensor["start"] + row * row_bytes
        slices.append((f"{tensor['url']}?slice={row}:{row + rows}", ""))
        ranges.append(("/weights.safetensors", f"bytes={start}-{start + rows * row_bytes - 1}"))
    return slices, ranges, rows * row_bytes


@contextmanager
def same_reads(server, rows, count):
    """Yields a load for slabd and for nginx with sendfile on and off, having checked that all give
    the same bytes. That also warms the page cache."""
    tensors = server.items("/v1/models/weights/tensors", limit=100_000)
    slices, ranges, size = random_slices(tensors, rows, count)
    with ExitStack() as stack:
        loads = {"slabd": Load(server.port, slices)}
        for setting in ("on", "off"):
            port = stack.enter_context(nginx(server.data, setting == "on", size))
            loads[f"nginx, sendfile {setting}"] = Load(port, ranges)
        for ours, *theirs in zip(*(load.bodies() for load in loads.values()), strict=True):
            same = len(ours) == size and all(body == ours for body in theirs)
            require(same, f"slabd and nginx differ on a read of {size} bytes")
        yield loads
