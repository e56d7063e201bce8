"""Splits a NumPy index into what to ask the server for, and what is left to do on the reply.

The server takes a slice of each axis, and a list of rows along one. The rest is left to NumPy, so
the rules for the result's shape are NumPy's own."""

from typing import Any

import numpy as np

from .errors import BadIndex


def expand(term: Any) -> list[Any]:
    """A mask stands for one list of positions for each of its axes."""
    if term is None or term is Ellipsis or isinstance(term, slice):
        return [term]
    array = np.asarray(term)
    if array.dtype != bool:
        return [array.astype(np.int64)]
    return list(array.nonzero()) if array.ndim else [bool(array)]


def takes_an_axis(term: Any) -> bool:
    return isinstance(term, slice | np.ndarray)


def spell_slice(term: slice, size: int) -> str:
    span = range(*term.indices(size))
    if not span:
        return "0:0"
    step = span.step if len(span) > 1 else 1
    stop = span[-1] + (1 if step > 0 else -1)
    return f"{span[0]}:{stop if stop >= 0 else ''}:{step}"


def split_index(index: Any, shape: tuple[int, ...]) -> tuple[dict[str, Any], tuple[Any, ...]]:
    """The keys of a batch's entry, and the index to apply to the array that it gives."""
    try:
        np.empty(shape, dtype=[])[index]  # its elements have no bytes
    except (IndexError, TypeError, ValueError) as cause:
        raise BadIndex(str(cause)) from None
    terms = [
        one for term in (index if isinstance(index, tuple) else [index]) for one in expand(term)
    ]
    entry: dict[str, Any] = {}
    slices: list[str] = []
    local = []
    for term in terms:
        axis = len(slices)
        if term is Ellipsis:
            slices += [":"] * (len(shape) - sum(map(takes_an_axis, terms)))
        if not takes_an_axis(term):
            local.append(term)
        elif isinstance(term, slice):
            slices.append(spell_slice(term, shape[axis]))
            local.append(slice(None))
        elif not term.size:
            slices.append("0:0")
            local.append(term)
        elif term.ndim and "rows" not in entry:
            rows, places = np.unique(term % shape[axis], return_inverse=True)
            entry |= {"rows": rows.tolist(), "axis": axis}
            slices.append(":")
            local.append(places.reshape(term.shape))
        else:
            places = term % shape[axis]
            slices.append(f"{places.min()}:{places.max() + 1}")
            local.append(places - places.min())
    if slices:
        entry["slice"] = ",".join(slices)
    return entry, tuple(local)
