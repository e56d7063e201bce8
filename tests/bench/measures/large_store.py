"""Jobs in a store of 10 million frames in 200,000 files.

The frames are tiny, so that the catalog weighs as much as it can. The bytes are those that a whole
job writes, and each run adds 500,000 more frames. The paths are of files that the store has
already, and the folder has one file, so those jobs do little but plan.
"""

import itertools
import re
import time
from pathlib import Path

from tests.bench.bulk import SMALL_FRAME, Input, ingest_into, water_files
from tests.bench.inputs import scratch
from tests.bench.report import Row, interleave, require
from tests.support.ingest import worker_job

FILES, FRAMES_IN_A_FILE = 200_000, 50
ADDED = 500_000
PATHS = 2000


def bytes_written():
    """By this process and its ended children. getrusage() would count all of a large page of the
    page cache when only 4 KiB of it change and go to the disk."""
    return int(re.search(r"wchar: (\d+)", Path("/proc/self/io").read_text())[1])


def megabytes_written(store, source):
    before = bytes_written()
    ingest_into(store, source, ranks=1)
    written = bytes_written() - before
    require(written > source.frames, "the job's writes were not counted")
    return written / 1e6


def compare_writes(folder, settings):
    starts = itertools.count(FILES * FRAMES_IN_A_FILE, ADDED)

    def add_to(store):
        start = next(starts)
        source = Input(folder / f"data{start}", ADDED)
        source.folder.mkdir()
        frames = (SMALL_FRAME % (n, n) for n in range(start, start + ADDED))
        (source.folder / f"new{start}.xyz").write_bytes(b"".join(frames))
        return megabytes_written(store, source)

    def add_to_empty():
        with scratch() as other:
            return add_to(other / "store")

    sides = {"full": lambda: add_to(folder / "store"), "empty": add_to_empty}
    full, empty = interleave(sides, settings.repeats).values()
    return Row("500,000 frames into 10M", "MB", full, "an empty store", empty, at_most=1.5)


def compare_planning(folder, settings):
    files = folder / "named"
    (files / "more").mkdir(parents=True)
    paths = [files / f"named{n}.xyz" for n in range(PATHS)]
    for n, path in enumerate([*paths, files / "more/one.xyz"]):
        path.write_bytes(SMALL_FRAME % (n, 0))
    worker_job(folder / "store", *paths, files / "more")

    def milliseconds(*arguments):
        start = time.perf_counter()
        job = worker_job(folder / "store", *arguments)
        seconds = time.perf_counter() - start
        require(job["counts"]["unchanged"] == len(arguments), "the job did not find each file")
        return 1000 * seconds

    sides = {
        "with": lambda: milliseconds(*paths, files / "more"),
        "without": lambda: milliseconds(*paths),
    }
    ours, theirs = interleave(sides, settings.repeats).values()
    return Row("2,000 paths and a folder", "ms", ours, "the paths alone", theirs, at_most=2)


def measure(settings):
    with scratch() as folder:
        ingest_into(folder / "store", water_files(FILES, FRAMES_IN_A_FILE), ranks=2)
        yield compare_planning(folder, settings)
        yield compare_writes(folder, settings)
