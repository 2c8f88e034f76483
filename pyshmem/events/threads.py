"""Each thread's part in the log: its number, the call that it is in, and its loads and stores.

A thread that Python did not start, such as a worker of a ``prange`` loop, acts for the thread that started the loop.
"""

from __future__ import annotations

import threading
import weakref
from typing import TYPE_CHECKING, Any

import cython
from cython import NULL, address, cast, declare, p_char, pointer, sizeof
from cython.cimports.cpython.ref import PyObject
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memset
from cython.cimports.pyshmem.core.state import job
from cython.cimports.pyshmem.core.structs import Size
from cython.cimports.pyshmem.core.translate import allocated
from cython.cimports.pyshmem.events import private_buffers
from cython.cimports.pyshmem.events.local_accesses import LENT, Pending, Piece, Run, close_all, watch_heaps
from cython.cimports.pyshmem.events.log import Log, note_value
from cython.cimports.pyshmem.events.private_buffers import Buffer
from cython.cimports.pyshmem.events.records import EventKind, Flag, Record
from cython.cimports.pyshmem.platform.thread_storage import (
    Py_tss_t,
    PyThread_tss_alloc,
    PyThread_tss_create,
    PyThread_tss_get,
    PyThread_tss_set,
)

from pyshmem.platform.threads import OWN_THREADS, python_thread

log: Any = None
threads: list[Any] = []
"""The program's live threads that have used the log."""
several = False
numbered = declare(cython.int, 0)
launcher: Any = None
started: weakref.WeakSet[threading.Thread] = weakref.WeakSet()
"""The threads whose start is in the log."""

# Kernels find their thread's state without the GIL, so it is kept in the C library's storage.
storage = declare(pointer[Py_tss_t], PyThread_tss_alloc())
PyThread_tss_create(storage)
alive: set[Any] = set()
lifetimes = threading.local()


class Thread:
    """``stamp`` is what its next loads and stores will get. They are not logged while it is ``muted``."""

    if TYPE_CHECKING:
        pending: Any
        log: Any
        number: int
        stamp: int
        native: bool
        ours: bool
        blocked: bool
        muted: int
        ignoring: int
        begun_at: int

    def __init__(self) -> None:
        self.pending.thread = cast(pointer[PyObject], self)
        self.begun_site = -1
        self.runs: dict[Any, bytearray] = {}

    def __dealloc__(self) -> None:
        free(self.pending.pieces)

    def is_watched(self) -> cython.bint:
        """Whether it is running the program's code, and not ours."""
        return not (self.ours or self.muted or self.begun_site >= 0)

    def runs_for(self, key: Any, count: Size) -> pointer[Run]:
        """The same ``count`` runs whenever this thread asks with ``key``."""
        memory: bytearray = self.runs.get(key)  # type: ignore[assignment]
        if memory is None:
            memory = self.runs[key] = bytearray(count * sizeof(Run))
            for index in range(count):
                cast(pointer[Run], cast(p_char, memory))[index].pending = address(self.pending)
        return cast(pointer[Run], cast(p_char, memory))

    def blank(self, record: pointer[Record], kind: cython.int, site: cython.int) -> cython.int:
        thread: Thread = launcher if self.native else self
        memset(record, 0, sizeof(Record))
        record.kind, record.site, record.thread, record.stamp = kind, site, thread.number, thread.stamp
        record.start = record.end = log.time()
        record.flags = Flag.IGNORED if thread.ignoring else 0
        return 0

    def flush(self) -> cython.int:
        """Log the loads and stores so far. They count as made all at once, just after the thread's last record."""
        if self.pending.open == NULL and not self.pending.count:
            return 0
        close_all(address(self.pending))
        pieces: pointer[Piece] = self.pending.pieces
        count: Size = self.pending.count
        # A store through ptr may have let a peer overwrite what this PE stored in its own heap.
        values_hold: cython.bint = True
        for index in range(count):
            if pieces[index].origin.write and pieces[index].owner != job.pe:
                values_hold = values_hold and pieces[index].owner == LENT
        self.muted += 1
        try:
            for index in range(count):
                append_piece(self, pieces + index, values_hold)
        finally:
            self.pending.count = 0
            self.muted -= 1
        return 0

    def discard(self) -> cython.int:
        close_all(address(self.pending))
        self.pending.count = 0
        return 0

    def advance(self) -> cython.int:
        """What the thread does from now on comes after its records so far."""
        thread: Thread = launcher if self.native else self
        thread.stamp = log.tick()
        return 0

    def mark(self, kind: cython.int, token: uint64_t) -> cython.int:
        """Log a step by which threads order each other."""
        record = declare(Record)
        self.flush()
        self.blank(address(record), kind, 0)
        record.stamp, record.value = log.tick(), token
        log.append(address(record))
        return self.advance()


@cython.cfunc
def append_piece(thread: Thread, piece: pointer[Piece], values_hold: cython.bint) -> cython.int:
    record = declare(Record)
    site: cython.int = piece.origin.site
    if piece.origin.label != NULL:
        file, _, line = cast(str, piece.origin.label).rpartition(":")
        site = log.site("", (file, int(line)))
    thread.blank(address(record), EventKind.STORE if piece.origin.write else EventKind.LOAD, site)
    record.flags |= Flag.WRITES if piece.origin.write else 0
    record.extent, record.detail = piece.length + (piece.count - 1) * piece.stride, piece.shape
    if piece.count > 1 and piece.stride > piece.length:
        record.detail = log.shape((piece.length, ((piece.count, piece.stride),)))
    if piece.owner == LENT:
        return append_private(address(record), piece.start, thread.pending.lent)
    record.peer, record.offset = piece.owner, piece.start - job.heaps[piece.owner]
    if piece.origin.freed or not allocated(job.heap + record.offset, job.heap + record.offset + 1):
        record.flags |= Flag.FREED
    elif piece.origin.write and piece.owner == job.pe and values_hold:
        note_value(address(record), piece.start)
    return log.append(address(record))


def append_private(record: pointer[Record], low: p_char, lent: int64_t) -> cython.int:
    """Log an access to private memory, once for each buffer in use that it may touch.

    A buffer whose number is above ``lent`` came later, and may be another array at the same address.
    """
    buffer: Buffer
    for buffer in private_buffers.in_use:
        if buffer.low < low + record.extent and low < buffer.high and buffer.number <= lent:
            record.offset = cast(int64_t, low) + buffer.shift
            if record.kind != EventKind.BUFFER:
                record.peer = job.pe
            log.append(record)
    return 0


def own_pending() -> pointer[Pending]:
    """NULL if ``current`` has never been called on this thread."""
    return cast(pointer[Pending], PyThread_tss_get(storage))


def current() -> Thread:
    pending: pointer[Pending] = own_pending()
    thread: Thread = Thread() if pending == NULL else cast(Thread, pending.thread)
    if pending == NULL:
        alive.add(thread)
        PyThread_tss_set(storage, address(thread.pending))
    if thread.log is not log:
        thread.log = log
        if log is not None:
            introduce(thread)
    return thread


@cython.cfunc
def introduce(thread: Thread) -> cython.int:
    global numbered, several
    thread.begun_site, thread.muted = -1, 0
    # What it did before this log began, it did to no symmetric array.
    thread.discard()
    # A kernel may be running, and keeps its runs. The others name sites of an earlier log.
    thread.runs = {key: runs for key, runs in thread.runs.items() if type(key[0]) is int}
    owner = python_thread()
    thread.native = owner is None and numbered > 0
    thread.ours = owner is not None and owner.name.startswith(OWN_THREADS)
    if thread.native:
        return 0
    thread.number, numbered = numbered, numbered + 1
    if thread.ours:
        return thread.advance()
    threads.append(thread)
    if thread.number and log.stamped:
        several = True
        # A thread that is older than the log has been waiting in a way that nobody saw.
        thread.mark(EventKind.ACQUIRE, id(owner) if owner in started else 0)
    if owner is not None and owner is not threading.main_thread() and not hasattr(lifetimes, "end"):
        lifetimes.end = ThreadEnd(thread, id(owner))
    return thread.advance()


@cython.cclass
class ThreadEnd:
    """Python drops a thread's local values as the thread ends, before any ``join`` returns."""

    thread: Thread
    token: uint64_t

    def __init__(self, thread: Thread, token: uint64_t) -> None:
        self.thread, self.token = thread, token

    def __del__(self) -> None:
        # After a fork, or at exit, another thread drops them.
        if own_pending() != address(self.thread.pending):
            return
        if log is not None and self.thread in threads:
            if log.stamped:
                self.thread.mark(EventKind.RELEASE, self.token)
                self.thread.mark(EventKind.THREAD_END, 0)
            threads.remove(self.thread)
        PyThread_tss_set(storage, NULL)
        alive.discard(self.thread)


def attach(new: Log | None) -> cython.int:
    """Start a log, with the calling thread as its first; or with None, end it."""
    global log, numbered, several, launcher
    log, numbered, several = new, 0, False
    threads.clear()
    started.clear()
    private_buffers.take_back(None, False)
    watch_heaps(new is not None and new.stamped)
    launcher = current()
    return 0


def start_parallel_loop() -> cython.int:
    global launcher
    thread: Thread = current()
    if log is not None and not thread.native:
        thread.flush()
        launcher = thread
    return 0


def is_checking() -> bool:
    return log is not None and log.stamped


def count_ignoring(change: cython.int) -> None:
    """This thread enters or leaves a ``check.ignore`` block."""
    thread: Thread = current()
    if log is not None:
        thread.flush()
    thread.ignoring += change


def horizon() -> int64_t:
    """A stamp below all that this PE has yet to log."""
    lowest: int64_t = log.last_stamp
    thread: Thread
    for thread in threads:
        if not thread.blocked:
            lowest = min(lowest, thread.stamp)
    return lowest - 1
