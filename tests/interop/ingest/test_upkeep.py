"""Sweeps, damage and its repair, backups, and stores that are moved."""

import http.client
import random
import shutil
import subprocess
import tarfile

import pytest
import xxhash

from tests.support.con import con_text
from tests.support.ingest import fill, names, tiny_model
from tests.support.server import BIN, ROOT, wait_until
from tests.support.store import (
    assert_verifies,
    count_groups,
    flip,
    flip_in_place,
    shard_bytes,
    slabd,
    stored_groups,
    values_of,
)
from tests.support.xyz import xyz_frame

TEXTS = {"a": con_text(frames=150, atoms=30, seed=1), "b": con_text(frames=70, seed=2)}
FILES = {f"{name}.con": text for name, text in TEXTS.items()} | {"m.safetensors": tiny_model()}


def test_the_room_of_replaced_deleted_and_failed_files_is_used_again(serve, data):
    server = serve("--shards", "1")
    server.upload("kept", TEXTS["b"])
    sizes = []
    for seed in range(9):
        text = con_text(frames=256, atoms=40, seed=seed)
        if seed % 3 == 2:
            assert (
                server.upload("a", text + b"junk\n" * 20, if_exists="replace")["state"] == "failed"
            )
            assert server.request("DELETE", "/v1/trajectories/a").status == 204
            wait_until(lambda: count_groups(server.store) == 2, "the sweep")
        else:
            assert server.upload("a", text, if_exists="replace")["groups_new"] == 4
        sizes.append(shard_bytes(server.store))
    assert sizes[-1] < 3 * sizes[0]
    assert server.read("/v1/trajectories/kept/file") == TEXTS["b"]


def test_a_sweep_keeps_shared_groups_and_those_of_a_download(serve, data):
    large = con_text(frames=1500, atoms=150)
    fill(data, {"large.con": large, "start.con": con_text(frames=64, atoms=150)})
    server = serve()
    groups = count_groups(server.store)
    slow = http.client.HTTPConnection("127.0.0.1", server.port)
    slow.request("GET", "/v1/trajectories/large/file")
    reply = slow.getresponse()
    assert server.request("DELETE", "/v1/trajectories/large").status == 204
    server.upload("other", TEXTS["b"])
    assert count_groups(server.store) == groups + 2
    assert reply.read() == large
    slow.close()

    server.upload("other", TEXTS["b"])
    wait_until(lambda: count_groups(server.store) == 3, "the sweep")
    assert server.read("/v1/trajectories/start/file") == con_text(frames=64, atoms=150)


@pytest.fixture
def store(serve, data):
    fill(data, FILES)
    with serve("--shards", "1") as server:
        return server.store


def answers(server):
    """A reply or an error for each entry, having checked that any reply is right."""

    def read(url, expected):
        try:
            reply = server.get(url)
        except http.client.IncompleteRead as cut:
            assert expected.startswith(cut.partial)
            return False
        assert reply.body == expected if reply.status == 200 else reply.problem(500)
        return reply.status == 200

    works = {name: read(f"/v1/trajectories/{name}/file", text) for name, text in TEXTS.items()}
    return works | {"m": read("/v1/models/m/tensors/w", tiny_model()[-24:])}


CATALOG_TABLES = "trajectories trajectory_ids group_refs columns hash_runs sources counters"
CATALOG_TABLES += " models model_details tensors"


@pytest.mark.parametrize(
    "file, table",
    [("shard-0.mdb", table) for table in ("groups", "packs")]
    + [("catalog.mdb", table) for table in CATALOG_TABLES.split()],
)
def test_damage_is_reported_never_served_and_mended_by_ingest(serve, store, file, table):
    flip(store, file, table, -1 if table == "counters" else 0)
    result = slabd("verify", "--store", store)
    assert result.returncode == 1 and file in result.stdout

    server = serve("--no-scan")
    assert (names(server), names(server, "models")) == (["a", "b"], ["m"])
    broken = [name for name, works in answers(server).items() if not works]
    assert len(broken) <= 1 and all(f'"{name}"' in result.stdout for name in broken)
    assert broken or table not in ("packs", "trajectories", "group_refs", "models", "tensors")

    assert server.ingest(".")["state"] == "done"
    assert all(answers(server).values())
    server.stop()
    assert_verifies(store)


def test_a_sweep_renews_the_index_of_hashes_without_old_rows_or_stale_entries(serve, tmp_path):
    with tarfile.open(ROOT / "tests/stores/format-1.tar.gz") as files:
        files.extractall(tmp_path)
    with serve("--no-scan") as server:
        old = server.items("/v1/frames", format="json")
        for run in range(4):
            frames = [xyz_frame([["H", run, i, 0]]) for i in range(3000)]
            server.upload("a", b"".join(frames), if_exists="replace")
        for index in range(0, 3000, 37):
            found = server.json(f"/v1/frames/{xxhash.xxh3_128_hexdigest(frames[index])}")
            assert (found["trajectory"], found["frame"]) == ("a", index)
        assert old and all(server.get(f"/v1/frames/{f['hash']}").status == 200 for f in old)
        server.get(f"/v1/frames/{xxhash.xxh3_128_hexdigest(xyz_frame([['H', 0, 0, 0]]))}").problem(
            404
        )
        server.upload("b", frames[0])  # which waits for the last sweep
    assert_verifies(server.store)
    assert not values_of(server.store / "catalog.mdb", "frame_hashes")
    assert sum(map(len, values_of(server.store / "catalog.mdb", "hash_runs"))) < 8 * 3000


@pytest.mark.parametrize("frames", [400, 550], ids=["found by a merge", "found by the sweep"])
def test_a_damaged_page_of_hashes_is_an_error_until_it_is_built_anew(serve, frames):
    texts = [xyz_frame([["H", 0, i, 0]]) for i in range(frames)]
    url = f"/v1/frames/{xxhash.xxh3_128_hexdigest(texts[0])}"
    with serve() as server:
        server.upload("a", b"".join(texts))
    flip(server.store, "catalog.mdb", "hash_runs", -1)
    server = serve()
    server.get(url).problem(500)
    assert server.upload("b", TEXTS["b"])["state"] == "done"
    assert server.request("DELETE", "/v1/trajectories/b").status == 204
    wait_until(lambda: server.get(url).status == 200, "the sweep")
    assert_verifies(server.store)


def test_a_byte_flipped_on_disk_fails_only_the_trajectories_that_use_its_group(serve, store):
    shard, failures = store / "shard-0.mdb", []
    whole, groups = shard.read_bytes(), stored_groups(shard).values()
    for group in groups:
        shard.write_bytes(whole)
        flip_in_place(shard, group)
        with serve("--no-scan") as server:
            [broken] = [name for name, works in answers(server).items() if not works]
        assert f'trajectory "{broken}"' in slabd("verify", "--store", store).stdout
        failures.append(broken)
    assert sorted(failures) == ["a"] * 3 + ["b"] * 2
    assert serve("--no-scan").ingest(".")["groups_new"] == 1
    assert_verifies(store)


@pytest.mark.parametrize("table", ["jobs", "job_files"])
def test_a_damaged_job_harms_nothing_else_and_can_be_cleared(serve, store, table):
    flip_in_place(store / "catalog.mdb", values_of(store / "catalog.mdb", table)[0])
    result = slabd("verify", "--store", store)
    assert result.returncode == 1 and "job 1 " in result.stdout
    server = serve("--no-scan")
    reply = server.get("/v1/jobs/1")
    assert "damaged" in reply.json()["error"] if table == "jobs" else reply.problem(500)
    assert len(server.items("/v1/jobs")) == 1 and all(answers(server).values())
    assert server.request("DELETE", "/v1/jobs/1").json()["files"] == []
    assert_verifies(store)


def test_an_uploaded_model_whose_file_is_cut_is_reported_and_mended(serve):
    server = serve()
    server.upload("m", tiny_model())
    [file] = server.store.glob("uploads/*")
    file.write_bytes(tiny_model()[:-1])
    assert 'model "m"' in slabd("verify", "--store", server.store).stdout
    server.upload("m", tiny_model(), if_exists="replace")
    assert_verifies(server.store)


def test_caches_are_verified_and_backed_up(serve, tmp_path):
    server, sample = serve(), random.Random(1).randbytes(3000)
    for name in ("one", "two"):
        server.request("PUT", f"/v1/caches/{name}", {"config": "c"})
        server.request("PUT", f"/v1/caches/{name}/7", sample + name.encode())
        assert server.request("POST", f"/v1/caches/{name}/flush").status == 204
    assert "2 caches" in assert_verifies(server.store)
    copy = tmp_path / "copy"
    assert slabd("backup", "--store", server.store, copy).returncode == 0

    [file] = [path for path in copy.glob("caches/*.mdb") if sample + b"two" in path.read_bytes()]
    flip_in_place(file, sample)
    result = slabd("verify", "--store", copy)
    assert (
        result.returncode == 1 and 'cache "two"' in result.stdout and '"one"' not in result.stdout
    )
    restored = serve(store="copy")
    assert restored.read("/v1/caches/one/7") == sample + b"one"
    restored.get("/v1/caches/two/7").problem(500)
    assert restored.request("DELETE", "/v1/caches/two").status == 204
    assert "1 caches" in assert_verifies(copy)


def test_verify_survives_pages_of_nonsense(store):
    for file in ("catalog.mdb", "shard-0.mdb"):
        whole = (store / file).read_bytes()
        headers = b"".join(
            whole[at : at + 16] + b"\xfe" * 4080 for at in range(8192, len(whole), 4096)
        )
        (store / file).write_bytes(whole[:8192] + headers)
        result = slabd("verify", "--store", store)
        assert result.returncode == 1 and "damaged" in result.stdout
        (store / file).write_bytes(whole)
    assert "2 trajectories" in assert_verifies(store)


@pytest.mark.parametrize("command", [["verify"], ["backup", "copy"]])
def test_a_store_that_is_not_there_is_not_made(tmp_path, command):
    result = slabd(*command, "--store", tmp_path / "absent")
    assert result.returncode == 1 and "no store" in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("how", ["backup", "move", "copy"])
def test_a_store_elsewhere_serves_the_same(serve, store, tmp_path, how):
    with serve() as server:
        server.upload("up", tiny_model("u"))
        server.upload("gone", con_text(frames=200, atoms=50))
        server.request("DELETE", "/v1/trajectories/gone")
        wait_until(lambda: count_groups(store) == 5, "the sweep")
        listed = [server.json("/v1/models"), server.json("/v1/trajectories")]
        if how == "backup":
            assert slabd("backup", "--store", store, tmp_path / "other").returncode == 0
            assert shard_bytes(tmp_path / "other") < shard_bytes(store)
            assert "not empty" in slabd("backup", "--store", store, tmp_path / "other").stderr
    if how != "backup":
        (shutil.move if how == "move" else shutil.copytree)(store, tmp_path / "other")
    shutil.rmtree(store, ignore_errors=True)

    assert_verifies(tmp_path / "other")
    serve(store="other").stop()
    server = serve(store="other")
    assert [server.json("/v1/models"), server.json("/v1/trajectories")] == listed
    assert all(answers(server).values())
    assert server.read("/v1/models/up/tensors/u") == tiny_model("u")[-24:]


def test_a_store_in_use_is_refused_from_another_pid_namespace(serve):
    apart = ["unshare", "--user", "--map-root-user", "--pid", "--fork"]
    if subprocess.run([*apart, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot make a PID namespace")
    server = serve()
    command = [*apart, BIN / "slabd", "verify", "--store", server.store]
    assert "PID namespace" in subprocess.run(command, capture_output=True, text=True).stdout
    server.stop()
    assert "0 faults" in subprocess.run(command, capture_output=True, text=True).stdout
