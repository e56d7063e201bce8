"""Ingest of the campaign with one rank, against zstd -1 on the same files.

slabd's time is a whole job's, from the request to the reply: it includes starting mpirun and
syncing the store. zstd's output is thrown away.
"""

import subprocess
import time

from tests.bench.campaign import campaign, check_stored, ingest_all
from tests.bench.inputs import fresh_server
from tests.bench.report import Row, interleave


def measure(settings):
    data = campaign()
    files = sorted(data.iterdir())
    megabytes = sum(path.stat().st_size for path in files) / 1e6

    def speed(work, *arguments, **options):
        start = time.perf_counter()
        work(*arguments, **options)
        return megabytes / (time.perf_counter() - start)

    def slabd():
        with fresh_server(data, "--no-scan") as server:
            result = speed(ingest_all, server)
            check_stored(server)
        return result

    def zstd():
        command = ["zstd", "-1", "--single-thread", "--quiet", "--stdout", *files]
        return speed(subprocess.check_call, command, stdout=subprocess.DEVNULL)

    zstd()  # warms the page cache
    speeds = interleave({"slabd": slabd, "zstd": zstd}, settings.repeats)
    yield Row("ingest, one rank", "MB/s", speeds["slabd"], "zstd -1", speeds["zstd"], at_least=0.6)
