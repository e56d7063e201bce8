"""A million small frames: a count against ase.db, and an epoch against one of a tenth the size.

Each count has new bounds and each epoch a new seed, so no answer is kept from an earlier one.
"""

import itertools
from functools import partial

from tests.bench.ase_db import ase_database
from tests.bench.batches import count_frames, read_pages, timed
from tests.bench.inputs import fresh_server
from tests.bench.molecules import Molecules
from tests.bench.report import Row, interleave, require

MILLION, TENTH = Molecules(files=100, most_atoms=8), Molecules(files=10, most_atoms=8)


def counts(server, db, settings):
    answers = {}

    def side(count):
        energies = itertools.count(-45, -0.5)

        def run():
            where = f"C>1,O,energy<{next(energies)}"
            total, seconds = timed(count, where)
            require(answers.setdefault(where, total) == total > 0, f"the counts of {where} differ")
            return 1000 * seconds

        run()  # warms the page cache
        return run

    sides = {
        "slabd": side(lambda where: server.json("/v1/frames", where=where, limit=0)["total"]),
        "peer": side(db.count),
    }
    times = interleave(sides, settings.repeats)
    return Row("count of 1,000,000", "ms", times["slabd"], "ase.db", times["peer"], at_most=0.1)


def epoch(server, molecules, seeds):
    pages = read_pages(server, "/v1/frames", shuffle=next(seeds), limit=64)
    frames, seconds = timed(count_frames, pages)
    require(frames == len(molecules), f"an epoch gave {frames} frames")
    return seconds


def measure(settings):
    db = ase_database(MILLION, MILLION.frames)
    with fresh_server(MILLION.folder()) as large, fresh_server(TENTH.folder()) as small, db:
        yield counts(large, db, settings)
        seeds = itertools.count()
        sides = {
            "large": partial(epoch, large, MILLION, seeds),
            "small": partial(epoch, small, TENTH, seeds),
        }
        times = interleave(sides, settings.repeats)
        yield Row("epoch of 1,000,000", "s", times["large"], "100,000", times["small"], at_most=15)
