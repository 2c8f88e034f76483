"""The accesses to one PE's heap that a later one may still race with."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from pyshmem.check.accesses import Access, Clock, known
from pyshmem.check.footprints import Footprint, overlap, shared_runs

LEVEL_BITS = 4
MOST_ANSWERS = 1024


@dataclass(slots=True, eq=False)
class Series:
    """Accesses that differ only in time: one PE's, from one line, to the same bytes."""

    accesses: list[Access]
    atomicity: Hashable
    """For atomics, the word and its type."""
    cleared: dict[Hashable, int] = field(default_factory=dict)
    """For a PE and a channel, the stamp up to which the accesses are known to come before all that it does there."""

    def append(self, access: Access) -> None:
        # What is ordered before this access is ordered before whatever follows it.
        while self.accesses and self.accesses[-1].precedes(access, access.clock):
            self.accesses.pop()
        self.accesses.append(access)

    def unordered(self, later: Access) -> Access | None:
        """The newest of these that ``later`` races with, given that they overlap."""
        accesses = self.accesses
        if len(accesses) == 1 and known(accesses[0].done, later.clock):
            return None
        viewer = later.event.pe, later.channel
        # A collective's target is open earlier than its PE's own clock says, so it shares no verdicts.
        remember = len(accesses) > 1 and later.clock[later.event.pe] >= later.event.stamp
        cleared = self.cleared.get(viewer, 0) if remember else 0
        for earlier in reversed(accesses):
            if earlier.event.stamp <= cleared:
                break
            if not earlier.precedes(later, later.clock) and not _excused(earlier, later):
                return earlier
            remember = remember and not earlier.landed
        if remember:
            self.cleared[viewer] = accesses[-1].event.stamp
        return None


def _excused(earlier: Access, later: Access) -> bool:
    # An unannounced store is logged when it is noticed, which may be after accesses that followed it.
    if earlier.event is later.event or known(later.done, earlier.clock):
        return True
    if not earlier.landed:
        return False
    arrived = {word for word, marks in earlier.landed.items() if known(marks, later.clock)}
    starts, stops = shared_runs(earlier.footprint, later.footprint)
    if int((stops - starts).max(initial=0)) > sum(word.run for word in arrived):
        return False
    shared = {byte for start, stop in zip(starts, stops, strict=True) for byte in np.arange(start, stop).tolist()}
    return shared <= {byte for word in arrived for byte in range(word.start, word.stop)}


Shelf = dict[Hashable, Series]
"""The series that share a footprint."""


class Index:
    """Series by address. Footprints of like extent share a sorted list, so a search reads few that it misses."""

    def __init__(self) -> None:
        self.shelves: dict[Footprint, Shelf] = {}
        self._levels: dict[int, list[Footprint]] = {}
        self._answers: dict[Footprint, list[Shelf]] = {}

    def shelf(self, footprint: Footprint) -> Shelf:
        shelf = self.shelves.get(footprint)
        if shelf is None:
            shelf = self.shelves[footprint] = {}
            reach = 1 << -(-(footprint.stop - footprint.start).bit_length() // LEVEL_BITS) * LEVEL_BITS
            insort(self._levels.setdefault(reach, []), footprint)
            self._answers.clear()
        return shelf

    def overlapping(self, footprint: Footprint) -> list[Shelf]:
        found = self._answers.get(footprint)
        if found is None:
            if len(self._answers) > MOST_ANSWERS:
                self._answers.clear()
            found = self._answers[footprint] = []
            for reach, level in self._levels.items():
                first = bisect_left(level, (footprint.start - reach,))
                near = level[first : bisect_left(level, (footprint.stop,), first)]
                found += [self.shelves[other] for other in near if overlap(other, footprint)]
        return found

    def forget(self, floor: Clock) -> int:
        """Drop what is complete before ``floor``, and return how many accesses are left."""
        # A shelf that has just been emptied stays, since a loop will fill it again.
        if not all(self.shelves.values()):
            self.shelves = {footprint: shelf for footprint, shelf in self.shelves.items() if shelf}
            self._levels = {reach: [f for f in level if f in self.shelves] for reach, level in self._levels.items()}
            self._answers.clear()
        left = 0
        for shelf in self.shelves.values():
            for key, series in list(shelf.items()):
                series.accesses = [access for access in series.accesses if not known(access.done, floor)]
                series.cleared.clear()
                left += len(series.accesses)
                if not series.accesses:
                    del shelf[key]
        return left


class Conflicts:
    def __init__(self) -> None:
        self._reads, self._writes = Index(), Index()

    def check(self, access: Access) -> list[Access]:
        """Add an access, and return one earlier access from each series that it races with."""
        footprint, event = access.footprint, access.event
        atomicity = access.update and access.update[:3]
        shelves = self._writes.overlapping(footprint)
        if access.write:
            shelves = shelves + self._reads.overlapping(footprint)
        racing = []
        for shelf in shelves:
            for series in shelf.values():
                if (atomicity is None or atomicity != series.atomicity) and (earlier := series.unordered(access)):
                    racing.append(earlier)
        shelf = (self._writes if access.write else self._reads).shelf(footprint)
        key = event.pe, event.site, event.call, atomicity
        if own := shelf.get(key):
            own.append(access)
        else:
            shelf[key] = Series([access], atomicity)
        return racing

    def forget(self, floor: Clock) -> int:
        return self._reads.forget(floor) + self._writes.forget(floor)
