"""The Python client with real torch and a real model, and installed as a user would install it."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download

import slabd
from tests.interop.client.test_client_frames import IMAGES
from tests.support.models import Tensor, write_model
from tests.support.server import ROOT, is_sanitized

pytestmark = pytest.mark.skipif(is_sanitized(), reason="these are slow, and test only the client")

SCRIPT = Path(__file__).with_name("with_torch.py")
ENVIRONMENT = {"PYTHONPATH": str(ROOT / "clients/python"), "GLOO_SOCKET_IFNAME": "lo"}
DTYPES = "BOOL", "U8", "I64", "F16", "BF16", "F32", "C64", "F8_E4M3", "F8_E5M2"


def test_modules_loaders_and_training_on_two_ranks(torch_python, serve, data):
    kinds = {name: Tensor.random(name, (2, 3)) for name in DTYPES}
    write_model(data / "kinds", kinds | {"scalar": Tensor.random("BF16", ())})
    values = IMAGES[8].positions.astype("f4").ravel()
    linear = {"weight": Tensor.of(values[:24].reshape(6, 4)), "bias": Tensor.of(values[-6:])}
    write_model(data / "linear", linear)
    client = slabd.connect(serve().url)
    client.upload("run", IMAGES)
    client.freeze("start")
    torch_python.run(SCRIPT, client.url, data, env=ENVIRONMENT)


def test_a_real_model_gives_the_logits_of_one_from_disk(torch_python, serve):
    try:
        files = ["config.json", "model.safetensors"]
        folder = Path(snapshot_download("distilbert/distilgpt2", allow_patterns=files))
    except Exception as error:
        pytest.skip(f"distilgpt2 cannot be downloaded: {error}")
    server = serve("--follow-symlinks", data=folder)
    (model,) = server.items("/v1/models")
    torch_python.run(SCRIPT, server.url, folder, model["name"], env=ENVIRONMENT)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_client_does_both_jobs(serve, data, tmp_path, source):
    checkout, site = tmp_path / "checkout", tmp_path / "site"
    shutil.copytree(ROOT / "clients", checkout / "clients")
    for name in "pyproject.toml", "LICENSE":
        shutil.copy(ROOT / name, checkout)
    pip, offline = [sys.executable, "-m", "pip", "-q"], ["--no-deps", "--no-build-isolation"]
    if source == "wheel":
        subprocess.run([*pip, "wheel", *offline, "-w", tmp_path, checkout], check=True)
        (package,) = tmp_path.glob("slabd-*-py3-none-any.whl")
        assert "slabd/py.typed" in zipfile.ZipFile(package).namelist()
    else:
        script = "git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm a"
        subprocess.run(script, shell=True, cwd=checkout, check=True)
        package = f"git+file://{checkout}"
    subprocess.run([*pip, "install", *offline, "--no-index", "--target", site, package], check=True)

    write_model(data / "net", {"w": Tensor("U8", (3,), b"abc")})
    (data / "run.xyz").write_text("1\nenergy=-2.5\nH 0 0 0\n")
    script = """if True:
        import sys, slabd
        server = slabd.connect()
        weights, frame = server.model("net").load(), server.frames()[0]
        print(slabd.__file__, weights["w"].tobytes(), frame["energy"])
        assert not {"torch", "ase", "safetensors"} & set(sys.modules)"""
    settings = os.environ | {"PYTHONPATH": str(site), "SLABD_URL": serve().url}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=settings)
    assert printed.decode().split() == [str(site / "slabd/__init__.py"), "b'abc'", "-2.5"]
