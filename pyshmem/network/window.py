"""The MPI window over the heap, and what is under way in it. Nothing here needs the GIL, and callers release it.

An operation is *pending* until its target is flushed. MPI may hold it back until then, so a poll sends a *probe* after
it: a one-byte get with a request, which MPI must start, and which we can wait for without keeping the core.
MPI_Win_flush_local is never used: in Open MPI 4 it also waits for what it holds back for other targets, for ever.
"""

from __future__ import annotations

from typing import Any

import cython
from cython import NULL, address, cast, declare, p_char, p_void, pointer, sizeof
from cython.cimports.libc.stdint import int64_t, uint64_t, uintptr_t
from cython.cimports.libc.string import memset
from cython.cimports.pyshmem.bounds import MAX_PES
from cython.cimports.pyshmem.core import mpi_mutex, structs
from cython.cimports.pyshmem.core.state import job
from cython.cimports.pyshmem.core.structs import MIN, Atomic, Direction, Kind, Size
from cython.cimports.pyshmem.core.wait import wait_for_mpi
from cython.cimports.pyshmem.network.library import finished, mpi
from cython.cimports.pyshmem.network.structs import (
    BLOCKING,
    MOST_DEFERRED,
    STARTED,
    Completion,
    Deferred,
    Handle,
    Pending,
    Status,
)

from pyshmem.core.route import mpi_lock
from pyshmem.errors import ShmemError, UsageError
from pyshmem.network import library

# A byte of a peer's control block that nobody writes.
PROBED_OFFSET = declare(Size, 64)
# SHMEM lets any atomics meet on one word, as a lock's add and compare-and-swap do. The MPI standard lets a library
# assume that they all use one operation, and its `accumulate_ops` hint has no value that says otherwise. These hints
# say so to MPICH and to Open MPI; a library ignores those that it does not know.
ANY_ATOMICS_MAY_MEET = {
    "which_accumulate_ops": "sum,min,max,band,bor,bxor,replace,no_op,cswap",
    "acc_single_intrinsic": "false",
}

window = declare(Handle)
"""0 once it has been closed."""
unused_comm = declare(Handle)
"""A communicator on which nothing is sent. Looking there for a message makes MPI do its work."""
ops = declare(Handle[10])
# By size in bytes.
integers = declare(Handle[9])
signed_integers = declare(Handle[9])
floats = declare(Handle[9])

pending = declare(Pending[MAX_PES])
pending_pes = declare(cython.int[MAX_PES])
n_pending = declare(cython.int, 0)
deferred = declare(Deferred[MOST_DEFERRED])
n_deferred = declare(cython.int, 0)
probed = declare(cython.char)


class Window:
    """The first ``size`` bytes of every heap. All its methods are collective, and block."""

    def __init__(self, MPI: Any, comm: Any, size: int) -> None:
        global unused_comm
        self.MPI = MPI
        updates = (MPI.REPLACE, MPI.NO_OP, MPI.REPLACE, MPI.OP_NULL, MPI.SUM, MPI.BAND, MPI.BOR, MPI.BXOR)
        for code, op in enumerate((*updates, MPI.MIN, MPI.MAX)):
            ops[code] = op.handle
        # Signed words too: MPI's atomics are atomic together only if they name one datatype. Only a minimum or a
        # maximum has to name the signed one.
        for nbytes in (1, 2, 4, 8):
            integers[nbytes] = getattr(MPI, f"UINT{8 * nbytes}_T").handle
            signed_integers[nbytes] = getattr(MPI, f"INT{8 * nbytes}_T").handle
        floats[4], floats[8] = MPI.FLOAT.handle, MPI.DOUBLE.handle
        self.parent, self.unused_comm = comm, library.private(comm, MPI)
        unused_comm = self.unused_comm.handle
        self.create(size)
        mpi_mutex.complete_pending = complete_every_context

    def create(self, size: int) -> None:
        global window
        memory = self.MPI.buffer.fromaddress(cast(uintptr_t, job.heap), size)
        hints = self.MPI.Info.Create(ANY_ATOMICS_MAY_MEET)
        self.size, self.win = size, self.MPI.Win.Create(memory, 1, hints, self.parent)
        hints.Free()
        if self.win.model != self.MPI.WIN_UNIFIED:
            raise ShmemError(
                "this MPI keeps a separate copy of a window (MPI_WIN_SEPARATE), so a PE would never see in its arrays "
                "what other nodes put there; use an MPI with the unified memory model, such as MPICH or Open MPI"
            )
        self.win.Set_errhandler(self.MPI.ERRORS_ARE_FATAL)
        self.win.Lock_all(self.MPI.MODE_NOCHECK)
        window = self.win.handle

    def free(self) -> None:
        while n_pending:
            flush(pending_pes[0])
        self.win.Unlock_all()
        self.win.Free()

    def grow(self, size: int) -> None:
        # In one hold of the lock, so that other threads find the old window or the new one.
        with mpi_lock:
            self.free()
            self.create(size)

    def close(self) -> None:
        global window
        with mpi_lock:
            self.free()
            window = 0
            self.unused_comm.Free()


def bit_of(ctx: int64_t) -> uint64_t:
    return cast(uint64_t, 1) << (ctx & 63)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def mark_pending(contexts: uint64_t, pe: cython.int) -> cython.void:
    global n_pending
    if not pending[pe].contexts:
        pending[pe].place, pending_pes[n_pending] = n_pending, pe
        n_pending += 1
    pending[pe].contexts |= contexts
    pending[pe].unsent = True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def send_probe(pe: cython.int) -> cython.bint:
    """Under the lock. True once the target has answered a probe that followed the last operation."""
    target: pointer[Pending] = address(pending[pe])
    if target.probing and finished(address(target.probe)):
        target.probing = False
    if target.unsent and not target.probing:
        target.unsent, target.probing = False, True
        mpi.Rget(address(probed), 1, mpi.BYTE, pe, PROBED_OFFSET, 1, mpi.BYTE, window, address(target.probe))
    return not target.probing


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def datatype_for(op: cython.int, kind: Kind, size: cython.int) -> Handle:
    if kind == structs.FLOAT and size > 2:
        return floats[size]
    return signed_integers[size] if kind == structs.SIGNED and op >= MIN else integers[size]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def issue(pe: cython.int, update: pointer[Atomic], old: p_void) -> cython.void:
    datatype: Handle = datatype_for(update.op, update.kind, update.size)
    if update.op == structs.COMPARE_SWAP:
        mpi.Compare_and_swap(address(update.value), address(update.cond), old, datatype, pe, update.offset, window)
    elif old != NULL:
        mpi.Fetch_and_op(address(update.value), old, datatype, pe, update.offset, ops[cast(Size, update.op)], window)
    else:
        op: Handle = ops[cast(Size, update.op)]
        mpi.Accumulate(address(update.value), 1, datatype, pe, update.offset, 1, datatype, op, window)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def flush(pe: cython.int) -> cython.void:
    """Under the lock. Complete what is pending to a target, and then the signals that waited for them."""
    global n_pending, n_deferred
    target: pointer[Pending] = address(pending[pe])
    mpi.Win_flush(pe, window)
    if target.signals:
        for position in range(n_deferred):
            if deferred[position].pe == pe:
                issue(pe, address(deferred[position].signal), NULL)
        mpi.Win_flush(pe, window)
        kept: cython.int = 0
        for position in range(n_deferred):
            if deferred[position].pe != pe:
                deferred[kept] = deferred[position]
                kept += 1
        n_deferred = kept
    while target.probing and not finished(address(target.probe)):
        pass
    n_pending -= 1
    pending_pes[target.place] = pending_pes[n_pending]
    pending[pending_pes[n_pending]].place = target.place
    memset(target, 0, sizeof(Pending))


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def request_over(request: p_void) -> cython.int:
    """Closing the window completes every request, and MPI itself may be gone soon after."""
    mpi_mutex.acquire()
    over: cython.bint = not window or finished(cast(pointer[Handle], request))
    mpi_mutex.release()
    return over


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def probe_answered(subject: p_void) -> cython.int:
    target: pointer[Pending] = cast(pointer[Pending], subject)
    mpi_mutex.acquire()
    answered: cython.bint = not target.probing or finished(address(target.probe))
    mpi_mutex.release()
    return answered


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def flush_if_pending(contexts: uint64_t, pe: cython.int) -> cython.void:
    """Under the lock, which it may let go of meanwhile. Flush a target if these contexts have something pending."""
    target: pointer[Pending] = address(pending[pe])
    # A flush spins, and would keep its target from the core; once a probe is answered, it has little to wait for.
    if job.oversubscribed and pe != job.pe and target.contexts & contexts:
        for _ in range(1 + target.probing):
            send_probe(pe)
            mpi_mutex.release()
            wait_for_mpi(probe_answered, NULL, target, "quiet")
            mpi_mutex.acquire()
    if target.contexts & contexts:
        flush(pe)


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def lock_window() -> cython.int:
    """Take the lock, to start an operation. A daemon thread may get here after the main one has closed the window."""
    mpi_mutex.acquire()
    if window:
        return 0
    mpi_mutex.release()
    with cython.gil:
        raise UsageError("the runtime was finalized while this thread was in a SHMEM call")


def transfer(
    way: Direction,
    contexts: uint64_t,
    pe: cython.int,
    offset: Size,
    layout: Handle,
    data: p_char,
    nbytes: cython.int,
    completion: Completion,
) -> cython.int:
    """A put or a get. ``layout`` is the remote side's datatype, or 0 if it is contiguous."""
    count: cython.int = 1 if layout else nbytes
    layout = layout if layout else mpi.BYTE
    request: Handle = 0
    lock_window()
    job.updates += way == structs.PUT
    if way == structs.PUT or completion != BLOCKING:
        mark_pending(contexts, pe)
    if completion == BLOCKING:
        (mpi.Rput if way == structs.PUT else mpi.Rget)(
            data, nbytes, mpi.BYTE, pe, offset, count, layout, window, address(request)
        )
    else:
        (mpi.Put if way == structs.PUT else mpi.Get)(data, nbytes, mpi.BYTE, pe, offset, count, layout, window)
        if completion == STARTED:
            send_probe(pe)
    mpi_mutex.release()
    return wait_for(address(request)) if completion == BLOCKING else 0


def wait_for(request: pointer[Handle]) -> cython.int:
    return wait_for_mpi(request_over, NULL, request, "transfer")


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def listing(offsets: pointer[Size], count: cython.int, length: cython.int, datatype: Handle) -> Handle:
    """Under the lock. A datatype with ``length`` items at each offset. It may be freed while it is still in use."""
    layout: Handle = 0
    mpi.Type_create_hindexed_block(count, length, offsets, datatype, address(layout))
    mpi.Type_commit(address(layout))
    return layout


def get_each(
    pe: cython.int,
    offsets: pointer[Size],
    count: cython.int,
    itemsize: cython.int,
    values: p_char,
    request: pointer[Handle],
) -> cython.int:
    """Start a get of the element at each offset."""
    lock_window()
    layout: Handle = listing(offsets, count, itemsize, mpi.BYTE)
    mpi.Rget(values, count * itemsize, mpi.BYTE, pe, 0, 1, layout, window, request)
    mpi.Type_free(address(layout))
    mpi_mutex.release()
    return 0


def put_each(
    pe: cython.int,
    offsets: pointer[Size],
    count: cython.int,
    itemsize: cython.int,
    values: p_char,
    op: cython.int,
    kind: Kind,
) -> cython.int:
    """Start a put to the element at each offset; or, unless ``op`` is SET, an atomic update. No offset may repeat."""
    datatype: Handle = mpi.BYTE if op == structs.SET else datatype_for(op, kind, itemsize)
    length: cython.int = itemsize if op == structs.SET else 1
    lock_window()
    layout: Handle = listing(offsets, count, length, datatype)
    if op == structs.SET:
        mpi.Put(values, count * length, datatype, pe, 0, 1, layout, window)
    else:
        mpi.Accumulate(values, count, datatype, pe, 0, 1, layout, ops[op], window)
    mpi.Type_free(address(layout))
    job.updates += 1
    mark_pending(bit_of(0), pe)
    mpi_mutex.release()
    return 0


def atomic(
    contexts: uint64_t, pe: cython.int, update: pointer[Atomic], old: p_void, completion: Completion
) -> cython.int:
    """``update`` must last as long as the operation does. ``old`` may be NULL."""
    lock_window()
    issue(pe, update, old)
    mark_pending(contexts, pe)
    # To have the old value is not enough, as the target may send it before it stores the new one.
    if completion == BLOCKING:
        flush_if_pending(contexts, pe)
    mpi_mutex.release()
    return 0


def defer(contexts: uint64_t, pe: cython.int, signal: pointer[Atomic]) -> cython.bint:
    """Update a signal once all that is under way to ``pe`` is complete. False if the caller must see to that."""
    global n_deferred
    mpi_mutex.acquire()
    taken: cython.bint = pending[pe].contexts & contexts != 0 and n_deferred < MOST_DEFERRED
    if taken:
        deferred[n_deferred].pe, deferred[n_deferred].signal = pe, signal[0]
        n_deferred += 1
        pending[pe].signals += 1
    mpi_mutex.release()
    return taken


def poll() -> cython.void:
    """Serve the other nodes, and move this PE's own operations on."""
    found: cython.int = 0
    status = declare(Status)
    mpi_mutex.acquire()
    if window:
        mpi.Iprobe(job.pe, 0, unused_comm, address(found), address(status))
    for place in range(n_pending - 1, -1, -1):
        pe: cython.int = pending_pes[place]
        if send_probe(pe) and pending[pe].signals:
            flush(pe)
    mpi_mutex.release()


def complete(contexts: uint64_t, pe: cython.int) -> cython.void:
    mpi_mutex.acquire()
    flush_if_pending(contexts, pe)
    mpi_mutex.release()


def complete_all(contexts: uint64_t) -> cython.bint:
    """True if nothing is under way after it, on any context."""
    mpi_mutex.acquire()
    if n_pending > 1:
        # So that the round trips overlap.
        poll()
    # A target that another thread flushes is replaced by the last one, so going down misses none.
    place: cython.int = n_pending - 1
    while place >= 0:
        flush_if_pending(contexts, pending_pes[place])
        place = min(place, n_pending) - 1
    idle: cython.bint = n_pending == 0
    mpi_mutex.release()
    return idle


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def complete_every_context() -> cython.void:
    complete_all(~cast(uint64_t, 0))
