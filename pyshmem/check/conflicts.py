"""The accesses to one PE's heap that a later one may still race with."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

import numpy as np

from pyshmem.check.accesses import Access, Clock, known
from pyshmem.check.footprints import Footprint, overlap, shared_runs

LEVEL_BITS = 4


@dataclass(slots=True, eq=False)
class Series:
    """Accesses that differ only in time: one PE's, from one line, to the same bytes."""

    accesses: list[Access]
    cleared: dict[Hashable, int] = field(default_factory=dict)
    """For a PE and a channel, the stamp up to which the accesses are known to come before all that it does there."""

    def append(self, access: Access) -> None:
        # What is ordered before this access is ordered before whatever follows it.
        while self.accesses and self.accesses[-1].precedes(access, access.clock):
            self.accesses.pop()
        self.accesses.append(access)

    def unordered(self, later: Access) -> Access | None:
        """The newest of these that ``later`` races with, given that they overlap."""
        accesses, viewer = self.accesses, (later.event.pe, later.channel)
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


def _atomicity(access: Access) -> Hashable:
    return access.update and access.update[:3]


class Index:
    """Series by address. Footprints of like extent share a sorted list, so a search reads few that it misses."""

    def __init__(self) -> None:
        self.series: dict[Footprint, dict[Hashable, Series]] = {}
        self._levels: dict[int, list[Footprint]] = {}

    def add(self, access: Access) -> None:
        footprint, event = access.footprint, access.event
        here = self.series.get(footprint)
        if here is None:
            here = self.series[footprint] = {}
            self._enter(footprint)
        key = event.pe, event.site, event.call, _atomicity(access)
        if key in here:
            here[key].append(access)
        else:
            here[key] = Series([access])

    def _enter(self, footprint: Footprint) -> None:
        reach = 1 << -(-(footprint.stop - footprint.start).bit_length() // LEVEL_BITS) * LEVEL_BITS
        insort(self._levels.setdefault(reach, []), footprint)

    def overlapping(self, footprint: Footprint) -> list[Series]:
        found: list[Series] = []
        for reach, level in self._levels.items():
            first = bisect_left(level, (footprint.start - reach,))
            for other in level[first : bisect_left(level, (footprint.stop,), first)]:
                if overlap(other, footprint):
                    found += self.series[other].values()
        return found

    def accesses(self) -> Iterator[Access]:
        for here in self.series.values():
            for series in here.values():
                yield from series.accesses


class Conflicts:
    def __init__(self) -> None:
        self._reads, self._writes = Index(), Index()

    def check(self, access: Access) -> list[Access]:
        """Add an access, and return one earlier access from each series that it races with."""
        rivals = self._writes.overlapping(access.footprint)
        if access.write:
            rivals += self._reads.overlapping(access.footprint)
        atomicity = _atomicity(access)
        racing = []
        for series in rivals:
            exclusive = atomicity and atomicity == _atomicity(series.accesses[-1])
            if not exclusive and (earlier := series.unordered(access)):
                racing.append(earlier)
        (self._writes if access.write else self._reads).add(access)
        return racing

    def forget(self, floor: Clock) -> int:
        """Drop what is complete before ``floor``, and return how many accesses are left."""
        left = [a for index in (self._reads, self._writes) for a in index.accesses() if not known(a.done, floor)]
        self._reads, self._writes = Index(), Index()
        for access in left:
            (self._writes if access.write else self._reads).add(access)
        return len(left)
