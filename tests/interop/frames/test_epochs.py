"""Cursors while the store changes, across restarts, and with little memory."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.request import urlopen

import numpy as np
import pytest
import xxhash

from tests.support.selection import batch_places, next_link, places, read_batch, xyz_frames
from tests.support.server import wait_until

COUNT = 200
SCANT = ["--selection-bytes", "64K"]


def write_files(data, names, count=COUNT):
    for name in names:
        (data / f"{name}.xyz").write_bytes(b"".join(xyz_frames(count, name)))
    return {(name, frame) for name in names for frame in range(count)}


def metric(server, name):
    text = server.read("/metrics").decode()
    return int(re.search(rf"^slabd_selection_{name} (\d+)$", text, re.MULTILINE)[1])


@pytest.mark.parametrize("flags", [[], SCANT], ids=["ample", "scant"])
def test_four_parts_give_each_frame_once_while_files_are_ingested(data, serve, flags):
    before = write_files(data, "bdf")
    server = serve(*flags)

    def read(url):
        with urlopen(server.url + url) as reply:
            return batch_places(reply.read()), next_link(reply)

    urls = [f"/v1/frames?shuffle=3&part={n}/4&limit=10&format=safetensors" for n in range(4)]
    delivered, jobs = [], ["a", "ce", "g"]
    with ThreadPoolExecutor(4) as workers:
        for turn in range(3 * COUNT // 40):
            if turn % 5 == 1:
                names = jobs.pop()
                write_files(data, names)
                job = server.request("POST", "/v1/ingest", {"paths": ["."]}).json()["url"]
            if turn % 5 == 4:
                wait_until(lambda job=job: server.json(job)["state"] == "done", "the job")
            pages, urls = zip(*workers.map(read, urls), strict=True)
            delivered += sum(pages, [])
    assert urls == (None,) * 4
    assert sorted(delivered) == sorted(before)
    assert (metric(server, "sorts_total") == 4) == (not flags)
    assert server.json("/v1/frames", limit=0)["total"] == 7 * COUNT


def test_parts_that_start_on_either_side_of_an_ingest_do_not_overlap(data, serve):
    before = write_files(data, "m", 33)
    server = serve()
    early = places(server.items("/v1/frames", part="0/2", shuffle=1))
    write_files(data, "a", 5)
    server.ingest("a.xyz")
    late = places(server.items("/v1/frames", part="1/2", shuffle=1))
    assert sorted(place for place in early + late if place[0] == "m") == sorted(before)


QUERIES = [{}, {"shuffle": 5}, {"sort": "-tag"}, {"sort": "energy"}]
RANKED = [{"part": "1/3", "shuffle": 5}, {"unique": "true"}]


def begin(server, queries):
    """For each query: all its frames, those of its first page, and the URL of its second."""
    for query in queries:
        page = server.json("/v1/frames", limit=70, **query)
        yield places(server.items("/v1/frames", **query)), places(page["items"]), page["next"]


def test_cursor_outlasts_a_restart_and_ignores_later_files(data, serve):
    write_files(data, "bd")
    with serve() as server:
        begun = list(begin(server, QUERIES + RANKED))
    write_files(data, "ac")
    server = serve(*SCANT)
    for whole, first, url in begun:
        assert first + places(server.items(url)) == whole
    assert "another selection" in server.get(begun[1][2].replace("=5", "=6")).problem(400)


def test_frames_of_a_deleted_trajectory_are_passed_over(data, serve):
    write_files(data, "abcd")

    def assert_rest(server, begun):
        for whole, first, url in begun:
            rest = [place for place in whole[len(first) :] if place[0] in "bd"]
            assert places(server.items(url)) == rest
            assert len(server.json(url)["items"]) == 70

    with serve() as server:
        plain, ranked = list(begin(server, QUERIES)), list(begin(server, RANKED))
        apart = list(begin(server, [{**RANKED[0], "where": "trajectory=b|trajectory=d"}]))[0]
        within = server.json("/v1/trajectories/c/frames", limit=5)["next"]
        assert server.request("DELETE", "/v1/trajectories/a").status == 204
        assert server.request("DELETE", "/v1/trajectories/c").status == 204
        server.ingest("c.xyz")
        assert_rest(server, plain + ranked)
        assert "replaced" in server.get(within).problem(409)
    server = serve("--no-scan")
    assert_rest(server, plain)
    assert apart[1] + places(server.items(apart[2])) == apart[0]
    for *_, url in ranked:
        assert "start again" in server.get(url).problem(409)


def test_large_selection_stays_within_its_memory(data, serve):
    texts = xyz_frames(6000, 0)
    (data / "a.xyz").write_bytes(b"".join(texts).removesuffix(b"\n"))
    server = serve(*SCANT, "--pool-bytes", "256K")
    streamed = server.read("/v1/trajectories/a/frames", slice="::-1", format="extxyz")
    assert streamed == b"".join(reversed(texts))
    assert server.read("/v1/frames", offset=5998, format="extxyz") == b"".join(texts[-2:])[:-1]
    order = batch_places(server.read("/v1/frames", shuffle=1, limit=6000, format="safetensors"))
    assert order == shuffled([("a", frame) for frame in range(6000)], 1)
    assert 0 < metric(server, "kept_bytes") <= 32 * 1024
    assert "--selection-bytes" in server.get("/v1/frames", unique="true").problem(413)
    assert server.json("/v1/frames", unique="true", where="frame<500", limit=0)["total"] == 500


def shuffled(frames, seed):
    """The order of a seed, which no release may change."""

    def key(place):
        value = (
            xxhash.xxh3_64_intdigest(place[0].encode(), seed) + place[1] * 0x9E3779B97F4A7C15
        ) % 2**64
        for factor in 0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53:
            value = (value ^ value >> 33) * factor % 2**64
        return (value ^ value >> 33) >> 1

    return sorted(frames, key=key)


@pytest.mark.parametrize("order", ["shuffle", "sort"])
def test_more_readers_than_there_is_room_for_each_keep_part_of_their_order(data, serve, order):
    """An order takes 16 KiB, and 240 KiB are kept."""
    frames = sorted(write_files(data, "abcdefghij", 100))
    server, readers, pages = serve("--selection-bytes", "512K"), range(24), 6
    queries = [{"shuffle": n} for n in readers]
    if order == "sort":
        queries = [{"sort": "trajectory", "where": f"natoms<{1000 + n}"} for n in readers]
    latest = [server.json("/v1/frames", limit=7, **query) for query in queries]
    delivered = [places(page["items"]) for page in latest]
    for _ in range(pages):
        latest = [server.json(page["next"]) for page in latest]
        delivered = [old + places(new["items"]) for old, new in zip(delivered, latest, strict=True)]
    assert metric(server, "sorts_total") == len(readers)
    assert metric(server, "kept_bytes") <= 256 * 1024
    for seed, begun, page in zip(readers, delivered, latest, strict=True):
        whole = begun + places(server.items(page["next"].replace("limit=7", "limit=300")))
        assert whole == (shuffled(frames, seed) if order == "shuffle" else frames)


def test_a_small_listing_does_not_wait_for_scans_with_unique(data, serve):
    (data / "long.xyz").write_bytes(b"1\ntag=y\nH 0 0 0\n" * 50_000)
    frames = sorted(write_files(data, "a", 50))
    server, slow = serve("--selection-bytes", "32M"), "|".join(["tag=x"] * 500)
    with ExitStack() as clients:
        for n in range(16):
            url = f"/v1/frames?unique=true&limit=1&where={slow}|H<{9 + n}"
            clients.enter_context(server.send(f"GET {url} HTTP/1.1\r\n\r\n"))
        wait_until(lambda: metric(server, "sorts_total"), "the first scan")
        page = server.json("/v1/frames", limit=9)
        count = server.json("/v1/trajectories/a/frames", unique="true", limit=0)["total"]
        assert metric(server, "sorts_total") < 16
    assert (places(page["items"]), count) == (frames[:9], 50)
    rest = server.json(page["next"], offset=4000)
    assert places(rest["items"]) == [("long", 3959 + n) for n in range(9)]


def test_a_field_has_the_form_that_the_frames_of_the_batch_give_it(data, serve):
    forms = {"column": (":t:R:1", " 7"), "number": (" t=2.5", ""), "list": (' t="1 2"', "")}
    forms |= {
        "none": ("", ""),
        "text": (" t=None", ""),
        "words": (":t:S:1 u=text", " x"),
        "u": (":u:R:1", " 3"),
    }
    for name, (header, row) in forms.items():
        text = f"2\nProperties=species:S:1:pos:R:3{header}\nH 0 0 0{row}\nH 0 0 1{row}\n"
        (data / f"{name}.xyz").write_text(text)
    server = serve()

    def ask(field, *names):
        frames = [{"trajectory": name, "frame": 0} for name in names]
        return server.request("POST", "/v1/frames/batch", {"frames": frames, "fields": field})

    for field, names, expected in [
        ("t", ["column"], [7, 7]),
        ("t", ["number", "none"], [2.5, np.nan]),
        ("t", ["list", "text"], [[1, 2], [np.nan, np.nan]]),
        ("meta.t", ["number", "column"], [2.5, np.nan]),
        ("arrays.t", ["number", "column"], [np.nan, np.nan, 7, 7]),
        ("u", ["words", "none"], [0, -1]),
    ]:
        np.testing.assert_array_equal(read_batch(ask(field, *names).body)[0][field], expected)
    assert "arrays. or meta." in ask("t", "number", "column").problem(409)
    assert "single value" in ask("meta.t", "number", "list").problem(409)
    assert "does not hold numbers" in ask("t", "words").problem(400)


def test_key_may_have_another_type_or_width_in_each_file(data, serve):
    def frame(pairs, column, values):
        return f"1\nProperties=species:S:1:pos:R:3:{column} {pairs}\nH 0 0 0 {values}\n"

    frames = [frame("k=two", "q:I:2", "1 2"), frame("k=10", "q:L:2", "T F")]
    frames += [frame("j=1", "name:S:1", "x"), frame("k=9", "q:R:1", "0.5")]
    (data / "a.xyz").write_text("".join(frames[:3]))
    (data / "b.xyz").write_text(frames[3])
    server = serve()

    def values(**query):
        return [item["k"] for item in server.items("/v1/frames", fields="k", **query)]

    assert values(sort="k") == [9, 10, "two", None]
    assert values(sort="-k") == [10, 9, "two", None]
    assert (values(where="k>9"), values(where="k!=9")) == ([10], ["two", 10])
    arrays, _ = read_batch(server.read("/v1/frames", format="safetensors", fields="q", limit=2))
    assert arrays["q"].tolist() == [[1, 2], [1, 0]]
    assert 'of "b"' in server.get("/v1/frames", format="safetensors", fields="q").problem(409)
    assert "numbers" in server.get("/v1/frames", format="safetensors", fields="name").problem(400)
    server.request("DELETE", "/v1/trajectories/a")
    assert "no stored frame" in server.get("/v1/frames", where="j").problem(400)
