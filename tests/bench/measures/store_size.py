"""The campaign's whole store, less an empty one, against its text under zstd -1 in groups of 64."""

import re

import zstandard

from tests.bench.campaign import TITLE, campaign, check_stored, ingest_all
from tests.bench.inputs import scratch
from tests.bench.report import Row
from tests.support.server import Server

GROUP_FRAMES = 64


def bytes_on_disk(folder):
    """Each file counts by its length or its blocks, whichever is more."""
    files = [path.stat() for path in folder.rglob("*") if path.is_file()]
    return sum(max(file.st_size, 512 * file.st_blocks) for file in files)


def bytes_in_groups(path):
    text, compressor = path.read_bytes(), zstandard.ZstdCompressor(level=1)
    cuts = [match.start() for match in re.finditer(TITLE.encode(), text)][::GROUP_FRAMES]
    groups = zip(cuts, [*cuts[1:], None], strict=True)
    return sum(len(compressor.compress(text[start:end])) for start, end in groups)


def compare(decimals, target):
    data = campaign(decimals)
    with scratch() as folder:
        Server(data, folder / "empty", "--no-scan").stop()
        with Server(data, folder / "full", "--no-scan") as server:
            ingest_all(server)
            check_stored(server)
        ours = bytes_on_disk(folder / "full") - bytes_on_disk(folder / "empty")
    theirs = sum(bytes_in_groups(path) for path in data.iterdir())
    name, peer = f"store size, {decimals} decimals", "zstd -1, 64 frames"
    return Row(name, "MB", [ours / 1e6], peer, [theirs / 1e6], at_most=target)


def measure(settings):
    yield compare(6, 0.62)
    yield compare(17, 0.8)
