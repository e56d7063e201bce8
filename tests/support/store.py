"""Runs slabd's commands on a store."""

import subprocess

from tests.support.server import BIN, clean_environment


def slabd(*arguments):
    """The finished process, with its output as text."""
    command = [str(word) for word in (BIN / "slabd", *arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, errors="replace", env=clean_environment()
    )


def assert_verifies(store):
    result = slabd("verify", "--store", store)
    assert result.returncode == 0 and not result.stderr, result.stdout + result.stderr
    return result.stdout


def shard_bytes(store):
    return sum(path.stat().st_size for path in store.glob("shard-*.mdb"))
