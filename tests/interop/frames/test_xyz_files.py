"""XYZ files as programs and people write them."""

import gzip
import io

import ase.io
import numpy as np
import pytest
from ase import Atoms, units
from ase.calculators.singlepoint import SinglePointCalculator
from ase.constraints import FixAtoms, FixCartesian

from tests.support.con import con_text
from tests.support.ingest import by_path, fill
from tests.support.server import Server
from tests.support.xyz import ase_frames, assert_serves_as_ase_reads, molecules_text, xyz_frame

BOX = 'Lattice="4 0 0 1 5 0 0 0.5 6"'
FORCES = "Properties=species:S:1:pos:R:3:forces:R:3"
ROWS = ["O 0.0 0.25 -0.5 1.5 -2.0 0.0", "Cl 150.0 0.001 2.0 -1.5 2.0 0.0"]
KEYS = f'{BOX} {FORCES} energy=-12.5 pbc="T T F" stress="1 6 5 6 2 4 5 4 3"'
CLEAN = xyz_frame(ROWS, KEYS) * 2
ARRAYS = ["symbols", "numbers", "positions", "forces", "cell", "pbc", "energy", "stress", "fixed"]


def written_by_ase():
    rng, frames = np.random.default_rng(0), []
    constraints = [[], FixAtoms([0, 2]), FixCartesian(1, (True, False, True))]
    for size, constraint in enumerate(constraints, 3):
        atoms = Atoms(rng.integers(1, 90, size), rng.normal(size=(size, 3)), constraint=constraint)
        atoms.cell, atoms.pbc = rng.normal(size=(3, 3)), [True, False, size > 3]
        atoms.set_masses(rng.uniform(1, 50, size) if size > 4 else None)
        atoms.set_momenta(rng.normal(size=(size, 3)))
        atoms.new_array("name", np.array([f"n{atom}" for atom in range(size)]))
        atoms.new_array("chosen", rng.random((size, 2)) < 0.5)
        atoms.set_tags(rng.integers(-5, 5, size))
        atoms.info = {"note": 'a "quoted" word', "odd key": 2, "grid": np.eye(2), "map": {"a": [1]}}
        forces, stress = rng.normal(size=(size, 3)), rng.normal(size=6)
        atoms.calc = SinglePointCalculator(atoms, energy=-1 / size, forces=forces, stress=stress)
        frames.append(atoms)
    text = io.StringIO()
    ase.io.write(text, frames, format="extxyz")
    return text.getvalue().encode()


AS_ASE_READS = {
    "clean": CLEAN,
    "ase": written_by_ase(),
    "ragged": molecules_text(150),
    "aligned": molecules_text(70, sizes=(30, 30), decimals=8),
    "no-atoms": xyz_frame([], "energy=0.0") + xyz_frame(["H 0 0 0"]) + xyz_frame([]),
    "z-only": xyz_frame(["8 0 0 0", "1 1 0 0"], "Properties=Z:I:1:pos:R:3"),
    "z-wins": xyz_frame(["A 0 0 0 8"], "Properties=species:S:1:pos:R:3:Z:I:1"),
    "ovito": xyz_frame(
        ["7 Si 1 2 3 0.5 0 0"],
        f'{BOX} Origin="0 0 0" Properties=id:I:1:species:S:1:pos:R:3:velo:R:3',
    ),
    "spaced": xyz_frame(["H 0 0 0"], " n =        2, time =        1.000, E =       -34.44"),
    "virial": xyz_frame(["H 0 0 0"], f'{BOX} virial="1 2 3 4 5 6 7 8 9"'),
    "wide-spaces": xyz_frame(
        ["H 0 0 0"], f'name=a\u00a0energy=-2\u202f{BOX}\u3000pbc="T F T"\u2009note="b\u00a0c"'
    ),
    "values": xyz_frame(
        ["H 0 0 0"],
        r"""a=1 b=-2.50 c=1e-3 d=.5 e=007 f="3" g={1 2 3} h=[T, F] i='x y' j=T k=False flag """
        r"""l="1.5 text" m=a=b "n o"=1 p="say \"hi\"" q="[[1, 2]]" r="_JSON [[1, 2], [3, 4]]" """
        r"""s="7, 4" uid=123 t=12d3 u = 4 v="_JSON \"42\"" a=2 Properties=species:S:1:pos:R:3""",
    ),
}


def edited(*pairs):
    text = CLEAN
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old.encode() in text
        text = text.replace(old.encode(), new.encode())
    return text


def codings(text):
    """The same text as other systems save it."""
    return {
        "crlf": text.replace(b"\n", b"\r\n"),
        "cr": text.replace(b"\n", b"\r"),
        "bom": b"\xef\xbb\xbf" + text,
        "utf-16": text.decode().replace("\n", "\r\n").encode("utf-16"),
        "utf-16-be": text.decode().encode("utf-16-be"),
        "utf-16-cr": text.decode().replace("\n", "\r").encode("utf-16"),
    }


SAME_AS_CLEAN = codings(CLEAN) | {
    "tabs": edited(" ", "\t"),
    "padded": edited("\n", "  \n   ", " ", "   "),
    "no-final-newline": CLEAN[:-1],
    "blank-lines": b"\n" + b"\n \n".join([CLEAN[: len(CLEAN) // 2]] * 2) + b"\n\n",
    "joined-boms": (b"\xef\xbb\xbf" + CLEAN[: len(CLEAN) // 2]) * 2,
    "lower-case": CLEAN.lower(),
    "upper-case": CLEAN.upper(),
    "fortran": edited("150.0", "1.5D+02", "0.001", "1.d-3", "-12.5", "-1.25D1"),
    "mathematica": edited("150.0", "1.5*^2", "0.001", "1.*^-3"),
    "spellings": edited("0.25", "+.25", "150.0", "0150.", "-0.5", "\u22120.5", "=-12", "=\u221212"),
    "atomic-numbers": edited("O ", "8 ", "Cl ", "17 "),
    "labelled-species": edited("O ", "O_w ", "Cl ", "CL12 "),
    "spaced-equals": edited("=", " = "),
    "no-break-spaces": edited("=", "\u00a0=\u00a0", " ene", "\u00a0ene", "Lat", "\u00a0Lat"),
    "quoted": edited("energy=-12.5", '"energy"="-12.5"', FORCES, FORCES.replace("=", '="') + '"'),
    "single-quotes": edited('"', "'"),
    "no-quotes": edited('"', ""),
    "commas": edited("-12.5 ", "-12.5,", '"T T F"', "[True, True, False],"),
    "brackets": edited(BOX, "Lattice=[[4, 0, 0], [1, 5, 0], [0, 0.5, 6]]", '"T T F"', "{1 1 0}"),
    "voigt": edited("1 6 5 6 2 4 5 4 3", "1 2 3 4 5 6"),
    "json-stress": edited("1 6 5 6 2 4 5 4 3", "_JSON [[1, 6, 5], [6, 2, 4], [5, 4, 3]]"),
    "remarks": edited("2\nLat", "2 atoms\nLat", "-2.0 0.0\n", "-2.0 0.0 # 1st\n"),
    "force": edited("forces", "force"),
    "prefixed": edited("forces", "REF_forces", "energy", "dft_Energy", "stress", "REF_stress"),
}

# The text, the faulty line, and what the message must say.
REFUSED = {
    "decimal-comma": (edited("0.25", "0,25"), 3, "use a decimal point"),
    "comma-in-energy": (edited("-12.5", "-12,5"), 2, '"-12,5"'),
    "comma-in-lattice": (edited("0 0 1 5 0 0 0.5 6", "0 0 1,5 0 0,5 6"), 2, '"1,5"'),
    "comma-in-stress": (edited("1 6 5 6 2 4 5 4 3", "1,5 2,5 3,5 4 5 6"), 2, '"1,5"'),
    "split-energy": (edited("-12.5", "-1 200.5"), 2, '"-1 200.5"'),
    "grouped-energy": (edited("-12.5", "-1\u202f200.5"), 2, '"-1 200.5"'),
    "two-points": (edited("-12.5", "-12.5.1"), 2, '"-12.5.1"'),
    "split-number": (edited("150.0", "1 150.0"), 4, "more than 7 fields"),
    "run-together": (edited("0.25 -0.5", "0.25-0.5"), 3, '"0.25-0.5"'),
    "no-break-space": (edited("O 0.0", "O\u00a00.0"), 3, "no-break space"),
    "nul-in-number": (edited("150.0", "15\x000.0"), 4, "NUL bytes"),
    "nul-tail": (CLEAN + bytes(100), 9, "NUL bytes"),
    "dos-end-mark": (CLEAN + b"\x1a", 9, "Ctrl-Z"),
    "hexadecimal": (edited("150.0", "0x96"), 4, '"0x96"'),
    "overflow": (edited("150.0", "*****"), 4, "Fortran"),
    "nan-position": (edited("150.0", "nan"), 4, "not finite"),
    "short-row": (edited(" 2.0 0.0\n", " 2.0\n"), 4, "lacks a value of forces"),
    "count-too-low": (edited("2\nLat", "1\nLat"), 4, "more rows than its count"),
    "count-too-high": (edited("2\nLat", "3\nLat"), 5, "fewer rows than its count"),
    "no-comment-line": (b"2\nH 0 0 0\nH 0 0 1\n", 4, "comment line"),
    "no-count": (b"H 0 0 0\nH 0 0 1\n", 1, "starts with that count"),
    "huge-count": (b"99999999999\n\n", 1, "at most"),
    "short-lattice": (edited(" 0.5 6", ""), 2, "nine numbers"),
    "open-quote": (edited('4 3"', "4 3"), 2, "never closed"),
    "bad-pbc": (edited("T T F", "T T"), 2, "three logicals"),
    "bad-type": (edited("forces:R", "forces:Q"), 2, "S, R, I or L"),
    "no-positions": (edited("pos:", "where:"), 2, "no positions"),
    "twice": (edited("forces:", "pos:"), 2, "named twice"),
    "bad-logical": (xyz_frame(["H 0 0 0 no"], FORCES[:-10] + "move_mask:L:1"), 3, '"no"'),
    "bad-z": (xyz_frame(["200 0 0 0"], "Properties=Z:I:1:pos:R:3"), 3, "atomic number"),
    "bad-vector": (xyz_frame(["H 0 0 0"]) + b"VEC2 1 0 0\n", 4, "VEC1"),
    "mixed-line-ends": (molecules_text(20).replace(b"\n", b"\r") + CLEAN, None, "CR alone"),
    "cut-utf-16": (CLEAN.decode().encode("utf-16")[:-1], None, "UTF-16"),
}


def atom(keys, columns=""):
    """One atom, whose columns hold 1 2 3, 4 5 6 and so on."""
    names = columns.split()
    properties = "".join(f":{name}:R:3" for name in names)
    values = range(1, 1 + 3 * len(names))
    return xyz_frame(
        [["H", 0, 0, 0, *values]], f"Properties=species:S:1:pos:R:3{properties} {keys}"
    )


# The text, the labels, each frame's energy, and what the one warning must say.
LABELS = {
    "plain-wins": (atom("REF_energy=1 energy=2"), "energy - -", [2], ["energy_key=REF_energy"]),
    "plain-forces-win": (
        atom("", "dft_forces forces"),
        "- forces -",
        [None],
        ["forces_key=dft_forces"],
    ),
    "plain-stress-wins": (
        atom('stress="1 2 3 4 5 6" REF_stress="6 5 4 3 2 1"'),
        "- - stress",
        [None],
        ["stress_key=REF_stress"],
    ),
    "once-a-file": (
        atom("REF_energy=1") * 70 + atom("energy=2"),
        "energy - -",
        [None] * 70 + [2],
        ["REF_energy", "line 2", "energy_key"],
    ),
    "mixed-case": (
        atom("Energy=1", "force") + atom("energy=2", "forces"),
        "energy forces -",
        [1, 2],
        [],
    ),
    "several": (
        atom("REF_energy=1 DFT_energy=2"),
        "- - -",
        [None],
        ["REF_energy", "DFT_energy", "energy_key"],
    ),
    "several-forces": (atom("", "ref_forces dft_force"), "- - -", [None], ["forces_key"]),
    "never-another": (atom("md_energy=1"), "- - -", [None], ["energy_key=md_energy"]),
    "not-a-number": (atom("energy=1") + atom("energy=nan"), "energy - -", [1, None], ["line 5"]),
    "no-volume": (atom('virial="1 2 3 4 5 6"'), "- - virial", [None], ["with a cell"]),
}

QM9 = b"1\ngdb 7\t1.5\nC\t1.5*^-6\t0\t0\t-0.5\n10.5\t20.5\nC\tC\nInChI=1S/C\tInChI=1S/C\n"

# The text, and members of its last frame.
READ_AS = {
    "comment": (
        xyz_frame(["H 0 0 0"], "it's 5\" wide"),
        {"metadata": {"comment": "it's 5\" wide"}},
    ),
    "prose": (
        xyz_frame(["H 0 0 0"], "relaxed by hand energy=-2"),
        {"metadata": {"comment": "relaxed by hand energy=-2", "energy": -2}, "energy": -2},
    ),
    "latin-1": (b"1\n5 \xc5\nH 0 0 0\n", {"metadata": {"number": 5, "comment": "5 Å"}}),
    "as-written": (
        atom(r'smiles=[H]/C=C\C a= b="" c=nan d=-inf e=t f=12e999 g=["x","y"] lattice=fcc'),
        {
            "metadata": {"smiles": r"[H]/C=C\C", "a": "", "b": "", "c": "NaN", "d": "-Infinity"}
            | {"e": True, "f": "12e999", "g": ["x", "y"], "lattice": "fcc"},
            "pbc": [False] * 3,
        },
    ),
    "extra": (xyz_frame(["H 0 0 0 1 2 a", "H 0 0 1 3 4"]), {"extra": [[1, 2], [3, 4]]}),
    "extra-in-columns": (
        b"".join(xyz_frame([f"H 0.{n}1234567 0.0000000 1.0000000 {n}.5"] * 9) for n in range(64)),
        {"extra": [63.5] * 9},
    ),
    "unknown-species": (
        xyz_frame(["MW 0 0 0", "C1 0 0 1"]),
        {"symbols": ["MW", "C"], "numbers": [0, 6], "species": ["MW", "C1"]},
    ),
    "nan-forces": (
        xyz_frame(["H 0 0 0 nan -inf 1"], FORCES),
        {"forces": [["NaN", "-Infinity", 1]]},
    ),
    "logicals": (
        xyz_frame(["H 0 0 0 t FALSE true"], FORCES[:-10] + "move_mask:L:3"),
        {"fixed": [[False, True, False]]},
    ),
    "vectors": (
        (xyz_frame(["H 0 0 0"]) + b"VEC1 1 2 0\nVEC2 0 3 0\n") * 2,
        {"frame": 1, "cell": [[1, 2, 0], [0, 3, 0], [0, 0, 0]], "pbc": [True, True, False]},
    ),
    "qm9": (
        QM9 * 2,
        {
            "frame": 1,
            "positions": [[1.5e-6, 0, 0]],
            "extra": [-0.5],
            "metadata": {"comment": "gdb 7\t1.5", "frequencies": [10.5, 20.5], "smiles": "C\tC"}
            | {"inchi": "InChI=1S/C\tInChI=1S/C"},
        },
    ),
    "blank-lines-in-many-pieces": (
        (molecules_text(1) + b"\n" * 300) * 4000 + xyz_frame(["H 1 2 3"]),
        {"frame": 4000, "positions": [[1, 2, 3]]},
    ),
    "clashing-name": (atom("", "cell"), {"arrays.cell": [[1, 2, 3]], "cell": [[0, 0, 0]] * 3}),
}

LONG_TEXTS = {"xyz": molecules_text(400).replace(b"set", "é€𝄞".encode()), "con": con_text(400)}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("xyz")
    groups = {"ase": AS_ASE_READS, "same": SAME_AS_CLEAN}
    for group, cases in {"bad": REFUSED, "labels": LABELS, "read": READ_AS}.items():
        groups[group] = {name: case[0] for name, case in cases.items()}
    for group, texts in groups.items():
        fill(folder / "data" / group, {f"{name}.xyz": text for name, text in texts.items()})
    for suffix, text in LONG_TEXTS.items():
        copies = {f"{name}.{suffix}": copy for name, copy in codings(text).items()}
        copies[f"packed.{suffix}.gz"] = gzip.compress(copies[f"utf-16.{suffix}"])
        fill(folder / "data" / suffix, copies | {f"plain.{suffix}": text})
    with Server(folder / "data", folder / "store", "--no-scan", ranks=2) as server:
        server.files = by_path(server.ingest(*groups, *LONG_TEXTS))
        yield server


def frame_of(server, name, index=-1):
    return server.json(f"/v1/trajectories/{name}/frames/{index}")


@pytest.mark.parametrize("name", AS_ASE_READS)
def test_file_is_read_as_ase_reads_it(server, name):
    assert_serves_as_ase_reads(server, f"ase/{name}", AS_ASE_READS[name])


@pytest.mark.parametrize("name", SAME_AS_CLEAN)
def test_variant_gives_the_arrays_of_the_clean_file(server, name):
    assert server.files[f"same/{name}.xyz"].get("frames") == 2, server.files[f"same/{name}.xyz"]
    assert server.read(f"/v1/trajectories/same/{name}/file") == SAME_AS_CLEAN[name]
    clean = frame_of(server, "ase/clean")
    for index in (0, 1):
        served = frame_of(server, f"same/{name}", index)
        assert [served.get(key) for key in ARRAYS] == [clean[key] for key in ARRAYS]


@pytest.mark.parametrize("suffix", LONG_TEXTS)
def test_long_file_in_another_coding_is_read_and_given_back(server, suffix):
    copies = codings(LONG_TEXTS[suffix])
    plain = frame_of(server, f"{suffix}/plain")
    for name, text in (copies | {"packed": copies["utf-16"]}).items():
        assert server.read(f"/v1/trajectories/{suffix}/{name}/file") == text
        served = frame_of(server, f"{suffix}/{name}")
        for key in [*ARRAYS, "frame", "metadata"]:
            assert served.get(key) == plain.get(key)


@pytest.mark.parametrize("name", REFUSED)
def test_faulty_file_is_refused_with_its_line_and_cause(server, name):
    _, line, cause = REFUSED[name]
    file = server.files[f"bad/{name}.xyz"]
    assert (file["status"], file.get("line")) == ("failed", line), file
    assert cause in file["error"]


@pytest.mark.parametrize("name", READ_AS)
def test_file_beyond_ase_is_read_as_meant(server, name):
    text, expected = READ_AS[name]
    served = frame_of(server, f"read/{name}")
    assert {key: served.get(key) for key in expected} == expected
    assert server.read(f"/v1/trajectories/read/{name}/file") == text


def test_guesses_come_with_a_warning(server):
    causes = {"read/extra": "Properties=", "read/unknown-species": '"MW"'}
    for name, cause in (causes | {"same/atomic-numbers": "atomic numbers"}).items():
        [warning] = server.files[f"{name}.xyz"]["warnings"]
        assert cause in warning


@pytest.mark.parametrize("name", LABELS)
def test_labels_are_chosen_once_for_the_file(server, name):
    _, labels, energies, words = LABELS[name]
    trajectory = server.json(f"/v1/trajectories/labels/{name}")
    assert " ".join(key or "-" for key in trajectory["labels"].values()) == labels
    assert trajectory["units"] is None
    assert [
        frame_of(server, f"labels/{name}", i)["energy"] for i in range(len(energies))
    ] == energies
    assert len(trajectory["warnings"]) == bool(words)
    assert all(word in trajectory["warnings"][0] for word in words)


def test_ragged_molecules_are_stored_in_under_half_their_text(server):
    trajectory = server.json("/v1/trajectories/ase/ragged")
    assert trajectory["stored_bytes"] < trajectory["bytes"] / 2


def test_options_name_the_labels_and_the_units(server):
    text = atom(f'{BOX} energy=1 E=2 v_virial="3 0 0 0 0 0"', "forces F velocities")
    keys = {"energy_key": "E", "forces_key": "F", "stress_key": "v_virial"}
    server.upload("options", text, energy_unit="hartree", length_unit="bohr", **keys)
    trajectory, served = server.json("/v1/trajectories/options"), frame_of(server, "options")
    assert trajectory["labels"] == {"energy": "E", "forces": "F", "stress": "v_virial"}
    assert trajectory["units"] == {"energy": "hartree", "length": "bohr"}
    codata = units.create_units("2018")
    hartree, bohr = codata["Hartree"], codata["Bohr"]
    assert served["energy"] == pytest.approx(2 * hartree)
    assert served["cell"][0][0] == pytest.approx(4 * bohr)
    assert served["forces"][0] == pytest.approx(np.array([4, 5, 6]) * hartree / bohr)
    assert served["velocities"][0] == pytest.approx(np.array([7, 8, 9]) * bohr)
    assert served["stress"][0][0] == pytest.approx(-3 * hartree / (120 * bohr**3))
    assert (served["arrays.forces"], served["metadata"]["E"]) == ([[1, 2, 3]], 2)


@pytest.mark.parametrize(("option", "hint"), [("energy_key", "stress"), ("forces_key", "pos")])
def test_absent_key_is_refused_with_the_names_that_there_are(server, option, hint):
    [file] = server.upload("absent", CLEAN, **{option: "nope"})["files"]
    assert f'{option} is "nope"' in file["error"] and hint in file["error"]


@pytest.mark.parametrize(("option", "unit"), [("energy_unit", "bohr"), ("length_unit", "mile")])
def test_bad_unit_is_refused_at_once(server, option, unit):
    reply = server.request("POST", "/v1/ingest", {"paths": ["ase"], option: unit})
    assert f'{option}: "{unit}"' in reply.problem(400)


def test_upload_whose_rows_start_as_a_cell_would_is_still_xyz(server):
    server.upload("pos-first", xyz_frame(["1 2 3 Fe"], "properties=pos:R:3:species:S:1"))
    assert frame_of(server, "pos-first")["symbols"] == ["Fe"]


@pytest.mark.parametrize("name", ["blank-lines", "joined-boms", "no-final-newline"])
def test_ase_reads_every_frame_of_a_batch(server, name):
    frames = [{"trajectory": f"same/{name}", "frame": index} for index in (1, 0, 1, 0)]
    reply = server.request("POST", "/v1/frames/batch", {"frames": frames, "format": "extxyz"})
    assert reply.body == CLEAN * 2 and len(ase_frames(reply.body)) == 4


def test_blank_comment_of_an_empty_frame_stays_in_a_selection(server):
    frames = [b"0\r\n\r\n", b"1\n\nH 0 0 0  \r\n", b"0\n \n"]
    server.upload("gaps", b"\r\n \n".join(frames * 2))
    assert server.read("/v1/trajectories/gaps/frames", format="extxyz") == b"".join(frames * 2)


def test_whole_file_without_a_final_newline_keeps_its_last_frame(data, serve):
    def numbered(natoms):
        rows = [f"H 0.5 0.5 {atom}.5 {atom}" for atom in range(natoms)]
        return xyz_frame(rows, "Properties=species:S:1:pos:R:3:id:I:1")

    def dimers(*lengths):
        return b"".join(xyz_frame(["H 0 0 0", f"H 0 0 {length}"]) for length in lengths)

    texts = {"ids": numbered(13) + numbered(2), "short": dimers(0.74, 0.8), "whole": dimers(10, 1)}
    fill(data, {f"{name}.xyz": text[:-1] for name, text in texts.items()})
    server = serve()
    for name in texts:
        trajectory = server.json(f"/v1/trajectories/{name}")
        assert (trajectory["frames"], trajectory["warnings"]) == (2, [])


def test_file_cut_in_its_last_number_is_taken_with_a_warning(server):
    [file] = server.upload("cut", molecules_text(2, sizes=(2, 2), decimals=4)[:-2])["files"]
    assert file["frames"] == 2 and "line 8 has no newline" in file["warnings"][0]


def test_growing_file_never_gives_a_cut_number(data, serve):
    text = molecules_text(2, sizes=(2, 2), decimals=4)
    cuts = range(len(molecules_text(1, sizes=(2, 2), decimals=4)), len(text) + 1)
    fill(data, {f"{cut}.xyz": text[:cut] for cut in cuts})
    frames = {item["name"]: item["frames"] for item in serve().items("/v1/trajectories")}
    assert frames == {str(cut): 1 + (cut >= len(text) - 1) for cut in cuts}
