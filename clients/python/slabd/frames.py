"""A fixed list of frames with random access: a selection, or a dataset."""

import json
import operator
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl

import numpy as np

from .arrays import Array, dtype_name, parse_safetensors
from .errors import BadIndex, Error
from .extxyz import atoms_of
from .transport import Transport, segment, with_query

Arrays = dict[str, Any]

PAGE = 100_000  # the most that the server sends at once
ITERATED_AT_ONCE = 256
PER_ATOM = frozenset({"positions", "forces", "velocities", "numbers", "fixed", "atom_ids"})


ELEMENTS = """
X H He Li Be B C N O F Ne Na Mg Al Si P S Cl Ar K Ca Sc Ti V Cr Mn Fe Co Ni Cu Zn Ga Ge As Se Br
Kr Rb Sr Y Zr Nb Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe Cs Ba La Ce Pr Nd Pm Sm Eu Gd Tb Dy Ho Er
Tm Yb Lu Hf Ta W Re Os Ir Pt Au Hg Tl Pb Bi Po At Rn Fr Ra Ac Th Pa U Np Pu Am Cm Bk Cf Es Fm Md
No Lr Rf Db Sg Bh Hs Mt Ds Rg Cn Nh Fl Mc Lv Ts Og
""".split()  # noqa: SIM905


class Frame(dict[str, Any]):
    """One frame's arrays. It knows which have a row for each atom, for collate()."""

    __slots__ = ("natoms", "per_atom")
    natoms: int
    per_atom: frozenset[str]


def parse_batch(content: bytearray) -> Arrays:
    return with_texts(*parse_safetensors(content))


def with_texts(arrays: Mapping[str, Array], metadata: Mapping[str, str]) -> Arrays:
    """A field of texts comes as numbers that hold only within one reply, so it is looked up."""
    batch: Arrays = dict(arrays)
    for name, array in arrays.items():
        listed = metadata.get("trajectories" if name == "trajectory" else name)
        if listed is not None and array.dtype == np.int32:
            texts = [*json.loads(listed), None]
            batch[name] = [texts[number] for number in array.tolist()]
    return batch


def place_of(index: Any, size: int) -> int:
    """The items of a mask would pass for the frames 0 and 1."""
    if isinstance(index, bool | np.bool_) or not hasattr(index, "__index__"):
        raise BadIndex(f"a frame's index is an integer, not {index!r}")
    place = operator.index(index)
    if not -size <= place < size:
        raise BadIndex(f"there is no frame {place} among {size}")
    return place % size


def places_of(indexes: Iterable[Any], size: int) -> list[int]:
    listed = indexes.tolist() if hasattr(indexes, "tolist") else indexes
    return [n if type(n) is int and 0 <= n < size else place_of(n, size) for n in listed]


def pages(
    transport: Transport, path: str, query: Mapping[str, Any], most: int | None = None
) -> Iterator[tuple[bytearray, str | None]]:
    """Each page of arrays, and the cursor after it, until they hold `most` frames. The first page
    has one frame, so that it has a cursor."""
    cursor, limit, asked = None, 1, 0
    while limit > 0 and (cursor or not asked):
        url = with_query(path, **query, format="safetensors", cursor=cursor, limit=limit)
        content, reply = transport.fetch(url)
        link = reply.headers.get("Link", "").partition(">")[0]
        cursor = dict(parse_qsl(link.partition("?")[2])).get("cursor")
        asked += limit
        limit = PAGE if most is None else min(PAGE, most - asked)
        yield content, cursor


def count_elements(formulas: Sequence[str], columns: dict[str, int]) -> Array:
    """A row for each formula. An element that `columns` lacks is given the next one."""
    cells = [
        (row, columns.setdefault(symbol, len(columns)), int(count or 1))
        for row, formula in enumerate(formulas)
        for symbol, count in re.findall(r"([A-Z][a-z]*)(\d*)", formula)
    ]
    rows, places, counts = np.array(cells, np.int64).reshape(-1, 3).T
    table = np.zeros((len(formulas), len(columns)))
    table[rows, places] = counts
    return table


class Frames(ABC):
    """A map-style dataset, for torch's DataLoader or for use alone. It can be pickled.

    A frame is a dict of NumPy arrays. A label that only some frames of a batch have is NaN in the
    others; name it in `fields` to have it always."""

    def __init__(self, transport: Transport, fields: Sequence[str] | None, dtype: Any) -> None:
        self._transport = transport
        self._fields = fields if fields is None or isinstance(fields, str) else list(fields)
        self._dtype = dtype_name(dtype)

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def natoms(self) -> Array:
        """The number of atoms of each frame."""

    @abstractmethod
    def stats(self, keys: Sequence[str] | None = None, by: str | None = None) -> Any:
        """The elements and the spread of each key, as the server's `frames/stats` gives them."""

    @abstractmethod
    def _name(self, indexes: list[int]) -> dict[str, Any]:
        """The part of a batch's body that says which frames."""

    def _fetch(self, indexes: Iterable[int], **form: Any) -> bytearray:
        body = self._name(places_of(indexes, len(self))) | form
        return self._transport.fetch("/v1/frames/batch", body)[0]

    def batch(self, indexes: Iterable[int]) -> Arrays:
        """The frames as one dict, in one request. Frame b has the atoms `ptr[b]:ptr[b + 1]`."""
        return parse_batch(self._fetch(indexes, fields=self._fields, dtype=self._dtype))

    def __getitems__(self, indexes: Iterable[int]) -> list[Frame]:
        """A dict for each frame, in one request. DataLoader calls this for each batch."""
        content = self._fetch(indexes, fields=self._fields, dtype=self._dtype)
        arrays, metadata = parse_safetensors(content)
        batch = with_texts(arrays, metadata)
        ptr = batch.pop("ptr").tolist()
        spans = list(map(slice, ptr, ptr[1:]))
        per_atom = PER_ATOM.union(json.loads(metadata.get("atom_columns", "[]")))
        blank = dict.fromkeys(batch)  # a copy of it never has to grow
        frames = [Frame(blank) for _ in spans]
        for frame, span in zip(frames, spans, strict=True):
            frame.natoms, frame.per_atom = span.stop - span.start, per_atom
        for name, values in batch.items():
            if name in per_atom:
                for frame, span in zip(frames, spans, strict=True):
                    frame[name] = values[span]
            else:
                for frame, value in zip(frames, values, strict=True):
                    frame[name] = value
        return frames

    def __getitem__(self, index: int) -> Frame:
        return self.__getitems__([index])[0]

    def __iter__(self) -> Iterator[Frame]:
        for start in range(0, len(self), ITERATED_AT_ONCE):
            yield from self.__getitems__(range(len(self))[start : start + ITERATED_AT_ONCE])

    def atoms(self, index: int) -> Any:
        """An `ase.Atoms` in eV and Å, with the metadata in `info` and the labels in `calc`."""
        text = self._fetch([index], format="extxyz", normalize=True)
        return atoms_of(text.decode(errors="replace"))

    def reference_energies(self) -> dict[int, float]:
        """The energy in eV of one atom of each element, by atomic number, that fits the frames'
        energies best. If the compositions do not tell elements apart, the least such fit."""
        columns = {"energy": 0}  # and then one for each element
        factor: Any = np.empty((0, 1))  # R of the QR of all rows so far
        for start in range(0, len(self), PAGE):
            content = self._fetch(range(len(self))[start : start + PAGE], fields="formula,energy")
            batch, metadata = parse_safetensors(content)
            rows = count_elements(json.loads(metadata["formula"]), columns)[batch["formula"]]
            rows[:, 0] = batch["energy"]
            factor = np.pad(factor, [(0, 0), (0, len(columns) - factor.shape[1])])
            rows = rows[np.isfinite(batch["energy"])]
            factor = np.linalg.qr(np.vstack([factor, rows]), mode="r") if len(rows) else factor
        if not len(factor):
            raise Error("none of these frames has an energy")
        symbols, counts, energies = list(columns)[1:], factor[:, 1:], factor[:, 0]
        fit = np.linalg.lstsq(counts, energies, rcond=1e-12)[0]
        found = {ELEMENTS.index(symbols[n]): float(fit[n]) for n in np.flatnonzero(counts.any(0))}
        return dict(sorted(found.items()))


class Dataset(Frames):
    """A dataset that is frozen on the server, held to its digest."""

    def __init__(
        self,
        transport: Transport,
        entry: Mapping[str, Any],
        fields: Sequence[str] | None,
        dtype: Any,
    ) -> None:
        super().__init__(transport, fields, dtype)
        self.name: str = entry["name"]
        self.digest: str = entry["digest"]
        self._size: int = entry["frames"]
        self._path = f"/v1/datasets/{segment(self.name)}/frames"

    def __len__(self) -> int:
        return self._size

    @cached_property
    def natoms(self) -> Array:
        found = pages(self._transport, self._path, {"fields": "natoms", "version": self.digest})
        return np.concatenate([parse_batch(content)["natoms"] for content, _ in found])

    def stats(self, keys: Sequence[str] | None = None, by: str | None = None) -> Any:
        url = with_query(f"{self._path}/stats", keys=keys, by=by, version=self.digest)
        return self._transport.json(url)

    def _name(self, indexes: list[int]) -> dict[str, Any]:
        return {"dataset": self.name, "version": self.digest, "frames": indexes}


class Selection(Frames):
    """The frames that a query matched when this was made. It keeps the place of each, and the
    version of each trajectory. A version stays good while its trajectory only grows."""

    def __init__(
        self,
        transport: Transport,
        query: Mapping[str, Any],
        fields: Sequence[str] | None,
        dtype: Any,
    ) -> None:
        super().__init__(transport, fields, dtype)
        self._query = dict(query)
        self._limit = self._query.pop("limit", None)
        if self._limit is not None and not (hasattr(self._limit, "__index__") and self._limit >= 0):
            raise Error(f"limit is a number of frames, not {self._limit!r}")
        self._cursor: str | None = None  # by which statistics leave out what came later
        self._versions: dict[str, str] = {}
        self._trajectory, self._frame, self._natoms = self._list_places()
        self._names = np.array(list(self._versions), object)

    def _list_places(self) -> list[Array]:
        """Each frame's trajectory, index and number of atoms."""
        query = self._query | {"fields": "trajectory,frame,natoms"}
        numbers: dict[str, int] = {}
        parts = []
        for content, cursor in pages(self._transport, "/v1/frames", query, self._limit):
            self._cursor = self._cursor or cursor
            page, metadata = parse_safetensors(content)
            names = json.loads(metadata["trajectories"])
            self._versions.update(
                zip(names, json.loads(metadata["trajectory_versions"]), strict=True)
            )
            ours = np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int32)
            parts.append((ours[page["trajectory"]], page["frame"], page["natoms"]))
        return [np.concatenate(column)[: self._limit] for column in zip(*parts, strict=True)]

    def __len__(self) -> int:
        return len(self._frame)

    @property
    def natoms(self) -> Array:
        return self._natoms

    def stats(self, keys: Sequence[str] | None = None, by: str | None = None) -> Any:
        query = self._query | {"keys": keys, "by": by, "limit": self._limit, "cursor": self._cursor}
        found = self._transport.json(with_query("/v1/frames/stats", **query))
        if (found["frames"], found["atoms"]) != (len(self), self.natoms.sum()):
            raise Error("the store no longer gives these frames for this selection", 409)
        return found

    def _name(self, indexes: list[int]) -> dict[str, Any]:
        rows = np.array(indexes, np.intp)
        names = self._names[self._trajectory[rows]].tolist()
        places: list[Any] = list(zip(names, self._frame[rows].tolist(), strict=True))
        # A batch is read from one snapshot, so one frame of a trajectory can vouch for the rest.
        for name, at in dict(zip(names, range(len(names)), strict=True)).items():
            places[at] += (self._versions[name],)
        return {"frames": places}


def collate(frames: Sequence[Frame]) -> Arrays:
    """A `collate_fn` for frames of any sizes. It gives what `Frames.batch` does, in torch."""
    import torch

    sizes = [frame.natoms for frame in frames]
    batch: Arrays = {"ptr": torch.from_numpy(np.cumsum([0, *sizes]))}
    for name in frames[0]:
        values = [frame[name] for frame in frames]
        if not isinstance(values[0], np.ndarray | np.generic):
            batch[name] = values
        else:
            join = np.concatenate if name in frames[0].per_atom else np.stack
            batch[name] = torch.from_numpy(join(values))
    return batch
