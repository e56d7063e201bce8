"""Training batches from slabd. docs/reference/selection.md shows how to call it."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode
from urllib.request import urlopen

import numpy.typing as npt
from safetensors.numpy import load

SPLITS = {"train": "0:0.9", "validation": "0.9:1"}


def batches(
    server: str, split: str, epoch: int, worker: int = 0, workers: int = 1, **selection: str | int
) -> Iterator[dict[str, npt.NDArray[Any]]]:
    """One worker's part of one shuffled epoch. `selection` takes where, fields, limit and so on."""
    query = {"format": "safetensors", "dtype": "F32", "limit": 64, **selection}
    query |= {"split": SPLITS[split], "shuffle": epoch, "part": f"{worker}/{workers}"}
    path = "/v1/frames?" + urlencode(query)
    while path:
        with urlopen(server + path) as reply:
            batch = load(reply.read())
            path = reply.headers.get("Link", "").partition(">")[0].removeprefix("<")
        if len(batch["ptr"]) > 1:  # a worker's part may be empty
            yield batch
