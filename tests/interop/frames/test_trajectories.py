"""The routes that list and read trajectories and their frames."""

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
        "imported_from": None,
        "url": URL,
    }
    assert 0 < details.pop("stored_bytes") < len(LONG) / 2
    assert details == item | {
        "source": "runs/long.con",
        "dialect": None,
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


def test_frame_may_be_larger_than_the_pool(data, serve):
    text = con_text(frames=1, atoms=40_000)
    (data / "a.con").write_bytes(text)
    server = serve("--pool-bytes", "2M")
    assert len(text) > 2 << 20
    assert server.read("/v1/trajectories/a/frames/0", format="con") == text
    assert_frame_equals(server.json("/v1/trajectories/a/frames/0"), read_con(text)[0])
