"""Ingest with two ranks against one, and against a tenth of the input.

The inputs are 4 GB each, as one file and as files of 150 kB, which takes one rank about ten
seconds. The three training sets are compared by ranks alone. A time is a whole job's, from
starting mpirun on an empty store to its exit. Two runs of zstd show what the machine itself gains
from a second core.
"""

import subprocess
from functools import partial

from tests.bench.batches import timed
from tests.bench.bulk import campaign_files, ingest_afresh, warm
from tests.bench.measures.training_ingest import ZSTD
from tests.bench.report import Row, interleave, require
from tests.bench.training_sets import KINDS, training_set

# Files, and frames in each: of the whole, and of a tenth.
SHAPES = {"one file": [(1, 200_000), (1, 20_000)], "many files": [(25_000, 8), (2_500, 8)]}
MOST_REPEATS = 3


def compare(shape, whole, tenth, repeats):
    warm(whole)
    warm(tenth)
    sides = {
        "one": partial(ingest_afresh, whole, 1),
        "two": partial(ingest_afresh, whole, 2),
        "tenth": partial(ingest_afresh, tenth, 1),
    }
    runs = interleave(sides, repeats)
    one, two, part = ([run.seconds for run in runs[side]] for side in sides)
    yield Row(f"{shape}, one rank", "s", one, "two ranks", two, at_least=1.8)
    yield Row(f"{shape}, time", "s", one, "a tenth of it", part, at_most=12)
    one, _, part = ([run.mib for run in runs[side]] for side in sides)
    yield Row(f"{shape}, memory", "MiB", one, "a tenth of it", part, at_most=1.5)


def compare_ranks(kind, repeats):
    source = training_set(kind)
    warm(source)
    runs = interleave({ranks: partial(ingest_afresh, source, ranks) for ranks in (1, 2)}, repeats)
    one, two = ([run.seconds for run in side] for side in runs.values())
    return Row(f"{kind}, one rank", "s", one, "two ranks", two, at_least=1.8)


def compare_cores(repeats):
    [path] = training_set("ragged").folder.iterdir()

    def compress(count):
        runs = [subprocess.Popen([*ZSTD, path], stdout=subprocess.DEVNULL) for _ in range(count)]
        require(not any(run.wait() for run in runs), "zstd failed")

    sides = {count: partial(timed, compress, count) for count in (1, 2)}
    one, two = ([run[1] for run in side] for side in interleave(sides, repeats).values())
    return Row("zstd twice, in turn", "s", [2 * seconds for seconds in one], "at once", two)


def measure(settings):
    for kind in KINDS:
        yield compare_ranks(kind, settings.repeats)
    yield compare_cores(settings.repeats)
    for shape, sizes in SHAPES.items():
        whole, tenth = (campaign_files(*size) for size in sizes)
        yield from compare(shape, whole, tenth, min(settings.repeats, MOST_REPEATS))
