"""Each measure is a module whose `measure(settings)` yields rows. `--list` prints the first line of
its docstring."""

from tests.bench.measures import (
    array_server,
    busy_server,
    cold_reads,
    datasets,
    frame_batches,
    frame_statistics,
    imports,
    ingest,
    memory,
    million_frames,
    quantised,
    rank_memory,
    registration,
    scaling,
    selections,
    small_addition,
    store_size,
    tensor_reads,
)

MEASURES = {
    "tensor-reads": tensor_reads,
    "cold-reads": cold_reads,
    "busy-server": busy_server,
    "array-server": array_server,
    "selections": selections,
    "quantised": quantised,
    "registration": registration,
    "ingest": ingest,
    "imports": imports,
    "scaling": scaling,
    "small-addition": small_addition,
    "rank-memory": rank_memory,
    "store-size": store_size,
    "frame-batches": frame_batches,
    "million-frames": million_frames,
    "datasets": datasets,
    "frame-statistics": frame_statistics,
    "memory": memory,
}
