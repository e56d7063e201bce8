"""The data that `slabd demo` writes."""

import json
import subprocess

import numpy as np
from ase import Atoms
from ase.calculators.lj import LennardJones
from safetensors.numpy import load_file

from tests.support.frames import assert_serves
from tests.support.ingest import files_in
from tests.support.server import BIN, clean_environment


def demo(folder):
    command = [BIN / "slabd", "demo", folder]
    return subprocess.run(command, capture_output=True, text=True, env=clean_environment())


def test_demo_is_served_and_its_labels_are_its_potentials(data, serve):
    assert demo(data).returncode == 0
    server, model = serve(), data / "tiny-bert"
    shards = json.loads((model / "model.safetensors.index.json").read_text())["weight_map"]
    assert len(set(shards.values())) > 1 and "embeddings.word_embeddings.weight" in shards
    for name, shard in shards.items():
        expected = load_file(model / shard)[name].tobytes()
        assert server.read(f"/v1/models/tiny-bert/tensors/{name}") == expected
    for name in "runs/md", "runs/neb", "runs/relax":
        assert_serves(server, name, (data / f"{name}.con").read_bytes())
        frame = server.json(f"/v1/trajectories/{name}/frames/-2")
        atoms = Atoms(frame["numbers"], frame["positions"], cell=frame["cell"], pbc=frame["pbc"])
        atoms.calc = LennardJones(epsilon=0.409, sigma=2.338, rc=4.8)
        np.testing.assert_allclose(frame["energy"], atoms.get_potential_energy(), atol=1e-3)
        np.testing.assert_allclose(frame["forces"], atoms.get_forces(), atol=1e-3)


def test_demo_is_the_same_each_time(tmp_path):
    for folder in "a", "b/new", "a":
        assert demo(tmp_path / folder).returncode == 0
    assert files_in(tmp_path / "a") == files_in(tmp_path / "b/new") != {}


def test_demo_writes_nothing_if_it_would_overwrite_a_file(data):
    (data / "runs").mkdir()
    (data / "runs/neb.con").write_text("a week of computing")
    before, result = files_in(data), demo(data)
    assert result.returncode == 1 and "runs/neb.con" in result.stderr
    assert files_in(data) == before
