"""One row of a matrix, and a quarter of its columns, against Tiled."""

import random
import socket
import subprocess
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from tests.bench import peers
from tests.bench.inputs import fresh_server, kept
from tests.bench.peers.nginx import free_port
from tests.bench.report import interleave, require
from tests.bench.wrk import Load, row_of_loads
from tests.support.server import wait_until

MATRICES, ROWS, COLUMNS = 8, 8192, 768
# Its "server" extra takes pip a very long time to resolve, so these are the parts that it imports.
TILED = ["tiled[minimal-server]==0.2.23", "awkward", "ndindex", "pandas", "pyarrow", "ragged"]
TILED += ["sparse", "stamina", "strawberry-graphql[fastapi]"]


def generate(folder):
    rng = np.random.default_rng(0)
    for n in range(MATRICES):
        np.save(folder / f"m{n}.npy", rng.random((ROWS, COLUMNS), np.float32))


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def tiled(data):
    """Yields its port, or None if it cannot be installed."""
    python, port = peers.python_with("tiled", *TILED), free_port()
    if not python:
        yield None
        return
    script = Path(peers.__file__).with_name("serve_tiled.py")
    process = subprocess.Popen([python, script, data, str(port)])
    try:
        wait_until(lambda: process.poll() is not None or is_listening(port), "Tiled")
        require(process.poll() is None, "Tiled did not start")
        yield port
    finally:
        process.terminate()
        process.wait()


def compare(label, server, port, cases, target, settings):
    """Each case is a matrix's name, the text of a slice, and the same as an index."""
    ours = [(f"/v1/models/{name}/tensors/array?slice={text}", "") for name, text, _ in cases]
    theirs = [(f"/api/v1/array/full/{name}?slice={text}", "") for name, text, _ in cases]
    loads = {"slabd": Load(server.port, ours)} | ({"Tiled": Load(port, theirs)} if port else {})
    for side, load in loads.items():
        for (name, text, index), body in zip(cases, load.bodies(), strict=True):
            matrix = np.load(server.data / f"{name}.npy", mmap_mode="r")
            require(body == matrix[index].tobytes(), f"{side} is wrong on {name}[{text}]")
    runs = {side: partial(load.run, 1, settings.seconds) for side, load in loads.items()}
    return row_of_loads(label, interleave(runs, settings.repeats), "Tiled", at_least=target)


def measure(settings):
    data, rng = kept(f"npy-{MATRICES}x{ROWS}x{COLUMNS}", generate), random.Random(0)
    names, width = [f"m{n}" for n in range(MATRICES)], COLUMNS // 4
    rows = [(rng.choice(names), str(row), row) for row in rng.sample(range(ROWS), 512)]
    quarters = [
        (name, f":,{start}:{start + width}", np.s_[:, start : start + width])
        for name in names
        for start in range(0, COLUMNS, width)
    ]
    with fresh_server(data) as server, tiled(data) as port:
        yield compare("one row of a matrix", server, port, rows, 100, settings)
        yield compare("a quarter of its columns", server, port, quarters, 5, settings)
