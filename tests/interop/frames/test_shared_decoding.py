"""Batches of frames that are long enough for several threads to decode, against ASE."""

import os
from pathlib import Path

import numpy as np
import pytest

from tests.support.selection import read_batch
from tests.support.server import BIN, Server, wait_until
from tests.support.xyz import ase_frames, molecules_text

# A thread that helps takes no frame that needs more than 1 MiB, which is some 1,500 of these atoms.
TEXTS = {"small": molecules_text(200), "large": molecules_text(1, sizes=(4000, 4000))}
FRAMES = {name: ase_frames(text) for name, text in TEXTS.items()}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("decoding")
    (root / "data").mkdir()
    for name, text in TEXTS.items():
        (root / f"data/{name}.xyz").write_bytes(text)
    library = BIN.parent / "tests/libthread_log.so"
    assert library.exists(), "build with -DSLABD_TESTS=ON"
    env = {
        "LD_PRELOAD": str(library),
        "THREAD_LOG": str(root / "threads"),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }
    with Server(root / "data", root / "store", env=env) as server:
        server.thread_log = root / "threads"
        yield server


def was_helped(server):
    """Whether several threads have read the store since the log was emptied, and one has ended.
    A helper ends with its batch, and looks up nothing until it has taken a run of frames."""
    readers = set(server.thread_log.read_text().split())
    alive = {task.name for task in Path(f"/proc/{server.process.pid}/task").iterdir()}
    return len(readers) > 1 and not readers <= alive


@pytest.mark.parametrize("period", [3, 50, 1999])
def test_small_frames_and_large_ones_come_in_their_places(server, period):
    """With the shortest period every run of frames has a large one, whichever thread takes it."""
    count = min(2000, 40 * period)
    places = [("large", 0) if n % period == 1 else ("small", n * 7 % 200) for n in range(count)]
    entries = [{"trajectory": name, "frame": index} for name, index in places]
    frames = [FRAMES[name][index] for name, index in places]
    expected = {
        "ptr": np.cumsum([0, *map(len, frames)]),
        "numbers": np.concatenate([atoms.numbers for atoms in frames]),
        "positions": np.concatenate([atoms.positions for atoms in frames]),
        "forces": np.concatenate([atoms.calc.results["forces"] for atoms in frames]),
        "energy": [atoms.calc.results["energy"] for atoms in frames],
    }

    def check_a_batch():
        server.thread_log.write_text("")
        reply = server.request("POST", "/v1/frames/batch", {"frames": entries})
        assert reply.status == 200, reply.body
        arrays, _ = read_batch(reply.body)
        for name, array in expected.items():
            np.testing.assert_array_equal(arrays[name], array, name)
        return was_helped(server)

    if len(os.sched_getaffinity(server.process.pid)) < 2:
        check_a_batch()
        pytest.skip("the batch is right, but with one core no thread helps to decode it")
    # On a busy machine the batch may be done before a helper has had a turn.
    wait_until(check_a_batch, "a batch that a second thread helped with", 60)
