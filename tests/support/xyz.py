"""Writes XYZ text, and checks what a server gives for it against ASE."""

import io
import random

import ase.io
import numpy as np
import xxhash
from ase.constraints import FixAtoms, FixCartesian
from ase.stress import voigt_6_to_full_3x3_stress


def xyz_frame(rows, comment=""):
    """One frame. A row is a line, or the values to join into one."""
    lines = [row if isinstance(row, str) else " ".join(map(str, row)) for row in rows]
    return "".join(f"{line}\n" for line in [len(rows), comment, *lines]).encode()


def molecules_text(frames=3, seed=0, sizes=(3, 20), decimals=None):
    """Unrelated molecules with energies and forces. Unless `decimals` is given, numbers are as
    long as they need to be, so the rows are ragged."""
    rng = random.Random(seed)

    def number(limit, digits):
        value = rng.uniform(-limit, limit)
        return round(value, digits) if decimals is None else f"{value:{decimals + 6}.{decimals}f}"

    def frame(index):
        rows = [
            [rng.choice(["H", "H", "C", "N", "O", "Cl"])]
            + [number(6, 8) for _ in range(3)]
            + [number(3, 17) for _ in range(3)]
            for _ in range(rng.randint(*sizes))
        ]
        keys = f'energy={rng.uniform(-90, -10)!r} config_type=set{index % 3} pbc="F F F"'
        return xyz_frame(rows, f"Properties=species:S:1:pos:R:3:forces:R:3 {keys}")

    return b"".join(frame(index) for index in range(frames))


def ase_frames(text):
    return ase.io.read(io.StringIO(text.decode()), ":", format="extxyz")


def split_frames(text):
    """The text of each frame of a file with no lines but counts, comments and rows."""
    lines, frames = text.splitlines(keepends=True), []
    while lines and lines[0].strip():
        end = int(lines[0]) + 2
        frames.append(b"".join(lines[:end]))
        lines = lines[end:]
    return frames


def ase_fixed(atoms):
    fixed = np.zeros((len(atoms), 3), bool)
    for constraint in atoms.constraints:
        assert isinstance(constraint, FixAtoms | FixCartesian)
        fixed[constraint.index] = getattr(constraint, "mask", True)
    return fixed.tolist()


def ase_values(atoms):
    """The keys and the columns, with those that ASE moves into a calculator put back."""
    keys, columns = dict(atoms.info), dict(atoms.arrays)
    for name, value in (atoms.calc.results if atoms.calc else {}).items():
        is_key = name in ("energy", "free_energy", "stress", "dipole", "magmom")
        (keys if is_key else columns)[name] = value
    return keys, columns


def plain(value):
    return np.asarray(value).tolist()


def assert_atoms_equal(served, atoms, labels):
    """Everything but the metadata. `labels` is as a trajectory reports it."""
    keys, columns = ase_values(atoms)
    assert served["numbers"] == atoms.numbers.tolist()
    assert repr(served["positions"]) == repr(atoms.positions.tolist())
    assert served["cell"] == atoms.cell.array.tolist()
    assert served["pbc"] == atoms.pbc.tolist()
    assert served["fixed"] == ase_fixed(atoms)
    assert served["energy"] == keys.get(labels["energy"])
    assert served.get("forces") == plain(columns.get(labels["forces"]))
    stress = keys.get(labels["stress"])
    if stress is None:
        assert "stress" not in served
    elif labels["stress"] == "virial":
        np.testing.assert_allclose(served["stress"], -stress / atoms.get_volume(), rtol=1e-13)
    else:
        full = voigt_6_to_full_3x3_stress(stress) if stress.size == 6 else stress.reshape(3, 3)
        assert served["stress"] == full.tolist()
    if "momenta" in columns:
        np.testing.assert_allclose(served["velocities"], atoms.get_velocities(), rtol=1e-14)


def assert_serves_as_ase_reads(server, name, text):
    """The whole text, and each frame as text and as arrays. Returns the served frames."""
    url, expected = f"/v1/trajectories/{name}", ase_frames(text)
    trajectory, frames = server.json(url), []
    assert (trajectory["format"], trajectory["frames"]) == ("extxyz", len(expected))
    assert server.read(f"{url}/file") == text
    for index, (atoms, part) in enumerate(zip(expected, split_frames(text), strict=True)):
        frames.append(served := server.json(f"{url}/frames/{index}"))
        assert served["hash"] == xxhash.xxh3_128_hexdigest(part)
        assert server.read(served["url"], format="extxyz") == part
        assert_atoms_equal(served, atoms, trajectory["labels"])
        keys, columns = ase_values(atoms)
        for column, values in columns.items():
            assert served[column] == values.tolist(), column
        if b"=" in part.splitlines()[1]:
            keys = {
                key: plain(np.ravel(v, "F") if key == "virial" else v) for key, v in keys.items()
            }
            unshaped = {"stress": None}  # ASE keeps only its Voigt form
            assert served["metadata"] | unshaped == keys | unshaped
    return frames


def assert_same_frame(converted, original):
    """Two served frames hold the same atoms, in whatever order their ids say."""
    places = {atom_id: place for place, atom_id in enumerate(converted["atom_ids"])}
    order = [places[atom_id] for atom_id in original["atom_ids"]]
    if len(places) < len(order):
        order = range(len(order))
    for name in ("natoms", "formula", "cell", "pbc", "energy", "fmax", "stress"):
        assert converted.get(name) == original.get(name), name
    for name in ("symbols", "numbers", "positions", "fixed", "atom_ids", "forces", "velocities"):
        assert (name in converted) == (name in original), name
        if name in original:
            assert repr([converted[name][place] for place in order]) == repr(original[name]), name
