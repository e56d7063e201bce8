"""Runs a command with mounts of its own, as a container would."""

import subprocess

import pytest


def confined(*commands):
    """Words to put before a command, which then runs after these shell commands have made their
    mounts. Skips the test where that is not allowed."""
    script = " && ".join([*commands, 'exec "$@"'])
    prefix = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    trial = subprocess.run([*prefix, "true"], capture_output=True, text=True)
    if trial.returncode:
        pytest.skip(f"this user cannot make the mounts in a namespace: {trial.stderr.strip()}")
    return prefix


def cgroup_files(files):
    """Commands for confined() that show {path: text} in place of /sys/fs/cgroup. The kernel
    enforces none of it."""
    return [
        "mount -t tmpfs tmpfs /sys/fs/cgroup",
        "mkdir /sys/fs/cgroup/cpu /sys/fs/cgroup/memory",
        *(f"echo '{text}' >/sys/fs/cgroup/{path}" for path, text in files.items()),
    ]
