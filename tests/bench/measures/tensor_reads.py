"""Slices of 3 KiB to 256 MiB from many tensors, against nginx on the same byte ranges."""

from functools import partial

from tests.bench.inputs import fresh_server, random_model
from tests.bench.ranges import same_reads
from tests.bench.report import interleave
from tests.bench.wrk import row_of_loads

# A model's tensors, rows and columns. Then, for each size of read: its label, its rows, how many
# different reads there are, the numbers of clients, and the target.
CASES = {
    (64, 6144, 256): [
        ("3 KiB", 3, 8192, (1, 64), 0.9),
        ("64 KiB", 64, 4096, (1, 64), 0.9),
        ("4 MiB", 4096, 128, (8,), 1),
    ],
    (1, 16384, 16384): [("256 MiB", 4096, 3, (2,), 1)],
    (100_000, 3, 256): [("3 KiB of 100,000 tensors", 3, 8192, (64,), 0.9)],
}


def compare(label, loads, clients, target, settings):
    runs = {side: partial(load.run, clients, settings.seconds) for side, load in loads.items()}
    name = f"{label}, {clients} client{'s' * (clients > 1)}"
    return row_of_loads(name, interleave(runs, settings.repeats), at_least=target)


def measure(settings):
    for shape, cases in CASES.items():
        with fresh_server(random_model(*shape)) as server:
            for label, rows, count, clients, target in cases:
                with same_reads(server, rows, count) as loads:
                    yield from (compare(label, loads, n, target, settings) for n in clients)
    with fresh_server(random_model(64, 6144, 256), "--connection-bytes", "16K") as server:
        for label, rows, count in ("3 KiB", 3, 8192), ("64 KiB", 64, 4096):
            with same_reads(server, rows, count) as loads:
                for clients in 1, 64:
                    yield compare(f"{label} at 16K", loads, clients, 0.9, settings)
