"""Hub caches as the stock client lays them out, and ways to point clients at a mirror."""

import hashlib
import http.client
import itertools
import json
import os
import sys
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import HfApi

from tests.support.models import write

LFS_SUFFIXES = (".safetensors", ".onnx")


def client(server):
    return HfApi(endpoint=f"{server.url}/hub", token=False, library_name="tests")


def client_environment(server, home):
    """The variables that point a client in another process at `server`, and nowhere else."""
    return {
        "HF_ENDPOINT": f"{server.url}/hub",
        "HF_HOME": str(home),
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_HUB_DISABLE_UPDATE_CHECK": "1",
        "HF_HUB_DISABLE_PROGRESS_BARS": "1",
        "HF_HUB_ETAG_TIMEOUT": "100",
    }


def old_client_folder():
    """The folder with huggingface_hub 0.20 and the transformers of its day, for PYTHONPATH."""
    folder = Path(sys.prefix) / "old-hub-client"
    if not (folder / "packages.txt").exists():
        pytest.skip("`./run test` has not installed tests/old-hub-client.txt")
    return folder


def git_id(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def lfs_pointer(content):
    lines = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize {}\n"
    return lines.format(hashlib.sha256(content).hexdigest(), len(content)).encode()


def tree_entry(path, content):
    """What trees/COMMIT.json says of a file."""
    entry = {"size": len(content), "blob_id": git_id(content)}
    if path.endswith(LFS_SUFFIXES):
        entry["blob_id"] = git_id(lfs_pointer(content))
        entry |= {"lfs_sha256": hashlib.sha256(content).hexdigest(), "lfs_size": len(content)}
    return entry


def etag_of(path, content):
    entry = tree_entry(path, content)
    return entry.get("lfs_sha256", entry["blob_id"])


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))


def add_snapshot(cache, name, commit, files, *, refs=(), tree=None, shared=False):
    """Returns the repository's folder. `tree` has all files of the commit, if they are known.

    With `shared`, large files lie among the blobs that the cache's repositories share.
    """
    folder = cache / f"models--{name.replace('/', '--')}"
    for path, content in files.items():
        blob = folder / "blobs" / etag_of(path, content)
        if shared and path.endswith(LFS_SUFFIXES):
            xet_hash = hashlib.blake2s(content).hexdigest()
            link(blob, write(cache / "blobs" / xet_hash[:2] / xet_hash, content))
        elif not blob.exists():
            write(blob, content)
        link(folder / "snapshots" / commit / path, blob)
    for ref in refs:
        write(folder / "refs" / ref, commit.encode())
    if tree:
        entries = {path: tree_entry(path, content) for path, content in tree.items()}
        text = json.dumps({"format_version": 1, "files": entries})
        write(folder / "trees" / f"{commit}.json", text.encode())
    return folder


def state_of(folder):
    """Each link's target, and each file's bytes and inode, which a download would replace."""
    return {
        path: path.readlink() if path.is_symlink() else (path.read_bytes(), path.stat().st_ino)
        for path in folder.rglob("*")
        if not path.is_dir()
    }


@contextmanager
def round_robin(*servers):
    """A proxy that sends each request to the next server. `seen` has (server, method, path)."""
    turns = itertools.cycle(servers)

    class Relay(BaseHTTPRequestHandler):
        def relay(self):
            server = next(turns)
            proxy.seen.append((server, self.command, self.path))
            with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as wire:
                wire.request(self.command, self.path, headers=dict(self.headers))
                reply = wire.getresponse()
                self.send_response_only(reply.status)
                for name, value in reply.getheaders():
                    if name not in ("Connection", "Transfer-Encoding"):
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.write(reply.read())

        do_GET = do_HEAD = relay  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.url, proxy.seen = f"http://127.0.0.1:{proxy.server_port}", []
        threading.Thread(target=proxy.serve_forever, args=[0.02]).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
