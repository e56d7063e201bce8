"""Models across restarts and deletion, and files that change under the server."""

import http.client
import os
import shutil

import pytest

from tests.support.models import (
    Tensor,
    entry,
    framed,
    safetensors_bytes,
    tensor_of,
    tensor_url,
    write,
    write_model,
    write_sharded,
)

OLD, NEW = Tensor.random("F32", (8, 8), 1), Tensor.random("F32", (8, 8), 2)
EMPTY = Tensor("F32", (0,), b"")
OLD_FILE, NEW_FILE = (safetensors_bytes({"w": w, "empty": EMPTY}) for w in (OLD, NEW))


def overwrite_keeping_times(path):
    before = path.stat()
    path.write_bytes(NEW_FILE)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def swap_folder(path):
    path.parent.rename(path.parent.with_name(".old"))
    write(path, NEW_FILE)


def point_link_elsewhere(path):
    path.unlink()
    path.symlink_to(write(path.with_name("new.blob"), NEW_FILE))


REPLACEMENTS = {
    "overwritten": overwrite_keeping_times,
    "renamed_over": lambda path: write(path.with_name("new"), NEW_FILE).replace(path),
    "swapped": swap_folder,
    "linked": point_link_elsewhere,
}
LOSSES = {
    "truncated": lambda path: os.truncate(path, len(OLD_FILE) - 1),
    "deleted": os.unlink,
    "folder_deleted": lambda path: shutil.rmtree(path.parent),
}


def test_a_changed_file_is_a_conflict_until_it_is_ingested_again(data, serve):
    changes = REPLACEMENTS | LOSSES
    models = {f"{name}_{cache}": name for name in changes for cache in ("open", "unread")}
    for model, name in models.items():
        path = write(data / model / "model.safetensors", OLD_FILE)
        if name == "linked":
            path.symlink_to(path.rename(path.with_name("old.blob")))
    write_model(data / "unrelated", {"other": OLD})
    server = serve()
    versions = {item["name"]: item["version"] for item in server.items("/v1/models")}
    tags = {}

    for model, name in models.items():
        url = tensor_url(model, "w")
        if model.endswith("open"):
            tags[model] = server.get(url).headers["ETag"]
        shutil.rmtree(data / ".old", ignore_errors=True)
        changes[name](data / model / "model.safetensors")
        assert f'"{model}/model.safetensors"' in server.get(url).problem(409)
        assert server.request("HEAD", url).status == 409
        server.get(url, {"If-None-Match": tags.get(model, "*")}).problem(409)
        server.get(url, {"Range": "bytes=0-7"}, format="safetensors").problem(409)
        server.get(url, {"Range": f"bytes={len(OLD.data)}-"}).problem(409)
        server.get(tensor_url(model, "empty")).problem(409)
        server.get(f"/v1/models/{model}/diff?with=unrelated").problem(409)
        server.get(f"/v1/models/unrelated/diff?with={model}").problem(409)

    mended = [model for model, name in models.items() if name in REPLACEMENTS]
    assert server.ingest(*mended)["state"] == "done"
    for model in mended:
        url = tensor_url(model, "w")
        resumed = {"Range": "bytes=8-", "If-Range": tags.get(model, '"none"')}
        assert tensor_of(server.get(url, resumed)) == NEW
        server.get(url, version=versions[model]).problem(409)


def test_a_new_index_beside_the_old_shards_is_a_conflict(data, serve):
    write_sharded(data / "m", {"old.safetensors": {"w": OLD}})
    write_model(data / "base", {"w": OLD})
    server = serve()
    write_sharded(data / "m", {"new.safetensors": {"w": NEW}})
    for route in ("m/tensors/w", "m/batch", "m/stats", "m/diff?with=base", "base/diff?with=m"):
        assert "model.safetensors.index.json" in server.get(f"/v1/models/{route}").problem(409)
    server.ingest("m")
    assert tensor_of(server.get(tensor_url("m", "w"))) == NEW


def test_a_change_during_a_reply_cuts_it_short(data, serve):
    size = 256 << 20
    header = framed({"w": entry("U8", [size], 0, size)})
    path = write(data / "m.safetensors", header)
    os.truncate(path, len(header) + size)
    server = serve()
    server.connection.request("GET", tensor_url("m", "w"))
    reply = server.connection.getresponse()
    assert reply.status == 200

    with path.open("r+b") as file:
        for offset in range(0, size, 1 << 20):
            file.seek(len(header) + offset)
            file.write(b"new")
    with pytest.raises(http.client.IncompleteRead) as cut:
        reply.read()
    assert b"new" not in cut.value.partial


def test_models_and_their_deletion_survive_a_restart(data, serve):
    paths = [write_model(data / name, {"w": OLD}) for name in ("kept", "gone")]
    with serve() as server:
        assert server.request("DELETE", "/v1/models/gone").status == 204
        server.request("DELETE", "/v1/models/gone").problem(404)
        before = server.json("/v1/models"), server.get(tensor_url("kept", "w")).headers["ETag"]
    assert [item["name"] for item in before[0]["items"]] == ["kept"]
    assert all(path.exists() for path in paths)

    server = serve()
    reply = server.get(tensor_url("kept", "w"))
    assert tensor_of(reply) == OLD
    assert (server.json("/v1/models"), reply.headers["ETag"]) == before
    assert server.ingest("gone")["counts"]["ingested"] == 1
    assert tensor_of(server.get(tensor_url("gone", "w"))) == OLD


def test_a_version_does_not_depend_on_the_store(data, serve):
    for name in ("a", "b"):
        write_model(data / name, {"w": OLD})
    first, second = serve(), serve("--no-scan", store="other", ranks=2)
    second.ingest("b")
    assert first.json("/v1/models/b") == second.json("/v1/models/b")
