"""Turns `ase.Atoms` into extended XYZ, and back. ASE's own writer would round every array to 8
decimals, and its reader alone holds a column of integers in 32 bits."""

import io
import json
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from .arrays import Array
from .errors import Error

PIECE_BYTES = 256 << 10
PER_ATOM_RESULTS = ("forces", "stresses", "charges", "magmoms", "energies")
COLUMN_TYPES = {"f": "R", "i": "I", "u": "I", "b": "L", "U": "S", "O": "S"}
READ_BY_ASE = ("Z", "numbers", "move_mask")  # columns of integers that it does not only keep
NOT_FINITE = ("NaN", "Infinity", "-Infinity")  # as the server spells them in JSON


def move_mask(atoms: Any) -> Array:
    from ase.constraints import FixAtoms, FixCartesian

    moves = np.ones((len(atoms), 3), bool)
    for constraint in atoms.constraints:
        if isinstance(constraint, FixAtoms):
            moves[constraint.index] = False
        elif isinstance(constraint, FixCartesian):
            moves[constraint.index] &= ~constraint.mask
        else:
            warnings.warn(f"a {type(constraint).__name__} cannot be stored", stacklevel=2)
    return moves[:, 0] if (moves == moves[:, :1]).all() else moves


def check_names(atoms: Any) -> None:
    """These would be read as something else."""
    for key in atoms.info:
        if not isinstance(key, str) or "=" in key:
            raise Error(f"extended XYZ cannot hold the key {key!r} of `info`; rename it")
    meant = {"pos": atoms.positions, "Z": atoms.numbers, "species": atoms.get_chemical_symbols()}
    for name in meant.keys() & atoms.arrays.keys():
        if not np.array_equal(atoms.arrays[name], meant[name]):
            raise Error(f"the array {name!r} would replace the atoms' own; rename it")


def warn_of_stale_results(atoms: Any) -> None:
    """A calculator that several Atoms share has the results of the last one."""
    computed = getattr(atoms.calc, "atoms", None)
    if computed is not None and getattr(atoms.calc, "results", None) and computed != atoms:
        warnings.warn(
            "a calculator's results are for other positions, elements or another cell than its "
            "Atoms have; they are stored all the same",
            stacklevel=2,
        )


def contents_of(atoms: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keys and the columns. A calculator's results are taken, and never computed."""
    check_names(atoms)
    warn_of_stale_results(atoms)
    # ASE would write None as a bare key, which reads as true.
    keys = {key: value for key, value in atoms.info.items() if value is not None}
    columns = {"species": np.array(atoms.get_chemical_symbols(), str), "pos": atoms.positions}
    columns |= {name: a for name, a in atoms.arrays.items() if name not in ("numbers", "positions")}
    if atoms.constraints:
        columns["move_mask"] = move_mask(atoms)
    for name, value in getattr(atoms.calc, "results", {}).items():
        place = columns if name in PER_ATOM_RESULTS else keys
        if name in place and not np.array_equal(place[name], value):
            raise Error(f"{name!r} has one value in the Atoms, and another in its calculator")
        place[name] = value
    if atoms.cell.any():
        keys["Lattice"] = atoms.cell.array.T  # ASE writes this key column by column
    return keys | {"pbc": atoms.pbc}, columns


def words_of(name: str, column: Array) -> list[str]:
    """The text of each atom's row."""
    kind = COLUMN_TYPES[column.dtype.kind]
    spell: Any = (lambda truth: "FT"[truth]) if kind == "L" else str
    if kind == "S" and any(len(str(word).split()) != 1 for word in column.flat):
        raise Error(f"the array {name!r} has a text that is empty or holds a space")
    return [" ".join(map(spell, row)) for row in column.tolist()]


def text_of(atoms: Any) -> bytes:
    from ase.io.extxyz import key_val_dict_to_str

    keys, columns = contents_of(atoms)
    properties, words = [], []
    for name, values in columns.items():
        column = np.asarray(values)
        if column.dtype.kind not in COLUMN_TYPES:
            raise Error(f"the array {name!r} is of {column.dtype}, which extended XYZ cannot hold")
        width = int(np.prod(column.shape[1:]))
        properties.append(f"{name}:{COLUMN_TYPES[column.dtype.kind]}:{width}")
        words.append(words_of(name, column.reshape(len(atoms), width)))
    line: str = key_val_dict_to_str({"Properties": ":".join(properties)} | keys)
    if "\n" in line or "\r" in line:
        raise Error("a text in `info` holds a line break, which extended XYZ cannot hold")
    rows = map(" ".join, zip(*words, strict=True))
    return "\n".join([str(len(atoms)), line, *rows, ""]).encode()


def pieces_of(images: Iterable[Any]) -> Iterator[bytes]:
    piece = bytearray()
    for number, atoms in enumerate(images):
        try:
            piece += text_of(atoms)
        except Error as error:
            raise Error(f"frame {number}: {error.detail}") from None
        if len(piece) >= PIECE_BYTES:
            yield bytes(piece)
            piece.clear()
    yield bytes(piece)


def with_reals(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: with_reals(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_reals(item) for item in value]
    return float(value) if isinstance(value, str) and value in NOT_FINITE else value


def restored(value: Any) -> Any:
    """A value of `info`, with its NaNs and infinities as numbers again."""
    if isinstance(value, str) and value.startswith("_JSON "):
        # Python writes them bare, which is no JSON, so the server has kept the text.
        with suppress(ValueError):
            value = json.loads(value.removeprefix("_JSON "))
    value = with_reals(value)
    if isinstance(value, list):
        with suppress(ValueError):  # it is ragged
            return array if (array := np.array(value)).dtype.kind == "f" else value
    return value


def atoms_of(text: str) -> Any:
    """The one frame of a text that the server has normalised."""
    import ase.io
    from ase.io.extxyz import key_val_str_to_dict

    integers: list[str] = []

    def read_keys(line: str) -> dict[str, Any]:
        """It has ASE read the columns of integers as texts."""
        keys = {key: restored(value) for key, value in key_val_str_to_dict(line).items()}
        for key, digits in re.findall(r" (\S+)=(-?\d{19,})(?= )", line):
            if isinstance(keys.get(key), float) and keys[key] == float(digits):
                keys[key] = int(digits)
        words = keys["Properties"].split(":")
        for at in range(0, len(words), 3):
            if words[at + 1] == "I" and words[at] not in READ_BY_ASE:
                integers.append(words[at])
                words[at + 1] = "S"
        return keys | {"Properties": ":".join(words)}

    atoms: Any = ase.io.read(io.StringIO(text), format="extxyz", properties_parser=read_keys)
    for name in integers:
        if name in atoms.arrays and atoms.arrays[name].dtype == object:
            atoms.arrays[name] = atoms.arrays[name].astype(np.int64)
    ids = atoms.arrays.get("atom_id")
    if ids is not None and ids.dtype == object and all(str(word).isdigit() for word in ids):
        atoms.arrays["atom_id"] = ids.astype(np.uint64)  # the server sends wide ones as texts
    return atoms
