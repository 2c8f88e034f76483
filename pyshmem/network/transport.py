"""The transport of a job that spans nodes.

Puts and gets within a node are copies in shared memory. Every atomic operation goes through MPI, wherever its word is,
because MPI's atomics and the CPU's are not atomic together.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import cython
from cython import NULL, address, cast, declare, p_char, pointer
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.libc.stdint import int64_t, uint64_t, uintptr_t
from cython.cimports.pyshmem.bounds import WORLD_HANDLE
from cython.cimports.pyshmem.core import atomics, spans, structs
from cython.cimports.pyshmem.core.atomics import Amo
from cython.cimports.pyshmem.core.regions import Region
from cython.cimports.pyshmem.core.selections import Selection
from cython.cimports.pyshmem.core.state import job
from cython.cimports.pyshmem.core.structs import GET, PUT, Atomic, AtomicOp, Direction, Size, Span
from cython.cimports.pyshmem.network import window
from cython.cimports.pyshmem.network.structs import BLOCKING, LARGEST_MESSAGE, QUEUED, STARTED, Completion, Handle

from pyshmem.core.direct import Direct
from pyshmem.core.mpi_mutex import MpiLock
from pyshmem.core.route import mpi_lock
from pyshmem.errors import ShmemError
from pyshmem.network import collectives, indexed, library, rounds, serialized
from pyshmem.network.communicators import Communicators
from pyshmem.network.messages import Messages
from pyshmem.network.progress import Progress
from pyshmem.network.strides import Box, boxes
from pyshmem.network.window import Window

START_MPI_LATER = (
    "Import shmem before mpi4py.MPI, so that pyshmem starts MPI; or set MPI4PY_RC_THREAD_LEVEL=serialized for every "
    "PE, and with Open MPI 4 also OMPI_MCA_osc=sm,pt2pt"
)
FIRST_WINDOW = 8 << 20
# A blocking put of up to this many bytes is copied, so that it need not wait for the target.
SMALL = declare(Size, 8192)
STRIDED_PIECE = declare(Size, 1 << 20)
# Open MPI 5 sends a message for each run of bytes in a datatype, and slows quadratically when many are under way.
MOST_RUNS_IN_OPEN_MPI_5 = declare(Size, 1024)
# MPI keeps several words for each element that a datatype lists.
MOST_LISTED = declare(Size, 1 << 20)
# Each operation under way takes memory here and in MPI.
MOST_IN_FLIGHT = declare(Size, 512)
EVERY_CONTEXT = declare(uint64_t, ~cast(uint64_t, 0))

is_open_mpi_5 = declare(cython.bint, False)
datatype_lock = MpiLock(may_block=False)
# The buffers of the operations that may be under way. Each is added after its operation has started.
in_flight = declare(list, [])


@cython.cfunc
def complete(contexts: uint64_t) -> cython.int:
    global in_flight
    earlier: list = in_flight
    if earlier:
        in_flight = []
    with cython.nogil:
        idle: cython.bint = window.complete_all(contexts)
    if not idle and earlier is not in_flight:
        in_flight += earlier
    return 0


@cython.cfunc
def keep_until_complete(buffer: Any) -> cython.int:
    in_flight.append(buffer)
    return complete(EVERY_CONTEXT) if len(in_flight) > MOST_IN_FLIGHT else 0


@cython.cfunc
def move_flat(way: Direction, ctx: int64_t, pe: cython.int, remote: Region, local: Region, nbi: cython.bint) -> Any:
    """Between contiguous regions, or from a small one of any layout."""
    nbytes: Size = remote.span.count * remote.span.itemsize
    offset: Size = remote.span.data - job.heap
    data: p_char = local.span.data
    buffer: Any = local.owner
    completion: Completion = BLOCKING
    if way == PUT and nbytes <= SMALL:
        buffer, completion = PyBytes_FromStringAndSize(NULL, nbytes), QUEUED
        data = PyBytes_AS_STRING(buffer)
        spans.gather(data, address(local.span), local.span.data, 0, local.span.count)
    elif nbi:
        completion = QUEUED if nbytes <= SMALL else STARTED
    with cython.nogil:
        done: Size = 0
        while done < nbytes:
            piece: Size = min(nbytes - done, LARGEST_MESSAGE)
            window.transfer(way, window.bit_of(ctx), pe, offset + done, 0, data + done, piece, completion)
            done += piece
    if completion != BLOCKING:
        keep_until_complete(buffer)


@cython.cfunc
def move_strided(
    MPI: Any, way: Direction, ctx: int64_t, pe: cython.int, remote: Region, local: Region, nbi: Any
) -> Any:
    """A datatype describes the remote side, and the local side is packed a piece at a time."""
    itemsize: Size = remote.span.itemsize
    packs: cython.bint = local.span.ndim != 0
    completion: Completion = STARTED if nbi and not packs else BLOCKING
    most: Size = min(max(STRIDED_PIECE // itemsize, 1), remote.span.count)
    if is_open_mpi_5:
        run: Size = remote.shape[-1] if remote.strides[-1] == itemsize else 1
        if most > MOST_RUNS_IN_OPEN_MPI_5 * run:
            most, completion = MOST_RUNS_IN_OPEN_MPI_5 * run, BLOCKING
    scratch = PyBytes_FromStringAndSize(NULL, most * itemsize if packs else 0)
    first: Size = 0
    for box in boxes(Box(remote.offset, remote.shape, remote.strides), remote.span.count, most):
        count: Size = math.prod(box.shape)
        offset: Size = box.offset
        data: p_char = PyBytes_AS_STRING(scratch) if packs else local.span.data + first * itemsize
        with datatype_lock:
            datatype = box.datatype(MPI, itemsize) if remote.span.ndim else None
        layout: Handle = datatype.handle if datatype else 0
        with cython.nogil:
            if packs and way == PUT:
                spans.gather(data, address(local.span), local.span.data, first, count)
            window.transfer(way, window.bit_of(ctx), pe, offset, layout, data, count * itemsize, completion)
            if packs and way == GET:
                spans.scatter(address(local.span), local.span.data, first, data, count)
        if datatype:
            with datatype_lock:
                datatype.Free()
        first += count
    if completion != BLOCKING:
        keep_until_complete(local.owner)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def mpi_can_do(update: pointer[Atomic]) -> cython.bint:
    """MPI has no 16-bit floats. And without RDMA hardware, Open MPI 5 gets bitwise operations, min and max wrong."""
    if update.op >= structs.AND and is_open_mpi_5:
        return False
    return update.size > 2 or update.kind <= structs.UNSIGNED


@cython.cfunc
@cython.nogil
@cython.exceptval(1, check=True)
def fetch(contexts: uint64_t, pe: cython.int, update: pointer[Atomic]) -> uint64_t:
    old: uint64_t = 0
    if mpi_can_do(update):
        window.atomic(contexts, pe, update, address(old), BLOCKING)
        return old
    # Swapping just these bytes leaves the rest of their word to whoever is storing there.
    swap: Atomic = update[0]
    swap.op = structs.FETCH
    window.atomic(contexts, pe, address(swap), address(old), BLOCKING)
    swap.op = structs.COMPARE_SWAP
    while True:
        swap.cond, swap.value = old, atomics.combine(update, old)
        window.atomic(contexts, pe, address(swap), address(old), BLOCKING)
        if old == swap.cond:
            return old


@cython.cfunc
@cython.exceptval(check=False)
def changed(update: pointer[Atomic], old: uint64_t) -> cython.bint:
    """An operation that leaves its word as it was may be a poll, and does not count as progress."""
    if update.op == structs.FETCH or (update.op == structs.COMPARE_SWAP and old != update.cond):
        return False
    return old != (update.value if update.op <= structs.COMPARE_SWAP else atomics.combine(update, old))


class Network(Direct):
    def __init__(self, MPI: Any, comm: Any) -> None:
        """Collective."""
        global is_open_mpi_5
        if min(comm.allgather(MPI.Query_thread())) < MPI.THREAD_SERIALIZED:
            raise ShmemError(f"a job on several nodes needs MPI_THREAD_SERIALIZED or more. {START_MPI_LATER}")
        self.MPI = MPI
        library.load(MPI)
        vendor, version = MPI.get_vendor()
        is_open_mpi_5 = vendor == "Open MPI" and version[0] >= 5
        self.comm = comm.Dup()
        try:
            self.window = Window(MPI, self.comm, min(FIRST_WINDOW, job.heap_size))
        except MPI.Exception as error:
            raise ShmemError(f"MPI cannot make a window across the nodes ({error}). {START_MPI_LATER}") from None
        rounds.open(MPI, comm)
        self.communicators = Communicators(MPI, self.comm)
        if MPI.Query_thread() < MPI.THREAD_MULTIPLE:
            serialized.lock_mpi4py(MPI)
        self.progress = Progress()

    def expose(self, end: int) -> None:
        """Collective. A network card pins all of a window, so it covers only as much of the heap as has been used."""
        if end > self.window.size:
            with self.communicators.token.turn(WORLD_HANDLE, "allocate"):
                self.window.grow(min(max(end, 2 * self.window.size), job.heap_size))

    def collective(self, call: uintptr_t) -> None:
        """Move the data of a large collective that the members have agreed on. ``call`` is a ``Call``'s address."""
        collectives.run(call, self.communicators)

    def team_messages(self, handle: int, call: str) -> Messages:
        return Messages(self.communicators, handle, call)

    def put(self, ctx: int, pe: cython.int, remote: Region, local: Region, nbi: bool) -> None:
        span: pointer[Span] = address(remote.span)
        if job.heaps[pe] != NULL:
            Direct.put(self, ctx, pe, remote, local, nbi)
        elif span.ndim == 0 and (local.span.ndim == 0 or span.count * span.itemsize <= SMALL):
            move_flat(PUT, ctx, pe, remote, local, nbi)
        elif span.count * span.itemsize:
            move_strided(self.MPI, PUT, ctx, pe, remote, local, nbi)

    def get(self, ctx: int, pe: cython.int, remote: Region, local: Region, nbi: bool) -> None:
        if job.heaps[pe] != NULL:
            Direct.get(self, ctx, pe, remote, local, nbi)
        elif remote.span.ndim == 0 and local.span.ndim == 0:
            move_flat(GET, ctx, pe, remote, local, nbi)
        elif remote.span.count * remote.span.itemsize:
            move_strided(self.MPI, GET, ctx, pe, remote, local, nbi)

    def atomic(self, ctx: int64_t, pe: cython.int, amo: Amo) -> int:
        update: pointer[Atomic] = address(amo.atomic)
        result: p_char = NULL if amo.result is None else cast(Region, amo.result).span.data
        old: uint64_t = 0
        # Within a node it is done when the call returns, as the copies around it are.
        if job.heaps[pe] == NULL and mpi_can_do(update) and (result != NULL or not update.fetches):
            with cython.nogil:
                window.atomic(window.bit_of(ctx), pe, update, result, QUEUED)
            keep_until_complete(amo)
            job.updates += update.op != structs.FETCH
            return 0
        with cython.nogil:
            if pe == job.pe:
                # The caller may be polling its own word for a peer's update.
                window.poll()
            old = fetch(window.bit_of(ctx), pe, update)
        job.updates += changed(update, old)
        if result != NULL:
            atomics.store(result, update.size, old)
        return old

    def put_signal(self, ctx: int64_t, pe: cython.int, remote: Region, local: Region, signal: Amo, nbi: bool) -> None:
        self.put(ctx, pe, remote, local, nbi)
        overlaps: cython.bint = nbi and job.heaps[pe] == NULL and remote.span.count * remote.span.itemsize > SMALL
        with cython.nogil:
            overlaps = overlaps and window.defer(window.bit_of(ctx), pe, address(signal.atomic))
            if not overlaps:
                window.complete(window.bit_of(ctx), pe)
        if not overlaps:
            self.atomic(ctx, pe, signal)

    def gather(self, selections: Sequence[Selection], reads: Sequence[Region], out: Region | None) -> None:
        selection: Selection
        elsewhere = []
        for selection in selections:
            selection.load() if job.heaps[selection.pe] != NULL else elsewhere.append(selection)
        if elsewhere:
            indexed.gather(elsewhere, MOST_RUNS_IN_OPEN_MPI_5 if is_open_mpi_5 else MOST_LISTED)

    def scatter(self, selections: Sequence[Selection], reads: Sequence[Region]) -> None:
        selection: Selection
        update = declare(Atomic)
        for selection in selections:
            pe: cython.int = selection.pe
            update.op, update.kind, update.size = cast(AtomicOp, selection.op), selection.kind, selection.itemsize
            if update.op == structs.SET and job.heaps[pe] != NULL:
                selection.store()
            elif update.op == structs.SET or mpi_can_do(address(update)):
                most: Size = MOST_RUNS_IN_OPEN_MPI_5 if is_open_mpi_5 else MOST_LISTED
                keep_until_complete(indexed.scatter(selection, most, is_open_mpi_5))
                # Within a node it is done when the call returns, as the copies around it are. A large one is completed
                # so that its copy of the values can go.
                if job.heaps[pe] != NULL or selection.count * selection.itemsize > STRIDED_PIECE:
                    complete(window.bit_of(0))
            else:
                with cython.nogil:
                    for k in range(selection.count):
                        update.offset = selection.offsets[k]
                        update.value = atomics.load(selection.values + k * update.size, update.size)
                        fetch(window.bit_of(0), pe, address(update))
                job.updates += 1

    def fence(self, ctx: int64_t) -> None:
        super().fence(ctx)
        # A flush is the only order that MPI offers between puts.
        complete(window.bit_of(ctx))

    def quiet(self, ctx: int64_t, pes: Sequence[int] | None) -> None:
        # Puts within the node are the CPU's stores.
        super().quiet(ctx, pes)
        if pes is None:
            complete(window.bit_of(ctx))
            return
        pe: cython.int
        for pe in pes:
            with cython.nogil:
                window.complete(window.bit_of(ctx), pe)

    def idle(self) -> None:
        with cython.nogil:
            window.poll()

    def drain(self) -> None:
        complete(EVERY_CONTEXT)

    def reset(self) -> None:
        self.drain()
        rounds.reset()
        self.communicators.clear()

    def close(self) -> None:
        self.drain()
        self.progress.stop()
        self.communicators.clear()
        rounds.close()
        self.window.close()
        with mpi_lock:
            self.comm.Free()
        serialized.unlock_mpi4py()
