"""The mirror of a Hub cache: its real commits and ids, and what clients keep of its answers."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import errors, get_hf_file_metadata, snapshot_download
from safetensors.numpy import load_file

from tests.support.hub import (
    add_snapshot,
    client,
    client_environment,
    etag_of,
    git_id,
    lfs_pointer,
    link,
    old_client_folder,
    round_robin,
    state_of,
    tree_entry,
)
from tests.support.ingest import files_in, names, tiny_model
from tests.support.models import Tensor, tensor_of, tensor_url, write
from tests.support.server import Server

REAL = "sentence-transformers/all-MiniLM-L6-v2"
OLD, NEW = git_id(b"an older commit"), git_id(b"a newer commit")
FILES = {
    ".gitattributes": b"*.safetensors filter=lfs",
    "README.md": b"---\npipeline_tag: fill-mask\n---\n",
    "config.json": b"{}",
    "model.safetensors": tiny_model("new"),
    "onnx/model.onnx": b"no model that slabd reads",
}
OLD_FILES = {"config.json": b"{}", "model.safetensors": tiny_model("old")}
SOME = {path: FILES[path] for path in OLD_FILES}
WHOLE = ["org/tree-known", "org/tree-unknown", "no-org"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("hub-cache")
    cache = root / "cache"
    for name in WHOLE:
        tree = FILES if name == "org/tree-known" else None
        add_snapshot(cache, name, OLD, OLD_FILES, refs=["v1", "refs/pr/7"])
        add_snapshot(cache, name, NEW, FILES, refs=["main"], tree=tree, shared=not tree)
    flags = ["--exclude", "secret.*", "--exclude", "models--org--private"]
    with Server(cache, root / "store", *flags) as server:
        yield server


@pytest.fixture
def name(request):
    """An id for a repository that a test adds to the server's cache. No scan finds it."""
    return f"own/{git_id(request.node.name.encode())}"


def run(server, home, *command, **env):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("HF_")}
    env = inherited | client_environment(server, home) | env
    return subprocess.run([sys.executable, *command], env=env, capture_output=True, text=True)


@pytest.mark.parametrize("name", WHOLE)
def test_every_file_has_its_real_commit_and_ids(server, name, tmp_path):
    hub = client(server)
    folder = Path(hub.snapshot_download(name, cache_dir=tmp_path))
    assert (folder.name, files_in(folder)) == (NEW, FILES)
    listed = {entry.path: entry for entry in hub.list_repo_tree(name, recursive=True)}
    asked = {entry.path: entry for entry in hub.get_paths_info(name, [*FILES, "onnx", "absent"])}
    siblings = {file.rfilename: file for file in hub.model_info(name, files_metadata=True).siblings}
    assert listed.keys() == asked.keys() == {*siblings, "onnx"}
    for path, content in FILES.items():
        assert (folder / path).readlink().name == etag_of(path, content)
        expected = tree_entry(path, content)
        for entry in (listed[path], asked[path], siblings[path]):
            assert (entry.size, entry.blob_id) == (len(content), expected["blob_id"])
            lfs = entry.lfs and (entry.lfs.sha256, entry.lfs.size, entry.lfs.pointer_size)
            sha256 = expected.get("lfs_sha256")
            assert lfs == (sha256 and (sha256, len(content), len(lfs_pointer(content))))


def test_an_older_snapshot_answers_to_its_commit_and_refs(server, tmp_path):
    hub = client(server)
    for number, revision in enumerate([OLD, "v1", "refs/pr/7"]):
        cache = tmp_path / str(number)
        folder = Path(hub.snapshot_download(WHOLE[0], revision=revision, cache_dir=cache))
        assert (folder.name, files_in(folder)) == (OLD, OLD_FILES)
    refs = hub.list_repo_refs(WHOLE[0], include_pull_requests=True)
    assert [
        (ref.name, ref.ref, ref.target_commit) for ref in refs.branches + refs.pull_requests
    ] == [
        ("main", "refs/heads/main", NEW),
        ("v1", "refs/heads/v1", OLD),
        ("7", "refs/pr/7", OLD),
    ]
    for revision in ("0" * 40, "v2", "../../models--no-org/refs/main"):
        with pytest.raises(errors.RevisionNotFoundError):
            hub.model_info(WHOLE[0], revision=revision)
    hub.auth_check(WHOLE[0])
    with pytest.raises(errors.RepositoryNotFoundError):
        hub.auth_check("org/absent")


def test_a_commit_may_be_cut_short_while_it_names_one_snapshot(server, name, tmp_path):
    """The default models of transformers' pipelines are pinned in that way."""
    twin = OLD[:8] + NEW[8:]
    for commit in (OLD, NEW, twin):
        add_snapshot(server.data, name, commit, SOME)
    path = client(server).hf_hub_download(name, "config.json", revision=NEW[:7], cache_dir=tmp_path)
    assert Path(path).parent.name == NEW
    assert server.json(f"/hub/api/models/{name}/revision/{twin[:12]}")["sha"] == twin
    for revision in (NEW[:6], OLD[:8]):
        assert "no snapshot" in server.get(f"/hub/api/models/{name}/revision/{revision}").problem(
            404
        )


def test_hf_cache_verify_passes_and_finds_damage(server, tmp_path):
    command = ["-m", "huggingface_hub.cli.hf", "cache", "verify", WHOLE[1]]
    folder = Path(client(server).snapshot_download(WHOLE[1], cache_dir=tmp_path / "hub"))
    result = run(server, tmp_path, *command, "--fail-on-missing-files", "--fail-on-extra-files")
    assert result.returncode == 0, result.stdout + result.stderr
    (folder / "model.safetensors").write_bytes(tiny_model("old"))
    found = client(server).verify_repo_checksums(WHOLE[1], cache_dir=tmp_path / "hub")
    assert found.checked_count == len(FILES)
    assert [mismatch["path"] for mismatch in found.mismatches] == ["model.safetensors"]


@pytest.mark.parametrize("name", WHOLE[:2])
def test_a_client_that_has_the_model_downloads_and_writes_nothing(server, name, tmp_path):
    own = add_snapshot(tmp_path, name, NEW, FILES, refs=["main"], tree=name == WHOLE[0] and FILES)
    before = state_of(own)
    with round_robin(server) as proxy:
        client(proxy).snapshot_download(name, cache_dir=tmp_path)
        client(proxy).hf_hub_download(name, "model.safetensors", cache_dir=tmp_path)
    assert state_of(own) == before
    assert {method for _, method, path in proxy.seen if "/resolve/" in path} == {"HEAD"}


@pytest.mark.parametrize("tree", [FILES, None], ids=["tree known", "tree unknown"])
def test_a_file_that_the_mirror_lacked_is_fetched_once_it_is_there(server, name, tree, tmp_path):
    add_snapshot(server.data, name, NEW, SOME, refs=["main"], tree=tree)
    hub = client(server)
    with pytest.raises(errors.RemoteEntryNotFoundError, match="does not hold"):
        hub.hf_hub_download(name, "README.md", cache_dir=tmp_path)
    if tree:
        assert hub.list_repo_files(name) == sorted(FILES)
        with pytest.raises(errors.RemoteEntryNotFoundError, match="does not hold"):
            hub.snapshot_download(name, cache_dir=tmp_path)
    patterns = list(SOME) if tree else None
    folder = Path(hub.snapshot_download(name, allow_patterns=patterns, cache_dir=tmp_path))
    assert (folder.name, files_in(folder)) == (NEW, SOME)
    # The client does not document that a listing with an invalid xetHash is not kept.
    assert [path.parent.name for path in tmp_path.rglob(f"{NEW}.json")] == ["trees"] * bool(tree)
    assert not list(tmp_path.rglob(".no_exist"))

    add_snapshot(server.data, name, NEW, FILES)
    assert files_in(hub.snapshot_download(name, cache_dir=tmp_path)) == FILES


def missing(server, name, path):
    """Whether a file is answered as absent from the commit, or as merely not held."""
    reply = server.request("HEAD", f"/hub/{name}/resolve/main/{path}")
    assert (reply.status, reply.headers["X-Error-Code"]) == (404, "EntryNotFound"), path
    return {NEW: "absent", None: "not held"}[reply.headers["X-Repo-Commit"]]


def listing(server, name):
    """The paths of the files, and whether the list is marked as partial."""
    entries = server.json(f"/hub/api/models/{name}/tree/main", recursive="true")
    marks = [entry["xetHash"] for entry in entries if "xetHash" in entry]
    assert marks in ([], ["*" * 64])
    return [entry["path"] for entry in entries if entry["type"] == "file"], bool(marks)


def test_a_file_is_absent_only_if_the_cache_knows_that(server, name):
    folder = add_snapshot(server.data, name, NEW, SOME, refs=["main"])
    write(folder / ".no_exist" / NEW / "sub/noted.json", b"")
    assert missing(server, name, "sub/noted.json") == "absent"
    for path in ("other.json", "sub", "..%2F..%2Frefs%2Fmain"):
        assert missing(server, name, path) == "not held"
    add_snapshot(server.data, name, NEW, {}, tree=FILES)
    assert missing(server, name, "other.json") == "absent"
    assert missing(server, name, "README.md") == "not held"


def test_a_tree_that_cannot_be_the_whole_commit_is_not_passed_on(server, name):
    folder = add_snapshot(server.data, name, NEW, SOME, refs=["main"], tree=FILES)
    assert listing(server, name) == (sorted(FILES), False)
    path = folder / "trees" / f"{NEW}.json"
    good = json.loads(path.read_text())
    entry = good["files"]["config.json"]
    odd = [{"../x": entry}, {"a//b": entry}, {"x": entry | {"blob_id": "z"}}, {"x": {"size": -1}}]
    trees = [good | {"files": good["files"] | more} for more in odd]
    trees += [good | {"format_version": 2}, good | {"files": {"config.json": entry}}, []]
    for text in [*map(json.dumps, trees), json.dumps(good)[:-1]]:
        path.write_text(text)
        assert listing(server, name) == (sorted(SOME), True), text


def test_a_file_that_is_not_the_commits_is_not_sent_as_it(server, name):
    folder = add_snapshot(server.data, name, NEW, FILES, refs=["main"], tree=FILES)
    snapshot = folder / "snapshots" / NEW
    (snapshot / "README.md").write_bytes(b"cut short")
    add_snapshot(server.data, name, NEW, {"config.json": b"[]"})
    write(snapshot / "notes.txt", b"put here by hand")
    assert missing(server, name, "README.md") == missing(server, name, "config.json") == "not held"
    assert missing(server, name, "notes.txt") == "absent"


def test_excluded_files_and_links_that_leave_the_cache_stay_hidden(server, name, tmp_path):
    files = SOME | {"secret.json": b"withheld"}
    snapshot = add_snapshot(server.data, name, NEW, files, refs=["main"]) / "snapshots" / NEW
    link(snapshot / "outside.json", write(tmp_path / "blobs" / NEW, b"withheld"))
    link(snapshot / "beside.json", write(server.data / "notes.json", b"withheld"))
    link(snapshot / "folder", tmp_path)
    write(snapshot / ".token", b"withheld")
    for tree in (None, files):
        add_snapshot(server.data, name, NEW, {}, tree=tree)
        assert listing(server, name) == (sorted(SOME), True)
        for path in ("secret.json", "outside.json", "beside.json", f"folder/blobs/{NEW}", ".token"):
            assert missing(server, name, path) == "not held"
    add_snapshot(server.data, "org/private", NEW, SOME, refs=["main"])
    add_snapshot(tmp_path, "elsewhere", NEW, SOME, refs=["main"])
    for other in ("org/private", os.path.relpath(tmp_path / "elsewhere", server.data)):
        reply = server.get("/hub/api/models/" + other.replace("/", "%2F"))
        assert reply.headers["X-Error-Code"] == "RepoNotFound"


def test_a_repository_goes_with_its_last_model_until_that_is_ingested(serve, data):
    folder = add_snapshot(data, "org/net", OLD, OLD_FILES)
    add_snapshot(data, "org/net", NEW, SOME | {"b.safetensors": tiny_model()}, refs=["main"])
    add_snapshot(data, "org/net-2", NEW, SOME, refs=["main"])
    server = serve()
    urls = [f"/hub/org/net/resolve/{revision}/model.safetensors" for revision in ("main", OLD)]
    assert server.request("DELETE", "/v1/models/org/net").status == 204
    assert server.read(urls[0]) == SOME["model.safetensors"]
    assert server.request("DELETE", "/v1/models/org/net/b").status == 204
    server.stop()
    server = serve()
    for url in [*urls, "/hub/api/models/org/net", "/hub/api/models/org/net/refs"]:
        reply = server.get(url)
        assert "deleted" in reply.problem(404) and reply.headers["X-Error-Code"] == "RepoNotFound"
    assert server.json("/hub/api/models/org/net-2")["sha"] == NEW
    server.ingest(folder)
    assert server.read(urls[1]) == OLD_FILES["model.safetensors"]


def test_main_follows_its_ref_or_else_is_the_only_snapshot(server, name):
    hub = client(server)
    add_snapshot(server.data, name, OLD, {"tokenizer.json": b"no weights"})
    assert hub.model_info(name).sha == OLD
    add_snapshot(server.data, name, NEW, SOME)
    with pytest.raises(errors.RevisionNotFoundError):
        hub.model_info(name)
    for commit in (NEW, OLD):
        add_snapshot(server.data, name, commit, {}, refs=["main"])
        assert hub.model_info(name).sha == commit


@pytest.mark.parametrize(
    ("prefix", "below", "name", "has_old"),
    [
        ("", "models--org--tree-unknown", "org/tree-unknown", True),
        ("net=", f"models--org--tree-unknown/snapshots/{NEW}", "net", False),
        ("hf=", "", "hf/no-org", True),
    ],
)
def test_a_data_folder_may_lie_in_a_cache(server, serve, prefix, below, name, has_old):
    inner = serve(data=f"{prefix}{server.data / below}")
    assert name in names(inner, "models")
    reply = inner.get(f"/hub/{name}/resolve/main/model.safetensors")
    assert (reply.body, reply.headers["X-Repo-Commit"]) == (FILES["model.safetensors"], NEW)
    assert inner.get(f"/hub/{name}/resolve/{OLD}/config.json").status == (200 if has_old else 404)


@pytest.mark.parametrize("links", [True, False], ids=["with links", "without"])
def test_two_servers_on_copies_of_a_cache_work_behind_one_address(server, serve, links, tmp_path):
    replicas = []
    for copy in "ab":
        for folder in ("blobs", *(f"models--{name.replace('/', '--')}" for name in WHOLE[:2])):
            shutil.copytree(
                server.data / folder, tmp_path / copy / folder, links, None, shutil.copy
            )
        replicas.append(serve("--no-scan", data=tmp_path / copy, store=f"store-{copy}"))
    with round_robin(*replicas) as proxy:
        for name in WHOLE[:2]:
            folder = Path(client(proxy).snapshot_download(name, cache_dir=tmp_path / "client"))
            hidden = set() if links or name == WHOLE[0] else {".gitattributes"}
            assert files_in(folder) == {path: FILES[path] for path in FILES.keys() - hidden}
            assert folder.name == NEW
            url = f"/hub/{name}/resolve/main/model.safetensors"
            assert len({replica.get(url).headers["ETag"] for replica in replicas}) == 1
    assert {replica for replica, _, _ in proxy.seen} == set(replicas)


OLD_CLIENT = """
import sys, huggingface_hub as hub
assert hub.__version__.startswith("0.20.")
name, commit, lacking = sys.argv[1:]
assert hub.model_info(name).pipeline_tag == "fill-mask"
assert [ref.name for ref in hub.list_repo_refs(name).branches] == ["main", "v1"]
print(hub.snapshot_download(name), hub.snapshot_download(name, revision=commit))
print(hub.snapshot_download(lacking))
try:
    hub.hf_hub_download(lacking, "README.md")
except hub.utils.EntryNotFoundError:
    print("lacked")
"""


def test_the_client_of_2024_works_and_keeps_its_cache(server, serve, name, data, tmp_path):
    def download(*servers):
        with round_robin(*servers) as proxy:
            command = ["-c", OLD_CLIENT, WHOLE[1], OLD, name]
            result = run(proxy, tmp_path, *command, PYTHONPATH=str(old_client_folder()))
        assert result.returncode == 0, result.stderr
        fetched = [
            path for _, method, path in proxy.seen if method == "GET" and "/resolve/" in path
        ]
        return result.stdout.split(), {path.rpartition("/")[2] for path in fetched}

    add_snapshot(server.data, name, NEW, SOME, refs=["main"])
    shutil.copytree(server.data, data, symlinks=True, dirs_exist_ok=True)
    (new, old, some, lacked), _ = download(server, serve("--no-scan"))
    assert [files_in(new), files_in(old), files_in(some)] == [FILES, OLD_FILES, SOME]
    assert lacked == "lacked" and not list(tmp_path.glob("hub/*/.no_exist"))
    assert (
        client(server).verify_repo_checksums(WHOLE[1], cache_dir=tmp_path / "hub").mismatches == []
    )

    before = state_of(Path(new).parents[1])
    add_snapshot(server.data, name, NEW, {"README.md": b"new"})
    printed, fetched = download(server)
    assert (printed, fetched) == ([new, old, some], {"README.md"})
    assert state_of(Path(new).parents[1]) == before


def test_a_real_model_in_a_real_cache_has_the_ids_that_the_hub_gave(serve, data, tmp_path):
    wanted = ["model.safetensors", "*.json", "vocab.txt"]
    try:
        snapshot = Path(snapshot_download(REAL, allow_patterns=wanted))
    except (errors.HfHubHTTPError, errors.LocalEntryNotFoundError) as error:
        pytest.skip(f"cannot download {REAL}: {error}")
    server = serve(data=snapshot.parents[1])
    name, array = load_file(snapshot / "model.safetensors").popitem()
    assert tensor_of(server.get(tensor_url(REAL, name))) == Tensor.of(array)

    hub, cache = client(server), tmp_path / "cache"
    copy = Path(hub.snapshot_download(REAL, allow_patterns=wanted, cache_dir=cache))
    assert copy.name == snapshot.name
    verified = hub.verify_repo_checksums(REAL, cache_dir=cache)
    assert verified.checked_count >= 4 and not verified.mismatches
    url = f"{hub.endpoint}/{REAL}/resolve/main/model.safetensors"
    etag = (snapshot / "model.safetensors").readlink().name
    assert get_hf_file_metadata(url, token=False).etag == etag
    tree = f"trees/{snapshot.name}.json"
    real = json.loads((snapshot.parents[1] / tree).read_text())["files"]
    mirrored = json.loads((copy.parents[1] / tree).read_text())["files"]
    assert {path: file["blob_id"] for path, file in real.items()} == {
        path: file["blob_id"] for path, file in mirrored.items()
    }

    # Without its tree, the id of a file in Git LFS is computed.
    shutil.copytree(copy.parents[1], data / copy.parents[1].name, symlinks=True)
    (data / copy.parents[1].name / tree).unlink()
    treeless = client(serve("--no-scan", store="second"))
    (weights,) = treeless.get_paths_info(REAL, "model.safetensors")
    assert weights.blob_id == real["model.safetensors"]["blob_id"]
