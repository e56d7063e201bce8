"""Datasets: what a PUT freezes, and reading them, against a brute-force filter over the files."""

import random
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from xxhash import xxh3_128_digest

from tests.support.selection import (
    batch_places,
    first_of_each,
    holds,
    in_order,
    ingest_mixed_set,
    next_link,
    places,
    read_batch,
)
from tests.support.server import Server, wait_until
from tests.support.store import assert_verifies, count_groups
from tests.support.xyz import molecules_text, split_frames

# With so little memory an order takes several scans.
MEMORY = {"ample": [], "scant": ["--selection-bytes", "64K"]}
MIXED = "/v1/datasets/mixed"


def freeze(server, name, status=201, **body):
    reply = server.request("PUT", f"/v1/datasets/{name}", body)
    assert reply.status == status, reply.body
    return reply.json()


def items_of(frames):
    return [{"trajectory": frame.place[0], "frame": frame.place[1]} for frame in frames]


def indexes(items):
    return [int(item["url"].rpartition("/")[2]) for item in items]


@pytest.fixture(scope="module")
def stocked(tmp_path_factory):
    """The dataset `mixed` lists frames at random, with repeats, over several chunks."""
    with Server(tmp_path_factory.mktemp("data"), tmp_path_factory.mktemp("store")) as server:
        frames = ingest_mixed_set(server)
        listed = random.Random(1).choices(frames, k=1100)
        freeze(server, "mixed", frames=items_of(listed))
        yield server, frames, listed


@pytest.fixture(scope="module")
def server(stocked):
    return stocked[0]


@pytest.fixture(scope="module")
def frames(stocked):
    return stocked[1]


@pytest.fixture(scope="module")
def listed(stocked):
    return stocked[2]


@pytest.fixture(scope="module", params=MEMORY)
def either(request, server):
    with Server(None, server.store, *MEMORY[request.param]) as second:
        yield second


def test_a_selection_is_frozen_whole_and_in_its_order(either, frames):
    def having(*terms):
        return [frame for frame in frames if all(holds(frame.keys, *term) for term in terms)]

    light = [frame for frame in frames if not frame.keys["Cu"] and not frame.keys["O"]]
    either_and_energy = [f for f in having(("energy",)) if f.keys["Cu"] or f.keys["O"]]
    cases = [
        ({}, in_order(frames)),
        ({"where": "forces", "sort": "-energy"}, in_order(having(("forces",)), "-energy")),
        ({"where": ["Cu|O", "energy"]}, in_order(either_and_energy)),
        ({"only": ["C", "H"]}, in_order(light)),
        ({"unique": True}, in_order(first_of_each(frames, lambda frame: frame.text))),
        ({"unique": "structure"}, in_order(first_of_each(frames, lambda frame: frame.structure))),
        (
            {"unique": "structure", "keep": "latest"},
            in_order(first_of_each(frames[::-1], lambda frame: frame.structure)),
        ),
        ({"sort": "natoms", "limit": 77}, in_order(frames, "natoms")[:77]),
    ]
    for body, expected in cases:
        made = freeze(either, "case", **body)
        assert made["selection"] == body and made["frames"] == len(expected)
        assert made["atoms"] == sum(frame.keys["natoms"] for frame in expected)
        assert places(either.items(made["url"] + "/frames")) == [frame.place for frame in expected]
        assert either.request("DELETE", made["url"]).status == 204

    query = {"split": "0:0.7", "split_by": "formula", "shuffle": 2**64 - 1}
    made = freeze(either, "case", **query)
    assert made["selection"] == query
    assert places(either.items(made["url"] + "/frames")) == places(
        either.items("/v1/frames", **query)
    )
    assert either.request("DELETE", made["url"]).status == 204


def test_a_selection_from_a_dataset_goes_by_its_indexes(either, frames, listed):
    every = list(range(len(listed)))
    forces = [i for i in every if "forces" in listed[i].keys]
    late = [i for i in every if holds(listed[i].keys, "trajectory", "=", "m/*")]
    late = [i for i in late if listed[i].keys["frame"] > 60]
    ingested = {frame.place: turn for turn, frame in enumerate(frames)}
    by_ingest = sorted(every, key=lambda i: ingested[listed[i].place])
    cases = [
        ({}, every),
        ({"offset": 995}, every[995:]),
        ({"offset": 5000}, []),
        ({"slice": "7:-3:5", "part": "2/3", "offset": 4}, every[7:-3:5][2::3][4:]),
        ({"slice": "900:10:-7"}, every[900:10:-7]),
        ({"slice": "-1"}, every[-1:]),
        ({"slice": "3:5", "part": "2/3"}, []),
        ({"where": "forces"}, forces),
        ({"where": "forces", "part": "1/4"}, forces[1::4]),
        ({"where": "forces", "slice": "::2"}, [i for i in forces if i % 2 == 0]),
        ({"where": "trajectory=m/*,frame>60"}, late),
        ({"sort": "natoms"}, sorted(every, key=lambda i: listed[i].keys["natoms"])),
        ({"unique": "true"}, sorted(first_of_each(by_ingest, lambda i: listed[i].text))),
        (
            {"unique": "true", "keep": "latest", "part": "1/2"},
            sorted(first_of_each(by_ingest[::-1], lambda i: listed[i].text))[1::2],
        ),
    ]
    for query, expected in cases:
        items = either.items(f"{MIXED}/frames", limit=130, **query)
        assert indexes(items) == expected, query
        assert places(items) == [listed[i].place for i in expected]
        total = either.json(f"{MIXED}/frames", **query | {"limit": 0, "offset": 0})["total"]
        assert total == len(expected) or "offset" in query

    for part in range(3):
        shuffled = indexes(either.items(f"{MIXED}/frames", shuffle=5, part=f"{part}/3", limit=130))
        assert sorted(shuffled) == every[part::3] != shuffled


def test_unique_follows_appends_even_once_the_trajectories_are_gone(serve):
    server, texts = serve(), split_frames(molecules_text(150, sizes=(2, 4)))
    rounds = [("a", 0, 70), ("b", 40, 100), ("a", 60, 130), ("b", 120, 150), ("a", 149, 150)]
    ingested, counts = [], {"a": 0, "b": 0}
    for name, start, end in rounds:
        server.upload(name, b"".join(texts[start:end]), if_exists="append")
        ingested += [(text, (name, counts[name] + i)) for i, text in enumerate(texts[start:end])]
        counts[name] += end - start
    freeze(server, "rounds", shuffle=1)
    server.upload("a", texts[0], if_exists="append")

    def check():
        for keep, winners in [("latest", dict(ingested)), ("earliest", dict(ingested[::-1]))]:
            items = server.items("/v1/datasets/rounds/frames", unique="structure", keep=keep)
            assert sorted(places(items)) == sorted(winners.values())

    check()
    for name in counts:
        assert server.request("DELETE", f"/v1/trajectories/{name}").status == 204
    check()
    assert_verifies(server.store)
    assert server.request("DELETE", "/v1/datasets/rounds").status == 204
    wait_until(lambda: count_groups(server.store) == 0, "the sweep")
    assert_verifies(server.store)


def test_frames_come_singly_in_pages_and_by_index_in_every_form(server, listed):
    assert server.read(f"{MIXED}/frames", format="extxyz", where="trajectory!=m/run") == b"".join(
        frame.text for frame in listed if frame.place[0] != "m/run"
    )
    reply, natoms = server.get(f"{MIXED}/frames", format="safetensors", fields="natoms"), []
    while True:
        natoms += read_batch(reply.body)[0]["natoms"].tolist()
        if not next_link(reply):
            break
        reply = server.get(next_link(reply))
    assert natoms == [frame.keys["natoms"] for frame in listed]

    wanted = [1099, 0, 500, 499, -2, 0]
    body = {"dataset": "mixed", "frames": wanted}
    batch = server.request("POST", "/v1/frames/batch", body).body
    assert batch_places(batch) == [listed[i].place for i in wanted]
    positions = np.concatenate([listed[i].arrays["positions"] for i in wanted])
    assert np.array_equal(read_batch(batch)[0]["positions"], positions)

    items = server.request("POST", "/v1/frames/batch", body | {"format": "json"}).json()["items"]
    for item, index in zip(items, wanted, strict=True):
        frame, one = listed[index], server.json(f"{MIXED}/frames/{index}")
        assert item["url"] == one["url"] == f"{MIXED}/frames/{index % len(listed)}"
        assert places([item, one]) == [frame.place] * 2 and one["hash"] == frame.keys["hash"]
        assert one["positions"] == frame.arrays["positions"].tolist()
        own_format = "con" if frame.place[0] == "m/run" else "extxyz"
        assert server.read(item["url"], format=own_format) == frame.text


def test_a_dataset_is_a_source_of_others(server, listed):
    made = freeze(server, "a%2Fframes%2Fb", dataset="mixed", where="stress", limit=40)
    expected = [frame.place for frame in listed if "stress" in frame.keys][:40]
    assert (
        made["name"] == "a/frames/b" and places(server.items(made["url"] + "/frames")) == expected
    )
    picked = freeze(server, "picked", dataset="mixed", frames=[9, -1, 9])
    assert places(server.items(picked["url"] + "/frames")) == [listed[i].place for i in (9, -1, 9)]
    assert picked["selection"] is None
    assert freeze(server, "copy", dataset="mixed")["digest"] == server.json(MIXED)["digest"]


def test_a_name_keeps_its_digest(server, frames):
    made = freeze(server, "kept", where="forces", description="<b>é</b>")
    assert made["description"] == "<b>é</b>" and made == server.json("/v1/datasets/kept")
    assert abs(datetime.fromisoformat(made["created"]) - datetime.now(UTC)) < timedelta(hours=1)
    assert server.items("/v1/datasets", match="k*") == [made]
    hashes = [item["hash"] for item in server.items("/v1/frames", where="forces")]
    assert freeze(server, "kept", 200, frames=hashes, description="other") == made
    assert made["digest"] in freeze(server, "kept", 409, frames=hashes[::-1])["detail"]

    for version, status in [(made["digest"], 200), ("0" * 32, 409)]:
        body = {"dataset": "kept", "frames": [0]}
        replies = [
            server.get(made["url"] + end, version=version) for end in ("", "/frames", "/frames/0")
        ]
        replies.append(server.request("POST", "/v1/frames/batch", body, version=version))
        replies.append(server.request("POST", "/v1/frames/batch", body | {"version": version}))
        assert [reply.status for reply in replies] == [status] * 5
        assert status != 200 or {r.headers["Slabd-Version"] for r in replies} == {version}

    cursor = server.json(made["url"] + "/frames", limit=5)["next"]
    server.request("DELETE", made["url"], headers={"If-Match": '"0"'}).problem(412)
    assert server.request("DELETE", made["url"], version=made["digest"]).status == 204
    server.get(cursor).problem(404)
    freeze(server, "kept", where="energy")
    server.get(cursor).problem(409)


def test_a_digest_follows_text_reading_and_order_and_nothing_else(serve):
    texts = {"a": molecules_text(70, seed=1), "b": molecules_text(9, seed=2)}
    first, second = serve(store="first"), serve("--shards", "1", store="second")
    for server, order in [(first, "ab"), (second, "ba")]:
        for name in order:
            server.upload(name, texts[name])
    bodies = [{}, {"shuffle": 1}, {"shuffle": 2}, {"limit": 78}, {"where": "trajectory=b"}]
    digests = [
        [freeze(server, f"d{i}", **body)["digest"] for i, body in enumerate(bodies)]
        for server in (first, second)
    ]
    assert digests[0] == digests[1] and len(set(digests[0])) == len(bodies)

    first.upload("renamed", texts["b"])
    first.upload("kcal", texts["b"], energy_unit="kcal/mol")
    assert freeze(first, "renamed", where="trajectory=renamed")["digest"] == digests[0][-1]
    assert freeze(first, "kcal", where="trajectory=kcal")["digest"] not in digests[0]


def test_a_digest_is_what_the_docs_define(server, frames):
    """Papers cite digests, so this holds their definition still."""
    chosen = [frame for frame in frames if frame.place[0] == "z"][:-20:-1]

    def settings(frame):
        labels = [key if key in frame.text else b"" for key in (b"energy", b"forces", b"stress")]
        return b"\1\0" + b"".join(bytes([len(text)]) + text + b"\0" for text in (*labels, b"", b""))

    total = sum(
        int.from_bytes(
            xxh3_128_digest(
                xxh3_128_digest(frame.text)
                + xxh3_128_digest(settings(frame))
                + index.to_bytes(8, "little")
            ),
            "little",
        )
        for index, frame in enumerate(chosen)
    )
    expected = xxh3_128_digest((total % 2**128).to_bytes(16, "little")).hex()
    assert freeze(server, "defined", frames=items_of(chosen))["digest"] == expected


@pytest.mark.parametrize(
    "body, status, cause",
    [
        ({"where": "natoms>999"}, 400, "no frames"),
        ({"limit": 0}, 400, "no frames"),
        ({"frames": []}, 400, "no frames"),
        ({"where": "tagg=bulk"}, 400, "tag"),
        ({"where": [None]}, 400, "where"),
        ({"where": {"a": 1}}, 400, "where"),
        ({"part": "0/2"}, 400, '"part"'),
        ({"limit": -1}, 400, "limit"),
        ({"sort": "energy", "shuffle": 1}, 400, "not both"),
        ({"frames": [0], "sort": "energy"}, 400, "one or the other"),
        ({"frames": [0]}, 400, "dataset"),
        ({"frames": [{"trajectory": "z", "frame": 70}]}, 404, "frames[0]"),
        ({"dataset": "mixed", "frames": [0, 1100]}, 404, "frames[1]"),
        ({"dataset": "mixed", "frames": ["0"]}, 400, "index"),
        ({"dataset": "absent"}, 404, "absent"),
        ({"description": "x" * 16385}, 413, "description"),
        ({"where": "tag!=" + "x" * 65536}, 413, "selection"),
    ],
)
def test_a_bad_body_makes_nothing(server, body, status, cause):
    assert cause in freeze(server, "bad", status, **body)["detail"]
    server.get("/v1/datasets/bad").problem(404)


def test_a_bad_name_or_read_is_refused(server):
    for name in ("a%00b", "a%2F..%2Fb", "x" * 600):
        freeze(server, name, 400)
    server.get(f"{MIXED}/frames/1100").problem(404)
    server.get(f"{MIXED}/frames", slice=1100).problem(400)
    server.request("POST", "/v1/frames/batch", {"frames": []}, version="0").problem(400)
    other = server.json("/v1/frames", limit=1)["next"].partition("?")[2]
    server.get(f"{MIXED}/frames?{other}").problem(400)
