"""The stock huggingface_hub client against /hub, where the repositories are plain folders."""

import http.client
import os
import re
import shutil
from pathlib import Path

import pytest
from huggingface_hub import errors, get_hf_file_metadata

from tests.support.hub import client
from tests.support.ingest import files_in, fill, tiny_model
from tests.support.models import Tensor, write, write_sharded
from tests.support.server import Server

W = Tensor.random("F32", (4,))

# What each repository must hold, besides the index and shards of org/net.
REPOSITORIES = {
    "org/net": {
        "config.json": b"{}",
        "README.md": b"",
        "spiece.model": bytes(range(256)),
        "source.spm": b"Marian",
        "bpe.codes": b"BERTweet",
        "prophetnet.tokenizer": b"ProphetNet",
        "onnx/model.onnx": b"by --hub-files, as a name",
        "extra/voice.dat": b"by --hub-files, as a path",
        "1_Pooling/config.json": b"[1]",
        "1_Pooling.txt": b"sorts before the folder",
        "tree/a b+c%.PY": b"pass",
        "2_Dense/model.safetensors": tiny_model("dense"),
        "model.fp16.safetensors": tiny_model("half"),
    },
    "pipeline": {
        "model_index.json": b"{ }",
        "scheduler/scheduler_config.json": b"[2]",
        "unet/diffusion_pytorch_model.safetensors": tiny_model("unet"),
    },
    "adapters": {"a/adapter_model.safetensors": tiny_model("a"), "a/adapter_config.json": b"[3]"},
} | {
    f"words/{word}": {"model.safetensors": tiny_model(word), "tree/resolve/a.json": b"[4]"}
    for word in ("tree", "resolve", "revision", "refs", "paths-info", "auth-check")
}
WITHHELD = [
    "org/net/pytorch_model.bin",
    "org/net/broken.safetensors",
    "org/net/.token.json",
    "org/net/.hidden.onnx",
    "org/net/secret.onnx",
    "org/net/voice.dat",
    "org/net/.git/config.json",
    "org/net/private/notes.txt",
    "org/net/secret.json",
    "adapters/notes.txt",
    "solo.json",
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("hub")
    data, net = root / "data", root / "data/org/net"
    write_sharded(net, {"model-1.safetensors": {"a": W}, "model-2.safetensors": {"b": W}})
    expected = REPOSITORIES | {"org/net": REPOSITORIES["org/net"] | files_in(net)}
    for name, files in REPOSITORIES.items():
        fill(data / name, files)
    fill(data, dict.fromkeys(WITHHELD, b"withheld") | {"solo.safetensors": tiny_model()})
    (net / "link.json").symlink_to(write(root / "outside/config.json", b"withheld"))
    (net / "linked").symlink_to(root / "outside")
    (net / "again").symlink_to(".")
    os.mkfifo(net / "pipe.txt")
    flags = ["--exclude", "private", "--exclude", "secret.*"]
    flags += ["--hub-files", "*.onnx", "--hub-files", "extra/*.dat"]
    with Server(data, root / "store", *flags) as server:
        server.expected = expected | {"solo": {"solo.safetensors": tiny_model()}}
        yield server


@pytest.mark.parametrize("name", [*REPOSITORIES, "solo"])
def test_a_snapshot_holds_the_weights_and_their_companions_and_nothing_else(server, name, tmp_path):
    folder = client(server).snapshot_download(name, cache_dir=tmp_path)
    assert files_in(folder) == server.expected[name]
    info = client(server).model_info(name, files_metadata=True)
    assert (info.id, info.sha) == (name, Path(folder).name)
    sizes = {path: len(content) for path, content in server.expected[name].items()}
    assert {file.rfilename: file.size for file in info.siblings} == sizes


def test_what_is_not_listed_cannot_be_fetched(server):
    odd = ["link.json", "linked/config.json", "pipe.txt", "1_Pooling", "config.json%00"]
    paths = [*WITHHELD[:-2], *(f"org/net/{path}" for path in [*odd, "..%2F..%2Fsolo.json"])]
    urls = [path.replace("org/net/", "org/net/resolve/main/") for path in paths]
    for url in [*urls, "adapters/resolve/main/notes.txt", "solo/resolve/main/solo.json"]:
        reply = server.get(f"/hub/{url}")
        reply.problem(404)
        assert reply.headers["X-Error-Code"] == "EntryNotFound", url
        assert "has no file" in reply.headers["X-Error-Message"]


@pytest.mark.parametrize(
    ("name", "file", "revision", "error"),
    [
        ("org/ne", "config.json", None, errors.RepositoryNotFoundError),
        ("pipeline/scheduler", "scheduler_config.json", None, errors.RepositoryNotFoundError),
        ("org/net", "config.json", "refs/pr/1", errors.RevisionNotFoundError),
        ("org/net", "config.json", "0" * 40, errors.RevisionNotFoundError),
        ("org/net", "model.safetensors", None, errors.RemoteEntryNotFoundError),
    ],
)
def test_the_client_is_told_what_is_missing(server, tmp_path, name, file, revision, error):
    with pytest.raises(error):
        client(server).hf_hub_download(name, file, revision=revision, cache_dir=tmp_path)
    with pytest.raises(error):
        list(client(server).list_repo_tree(name, file, revision=revision))


def test_a_tree_is_listed_by_folder(server):
    def listing(*folder, **options):
        entries = client(server).list_repo_tree("pipeline", *folder, **options)
        return [(entry.path, getattr(entry, "size", None)) for entry in entries]

    top = [("model_index.json", 3), ("scheduler", None), ("unet", None)]
    scheduler = [("scheduler/scheduler_config.json", 3)]
    unet = [("unet/diffusion_pytorch_model.safetensors", len(tiny_model("unet")))]
    assert listing() == top
    assert listing("scheduler") == scheduler
    assert listing(recursive=True) == sorted(top + scheduler + unet)


def test_files_have_distinct_git_ids_and_take_ranges(server):
    tree = server.json("/hub/api/models/org/net/tree/main", recursive="true")
    ids = {entry["oid"] for entry in tree if entry["type"] == "file"}
    assert len(ids) == len(server.expected["org/net"])
    url = "/hub/org/net/resolve/main/spiece.model"
    head = server.request("HEAD", url, headers={"Accept-Encoding": "gzip, zstd"})
    assert (head.status, head.headers["Content-Length"]) == (200, "256")
    assert re.fullmatch('"[0-9a-f]{40}"', head.headers["ETag"])
    assert head.headers["X-Repo-Commit"] == server.json("/hub/api/models/org/net")["sha"]
    assert server.get(url, {"Range": "bytes=254-99999"}).body == b"\xfe\xff"


def test_a_change_makes_a_new_commit_and_changed_shards_fail_a_warm_client(serve, data, tmp_path):
    index = write_sharded(data / "m", {"1.safetensors": {"a": W}})
    fill(data / "m", {"config.json": b"[1]"})
    server = serve()
    hub, cache = client(server), tmp_path / "cache"
    first = Path(hub.snapshot_download("m", cache_dir=cache))
    pinned = get_hf_file_metadata(f"{hub.endpoint}/m/resolve/main/config.json", token=False)
    resumed = pinned.location.removeprefix(server.url)
    assert server.get(resumed, {"Range": "bytes=1-"}).body == b"1]"

    fill(data / "m", {"config.json": b"[2]"})
    assert server.get(resumed, {"Range": "bytes=1-"}).headers["X-Error-Code"] == "RevisionNotFound"
    assert Path(hub.hf_hub_download("m", "config.json", cache_dir=cache)).read_bytes() == b"[2]"

    write_sharded(data / "m", {"1.safetensors": {"b": W}})
    for file in (index.name, "1.safetensors"):
        assert "ingest" in server.get(f"/hub/m/resolve/main/{file}").problem(409)
        with pytest.raises(errors.RevisionNotFoundError, match="being written"):
            hub.hf_hub_download("m", file, cache_dir=cache)
    with pytest.raises(errors.RevisionNotFoundError, match="being written"):
        hub.snapshot_download("m", cache_dir=cache)
    server.ingest("m")
    assert files_in(hub.snapshot_download("m", cache_dir=cache)) == files_in(data / "m")
    assert files_in(first)["config.json"] == b"[1]"

    server.request("DELETE", "/v1/models/m")
    assert server.get("/hub/m/resolve/main/config.json").headers["X-Error-Code"] == "RepoNotFound"


def test_a_file_that_changes_while_it_is_sent_is_cut_short(serve, data):
    fill(data, {"m/model.safetensors": tiny_model(), "m/vocab.txt": b""})
    os.truncate(data / "m/vocab.txt", 256 << 20)
    server = serve()
    server.connection.request("GET", "/hub/m/resolve/main/vocab.txt")
    reply = server.connection.getresponse()
    with (data / "m/vocab.txt").open("r+b") as file:
        file.seek(200 << 20)
        file.write(b"new")
    with pytest.raises(http.client.IncompleteRead) as cut:
        reply.read()
    assert b"new" not in cut.value.partial


def test_a_data_folder_that_is_a_model_is_a_repository(serve, data, tmp_path):
    files = {"model.safetensors": tiny_model(), "head/model.safetensors": tiny_model("h")}
    fill(data, files | {"vocab.txt": b"a"})
    server = serve(store="data/store")
    fill(server.store, {"notes.txt": b"withheld"})
    folder = client(server).snapshot_download("data", cache_dir=tmp_path / "cache")
    assert files_in(folder) == files | {"vocab.txt": b"a"}


def test_a_changed_file_is_taken_in_at_once_unless_it_is_half_written(serve, data, tmp_path):
    weights, new = write(data / "m/model.safetensors", tiny_model("old")), tiny_model("newer")
    old_checkpoint = write(data / "m/step-1/model.safetensors", tiny_model("step"))
    server = serve()
    hub = client(server)

    def fetch():
        return Path(hub.hf_hub_download("m", weights.name, cache_dir=tmp_path / "c")).read_bytes()

    assert fetch() == tiny_model("old")
    shutil.rmtree(old_checkpoint.parent)
    assert hub.list_repo_files("m") == [weights.name]
    for step in (weights.unlink, lambda: write(weights, new[:-1]), lambda: server.ingest("m")):
        step()
        with pytest.raises(errors.RevisionNotFoundError, match="being written"):
            fetch()
    write(weights, new)
    server.ingest("m")
    assert fetch() == new

    write(weights, tiny_model("newest"))
    assert fetch() == tiny_model("newest")
    commit = hub.model_info("m").sha
    server.ingest("m")
    assert hub.model_info("m").sha == commit

    weights.unlink()
    weights.symlink_to(write(tmp_path / "outside.safetensors", new))
    assert "outside" in server.get(f"/hub/m/resolve/main/{weights.name}").problem(409)


def test_a_model_that_was_removed_and_is_being_copied_back_fails_a_warm_client(
    serve, data, tmp_path
):
    files = {"m": "m/model.safetensors", "solo": "solo.safetensors"}
    fill(data, dict.fromkeys(files.values(), tiny_model("old")))
    server = serve()

    def fetch(name):
        return client(server).hf_hub_download(
            name, Path(files[name]).name, cache_dir=tmp_path / "c"
        )

    for name, path in files.items():
        fetch(name)
        (data / path).unlink()
    server.ingest(".")
    assert server.items("/v1/models") == []
    fill(data, dict.fromkeys(files.values(), tiny_model("new")[:-1]))
    server.ingest(".")
    for name in files:
        with pytest.raises(errors.RevisionNotFoundError, match="being written"):
            fetch(name)


CARDS = [
    ("pipeline_tag: fill-mask\nlibrary_name: timm\ntags: [a, 'b c']", "fill-mask", ["a", "b c"]),
    ("x:\n- pipeline_tag: no\ny: &y tags\nz: *y\npipeline_tag: 'q'\r\ntags:\n- t", "q", ["t"]),
    ("pipeline_tag: null\ntags: one", None, ["one"]),
    ("pipeline_tag: [a]\ntags: [[a]]", None, []),
    ("pipeline_tag: a\ntags: [unclosed", None, []),
    ("tags: " + "[" * 100_000, None, []),
]


def test_the_model_card_tells_the_task(serve, data):
    fill(data, {"m/model.safetensors": tiny_model()})
    hub = client(serve())
    for card, task, tags in CARDS:
        fill(data, {"m/README.md": f"---\n{card}\n---\npipeline_tag: prose\n".encode()})
        info = hub.model_info("m")
        assert (info.pipeline_tag, info.tags) == (task, tags), card[:80]
        assert info.library_name == ("timm" if "timm" in card else None)


def test_every_error_is_explained_in_a_header(server):
    url = "/hub/org/net/resolve/main/config.json"
    for path, headers in [
        (f"{url}?colour=red", {}),
        (url, {"Range": "bytes=99-"}),
        ("/hub/api/datasets/org/net", {}),
        ("/hub/org/absent/resolve/main/config.json", {}),
    ]:
        reply = server.get(path, headers)
        assert reply.headers["X-Error-Message"] == reply.json()["detail"]
    reply = server.get(f"{url}%0D%0AX-Other:%201")
    assert "X-Other" not in reply.headers and "X-Other" in reply.headers["X-Error-Message"]
