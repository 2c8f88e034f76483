"""Finds the races in event logs. It needs no MPI, and keeps only what a later event could still race with."""

from __future__ import annotations

from collections.abc import Iterable
from operator import attrgetter

from pyshmem.check import events, reports
from pyshmem.check.accesses import Access, Clock
from pyshmem.check.conflicts import Conflicts
from pyshmem.check.events import Event, Race, Site
from pyshmem.check.heaps import Heaps
from pyshmem.check.ordering import Ordering, Return
from pyshmem.check.words import observed_words

FORGET_AFTER = 256
"""The fewest steps between two sweeps of what is settled."""


class Analysis:
    def __init__(self, n_pes: int) -> None:
        self.n_pes = n_pes
        self._heaps = Heaps(n_pes)
        self.restart()

    def restart(self) -> None:
        """Forget all but the allocations, as if everything so far were complete and known everywhere."""
        self.races: dict[frozenset[Site], Race] = {}
        """One for each pair of source lines."""
        self._preferences: dict[frozenset[Site], tuple[int, ...]] = {}
        self._generous = Ordering(self.n_pes, self._heaps)
        self._exact = Ordering(self.n_pes, self._heaps, self._generous)
        self._conflicts = [Conflicts() for _ in range(self.n_pes)]
        self._held: list[Event | Return] = []
        self._until_sweep = FORGET_AFTER
        self._heaps.clear_ledgers()

    def feed(self, log: Iterable[Event], horizon: int | None = None) -> None:
        """Take any PEs' next events. Those stamped after ``horizon`` wait, since others before them may be missing."""
        log = list(log)
        places = set(observed_words(log))
        self._generous.words.declare(places)
        self._exact.words.declare(places)
        steps = self._held + log
        steps += [Return(e.pe, e.returned, e) for e in log if type(e) is events.Atomic and e.returned]
        steps.sort(key=attrgetter("stamp"))
        self._held = [step for step in steps if horizon is not None and step.stamp > horizon]
        del steps[len(steps) - len(self._held) :]

        # A PE's own loads and stores order nothing, so the generous pass can do without them.
        first = [[] if type(s) is events.Touch and s.owner == s.pe else self._generous.step(s) for s in steps]
        for step, generous in zip(steps, first, strict=True):
            self._step(step, generous)
        self._generous.updates.clear()
        if self._generous.floor is not None:
            self._generous.forget(self._generous.floor)

    def _step(self, step: Event | Return, generous: list[Access]) -> None:
        accesses = self._exact.step(step)
        for access, twin in zip(accesses, generous, strict=False):
            access.generous = twin
        for access in accesses:
            self._check(access)
            if access.write and (ledger := self._heaps.ledger(access.owner, access.footprint.start)):
                ledger.add(access)
        if type(step) is events.Change:
            self._change(step)
        elif type(step) is events.Allocation:
            self._heaps.allocate(step)
        elif type(step) is events.Free:
            self._heaps.free(step)
        elif type(step) is events.Exposure:
            self._heaps.expose(step)
        self._until_sweep -= 1
        if self._exact.floor is not None and self._until_sweep <= 0:
            self._sweep(self._exact.floor)

    def _change(self, change: events.Change) -> None:
        ledger = self._heaps.ledger(change.pe, change.offset)
        for store in ledger.stores(change) if ledger else ():
            (access,) = self._exact.step(store)
            # It was made at some time since the last snapshot, so it gets the benefit of the doubt at both ends.
            access.done[change.pe] = change.since + 1
            self._check(access)

    def _check(self, access: Access) -> None:
        for earlier in self._conflicts[access.owner].check(access):
            lines = frozenset((earlier.event.site, access.event.site))
            preference = reports.preference(earlier, access)
            if lines not in self.races or preference < self._preferences[lines]:
                self._preferences[lines] = preference
                self.races[lines] = reports.race(earlier, access, self._heaps)

    def _sweep(self, floor: Clock) -> None:
        self._exact.floor = None
        self._exact.forget(floor)
        # Waiting for as many steps as there are survivors keeps the sweeps' total cost linear.
        self._until_sweep = FORGET_AFTER + sum(conflicts.forget(floor) for conflicts in self._conflicts)


def find_races(log: Iterable[Event], n_pes: int) -> list[Race]:
    """The races in the whole log of a job."""
    analysis = Analysis(n_pes)
    analysis.feed(log)
    return list(analysis.races.values())
