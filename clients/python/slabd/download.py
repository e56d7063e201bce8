"""Reads a batch of tensors from its sockets straight into the memory that is to hold them."""

import json
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing
from http.client import HTTPConnection, HTTPResponse
from typing import Any

from .errors import Error
from .transport import NETWORK_ERRORS, Retries, Transport, parse_json, read_some

CONNECTIONS = 4
BYTES_FOR_A_CONNECTION = 32 << 20
STEP_BYTES = 8 << 20  # between two looks at whether to go on


class Reader:
    """Reads one stretch of a reply in order, and resumes it when its connection breaks."""

    def __init__(self, batch: "Batch", position: int = 0, end: int | None = None) -> None:
        self.batch, self.position, self.end = batch, position, end
        self._open: tuple[HTTPConnection, HTTPResponse] | None = None

    def _reply(self, retries: Retries) -> HTTPResponse:
        if self._open:
            return self._open[1]
        batch, headers = self.batch, {}
        span = f"{self.position}-{self.end - 1 if self.end else ''}"
        if self.position:
            headers["Range"] = f"bytes={span}"
        self._open = batch.transport.begin(retries, "POST", batch.path, batch.body, headers)
        reply = self._open[1]
        tag = reply.headers.get("ETag")
        if self.position and tag != batch.tag:
            raise Error("the model changed while it was being read; open it again", 409)
        if self.position and not reply.headers.get("Content-Range", "").startswith(f"bytes {span}"):
            raise Error("a proxy ignored the Range header, so the reply cannot be read in parts")
        batch.tag = tag
        return reply

    def fill(self, rest: memoryview) -> None:
        retries = Retries(self.batch.transport)
        while rest and not self.batch.is_abandoned.is_set():
            try:
                count = read_some(self._reply(retries), rest[:STEP_BYTES])
            except NETWORK_ERRORS as cause:
                self.close()
                retries.after_break(cause)
                continue
            rest, retries = rest[count:], Retries(self.batch.transport)
            self.position += count

    def read(self, size: int) -> bytearray:
        self.fill(memoryview(content := bytearray(size)))
        return content

    def close(self) -> None:
        if self._open:
            self.batch.transport.release(*self._open)
        self._open = None


class Batch:
    """One safetensors reply. Making it reads `header`; `read_into` reads the rest. Close it."""

    def __init__(self, transport: Transport, path: str, entries: list[dict[str, Any]]) -> None:
        self.transport, self.path = transport, path
        self.body = json.dumps({"tensors": entries}).encode()
        self.tag: str | None = None
        self.is_abandoned = threading.Event()
        self._first = Reader(self)
        size = int.from_bytes(self._first.read(8), "little")
        self.header: dict[str, dict[str, Any]] = parse_json(self._first.read(size))
        self.header.pop("__metadata__", None)
        self._start = 8 + size

    def close(self) -> None:
        self._first.close()

    def _pieces(self, targets: Mapping[str, memoryview], reader: Reader) -> Iterator[memoryview]:
        """The parts of the targets that lie in a reader's stretch, in the reply's order."""
        assert reader.end is not None
        low, high = reader.position - self._start, reader.end - self._start
        for name in sorted(self.header, key=lambda name: self.header[name]["data_offsets"]):
            start, end = self.header[name]["data_offsets"]
            assert len(targets[name]) == end - start
            if max(start, low) < min(end, high):
                yield targets[name][max(low - start, 0) : high - start]

    def _fill(self, targets: Mapping[str, memoryview], reader: Reader) -> None:
        with closing(reader):
            for piece in self._pieces(targets, reader):
                reader.fill(piece)

    def read_into(self, targets: Mapping[str, memoryview], label: str) -> None:
        size = sum(map(len, targets.values()))
        count = max(1, min(CONNECTIONS, size // BYTES_FOR_A_CONNECTION))
        cuts = [self._start + size * n // count for n in range(count + 1)]
        self._first.end = cuts[1]
        if count == 1:
            return self._fill(targets, self._first)
        readers = [self._first, *(Reader(self, cuts[n], cuts[n + 1]) for n in range(1, count))]
        with ThreadPoolExecutor(count) as pool, closing(ProgressBar(label, size)) as bar:
            pending = {pool.submit(self._fill, targets, reader) for reader in readers}
            try:
                while pending:
                    done, pending = wait(pending, 0.1, FIRST_EXCEPTION)
                    for future in done:
                        future.result()
                    bar.show(sum(reader.position for reader in readers) - sum(cuts[:-1]))
            finally:
                self.is_abandoned.set()


class ProgressBar:
    """Shows nothing unless the standard error is a terminal."""

    WIDTH = 24

    def __init__(self, label: str, total: int) -> None:
        self._label = "".join(c if c.isprintable() else "?" for c in label[-24:])
        self._total, self._started = total, time.monotonic()
        self._is_shown = bool(sys.stderr and sys.stderr.isatty())

    def show(self, done: int) -> None:
        if self._is_shown:
            bar = ("#" * (self.WIDTH * done // self._total)).ljust(self.WIDTH)
            rate = done / 1e6 / max(time.monotonic() - self._started, 1e-3)
            figures = f"{done / 1e6:,.0f}/{self._total / 1e6:,.0f} MB, {rate:,.0f} MB/s"
            print(f"\r{self._label} [{bar}] {figures} ", end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._is_shown:
            print(file=sys.stderr)
