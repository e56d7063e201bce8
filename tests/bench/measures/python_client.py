"""The Python client, against load_file, the Hub client and aselmdb.

Each load of a model runs in a fresh process that has imported torch, and the files are in the page
cache. Memory is that process's growth in peak RSS.
"""

import itertools
import json
import random
from functools import partial
from pathlib import Path

import ase.db
import numpy as np

import slabd
from tests.bench.ase_db import atoms_of
from tests.bench.batches import timed
from tests.bench.inputs import fresh_server, kept, random_model, scratch
from tests.bench.molecules import Molecules
from tests.bench.report import Row, interleave, require
from tests.support.server import ROOT
from tests.support.torch_python import TorchPython

MOLECULES = Molecules(files=2, most_atoms=60)
BATCH, BATCHES = 64, 256
FIELDS = "numbers", "positions", "forces", "energy"
LOADS = Path(__file__).parents[1] / "peers/load_model.py"


def models(settings):
    python, data = TorchPython.find(), random_model(64, 2048, 2048)
    if not python:
        print("(no Python with torch: `./run test` installs one where micromamba is)")
        return
    with fresh_server(data) as server, scratch() as folder:
        size = server.json("/v1/models/weights")["bytes"] / 2**20
        environment = {"PYTHONPATH": str(ROOT / "clients/python")}
        printed = python.run(LOADS, server.url, data, folder, settings.repeats, env=environment)
    runs = json.loads(printed)
    times = {way: [1000 * run["seconds"] for run in runs[way]] for way in runs}
    sums = {way: {run["sum"] for run in runs[way]} for way in runs}
    require(sums["whole"] == sums["local"] and sums["share"] == sums["hub"], "the values differ")
    name = "a model into torch"
    yield Row(name, "ms", times["whole"], "load_file and a copy", times["local"], at_most=1.2)
    peaks = [run["mebibytes"] for run in runs["whole"]]
    yield Row(f"{name}, memory", "MiB", peaks, "its size", [size], at_most=1.1)
    name, peer = "one rank's quarter", "download, get_slice"
    yield Row(name, "ms", times["share"], peer, times["hub"], at_most=1 / 5)


def write_aselmdb(folder):
    with ase.db.connect(folder / "frames.aselmdb") as db:
        for frame in MOLECULES.frames():
            db.write(atoms_of(*frame))


def frames(settings):
    path = kept(f"{MOLECULES}-aselmdb", write_aselmdb) / "frames.aselmdb"
    with fresh_server(MOLECULES.folder()) as server, ase.db.connect(path, readonly=True) as db:
        client = slabd.connect(server.url)
        ours = {
            "a selection": client.frames(),
            "a dataset": client.freeze("all"),
            "a selection, four fields": client.frames(fields=FIELDS),
        }

        def theirs(indexes):
            rows = (db.get(index + 1) for index in indexes)
            return [{name: getattr(row, name) for name in FIELDS} for row in rows]

        def rate(read):
            picks = [random.sample(range(len(MOLECULES)), BATCH) for _ in range(BATCHES)]
            return BATCH * BATCHES / timed(sum, (len(read(pick)) for pick in picks))[1]

        for dataset, index in itertools.product(ours.values(), (0, 12_345)):
            same = (np.array_equal(dataset[index][k], v) for k, v in theirs([index])[0].items())
            require(all(same), "slabd and ASE differ on a frame")
        sides = {name: partial(rate, dataset.__getitems__) for name, dataset in ours.items()}
        rates = interleave(sides | {"peer": partial(rate, theirs)}, settings.repeats)
    for name in ours:
        yield Row(f"frames of {name}", "/s", rates[name], "aselmdb", rates["peer"], at_least=6)


def measure(settings):
    yield from models(settings)
    yield from frames(settings)
