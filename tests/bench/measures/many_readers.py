"""Readers of 10 million frames that compete: 64 shuffles at once, and a listing beside long scans.

The server has its default memory. A batch has 64 frames, and the readers take turns. Its time
includes its share of the scans that extend the orders, which would take minutes of batches to
meet. So each reader also skips ahead, and that time is spread over the batches that it passed.

Each listing and each scan has new bounds, so no answer is kept from an earlier one.
"""

import itertools
import json
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from functools import partial
from statistics import mean
from urllib.request import urlopen

from tests.bench.batches import timed
from tests.bench.bulk import ingest_into, water_files
from tests.bench.inputs import scratch
from tests.bench.report import Row, interleave, require
from tests.support.selection import next_link
from tests.support.server import Server

FILES, FRAMES_IN_A_FILE = 100, 100_000
SEEDS, BATCH, BATCHES, SKIPPED = 64, 64, 2048, 250_000
SCANS, LISTINGS = 8, 500


class Reader:
    def __init__(self, server, seed):
        self.server = server
        self.url = f"/v1/frames?shuffle={seed}&limit={BATCH}&format=safetensors"
        self.read()

    def read(self, **query):
        reply = self.server.get(self.url, **query)
        require(reply.status == 200, f"a batch failed: {reply.body[:300]}")
        self.url = next_link(reply)


def batch_milliseconds(readers):
    turns = itertools.islice(itertools.cycle(readers), BATCHES)
    reading = mean(timed(reader.read)[1] for reader in turns)
    # A lone reader must go further, to meet its scans.
    turns = itertools.islice(itertools.cycle(readers), max(len(readers), 4))
    skipping = mean(timed(partial(reader.read, offset=SKIPPED))[1] for reader in turns)
    return 1000 * (reading + skipping * BATCH / SKIPPED)


def compare_seeds(crowded, quiet, settings):
    sides = {
        "many": partial(batch_milliseconds, [Reader(crowded, seed) for seed in range(SEEDS)]),
        "one": partial(batch_milliseconds, [Reader(quiet, 0)]),
    }
    many, one = interleave(sides, settings.repeats).values()
    note = f"The server then held {crowded.memory('RssAnon') >> 20} MiB"
    return Row(f"a batch, {SEEDS} seeds in use", "ms", many, "one seed", one, at_most=3, note=note)


def compare_listings(server, settings):
    bounds = itertools.count(1)
    trajectory = server.json("/v1/trajectories", limit=1)["items"][0]["url"]

    def list_a_few():
        where = f"energy<{next(bounds)}"
        page = server.json(f"{trajectory}/frames", slice=":1000", where=where, limit=10)
        require(page["total"] == 1000, f"a listing counted {page['total']} frames")

    def listing_microseconds():
        return 1e6 * mean(timed(list_a_few)[1] for _ in range(LISTINGS))

    def scan():
        query = f"unique=true&limit=10&where=energy%3C{next(bounds)}"
        with urlopen(f"{server.url}/v1/frames?{query}") as reply:
            total = json.load(reply)["total"]
        require(total == FILES * FRAMES_IN_A_FILE, f"a scan counted {total} frames")

    def beside_scans():
        with ThreadPoolExecutor(SCANS) as clients:
            # Once one has ended, all the others have surely reached the server.
            scans = [clients.submit(scan) for _ in range(SCANS + 1)]
            wait(scans, return_when=FIRST_COMPLETED)
            figure = listing_microseconds()
            has_overlapped = not all(future.done() for future in scans)
        for future in scans:
            future.result()
        require(has_overlapped, "the listings outlasted the scans")
        return figure

    sides = {"busy": beside_scans, "idle": listing_microseconds}
    busy, idle = interleave(sides, settings.repeats).values()
    return Row(f"a listing beside {SCANS} unique scans", "µs", busy, "alone", idle, at_most=10)


def measure(settings):
    with scratch() as folder:
        store = folder / "store"
        ingest_into(store, water_files(FILES, FRAMES_IN_A_FILE), ranks=2)
        with Server(None, store) as crowded, Server(None, store) as quiet:
            yield compare_seeds(crowded, quiet, settings)
            yield compare_listings(crowded, settings)
