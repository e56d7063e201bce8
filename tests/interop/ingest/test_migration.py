"""A store of format 1 becomes one of format 2, by itself and without loss."""

import fcntl
import os
import shutil
import struct
import tarfile
from contextlib import suppress
from itertools import count

import pytest
import xxhash

from tests.support.catalog import catalog_table, open_catalog, sealed
from tests.support.gate import Gate
from tests.support.ingest import names, run_worker, worker_job
from tests.support.processes import kill
from tests.support.server import ROOT, Server
from tests.support.store import assert_verifies, slabd

OLD_FORMAT, NEW_FORMAT = (f"slabd store format {n}\nshards 2\n" for n in (1, 2))
UPLOAD = "uploads/Sto2lT"
TENSOR = "/v1/models/uploaded/tensors/w"

# What slabd 0.1.0 answers on this store.
VERSIONS = {
    "/v1/models/m": "7bf9be25fc3579e95de2d7bee7be0356",
    "/v1/models/uploaded": "f34726d6233946efdf6eb57e08d79407",
    "/v1/trajectories/aligned": "f9b67fb546c5faeb191209700c201d7c",
}
ETAGS = {
    TENSOR: '"3c1d08c852737fe778cb558b2cead9a3"',
    "/v1/trajectories/two_groups/file": '"dbf71d147d547cad7714bec662d558db"',
}
SECOND_PAGES = {
    "/v1/models?limit=1": "75706c6f6164656400ce482d",
    "/v1/trajectories?limit=2": "6f6e655f61746f6d8fe479fc",
    "/v1/trajectories/two_groups/frames?limit=2": "b4cb917b9c980fe1060142fd8dcee292a49786ff01020001"
    "00000a74776f5f67726f7570730065e7a345",
}


@pytest.fixture
def store(tmp_path):
    with tarfile.open(ROOT / "tests/stores/format-1.tar.gz") as files:
        files.extractall(tmp_path / "old")
    return (tmp_path / "old/store").rename(tmp_path / "store")


@pytest.fixture
def model(store):
    return (store / UPLOAD).read_bytes()


def contents(store):
    """All that a migration changes."""
    return [(store / name).read_bytes() for name in ("format", "catalog.mdb", UPLOAD)]


def assert_migrates_whole(store, model):
    with Server(None, store) as server:
        assert (store / "format").read_text() == NEW_FORMAT
        assert {path: server.json(path)["version"] for path in VERSIONS} == VERSIONS
        assert {path: server.get(path).headers["ETag"] for path in ETAGS} == ETAGS
        for path, cursor in SECOND_PAGES.items():
            second = server.json(server.json(path)["next"])["items"]
            assert second and server.json(path, cursor=cursor)["items"] == second
        assert server.read(TENSOR) == model[-24:]
    assert_verifies(store)


def register_in_place(store):
    """Gives the upload its present path and stamp, as 0.1.0 does on starting."""

    def string(text):
        length = [len(text)] if len(text) < 128 else [len(text) & 127 | 128, len(text) >> 7]
        return bytes(length) + text + b"\0"

    path, info = bytes(store / UPLOAD), (store / UPLOAD).stat()
    stamp = struct.pack("<4Q", info.st_size, info.st_ino, info.st_mtime_ns, info.st_ctime_ns)
    for table in ("model_details", "sources"):
        with catalog_table(store, table) as txn:
            for key, value in [row for row in txn.cursor() if UPLOAD.encode() in row[1]]:
                rest = value[:-8].partition(UPLOAD.encode() + b"\0")[2]
                head = stamp if table == "model_details" and key[4:5] == b"f" else b""
                txn.delete(key)
                if table == "sources":
                    key = xxhash.xxh3_128_digest(path) + key[16:]
                txn.put(key, sealed(key, head + string(path) + rest))


def test_a_kill_at_each_step_of_a_migration_loses_nothing(store, model, tmp_path):
    formats = set()
    for number in count():
        copy, passed = shutil.copytree(store, tmp_path / f"store{number}"), count()
        with Gate(tmp_path) as gate:
            gate.once(lambda _: next(passed) == number, lambda s: kill(s.pid))  # noqa: B023
            with suppress(AssertionError):
                Server(None, copy, env=gate.env, ready=False).kill()
        found = (copy / "format").read_text()
        formats.add(found)
        # 0.1.0 looks only at the format file, so that must be the first to change.
        assert found != OLD_FORMAT or contents(copy) == contents(store)
        assert_verifies(copy)
        assert slabd("backup", "--store", copy, tmp_path / f"backup{number}").returncode == 0
        assert_migrates_whole(copy, model)
        assert_migrates_whole(tmp_path / f"backup{number}", model)
        if found == NEW_FORMAT:
            break
    assert formats == {OLD_FORMAT, NEW_FORMAT + "migrating from 1\n", NEW_FORMAT}


def hold_as_a_server_does(store):
    """A read lock on the byte that stands for this boot and this PID namespace."""
    with open("/proc/sys/kernel/random/boot_id", "rb") as boot:
        place = xxhash.xxh3_64_intdigest(boot.read(), os.stat("/proc/self/ns/pid").st_ino)
    file = open(store / "users.lock", "a+")  # noqa: SIM115
    fcntl.lockf(file, fcntl.LOCK_SH, 1, (place >> 2) + 1)
    return file


def hold_as_a_library_handle_does(store):
    file = open(store / "uploads/frames", "w")  # noqa: SIM115
    fcntl.flock(file, fcntl.LOCK_EX)
    return file


@pytest.mark.parametrize("hold", [hold_as_a_server_does, hold_as_a_library_handle_does])
def test_a_store_that_another_process_has_open_is_left_alone(store, model, data, hold):
    before = contents(store)
    with hold(store):
        served = slabd("serve", "--store", store, "--listen", "127.0.0.1:0")
        for result in (served, run_worker(store, data)):
            assert result.returncode and "format 1 and another process has it" in result.stderr
        assert_verifies(store)
    assert contents(store) == before
    assert_migrates_whole(store, model)


def test_verify_and_backup_never_migrate(store, model, tmp_path):
    before = contents(store)
    assert "2 models, 5 trajectories, 0 datasets, 1 caches" in assert_verifies(store)
    assert slabd("backup", "--store", store, tmp_path / "backup").returncode == 0
    assert contents(store) == before
    assert (tmp_path / "backup/format").read_text() == OLD_FORMAT
    assert b"pending_jobs" not in (tmp_path / "backup/catalog.mdb").read_bytes()
    assert_migrates_whole(tmp_path / "backup", model)


def test_slabd_ingest_migrates(store, model, data):
    assert worker_job(store, data, ranks=2)["state"] == "done"
    assert (store / "format").read_text() == NEW_FORMAT
    assert_migrates_whole(store, model)


def test_a_migrated_upload_has_a_checksum(store, model):
    assert_migrates_whole(store, model)
    (store / UPLOAD).write_bytes(model[:-1] + b"?")
    assert "fails its checksum" in slabd("verify", "--store", store).stdout


@pytest.mark.parametrize("is_restored", [False, True])
def test_an_upload_at_its_registered_path_keeps_its_version(store, model, tmp_path, is_restored):
    register_in_place(store)
    if is_restored:
        shutil.copytree(store.rename(tmp_path / "kept"), store, copy_function=shutil.copyfile)
    assert_migrates_whole(store, model)


@pytest.mark.parametrize("harm", ["written to", "cut", "removed"])
def test_an_upload_that_was_harmed_before_is_refused_and_kept(store, model, serve, harm):
    register_in_place(store)
    if harm == "removed":
        (store / UPLOAD).unlink()
    else:
        (store / UPLOAD).write_bytes(model[:-1] + (b"" if harm == "cut" else b"?"))
    server = serve("--no-scan")
    assert names(server, "models") == ["m", "uploaded"]
    assert UPLOAD in server.get(TENSOR).problem(409)
    assert 'model "uploaded"' in slabd("verify", "--store", store).stdout
    assert (store / UPLOAD).exists() == (harm != "removed")
    server.upload("uploaded", model, if_exists="replace")
    assert server.read(TENSOR) == model[-24:]
    assert_verifies(store)


def test_an_upload_whose_record_is_damaged_keeps_its_file(store, model, serve):
    with catalog_table(store, "models") as txn:
        txn.put(b"uploaded", b"\x7f" + txn.get(b"uploaded")[1:])
    assert serve("--no-scan").request("DELETE", "/v1/models/m").status == 204
    assert (store / UPLOAD).read_bytes() == model


def test_a_store_of_format_2_gets_a_table_that_it_lacks(store, model):
    assert_migrates_whole(store, model)
    with open_catalog(store) as env, env.begin(write=True) as txn:
        txn.drop(env.open_db(b"pending_jobs", txn))
    assert_verifies(store)
    assert_migrates_whole(store, model)
    with catalog_table(store, "pending_jobs") as txn:
        assert not list(txn.cursor())
