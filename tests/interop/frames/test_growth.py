"""A file that grows keeps its frames in place, and anything else is a replacement."""

import gzip
import json
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.request import Request, urlopen

import ase.io
import pytest
import xxhash

from tests.support.con import con_text, read_con
from tests.support.gate import Gate
from tests.support.ingest import by_path, fill, start_worker
from tests.support.ingest import names as names_in
from tests.support.selection import batch_places, next_link, places, xyz_frames
from tests.support.server import wait_until
from tests.support.store import assert_verifies, count_groups, slabd
from tests.support.xyz import ase_frames, molecules_text, split_frames, xyz_frame

SCANT = ["--selection-bytes", "64K"]
FRAMES = split_frames(molecules_text(400, sizes=(2, 4)))
CON_FRAMES = [frame.text for frame in read_con(con_text(200, atoms=2))]


def text(start, end=None):
    return b"".join(FRAMES[start:end] if end else FRAMES[:start])


def batch(server, name, frame, version):
    item = {"trajectory": name, "frame": frame, "version": version}
    return server.request("POST", "/v1/frames/batch", {"frames": [item], "format": "extxyz"})


def version_of(server, name):
    return server.json(f"/v1/trajectories/{name}")["version"]


def labelled(keys, count=1):
    return b"".join(xyz_frame([["H", 0, 0, f"{n}.5"]], f"{keys} n={n}") for n in range(count))


# Each is a file before and after, and whether that is growth.
LAST = xyz_frame([["H", 0, 0, 1.25]])
CELL, TENSOR = 'Lattice="2 0 0 0 2 0 0 0 2"', '"1 0 0 0 1 0 0 0 1"'
VIRIALS = labelled(f"{CELL} REF_stress={TENSOR} dft_stress={TENSOR} virial={TENSOR}", 2)


def orca(count):
    comment = "Coordinates from ORCA-job scan E -%d.5"
    return b">\n".join(xyz_frame([["H", 0, 0, f"{n}.5"]], comment % n) for n in range(count))


CHANGES = {
    "one.xyz": (text(200), text(201), True),
    "many.xyz": (text(200), text(400), True),
    "full_group.xyz": (text(192), text(193), True),
    "short.xyz": (text(1), text(3), True),
    "marked.xyz": (b"\xef\xbb\xbf" + text(200), b"\xef\xbb\xbf" + text(202), True),
    "no_newline.xyz": (text(200) + LAST[:-1], text(200) + LAST + text(1), True),
    "cut.xyz": (text(201)[:-70], text(203)[:-70], True),
    "cut_and_whole.xyz": (text(201)[:-70], text(202), True),
    "padded.xyz": (text(200) + b"   ", text(200) + b"   " + text(1), True),
    "unlabelled_end.xyz": (text(130) + LAST * 70, text(130) + LAST * 72, True),
    "new_label.xyz": (labelled("a=1", 200), labelled("a=1", 200) + labelled("energy=2"), True),
    "warned.xyz": (labelled("energy=no", 200), labelled("energy=no", 201), True),
    "new_warning.xyz": (text(200), text(200) + labelled("energy=no"), True),
    "packed.xyz.gz": (gzip.compress(text(200)), gzip.compress(text(201)), True),
    "wide.xyz": (text(70).decode().encode("utf-16"), text(71).decode().encode("utf-16"), True),
    "run.con": (b"".join(CON_FRAMES[:190]), b"".join(CON_FRAMES), True),
    "orca.xyz": (orca(200), orca(202), True),
    "orca_full_group.xyz": (orca(192), orca(193), True),
    "old_frames_gain_stress.xyz": (VIRIALS, VIRIALS + labelled(f"{CELL} stress={TENSOR}"), False),
    "first_changed.xyz": (text(200), text(201).replace(b"set0", b"set9", 1), False),
    "last_changed.xyz": (text(200), text(199) + text(300, 303), False),
    "number_went_on.xyz": (text(200) + LAST[:-1], text(200) + LAST[:-1] + b"7\n" + LAST, False),
    "other_label.xyz": (
        labelled("REF_energy=1", 200),
        labelled("REF_energy=1", 200) + labelled("energy=2"),
        False,
    ),
    "shorter.xyz": (text(200), text(199), False),
}


def test_a_changed_file_is_stored_as_a_first_ingest_would_and_only_growth_keeps_versions(
    serve, data, tmp_path
):
    def describe(server, name):
        url = f"/v1/trajectories/{name}"
        return server.json(url), server.read(f"{url}/file"), server.items(f"{url}/frames")

    names = {path: path.split(".")[0] for path in CHANGES}
    fill(data, {path: before for path, (before, _, _) in CHANGES.items()})
    with serve() as server:
        before = {name: describe(server, name) for name in names.values()}
    fill(data, {path: after for path, (_, after, _) in CHANGES.items()})
    server, fresh = serve(ranks=2), serve(store="fresh")
    for path, (_, after, has_grown) in CHANGES.items():
        name = names[path]
        assert describe(server, name) == describe(fresh, name), name
        if name not in ("cut", "packed"):
            assert server.read(f"/v1/trajectories/{name}/file") == after
        old = before[name][0]
        reply = batch(server, name, old["frames"] - 1, old["version"])
        assert reply.status == (200 if has_grown else 409), name
    assert by_path(server.json("/v1/jobs/2")) == by_path(fresh.json("/v1/jobs/1"))
    found = server.json(f"/v1/frames/{xxhash.xxh3_128_hexdigest(FRAMES[399])}")
    assert (found["trajectory"], found["frame"]) == ("many", 399)
    server.stop()
    assert count_groups(server.store) == count_groups(fresh.store)


def test_an_imported_file_grows_and_can_be_appended(serve, data):
    def write(count):
        ase.io.write(data / "t.traj", ase_frames(text(count)))
        return (data / "t.traj").read_bytes()

    first = write(70)
    server = serve("--formats", "all")
    version, cursor = version_of(server, "t.traj"), server.json("/v1/frames", limit=1)["next"]
    write(72)
    assert server.ingest("t.traj")["frames"] == 72
    assert len(server.items(cursor)) == 69
    assert batch(server, "t.traj", 69, version).status == 200
    for _ in range(2):
        server.upload("up", first, if_exists="append")
    energies = [frame["energy"] for frame in server.items("/v1/trajectories/up/frames")]
    assert energies == 2 * [atoms.get_potential_energy() for atoms in ase_frames(text(70))]


def test_only_the_end_of_a_grown_file_is_parsed_and_faults_there_have_their_line(serve, data):
    fill(data, {"t.xyz": text(300)})
    server = serve()
    # A job mends each group that it parses, so a damaged one shows which those are.
    first_group = xxhash.xxh3_128_digest(text(64))
    server.stop()
    for shard in server.store.glob("shard-*.mdb"):
        shard.write_bytes(shard.read_bytes().replace(first_group, first_group[:-1] + b"?"))
    server = serve()
    fill(data, {"t.xyz": text(301)})
    assert server.ingest("t.xyz")["groups_new"] == 1
    assert server.read("/v1/trajectories/t/frames/300", format="extxyz") == FRAMES[300]
    assert server.ingest("t.xyz")["groups_new"] == 1
    assert server.read("/v1/trajectories/t/file") == text(301)

    for fault in (xyz_frame([["H", 0, "1.2.3", 0]]), b"1\n\n"):
        fill(data, {"t.xyz": text(301) + fault + text(1)})
        assert server.ingest("t.xyz")["files"][0]["line"] == text(301).count(b"\n") + 3


def test_a_batch_item_s_version_stays_good_for_the_frames_that_it_had(serve, data):
    fill(data, {"t.xyz": text(3)})
    server, versions = serve(), []
    for count in (5, 8):
        versions.append(version_of(server, "t"))
        fill(data, {"t.xyz": text(count)})
        server.ingest("t.xyz")
    assert batch(server, "t", 2, versions[0]).body == FRAMES[2]
    assert batch(server, "t", -1, versions[1]).body == FRAMES[4]
    assert batch(server, "t", 7, version_of(server, "t")).body == FRAMES[7]
    assert "only 3 frames" in batch(server, "t", 3, versions[0]).problem(409)
    batch(server, "t", 8, version_of(server, "t")).problem(404)
    batch(server, "t", 0, "junk").problem(409)
    server.ingest("t.xyz", energy_unit="hartree")
    assert "frames[0]" in batch(server, "t", 0, versions[0]).problem(409)


@pytest.mark.parametrize("flags", [[], SCANT], ids=["ample", "scant"])
def test_new_frames_come_last_and_open_cursors_do_not_see_them(serve, data, tmp_path, flags):
    queries = [{}, {"shuffle": 1, "part": "1/3"}, {"unique": "true"}, {"sort": "-energy"}]
    lists = [("/v1/frames", query) for query in queries]
    lists += [("/v1/trajectories/a/frames", {"slice": part}) for part in ("-90:", "::-3")]
    fill(data, {"a.xyz": text(100), "b.xyz": text(200, 300)})
    with serve(*flags) as server:
        whole = [places(server.items(url, **query)) for url, query in lists]
        pages = [server.json(url, limit=7, **query) for url, query in lists]
        for path, content in [
            ("a.xyz", text(101)),
            ("c.xyz", text(300, 302)),
            ("a.xyz", text(101) + text(200, 202) + text(301, 303)),
            ("b.xyz", text(200, 300) + text(302, 304)),
        ]:
            fill(data, {path: content})
            server.ingest(path)
    assert slabd("backup", "--store", server.store, tmp_path / "copy").returncode == 0
    assert_verifies(tmp_path / "copy")

    server = serve(*flags, store="copy")
    for page, frames in zip(pages, whole, strict=True):
        assert places(page["items"] + server.items(page["next"])) == frames
    runs = [("a", 0, 100), ("b", 0, 100), ("a", 100, 101), ("c", 0, 2), ("a", 101, 105)]
    order = [(name, n) for name, start, end in [*runs, ("b", 100, 102)] for n in range(start, end)]
    for part in range(3):
        assert places(server.items("/v1/frames", part=f"{part}/3")) == sorted(order[part::3])
    repeats = {("a", 101), ("a", 102), ("a", 103), ("b", 100)}
    assert places(server.items("/v1/frames", unique="true")) == sorted(set(order) - repeats)
    stepped = server.items("/v1/trajectories/a/frames", slice="98::2", part="1/2")
    assert places(stepped) == [("a", 100), ("a", 104)]


def test_a_replacement_fails_only_the_cursors_that_it_would_rob(serve, data):
    fill(data, {f"{name}.xyz": text(10) for name in "abc"})
    server = serve()

    def after(count, **query):
        return server.json("/v1/frames", limit=count, **query)["next"]

    robbed = [after(5), after(15), after(5, shuffle=1), after(2, part="0/2")]
    spared = {
        after(20): 10,
        after(5, where="trajectory!=b"): 15,
        after(11, where="frame<6", sort="-trajectory", offset=1): 6,
    }
    for content in (text(100, 111), text(200, 212)):  # rewritten, and longer
        fill(data, {"b.xyz": content})
        server.ingest("b.xyz")
        for url in robbed:
            assert "replaced" in server.get(url).problem(409)
    assert {url: len(server.items(url)) for url in spared} == spared
    assert server.request("DELETE", "/v1/trajectories/b").status == 204
    server.ingest("b.xyz")
    assert places(server.items(robbed[1])) == [("c", frame) for frame in range(10)]


def test_a_hash_names_the_copy_that_was_ingested_first_whatever_grows(serve):
    server, rng, first, sizes = serve(), random.Random(0), {}, dict.fromkeys("abc", 0)
    for _ in range(14):
        name, numbers = rng.choice("abc"), rng.choices(range(16), k=3)
        server.upload(name, b"".join(text(n, n + 1) for n in numbers), if_exists="append")
        for number in numbers:
            first.setdefault(number, (name, sizes[name]))
            sizes[name] += 1
        hashes = [xxhash.xxh3_128_hexdigest(text(n, n + 1)) for n in first]
        assert places(server.json(f"/v1/frames/{h}") for h in hashes) == list(first.values())


def test_a_stalled_download_and_a_dataset_keep_their_frames_while_the_file_grows(serve, data):
    large = molecules_text(70, sizes=(900, 900))
    fill(data, {"t.xyz": large})
    server = serve()
    assert server.request("PUT", "/v1/datasets/d", {"shuffle": 1}).status == 201
    frozen = server.read("/v1/datasets/d/frames", format="safetensors")
    with urlopen(f"{server.url}/v1/trajectories/t/file") as reply:
        start = reply.read(100)
        fill(data, {"t.xyz": large + text(70)})
        assert server.ingest("t.xyz")["files"][0]["frames"] == 140
        assert start + reply.read() == large
    assert server.read("/v1/datasets/d/frames", format="safetensors") == frozen


def test_a_dataset_keeps_the_last_frame_that_growth_gives_another_end(serve, data):
    def freeze(name, status=201, **body):
        reply = server.request("PUT", f"/v1/datasets/{name}", body)
        assert reply.status == status
        return reply.json()["digest"]

    def check(dataset, last_frames):
        url = f"/v1/datasets/{dataset}/frames"
        for name, expected in last_frames.items():
            wanted = xxhash.xxh3_128_hexdigest(expected)
            [item] = server.items(url, where=f"hash={wanted}")
            assert (item["trajectory"], item["hash"]) == (name, wanted)
            assert server.json(item["url"])["hash"] == wanted
            reply = server.get(item["url"], format="extxyz")
            assert reply.body == expected and wanted in reply.headers["ETag"]
        forms = (
            {"format": "extxyz"},
            {"format": "safetensors", "fields": "hash"},
            {"unique": "true"},
        )
        return [server.read(url, **form) for form in forms]

    bare, sent = (xyz_frame([["H", 0, 0, n]])[:-1] for n in (1.25, 3.25))
    orca_end = orca(192).split(b">\n")[-1]
    steps = [
        {"bare.xyz": text(200) + bare, "orca.xyz": orca(192)},
        {"bare.xyz": text(200) + bare + b"\n", "orca.xyz": orca(193)},
        {"bare.xyz": text(200) + bare + b"\n\n" + text(2)},
    ]
    fill(data, steps[0])
    server = serve()
    server.upload("sent", text(3) + sent)
    first = {"bare": bare, "orca": orca_end, "sent": sent}
    versions = {name: version_of(server, name) for name in first}
    digest, replies = freeze("first"), check("first", first)

    fill(data, steps[1])
    assert server.ingest(".")["state"] == "done"
    server.upload("sent", text(1), if_exists="append")
    second = {"bare": bare + b"\n", "orca": orca_end + b">\n", "sent": sent + b"\n"}
    freeze("second")
    fill(data, steps[2])
    assert server.ingest(".")["state"] == "done"
    assert all(batch(server, name, 0, old).status == 200 for name, old in versions.items())
    assert server.read("/v1/trajectories/bare/frames/200", format="extxyz") == bare + b"\n\n"
    assert freeze("copy", dataset="first") == digest

    assert server.request("DELETE", "/v1/trajectories/bare").status == 204
    server.upload("other", LAST)  # which sweeps
    assert check("first", first) == replies
    check("copy", first)
    check("second", second)
    assert_verifies(server.store)


def test_frames_freeze_to_the_same_digest_once_growth_has_brought_a_label(serve, data):
    fill(data, {"t.xyz": labelled("a=1", 70)})
    server = serve()
    assert server.request("PUT", "/v1/datasets/d", {"limit": 70}).status == 201
    fill(data, {"t.xyz": labelled("a=1", 70) + labelled(f"{CELL} REF_energy=2 stress={TENSOR}")})
    assert server.ingest(".")["frames"] == 71
    assert server.request("PUT", "/v1/datasets/d", {"limit": 70}).status == 200
    assert_verifies(server.store)


def test_shuffled_epochs_over_four_parts_give_each_frame_once_while_all_grows(serve, data):
    """With little memory, so that the order is made again and again."""
    frames = {name: xyz_frames(1000, name) for name in ("a", "b", "c", "up")}
    counts = dict.fromkeys(frames, 150)
    fill(data, {f"{name}.xyz": b"".join(frames[name][:150]) for name in "abc"})
    server = serve("--rescan", "1", *SCANT)
    server.upload("up", b"".join(frames["up"][:150]))
    rng, stop = random.Random(0), threading.Event()

    def simulate():
        while not stop.is_set() and max(counts.values()) < 990:
            for name in frames:
                end = counts[name] + rng.randint(1, 9)
                added, counts[name] = b"".join(frames[name][counts[name] : end]), end
                if name == "up":
                    url = f"{server.url}/v1/ingest?name=up&if_exists=append&wait=true"
                    urlopen(Request(url, added)).close()
                else:
                    file = os.open(data / f"{name}.xyz", os.O_WRONLY | os.O_APPEND)
                    os.write(file, added)
                    os.close(file)

    def read(url):
        if not url:
            return [], None
        with urlopen(server.url + url) as reply:
            return batch_places(reply.read()), next_link(reply)

    def sizes():
        return {item["name"]: item["frames"] for item in server.items("/v1/trajectories")}

    with ThreadPoolExecutor(5) as workers:
        simulation = workers.submit(simulate)
        try:
            for epoch in range(2):
                query = f"shuffle={epoch}&limit=20&format=safetensors"
                urls, delivered = [f"/v1/frames?part={n}/4&{query}" for n in range(4)], []
                least, most = sizes(), None
                while any(urls):
                    pages, urls = zip(*workers.map(read, urls), strict=True)
                    delivered += sum(pages, [])
                    if not most:
                        most = sizes()
                        wait_until(lambda m=most: all(n > m[k] for k, n in sizes().items()), "more")
                # The parts may begin on either side of an ingest, whose frames only some then have.
                assert len(set(delivered)) == len(delivered)
                assert {(k, n) for k in least for n in range(least[k])} <= set(delivered)
                assert all(n < most[name] for name, n in delivered)
        finally:
            stop.set()
        simulation.result()
    wait_until(lambda: sizes() == counts, "the last scan")
    for name, count in counts.items():
        assert server.read(f"/v1/trajectories/{name}/file") == b"".join(frames[name][:count])


def test_a_large_job_publishes_in_the_order_of_ingest_and_lists_its_warnings_first(serve, data):
    """Else a reader who began between two of its commits would see frames move between parts."""
    names = [f"{n:03}" for n in range(600)]
    fill(data, {f"{name}.xyz": LAST for name in names} | {"599.xyz": labelled("energy=no")})
    server, seen = serve("--no-scan"), []
    with Gate(data.parent) as gate:
        gate.on_step = lambda step: step.commits("catalog") and seen.append(names_in(server))
        job = json.loads(start_worker(server.store, data, env=gate.env).communicate()[0])
    assert names[:512] in seen and all(part == names[: len(part)] for part in seen)
    assert [file["name"] for file in job["files"]] == ["599", *names[:599]]
