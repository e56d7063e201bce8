"""Runs the code of docs/guides/recipes.md as written, on a free port, and checks its results."""

import re
import subprocess

import numpy as np
import pytest
from safetensors.numpy import load_file

from tests.support.selections import cast
from tests.support.server import BIN, ROOT, clean_environment

PAGE = ROOT / "docs/guides/recipes.md"
BLOCKS = re.findall(r"```(\w*)\n(.*?)```", PAGE.read_text(), re.DOTALL)
STRICT = 'set -e; curl() { command curl -sS --fail-with-body "$@"; }\n'


def code(language, server):
    text = "".join(block for kind, block in BLOCKS if kind == language)
    return text.replace("localhost:8420", f"127.0.0.1:{server.port}")


def test_the_recipes_work_on_the_demo(data, serve, tmp_path):
    assert {kind for kind, _ in BLOCKS} == {"sh", "python"}
    subprocess.run([BIN / "slabd", "demo", data], check=True, env=clean_environment())
    shards = [load_file(path) for path in (data / "tiny-bert").glob("*.safetensors")]
    model = {name: array for shard in shards for name, array in shard.items()}
    server, made = serve(), {}
    subprocess.run(["bash", "-c", STRICT + code("sh", server)], cwd=tmp_path, check=True)
    exec(code("python", server), made)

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
