"""Checks what a server gives for a CON file against the file itself."""

import numpy as np
import pytest
import xxhash
from ase.data import atomic_numbers
from ase.formula import Formula
from ase.geometry import cellpar_to_cell

from tests.support.con import read_con


def assert_same_bits(served, expected):
    """Stricter than ==, which takes -0.0 for 0.0."""
    assert repr(served) == repr(expected)


def expected_fmax(frame):
    if "forces" not in frame.sections:
        return frame.metadata.get("fmax")
    free = np.where(frame.fixed, 0, frame.sections["forces"]).reshape(-1, 3)
    return pytest.approx(np.linalg.norm(free, axis=1).max(initial=0), rel=1e-14)


def assert_frame_equals(served, frame):
    """For a frame in eV and angstrom."""
    assert served["hash"] == xxhash.xxh3_128_hexdigest(frame.text)
    assert served["natoms"] == len(frame.symbols)
    assert served["symbols"] == frame.symbols
    assert served["numbers"] == [atomic_numbers[symbol] for symbol in frame.symbols]
    assert served["formula"] == Formula.from_list(frame.symbols).format("hill")
    assert served["fixed"] == frame.fixed
    assert served["atom_ids"] == frame.atom_ids
    assert served["metadata"] == frame.metadata
    assert served["energy"] == frame.metadata.get("energy")
    assert served["fmax"] == expected_fmax(frame)
    assert served["pbc"] == frame.metadata.get("pbc", [True] * 3)
    cell = frame.metadata.get("lattice_vectors") or cellpar_to_cell(frame.lengths + frame.angles)
    np.testing.assert_allclose(served["cell"], cell, rtol=1e-14, atol=1e-12)
    assert_same_bits(served["positions"], frame.positions)
    for name in {"forces", "velocities", "stress", *frame.sections}:
        assert_same_bits(served.get(name), frame.sections.get(name))


def assert_serves(server, name, text):
    """The whole text, and each frame as text and as arrays."""
    url, frames = f"/v1/trajectories/{name}", read_con(text)
    trajectory = server.json(url)
    assert (trajectory["frames"], trajectory["bytes"]) == (len(frames), len(text))
    assert server.read(f"{url}/file") == text
    for index, frame in enumerate(frames):
        served = server.json(f"{url}/frames/{index}")
        assert (served["trajectory"], served["frame"]) == (name, index)
        assert_frame_equals(served, frame)
        assert server.read(served["url"], format="con") == frame.text
        assert server.read(f"/v1/frames/{served['hash']}", format="con") == frame.text


def assert_refused(server, job, name, line):
    """Returns the error of the file that would have had this name."""
    [file] = [file for file in job["files"] if file["path"].startswith(f"{name}.con")]
    assert (file["status"], file.get("line")) == ("failed", line), file
    assert f"line {line}: " in file["error"]
    server.get(f"/v1/trajectories/{name}").problem(404)
    return file["error"]
