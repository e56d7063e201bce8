"""Follows each tutorial, and checks the files and arrays that its reader ends up with."""

import re

import ase.io
import numpy as np
import pytest
from safetensors.numpy import load_file

from tests.support.pages import Reader, blocks_of, write_demo


@pytest.fixture
def follow(data, serve, tmp_path):
    def run(page):
        start, *blocks = blocks_of(f"docs/tutorials/{page}")
        assert start == ("sh", "./run serve\n")  # test_readme.py runs that
        write_demo(data)
        server = serve()
        reader = Reader(f"127.0.0.1:{server.port}", tmp_path)
        reader.follow(blocks)
        # It leaves the demo as it was, so that it can be followed again.
        assert [item["name"] for item in server.items("/v1/models")] == ["tiny-bert"]
        assert len(server.items("/v1/trajectories")) == len(list(data.glob("runs/*.con")))
        return reader.variables

    return run


def test_the_tutorial_on_model_weights(follow, data, tmp_path):
    made = follow("models.md")
    shards = [load_file(path) for path in (data / "tiny-bert").glob("*.safetensors")]
    model = {name: array for shard in shards for name, array in shard.items()}

    assert np.array_equal(made["piece"], model["embeddings.word_embeddings.weight"][10:20, :8])
    up = model["encoder.layer.0.intermediate.dense.weight"]
    down = model["encoder.layer.0.output.dense.weight"]
    assert np.array_equal(made["share"]["up"], np.vsplit(up, 4)[1].astype("f2"))
    assert np.array_equal(made["share"]["down"], np.hsplit(down, 4)[1].astype("f2"))
    assert np.array_equal(made["rows"], model["pooler.dense.weight"][10:20, :8])
    name = "encoder.layer.0.output.dense.weight"
    assert np.array_equal(made["quarter"][name], np.hsplit(down, 4)[1])
    for path in (data / "tiny-bert").iterdir():
        assert (tmp_path / "copy" / path.name).read_bytes() == path.read_bytes()


def energies_in(text):
    return [float(number) for number in re.findall(r'"energy":([^,]+),', text)]


def test_the_tutorial_on_simulation_frames(follow, data, tmp_path):
    made = follow("frames.md")
    band = (data / "runs/neb.con").read_text()
    energies = sorted(e for path in data.glob("runs/*.con") for e in energies_in(path.read_text()))

    title = band.splitlines(keepends=True)[0]
    assert (tmp_path / "saddle.con").read_text() == title + band.split(title)[1:][4]
    assert ase.io.read(tmp_path / "saddle.xyz").get_potential_energy() == max(energies_in(band))
    hottest = ase.io.read(tmp_path / "hottest.xyz", ":")
    assert [atoms.get_potential_energy() for atoms in hottest] == energies[::-1][:10]
    epoch = map(made["frames"].batch, made["sampler"])
    assert sorted(e for batch in epoch for e in batch["energy"]) == energies
