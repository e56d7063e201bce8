"""Ingest of paths: ranks, de-duplication, bad files, changed files and options."""

import gzip
import os

import pytest
import zstandard

from tests.support.con import con_text, with_line
from tests.support.ingest import by_path, fill, names, run_worker, tiny_model, worker_job

FRAME_LINES = 26  # of con_text() with its four atoms


def text_of(server, name):
    return server.read(f"/v1/trajectories/{name}/file")


@pytest.fixture(scope="module")
def long_text():
    """About 11 MB, so that its pieces go to several ranks."""
    return con_text(frames=1300, atoms=100, seed=1)


def test_any_number_of_ranks_gives_the_same_replies(serve, data, long_text):
    texts = {f"small/{n:02}": con_text(frames=1 + 9 * n, seed=n % 7) for n in range(20)}
    texts |= {"long": long_text, "twin": long_text, "packed": con_text(frames=700, atoms=60)}
    fill(data, {f"{name}.con": text for name, text in texts.items() if name != "packed"})
    lines = long_text.count(b"\n")
    twice_bad = with_line(lines // 2 + 14, b"1 2 y 0 0", with_line(lines - 1, b"x", long_text))
    fill(data, {"packed.con.gz": gzip.compress(texts["packed"], 1), "wrong.con": twice_bad})

    outcomes = []
    for ranks in (1, 2, 3, 5):
        with serve("--no-scan", store=f"store{ranks}") as server:
            job = server.ingest(".", ranks=ranks)
            assert (job["state"], job["ranks"]) == ("partial", ranks)
            assert by_path(job)["wrong.con"]["line"] == lines // 2 + 14
            assert {name: text_of(server, name) for name in names(server)} == texts
            replies = [job[key] for key in ("files", "frames", "groups", "groups_new")]
            for item in server.items("/v1/trajectories"):
                frames = [server.json(f"{item['url']}/frames/{i}") for i in (0, -1)]
                by_hash = [server.json(f"/v1/frames/{frame['hash']}") for frame in frames]
                replies += [server.json(item["url"]), frames, by_hash]
            outcomes.append(replies)
    assert all(outcome == outcomes[0] for outcome in outcomes)


def test_a_copy_stores_and_sends_nothing_and_a_longer_file_only_its_end(serve, data):
    text = con_text(frames=200)
    fill(data, {"a.con": text})
    server = serve()
    first = server.json("/v1/jobs/1")
    assert (first["frames"], first["groups"], first["groups_new"]) == (200, 4, 4)
    assert 0 < first["bytes_exchanged"] < len(text)
    assert first["progress"] == {"bytes_done": len(text), "bytes_total": len(text)}

    fill(data, {"b.con": text, "c.con.zst": zstandard.compress(text)})
    job = server.ingest(".", ranks=3)
    assert job["counts"] == {"ingested": 2, "unchanged": 1, "failed": 0}
    assert (job["frames"], job["groups"], job["groups_new"]) == (400, 8, 0)
    assert job["bytes_exchanged"] == 0

    fill(data, {"a.con": con_text(frames=260)})
    job = server.ingest("a.con")
    assert (job["groups"], job["groups_new"]) == (5, 2)
    assert text_of(server, "a") == con_text(frames=260) and text_of(server, "b") == text


def test_a_bad_file_fails_alone_and_no_part_of_it_shows(serve, data):
    good, other = con_text(frames=130), con_text(frames=130, seed=5)
    bad_line = 129 * FRAME_LINES + 12
    packed = gzip.compress(good)
    bad = {
        "shares_groups.con": (with_line(bad_line, b"1.0 nan 3.0 0 0", good), "nan"),
        "own_groups.con": (with_line(bad_line, b"1.0 2.0", other), f"line {bad_line}"),
        "cut.con.gz": (packed[:-40], "cut short"),
        "flipped.con.gz": (packed[:-6] + bytes([packed[-6] ^ 1]) + packed[-5:], "damaged"),
        "cut.con.zst": (zstandard.compress(good)[:-9], "cut short"),
        "empty.con": (b"", "empty"),
        "model.safetensors": (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "lfs"),
    }
    fill(data, {"z_good.con": good} | {path: content for path, (content, _) in bad.items()})
    os.mkfifo(data / "pipe.con")
    server = serve("--no-scan")
    job = server.ingest(".", ranks=2)
    files = by_path(job)
    assert job["state"] == "partial" and job["files"][-1]["path"] == "z_good.con"
    for path, (_, cause) in bad.items():
        assert files[path]["status"] == "failed" and cause in files[path]["error"].lower(), path
    assert files["own_groups.con"]["line"] == bad_line
    assert "regular file" in files["pipe.con"]["error"]
    assert names(server) == ["z_good"] and names(server, "models") == []
    assert text_of(server, "z_good") == good

    first_of_other = server.upload("probe", con_text(frames=1, seed=5))["files"][0]["name"]
    frame_hash = server.json(f"/v1/trajectories/{first_of_other}/frames/0")["hash"]
    assert server.request("DELETE", "/v1/trajectories/probe").status == 204
    server.get(f"/v1/frames/{frame_hash}").problem(404)


def test_a_changed_file_replaces_its_entry_and_keeps_it_when_it_fails(serve, data):
    fill(data, {"a.con": con_text(seed=1)})
    server = serve()
    version = server.json("/v1/trajectories/a")["version"]

    os.utime(data / "a.con", (1, 1))
    assert server.ingest("a.con")["counts"]["unchanged"] == 1
    assert server.json("/v1/trajectories/a")["version"] == version

    fill(data, {"a.con": con_text(seed=2)})
    os.utime(data / "a.con", (1, 1))
    assert server.ingest("a.con")["counts"]["ingested"] == 1
    assert server.json("/v1/trajectories/a")["version"] != version

    fill(data, {"a.con": with_line(3, b"no cell", con_text(seed=3))})
    assert server.ingest("a.con")["state"] == "failed"
    assert text_of(server, "a") == con_text(seed=2)


def test_an_atomic_job_shows_all_its_files_or_none(serve, data):
    fill(data, {"a.con": con_text(), "b.con": b"junk\n" * 20, "m.safetensors": tiny_model()})
    server = serve("--no-scan")
    job = server.ingest(".", atomic=True)
    assert job["state"] == "failed" and "b.con" in by_path(job)["a.con"]["error"]
    assert names(server) == names(server, "models") == []
    assert server.ingest("a.con", "m.safetensors", atomic=True)["counts"]["ingested"] == 2


def test_a_partial_tail_needs_its_option_which_is_then_remembered(serve, data):
    whole = con_text(frames=3)
    cut = con_text(frames=4)[:-100]
    fill(data, {"a.con": cut, "b.con.gz": gzip.compress(cut, 0)[:-30]})
    server = serve("--no-scan")
    assert server.ingest(".")["counts"]["failed"] == 2
    for file in server.ingest(".", allow_partial_tail=True)["files"]:
        assert file["frames"] == 3 and file["warnings"]
        assert text_of(server, file["name"]) == whole

    fill(data, {"a.con": con_text(frames=6)[:-100]})
    assert server.ingest("a.con")["frames"] == 5
    assert server.ingest("a.con", allow_partial_tail=False)["state"] == "failed"


def test_other_reading_options_read_an_unchanged_file_again(serve, data):
    fill(data, {"a.con": con_text(frames=1).replace(b"90 90 90", b"60 90 90")})
    server = serve()

    def b_along_x():
        return server.json("/v1/trajectories/a/frames/0")["cell"][1][0]

    assert b_along_x() == pytest.approx(0)
    job = server.ingest("a.con", angle_order="gamma_beta_alpha")
    assert (job["counts"]["ingested"], job["groups_new"]) == (1, 0)
    assert server.ingest("a.con")["counts"]["unchanged"] == 1
    assert b_along_x() == pytest.approx(11 / 2)


def test_files_that_are_gone_drop_models_and_mark_or_prune_trajectories(serve, data):
    fill(data, {"in/a.con": con_text(), "out/b.con": con_text(), "in/m.safetensors": tiny_model()})
    server = serve()

    def missing():
        return {item["name"]: item["missing"] for item in server.items("/v1/trajectories")}

    for path in ("in/a.con", "out/b.con", "in/m.safetensors"):
        (data / path).unlink()
    server.ingest("in")
    assert missing() == {"in/a": True, "out/b": False} and names(server, "models") == []
    assert text_of(server, "in/a") == con_text()

    fill(data, {"in/a.con": con_text()})
    server.ingest(".")
    assert missing() == {"in/a": False, "out/b": True}
    server.ingest(".", prune=True)
    assert missing() == {"in/a": False}


def test_the_worker_runs_by_itself_and_a_running_server_sees_its_files(serve, tmp_path):
    fill(tmp_path, {"runs/x/a.con": con_text(), "runs/skip.con": b"", "lone/b.txt": con_text(5)})
    (tmp_path / "c.con").symlink_to("lone/b.txt")
    server = serve()
    paths = ["--exclude", "skip*", "runs", "tag=runs/x", "lone/b.txt", "c.con"]
    job = worker_job(server.store, *paths, ranks=2, cwd=tmp_path)
    assert job == server.json(job["url"]) and job["state"] == "done"
    assert names(server) == ["b.txt", "c", "tag/a", "x/a"]
    assert worker_job(server.store, tmp_path / "runs")["state"] == "partial"


@pytest.mark.parametrize(
    "arguments, code, message",
    [
        ([], 2, "name a file"),
        (["--angle-order", "abc", "."], 2, "gamma_beta_alpha"),
        (["nowhere"], 1, "nowhere"),
    ],
)
def test_the_worker_says_what_is_wrong_with_its_command(tmp_path, arguments, code, message):
    result = run_worker(tmp_path / "store", *arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (code, "") and message in result.stderr
