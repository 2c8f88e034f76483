"""Best-fit allocation of offsets. The free space alone decides each answer, so all PEs give the same ones."""

from __future__ import annotations

from bisect import bisect_left, insort

import cython
from cython.cimports.pyshmem.core.records import Size

from pyshmem.core import translate

GRANULE = cython.declare(Size, translate.GRANULE)


@cython.cfunc
def rounded(nbytes: Size) -> Size:
    """An empty block takes room too, so that it has an address of its own."""
    return (max(nbytes, 1) + GRANULE - 1) // GRANULE * GRANULE


@cython.final
@cython.cclass
class Allocator:
    free = cython.declare(Size, visibility="readonly")
    sizes: list[int]
    """The distinct sizes of the gaps, in order."""
    starts: dict[int, list[int]]
    """By size, in order. The last is used first, as that moves none of the others."""
    end_of: dict[int, int]
    start_of: dict[int, int]

    def __init__(self, start: Size, size: Size) -> None:
        self.sizes, self.starts, self.end_of, self.start_of = [], {}, {}, {}
        self.add(start, start + size // GRANULE * GRANULE)

    @property
    def largest(self) -> int:
        return self.sizes[-1] if self.sizes else 0

    @cython.cfunc
    def add(self, start: Size, end: Size) -> cython.void:
        if start < end:
            if end - start in self.starts:
                insort(self.starts[end - start], start)
            else:
                self.starts[end - start] = [start]
                insort(self.sizes, end - start)
            self.end_of[start], self.start_of[end] = end, start
            self.free += end - start

    @cython.cfunc
    def remove(self, start: Size) -> Size:
        end: Size = self.end_of.pop(start)
        del self.start_of[end]
        alike: list = self.starts[end - start]
        if len(alike) > 1:
            del alike[bisect_left(alike, start)]
        else:
            del self.starts[end - start], self.sizes[bisect_left(self.sizes, end - start)]
        self.free -= end - start
        return end

    @cython.cfunc
    def carve(self, start: Size, offset: Size, nbytes: Size) -> cython.void:
        """Take a block out of the gap that begins at ``start``."""
        end: Size = self.remove(start)
        self.add(start, offset)
        self.add(offset + rounded(nbytes), end)

    def take(self, nbytes: Size, align: Size) -> int | None:
        """The offset of a new block, or None if there is no room."""
        if nbytes > self.free:
            return None
        # Rather than try many misaligned gaps, take one that is sure to do; search only if there is none.
        for least in (rounded(nbytes) + max(align - GRANULE, 0), rounded(nbytes)):
            for position in range(bisect_left(self.sizes, least), len(self.sizes)):
                size: Size = self.sizes[position]
                for start in reversed(self.starts[size]):
                    offset: Size = (start + align - 1) // align * align
                    if offset + rounded(nbytes) <= start + size:
                        self.carve(start, offset, nbytes)
                        return offset
        return None

    def give(self, offset: Size, nbytes: Size) -> int:
        """Gives the start of the gap that the block becomes part of."""
        start: Size = self.start_of.get(offset, offset)
        end: Size = offset + rounded(nbytes)
        if start < offset:
            self.remove(start)
        self.add(start, self.remove(end) if end in self.end_of else end)
        return start

    def resize(self, offset: Size, old: Size, new: Size, align: Size) -> int | None:
        """The block's new offset, which is the old one if that can be; it may overlap the old block."""
        start: Size = self.give(offset, old)
        if new <= self.end_of[start] - offset:
            self.carve(start, offset, new)
            return offset
        moved = self.take(new, align)
        if moved is None:
            self.carve(start, offset, old)
        return moved
