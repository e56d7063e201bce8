"""Files that are replaced, removed or renumbered while they are served."""

import http.client
import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from tests.support.models import (
    Tensor,
    entry,
    framed,
    parsed,
    safetensors_bytes,
    tensor_of,
    tensor_url,
    write,
    write_sharded,
)
from tests.support.server import Server, wait_until
from tests.support.slow_disk import slow_disk

SIZE = 24 << 20  # more than sockets hold, so a client that does not read stalls its reply
LARGE = Tensor("U8", (SIZE,), bytes(SIZE))
OLD, NEW = Tensor.random("U8", (64,), 1), Tensor.random("U8", (64,), 2)
HEADER = framed({"w": entry("U8", [SIZE + 64], 0, SIZE + 64)})


def write_sparse(path, tail):
    with write(path, HEADER).open("r+b") as file:
        file.seek(len(HEADER) + SIZE)
        file.write(tail.data)
    return path


def begin(stack, server, url):
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    stack.callback(connection.close)
    connection.request("GET", url)
    reply = connection.getresponse()
    assert reply.status == 200
    return reply


def open_files(server, folder):
    links = Path(f"/proc/{server.process.pid}/fd").iterdir()
    return [link for link in links if str(folder) in os.path.realpath(link)]


def move_aside(path):
    path.rename(path.with_name("old"))
    write_sparse(path, NEW)


def overwrite_keeping_times(path):
    before = path.stat()
    write_sparse(path, NEW)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


FINISHING = {
    "renamed_over": lambda path: write_sparse(path.with_name("new"), NEW).replace(path),
    "moved_aside": move_aside,
    "deleted": os.unlink,
    "folder_deleted": lambda path: shutil.rmtree(path.parent),
}
CUTTING = {
    "overwritten": lambda path: write_sparse(path, NEW),
    "overwritten_keeping_times": overwrite_keeping_times,
    "overwritten_and_deleted": lambda path: write_sparse(path, NEW).unlink(),
    "moved_and_overwritten": lambda path: write_sparse(path.rename(path.with_name("old")), NEW),
}


def test_a_reply_outlasts_a_rename_and_not_a_write(data, serve):
    changes = FINISHING | CUTTING
    paths = {name: write_sparse(data / name / "model.safetensors", OLD) for name in changes}
    server = serve()
    for name, change in changes.items():
        urls = (
            tensor_url(name, "w"),
            f"/v1/models/{name}/batch",
            f"/hub/{name}/resolve/main/model.safetensors",
        )
        with ExitStack() as stack:
            replies = [begin(stack, server, url) for url in urls]
            change(paths[name])
            for url, reply in zip(urls, replies, strict=True):
                if not url.startswith("/hub"):  # which takes a changed file in
                    server.get(url).problem(409)
                if name in FINISHING:
                    assert reply.read().endswith(LARGE.data + OLD.data), name
                    continue
                with pytest.raises(http.client.IncompleteRead) as cut:
                    reply.read()
                assert NEW.data not in cut.value.partial


def test_columns_come_from_a_mapping_and_stop_at_a_cut_or_a_write(data, serve):
    matrix = np.random.default_rng(0).integers(0, 256, (SIZE // 2048, 4096), np.uint8)
    content = safetensors_bytes({"w": Tensor.of(matrix)})
    changes = {
        "cut": lambda path: os.truncate(path, len(content) - (1 << 20)),
        "written": lambda path: path.write_bytes(content[:-SIZE] + bytes(SIZE)),
    }
    paths = {name: write(data / f"{name}.safetensors", content) for name in changes}
    server = serve()
    for text, expected in {
        "3000:5000,1001:2002": matrix[3000:5000, 1001:2002],
        "5000:3000:-1,7:900": matrix[5000:3000:-1, 7:900],
        "-999::2,::-3": matrix[-999::2, ::-3],
    }.items():
        assert server.read(tensor_url("cut", "w"), slice=text) == expected.tobytes(), text
    if os.path.realpath(paths["cut"]) not in Path(f"/proc/{server.process.pid}/maps").read_text():
        pytest.skip("files on this file system are not mapped")
    for name, change in changes.items():
        with ExitStack() as stack:
            reply = begin(stack, server, tensor_url(name, "w") + "?part=1/2&axis=1")
            change(paths[name])
            with pytest.raises(http.client.IncompleteRead) as cut:
                reply.read()
        assert matrix[:, 2048:].tobytes().startswith(cut.value.partial)


def write_shards(folder, count, tensor):
    shards = {f"{i}.safetensors": {f"w{i}": tensor} for i in range(count)}
    write_sharded(folder, shards | {"a.safetensors": {"a": LARGE}})
    return {"a": LARGE} | {f"w{i}": tensor for i in range(count)}


def test_batches_share_their_shards_and_outlast_the_model(data, serve):
    expected = write_shards(data / "m", 200, OLD)
    server = serve(prefix=["prlimit", "--nofile=1024"])
    with ExitStack() as stack:
        replies = [begin(stack, server, "/v1/models/m/batch") for _ in range(8)]
        assert len(open_files(server, data)) in (201, 202)  # the index may still be open
        shutil.rmtree(data / "m")
        write_sharded(data / "m", {"0.safetensors": {"w0": NEW}})
        assert server.ingest("m")["state"] == "done"
        assert tensor_of(server.get(tensor_url("m", "w0"))) == NEW
        for reply in replies[:2]:
            assert parsed(reply.read()) == expected

    def are_closed():
        server.read("/v1/models/m/stats")  # a worker's read closes what is idle and too much
        return len(open_files(server, data)) < 200

    wait_until(are_closed, "the files to be closed")


def test_a_batch_of_more_shards_than_descriptors_is_served(data, serve):
    expected = write_shards(data / "m", 450, OLD)
    server = serve(prefix=["prlimit", "--nofile=400"])
    with ExitStack() as stack:
        reply = begin(stack, server, "/v1/models/m/batch")
        assert tensor_of(server.get(tensor_url("m", "w99"))) == OLD
        assert parsed(reply.read()) == expected


def test_a_new_inode_number_alone_is_no_change(data, tmp_path):
    for name in ("open", "unread", "linked"):
        index = write_sharded(data / name, {"1.safetensors": {"w": OLD}})
    for path in (index, index.with_name("1.safetensors")):
        path.symlink_to(path.rename(path.with_suffix(".blob")).name)
    with (
        slow_disk(data, tmp_path / "disk") as disk,
        Server(disk.path, tmp_path / "store", prefix=disk.enter) as server,
    ):
        download = "/hub/open/resolve/main/1.safetensors"
        tags = {url: server.get(url).headers["ETag"] for url in (tensor_url("open", "w"), download)}
        disk.renumber()
        for name in ("open", "unread", "linked"):
            assert tensor_of(server.get(tensor_url(name, "w"))) == OLD
        assert {url: server.get(url).headers["ETag"] for url in tags} == tags


def test_a_link_to_a_file_with_the_same_size_and_times_is_a_change(data, tmp_path):
    for name, tensor in (("a", OLD), ("b", NEW)):
        write(data / name, safetensors_bytes({"w": tensor}))
    link = data / "m.safetensors"
    link.symlink_to("a")
    with slow_disk(data, tmp_path / "disk") as disk:
        disk.stop_the_clock()
        with Server(disk.path, tmp_path / "store", prefix=disk.enter) as server:
            assert tensor_of(server.get(tensor_url("m", "w"))) == OLD
            link.unlink()
            link.symlink_to("b")
            server.get(tensor_url("m", "w")).problem(409)
