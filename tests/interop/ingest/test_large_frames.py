"""A frame that the worker has no memory for fails its own file, and no other."""

import pytest

from tests.support.con import con_text
from tests.support.ingest import by_path, fill, names
from tests.support.namespaces import cgroup_files, confined
from tests.support.server import is_sanitized

GOOD = con_text(frames=70)


def xyz_frame(atoms, row=b"Cu 1.25000000 2.50000000 3.75000000\n"):
    return b"%d\n\n" % atoms + row * atoms


def assert_fails_alone(serve, data, frame, **options):
    fill(data, {"a.con": GOOD, "large.xyz": xyz_frame(3) + frame, "z.con": GOOD})
    server = serve(**options)
    file = by_path(server.json("/v1/jobs/1"))["large.xyz"]
    assert file["status"] == "failed" and "too large for the worker's memory" in file["error"]
    assert names(server) == ["a", "z"] and server.read("/v1/trajectories/z/file") == GOOD
    return file


def test_a_containers_memory_is_shared_by_its_ranks(serve, data):
    limit = 128 << 20
    prefix = confined(*cgroup_files({"memory.max": limit, "memory/memory.limit_in_bytes": limit}))
    file = assert_fails_alone(serve, data, xyz_frame(400_000), prefix=prefix, ranks=2)
    assert file["line"] == 6
    assert names(serve(prefix=prefix, store="one rank")) == ["a", "large", "z"]


@pytest.mark.skipif(is_sanitized(), reason="a sanitizer cannot start under a ulimit on memory")
@pytest.mark.parametrize(
    "atoms, row",
    [(2_000_000, b"Cu 1.25000000 2.50000000 3.75000000\n"), (2_800_000, b"H 0 0 0\n")],
    ids=["much text", "little text with many numbers"],
)
def test_under_a_ulimit(serve, data, atoms, row):
    prefix = ["prlimit", f"--data={160 << 20}"]
    assert_fails_alone(serve, data, xyz_frame(atoms, row), prefix=prefix)
