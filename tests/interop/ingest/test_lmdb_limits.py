"""Readers that die, and a limit on address space."""

import random
import subprocess
import sys

import pytest

from tests.support.con import con_text
from tests.support.server import is_sanitized
from tests.support.store import assert_verifies

OPEN = """
import os, sys
from ctypes import *
lmdb, env, txn = CDLL("liblmdb.so.0"), c_void_p(), c_void_p()
NO_SUBDIR, READ_ONLY, RESERVE = 0x4000, 0x20000, 0x10000
assert not lmdb.mdb_env_create(byref(env))
assert not lmdb.mdb_env_set_maxdbs(env, 1)
assert not lmdb.mdb_env_open(env, sys.argv[1].encode(), NO_SUBDIR, 0o666)
"""
DIE_WHILE_READING = """
assert not lmdb.mdb_txn_begin(env, None, READ_ONLY, byref(txn))
os._exit(0)
"""
GROW_BY_100_MB = """
table, pair = c_uint(), c_size_t * 2
key = create_string_buffer(b"ballast")
assert not lmdb.mdb_env_set_mapsize(env, c_size_t(1 << 30))
assert not lmdb.mdb_txn_begin(env, None, 0, byref(txn))
assert not lmdb.mdb_dbi_open(txn, None, 0, byref(table))
assert not lmdb.mdb_put(txn, table, pair(7, addressof(key)), pair(100_000_000, 0), RESERVE)
assert not lmdb.mdb_txn_commit(txn)
"""


def as_another_process(path, action):
    subprocess.run([sys.executable, "-c", OPEN + action, path], check=True)


def test_a_reader_that_died_does_not_make_a_cache_grow(serve):
    """As `slabd backup` does on Ctrl-C."""
    server = serve()
    assert server.request("PUT", "/v1/caches/c", {"config": "v1"}).status == 201
    [file] = server.store.glob("caches/*.mdb")
    as_another_process(file, DIE_WHILE_READING)
    for key in range(100):
        reply = server.request("PUT", f"/v1/caches/c/{key}", random.Random(key).randbytes(100))
        assert reply.json()["stored"]
        assert server.request("POST", "/v1/caches/c/flush").status < 300
    # Each commit copies at least three pages, and so would add them if none could be used again.
    assert file.stat().st_size < 100 * 4096


def test_a_store_that_outgrows_ulimit_v_is_not_called_damaged(serve):
    if is_sanitized():
        pytest.skip("a sanitizer needs more address space than any limit gives")
    limit = ["prlimit", f"--as={4 << 30}:unlimited"]
    with serve("--shards", "32") as server:
        server.upload("a", con_text())
    server = serve(prefix=limit)
    assert server.read("/v1/trajectories/a/file") == con_text()
    as_another_process(server.store / "catalog.mdb", GROW_BY_100_MB)
    reply = server.get("/v1/trajectories/a/file")
    assert "ulimit -v" in reply.problem(reply.status) and b"damaged" not in reply.body
    server.stop()
    assert serve(prefix=limit).read("/v1/trajectories/a/file") == con_text()
    assert_verifies(server.store, prefix=limit)
