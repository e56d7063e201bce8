"""Each importer on one rank against ase.io.iread, and its memory on ten times the input.

A file has at least 100 MB, of frames of 64 atoms with 17-digit positions and forces where the
format has room for them. A VASP step has ten electronic steps. slabd's time is a whole job's, with
starting mpirun and syncing the store. ASE's is that of taking each frame from `iread`, out of a
file with the first tenth of the frames: some of its readers parse a whole file before they yield.
"""

import time

import ase.io
import numpy as np

from tests.bench.bulk import Input, ingest_afresh
from tests.bench.inputs import kept
from tests.bench.report import Row, interleave, require
from tests.support.imports import NAMES, labelled, write_kind

NUMBERS = [14] * 24 + [8] * 40
FRAMES = {
    "ase-traj": 30_000,
    "ase-db": 24_000,
    "aselmdb": 13_000,
    "lammps-dump": 26_000,
    "vasp-outcar": 5_200,
    "vasp-xml": 9_000,
}


def source_of(kind, count):
    def generate(folder):
        rng = np.random.default_rng(0)
        frames = (labelled(rng, NUMBERS) for _ in range(count))
        write_kind(kind, folder, frames, iterations=10)

    return Input(kept(f"import-{kind}-{count}", generate), count)


def rows_of(kind, repeats):
    source, tenth = source_of(kind, FRAMES[kind]), source_of(kind, FRAMES[kind] // 10)
    path, short_path, peaks = source.folder / NAMES[kind], tenth.folder / NAMES[kind], []
    require(path.stat().st_size >= 100e6, f"{path} has less than 100 MB")

    def slabd():
        run = ingest_afresh(source, ranks=1)
        peaks.append(run.mib)
        return source.frames / run.seconds

    def iread():
        start = time.perf_counter()
        count = sum(1 for _ in ase.io.iread(short_path))
        seconds = time.perf_counter() - start
        require(count == tenth.frames, f"ASE read {count} frames, not {tenth.frames}")
        short_path.with_name(f"{short_path.name}-lock").unlink(missing_ok=True)
        return count / seconds

    for cold in path, short_path:
        cold.read_bytes()
    ase.io.read(short_path, 0)  # imports the reader's modules
    speeds = interleave({"slabd": slabd, "ASE": iread}, repeats)
    yield Row(kind, "frames/s", speeds["slabd"], "ase.io.iread", speeds["ASE"], at_least=5)
    most = ingest_afresh(source_of(kind, 10 * FRAMES[kind]), ranks=1).mib
    yield Row(f"{kind} of 1 GB, memory", "MiB", [most], "of 100 MB", peaks, at_most=1.5)


def measure(settings):
    for kind in FRAMES:
        yield from rows_of(kind, settings.repeats)
