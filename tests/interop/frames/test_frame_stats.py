"""Statistics of selections, against NumPy's over the parsed files."""

import json
import random
from collections import Counter

import numpy as np
import pytest

from tests.support.selection import ELEMENTS, ingest_mixed_set, places, random_selection
from tests.support.server import Server
from tests.support.xyz import xyz_frame

USUAL = ["natoms", "energy", "energy_per_atom", "fmax", "volume"]
METADATA = ["step", "tag", "done", "meta.H", "theory", "frame_index"]
OTHERS = ["formula", "pbc", "trajectory", "hash", "frame", "nelements", "Cu"]


@pytest.fixture(scope="module")
def stocked(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    with Server(tmp_path_factory.mktemp("data"), store, "--no-scan") as server:
        yield server, ingest_mixed_set(server)


def spelled(value):
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value)


def assert_summary(found, values):
    texts = Counter(spelled(value) for value in values if isinstance(value, str | bool))
    numbers = np.array([value for value in values if not isinstance(value, str | bool)], float)
    found, expected = dict(found), {"count": len(values)}
    if texts:
        best = sorted(texts.items(), key=lambda pair: (-pair[1], pair[0].encode()))[:100]
        assert list(found.pop("values").items()) == best
        expected["distinct"] = len(texts)
    if numbers.size:
        counts, edges = np.histogram(numbers, 32)
        histogram = found.pop("histogram")
        assert histogram["counts"] == counts.tolist()
        np.testing.assert_allclose(histogram["edges"], edges, rtol=1e-14, atol=1e-14)
        expected |= {name: getattr(numbers, name)() for name in ("min", "max", "mean", "std")}
    assert found == pytest.approx(expected, rel=1e-12, abs=1e-13)


def assert_figures(found, frames, keys):
    def values(key):
        return [frame.keys[key] for frame in frames if key in frame.keys]

    assert (found["frames"], found["atoms"]) == (len(frames), sum(values("natoms")))
    assert found["elements"] == {
        element: {"frames": np.count_nonzero(values(element)), "atoms": sum(values(element))}
        for element in ELEMENTS
        if any(values(element))
    }
    if keys:
        assert list(found["keys"]) == keys
    else:
        written = {"meta.energy"} if values("energy") else set()
        written |= {"con_spec_version"} if values("con_spec_version") else set()
        keys = USUAL + [key for key in METADATA if values(key)]
        assert set(found["keys"]) == {*keys, *written}
    for key in keys:
        assert_summary(found["keys"][key], values(key))


def assert_stats(server, path, frames, rng, **query):
    keys = rng.sample(USUAL + METADATA + OTHERS, rng.choice([0, 0, 1, 4]))
    by = rng.choice([None, None, "tag", "step", "done", "volume", "trajectory", "nelements"])
    query |= {"keys": ",".join(keys)} if keys else {}
    found = server.json(f"{path}/frames/stats", **query, **{"by": by} if by else {})
    assert_figures(found, frames, keys)
    groups = {}
    for frame in frames:
        if by in frame.keys:
            groups.setdefault(spelled(frame.keys[by]), []).append(frame)
    assert set(found.get("groups", [])) == set(groups) and ("groups" in found) == bool(by)
    for name, members in groups.items():
        assert_figures(found["groups"][name], members, keys)


def test_statistics_of_random_selections_equal_numpys(stocked):
    (server, frames), rng, sizes = stocked, random.Random(1), set()
    training = set(places(server.items("/v1/frames", split="0:0.7")))
    for _ in range(100):
        query, expected = random_selection(rng, frames, training)
        if rng.random() < 0.3:
            query["limit"] = rng.randint(0, len(expected) + 5)
        assert_stats(server, "/v1", expected[: query.get("limit")], rng, **query)
        sizes.add(len(expected))
    assert len(sizes) > 40 and 0 in sizes


def test_statistics_of_a_trajectory_and_of_a_dataset_with_repeats(stocked):
    (server, frames), rng = stocked, random.Random(2)
    own = [frame for frame in frames if frame.place[0] == "m/set"]
    listed = rng.choices(frames, k=600)
    items = [{"trajectory": frame.place[0], "frame": frame.place[1]} for frame in listed]
    assert server.request("PUT", "/v1/datasets/a/b", {"frames": items}).status == 201
    for path, all_of_it in ("/v1/trajectories/m/set", own), ("/v1/datasets/a/b", listed):
        for _ in range(4):
            assert_stats(server, path, all_of_it, rng)
            some = [frame for frame in all_of_it[5:140:3] if frame.keys["H"]][1::2]
            assert_stats(server, path, some, rng, slice="5:140:3", where="H", part="1/2")
        assert_stats(server, path, all_of_it[:99], rng, limit=99)
        server.get(f"{path}/frames/stats", version="0" * 32).problem(409)


def test_a_flag_is_counted_and_makes_two_groups(stocked):
    server, frames = stocked
    found = server.json("/v1/frames/stats", keys="forces", by="forces")
    having = sum("forces" in frame.keys for frame in frames)
    assert found["keys"] == {"forces": {"count": having}}
    sizes = {name: group["frames"] for name, group in found["groups"].items()}
    assert sizes == {"true": having, "false": len(frames) - having}


@pytest.mark.parametrize(
    "query, mentions",
    [
        ({"keys": "energy,stpe"}, ["keys", '"step"']),
        ({"keys": "shift"}, ["list"]),
        ({"keys": ""}, ["missing"]),
        ({"by": "tag,step"}, ["one key"]),
        ({"by": "spin"}, ["by", "per-atom"]),
        ({"where": "enrgy<0"}, ['"energy"']),
        ({"offset": 5}, ["offset"]),
        ({"cursor": "00"}, ["cursor"]),
    ],
    ids=str,
)
def test_bad_request_for_statistics_is_refused_with_its_cause(stocked, query, mentions):
    detail = stocked[0].get("/v1/frames/stats", **query).problem(400)
    assert all(mention in detail for mention in mentions), detail


def upload_keys(server, lines):
    text = b"".join(xyz_frame(["H 0 0 0"], line) for line in lines)
    assert server.upload("set", text)["state"] == "done"


def test_a_cursor_holds_statistics_to_the_frames_that_its_list_began_with(tmp_path):
    with Server(None, tmp_path) as server:
        upload_keys(server, [f"energy={n}" for n in range(10)])
        page = server.json("/v1/frames", sort="-energy", limit=4)
        url = page["next"].replace("/frames?", "/frames/stats?").replace("limit=4&", "")
        server.upload("later", xyz_frame(["H 0 0 0"], "energy=50"))
        assert_summary(server.json(url)["keys"]["energy"], range(10))
        assert_summary(server.json(url, limit=3)["keys"]["energy"], [9, 8, 7])
        assert "another selection" in server.get(url, where="H").problem(400)
        assert server.request("DELETE", "/v1/trajectories/set").status == 204
        for query in {}, {"limit": 3}:
            assert "deleted" in server.get(url, **query).problem(409)


def test_mixed_and_extreme_values(tmp_path):
    large = (-1e9 + np.random.default_rng(0).normal(0, 1e-3, 500)).tolist()
    lines = [f"total={value!r} same=0.1" for value in large]
    lines += ["mixed=1 wide=-1.5e308", "mixed=a wide=1.5e308", "mixed=T", "mixed=2.5"]
    with Server(None, tmp_path) as server:
        upload_keys(server, lines)
        row = "Properties=species:S:1:pos:R:3:forces:R:3"
        server.upload("odd", b"".join(xyz_frame([f"H 0 0 0 {f} 0 0"], row) for f in ("inf", 2)))
        keys = server.json("/v1/frames/stats")["keys"]
    assert_summary(keys["mixed"], [1, "a", True, 2.5])
    assert_summary(keys["same"], [0.1] * 500)
    assert keys["total"]["std"] == pytest.approx(np.std(np.array(large) + 1e9), rel=1e-9)
    assert keys["fmax"].pop("not_finite") == 1
    assert_summary(keys["fmax"], [2])
    assert keys["wide"]["histogram"]["counts"] == [1, *[0] * 30, 1]


def test_a_key_with_too_many_texts_gives_way_and_too_many_groups_are_refused(tmp_path):
    kinds = [f"kind{n % 3}" for n in range(10_001)]
    with Server(None, tmp_path, "--selection-bytes", "1M") as server:
        upload_keys(server, [f"id=mp-{n} kind={kind} n={n}" for n, kind in enumerate(kinds)])
        found = server.json("/v1/frames/stats", by="kind")
        assert "10000 values" in server.get("/v1/frames/stats", by="n", keys="n").problem(413)
        assert "keys=" in server.get("/v1/frames/stats", by="n").problem(413)
    assert found["keys"]["id"] == {"count": len(kinds), "distinct": None, "values": None}
    assert found["groups"]["kind2"]["keys"]["id"]["values"] is None
    assert_summary(found["keys"]["kind"], kinds)
