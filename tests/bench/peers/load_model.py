"""Times four ways to load the model `weights`, each in a forked process, as JSON."""

import json
import multiprocessing
import re
import sys
import tempfile
import time
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from safetensors.torch import load_file

import slabd

URL, DATA, SCRATCH, REPEATS = sys.argv[1:]
FILE = "weights.safetensors"


def whole(_):
    return slabd.connect(URL).model("weights").load(framework="torch")


def local(_):
    """load_file only maps the file, so the copy is what reads it."""
    return {name: tensor.clone() for name, tensor in load_file(Path(DATA, FILE)).items()}


def share(_):
    return slabd.connect(URL).model("weights").load(part=(1, 4), split={"*": 0}, framework="torch")


def hub(cache):
    path = hf_hub_download("weights", FILE, endpoint=f"{URL}/hub", cache_dir=cache, token=False)
    with safe_open(path, "pt") as file:
        slices = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118
        quarter = next(iter(slices.values())).get_shape()[0] // 4
        return {name: piece[quarter : 2 * quarter].clone() for name, piece in slices.items()}


def mebibytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def run(way):
    with tempfile.TemporaryDirectory(dir=SCRATCH) as cache:
        before, started = mebibytes("VmRSS"), time.perf_counter()
        tensors = way(cache)
        seconds, growth = time.perf_counter() - started, mebibytes("VmHWM") - before
    total = sum(int(tensor.view(torch.int32).sum()) for tensor in tensors.values())
    return {"seconds": seconds, "mebibytes": growth, "sum": total}


if __name__ == "__main__":
    runs = {way: [] for way in (whole, local, share, hub)}
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        for _ in range(int(REPEATS)):
            for way in runs:
                runs[way].append(pool.apply(run, (way,)))
    print(json.dumps({way.__name__: results for way, results in runs.items()}))
