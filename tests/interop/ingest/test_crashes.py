"""kill -9 at any moment, and the order of syncs that a power loss depends on."""

import http.client
import os
import random
import shutil
import tarfile
import threading
from contextlib import suppress
from itertools import count

import lmdb
import pytest

from tests.support.con import con_text
from tests.support.gate import Gate
from tests.support.ingest import (
    MPIRUN,
    fill,
    names,
    start_worker,
    store_locked,
    tiny_model,
    wait_for_job,
)
from tests.support.processes import children_of, kill, workers_of
from tests.support.server import BIN, ROOT, Server, wait_until
from tests.support.store import assert_verifies, count_groups, slabd

KEPT = con_text(frames=70, seed=1)
OLD = {"kept": KEPT, "a": con_text(frames=130, seed=2), "m": tiny_model("old")}
NEW = OLD | {"a": con_text(frames=200, seed=6), "b": con_text(130, seed=1), "m": tiny_model("new")}
FLAGS = ("--no-scan", "--shards", "2")


def files_of(entries):
    return {n + (".safetensors" if n == "m" else ".con"): text for n, text in entries.items()}


def shown(server):
    """The text of each trajectory, and the tensors of each model."""
    texts = {name: server.read(f"/v1/trajectories/{name}/file") for name in names(server)}
    return texts | {
        name: tiny_model(server.items(f"/v1/models/{name}/tensors")[0]["name"])
        for name in names(server, "models")
    }


@pytest.fixture
def old_store(serve, data):
    """A store that holds OLD, whose data folder now holds NEW."""
    fill(data, files_of(OLD))
    with serve(*FLAGS, store="old") as server:
        server.ingest(".")
    fill(data, files_of({name: text for name, text in NEW.items() if name != "kept"}))
    return server.store


def attempt(request):
    """The reply, or None if the server died first."""
    with suppress(OSError, http.client.HTTPException):
        return request()


def kill_one(victim, server, choose):
    """False if there is no such process just now."""
    launchers = children_of(server.process.pid)
    ranks = [rank for launcher in launchers for rank in children_of(launcher)]
    found = {"server": [server.process.pid], "mpirun": launchers, "rank": ranks}[victim]
    if found:
        kill(choose(found))
    return bool(found)


def assert_all_has_ended(server):
    for job in server.json("/v1/jobs", limit=10)["items"]:
        assert wait_for_job(server, job["url"])["state"] in ("done", "failed")
    wait_until(lambda: not workers_of(server.store), "the workers to exit", 60)
    assert_verifies(server.store)


def kill_at_step(number, victim, kinds, data, store):
    """Ingests NEW. Returns the job, if one was acknowledged, and whether it came to that step."""
    passed, killed = count(), []
    with Gate(store.parent) as gate, Server(data, store, *FLAGS, ranks=2, env=gate.env) as server:

        def strike(step):
            killed.append(step)
            kill_one(victim, server, lambda pids: step.pid if step.pid in pids else pids[0])

        def counts(step):
            return step.kind in kinds and (victim == "server" or step.pid != server.process.pid)

        gate.once(lambda step: counts(step) and next(passed) == number, strike)
        job = attempt(lambda: server.ingest("."))
        gate.on_step = None
        if victim == "server":
            server.kill()
        else:
            assert_all_has_ended(server)
    return job, bool(killed)


@pytest.mark.parametrize(
    "victim, kinds",
    [("rank", ["sync"]), ("rank", ["commit"]), ("mpirun", ["commit"]), ("server", ["commit"])],
    ids=str,
)
def test_a_kill_at_each_commit_step_leaves_all_of_a_job_or_none(old_store, data, victim, kinds):
    for number in count():
        store = shutil.copytree(old_store, old_store.with_name(f"store{number}"))
        job, killed = kill_at_step(number, victim, kinds, data, store)
        with Server(data, store, *FLAGS) as server:
            with store_locked(store):
                state = server.json("/v1/jobs/2")["state"]
                assert state == job["state"] if job else victim == "server"
                assert shown(server) == (NEW if state == "done" else OLD), number
            assert_all_has_ended(server)
            assert server.json("/v1/jobs/2")["counts"]["ingested"] == 3 and shown(server) == NEW
            # A deletion brings on the sweep, which must free all that the kill left, and no more.
            assert server.request("DELETE", "/v1/models/m").status == 204
            assert server.request("DELETE", "/v1/trajectories/a").status == 204
            wait_until(lambda: count_groups(store) == 4, "the sweep")  # noqa: B023
        if not killed:
            break
    assert number >= 10


def test_a_kill_at_each_step_of_renewing_the_index_of_hashes_loses_no_entry(tmp_path):
    def has_old_rows(store):
        with lmdb.open(str(store / "catalog.mdb"), subdir=False, max_dbs=32, readonly=True) as env:
            table = env.open_db(b"frame_hashes", create=False)
            with env.begin() as txn:
                return txn.stat(table)["entries"] > 0

    with tarfile.open(ROOT / "tests/stores/format-1.tar.gz") as files:
        files.extractall(tmp_path)
    with Server(None, tmp_path / "store") as server, store_locked(server.store):
        assert server.request("DELETE", "/v1/trajectories/two_groups").status == 204
        server.kill()
    (tmp_path / "none").mkdir()
    for number in count():
        store, passed = shutil.copytree(server.store, tmp_path / f"store{number}"), count()
        with Gate(tmp_path) as gate:
            gate.once(
                lambda step: step.commits("catalog") and next(passed) == number,  # noqa: B023
                lambda step: kill(step.pid),
            )
            with start_worker(store, tmp_path / "none", env=gate.env) as launcher:
                assert launcher.wait(60) != 0
        assert_verifies(store)  # which looks up every frame
        if not has_old_rows(store):
            break
    assert number >= 2


def test_a_kill_at_each_step_of_an_upload_never_leaves_a_model_without_its_file(tmp_path):
    for number in count():
        store, passed = tmp_path / f"store{number}", count()
        with Gate(tmp_path) as gate, Server(None, store, "--shards", "1", env=gate.env) as server:
            gate.once(
                lambda step: step.kind != "reply" and next(passed) == number,  # noqa: B023
                lambda _: server.kill(),  # noqa: B023
            )
            job = attempt(lambda: server.upload("m", tiny_model()))  # noqa: B023
            server.kill()
        with Server(None, store) as server:
            assert_all_has_ended(server)
            done = [job for job in server.items("/v1/jobs") if job["state"] == "done"]
            assert done or not job
            assert [job["counts"]["ingested"] for job in server.items("/v1/jobs")] in ([], [1])
            assert names(server, "models") == ["m"] * len(done)
            assert not done or server.read("/v1/models/m/tensors/w") == tiny_model()[-24:]
        assert len(list(store.glob("uploads/*"))) == len(done)
        if job:
            break
    assert number >= 8


def test_a_kill_at_each_step_of_making_a_store_leaves_one_that_opens(tmp_path):
    for number in count():
        store, passed = tmp_path / f"store{number}", count()
        with Gate(tmp_path) as gate:
            gate.once(lambda _: next(passed) == number, lambda s: kill(s.pid))  # noqa: B023
            with suppress(AssertionError):
                Server(None, store, *FLAGS, env=gate.env, ready=False).kill()
        Server(None, store, *FLAGS).stop()
        assert_verifies(store)
        if gate.on_step:
            break
    assert number >= 10


def test_a_job_behind_one_that_died_inside_its_last_commit_sweeps_none_of_it(
    serve, old_store, data, tmp_path
):
    """Such a commit is on disk, but snapshots lack it until the next writer comes."""
    with (
        Gate(tmp_path) as gate,
        start_worker(shutil.copytree(old_store, tmp_path / "trial"), data, env=gate.env) as trial,
    ):
        trial.wait()
    kinds = [step.name.split("-")[0] for step in gate.steps if step.kind == "commit"]
    last = kinds.index("shard") + kinds[kinds.index("shard") :].index("catalog.mdb") + 2
    server, commits, waiting = serve(*FLAGS, store="old"), count(), []

    def on_step(step):
        if step.commits("shard") and not waiting:
            waiting.append(server.request("POST", "/v1/ingest", KEPT, name="next").json()["url"])
        if step.kind == "commit" and next(commits) == last:
            kill(step.pid)

    with Gate(tmp_path) as gate:
        gate.on_step = on_step
        with start_worker(old_store, data, env=gate.env) as worker:
            assert not worker.communicate()[0]
    assert wait_for_job(server, waiting[0])["state"] == "done"
    assert_all_has_ended(server)
    assert shown(server) == NEW | {"next": KEPT}


@pytest.mark.parametrize("overlap", [False, True], ids=["alone", "beside the next server"])
def test_a_worker_that_outlives_its_server_leaves_the_job_to_the_next(serve, tmp_path, overlap):
    launcher = tmp_path / "launcher"
    launcher.write_text(f'#!/bin/sh\n{" ".join(MPIRUN)} "$@" >/dev/null 2>&1 &\nwait\n')
    launcher.chmod(0o755)
    with Gate(tmp_path) as gate:
        server, commits = serve("--mpirun", launcher, env=gate.env), count()
        go_on = threading.Event()
        gate.once(
            lambda step: step.kind == "commit" and step.pid != server.process.pid and next(commits),
            lambda _: server.kill() or go_on.wait(90),
        )
        assert not attempt(lambda: server.upload("m", tiny_model()))
        later = serve("--no-scan") if overlap else None
        go_on.set()
        wait_until(lambda: not workers_of(server.store), "the worker to exit")
    if not overlap:
        assert "0 models" in assert_verifies(server.store)
    later = later or serve()
    job = wait_for_job(later, "/v1/jobs/1")
    assert job["state"] == "done" and job["counts"]["ingested"] == 1
    assert later.read("/v1/models/m/tensors/w") == tiny_model()[-24:]


@pytest.mark.parametrize(
    "first, state",
    [
        (f"(sleep 0.3; exec {BIN}/slabd-ingest --help) &", "failed"),
        (" ".join(MPIRUN) + ' "$@"', "done"),
    ],
    ids=["over a dead rank", "after the job"],
)
def test_a_launcher_that_hangs_is_ended(serve, data, tmp_path, first, state):
    launcher = tmp_path / "launcher"
    launcher.write_text(f"#!/bin/sh\n{first}\nexec tail -f /dev/null\n")
    launcher.chmod(0o755)
    fill(data, {"a.con": KEPT})
    server = serve("--mpirun", launcher, ready=False)
    wait_until(lambda: server.json("/v1/jobs")["total"], "the scan's job")
    assert wait_for_job(server, "/v1/jobs/1")["state"] == state
    wait_until(lambda: not children_of(server.process.pid), "the launcher to end")


def test_the_ranks_of_a_users_own_mpirun_end_with_it(serve, old_store, data, tmp_path):
    with Gate(tmp_path) as gate:
        held = threading.Event()
        gate.once(lambda step: step.commits("shard"), lambda _: held.set() or ended.wait(90))
        ended = threading.Event()
        with start_worker(old_store, data, ranks=2, env=gate.env) as mpirun:
            assert held.wait(120)
            mpirun.kill()
            wait_until(lambda: not workers_of(old_store), "the ranks to exit", 60)
            ended.set()
    server = serve(*FLAGS, store="old")
    assert_all_has_ended(server)
    assert shown(server) == OLD


class Ledger:
    """Changes a store at random, and keeps what it must hold once its jobs have ended."""

    def __init__(self, rng):
        self.rng, self.held, self.last_job, self.unchecked = rng, {}, 0, []
        self.starts = [con_text(frames, 20, frames) for frames in (1, 70, 200)]
        self.serial, self.unanswered = count(1000), None

    def accept(self, name, content):
        self.last_job += 1
        self.unchecked.append(f"/v1/jobs/{self.last_job}")
        self.held[name] = content

    def upload(self, server):
        """No two have the same content, so a job that took effect twice would say `unchanged`."""
        name, serial = self.rng.choice("abcm"), next(self.serial)
        content = self.rng.choice(self.starts) + con_text(1, 20, serial)
        content = tiny_model(f"w{serial}") if name == "m" else content
        self.unanswered = name, content
        ranks = self.rng.choice([1, 1, 2])
        reply = server.request(
            "POST", "/v1/ingest", content, name=name, if_exists="replace", ranks=ranks
        )
        assert reply.status == 202 and reply.json()["id"] == str(self.last_job + 1), reply.body
        self.unanswered = None
        self.accept(name, content)

    def delete(self, server):
        name = self.rng.choice("abcm")
        self.unanswered = name, None
        reply = server.request(
            "DELETE", f"/v1/{'models' if name == 'm' else 'trajectories'}/{name}"
        )
        assert reply.status == (204 if self.held.pop(name, None) else 404)
        self.unanswered = None

    def await_jobs(self, server):
        while self.unchecked:
            job = wait_for_job(server, self.unchecked[0])
            assert job["state"] == "done" and job["counts"]["ingested"] == 1, job
            del self.unchecked[0]

    def change_until(self, server, struck):
        if self.rng.random() < 0.3:
            self.delete(server)
        while True:
            for _ in range(self.rng.choice([1, 1, 2])):
                self.upload(server)
            self.await_jobs(server)
            if struck.is_set():
                return True

    def check(self, server):
        """A request that got no answer may have taken effect or not."""
        name, content = self.unanswered or (None, None)
        if content and server.get(f"/v1/jobs/{self.last_job + 1}").status == 200:
            self.accept(name, content)
        self.await_jobs(server)
        now, self.unanswered = shown(server), None
        if name and not content and name not in now:
            self.held.pop(name, None)
        assert now == self.held
        assert_verifies(server.store)


def kill_while_changing(victim, server, gate, rng, ledger):
    """The moment is a delay after some step, so that moments fall all over a job's life however
    slow the machine is. The delays reach into the next launch."""
    step_number, delay = rng.randrange(16), 10 ** rng.uniform(-4, -0.7)
    choose, passed, struck = rng.choice([min, max]), count(), threading.Event()

    def strike():
        wait_until(lambda: kill_one(victim, server, choose), f"a {victim} to kill")
        struck.set()

    timer = threading.Timer(delay, strike)
    gate.once(
        lambda step: step.kind != "reply" and next(passed) == step_number, lambda _: timer.start()
    )
    survived = attempt(lambda: ledger.change_until(server, struck))
    assert survived or victim == "server", server.log()
    assert struck.wait(60), "a request failed before the kill"


def test_kills_at_random_moments_lose_nothing_that_was_acknowledged(data, tmp_path):
    """SLABD_KILLS and SLABD_KILL_SEED make it longer, and different."""
    rng = random.Random(int(os.environ.get("SLABD_KILL_SEED", 1)))
    ledger, store = Ledger(random.Random(rng.random())), tmp_path / "store"
    kills = int(os.environ.get("SLABD_KILLS", 6))
    with Gate(tmp_path) as gate:
        server = Server(data, store, *FLAGS, env=gate.env)
        try:
            for number in range(kills):
                victim = ("rank", "mpirun", "server")[number % 3]
                kill_while_changing(victim, server, gate, rng, ledger)
                if victim == "server":
                    server.kill()
                    server.stop()
                    server = Server(data, store, *FLAGS, env=gate.env)
                ledger.check(server)
                gate.steps.clear()
            assert [job["state"] for job in server.items("/v1/jobs")] == ["done"] * ledger.last_job
        finally:
            server.stop()
    wait_until(lambda: not workers_of(store), "the workers to exit", 60)
    print(f"{kills} kills; all {ledger.last_job} accepted jobs took effect once")


def position(steps, kind, name, start=0):
    return next(
        i for i in range(start, len(steps)) if (steps[i].kind, steps[i].name) == (kind, name)
    )


def assert_each_commit_follows_a_sync(steps):
    for file in {step.subject for step in steps if step.kind == "commit"}:
        kinds = [step.kind for step in steps if step.subject == file]
        assert kinds == ["sync", "commit"] * (len(kinds) // 2), file


def test_shards_are_on_disk_before_the_catalog_names_them_and_that_before_the_reply(
    serve, tmp_path
):
    with Gate(tmp_path) as gate:
        server = serve(*FLAGS, ranks=2, env=gate.env)
        gate.steps.clear()
        visible = []
        gate.on_step = lambda _: visible.append("1 trajectories" in assert_verifies(server.store))
        assert server.upload("a", NEW["a"])["state"] == "done"
        gate.on_step = None
    steps, first_seen = gate.steps, visible.index(True)
    assert_each_commit_follows_a_sync(steps)
    assert {step.name for step in steps[:first_seen] if step.commits("shard")} == {
        "shard-0.mdb",
        "shard-1.mdb",
    }
    assert steps[first_seen - 1].commits("catalog")
    assert [(step.kind, step.subject) for step in steps[first_seen:]] == [("reply", "200")]


def test_an_uploaded_model_is_on_disk_before_its_record_and_a_deletion_before_its_reply(
    serve, tmp_path
):
    with Gate(tmp_path) as gate:
        server = serve(env=gate.env)
        gate.steps.clear()
        server.upload("m", tiny_model())
        [file] = server.store.glob("uploads/*")
        recorded = position(gate.steps, "commit", "catalog.mdb")
        assert position(gate.steps, "sync", "store") < recorded
        assert position(gate.steps, "sync", file.name) < recorded
        assert position(gate.steps, "sync", "uploads") < recorded

        gate.steps.clear()
        gate.once(lambda step: step.kind == "commit", lambda _: file.stat())
        server.request("DELETE", "/v1/models/m")
        assert position(gate.steps, "commit", "catalog.mdb") < position(gate.steps, "reply", "204")


@pytest.mark.parametrize("maker", ["serve", "backup"])
def test_the_format_file_comes_last(serve, tmp_path, maker):
    with Gate(tmp_path) as gate:
        if maker == "serve":
            serve(store="made", env=gate.env, ready=False).stop()
        else:
            server = serve()
            server.upload("m", tiny_model())
            result = slabd("backup", "--store", server.store, tmp_path / "made", env=gate.env)
            assert result.returncode == 0
    made = tmp_path / "made"
    renamed = position(gate.steps, "rename", "format")
    synced = [step.subject for step in gate.steps[:renamed] if step.kind == "sync"]
    needed = [tmp_path, made / "format.new", *made.glob("*.mdb"), *made.glob("uploads/*")]
    assert set(map(str, needed + list(made.glob("uploads")))) <= set(synced)
    assert synced[-1] == str(made)
    assert [(step.kind, step.name) for step in gate.steps[renamed + 1 :]] == [("sync", "made")]
