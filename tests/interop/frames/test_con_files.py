"""CON as programs and people write it, from a file to a reply."""

import re

import ase.io
import numpy as np
import pytest
from ase import Atoms, units
from ase.constraints import FixAtoms

from tests.support import con
from tests.support.con import PACKINGS, con_frame, con_text, write_with_packed_copies
from tests.support.frames import assert_refused, assert_serves
from tests.support.server import Server

CLEAN = con_text(frames=3, atoms=4)  # frames of 26 lines; rows on lines 12-14 and 17, 21-23 and 26
VECTORS = [[0.5, -1.25, 2.0], [3.0, 4.5, -0.125], [6.0, 7.0, 8.75]]
SCALARS = [[0.25], [-1.5], [3.0]]


def water(sections=None, version=2, **keys):
    """One frame, with these further sections and metadata keys."""
    sections, geometry = sections or {}, {k: keys.pop(k) for k in ("cell", "angles") if k in keys}
    names = {"sections": [label.lower() for label in sections]} if sections else {}
    metadata = {"con_spec_version": version, **names, **keys} if version > 1 else None
    rows = {"Coordinates": VECTORS, **sections}
    return con_frame([("O", 1), ("H", 2)], rows, metadata, **geometry)


def with_line(number, line, text=CLEAN):
    return con.with_line(number, line, text)


GOOD = {
    "clean": CLEAN,
    "many-groups": con_text(frames=140, atoms=3, seed=1),
    "17-decimals": con_text(frames=4, atoms=40, decimals=17),
    "mixed-sizes": b"".join(con_text(1, atoms, atoms, atoms % 9) for atoms in range(1, 30)),
    "large-frame": con_text(frames=2, atoms=9000),
    "crlf": CLEAN.replace(b"\n", b"\r\n"),
    "tabs": re.sub(rb"(?<=\d) +(?=[-\d])", b"\t", CLEAN),
    "bom": b"\xef\xbb\xbf" + CLEAN,
    "blank-lines-at-end": CLEAN + b"\n  \n\n",
    "no-final-newline": CLEAN[:-1],
    "latin-1-comment": with_line(1, b"10 \xc5 of vacuum"),
    "empty-first-lines": with_line(1, b"", with_line(2, b"", water(version=1))) * 3,
    "header-comments": with_line(7, b"2 types", with_line(3, b"10 11 12 # box")),
    "text-after-symbol": CLEAN.replace(b"Cu\n", b"Cu the slab\n"),
    "atomic-number": CLEAN.replace(b"Cu\n", b"29\n"),
    "other-label": with_line(11, b"Components of Type 1"),
    "surplus-masses": with_line(9, b"63.546 1.008 12.011"),
    "number-spellings": with_line(13, b".5 0. -0.0 0 1", with_line(14, b"1e-3 +2.5E+1 -7 0 2")),
    "no-ids": with_line(13, b"1.0 2.0 3.0 0"),
    "largest-id": with_line(13, b"1.0 2.0 3.0 0 18446744073709551615"),
    "axis-masks": with_line(13, b"1.0 2.0 3.0 1 1", with_line(14, b"4.0 5.0 6.0 6 2")),
    "no-atoms": con_frame([], {"Coordinates": []}, {"con_spec_version": 2}) + CLEAN,
    "zero-cell": water(cell="0 0 0"),
    "triclinic": water(angles="70 80 100"),
    "lattice-vectors": water(lattice_vectors=VECTORS, pbc=[True, False, True]),
    "stated-fmax": water(fmax=0.25, potential={"name": "é\n", "cutoffs": [1, 2.5]}),
    "undeclared-velocities": water({"Velocities": VECTORS}, version=1) * 2,
    "sections": water({"Velocities": VECTORS, "Charges": SCALARS, "Magmoms": VECTORS[::-1]}),
    "version-3": water({"Energies": SCALARS}, 3, units={"length": "Angstrom", "energy": "eV"}),
}

# The text, the line to blame, and a word of the cause.
BAD = {
    "word-in-row": (with_line(39, b"1.0 abc 3.0 0 1"), 39, "abc"),
    "decimal-comma": (with_line(13, b"1,5 2,5 3,5 0 1"), 13, "1,5"),
    "nan": (with_line(22, b"1.0 nan 3.0 0 1"), 22, "nan"),
    "overflow": (with_line(13, b"1.0 1e999 3.0 0 1"), 13, "1e999"),
    "short-row": (with_line(14, b"1.0 2.0"), 14, ""),
    "mask-8": (with_line(13, b"1.0 2.0 3.0 8 1"), 13, "8"),
    "flag-2-in-version-1": (with_line(12, b"1.0 2.0 3.0 2 0", water(version=1)), 12, "2"),
    "two-lengths": (with_line(29, b"10 11"), 29, "length"),
    "missing-count": (with_line(8, b"3"), 8, ""),
    "negative-count": (with_line(8, b"-3 1"), 8, "-3"),
    "missing-mass": (with_line(9, b"63.546"), 9, "mass"),
    "missing-row": (with_line(13, None), 14, ""),
    "broken-json": (with_line(28, b'{"con_spec_version":2,'), 28, "JSON"),
    "no-version": (with_line(2, b"{}"), 2, "con_spec_version"),
    "version-4": (water(version=4), 2, "4"),
    "unknown-section": (water({"Colours": VECTORS}), 2, "colours"),
    "no-units": (water(version=3), 2, "units"),
    "wrong-dimension": (water(version=3, units={"length": "eV", "energy": "eV"}), 2, "length"),
    "late-fault": (with_line(24 * 139 + 12, b"x", GOOD["many-groups"]), 24 * 139 + 12, ""),
}

ATOMIC_UNITS = {"length": "bohr", "energy": "hartree"}
ASE_ATOMS = Atoms("OH2", VECTORS, cell=[9, 10, 11, 70, 80, 100], constraint=FixAtoms([1]))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    for name, (text, *_) in BAD.items():
        (data / f"{name}.con").write_bytes(text)
    for name, text in GOOD.items():
        write_with_packed_copies(data, f"{name}.con", text)
    in_atomic_units = water({"Forces": VECTORS}, 3, units=ATOMIC_UNITS, energy=-76.5)
    (data / "atomic-units.con").write_bytes(in_atomic_units)
    (data / "reversed.con").write_bytes(water(cell="9 10 11", angles="100 80 70"))
    ase.io.write(data / "from-ase.con", ASE_ATOMS, format="eon")
    with Server(data, tmp_path_factory.mktemp("store"), "--no-scan") as server:
        server.job = server.ingest(data)
        yield server


@pytest.mark.parametrize("name", GOOD)
def test_text_and_arrays_equal_the_file(server, name):
    assert not [f for f in server.job["files"] if f"/{name}.con" in f["path"] and f.get("error")]
    assert_serves(server, f"plain/{name}", GOOD[name])
    for packing in PACKINGS:
        assert server.read(f"/v1/trajectories/{packing}/{name}/file") == GOOD[name]


@pytest.mark.parametrize("name", BAD)
def test_bad_file_is_refused_with_its_line_and_cause(server, name):
    _, line, cause = BAD[name]
    assert cause in assert_refused(server, server.job, name, line).partition(f"line {line}: ")[2]


def test_values_are_served_in_ev_and_angstrom(server):
    frame = server.json("/v1/trajectories/atomic-units/frames/0")
    assert server.json("/v1/trajectories/atomic-units")["units"] == ATOMIC_UNITS
    assert frame["metadata"]["energy"] == -76.5
    expected = {
        "energy": -76.5 * units.Hartree,
        "positions": np.array(VECTORS) * units.Bohr,
        "forces": np.array(VECTORS) * units.Hartree / units.Bohr,
        "cell": np.diag([10, 11, 12]) * units.Bohr,
    }
    for key, value in expected.items():
        np.testing.assert_allclose(frame[key], value, rtol=1e-7)  # CODATA editions differ


def test_file_from_ase_gives_its_atoms(server):
    frame = server.json("/v1/trajectories/from-ase/frames/0")
    assert frame["symbols"] == ASE_ATOMS.get_chemical_symbols()
    assert frame["positions"] == ASE_ATOMS.positions.tolist()
    assert frame["fixed"] == [[False] * 3, [True] * 3, [False] * 3]
    np.testing.assert_allclose(frame["cell"], ASE_ATOMS.cell, atol=1e-6)


def test_reversed_angles_are_warned_of_and_can_be_asked_for(server):
    url = "/v1/trajectories/reversed"
    assert "angle_order" in " ".join(server.json(url)["warnings"])
    assert server.ingest("reversed.con", angle_order="gamma_beta_alpha")["state"] == "done"
    np.testing.assert_allclose(server.json(f"{url}/frames/0")["cell"], ASE_ATOMS.cell, atol=1e-12)
