"""Load from wrk, spread over a list of requests."""

import http.client
import json
import os
import subprocess
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from tests.bench.inputs import scratch
from tests.bench.report import require


@dataclass
class Load:
    """GETs of a server on loopback: a path each, and a Range or ""."""

    port: int
    requests: list[tuple[str, str]]

    def bodies(self):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            for path, span in self.requests:
                connection.request("GET", path, headers={"Range": span} if span else {})
                yield connection.getresponse().read()

    def rate(self, connections, seconds):
        """Replies a second."""
        result = self.run(connections, seconds)
        return result["replies"] / result["seconds"]

    def bytes_rate(self, connections, seconds):
        """Bytes a second, which also counts the large reply that the end of a run cuts short."""
        result = self.run(connections, seconds)
        return result["bytes"] / result["seconds"]

    def run(self, connections, seconds):
        """Any error stops the benchmark."""
        threads = min(connections, max(1, len(os.sched_getaffinity(0)) // 2))
        with scratch() as folder:
            listing = folder / "requests"
            listing.write_text("".join(f"{path} {span}\n" for path, span in self.requests))
            command = ["wrk", f"-t{threads}", f"-c{connections}", f"-d{seconds}s", "--timeout=30s"]
            command += ["-s", Path(__file__).with_suffix(".lua"), f"http://127.0.0.1:{self.port}"]
            output = subprocess.check_output([*command, "--", listing], text=True)
        result = json.loads(output.splitlines()[-1])
        require(result["replies"] and not result["errors"], f"requests failed:\n{output}")
        return result
