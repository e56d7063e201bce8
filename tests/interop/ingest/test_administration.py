"""Seeded sequences of what administrators do, checked after each step against a plain model of what
should be served. SLABD_STEPS and SLABD_STEPS_SEED ask for a longer or another sequence."""

import copy
import http.client
import os
import random
import shutil
import subprocess
from dataclasses import dataclass, field

import pytest

from tests.support.ingest import names, wait_for_job
from tests.support.models import Tensor, safetensors_bytes, write, write_sharded
from tests.support.server import Server
from tests.support.store import assert_verifies, slabd

STEPS = int(os.environ.get("SLABD_STEPS", 200))
SEED = int(os.environ.get("SLABD_STEPS_SEED", 1))
LARGE = 6 << 20  # more than the sockets hold, so that a reader can stall

# A name says what it is: t is a trajectory and m a model, and u marks an upload.
FILES = {"t0": "t0.xyz", "t1": "t1.xyz", "t/2": "t/2.xyz", "m0": "m0.safetensors", "m1": "m1"}
UPLOADS = ["tu0", "tu1", "mu0", "mu1"]
SHARDED = "m1"


def is_model(name):
    return name.startswith("m")


def entry_url(name):
    return f"/v1/{'models' if is_model(name) else 'trajectories'}/{name}"


def download_url(name):
    return entry_url(name) + ("/tensors/w" if is_model(name) else "/file")


@dataclass
class Catalog:
    """What a store should hold. Contents are a trajectory's text, or the bytes of a model's `w`."""

    served: dict = field(default_factory=dict)
    seen: dict = field(default_factory=dict)  # each file's content when it was last ingested
    folder: object = None  # where the files were at the last scan

    def take(self, name, content):
        self.served[name] = self.seen[name] = content

    def scan(self, files, brings_back=False):
        for name in FILES:
            if name not in files:
                if is_model(name):
                    self.served.pop(name, None)
            elif brings_back or self.seen.get(name) != files[name]:
                self.take(name, files[name])


class Site:
    """A real server, and the model beside it. Each `step_` method does one thing to both."""

    def __init__(self, root, rng):
        self.root, self.rng, self.serial = root, rng, 0
        self.store, self.data = self.fresh_path(), root / "current"
        self.data.symlink_to(self.fresh_path())
        self.data.resolve().mkdir()
        self.files, self.catalog = {}, Catalog()
        self.backup, self.stalled = None, []
        self.start()

    def fresh_path(self):
        self.serial += 1
        return self.root / f"place{self.serial}"

    def fresh_content(self, name):
        """Never the same twice, nor of the same size."""
        self.serial += 1
        is_large = self.rng.random() < 0.15
        if is_model(name):
            return self.rng.randbytes(LARGE * is_large + self.serial)
        frames = range(self.rng.randint(1, 150))
        note = b"x" * (LARGE * is_large // len(frames))
        frame = b"1\nserial=%d n=%d note=x%s\nH 0.5 0.25 %d.0\n"
        return b"".join(frame % (self.serial, n, note, n) for n in frames)

    def start(self):
        self.server = Server(self.data, self.store)
        self.catalog.scan(self.files)
        # Weights are not hashed, so the copy of a deleted model cannot be told from a new one once
        # the original is gone.
        if self.catalog.folder and not self.catalog.folder.exists():
            for name in self.files.keys() & names(self.server, "models"):
                self.catalog.take(name, self.files[name])
        self.catalog.folder = self.data.resolve()

    def stop(self):
        while self.stalled:
            self.stalled.pop()[0].close()
        self.rng.choice([self.server.stop, self.server.kill])()

    def check(self):
        served = self.catalog.served
        assert names(self.server, "models") + names(self.server) == sorted(served)
        for name, content in served.items():
            start = max(0, len(content) - 20_000)
            reply = self.server.get(download_url(name), {"Range": f"bytes={start}-"})
            if is_model(name) and name in FILES and self.files.get(name) != content:
                assert "ingest it again" in reply.problem(409).lower()
            else:
                assert (reply.status, reply.body) == (206, content[start:]), name

    def upload_body(self, name, content):
        tensors = {"w": Tensor("U8", (len(content),), content)}
        return safetensors_bytes(tensors) if is_model(name) else content

    def step_upload(self):
        name = self.rng.choice(UPLOADS)
        content = self.fresh_content(name)
        job = self.server.upload(name, self.upload_body(name, content), if_exists="replace")
        assert job["state"] == "done", job
        self.catalog.served[name] = content

    def step_upload_and_restart(self):
        name = self.rng.choice(UPLOADS)
        content = self.fresh_content(name)
        body = self.upload_body(name, content)
        reply = self.server.request("POST", "/v1/ingest", body, name=name, if_exists="replace")
        assert reply.status == 202
        self.step_restart()
        assert wait_for_job(self.server, reply.headers["Location"])["state"] == "done"
        self.catalog.served[name] = content

    def step_overwrite(self):
        name = self.rng.choice(list(FILES))
        content = self.files[name] = self.fresh_content(name)
        path = self.data / FILES[name]
        if name == SHARDED:
            shutil.rmtree(path, ignore_errors=True)
            shards = {"a": {"v": Tensor("U8", (1,), b"1")}}
            shards["b"] = {"w": Tensor("U8", (len(content),), content)}
            write_sharded(path, {f"{shard}.safetensors": shards[shard] for shard in shards})
        elif is_model(name) or self.rng.random() < 0.5:
            write(path.with_name(".new"), self.upload_body(name, content)).rename(path)
        else:
            write(path, content)

    def step_append(self):
        name = self.rng.choice([name for name in FILES if not is_model(name)])
        if name in self.files:
            more = self.fresh_content(name)[: LARGE // 100].rpartition(b".0\n")
            with open(self.data / FILES[name], "ab") as file:
                file.write(more[0] + more[1])
            self.files[name] += more[0] + more[1]

    def step_remove_file(self):
        name = self.rng.choice(list(FILES))
        if self.files.pop(name, None) is not None:
            (shutil.rmtree if name == SHARDED else os.unlink)(self.data / FILES[name])

    def step_ingest_one(self):
        if self.files:
            name = self.rng.choice(sorted(self.files))
            assert self.server.ingest(FILES[name])["state"] == "done"
            self.catalog.take(name, self.files[name])

    def step_ingest_all(self):
        job = self.server.ingest(".")
        assert job["state"] == "done" or not self.files, job
        self.catalog.scan(self.files, brings_back=True)

    def step_delete(self):
        name = self.rng.choice([*FILES, *UPLOADS])
        was_served = self.catalog.served.pop(name, None) is not None
        assert self.server.request("DELETE", entry_url(name)).status == (204 if was_served else 404)

    def step_restart(self):
        self.stop()
        self.start()

    def relocate(self, old):
        """Leaves the old folder behind at times, as a copy does."""
        new = self.fresh_path()
        command = self.rng.choice(["mv", "cp -a", "cp -r"])
        subprocess.run([*command.split(), old, new], check=True)
        if self.rng.random() < 0.5:
            shutil.rmtree(old, ignore_errors=True)
        return new

    def stop_whole(self):
        """A copy of a store is sound only if nothing writes to it."""
        self.stop()
        subprocess.run(["flock", self.store / "ingest.lock", "true"], check=True)

    def step_move_store(self):
        self.stop_whole()
        old, self.store = self.store, self.relocate(self.store)
        shutil.rmtree(old, ignore_errors=True)
        self.start()

    def step_move_data(self):
        self.stop()
        old = self.data.resolve()
        new = self.relocate(old)
        self.data.unlink()
        self.data.symlink_to(new)
        self.start()
        self.check()
        shutil.rmtree(old, ignore_errors=True)

    def step_chmod_store(self):
        subprocess.run(["chmod", "-Rf", self.rng.choice(["g+w", "g-w"]), self.store], check=False)

    def step_back_up(self):
        if self.backup:
            shutil.rmtree(self.backup[0])
        self.backup = self.fresh_path(), copy.deepcopy(self.catalog)
        result = slabd("backup", "--store", self.store, self.backup[0])
        assert result.returncode == 0, result.stderr

    def step_restore(self):
        if self.backup:
            self.stop_whole()
            shutil.rmtree(self.store)
            subprocess.run(["cp", "-r", self.backup[0], self.store], check=True)
            self.catalog = copy.deepcopy(self.backup[1])
            self.start()

    def step_verify(self):
        assert_verifies(self.store)

    def step_stall(self):
        readable = [
            name
            for name, content in sorted(self.catalog.served.items())
            if len(content) > LARGE // 2
            and (name in UPLOADS or not is_model(name) or self.files.get(name) == content)
        ]
        if readable and len(self.stalled) < 3:
            name = self.rng.choice(readable)
            with self.server.send(f"GET {download_url(name)} HTTP/1.1\r\n\r\n") as wire:
                reply = http.client.HTTPResponse(wire)
            reply.begin()
            assert reply.status == 200
            self.stalled.append((reply, self.catalog.served[name]))

    def step_finish_reading(self):
        if self.stalled:
            reply, content = self.stalled.pop(0)
            with reply:
                assert reply.read() == content


WEIGHTS = {
    Site.step_upload: 8,
    Site.step_upload_and_restart: 1,
    Site.step_overwrite: 14,
    Site.step_append: 10,
    Site.step_remove_file: 4,
    Site.step_ingest_one: 5,
    Site.step_ingest_all: 2,
    Site.step_delete: 10,
    Site.step_restart: 2,
    Site.step_move_store: 1,
    Site.step_move_data: 2,
    Site.step_chmod_store: 5,
    Site.step_back_up: 4,
    Site.step_restore: 1,
    Site.step_verify: 4,
    Site.step_stall: 12,
    Site.step_finish_reading: 4,
}


@pytest.mark.timeout(max(600, 2 * STEPS))
def test_what_is_served_follows_the_model_through_any_sequence(tmp_path):
    rng = random.Random(SEED)
    site, history = Site(tmp_path, rng), []
    try:
        for step in rng.choices(list(WEIGHTS), list(WEIGHTS.values()), k=STEPS):
            history.append(step.__name__)
            step(site)
            site.check()
        while site.stalled:
            site.step_finish_reading()
        site.step_verify()
    except BaseException:
        print(f"step {len(history)} of seed {SEED}, after", *history[-30:], site.server.log())
        raise
    finally:
        site.server.kill()
