"""One frame added to a 300 MB file, and the room that 1,000 appends of one frame take.

The times are of whole jobs on two ranks, less that of a job of one frame. The room is that of a
whole store after its sweep, less an empty one.
"""

import shutil
import subprocess
import time
from statistics import median

from tests.bench.bulk import campaign_files, campaign_frames
from tests.bench.inputs import digest, scratch
from tests.bench.measures.store_size import bytes_on_disk
from tests.bench.report import Row, require
from tests.support.ingest import MPIRUN, worker_job
from tests.support.server import BIN, ROOT, Server, clean_environment
from tests.support.xyz import molecules_text

FRAMES, APPENDS = 15_000, 1000


def time_job(store, folder, frames):
    start = time.perf_counter()
    job = worker_job(store, folder, ranks=2)
    seconds = time.perf_counter() - start
    require(job["frames"] == frames, f"{job['frames']} frames, not {frames}")
    return 1000 * seconds


def time_growth():
    """A job of one frame, the first ingest, and the one after a frame was added."""
    frame = next(campaign_frames())
    with scratch() as folder:
        (folder / "small").mkdir()
        (folder / "small/one.con").write_bytes(frame)
        [path] = shutil.copytree(campaign_files(1, FRAMES).folder, folder / "large").rglob("*.con")
        Server(None, folder / "store").stop()
        least = time_job(folder / "store", folder / "small", 1)
        first = time_job(folder / "store", folder / "large", FRAMES)
        with path.open("ab") as file:
            file.write(frame)
        grown = time_job(folder / "store", folder / "large", FRAMES + 1)
        with Server(None, folder / "store") as server, path.open("rb") as file:
            [url] = (t["url"] for t in server.items("/v1/trajectories") if t["frames"] > 1)
            server.connection.request("GET", f"{url}/file")
            require(digest(server.connection.getresponse()) == digest(file), "the text differs")
    return least, first, grown


def append_singly(store, text, folder):
    library, program = BIN.parent / "lib", folder / "append_frames"
    source = ROOT / "tests/bench/append_frames.c"
    flags = [f"-I{ROOT}", f"-L{library}", f"-Wl,-rpath,{library}", "-lslabd"]
    subprocess.run(["mpicc", source, *flags, "-o", program], check=True)
    command = [*MPIRUN, "-n", "1", program, store]
    subprocess.run(command, input=text, env=clean_environment(), check=True)


def compare_room():
    text = molecules_text(APPENDS, sizes=(100, 200), decimals=8)
    with scratch() as folder:
        Server(None, folder / "empty").stop()
        with Server(None, folder / "whole") as server:
            server.upload("run", text)
        append_singly(folder / "appended", text, folder)
        with Server(None, folder / "appended") as server:
            require(server.read("/v1/trajectories/run/file") == text, "the appended text differs")
        empty, whole, appended = (
            bytes_on_disk(folder / name) / 1e6 for name in ("empty", "whole", "appended")
        )
    name = "1,000 appends of one frame"
    return Row(name, "MB", [appended - empty], "one upload", [whole - empty], at_most=2)


def measure(settings):
    least, first, grown = zip(*(time_growth() for _ in range(settings.repeats)), strict=True)
    ours, theirs = ([ms - median(least) for ms in times] for times in (grown, first))
    yield Row("one frame added to 300 MB", "ms", ours, "its first ingest", theirs, at_most=0.2)
    yield compare_room()
