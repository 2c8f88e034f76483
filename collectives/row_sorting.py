"""The counting sort with which ``exchange`` groups its rows by destination, and keeps each one's in order."""

from __future__ import annotations

import cython
from cython import address, cast, declare, p_char, pointer, sizeof
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import uint16_t, uint64_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.pyshmem.collectives.row_sorting import Rows
from cython.cimports.pyshmem.core.indices import BLOCK, numbers_in, read_block
from cython.cimports.pyshmem.core.structs import Operand, Size

cnp.import_array()

# As many as a register has bytes.
FEW_MEMBERS = declare(Size, 8)


def note_destinations(rows: pointer[Rows], pes: pointer[Operand]) -> cnp.ndarray:
    """Check them, keep them, and count each member's rows. The result owns the memory of the tables."""
    size: Size = rows.group.size
    words: cnp.npy_intp = 2 * size + rows.count // 4 + 1
    memory: cnp.ndarray = cnp.PyArray_EMPTY(1, address(words), cnp.NPY_INTP, 0)
    sent: pointer[Size] = numbers_in(memory)
    rows.sent, rows.cursors, rows.destinations = sent, sent + size, cast(pointer[uint16_t], sent + 2 * size)
    buffer = declare(Size[BLOCK])
    first: Size = 0
    while first < rows.count:
        length: Size = min(rows.count - first, BLOCK)
        block: pointer[Size] = read_block(pes, first, length, size, buffer, "exchange", "pes")
        destinations: pointer[uint16_t] = rows.destinations + first
        for k in range(length):
            destinations[k] = block[k]
        first += BLOCK
    tally(rows.destinations, rows.count, sent, size)
    return memory


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def tally(destinations: pointer[uint16_t], count: Size, counts: pointer[Size], size: Size) -> cython.void:
    memset(counts, 0, size * sizeof(Size))
    if size > FEW_MEMBERS:
        for k in range(count):
            counts[destinations[k]] += 1
        return
    # Among a few counters, each addition would wait for an earlier one. Comparing is done by vector instructions.
    member: uint16_t
    while count:
        length: Size = min(count, BLOCK)
        for member in range(size):
            found: uint16_t = 0
            for k in range(length):
                found += destinations[k] == member
            counts[member] += found
        destinations, count = destinations + length, count - length


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def place_sized(rows: Rows, first: Size, count: Size, skip: Size, width: Size, packed: p_char) -> cython.void:
    origin: p_char = rows.data + first * rows.width + skip
    destinations: pointer[uint16_t] = rows.destinations + first
    if rows.group.size > FEW_MEMBERS:
        for k in range(count):
            memcpy(packed + rows.cursors[destinations[k]] * width, origin + k * rows.width, width)
            rows.cursors[destinations[k]] += 1
        return
    # As in `tally`, a few cursors in memory would hold each other up. Their moves are kept in the bytes of a register.
    while count:
        length: Size = min(count, 255)
        moves: uint64_t = 0
        for k in range(length):
            member: Size = destinations[k]
            place: Size = rows.cursors[member] + (moves >> 8 * member & 255)
            moves += cast(uint64_t, 1) << 8 * member
            memcpy(packed + place * width, origin + k * rows.width, width)
        for member in range(rows.group.size):
            rows.cursors[member] += moves >> 8 * member & 255
        destinations, origin, count = destinations + length, origin + length * rows.width, count - length


def sort(rows: pointer[Rows], first: Size, count: Size, skip: Size, width: Size, packed: p_char) -> cython.void:
    """Pack ``width`` bytes, from byte ``skip``, of some rows by destination. The cursors say where each one's end."""
    cursors: pointer[Size] = rows.cursors
    if count == rows.count:
        memcpy(cursors, rows.sent, rows.group.size * sizeof(Size))
    else:
        tally(rows.destinations + first, count, cursors, rows.group.size)
    start: Size = 0
    for member in range(rows.group.size):
        cursors[member], start = start, start + cursors[member]
    # With a constant size, the compiler turns memcpy into one load and one store.
    if width == 8:
        place_sized(rows[0], first, count, skip, 8, packed)
    elif width == 4:
        place_sized(rows[0], first, count, skip, 4, packed)
    elif width == 16:
        place_sized(rows[0], first, count, skip, 16, packed)
    else:
        place_sized(rows[0], first, count, skip, width, packed)
