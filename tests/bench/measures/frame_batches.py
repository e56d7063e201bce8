"""Frames as arrays: shuffled against ase.db, and in order against ASE's parser.

slabd's time includes HTTP and loading each reply into NumPy, and every run has a new seed, so it
includes the sort. ASE reads in process, with its connection held open, and joins no batch.
"""

import itertools
import random
from functools import partial

import ase.io
import numpy as np
from safetensors.numpy import load

from slabd.arrays import parse_safetensors
from tests.bench.ase_db import ase_database, atoms_of
from tests.bench.batches import count_frames, read_pages, timed
from tests.bench.campaign import FILES, FRAMES, campaign, read_run
from tests.bench.inputs import fresh_server, kept
from tests.bench.molecules import FILE_FRAMES, Molecules
from tests.bench.report import Row, interleave, require

BATCH, BATCHES, PAGE_IN_ORDER = 64, 128, 256
LOADERS = {
    "frames in order, copied": load,
    "frames in order, as views": lambda body: parse_safetensors(body)[0],
}
MOLECULES = Molecules(files=10, most_atoms=60)


def frame_of(page, index):
    atoms = slice(*page["ptr"][index : index + 2])
    return *(page[name][atoms] for name in ("numbers", "positions", "forces")), page["energy"][
        index
    ]


def row_of(db, row_id):
    row = db.get(row_id)
    return row.numbers, row.positions, row.forces, row.energy


def require_same(ours, theirs):
    require(all(map(np.array_equal, ours, theirs)), "slabd and ASE differ on a frame")


def shuffled(label, server, db, file_frames, settings):
    seeds, total = itertools.count(), db.count()
    for number, trajectory in enumerate(server.items("/v1/trajectories")):
        page = next(read_pages(server, f"{trajectory['url']}/frames", shuffle=0, limit=BATCH))
        for index, frame in enumerate(page["frame"].tolist()):
            require_same(frame_of(page, index), row_of(db, number * file_frames + frame + 1))

    def slabd():
        pages = read_pages(server, "/v1/frames", shuffle=next(seeds), limit=BATCH)
        frames, seconds = timed(count_frames, itertools.islice(pages, BATCHES))
        return frames / seconds

    def peer():
        ids = random.sample(range(1, total + 1), BATCH * BATCHES)
        return len(ids) / timed(sum, (len(row_of(db, row_id)) for row_id in ids))[1]

    rates = interleave({"slabd": slabd, "peer": peer}, settings.repeats)
    return Row(f"shuffled {label}", "/s", rates["slabd"], "ase.db", rates["peer"], at_least=3)


def in_order(server, source, settings):
    def generate(folder):
        ase.io.write(folder / "run.xyz", itertools.starmap(atoms_of, read_run(source)))

    text = kept(f"{source.parent.name}-{source.stem}-extxyz", generate) / "run.xyz"
    path = f"/v1/trajectories/{source.stem}/frames"
    pages = [next(read_pages(server, path, loader, limit=BATCH)) for loader in LOADERS.values()]
    for index, atoms in enumerate(ase.io.iread(text, f":{BATCH}")):
        labels = atoms.get_forces(), atoms.get_potential_energy()
        for page in pages:
            require_same(frame_of(page, index), (atoms.numbers, atoms.positions, *labels))

    def rate(count, frames):
        counted, seconds = timed(count, frames)
        require(counted == FRAMES, f"{counted} frames were read, not {FRAMES}")
        return FRAMES / seconds

    def slabd(loader):
        return rate(count_frames, read_pages(server, path, loader, limit=PAGE_IN_ORDER))

    sides = {name: partial(slabd, loader) for name, loader in LOADERS.items()}
    sides["peer"] = lambda: rate(sum, (1 for _ in ase.io.iread(text)))
    rates = interleave(sides, settings.repeats)
    for name in LOADERS:
        yield Row(name, "/s", rates[name], "ase.io.iread", rates["peer"], at_least=50)


def measure(settings):
    data = campaign()
    runs = sorted(data.iterdir())
    db = ase_database(data.name, lambda: itertools.chain.from_iterable(map(read_run, runs)))
    with fresh_server(data) as server, db:
        require(db.count() == FILES * FRAMES, "the database lacks frames")
        yield shuffled("campaign", server, db, FRAMES, settings)
        yield from in_order(server, runs[0], settings)
    db = ase_database(MOLECULES, MOLECULES.frames)
    with fresh_server(MOLECULES.folder()) as server, db:
        yield shuffled("molecules", server, db, FILE_FRAMES, settings)
