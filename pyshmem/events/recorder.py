"""Turns this PE's SHMEM calls into records, and hands them to the log's readers now and then."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any

import cython
from cython import address, cast, declare, pointer
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.pyshmem.bounds import SHARED_HANDLE
from cython.cimports.pyshmem.core import structs
from cython.cimports.pyshmem.core.atomics import Amo
from cython.cimports.pyshmem.core.regions import Region
from cython.cimports.pyshmem.core.route import Route
from cython.cimports.pyshmem.core.selections import Selection
from cython.cimports.pyshmem.core.state import job
from cython.cimports.pyshmem.core.structs import Size
from cython.cimports.pyshmem.core.translate import Block
from cython.cimports.pyshmem.events import log as logs
from cython.cimports.pyshmem.events import private_buffers, threads
from cython.cimports.pyshmem.events.buffers import append_buffer, append_bytes
from cython.cimports.pyshmem.events.indexed import append_selection
from cython.cimports.pyshmem.events.log import Log, note_value
from cython.cimports.pyshmem.events.records import EventKind, Flag, Record
from cython.cimports.pyshmem.events.threads import Thread
from numpy.typing import NDArray

from pyshmem.core import pool
from pyshmem.core.observer import COLLECTIVES, COMPARISONS, Collective, WaitResult
from pyshmem.events.records import ArrayInfo, Batch, TeamInfo, Unfinished
from pyshmem.events.source import call_end
from pyshmem.teams import Layout

BATCH_RECORDS = declare(Size, 2048)
# A PE that logs little still reports after so many of the job's stamps, as the checker cannot pass it until then.
BATCH_STAMPS = declare(int64_t, 16384)

CODES = declare(dict, {name: code for names in (COMPARISONS, COLLECTIVES) for code, name in enumerate(names)})
QUIET_CALLS = declare(tuple, ("quiet", "pe_quiet"))


@cython.cclass
class Recorder(Route):
    """The first route, and the part of the observer that logs. Each of the ``readers`` gets every batch."""

    log: Log
    readers: Any
    reading = declare(object, visibility="readonly")
    batch_due: int64_t
    unquieted: set
    node_contexts: set
    team_numbers: dict

    def __init__(self, onward: Route, log: Log, readers: Sequence[Any]) -> None:
        super().__init__(onward)
        self.log, self.readers, self.reading = log, readers, threading.RLock()
        self.unquieted, self.node_contexts, self.team_numbers = set(), set(), {}
        self.batch_due = BATCH_STAMPS << logs.TICK_BITS
        threads.attach(log)

    @cython.cfunc
    def open(self, record: pointer[Record], kind: cython.int) -> Thread:
        """Start the record of the call in progress. Its time runs from ``begin``, if the call had one."""
        thread: Thread = threads.current()
        thread.flush()
        ends_a_wait = EventKind.WAIT <= kind <= EventKind.COLLECTIVE and thread.begun_site >= 0
        thread.blank(record, kind, thread.begun_site if ends_a_wait else self.log.current_site())
        if thread.begun_site == record.site:
            record.start = thread.begun_at
        return thread

    @cython.cfunc
    def finish(self, thread: Thread) -> cython.int:
        thread.begun_site = -1
        thread.advance()
        if self.log.count >= BATCH_RECORDS or self.log.last_stamp >= self.batch_due:
            self.hand_over(0)
        return 0

    @cython.ccall
    def hand_over(self, patience: cython.double, failing: cython.bint = False) -> cython.bint:
        """Give the readers what has been logged, unless another thread is doing so for longer than ``patience``."""
        thread: Thread = threads.current()
        thread.flush()
        thread.muted += 1
        try:
            if not self.reading.acquire(timeout=patience):
                return False
            try:
                # PE 0, which counts, may be gone if the job is failing.
                if not failing:
                    self.batch_due = self.log.draw() + (max(BATCH_STAMPS, 64 * job.n_pes) << logs.TICK_BITS)
                    thread.advance()
                batch = Batch(horizon=threads.horizon(), records=self.log.take(), tables=self.log.tables)
                for reader in self.readers:
                    reader.read(batch)
            finally:
                self.reading.release()
        finally:
            thread.muted -= 1
        return True

    def unfinished(self) -> list[Unfinished]:
        """The calls that threads are in. They are reported once."""
        calls = []
        thread: Thread
        for thread in list(threads.threads):
            if thread.begun_site >= 0:
                calls.append(Unfinished(self.log.tables.sites[thread.begun_site], thread.begun_at, thread.number))
                thread.begun_site = -1
        return calls

    def put(self, ctx: int, pe: int, remote: Region, local: Region, nbi: bool) -> None:
        self.transfer(EventKind.PUT, ctx, pe, remote, local, None, nbi)

    def get(self, ctx: int, pe: int, remote: Region, local: Region, nbi: bool) -> None:
        self.transfer(EventKind.GET, ctx, pe, remote, local, None, nbi)

    def put_signal(self, ctx: int, pe: int, remote: Region, local: Region, signal: Amo, nbi: bool) -> None:
        self.transfer(EventKind.PUT, ctx, pe, remote, local, signal, nbi)

    @cython.cfunc
    def transfer(
        self, kind: cython.int, ctx: Any, pe: Any, remote: Region, local: Region, signal: Amo | None, nbi: cython.bint
    ) -> cython.int:
        record = declare(Record)
        thread: Thread = self.open(address(record), kind)
        is_put: cython.bint = kind == EventKind.PUT
        record.stamp = self.log.draw() if is_put else self.log.tick()
        record.ctx, record.peer = ctx, pe
        # A kernel's private buffer may be gone before the quiet, so the get is served at once. The program may not
        # count on that.
        is_early = not (is_put or nbi) and local.owner is None and self.log.call_at(record.site) == "get_nbi"
        waits: cython.int = Flag.NBI if nbi or is_early else 0
        record.flags |= waits | (Flag.WRITES if is_put else 0) | (0 if signal is None else Flag.SIGNALS)
        if is_put and self.log.stamped and not (remote.span.ndim or local.span.ndim):
            record.extent = local.span.count * local.span.itemsize
            note_value(address(record), local.span.data)
        if is_put or waits:
            self.unquieted.add(ctx)
        thread.muted += 1
        try:
            if signal is not None:
                self.onward.put_signal(ctx, pe, remote, local, signal, nbi)
            elif is_put:
                self.onward.put(ctx, pe, remote, local, nbi)
            else:
                self.onward.get(ctx, pe, remote, local, nbi)
        finally:
            thread.muted -= 1
        record.end = self.log.time()
        append_bytes(self.log, address(record), address(remote.span))
        append_buffer(self.log, address(record), local, waits | (0 if is_put else Flag.WRITES))
        if signal is not None:
            record.kind, record.detail = EventKind.SIGNAL, 0
            record.flags &= ~Flag.HAS_VALUE
            self.describe(address(record), signal, ctx)
            self.log.append(address(record))
        return self.finish(thread)

    @cython.cfunc
    def describe(self, record: pointer[Record], amo: Amo, ctx: Any) -> cython.int:
        record.offset, record.extent = amo.atomic.offset, amo.atomic.size
        record.op, record.number = amo.atomic.op, amo.atomic.kind
        record.value, record.expected = low_bytes(amo.atomic.value, record), low_bytes(amo.atomic.cond, record)
        if record.ctx and ctx in self.node_contexts:
            record.flags |= Flag.NODE_DOMAIN
        return 0

    def atomic(self, ctx: int, pe: int, amo: Amo) -> int:
        record = declare(Record)
        thread: Thread = self.open(address(record), EventKind.ATOMIC)
        record.stamp = self.log.tick() if amo.atomic.op == structs.FETCH else self.log.draw()
        record.ctx, record.peer = ctx, pe
        self.describe(address(record), amo, ctx)
        thread.muted += 1
        try:
            old = self.onward.atomic(ctx, pe, amo)
        finally:
            thread.muted -= 1
        record.end = self.log.time()
        if amo.atomic.fetches and amo.result is None:
            record.returned, record.seen = self.log.draw(), low_bytes(old, address(record))
            record.flags |= Flag.FETCHES | Flag.HAS_VALUE
            if only_reads(address(record)):
                self.log.append_poll(address(record))
            else:
                record.flags |= Flag.WRITES
                self.log.append(address(record))
        else:
            self.unquieted.add(ctx)
            record.flags |= Flag.FETCHES | Flag.NBI if amo.atomic.fetches else 0
            record.flags |= 0 if record.op == structs.FETCH else Flag.WRITES
            self.log.append(address(record))
            append_buffer(self.log, address(record), amo.result, Flag.NBI | Flag.WRITES)
        self.finish(thread)
        return old

    def fence(self, ctx: int) -> None:
        record = declare(Record)
        thread: Thread = self.open(address(record), EventKind.FENCE)
        self.onward.fence(ctx)
        record.stamp, record.ctx, record.end = self.log.tick(), ctx, self.log.time()
        self.log.append(address(record))
        self.finish(thread)

    def quiet(self, ctx: int, pes: Sequence[int] | None) -> None:
        record = declare(Record)
        thread: Thread = self.open(address(record), EventKind.QUIET)
        record.start = self.log.time()
        thread.muted += 1
        try:
            self.onward.quiet(ctx, pes)
        finally:
            thread.muted -= 1
        asked_for: cython.bint = self.log.call_at(record.site) in QUIET_CALLS
        # What one thread has completed, another must still complete for itself.
        if not (asked_for or ctx in self.unquieted or threads.several):
            return
        record.stamp, record.ctx, record.end = self.log.draw(), ctx, self.log.time()
        for pe in (-1,) if pes is None else pes:
            record.peer = pe
            self.log.append(address(record))
            record.flags |= Flag.PART
        if pes is None:
            self.unquieted.discard(ctx)
            private_buffers.take_back(ctx, threads.several)
        self.finish(thread) if asked_for else thread.advance()

    def reset(self) -> None:
        self.onward.reset()
        self.unquieted.clear()
        private_buffers.take_back(None, False)

    def close(self) -> None:
        threads.attach(None)
        self.onward.close()

    def begin(self, call: str) -> None:
        thread: Thread = threads.current()
        thread.flush()
        thread.begun_site, thread.begun_at = self.log.current_site(), self.log.time()

    @cython.cfunc
    def team_number(self, handle: Any, layout: Any) -> cython.int:
        if handle not in self.team_numbers:
            self.team_numbers[handle] = len(self.log.tables.teams)
            self.log.tables.teams.append(TeamInfo(handle, layout.members, 0, -1))
        return self.team_numbers[handle]

    def collective(self, event: Collective) -> None:
        record = declare(Record)
        # Its first stamp is the thread's own, which dates from before it entered.
        thread: Thread = self.open(address(record), EventKind.COLLECTIVE)
        _, kind, handle, layout, record.value, record.peer, reads, writes = cast(tuple, event)
        record.returned, record.op, record.detail = self.log.draw(), CODES[kind], self.team_number(handle, layout)
        record.seen = 0 if reads is None else reads.nbytes
        self.log.append(address(record))
        append_buffer(self.log, address(record), reads, 0)
        append_buffer(self.log, address(record), writes, Flag.WRITES)
        self.finish(thread)

    def wait_ended(self, call: str, words: Sequence[WaitResult]) -> None:
        record = declare(Record)
        thread: Thread = self.open(address(record), EventKind.WAIT)
        record.stamp, record.peer = self.log.draw(), job.pe
        for word in words or (WaitResult(0, 0, False, "==", 0, 0),):
            describe_word(address(record), word)
            self.log.append_poll(address(record)) if len(words) == 1 else self.log.append(address(record))
            record.flags |= Flag.PART
        self.finish(thread)

    def test_failed(self, call: str, word: WaitResult) -> None:
        record = declare(Record)
        thread: Thread = self.open(address(record), EventKind.TEST_FAILED)
        describe_word(address(record), word)
        self.log.append_poll(address(record))
        self.finish(thread)

    def lock_busy(self, call: str, lock: int) -> None:
        record = declare(Record)
        thread: Thread = self.open(address(record), EventKind.LOCK_BUSY)
        record.offset = lock
        self.log.append_poll(address(record))
        self.finish(thread)

    def acquired(self, call: str, lock: int, ticket: int) -> None:
        self.locking(EventKind.LOCK, lock, ticket)

    def releasing(self, call: str, lock: int, ticket: int) -> None:
        self.locking(EventKind.UNLOCK, lock, ticket)

    @cython.cfunc
    def locking(self, kind: cython.int, lock: Size, ticket: uint64_t) -> cython.int:
        record = declare(Record)
        thread: Thread = self.open(address(record), kind)
        record.stamp = self.log.draw() if kind == EventKind.LOCK else self.log.tick()
        record.offset, record.value = lock, ticket
        self.log.append(address(record))
        return self.finish(thread)

    @cython.cfunc
    def append_block(self, kind: cython.int, block: Block, detail: cython.int, filled: cython.bint) -> cython.int:
        record = declare(Record)
        thread: Thread = self.open(address(record), kind)
        record.stamp, record.offset, record.extent = self.log.tick(), block.offset, block.nbytes
        record.start, record.peer = record.end, job.pe
        if filled:
            note_value(address(record), block.data)
        record.detail = detail
        self.log.append(address(record))
        return thread.advance()

    def allocated(self, block: Block, array: NDArray[Any]) -> None:
        file = self.log.tables.sites[self.log.current_site()].file
        info = ArrayInfo(file, call_end(), str(array.dtype), array.itemsize, array.shape, array.strides)
        self.append_block(EventKind.ALLOCATE, block, self.log.array(info), self.log.stamped)

    def freed(self, block: Block) -> None:
        self.append_block(EventKind.FREE, block, 0, False)

    def team_created(self, call: str, parent: int, handle: int, layout: Layout) -> None:
        record = declare(Record)
        self.open(address(record), EventKind.NEW_TEAM)
        teams, parent_number = self.log.tables.teams, self.team_number(parent, pool.layout_of(parent))
        record.detail = self.team_numbers[handle] = len(teams)
        teams.append(TeamInfo(handle, layout.members, pool.epoch_of(handle), parent_number))
        self.log.append(address(record))

    def context_created(self, number: int, handle: int) -> None:
        team = self.log.tables.teams[self.team_number(handle, pool.layout_of(handle))]
        while team.parent >= 0:
            team = self.log.tables.teams[team.parent]
        if team.handle == SHARED_HANDLE:
            self.node_contexts.add(number)

    def gather(self, selections: Sequence[Selection], reads: Sequence[Region], out: Region | None) -> None:
        self.indexed(EventKind.GET, selections, reads, out)

    def scatter(self, selections: Sequence[Selection], reads: Sequence[Region]) -> None:
        self.unquieted.add(0)
        is_plain: cython.bint = cast(Selection, selections[0]).op == structs.SET
        self.indexed(EventKind.PUT if is_plain else EventKind.ATOMIC, selections, reads, None)

    @cython.cfunc
    def indexed(self, kind: cython.int, selections: Any, reads: Any, out: Region | None) -> cython.int:
        record = declare(Record)
        thread: Thread = self.open(address(record), kind)
        record.stamp = self.log.tick() if kind == EventKind.GET else self.log.draw()
        record.flags |= Flag.INDEXED | (0 if kind == EventKind.GET else Flag.WRITES)
        thread.muted += 1
        try:
            self.onward.gather(selections, (), None) if kind == EventKind.GET else self.onward.scatter(selections, ())
        finally:
            thread.muted -= 1
        record.end = self.log.time()
        for selection in selections:
            record.peer = selection.pe
            append_selection(self.log, record, selection)
        for region in reads:
            append_buffer(self.log, address(record), region, Flag.INDEXED)
        append_buffer(self.log, address(record), out, Flag.INDEXED | Flag.WRITES)
        return self.finish(thread)


@cython.cfunc
@cython.exceptval(check=False)
def low_bytes(bits: uint64_t, record: pointer[Record]) -> uint64_t:
    unused: cython.int = 64 - 8 * record.extent
    return bits << unused >> unused


@cython.cfunc
@cython.exceptval(check=False)
def only_reads(fetch: pointer[Record]) -> cython.bint:
    """Whether a fetching atomic left its word as it was, as polls do."""
    if fetch.op == structs.COMPARE_SWAP:
        return fetch.seen != fetch.expected
    if fetch.op == structs.SWAP:
        return fetch.seen == fetch.value
    return fetch.op == structs.FETCH or (fetch.op != structs.AND and not fetch.value)


@cython.cfunc
def describe_word(record: pointer[Record], word: Any) -> cython.int:
    """Signed values are extended to 64 bits."""
    record.offset, record.extent, is_signed, comparison, operand, value = cast(tuple, word)
    record.op, record.number = CODES[comparison], structs.SIGNED if is_signed else structs.UNSIGNED
    record.value = cast(uint64_t, cast(int64_t, operand)) if is_signed else cast(uint64_t, operand)
    record.seen = cast(uint64_t, cast(int64_t, value)) if is_signed else cast(uint64_t, value)
    return 0
