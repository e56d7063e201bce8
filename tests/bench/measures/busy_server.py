"""The p99 of 3 KiB reads beside large downloads and statistics, against nginx beside the downloads.

Two clients download 4 MiB ranges without a pause, and one more asks slabd for the statistics of a
whole model again and again. The small reads come from a single client.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median

from tests.bench.inputs import fresh_server, random_model
from tests.bench.ranges import random_slices, same_reads
from tests.bench.report import Row, interleave
from tests.bench.wrk import Load


def p99_beside(small, others, seconds):
    with ThreadPoolExecutor() as pool:
        running = [pool.submit(load.run, clients, seconds) for load, clients in others]
        result = small.run(1, seconds)
    for other in running:
        other.result()
    return result["p99_us"]


def measure(settings):
    data, runs = random_model(64, 6144, 256), {}
    with fresh_server(data) as server, same_reads(server, 4096, 128) as large:
        slices, ranges, _ = random_slices(server.items("/v1/models/weights/tensors"), 3, 8192)
        statistics = Load(server.port, [("/v1/models/weights/stats", "")])
        for side, load in large.items():
            small = Load(load.port, slices if side == "slabd" else ranges)
            others = [(load, 2)] + [(statistics, 1)] * (side == "slabd")
            runs[side] = partial(p99_beside, small, others, settings.seconds + 1)
        times = interleave(runs, settings.repeats)
    ours = times.pop("slabd")
    best = min(times, key=lambda side: median(times[side]))
    yield Row("p99 of 3 KiB, busy server", "µs", ours, best, times[best], at_most=2)
