"""The client's checks that need torch. test_client_torch.py runs this in the Python that has it."""

import json
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.distributed as dist
from safetensors.torch import load_file
from torch.utils.data import DataLoader, DistributedSampler

import slabd


def bits(tensor):
    return tensor.dtype, tensor.shape, tensor.reshape(-1).view(torch.uint8).tolist()


def check_dtypes(server, data):
    ours = server.model("kinds").load(framework="torch")
    theirs = load_file(data / "kinds/model.safetensors")
    assert {name: bits(ours[name]) for name in ours} == {
        name: bits(theirs[name]) for name in theirs
    }


class WithExtraState(torch.nn.Linear):
    def get_extra_state(self):
        return {"steps": 1}


def check_modules(server, data):
    saved, model = load_file(data / "linear/model.safetensors"), server.model("linear")
    for dtype in torch.float32, torch.bfloat16:
        module = torch.nn.Linear(4, 6, dtype=dtype)
        places = [parameter.data_ptr() for parameter in module.parameters()]
        assert model.load_into(module) == []
        assert places == [parameter.data_ptr() for parameter in module.parameters()]
        assert all(torch.equal(p, saved[name].to(dtype)) for name, p in module.named_parameters())

    module = torch.nn.Linear(4, 3)
    module.weight.data = torch.zeros(4, 3).T  # a socket cannot fill this in place
    with pytest.raises(slabd.Error, match=r"\[3, 4\] in the module, but \[6, 4\]"):
        model.load_into(module)
    model.load_into(module, part=(1, 2), split={"*": 0})
    assert all(torch.equal(p, saved[name][3:]) for name, p in module.named_parameters())

    module = torch.nn.Sequential(torch.nn.Linear(4, 6), torch.nn.PReLU())
    rename = {"0.weight": "weight", "0.bias": "bias", "1.weight": "slope"}.get
    with pytest.raises(slabd.Error, match="slope"):
        model.load_into(module, rename=rename)
    assert model.load_into(module, rename=rename, strict=False) == ["slope"]
    with pytest.raises(slabd.Error, match="to_empty"):
        model.load_into(torch.nn.Linear(4, 6, device="meta"))
    with pytest.raises(slabd.Error, match="'weight' has no shape yet"):
        model.load_into(torch.nn.LazyLinear(6))

    twins = torch.nn.Sequential(torch.nn.Linear(4, 6), WithExtraState(4, 6))
    assert model.load_into(twins, rename=lambda name: name[2:]) == []
    assert all(torch.equal(p, saved[name[2:]]) for name, p in twins.named_parameters())

    module = torch.nn.Linear(4, 6)
    module.state_dict = lambda: {name: p.detach().clone() for name, p in module.named_parameters()}
    with pytest.raises(slabd.Error, match="a copy of 'weight'"):
        model.load_into(module)


def check_loaders(server):
    frames = server.dataset("start")
    expected = frames.batch(range(len(frames)))  # the workers must not share this connection
    for method in "fork", "spawn":
        loader = DataLoader(
            frames, 7, num_workers=1, multiprocessing_context=method, collate_fn=slabd.collate
        )
        batches = list(loader)
        for name in "positions", "energy", "cell":
            assert np.array_equal(torch.cat([batch[name] for batch in batches]), expected[name])
        assert np.array_equal(batches[0]["ptr"], expected["ptr"][:8])
    alike = server.frames(where="natoms=2")
    assert next(iter(DataLoader(alike, 3)))["positions"].shape == (3, 2, 3)


def train(rank, url, folder):
    """Two epochs, one with each sampler. It writes the frames of each step."""
    dist.init_process_group("gloo", f"file://{folder}/rendezvous", rank=rank, world_size=2)
    shared = [slabd.connect(url).frames(dtype="F32") if rank == 0 else None]
    dist.broadcast_object_list(shared)
    (frames,) = shared
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(3, 1))
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    ways = [
        {"batch_sampler": slabd.AtomBudgetSampler(frames, 25, rank, 2)},
        {"sampler": DistributedSampler(frames), "batch_size": 8},
    ]
    epochs = []
    for way in ways:
        epochs.append([])
        for batch in DataLoader(frames, num_workers=2, collate_fn=slabd.collate, **way):
            optimizer.zero_grad()
            (model(batch["positions"]).sum() - batch["energy"].sum()).square().sqrt().backward()
            optimizer.step()
            epochs[-1].append(batch["frame"].tolist())
    result = {"frames": len(frames), "epochs": epochs, "weights": model.module.weight.tolist()}
    (folder / f"rank{rank}.json").write_text(json.dumps(result))
    dist.destroy_process_group()


def check_training(server, folder):
    ranks = torch.multiprocessing.start_processes(
        train, (server.url, folder), 2, join=False, start_method="fork"
    )
    has_ended, atoms = threading.Event(), server.dataset("start").atoms(0)

    def append():
        while not has_ended.is_set():
            server.upload("run", atoms, append=True)

    appender = threading.Thread(target=append)
    appender.start()
    try:
        while not ranks.join():
            pass
    finally:
        has_ended.set()
        appender.join()
    first, second = (json.loads((folder / f"rank{rank}.json").read_text()) for rank in (0, 1))
    assert first["weights"] == second["weights"]
    for ours, theirs in zip(first["epochs"], second["epochs"], strict=True):
        assert len(ours) == len(theirs)
        assert {frame for step in ours + theirs for frame in step} == set(range(first["frames"]))
    assert len(server.frames()) > first["frames"]


def check_real_model(server, name, folder):
    from transformers import AutoConfig, AutoModelForCausalLM

    model, tokens = server.model(name), torch.tensor([[464, 3290, 318, 257]])
    theirs = AutoModelForCausalLM.from_pretrained(folder).eval()
    ours = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(folder)).eval()
    assert not torch.equal(ours(tokens).logits, theirs(tokens).logits)
    model.load_into(ours)
    assert torch.equal(ours(tokens).logits, theirs(tokens).logits)

    saved, axes = load_file(folder / "model.safetensors"), {"c_fc": 1, "c_proj": 0}
    split = {f"*.mlp.{layer}.weight": axis for layer, axis in axes.items()}
    shares = [
        model.load("*.mlp.*", part=(rank, 4), split=split, framework="torch") for rank in range(4)
    ]
    assert sorted(shares[0]) == sorted(name for name in saved if ".mlp." in name)
    for name, whole in shares[0].items():
        if name.endswith("weight"):
            whole = torch.cat([share[name] for share in shares], axes[name.split(".")[-2]])
        assert torch.equal(whole, saved[name])


if __name__ == "__main__":
    server, data = slabd.connect(sys.argv[1]), Path(sys.argv[2])
    if len(sys.argv) > 3:
        check_real_model(server, sys.argv[3], data)
    else:
        check_training(server, data.parent)  # first, since it forks
        check_dtypes(server, data)
        check_modules(server, data)
        check_loaders(server)
