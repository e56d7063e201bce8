"""Generated files of the imported kinds: round trips, the traps of each, and bad input."""

import bz2
import gzip
import lzma
import os
import sqlite3
from contextlib import closing

import ase.db
import ase.io
import numpy as np
import pytest
from ase import Atoms, units
from ase.calculators.singlepoint import SinglePointCalculator
from ase.constraints import FixAtoms, FixBondLength, FixCartesian

from tests.support import imports
from tests.support.imports import (
    ASE_SUFFIXES,
    NAMES,
    assert_equals_atoms,
    labelled,
    served_frames,
    write_ase,
    write_kind,
)
from tests.support.ingest import by_path, files_in, fill, worker_job
from tests.support.server import Server

SEEDS = int(os.environ.get("SLABD_IMPORT_SEEDS", "2"))
WATER = [1, 1, 8]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("imports")
    (folder / "data").mkdir()
    with Server(folder / "data", folder / "store", "--no-scan") as server:
        yield server


@pytest.fixture
def folder(server, tmp_path):
    """This test's own part of the data folder."""
    path = server.data / tmp_path.name
    path.mkdir()
    return path


def ingest(server, folder, **options):
    """The job's files, by their paths below `folder`."""
    job = server.ingest(folder.name, **options)
    return {path.partition("/")[2]: file for path, file in by_path(job).items()}


def run_of(count, numbers=WATER, seed=0):
    rng = np.random.default_rng(seed)
    return [labelled(rng, numbers) for _ in range(count)]


def random_atoms(rng, like=None):
    """With `like`, it has what a .traj then writes only once."""
    count = len(like) if like else rng.integers(2, 12)

    def reals(*shape):
        return rng.normal(size=shape) * 10.0 ** rng.integers(-20, 20, shape)

    atoms = Atoms(rng.integers(0, 119, count), cell=reals(3, 3) * rng.integers(2))
    atoms.pbc = rng.random(3) < 0.5
    if like:
        atoms = Atoms(like.numbers, pbc=like.pbc, masses=like.arrays.get("masses"))
        atoms.constraints = like.constraints
    elif rng.random() < 0.7:
        atoms.set_masses(rng.uniform(1, 200, count))
        atoms.constraints = [FixAtoms([0]), FixCartesian([-1], rng.random(3) < 0.5)]
    atoms.positions = reals(count, 3)
    arrays = {
        "momenta": reals(count, 3),
        "tags": rng.integers(-9, 9, count),
        "initial_charges": reals(count),
        "initial_magmoms": reals(count, 3) if rng.random() < 0.5 else reals(count),
    }
    atoms.arrays |= {name: value for name, value in arrays.items() if rng.random() < 0.6}
    results = {
        "energy": float(reals()),
        "free_energy": float(reals()),
        "forces": reals(count, 3),
        "stress": reals(6),
        "dipole": reals(3),
        "charges": reals(count),
        "magmoms": reals(count),
    }
    results = {name: value for name, value in results.items() if rng.random() < 0.7}
    atoms.calc = SinglePointCalculator(atoms, **results)
    info = {
        "step": int(rng.integers(2**50)),
        "name": 'a "quoted" Å=1\\n NaN',
        "ok": True,
        "two words": "12",
        "key": str(rng.choice(["1e5a", "12e45", "f0c", "1d2", "0b1"])),
        "lines": "one\ntwo",
        "Lattice": "fcc",
        "missing": float("nan"),
        "matrix": reals(2, 3),
        "counts": rng.integers(-(2**62), 2**62, 3),
        "narrow": rng.normal(size=2).astype(np.float32),
        "nested": {"a": [1, None], "b": {"c": np.array([True, False])}, "d": -float("inf")},
    }
    atoms.info = {key: value for key, value in info.items() if rng.random() < 0.6}
    return atoms


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_atoms_come_back_from_each_of_ases_formats(server, folder, seed):
    rng = np.random.default_rng(seed)
    first = random_atoms(rng)
    frames = [first, random_atoms(rng, first), *(random_atoms(rng) for _ in range(45))]
    for kind in ASE_SUFFIXES:
        write_kind(kind, folder, frames)
    files = ingest(server, folder)
    for kind in ASE_SUFFIXES:
        name = files[NAMES[kind]]["name"]
        trajectory = server.json(f"/v1/trajectories/{name}")
        assert name == f"{folder.name}/{NAMES[kind]}"
        assert (trajectory["imported_from"], trajectory["format"]) == (kind, "xyz")
        url = f"/v1/trajectories/{name}"
        assert server.read(f"{url}/frames?format=xyz") == server.read(f"{url}/file")
        assert trajectory["units"] == {"length": "angstrom", "energy": "eV"}
        for served, atoms in zip(served_frames(server, name), frames, strict=True):
            assert_equals_atoms(served, atoms)


def test_what_a_frame_cannot_say_is_kept_and_named(server, folder):
    [atoms] = run_of(1)
    atoms.constraints = [FixBondLength(0, 1), FixAtoms([2])]
    with ase.db.connect(folder / "a.db") as db:
        for _ in range(3):
            db.write(atoms, data={"energy": 5.0, "REF_forces": np.ones((3, 3))})
        db.delete([2])
        db.metadata = {"title": "water"}
    file = ingest(server, folder)["a.db"]
    for cause in "FixBondLengths", "own metadata":
        assert cause in " ".join(file["warnings"])
    frames = served_frames(server, file["name"])
    assert [frame["metadata"]["id"] for frame in frames] == [1, 3]
    assert_equals_atoms(frames[0], atoms)
    assert frames[0]["metadata"]["constraints"][0]["kwargs"]["pairs"] == [[0, 1]]
    assert frames[0]["metadata"]["meta.energy"] == 5
    assert frames[0]["REF_forces"] == np.ones((3, 3)).tolist()


def test_rows_in_a_write_ahead_log_are_read_and_nothing_is_written_beside_them(server, folder):
    for name in "live 100%?#.db", "closed.db":
        write_ase(folder / name, run_of(3))
    with closing(sqlite3.connect(folder / "closed.db")) as sql:
        sql.execute("PRAGMA journal_mode=WAL")
    write_kind("aselmdb", folder, run_of(3))
    with closing(sqlite3.connect(folder / "live 100%?#.db")) as sql:
        sql.executescript("PRAGMA journal_mode=WAL; DELETE FROM systems WHERE id = 1")
        before = files_in(folder)
        files = ingest(server, folder)
        assert files_in(folder) == before
        frames = {path: file["frames"] for path, file in files.items()}
        assert frames == {"live 100%?#.db": 2, "closed.db": 3, "run.aselmdb": 3}
        sql.executescript("DELETE FROM systems WHERE id = 2")
        assert ingest(server, folder)["live 100%?#.db"]["frames"] == 1


DUMP = """\
ITEM: UNITS
real
ITEM: TIME
2.5
ITEM: TIMESTEP
10
ITEM: NUMBER OF ATOMS
3
ITEM: BOX BOUNDS abc origin pp fs pp
4 1 0 -1
0 5 0 -2
1 0 6 -3
ITEM: ATOMS id typelabel mass xsu ysu zsu vx vy vz fx fy fz q c_s[1] c_s[2] ix
7 OW 15.9994 1.5 0 0 1 0 0 0 2 0 -0.8 1 2 -1
2 CH2 14.027 0 0.5 0 0 0 0 0 0 0 0 3 4 0
5 D 2.014 0 0 0.5 0 0 0 0 0 0 0.8 5 6 1
"""


def test_a_dump_in_its_stated_units_with_a_general_box_and_more_columns(server, folder):
    fill(folder, {"a.lammpstrj": DUMP.encode()})
    file = ingest(server, folder, type_map="D:H", lammps_units="metal")["a.lammpstrj"]
    [frame] = served_frames(server, file["name"])
    assert "type_map" in file["warnings"][0]
    assert (frame["atom_ids"], frame["numbers"]) == ([2, 5, 7], [0, 1, 8])
    assert (frame["cell"], frame["pbc"]) == ([[4, 1, 0], [0, 5, 0], [1, 0, 6]], [True, False, True])
    assert frame["positions"] == [[-1, 0.5, -3], [-0.5, -2, 0], [5, -0.5, -3]]
    assert frame["velocities"][2][0] == pytest.approx(1 / units.fs)
    assert frame["forces"][2][1] == pytest.approx(2 * units.kcal / units.mol)
    assert frame["metadata"] == {"time": 2.5, "timestep": 10, "origin": [-1, -2, -3]}
    assert (frame["c_s"], frame["ix"]) == ([[3, 4], [5, 6], [1, 2]], [0, 1, -1])
    assert (frame["typelabel"], frame["initial_charges"]) == (["CH2", "D", "OW"], [0, 0.8, -0.8])


def test_a_dump_without_a_final_newline_loses_only_a_frame_that_seems_cut(server, folder):
    text = (DUMP[: DUMP.index("ITEM: ATOMS")] + "ITEM: ATOMS x y z\n" + "0 0 1.2345\n" * 3) * 2
    fill(folder, {"edited.dump": text[:-1].encode(), "cut.dump": text[:-2].encode()})
    files = ingest(server, folder, allow_partial_tail=True)
    assert (files["edited.dump"]["frames"], files["cut.dump"]["frames"]) == (2, 1)


def test_generated_dumps_and_vasp_files_equal_what_ase_reads(server, folder):
    frames = run_of(3, [26, 26, 8, 26])
    fixed = [list("FFF"), list("TTT"), list("TTF"), list("TTT")]
    for atoms in frames:
        atoms.cell[2, :2] = 0
    steps = [imports.vasprun_step(atoms, 2 + i, pstress=50) for i, atoms in enumerate(frames)]
    head = imports.vasprun_head(frames[0], nelm=4, pstress=50, selective=fixed)
    texts = {
        "a.dump": "".join(imports.dump_frame(a, i, [2, 0, 3, 1]) for i, a in enumerate(frames)),
        "vasprun.xml": head + imports.xml_structure(frames[0]) + "".join(steps) + "</modeling>",
    }
    fill(folder, {name: text.encode() for name, text in texts.items()})
    write_kind("vasp-outcar", folder / "b", frames)
    files = ingest(server, folder, type_map="1:O,2:Fe", lammps_units="metal")
    for path in "a.dump", "vasprun.xml", "b/OUTCAR":
        options = {"specorder": ["O", "Fe"]} if path == "a.dump" else {}
        served = served_frames(server, files[path]["name"])
        for frame, atoms in zip(served, ase.io.read(folder / path, ":", **options), strict=True):
            if path == "a.dump":
                del atoms.calc.results["energy"]
            assert_equals_atoms(frame, atoms, rtol=1e-6, atol=1e-12)
    served = served_frames(server, files["vasprun.xml"]["name"])
    assert [frame["metadata"]["converged"] for frame in served] == [True, True, False]
    assert "1 machine-learned" in " ".join(files["vasprun.xml"]["warnings"])


def test_the_traps_of_vasps_files(server, folder):
    frames = run_of(3, range(1, 12))
    head = imports.outcar_head(frames[0]).replace("   1" * 11, "   1" * 10)
    steps = [imports.outcar_step(atoms, i) for i, atoms in enumerate(frames)]
    lines = steps[0].splitlines(keepends=True)
    at = next(i for i, line in enumerate(lines) if "in kB" in line)
    lines[at] = (
        "  in kB  ************     1.00000     1.00000     1.00000     1.00000     1.00000\n"
    )
    lines[at + 2] = "    10.000000000-10.500000000100.250000000     0.1 0.1 0.1\n"
    moments = "".join(f"{i + 1:5}   0.000  -0.100   {i}.500\n" for i in range(11))
    lines[at] += f" magnetization (x)\n\n# of ion  s  p  tot\n-----------\n{moments}"
    lines[at] += " number of electron       8.0000000 magnetization   0.5000000  -1.0000000   2.0\n"
    steps[0] = "".join(lines)
    steps[1] = steps[1].replace("TOTAL-FORCE", "")
    slanted = imports.vasprun_head(frames[0], selective=[list("FTT")] * 11)
    texts = {
        "OUTCAR": head + "".join(steps),
        "POSCAR": "title\n1\n1 0 0\n0 1 0\n0 0 1\nH\n1\nSelective dynamics\n",
        "b/vasprun.xml": slanted + imports.vasprun_step(frames[0]) + "</modeling>",
        "c/vasprun.xml": '<?xml version="1.0"?>\n<!DOCTYPE modeling [<!ENTITY a "b">]><modeling>',
    }
    fill(folder, {name: text.encode() for name, text in texts.items()})
    files = ingest(server, folder)
    first, last = served_frames(server, files["OUTCAR"]["name"])
    assert first["numbers"] == list(range(1, 12)) and "stress" not in first
    assert first["cell"][0] == [10, -10.5, 100.25]
    assert first["metadata"]["magmom"] == [0.5, -1, 2] and "magmom" not in last["metadata"]
    assert first["magmoms"] == [i + 0.5 for i in range(11)]
    assert_equals_atoms(last, frames[2], atol=1e-5)
    for cause in "POSCAR", "asterisks", "NWRITE":
        assert cause in " ".join(files["OUTCAR"]["warnings"])
    [frame] = served_frames(server, files["b/vasprun.xml"]["name"])
    assert not np.any(frame["fixed"]) and frame["fixed_cell_axes"] == [[True, False, False]] * 11
    assert "fixed_cell_axes" in files["b/vasprun.xml"]["warnings"][0]
    assert files["c/vasprun.xml"]["line"] == 2 and "DOCTYPE" in files["c/vasprun.xml"]["error"]


def test_an_outcar_of_vasp_4_has_its_energies_first_and_its_counts_may_touch(server, folder):
    frames = run_of(3, [8] * 12 + [1] * 1000)
    steps = []
    for i, atoms in enumerate(frames):
        step = imports.outcar_step(atoms, i)
        stress, energies = step.index("  in kB"), step.index("  FREE ENERGIE")
        steps.append(step[:stress] + step[energies:] + step[stress:energies])
    text = imports.outcar_head(frames[0]).replace("6.3.0", "4.6.35") + "".join(steps)
    assert " 121000\n" in text
    cut = text[: text.rindex(" POSITION")]
    fill(folder, {"OUTCAR": text.encode(), "OUTCAR.cut": cut.encode()})
    files = ingest(server, folder)
    for served, atoms in zip(served_frames(server, files["OUTCAR"]["name"]), frames, strict=True):
        assert_equals_atoms(served, atoms, atol=1e-5)
    assert not files["OUTCAR"].get("warnings") and "cut short" in files["OUTCAR.cut"]["error"]


def test_dumps_with_tilts_in_any_order_or_unnamed_and_with_ids_as_reals(server, folder):
    frame = (
        "ITEM: TIMESTEP\n0\nITEM: NUMBER OF ATOMS\n2\nITEM: BOX BOUNDS{}\n0 13 {}\n0 9 {}\n0 8 {}\n"
    )
    frame += "ITEM: ATOMS id type x y z\n2.000e+00 1.000e+00 0 0 0\n1.0 2.0 1 1 1\n"
    text = frame.format(" yz xy xz pp p fs", 3, 1, 2) + frame.format("", 1, 2, 3)
    fill(folder, {"a.dump": text.encode(), "b.dump": text.replace("fs", "zz").encode()})
    files = ingest(server, folder, type_map="1:O,2:H")
    assert "that axis is taken as not periodic" in " ".join(files["b.dump"]["warnings"])
    frames = served_frames(server, files["a.dump"]["name"])
    assert [served["pbc"] for served in frames] == [[True, True, False], [False] * 3]
    for served in frames:
        assert served["cell"] == [[10, 0, 0], [1, 6, 0], [2, 3, 8]]
        assert (served["atom_ids"], served["numbers"]) == ([1, 2], [1, 8])


@pytest.mark.parametrize("place", ["pp fs", "ITEM: BOX", "0 5"])
def test_a_no_break_space_in_a_dump_is_named(server, folder, place):
    fill(folder, {"a.dump": DUMP.replace(place, place.replace(" ", "\xa0"), 1).encode()})
    assert "no-break space" in ingest(server, folder, type_map="D:H")["a.dump"]["error"]


def test_an_old_database_has_other_constraints_and_numbers_as_bytes(server, folder):
    write_ase(folder / "a.db", run_of(2))
    constraints = [
        '[{"__name__": "ase.constraints.FixAtoms", "indices": [1]}]',
        '[{"name": "ase.constraints.FixAtoms", "kwargs": {"indices": [1]}}]',
    ]
    with closing(sqlite3.connect(folder / "a.db")) as sql, sql:
        for row, text in enumerate(constraints, 1):
            change = "UPDATE systems SET constraints = ?, magmom = ?, energy = ? WHERE id = ?"
            sql.execute(change, (text, np.float64(2).tobytes(), np.float32(-1.5), row))
    file = ingest(server, folder)["a.db"]
    assert file["frames"] == 2 and not file.get("warnings")
    for served in served_frames(server, file["name"]):
        assert served["fixed"] == [[False] * 3, [True] * 3, [False] * 3]
        assert (served["energy"], served["metadata"]["magmom"]) == (-1.5, 2)


def test_numbers_that_are_passed_on_as_text_keep_their_values_and_their_checks(server, folder):
    words = ["0", "-0.0", "1e-7", "1.5D+02", "+.5", "007.250", "123456789.5", f"0.{'3' * 40}", "5."]
    rows = imports.rows(np.reshape(words, (3, 3)), "%s %s %s nan -inf 0.5\n")
    head = DUMP[DUMP.index("ITEM: TIMESTEP") : DUMP.index("ITEM: ATOMS")]
    text = f"{head}ITEM: ATOMS x y z fx fy fz\n{rows}"
    fill(folder, {"a.dump": text.encode(), "lost.dump": text.replace("5.", "nan").encode()})
    frames = run_of(1) + run_of(1, [1] * 5000)
    frames[0].calc.results["forces"][0] = np.nan, -np.inf, 1e-300
    write_kind("aselmdb", folder / "b", frames)
    frames[0].positions[1, 0] = np.inf
    write_kind("aselmdb", folder / "lost", frames[:1])
    files = ingest(server, folder)
    [frame] = served_frames(server, files["a.dump"]["name"])
    assert np.ravel(frame["positions"]).tolist() == [float(w.replace("D", "e")) for w in words]
    assert frame["forces"] == [["NaN", "-Infinity", 0.5]] * 3
    small, large = served_frames(server, files["b/run.aselmdb"]["name"])
    assert small["forces"][0] == ["NaN", "-Infinity", 1e-300]
    assert_equals_atoms(large, frames[1])
    assert "atom 3 is not finite" in files["lost.dump"]["error"]
    assert "atom 2 is not finite" in files["lost/run.aselmdb"]["error"]


def test_any_kind_may_be_compressed_in_several_streams_or_uploaded(server, folder):
    packers = {"xz": lzma.compress, "bz2": bz2.compress, "gz": gzip.compress}
    contents = {k: write_kind(k, folder / k, run_of(3)).read_bytes() for k in NAMES}
    for kind, content in contents.items():
        for suffix, pack in packers.items():
            packed = pack(content[:100]) + pack(content[100:]) + bytes(4)
            fill(folder, {f"{kind}/{suffix}/{NAMES[kind]}.{suffix}": packed})
            fill(folder, {f"{kind}/{suffix}/cut/{NAMES[kind]}.{suffix}": packed[:-9]})
    files = ingest(server, folder)
    for kind in NAMES:
        url = f"/v1/trajectories/{folder.name}/{kind}"
        text = server.read(f"{url}/{NAMES[kind]}/file")
        for suffix in packers:
            assert server.read(f"{url}/{suffix}/{NAMES[kind]}/file") == text
            assert "cut short" in files[f"{kind}/{suffix}/cut/{NAMES[kind]}.{suffix}"]["error"]

    upload = lzma.compress(contents["aselmdb"])
    assert server.upload("sent", upload)["counts"]["ingested"] == 1
    assert server.json("/v1/trajectories/sent")["imported_from"] == "aselmdb"
    assert server.upload("sent", contents["aselmdb"])["counts"]["unchanged"] == 1
    other = write_kind("aselmdb", folder / "other", run_of(4)).read_bytes()
    server.request("POST", "/v1/ingest", other, name="sent", wait="true").problem(409)
    server.request("POST", "/v1/ingest", contents["ase-db"], name="sent").problem(409)


def test_a_cut_file_fails_with_its_place_or_gives_its_whole_frames(server, folder):
    kinds = {
        "ase-traj": "frame 4",
        "lammps-dump": "line",
        "vasp-outcar": "line",
        "vasp-xml": "line",
    }
    for kind in kinds:
        content = write_kind(kind, folder / f"whole/{kind}", run_of(5)).read_bytes()
        fill(folder, {f"{kind}/{NAMES[kind]}": content[:-150]})
    files = ingest(server, folder)
    for kind, place in kinds.items():
        error = files[f"{kind}/{NAMES[kind]}"]["error"]
        assert place in error and "allow_partial_tail" in error
    files = ingest(server, folder, allow_partial_tail=True)
    for kind in kinds:
        cut, whole = (files[f"{start}{kind}/{NAMES[kind]}"] for start in ("", "whole/"))
        assert "ends inside" in " ".join(cut["warnings"])
        hashes = [[f["hash"] for f in served_frames(server, x["name"])] for x in (cut, whole)]
        assert hashes[0] == hashes[1][:4]


@pytest.mark.parametrize("kind", ["ase-db", "aselmdb"])
def test_a_damaged_database_fails_alone_or_is_read_whole(server, folder, kind):
    content = write_kind(kind, folder, run_of(30)).read_bytes()
    suffix, page = ASE_SUFFIXES[kind], 4096
    for at in range(2 * page, len(content), page):
        variants = {
            "cut": content[: at + 100],
            "zeroed": content[:at] + bytes(page) + content[at + page :],
            "garbled": content[: at + 8] + b"\xf7" * 24 + content[at + 32 :],
        }
        fill(folder, {f"{how}{at}.{suffix}": damaged for how, damaged in variants.items()})
    files = ingest(server, folder, ranks=2)
    whole = server.json(f"/v1/trajectories/{files[NAMES[kind]]['name']}")["version"]
    failed = {path for path, file in files.items() if file["status"] == "failed"}
    assert {path[:3] for path in failed} == {"cut", "zer", "gar"}
    for path in files.keys() - failed:
        assert server.json(f"/v1/trajectories/{files[path]['name']}")["version"] == whole, path


def test_the_limit_on_inflation_holds_for_every_kind(data, tmp_path):
    for kind in NAMES:
        write_kind(kind, data / kind, run_of(5))
    job = worker_job(tmp_path / "store", "--max-inflated", "1K", data)
    assert ["--max-inflated" in file["error"] for file in job["files"]] == [True] * len(NAMES)
