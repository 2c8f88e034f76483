"""One member's arithmetic in a reduction across nodes: its share of every source, combined in team order."""

from __future__ import annotations

import cython
from cython import NULL, address, cast, declare, p_char, pointer
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.collectives import records, reduction
from cython.cimports.pyshmem.collectives.ops import combine
from cython.cimports.pyshmem.collectives.records import BLOCK_BYTES, Call, Scratch
from cython.cimports.pyshmem.collectives.remote_records import Bulk
from cython.cimports.pyshmem.core.records import Size


def fold(bulk: pointer[Bulk], own: p_char, items: Size, into: Size) -> cython.void:
    """Combine the shares that have come in with ``own``, and store the result from item ``into`` of the target."""
    scratch = declare(Scratch)
    call: Call = bulk.call[0]
    call.source.ndim = 0
    first: Size = 0
    while first < items:
        count: Size = min(BLOCK_BYTES // call.fold.width, items - first)
        running: p_char = reduction.accumulator(address(call), into + first, address(scratch))
        left: p_char = NULL
        for member in range(call.group.size):
            row: p_char = own if member == call.group.me else bulk.incoming + bulk.received.places[member]
            buffer: p_char = cast(p_char, scratch.running[1 if member else 0])
            right: p_char = reduction.load(address(call), row, first, count, buffer, address(scratch))
            if member:
                combine(address(call.fold), running, left, right, count)
            left = running if member else right
        result: p_char = reduction.narrowed(address(call), left, count, address(scratch))
        reduction.store(address(call), call.target.data, into + first, result, count)
        first += count


def scan(bulk: pointer[Bulk], own: p_char, items: Size, into: Size) -> cython.void:
    """As ``fold``, but each other member's result takes the place of its share."""
    scratch = declare(Scratch)
    call: Call = bulk.call[0]
    call.source.ndim = 0
    inclusive: cython.bint = call.pattern == records.INSCAN
    first: Size = 0
    while first < items:
        count: Size = min(BLOCK_BYTES // call.fold.width, items - first)
        left: p_char = NULL
        for member in range(call.group.size):
            row: p_char = own if member == call.group.me else bulk.incoming + bulk.received.places[member]
            place: p_char = row + first * call.source.itemsize
            running: p_char = cast(p_char, scratch.running[member & 1])
            right: p_char = reduction.load(address(call), row, first, count, running, address(scratch))
            # An inclusive result can grow where its share stands, unless that is the program's source.
            if inclusive and (member == 0 or member != call.group.me):
                running = right
            if member:
                combine(address(call.fold), running, left, right, count)
            elif right != running:
                memcpy(running, right, count * call.fold.width)
            result: p_char = reduction.narrowed(address(call), running if inclusive else left, count, address(scratch))
            if member == call.group.me:
                reduction.store(address(call), call.target.data, into + first, result, count)
            elif result != place:
                memcpy(place, result, count * call.source.itemsize)
            left = running
        first += count
