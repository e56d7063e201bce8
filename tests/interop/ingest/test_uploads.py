"""An uploaded model belongs to its store, wherever that is."""

import os
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen

import numpy as np
import pytest
import xxhash
from safetensors.numpy import save

from tests.support.catalog import catalog_table, sealed
from tests.support.con import con_text
from tests.support.gate import Gate
from tests.support.ingest import fill, names, tiny_model
from tests.support.namespaces import confined
from tests.support.server import Server, read_reply
from tests.support.store import assert_verifies, slabd

WEIGHTS = np.arange(200_000, dtype=np.float32)
MODEL = save({"w": WEIGHTS})
TENSOR = "/v1/models/m/tensors/w"
HUB_FILE = "/hub/m/resolve/main/model.safetensors"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A store with the uploads m and other, and the version of m."""
    with Server(None, tmp_path_factory.mktemp("original"), "--shards", "1") as server:
        server.upload("m", MODEL)
        server.upload("other", tiny_model())
        return server.store, server.json("/v1/models/m")["version"]


@pytest.fixture
def store(original, tmp_path):
    """A copy of it, which has been served where it lies."""
    with Server(None, shutil.copytree(original[0], tmp_path / "store")) as server:
        server.read(TENSOR)
        return server.store


def file_of_m(store):
    [file] = [path for path in store.glob("uploads/*") if path.stat().st_size == len(MODEL)]
    return file


def flip_last_bit(file):
    """The size and the modification time stay."""
    before = file.stat()
    file.write_bytes(MODEL[:-1] + bytes([MODEL[-1] ^ 1]))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "script, place",
    [
        ("mv store new", "new"),
        ("cp -r store new", "new"),
        ("mv backup new", "new"),
        ("rm -r store && cp -r backup store", "store"),
        ("cp -r backup/. store", "store"),
        ("tar cf all.tar store && rm -r store && tar xf all.tar", "store"),
    ],
)
def test_a_store_may_be_moved_copied_and_restored(original, store, serve, tmp_path, script, place):
    assert slabd("backup", "--store", store, tmp_path / "backup").returncode == 0
    subprocess.run(script, shell=True, cwd=tmp_path, check=True)
    assert_verifies(tmp_path / place)
    server = serve(store=place)
    # A deletion has every unused file removed.
    assert server.request("DELETE", "/v1/models/other").status == 204
    assert server.read(TENSOR, version=original[1]) == WEIGHTS.tobytes()
    assert [path.read_bytes() for path in server.store.glob("uploads/*")] == [MODEL]


def test_a_second_server_through_a_bind_mount_takes_nothing_away(store, serve, tmp_path):
    (tmp_path / "view").mkdir()
    first = serve()
    with serve(store="view", prefix=confined(f"mount --bind {store} {tmp_path}/view")) as second:
        assert second.read(TENSOR) == WEIGHTS.tobytes()
        second.upload("theirs", tiny_model("theirs"))
    first.upload("next", tiny_model())
    assert first.read(TENSOR) == WEIGHTS.tobytes()
    assert first.read("/v1/models/theirs/tensors/theirs") == tiny_model()[-24:]


def test_every_way_to_read_survives_a_chmod_of_a_live_store(store, serve):
    server = serve()
    paths = [TENSOR, f"{TENSOR}/stats", "/v1/models/m/batch", "/v1/models/other/diff?with=m"]
    for path in [*paths, HUB_FILE]:
        before = server.read(path)
        subprocess.run(["chmod", "-R", "g+r", store], check=True)
        assert server.read(path) == before
    assert before == MODEL


@pytest.mark.parametrize(
    "path", ["/v1/models/large/tensors/w", "/hub/large/resolve/main/model.safetensors"]
)
def test_a_chmod_does_not_cut_a_download_short(serve, path):
    server, weights = serve(), np.arange(4 << 20, dtype=np.float32)
    server.upload("large", save({"w": weights}))
    with server.send(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n") as wire:
        wire.recv(1, socket.MSG_PEEK)
        subprocess.run(["chmod", "-R", "g+r", server.store], check=True)
        assert read_reply(wire).body.endswith(weights.tobytes())


def test_many_readers_of_a_restored_upload_have_it_read_through_once(store, serve):
    server = serve()
    file_of_m(store).chmod(0o640)

    def bytes_read():
        with open(f"/proc/{server.process.pid}/io") as counts:
            return int(counts.readline().split()[1])

    def first_value(_):
        with urlopen(f"{server.url}{TENSOR}?slice=7:8") as reply:
            return reply.read()

    before = bytes_read()
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(first_value, range(16))) == {WEIGHTS[7:8].tobytes()}
    assert len(MODEL) <= bytes_read() - before < 2 * len(MODEL)


def test_the_stored_checksum_is_that_of_the_whole_file(store):
    with catalog_table(store, "model_details") as txn:
        stored = [value[1:17] for key, value in txn.cursor() if key[4:] == b"u"]
    assert stored == [xxhash.xxh3_128_digest(content) for content in (MODEL, tiny_model())]


@pytest.mark.parametrize("harm, cause", [(flip_last_bit, "checksum"), (os.remove, "missing")])
def test_a_harmed_upload_is_refused_named_and_mended(store, serve, tmp_path, harm, cause):
    server = serve()
    harm(file_of_m(store))
    assert cause in server.get(TENSOR).problem(409)
    server.get(HUB_FILE).problem(409)
    result = slabd("verify", "--store", store)
    assert result.returncode == 1 and 'model "m"' in result.stdout and cause in result.stdout
    result = slabd("backup", "--store", store, tmp_path / "backup")
    assert result.returncode == 1 and 'model "m"' in result.stderr and cause in result.stderr

    server.request("POST", "/v1/ingest", tiny_model(), name="m").problem(409)
    assert server.upload("m", MODEL)["files"][0]["status"] == "ingested"
    assert server.read(TENSOR) == WEIGHTS.tobytes()
    assert server.upload("m", MODEL)["files"][0]["status"] == "unchanged"
    assert_verifies(store)


def test_a_harmed_file_that_is_put_right_is_served_under_its_version(original, store, serve):
    server, file = serve(), file_of_m(store)
    flip_last_bit(file)
    server.get(TENSOR).problem(409)
    file.write_bytes(MODEL)
    assert server.read(TENSOR, version=original[1]) == WEIGHTS.tobytes()


@pytest.mark.parametrize("part", ["key", "value"])
def test_no_model_s_file_is_removed_while_a_record_is_damaged(store, serve, part):
    with catalog_table(store, "models") as txn:
        value = txn.pop(b"m")
        txn.put(*((b"n", value) if part == "key" else (b"m", b"\x7f" + value[1:])))
    with serve() as server:
        server.upload("frames", con_text())
    kept = {path.read_bytes() for path in store.glob("uploads/*")}
    assert MODEL in kept and con_text() not in kept


def test_an_upload_whose_checksum_is_damaged_is_backed_up_and_mended(store, serve, tmp_path):
    with catalog_table(store, "model_details") as txn:
        txn.put(b"\0\0\0\1u", b"\x7f" + txn.get(b"\0\0\0\1u")[1:])
    assert 'model "m"' in slabd("verify", "--store", store).stdout
    assert slabd("backup", "--store", store, tmp_path / "backup").returncode == 0
    assert file_of_m(tmp_path / "backup").read_bytes() == MODEL
    server = serve()
    assert server.read(TENSOR) == WEIGHTS.tobytes()
    flip_last_bit(file_of_m(store))
    server.get(TENSOR).problem(500)
    assert server.upload("m", MODEL)["files"][0]["status"] == "ingested"
    assert_verifies(store)


def test_the_file_of_a_pending_job_is_kept_and_backed_up(store, serve, tmp_path):
    server, key = serve(), (1000).to_bytes(4, "big")
    fill(store, {"uploads/queued": con_text(), "uploads/stray": con_text()})
    with catalog_table(store, "pending_jobs") as txn:
        txn.put(key, sealed(key, b"\6queued\0"))
    assert server.request("DELETE", "/v1/models/other").status == 204
    assert {path.name for path in store.glob("uploads/*")} == {"queued", file_of_m(store).name}
    assert slabd("backup", "--store", store, tmp_path / "backup").returncode == 0
    assert (tmp_path / "backup/uploads/queued").read_bytes() == con_text()


def test_a_backup_keeps_a_model_that_is_deleted_while_it_is_written(store, serve, tmp_path):
    server = serve()
    with Gate(tmp_path) as gate:
        gate.once(
            lambda step: step.name == "catalog.mdb",
            lambda _: server.request("DELETE", "/v1/models/m"),
        )
        assert slabd("backup", "--store", store, tmp_path / "copy", env=gate.env).returncode == 0
    assert names(server, "models") == ["other"]
    assert serve(store="copy").read(TENSOR) == WEIGHTS.tobytes()
    assert server.request("DELETE", "/v1/models/other").status == 204
    assert not any(store.glob("uploads/*"))


def test_a_scanned_file_never_takes_the_name_of_an_upload(store, serve, data):
    fill(data, {"m.safetensors": tiny_model()})
    server = serve()
    assert names(server, "models") == ["m", "m.safetensors", "other"]
    assert server.read(TENSOR) == WEIGHTS.tobytes()
