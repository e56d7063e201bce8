"""Writes a small store of today's format, with the files that went into it, as an archive.

Run `python -m tests.stores.write` once for each new format. An archive is never written again,
since it stands for the stores that users have.
"""

import gzip
import tarfile
import tempfile
from pathlib import Path

from tests.support.con import con_text
from tests.support.ingest import fill, tiny_model
from tests.support.server import Server
from tests.support.xyz import molecules_text

TRAJECTORIES = {
    "two_groups.con": con_text(frames=66, atoms=12),
    "long_decimals.con": con_text(frames=2, atoms=30, decimals=17).replace(b"\n", b"\r\n"),
    "one_atom.con": b"\xef\xbb\xbf" + con_text(frames=1, atoms=1) + b"\n\n",
    "ragged.xyz": molecules_text(frames=12),
    "aligned.xyz": molecules_text(frames=12, seed=1, decimals=8),
}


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
        number = (store / "format").read_text().split()[3]
        spare = [store / "reserve", *store.rglob("*lock")]
        for path in spare:
            path.unlink()
        path = Path(__file__).with_name(f"format-{number}.tar.gz")
        with gzip.open(path, "xb") as out, tarfile.open(fileobj=out, mode="w") as archive:
            archive.add(name, arcname=".")


if __name__ == "__main__":
    main()
