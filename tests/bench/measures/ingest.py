"""Ingest of the campaign with one rank, against zstd -1 and readcon-db on the same files.

slabd's time is a whole job's, from the request to the reply: it includes starting mpirun and
syncing the store. zstd's output is thrown away.
"""

import subprocess
import time
from pathlib import Path

from tests.bench import peers
from tests.bench.campaign import campaign, check_stored, ingest_all
from tests.bench.inputs import fresh_server, scratch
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

    python = peers.python_with("readcon-db", "readcon-db==0.2.5")

    def readcon():
        script = Path(peers.__file__).with_name("ingest_readcon.py")
        with scratch() as folder:
            return megabytes / float(subprocess.check_output([python, script, data, folder / "db"]))

    zstd()  # warms the page cache
    sides = {"slabd": slabd, "zstd -1": zstd} | ({"readcon-db": readcon} if python else {})
    speeds = interleave(sides, settings.repeats)
    for peer, target in [("zstd -1", 1.2), ("readcon-db", 2)]:
        yield Row(
            "ingest, one rank", "MB/s", speeds["slabd"], peer, speeds.get(peer, ()), at_least=target
        )
