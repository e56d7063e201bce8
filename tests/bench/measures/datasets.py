"""Freezing a million frames against their first page, and batches by index against shuffled pages.

Each selection has new bounds or a new seed, so no order is kept from an earlier one.
"""

import itertools
import json

import numpy as np
from safetensors.numpy import load

from tests.bench.batches import count_frames, read_pages, timed
from tests.bench.inputs import fresh_server
from tests.bench.measures.million_frames import MILLION
from tests.bench.report import Row, interleave, require
from tests.support.store import dataset_bytes

BATCH, BATCHES = 64, 1000


def freezing(server, label, selections, growths, settings):
    def first_page():
        page, seconds = timed(lambda: server.json("/v1/frames", **next(selections)))
        require(page["total"] == len(MILLION), f"a selection had {page['total']} frames")
        return 1000 * seconds

    def freeze():
        before = dataset_bytes(server.store)
        url = f"/v1/datasets/set{len(growths)}"
        reply, seconds = timed(server.request, "PUT", url, next(selections))
        require(reply.json().get("frames") == len(MILLION), f"freezing gave {reply.body[:300]}")
        growths.append((dataset_bytes(server.store) - before) / len(MILLION))
        return 1000 * seconds

    first_page()  # warms the page cache
    times = interleave({"freeze": freeze, "page": first_page}, settings.repeats)
    return Row(label, "ms", times["freeze"], "its first page", times["page"], at_most=3)


def random_batches(server, settings):
    rng, seeds = np.random.default_rng(0), itertools.count(-1, -1)

    def by_index():
        for indexes in rng.integers(0, len(MILLION), (BATCHES, BATCH)):
            body = json.dumps({"dataset": "set0", "frames": indexes.tolist()}).encode()
            yield load(server.request("POST", "/v1/frames/batch", body).body)

    def by_page():
        pages = read_pages(server, "/v1/frames", shuffle=next(seeds), limit=BATCH)
        next(pages)  # the one that sorts
        return itertools.islice(pages, BATCHES)

    def rate(batches):
        frames, seconds = timed(count_frames, batches)
        require(frames == BATCH * BATCHES, f"the batches had {frames} frames")
        return frames / seconds

    sides = {"index": lambda: rate(by_index()), "pages": lambda: rate(by_page())}
    rates = interleave(sides, settings.repeats)
    label, peer = f"random batches of {BATCH} by index", "shuffled pages"
    return Row(label, "frames/s", rates["index"], peer, rates["pages"], at_least=0.8)


def measure(settings):
    in_order = ({"where": f"natoms<{bound}"} for bound in itertools.count(1000))
    shuffled = ({"shuffle": seed} for seed in itertools.count())
    growths = []
    with fresh_server(MILLION.folder()) as server:
        yield freezing(server, "freezing 1,000,000", in_order, growths, settings)
        yield freezing(server, "freezing 1,000,000, shuffled", shuffled, growths, settings)
        yield Row("the largest of those on disk", "bytes a frame", [max(growths)], at_most=24)
        yield random_batches(server, settings)
