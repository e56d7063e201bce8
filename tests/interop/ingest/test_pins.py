"""A reply that waits for its client holds no snapshot, and still sends what it set out to."""

import http.client
import json
import os
import random
from contextlib import ExitStack, contextmanager

import lmdb
import numpy as np
import safetensors.numpy

from tests.support.ingest import fill
from tests.support.server import wait_until
from tests.support.store import assert_verifies, count_groups

LARGEST_SOCKET_BUFFER = 4 << 20
LARGE_ATOMS = 100_000
INGESTS = int(os.environ.get("SLABD_STALLED_INGESTS", 8))


def frames_of(count, atoms, seed):
    """The text of each frame, and the positions of all. They are padded to make long replies."""
    rng = np.random.default_rng(seed)
    positions = rng.integers(0, 10**9, (count, atoms, 3)) / 10**8
    form = f"{atoms}\nProperties=species:S:1:pos:R:3\n" + "H %26.8f %26.8f %26.8f\n" * atoms
    return [(form % tuple(frame.ravel().tolist())).encode() for frame in positions], positions


@contextmanager
def stalled(server, path, body=None):
    """A reply whose head has arrived, and whose client takes no more until it is read."""
    text = json.dumps(body) if body else ""
    head = f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nHost: localhost\r\n"
    with (
        server.send(f"{head}Content-Length: {len(text)}\r\n\r\n{text}") as wire,
        http.client.HTTPResponse(wire) as reply,
    ):
        reply.begin()
        assert reply.status == 200, reply.read()
        yield reply


def count_snapshots(store):
    """By LMDB's own table of readers, in which an idle slot ends with a dash."""
    count = 0
    for path in store.glob("*.mdb"):
        with lmdb.open(str(path), subdir=False, readonly=True) as env:
            count += sum(line.split()[-1].isdigit() for line in env.readers().splitlines())
    return count


def test_no_reply_holds_a_snapshot_and_each_outlives_its_trajectories(serve, data):
    small, _ = frames_of(30_000, 2, seed=1)
    [large], [positions] = frames_of(1, LARGE_ATOMS, seed=2)
    weights = np.arange(2 << 20, dtype=np.float32)
    model = safetensors.numpy.save({"w": weights})
    fill(data, {"a.xyz": b"".join(small), "b.xyz": large, "org/m/model.safetensors": model})
    server = serve()
    sample = random.Random(3).randbytes(6 << 20)
    server.request("PUT", "/v1/caches/c", {"config": "c"})
    assert server.request("PUT", "/v1/caches/c/1", sample).json()["stored"]
    assert server.request("POST", "/v1/caches/c/flush").status == 204

    def is_batch_of(copies):
        expected = np.tile(positions, (copies, 1))
        return lambda body: np.array_equal(safetensors.numpy.load(body)["positions"], expected)

    def batch(copies, **more):
        return {"frames": [{"trajectory": "b", "frame": 0}] * copies, **more}

    def frames_in(text):
        head = b"2\nProperties"
        return [head + rest for rest in text.split(head)[1:]]

    cases = [
        ("/v1/trajectories/a/file", None, b"".join(small).__eq__),
        ("/v1/trajectories/b/file", None, large.__eq__),
        ("/v1/trajectories/b/frames/0?format=extxyz", None, large.__eq__),
        (
            "/v1/trajectories/b/frames/0",
            None,
            lambda body: json.loads(body)["positions"] == positions.tolist(),
        ),
        ("/v1/frames?format=extxyz", None, b"".join([*small, large]).__eq__),
        (
            "/v1/trajectories/a/frames?format=extxyz&shuffle=1",
            None,
            lambda body: frames_in(body) != small and sorted(frames_in(body)) == sorted(small),
        ),
        (
            "/v1/trajectories/a/frames?limit=30000",
            None,
            lambda body: [item["frame"] for item in json.loads(body)["items"]] == [*range(30_000)],
        ),
        ("/v1/frames/batch", batch(2, format="extxyz"), (large * 2).__eq__),
        ("/v1/frames/batch", batch(3, fields="positions"), is_batch_of(3)),
        ("/v1/frames/batch", batch(29, fields="positions"), is_batch_of(29)),  # streamed
        ("/v1/models/org/m/tensors/w", None, weights.tobytes().__eq__),
        ("/hub/org/m/resolve/main/model.safetensors", None, model.__eq__),
        ("/v1/caches/c/1", None, sample.__eq__),
    ]
    with ExitStack() as stack:
        replies = [stack.enter_context(stalled(server, path, body)) for path, body, _ in cases]
        wait_until(lambda: not count_snapshots(server.store), "the snapshots' end", seconds=30)
        assert server.request("DELETE", "/v1/trajectories/a").status == 204
        assert server.request("DELETE", "/v1/trajectories/b").status == 204
        for seed in (4, 5):  # each job sweeps, and the second takes the room that was freed
            server.upload("b", b"".join(frames_of(500, 20, seed)[0]), if_exists="replace")
        for reply, (path, _, is_right) in zip(replies, cases, strict=True):
            body = reply.read()
            assert len(body) > LARGEST_SOCKET_BUFFER and is_right(body), path

    server.upload("b", small[0], if_exists="replace")
    assert count_groups(server.store) == 1


def test_a_reply_keeps_only_its_own_trajectories_and_only_while_it_lasts(serve, data):
    [large], _ = frames_of(1, LARGE_ATOMS, seed=1)
    [first, between, last], _ = frames_of(3, 2, seed=2)
    server = serve()
    for name, text in dict(a=large, b=between, c=first).items():
        server.upload(name, text)
    frames = [{"trajectory": name, "frame": 0} for name in "ac"]
    with stalled(server, "/v1/frames/batch", {"frames": frames, "format": "extxyz"}):
        for name in "abc":
            assert server.request("DELETE", f"/v1/trajectories/{name}").status == 204
        wait_until(lambda: count_groups(server.store) == 2, "the sweep")
        assert server.json("/v1/frames")["total"] == 0
        server.kill()

    server = serve()
    server.upload("d", last)
    assert count_groups(server.store) == 1


def test_a_stalled_download_adds_at_most_half_to_a_store(serve):
    texts = [b"".join(frames_of(256, 250, seed)[0]) for seed in range(4)]

    def size_after(ingests, store, stalls):
        with serve(store=store) as server, ExitStack() as stack:
            server.upload("t", texts[0])
            if stalls:
                reply = stack.enter_context(stalled(server, "/v1/trajectories/t/file"))
            for turn in range(ingests):
                assert server.upload("t", texts[1 + turn % 3], if_exists="replace")["groups_new"]
            size = sum(path.stat().st_size for path in server.store.glob("*.mdb"))
            if stalls:
                assert reply.read() == texts[0] and len(texts[0]) > LARGEST_SOCKET_BUFFER
        assert_verifies(server.store)
        return size

    # A store never shrinks, so fewer ingests without the download only make the bound tighter.
    assert size_after(INGESTS, "stalled", stalls=True) <= 1.5 * size_after(4, "plain", stalls=False)
