"""Load from wrk, spread over a list of requests."""

import http.client
import json
import os
import resource
import subprocess
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from tests.bench.inputs import scratch
from tests.bench.report import Row, require


def cpu_seconds_of_others():
    """The time that the machine has been busy, less that of this process and its ended children."""
    user, nice, system, _, _, irq, softirq = Path("/proc/stat").read_text().split()[1:8]
    busy = sum(map(int, (user, nice, system, irq, softirq))) / os.sysconf("SC_CLK_TCK")
    own = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return busy - sum(usage.ru_utime + usage.ru_stime for usage in own)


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
            before = cpu_seconds_of_others()
            output = subprocess.check_output([*command, "--", listing], text=True)
        result = json.loads(output.splitlines()[-1])
        result["cpu_seconds"] = cpu_seconds_of_others() - before
        require(result["replies"] and not result["errors"], f"requests failed:\n{output}")
        return result


def row_of_loads(name, results, peer="", **target):
    """Compares slabd's runs with those of the fastest other side, if there is one. Large replies
    count by their bytes, since the end of a run cuts some short."""
    first = results["slabd"][0]
    is_large = first["bytes"] / first["replies"] > 1e6
    key, scale, unit = ("bytes", 1e6, "MB/s") if is_large else ("replies", 1, "/s")
    rates = {
        side: [run[key] / scale / run["seconds"] for run in runs] for side, runs in results.items()
    }
    ours = rates.pop("slabd")
    peer = max(rates, key=lambda side: median(rates[side]), default=peer)

    def figures(of):
        sides = (results[side] for side in ("slabd", peer) if side in results)
        return " against ".join(f"{median(map(of, runs)):,.0f} µs" for runs in sides)

    p99 = figures(lambda run: run["p99_us"])
    cpu = figures(lambda run: 1e6 * run["cpu_seconds"] / run["replies"])
    note = f"p99 {p99}; the server's CPU for a request {cpu}"
    return Row(name, unit, ours, peer, rates.get(peer, ()), note=note, **target)
