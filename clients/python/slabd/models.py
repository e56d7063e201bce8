"""A model on the server, and its tensors."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from typing import Any

import numpy as np

from .arrays import DTYPES, Array, bytes_of, check_framework, dtype_name, form_of, to_torch
from .download import Batch
from .errors import BadName, Error
from .indexing import split_index
from .transport import Transport, segment, spell, with_query

Entry = dict[str, Any]
# For each pattern, the axis to cut, or keys of a batch's entry such as {"axis": 0, "unit": 64}.
Split = Mapping[str, int | Mapping[str, Any]]

CASTS = ("F64", "F32", "F16", "BF16")
STAGED_BYTES = 256 << 20


def given(**keys: Any) -> Entry:
    return {key: value for key, value in keys.items() if value is not None}


def cuts_of(part: tuple[int, int] | None, split: Split | None) -> dict[str, Entry]:
    """For each pattern of `split`, the keys that cut its tensors."""
    if (part is None) != (split is None):
        raise Error("give `part` together with `split`, which says what to cut along which axis")
    return {
        pattern: {
            "part": spell("part", part),
            **(how if isinstance(how, Mapping) else {"axis": how}),
        }
        for pattern, how in (split or {}).items()
    }


class Tensor:
    """A tensor that has not been read. Index it as a NumPy array to read just that part."""

    def __init__(self, model: "Model", item: Mapping[str, Any]) -> None:
        self.model = model
        self.name: str = item["name"]
        self.shape: tuple[int, ...] = tuple(item["shape"])
        self.stored_dtype: str = item["dtype"]

    @property
    def dtype(self) -> np.dtype[Any]:
        """What indexing gives. A type that NumPy cannot hold, such as Q4_K, comes as float32."""
        return DTYPES.get(self.stored_dtype, DTYPES["F32"])

    def _applied_shape(self) -> tuple[int, ...]:
        """Bytes that hold two values each, as MXFP4's do, take another shape with their scale."""
        if self.stored_dtype != "U8":
            return self.shape
        with self.model._batch([{"name": self.name, "scale": "apply"}]) as batch:
            return tuple(batch.header[self.name]["shape"])

    def read(self, index: Any = ..., *, dtype: Any = None, scale: str | None = None) -> Any:
        """`self[index]`, after the server has applied `scale` and cast to `dtype`."""
        entry, local = split_index(index, self._applied_shape() if scale == "apply" else self.shape)
        if dtype is None and self.stored_dtype not in DTYPES:
            dtype = "F32"
        entry |= given(name=self.name, dtype=dtype_name(dtype), scale=scale)
        return self.model._read([entry | {"as": "part"}])["part"][local]

    def __getitem__(self, index: Any) -> Any:
        return self.read(index)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.read(), dtype)

    def __repr__(self) -> str:
        return f"<slabd.Tensor {self.name!r} {self.stored_dtype} {self.shape}>"


class Model(Mapping[str, Tensor]):
    """One version of a model, as a mapping of names to tensors. Once the server has another
    version, each read fails with status 409."""

    def __init__(self, transport: Transport, name: str, version: str | None) -> None:
        self._transport, self._path = transport, f"/v1/models/{segment(name)}"
        entry = transport.json(with_query(self._path, version=version))
        self.name = name
        self.version: str = entry["version"]
        self.metadata: dict[str, Any] = entry["metadata"]

    def _list(self, match: str | Sequence[str] | None = None) -> Iterator[Any]:
        return self._transport.items(f"{self._path}/tensors", match=match, version=self.version)

    @cached_property
    def _items(self) -> dict[str, Any]:
        return {item["name"]: item for item in self._list()}

    def __getitem__(self, name: str) -> Tensor:
        if name not in self._items:
            raise BadName(f"the model {self.name!r} has no tensor {name!r}", 404)
        return Tensor(self, self._items[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return f"<slabd.Model {self.name!r} at {self.version}>"

    def _batch(self, entries: list[Entry]) -> "closing[Batch]":
        path = with_query(f"{self._path}/batch", version=self.version)
        return closing(Batch(self._transport, path, entries))

    def _read(self, entries: list[Entry]) -> dict[str, Array]:
        with self._batch(entries) as batch:
            arrays = {name: np.empty(*form_of(entry)) for name, entry in batch.header.items()}
            batch.read_into({name: bytes_of(array) for name, array in arrays.items()}, self.name)
        return arrays

    def _cuts_by_name(self, cuts: Mapping[str, Entry]) -> dict[str, Entry]:
        """The first pattern that matches a tensor decides."""
        by_name: dict[str, Entry] = {}
        for pattern, cut in cuts.items():
            names = [item["name"] for item in self._list(pattern)]
            if not names:
                raise Error(f"no tensor of {self.name!r} matches {pattern!r}", 404)
            by_name = dict.fromkeys(names, cut) | by_name
        return by_name

    def load(
        self,
        match: str | Sequence[str] = "*",
        *,
        dtype: Any = None,
        framework: str = "numpy",
        part: tuple[int, int] | None = None,
        split: Split | None = None,
        scale: str | None = None,
    ) -> dict[str, Any]:
        """The tensors whose names match, with the floating-point ones cast to `dtype`.

        With `part=(rank, ranks)`, those that match a pattern of `split` are cut along its axis, and
        the rest come whole. `scale="apply"` multiplies quantised weights by their scales."""
        check_framework(framework)
        cuts, patterns = cuts_of(part, split), [match] if isinstance(match, str) else list(match)
        if cuts and patterns != ["*"]:
            by_name = self._cuts_by_name(cuts)
            names = [item["name"] for item in self._list(patterns) if item["name"] in by_name]
            cuts = {name: by_name[name] | {"optional": True} for name in names}
        # Each tensor goes to the first entry that matches it.
        entries = [{"match": pattern, **cut} for pattern, cut in cuts.items()]
        entries += [{"match": pattern} for pattern in patterns]
        shared = given(dtype=dtype_name(dtype), scale=scale, rest=len(entries) > 1 or None)
        arrays = self._read([shared | entry for entry in entries])
        if framework == "numpy":
            return arrays
        return {name: to_torch(array) for name, array in arrays.items()}

    def load_into(
        self,
        module: Any,
        *,
        part: tuple[int, int] | None = None,
        split: Split | None = None,
        scale: str | None = None,
        rename: Callable[[str], str] = str,
        strict: bool = True,
    ) -> list[str]:
        """Fills a torch module's parameters and buffers, cast to their dtypes.

        `rename` gives the model's name for each of the module's. One that the model lacks is an
        error unless it is tied to one that it has. With `strict=False` such names are returned."""
        import torch

        state = {name: t for name, t in module.state_dict().items() if torch.is_tensor(t)}
        sources = {name: rename(name) for name in state}
        targets, unfilled = match_state(state, [name for name in state if sources[name] in self])
        check_ownership(module, targets)
        missing = [sources[name] for name in unfilled]
        if strict and missing:
            raise Error(
                f"{self.name!r} lacks {len(missing)} of the module's tensors: {missing[:5]}"
            )
        unused = sorted(self.keys() - sources.values())
        if strict and unused and scale != "apply":
            warnings.warn(
                f"the module has no place for {len(unused)} tensors: {unused[:5]}", stacklevel=2
            )
        cuts = self._cuts_by_name(cuts_of(part, split))
        entries = {
            name: entry_for(self[sources[name]], target, scale)
            | cuts.get(sources[name], {})
            | {"as": name}
            for name, target in targets.items()
        }
        if entries:
            self._fill(targets, entries)
        return missing

    def _fill(self, targets: Mapping[str, Any], entries: Mapping[str, Entry]) -> None:
        """Checks every shape before it writes. What cannot be read in place goes through memory."""
        import torch

        with self._batch(list(entries.values())) as batch:
            check_shapes(targets, batch.header)
            staged = [
                name for name in targets if not is_in_reach(targets[name], batch.header[name])
            ]
            if not staged:
                flat = {
                    name: target.reshape(-1).view(torch.uint8) for name, target in targets.items()
                }
                return batch.read_into({name: flat[name].numpy().data for name in flat}, self.name)
        if direct := {name: targets[name] for name in targets.keys() - staged}:
            self._fill(direct, {name: entries[name] for name in direct})
        for names in groups_of(staged, targets):
            for name, array in self._read([entries[name] for name in names]).items():
                targets[name].copy_(to_torch(array))


def match_state(state: Mapping[str, Any], held: list[str]) -> tuple[dict[str, Any], list[str]]:
    """The tensors to fill, each memory once, and the names that nothing would fill."""
    from torch.nn.parameter import is_lazy

    def place(tensor: Any) -> Any:
        return tensor.device, tensor.data_ptr(), tensor.shape, tensor.stride()

    for name, tensor in state.items():
        if is_lazy(tensor):
            raise Error(f"{name!r} has no shape yet; call the lazy module on one input first")
        if tensor.is_meta:
            raise Error(f'{name!r} has no memory; call module.to_empty(device="cpu") first')
    names = {place(state[name]): name for name in held}
    missing = [name for name, tensor in state.items() if place(tensor) not in names]
    return {name: state[name] for name in names.values()}, missing


def check_ownership(module: Any, targets: Mapping[str, Any]) -> None:
    """A hook of `state_dict`, such as a sharding wrapper's, may give copies."""
    own = {t.untyped_storage().data_ptr() for t in (*module.parameters(), *module.buffers())}
    for name, target in targets.items():
        if target.numel() and target.untyped_storage().data_ptr() not in own:
            raise Error(
                f"the module's state_dict() gives a copy of {name!r}, which cannot be filled; "
                'use module.load_state_dict(model.load(framework="torch"))'
            )


def entry_for(tensor: Tensor, target: Any, scale: str | None) -> Entry:
    wanted = dtype_name(target.dtype)
    if wanted not in CASTS:
        return {"name": tensor.name}
    return given(name=tensor.name, dtype=wanted, scale=scale)


def check_shapes(targets: Mapping[str, Any], header: Mapping[str, Entry]) -> None:
    for name, target in targets.items():
        ours, theirs = list(target.shape), list(form_of(header[name])[0])
        if ours != theirs:
            raise Error(f"{name!r} has the shape {ours} in the module, but {theirs} on the server")


def is_in_reach(target: Any, entry: Entry) -> bool:
    """Whether a socket can write the reply's bytes to it as they come."""
    is_plain = target.device.type == "cpu" and target.is_contiguous() and target.numel() > 0
    return bool(is_plain) and dtype_name(target.dtype) == entry["dtype"]


def groups_of(names: list[str], targets: Mapping[str, Any]) -> Iterator[list[str]]:
    group: list[str] = []
    size = 0
    for name in names:
        group.append(name)
        size += targets[name].numel() * targets[name].element_size()
        if size >= STAGED_BYTES or name == names[-1]:
            yield group
            group, size = [], 0
