"""What i-PI, CP2K, xtb, ORCA, cpptraj and LAMMPS write, and the names that programs give atoms."""

import numpy as np
import pytest
from ase.geometry import cellpar_to_cell
from ase.units import create_units

from tests.support.catalog import catalog_table, sealed
from tests.support.ingest import by_path, fill
from tests.support.server import Server
from tests.support.xyz import ase_frames, xyz_frame

UNITS = create_units("2018")
BOHR, HARTREE, KCAL = UNITS.Bohr, UNITS.Hartree, UNITS.kcal / UNITS.mol
ROWS = ["O 1.0 2.0 3.0", "H 2.5 2.0 3.0"]
POSITIONS = np.array([[1, 2, 3], [2.5, 2, 3]])
SKEWED = np.array([[9, 0, 0], [1, 8, 0], [2, 3, 7]])
PERIODIC = {"pbc": [True] * 3}

BOX = "# CELL(abcABC):  9.0  8.0  7.0  80.0  85.0  100.0  Step:  4  Bead:  1"
CELL = cellpar_to_cell([9, 8, 7, 80, 85, 100])
IPI = f"{BOX} positions{{atomic_unit}}  cell{{atomic_unit}}"
CP2K = " i =        2, time =        1.000, E =       -17.25"
XTB = " energy: -5.5 gnorm: 0.002 xtb: 6.6.1 (8d0f1dd)"
ORCA = "Coordinates from ORCA-job scan"
LATTICE = 'Lattice="9 0 0 1 8 0 2 3 7"'
LAMMPS = xyz_frame(
    ["Cu 0 0 0 1 2 3 4 5 6"],
    f'Timestep=5 pbc="T T T" {LATTICE} Potential_energy=-3.5 Stress="10 1 2 1 20 3 2 3 30" '
    "Properties=species:S:1:pos:R:3:vel:R:3:forces:R:3",
)
PRESSURE = np.array([[10, 1, 2], [1, 20, 3], [2, 3, 30]])
LAMMPS_TYPES = xyz_frame(["1 0 0 0", "2 0 0 1"], " Atoms. Timestep: 100")
ORCA_PATH = b">\n".join(xyz_frame(ROWS, f"{ORCA} E -{n}.5") for n in range(3))
XTB_DYNAMICS = (xyz_frame(ROWS, XTB) + b" 0.1 0.2 0.3\n -0.1 0.0 1e-4\n") * 2


def frame(line):
    return xyz_frame(ROWS, line)


def atoms(*species, line=""):
    return xyz_frame([f"{word} 0 0 {place}" for place, word in enumerate(species)], line)


def case(text, dialect, last_frame, /, *warnings, **options):
    """Each of `warnings` is a part of one that the file must get, and it must get no other."""
    return text, dialect, last_frame, warnings, options


CASES = {
    "ipi": case(
        frame(IPI), "i-pi", {"positions": POSITIONS * BOHR, "cell": CELL * BOHR} | PERIODIC
    ),
    "ipi-two-units": case(
        frame(f"{BOX} cell{{atomic_unit}} Traj: x_centroid{{nanometer}}"),
        "i-pi",
        {"positions": POSITIONS * 10, "cell": CELL * BOHR},
    ),
    "ipi-units-change": case(
        frame(IPI) + frame(IPI.replace("atomic_unit", "angstrom")),
        "i-pi",
        {"positions": POSITIONS, "cell": CELL},
    ),
    "ipi-columns": case(
        frame("# CELL{H}: 9 1 2 0 8 3 0 0 7"), "i-pi", {"cell": SKEWED * BOHR}, "length_unit"
    ),
    "ipi-rows": case(
        frame("# CELL[GENH]: 9 0 0 1 8 0 2 3 7"), "i-pi", {"cell": SKEWED}, length_unit="angstrom"
    ),
    "ipi-extended": case(
        frame(f'{LATTICE} ipi_comment="Step: 1 positions{{ase}} cell{{ase}}"'),
        "i-pi",
        {"positions": POSITIONS, "cell": SKEWED},
    ),
    "ipi-none": case(
        frame(IPI),
        None,
        {"positions": POSITIONS, "cell": np.zeros((3, 3)), "metadata": {"comment": IPI}},
        "dialect=auto",
        dialect="none",
    ),
    "high-vel-pos-1": case(frame(CP2K), "cp2k", {"energy": -17.25 * HARTREE}),
    "cp2k-no-time": case(frame(" i = 1, E = -2.5"), "cp2k", {"energy": -2.5 * HARTREE}),
    "cp2k-extended": case(
        frame(f"{LATTICE} Step=1 Time=0.5 Energy=-2.5"), "cp2k", {"energy": -2.5 * HARTREE}
    ),
    "cp2k-given-unit": case(frame(CP2K), "cp2k", {"energy": -17.25}, energy_unit="eV"),
    "cp2k-given-key": case(frame(CP2K), "cp2k", {"energy": HARTREE}, energy_key="time"),
    "not-cp2k-frc-1": case(frame("i=2 E=-1"), None, {"energy": None}),
    "xtb": case(frame(XTB), "xtb", {"energy": -5.5 * HARTREE, "positions": POSITIONS}),
    "xtb-dynamics": case(XTB_DYNAMICS, "xtb", {"frame": 1, "positions": POSITIONS}, "velocities"),
    "not-xtb": case(frame("energy: -5.5 gnorm: 0.002"), None, {"energy": None}),
    "orca": case(frame(ORCA), "orca", {"energy": None}),
    "orca-path": case(ORCA_PATH, "orca", {"frame": 2, "energy": -2.5 * HARTREE}),
    "cpptraj": case(
        frame("Conf 12. Box X: 9.0 0 0 Y: 1 8 0 Z: 2 3 7"), "cpptraj", {"cell": SKEWED} | PERIODIC
    ),
    "cpptraj-no-box": case(frame("Conf 1."), "cpptraj", {"pbc": [False] * 3}),
    "lammps": case(
        LAMMPS, "lammps", {"energy": -3.5, "stress": None, "velocities": None}, "is a pressure"
    ),
    "lammps-metal": case(
        LAMMPS,
        "lammps",
        {"energy": -3.5, "forces": np.array([[4, 5, 6]]), "stress": -PRESSURE * UNITS.bar}
        | {"velocities": np.array([[1, 2, 3]]) / (1000 * UNITS.fs)},
        lammps_units="metal",
    ),
    "lammps-real": case(
        LAMMPS,
        "lammps",
        {"energy": -3.5 * KCAL, "forces": np.array([[4, 5, 6]]) * KCAL}
        | {"stress": -PRESSURE * 101325 * UNITS.Pascal}
        | {"velocities": np.array([[1, 2, 3]]) / UNITS.fs},
        lammps_units="real",
    ),
    "lammps-types": case(
        LAMMPS_TYPES, "lammps", {"numbers": [8, 0]}, '"2"', type_map="1:O", lammps_units="real"
    ),
    "not-lammps": case(frame("energy=-2"), None, {"energy": -2}, lammps_units="real"),
    "mixed": case(frame(XTB) + frame("energy=-2"), "xtb", {"energy": -2}, "line 6 is not"),
    "number": case(
        frame(" -5.25 best"),
        None,
        {"energy": None, "metadata": {"number": -5.25, "comment": "-5.25 best"}},
        "energy_key=number",
    ),
    "number-named": case(frame("-5.25"), None, {"energy": -5.25}, energy_key="number"),
    "number-none": case(frame("-5"), None, {"metadata": {"comment": "-5"}}, dialect="none"),
    "capitals": case(atoms("CA", "CL"), None, {"numbers": [20, 17]}, "type_map=CA:C"),
    "capitals-mapped": case(
        atoms("CA", "Ca"), None, {"numbers": [6, 20], "species": ["CA", "Ca"]}, type_map="CA:C"
    ),
    "water": case(atoms("OW", "HW1", "D", "T", "W"), None, {"numbers": [8, 1, 1, 1, 74]}),
    "water-none": case(atoms("OW"), None, {"numbers": [0]}, "type_map", dialect="none"),
    "late-isotope": case(atoms("Ti", "W") * 99 + atoms("Dy", "D"), None, {"numbers": [66, 1]}),
    "isotope-mass": case(
        xyz_frame(["D 0 0 0 1 0 0"], "Properties=species:S:1:pos:R:3:momenta:R:3"),
        None,
        {"velocities": np.array([[1 / 2.014101778, 0, 0]])},
    ),
    "type-column": case(
        atoms(2, 3, line="Properties=type:I:1:pos:R:3"),
        None,
        {"numbers": [14, 0], "type": [2, 3]},
        '"3"',
        type_map="2:Si",
    ),
}

# The text, the faulty line, and what the message must say.
REFUSED = {
    "forces": (frame(IPI.replace("positions", "forces")), 2, "holds forces, not positions"),
    "late-forces": (frame(IPI) + frame("# f_centroid{atomic_unit}"), 6, "holds f_centroid"),
    "any-quantity": (frame(f"{BOX} kinetic_cv{{}}"), 2, "holds kinetic_cv"),
    "no-braces": (frame(f"{BOX} Traj: velocities"), 2, "holds velocities"),
    "extended": (frame(f'{LATTICE} ipi_comment="forces{{ase}} cell{{ase}}"'), 2, "holds forces"),
    "water-frc-1": (frame(CP2K), 2, "holds forces, not positions"),
    "neb-pos-vel-Replica_nr_1-1": (frame(CP2K), 2, "holds velocities"),
    "unit": (frame(f"{BOX} positions{{furlong}}"), 2, "length_unit"),
    "short-cell": (frame("# CELL(abcABC): 9 8 7 Step: 1"), 2, "6 numbers"),
    "angles": (frame("# CELL(abcABC): 9 8 7 10 10 170"), 2, "angles"),
    "short-box": (frame("Conf 1. Box X: 9 0 0 Y: 1 8"), 2, "Y:"),
    "cut-velocities": (XTB_DYNAMICS[: XTB_DYNAMICS.rindex(b" -0.1")], 12, "allow_partial_tail"),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dialects")
    fill(folder / "data", {f"{name}.xyz": row[0] for name, row in (CASES | REFUSED).items()})
    by_options = {(): [f"{name}.xyz" for name in REFUSED]}
    for name, (*_, options) in CASES.items():
        given = tuple(options.items())
        by_options.setdefault(given, []).append(f"{name}.xyz")
    with Server(folder / "data", folder / "store", "--no-scan") as server:
        server.files = {}
        for options, paths in by_options.items():
            server.files |= by_path(server.ingest(*paths, **dict(options)))
        yield server


@pytest.mark.parametrize("name", CASES)
def test_file_is_read_as_its_program_meant(server, name):
    text, dialect, expected, warnings, _ = CASES[name]
    url = f"/v1/trajectories/{name}"
    assert server.files[f"{name}.xyz"]["status"] != "failed", server.files[f"{name}.xyz"]
    trajectory, served = server.json(url), server.json(f"{url}/frames/-1")
    assert trajectory["dialect"] == dialect
    assert server.read(f"{url}/file") == text
    for key, value in expected.items():
        if isinstance(value, np.ndarray | float):
            np.testing.assert_allclose(served[key], value, rtol=1e-8, atol=1e-14, err_msg=key)
        else:
            assert served.get(key) == value, key
    for warning, part in zip(trajectory["warnings"], warnings, strict=True):
        assert part in warning


@pytest.mark.parametrize("name", REFUSED)
def test_file_without_positions_or_with_a_faulty_line_is_refused(server, name):
    _, line, cause = REFUSED[name]
    file = server.files[f"{name}.xyz"]
    assert (file["status"], file.get("line")) == ("failed", line), file
    assert cause in file["error"]


def test_upload_of_forces_is_known_by_its_name(server):
    [file] = by_path(server.upload("run/water-frc-1", frame(CP2K))).values()
    assert "holds forces" in file["error"]


def test_cp2ks_forces_under_another_name_get_a_warning(server):
    text = xyz_frame(["O 0.01 -0.02 0.1", "H -0.01 0.02 -0.1"], CP2K)
    [file] = by_path(server.upload("run/forces", text)).values()
    assert "forces or velocities" in " ".join(file["warnings"])


def test_trajectory_reports_the_units_and_labels_of_its_dialect(server):
    expected = {
        "ipi": ({"length": "bohr", "energy": None}, None, None),
        "high-vel-pos-1": ({"length": "angstrom", "energy": "hartree"}, "E", None),
        "lammps": (None, "Potential_energy", None),
        "lammps-real": ({"length": "angstrom", "energy": "kcal/mol"}, "Potential_energy", "Stress"),
    }
    for name, report in expected.items():
        found = server.json(f"/v1/trajectories/{name}")
        assert (found["units"], found["labels"]["energy"], found["labels"]["stress"]) == report


@pytest.mark.parametrize(("name", "count"), [("orca-path", 3), ("xtb-dynamics", 2)])
def test_ase_reads_a_selection_of_frames_that_have_lines_between_them(server, name, count):
    frames = ase_frames(server.read(f"/v1/trajectories/{name}/frames", format="extxyz"))
    assert [atoms.positions.tolist() for atoms in frames] == [POSITIONS.tolist()] * count


def test_file_with_no_dialect_has_one_version_under_either_option(server):
    for dialect in ("auto", "none"):
        server.upload(dialect, atoms("Ti", "W", line="energy=-2"), dialect=dialect)
    auto, none = (server.json(f"/v1/trajectories/{name}") for name in ("auto", "none"))
    assert auto["version"] == none["version"]


def test_appended_frames_are_read_in_their_own_units_and_names(server):
    in_angstrom = frame(IPI.replace("atomic_unit", "angstrom"))
    for name, first, second in [("run", frame(IPI), in_angstrom), ("D", atoms("D"), frame(""))]:
        server.upload(name, first)
        assert server.upload(name, second, if_exists="append")["state"] == "done"
        assert server.json(f"/v1/trajectories/{name}/frames/1")["positions"] == POSITIONS.tolist()


def test_record_from_before_dialects_gets_a_warning_and_keeps_its_reading(tmp_path):
    data, store, url = tmp_path / "data", tmp_path / "store", "/v1/trajectories/old"
    fill(data, {"old.xyz": frame(IPI)})
    with Server(data, store, "--no-scan") as server:
        server.ingest("old.xyz", dialect="none")
        before = server.json(url)
    with catalog_table(store, "trajectories") as table:
        record = table.get(b"old")[:-8]
        start = record.index(before["warnings"][0].encode()) - 2  # its length is two bytes
        # A record of format 1 ends with its warnings.
        table.put(b"old", sealed(b"old", record[:start] + bytes(2)))
    with Server(data, store) as server:
        assert server.json(url) == before
        assert server.json(f"{url}/frames/0")["positions"] == POSITIONS.tolist()
        server.ingest("old.xyz", dialect="auto")
        after = server.json(url)
        assert (after["dialect"], after["warnings"]) == ("i-pi", [])
        assert after["version"] != before["version"]
