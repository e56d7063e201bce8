"""Writes CON text, and reads it without slabd's help."""

import gzip
import json
import random
import struct
from dataclasses import dataclass, field

import zstandard
from ase.data import atomic_masses, atomic_numbers, chemical_symbols

WIDTHS = {"energies": 1, "charges": 1, "spins": 1}


def con_frame(types, sections, metadata, decimals=6, cell="10 11 12", angles="90 90 90"):
    """One frame. `types` is [(symbol, count)], and `sections` maps a label to a row of values for
    each atom, coordinates first. The first atom is fixed."""
    lines = [
        "Test frame",
        json.dumps(metadata, separators=(",", ":")) if metadata else "no metadata",
        cell,
        angles,
        "0 0",
        "0 0 0",
        str(len(types)),
        " ".join(str(count) for _, count in types),
        " ".join(f"{atomic_masses[atomic_numbers[symbol]]:.6f}" for symbol, _ in types),
    ]
    for place, (label, rows) in enumerate(sections.items()):
        lines += [""] * (place > 0)
        start = 0
        for component, (symbol, count) in enumerate(types, 1):
            lines += [symbol, f"{label} of Component {component}"]
            for atom in range(start, start + count):
                values = " ".join(f"{value:{decimals + 5}.{decimals}f}" for value in rows[atom])
                lines.append(f"{values} {0 if atom else 7 if metadata else 1} {atom:4}")
            start += count
    return "".join(line + "\n" for line in lines).encode()


def con_text(frames=3, atoms=4, seed=0, decimals=6):
    """A trajectory of copper and one hydrogen atom, with forces and energies. Each frame has
    2 * atoms + 18 lines if atoms > 1, and a longer trajectory starts with the shorter one."""
    rng = random.Random(seed)
    types = [(symbol, count) for symbol, count in [("Cu", atoms - 1), ("H", 1)] if count]

    def vectors(low, high):
        return [[rng.uniform(low, high) for _ in range(3)] for _ in range(atoms)]

    def frame(index):
        energy = round(rng.uniform(-20, -10), 8)
        metadata = dict(con_spec_version=2, sections=["forces"], energy=energy, frame_index=index)
        sections = {"Coordinates": vectors(0, 10), "Forces": vectors(-2, 2)}
        return con_frame(types, sections, metadata, decimals)

    return b"".join(frame(index) for index in range(frames))


@dataclass
class ConFrame:
    """The values as written, in the file's own units."""

    text: bytes = b""
    metadata: dict = field(default_factory=dict)
    lengths: list = field(default_factory=list)
    angles: list = field(default_factory=list)
    symbols: list = field(default_factory=list)
    positions: list = field(default_factory=list)
    fixed: list = field(default_factory=list)
    atom_ids: list = field(default_factory=list)
    sections: dict = field(default_factory=dict)


def read_con(text):
    """The frames of a valid CON file."""
    lines = text.removeprefix(b"\xef\xbb\xbf").splitlines(keepends=True)
    frames, at = [], 0
    last = max((n for n, line in enumerate(lines) if line.strip()), default=-1)
    while at <= last:
        frame, end = _read_frame(lines, at)
        frame.text, at = b"".join(lines[at:end]), end
        frames.append(frame)
    return frames


def _read_blocks(lines, at, counts):
    """Each atom's symbol and the words of its row, and the line after the last."""
    rows = []
    for count in counts:
        symbol = lines[at].split()[0].decode()
        rows += [(symbol, line.split()) for line in lines[at + 2 : at + 2 + count]]
        at += 2 + count
    return rows, at


def _read_frame(lines, at):
    frame = ConFrame()
    if lines[at + 1].lstrip().startswith(b"{"):
        frame.metadata = json.loads(lines[at + 1])
    frame.lengths, frame.angles = ([float(x) for x in lines[at + n].split()[:3]] for n in (2, 3))
    counts = [int(x) for x in lines[at + 7].split()[: int(lines[at + 6].split()[0])]]
    rows, at = _read_blocks(lines, at + 9, counts)
    for atom, (symbol, words) in enumerate(rows):
        mask = int(words[3]) * (1 if frame.metadata else 7)
        frame.symbols.append(chemical_symbols[int(symbol)] if symbol.isdigit() else symbol)
        frame.positions.append([float(x) for x in words[:3]])
        frame.fixed.append([bool(mask >> axis & 1) for axis in range(3)])
        frame.atom_ids.append(int(words[4]) if len(words) > 4 else atom)
    has_velocities = at + 2 < len(lines) and lines[at + 2].lstrip().startswith(b"Velocities")
    for name in frame.metadata.get("sections", ["velocities"] * has_velocities):
        rows, at = _read_blocks(lines, at + 1, counts)
        values = [[float(x) for x in words[: WIDTHS.get(name, 3)]] for _, words in rows]
        frame.sections[name] = [row[0] for row in values] if name in WIDTHS else values
    return frame, at


def packed_copies(text):
    """The text as each kind of compressed file, by a label and its suffix. The cuts between members
    fall inside lines."""
    parts = [text[: len(text) // 3], b"", text[len(text) // 3 : -5], text[-5:]]
    skippable = struct.pack("<II", 0x184D2A50, 4) + b"note"
    return {
        ("gzip", ".gz"): gzip.compress(text),
        ("gzip-members", ".gz"): b"".join(gzip.compress(part) for part in parts),
        ("zstd", ".zst"): zstandard.compress(text),
        ("zstd-members", ".zst"): b"".join(skippable + zstandard.compress(part) for part in parts),
    }


PACKINGS = [label for label, _ in packed_copies(b"")]


def write_with_packed_copies(folder, name, text):
    """Writes `name` into `folder`/plain, and compressed into a folder for each of PACKINGS."""
    for (label, suffix), content in {("plain", ""): text, **packed_copies(text)}.items():
        (folder / label).mkdir(exist_ok=True)
        (folder / label / (name + suffix)).write_bytes(content)


def with_line(number, line, text):
    """The text with one line, counted from 1, replaced, or dropped if `line` is None."""
    lines = text.splitlines(keepends=True)
    lines[number - 1] = b"" if line is None else line + b"\n"
    return b"".join(lines)
