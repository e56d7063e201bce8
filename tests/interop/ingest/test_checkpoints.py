"""A sharded checkpoint that is being overwritten is never served as a mix of two steps."""

import os
import subprocess

import pytest

from tests.support.gate import Gate
from tests.support.ingest import fill, store_locked
from tests.support.models import Tensor, safetensors_bytes, tensor_of, tensor_url, write_sharded
from tests.support.server import wait_until

SHARDS = "abc"
STEPS = [
    {name: Tensor.random("F32", (4,), 10 * step + ord(name)) for name in SHARDS}
    for step in range(3)
]
INDEX = "model.safetensors.index.json"


def write_after_all_else(path, content):
    """Writes until the file's times are later than those of the others, as clocks move in ticks."""
    latest = max(file.stat().st_ctime_ns for file in path.parent.iterdir())
    wait_until(lambda: path.write_bytes(content) and path.stat().st_mtime_ns > latest, "a tick")


def write_shard(folder, name, step):
    write_after_all_else(
        folder / f"{name}.safetensors", safetensors_bytes({name: STEPS[step][name]})
    )


def write_index(folder):
    write_after_all_else(folder / INDEX, (folder / INDEX).read_bytes())


def write_step(folder, step):
    write_sharded(folder, {f"{name}.safetensors": {name: STEPS[step][name]} for name in SHARDS})
    return folder


def served(server):
    return {name: tensor_of(server.get(tensor_url("net", name))) for name in SHARDS}


def cause(server):
    """Why the model is a conflict, as each of its tensors and files says."""
    urls = [tensor_url("net", name) for name in SHARDS]
    urls += ["/v1/models/net/batch", "/v1/models/net/stats"]
    urls += [f"/hub/net/resolve/main/{file}" for file in (INDEX, "c.safetensors")]
    (detail,) = {server.get(url).problem(409) for url in urls}
    return detail


def is_taken(server):
    return server.get("/v1/models/net/batch").status == 200


@pytest.fixture
def folder(data, serve):
    """A checkpoint at step 0 that the store knows. Each start of a server is one more scan."""
    write_step(data / "net", 0)
    serve().stop()
    return data / "net"


def test_it_waits_after_each_shard_until_the_index_is_written(serve, folder):
    server = serve("--rescan", "1")
    for count, name in enumerate("ab", 1):
        write_shard(folder, name, 1)
        waits = f"{count} of its 3 shards".encode()
        wait_until(lambda w=waits: w in server.get(tensor_url("net", "c")).body, "a scan")
        assert f'the index "net/{INDEX}"' in cause(server)
    assert server.json("/v1/jobs")["total"] == 1
    write_index(folder)
    wait_until(lambda: is_taken(server), "a scan")
    assert served(server) == STEPS[1] | {"c": STEPS[0]["c"]}


def test_without_an_index_it_waits_for_all_shards_and_a_further_scan(serve, data, folder):
    write_index(folder)
    write_shard(folder, "a", 1)
    for extra in ("one", "two"):  # with a job, whose own plan is no further scan
        fill(data, {f"{extra}.safetensors": safetensors_bytes(STEPS[0])})
        with serve() as server:
            assert "1 of its 3" in cause(server)
    for name in "bc":
        write_shard(folder, name, 1)
    with store_locked(data.parent / "store"):
        server = serve()
        assert "a further scan" in cause(server)
    wait_until(lambda: is_taken(server), "the further scan")
    assert served(server) == STEPS[1]


def test_a_copy_that_keeps_times_and_brings_the_index_first_waits(serve, folder):
    write_index(folder)
    write_shard(folder, "a", 1)
    os.utime(folder / "a.safetensors", (1, 1))
    (folder / "b.safetensors").unlink()
    assert "2 of its 3 shards have changed or are missing" in cause(serve())


@pytest.mark.parametrize(("command", "is_seen"), [("mv", True), ("cp -a", False), ("cp -r", False)])
def test_it_goes_on_waiting_in_a_folder_that_has_moved(serve, data, folder, command, is_seen):
    write_shard(folder, "a", 1)
    if is_seen:
        serve().stop()
    new = data.parent / "new"
    subprocess.run([*command.split(), data, new], check=True)
    if command == "cp -r":
        write_index(new / "net")  # as if it was copied last
    with serve(data=new) as server:
        assert "1 of its 3" in cause(server)
        assert server.json("/v1/jobs")["total"] == 1
    for name in "bc":
        write_shard(new / "net", name, 1)
    write_index(new / "net")
    assert served(serve(data=new)) == STEPS[1]


def test_a_request_takes_it_as_it_is(serve, folder):
    write_shard(folder, "a", 1)
    server = serve()
    cause(server)
    assert server.ingest("net")["counts"]["ingested"] == 1
    assert served(server) == STEPS[0] | {"a": STEPS[1]["a"]}


def test_a_chmod_and_a_shard_that_comes_back_are_taken_at_once(serve, folder, tmp_path):
    (folder / "a.safetensors").chmod(0o600)
    with serve() as server:
        assert served(server) == STEPS[0]
    (folder / "b.safetensors").rename(tmp_path / "away")
    with serve() as server:
        cause(server)
    (tmp_path / "away").rename(folder / "b.safetensors")
    assert served(serve()) == STEPS[0]


def test_a_shard_that_is_written_between_the_plan_and_the_read_is_not_taken(
    serve, folder, tmp_path
):
    def is_the_workers_commit(step):
        return step.kind == "commit" and "ingest" in os.readlink(f"/proc/{step.pid}/exe")

    write_shard(folder, "a", 1)
    write_index(folder)
    with Gate(tmp_path) as gate:
        gate.once(is_the_workers_commit, lambda _: write_shard(folder, "b", 2))
        with serve(env=gate.env) as server:
            assert "changed while" in server.json("/v1/jobs/2")["files"][0]["error"]
            assert not is_taken(server)
    assert "2 of its 3" in cause(serve())


def test_a_new_snapshot_of_a_hub_cache_is_taken_at_once(serve, data):
    repository = data / "models--net"
    for step in (0, 1):
        snapshot = write_step(repository / f"snapshots/{step}", step)
        os.utime(snapshot / INDEX, (1, 1))
        fill(repository, {"refs/main": str(step).encode()})
        with serve() as server:
            assert served(server) == STEPS[step]
