"""Three training sets, each one file of small, unrelated frames in extended XYZ.

crystals have 2 to 60 atoms, a cell, a stress and a dozen keys, in ASE's fixed-width columns.
molecules have 3 to 29 atoms and five keys, in the same columns. ragged is the molecules as a script
prints them: with single spaces and no trailing zeros.
"""

import numpy as np

from tests.bench.bulk import Input
from tests.bench.inputs import kept

KINDS = ("crystals", "molecules", "ragged")
FRAMES = 400_000
COLUMNS = "Properties=species:S:1:pos:R:3:forces:R:3"
IN_CRYSTALS = np.array(
    [
        *("Al", "Ba", "Ca", "Co", "Cu", "Fe", "K", "La", "Li", "Mg", "Mn", "Mo", "Na"),
        *("Nb", "Ni", "O", "P", "S", "Si", "Sr", "Ti", "V", "W", "Zn", "Zr"),
    ]
)
IN_MOLECULES = np.array(list("HCNO")), np.cumsum([0.5, 0.3, 0.1])
SPREADS = np.repeat([3, 0.8], 3)  # of the positions and the forces


def matrix(rng, spread):
    return " ".join(map(repr, rng.normal(0, spread, 9).round(8).tolist()))


def crystal(rng, _):
    atoms, kinds, task, calculation, step, config = rng.integers(
        [2, 1, 0, 0, 0, 0], [61, 5, 2_000_000, 3, 90, 3]
    ).tolist()
    elements = rng.permutation(len(IN_CRYSTALS))[:kinds]
    per_atom = rng.normal(-6, 1)
    keys = [
        f'Lattice="{matrix(rng, 5)}" {COLUMNS} task_id=mp-{task} calc_id={calculation}',
        f"ionic_step={step} bandgap={rng.uniform(0, 4):.4f}",
        f"e_per_atom_relaxed={per_atom - 0.01:.8f}",
        f"config_type={('bulk', 'slab', 'defect')[config]} energy={per_atom * atoms:.8f}",
        f'stress="{matrix(rng, 0.01)}" pbc="T T T"',
    ]
    return IN_CRYSTALS[np.sort(elements[rng.integers(kinds, size=atoms)])], " ".join(keys)


def molecule(rng, index):
    symbols, bounds = IN_MOLECULES
    atoms = int(rng.integers(3, 30))
    keys = f'name=mol_{index} charge=0 energy={rng.normal(-600, 90) * atoms:.8f} pbc="F F F"'
    return symbols[bounds.searchsorted(rng.random(atoms))], f"{COLUMNS} {keys}"


def frames_of(kind, count):
    rng = np.random.default_rng(0)
    describe = crystal if kind == "crystals" else molecule
    width, numbers = (1, " %r" * 6) if kind == "ragged" else (2, " %16.8f" * 6)
    for index in range(count):
        symbols, keys = describe(rng, index)
        values = (rng.standard_normal((len(symbols), 6)) * SPREADS).round(8)
        rows = "".join([f"{symbol:{width}}{numbers}\n" for symbol in symbols.tolist()])
        yield f"{len(symbols)}\n{keys}\n{rows % tuple(values.ravel().tolist())}"


def training_set(kind):
    def generate(folder):
        with (folder / f"{kind}.xyz").open("w") as out:
            out.writelines(frames_of(kind, FRAMES))

    return Input(kept(f"{kind}-{FRAMES}-frames", generate), FRAMES)
