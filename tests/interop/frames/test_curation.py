"""Normalised exports as ASE reads them, and selections over keys with awkward names and values."""

import io

import ase.io
import numpy as np
import pytest
from ase import units
from safetensors.numpy import load

from tests.support.con import con_text
from tests.support.models import write
from tests.support.selection import batch_places, next_link, xyz_frames
from tests.support.server import Server
from tests.support.xyz import xyz_frame

CELL = 'Lattice="4 0.1 0 0 5 0 0.2 0 6"'
TENSOR = '"0.1 0.02 0.03 0.02 0.2 0.04 0.03 0.04 0.3"'
KEPT = {"config_type": "dimer", "config_energy_weight": 2}


def dimer(keys, *columns):
    names = "".join(f":{name}:R:3" for name in columns)
    numbers = [np.arange(3 * len(columns)) / 7 + atom for atom in (1, 2)]
    rows = [["H", 0, 0, 0, *numbers[0].tolist()], ["O", 0, 0, 0.97, *numbers[1].tolist()]]
    kept = " ".join(f"{key}={value}" for key, value in KEPT.items())
    return xyz_frame(rows, f"{CELL} Properties=species:S:1:pos:R:3{names} {keys} {kept}")


# The text of each trajectory, and the options of its ingest.
FILES = {
    "ref": (dimer(f"REF_energy=-1.5 REF_virial={TENSOR}", "REF_forces"), {}),
    "dft": (dimer(f"dft_Energy=-2.5 free_energy=-2.6 dft_stress={TENSOR}", "DFT_force"), {}),
    "both": (
        dimer("energy=9 REF_energy=-3.5 my_energy=8", "forces", "REF_forces", "my_forces"),
        {"energy_key": "REF_energy", "forces_key": "REF_forces"},
    ),
    "undecided": (dimer("REF_energy=1 DFT_energy=2", "REF_forces", "DFT_forces"), {}),
    "kcal": (
        dimer(f"E=-100 S={TENSOR} source_frame=7", "F"),
        {"energy_key": "E", "forces_key": "F", "stress_key": "S"}
        | {"energy_unit": "kcal/mol", "length_unit": "bohr"},
    ),
    "12": (dimer("energy=None"), {}),
    'a "b"/c': (con_text(3), {}),
    "random": (b"".join(xyz_frames(80, 5)), {}),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    for name, (text, options) in FILES.items():
        if not options:
            write(data / f"{name}.{'con' if name.endswith('/c') else 'xyz'}", text)
    with Server(data, tmp_path_factory.mktemp("store")) as started:
        for name, (text, options) in FILES.items():
            assert not options or started.upload(name, text, **options)["state"] == "done"
        yield started


def read_all(text):
    return ase.io.read(io.StringIO(text.decode()), ":", "extxyz")


def labels_of(atoms, prefix):
    """Each label that a reader finds, and the names of all else."""
    found = {**atoms.info, **atoms.arrays, **(atoms.calc.results if atoms.calc else {})}
    if "stress" in found:
        found["stress"] = atoms.get_stress(voigt=False)
    labels = {name: found.pop(prefix + name, np.nan) for name in ("energy", "forces", "stress")}
    return labels, set(found)


@pytest.mark.parametrize("prefix", ["", "REF_", "my_"])
def test_ase_reads_a_normalised_export_to_the_arrays_that_are_served(server, prefix):
    batch = server.read("/v1/frames", format="safetensors")
    text = server.read("/v1/frames", format="extxyz", normalize="true", label_prefix=prefix)
    arrays, frames = load(batch), read_all(text)
    origins = [(atoms.info["source_trajectory"], atoms.info["source_frame"]) for atoms in frames]
    assert origins == batch_places(batch) and len(origins) == 89
    for at, atoms in enumerate(frames):
        rows = slice(*arrays["ptr"][at : at + 2])
        labels, others = labels_of(atoms, prefix)
        for name, value in {**labels, "cell": atoms.cell.array, "pbc": atoms.pbc}.items():
            served = arrays[name][rows if name == "forces" else at]
            np.testing.assert_array_equal(np.ravel(served), np.ravel(value).squeeze(), name)
        np.testing.assert_array_equal(atoms.positions, arrays["positions"][rows])
        np.testing.assert_array_equal(atoms.numbers, arrays["numbers"][rows])
        if origins[at][0] not in ("random", 'a "b"/c'):
            spare = (
                {"my_energy", "my_forces"} if origins[at][0] == "both" and prefix != "my_" else []
            )
            assert others == {
                "positions",
                "numbers",
                "source_trajectory",
                "source_frame",
                *KEPT,
                *spare,
            }
            assert KEPT.items() <= atoms.info.items()


def test_a_normalised_frame_is_in_ev_and_angstrom_by_every_route(server):
    query = {"format": "extxyz", "normalize": "true"}
    text = server.read("/v1/trajectories/kcal/frames/0", **query)
    [atoms], kcal = read_all(text), units.kcal / units.mol
    assert atoms.get_potential_energy() == pytest.approx(-100 * kcal)
    assert atoms.get_forces()[0, 0] == pytest.approx(kcal / units.Bohr)
    assert atoms.get_stress()[0] == pytest.approx(0.1 * kcal / units.Bohr**3)
    assert atoms.positions[1, 2] == pytest.approx(0.97 * units.Bohr)
    body = {"frames": [{"trajectory": "kcal", "frame": 0}], "format": "extxyz", "normalize": True}
    assert server.request("POST", "/v1/frames/batch", body).body == text
    assert server.request("PUT", "/v1/datasets/one", {"frames": body["frames"]}).status == 201
    assert server.read("/v1/datasets/one/frames", **query) == text
    first = server.get("/v1/frames", where="trajectory=dft|trajectory=kcal", limit=1, **query)
    assert server.read(next_link(first)) == text


def test_a_normalised_frame_keeps_nan_and_infinity_as_numbers(serve):
    server, text = serve(), dimer('gap=nan low=-inf row="1.5 inf nan" word=NaNO3')
    server.upload("a", text)
    export = server.read("/v1/frames", format="extxyz", normalize="true")
    for name, value in read_all(text)[0].info.items():
        np.testing.assert_array_equal(read_all(export)[0].info[name], value, name, strict=True)
    server.upload("b", export)
    first, second = (server.json(f"/v1/trajectories/{name}/frames/0")["metadata"] for name in "ab")
    assert first.items() <= second.items()


def test_slabd_reads_a_prefixed_export_back_to_the_same_labels(tmp_path):
    query = {"format": "safetensors", "fields": "energy,forces,stress"}
    with Server(None, tmp_path) as server:
        server.upload("first", dimer('energy=1.5 stress="1 2 3 4 5 6 7 8 9"', "forces"))
        text = server.read("/v1/frames", format="extxyz", normalize="true", label_prefix="REF_")
        assert not server.upload("second", text)["files"][0].get("warnings")
        first, second = (
            load(server.read(f"/v1/trajectories/{name}/frames", **query))
            for name in ("first", "second")
        )
    np.testing.assert_equal(second, first)
    assert first["stress"][0, 0].tolist() == [1, 4, 7]


ODD_KEYS = [
    "a~b=1 path=~/md nelements=7 charge=0 kind=bulk trajectories=x",
    'energy~x=5 path="a!b" charge=1 kind=3',
    'a=bee "!a"=2 charge="1 2" nelements=many',
    'charge="1 3"',
    "charge=0.0 note=again",
    "note=neutral",
]


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    with Server(None, tmp_path_factory.mktemp("odd")) as started:
        started.upload("odd", b"".join(xyz_frame(["H 0 0 0", "O 0 0 1"], k) for k in ODD_KEYS))
        yield started


@pytest.mark.parametrize(
    "query, expected",
    [
        ({"where": "a~b"}, [0]),
        ({"where": '"a~b"'}, [0]),
        ({"where": "a~b=1"}, [0]),
        ({"where": "energy~x"}, [1]),
        ({"where": "a~b*"}, [2]),
        ({"where": "path=~/md"}, [0]),
        ({"where": "path~~*"}, [0]),
        ({"where": "path=a!b"}, [1]),
        ({"where": 'path ~ "a!*"'}, [1]),
        ({"where": '"!a"'}, [2]),
        ({"where": "!a~b"}, [1, 2, 3, 4, 5]),
        ({"where": "kind~*"}, [0]),
        ({"where": "nelements=2"}, [1, 3, 4, 5]),
        ({"where": "nelements=7|nelements=many"}, [0, 2]),
        ({"where": "meta.nelements"}, [0, 2]),
        ({"unique": "structure", "keep": "latest"}, [5]),
        ({"unique": "structure", "unique_by": "charge"}, [0, 1, 2, 3, 5]),
        ({"unique": "structure", "unique_by": "charge", "keep": "latest"}, [1, 2, 3, 4, 5]),
    ],
    ids=str,
)
def test_awkward_keys_select_the_frames_that_have_them(odd, query, expected):
    assert [item["frame"] for item in odd.items("/v1/frames", **query)] == expected


def test_a_dataset_takes_unique_by_and_keep(odd):
    body = {"unique": "structure", "unique_by": ["note"], "keep": "latest"}
    assert odd.request("PUT", "/v1/datasets/last", body).status == 201
    path = "/v1/datasets/last/frames"
    assert [item["frame"] for item in odd.items(path)] == [3, 4, 5]
    assert [item["frame"] for item in odd.items(path, unique="structure", keep="latest")] == [5]


def test_a_text_key_is_a_category_until_some_frame_has_it_as_a_number(tmp_path):
    with Server(None, tmp_path) as server:

        def field(name):
            return server.get("/v1/frames", format="safetensors", fields=name)

        server.upload("a", xyz_frame(["H 0 0 0"], "kind=bulk trajectories=x"))
        np.testing.assert_array_equal(load(field("kind").body)["kind"], np.int32([0]), strict=True)
        assert "meta." in field("trajectories").problem(400)
        assert load(field("meta.trajectories").body)["meta.trajectories"].tolist() == [0]
        server.upload("b", xyz_frame(["H 0 0 0"], "kind=3"))
        np.testing.assert_array_equal(load(field("kind").body)["kind"], [np.nan, 3], strict=True)
