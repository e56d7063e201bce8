"""Run with torch's Python: `-m tests.support.torch_files DATA EXPECTED`.

It saves checkpoints in DATA. For each, it writes what torch.load gives as safetensors in EXPECTED.
"""

import argparse
import collections
import json
import random
import sys
import warnings
import zipfile
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save

CLASSIC_DTYPES = "float64 float32 float16 bfloat16 int64 int32 int16 int8 uint8 complex64"
NEW_DTYPES = (
    "uint16 uint32 uint64 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz "
    "float8_e8m0fnu float4_e2m1fn_x2"
)


class Subclass(torch.Tensor):
    pass


def of_dtypes(names):
    """A whole tensor of each dtype, and a view that starts inside its storage."""
    whole = {
        name: torch.randint(0, 256, (5, 48), dtype=torch.uint8).view(getattr(torch, name))
        for name in names.split()
    }
    return {"whole": whole, "part": {name: tensor[1::2, 2:5] for name, tensor in whole.items()}}


def views():
    base, large = torch.randn(6, 7, 8), torch.randn(300, 401)
    named = {
        "base": base,
        "tied": base,
        "row": base[2],
        "scalar": base[1, 2, 3],
        "transposed": base[3].t(),
        "permuted": base.permute(1, 2, 0),
        "stepped": base[1::2, :, ::3],
        "diagonal": base[0].diagonal(),
        "expanded": base[0, 0].expand(3, 5, 8),
        "columns": base[0, :, :1].expand(7, 9),
        "windows": base.flatten().unfold(0, 5, 2),
        "channels_last": torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last),
        "empty": torch.zeros(0, 3),
        "empty_view": base[6:],
        "mask": (base > 0)[:, 1],
        "large.shard": large[:, 100:300],
        "large.transposed": large[1:].t()[::2],
        "large.expanded": large[0, :1].expand(70_000),
        "large.rows": large[0].expand(200, 401),
    }
    rng = random.Random(0)
    for number in range(30):
        shape = [rng.randint(1, 6) for _ in range(rng.randint(1, 4))]
        strides = [rng.choice([0, 1, 2, 7, 50, 401, 5000]) for _ in shape]
        named[f"random.{number}"] = large.as_strided(shape, strides, rng.randrange(1000))
    return named


def network():
    layers = [torch.nn.Linear(4, 3), torch.nn.BatchNorm1d(3), torch.nn.Linear(3, 2, bias=False)]
    return torch.nn.Sequential(*layers)


def training_state():
    model = network()
    optimizer = torch.optim.AdamW(model.parameters())
    scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [3, 5])
    model(torch.randn(5, 4)).sum().backward()
    optimizer.step()
    noted, noted_parameter = torch.randn(2), torch.nn.Parameter(torch.randn(2))
    noted.note = noted_parameter.note = "an attribute"
    return {
        "model": model.state_dict(),
        "optimizer": optimizer.state_dict(),
        "scheduler": scheduler.state_dict(),
        "parameters": list(model.parameters()),
        "wrapped": (noted, None, noted_parameter, torch.randn(3).as_subclass(Subclass)),
        "by_layer": collections.defaultdict(list, {-1: [torch.ones(1)], 2**40: [torch.ones(2)]}),
        "名前": torch.get_rng_state(),
        "args": argparse.Namespace(rate=1e-3, tags={"a", "b"}, frozen=frozenset([1]), big=2**80),
        "other": [np.random.get_state(), random.getstate(), b"\xff", bytearray(3), torch.float16],
        "vocabulary": {f"word{n}": n for n in range(20_000)},
    }


def partly_servable():
    plain = torch.randn(2, dtype=torch.complex64)
    return {
        "plain": plain,
        "left_out": {
            "complex128": torch.zeros(2, dtype=torch.complex128),
            "conjugate": plain.conj(),
            "negative": plain.clone().conj().imag,
            "sparse": torch.eye(2).to_sparse(),
            "meta": torch.empty(2, device="meta"),
            "quantised": torch.quantize_per_tensor(torch.ones(2), 0.1, 0, torch.qint8),
            "vast": torch.ones(1).expand(1 << 40),
            (1, 2): torch.ones(1),
        },
        "last": torch.ones(3),
    }


def flattened(value, name=None):
    if isinstance(value, torch.nn.Module):
        value = value.state_dict()
    if isinstance(value, torch.Tensor):
        yield name or "tensor", value.detach().as_subclass(torch.Tensor)
    elif isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if key != "left_out":
                yield from flattened(item, f"{name}.{key}" if name else str(key))


def dense(tensor):
    if tensor.element_size() == 1:  # torch cannot copy every narrow float
        return dense_copy(tensor.view(torch.uint8)).view(tensor.dtype)
    return dense_copy(tensor)


def dense_copy(tensor):
    return torch.empty(tensor.shape, dtype=tensor.dtype).copy_(tensor)


def rezip(source, target, change):
    """Unaligned and in reverse order. `change` takes a name and its bytes, and gives the bytes."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in reversed(old.namelist()):
            method = zipfile.ZIP_STORED if "/data/" in name else zipfile.ZIP_DEFLATED
            new.writestr(name, change(name, old.read(name)), method)


def to_big_endian(name, content):
    if "/data/" in name:
        return np.frombuffer(content, "<f4").astype(">f4").tobytes()
    return b"big" if name.endswith("/byteorder") else content


def save_sharded(folder, state):
    folder.mkdir()
    names, weight_map = list(state), {}
    for number in (1, 2):
        file = f"pytorch_model-{number:05}-of-00002.bin"
        shard = {name: state[name] for name in names[number - 1 :: 2]}
        torch.save(shard, folder / file, _use_new_zipfile_serialization=number == 1)
        weight_map |= dict.fromkeys(shard, file)
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": weight_map}))


def main(data, expected):
    def expect(name, *files):
        loaded = (torch.load(file, weights_only=False) for file in files or [data / name])
        tensors = {key: dense(tensor) for value in loaded for key, tensor in flattened(value)}
        (expected / name).parent.mkdir(parents=True, exist_ok=True)
        (expected / name).write_bytes(save(tensors))

    def keep(name, value, **options):
        (data / name).parent.mkdir(parents=True, exist_ok=True)
        torch.save(value, data / name, **options)
        expect(name)

    torch.manual_seed(0)
    cases = {
        "dtypes.pt": of_dtypes(CLASSIC_DTYPES),
        "views.pth": views(),
        "training.ckpt": training_state(),
        "module.pt": {"ema": network()},
        "bare.pt": torch.randn(2, 3),
        "partly.pt": partly_servable(),
        "no_tensors.pt": {"epoch": 3},
    }
    for name, value in cases.items():
        keep(f"zip/{name}", value)
        keep(f"legacy/{name}", value, _use_new_zipfile_serialization=False)
    keep("zip/new_dtypes.pt", of_dtypes(NEW_DTYPES))
    for protocol in (3, 4, 5):
        keep(f"zip/protocol{protocol}.pt", cases["training.ckpt"], pickle_protocol=protocol)
    legacy = {"pickle_protocol": 4, "_use_new_zipfile_serialization": False}
    keep("legacy/protocol4.pt", cases["training.ckpt"], **legacy)
    keep("net/pytorch_model.bin", network().state_dict())
    weight = torch.randn(6, 4).to(torch.float8_e4m3fn).t()
    keep("zip/scaled.pt", {"a.weight": weight[1:], "a.weight_scale": torch.rand(3, 2)[:, :1]})

    keep("zip/floats.pt", {"w": torch.randn(4, 5)[1:, ::2]})
    rezip(data / "zip/views.pth", data / "zip/rezipped.pt", lambda _, content: content)
    rezip(data / "zip/floats.pt", data / "zip/big_endian.pt", to_big_endian)
    expect("zip/rezipped.pt")
    expect("zip/big_endian.pt")
    save_sharded(data / "sharded", network().state_dict() | views())
    expect("sharded/pytorch_model.bin", *(data / "sharded").glob("*.bin"))

    torch.jit.trace(torch.nn.Linear(2, 2), torch.ones(2)).save(str(data / "script.pt"))
    torch.serialization.set_crc32_options(False)
    keep("zip/no_crc.pt", network().state_dict())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*map(Path, sys.argv[1:]))
