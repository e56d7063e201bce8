"""The peak anonymous memory of the larger of two ranks, on inputs that could make it grow."""

from tests.bench.bulk import compressed_file, ingest_afresh, large_frame, water_files
from tests.bench.report import Row

# The whole, and a tenth. Even a tenth fills a round or a batch.
INPUTS = {
    "2 GB under zstd": (lambda: compressed_file(100_000), lambda: compressed_file(10_000)),
    "100,000 files": (lambda: water_files(100_000, 1), lambda: water_files(10_000, 1)),
}
ATOMS = 1_000_000


def peak(source):
    """One run is enough, since memory hardly varies."""
    return [ingest_afresh(source, ranks=2).mib]


def measure(_settings):
    for name, (whole, tenth) in INPUTS.items():
        yield Row(name, "MiB", peak(whole()), "a tenth of it", peak(tenth()), at_most=1.5)
    frame = large_frame(ATOMS)
    text = (frame.folder / "large.xyz").stat().st_size / 2**20
    yield Row("a frame of a million atoms", "MiB", peak(frame), "its text", [text], at_most=6)
