"""Sample caches: limits, admission, restarts, failing disks and clients that race."""

import http.client
import json
import random
import resource
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest

from tests.support.server import Server, wait_until

PAGE = 4096


def noise(key, size=3000):
    """Does not compress, so that by default it takes one page."""
    return random.Random(key).randbytes(size)


class Cache:
    def __init__(self, server, name="c"):
        self.server, self.url = server, f"/v1/caches/{quote(name, safe='')}"

    def configure(self, status=201, config="v1", **settings):
        reply = self.server.request("PUT", self.url, {"config": config, **settings})
        assert reply.status == status, reply.body
        return self

    def put(self, key, value=None):
        """True, or the reason why not."""
        body = noise(key) if value is None else value
        reply = self.server.request("PUT", f"{self.url}/{key}", body).json()
        return reply["stored"] or reply["reason"]

    def get(self, key):
        reply = self.server.get(f"{self.url}/{key}")
        assert reply.status in (200, 404), reply.body
        return reply.body if reply.status == 200 else None

    def held(self, keys):
        values = {key: self.get(key) for key in keys}
        assert all(value in (None, noise(key)) for key, value in values.items())
        return [key for key, value in values.items() if value]

    def flush(self):
        return self.server.request("POST", f"{self.url}/flush").status

    def fields(self, *names):
        described = self.server.json(self.url)
        return tuple(described[name] for name in names)


def cache_files(server):
    return list((server.store / "caches").glob("*.mdb"))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(None, tmp_path_factory.mktemp("store")) as server:
        yield server


@pytest.fixture
def cache(server, request):
    return Cache(server, request.node.name)


def test_any_bytes_come_back_before_and_after_a_flush(cache):
    values = {0: b"", 2**64 - 1: b"\0", 7: noise(7, 100_000), 8: bytes(64 << 20), 9: b"last"}
    cache.configure()
    assert cache.put(9, b"first") is True
    assert all(cache.put(key, value) is True for key, value in values.items())
    for _ in range(2):
        assert all(cache.get(key) == value for key, value in values.items())
        assert cache.flush() == 204
    assert cache.get(1) is None
    fields = cache.fields("config", "samples", "max_bytes", "hits", "misses", "error")
    assert fields == ("v1", 5, 10 << 30, 10, 1, None)
    assert 100_000 < cache.fields("bytes")[0] < 120_000


def test_a_sample_over_64_mib_is_refused(server, cache):
    with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        headers = {"Content-Length": str((64 << 20) + 1), "Expect": "100-continue"}
        connection.request("PUT", f"{cache.configure().url}/1", headers=headers)
        assert connection.getresponse().status == 413


def test_the_limit_counts_whole_pages_and_holds_on_overwrite(cache):
    cache.configure(max_bytes=4 * PAGE)
    assert cache.put(1, noise(1, PAGE)) is True
    assert cache.fields("bytes") == (2 * PAGE,)
    assert [cache.put(key) for key in (2, 3, 4)] == [True, True, "full"]
    for _ in range(2):
        assert cache.put(2, noise(2, PAGE)) == "full"
        assert cache.put(3) is True
        assert cache.fields("samples", "bytes") == (3, 4 * PAGE)
        cache.flush()
    assert [cache.put(1), cache.put(4), cache.put(5, b"")] == [True, True, "full"]
    assert cache.held(range(6)) == [1, 2, 3, 4]


def assert_even(kept, keys):
    """Chi-squared over ten stretches of the keys; chance passes 28 once in a thousand times."""
    counts, _ = np.histogram([keys.index(key) for key in kept], 10, (0, len(keys)))
    assert ((counts - counts.mean()) ** 2 / counts.mean()).sum() < 28, counts


@pytest.mark.parametrize("step", [1, 2**40])
def test_a_tenth_that_fits_is_spread_evenly_and_stays_the_same(cache, step):
    keys = range(0, 4000 * step, step)
    cache.configure(max_bytes=400 * PAGE, expected_samples=len(keys))
    outcomes = {key: cache.put(key) for key in keys}
    kept = [key for key in keys if outcomes[key] is True]
    admitted = [key for key in keys if outcomes[key] != "not_admitted"]
    # Their number is binomial, 400 ± 19, and any excess finds the cache full.
    assert 340 <= len(admitted) <= 460 and kept == admitted[:400]
    assert_even(kept if step == 1 else admitted, keys)
    assert cache.fields("samples", "bytes") == (len(kept), len(kept) * PAGE)
    assert cache.held(keys[:500]) == [key for key in kept if key in keys[:500]]
    assert all(cache.put(key) == outcomes[key] for key in keys[:500])


@pytest.mark.parametrize("start", [0, 2**20, 2**63])
def test_consecutive_keys_are_admitted_to_the_last_in_equal_shares(cache, start):
    cache.configure(max_bytes=128 * PAGE, expected_samples=1024)
    outcomes = [cache.put(start + key) for key in range(1024)]
    assert "full" not in outcomes
    assert [outcomes[at : at + 256].count(True) for at in range(0, 1024, 256)] == [32] * 4


def test_a_lower_limit_or_cap_drops_samples_evenly_and_frees_the_disk(serve):
    keys = range(1000)
    with serve() as server:
        cache = Cache(server).configure(max_bytes=0, expected_samples=len(keys))
        assert all(cache.put(key) is True for key in keys)
        cache.configure(200, max_bytes=400 * PAGE + 1)
        assert cache.fields("samples", "bytes") == (400, 400 * PAGE)
        first = cache.held(keys)
        assert cache_files(server)[0].stat().st_size < 450 * PAGE
    with serve(env={"SLABD_CACHE_MAX_BYTES": "400K"}) as server:
        assert Cache(server).fields("samples", "max_bytes") == (100, 100 * PAGE)
        second = Cache(server).held(keys)
        assert Cache(server, "new").configure(max_bytes=0).fields("max_bytes") == (100 * PAGE,)
    assert (len(first), len(second)) == (400, 100) and set(second) < set(first)
    assert_even(first, keys)
    assert_even(second, keys)
    assert Cache(serve()).fields("max_bytes") == (400 * PAGE + 1,)


def test_samples_survive_a_stop_and_after_a_flush_a_kill(serve):
    with serve() as server:
        cache = Cache(server).configure(config="é", max_bytes=10**6, expected_samples=5)
        cache.put(1)
        cache.held([1, 2])
        before = server.json(cache.url)
    server = serve()
    cache = Cache(server)
    assert server.json(cache.url) == before
    cache.put(2)
    assert cache.flush() == 204
    server.kill()
    assert Cache(serve()).held([1, 2, 3]) == [1, 2]


def test_samples_reach_the_disk_without_a_flush(serve):
    server = serve()
    Cache(server).configure().put(1)
    (file,) = cache_files(server)
    wait_until(lambda: noise(1) in file.read_bytes(), "the background sync", 10)
    Cache(server).put(2)  # waits for that transaction to end
    server.kill()
    assert Cache(serve()).held([1]) == [1]


def test_after_a_failed_write_it_serves_and_stores_no_more(serve):
    with serve() as server:
        cache = Cache(server).configure()
        limits = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (2 << 20, limits[1]))
        outcomes = [cache.put(key) for key in range(1000)]
        stored = outcomes.index("io_error")
        assert stored and set(outcomes[stored:]) == {"io_error"}
        assert cache.held(range(1000)) == list(range(stored))
        assert "cannot use" in cache.fields("error")[0]
        assert cache.flush() == 500
        assert Cache(server, "other").configure().put(1) is True

        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)
        assert (cache.put(5000), cache.flush()) == ("io_error", 204)
    cache = Cache(serve())
    assert cache.fields("samples", "error") == (stored, None)
    assert cache.put(5000) is True


def test_damage_is_reported_and_can_be_overwritten(serve):
    with serve() as server:
        for name, key in {"flipped": 1, "cut": 2}.items():
            Cache(server, name).configure().put(key)
    for file in cache_files(server):
        content = file.read_bytes()
        flipped = content.replace(noise(1)[:16], bytes(16))
        file.write_bytes(flipped if flipped != content else content[: 2 * PAGE])
    shutil.copy(file, file.with_suffix(".mdb.new"))
    server = serve()
    assert [item["name"] for item in server.items("/v1/caches")] == ["flipped"]
    assert "truncated" in server.log() and not list(file.parent.glob("*.new"))
    assert "damaged" in server.get("/v1/caches/flipped/1").problem(500)
    for cache in (Cache(server, "flipped"), Cache(server, "cut").configure()):
        assert (cache.put(1), cache.held([1]), cache.fields("samples")) == (True, [1], (1,))


def test_many_caches_of_any_name_hold_few_descriptors(serve):
    names = ["..", "../x", "a/1", "A", "a", "flush", "名 %?", "x" * 500, *map(str, range(60))]
    server = serve()
    for key, name in enumerate(names):
        Cache(server, name).configure().put(key)
    assert Path(f"/proc/{server.process.pid}/maps").read_text().count(".mdb\n") <= 32 + 5
    items = server.items("/v1/caches", limit=7)
    assert [item["name"] for item in items] == sorted(names, key=str.encode)
    for item in items:
        key = names.index(item["name"])
        assert server.read(f"{item['url']}/{key}") == noise(key)
        assert server.request("DELETE", item["url"]).status == 204
    assert [path.name for path in (server.store / "caches").iterdir()] == ["owner.lock"]


def test_one_server_at_a_time_uses_a_stores_caches(serve):
    first, second = serve(), serve()
    Cache(first).configure().put(1)
    assert "another server" in second.get("/v1/caches/c/1").problem(409)
    first.stop()
    assert Cache(second).held([1]) == [1]


@pytest.mark.parametrize("caches", [1, 40])
def test_racing_clients_get_only_samples_of_their_config(serve, caches):
    server = serve()

    def work(seed):
        rng, hits = random.Random(seed), 0
        connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)

        def send(method, path, body=None):
            connection.request(method, path, body)
            reply = connection.getresponse()
            assert reply.status in (200, 201, 204, 404, 409), reply.read()
            return reply.status, reply.read()

        for _ in range(150):
            url, config = f"/v1/caches/{rng.randrange(caches)}", rng.choice("aaab")
            key, luck = rng.randrange(20), rng.random()
            sample, value = f"{url}/{key}?config={config}", noise(f"{url}{config}{key}")
            if luck < 0.03:
                send("DELETE", url)
            elif luck < 0.3:
                settings = {"config": config, "max_bytes": rng.choice([2, 8]) * PAGE}
                status, body = send("PUT", url, json.dumps(settings))
                assert status < 300 and json.loads(body)["bytes"] <= json.loads(body)["max_bytes"]
            send("PUT", sample, value)
            status, body = send("GET", sample)
            assert status != 200 or body == value
            hits += status == 200
        connection.close()
        return hits

    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(work, range(6))) > 20
    for item in server.items("/v1/caches"):
        held = sum(server.get(f"{item['url']}/{key}").status == 200 for key in range(20))
        assert (item["samples"], item["bytes"]) == (held, held * PAGE)
