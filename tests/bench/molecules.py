"""Unrelated molecules of mixed sizes as extended XYZ, with energies and forces."""

import itertools
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import numpy as np
from ase.data import chemical_symbols

from tests.bench.inputs import kept

FILE_FRAMES = 10_000
SHARES = {1: 0.45, 6: 0.3, 7: 0.1, 8: 0.15}  # by atomic number
HEADER = '%d\nProperties=species:S:1:pos:R:3:forces:R:3 energy=%r pbc="F F F"\n'
ROWS = {number: f"{chemical_symbols[number]:2}{' %13.8f' * 6}\n" for number in SHARES}


@dataclass(frozen=True)
class Molecules:
    """A set with fewer files is the start of one with more."""

    files: int
    most_atoms: int

    def __str__(self):
        return f"molecules-{self.files}x{FILE_FRAMES}-to-{self.most_atoms}-atoms"

    def __len__(self):
        return self.files * FILE_FRAMES

    def of_file(self, index):
        """The numbers, positions, forces and energy of each frame."""
        rng = np.random.default_rng([index, self.most_atoms])
        ends = np.cumsum(rng.integers(2, self.most_atoms + 1, FILE_FRAMES)).tolist()
        numbers = rng.choice(list(SHARES), ends[-1], p=list(SHARES.values()))
        positions, forces = (rng.normal(0, spread, (ends[-1], 3)).round(8) for spread in (2, 1))
        energies = rng.normal(-40, 15, FILE_FRAMES).round(8).tolist()
        for (start, end), energy in zip(itertools.pairwise([0, *ends]), energies, strict=True):
            yield numbers[start:end], positions[start:end], forces[start:end], energy

    def frames(self):
        return itertools.chain.from_iterable(map(self.of_file, range(self.files)))

    def write_file(self, folder, index):
        with (folder / f"set{index:03}.xyz").open("w") as out:
            for numbers, positions, forces, energy in self.of_file(index):
                template = HEADER + "".join(ROWS[number] for number in numbers.tolist())
                values = np.concatenate([positions, forces], axis=1).ravel().tolist()
                out.write(template % (len(numbers), energy, *values))

    def folder(self):
        def generate(folder):
            with ProcessPoolExecutor() as pool:
                list(pool.map(self.write_file, itertools.repeat(folder), range(self.files)))

        return kept(str(self), generate)
