"""SQLite databases for ASE. Its own writer takes minutes for a million rows, so they are filled by
bulk SQL, in the schema and with the indices that ASE made, and then checked against its writer."""

import itertools
import sqlite3
from collections import Counter
from contextlib import closing

import ase.db
import numpy as np
from ase import Atoms
from ase.calculators.singlepoint import SinglePointCalculator
from ase.data import atomic_masses

from tests.bench.inputs import kept
from tests.bench.report import require

CHECKED_ROWS = 20
VARYING = ["id", "unique_id", "numbers", "positions", "forces", "energy", "natoms", "fmax", "mass"]


def atoms_of(numbers, positions, forces, energy):
    atoms = Atoms(numbers, positions)
    atoms.calc = SinglePointCalculator(atoms, energy=energy, forces=forces)
    return atoms


def varying_columns(row_id, numbers, positions, forces, energy):
    blobs = numbers.astype(np.int32).tobytes(), positions.tobytes(), forces.tobytes()
    fmax, mass = (forces * forces).sum(1).max() ** 0.5, atomic_masses[numbers].sum()
    return row_id, f"{row_id:032x}", *blobs, energy, len(numbers), fmax, mass


def read_rows(sql):
    """All that ASE stores of the first frames, but for its random ids and its clocks."""
    cursor = sql.execute(f"SELECT * FROM systems WHERE id <= {CHECKED_ROWS}")
    names = [column[0] for column in cursor.description]
    rows = [dict(zip(names, row, strict=True)) for row in cursor]
    species = sorted(sql.execute(f"SELECT * FROM species WHERE id <= {CHECKED_ROWS}"))
    return rows, species


def fill(path, frames):
    head = list(itertools.islice(frames, CHECKED_ROWS))
    with ase.db.connect(path) as db:
        for frame in head:
            db.write(atoms_of(*frame))
    with closing(sqlite3.connect(path)) as sql:
        rows, species = read_rows(sql)
        steady = {name: value for name, value in rows[0].items() if name not in VARYING}
        names = [*VARYING, *steady]
        insert = f"INSERT INTO systems ({','.join(names)}) VALUES ({','.join('?' * len(names))})"
        indices = dict(
            sql.execute("SELECT name, sql FROM sqlite_master WHERE sql LIKE '% INDEX %'")
        )
        sql.executescript("PRAGMA journal_mode=OFF; DELETE FROM systems; DELETE FROM species;")
        sql.executescript("".join(f"DROP INDEX {name};" for name in indices))
        for row_id, frame in enumerate(itertools.chain(head, frames), 1):
            sql.execute(insert, (*varying_columns(row_id, *frame), *steady.values()))
            counts = [(*pair, row_id) for pair in Counter(frame[0].tolist()).items()]
            sql.executemany("INSERT INTO species VALUES (?, ?, ?)", counts)
        sql.executescript(";".join([*indices.values(), "ANALYZE"]))
        own = {name: None for name in ("unique_id", "ctime", "mtime")}
        filled, filled_species = read_rows(sql)
        same = [row | own for row in filled] == [row | own for row in rows]
        require(same and filled_species == species, "the database is not as ASE would write it")


def ase_database(name, frames):
    """`frames()` yields each frame's numbers, positions, forces and energy. Ids count from 1.
    Use the result in a `with`, which holds its connection open."""
    folder = kept(f"{name}-ase-db", lambda folder: fill(folder / "frames.db", frames()))
    return ase.db.connect(folder / "frames.db")
