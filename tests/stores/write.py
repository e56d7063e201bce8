"""Writes a small store of today's format, with the files that went into it, as an archive.

Run `python -m tests.stores.write` once for each new format. An archive is never written again,
since it stands for the stores that users have.
"""

import gzip
import tarfile
import tempfile
from pathlib import Path

import numpy as np

from tests.bench.training_sets import frames_of
from tests.support.con import con_text
from tests.support.gguf_files import random_blocks, write_gguf
from tests.support.imports import labelled, write_ase
from tests.support.ingest import fill, tiny_model
from tests.support.server import Server
from tests.support.torch_pickles import mapping, tensor, zip_file
from tests.support.xyz import molecules_text

TRAJECTORIES = {
    "two_groups.con": con_text(frames=66, atoms=12),
    "long_decimals.con": con_text(frames=2, atoms=30, decimals=17).replace(b"\n", b"\r\n"),
    "one_atom.con": b"\xef\xbb\xbf" + con_text(frames=1, atoms=1) + b"\n\n",
    "ragged.xyz": molecules_text(frames=12),
    "aligned.xyz": molecules_text(frames=12, seed=1, decimals=8),
}


def upload_new_kinds(server, folder):
    """What format 2 brought. Its names start with `new/`, and its files stay in `folder`."""
    sets = {"crystals": 12, "molecules": 20, "ragged": 200}  # the last makes packs
    files = {f"{kind}.xyz": "".join(frames_of(kind, n)).encode() for kind, n in sets.items()}
    # Of a stress that is not symmetric, ASE would keep only six numbers.
    files["crystals.xyz"] = files["crystals.xyz"].replace(b"stress=", b"virial=")
    fill(folder, files | {"view.pt": zip_file(mapping({"w": tensor((3, 2), (1, 3))}))})
    rng = np.random.default_rng(0)
    write_ase(folder / "imported.traj", [labelled(rng, [14, 8, 8]) for _ in range(3)])
    write_gguf(folder / "quantised.gguf", {"w": ("Q8_0", random_blocks("Q8_0", (2, 32)))})
    for path in sorted(folder.iterdir()):
        assert server.upload(f"new/{path.stem}", path.read_bytes())["state"] == "done"


def freeze_and_change(server, folder):
    """A dataset of two trajectories. One then gives its last frame a newline and grows, and the
    other is deleted."""
    start, gone = molecules_text(frames=3, seed=2)[:-1], molecules_text(frames=2, seed=3)
    grown = start + b"\n" + molecules_text(frames=2, seed=4)
    fill(folder, {"start.txt": start, "held.txt": gone, "run-grown.xyz": grown})
    server.upload("new/run-grown", start)
    server.upload("new/run-held", gone)
    body = {"where": "trajectory=new/run-*"}
    reply = server.request("PUT", "/v1/datasets/frozen", body)
    assert reply.status == 201, reply.body
    assert (
        server.upload("new/run-grown", grown[len(start) + 1 :], if_exists="append")["state"]
        == "done"
    )
    assert server.request("DELETE", "/v1/trajectories/new/run-held").status == 204


def fill_store(server):
    server.upload("uploaded", tiny_model())
    server.request("PUT", "/v1/caches/val", {"config": "v1"})
    server.request("PUT", "/v1/caches/val/7", b"sample" * 50)


def main():
    with tempfile.TemporaryDirectory(prefix="slabd-", dir="/var/tmp") as name:
        data, store = Path(name, "data"), Path(name, "store")
        fill(data, TRAJECTORIES | {"bad.con": b"junk\n" * 20, "m.safetensors": tiny_model()})
        with Server(data, store, "--shards", "2") as server:
            fill_store(server)
            upload_new_kinds(server, Path(name, "new"))
            freeze_and_change(server, Path(name, "new"))
        number = (store / "format").read_text().split()[3]
        spare = [store / "reserve", *store.rglob("*lock")]
        for path in spare:
            path.unlink()
        path = Path(__file__).with_name(f"format-{number}.tar.gz")
        with gzip.open(path, "xb") as out, tarfile.open(fileobj=out, mode="w") as archive:
            archive.add(name, arcname=".")


if __name__ == "__main__":
    main()
