"""The statistics of a million frames, against the same figures from ase.db and NumPy."""

import numpy as np
from ase.data import chemical_symbols

from tests.bench.ase_db import ase_database
from tests.bench.batches import timed
from tests.bench.inputs import fresh_server
from tests.bench.measures.million_frames import MILLION
from tests.bench.report import Row, interleave, require

FIGURES = {"count": np.size, "min": np.min, "max": np.max, "mean": np.mean, "std": np.std}


def from_database(db):
    """A row's `fmax` is worked out from its forces, so those are read too."""
    columns = ["id", "numbers", "energy", "forces"]
    rows = [
        (row.numbers, row.energy, row.forces)
        for row in db.select(columns=columns, include_data=False)
    ]
    numbers, energy, forces = zip(*rows, strict=True)
    natoms, energy = np.array([len(each) for each in numbers]), np.array(energy)
    starts, numbers = np.cumsum(natoms) - natoms, np.concatenate(numbers)
    fmax = np.maximum.reduceat(np.linalg.norm(np.concatenate(forces), axis=1), starts)
    keys = {"natoms": natoms, "energy": energy, "energy_per_atom": energy / natoms, "fmax": fmax}
    elements = {}
    for number in np.unique(numbers):
        atoms = np.add.reduceat(numbers == number, starts)
        elements[chemical_symbols[number]] = {
            "frames": np.count_nonzero(atoms),
            "atoms": atoms.sum(),
        }
    return elements, {
        key: ({name: f(values) for name, f in FIGURES.items()}, np.histogram(values, 32)[0])
        for key, values in keys.items()
    }


def check(stats, elements, keys):
    require(stats["elements"] == elements, "slabd and ase.db differ on the elements")
    for key, (figures, counts) in keys.items():
        ours = stats["keys"][key]
        same = all(np.isclose(ours[name], value, 1e-9) for name, value in figures.items())
        same &= ours["histogram"]["counts"] == counts.tolist()
        require(same, f"slabd and ase.db differ on {key}")


def measure(settings):
    answers = {}

    def side(name, work, source):
        def run():
            answers[name], seconds = timed(work, source)
            return 1000 * seconds

        return run

    with fresh_server(MILLION.folder()) as server, ase_database(MILLION, MILLION.frames) as db:
        sides = {
            "slabd": side("slabd", server.json, "/v1/frames/stats"),
            "peer": side("peer", from_database, db),
        }
        times = interleave(sides, settings.repeats)
    check(answers["slabd"], *answers["peer"])
    yield Row(
        "statistics of 1,000,000", "ms", times["slabd"], "ase.db", times["peer"], at_most=0.02
    )
