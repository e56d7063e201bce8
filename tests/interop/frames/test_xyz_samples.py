"""Public XYZ and CON files, against ASE."""

import pytest

from tests.support.ingest import fill
from tests.support.server import Server
from tests.support.xyz import (
    ase_frames,
    assert_atoms_equal,
    assert_same_frame,
    assert_serves_as_ase_reads,
    split_frames,
)

OWN_LABELS = {"energy": "energy", "forces": "forces", "stress": "stress"}


@pytest.fixture(scope="module")
def server(samples, tmp_path_factory):
    folder = tmp_path_factory.mktemp("xyz-samples")
    paths = [*(samples / "extxyz").glob("*xyz"), *(samples / "con").glob("*.con*")]
    fill(folder / "data", {f"{path.parent.name}/{path.name}": path.read_bytes() for path in paths})
    with Server(folder / "data", folder / "store", "--no-scan") as server:
        server.ingest("extxyz", "con", dialect="none")  # ASE knows no dialects
        yield server


def trajectories(server, folder):
    found = server.items("/v1/trajectories", match=f"{folder}/*")
    assert found
    return found


def some_frames(server, trajectory):
    step = trajectory["frames"] // 8 + 1
    indexes = range(0, trajectory["frames"], step)
    return [server.json(f"{trajectory['url']}/frames/{index}") for index in indexes]


def test_every_sample_is_read_as_ase_reads_it(server, samples):
    for path in sorted((samples / "extxyz").glob("*xyz")):
        text, name = path.read_bytes(), f"extxyz/{path.stem}"
        if b"bool:L:1" not in text:
            assert_serves_as_ase_reads(server, name, text)
            continue
        # ASE takes every logical but "T" and "True" for false.
        assert server.read(f"/v1/trajectories/{name}/file") == text
        labels = server.json(f"/v1/trajectories/{name}")["labels"]
        for index, atoms in enumerate(ase_frames(text)):
            served = server.json(f"/v1/trajectories/{name}/frames/{index}")
            assert_atoms_equal(served, atoms, labels)
            assert served["metadata"] == atoms.info
            for column in atoms.arrays.keys() - {"bool"}:
                assert served[column] == atoms.arrays[column].tolist()
        rows = split_frames(text)[-1].splitlines()[2:]
        assert served["bool"] == [row.split()[4].lower().startswith(b"t") for row in rows]


def test_ase_reads_con_samples_as_extended_xyz(server):
    for trajectory in trajectories(server, "con"):
        for served in some_frames(server, trajectory):
            [atoms] = ase_frames(server.read(served["url"], format="extxyz"))
            assert_atoms_equal(served, atoms, OWN_LABELS)


@pytest.mark.parametrize(("folder", "target"), [("extxyz", "con"), ("con", "extxyz")])
def test_samples_read_back_from_the_other_format(server, folder, target):
    frames = [f for each in trajectories(server, folder) for f in some_frames(server, each)]
    text = b"".join(server.read(frame["url"], format=target) for frame in frames)
    assert server.upload(f"as-{target}", text)["frames"] == len(frames)
    for index, frame in enumerate(frames):
        assert_same_frame(server.json(f"/v1/trajectories/as-{target}/frames/{index}"), frame)
