"""Stores that must not be opened."""

import subprocess

import lmdb
import pytest

from tests.support.con import con_text
from tests.support.ingest import files_in
from tests.support.server import BIN, clean_environment
from tests.support.store import assert_verifies


def contents(store):
    return {path: content for path, content in files_in(store).items() if "lock" not in path}


def make_newer(store):
    (store / "format").write_text("slabd store format 99\nsomething new\n")


def truncate(store):
    with open(store / "catalog.mdb", "r+b") as catalog:
        catalog.truncate(3 * 4096)


def cut_shard(store):
    shard = max(store.glob("shard-*.mdb"), key=lambda path: path.stat().st_size)
    shard.write_bytes(shard.read_bytes()[:-1])


@pytest.mark.parametrize(
    "spoil, flags, cause",
    [
        (make_newer, [], "format 99"),
        (truncate, [], "truncated"),
        (cut_shard, [], "truncated"),
        (lambda store: (store / "shard-1.mdb").write_bytes(b""), [], "missing or empty"),
        (lambda store: (store / "shard-2.mdb").unlink(), [], "shard-2.mdb is missing"),
        (lambda store: None, ["--shards", "7"], "has 4 shards"),
    ],
)
def test_a_store_that_cannot_be_trusted_is_refused_untouched(serve, spoil, flags, cause):
    with serve() as server:
        server.upload("a", con_text())
    spoil(server.store)
    before = contents(server.store)
    command = [BIN / "slabd", "serve", "--store", server.store, "--listen", "127.0.0.1:0", *flags]
    result = subprocess.run(
        command, capture_output=True, text=True, env=clean_environment(), timeout=60
    )
    assert result.returncode == 1 and cause in result.stderr
    assert contents(server.store) == before


def test_a_file_that_lacks_only_free_pages_is_not_taken_for_truncated(serve):
    """LMDB does not write the pages that one transaction both took and freed."""
    with serve("--shards", "1") as server:
        server.upload("a", con_text())
    shard = server.store / "shard-0.mdb"
    with lmdb.open(str(shard), subdir=False, max_dbs=1, map_size=1 << 30) as env:
        groups = env.open_db(b"groups", create=False)
        for size in (1, 1, 1, 1 << 20):
            with env.begin(groups, write=True) as txn:
                txn.put(b"passing", bytes(size))
                txn.delete(b"passing")
        assert shard.stat().st_size < env.info()["last_pgno"] * env.stat()["psize"]
    assert_verifies(server.store)
    assert serve().read("/v1/trajectories/a/file") == con_text()
