"""Stores that NumPy does not announce, found as changes to small allocations that no logged write explains."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, repeat

import numpy as np
from numpy.typing import NDArray

from pyshmem.check.accesses import Access
from pyshmem.check.events import Allocation, Change, TeamCall, Touch
from pyshmem.check.footprints import Footprint, span

UNANNOUNCED = "unannounced store"
MOST_RECENT = 64


@dataclass(slots=True)
class Ledger:
    """The logged writes to one PE's copy of an allocation that may land after its last snapshot."""

    allocation: Allocation
    recent: list[Access] = field(default_factory=list)
    busy: set[Footprint] = field(default_factory=set)
    """Where writes were too many to keep. No change there is blamed on the owner."""
    exposed: bool = False
    """Whether a peer can store to it through ``ptr``, so that a change need not be its owner's doing."""

    def add(self, access: Access) -> None:
        # A member takes a new snapshot as it leaves a collective.
        if type(access.event) is not TeamCall:
            self.recent.append(access)
        if len(self.recent) > 2 * MOST_RECENT:
            self.busy.update(write.footprint for write in self.recent[:MOST_RECENT])
            del self.recent[:MOST_RECENT]

    def forget(self, since: int) -> None:
        """Drop the writes that were complete by that stamp."""
        # Only the issuer's word counts: what a waiter has generously been credited with may still be on its way.
        self.recent = [write for write in self.recent if write.done.get(write.event.pe, since + 1) > since]

    def stores(self, change: Change) -> Iterator[Touch]:
        """What the owner must have stored."""
        self.forget(change.since)
        if self.exposed:
            return
        after = np.frombuffer(change.after, np.uint8)
        unexplained = np.frombuffer(change.before, np.uint8) != after
        writes = ((write.footprint, write.data) for write in reversed(self.recent))
        for footprint, data in chain(writes, zip(self.busy, repeat(None))):
            self._explain(unexplained, after, footprint, data)
            if not unexplained.any():
                return
        size = self.allocation.itemsize
        items = np.zeros(len(after) // size + 2, bool)
        items[1:-1] = unexplained.reshape(-1, size).any(axis=1)
        edges = (np.flatnonzero(items[1:] != items[:-1]) * size).tolist()
        for start, stop in zip(edges[::2], edges[1::2], strict=True):
            head = change.pe, change.stamp, change.start, change.end, UNANNOUNCED, change.site
            yield Touch(*head, change.pe, True, span(change.offset + start, stop - start), change.after[start:stop])

    def _explain(self, unexplained: NDArray[np.bool_], after: NDArray[np.uint8], footprint: Footprint, data: bytes | None) -> None:
        offset = self.allocation.offset
        place = slice(footprint.start - offset, footprint.stop - offset)
        if data is not None:
            unexplained[place] &= after[place] != np.frombuffer(data, np.uint8)
        elif footprint.contiguous:
            unexplained[place] = False
        else:
            unexplained &= ~footprint.covers(offset + np.arange(len(after)))
