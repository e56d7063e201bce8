"""Reads and writes a catalog by LMDB's own Python binding; see docs/internals/storage.md."""

from contextlib import contextmanager

import lmdb
from xxhash import xxh3_64_intdigest


def open_catalog(store):
    return lmdb.open(str(store / "catalog.mdb"), subdir=False, max_dbs=32, map_size=1 << 30)


@contextmanager
def catalog_table(store, table):
    """A write transaction on one table."""
    with (
        open_catalog(store) as env,
        env.begin(env.open_db(table.encode(), create=False), write=True) as txn,
    ):
        yield txn


def sealed(key, value):
    """The value with its checksum."""
    checksum = xxh3_64_intdigest(value, 0) ^ xxh3_64_intdigest(key, 1)
    return value + checksum.to_bytes(8, "little")
