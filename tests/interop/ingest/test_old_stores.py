"""A store of each released format still opens whole."""

import tarfile

import ase.io
import gguf
import numpy as np
import pytest
import xxhash

from tests.support.con import read_con
from tests.support.gguf_files import dequantised
from tests.support.imports import assert_equals_atoms, served_frames
from tests.support.ingest import by_path, names
from tests.support.server import ROOT
from tests.support.store import assert_verifies, rows_of
from tests.support.xyz import assert_serves_as_ase_reads, split_frames

ARCHIVES = sorted((ROOT / "tests/stores").glob("format-*.tar.gz"))


def oldest(listed):
    """Those that every format has."""
    return [name for name in listed if not name.startswith("new/")]


def test_there_is_a_store_of_every_format_up_to_todays(serve):
    newest = int((serve().store / "format").read_text().split()[3])
    assert {path.name for path in ARCHIVES} == {f"format-{n + 1}.tar.gz" for n in range(newest)}


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_an_old_store_gives_back_all_that_went_in(serve, tmp_path, archive):
    with tarfile.open(archive) as files:
        files.extractall(tmp_path / "old")
    sources = tmp_path / "old/data"
    server = serve("--no-scan", store="old/store")
    assert_verifies(server.store)

    texts = {p: p.read_bytes() for p in sources.glob("*.[cx]*") if p.name != "bad.con"}
    assert oldest(names(server)) == sorted(path.stem for path in texts)
    for path, text in texts.items():
        assert server.read(f"/v1/trajectories/{path.stem}/file") == text
        if path.suffix == ".xyz":
            assert_serves_as_ase_reads(server, path.stem, text)
        for frame in read_con(text) if path.suffix == ".con" else []:
            served = server.json(f"/v1/frames/{xxhash.xxh3_128_hexdigest(frame.text)}")
            assert served["positions"] == frame.positions
            assert served["forces"] == frame.sections["forces"]
    low = [frame.metadata["energy"] < -15 for frame in read_con(texts[sources / "two_groups.con"])]
    assert server.json("/v1/trajectories/two_groups/frames", where="energy<-15")["total"] == sum(
        low
    )

    assert oldest(names(server, "models")) == ["m", "uploaded"]
    assert server.items("/v1/models/m/tensors")[0]["shape"] == [6]
    weights = (sources / "m.safetensors").read_bytes()[-24:]
    assert server.read("/v1/models/uploaded/tensors/w") == weights
    assert server.read("/v1/caches/val/7") == b"sample" * 50
    assert by_path(server.json("/v1/jobs/1"))["bad.con"]["line"] == 3
    assert server.upload("again", texts[sources / "two_groups.con"])["groups_new"] == 0


@pytest.mark.parametrize("archive", ARCHIVES[1:], ids=lambda path: path.name)
def test_an_old_store_keeps_what_format_2_brought(serve, tmp_path, archive):
    with tarfile.open(archive) as files:
        files.extractall(tmp_path / "old")
    sources, store = tmp_path / "old/new", tmp_path / "old/store"
    assert any(rows_of(shard, "packs") for shard in store.glob("shard-*.mdb"))
    assert all(rows_of(store / "catalog.mdb", t) for t in ("growth", "frame_ends", "retired"))
    server = serve("--no-scan", store="old/store")

    for name in "crystals", "molecules", "ragged", "run-grown":
        text = (sources / f"{name}.xyz").read_bytes()
        frames = assert_serves_as_ase_reads(server, f"new/{name}", text)
        assert server.json(f"/v1/frames/{frames[-1]['hash']}")["numbers"] == frames[-1]["numbers"]
    imported = served_frames(server, "new/imported"), ase.io.read(sources / "imported.traj", ":")
    for served, atoms in zip(*imported, strict=True):
        assert_equals_atoms(served, atoms)

    server.get("/v1/trajectories/new/run-held").problem(404)
    texts = [(sources / name).read_bytes() for name in ("start.txt", "held.txt")]
    items = server.items("/v1/datasets/frozen/frames")
    served = [server.read(item["url"], format="extxyz") for item in items]
    assert served == [frame for text in texts for frame in split_frames(text)]

    view = np.arange(6, dtype="<f4").reshape(2, 3).T
    assert server.read("/v1/models/new/view/tensors/w") == view.tobytes()
    [blocks] = gguf.GGUFReader(sources / "quantised.gguf").tensors
    values = np.frombuffer(server.read("/v1/models/new/quantised/tensors/w", dtype="F32"), "<f4")
    np.testing.assert_array_equal(values, dequantised("Q8_0", blocks.data).ravel())
