"""Atomic operations on a word of any PE's heap. Values travel as their bits, in the low end of 64."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
from cython import NULL, address, cast, declare, p_char, pointer, pp_char
from cython.cimports.libc.stdint import int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.core import halves, polls, sites, state, structs
from cython.cimports.pyshmem.core.regions import outlives_call, region
from cython.cimports.pyshmem.core.state import job
from cython.cimports.pyshmem.core.structs import MIN, Atomic, AtomicOp, Destination, Element, Name, Size, Span
from cython.cimports.pyshmem.core.wait import wake
from cython.cimports.pyshmem.platform import narrow_atomics, system
from cython.cimports.pyshmem.platform.system import ACQUIRE, SEQ_CST

OPS = ("set", "fetch", "swap", "compare_swap", "add", "and", "or", "xor", "min", "max")


def load(word: p_char, size: cython.int) -> uint64_t:
    if size == 8:
        return system.load64(cast(pointer[uint64_t], word), ACQUIRE)
    if size == 4:
        return system.load32(cast(pointer[uint32_t], word), ACQUIRE)
    if size == 2:
        return system.load16(cast(pointer[uint16_t], word), ACQUIRE)
    return system.load8(cast(pointer[uint8_t], word), ACQUIRE)


def sign_extended(bits: uint64_t, size: cython.int) -> int64_t:
    spare: cython.int = 64 - 8 * size
    return cast(int64_t, bits << spare) >> spare


def widened(word: p_char, element: pointer[Element]) -> uint64_t:
    """An integer, as 64 bits. The word need not be aligned."""
    bits: uint64_t = 0
    if cast(cython.size_t, word) & (element.itemsize - 1):
        word = cast(p_char, memcpy(address(bits), word, element.itemsize))
    bits = load(word, element.itemsize)
    return cast(uint64_t, sign_extended(bits, element.itemsize)) if element.kind == structs.SIGNED else bits


def store(place: p_char, size: cython.int, bits: uint64_t) -> cython.void:
    """A plain store, to a place that need not be aligned."""
    word: uint32_t = bits
    half: uint16_t = bits
    if size == 8:
        memcpy(place, address(bits), 8)
    elif size == 4:
        memcpy(place, address(word), 4)
    elif size == 2:
        memcpy(place, address(half), 2)
    else:
        place[0] = cast(cython.char, bits)


def swap_if(word: p_char, size: cython.int, expected: uint64_t, value: uint64_t) -> uint64_t:
    if size == 8:
        return system.swap_if64(cast(pointer[uint64_t], word), expected, value)
    if size == 4:
        return system.swap_if32(cast(pointer[uint32_t], word), expected, value)
    return system.swap_if16(cast(pointer[uint16_t], word), expected, value)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def sort_key(atomic: pointer[Atomic], bits: uint64_t) -> uint64_t:
    """Keys compare as their numbers do. Floats are in IEEE 754's total order: -0.0 before 0.0, and NaN after inf."""
    sign: uint64_t = cast(uint64_t, 1) << (8 * atomic.size - 1)
    if atomic.kind == structs.UNSIGNED:
        return bits
    return bits ^ (2 * sign - 1) if atomic.kind != structs.SIGNED and bits & sign else bits ^ sign


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def combine(atomic: pointer[Atomic], old: uint64_t) -> uint64_t:
    """The result of a bitwise operation, an addition, a minimum or a maximum."""
    if atomic.op > structs.XOR:
        is_less: cython.bint = sort_key(atomic, atomic.value) < sort_key(atomic, old)
        return atomic.value if is_less == (atomic.op == MIN) else old
    if atomic.op == structs.AND:
        return old & atomic.value
    if atomic.op == structs.OR:
        return old | atomic.value
    if atomic.op == structs.XOR:
        return old ^ atomic.value
    if atomic.kind <= structs.UNSIGNED:
        return (old + atomic.value) & (~cast(uint64_t, 0) >> (64 - 8 * atomic.size))
    if atomic.size == 8:
        doubles = declare(cython.double[2])
        memcpy(address(doubles[0]), address(old), 8)
        memcpy(address(doubles[1]), address(atomic.value), 8)
        doubles[0] += doubles[1]
        memcpy(address(old), address(doubles[0]), 8)
        return old
    if atomic.size == 4:
        return halves.bits_of(halves.float_of(old) + halves.float_of(atomic.value))
    narrow = declare(uint16_t[2])
    wide = declare(cython.float[2])
    narrow[0], narrow[1] = old, atomic.value
    halves.widen(atomic.kind, wide, narrow, 2)
    wide[0] += wide[1]
    halves.narrow(atomic.kind, narrow, wide, 1)
    return narrow[0]


def identity(atomic: pointer[Atomic]) -> uint64_t:
    """The value with which ``combine`` changes nothing."""
    sign: uint64_t = cast(uint64_t, 1) << (8 * atomic.size - 1)
    ones: uint64_t = 2 * sign - 1
    if atomic.op == MIN:
        return ones if atomic.kind == structs.UNSIGNED else sign - 1
    if atomic.op == structs.MAX:
        return 0 if atomic.kind == structs.UNSIGNED else sign if atomic.kind == structs.SIGNED else ones
    # For floats that is -0.0, since -0.0 + 0.0 is 0.0.
    return ones if atomic.op == structs.AND else sign if atomic.kind > structs.UNSIGNED else 0


def combine_each(
    atomic: Atomic, totals: pointer[uint64_t], slots: pointer[Size], values: pointer[uint64_t], count: Size
) -> cython.void:
    """As ``perform_each``, but on private words, which need no atomic instruction."""
    for k in range(count):
        atomic.value = values[k]
        totals[slots[k]] = combine(address(atomic), totals[slots[k]])


def perform(atomic: pointer[Atomic], heap: p_char) -> uint64_t:
    old: uint64_t = 0
    # A fetch that changes nothing is how a program polls a lock of its own. It is no update, and wakes nobody.
    if atomic.op == structs.FETCH:
        return load(heap + atomic.offset, atomic.size)
    if modify(atomic, heap + atomic.offset, address(old)) or not atomic.fetches:
        wake(cast(pointer[uint32_t], heap))
    return old


def perform_each(atomic: Atomic, words: pp_char, values: pointer[uint64_t], count: Size) -> cython.void:
    """Update each word with its own value. The caller wakes their PEs."""
    old: uint64_t = 0
    for k in range(count):
        atomic.value = values[k]
        modify(address(atomic), words[k], address(old))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def modify(atomic: pointer[Atomic], word: p_char, previous: pointer[uint64_t]) -> cython.bint:
    """Whether the word has changed."""
    wide: pointer[uint64_t] = cast(pointer[uint64_t], word)
    slim: pointer[uint32_t] = cast(pointer[uint32_t], word)
    old: uint64_t
    changed: cython.bint = True
    if atomic.op == structs.ADD and atomic.kind <= structs.UNSIGNED:
        if atomic.size == 8:
            old = system.add64(wide, atomic.value, SEQ_CST)
        elif atomic.size == 4:
            old = system.add32(slim, atomic.value, SEQ_CST)
        elif atomic.size == 2:
            old = narrow_atomics.add16(cast(pointer[uint16_t], word), atomic.value, SEQ_CST)
        else:
            old = narrow_atomics.add8(cast(pointer[uint8_t], word), atomic.value, SEQ_CST)
        changed = atomic.value != 0
    elif atomic.op == structs.SET or atomic.op == structs.SWAP:
        if atomic.size == 8:
            old = system.swap64(wide, atomic.value, SEQ_CST)
        else:
            old = system.swap32(slim, atomic.value, SEQ_CST)
        changed = old != atomic.value
    elif atomic.op == structs.COMPARE_SWAP:
        old = swap_if(word, atomic.size, atomic.cond, atomic.value)
        changed = old == atomic.cond and old != atomic.value
    elif atomic.op == structs.XOR and atomic.size == 8 and not atomic.fetches:
        # Random updates use this one. With no old value to give, it needs the cache line once instead of twice.
        old = 0
        system.xor64(wide, atomic.value, SEQ_CST)
    else:
        old = load(word, atomic.size)
        while True:
            expected: uint64_t = old
            new: uint64_t = combine(atomic, expected)
            # Most minima and maxima change nothing, and then need not take the cache line from its readers.
            if new == old and atomic.op > structs.XOR:
                break
            old = swap_if(word, atomic.size, expected, new)
            if old == expected:
                break
        changed = new != old
    previous[0] = old
    return changed


class Amo:
    """An atomic operation as a Python object, for the routes."""

    if TYPE_CHECKING:
        atomic: Any
        result: Any

    def __init__(self, op: str, offset: Size, value: int = 0, cond: int = 0) -> None:
        """A fetching operation on an unsigned word of 8 bytes."""
        self.atomic.op, self.atomic.kind, self.atomic.size = OPS.index(op), structs.UNSIGNED, 8
        self.atomic.offset, self.atomic.value, self.atomic.cond, self.atomic.fetches = offset, value, cond, True

    @property
    def op(self) -> str:
        return OPS[self.atomic.op]

    @property
    def size(self) -> int:
        return self.atomic.size

    @property
    def offset(self) -> int:
        return self.atomic.offset

    @property
    def fetches(self) -> bool:
        return self.atomic.fetches

    def apply(self, pe: cython.int) -> int:
        """Do it now, with the CPU's atomics, on a PE of this node. Fills ``result`` and returns the old bits."""
        if not 0 <= pe < job.n_pes or job.heaps[pe] == NULL:
            raise LookupError(f"PE {pe} is not on this node")
        old: uint64_t = perform(address(self.atomic), job.heaps[pe])
        if self.result is not None:
            store(cast(p_char, cast(cython.size_t, self.result.address)), self.atomic.size, old)
        return old


def amo_of(atomic: pointer[Atomic]) -> Amo:
    amo: Amo = Amo.__new__(Amo)
    amo.atomic = atomic[0]
    return amo


def route_atomic(
    to: Destination, atomic: pointer[Atomic], old: pointer[uint64_t], result: pointer[Span], call: Name
) -> cython.int:
    amo: Amo = amo_of(atomic)
    deferred: cython.bint = result != NULL and outlives_call(result)
    if deferred:
        amo.result = region(result)
    if job.observed:
        sites.enter(call)
    bits = state.route.atomic(to.ctx, to.pe, amo)
    if atomic.fetches and not deferred:
        old[0] = bits
        if result != NULL:
            store(result.data, atomic.size, old[0])
    return 0


def internal_atomic(op: AtomicOp, pe: cython.int, offset: Size, value: uint32_t, cond: uint32_t) -> uint32_t:
    """An operation of our own on a 32-bit word, which neither delay nor the event log meets."""
    own = declare(Atomic)
    own.op, own.kind, own.size, own.fetches = op, structs.UNSIGNED, 4, True
    own.offset, own.value, own.cond = offset, value, cond
    if not (job.spanning or job.simulated):
        return perform(address(own), job.heaps[pe])
    with cython.gil:
        return state.transport.atomic(-1, pe, amo_of(address(own)))


def atomic(
    to: Destination, atomic: pointer[Atomic], old: pointer[uint64_t], result: pointer[Span], call: Name
) -> cython.int:
    """The old bits go to ``old``; or, for a non-blocking operation, to ``result``."""
    if job.routed:
        route_atomic(to, atomic, old, result, call)
    else:
        old[0] = perform(atomic, job.heaps[to.pe])
        if result != NULL:
            store(result.data, atomic.size, old[0])
    return polls.after_read(to.pe, atomic.offset, old[0], structs.READS_BETWEEN_PAUSES) if atomic.fetches else 0
