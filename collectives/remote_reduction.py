"""Reductions and scans across nodes.

The order of MPI's own reductions depends on the library and on where the ranks are, so they serve only for integers.
Otherwise each member is sent one share of every source, and folds it in team order, as it would on one node.
"""

from __future__ import annotations

from typing import Any

import cython
from cython import NULL, address, cast, declare, p_char, pointer
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.collectives import records, reduction
from cython.cimports.pyshmem.collectives.ops import combine
from cython.cimports.pyshmem.collectives.records import BLOCK_BYTES, Call, Scratch
from cython.cimports.pyshmem.collectives.remote_movement import gather_all, in_reach
from cython.cimports.pyshmem.collectives.remote_records import BUFFER, Bulk
from cython.cimports.pyshmem.collectives.remote_trades import begin, finish, trade
from cython.cimports.pyshmem.core import lock, spans
from cython.cimports.pyshmem.core.records import SIGNED, UNSIGNED, Size, Span
from cython.cimports.pyshmem.transport.library import mpi

MPI_OPS = ("BAND", "BOR", "BXOR", "MAX", "MIN", "SUM", "PROD")


def choose_exact(bulk: pointer[Bulk], MPI: Any) -> cython.int:
    """Some libraries saturate narrow sums, or compare unsigned numbers as signed, so those are left out."""
    op, kind, size = MPI_OPS[bulk.call.fold.op], bulk.call.fold.kind, bulk.call.source.itemsize
    compares = op in ("MAX", "MIN")
    if size >= 4 and (kind == SIGNED or (kind == UNSIGNED and not compares)):
        bulk.op = getattr(MPI, op).handle
        bulk.datatype = getattr(MPI, f"{'' if compares else 'U'}INT{8 * size}_T").handle
    return 0


def reduce(bulk: pointer[Bulk]) -> cython.int:
    if bulk.op:
        return reduce_exactly(bulk)
    call: pointer[Call] = bulk.call
    members: cython.int = call.group.size
    # A scan's first member needs nothing from the others, so it has no share.
    idle: cython.int = call.pattern == records.INSCAN or call.pattern == records.EXSCAN
    most: Size = BUFFER // call.source.itemsize // (members - 1 if in_reach(address(call.source)) else members)
    first: Size = 0
    while first < call.count:
        if call.pattern == records.REDUCE_SCATTER:
            share: Size = min(most, call.count - first)
            for member in range(members):
                bulk.starts[member] = member * call.count + first
            deal_shares(bulk, share, 0, call.source.count)
            fold(bulk, share, first)
            first += share
            continue
        end: Size = min(first + most * (members - idle), call.count)
        share = (end - first + members - idle - 1) // (members - idle)
        for member in range(members + 1):
            bulk.starts[member] = min(first + max(member - idle, 0) * share, end)
        deal_shares(bulk, share, idle, end)
        into: Size = bulk.starts[call.group.me]
        items: Size = bulk.starts[call.group.me + 1] - into
        if idle:
            scan(bulk, items, into)
            return_results(bulk, share)
            if call.group.me == 0:
                lead_scan(call, first, end)
        else:
            fold(bulk, items, into)
            gather_all(bulk, address(call.target))
        first = end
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
        lock.release()
        finish(bulk)
        spans.scatter(address(call.target), call.target.data, first, bulk.incoming, items)
        first += items
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def deal_shares(bulk: pointer[Bulk], share: Size, idle: cython.int, end: Size) -> cython.int:
    """Each member but the ``idle`` first gets ``share`` items from its start, or those before ``end``, of a source."""
    me: cython.int = bulk.call.group.me
    source: pointer[Span] = address(bulk.call.source)
    size: Size = source.itemsize
    packs: cython.bint = not in_reach(source)
    for member in range(bulk.call.group.size):
        theirs: Size = 0 if member < idle else min(share, end - bulk.starts[member])
        bulk.sent.sizes[member] = theirs * size
        bulk.sent.places[member] = (member * share if packs else bulk.starts[member]) * size
        bulk.received.sizes[member] = 0 if me < idle else min(share, end - bulk.starts[me]) * size
        bulk.received.places[member] = row_of(bulk, member) * share * size
        if packs and theirs:
            spans.gather(bulk.outgoing + member * share * size, source, source.data, bulk.starts[member], theirs)
    outgoing: p_char = bulk.outgoing if packs else source.data
    bulk.own = outgoing + bulk.sent.places[me]
    return trade(bulk, outgoing, bulk.sent, bulk.incoming, bulk.received)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def row_of(bulk: pointer[Bulk], member: cython.int) -> Size:
    """The buffers have no row for the member that they belong to."""
    return member - (member > bulk.call.group.me)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def fold(bulk: pointer[Bulk], items: Size, into: Size) -> cython.void:
    """Combine every member's share, and store the result from item ``into`` of the target."""
    scratch = declare(Scratch)
    call: Call = bulk.call[0]
    call.source.ndim = 0
    first: Size = 0
    while first < items:
        count: Size = min(BLOCK_BYTES // call.fold.width, items - first)
        running: p_char = reduction.accumulator(address(call), into + first, address(scratch))
        left: p_char = NULL
        for member in range(call.group.size):
            row: p_char = bulk.own if member == call.group.me else bulk.incoming + bulk.received.places[member]
            buffer: p_char = cast(p_char, scratch.running[1 if member else 0])
            right: p_char = reduction.load(address(call), row, first, count, buffer, address(scratch))
            if member:
                combine(address(call.fold), running, left, right, count)
            left = running if member else right
        result: p_char = reduction.narrowed(address(call), left, count, address(scratch))
        reduction.store(address(call), call.target.data, into + first, result, count)
        first += count


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def scan(bulk: pointer[Bulk], items: Size, into: Size) -> cython.void:
    """As ``fold``, but the result of each other member after the first takes the place of its share."""
    scratch = declare(Scratch)
    call: Call = bulk.call[0]
    call.source.ndim = 0
    inclusive: cython.bint = call.pattern == records.INSCAN
    first: Size = 0
    while first < items:
        count: Size = min(BLOCK_BYTES // call.fold.width, items - first)
        target: p_char = call.target.data + (into + first) * call.target.itemsize
        buffer: p_char = cast(p_char, scratch.running[0])
        left: p_char = reduction.load(address(call), bulk.incoming, first, count, buffer, address(scratch))
        for member in range(1, call.group.size):
            row: p_char = bulk.own if member == call.group.me else bulk.incoming + bulk.received.places[member]
            place: p_char = row + first * call.source.itemsize
            running: p_char = cast(p_char, scratch.running[member & 1])
            right: p_char = reduction.load(address(call), row, first, count, running, address(scratch))
            # An inclusive result can grow where it is to end up.
            if inclusive and member != call.group.me:
                running = right
            elif inclusive and reduction.plain(address(call), target, call.target.ndim):
                running = target
            if inclusive or member + 1 < call.group.size:
                combine(address(call.fold), running, left, right, count)
            result: p_char = reduction.narrowed(address(call), running if inclusive else left, count, address(scratch))
            if member == call.group.me:
                reduction.store(address(call), call.target.data, into + first, result, count)
            elif result != place:
                memcpy(place, result, count * call.source.itemsize)
            left = running
        first += count


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def return_results(bulk: pointer[Bulk], share: Size) -> cython.int:
    """A scan's second trade, which mirrors the first but leaves the first member out."""
    call: pointer[Call] = bulk.call
    size: Size = call.target.itemsize
    packs: cython.bint = not in_reach(address(call.target))
    bulk.received.sizes[0] = bulk.sent.sizes[call.group.me] = 0
    for member in range(call.group.size):
        bulk.sent.places[member] = (row_of(bulk, member) * share if packs else bulk.starts[member]) * size
        if call.group.me == 0:
            bulk.sent.sizes[member] = 0
    trade(bulk, bulk.incoming, bulk.received, bulk.outgoing if packs else call.target.data, bulk.sent)
    for member in range(call.group.size if packs else 0):
        if bulk.sent.sizes[member]:
            results: p_char = bulk.outgoing + bulk.sent.places[member]
            reduction.store(call, call.target.data, bulk.starts[member], results, bulk.sent.sizes[member] // size)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def lead_scan(call: pointer[Call], first: Size, end: Size) -> cython.void:
    """The first member's result is its own source, or zeros."""
    scratch = declare(Scratch)
    members: cython.int = call.pattern == records.INSCAN
    while first < end:
        count: Size = min(BLOCK_BYTES // call.fold.width, end - first)
        items = reduction.fold_members(call, members, first, count, cast(p_char, scratch.running[0]), address(scratch))
        reduction.store(call, call.target.data, first, items, count)
        first += count
