"""The peak anonymous memory of the larger of two ranks, on inputs that could make it grow."""

from tests.bench.bulk import compressed_file, ingest_afresh, large_frame, water_files
from tests.bench.report import Row

ATOMS = 1_000_000


def peak(source):
    """One run is enough, since memory hardly varies."""
    return [ingest_afresh(source, ranks=2).mib]


def measure(_settings):
    whole, tenth = compressed_file(100_000), compressed_file(10_000)
    yield Row("2 GB under zstd", "MiB", peak(whole), "a tenth of it", peak(tenth), at_most=1.5)
    yield Row("100,000 tiny files", "MiB", peak(water_files(100_000, 1)), at_most=64)
    yield Row("1M tiny frames in a file", "MiB", peak(water_files(1, 1_000_000)), at_most=64)
    frame = large_frame(ATOMS)
    text = (frame.folder / "large.xyz").stat().st_size / 2**20
    yield Row("a frame of a million atoms", "MiB", peak(frame), "its text", [text], at_most=6)
