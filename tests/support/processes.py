"""Finds the processes that a test has started."""

import os
import signal
from contextlib import suppress
from pathlib import Path


def _each(file):
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            yield int(folder.name), (folder / file).read_bytes()


def children_of(parent):
    return sorted(
        pid for pid, stat in _each("stat") if int(stat.rsplit(b")")[-1].split()[1]) == parent
    )


def kill(pid):
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


def workers_of(store):
    """The command lines of the launchers and ranks that are alive and name this store."""
    lines = (line for _, line in _each("cmdline"))
    return [line for line in lines if b"slabd-ingest" in line and bytes(store) in line]
