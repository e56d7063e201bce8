"""Runs slabd's commands on a store."""

import re
import subprocess

import lmdb

from tests.support.server import BIN, clean_environment


def slabd(*arguments, prefix=(), env=None):
    """The finished process, with its output as text."""
    command = [str(word) for word in (*prefix, BIN / "slabd", *arguments)]
    return subprocess.run(
        command,
        capture_output=True,
        text=True,
        errors="replace",
        env=clean_environment(**(env or {})),
    )


def assert_verifies(store, **options):
    result = slabd("verify", "--store", store, **options)
    assert result.returncode == 0 and not result.stderr, result.stdout + result.stderr
    return result.stdout


def count_groups(store, **options):
    return int(re.search(r"(\d+) groups", assert_verifies(store, **options))[1])


def shard_bytes(store):
    return sum(path.stat().st_size for path in store.glob("shard-*.mdb"))


def flip(store, file, table, index):
    """Flips a bit in the middle of one value, by LMDB's own Python binding."""
    with lmdb.open(str(store / file), subdir=False, max_dbs=32, map_size=1 << 30) as env:
        handle = env.open_db(table.encode(), create=False)
        with env.begin(handle, write=True) as txn:
            key, value = list(txn.cursor())[index]
            damaged = bytearray(value)
            damaged[len(value) // 2] ^= 4
            txn.put(key, bytes(damaged))


def flip_in_place(path, value):
    """Flips a bit of this value in the file itself, and of any stale copy on a free page."""
    whole, middle = path.read_bytes(), len(value) // 2
    assert value in whole
    flipped = value[:middle] + bytes([value[middle] ^ 1]) + value[middle + 1 :]
    path.write_bytes(whole.replace(value, flipped))


def rows_of(path, table):
    with lmdb.open(str(path), subdir=False, max_dbs=32, readonly=True, lock=False) as env:
        handle = env.open_db(table.encode(), create=False)
        with env.begin(handle) as txn:
            return dict(txn.cursor())


def values_of(path, table):
    return list(rows_of(path, table).values())


def stored_groups(shard):
    """Each group of a shard by its key, read as docs/internals/storage.md says."""
    packs = rows_of(shard, "packs")

    def follow(row):
        numbers = re.findall(rb"[\x80-\xff]*[\x00-\x7f]", row[1:-8])
        pack, offset, size = (sum((b & 127) << 7 * i for i, b in enumerate(n)) for n in numbers)
        return packs[pack.to_bytes(8, "big")][offset : offset + size]

    rows = {key: value[:-8] for key, value in rows_of(shard, "groups").items()}
    return {key: row if row[0] else follow(row) for key, row in rows.items()}


def dataset_bytes(store):
    """The catalog's pages that datasets take. The file may grow by less, if it has free pages."""
    with lmdb.open(str(store / "catalog.mdb"), subdir=False, max_dbs=32, readonly=True) as env:
        names = b"datasets", b"dataset_frames", b"dataset_holds"
        tables = [env.open_db(name, create=False) for name in names]
        with env.begin() as txn:
            stats = [txn.stat(table) for table in tables]
    kinds = "branch_pages", "leaf_pages", "overflow_pages"
    return sum(each["psize"] * each[kind] for each in stats for kind in kinds)
