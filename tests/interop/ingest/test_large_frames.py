"""A frame that the worker has no memory for fails its own file, and no other."""

import re
import resource
from pathlib import Path

import pytest

from tests.support.con import con_text
from tests.support.gate import Gate
from tests.support.ingest import by_path, fill, names
from tests.support.namespaces import cgroup_files, confined
from tests.support.server import is_sanitized

GOOD = con_text(frames=70)
needs_ulimit = pytest.mark.skipif(is_sanitized(), reason="a sanitizer cannot run under a ulimit")


def xyz_frame(atoms, row=b"Cu 1.25000000 2.50000000 3.75000000\n"):
    return b"%d\n\n" % atoms + row * atoms


def assert_fails_alone(serve, data, frame, **options):
    fill(data, {"a.con": GOOD, "large.xyz": xyz_frame(3) + frame, "z.con": GOOD})
    server = serve(**options)
    file = by_path(server.json("/v1/jobs/1"))["large.xyz"]
    assert file["status"] == "failed" and "too large for the worker's memory" in file["error"]
    assert names(server) == ["a", "z"] and server.read("/v1/trajectories/z/file") == GOOD
    return file


@pytest.mark.parametrize(
    "shape", [(400_000,), (700_000, b"H 0 0 0\n")], ids=["much text", "many short fields"]
)
def test_a_containers_memory_is_shared_by_its_ranks(serve, data, shape):
    limit = 128 << 20
    prefix = confined(*cgroup_files({"memory.max": limit, "memory/memory.limit_in_bytes": limit}))
    file = assert_fails_alone(serve, data, xyz_frame(*shape), prefix=prefix, ranks=2)
    assert file["line"] == 6
    assert names(serve(prefix=prefix, store="one rank")) == ["a", "large", "z"]


@needs_ulimit
def test_under_a_ulimit(serve, data):
    assert_fails_alone(serve, data, xyz_frame(2_000_000), prefix=["prlimit", f"--data={160 << 20}"])


@needs_ulimit
def test_memory_that_runs_out_unforeseen(serve, data, tmp_path):
    """The large frame is a round of its own, after the round that writes a.con."""

    frame = xyz_frame(1_000_000)

    def memory(step, field):
        status = Path(f"/proc/{step.pid}/status").read_text()
        return int(re.search(rf"{field}:\s*(\d+)", status)[1]) << 10

    def has_scanned_it(step):
        return step.commits("catalog") and memory(step, "VmHWM") > len(frame)

    def leave_little(step):
        limit = memory(step, "VmData") + len(frame) + (8 << 20)
        resource.prlimit(step.pid, resource.RLIMIT_DATA, (limit, limit))

    with Gate(tmp_path) as gate:
        gate.once(has_scanned_it, leave_little)
        assert_fails_alone(serve, data, frame, env=gate.env)
