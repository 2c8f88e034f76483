"""Large collectives of a team that spans nodes. MPI's non-blocking collectives move the bytes, once all have agreed.

The order of MPI's own reductions depends on the library and on where the ranks are, so they serve only for integers.
Otherwise each member is sent one share of every source, and folds it in team order, as it would on one node.
"""

from __future__ import annotations

from typing import Any

import cython
from cython import NULL, address, cast, declare, p_char, p_int, p_void, pointer, sizeof
from cython.cimports.cpython.mem import PyMem_Free, PyMem_Malloc
from cython.cimports.libc.stdint import int64_t, uintptr_t
from cython.cimports.pyshmem.collectives import records, reduction, remote_shares
from cython.cimports.pyshmem.collectives.records import Call
from cython.cimports.pyshmem.collectives.remote_records import Bulk, Table
from cython.cimports.pyshmem.core import lock, spans, state
from cython.cimports.pyshmem.core.records import MAX_PES, SIGNED, UNSIGNED, Group, Size, Span
from cython.cimports.pyshmem.core.state import job
from cython.cimports.pyshmem.core.wait import now
from cython.cimports.pyshmem.transport.library import finished, mpi
from cython.cimports.pyshmem.transport.records import Handle
from cython.cimports.pyshmem.transport.rounds import attend

# Each of the two buffers holds at least one item of the widest number for each of 16384 members.
BUFFER = declare(Size, 1 << 19)
WIDEST_ITEM = declare(Size, 32)
# MPI counts and places in an int.
LARGEST_MESSAGE = declare(Size, 1 << 30)
# In a team up to this size our own folding, with a message for each member, is as quick as MPI's tree.
FEW_MEMBERS = declare(cython.int, 8)
MPI_OPS = ("BAND", "BOR", "BXOR", "MAX", "MIN", "SUM", "PROD")
ABANDON_AFTER = declare(int64_t, 1_000_000_000)

# One block of memory is kept between calls, as its pages would otherwise be faulted in each time.
spare = declare(p_char, NULL)


def run(call: pointer[Call], counts: list) -> cython.int:
    """``counts`` are the members' in a collect."""
    global spare
    group: pointer[Group] = call.group
    communicators = state.transport.communicators
    # Until the end, the team counts as interrupted.
    group.arrived = 0
    comm = communicators.borrow(group.handle, group.generation, call.name)
    memory: p_char = spare
    spare = NULL
    if memory == NULL:
        memory = cast(p_char, PyMem_Malloc(2 * BUFFER + 64 + (MAX_PES + 1) * (sizeof(Size) + 4 * sizeof(cython.int))))
    if memory == NULL:
        raise MemoryError
    bulk = declare(Bulk)
    bulk.call, bulk.comm, bulk.op = call, comm.handle, 0
    if call.pattern == records.REDUCE and group.size > FEW_MEMBERS:
        choose_exact(address(bulk), state.transport.MPI)
    bulk.outgoing = memory + (-cast(uintptr_t, memory) & 63)
    bulk.incoming = bulk.outgoing + BUFFER
    bulk.starts = cast(pointer[Size], bulk.incoming + BUFFER)
    tables: p_int = cast(p_int, bulk.starts + group.size + 1)
    bulk.sent.sizes, bulk.sent.places = tables, tables + group.size
    bulk.received.sizes, bulk.received.places = tables + 2 * group.size, tables + 3 * group.size
    bulk.starts[0] = 0
    for member in range(group.size):
        bulk.starts[member + 1] = bulk.starts[member] + (call.count if counts is None else cast(Size, counts[member]))
    # If this raises, MPI may go on using the memory, so it is not freed.
    with cython.nogil:
        work(address(bulk))
    PyMem_Free(spare)
    spare = memory
    communicators.give_back(group.handle, comm)
    group.arrived = group.size
    return 0


@cython.cfunc
def choose_exact(bulk: pointer[Bulk], MPI: Any) -> cython.int:
    """Some libraries saturate narrow sums, or compare unsigned numbers as signed, so those are left out."""
    op, kind, size = MPI_OPS[bulk.call.fold.op], bulk.call.fold.kind, bulk.call.source.itemsize
    compares = op in ("MAX", "MIN")
    if size >= 4 and (kind == SIGNED or (kind == UNSIGNED and not compares)):
        bulk.op = getattr(MPI, op).handle
        bulk.datatype = getattr(MPI, f"{'' if compares else 'U'}INT{8 * size}_T").handle
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def work(bulk: pointer[Bulk]) -> cython.int:
    call: pointer[Call] = bulk.call
    if call.pattern >= records.REDUCE:
        return reduce_exactly(bulk) if bulk.op else reduce(bulk)
    # Copies of the spans, which the event log has yet to read.
    target: Span = call.target
    source: Span = call.source
    scale: Size = split_items(address(target))
    split_items(address(source))
    count: Size = call.count * scale
    if call.pattern == records.ALLTOALL:
        return alltoall(bulk, address(target), address(source), count)
    if call.pattern == records.BROADCAST:
        return broadcast(bulk, address(target), address(source), count)
    for member in range(call.group.size + 1):
        bulk.starts[member] *= scale
    spans.copy(address(target), target.data, bulk.starts[call.group.me], address(source), source.data, 0, count)
    return gather_all(bulk, address(target))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def split_items(span: pointer[Span]) -> Size:
    """Make the items of a wide dtype bytes, so that a piece can end inside one. Gives how many each has become."""
    width: Size = span.itemsize
    if width <= WIDEST_ITEM:
        return 1
    if span.ndim:
        span.shape[span.ndim], span.strides[span.ndim] = width, 1
        span.ndim += 1
    span.itemsize, span.count = 1, span.count * width
    return width


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def over(subject: p_void) -> cython.int:
    lock.acquire()
    done: cython.bint = finished(address(cast(pointer[Bulk], subject).request))
    lock.release()
    return done


@cython.cfunc
def describe(subject: p_void) -> Any:
    """A transfer is bound to end, unless an alarm took a member away just as the others saw it agree."""
    stalled = now() - cast(pointer[Bulk], subject).since > ABANDON_AFTER
    return "for a member that has left" if stalled and not job.ready else None


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def begin(bulk: pointer[Bulk]) -> pointer[Handle]:
    """Take the lock, for one collective of MPI's. Gives the place for its request."""
    bulk.request, bulk.since = 0, now()
    lock.acquire()
    return address(bulk.request)


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def finish(bulk: pointer[Bulk]) -> cython.int:
    lock.release()
    return attend(over, describe, bulk, bulk.call.name)


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def broadcast(bulk: pointer[Bulk], target: pointer[Span], source: pointer[Span], count: Size) -> cython.int:
    call: pointer[Call] = bulk.call
    is_root: cython.bint = call.root == call.group.me
    packs: cython.bint = target.ndim or source.ndim
    most: Size = (BUFFER if packs else LARGEST_MESSAGE) // target.itemsize
    first: Size = 0
    while first < count:
        items: Size = min(most, count - first)
        data: p_char = bulk.incoming if packs else (source.data if is_root else target.data) + first * target.itemsize
        if packs and is_root:
            spans.gather(data, source, source.data, first, items)
        mpi.Ibcast(data, items * target.itemsize, mpi.BYTE, call.root, bulk.comm, begin(bulk))
        lock.release()
        # The root's own copy, while the others fetch theirs.
        if is_root and not call.in_place:
            spans.scatter(target, target.data, first, data, items)
        attend(over, describe, bulk, call.name)
        if packs and not is_root:
            spans.scatter(target, target.data, first, data, items)
        first += items
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def gather_all(bulk: pointer[Bulk], target: pointer[Span]) -> cython.int:
    """Each member has its own part of the target, as ``starts`` divides it. Fill in the others'."""
    group: pointer[Group] = bulk.call.group
    size: Size = target.itemsize
    most: Size = (BUFFER if target.ndim else LARGEST_MESSAGE) // size
    sizes, places = bulk.received.sizes, bulk.received.places
    first: Size = bulk.starts[0]
    while first < bulk.starts[group.size]:
        end: Size = min(first + most, bulk.starts[group.size])
        even: cython.bint = True
        for member in range(group.size):
            low: Size = min(max(bulk.starts[member], first), end)
            high: Size = min(max(bulk.starts[member + 1], first), end)
            places[member], sizes[member] = (low - first) * size, (high - low) * size
            even = even and sizes[member] == sizes[0]
        data: p_char = bulk.incoming if target.ndim else target.data + first * size
        if target.ndim and sizes[group.me]:
            own: Size = places[group.me]
            spans.gather(data + own, target, target.data, first + own // size, sizes[group.me] // size)
        if even:
            mpi.Iallgather(mpi.IN_PLACE, 0, mpi.BYTE, data, sizes[0], mpi.BYTE, bulk.comm, begin(bulk))
        else:
            mpi.Iallgatherv(mpi.IN_PLACE, 0, mpi.BYTE, data, sizes, places, mpi.BYTE, bulk.comm, begin(bulk))
        finish(bulk)
        if target.ndim:
            spans.scatter(target, target.data, first, data, end - first)
        first = end
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def trade(bulk: pointer[Bulk], outgoing: p_char, sent: Table, incoming: p_char, received: Table) -> cython.int:
    """All-to-all. What a member has for itself stays where it is."""
    me: cython.int = bulk.call.group.me
    sent.sizes[me] = received.sizes[me] = 0
    byte: Handle = mpi.BYTE
    mpi.Ialltoallv(
        outgoing, sent.sizes, sent.places, byte, incoming, received.sizes, received.places, byte, bulk.comm, begin(bulk)
    )
    return finish(bulk)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def in_reach(span: pointer[Span]) -> cython.bint:
    """Whether MPI can address every item where it is."""
    return span.ndim == 0 and span.count * span.itemsize <= LARGEST_MESSAGE


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def alltoall(bulk: pointer[Bulk], target: pointer[Span], source: pointer[Span], count: Size) -> cython.int:
    group: pointer[Group] = bulk.call.group
    size: Size = target.itemsize
    packs: cython.bint = not (in_reach(target) and in_reach(source))
    most: Size = BUFFER // size // group.size if packs else count
    first: Size = 0
    while first < count:
        items: Size = min(most, count - first)
        for member in range(group.size):
            bulk.sent.sizes[member], bulk.sent.places[member] = items * size, member * items * size
            if packs and member != group.me:
                packed: p_char = bulk.outgoing + bulk.sent.places[member]
                spans.gather(packed, source, source.data, member * count + first, items)
        outgoing: p_char = bulk.outgoing if packs else source.data
        trade(bulk, outgoing, bulk.sent, bulk.incoming if packs else target.data, bulk.sent)
        for member in range(group.size if packs else 0):
            if member != group.me:
                packed = bulk.incoming + bulk.sent.places[member]
                spans.scatter(target, target.data, member * count + first, packed, items)
        first += items
    spans.copy(target, target.data, group.me * count, source, source.data, group.me * count, count)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def reduce_exactly(bulk: pointer[Bulk]) -> cython.int:
    call: pointer[Call] = bulk.call
    first: Size = 0
    while first < call.count:
        items: Size = min(BUFFER // call.source.itemsize, call.count - first)
        spans.gather(bulk.incoming, address(call.source), call.source.data, first, items)
        mpi.Iallreduce(mpi.IN_PLACE, bulk.incoming, items, bulk.datatype, bulk.op, bulk.comm, begin(bulk))
        finish(bulk)
        spans.scatter(address(call.target), call.target.data, first, bulk.incoming, items)
        first += items
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def reduce(bulk: pointer[Bulk]) -> cython.int:
    call: pointer[Call] = bulk.call
    members: cython.int = call.group.size
    most: Size = BUFFER // call.source.itemsize // members
    first: Size = 0
    while first < call.count:
        if call.pattern == records.REDUCE_SCATTER:
            share: Size = min(most, call.count - first)
            for member in range(members):
                bulk.starts[member] = member * call.count + first
            reduce_shares(bulk, share, call.source.count, first)
            first += share
        else:
            end: Size = min(first + most * members, call.count)
            share = (end - first + members - 1) // members
            for member in range(members + 1):
                bulk.starts[member] = min(first + member * share, end)
            reduce_shares(bulk, share, end, bulk.starts[call.group.me])
            first = end
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def reduce_shares(bulk: pointer[Bulk], share: Size, end: Size, into: Size) -> cython.int:
    """Each member folds ``share`` items from its start, or those before ``end``. This one's go to item ``into``."""
    call: pointer[Call] = bulk.call
    me: cython.int = call.group.me
    source: pointer[Span] = address(call.source)
    size: Size = source.itemsize
    scans: cython.bint = call.pattern == records.INSCAN or call.pattern == records.EXSCAN
    packs: cython.bint = not in_reach(source)
    items: Size = min(share, end - bulk.starts[me])
    for member in range(call.group.size):
        theirs: Size = min(share, end - bulk.starts[member])
        bulk.sent.sizes[member], bulk.received.sizes[member] = theirs * size, items * size
        bulk.received.places[member] = member * share * size
        bulk.sent.places[member] = (member * share if packs else bulk.starts[member]) * size
        if packs and theirs:
            spans.gather(bulk.outgoing + member * share * size, source, source.data, bulk.starts[member], theirs)
    outgoing: p_char = bulk.outgoing if packs else source.data
    trade(bulk, outgoing, bulk.sent, bulk.incoming, bulk.received)
    own: p_char = outgoing + bulk.sent.places[me]
    if not scans:
        remote_shares.fold(bulk, own, items, into)
        return gather_all(bulk, address(call.target)) if call.pattern == records.REDUCE else 0
    remote_shares.scan(bulk, own, items, into)
    packs = not in_reach(address(call.target))
    for member in range(call.group.size):
        bulk.sent.places[member] = (member * share if packs else bulk.starts[member]) * size
    trade(bulk, bulk.incoming, bulk.received, bulk.outgoing if packs else call.target.data, bulk.sent)
    for member in range(call.group.size if packs else 0):
        if bulk.sent.sizes[member]:
            results: p_char = bulk.outgoing + bulk.sent.places[member]
            reduction.store(call, call.target.data, bulk.starts[member], results, bulk.sent.sizes[member] // size)
    return 0
