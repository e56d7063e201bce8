"""The image that `./run image` builds, run by buildah with the image's own user and settings."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.deployed import check_main_job
from tests.support.server import Server

IMAGE = "localhost/slabd"
TOKEN = "a-token-for-this-test-only"


def output(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


@pytest.fixture
def container():
    name = output("buildah", "from", "--pull-never", IMAGE)
    yield name
    output("buildah", "rm", name)


def inside(container, *options):
    return ["buildah", "run", "--isolation", "chroot", *options, container, "--"]


@pytest.mark.parametrize("user", [None, "54321:54321"], ids=["its own user", "an unknown user"])
def test_image_ingests_with_two_ranks_and_serves(container, tmp_path, user):
    config = json.loads(output("buildah", "inspect", "--type", "image", IMAGE))["Docker"]["config"]
    as_user = ["--user", user] if user else []
    uid = int(output(*inside(container, *as_user), "id", "-u"))
    assert uid != 0

    class Contained(Server):
        def command(self, *_):
            mounts = [f"--volume={self.data}:/data:ro", f"--volume={self.store}:/store"]
            # It shares this host's network, so it keeps to loopback.
            settings = ["LISTEN=127.0.0.1:0", "RANKS=2", "NO_SCAN=1", f"WRITE_TOKEN={TOKEN}"]
            options = [*as_user, *mounts, *(f"--env=SLABD_{setting}" for setting in settings)]
            return inside(container, *options) + config["Entrypoint"] + config["Cmd"]

        def stop(self):
            """buildah would turn SIGTERM into SIGKILL, so the signal goes to slabd below it."""
            self.connection.close()
            pid = self.process.pid
            while Path(f"/proc/{pid}/comm").read_text() != "slabd\n":
                pid = int(output("pgrep", "--parent", str(pid)))
            os.kill(pid, signal.SIGTERM)
            assert self.process.wait(60) == 0, self.log()

    def is_healthy(port):
        check = inside(container, *as_user, f"--env=SLABD_LISTEN=0.0.0.0:{port}")
        return subprocess.run(check + config["Healthcheck"]["Test"][1:]).returncode == 0

    data, store = tmp_path / "data", tmp_path / "store"
    data.mkdir()
    store.mkdir()
    store.chmod(0o777)
    with Contained(data, store) as server:
        check_main_job(server, data, {"Authorization": f"Bearer {TOKEN}"})
        assert is_healthy(server.port)
    assert not is_healthy(server.port)
    assert {path.stat().st_uid for path in store.iterdir()} == {uid}


def test_a_new_store_volume_is_writable(container):
    output(*inside(container), "test", "-w", "/store")
