"""The server's dtypes in NumPy and torch, and safetensors replies as arrays."""

from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt

from .errors import Error
from .transport import parse_json

Array = npt.NDArray[Any]

# NumPy and torch have the same names for all of these.
DTYPES: dict[str, np.dtype[Any]] = {
    name: np.dtype(kind)
    for name, kind in {
        "BOOL": np.bool_,
        **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
        **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
        **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
        "C64": np.complex64,
        "BF16": ml_dtypes.bfloat16,
        "F8_E4M3": ml_dtypes.float8_e4m3fn,
        "F8_E5M2": ml_dtypes.float8_e5m2,
        "F8_E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
        "F8_E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
        "F8_E8M0": ml_dtypes.float8_e8m0fnu,
    }.items()
}


def dtype_name(dtype: Any) -> str | None:
    """The server's name for a dtype that is given as a name, or as one of NumPy's or torch's."""
    if dtype is None or isinstance(dtype, str):
        return dtype
    own = str(dtype).removeprefix("torch.") if "torch." in str(dtype) else np.dtype(dtype).name
    return next((name for name, kind in DTYPES.items() if kind.name == own), own)


def form_of(entry: dict[str, Any]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """The shape and dtype of an entry of a header. Elements narrower than a byte stay packed."""
    if entry["dtype"] in DTYPES:
        return tuple(entry["shape"]), DTYPES[entry["dtype"]]
    start, end = entry["data_offsets"]
    return (end - start,), DTYPES["U8"]


def bytes_of(array: Array) -> memoryview:
    """A view of a contiguous array's memory, whatever its dtype."""
    return array.reshape(-1).view(np.uint8).data


def parse_safetensors(content: bytearray) -> tuple[dict[str, Array], dict[str, str]]:
    """The arrays, which share `content`, and the metadata."""
    start = 8 + int.from_bytes(content[:8], "little")
    header = parse_json(content[8:start])
    metadata = header.pop("__metadata__", {})
    arrays: dict[str, Array] = {
        name: np.ndarray(*form_of(entry), content, start + entry["data_offsets"][0])
        for name, entry in header.items()
    }
    return arrays, metadata


def check_framework(framework: str) -> None:
    if framework not in ("numpy", "torch"):
        raise Error(f'the framework is "numpy" or "torch", not {framework!r}')


def to_torch(array: Array) -> Any:
    """A tensor in the same memory. torch takes no array of BF16 or F8, so it is told the dtype."""
    import torch

    dtype = getattr(torch, array.dtype.name, None)
    if dtype is None:
        raise Error(f'this torch has no {array.dtype.name}; ask for dtype="F32"')
    return torch.from_numpy(array.view(f"i{array.itemsize}")).view(dtype)
