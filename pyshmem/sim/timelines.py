"""What a PE records of its time. All but the landings are for a prediction, and are in ticks.

Every stretch of modelled time is a span, which names the span that it had to wait for. A put's flight waits for its
bytes to leave, and whatever its target does next waits for that flight. So following these causes back from the end of
the run gives the critical path.
"""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pyshmem.core.observer import COSTS
from pyshmem.core.sites import Site

TICKS = 10**12
"""In a second."""
LATENCY, BANDWIDTH, COMPUTE, WAIT = range(len(COSTS))
NOTHING = -1
"""In the place of a span's number."""
SPAN_BITS = 40
"""A span's number is that of the PE that recorded it, above so many bits for its index there."""
LINK_WORDS = 8
"""A PE has four links, and all PEs share two words for each: when it is free, and the span that holds it till then."""


class Span(NamedTuple):
    cause: int
    start: int
    end: int
    kind: int
    pe: int
    to_pe: int
    """It differs from ``pe`` for a message in flight."""
    site: Site


SPAN_WORDS = len(Span._fields)


class Timeline(NamedTuple):
    end: int
    last_span: int
    words: Sequence[int]
    """The fields of one span after another, with an index into ``sites`` for the last."""
    spent: list[int]
    """By kind."""
    link_loads: dict[int, int]
    """For how long this PE's transfers held each link."""
    landings: list[tuple[int, int, int]]
    """For a trace: each held operation's target, and when it was issued and landed, in nanoseconds."""
    sites: Sequence[Site] = ()

    def span(self, index: int) -> Span:
        cause, start, end, kind, pe, to_pe, site = self.words[index * SPAN_WORDS : (index + 1) * SPAN_WORDS]
        return Span(cause, start, end, kind, pe, to_pe, self.sites[site])

    def spans(self) -> Iterator[Span]:
        return map(self.span, range(len(self.words) // SPAN_WORDS))


class SpanLog:
    """One PE's spans. A long run has millions, so they are words in an array and not objects."""

    def __init__(self, pe: int) -> None:
        self.words = array("q")
        self.last_number = (pe << SPAN_BITS) - 1
        self.sites: list[Site] = []
        self.site_indices: dict[Site, int] = {}

    def index_of(self, site: Site) -> int:
        if site not in self.site_indices:
            self.site_indices[site] = len(self.sites)
            self.sites.append(site)
        return self.site_indices[site]

    def add(self, cause: int, start: int, end: int, kind: int, pe: int, to_pe: int, site_index: int) -> int:
        """Gives the span's number. One that takes no time is left out, and its cause stands for it."""
        if end == start:
            return cause
        self.words.fromlist([cause, start, end, kind, pe, to_pe, site_index])
        self.last_number += 1
        return self.last_number


def slowest_of(timelines: Sequence[Timeline]) -> int:
    return max(range(len(timelines)), key=lambda pe: timelines[pe].end)


def critical_path(timelines: Sequence[Timeline]) -> Iterator[Span]:
    """From the end of the run back to its start."""
    number = timelines[slowest_of(timelines)].last_span
    while number != NOTHING:
        pe, index = divmod(number, 1 << SPAN_BITS)
        yield (span := timelines[pe].span(index))
        number = span.cause
