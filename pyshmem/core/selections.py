"""Move elements that lie here and there in this node's heaps; and describe one PE's share of them, for the routes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
from cython import address, cast, declare, p_char, pointer, pp_char, sizeof
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.pyshmem.core import atomics
from cython.cimports.pyshmem.core.selections import AHEAD, BATCH, Places
from cython.cimports.pyshmem.core.state import job
from cython.cimports.pyshmem.core.structs import GET, PUT, SET, Atomic, AtomicOp, Direction, Kind, Size
from cython.cimports.pyshmem.core.wait import wake
from cython.cimports.pyshmem.platform.prefetch import prefetch

cnp.import_array()


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def place(heaps: pp_char, places: Places, k: Size) -> p_char:
    return heaps[places.pes[k * places.pe_step]] + places.offsets[k]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def copy_sized(way: Direction, places: Places, nbytes: Size) -> cython.void:
    heaps: pp_char = job.heaps
    for k in range(places.count):
        if places.prefetches:
            prefetch(place(heaps, places, min(k + AHEAD, places.count - 1)))
        if way == GET:
            memcpy(places.values + k * places.value_step, place(heaps, places, k), nbytes)
        else:
            memcpy(place(heaps, places, k), places.values + k * places.value_step, nbytes)


def copy(way: Direction, places: pointer[Places]) -> cython.void:
    # With a constant size, the compiler turns memcpy into one load and one store.
    if places.nbytes == 8:
        copy_sized(way, places[0], 8)
    elif places.nbytes == 4:
        copy_sized(way, places[0], 4)
    elif places.nbytes == 2:
        copy_sized(way, places[0], 2)
    elif places.nbytes == 1:
        copy_sized(way, places[0], 1)
    else:
        copy_sized(way, places[0], places.nbytes)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def bits_at(value: p_char, nbytes: Size) -> uint64_t:
    """The value need not be aligned."""
    bits: uint64_t = 0
    word: uint32_t = 0
    if nbytes == 8:
        memcpy(address(bits), value, 8)
        return bits
    if nbytes == 4:
        memcpy(address(word), value, 4)
        return word
    return atomics.load(cast(p_char, memcpy(address(bits), value, nbytes)), nbytes)


def read_values(places: pointer[Places], first: Size, count: Size, bits: pointer[uint64_t]) -> cython.void:
    values, step, nbytes = places.values + first * places.value_step, places.value_step, places.nbytes
    for k in range(count):
        bits[k] = bits_at(values + k * step, nbytes)


def write(places: pointer[Places], op: cython.int, kind: Kind) -> cython.void:
    """Plain stores, in order, if ``op`` is SET; otherwise an atomic update of each element."""
    if op == SET:
        copy(PUT, places)
    else:
        update_each(places, op, kind)
    if places.pe_step and places.count >= job.n_pes:
        # Quicker than finding out which of them were written to. Only a job on one node has several PEs here.
        for pe in range(job.n_pes):
            wake(cast(pointer[uint32_t], job.heaps[pe]))
    else:
        for k in range(places.count if places.pe_step else 1):
            wake(cast(pointer[uint32_t], job.heaps[places.pes[k]]))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def update_each(places: pointer[Places], op: cython.int, kind: Kind) -> cython.void:
    update = declare(Atomic)
    update.op, update.kind, update.size, update.fetches = cast(AtomicOp, op), kind, places.nbytes, False
    # An atomic instruction waits for all before it. So whatever can be worked out for many elements comes first.
    words, values = declare(p_char[BATCH]), declare(uint64_t[BATCH])
    first: Size = 0
    while first < places.count:
        count: Size = min(places.count - first, BATCH)
        for k in range(count):
            words[k] = place(job.heaps, places[0], first + k)
            prefetch(words[k])
        read_values(places, first, count, values)
        atomics.perform_each(update, words, values, count)
        first += count


@cython.cfunc
def new_memory(nbytes: cnp.npy_intp) -> cnp.ndarray:
    return cnp.PyArray_EMPTY(1, address(nbytes), cnp.NPY_UINT8, 0)


def new_selection(count: Size, itemsize: Size, op: cython.int, kind: Kind) -> Selection:
    made: Selection = Selection.__new__(Selection)
    made.count, made.itemsize, made.op, made.kind = count, itemsize, op, kind
    made.memory = new_memory(count * (sizeof(Size) + itemsize))
    made.offsets = cast(pointer[Size], cnp.PyArray_BYTES(made.memory))
    made.values = cast(p_char, made.offsets + count)
    return made


class Selection:
    """The elements of one PE that a gather or a scatter names: their heap offsets, and a private copy of the values."""

    if TYPE_CHECKING:
        pe: int
        count: int
        itemsize: int
        op: int
        kind: Any
        offsets: Any
        values: Any
        memory: Any

    @property
    def nbytes(self) -> int:
        return self.count * self.itemsize

    def places(self) -> Places:
        return Places(self.count, address(self.pe), 0, self.offsets, self.itemsize, self.values, self.itemsize, True)

    def part(self, first: Size, count: Size) -> Selection:
        """A view of some of the elements."""
        made: Selection = Selection.__new__(Selection)
        made.pe, made.count, made.itemsize, made.op, made.kind = self.pe, count, self.itemsize, self.op, self.kind
        made.offsets, made.values, made.memory = self.offsets + first, self.values + first * self.itemsize, self.memory
        return made

    def empty_like(self) -> Selection:
        """With room for as many elements."""
        made: Selection = new_selection(self.count, self.itemsize, self.op, self.kind)
        made.pe, made.count = self.pe, 0
        return made

    def distinct(self) -> Selection:
        """The same effect with each element named once: the last store wins, and atomic updates are combined."""
        made: Selection = self.empty_like()
        size: Size = self.itemsize
        update = declare(Atomic)
        update.op, update.kind, update.size = cast(AtomicOp, self.op), self.kind, size
        bits: cython.int = 4
        while cast(Size, 1) << bits < 2 * self.count:
            bits += 1
        # A hash table of 1 more than each offset's place in the result.
        memory: cnp.ndarray = new_memory(sizeof(Size) << bits)
        table: pointer[Size] = cast(pointer[Size], memset(cnp.PyArray_BYTES(memory), 0, sizeof(Size) << bits))
        for k in range(self.count):
            offset: Size = self.offsets[k]
            slot: Size = cast(uint64_t, offset) * cast(uint64_t, 0x9E3779B97F4A7C15) >> (64 - bits)
            while table[slot] and made.offsets[table[slot] - 1] != offset:
                slot = (slot + 1) & ((cast(Size, 1) << bits) - 1)
            is_new: cython.bint = table[slot] == 0
            if is_new:
                made.offsets[made.count] = offset
                made.count += 1
                table[slot] = made.count
            kept: p_char = made.values + (table[slot] - 1) * size
            if is_new or self.op == SET:
                memcpy(kept, self.values + k * size, size)
            else:
                update.value = bits_at(self.values + k * size, size)
                atomics.store(kept, size, atomics.combine(address(update), bits_at(kept, size)))
        return made

    def load(self) -> None:
        """Fill in the values now, from a PE of this node."""
        places: Places = self.places()
        copy(GET, address(places))

    def store(self) -> None:
        """Do it now, with the CPU's stores or atomics, on a PE of this node."""
        places: Places = self.places()
        write(address(places), self.op, self.kind)
