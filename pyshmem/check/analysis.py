"""Finds the races in a job's records, taken in the order of their stamps. It needs no MPI.

It keeps only what a later record could still race with.
"""

from __future__ import annotations

import cython
from cython import NULL, address, cast, declare, pointer
from cython.cimports.cpython.ref import Py_XDECREF, Py_XINCREF, PyObject
from cython.cimports.libc.stdint import int64_t
from cython.cimports.pyshmem.check.accesses import (
    ADDS_TO_SIGNAL,
    DEFERRED,
    IS_ATOMIC,
    ORDERED,
    SETS_SIGNAL,
    STANDS_IN,
    Access,
    Index,
)
from cython.cimports.pyshmem.check.collectives import Collectives
from cython.cimports.pyshmem.check.conflicts import Conflicts
from cython.cimports.pyshmem.check.footprints import overlap
from cython.cimports.pyshmem.check.ordering import (
    Ordering,
    Stream,
    Synchronisation,
    Timeline,
    known_to_all,
    known_to_any,
)
from cython.cimports.pyshmem.check.vector_clocks import Clock, Moment, reach
from cython.cimports.pyshmem.check.waits import Waits
from cython.cimports.pyshmem.check.words import Word, Words, place_of
from cython.cimports.pyshmem.core import structs
from cython.cimports.pyshmem.core.structs import Size
from cython.cimports.pyshmem.events.records import CollectiveKind, EventKind, Flag, Record

from pyshmem.check.reports import Reports
from pyshmem.events.source import drops_result

LOOK_AHEAD = declare(Size, 192)
SIGNAL_UPDATES = ("put_signal", "put_signal_nbi", "signal_set", "signal_add")


class Analysis:
    """If ``strict``, it allows only what the standard's text does, and not what every library does anyway."""

    def __init__(
        self, n_pes: cython.int, patterns: list, memberships: list, reports: Reports, strict: cython.bint
    ) -> None:
        self.strict = strict
        self.ordering, self.words, self.reports = Ordering(n_pes), Words(n_pes), reports
        self.conflicts = Conflicts(self.ordering, n_pes, patterns, reports)
        self.collectives = Collectives(self.ordering, self.conflicts, self.words, memberships, strict)
        self.waits = Waits(self.ordering)
        self.locks: dict = {}
        self.uses_result: dict = {}
        self.swept = False
        self.until_sweep = self.sweep_every = 1024 + 8 * n_pes

    def run(self, records: pointer[Record], steps: pointer[int64_t], count: Size) -> cython.int:
        """Each of the ``steps`` is twice a record's index, plus 1 for its second stamp."""
        record: pointer[Record]
        if self.swept:
            self.swept = self.words.drop_idle()
        for index in range(count):
            record = records + steps[index] // 2
            if record.extent and is_on_flag(record, cast(Timeline, self.ordering.timelines[record.thread]).pe):
                self.words.follow(record, self.conflicts.writes)
        for index in range(count):
            record = records + steps[index] // 2
            timeline: Timeline = self.ordering.timelines[record.thread]
            second: cython.bint = steps[index] & 1
            if record.steps > second:
                continue
            if record.kind == EventKind.WAIT or (second and is_on_flag(record, timeline.pe)):
                self.run_ahead(records, steps + index + 1, min(count - index - 1, LOOK_AHEAD), timeline)
            self.finish(timeline, record) if second else self.start(timeline, record)
            if self.until_sweep <= 0:
                self.sweep()
        return 0

    def run_ahead(self, records: pointer[Record], steps: pointer[int64_t], count: Size, waiter: Timeline) -> cython.int:
        """Before a wait, take what the other threads did next without waiting. It might have ended the wait too."""
        running: Size = len(self.ordering.timelines) - 1
        self.ahead, waiter.stopped_for = True, cast(int64_t, steps) + waiter.stamp
        for index in range(count):
            record: pointer[Record] = records + steps[index] // 2
            if not running:
                break
            if record.steps > steps[index] & 1:
                continue
            timeline: Timeline = self.ordering.timelines[record.thread]
            if timeline.stopped_for == waiter.stopped_for:
                continue
            never_waits = record.kind <= EventKind.FENCE or record.kind in (EventKind.LOAD, EventKind.STORE)
            if record.kind == EventKind.QUIET:
                never_waits = not self.ordering.stream(timeline, record.ctx).fetching
            if never_waits and not record.returned:
                self.start(timeline, record)
            else:
                timeline.stopped_for = waiter.stopped_for
                running -= 1
        self.ahead = False
        return 0

    def start(self, timeline: Timeline, record: pointer[Record]) -> cython.int:
        record.steps, timeline.stamp = 1, max(timeline.stamp, record.stamp)
        self.until_sweep -= 1
        kind: cython.int = record.kind
        if kind <= EventKind.BUFFER or kind in (EventKind.LOAD, EventKind.STORE):
            if record.extent:
                timeline.fetch_place = self.access(timeline, record)
        elif kind == EventKind.FENCE:
            self.ordering.fence(timeline, record.ctx)
        elif kind == EventKind.QUIET:
            self.quiet(timeline, record)
        elif kind == EventKind.WAIT:
            self.wait(timeline, record)
        elif kind in (EventKind.LOCK, EventKind.UNLOCK, EventKind.ACQUIRE, EventKind.RELEASE):
            self.lock(timeline, record)
        elif kind == EventKind.COLLECTIVE:
            self.collectives.enter(timeline, record)
        elif kind == EventKind.ALLOCATE and record.extent:
            self.words.allocate(record)
            self.reports.heaps.allocate(timeline.pe, record.offset, record.extent, record.detail, record.site)
        elif kind == EventKind.FREE and record.extent:
            record.flags |= Flag.WRITES
            self.access(timeline, record)
            self.reports.heaps.free(timeline.pe, record.offset, record.site, record.start)
        elif kind == EventKind.THREAD_END:
            timeline.active = False
        return 0

    def finish(self, timeline: Timeline, record: pointer[Record]) -> cython.int:
        record.steps = 2
        if record.kind == EventKind.COLLECTIVE:
            self.collectives.leave(timeline, record)
        timeline.stamp = max(timeline.stamp, record.returned)
        if record.kind == EventKind.ATOMIC:
            self.fetched(timeline, record)
        elif record.op in (CollectiveKind.SPLIT, CollectiveKind.DESTROY):
            return 0
        return note_sync(timeline, record)

    def access(self, timeline: Timeline, record: pointer[Record]) -> Size:
        kind: cython.int = record.kind
        timeline.active = True
        is_own: cython.bint = kind == EventKind.BUFFER
        access: Access = place_of(timeline.pe if is_own else record.peer, record.offset, record.extent)
        access.stamp, access.time, access.peer, access.site = record.stamp, record.start, record.peer, record.site
        access.shape, access.thread, access.stream = record.detail, timeline.number, -1
        access.flags, access.kind, access.number = record.flags, kind, record.number
        if is_own and self.collectives.add_buffer(timeline, address(access)):
            return 0
        if record.flags & Flag.FREED:
            if not record.flags & Flag.IGNORED:
                self.reports.add_use_after_free(self.conflicts.describe(address(access)))
            return 0
        if kind in (EventKind.ATOMIC, EventKind.SIGNAL):
            access.flags |= IS_ATOMIC | ORDERED | (0 if record.returned else DEFERRED)
            if self.strict and self.reports.sites[record.site].call in SIGNAL_UPDATES:
                access.flags |= SETS_SIGNAL if record.op == structs.SET else ADDS_TO_SIGNAL
        elif kind == EventKind.WAIT:
            access.flags |= IS_ATOMIC
        elif kind == EventKind.PUT:
            access.flags |= ORDERED | DEFERRED
        elif kind == EventKind.STORE:
            access.flags |= ORDERED
        elif record.flags & Flag.NBI:
            access.flags |= DEFERRED
        now: Moment = timeline.now()
        if access.flags & (ORDERED | DEFERRED):
            stream: Stream = self.ordering.stream(timeline, record.ctx)
            access.stream, access.fenced = stream.number, reach(stream.fenced, address(now))
            if access.flags & DEFERRED:
                stream.issued = max(stream.issued, record.stamp)
                if record.flags & Flag.FETCHES:
                    stream.fetching.add((record.peer, record.offset, record.extent))
        if access.flags & Flag.WRITES:
            timeline.clock.shared = True
            access.clock = cast(pointer[PyObject], timeline.clock)
            if self.words.words and kind != EventKind.FREE:
                self.words.write(address(access), NULL if is_own else record, self.conflicts.patterns[access.shape])
        return self.conflicts.check(address(access), address(now), self.ahead)

    def wait(self, timeline: Timeline, record: pointer[Record]) -> cython.int:
        if record.extent:
            # The wait is then an atomic read, which races with a put, a store, or an atomic of another type.
            if self.strict:
                self.access(timeline, record)
            if (exact := self.uses_result.get(record.site)) is None:
                site = self.reports.sites[record.site]
                exact = self.uses_result[record.site] = site.call == "signal_wait_until" and not drops_result(site)
            self.waits.see_needed(timeline, self.words.at(record), record, exact)
        return note_sync(timeline, record)

    def fetched(self, timeline: Timeline, record: pointer[Record]) -> cython.int:
        """A blocking fetch has its value, so what was fenced before it has arrived."""
        own: Access = place_of(record.peer, record.offset, record.extent)
        stream: Stream = self.ordering.stream(timeline, record.ctx)
        now: Moment = timeline.now()
        own.flags, own.peer, own.stream, own.fenced = (
            ORDERED,
            record.peer,
            stream.number,
            reach(stream.fenced, address(now)),
        )
        self.ordering.deliver_fenced(timeline, address(own), address(now))
        if not record.flags & Flag.WRITES and (word := self.words.at(record)) is not None:
            return self.waits.see_needed(timeline, word, record, True)
        self.see_all(timeline, record)
        # Whoever sees this update next learns all that it saw in one step.
        writes: Index = self.conflicts.writes
        if record.flags & Flag.WRITES and timeline.fetch_place < writes.count:
            kept: pointer[Access] = writes.accesses + timeline.fetch_place
            if kept.stamp == record.stamp:
                timeline.clock.shared = True
                Py_XINCREF(cast(pointer[PyObject], timeline.clock))
                Py_XDECREF(kept.clock)
                kept.clock = cast(pointer[PyObject], timeline.clock)
        return 0

    def see_all(self, timeline: Timeline, record: pointer[Record]) -> cython.int:
        """An atomic has taken its turn on a word, after all the updates issued so far."""
        word: Word = self.words.at(record) if self.words.words else None
        if word is not None:
            return self.waits.see_all(timeline, word)
        place: Access = place_of(record.peer, record.offset, record.extent)
        writes: Index = self.conflicts.writes
        count: Size = writes.find(address(place))
        for hit in range(1, count):
            if writes.accesses[writes.found[hit]].stamp > writes.accesses[writes.found[0]].stamp:
                writes.found[0], writes.found[hit] = writes.found[hit], writes.found[0]
        for hit in range(count):
            write: pointer[Access] = writes.accesses + writes.found[hit]
            now: Moment = timeline.now()
            was_issued = write.stamp < timeline.stamp or write.flags & STANDS_IN
            if was_issued and not self.ordering.is_complete(write, address(now)):
                pattern = self.conflicts.patterns[write.shape]
                if overlap(write.offset, write.extent, pattern, place.offset, place.extent, None):
                    self.ordering.see(timeline, write, place.offset, place.extent)
        return 0

    def quiet(self, timeline: Timeline, record: pointer[Record]) -> cython.int:
        self.ordering.quiet(timeline, record.ctx, record.peer)
        fetch = declare(Record)
        stream: Stream
        for stream in self.ordering.stream(timeline, record.ctx).context:
            for place in sorted(stream.fetching) if stream.fetching else ():
                fetch.peer, fetch.offset, fetch.extent = place
                if record.peer in (-1, fetch.peer):
                    stream.fetching.remove(place)
                    self.see_all(timeline, address(fetch))
        return 0

    def lock(self, timeline: Timeline, record: pointer[Record]) -> cython.int:
        """A SHMEM lock, or one of Python's between the threads of a PE."""
        key = cast(object, (timeline.pe, record.value)) if record.kind > EventKind.UNLOCK else record.offset
        released: Clock = self.locks.get(key)
        moment: Moment = timeline.now()
        if record.kind in (EventKind.UNLOCK, EventKind.RELEASE):
            if released is None:
                released = self.locks[key] = Clock()
            return released.absorb(address(moment))
        if record.kind == EventKind.ACQUIRE and not record.value:
            released = known_to_any(
                [each for each in self.ordering.timelines if cast(Timeline, each).pe == timeline.pe]
            )
        if released is not None:
            moment = released.at(-1, 0)
            timeline.learn(address(moment))
        return note_sync(timeline, record) if record.kind == EventKind.LOCK else 0

    def sweep(self) -> cython.int:
        common: Clock = known_to_all([each for each in self.ordering.timelines if cast(Timeline, each).active])
        floor: Moment = common.at(-1, 0)
        left: Size = self.words.forget(self.ordering, address(floor)) + self.conflicts.forget(address(floor))
        left += self.ordering.forget(address(floor))
        # Waiting for as many steps as there are survivors keeps the sweeps' total cost linear.
        self.until_sweep, self.swept = self.sweep_every + left, True
        return 0


@cython.cfunc
@cython.exceptval(check=False)
def is_on_flag(record: pointer[Record], pe: cython.int) -> cython.bint:
    """Whether each update of a record's word is worth following. For a word of a table of counters it is not."""
    if record.kind == EventKind.ATOMIC:
        return record.op == structs.FETCH and record.returned and (record.repeats or record.peer == pe)
    return record.kind in (EventKind.WAIT, EventKind.SIGNAL)


@cython.cfunc
@cython.exceptval(check=False)
def note_sync(timeline: Timeline, record: pointer[Record]) -> cython.int:
    timeline.last_sync = Synchronisation(timeline.stamp, record.kind, record.op, record.site, record.peer)
    return 0
