"""Stops slabd's programs at each sync, commit and reply, by preloading tests/faults/gate.c."""

import os
import socket
import threading
import uuid
from dataclasses import dataclass
from pathlib import Path

from tests.support.server import BIN


@dataclass(frozen=True)
class Step:
    """A `sync`, `rename` or `reply` that is about to be made, or a `commit` that is on disk but
    that LMDB has not yet told other processes of."""

    pid: int
    kind: str
    subject: str  # a path, a new name, or an HTTP status

    @property
    def name(self):
        return Path(self.subject).name

    def commits(self, prefix):
        return self.kind == "commit" and self.name.startswith(prefix)


class Gate:
    """Programs started with `env` add to `steps`. Each waits at its step until `on_step` returns,
    and no other step passes meanwhile. A context manager, which raises what `on_step` raised."""

    def __init__(self, folder):
        library = BIN.parent / "tests/libgate.so"
        assert library.exists(), "build with -DSLABD_TESTS=ON"
        name = f"slabd-gate-{uuid.uuid4()}"
        self.env = {
            # What a killed mpirun leaves behind goes with the test's folder.
            "OMPI_MCA_orte_tmpdir_base": str(folder),
            "OMPI_MCA_btl_vader_backing_directory": str(folder),
            "LD_PRELOAD": str(library),
            "GATE_SOCKET": name,
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        }
        self.steps, self.on_step, self._failure = [], None, None
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind("\0" + name)
        self._listener.listen()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def once(self, condition, action):
        """Calls `action(step)` at the next step that meets `condition`."""

        def on_step(step):
            if condition(step):
                self.on_step = None
                action(step)

        self.on_step = on_step

    def _serve(self):
        while True:
            try:
                connection, _ = self._listener.accept()
            except OSError:
                return
            with connection, connection.makefile() as lines:
                if line := lines.readline():
                    self._pass(*line.rstrip("\n").split(" ", 2))

    def _pass(self, pid, kind, subject):
        step = Step(int(pid), kind, subject)
        self.steps.append(step)
        try:
            if on_step := self.on_step:
                on_step(step)
        except Exception as failure:
            self._failure = self._failure or failure

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._listener.close()
        if self._failure:
            raise self._failure
