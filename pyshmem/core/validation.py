"""The checks on a call's arrays. Python callers and kernels share them, so none needs the GIL until it refuses.

Each check also cuts the spans to the items that the call moves. The small ones are inlined: together they are a good
part of the few nanoseconds that a put takes in a kernel.
"""

from __future__ import annotations

import cython
from cython import NULL, address, cast, declare, likely, pointer, unlikely
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.pyshmem.core import portability, refusals, spans, structs
from cython.cimports.pyshmem.core.atomics import sign_extended, widened
from cython.cimports.pyshmem.core.state import job
from cython.cimports.pyshmem.core.structs import PUT, Atomic, AtomicOp, Direction, Extent, Name, Operand, Size, Span
from cython.cimports.pyshmem.core.translate import allocated


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def local(operand: pointer[Operand], written: cython.bint, call: Name, argument: Name) -> cython.int:
    """Any array of this PE's, private or symmetric, that has not been freed."""
    data = operand.span.data
    usable: cython.bint = operand.writable or not written
    if cast(cython.size_t, data - job.heap) < cast(cython.size_t, job.heap_size):
        if operand.block.low != NULL:
            usable = usable and not operand.freed
        elif operand.span.count:
            usable = usable and allocated(data, data + 1)
    elif unlikely(operand.freed):
        usable = False
    return 0 if likely(usable) else refusals.memory(operand, written, call, argument)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def symmetric(operand: pointer[Operand], written: cython.bint, call: Name, argument: Name) -> cython.int:
    """An array that lies in one live allocation."""
    span: pointer[Span] = address(operand.span)
    bounds = declare(Extent)
    inside: cython.bint
    if unlikely(span.ndim):
        bounds = spans.extent(span)
    else:
        bounds.low, bounds.high = span.data, span.data + span.count * span.itemsize
    if likely(operand.block.low == NULL):
        inside = allocated(bounds.low, bounds.high)
    else:
        inside = operand.block.low <= bounds.low and bounds.high <= operand.block.high
        inside = not operand.freed and (inside or (span.count == 0 and allocated(bounds.low, bounds.high)))
    return (
        0 if likely(inside and (operand.writable or not written)) else refusals.memory(operand, written, call, argument)
    )


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def single(operand: pointer[Operand], written: cython.bint, call: Name, argument: Name) -> cython.int:
    symmetric(operand, written, call, argument)
    return 0 if likely(operand.span.count == 1) else refusals.not_single(operand.span.count, call, argument)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def same_dtype(first: pointer[Operand], second: pointer[Operand], call: Name, names: Name) -> cython.int:
    same: cython.bint = first.element == second.element or first.element.fingerprint == second.element.fingerprint
    return 0 if likely(same) else refusals.dtypes(first, second, call, names)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def same_rows(target: pointer[Operand], source: pointer[Operand], call: Name) -> cython.int:
    """Items pair in flat order, which would scramble the rows of a (2, 3) source in a (3, 4) target."""
    if likely(source.rank < 2 or target.rank < 2):
        return 0
    same: cython.bint = source.rank == target.rank
    for axis in range(1, source.rank):
        same = same and source.lengths[axis] == target.lengths[axis]
    return 0 if same else refusals.rows(target, source, call)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def at_least(number: Size, least: Size, call: Name, argument: Name) -> Size:
    return number if number >= least else refusals.too_small(number, least, call, argument)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def shorten(span: pointer[Span], count: Size, call: Name, argument: Name) -> cython.int:
    """Keep the first ``count`` items."""
    if likely(span.count == count):
        return 0
    if span.count < count:
        return refusals.too_short(span.count, count, call, argument)
    if count == 0 or (count == 1 and span.fields == NULL):
        span.ndim = 0
    elif span.ndim:
        row: Size = span.count // span.shape[0]
        span.shape[0] = (count + row - 1) // row
    span.count = count
    return 0


def blocks_in(span: pointer[Span], stride: Size, block: Size) -> Size:
    """How many blocks of ``block`` items, one every ``stride`` items, fit."""
    return (span.count - block) // stride + 1 if span.count >= block else 0


def restride(span: pointer[Span], stride: Size, block: Size, blocks: Size, call: Name, argument: Name) -> cython.int:
    """Keep only ``blocks`` such blocks."""
    if block and blocks > blocks_in(span, stride, block):
        return refusals.too_few_blocks(span.count, stride, block, blocks, call, argument)
    if stride == block or blocks <= 1 or block == 0:
        return shorten(span, blocks * block, call, argument)
    if span.ndim > 1:
        fault: Name = "is not evenly spaced, so it takes no stride; slice it and pass the view"
        return refusals.because(fault, call, argument)
    step: Size = span.strides[0] if span.ndim else span.itemsize
    shape = declare(Size[2], [blocks, block])
    strides = declare(Size[2], [stride * step, step])
    spans.reshape(span, 2, shape, strides)
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def pair(way: Direction, target: pointer[Operand], source: pointer[Operand], call: Name) -> cython.int:
    if way == PUT:
        symmetric(target, True, call, "target")
        local(source, False, call, "source")
    else:
        local(target, True, call, "target")
        symmetric(source, False, call, "source")
    same_dtype(target, source, call, "target and source")
    return portability.check_pair(target, source, call) if unlikely(portability.enforced) else 0


def transfer(
    way: Direction, target: pointer[Operand], source: pointer[Operand], size: pointer[Size], call: Name
) -> cython.int:
    """A put or a get. ``size`` is NULL if the program left it out."""
    pair(way, target, source, call)
    if unlikely(size != NULL):
        shorten(address(source.span), at_least(size[0], 0, call, "size"), call, "source")
    elif unlikely(source.scalar and target.span.count > 1):
        return refusals.scalar_source(target.span.count, call)
    else:
        same_rows(target, source, call)
    return shorten(address(target.span), source.span.count, call, "target")


def strided(
    way: Direction,
    target: pointer[Operand],
    source: pointer[Operand],
    tst: Size,
    sst: Size,
    block: Size,
    count: pointer[Size],
    call: Name,
    counted: Name,
) -> cython.int:
    """A put or a get of ``count`` blocks, or if that is NULL of as many as both sides hold. ``counted`` is its name."""
    pair(way, target, source, call)
    at_least(block, 0, call, "bsize")
    at_least(tst, max(block, 1), call, "tst")
    at_least(sst, max(block, 1), call, "sst")
    blocks: Size = min(blocks_in(address(target.span), tst, block), blocks_in(address(source.span), sst, block))
    if count != NULL:
        blocks = at_least(count[0], 0, call, counted)
    restride(address(target.span), tst, block, blocks, call, "target")
    return restride(address(source.span), sst, block, blocks, call, "source")


def atomic(operation: pointer[Atomic], op: AtomicOp, word: pointer[Operand], call: Name, argument: Name) -> cython.int:
    """Fill in ``operation``, all but its values, once ``word`` is seen to suit ``op``."""
    single(word, op != structs.FETCH, call, argument)
    kind = word.element.kind
    size: Size = word.span.itemsize
    if size < 4 or kind > structs.UNSIGNED:
        if kind == structs.OTHER or not (op == structs.ADD or (size >= 4 and op <= structs.SWAP)):
            remedy: Name = (
                "use 32- or 64-bit integers (set, fetch and swap also take float32 and float64, "
                "and add takes integers and floats of 8 to 64 bits)"
            )
            return refusals.dtype(word, remedy, call, argument)
        if op == structs.ADD and portability.enforced:
            portability.check_add(word, call, argument)
    operation.op, operation.kind, operation.size, operation.offset = op, kind, size, word.span.data - job.heap
    operation.fetches, operation.value, operation.cond = op == structs.FETCH, 0, 0
    return refusals.unaligned(size, call, argument) if operation.offset & (size - 1) else 0


def receiver(fetch: pointer[Operand], word: pointer[Operand], call: Name) -> cython.int:
    """Where a non-blocking atomic operation is to leave the old value."""
    local(fetch, True, call, "fetch")
    same_dtype(fetch, word, call, "fetch and the word")
    return 0 if fetch.span.count == 1 else refusals.not_single(fetch.span.count, call, "fetch")


def signal(
    operation: pointer[Atomic], op: AtomicOp, word: pointer[Operand], target: pointer[Span], call: Name
) -> cython.int:
    """As ``atomic``, for a signal. ``target`` is that of the put which it follows, or NULL."""
    size: Size = word.span.itemsize
    if size < 4 or word.element.kind != (structs.UNSIGNED if size == 8 else structs.SIGNED):
        return refusals.dtype(word, "use new_signal(), or one uint64 or int32 element", call, "signal")
    if unlikely(portability.enforced):
        portability.check_operand(word, call, "signal")
    atomic(operation, op, word, call, "signal")
    if target != NULL and spans.touches(target, word.span.data, word.span.data + size):
        fault: Name = "lies inside target, so the put would overwrite it; use a word outside target"
        return refusals.because(fault, call, "signal")
    return 0


def words(ivars: pointer[Operand], alone: cython.bint, call: Name, argument: Name) -> cython.int:
    """What a wait or a test looks at: one word if ``alone``, or else any number of them."""
    if alone:
        single(ivars, False, call, argument)
    else:
        symmetric(ivars, False, call, argument)
    if unlikely(portability.enforced):
        portability.check_operand(ivars, call, argument)
    if ivars.element.kind > structs.UNSIGNED:
        return refusals.dtype(ivars, "waits and tests take integers", call, argument)
    return aligned(address(ivars.span), call, argument)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def aligned(span: pointer[Span], call: Name, argument: Name) -> cython.int:
    """Symmetric words, each of which starts at a multiple of its size."""
    steps: Size = span.data - job.heap
    for axis in range(span.ndim):
        steps |= span.strides[axis]
    is_misaligned: cython.bint = span.count and steps & (span.itemsize - 1)
    return refusals.unaligned(span.itemsize, call, argument) if is_misaligned else 0


def vectors(ivars: pointer[Operand], values: pointer[Operand], status: pointer[Operand], call: Name) -> cython.int:
    """The arrays that go with the words of a wait or a test. Either may be NULL."""
    count: Size = ivars.span.count
    if status != NULL:
        local(status, False, call, "status")
        # As in shmem4py, a longer status will do.
        if status.span.count < count:
            return refusals.not_one_each(status.span.count, count, call, "status")
    if values == NULL:
        return 0
    local(values, False, call, "values")
    if values.span.count != count:
        return refusals.not_one_each(values.span.count, count, call, "values")
    if values.element.fingerprint == ivars.element.fingerprint:
        return 0
    size: cython.int = ivars.span.itemsize
    is_signed: cython.bint = ivars.element.kind == structs.SIGNED
    for index in range(count):
        bits: uint64_t = widened(spans.item(address(values.span), index), values.element)
        kept: uint64_t = sign_extended(bits, size) if is_signed else bits & (~cast(uint64_t, 0) >> (64 - 8 * size))
        if kept != bits or (values.element.kind != ivars.element.kind and cast(int64_t, bits) < 0):
            return refusals.misfit(values, index, bits, ivars, call)
    return 0
