"""Selections and batches, against a brute-force filter over the parsed files."""

import io
import json
import random

import ase.io
import numpy as np
import pytest
from safetensors.numpy import load

from slabd.arrays import parse_safetensors
from tests.support.con import read_con
from tests.support.selection import (
    batch_places,
    holds,
    in_order,
    ingest_mixed_set,
    next_link,
    places,
    random_selection,
    read_batch,
)
from tests.support.server import Server
from tests.support.xyz import xyz_frame

# With so little memory an order takes several scans, and a batch of every frame is streamed.
MEMORY = {"ample": [], "scant": ["--selection-bytes", "64K", "--pool-bytes", "128K"]}


@pytest.fixture(scope="module")
def stocked(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    with Server(tmp_path_factory.mktemp("data"), store, "--no-scan") as server:
        yield server, ingest_mixed_set(server)


@pytest.fixture(scope="module")
def server(stocked):
    return stocked[0]


@pytest.fixture(scope="module")
def frames(stocked):
    return stocked[1]


@pytest.fixture(scope="module", params=MEMORY)
def either(request, server):
    with Server(None, server.store, *MEMORY[request.param]) as second:
        yield second


def selected(server, path="/v1/frames", **query):
    return places(server.items(path, **{"limit": 90, **query}))


def test_random_selections_equal_a_brute_force_filter(either, frames):
    rng, training, sizes = random.Random(0), set(selected(either, split="0:0.7")), set()
    for _ in range(300):
        query, expected = random_selection(rng, frames, training)
        offset = rng.choice([0, 0, rng.randint(0, len(expected) + 2)])
        assert either.json("/v1/frames", limit=0, **query) == dict(
            items=[], total=len(expected), next=None
        ), query
        got = selected(either, **query, offset=offset, limit=rng.randint(20, 90))
        assert got == [frame.place for frame in expected[offset:]], query
        sizes.add(len(expected))
    assert len(sizes) > 100


def test_items_hold_the_keys_of_their_frames(server, frames):
    added = ["Cu", "pbc", "volume", "mass", "energy_per_atom", "tag", "step", "done", "meta.H"]
    always = ["trajectory", "frame", "hash", "natoms", "formula", "energy", "fmax"]
    items = server.items("/v1/frames", fields=",".join([*added, "forces", "energy"]))
    for item, frame in zip(items, in_order(frames), strict=True):
        own_format = "con" if "m/run" in frame.place else "extxyz"
        assert server.read(item.pop("url"), format=own_format) == frame.text
        expected = {key: frame.keys.get(key) for key in always + added}
        assert item.pop("mass") == pytest.approx(expected.pop("mass"), rel=1e-4)
        assert item == pytest.approx({**expected, "forces": "forces" in frame.keys})
        assert [type(item[key]) for key in ("step", "done")] == [
            type(expected[key]) for key in ("step", "done")
        ]


@pytest.mark.parametrize(
    "where, term",
    [
        (" energy <= -10 ", ("energy", "<=", -10)),
        ('"energy"<"-1e+1"', ("energy", "<", -10)),
        ("formula=HOH", ("formula", "=", "H2O")),
        ("pbc=ttf", ("pbc", "=", "TTF")),
        ('meta."H"=2', ("meta.H", "=", 2)),
        ("done=T", ("done", "=", True)),
        ("step!=many", ("step",)),
        ("Au=0", ("natoms",)),
    ],
)
def test_terms_may_be_spelled_in_several_ways(server, frames, where, term):
    expected = [frame.place for frame in in_order(frames) if holds(frame.keys, *term)]
    assert expected and selected(server, where=where) == expected


@pytest.mark.parametrize("text", ["5:140:7", "-3:", "::-1", "130:3:-9", "64:128", "9:9", "::1000"])
def test_slice_is_pythons_and_comes_before_the_other_steps(either, frames, text):
    path, own = "/v1/trajectories/m/set/frames", [f for f in frames if f.place[0] == "m/set"]
    cut = own[slice(*(int(n) if n else None for n in text.split(":")))]
    assert selected(either, path, slice=text) == [frame.place for frame in cut]
    part = in_order(frame for frame in cut if frame.keys["H"])[1::2]
    got = selected(either, path, slice=text, where="H", part="1/2", sort="frame")
    assert got == [frame.place for frame in part]


def test_shuffle_is_a_permutation_that_filters_do_not_disturb(either, server, frames):
    order, copper = selected(either, shuffle=7), set(selected(either, where="Cu"))
    assert sorted(order) == sorted(frame.place for frame in frames)
    assert order == selected(server, shuffle=7) != selected(either, shuffle=8)
    assert selected(either, shuffle=7, where="Cu") == [place for place in order if place in copper]
    ranks = {place: rank for rank, place in enumerate(sorted(order))}
    assert abs(np.corrcoef(range(len(order)), [ranks[place] for place in order])[0, 1]) < 0.2


@pytest.mark.parametrize("by", [None, "trajectory", "step", "tag", "formula"])
def test_split_keeps_copies_and_groups_on_one_side(server, frames, by):
    bounds = ["", "0.25", "0.5", "0.75", ""]
    query = {"split_by": by} if by else {}
    shares = [selected(server, split=f"{bounds[n]}:{bounds[n + 1]}", **query) for n in range(4)]
    assert sorted(sum(shares, [])) == sorted(frame.place for frame in frames)
    side, groups = {place: n for n, share in enumerate(shares) for place in share}, {}
    for frame in frames:
        groups.setdefault(frame.keys.get(by, frame.structure), set()).add(side[frame.place])
    assert all(len(sides) == 1 for sides in groups.values())
    assert len(set(side.values())) > 1
    if not by:
        assert len(groups) == len(frames) - 120
        assert all(0.15 < len(share) / len(frames) < 0.35 for share in shares)


@pytest.mark.parametrize(
    "query, mentions",
    [
        ({"where": "H,energy<low"}, ['"energy<low"', "not a number"]),
        ({"where": "energy<1e 5"}, ['"energy<1e 5"', "%2B"]),
        ({"where": "Cu|energy=>1"}, ['"energy=>1"', "no comparison"]),
        ({"where": "energy<"}, ['"energy<"', "no value"]),
        ({"where": "<3"}, ['"<3"', "no key"]),
        ({"where": "1<natoms<3"}, ['"1<natoms<3"']),
        ({"where": "H,,O"}, ["empty term at character 3"]),
        ({"where": ""}, ["empty term"]),
        ({"where": 'H,tag="bulk'}, ['tag="bulk', "not closed"]),
        ({"where": 'tag="bulk\\'}, ["not closed"]),
        ({"where": "H and O"}, ['"H and O"', "comma"]),
        ({"where": "enrgy<0"}, ['"enrgy<0"', 'nearest are "energy"']),
        ({"where": "stpe>1"}, ['"step"']),
        ({"where": "cu"}, ['nearest are "Cu"']),
        ({"where": "step>many"}, ["holds numbers"]),
        ({"where": "shift=1"}, ["list"]),
        ({"where": "spin>0"}, ["per-atom"]),
        ({"where": "forces>0"}, ["no value to compare"]),
        ({"where": "formula=h2o"}, ["H2O"]),
        ({"where": "formula<H"}, ["only = and !="]),
        ({"where": "pbc=TT"}, ["TTF"]),
        ({"where": "hash=12"}, ["32 hex"]),
        ({"where": "!"}, ["no key"]),
        ({"where": "!energy<0"}, ["bare key"]),
        ({"where": "!froces"}, ['nearest are "forces"']),
        ({"where": "tga~b*"}, ['"tga~b*"', '"tag"']),
        ({"where": "step~1*"}, ["no text"]),
        ({"where": "energy~1*"}, ["no text"]),
        ({"unique_by": "tag"}, ["unique=structure"]),
        ({"unique": "true", "unique_by": "tag"}, ["unique=structure"]),
        ({"unique": "structure", "unique_by": "tag,stpe"}, ["unique_by", '"step"']),
        ({"unique": "structure", "unique_by": "shift"}, ["unique_by", "list"]),
        ({"keep": "latest"}, ["needs unique"]),
        ({"unique": "true", "keep": "last"}, ["earliest or latest"]),
        ({"normalize": "true"}, ["format=extxyz"]),
        ({"format": "extxyz", "label_prefix": "REF_"}, ["normalize=true"]),
        ({"format": "extxyz", "normalize": "true", "label_prefix": "a b"}, ["REF_"]),
        ({"format": "extxyz", "normalize": "true", "label_prefix": "a" * 33}, ["32"]),
        ({"only": "C,Xy"}, ["only", '"Xy"']),
        ({"unique": "yes"}, ["structure"]),
        ({"split": "0.9"}, ["0:0.9"]),
        ({"split": "0.9:0.1"}, ["split"]),
        ({"split": "0:90"}, ["split"]),
        ({"split_by": "tag"}, ["needs a split"]),
        ({"split": "0:1", "split_by": "tags"}, ["split_by", '"tag"']),
        ({"part": "4/4"}, ["from 0"]),
        ({"part": "1"}, ["part"]),
        ({"sort": "energy,fmax"}, ["one key"]),
        ({"sort": "-enrgy"}, ["sort", '"energy"']),
        ({"sort": "forces"}, ["fmax"]),
        ({"sort": "energy", "shuffle": 1}, ["not both"]),
        ({"shuffle": "true"}, ["seed"]),
        ({"offset": -1}, ["offset"]),
        ({"slice": "0:2"}, ["slice"]),
        ({"cursor": "00"}, ["cursor"]),
        ({"fields": "positions"}, ["format=safetensors"]),
        ({"dtype": "F32"}, ["format=safetensors"]),
        ({"format": "con", "fields": "energy"}, ["fields"]),
        ({"format": "safetensors", "dtype": "F16"}, ["F32"]),
        ({"format": "safetensors", "fields": "position"}, ['nearest are "positions"']),
        ({"format": "safetensors", "fields": "energy,"}, ["missing"]),
        ({"format": "safetensors", "fields": "arrays.tag"}, ["no stored frame"]),
    ],
    ids=str,
)
def test_bad_selection_is_refused_with_its_cause(server, query, mentions):
    detail = server.get("/v1/frames", **query).problem(400)
    assert all(mention in detail for mention in mentions), detail


PER_ATOM = {"positions": (3,), "forces": (3,), "velocities": (3,), "spin": ()}
PER_FRAME = {"cell": (3, 3), "stress": (3, 3), "energy": (), "shift": (3,), "step": (), "done": ()}


def expected_arrays(frames, real=np.float64):
    def value(frame, name, shape):
        return frame.arrays.get(name, frame.keys.get(name, np.full(shape, np.nan)))

    names = list(dict.fromkeys(frame.place[0] for frame in frames))
    arrays = {
        "ptr": np.cumsum([0] + [frame.keys["natoms"] for frame in frames]),
        "frame": np.array([frame.place[1] for frame in frames]),
        "trajectory": np.array([names.index(frame.place[0]) for frame in frames], np.int32),
        "numbers": np.concatenate([frame.arrays["numbers"] for frame in frames]).astype(np.int32),
        "fixed": np.concatenate([frame.arrays["fixed"] for frame in frames]),
        "pbc": np.array([frame.arrays["pbc"] for frame in frames]),
        "atom_ids": np.concatenate([np.arange(f.keys["natoms"], dtype=np.uint64) for f in frames]),
        "Cu": np.array([frame.keys["Cu"] for frame in frames]),
    }
    for name, row in PER_ATOM.items():
        arrays[name] = np.concatenate([value(f, name, (f.keys["natoms"], *row)) for f in frames])
    for name, shape in PER_FRAME.items():
        arrays[name] = np.array([value(frame, name, shape) for frame in frames], float)
    for name in "positions", "forces", "velocities", "cell", "stress":
        arrays[name] = arrays[name].astype(real)
    return arrays, names


def assert_batch(body, frames, fields=None, real=np.float64):
    (arrays, names), (expected, expected_names) = read_batch(body), expected_arrays(frames, real)
    if not fields:
        fields = ["positions", "numbers", "fixed", "cell", "pbc", "frame", "trajectory"]
        fields += [n for n in ("energy", "forces", "stress") if any(n in f.arrays for f in frames)]
    assert (set(arrays), names) == ({"ptr", *fields}, expected_names)
    for name, array in arrays.items():
        np.testing.assert_array_equal(array, expected[name], name, strict=True)


@pytest.mark.parametrize("dtype, real", [("F64", np.float64), ("float32", np.float32)])
@pytest.mark.parametrize("limit", [3, 1000])
@pytest.mark.parametrize("fields", [None, [*PER_ATOM, *PER_FRAME, "atom_ids", "Cu", "ptr"]])
def test_pages_of_arrays_equal_the_parsed_files(either, frames, fields, limit, dtype, real):
    query = {"fields": ",".join(fields)} if fields else {}
    reply = either.get(
        "/v1/frames", format="safetensors", sort="hash", limit=limit, dtype=dtype, **query
    )
    expected = in_order(frames, "hash")
    for start in range(0, len(expected), limit):
        assert (reply.status, reply.headers["Total-Count"]) == (200, str(len(frames)))
        assert_batch(reply.body, expected[start : start + limit], fields, real)
        reply = next_link(reply) and either.get(next_link(reply))
    assert reply is None


def test_texts_come_as_indexes_into_a_list(either, frames):
    keys, expected = ["tag", "formula", "hash"], in_order(frames, "energy")
    query = {"sort": "energy", "fields": ",".join([*keys, "positions", "nelements"])}
    body = either.read("/v1/frames", format="safetensors", **query)
    metadata = json.loads(body[8 : 8 + int.from_bytes(body[:8], "little")])["__metadata__"]
    arrays = load(body)
    for key in keys:
        values = [frame.keys.get(key) for frame in expected]
        texts = json.loads(metadata[key])
        assert texts == list(dict.fromkeys(filter(None, values)))
        indexes = np.array([texts.index(value) if value else -1 for value in values], np.int32)
        np.testing.assert_array_equal(arrays[key], indexes, strict=True)
    assert arrays["nelements"].tolist() == [frame.keys["nelements"] for frame in expected]


def test_empty_selection_is_an_empty_batch(server):
    arrays, names = read_batch(server.read("/v1/frames", where="Au", format="safetensors"))
    assert (arrays["ptr"].tolist(), arrays["positions"].shape, names) == ([0], (0, 3), [])
    assert server.read("/v1/frames", where="Au", format="extxyz") == b""


def test_one_frame_comes_as_a_batch_of_one(server, frames):
    frame = frames[80]
    for url in f"/v1/frames/{frame.keys['hash']}", "/v1/trajectories/m/set/frames/10":
        assert_batch(server.read(url, format="safetensors"), [frame])
        body = server.read(url, format="safetensors", fields="cell", dtype="F32")
        assert_batch(body, [frame], ["cell"], np.float32)


def test_text_holds_the_whole_selection_or_a_page_of_it(either, frames):
    expected = in_order(frames, "-natoms")
    own = [frame.text for frame in expected if frame.place[0] != "m/run"]
    query = {"where": "trajectory!=m/run", "sort": "-natoms", "format": "extxyz"}
    whole, page = either.get("/v1/frames", **query), either.get("/v1/frames", limit=5, **query)
    assert (whole.body, next_link(whole)) == (b"".join(own), None)
    assert whole.headers["Total-Count"] == page.headers["Total-Count"] == str(len(own))
    assert page.body + either.read(next_link(page)) == b"".join(own[:10])
    as_xyz = either.read("/v1/frames", sort="-natoms", format="extxyz").decode()
    as_con = read_con(either.read("/v1/frames", sort="-natoms", format="con"))
    both = zip(ase.io.read(io.StringIO(as_xyz), ":", "extxyz"), as_con, expected, strict=True)
    for atoms, con, frame in both:
        np.testing.assert_array_equal(atoms.positions, frame.arrays["positions"])
        np.testing.assert_array_equal(con.positions, frame.arrays["positions"][con.atom_ids])


def test_posted_list_keeps_its_order_and_its_repeats(server, frames):
    wanted = [frames[n] for n in (200, 3, 200, 75, 69)]
    entries = [dict(zip(("trajectory", "frame"), f.place, strict=True)) for f in wanted]
    entries[2:] = [
        list(wanted[2].place),
        wanted[3].keys["hash"],
        {"trajectory": "m/run", "frame": -1},
    ]

    def post(**body):
        reply = server.request("POST", "/v1/frames/batch", {"frames": entries, **body})
        assert reply.status == 200, reply.body
        return reply

    assert_batch(post().body, wanted)
    for fields in "forces,step", ["forces", "step"]:
        assert_batch(post(fields=fields, dtype="F32").body, wanted, ["forces", "step"], np.float32)
    assert places(post(format="json").json()["items"]) == [frame.place for frame in wanted]
    assert post(format="con", frames=entries[1::3]).body == wanted[1].text + wanted[4].text
    assert batch_places(post(frames=[]).body) == []


@pytest.mark.parametrize(
    "body, status, mention",
    [
        ({}, 400, "frames"),
        ({"frames": [], "limit": 1}, 400, "limit"),
        ({"frames": [], "format": "npy"}, 400, "safetensors"),
        ({"frames": [], "fields": [1]}, 400, "fields"),
        ({"frames": [7]}, 400, "frames[0]"),
        ({"frames": ["abc"]}, 400, "32 hex"),
        ({"frames": [{"trajectory": "z"}]}, 400, "whole number"),
        ({"frames": [{"trajectory": "z", "frame": 0.5}]}, 400, "whole number"),
        ({"frames": [{"trajectory": "z", "frame": 0}, "0" * 32]}, 404, "frames[1]"),
        ({"frames": [{"trajectory": "z", "frame": 70}]}, 404, "0 to 69"),
        ({"frames": [{"trajectory": "y", "frame": 0}]}, 404, '"y"'),
        ({"frames": [["z"]]}, 400, "whole number"),
        ({"frames": [[0, "z"]]}, 400, "trajectory"),
        ({"frames": [["z", 0, "0" * 32, 1]]}, 400, "not 4 values"),
        ({"frames": [["z", 0, "0" * 32]]}, 409, "version"),
        ({"frames": [0] * 100_001}, 413, "100000"),
    ],
)
def test_bad_posted_list_is_refused(server, body, status, mention):
    assert mention in server.request("POST", "/v1/frames/batch", body).problem(status)


@pytest.mark.parametrize("query", ["", "dtype=F32", "fields=atom_ids,natoms", "where=natoms<0"])
def test_the_clients_views_equal_what_safetensors_loads(server, query):
    body = server.read(f"/v1/frames?format=safetensors&limit=99&{query}")
    views = parse_safetensors(bytearray(body))[0]
    np.testing.assert_equal(views, load(body))
    assert all(views[name].dtype == array.dtype for name, array in load(body).items())


def test_nan_and_infinities_in_metadata_are_numbers(serve):
    gaps, server = np.array([1.5, np.inf, -np.inf, np.nan, -2]), serve()
    lines = [f'gap={gap} shift="1 {gap}" tag={"NaN" if gap > 2 else "a"}' for gap in gaps]
    server.upload("t", b"".join(xyz_frame(["H 0 0 0"], line) for line in lines))

    def found(**query):
        return [frame for _, frame in selected(server, **query)]

    for where, mask in {"gap>1": gaps > 1, "gap<=0": gaps <= 0, "gap!=1.5": gaps != 1.5}.items():
        assert found(where=where) == np.flatnonzero(mask).tolist()
    assert [found(where=f"gap={word}") for word in ("Infinity", "NaN")] == [[1], [3]]
    assert found(sort="gap") == gaps.argsort().tolist()
    assert found(sort="-gap") == (-gaps).argsort().tolist()
    batch = load(server.read("/v1/frames", format="safetensors", fields="gap,shift,tag"))
    np.testing.assert_array_equal(batch["gap"], gaps)
    np.testing.assert_array_equal(batch["shift"], np.c_[np.ones(5), gaps])
    assert batch["tag"].tolist() == [0, 1, 0, 0, 0]
    for query in {}, {"keys": "gap"}:
        summary = server.json("/v1/frames/stats", **query)["keys"]["gap"]
        assert (summary["count"], summary["not_finite"], summary["mean"]) == (2, 3, -0.25)
