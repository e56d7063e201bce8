"""The default launcher with the real mpirun, in the tight places that containers are.
`./run portability` runs these under other MPIs."""

import os
import re
import signal
from pathlib import Path

import pytest

from tests.support.con import con_text
from tests.support.ingest import store_locked, wait_for_job
from tests.support.namespaces import cgroup_files, confined
from tests.support.processes import children_of, kill, workers_of
from tests.support.server import Server, wait_until

TEXT = con_text(frames=640, atoms=60)
SMALL_SHM = "mount -t tmpfs -o size=1m tmpfs /dev/shm"


def read_only_but(folder):
    return (
        f"mount --bind {folder} {folder} && mount --rbind /tmp /tmp && "
        "mount -o remount,bind,ro /tmp && mount -o remount,bind,ro /"
    )


def assert_ingests(server, ranks):
    job = server.upload("a", TEXT)
    assert (job["state"], job["ranks"]) == ("done", ranks), job["error"]
    assert server.read("/v1/trajectories/a/file") == TEXT


@pytest.mark.parametrize("home", [["-u", "HOME"], ["HOME=/nowhere"]], ids=["unset", "missing"])
def test_a_stranger_ingests_with_a_read_only_root_and_a_tiny_dev_shm(serve, tmp_path, home):
    stranger = ["unshare", "--user", "--map-user=54321", "--map-group=54321"]
    tight = confined(SMALL_SHM, read_only_but(tmp_path))
    server = serve(prefix=[*tight, *stranger, "env", "-u", "TMPDIR", *home], ranks=3)
    assert_ingests(server, 3)
    wait_until(lambda: not list(server.store.glob("slabd-launch-*")), "the folder to go")


def test_with_room_nowhere_the_error_names_each_place(serve, tmp_path):
    (tmp_path / "store").mkdir()
    small_store = f"mount -t tmpfs -o size=16m tmpfs {tmp_path}/store"
    prefix = confined(SMALL_SHM, read_only_but(tmp_path), small_store)
    server = serve(prefix=prefix, ranks=4, env={"TMPDIR": "/nowhere"})
    error = server.upload("a", con_text())["error"]
    for cause in "20 MiB", "/dev/shm: only 1 MiB", "/nowhere: No such", "/tmp: Read-only":
        assert cause in error
    assert f"{server.store}: only" in error


def test_a_failed_job_shows_the_workers_own_error(serve, tmp_path):
    server = serve(ranks=2)
    format_file = tmp_path / "store/format"
    format_file.write_text(re.sub(r"\d+", "99", format_file.read_text(), count=1))
    error = server.upload("a", TEXT)["error"]
    assert error.startswith("slabd-ingest: ") and "99" in error and "--" not in error


def start_blocked_job(server):
    """With the store locked. Returns the URL of the job."""
    url = server.request("POST", "/v1/ingest", TEXT, name="b").headers["Location"]

    def ranks_have_started():
        maps = (Path(f"/proc/{pid}/maps") for pid in descendants(server.process.pid))
        return any("catalog" in file.read_text() for file in maps)

    wait_until(lambda: workers_of(server.store)[2:] and ranks_have_started(), "the ranks")
    return url


def descendants(parent):
    return [pid for child in children_of(parent) for pid in (child, *descendants(child))]


@pytest.mark.parametrize("with_server", [False, True], ids=["alone", "with its server"])
def test_a_killed_mpirun_leaves_no_files_for_good(serve, tmp_path, with_server):
    shm, temporary = tmp_path / "shm", tmp_path / "temporary"
    shm.mkdir()
    temporary.mkdir()
    options = {"prefix": confined(f"mount --bind {shm} /dev/shm"), "env": {"TMPDIR": temporary}}
    server = serve(ranks=2, **options)
    with store_locked(server.store):
        url = start_blocked_job(server)
        [mpirun] = children_of(server.process.pid)
        assert list(shm.iterdir())
        if with_server:
            server.process.send_signal(signal.SIGSTOP)
        kill(mpirun)
        if with_server:
            server.kill()
            wait_until(lambda: not workers_of(server.store), "the ranks to exit")
    if with_server:
        server = serve(ranks=2, **options)
    assert wait_for_job(server, url)["state"] == "done"
    assert_ingests(server, 2)
    server.stop()
    assert list(shm.iterdir()) + list(temporary.iterdir()) == []


@pytest.mark.parametrize("quota, cores", [(50_000, 1), (150_000, 2), (None, 1 << 20)])
def test_a_cpu_quota_bounds_the_default_ranks_but_not_those_asked_for(data, tmp_path, quota, cores):
    class WithDefaultRanks(Server):
        def command(self, *arguments):
            words = super().command(*arguments)
            at = words.index("--ranks")
            return words[:at] + words[at + 2 :]

    limits = {
        "cpu.max": f"{quota or 'max'} 100000",
        "cpu/cpu.cfs_quota_us": quota or -1,
        "cpu/cpu.cfs_period_us": 100000,
    }
    allowed, prefix = len(os.sched_getaffinity(0)), confined(*cgroup_files(limits))
    with WithDefaultRanks(data, tmp_path / "store", "--mpirun", "true", prefix=prefix) as server:
        assert server.upload("a", con_text())["ranks"] == min(cores, allowed)
        assert server.upload("a", con_text(), ranks=4 * allowed)["ranks"] == 4 * allowed
