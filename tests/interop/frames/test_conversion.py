"""CON as extended XYZ, and XYZ as CON."""

import json

import numpy as np
import pytest
from ase.geometry import cell_to_cellpar

from tests.support.con import con_frame, con_text, read_con
from tests.support.ingest import fill
from tests.support.server import Server
from tests.support.xyz import (
    ase_frames,
    ase_values,
    assert_atoms_equal,
    assert_same_frame,
    molecules_text,
    plain,
    xyz_frame,
)

LABELS = {"energy": "energy", "forces": "forces", "stress": "stress"}
KEYS = {
    "hash": "1234e5",
    "digits": "007",
    "truth": "T",
    "words": 'a "b" \\c',
    "lines": "a\nb",
    "empty": "",
    "odd key": "1 2",
    "none": None,
    "flag": False,
    "one": [1],
    "list": [1.5, 2.5],
    "grid": [[1, 2], [3, 4]],
    "map": {"a": "é"},
    "time": 2.5,
}
VECTORS = [[0.1, 0.2, 0.3], [1.5, -2.5, 3.5], [4, 5, 6]]
RICH_CON = con_frame(
    [("Cu", 2), ("H", 1)],
    {name: VECTORS for name in ("Coordinates", "Velocities", "Forces", "Magmoms")},
    KEYS
    | {"con_spec_version": 3, "con_spec_minor": 1, "sections": ["velocities", "forces", "magmoms"]}
    | {"units": {"length": "bohr", "energy": "hartree", "time": "fs"}, "energy": -1.25}
    | {"lattice_vectors": [[0, 4, 4], [4, 0, 4], [4, 4, 0]], "pbc": [True, False, True]}
    | {"Lattice": "fcc", "virial": 1, "ragged": [[1], [2, 3]]},
)
RICH_CON = RICH_CON.replace(b" 0    1\n", b" 5 18446744073709551615\n").replace(b"1.008", b"2.014")
RICH_XYZ = xyz_frame(
    [
        "O 0.1 0.2 0.30000000000000004 1 2 3 T F T 0.5 1e-300 0 0 a",
        "H -0.0 1e22 5e-324 4 5 6 T T T 0.25 0 1 0 b",
        "O 7 8 9 7 8 9 F F F -0.75 0 0 2 c",
    ],
    'Lattice="0 -4 4 4 0 4.1 4 4 0" pbc="T F T" REF_energy=-3.5 virial="1 2 3 2 4 5 3 5 6" '
    'units=metal sections=2 name="a b" Properties=species:S:1:pos:R:3:REF_forces:R:3:move_mask:L:3'
    ":charge:R:1:momenta:R:3:site:S:1",
)
FILES = {
    "rich-con.con": RICH_CON,
    "campaign.con": con_text(1),
    "version-1.con": con_frame([("Cu", 3)], {"Coordinates": VECTORS}, None, angles="70 80 70"),
    "no-element.con": con_text(1).replace(b"\nCu\n", b"\nQq\n"),
    "rich-xyz.xyz": RICH_XYZ,
    "molecule.xyz": molecules_text(1, sizes=(20, 20)),
    "no-atoms.xyz": xyz_frame([], "energy=1 Properties=species:S:1:pos:R:3:forces:R:3"),
    "isotopes.xyz": xyz_frame(
        ["H 0 0 0 1.0 7", "H 0 0 1 2.0 3", "H 0 0 2 1.0 5"],
        "Properties=species:S:1:pos:R:3:masses:R:1:atom_id:I:1",
    ),
}
NAMES = [path.split(".")[0] for path in FILES]


def frame_of(server, name, **query):
    return server.read(f"/v1/trajectories/{name}/frames/0", **query)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Each file, and under converted/ what it gives in the other format."""
    folder = tmp_path_factory.mktemp("conversion")
    fill(folder / "data", FILES)
    with Server(folder / "data", folder / "store") as server:
        for path in FILES:
            name, suffix = path.split(".")
            other = "extxyz" if suffix == "con" else "con"
            text = frame_of(server, name, format=other)
            fill(folder / "data", {f"converted/{name}.{other}": text})
        assert server.ingest("converted")["state"] == "done"
        yield server


@pytest.mark.parametrize("name", NAMES)
def test_converted_frame_reads_back_exactly(server, name):
    original = json.loads(frame_of(server, name))
    if not original["natoms"]:
        del original["forces"]
        original["fmax"] = None
    assert_same_frame(json.loads(frame_of(server, f"converted/{name}")), original)


@pytest.mark.parametrize("name", NAMES[:4])
def test_ase_reads_con_as_extended_xyz(server, name):
    reply = server.get(f"/v1/trajectories/{name}/frames/0", {"Accept": "chemical/x-xyz"})
    assert reply.headers["Content-Type"] == "chemical/x-xyz"
    [atoms] = ase_frames(reply.body)
    served = json.loads(frame_of(server, name))
    assert_atoms_equal(served, atoms, LABELS)
    assert ("velocities" in served) == atoms.has("momenta")


def test_con_keys_keep_their_types_in_extended_xyz(server):
    [atoms] = ase_frames(frame_of(server, "rich-con", format="extxyz"))
    keys, columns = ase_values(atoms)
    expected = KEYS | {"meta.Lattice": "fcc", "meta.virial": 1, "ragged": "[[1],[2,3]]"}
    expected |= {"energy": pytest.approx(-1.25 * 27.211386245988), "time_unit": "fs"}
    assert {key: plain(value) for key, value in keys.items()} == expected
    assert json.loads(frame_of(server, "converted/rich-con"))["metadata"] == expected
    assert atoms.get_masses().tolist() == [63.546, 63.546, 2.014]
    assert columns["magmoms"].tolist() == VECTORS
    assert [int(text) for text in columns["atom_id"]] == [0, 2**64 - 1, 2]


def test_xyz_as_con_is_grouped_by_element_with_its_order_in_the_ids(server):
    [atoms] = ase_frames(RICH_XYZ)
    [frame] = read_con(frame_of(server, "rich-xyz", format="con"))
    order = frame.atom_ids
    assert (frame.symbols, order) == (["O", "O", "H"], [0, 2, 1])
    assert repr(frame.positions) == repr(atoms.positions[order].tolist())
    assert frame.fixed == [[False, True, False], [True] * 3, [False] * 3]
    assert frame.sections == {
        "velocities": (atoms.get_momenta() / atoms.get_masses()[:, None])[order].tolist(),
        "forces": atoms.arrays["REF_forces"][order].tolist(),
        "charges": [0.5, -0.75, 0.25],
    }
    np.testing.assert_allclose(frame.lengths + frame.angles, cell_to_cellpar(atoms.cell))
    metadata = frame.metadata
    assert metadata["lattice_vectors"] == atoms.cell.array.tolist()
    assert (metadata["pbc"], metadata["energy"]) == ([True, False, True], -3.5)
    np.testing.assert_allclose(metadata["stress"], -atoms.info["virial"] / atoms.get_volume())
    assert metadata["units"] == {"length": "angstrom", "energy": "eV"}
    assert [metadata[key] for key in ("meta.units", "meta.sections", "name")] == ["metal", 2, "a b"]


def test_masses_survive_both_ways(server):
    [atoms] = ase_frames(frame_of(server, "converted/isotopes", format="extxyz"))
    assert dict(zip(atoms.arrays["atom_id"], atoms.get_masses(), strict=True)) == {7: 1, 3: 2, 5: 1}
