"""Adding one small file to a store of a million frames, against adding it to an empty store.

Both stores exist beforehand, and each run adds another file of 100 frames.
"""

import itertools

from tests.bench.bulk import SMALL_FRAME, Input, ingest_into, water_files
from tests.bench.inputs import scratch
from tests.bench.report import Row, interleave
from tests.support.server import Server

FRAMES = 100


def measure(settings):
    numbers = itertools.count(10_000)  # of frames that the full store lacks, in hundreds
    with scratch() as folder:

        def add_to(store):
            number = next(numbers)
            source = Input(folder / f"data{number}", FRAMES)
            source.folder.mkdir()
            frames = (SMALL_FRAME % (n, n) for n in range(number * FRAMES, (number + 1) * FRAMES))
            (source.folder / f"new{number}.xyz").write_bytes(b"".join(frames))
            return 1000 * ingest_into(store, source, ranks=1).seconds

        def add_to_empty():
            with scratch() as other:
                Server(None, other / "store").stop()
                return add_to(other / "store")

        ingest_into(folder / "full", water_files(1000, 1000), ranks=2)
        sides = {"full": lambda: add_to(folder / "full"), "empty": add_to_empty}
        full, empty = interleave(sides, settings.repeats).values()
    yield Row("one file into 1M frames", "ms", full, "an empty store", empty, at_most=2)
