"""slabd-ingest's progress, and the server's jobs under a user's own launcher."""

import json
import os
import pty
import re
import shlex
import subprocess
from contextlib import suppress

import pytest

from tests.support.con import con_text
from tests.support.ingest import MPIRUN, fill, run_worker
from tests.support.server import BIN, clean_environment

TEXT = con_text(atoms=100) * 100
PROGRESS = rf"job 1: 100%, {len(TEXT) / 1e6:.1f} of {len(TEXT) / 1e6:.1f} MB"


def on_a_terminal(command):
    """Its standard output, and what it wrote to a terminal as its standard error."""
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=clean_environment(),
    ) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # which is how a terminal ends
            while block := os.read(screen, 4096):
                shown += block
        os.close(screen)
        return process.stdout.read(), shown.decode()


@pytest.mark.parametrize("launcher", [[*MPIRUN, "-n", "2"], []], ids=["mpirun", "alone"])
def test_a_terminal_shows_progress_and_the_output_is_only_the_job(data, tmp_path, launcher):
    fill(data, {"a.con": TEXT})
    command = [*launcher, BIN / "slabd-ingest", "--store", tmp_path / "store", data]
    output, shown = on_a_terminal(command)
    assert json.loads(output)["state"] == "done"
    assert re.search("\r" + PROGRESS, shown) and shown.endswith("\r\033[K") and "\n" not in shown


def test_a_log_gets_progress_only_when_asked(data, tmp_path):
    fill(data, {"a.con": TEXT})
    assert not run_worker(tmp_path / "quiet", data).stderr
    result = run_worker(tmp_path / "store", "--progress", data, ranks=2)
    assert json.loads(result.stdout)["state"] == "done"
    assert re.match(PROGRESS, result.stderr.splitlines()[-1]) and "\033" not in result.stderr


def test_the_server_runs_its_jobs_under_a_users_launcher(serve, data, tmp_path):
    launcher, calls = tmp_path / "launch", tmp_path / "calls"
    launcher.write_text(
        f'#!/bin/sh\necho "$@" >>{calls}\nshift 2\nexec {shlex.join(MPIRUN)} "$@"\n'
    )
    launcher.chmod(0o755)
    fill(data, {"a.con": TEXT})
    server = serve("--mpirun", f"{launcher}  --queue short")
    assert server.upload("b; true", con_text(), ranks=3)["ranks"] == 3
    assert server.read("/v1/trajectories/a/file") == TEXT
    assert [line.split()[:-1] for line in calls.read_text().splitlines()] == [
        ["--queue", "short", "-n", ranks, str(BIN / "slabd-ingest"), "--job"] for ranks in "13"
    ]
