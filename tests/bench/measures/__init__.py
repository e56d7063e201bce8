"""Each measure is a module whose `measure(settings)` yields rows. `--list` prints the first line of
its docstring."""

from tests.bench.measures import ingest, memory, registration, selections, store_size, tensor_reads

MEASURES = {
    "tensor-reads": tensor_reads,
    "selections": selections,
    "registration": registration,
    "ingest": ingest,
    "store-size": store_size,
    "memory": memory,
}
