"""Stores that must not be opened."""

import subprocess

import pytest

from tests.support.con import con_text
from tests.support.server import BIN, clean_environment


def contents(store):
    files = (path for path in store.rglob("*") if path.is_file() and "lock" not in path.name)
    return {path: path.read_bytes() for path in files}


def make_newer(store):
    (store / "format").write_text("slabd store format 99\nsomething new\n")


def truncate(store):
    with open(store / "catalog.mdb", "r+b") as catalog:
        catalog.truncate(3 * 4096)


@pytest.mark.parametrize(
    "spoil, flags, cause",
    [
        (make_newer, [], "format 99"),
        (truncate, [], "truncated"),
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
