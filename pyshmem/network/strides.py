"""Cut a strided view into boxes, each of which one MPI datatype describes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple


class Box(NamedTuple):
    offset: int
    """Of its first item, in bytes from the view's."""
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def datatype(self, MPI: Any, itemsize: int) -> Any:
        """The caller frees it."""
        layout = MPI.BYTE.Create_contiguous(itemsize)
        for length, stride in zip(reversed(self.shape), reversed(self.strides), strict=True):
            inner = layout
            if stride == -1:
                # Open MPI takes that stride to mean "side by side", and would not reverse the bytes.
                layout = inner.Create_hindexed_block(1, list(range(0, -length, -1)))
            else:
                layout = inner.Create_hvector(length, 1, stride)
            inner.Free()
        return layout.Commit()


def boxes(view: Box, count: int, most: int) -> Iterator[Box]:
    """Boxes of at most ``most`` items that hold, in order, the first ``count`` items of ``view``."""
    row = math.prod(view.shape[1:])
    whole = count // row if row <= most else 0
    step = max(most // row, 1)
    for first in range(0, whole, step):
        yield Box(view.offset + first * view.strides[0], (min(step, whole - first), *view.shape[1:]), view.strides)
    for index in range(whole, -(-count // row)):
        inner = Box(view.offset + index * view.strides[0], view.shape[1:], view.strides[1:])
        yield from boxes(inner, min(count - index * row, row), most)
