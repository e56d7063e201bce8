"""The server's peak anonymous memory while 8 clients each read a tensor of 1 GiB."""

import http.client
import re
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path

from tests.bench.inputs import digest, fresh_server, random_model
from tests.bench.report import Row, require

CLIENTS, SIDE = 8, 16384


def anonymous_mib(pid):
    return int(re.search(r"RssAnon:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def download(port, url):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        connection.request("GET", url)
        return digest(connection.getresponse())


def peak_during_reads(data):
    with fresh_server(data) as server, ThreadPoolExecutor(CLIENTS) as clients:
        [tensor] = server.items("/v1/models/weights/tensors")
        with (data / "weights.safetensors").open("rb") as file:
            file.seek(-4 * SIDE * SIDE, 2)
            expected = digest(file)
        reads = [clients.submit(download, server.port, tensor["url"]) for _ in range(CLIENTS)]
        peak = anonymous_mib(server.process.pid)
        while wait(reads, timeout=0.005).not_done:
            peak = max(peak, anonymous_mib(server.process.pid))
        require(all(read.result() == expected for read in reads), "a client got other bytes")
    return peak


def measure(settings):
    data = random_model(1, SIDE, SIDE)
    peaks = [peak_during_reads(data) for _ in range(settings.repeats)]
    yield Row("memory, 8 reads of 1 GiB", "MiB", peaks, at_most=128)
