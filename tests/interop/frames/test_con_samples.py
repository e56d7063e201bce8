"""Public CON files, from the folder that SLABD_SAMPLES names."""

import json
import shutil
import tomllib

import ase.io
import numpy as np
import pytest

from tests.support.con import PACKINGS, write_with_packed_copies
from tests.support.frames import assert_refused, assert_serves
from tests.support.server import Server

# Found by reading each file.
FAULTY_LINES = {
    "con-broken/short_header": 8,
    "con-broken/surplus_rows": 50,
    "con-conformance/invalid/column4_out_of_range": 12,
    "con-conformance/invalid/missing_spec_version": 2,
    "con-conformance/invalid/unknown_section": 2,
    "con-conformance/invalid/unsupported_spec_version": 2,
    "con-conformance/invalid/v3_bad_units": 2,
    "con-conformance/invalid/v3_missing_units": 2,
    "con-conformance/invalid/validate_true_missing_sections": 2,
}


@pytest.fixture(scope="module")
def files(samples):
    paths = sorted((samples / "con").iterdir())
    assert paths
    return paths


@pytest.fixture(scope="module")
def server(samples, files, tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    for path in files:
        write_with_packed_copies(data, path.name, path.read_bytes())
    for folder in "con-broken", "con-conformance":
        shutil.copytree(samples / folder, data / folder)
    with Server(data, tmp_path_factory.mktemp("store"), "--no-scan") as server:
        server.job = server.ingest(data)
        yield server


def test_text_and_arrays_equal_the_file(server, files):
    for path in files:
        assert_serves(server, f"plain/{path.stem}", path.read_bytes())


@pytest.mark.parametrize("packing", PACKINGS)
def test_compressed_copy_gives_the_plain_text(server, files, packing):
    for path in files:
        assert server.read(f"/v1/trajectories/{packing}/{path.stem}/file") == path.read_bytes()


def test_arrays_equal_ases_where_it_reads_the_file(server, files):
    compared = 0
    for path in files:
        try:
            images = ase.io.read(path, ":", format="eon")
        except (ValueError, KeyError, IndexError, RuntimeError):
            continue  # ASE knows no sections, and few of the ways in which real files differ
        compared += 1
        for index, atoms in enumerate(images):
            frame = server.json(f"/v1/trajectories/plain/{path.stem}/frames/{index}")
            assert frame["numbers"] == atoms.numbers.tolist(), path
            assert frame["positions"] == atoms.positions.tolist(), path
            np.testing.assert_allclose(frame["cell"], atoms.cell, atol=1e-12)
    assert compared >= 5


def test_valid_conformance_cases_match_their_golden_values(server, samples):
    folder = samples / "con-conformance"
    cases = tomllib.loads((folder / "manifest.toml").read_text())["valid"]
    assert len(cases) == len(list((folder / "valid").iterdir())) > 0
    for case in cases:
        name = f"con-conformance/{case['path'].removesuffix('.con')}"
        golden = json.loads((folder / "golden" / f"{case['id']}.json").read_text())
        frame = server.json(f"/v1/trajectories/{name}/frames/0")
        assert frame["natoms"] == golden["n_atoms"]
        assert frame["metadata"].get("con_spec_version", 1) == golden["spec_version"]
        for key in "fixed", "positions", "atom_ids", "symbols":
            assert frame[key] == golden[key], (name, key)
        assert_serves(server, name, (folder / case["path"]).read_bytes())


@pytest.mark.parametrize("name", FAULTY_LINES)
def test_bad_file_is_refused_with_its_line(server, name):
    assert_refused(server, server.job, name, FAULTY_LINES[name])


def test_every_bad_file_is_refused_and_no_other(server, samples):
    bad = [*samples.glob("con-broken/*"), *samples.glob("con-conformance/invalid/*")]
    failed = {file["path"] for file in server.job["files"] if file.get("line")}
    assert failed == {str(path.relative_to(samples)) for path in bad}
    assert server.job["counts"]["failed"] == len(bad)
