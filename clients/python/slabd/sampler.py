"""Batches of frames that are bounded by their atoms, shared evenly among ranks."""

import heapq
from collections.abc import Iterator

import numpy as np

from .arrays import Array
from .errors import Error
from .frames import Frames


class AtomBudgetSampler:
    """A `batch_sampler` whose batches have at most `max_atoms` atoms; a larger frame goes alone.

    Every rank gets the same number of batches, and each frame is in one. Frames repeat only if
    there are fewer of them than the ranks need batches. All ranks must be given the same frames."""

    def __init__(
        self,
        frames: Frames,
        max_atoms: int,
        rank: int = 0,
        world: int = 1,
        seed: int = 0,
        shuffle: bool = True,
    ) -> None:
        if max_atoms < 1 or not 0 <= rank < world:
            raise Error("max_atoms must be positive, and rank from 0 to world - 1")
        self._natoms, self._max_atoms = frames.natoms, max_atoms
        self._rank, self._world, self._seed, self._shuffle = rank, world, seed, shuffle
        self.set_epoch(0)

    def set_epoch(self, epoch: int) -> None:
        """Gives the order of that epoch. Call it on every rank before each."""
        order = np.arange(len(self._natoms))
        if self._shuffle:
            np.random.default_rng([self._seed, epoch]).shuffle(order)
        spans = even_out(pack(self._natoms[order], self._max_atoms), self._world)
        self._batches = [order[start:end] for start, end in spans[self._rank :: self._world]]

    def __len__(self) -> int:
        return len(self._batches)

    def __iter__(self) -> Iterator[list[int]]:
        return (batch.tolist() for batch in self._batches)


def pack(natoms: Array, max_atoms: int) -> list[tuple[int, int]]:
    """Cuts the frames, in their order, into runs that are as long as the budget allows."""
    before = np.concatenate([[0], np.cumsum(natoms)])
    spans, start = [], 0
    while start < len(natoms):
        end = max(start + 1, int(before.searchsorted(before[start] + max_atoms, "right")) - 1)
        spans.append((start, end))
        start = end
    return spans


def even_out(spans: list[tuple[int, int]], world: int) -> list[tuple[int, int]]:
    """Halves the longest runs until their number divides by `world`."""
    longest = [(start - end, start, end) for start, end in spans]
    heapq.heapify(longest)
    while len(longest) % world and longest[0][0] < -1:
        _, start, end = heapq.heappop(longest)
        middle = (start + end) // 2
        heapq.heappush(longest, (start - middle, start, middle))
        heapq.heappush(longest, (middle - end, middle, end))
    spans = sorted((start, end) for _, start, end in longest)
    return spans + [spans[n % len(spans)] for n in range(-len(spans) % world)]
