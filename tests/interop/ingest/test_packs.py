"""Small groups that share the values of a shard: their room, their sweeping and their damage."""

import os
import shutil
import signal
from contextlib import suppress

import pytest
import xxhash

from tests.support.gate import Gate
from tests.support.ingest import fill, store_locked
from tests.support.store import (
    assert_verifies,
    count_groups,
    flip,
    flip_in_place,
    shard_bytes,
    slabd,
    stored_groups,
    values_of,
)
from tests.support.xyz import molecules_text


@pytest.fixture(scope="module")
def groups():
    return [molecules_text(64, seed) for seed in range(90)]


def packed_bytes_after_sweep(server):
    assert server.ingest(".")["state"] == "done"  # a job starts with a sweep
    with store_locked(server.store):
        return sum(map(len, values_of(server.store / "shard-0.mdb", "packs")))


def delete_and_sweep(server, name):
    assert server.request("DELETE", f"/v1/trajectories/{name}").status == 204
    return packed_bytes_after_sweep(server)


def assert_sweeps_to_its_groups(server):
    packed = packed_bytes_after_sweep(server)
    assert packed < 1.01 * sum(map(len, stored_groups(server.store / "shard-0.mdb").values()))


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_shard_takes_little_more_than_its_groups_and_each_once(serve, data, groups, ranks):
    """The file is long enough to repeat groups in a later round, before they have their rows."""
    text = b"".join(groups) * 5 * ranks
    assert len(text) > ranks * 32 << 20
    fill(data, {"a.xyz": text})
    server = serve("--no-scan", "--shards", "2", ranks=ranks)
    job = server.ingest("a.xyz")
    assert job["groups_new"] == len(groups) == server.metrics()["slabd_store_groups"]
    assert shard_bytes(server.store) < job["bytes_exchanged"] + 2 * 16 * 4096
    assert server.read("/v1/trajectories/a/file") == text


def test_a_sweep_repacks_the_survivors_and_their_room_is_used_again(serve, groups):
    server, kept = serve("--no-scan", "--shards", "1"), b"".join(groups[:60:3])
    server.upload("all", b"".join(groups[:60]))
    assert server.upload("kept", kept)["groups_new"] == 0
    assert server.request("DELETE", "/v1/trajectories/all").status == 204
    assert_sweeps_to_its_groups(server)
    before = shard_bytes(server.store)
    assert server.upload("new", b"".join(groups[60:]))["groups_new"] == 30
    assert shard_bytes(server.store) == before
    assert server.read("/v1/trajectories/kept/file") == kept
    assert count_groups(server.store) == 50


def test_a_kill_at_each_commit_of_repacking_loses_nothing(serve, groups, tmp_path):
    kept = b"".join(groups[:12:3])
    with serve("--no-scan", "--shards", "1") as server:
        server.upload("all", b"".join(groups[:50]))
        server.upload("kept", kept)
    for commits in range(1, 5):  # of the rows, the dead packs, nothing, and the move
        store = shutil.copytree(tmp_path / "store", tmp_path / f"store{commits}")
        with Gate(tmp_path) as gate:
            server = serve("--no-scan", store=store.name, env=gate.env)
            gate.once(
                lambda _, n=commits: sum(step.commits("shard") for step in gate.steps) == n,
                lambda step: os.kill(step.pid, signal.SIGKILL),
            )
            with suppress(OSError):  # the kill may come before the reply
                server.request("DELETE", "/v1/trajectories/all")
            assert server.process.wait(30) == -signal.SIGKILL
            server.kill()
        assert_verifies(store)
        with serve("--no-scan", store=store.name) as server:
            assert server.read("/v1/trajectories/kept/file") == kept
            assert_sweeps_to_its_groups(server)


def test_short_gaps_between_packs_are_filled(serve, groups):
    server = serve("--no-scan", "--shards", "1")
    for i in range(7):
        server.upload(f"t{i}", b"".join(groups[7 * i : 7 * i + 7]))
    for i in (0, 2, 4):
        assert server.request("DELETE", f"/v1/trajectories/t{i}").status == 204
    delete_and_sweep(server, "t6")
    before = shard_bytes(server.store)
    job = server.upload("new", b"".join(groups[60:80]))
    assert shard_bytes(server.store) - before < job["bytes_exchanged"] / 4


@pytest.mark.parametrize("part", ["group", "row"])
def test_a_sweep_neither_hides_nor_spreads_damage(serve, groups, part):
    texts = {"hit": groups[3], "sound": groups[2] + groups[4]}
    with serve("--no-scan", "--shards", "1") as server:
        server.upload("all", b"".join(groups[:8]))
        for name, text in texts.items():
            server.upload(name, text)
    shard, key = server.store / "shard-0.mdb", xxhash.xxh3_128_digest(texts["hit"])
    stored = stored_groups(shard)
    if part == "group":
        flip_in_place(shard, stored[key])
    else:
        flip(server.store, shard.name, "groups", list(stored).index(key))

    server = serve("--no-scan")
    packed = delete_and_sweep(server, "all")
    assert (packed < sum(map(len, stored.values()))) == (part == "group")
    report = slabd("verify", "--store", server.store).stdout
    assert '"hit"' in report and '"sound"' not in report and shard.name in report
    assert server.upload("hit", texts["hit"], if_exists="replace")["groups_new"] == 1
    for name, text in texts.items():
        assert server.read(f"/v1/trajectories/{name}/file") == text
    assert_verifies(server.store)
