"""Which allocation an offset belongs to, and whether its contents are compared."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from operator import attrgetter

from pyshmem.check.events import Allocation, Exposure, Free
from pyshmem.check.unannounced import FLAG_BYTES, Ledger

_offset = attrgetter("offset")


class Heaps:
    def __init__(self, n_pes: int) -> None:
        self._live: list[list[Allocation]] = [[] for _ in range(n_pes)]
        self._ledgers: dict[tuple[int, int], Ledger] = {}

    def allocate(self, allocation: Allocation) -> None:
        if allocation.nbytes:
            self._live[allocation.pe].insert(self.free(allocation), allocation)
        if allocation.data:
            self._ledgers[allocation.pe, allocation.offset] = Ledger(allocation)

    def free(self, event: Free | Allocation) -> int:
        """Drop the allocations that start in these bytes, and return the index of the gap."""
        live = self._live[event.pe]
        first, last = (bisect_left(live, end, key=_offset) for end in (event.offset, event.offset + event.nbytes))
        for allocation in live[first:last]:
            self._ledgers.pop((event.pe, allocation.offset), None)
        del live[first:last]
        return first

    def expose(self, event: Exposure) -> None:
        if allocation := self.find(event.owner, event.offset):
            self._ledgers.pop((event.owner, allocation.offset), None)

    def find(self, pe: int, offset: int) -> Allocation | None:
        live = self._live[pe]
        index = bisect_right(live, offset, key=_offset) - 1
        return live[index] if index >= 0 and offset < live[index].offset + live[index].nbytes else None

    def ledger(self, pe: int, offset: int) -> Ledger | None:
        allocation = self.find(pe, offset)
        return self._ledgers.get((pe, allocation.offset)) if allocation else None

    def followed(self, pe: int, offset: int) -> bool:
        """Whether a store there is noticed before its PE can tell another of it."""
        ledger = self.ledger(pe, offset)
        return ledger is not None and ledger.allocation.nbytes <= FLAG_BYTES

    def clear_ledgers(self) -> None:
        self._ledgers = {key: Ledger(ledger.allocation) for key, ledger in self._ledgers.items()}
