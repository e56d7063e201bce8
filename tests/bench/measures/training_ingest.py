"""Ingest of three training sets with one rank, and their stores' sizes, against zstd -1.

slabd's time is a whole job's, from the request to the reply: it includes starting mpirun and
syncing the store. zstd's output is thrown away. A store counts whole, less an empty one.
"""

import subprocess
import time

from tests.bench.campaign import check_stored
from tests.bench.inputs import scratch
from tests.bench.measures.store_size import bytes_on_disk
from tests.bench.report import Row, interleave, require
from tests.bench.training_sets import KINDS, training_set
from tests.support.server import Server

ZSTD = ["zstd", "-1", "--single-thread", "--quiet", "--stdout"]
MOST_SIZES = {"crystals": 0.78, "molecules": 0.78, "ragged": 0.88}


def compressed_bytes(path):
    with subprocess.Popen([*ZSTD, path], stdout=subprocess.PIPE) as zstd:
        return sum(map(len, iter(lambda: zstd.stdout.read(1 << 20), b"")))


def compare(kind, repeats):
    source = training_set(kind)
    path = source.folder / f"{kind}.xyz"
    megabytes, sizes = path.stat().st_size / 1e6, []

    def slabd():
        with scratch() as folder, Server(source.folder, folder / "store", "--no-scan") as server:
            empty, start = bytes_on_disk(folder / "store"), time.perf_counter()
            job = server.ingest(server.data, ranks=1)
            seconds = time.perf_counter() - start
            require(job["frames"] == source.frames, f"ingest failed: {job}")
            if not sizes:
                check_stored(server)
                sizes.append((bytes_on_disk(folder / "store") - empty) / 1e6)
        return megabytes / seconds

    def zstd():
        start = time.perf_counter()
        subprocess.check_call([*ZSTD, path], stdout=subprocess.DEVNULL)
        return megabytes / (time.perf_counter() - start)

    compressed = compressed_bytes(path) / 1e6  # which also warms the page cache
    ours, theirs = interleave({"slabd": slabd, "zstd": zstd}, repeats).values()
    yield Row(f"ingest of {kind}, one rank", "MB/s", ours, "zstd -1", theirs, at_least=1.5)
    yield Row(f"store of {kind}", "MB", sizes, "zstd -1", [compressed], at_most=MOST_SIZES[kind])


def measure(settings):
    for kind in KINDS:
        yield from compare(kind, settings.repeats)
