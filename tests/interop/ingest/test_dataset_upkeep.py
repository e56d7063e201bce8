"""A dataset outlives its trajectories, kills and backups, and gives its room back."""

import os
import shutil
import signal
from contextlib import suppress

import lmdb
import numpy as np
import pytest
from safetensors.numpy import load

from tests.support.gate import Gate
from tests.support.server import Server, wait_until
from tests.support.store import (
    assert_verifies,
    count_groups,
    dataset_bytes,
    flip,
    shard_bytes,
    slabd,
)
from tests.support.xyz import ase_frames, molecules_text, split_frames, xyz_frame

URL = "/v1/datasets/paper"


def text_of(seed):
    """Four groups, with a key that no other seed's text has."""
    return molecules_text(256, seed).replace(b"config_type=", b"round%d=7 config_type=" % seed)


def replies_of(server):
    """What can be read of the dataset."""
    queries = [
        {"format": "safetensors"},
        {"format": "safetensors", "fields": "round1,energy", "where": "round1|round2"},
        {"format": "extxyz"},
        {"sort": "energy", "fields": "round2"},
    ]
    batch = server.request("POST", "/v1/frames/batch", {"dataset": "paper", "frames": [5, -1]})
    assert batch.status == 200
    lists = [server.read(f"{URL}/frames", **query) for query in queries]
    return [*lists, batch.body, server.read(f"{URL}/frames/3"), server.read(URL)]


def test_a_dataset_stays_as_it_was_and_its_room_is_used_again(serve, tmp_path):
    server, texts = serve("--shards", "1"), {"a": text_of(1), "b": text_of(2), "c": text_of(3)}
    for name, text in texts.items():
        server.upload(name, text)
    size = shard_bytes(server.store)
    assert server.request("PUT", URL, {"shuffle": 1}).status == 201
    assert shard_bytes(server.store) == size
    before = replies_of(server)
    parsed = {name: ase_frames(text) for name, text in texts.items()}
    atoms = [parsed[item["trajectory"]][item["frame"]] for item in server.items(f"{URL}/frames")]
    arrays = load(before[0])
    assert np.array_equal(arrays["forces"], np.concatenate([each.get_forces() for each in atoms]))
    assert arrays["energy"].tolist() == [each.get_potential_energy() for each in atoms]

    server.upload("a", text_of(4), if_exists="replace")
    server.upload("b", texts["b"], if_exists="replace", energy_unit="kcal/mol")
    assert replies_of(server) == before
    for name in texts:
        assert server.request("DELETE", f"/v1/trajectories/{name}").status == 204
    wait_until(lambda: count_groups(server.store) == 12, "the sweep")
    assert replies_of(server) == before and server.json("/v1/frames")["total"] == 0
    server.get("/v1/frames", where="round1").problem(400)

    assert slabd("backup", "--store", server.store, tmp_path / "copy").returncode == 0
    assert "0 trajectories, 1 datasets" in assert_verifies(tmp_path / "copy")
    assert replies_of(serve(store="copy")) == before

    body = {"dataset": "paper", "where": "trajectory=c", "sort": "frame"}
    assert server.request("PUT", "/v1/datasets/rest", body).status == 201
    assert server.request("DELETE", URL).status == 204
    wait_until(lambda: count_groups(server.store) == 4, "the sweep")
    assert server.read("/v1/datasets/rest/frames", format="extxyz") == texts["c"]
    assert server.request("DELETE", "/v1/datasets/rest").status == 204
    wait_until(lambda: count_groups(server.store) == 0, "the sweep")
    size = shard_bytes(server.store)
    server.upload("d", text_of(5) + text_of(6) + text_of(7))
    assert shard_bytes(server.store) < 1.1 * size


def test_a_trajectory_that_grows_changes_no_dataset(serve):
    server, text = serve(), b"".join(split_frames(text_of(1))[:70] + split_frames(text_of(2))[:5])
    server.upload("a", text)
    assert server.request("PUT", URL, {"shuffle": 1}).status == 201
    before = replies_of(server)
    assert server.upload("a", text_of(3), if_exists="append")["state"] == "done"
    assert server.json("/v1/frames")["total"] == 75 + 256 and replies_of(server) == before

    assert server.request("DELETE", "/v1/trajectories/a").status == 204
    server.upload("b", text_of(4))  # which sweeps
    assert replies_of(server) == before
    assert_verifies(server.store)


@pytest.mark.parametrize("files", [1, 300])
def test_a_dataset_takes_at_most_24_bytes_a_frame(serve, data, files):
    frames = 6000
    for file in range(files):
        text = (xyz_frame([["H", file, i, 0]]) for i in range(frames // files))
        (data / f"{file}.xyz").write_bytes(b"".join(text))
    server = serve()
    assert server.request("PUT", URL, {"shuffle": 1}).json()["frames"] == frames
    assert 0 < dataset_bytes(server.store) <= 24 * frames
    assert server.request("DELETE", URL).status == 204
    assert dataset_bytes(server.store) == 0


@pytest.mark.parametrize("kind", ["sync", "commit", "reply"])
def test_a_kill_while_freezing_leaves_all_of_a_dataset_or_none(serve, tmp_path, kind):
    text = text_of(1)
    with serve() as server:
        server.upload("a", text)
    with Gate(tmp_path) as gate, Server(None, server.store, env=gate.env) as doomed:
        gate.once(lambda step: step.kind == kind, lambda step: os.kill(step.pid, signal.SIGKILL))
        with suppress(ConnectionError):
            doomed.request("PUT", URL, {})
        assert doomed.process.wait(60) == -signal.SIGKILL
    assert_verifies(server.store)
    server = serve()
    assert server.request("PUT", URL, {}).status == (201 if kind == "sync" else 200)
    assert server.read(f"{URL}/frames", format="extxyz") == text


def test_verify_checks_the_digest(serve):
    with serve() as server:
        server.upload("a", text_of(1)[:-1])
        assert server.request("PUT", URL, {"shuffle": 1}).status == 201
        server.upload("a", text_of(2), if_exists="append")
    assert_verifies(server.store)
    with lmdb.open(str(server.store / "catalog.mdb"), subdir=False, max_dbs=32) as env:
        table = env.open_db(b"frame_ends", create=False)
        with env.begin(write=True) as txn:
            txn.drop(table, delete=False)
    assert "do not give its digest" in slabd("verify", "--store", server.store).stdout


@pytest.fixture(scope="module")
def held(tmp_path_factory):
    """A store whose only frames are those that a dataset holds."""
    with Server(None, tmp_path_factory.mktemp("held"), "--shards", "1") as server:
        server.upload("a", text_of(1))
        assert server.request("PUT", URL, {}).status == 201
        assert server.request("DELETE", "/v1/trajectories/a").status == 204
        return server.store


@pytest.mark.parametrize(
    "table", ["datasets", "dataset_frames", "dataset_holds", "retired", "columns", "packs"]
)
def test_damage_is_reported_loses_no_frames_and_can_be_deleted(serve, held, tmp_path, table):
    store = shutil.copytree(held, tmp_path / "store")
    flip(store, "shard-0.mdb" if table == "packs" else "catalog.mdb", table, 0)
    result = slabd("verify", "--store", store)
    assert result.returncode == 1 and 'dataset "paper"' in result.stdout

    server = serve()
    reply = server.get(f"{URL}/frames", format="extxyz")
    assert reply.body == text_of(1) if table in ("dataset_holds", "columns") else reply.problem(500)
    assert server.upload("b", b"junk\n" * 9)["state"] == "failed"  # which sweeps
    assert " 4 groups" in slabd("verify", "--store", store).stdout
    assert server.request("DELETE", URL).status == 204
    wait_until(lambda: slabd("verify", "--store", store).returncode == 0, "the sweep")
    wait_until(lambda: count_groups(store) == 0, "the sweep")
