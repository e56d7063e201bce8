"""A store on a disk that fills up."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from urllib.request import urlopen

import pytest

from tests.support.con import con_text
from tests.support.ingest import fill, names, store_locked, tiny_model, wait_for_job
from tests.support.server import wait_until
from tests.support.store import assert_verifies, count_groups, slabd

LARGE = [con_text(frames=640, atoms=60, seed=seed) for seed in (1, 2)]
SMALL = con_text(frames=70)


@dataclass
class Disk:
    path: Path  # for commands that start with `enter`
    outside: Path  # the same folder, for this process
    enter: list

    def fill(self, leaving=0):
        with open(self.outside / "filler", "ab", buffering=0) as filler:
            with suppress(OSError):
                while True:
                    filler.write(bytes(1 << 16))
            filler.truncate(filler.tell() - leaving)


@pytest.fixture
def disk(tmp_path):
    """A small tmpfs, in a mount namespace that lasts as long as the test."""
    path = tmp_path / "disk"
    path.mkdir()
    script = 'mount -t tmpfs -o size=12m tmpfs "$0" && echo mounted && exec cat'
    command = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this user cannot mount a tmpfs in a namespace of its own")
        enter = ["nsenter", "--target", holder.pid, "--user", "--mount", "--preserve-credentials"]
        yield Disk(path, Path(f"/proc/{holder.pid}/root{path}"), enter)


def assert_no_room(reply):
    """A 507, or a job that failed for that reason."""
    cause = reply.json()["error"] if reply.status == 422 else reply.problem(507)
    assert "No space left" in cause


@pytest.mark.parametrize("leaving", [0, 200_000], ids=["full", "fills during the job"])
def test_a_full_disk_refuses_additions_and_deleting_makes_room(disk, serve, data, leaving):
    def start():
        return serve("--no-scan", "--shards", "2", store="disk/store", prefix=disk.enter, ranks=2)

    fill(data, {"old.con": LARGE[0], "new.con": LARGE[1], "small.con": SMALL})
    fill(data, {"m.safetensors": tiny_model(), "half.con": con_text(320, 60, seed=3)})
    server = start()
    server.ingest("old.con", "small.con", "m.safetensors")
    server.upload("up", tiny_model())
    disk.fill(leaving)

    assert "No space left" in server.request("POST", "/v1/ingest", LARGE[1], name="x").problem(507)
    for _ in range(2):
        assert_no_room(server.request("POST", "/v1/ingest", {"paths": ["new.con"]}, wait="true"))
        disk.fill()
    server.kill()
    server = start()
    for job in server.items("/v1/jobs"):
        assert wait_for_job(server, job["url"])["state"] in ("done", "failed")
    assert names(server) == ["old", "small"]
    assert server.read("/v1/trajectories/old/file") == LARGE[0]
    assert server.read("/v1/models/up/tensors/w") == tiny_model()[-24:]
    assert_verifies(server.store, prefix=disk.enter)

    for url in ("models/m", "models/up", "trajectories/old"):
        disk.fill()
        assert server.request("DELETE", f"/v1/{url}").status == 204
    wait_until(lambda: count_groups(server.store, prefix=disk.enter) == 2, "the sweep")
    disk.fill()
    assert server.ingest("half.con")["state"] == "done"
    assert server.read("/v1/trajectories/half/file") == (data / "half.con").read_bytes()
    assert server.read("/v1/trajectories/small/file") == SMALL
    server.stop()
    assert_verifies(server.store, prefix=disk.enter)


@pytest.mark.parametrize("way", ["upload", "path"])
def test_deleting_leads_back_to_a_store_that_takes_ingests_even_without_its_reserve(
    disk, serve, data, way
):
    fill(data, {"a.con": LARGE[0], "b.con": LARGE[1], "small.con": SMALL})
    server = serve("--no-scan", "--shards", "2", store="disk/store", prefix=disk.enter)
    server.ingest("a.con", "b.con")
    for name in "ab":
        assert server.request("DELETE", f"/v1/trajectories/{name}").status == 204
    wait_until(lambda: count_groups(server.store, prefix=disk.enter) == 0, "the sweep")
    with store_locked(disk.outside / "store"):
        pass  # the sweep has ended
    (disk.outside / "store/reserve").write_bytes(b"")
    disk.fill()
    job = (
        server.upload("c", con_text(70, seed=5)) if way == "upload" else server.ingest("small.con")
    )
    assert job["state"] == "done", job
    assert (disk.outside / "store/reserve").stat().st_size >= 512 << 10
    assert_verifies(server.store, prefix=disk.enter)


def test_a_full_disk_gets_back_the_room_of_groups_that_shared_packs_with_others(disk, serve, data):
    groups = [con_text(64, 60, seed) for seed in range(32)]
    kept, new = b"".join(groups[::2]), con_text(64 * 4, 60, seed=99)
    fill(data, {"all.con": b"".join(groups), "kept.con": kept, "new.con": new})
    server = serve("--no-scan", "--shards", "1", store="disk/store", prefix=disk.enter)
    server.ingest("all.con")
    assert server.ingest("kept.con")["groups_new"] == 0
    (disk.outside / "store/reserve").write_bytes(bytes(512 << 10))
    disk.fill()
    assert server.request("DELETE", "/v1/trajectories/all").status == 204
    wait_until(lambda: count_groups(server.store, prefix=disk.enter) == 16, "the sweep")
    with store_locked(disk.outside / "store"):
        disk.fill()
    assert server.ingest("new.con")["state"] == "done"
    assert server.read("/v1/trajectories/kept/file") == kept
    assert server.read("/v1/trajectories/new/file") == new
    assert_verifies(server.store, prefix=disk.enter)


def test_giving_pages_back_to_the_disk_takes_none_from_a_reader(disk, serve):
    """On so small a disk, every job starts by giving them back."""
    texts = [con_text(200, 60, seed) for seed in range(3)]
    server, done = serve("--shards", "2", store="disk/store", prefix=disk.enter), Event()
    server.upload("a", texts[0])

    def read():
        while not done.wait(0.01):
            with urlopen(f"{server.url}/v1/trajectories/a/file") as reply:
                assert reply.read() in texts
            assert_verifies(server.store, prefix=disk.enter)

    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(read) for _ in range(2)]
        try:
            for turn in range(1, int(os.environ.get("SLABD_REPLACEMENTS", 5)) + 1):
                assert server.upload("a", texts[turn % 3], if_exists="replace")["state"] == "done"
                assert server.read("/v1/trajectories/a/file") == texts[turn % 3]
        finally:
            done.set()
        for reader in readers:
            reader.result()
    server.upload("b", con_text())
    shards = [path.stat() for path in disk.outside.glob("store/shard-*.mdb")]
    assert sum(shard.st_size - shard.st_blocks * 512 for shard in shards) > 100_000
    assert_verifies(server.store, prefix=disk.enter)


def test_a_backup_that_does_not_fit_says_so_and_leaves_nothing(disk, serve):
    server = serve()
    server.upload("a", SMALL)
    server.upload("m", tiny_model())
    for room in range(0, 1 << 20, 1 << 15):
        disk.fill(room)
        result = slabd("backup", "--store", server.store, disk.path / "copy", prefix=disk.enter)
        if result.returncode == 0:
            break
        assert result.returncode == 1 and "No space left" in result.stderr
        assert not list(disk.outside.glob("copy/*"))
    (disk.outside / "filler").unlink()
    assert room and "1 models, 1 trajectories" in assert_verifies(
        disk.path / "copy", prefix=disk.enter
    )


def test_a_store_cannot_be_made_on_a_full_disk_and_can_once_there_is_room(disk, serve):
    disk.fill()
    store = disk.path / "store"
    result = slabd("serve", "--store", store, "--listen", "127.0.0.1:0", prefix=disk.enter)
    assert result.returncode == 1 and "No space left" in result.stderr
    (disk.outside / "filler").unlink()
    assert serve(store="disk/store", prefix=disk.enter).upload("a", SMALL)["state"] == "done"
