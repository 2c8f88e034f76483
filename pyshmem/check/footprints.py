"""Exactly which bytes of a heap an access covers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from math import gcd, prod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from pyshmem.core.regions import Region

Offsets = NDArray[np.int64]


class Footprint(NamedTuple):
    """Equally long runs of bytes, all inside ``start:stop``."""

    start: int
    stop: int
    run: int
    dims: tuple[tuple[int, int], ...] = ()
    """How the run repeats, as (count, stride) by rising stride."""
    listed: bytes = b""
    """Where no strides describe the runs: their sorted starts, as int64."""

    @property
    def contiguous(self) -> bool:
        return self.stop - self.start == self.run

    def run_starts(self) -> Offsets:
        """In rising order."""
        if self.listed:
            return np.frombuffer(self.listed, np.int64)
        return np.sort(item_offsets(self.start, [n for n, _ in self.dims], [step for _, step in self.dims]), axis=None)

    def fill(self, mask: NDArray[np.bool_], origin: int, value: bool) -> None:
        """Set the footprint's bytes in a mask whose first entry stands for the offset ``origin``."""
        if self.listed:
            mask[(self.run_starts() - origin)[:, None] + np.arange(self.run)] = value
        else:
            shape, strides = zip(*self.dims, (self.run, 1), strict=True)
            np.ndarray(shape, bool, mask, self.start - origin, strides)[...] = value


def span(start: int, nbytes: int) -> Footprint:
    return Footprint(start, start + nbytes, nbytes)


def item_offsets(offset: int, shape: Sequence[int], strides: Sequence[int]) -> Offsets:
    """An array of that shape, holding where each item lies."""
    offsets = np.array(offset, np.int64)
    for count, stride in zip(shape, strides, strict=True):
        offsets = offsets[..., None] + np.arange(count) * stride
    return offsets


def scattered(offsets: Offsets, itemsize: int) -> Footprint | None:
    """The items that start at ``offsets``, or None if there are none."""
    starts = np.sort(offsets, axis=None).astype(np.int64, copy=False)
    if not starts.size:
        return None
    return Footprint(int(starts[0]), int(starts[-1]) + itemsize, itemsize, (), starts.tobytes())


@lru_cache(maxsize=4096)
def strided(offset: int, itemsize: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> Footprint | None:
    """The bytes of a view, or None if it is empty."""
    if not itemsize or 0 in shape:
        return None
    moving = [(count, stride) for count, stride in zip(shape, strides, strict=True) if count > 1 and stride]
    start = offset + sum((count - 1) * stride for count, stride in moving if stride < 0)
    run = itemsize
    dims = []
    for stride, count in sorted((abs(stride), count) for count, stride in moving):
        if stride <= run:
            run += (count - 1) * stride
        else:
            dims.append((count, stride))
    return Footprint(start, start + run + sum((count - 1) * stride for count, stride in dims), run, tuple(dims))


def leading(
    offset: int, itemsize: int, shape: tuple[int, ...], strides: tuple[int, ...], count: int
) -> Footprint | None:
    """The bytes of a view's first ``count`` items in C order."""
    if count == prod(shape):
        return strided(offset, itemsize, shape, strides)
    if not count:
        return None
    rows, rest = divmod(count, prod(shape[1:]))
    if rest:
        return scattered(item_offsets(offset, (rows + 1, *shape[1:]), strides).ravel()[:count], itemsize)
    return strided(offset, itemsize, (rows, *shape[1:]), strides)


def footprint_at(offset: int, region: Region) -> Footprint | None:
    return leading(offset, region.itemsize, region.shape, region.strides, region.count)


def shared_runs(a: Footprint, b: Footprint) -> tuple[Offsets, Offsets]:
    """The starts and the stops of the stretches that lie in both."""
    if a.run > b.run:
        a, b = b, a
    short, long = a.run_starts(), b.run_starts()
    # A short run can meet only the last long run that starts before it, and those that start inside it.
    starts, stops = [], []
    for inside in (short, short + a.run - 1):
        nearest = long[np.maximum(np.searchsorted(long, inside, "right") - 1, 0)]
        starts.append(np.maximum(short, nearest))
        stops.append(np.minimum(short + a.run, nearest + b.run))
    start, stop = np.concatenate(starts), np.concatenate(stops)
    return start[start < stop], stop[start < stop]


def overlap(a: Footprint, b: Footprint) -> bool:
    if a.start >= b.stop or b.start >= a.stop:
        return False
    if a.listed or b.listed:
        return bool(shared_runs(a, b)[0].size)
    return not (a.dims or b.dims) or _strided_overlap(a, b)


@lru_cache(maxsize=4096)
def _strided_overlap(a: Footprint, b: Footprint) -> bool:
    # Both repeat with this period, which tells columns and interleaved views apart without listing their runs.
    period = gcd(*(stride for _, stride in a.dims + b.dims))
    if a.run <= (b.start - a.start) % period <= period - b.run:
        return False
    return bool(shared_runs(a, b)[0].size)
