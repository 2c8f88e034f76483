"""Merge the PEs' logs into one, in the order of their stamps, and feed it to the analysis."""

from __future__ import annotations

from collections import deque
from typing import Any, NamedTuple

import cython
import numpy as np
from cython import cast, pointer, sizeof
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.check.analysis import Analysis
from cython.cimports.pyshmem.core.structs import Size
from cython.cimports.pyshmem.events.records import EventKind, Record

from pyshmem.check.footprints import Pattern
from pyshmem.check.reports import Reports
from pyshmem.events.records import Tables

cnp.import_array()

END = (1 << 63) - 1
"""The horizon of a PE's last message before a settlement."""


class LogMessage(NamedTuple):
    """A batch on its way to the analysis, with only the new entries of its tables."""

    records: bytes
    tables: Tables
    horizon: int


@cython.cclass
class Source:
    """One PE's messages that wait their turn, and what the numbers in its records stand for in the merged log."""

    waiting = cython.declare(object, visibility="readonly")
    horizon: int64_t
    sites: list
    shapes: list
    arrays: list
    memberships: list
    threads: dict

    def __init__(self) -> None:
        self.waiting = deque()
        self.sites, self.shapes, self.arrays, self.memberships, self.threads = [], [], [], [], {}


@cython.cclass
class Merger:
    reports = cython.declare(object, visibility="readonly")
    analysis = cython.declare(Analysis, visibility="readonly")
    analysed = cython.declare(Size, visibility="readonly")
    sources: list
    patterns: list
    memberships: list
    numbers: dict
    held: bytearray
    strict: cython.bint

    def __init__(self, n_pes: int, strict: bool) -> None:
        self.strict = strict
        self.reports, self.sources = Reports(n_pes), [Source() for _ in range(n_pes)]
        self.patterns, self.memberships, self.numbers = [None], [], {}
        self.restart()

    def restart(self) -> None:
        """Forget all but the allocations, as if everything so far were complete and known everywhere."""
        self.reports.clear()
        self.analysis = Analysis(len(self.sources), self.patterns, self.memberships, self.reports, self.strict)
        self.held, self.analysed = bytearray(), 0
        source: Source
        for pe, source in enumerate(self.sources):
            source.horizon, source.threads = 0, {0: pe}
            source.waiting.clear()

    def add(self, pe: int, message: LogMessage) -> None:
        source: Source = self.sources[pe]
        reports, tables = self.reports, message.tables
        source.sites += [self.number("site", site, reports.sites) for site in tables.sites]
        source.shapes += [self.number("shape", shape, reports.shapes) if shape[1] else 0 for shape in tables.shapes]
        source.arrays += [self.number("array", array, reports.arrays) for array in tables.arrays]
        self.patterns += [Pattern(shape) for shape in reports.shapes[len(self.patterns) :]]
        for team in tables.teams:
            membership = team.identity, len(team.members), team.members.index(pe)
            source.memberships.append(self.number("membership", membership, self.memberships))
        source.waiting.append((message.records, message.horizon))

    @cython.cfunc
    def number(self, kind: str, entry: Any, table: list) -> Any:
        if (kind, entry) not in self.numbers:
            self.numbers[kind, entry] = len(table)
            table.append(entry)
        return self.numbers[kind, entry]

    def horizon(self) -> int:
        """Every record up to this stamp has been analysed."""
        return min([cast(Source, source).horizon for source in self.sources])

    def awaited(self) -> list[int]:
        """The PEs whose next messages the analysis cannot go on without."""
        horizon = self.horizon()
        return [
            pe
            for pe, source in enumerate(self.sources)
            if horizon == cast(Source, source).horizon != END and not source.waiting
        ]

    def advance(self) -> bool:
        """Analyse one more message from each PE that has one. False if a PE that has none holds the others back."""
        before = self.horizon()
        if before == END or self.awaited():
            return False
        source: Source
        # The next message of a PE that is ahead stays where it is, so that little is sorted twice.
        limit = min([source.waiting[0][1] if source.waiting else source.horizon for source in self.sources])
        for pe, source in enumerate(self.sources):
            if source.waiting and (source.horizon < limit or source.horizon == before):
                records, source.horizon = source.waiting.popleft()
                self.admit(pe, source, records)
        self.analyse(self.horizon())
        return True

    @cython.cfunc
    def admit(self, pe: cython.int, source: Source, records: bytes) -> cython.int:
        first: Size = len(self.held) // sizeof(Record)
        self.held += records
        for index in range(first, len(self.held) // cast(Size, sizeof(Record))):
            record: pointer[Record] = cast(pointer[Record], cast(cython.p_char, self.held)) + index
            if record.thread and record.thread not in source.threads:
                source.threads[record.thread] = self.analysis.ordering.add_timeline(pe).number
            record.thread = source.threads[record.thread] if record.thread else pe
            record.site = source.sites[record.site] if record.kind < EventKind.RELEASE else 0
            if record.kind in (EventKind.COLLECTIVE, EventKind.NEW_TEAM):
                record.detail = source.memberships[record.detail]
            elif record.kind == EventKind.ALLOCATE:
                record.detail = source.arrays[record.detail]
            elif record.detail:
                record.detail = source.shapes[record.detail]
        return 0

    @cython.cfunc
    def analyse(self, horizon: int64_t) -> cython.int:
        records = cast(pointer[Record], cast(cython.p_char, self.held))
        count: Size = len(self.held) // sizeof(Record)
        all_stamps, all_steps = np.empty(2 * count, np.int64), np.empty(2 * count, np.int64)
        stamps, steps = integers(all_stamps), integers(all_steps)
        ready: Size = 0
        for index in range(count):
            record: pointer[Record] = records + index
            if record.steps == 0 and record.stamp <= horizon:
                stamps[ready], steps[ready] = record.stamp, 2 * index
                ready += 1
            if 0 < record.returned <= horizon:
                stamps[ready], steps[ready] = record.returned, 2 * index + 1
                ready += 1
        ordered = all_steps[np.argsort(all_stamps[:ready], kind="stable")]
        self.analysis.run(records, integers(ordered), ready)
        kept: Size = 0
        for index in range(count):
            if records[index].steps < 1 + (records[index].returned > 0):
                if kept < index:
                    memcpy(records + kept, records + index, sizeof(Record))
                kept += 1
        del self.held[kept * sizeof(Record) :]
        self.analysed += count - kept
        return 0


@cython.cfunc
@cython.exceptval(check=False)
def integers(array: Any) -> pointer[int64_t]:
    return cast(pointer[int64_t], cnp.PyArray_DATA(cast(cnp.ndarray, array)))
