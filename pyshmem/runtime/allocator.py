"""Best-fit allocation of offsets. The free space alone decides each answer, so all PEs give the same ones."""

from bisect import bisect_left, insort
from itertools import chain, islice

from pyshmem.core.translate import GRANULE

FIRST_TRIES = 8


def rounded(nbytes: int) -> int:
    """An empty block takes room too, so that it has an address of its own."""
    return -(-max(nbytes, 1) // GRANULE) * GRANULE


class Allocator:
    def __init__(self, start: int, size: int) -> None:
        self.free = 0
        self._by_size: list[tuple[int, int]] = []
        self._end_of: dict[int, int] = {}
        self._start_of: dict[int, int] = {}
        self._add(start, start + size // GRANULE * GRANULE)

    @property
    def largest(self) -> int:
        return self._by_size[-1][0] if self._by_size else 0

    def _add(self, start: int, end: int) -> None:
        if start < end:
            insort(self._by_size, (end - start, start))
            self._end_of[start], self._start_of[end] = end, start
            self.free += end - start

    def _remove(self, start: int) -> int:
        end = self._end_of.pop(start)
        del self._start_of[end], self._by_size[bisect_left(self._by_size, (end - start, start))]
        self.free -= end - start
        return end

    def take(self, nbytes: int, align: int) -> int | None:
        """The offset of a new block, or None if there is no room."""
        nbytes = rounded(nbytes)
        gaps = self._by_size
        candidates = range(bisect_left(gaps, (nbytes, 0)), len(gaps))
        # Past a few misaligned gaps, skip to one that is sure to do, so that many small gaps cost nothing.
        sure = range(bisect_left(gaps, (nbytes + align - GRANULE, 0)), len(gaps)) if align > GRANULE else ()
        for position in chain(islice(candidates, FIRST_TRIES), sure, candidates):
            size, start = gaps[position]
            offset = -(-start // align) * align
            if offset + nbytes <= start + size:
                end = self._remove(start)
                self._add(start, offset)
                self._add(offset + nbytes, end)
                return offset
        return None

    def take_at(self, offset: int, nbytes: int) -> None:
        """Take back a block that has just been given up. Only a failed resize needs it, so it may search."""
        start = next(start for start, end in self._end_of.items() if start <= offset < end)
        end = self._remove(start)
        self._add(start, offset)
        self._add(offset + rounded(nbytes), end)

    def give(self, offset: int, nbytes: int) -> None:
        start, end = offset, offset + rounded(nbytes)
        if start in self._start_of:
            start = self._start_of[start]
            self._remove(start)
        self._add(start, self._remove(end) if end in self._end_of else end)

    def resize(self, offset: int, old: int, new: int, align: int) -> int | None:
        """The block's new offset, which is the old one if that can be; it may overlap the old block."""
        old_end, new_end = offset + rounded(old), offset + rounded(new)
        if new_end <= self._end_of.get(old_end, old_end):
            self._add(new_end, self._remove(old_end) if old_end in self._end_of else old_end)
            return offset
        self.give(offset, old)
        moved = self.take(new, align)
        if moved is None:
            self.take_at(offset, old)
        return moved
