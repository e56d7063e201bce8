"""A fixed list of frames with random access: a selection, or a dataset."""

import io
import itertools
import json
import operator
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl

import numpy as np

from .arrays import Array, dtype_name, parse_safetensors
from .errors import BadIndex, Error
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


def pages(
    transport: Transport, path: str, query: Mapping[str, Any]
) -> Iterator[tuple[bytearray, str | None]]:
    """Each page of arrays, and the cursor after it. The first page is short, so it has one."""
    cursor, limit = None, 1
    while cursor or limit == 1:
        url = with_query(path, **query, format="safetensors", cursor=cursor, limit=limit)
        content, reply = transport.fetch(url)
        link = reply.headers.get("Link", "").partition(">")[0]
        cursor, limit = dict(parse_qsl(link.partition("?")[2])).get("cursor"), PAGE
        yield content, cursor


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
        size = len(self)
        listed = indexes.tolist() if hasattr(indexes, "tolist") else indexes
        body = self._name([place_of(index, size) for index in listed]) | form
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
        spans = [slice(start, end) for start, end in itertools.pairwise(ptr)]
        per_atom = PER_ATOM.union(json.loads(metadata.get("atom_columns", "[]")))
        frames = [Frame() for _ in spans]
        for frame, span in zip(frames, spans, strict=True):
            frame.natoms, frame.per_atom = span.stop - span.start, per_atom
        for name, values in batch.items():
            parts = map(values.__getitem__, spans) if name in per_atom else values
            for frame, part in zip(frames, parts, strict=True):
                frame[name] = part
        return frames

    def __getitem__(self, index: int) -> Frame:
        return self.__getitems__([index])[0]

    def __iter__(self) -> Iterator[Frame]:
        for start in range(0, len(self), ITERATED_AT_ONCE):
            yield from self.__getitems__(range(len(self))[start : start + ITERATED_AT_ONCE])

    def atoms(self, index: int) -> Any:
        """An `ase.Atoms` in eV and Å, with the metadata in `info` and the labels in `calc`."""
        import ase.io

        text = self._fetch([index], format="extxyz", normalize=True).decode(errors="replace")
        return ase.io.read(io.StringIO(text), format="extxyz")

    def reference_energies(self) -> dict[int, float]:
        """The energy in eV of one atom of each element, by atomic number, that fits the frames'
        energies best. If the compositions do not tell elements apart, the least such fit."""
        symbols = list(self.stats(keys=["natoms"])["elements"])
        factor: Any = np.empty((0, len(symbols) + 1))  # R of the QR of all rows so far
        for start in range(0, len(self), PAGE):
            indexes = range(len(self))[start : start + PAGE]
            batch = parse_batch(self._fetch(indexes, fields=[*symbols, "energy"]))
            rows = np.column_stack([batch[name] for name in (*symbols, "energy")])
            rows = rows[np.isfinite(batch["energy"])]
            factor = np.linalg.qr(np.vstack([factor, rows]), mode="r") if len(rows) else factor
        if not len(factor):
            raise Error("none of these frames has an energy")
        counts, energies = factor[:, :-1], factor[:, -1]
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
        self._cursor: str | None = None  # by which statistics leave out what came later
        before = self._list_versions()
        names, places = self._list_places()
        after = self._list_versions()
        self._trajectory, self._frame, self._natoms = places
        self._versions = [(name, after.get(name) or before.get(name)) for name in names]
        # The later versions are of the frames that were listed unless one was replaced meanwhile,
        # in which case its earlier version is refused.
        changed = [name for name in names if before.get(name, after.get(name)) != after.get(name)]
        if changed:
            probes = [{"trajectory": name, "frame": 0, "version": before[name]} for name in changed]
            transport.fetch("/v1/frames/batch", {"frames": probes, "fields": "frame"})

    def _list_versions(self) -> dict[str, str]:
        return {item["name"]: item["version"] for item in self._transport.items("/v1/trajectories")}

    def _list_places(self) -> tuple[list[str], list[Array]]:
        """The trajectories' names, and each frame's trajectory, index and number of atoms."""
        query = self._query | {"fields": "trajectory,frame,natoms"}
        numbers: dict[str, int] = {}
        parts, count = [], 0
        for content, cursor in pages(self._transport, "/v1/frames", query):
            self._cursor = self._cursor or cursor
            page, metadata = parse_safetensors(content)
            names = json.loads(metadata.get("trajectories", "[]"))
            ours = np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int32)
            parts.append((ours[page["trajectory"]], page["frame"], page["natoms"]))
            count += len(page["frame"])
            if self._limit is not None and count >= self._limit:
                break
        columns = zip(*parts, strict=True)
        return list(numbers), [np.concatenate(column)[: self._limit] for column in columns]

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
        trajectories = [self._versions[number] for number in self._trajectory[indexes].tolist()]
        places = zip(trajectories, self._frame[indexes].tolist(), strict=True)
        return {
            "frames": [
                {"trajectory": name, "version": version, "frame": frame}
                for (name, version), frame in places
            ]
        }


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
