"""Runs slabd-ingest as a user would, and looks at jobs."""

import fcntl
import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from tests.support.server import BIN, clean_environment, wait_until

# As under the default launcher, an mpirun that is started here does not search for devices.
MPIRUN_VARIABLES = {"HWLOC_COMPONENTS": "-linuxio", "HWLOC_PLUGINS_PATH": ""}
MPIRUN = [
    "mpirun",
    "--allow-run-as-root",
    "--oversubscribe",
    "--bind-to",
    "none",
    "--mca",
    "plm",
    "isolated",
    "--mca",
    "pml",
    "ob1",
    "--mca",
    "btl",
    "self,vader",
    "--mca",
    "btl_vader_single_copy_mechanism",
    "none",
    "--mca",
    "odls_base_sigkill_timeout",
    "0",
]


def run_worker(store, *arguments, ranks=1, **options):
    """The finished process, with its output as text."""
    command = [*MPIRUN, "-n", ranks, BIN / "slabd-ingest", "--store", store, *arguments]
    result = subprocess.run(
        [str(word) for word in command],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        env=clean_environment(),
        **options,
    )
    assert "Sanitizer" not in result.stderr and "runtime error" not in result.stderr, result.stderr
    return result


def start_worker(store, *arguments, ranks=1, env):
    """The running mpirun, whose output must be small."""
    command = [*MPIRUN, "-n", ranks, BIN / "slabd-ingest", "--store", store, *arguments]
    return subprocess.Popen(
        [str(word) for word in command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        env=clean_environment(**env),
    )


def worker_job(store, *arguments, **options):
    """The job that slabd-ingest prints."""
    result = run_worker(store, *arguments, **options)
    assert result.stdout, result.stderr
    job = json.loads(result.stdout)
    assert result.returncode == (job["state"] != "done"), result.stderr
    return job


@contextmanager
def store_locked(store):
    """Holds the store's lock as another ingest would, so that jobs stay queued."""
    with open(store / "ingest.lock", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def wait_for_job(server, url):
    def ended():
        job = server.json(url)
        return job["state"] not in ("queued", "running") and job

    return wait_until(ended, f"the end of {url}")


def by_path(job):
    return {file["path"]: file for file in job["files"]}


def names(server, kind="trajectories"):
    return [item["name"] for item in server.items(f"/v1/{kind}")]


def fill(folder, files):
    """Writes {relative path: bytes}."""
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)


def files_in(folder):
    """What fill() takes: {relative path: bytes}."""
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def tiny_model(tensor="w"):
    return save({tensor: np.arange(6, dtype=np.float32)})
