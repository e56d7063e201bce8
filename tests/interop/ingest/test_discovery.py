"""Which files a scan picks, what they are named, and that no path leaves the data folders."""

import gzip
import json

import pytest

from tests.support.con import con_text
from tests.support.gate import Gate
from tests.support.ingest import by_path, fill, names, tiny_model
from tests.support.server import wait_until

TEXT = con_text()


def index_of(*shards):
    return json.dumps({"weight_map": {shard: shard for shard in shards}}).encode()


def test_files_are_picked_by_suffix_and_named_by_path(serve, data):
    trajectories = {
        "a.con": "a",
        "a.con.gz": "a.con.gz",
        "runs/B.CON.GZ": "runs/B",
        "runs/v1.2.convel": "runs/v1.2",
        "T=300 K/å%.con": "T=300 K/å%",
    }
    models = {
        "model.safetensors": "data",
        "bert/model.safetensors": "bert",
        "bert/model.fp16.SafeTensors": "bert/model.fp16",
        "bert/mymodel.safetensors": "bert/mymodel",
        "a.safetensors": "a",
    }
    passed_over = [
        ".hidden.con",
        ".git/x.con",
        "._a.safetensors",
        "a.con.bak",
        "old/x.con",
        "y.tmp.con",
    ]
    fill(
        data,
        dict.fromkeys([*trajectories, *passed_over], TEXT) | dict.fromkeys(models, tiny_model()),
    )
    fill(data, {"a.con.gz": gzip.compress(TEXT), "data_is_the_store/uploads/x.con": TEXT})
    server = serve("--exclude", "old", "--exclude", "*.tmp.*", store="data/data_is_the_store")
    job = server.json("/v1/jobs/1")
    assert {file["path"]: file["name"] for file in job["files"]} == trajectories | models
    server.request("POST", "/v1/ingest", {"paths": ["data_is_the_store/uploads"]}).problem(403)


def test_a_name_stays_with_its_file(serve, data):
    fill(data, {"a.con.gz": gzip.compress(TEXT)})
    server = serve()
    server.upload("b", TEXT)
    fill(data, {"a.con": con_text(seed=1), "b.con": con_text(seed=2)})
    (data / "a.con.gz").unlink()
    job = server.ingest(".")
    assert [file["name"] for file in job["files"]] == ["a.con", "b.con"]
    assert all("belongs to another file" in file["warnings"][0] for file in job["files"])
    assert server.read("/v1/trajectories/a/file") == server.read("/v1/trajectories/b/file") == TEXT


def test_a_data_folder_that_has_moved_keeps_its_names(serve, data, tmp_path):
    fill(data, {"a.con": TEXT, "m/model.safetensors": tiny_model()})
    serve().stop()
    server = serve(data=data.rename(tmp_path / "moved"))
    assert (names(server), names(server, "models")) == (["a"], ["m"])
    assert server.get("/v1/models/m/tensors/w").status == 200


def test_a_shard_is_never_a_model_even_if_it_came_before_its_index(serve, data):
    fill(data, {f"m/{n}.safetensors": tiny_model(f"{n}.safetensors") for n in "ab"})
    server = serve()
    assert names(server, "models") == ["m/a", "m/b"]
    fill(data, {"m/model.safetensors.index.json": index_of("a.safetensors", "b.safetensors")})
    job = server.ingest("m/a.safetensors")
    assert list(by_path(job)) == ["m/model.safetensors.index.json"]
    assert names(server, "models") == ["m"]


def test_a_hub_cache_is_named_by_repository_and_follows_its_main(serve, data):
    repository = data / "models--org--net"

    def download(commit):
        fill(repository, {f"blobs/{commit}": tiny_model(commit), "refs/main": commit.encode()})
        for folder in ("", "text/"):
            link = repository / f"snapshots/{commit}/{folder}model.safetensors"
            link.parent.mkdir(parents=True)
            link.symlink_to(repository / "blobs" / commit)

    download("old")
    server = serve()
    download("new")
    assert server.ingest(".")["state"] == "done"
    assert names(server, "models") == ["org/net", "org/net/text"]
    assert server.get("/v1/models/org/net/tensors/new").status == 200

    inside = serve(data=repository / "snapshots/new", store="other")
    assert names(inside, "models") == ["org/net", "org/net/text"]


def test_named_folders_prefix_names_and_paths(serve, tmp_path):
    fill(tmp_path, {"one/a.con": TEXT, "two/a.con": TEXT, "two/model.safetensors": tiny_model()})
    server = serve("--data", f"x={tmp_path}/one", "--data", f"y={tmp_path}/two", data=None)
    assert (names(server), names(server, "models")) == (["x/a", "y/a"], ["y"])
    assert list(by_path(server.ingest("y/a.con", tmp_path / "one"))) == ["x/a.con", "y/a.con"]
    assert "x/" in server.request("POST", "/v1/ingest", {"paths": ["a.con"]}).problem(404)
    server.request("POST", "/v1/ingest", {"paths": ["x/../../a.con"]}).problem(403)


def test_no_path_leaves_the_data_folder(serve, data, tmp_path):
    fill(
        tmp_path,
        {"outside/s.con": TEXT, "outside/s.safetensors": tiny_model(), "data2/s.con": TEXT},
    )
    fill(data, {"in/a.con": TEXT, "m.safetensors.index.json": index_of("../outside/s.safetensors")})
    links = {
        "out": "../outside",
        "out.con": "../outside/s.con",
        "ok.con": "in/a.con",
        "in/up": "..",
    }
    for link, target in (links | {"loop.con": "loop.con"}).items():
        (data / link).symlink_to(target)
    server = serve()
    assert (names(server), names(server, "models")) == (["in/a", "ok"], [])
    failed = {file["path"] for file in server.items("/v1/jobs/1/files", status="failed")}
    assert failed == {"out", "out.con", "loop.con", "m.safetensors.index.json"}

    escapes = ["..", "../outside/s.con", "in/../../outside", "out/s.con", "out/absent", "out.con"]
    for path in [*escapes, "../absent", f"{tmp_path}/data2/s.con", f"{data}/../outside"]:
        detail = server.request("POST", "/v1/ingest", {"paths": [path]}).problem(403)
        assert path in detail
    server.request("POST", "/v1/ingest", {"paths": ["absent.con"]}).problem(404)

    server.stop()
    assert names(serve("--follow-symlinks")) == ["in/a", "ok", "out", "out/s"]


def test_a_scan_leaves_failed_and_deleted_files_alone_until_they_change(serve, data):
    fill(data, {"bad.con": b"junk\n" * 20, "deleted.con": TEXT, "kept.con": TEXT})
    with serve() as server:
        assert "bad.con" in server.log()
        assert server.request("DELETE", "/v1/trajectories/deleted").status == 204
    (data / "deleted.con").chmod(0o600)
    server = serve("--rescan", "1")
    assert server.json("/v1/jobs")["total"] == 1 and names(server) == ["kept"]

    fill(data, {".bad.con": TEXT})
    (data / ".bad.con").rename(data / "bad.con")
    wait_until(lambda: names(server) == ["bad", "kept"], "the rescan")
    assert list(by_path(server.json("/v1/jobs/2"))) == ["bad.con"]
    assert server.ingest("deleted.con")["counts"]["ingested"] == 1


@pytest.mark.parametrize(
    ("link", "cause"),
    [("runs", "Too many levels"), ("nothing", "missing")],
    ids=["error", "unseen"],
)
def test_a_scan_tries_a_file_again_that_was_out_of_reach(serve, data, tmp_path, link, cause):
    def hide(_):
        (data / "runs").rename(tmp_path / "hidden")
        (data / "runs").symlink_to(link)

    fill(data, {"runs/a.con": TEXT})
    with Gate(tmp_path) as gate, serve("--no-scan", env=gate.env) as server:
        # The worker's first commit comes between listing the files and reading them.
        gate.once(lambda step: step.kind == "commit" and step.pid != server.process.pid, hide)
        assert cause in server.ingest("runs")["files"][0]["error"]
    (data / "runs").unlink()
    (tmp_path / "hidden").rename(data / "runs")
    assert names(serve()) == ["runs/a"]


def test_the_shards_of_an_index_that_is_cut_do_not_show(serve, data):
    shards = [f"model-0000{n}-of-00002.safetensors" for n in (1, 2)]
    fill(data, {f"{folder}/{shard}": tiny_model(shard) for shard in shards for folder in "ab"})
    fill(data, {"a/model.safetensors.index.json": index_of(*shards)[:-9]})
    server = serve()
    assert names(server, "models") == [f"b/{shard.split('.')[0]}" for shard in shards]
    assert "no index" in by_path(server.json("/v1/jobs/1"))[f"b/{shards[0]}"]["warnings"][0]


def test_a_scan_does_not_make_later_requests_accept_a_cut_file(serve, data):
    fill(data, {"a.con": TEXT})
    server = serve()
    fill(data, {"a.con": TEXT[:-100]})
    assert server.ingest("a.con")["state"] == "failed"
    assert server.read("/v1/trajectories/a/file") == TEXT


def test_a_request_can_refuse_the_tail_that_a_scan_dropped(serve, data):
    fill(data, {"a.con": TEXT[:-100]})
    server = serve()
    assert server.ingest("a.con")["counts"]["unchanged"] == 1
    assert server.ingest("a.con", allow_partial_tail=False)["state"] == "failed"
