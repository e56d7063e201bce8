"""A batch of frames as NumPy arrays, without the copy that safetensors.numpy.load makes."""

import json
from typing import Any

import numpy as np
import numpy.typing as npt

DTYPES = {"F64": "<f8", "F32": "<f4", "I64": "<i8", "I32": "<i4", "U64": "<u8", "BOOL": "?"}


def views(body: bytes | bytearray) -> dict[str, npt.NDArray[Any]]:
    """The arrays share the reply's memory, so they can be written to only if that can."""
    start = 8 + int.from_bytes(body[:8], "little")
    return {
        name: np.ndarray(
            item["shape"], DTYPES[item["dtype"]], body, start + item["data_offsets"][0]
        )
        for name, item in json.loads(body[8:start]).items()
        if name != "__metadata__"
    }
