"""Large collectives of a team that spans nodes. Once the members have agreed in a round, MPI's collectives move bytes.

MPI's own reductions are not used, as their order depends on the library and on where the ranks are. Each member is
sent one share of every source, and folds it in team order, as it would on one node.
"""

from __future__ import annotations

from typing import Any

import cython
from cython import NULL, address, cast, declare, p_char, p_int, pointer, sizeof
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.libc.stdint import uintptr_t
from cython.cimports.pyshmem.core import fold, spans
from cython.cimports.pyshmem.core.collective_structs import (
    ALLTOALL,
    BROADCAST,
    COLLECT,
    REDUCE,
    REDUCE_SCATTER,
    Call,
)
from cython.cimports.pyshmem.core.state import refusal
from cython.cimports.pyshmem.core.structs import Size, Span
from cython.cimports.pyshmem.core.team_structs import Group
from cython.cimports.pyshmem.network.mpi_collectives import addressable, allgatherv, alltoallv, broadcast
from cython.cimports.pyshmem.network.structs import LARGEST_MESSAGE, Parts, Transfer

from pyshmem.network.library import lost_memory

# The bytes in each of the two buffers, unless they need more to hold one item for each member.
BUFFER = declare(Size, 1 << 20)

# Memory is kept between calls, or its pages would be faulted in each time.
spare_memory = declare(list, [])


def run(call_address: uintptr_t, communicators: Any) -> None:
    call: pointer[Call] = cast(pointer[Call], call_address)
    group: pointer[Group] = call.group
    if call.pattern == ALLTOALL and group.size * call.target.itemsize > LARGEST_MESSAGE:
        fault = f"across nodes, one element for each of {group.size} members must fit in 1 GiB"
        raise refusal(call.name, f"{fault}; view the arrays with a smaller dtype")
    try:
        comm = communicators.borrow(group.handle, group.generation, call.name)
    finally:
        # Until the end the team counts as interrupted, though each round of the borrowing says otherwise.
        group.arrived = 0
    transfer = declare(Transfer)
    transfer.call, transfer.comm = call, comm.handle
    memory: bytes = take_memory(address(transfer))
    for member in range(group.size):
        count: Size = cast(list, call.counts)[member] if call.pattern == COLLECT else call.count
        transfer.starts[member + 1] = transfer.starts[member] + count
    try:
        with cython.nogil:
            perform(address(transfer))
    except BaseException:
        lost_memory.append(memory)
        raise
    if len(memory) < 3 * BUFFER:
        spare_memory.append(memory)
    communicators.give_back(group.handle, comm)
    group.arrived = group.size


@cython.cfunc
def take_memory(transfer: pointer[Transfer]) -> bytes:
    """Give the transfer its buffers and tables. They last as long as the result does."""
    members: Size = transfer.call.group.size
    itemsize: Size = transfer.call.target.itemsize
    transfer.room = max(BUFFER // itemsize, members if transfer.call.pattern >= ALLTOALL else 1)
    buffer: Size = (max(transfer.room * itemsize, BUFFER) + 63) & ~63
    nbytes: Size = 64 + 2 * buffer + (members + 1) * (sizeof(Size) + 4 * sizeof(cython.int))
    memory: bytes = spare_memory.pop() if spare_memory else b""
    if len(memory) < nbytes:
        memory = PyBytes_FromStringAndSize(NULL, nbytes)
    start: p_char = PyBytes_AS_STRING(memory)
    transfer.outgoing.memory = start + (-cast(uintptr_t, start) & 63)
    transfer.incoming.memory = transfer.outgoing.memory + buffer
    transfer.starts = cast(pointer[Size], transfer.incoming.memory + buffer)
    transfer.starts[0] = 0
    tables: p_int = cast(p_int, transfer.starts + members + 1)
    transfer.outgoing.sizes, transfer.outgoing.displacements = tables, tables + members
    transfer.incoming.sizes, transfer.incoming.displacements = tables + 2 * members, tables + 3 * members
    return memory


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def perform(transfer: pointer[Transfer]) -> cython.int:
    call: pointer[Call] = transfer.call
    if call.pattern == BROADCAST:
        return broadcast(transfer)
    if call.pattern == ALLTOALL:
        return alltoall(transfer)
    if call.pattern == REDUCE_SCATTER:
        return reduce_scatter(transfer)
    if call.pattern >= REDUCE:
        return reduce_or_scan(transfer)
    own: Size = transfer.starts[call.group.me]
    spans.copy(call.target, call.target.data, own, call.source, call.source.data, 0, call.count)
    return allgatherv(transfer)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def parts(span: pointer[Span], first: Size, step: Size, length: Size) -> Parts:
    made = declare(Parts)
    made.span, made.first, made.step, made.length = span, first, step, length
    return made


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def alltoall(transfer: pointer[Transfer]) -> cython.int:
    call: pointer[Call] = transfer.call
    most: Size = (
        call.count if addressable(call.source) and addressable(call.target) else transfer.room // call.group.size
    )
    first: Size = 0
    while first < call.count:
        length: Size = min(most, call.count - first)
        alltoallv(
            transfer, parts(call.source, first, call.count, length), parts(call.target, first, call.count, length)
        )
        first += length
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def receive_rows(
    transfer: pointer[Transfer], shares: Parts, length: Size, rows: pointer[Span], on_rows: pointer[Call]
) -> cython.int:
    """Send each member its share of the source. This one's, of ``length`` items, arrive as the rows of a buffer.

    ``on_rows`` becomes the same call, with those rows as the members' sources.
    """
    call: pointer[Call] = transfer.call
    spans.flat(rows, transfer.incoming.memory, call.source.itemsize, length * call.group.size)
    on_rows[0] = call[0]
    on_rows.source, on_rows.row_bytes, on_rows.in_place = rows, length * rows.itemsize, False
    return alltoallv(transfer, shares, parts(rows, 0, length, length))


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def reduce_scatter(transfer: pointer[Transfer]) -> cython.int:
    call: pointer[Call] = transfer.call
    rows = declare(Span)
    on_rows = declare(Call)
    first: Size = 0
    while first < call.count:
        length: Size = min(transfer.room // call.group.size, call.count - first)
        receive_rows(transfer, parts(call.source, first, call.count, length), length, address(rows), address(on_rows))
        fold.reduce(address(on_rows), call.group.size, 0, first, length, False)
        first += length
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def reduce_or_scan(transfer: pointer[Transfer]) -> cython.int:
    call: pointer[Call] = transfer.call
    members: cython.int = call.group.size
    rows = declare(Span)
    on_rows = declare(Call)
    first: Size = 0
    while first < call.count:
        share: Size = min(transfer.room // members, (call.count - first + members - 1) // members)
        for member in range(members + 1):
            transfer.starts[member] = min(first + member * share, call.count)
        own: Size = transfer.starts[call.group.me]
        length: Size = transfer.starts[call.group.me + 1] - own
        receive_rows(transfer, parts(call.source, first, share, share), length, address(rows), address(on_rows))
        if call.pattern == REDUCE:
            fold.reduce(address(on_rows), members, 0, own, length, False)
            allgatherv(transfer)
        else:
            # Each member's result replaces its row, and goes back the way that the row came.
            on_rows.target, on_rows.in_place = address(rows), True
            fold.scan(address(on_rows), 0, length)
            transfer.outgoing, transfer.incoming = transfer.incoming, transfer.outgoing
            alltoallv(transfer, parts(address(rows), 0, length, length), parts(call.target, first, share, share))
        first += members * share
    return 0
