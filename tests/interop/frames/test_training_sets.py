"""Many small frames with like keys, which ingest reads by a pattern and stores joined."""

import pytest
import zstandard

from tests.bench.training_sets import KINDS, frames_of
from tests.support.xyz import ase_frames, ase_values, assert_serves_as_ase_reads, xyz_frame

ROWS = ["O 0.125 0.25 -0.5", "H 1.5 0.001 2.0"]


def upload(serve, text):
    server = serve()
    job = server.upload("set", text)
    assert job["state"] == "done", job
    return server, server.json("/v1/trajectories/set")


def with_one_odd_frame(usual, odd):
    """The odd frame's second line is line 4 * 40 + 2."""
    return b"".join(xyz_frame(ROWS, odd if n == 40 else usual % n) for n in range(70))


@pytest.mark.parametrize("kind", KINDS)
def test_a_training_set_comes_back_and_is_searched_as_ase_reads_it(serve, kind):
    # Of a stress that is not symmetric, ASE would keep only six numbers.
    text = "".join(frames_of(kind, 140)).replace("stress=", "virial=").encode()
    server, trajectory = upload(serve, text)
    assert_serves_as_ase_reads(server, "set", text)
    assert trajectory["stored_bytes"] < 0.8 * len(zstandard.compress(text, 1))
    names = ["task_id", "bandgap", "calc_id"] if kind == "crystals" else ["name", "charge"]
    listed = server.items("/v1/frames", fields=",".join(["energy", "mass", *names]))
    for item, atoms in zip(listed, ase_frames(text), strict=True):
        keys, _ = ase_values(atoms)
        assert item["energy"] == keys["energy"]
        assert item["mass"] == atoms.get_masses().cumsum()[-1]
        assert [item[name] for name in names] == [keys[name] for name in names]


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("T", True),
        ("12", 12),
        ("1e-05", 1e-05),
        ("12d3", "12d3"),
        ("t_1", "t_1"),
        ('"a b"', "a b"),
        ("2,3", [2, 3]),
        ('a other="1 2"', "a"),
    ],
)
def test_a_value_of_another_kind_is_read_as_it_would_be_alone(serve, written, value):
    usuals = ["tag=a%d energy=1.5", "tag=%d energy=1.5", "tag=F energy=%d"]
    text = b"".join(with_one_odd_frame(usual, f"tag={written} energy=1.5") for usual in usuals)
    server, _ = upload(serve, text)
    listed = server.items("/v1/frames", fields="tag")
    assert server.read("/v1/trajectories/set/file") == text
    for index in (40, 110, 180):
        served = server.json(f"/v1/trajectories/set/frames/{index}")["metadata"]["tag"]
        assert (type(served), served) == (type(value), value)
        if not isinstance(value, list):
            assert listed[index]["tag"] == value


@pytest.mark.parametrize(
    ("odd", "warning"),
    [
        ("energy=None", '"energy" is not one finite number on line 162'),
        ("energy=nan", '"energy" is not one finite number on line 162'),
        ("REF_energy=1.5", 'as on line 162, have only "REF_energy"'),
        ("energy=1.5 energy=2.5", 'gives "energy" twice'),
    ],
)
def test_one_late_frame_with_other_labels_is_warned_of(serve, odd, warning):
    _, trajectory = upload(serve, with_one_odd_frame("energy=%d.5", odd))
    assert [found for found in trajectory["warnings"] if warning in found], trajectory["warnings"]
