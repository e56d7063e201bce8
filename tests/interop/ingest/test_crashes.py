"""kill -9 at any moment, and the order of syncs that a power loss depends on."""

import http.client
import os
import random
import shutil
import threading
from collections import Counter
from contextlib import suppress
from itertools import count

import pytest

from tests.support.con import con_text
from tests.support.gate import Gate
from tests.support.ingest import MPIRUN, fill, names, start_worker, tiny_model, wait_for_job
from tests.support.processes import children_of, kill, workers_of
from tests.support.server import BIN, Server, wait_until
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
    wait_until(lambda: not workers_of(server.store), "the workers to exit", 60)
    assert {job["state"] for job in server.items("/v1/jobs")} <= {"done", "failed"}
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
    outcomes = set()
    for number in count():
        store = shutil.copytree(old_store, old_store.with_name(f"store{number}"))
        job, killed = kill_at_step(number, victim, kinds, data, store)
        with Server(data, store, *FLAGS) as server:
            assert_all_has_ended(server)
            state = server.json("/v1/jobs/2")["state"]
            assert state == job["state"] if job else victim == "server"
            assert shown(server) == (NEW if state == "done" else OLD), number
            # A deletion brings on the sweep, which must free all that the kill left, and no more.
            assert server.request("DELETE", "/v1/models/m").status == 204
            assert server.request("DELETE", "/v1/trajectories/a").status == 204
            left = 4 if state == "done" else 2
            wait_until(lambda: count_groups(store) == left, "the sweep")  # noqa: B023
        if not killed:
            break
        outcomes.add(state)
    assert number >= 10 and outcomes == {"failed", "done"}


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


def test_a_worker_that_outlives_its_server_publishes_nothing(serve, tmp_path):
    """The next server collects the upload, so the model would have no file."""
    launcher = tmp_path / "launcher"
    launcher.write_text(f'#!/bin/sh\n{" ".join(MPIRUN)} "$@" >/dev/null 2>&1 &\nwait\n')
    launcher.chmod(0o755)
    with Gate(tmp_path) as gate:
        server, commits = serve("--mpirun", launcher, env=gate.env), count()
        gate.once(
            lambda step: step.kind == "commit" and step.pid != server.process.pid and next(commits),
            lambda _: server.kill(),
        )
        assert not attempt(lambda: server.upload("m", tiny_model()))
        wait_until(lambda: not workers_of(server.store), "the worker to exit")
    server = serve()
    assert server.json("/v1/jobs/1")["state"] == "failed" and names(server, "models") == []


@pytest.mark.parametrize(
    "first, state",
    [
        (f"(sleep 0.3; exec {BIN}/slabd-ingest --help) &", "failed"),
        (" ".join(MPIRUN) + ' "$@"', "done"),
    ],
    ids=["over a dead rank", "after the job"],
)
def test_a_launcher_that_hangs_is_ended(serve, tmp_path, first, state):
    launcher = tmp_path / "launcher"
    launcher.write_text(f"#!/bin/sh\n{first}\nexec tail -f /dev/null\n")
    launcher.chmod(0o755)
    server = serve("--mpirun", launcher)
    assert server.upload("a", KEPT)["state"] == state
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


def change_something(server, rng, texts):
    """A request to make, and what its name will hold if it takes effect."""
    name = rng.choice("abc")
    if rng.random() < 0.2:
        return name, None, lambda: server.request("DELETE", f"/v1/trajectories/{name}").status < 500
    text = rng.choice(texts)
    return name, text, lambda: server.upload(name, text, if_exists="replace")["state"] == "done"


def kill_while_changing(victim, server, gate, rng, texts, held):
    """Updates `held` with what is acknowledged. Returns the last name and text, if unanswered.

    The moment is a delay after some step, so that moments fall all over a job's life however slow
    the machine is."""
    step_number, delay, choose = (
        rng.randrange(40),
        10 ** rng.uniform(-4, -0.5),
        rng.choice([min, max]),
    )
    changes, passed, struck = random.Random(rng.random()), count(), threading.Event()

    def strike():
        wait_until(lambda: kill_one(victim, server, choose), f"a {victim} to kill")
        struck.set()

    timer = threading.Timer(delay, strike)
    gate.once(
        lambda step: step.kind != "reply" and next(passed) == step_number, lambda _: timer.start()
    )
    while True:
        name, text, request = change_something(server, changes, texts)
        acknowledged = attempt(request)
        if acknowledged:
            held[name] = text
        if struck.is_set() or not acknowledged:
            assert struck.wait(60), "a request failed before the kill"
            return (name, text) if acknowledged is None else None


def test_kills_at_random_moments_lose_nothing_that_was_acknowledged(serve, tmp_path):
    rng = random.Random(int(os.environ.get("SLABD_KILL_SEED", 1)))
    texts = [con_text(frames, 60, seed) for seed in (1, 2) for frames in (100, 330, 600)]
    held = {}
    with Gate(tmp_path) as gate:
        server = serve(ranks=2, env=gate.env)
        for number in range(int(os.environ.get("SLABD_KILLS", 6))):
            victim = ("rank", "mpirun", "server")[number % 3]
            unanswered = kill_while_changing(victim, server, gate, rng, texts, held)
            if victim == "server":
                server.kill()
                server = serve(ranks=2, env=gate.env)
            assert_all_has_ended(server)
            now = shown(server)
            if unanswered and now.get(unanswered[0]) == unanswered[1]:
                held.update([unanswered])
            assert now == {name: text for name, text in held.items() if text}, number
    states = Counter(job["state"] for job in server.items("/v1/jobs"))
    print("jobs:", dict(states))
    assert states["done"]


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
