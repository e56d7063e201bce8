"""Reads of a file that is not in the page cache, against nginx. One client makes each read once."""

import os
import time
from functools import partial
from statistics import median

from tests.bench.inputs import fresh_server, random_model
from tests.bench.ranges import same_reads
from tests.bench.report import Row, interleave

CASES = [("64 KiB", 1, 512), ("256 MiB", 4096, 1)]  # the label, its rows, and how many reads


def cold_speed(path, load):
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    start = time.perf_counter()
    return sum(map(len, load.bodies())) / 1e6 / (time.perf_counter() - start)


def measure(settings):
    with fresh_server(random_model(1, 16384, 16384)) as server:
        path = server.data / "weights.safetensors"
        for label, rows, count in CASES:
            with same_reads(server, rows, count) as loads:
                runs = {side: partial(cold_speed, path, load) for side, load in loads.items()}
                speeds = interleave(runs, settings.repeats)
            ours = speeds.pop("slabd")
            best = max(speeds, key=lambda side: median(speeds[side]))
            yield Row(f"{label}, cold", "MB/s", ours, best, speeds[best])
