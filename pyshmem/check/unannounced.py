"""Stores that NumPy does not announce, found as changes to small allocations that no logged write explains."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

import numpy as np
from numpy.typing import NDArray

from pyshmem.check.accesses import Access
from pyshmem.check.events import UNANNOUNCED, Allocation, Change, TeamCall, Touch
from pyshmem.check.footprints import scattered, span

FLAG_BYTES = 1024
"""An allocation up to this size may hold flags, so it is compared before every put and atomic too."""
MOST_RECENT = 16
MOST_RUNS = 8
"""A change in more pieces than this becomes one store, whose values are not followed."""


def _unfinished(writes: dict[Hashable, Access], stamp: int) -> dict[Hashable, Access]:
    return {key: write for key, write in writes.items() if not 0 < write.completed <= stamp}


class Ledger:
    """The logged writes to one PE's copy of an allocation that may land after its last snapshot."""

    def __init__(self, allocation: Allocation) -> None:
        self.allocation = allocation
        self._recent: dict[Hashable, Access] = {}
        # Older writes leave only their bytes, and the one from each issuer that finishes last.
        self._busy = np.zeros(allocation.nbytes, bool)
        self._older: dict[Hashable, Access] = {}

    def add(self, access: Access) -> None:
        # A member takes a new snapshot as it leaves a collective. Only a view of freed memory runs past the end.
        if type(access.event) is TeamCall or access.footprint.stop > self.allocation.offset + self.allocation.nbytes:
            return
        key = _issuer(access), access.footprint, access.data
        self._recent.pop(key, None)
        self._recent[key] = access
        if len(self._recent) > MOST_RECENT:
            oldest = self._recent.pop(next(iter(self._recent)))
            oldest.footprint.fill(self._busy, self.allocation.offset, True)
            self._older[_issuer(oldest)] = oldest

    def stores(self, change: Change) -> Iterator[Touch]:
        """What the owner must have stored."""
        unexplained = self._unexplained(change)
        if unexplained is None:
            return
        # A store covers a whole number, though some of its bytes may stay as they were. A record's fields are apart.
        size = 1 if self.allocation.dtype[0] in "[{" else self.allocation.itemsize
        items = np.zeros(len(unexplained) // size + 2, bool)
        items[np.flatnonzero(unexplained) // size + 1] = True
        edges = (np.flatnonzero(items[1:] != items[:-1]) * size).tolist()
        head = change.pe, change.stamp, change.start, change.end, UNANNOUNCED, change.site, change.pe, True
        if len(edges) > 2 * MOST_RUNS and (runs := scattered(np.flatnonzero(items[1:]) * size + change.offset, size)):
            yield Touch(*head, runs)
            return
        for start, stop in zip(edges[::2], edges[1::2], strict=True):
            yield Touch(*head, span(change.offset + start, stop - start), change.after[start:stop])

    def _unexplained(self, change: Change) -> NDArray[np.bool_] | None:
        self._recent = _unfinished(self._recent, change.since)
        after = np.frombuffer(change.after, np.uint8)
        changed = np.frombuffer(change.before, np.uint8) != after
        if self._older:
            self._older = _unfinished(self._older, change.since)
            self._busy &= bool(self._older)
            changed &= ~self._busy
        for write in reversed(self._recent.values()):
            if write.data is None:
                write.footprint.fill(changed, change.offset, False)
            else:
                place = slice(write.footprint.start - change.offset, write.footprint.stop - change.offset)
                changed[place] &= after[place] != np.frombuffer(write.data, np.uint8)
            if not np.count_nonzero(changed):
                return None
        return changed if np.count_nonzero(changed) else None


def _issuer(write: Access) -> Hashable:
    """Writes that share this finish in the order in which they were issued."""
    event = write.event
    return event.pe, getattr(event, "ctx", None), getattr(event, "peer", None), event.call
