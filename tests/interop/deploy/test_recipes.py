"""Runs the code of docs/guides/recipes.md as written, on a free port, and checks its results."""

import numpy as np
import pytest
from safetensors.numpy import load_file

from tests.support.pages import Reader, blocks_of, write_demo
from tests.support.selections import cast


def test_the_recipes_work_on_the_demo(data, serve, tmp_path):
    write_demo(data)
    shards = [load_file(path) for path in (data / "tiny-bert").glob("*.safetensors")]
    model = {name: array for shard in shards for name, array in shard.items()}
    reader = Reader(f"127.0.0.1:{serve().port}", tmp_path)
    reader.follow(blocks_of("docs/guides/recipes.md"))
    made = reader.variables

    assert (len(made["stats"]), made["broken"]) == (len(model), [])
    assert made["dead"] == sorted(name for name, array in model.items() if not array.any())

    mlp, layer = load_file(tmp_path / "mlp.safetensors"), "encoder.layer.0"
    up, down = (model[f"{layer}.{name}.dense.weight"] for name in ("intermediate", "output"))
    assert np.array_equal(mlp["layer.0.up.weight"], np.vsplit(up, 4)[1].astype("f2"))
    assert np.array_equal(mlp[f"{layer}.output.dense.weight"], np.hsplit(down, 4)[1].astype("f2"))
    key = f"{layer}.attention.self.key.weight"
    assert np.array_equal(made["weights"][key], np.vsplit(model[key], 4)[1])

    table = model[made["TABLE"]]
    assert np.array_equal(np.load(tmp_path / "vectors.npy"), table[[101, 7, 7, 102]])
    assert np.array_equal(made["vectors"], table[[101, 7, 7, 102]])
    assert np.array_equal(made["embedded"], table[made["tokens"]])

    gaps = {
        name: abs(array - cast(array, "BF16").astype("f8")).max() for name, array in model.items()
    }
    found = {item["name"]: item["max_abs"] for item in made["changed"]}
    assert found and found == pytest.approx({name: gap for name, gap in gaps.items() if gap})
