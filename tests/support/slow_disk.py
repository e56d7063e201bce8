"""A read-only FUSE view of a folder, in which a test can hold up reads and stats of a file."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.server import ROOT


@dataclass
class SlowDisk:
    path: Path  # the view, for programs that were started with `enter`
    enter: list
    signals: Path

    @contextmanager
    def holding(self, operation):
        """Each `read` or `getattr` of a file waits until the block ends."""
        (self.signals / operation).touch()
        try:
            yield
        finally:
            (self.signals / operation).unlink()

    def renumber(self):
        """Gives every file another inode number."""
        with (self.signals / "numbering").open("a") as file:
            file.write("x")

    def stop_the_clock(self):
        """Gives all files the same times, as if they were written in one tick."""
        (self.signals / "stopped").touch()

    def held(self):
        """How many operations are waiting."""
        return len(list(self.signals.glob("held-*")))


@contextmanager
def slow_disk(source, folder):
    path, signals = folder / "view", folder / "signals"
    path.mkdir(parents=True)
    signals.mkdir()
    (signals / "numbering").touch()
    command = ["unshare", "--user", "--map-root-user", "--mount", sys.executable, "-m", __name__]
    with subprocess.Popen(
        [*command, source, path, signals], cwd=ROOT, stdout=subprocess.PIPE
    ) as holder:
        try:
            if not holder.stdout.readline():
                pytest.skip("this user cannot mount a FUSE file system in a namespace of its own")
            enter = ["nsenter", "--target", holder.pid, "--user", "--mount"]
            yield SlowDisk(path, [*enter, "--preserve-credentials"], signals)
        finally:
            holder.kill()


def mount(source, path, signals):
    import tempfile

    import fuse

    def wait(operation):
        if (signals / operation).exists():
            with tempfile.NamedTemporaryFile(prefix="held-", dir=signals):
                while (signals / operation).exists():
                    time.sleep(0.01)

    class View(fuse.Operations):
        use_ns = True

        def init(self, _):
            print("mounted", flush=True)

        def getattr(self, name, _=None):
            file = source / name.lstrip("/")
            if file.is_file():
                wait("getattr")
            info = file.lstat()
            times = {f"st_{kind}time": getattr(info, f"st_{kind}time_ns") for kind in "amc"}
            if (signals / "stopped").exists():
                times = dict.fromkeys(times, 0)
            inode = info.st_ino + ((signals / "numbering").stat().st_size << 48)
            fields = {"st_mode": info.st_mode, "st_size": info.st_size, "st_ino": inode}
            return {"st_nlink": 1, **fields, **times}

        def readlink(self, name):
            return os.readlink(source / name.lstrip("/"))

        def readdir(self, name, _):
            return [".", "..", *os.listdir(source / name.lstrip("/"))]

        def read(self, name, size, offset, _):
            wait("read")
            with open(source / name.lstrip("/"), "rb") as file:
                return os.pread(file.fileno(), size, offset)

    options = {"ro": True, "direct_io": True, "use_ino": True, "attr_timeout": 0}
    fuse.FUSE(View(), str(path), foreground=True, **options)


if __name__ == "__main__":
    mount(*map(Path, sys.argv[1:]))
