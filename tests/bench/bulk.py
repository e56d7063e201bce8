"""Large inputs for ingest, made quickly from the campaign's frames, and a watched job.

Each copy of a frame gets another title, so that no frame and no group repeats.
"""

import itertools
import json
import os
import re
import select
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import zstandard

from tests.bench.campaign import TITLE, campaign
from tests.bench.inputs import kept, scratch
from tests.bench.report import require
from tests.support.ingest import MPIRUN
from tests.support.server import BIN, clean_environment

FILES_IN_A_FOLDER = 1000
SMALL_FRAME = b"3\nenergy=-%d.5\nO 0.0 0.0 %d.119\nH 0.0 0.763 -0.477\nH 0.0 -0.763 -0.477\n"


@dataclass(frozen=True)
class Input:
    folder: Path
    frames: int


def campaign_frames():
    """Without end."""
    paths = sorted(campaign().iterdir())
    for copy in itertools.count():
        for path in paths:
            for body in path.read_bytes().split(TITLE.encode())[1:]:
                yield b"Copy %d\n%s" % (copy, body)


def small_frames():
    return (SMALL_FRAME % (n, n) for n in itertools.count())


def files_of(source, suffix, files, frames, opener=open):
    def generate(folder):
        texts = source()
        for n in range(files):
            path = folder / f"part{n // FILES_IN_A_FOLDER:03}/run{n:06}.{suffix}"
            path.parent.mkdir(exist_ok=True)
            with opener(path, "wb") as out:
                for text in itertools.islice(texts, frames):
                    out.write(text)

    return Input(kept(f"{source.__name__}-{files}x{frames}-{suffix}", generate), files * frames)


def campaign_files(files, frames):
    """A frame has about 20 kB."""
    return files_of(campaign_frames, "con", files, frames)


def compressed_file(frames):
    def opener(path, mode):
        return zstandard.open(path, mode, zstandard.ZstdCompressor(level=1, threads=-1))

    return files_of(campaign_frames, "con.zst", 1, frames, opener)


def water_files(files, frames):
    """A frame has one molecule."""
    return files_of(small_frames, "xyz", files, frames)


def large_frame(atoms):
    def generate(folder):
        rows = np.random.default_rng(0).uniform(-99, 99, (atoms, 6))
        header = f"{atoms}\nProperties=species:S:1:pos:R:3:forces:R:3"
        np.savetxt(folder / "large.xyz", rows, "Cu" + " %13.8f" * 6, header=header, comments="")

    return Input(kept(f"frame-of-{atoms}-atoms", generate), 1)


# A core for each rank, as mpirun gives by default. Otherwise a lone rank writes on a second.
PINNED = [*MPIRUN]
PINNED[PINNED.index("--bind-to") + 1] = "core:overload-allowed"


def largest_rank_mib(launcher):
    """The anonymous memory of the launcher's largest child just now."""
    sizes = [0]
    with suppress(OSError):
        for rank in Path(f"/proc/{launcher}/task/{launcher}/children").read_text().split():
            sizes += re.findall(r"RssAnon:\s*(\d+) kB", Path(f"/proc/{rank}/status").read_text())
    return max(map(int, sizes)) / 1024


@dataclass(frozen=True)
class Run:
    seconds: float
    mib: float  # the peak of the largest rank


def ingest_into(store, source, ranks):
    """One whole job, from starting mpirun to its exit."""
    command = [*PINNED, "-n", str(ranks), BIN / "slabd-ingest", "--store", store, source.folder]
    with scratch() as folder, (folder / "job").open("w+") as out:
        start, peak = time.perf_counter(), 0
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=out, env=clean_environment()
        ) as launcher:
            # Seldom on a long run, where looking would take a core from the second rank.
            exited, pause = os.pidfd_open(launcher.pid), 0.01
            while not select.select([exited], [], [], pause)[0]:
                peak = max(peak, largest_rank_mib(launcher.pid))
                pause = max(0.01, (time.perf_counter() - start) / 25)
            os.close(exited)
        seconds = time.perf_counter() - start
        require(launcher.returncode == 0, f"the ingest of {source.folder.name} failed")
        job = json.loads((folder / "job").read_text())
    require(job["frames"] == source.frames, f"{job['frames']} frames, not {source.frames}")
    require(job["groups_new"] == job["groups"], "some groups repeat, which would save work")
    require(peak > 0, "/proc does not show the ranks' memory")
    return Run(seconds, peak)


def ingest_afresh(source, ranks):
    with scratch() as folder:
        return ingest_into(folder / "store", source, ranks)


def warm(source):
    """Gets the files into the page cache."""
    block = bytearray(1 << 20)
    for path in source.folder.rglob("*.*"):
        with path.open("rb", buffering=0) as file:
            while file.readinto(block):
                pass
