"""Public files of the imported kinds against ASE, or against their own text where ASE is wrong."""

import bz2
import io
import re
import shutil

import ase.db
import ase.io
import numpy as np
import pytest
from ase.calculators.singlepoint import SinglePointCalculator

from tests.support.imports import assert_equals_atoms, served_frames
from tests.support.server import Server


@pytest.fixture(scope="module")
def server(samples, tmp_path_factory):
    folder = tmp_path_factory.mktemp("imports")
    shutil.copytree(samples / "imports", folder / "data")
    with Server(folder / "data", folder / "store", ranks=2) as server:
        assert server.items("/v1/jobs")[0]["state"] == "done"
        yield server


def assert_serves(server, name, expected, **tolerance):
    frames = served_frames(server, name)
    for served, atoms in zip(frames, expected, strict=True):
        assert_equals_atoms(served, atoms, **tolerance)
    return frames


def warnings_of(server, name):
    return " ".join(server.json(f"/v1/trajectories/{name}")["warnings"])


@pytest.mark.parametrize("name", ["info_keys", "int32_11_frames", "old_fixed_atoms"])
def test_trajectory(server, name):
    assert_serves(server, f"traj/{name}.traj", ase.io.read(server.data / f"traj/{name}.traj", ":"))


@pytest.mark.parametrize("name", ["labelled", "energy_in_data"])
def test_database(server, name, tmp_path):
    expected = []
    for row in ase.db.connect(shutil.copy(server.data / f"db/{name}.db", tmp_path)).select():
        atoms = row.toatoms()
        atoms.info = row.key_value_pairs | row.data | {"id": row.id, "unique_id": row.unique_id}
        if "energy" in row.data:
            atoms.calc = SinglePointCalculator(atoms, energy=row.data["energy"])
        expected.append(atoms)
    assert_serves(server, f"db/{name}.db", expected)


@pytest.mark.parametrize(
    "path, is_scaled",
    [
        ("lammps-dump/triclinic_types.dump", False),
        ("lammps-dump/scaled_shifted_origin.dump", True),
        ("bzip2/water.lammpstrj.bz2", True),
    ],
)
def test_dump_has_its_origin_and_no_invented_energy_or_elements(server, path, is_scaled):
    name, text = path.removesuffix(".bz2"), (server.data / path).read_bytes()
    text = (text if name == path else bz2.decompress(text)).decode()
    assert "type_map" in warnings_of(server, name) and "lammps_units" in warnings_of(server, name)
    assert [set(f["numbers"]) for f in served_frames(server, name)] == [{0}] * text.count("STEP")
    assert server.json(f"/v1/trajectories/{name}")["units"] is None

    elements = ["O", "H", "C", "Pb", "I", "N", "Cs", "Br"]
    type_map = ",".join(f"{i + 1}:{symbol}" for i, symbol in enumerate(elements))
    server.ingest(path, type_map=type_map, lammps_units="metal")
    expected = ase.io.read(io.StringIO(text), ":", "lammps-dump-text", specorder=elements)
    for atoms in expected:
        forces = atoms.calc.results["forces"] if atoms.calc else None
        atoms.positions += atoms.get_celldisp().ravel() * is_scaled
        atoms.calc = SinglePointCalculator(atoms, forces=forces)
    assert_serves(server, name, expected, rtol=1e-13, atol=1e-13)
    assert not re.search("type_map|lammps_units", warnings_of(server, name))


def test_dump_with_only_scaled_positions_and_velocities(server):
    name = "lammps-dump/no_id_no_type.lammpstrj"
    server.ingest(name, lammps_units="real")
    texts = (server.data / name).read_text().split("ITEM: TIMESTEP\n")[1:]
    for served, text in zip(served_frames(server, name), texts, strict=True):
        lines = text.splitlines()
        (low, high), table = np.loadtxt(lines[4:7]).T, np.loadtxt(lines[8:])
        np.testing.assert_allclose(served["positions"], low + table[:, :3] * (high - low), 1e-13)
        np.testing.assert_allclose(served["velocities"], table[:, 3:] / ase.units.fs, 1e-7)


@pytest.mark.parametrize(
    "name, format, converged",
    [
        ("outcar/OUTCAR.tio", "vasp-out", [True]),
        ("outcar/OUTCAR.unconverged", "vasp-out", [False, False, True]),
        ("vasprun/vasprun.tio.xml", "vasp-xml", [True]),
        ("vasprun/vasprun.ge.xml", "vasp-xml", [True]),
        ("vasprun/vasprun.md.xml", "vasp-xml", [True] * 3),
    ],
)
def test_vasp(server, name, format, converged):
    # ASE's kbar is from an older CODATA.
    expected = ase.io.read(server.data / name, ":", format)
    frames = assert_serves(server, name, expected, rtol=2e-8, atol=1e-14)
    assert [frame["metadata"]["converged"] for frame in frames] == converged
    assert ("NELM" in warnings_of(server, name)) == (not all(converged))


def test_machine_learned_steps_are_left_out(server):
    text = (server.data / "outcar/OUTCAR.ml").read_text()
    energies = re.findall(r"^  energy  without.*= *(\S+)$", text, re.M)
    tables = re.findall(r"TOTAL-FORCE \(eV/Angst\)\n.*\n((?:.*\n){5})", text)
    stresses = re.findall(r"^  Total  .*\n  in kB(.*)", text.replace("  Total+kin", ""), re.M)
    frames = served_frames(server, "outcar/OUTCAR.ml")
    assert [frame["energy"] for frame in frames] == [float(energy) for energy in energies]
    for frame, table in zip(frames, tables, strict=True):
        served = np.hstack([frame["positions"], frame["forces"]])
        assert served.tolist() == np.loadtxt(table.splitlines()).tolist()
    assert frames[0]["stress"][0][0] == pytest.approx(float(stresses[0].split()[0]) / -1602.1766)
    assert len(frames) == 4 and "10 machine-learned" in warnings_of(server, "outcar/OUTCAR.ml")


def test_the_two_files_of_one_run_agree(server):
    [outcar] = served_frames(server, "outcar/OUTCAR.tio")
    [xml] = served_frames(server, "vasprun/vasprun.tio.xml")
    for field in "numbers", "cell", "positions", "forces", "stress", "energy":
        np.testing.assert_allclose(outcar[field], xml[field], atol=6e-6, rtol=0)
    for key in "free_energy", "efermi":
        assert outcar["metadata"][key] == pytest.approx(xml["metadata"][key], abs=1e-4)


def test_xyz_under_bzip2(server):
    text = bz2.decompress((server.data / "bzip2/atom_names.xyz.bz2").read_bytes())
    assert server.read("/v1/trajectories/bzip2/atom_names/file") == text
    expected = ase.io.read(io.StringIO(text.decode()), ":", "xyz")
    for served, atoms in zip(served_frames(server, "bzip2/atom_names"), expected, strict=True):
        assert served["positions"] == atoms.positions.tolist()
