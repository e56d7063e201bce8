"""Generated inputs, kept in build/bench between runs, and scratch folders on the same disk."""

import os
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import xxhash
from safetensors.numpy import save_file

from tests.support.server import ROOT, Server

FOLDER = ROOT / "build/bench"


def kept(name, generate):
    """The folder that `generate(folder)` fills, once. The name must tell its contents apart."""
    folder = FOLDER / name
    if not folder.exists():
        print(f"(generating {folder.relative_to(ROOT)})", file=sys.stderr)
        partial = FOLDER / f"{name}.partial"
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        generate(partial)
        partial.rename(folder)
        os.sync()  # or the writing would go on under the first measure
    return folder


@contextmanager
def scratch():
    """Not in /tmp, which may be memory: a store there would not pay for its syncs."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=FOLDER) as folder:
        yield Path(folder)


@contextmanager
def fresh_server(data, *flags):
    with scratch() as folder, Server(data, folder / "store", *flags) as server:
        yield server


def random_model(tensors, rows, columns):
    """A folder whose `weights.safetensors` holds that many F32 matrices."""

    def generate(folder):
        rng = np.random.default_rng(0)
        names = (f"layers.{n}.weight" for n in range(tensors))
        matrices = {name: rng.random((rows, columns), np.float32) for name in names}
        save_file(matrices, folder / "weights.safetensors")

    return kept(f"model-{tensors}x{rows}x{columns}", generate)


def digest(stream):
    """The hash of what is left of a file or a reply."""
    state, block = xxhash.xxh3_128(), memoryview(bytearray(1 << 20))
    while size := stream.readinto(block):
        state.update(block[:size])
    return state.hexdigest()
