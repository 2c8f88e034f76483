"""Which allocation an offset belongs to."""

from __future__ import annotations

from bisect import bisect_right, insort
from operator import attrgetter

from pyshmem.check.events import Allocation, Free

_offset = attrgetter("offset")


class Heaps:
    def __init__(self, n_pes: int) -> None:
        self._live: list[list[Allocation]] = [[] for _ in range(n_pes)]

    def allocate(self, allocation: Allocation) -> None:
        if allocation.nbytes:
            self.free(allocation)
            insort(self._live[allocation.pe], allocation, key=_offset)

    def free(self, event: Free | Allocation) -> None:
        if (allocation := self.find(event.pe, event.offset)) is not None:
            self._live[event.pe].remove(allocation)

    def find(self, pe: int, offset: int) -> Allocation | None:
        live = self._live[pe]
        index = bisect_right(live, offset, key=_offset) - 1
        return live[index] if index >= 0 and offset < live[index].offset + live[index].nbytes else None
