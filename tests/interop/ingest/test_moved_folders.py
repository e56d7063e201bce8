"""A data folder that is copied, moved, linked elsewhere or away for a while keeps its entries."""

import gzip
import shutil
import subprocess
import tarfile

import pytest

from tests.support.con import con_text
from tests.support.ingest import by_path, fill, names, worker_job
from tests.support.models import (
    Tensor,
    safetensors_bytes,
    tensor_of,
    tensor_url,
    write_model,
    write_sharded,
)
from tests.support.server import ROOT, Server
from tests.support.slow_disk import slow_disk
from tests.support.store import assert_verifies
from tests.support.xyz import molecules_text

OLD, NEW = Tensor.random("F32", (4,), 1), Tensor.random("F32", (4,), 2)
TEXT, OTHER = molecules_text(seed=1), molecules_text(seed=2)


def copy(flags, source, target):
    subprocess.run(["cp", flags, source, target], check=True)
    return target


def copy_and_remove(source, target):
    copy("-r", source, target)
    shutil.rmtree(source)


MOVES = {
    "cp -a": lambda source, target: copy("-a", source, target),
    "cp -r": lambda source, target: copy("-r", source, target),
    "mv": lambda source, target: source.rename(target),
    "cp -r and rm": copy_and_remove,
}


def weights(server, model="net"):
    return tensor_of(server.get(tensor_url(model, "w")))


def texts(server):
    return {name: server.read(f"/v1/trajectories/{name}/file") for name in names(server)}


def delete(server, *paths):
    for path in paths:
        assert server.request("DELETE", f"/v1/{path}").status == 204


@pytest.mark.parametrize("move", MOVES)
def test_a_copy_has_the_same_entries_and_its_own_weights(serve, data, tmp_path, move):
    fill(data, {"t.xyz": TEXT, "z.con.gz": gzip.compress(con_text()), "deleted.xyz": OTHER})
    fill(data, {"growing.xyz": TEXT, "cut.xyz": TEXT + OTHER[:30]})
    write_model(data / "net", {"w": OLD})
    write_sharded(data / "big", {"a.safetensors": {"w": OLD}, "b.safetensors": {"v": OLD}})
    with serve() as server:
        server.ingest("t.xyz", energy_unit="kcal/mol")
        delete(server, "trajectories/deleted")
        before = server.json("/v1/trajectories/t"), server.items("/v1/frames")
    new = tmp_path / "new"
    MOVES[move](data, new)
    fill(new, {"growing.xyz": TEXT + OTHER})
    write_model(new / "net", {"w": NEW})
    write_sharded(new / "big", {"a.safetensors": {"w": NEW}, "b.safetensors": {"v": NEW}})

    with serve(data=new) as server:
        expected = {"cut": TEXT, "growing": TEXT + OTHER, "t": TEXT, "z": con_text()}
        assert texts(server) == expected
        assert server.json("/v1/trajectories/t") == before[0]
        assert [frame for frame in server.items("/v1/frames") if frame["trajectory"] == "t"] == [
            frame for frame in before[1] if frame["trajectory"] == "t"
        ]
        assert names(server, "models") == ["big", "net"]
        assert weights(server) == weights(server, "big") == NEW
        jobs = server.json("/v1/jobs")["total"]
    server = serve(data=new)
    assert server.json("/v1/jobs")["total"] == jobs and texts(server) == expected
    assert_verifies(server.store)


@pytest.mark.parametrize("given", ["link", "name"])
def test_a_folder_that_is_given_alike_replaces_the_old_one(serve, tmp_path, given):
    def start(version):
        (tmp_path / "current").unlink(missing_ok=True)
        (tmp_path / "current").symlink_to(version)
        return serve(data=tmp_path / "current" if given == "link" else f"x={tmp_path / version}")

    x = "x/" if given == "name" else ""
    one, two = tmp_path / "one", tmp_path / "two"
    fill(one, {"t.xyz": TEXT, "left.xyz": TEXT, "spoilt.xyz": TEXT})
    fill(two, {"t.xyz": OTHER, "spoilt.xyz": b"junk\n" * 9, "broken/model.safetensors": b"junk"})
    for name in ("net", "left", "broken", "resharded"):
        write_model(one / name, {"w": OLD})
    write_model(two / "net", {"w": NEW})
    write_sharded(two / "resharded", {"a.safetensors": {"w": NEW}})
    start("one").stop()

    with start("two") as server:
        assert texts(server) == {f"{x}left": TEXT, f"{x}spoilt": TEXT, f"{x}t": OTHER}
        assert server.json(f"/v1/trajectories/{x}left")["missing"]
        assert names(server, "models") == [f"{x}net", f"{x}resharded"]
        assert weights(server, f"{x}net") == weights(server, f"{x}resharded") == NEW
        fill(two, {"left.xyz": OTHER, "spoilt.xyz": OTHER})
        server.ingest(two)
        assert texts(server) == {f"{x}{name}": OTHER for name in ("left", "spoilt", "t")}

    server = start("one")
    assert texts(server) == {f"{x}{name}": TEXT for name in ("left", "spoilt", "t")}
    assert [weights(server, name) for name in names(server, "models")] == [OLD] * 4


def test_an_unrelated_folder_takes_no_frames_and_no_other_folders_name(serve, data, tmp_path):
    other = tmp_path / "other"
    same_size = TEXT.replace(b"set0", b"set9")
    fill(data, {"t.xyz": TEXT + OTHER, "deleted.xyz": TEXT})
    fill(other, {"t.xyz": TEXT})
    write_model(data, {"w": OLD})
    with serve() as server:
        delete(server, "trajectories/deleted")
    fill(other, {"deleted.xyz": same_size})
    write_model(other, {"w": NEW})
    server = serve(data=other)
    assert texts(server) == {"deleted": same_size, "t": TEXT + OTHER, "t.xyz": TEXT}
    assert (weights(server, "data"), weights(server, "other")) == (OLD, NEW)


def test_the_worker_moves_only_what_is_the_same(serve, data, tmp_path):
    fill(data, {"t.xyz": TEXT})
    for name in ("net", "tuned"):
        write_model(data / name, {"w": OLD})
    worker_job(tmp_path / "store", data)
    new = copy("-r", data, tmp_path / "new")
    write_model(new / "tuned", {"w": NEW})
    job = worker_job(tmp_path / "store", new)
    assert [file["name"] for file in job["files"]] == ["tuned/model.safetensors", "net", "t"]
    (data / "net/model.safetensors").unlink()
    server = serve("--no-scan")
    assert weights(server) == weights(server, "tuned") == OLD


@pytest.mark.parametrize("move", ["cp -a", "cp -r", "mv"])
def test_a_deleted_model_stays_deleted_in_a_copy(serve, data, tmp_path, move):
    write_model(data / "net", {"w": OLD})
    for name in ("big", "changed"):
        write_sharded(data / name, {"a.safetensors": {"w": OLD}})
    with serve() as server:
        delete(server, "models/net", "models/big", "models/changed")
    MOVES[move](data, tmp_path / "new")
    fill(tmp_path / "new", {"changed/a.safetensors": safetensors_bytes({"w": NEW})})
    assert names(serve(data=tmp_path / "new"), "models") == ["changed"]


def test_a_folder_that_is_empty_for_a_while_brings_nothing_back(serve, data, tmp_path):
    fill(data / "d", {f"{name}.xyz": TEXT for name in ("kept", "deleted", "restored", "changed")})
    write_model(data / "d/kept", {"w": OLD})
    write_model(data / "d/net", {"w": OLD})
    write_sharded(data / "d/big", {"a.safetensors": {"w": OLD}})
    with serve() as server:
        delete(server, "models/d/net", "models/d/big")
        delete(server, *(f"trajectories/d/{name}" for name in ("deleted", "restored", "changed")))
    (data / "d").rename(tmp_path / "away")
    for _ in range(2):
        with serve() as server:
            assert server.json("/v1/trajectories/d/kept")["missing"]
    (tmp_path / "away").rename(data / "d")
    fill(data / "d", {"restored.xyz": TEXT, "changed.xyz": OTHER})
    (data / "d/big/a.safetensors").chmod(0o600)

    server = serve()
    assert texts(server) == {"d/changed": OTHER, "d/kept": TEXT}
    assert names(server, "models") == ["d/kept"]
    assert not server.json("/v1/trajectories/d/kept")["missing"]
    assert "was deleted" in by_path(server.json("/v1/jobs/2"))["d/restored.xyz"]["warnings"][0]
    assert server.ingest("d")["counts"]["ingested"] == 4


def test_raw_regions_do_not_serve_the_folder_that_was_left(serve, data, tmp_path):
    regions = {"tensors": [{"name": "w", "path": "w.bin", "dtype": "F32", "shape": [4]}]}
    fill(tmp_path, {"data/w.bin": OLD.data, "new/w.bin": NEW.data})
    with serve() as server:
        assert server.request("PUT", "/v1/models/net", regions).status == 201
    with serve(data=tmp_path / "new") as server:
        assert "has moved" in server.get(tensor_url("net", "w")).problem(409)
    with serve() as server:
        assert weights(server) == OLD
    server = serve(data=tmp_path / "new")
    assert server.request("PUT", "/v1/models/net", regions).status == 201
    assert weights(server) == NEW


def test_a_folder_may_move_before_a_store_of_format_1_is_first_opened(serve, tmp_path):
    with tarfile.open(ROOT / "tests/stores/format-1.tar.gz") as files:
        files.extractall(tmp_path / "old")
    with serve("--no-scan", store="old/store") as server:
        before = server.items("/v1/trajectories"), server.items("/v1/frames")
    shutil.rmtree(tmp_path / "old/store")
    with tarfile.open(ROOT / "tests/stores/format-1.tar.gz") as files:
        files.extractall(tmp_path / "old")
    fill(tmp_path / "old/data", {"m.safetensors": safetensors_bytes({"w": NEW})})
    server = serve(data=tmp_path / "old/data", store="old/store")
    assert (server.items("/v1/trajectories"), server.items("/v1/frames")) == before
    assert names(server, "models") == ["m", "uploaded"] and weights(server, "m") == NEW


def test_a_new_inode_number_alone_is_no_change(data, tmp_path):
    fill(data, {"t.xyz": TEXT, "deleted.xyz": TEXT})
    write_model(data / "net", {"w": OLD})
    write_sharded(data / "big", {"a.safetensors": {"w": OLD}, "b.safetensors": {"v": OLD}})
    with slow_disk(data, tmp_path / "disk") as disk:
        with Server(disk.path, tmp_path / "store", prefix=disk.enter) as server:
            delete(server, "trajectories/deleted")
            models = server.items("/v1/models")
        disk.renumber()
        with Server(disk.path, tmp_path / "store", prefix=disk.enter) as server:
            assert server.json("/v1/jobs")["total"] == 1 and names(server) == ["t"]
            assert server.ingest("net", "big", "t.xyz")["counts"]["unchanged"] == 3
            assert server.items("/v1/models") == models
            assert weights(server) == weights(server, "big") == OLD
