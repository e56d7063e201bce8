"""transformers loads sharded models through the mirror, with a new Hub client and with 0.20."""

import json

import numpy as np
import pytest
from safetensors.numpy import save

from tests.support.hub import add_snapshot, client_environment, git_id, old_client_folder
from tests.support.ingest import fill

OLD, NEW = git_id(b"an older commit"), git_id(b"a newer commit")
SIZES = {"vocab_size": 7, "n_positions": 4, "n_embd": 2, "n_layer": 0, "n_head": 1}
CONFIG = {"model_type": "gpt2", "architectures": ["GPT2Model"], **SIZES}
SHAPES = {"wte.weight": (7, 2), "wpe.weight": (4, 2), "ln_f.weight": (2,), "ln_f.bias": (2,)}

LOAD = """
import json, os, pathlib, sys
import huggingface_hub, transformers

def load(name, revision="main"):
    model = transformers.GPT2Model.from_pretrained(name, revision=revision)
    return {name: tensor.tolist() for name, tensor in model.state_dict().items()}

data, commit = pathlib.Path(sys.argv[1]), sys.argv[2]
found = {name: load(name) for name in ("org/known", "org/unknown", "org/plain")}
found["pinned"] = load("org/known", commit)
found["task"] = transformers.pipelines.get_task("org/known")
os.utime(data / "org/plain/wte.weight.safetensors", (0, 0))
try:
    load("org/plain")
except OSError as error:
    found["being written"] = str(error.__cause__)
print(json.dumps(found | {"client": huggingface_hub.__version__}))
"""


def checkpoint(seed):
    """The weights as lists, and the files of a model with a shard for each tensor."""
    random = np.random.default_rng(seed)
    arrays = {name: random.random(shape, np.float32) for name, shape in SHAPES.items()}
    shards = {name: f"{name}.safetensors" for name in arrays}
    files = {shards[name]: save({name: arrays[name]}, {"format": "pt"}) for name in arrays}
    index = {"metadata": {}, "weight_map": shards}
    files["model.safetensors.index.json"] = json.dumps(index).encode()
    files["config.json"] = json.dumps(CONFIG).encode()
    files["README.md"] = b"---\npipeline_tag: feature-extraction\nlibrary_name: transformers\n---\n"
    return {name: array.tolist() for name, array in arrays.items()}, files


@pytest.mark.parametrize("is_old", [False, True], ids=["new", "0.20"])
def test_from_pretrained_gets_the_weights_that_it_asks_for(serve, data, torch_python, is_old):
    env = {"PYTHONPATH": str(old_client_folder())} if is_old else {}
    (old, old_files), (new, files) = checkpoint(1), checkpoint(2)
    add_snapshot(data, "org/known", OLD, old_files)
    add_snapshot(data, "org/known", NEW, files, refs=["main"], tree=files | {"a.onnx": b"lacked"})
    add_snapshot(data, "org/unknown", NEW, files, refs=["main"], shared=True)
    fill(data / "org/plain", files)
    env |= client_environment(serve(), data.with_name("home"))
    found = json.loads(torch_python.run("-c", LOAD, data, OLD, env=env))
    assert found.pop("client").startswith("0.20.") == is_old
    assert "being written" in found.pop("being written")
    loaded = dict.fromkeys(["org/known", "org/unknown", "org/plain"], new)
    assert found == loaded | {"pinned": old, "task": "feature-extraction"}
