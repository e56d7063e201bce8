"""A model from the Hugging Face Hub, against what the safetensors package reads."""

import random
import shutil

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
from safetensors.numpy import load, load_file, save_file

from tests.support.models import Tensor, random_index, tensor_of, tensor_url, write
from tests.support.server import Server

REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
SHARDS = 3


@pytest.fixture(scope="module")
def download():
    try:
        return hf_hub_download(REPOSITORY, "model.safetensors")
    except (HfHubHTTPError, LocalEntryNotFoundError) as error:
        pytest.skip(f"cannot download {REPOSITORY}: {error}")


@pytest.fixture(scope="module")
def weights(download):
    return load_file(download)


@pytest.fixture(scope="module")
def server(download, weights, tmp_path_factory):
    root = tmp_path_factory.mktemp("real")
    files = {
        name: f"model-{i % SHARDS + 1:05}-of-{SHARDS:05}.safetensors"
        for i, name in enumerate(weights)
    }
    write(root / "data/sharded/model.safetensors.index.json", {"weight_map": files})
    for file in set(files.values()):
        held = {name: weights[name] for name in weights if files[name] == file}
        save_file(held, root / "data/sharded" / file)
    (root / "data/single").mkdir()
    shutil.copyfile(download, root / "data/single/model.safetensors")
    with Server(root / "data", root / "store") as server:
        yield server


@pytest.mark.parametrize("model", ["single", "sharded"])
def test_every_tensor_equals_the_packages(server, weights, model):
    items = server.items(f"/v1/models/{model}/tensors", limit=25)
    assert [item["name"] for item in items] == sorted(weights)
    for item in items:
        expected = Tensor.of(weights[item["name"]])
        assert tensor_of(server.get(item["url"])) == expected, item["name"]
        file = load(server.read(item["url"], format="safetensors"))
        assert Tensor.of(file[item["name"]]) == expected, item["name"]


@pytest.mark.parametrize("model", ["single", "sharded"])
def test_random_slices_equal_the_packages(server, weights, model):
    rng = random.Random(model)
    for name, array in weights.items():
        for _ in range(8):
            index, text = random_index(rng, array.shape)
            found = tensor_of(server.get(tensor_url(model, name), slice=text))
            assert found == Tensor.of(np.asarray(array[index])), (name, text)
