"""The words that PEs synchronise through, found by address."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator

from pyshmem.check.accesses import Access, Clock, known
from pyshmem.check.events import Allocation, Atomic, Event, Wait
from pyshmem.check.flags import Value, Word, Write
from pyshmem.check.footprints import Footprint, overlap, span

Place = tuple[int, Footprint]
"""A PE, and a word of its heap."""
LONGEST_WORD = 8


def observed_words(events: Iterable[Event]) -> Iterator[Place]:
    for event in events:
        if type(event) is Wait:
            for sighting in event.words:
                yield event.pe, span(sighting.offset, sighting.size)
        elif type(event) is Atomic and (event.returned or event.nbi):
            yield event.peer, span(event.update.offset, event.update.size)


class Words:
    def __init__(self) -> None:
        self.at: dict[Place, Word] = {}
        self._sorted: list[Place] = []
        self._written: set[Word] = set()
        self.backlog: list[Access] = []
        """The writes that some PE may not know of yet. Any of them may turn out to have set a flag."""

    def declare(self, places: set[Place]) -> None:
        """Follow these words from now on."""
        fresh = sorted(places.difference(self.at))
        if not fresh:
            return
        for owner, footprint in fresh:
            self.at[owner, footprint] = Word(footprint)
        for access in self.backlog:
            self._offer(access, fresh)
        self._sorted = sorted(self._sorted + fresh)

    def allocate(self, allocation: Allocation) -> None:
        for place in _near(self._sorted, allocation.pe, span(allocation.offset, allocation.nbytes)):
            at, data = place[1].start - allocation.offset, allocation.data
            bits = None if data is None else int.from_bytes(data[at : at + place[1].run], "little")
            self.at[place] = Word(place[1], Value(bits))

    def write(self, access: Access) -> list[tuple[Word, Write]]:
        self.backlog.append(access)
        return self._offer(access, self._sorted) if self._sorted else []

    def _offer(self, access: Access, places: list[Place]) -> list[tuple[Word, Write]]:
        words = [self.at[place] for place in _near(places, access.owner, access.footprint)]
        self._written.update(words)
        return [(word, word.add(access)) for word in words]

    def forget(self, floor: Clock) -> None:
        self.backlog = [access for access in self.backlog if not known(access.done, floor)]
        for word in self._written:
            word.forget(floor)
        self._written = {word for word in self._written if word.writes}


def _near(places: list[Place], owner: int, footprint: Footprint) -> list[Place]:
    """Those of the sorted ``places`` that overlap a footprint."""
    first = bisect_left(places, (owner, (footprint.start - LONGEST_WORD + 1,)))
    last = bisect_left(places, (owner, (footprint.stop,)), first)
    return [place for place in places[first:last] if overlap(place[1], footprint)]
