"""Two hosts for mpirun, made of namespaces that are joined to each other and to nothing else."""

import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.server import BIN, clean_environment

ADDRESSES = {"near": "192.0.2.1", "far": "192.0.2.2"}  # set aside for examples
PATH = os.environ["PATH"] + ":/usr/sbin:/sbin"
# mpirun calls this in place of ssh, with the far host's name and then a command.
AGENT = """#!/bin/sh
shift
exec nsenter --target {pid} --net --uts --mount sh -c "$*"
"""


@dataclass
class Host:
    pid: int  # of a process that keeps its namespaces alive

    def enter(self):
        user = ["--user", "--preserve-credentials"] if os.geteuid() else []
        return ["nsenter", "--target", str(self.pid), *user, "--net", "--uts", "--mount"]

    def run(self, *command):
        return subprocess.run(
            [*self.enter(), *map(str, command)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            env=clean_environment(PATH=PATH),
        )

    def set_up(self, *command):
        result = self.run(*command)
        if result.returncode:
            pytest.skip(f"cannot set up a network namespace: {result.stderr.strip()}")

    def hide(self, folder):
        """Covers a folder with an empty one, on this host alone."""
        self.set_up("mount", "-t", "tmpfs", "none", folder)


@contextmanager
def new_host(*unshare):
    """It ends when its input closes, so it cannot outlive the test."""
    command = [*unshare, "--net", "--uts", "--mount", "sh", "-c", "echo ready; exec cat"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as holder:
        if not holder.stdout.readline():
            pytest.skip(f"cannot make namespaces here: {holder.stderr.read().strip()}")
        yield Host(holder.pid)


@dataclass
class Cluster:
    near: Host
    far: Host
    agent: Path

    def ingest(self, placement, *arguments):
        """Runs slabd-ingest with a rank on each of the hosts named, in their order."""
        hosts = self.agent.with_name("ranks")
        hosts.write_text("".join(f"{name}\n" for name in placement))
        settings = {
            "plm_rsh_agent": self.agent,
            "pml": "ob1",
            "btl": "self,vader,tcp",
            "btl_vader_single_copy_mechanism": "none",
            "mpi_yield_when_idle": 1,
            "odls_base_sigkill_timeout": 0,
            "rtc": "^hwloc",
        }
        flags = [word for setting in settings.items() for word in ("--mca", *setting)]
        flags += ["--allow-run-as-root", "--bind-to", "none", "--hostfile", hosts]
        flags += ["--map-by", "seq", "-n", len(placement)]
        result = self.near.run("mpirun", *flags, BIN / "slabd-ingest", *arguments)
        assert "Sanitizer" not in result.stderr and "runtime error" not in result.stderr
        return result


@contextmanager
def two_hosts(folder):
    for tool in "unshare", "nsenter", "ip", "hostname", "mount":
        if not shutil.which(tool, path=PATH):
            pytest.skip(f"{tool} is missing")
    with ExitStack() as stack:
        near = stack.enter_context(new_host("unshare", *["--map-root-user"] * bool(os.geteuid())))
        far = stack.enter_context(new_host(*near.enter(), "unshare"))
        near.set_up(*f"ip link add wire type veth peer name wire netns {far.pid}".split())
        for name, host in {"near": near, "far": far}.items():
            host.set_up("hostname", name)
            host.set_up("ip", "address", "add", f"{ADDRESSES[name]}/24", "dev", "wire")
            for device in "lo", "wire":
                host.set_up("ip", "link", "set", device, "up")
        agent = folder / "agent"
        agent.write_text(AGENT.format(pid=far.pid))
        agent.chmod(0o755)
        yield Cluster(near, far, agent)
