"""The routes that list, read and delete trajectories and their frames."""

import random
from urllib.parse import quote

import pytest
import xxhash

from tests.support.con import con_text, read_con
from tests.support.frames import assert_frame_equals
from tests.support.server import Server

URL = "/v1/trajectories/runs/long"
LONG = b"\xef\xbb\xbf" + con_text(frames=200, atoms=60) + b"\n\n"
FRAMES = read_con(LONG)
ODD_NAMES = [
    "file",
    "frames/0",
    "runs/file",
    "runs/frames/1",
    "runs/long/file",
    "a b+c&d=e?f#g",
    "100%2F",
    'quote"back\\slash',
    "naïve/水",
]
TEXTS = {"runs/long": LONG} | {name: con_text(seed=n) for n, name in enumerate(ODD_NAMES, 1)}


def hash_of(frame):
    return xxhash.xxh3_128_hexdigest(frame.text)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    for name, text in TEXTS.items():
        (data / name).parent.mkdir(parents=True, exist_ok=True)
        (data / f"{name}.con").write_bytes(text)
    with Server(data, tmp_path_factory.mktemp("store")) as server:
        yield server


@pytest.mark.parametrize("limit", [1, 3, 1000])
def test_pages_give_each_name_once_in_byte_order(server, limit):
    items = server.items("/v1/trajectories", limit=limit)
    assert [item["name"] for item in items] == sorted(TEXTS, key=str.encode)
    assert server.json("/v1/trajectories", limit=limit)["total"] == len(TEXTS)


def test_matches_are_a_union(server):
    items = server.items("/v1/trajectories", match=["*/file", "fil?", "runs/fi*"], limit=2)
    assert [item["name"] for item in items] == ["file", "runs/file", "runs/long/file"]


def test_details_extend_the_list_item(server):
    [item], reply = server.items("/v1/trajectories", match="runs/long"), server.get(URL)
    details = reply.json()
    assert item == {
        "name": "runs/long",
        "version": reply.headers["Slabd-Version"],
        "format": "con",
        "frames": 200,
        "bytes": len(LONG),
        "missing": False,
        "url": URL,
    }
    assert 0 < details.pop("stored_bytes") < len(LONG) / 2
    assert details == item | {
        "source": "runs/long.con",
        "units": {"length": "angstrom", "energy": "eV"},
        "labels": {"energy": "energy", "forces": "forces", "stress": None},
        "warnings": [],
    }


@pytest.mark.parametrize("name", ODD_NAMES)
def test_urls_lead_back_to_an_odd_name(server, name):
    [listed] = [item["url"] for item in server.items("/v1/trajectories") if item["name"] == name]
    for url in listed, f"/v1/trajectories/{quote(name, safe='')}":
        assert server.json(url)["name"] == name
        assert server.read(f"{url}/file") == TEXTS[name]
        frame = server.json(f"{url}/frames/-1")
        assert (frame["trajectory"], frame["url"]) == (name, f"{listed}/frames/2")


@pytest.mark.parametrize("index", [0, 63, 64, 199, -1, -137, -200])
def test_frame_is_the_same_by_index_and_by_hash(server, index):
    frame = server.json(f"{URL}/frames/{index}")
    assert_frame_equals(frame, FRAMES[index])
    assert frame["frame"] == index % 200
    assert server.json(f"/v1/frames/{hash_of(FRAMES[index]).upper()}") == frame


@pytest.mark.parametrize(
    ("accept", "query", "media_type"),
    [
        ("*/*", "", "application/json"),
        ("chemical/x-con", "", "chemical/x-con"),
        ("application/json;q=0.5, chemical/x-con", "", "chemical/x-con"),
        ("chemical/x-con", "?format=json", "application/json"),
        ("application/json", "?format=con", "chemical/x-con"),
    ],
)
def test_format_comes_from_the_query_or_else_accept(server, accept, query, media_type):
    reply = server.get(f"{URL}/frames/7{query}", {"Accept": accept})
    assert (reply.status, reply.headers["Content-Type"]) == (200, media_type)
    assert (reply.body == FRAMES[7].text) == (media_type == "chemical/x-con")


def test_any_range_equals_that_part_of_the_file(server):
    rng, size = random.Random(0), len(LONG)
    joints = [0, 3, size - 2, size, *(LONG.index(FRAMES[n].text) for n in (1, 64, 65, 128, 192))]
    edges = sorted({at + step for at in joints for step in (-1, 0, 1) if 0 <= at + step < size})
    spans = [(at, at) for at in edges] + [sorted(rng.sample(edges, 2)) for _ in range(30)]
    for first, last in spans + [sorted(rng.sample(range(size), 2)) for _ in range(10)]:
        reply = server.get(f"{URL}/file", {"Range": f"bytes={first}-{last}"})
        assert reply.status == 206
        assert reply.headers["Content-Range"] == f"bytes {first}-{last}/{size}"
        assert reply.body == LONG[first : last + 1]
    assert server.get(f"{URL}/file", {"Range": "bytes=-100"}).body == LONG[-100:]
    assert server.get(f"{URL}/file", {"Range": f"bytes={size}-"}).status == 416


READS = [URL, f"{URL}/file", f"{URL}/frames/3", f"/v1/frames/{hash_of(FRAMES[3])}?format=con"]


@pytest.mark.parametrize("url", READS)
def test_read_has_a_head_and_a_version(server, url):
    version, head = server.json(URL)["version"], server.request("HEAD", url)
    assert (head.status, head.headers["Slabd-Version"]) == (200, version)
    assert int(head.headers["Content-Length"]) == len(server.read(url, version=version))
    assert version in server.get(url, version="0" * 32).problem(409)


@pytest.mark.parametrize(
    ("url", "status", "hint"),
    [
        ("/v1/trajectories/absent", 404, "absent"),
        ("/v1/trajectories/runs/file", 404, '"runs"'),
        ("/v1/trajectories/runs/long%00/frames/0", 404, "runs/long"),
        (f"/v1/trajectories/{'x' * 600}/file", 404, "xxx"),
        (f"{URL}/frames/200", 404, "199"),
        (f"{URL}/frames/-201", 404, "-200"),
        (f"{URL}/frames/-9223372036854775808", 404, "199"),
        (f"{URL}/frames/{'9' * 30}", 404, "199"),
        (f"{URL}/frames/last", 400, "-1"),
        (f"{URL}/frames/1.5", 400, "whole number"),
        (f"{URL}/frames/-", 400, "whole number"),
        (f"{URL}/frames/1%00", 400, "whole number"),
        (f"{URL}/frames/0?format=pdb", 400, "con"),
        (f"{URL}/frames/0?fromat=con", 400, "fromat"),
        (f"{URL}/file?format=con", 400, "format"),
        (f"/v1/frames/{'0' * 32}", 404, "hash"),
        (f"/v1/frames/{hash_of(FRAMES[0])[:16]}{'0' * 16}", 404, "hash"),
        ("/v1/frames/abc", 400, "32 hex digits"),
        ("/v1/trajectories?limit=many", 400, "limit"),
    ],
    ids=lambda value: str(value)[:60],
)
def test_bad_request_says_what_to_change(server, url, status, hint):
    assert hint in server.get(url).problem(status)


def test_download_cannot_resume_into_a_changed_file(data, serve):
    (data / "a.con").write_bytes(con_text(seed=1))
    server, url = serve(), "/v1/trajectories/a/file"
    old = server.get(url).headers
    resume = {"Range": "bytes=100-", "If-Range": old["ETag"]}
    assert server.get(url, {"If-None-Match": old["ETag"]}).status == 304
    assert server.get(url, resume).body == con_text(seed=1)[100:]
    (data / "a.con").write_bytes(con_text(seed=2))
    server.ingest("a.con")
    reply = server.get(url, resume)
    assert (reply.status, reply.body) == (200, con_text(seed=2))
    server.get(url, version=old["Slabd-Version"]).problem(409)
    server.get(f"/v1/frames/{hash_of(read_con(con_text(seed=1))[0])}").problem(404)


def test_delete_leaves_the_file_and_other_copies(data, serve):
    for name in "ab":
        (data / f"{name}.con").write_bytes(LONG)
    server, by_hash = serve(), f"/v1/frames/{hash_of(FRAMES[70])}"
    server.request("DELETE", "/v1/trajectories/a", version="stale").problem(409)
    assert server.json(by_hash)["trajectory"] == "a"
    assert server.request("DELETE", "/v1/trajectories/a").status == 204
    server.request("DELETE", "/v1/trajectories/a").problem(404)
    assert server.json(by_hash)["trajectory"] == "b"
    assert server.read("/v1/trajectories/b/file") == (data / "a.con").read_bytes() == LONG
    assert server.request("DELETE", "/v1/trajectories/b").status == 204
    server.get(by_hash).problem(404)
    assert server.items("/v1/trajectories") == []


def test_frame_may_be_larger_than_the_pool(data, serve):
    text = con_text(frames=1, atoms=40_000)
    (data / "a.con").write_bytes(text)
    server = serve("--pool-bytes", "2M")
    assert len(text) > 2 << 20
    assert server.read("/v1/trajectories/a/frames/0", format="con") == text
    assert_frame_equals(server.json("/v1/trajectories/a/frames/0"), read_con(text)[0])
