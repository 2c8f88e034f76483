"""Turn heap offsets back into the program's arrays and slices."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pyshmem.events.allocations import Allocations

MOST_RUNS_LISTED = 1 << 16

Repeats = tuple[tuple[int, int], ...]
"""How a strided access repeats its run of bytes: a (count, stride in bytes) for each axis."""


class Array(NamedTuple):
    """Allocations that one line makes again and again at one offset count as one."""

    offset: int
    name: str
    dtype: str
    itemsize: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    at: str

    @property
    def nbytes(self) -> int:
        return self.itemsize * math.prod(self.shape)

    def element_at(self, offset: int) -> list[int]:
        """The element that holds the byte at a heap offset."""
        axes = zip(self.shape, self.strides, strict=True)
        return [(offset - self.offset) // max(stride, 1) % count for count, stride in axes]


@lru_cache(maxsize=4096)
def elements(array: Array, start: int, stop: int, nbytes: int, repeats: Repeats = ()) -> str:
    """Such as ``grid[0, 1:9:2]``, for ``nbytes`` bytes that lie from ``start`` to ``stop``."""
    if nbytes == array.nbytes:
        return array.name
    first, last, count = array.element_at(start), array.element_at(stop - 1), nbytes // array.itemsize
    steps = _steps(array, start, repeats)
    axes = [range(low, high + 1, step) for low, high, step in zip(first, last, steps, strict=False)]
    if steps and math.prod(map(len, axes)) == count:
        return f"{array.name}[{', '.join(map(_slice_text, axes, array.shape))}]"
    gaps = ", with gaps," if stop - start > nbytes else ","
    return f"{count} elements of {array.name}{gaps} from {first} to {last}"


def _steps(array: Array, start: int, repeats: Repeats) -> list[int]:
    """The step along each axis of the array, or nothing if the runs form no grid in it (a diagonal, say)."""
    if math.prod(max(count, 1) for count, _ in repeats) > MOST_RUNS_LISTED:
        # Too many to list. Most likely each stride moves along one axis; the caller checks the count of elements.
        return [
            next((gap // size for _, gap in repeats if size <= gap < size * n and gap % size == 0), 1)
            for n, size in zip(array.shape, array.strides, strict=True)
        ]
    runs = np.array([start - array.offset])
    for count, stride in repeats:
        runs = np.add.outer(runs, np.arange(count) * stride).ravel()
    indices = [np.unique(runs // max(size, 1) % n) for n, size in zip(array.shape, array.strides, strict=True)]
    gaps = [set(np.diff(along).tolist()) or {1} for along in indices]
    return [gap.pop() for gap in gaps] if all(len(gap) == 1 for gap in gaps) else []


def _slice_text(axis: range, length: int) -> str:
    if len(axis) == 1:
        return str(axis.start)
    if len(axis) == length:
        return ":"
    return f"{axis.start}:{axis.stop}{f':{axis.step}' if axis.step > 1 else ''}"


class LiveArrays(Allocations[Array]):
    def describe(self, start: int, stop: int, nbytes: int, repeats: Repeats = ()) -> tuple[str, Array | None]:
        array = self.find(start)
        return elements(array, start, stop, nbytes, repeats) if array else f"heap offset {start}", array
