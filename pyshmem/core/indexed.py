"""Gather and scatter, for the host and for kernels.

All the indices are checked before anything moves. Within a node the elements then move in the caller's order, with no
sorting. A route is given them sorted by PE, so that it has one transfer for each.
"""

from __future__ import annotations

import cython
import numpy as np
from cython import NULL, address, cast, declare, p_char, pointer
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.stdlib import free, malloc
from cython.cimports.pyshmem.core import (
    polls,
    portability,
    refusals,
    selections,
    sites,
    spans,
    state,
    structs,
    totals,
    transfer,
    validation,
)
from cython.cimports.pyshmem.core.indexed_structs import Indexed
from cython.cimports.pyshmem.core.indices import BLOCK, check_integers, check_pes, numbers_in, read_block, refuse_count
from cython.cimports.pyshmem.core.regions import region
from cython.cimports.pyshmem.core.selections import Places, Selection, new_selection
from cython.cimports.pyshmem.core.state import job
from cython.cimports.pyshmem.core.structs import GET, MIN, PUT, SET, Field, Name, Operand, Size, Span
from cython.cimports.pyshmem.platform.gil import release_gil, restore_gil
from cython.cimports.pyshmem.platform.system import ACQUIRE, thread_fence

LARGEST_CACHED = declare(Size, 256 << 10)  # bytes


def gather(
    source: pointer[Operand], indices: pointer[Operand], pes: pointer[Operand], out: pointer[Operand], call: Name
) -> cython.int:
    if portability.enforced:
        portability.check_operand(source, call, "source")
    validation.symmetric(source, False, call, "source")
    validation.local(out, True, call, "out")
    validation.same_dtype(out, source, call, "out and source")
    if out.span.count != indices.span.count:
        refuse_count(out.span.count, indices.span.count, "indices", call, "out")
    whole: Indexed = Indexed(GET, SET, source, indices, pes, out, call, out.span.data, out.span.itemsize, 0)
    run(address(whole))
    # On a processor that reorders, such as ARM, a later put could otherwise overtake these loads.
    thread_fence(ACQUIRE)
    nbytes: Size = out.span.count * out.span.itemsize
    if not 0 < nbytes <= structs.LARGEST_POLL:
        return polls.after_any_read()
    # A loop may wait by gathering flags.
    return polls.after_get(0, whole.place, out.span.data, out.span.itemsize, structs.READS_BETWEEN_PAUSES)


def scatter(
    target: pointer[Operand],
    indices: pointer[Operand],
    values: pointer[Operand],
    pes: pointer[Operand],
    op: cython.int,
    call: Name,
) -> cython.int:
    if portability.enforced:
        portability.check_operand(target, call, "target")
    validation.symmetric(target, True, call, "target")
    validation.local(values, False, call, "values")
    validation.same_dtype(target, values, call, "target and values")
    if values.rank and values.span.count != indices.span.count:
        refuse_count(values.span.count, indices.span.count, "indices", call, "values")
    if op != SET:
        check_op(target, op, call)
    step: Size = values.span.itemsize if values.rank else 0
    whole: Indexed = Indexed(PUT, op, target, indices, pes, values, call, values.span.data, step, 0)
    return run(address(whole))


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def check_op(target: pointer[Operand], op: cython.int, call: Name) -> cython.int:
    last_kind = structs.BFLOAT if op == structs.ADD else structs.FLOAT if op >= MIN else structs.UNSIGNED
    if target.element.kind > last_kind or (target.span.itemsize < 4 and op != structs.ADD):
        remedy: Name = (
            "use 32- or 64-bit integers (min and max also take float32 and float64, "
            "and add takes integers and floats of 8 to 64 bits)"
        )
        return refusals.dtype(target, remedy, call, "target")
    return validation.aligned(address(target.span), call, "target")


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def run(whole: pointer[Indexed]) -> cython.int:
    count: Size = whole.indices.span.count
    check_integers(whole.indices, whole.call, "indices")
    check_pes(whole.pes, job.n_pes, count, "indices", whole.call)
    if count == 0:
        return 0
    if job.routed:
        return route(whole)
    copies = declare(p_char[3], [NULL, NULL, NULL])
    saved = release_gil() if count >= structs.KEEP_GIL_BELOW else NULL
    try:
        keep_apart(whole, copies)
        if totals.has_many_repeats(whole):
            return totals.update_by_totals(whole)
        # A single block is checked as it is located.
        if count > BLOCK:
            check_all(whole)
        move_all(whole)
        if whole.way == GET and copies[0] != NULL:
            spans.scatter(address(whole.local.span), whole.local.span.data, 0, whole.packed, count)
    finally:
        for k in range(3):
            free(copies[k])
        restore_gil(saved)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=True)
def packed_copy(span: pointer[Span]) -> p_char:
    copy: p_char = cast(p_char, malloc(span.count * span.itemsize + 1))
    if copy == NULL:
        transfer.out_of_memory()
    spans.gather(copy, span, span.data, 0, span.count)
    return copy


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def keep_apart(whole: pointer[Indexed], copies: pointer[p_char]) -> cython.int:
    """Work on a copy of whatever the call would both read and write, as in ``gather(a, a, pes, out=a)``."""
    local: pointer[Span] = address(whole.local.span)
    if local.ndim or spans.extents_meet(local, 0, address(whole.remote.span)):
        whole.packed = copies[0] = packed_copy(local)
    written: pointer[Span] = local if whole.way == GET else address(whole.remote.span)
    for k in range(1, 3):
        numbers: pointer[Span] = address(whole.indices.span) if k == 1 else address(whole.pes.span)
        if spans.extents_meet(numbers, 0, written):
            copies[k] = packed_copy(numbers)
            spans.flat(numbers, copies[k], numbers.itemsize, numbers.count)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def check_all(whole: pointer[Indexed]) -> cython.int:
    buffer = declare(Size[BLOCK])
    count: Size = whole.indices.span.count
    first: Size = 0
    while first < count:
        length: Size = min(count - first, BLOCK)
        read_block(whole.indices, first, length, whole.remote.span.count, buffer, whole.call, "indices")
        read_block(whole.pes, first, length if whole.pes.rank else 1, job.n_pes, buffer, whole.call, "pes")
        first += BLOCK
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def locate(whole: pointer[Indexed], first: Size, places: pointer[Places], pe_buffer: pointer[Size]) -> cython.int:
    """Fill in the count, the PEs and the offsets of the block that starts at element ``first``."""
    remote: pointer[Span] = address(whole.remote.span)
    count: Size = min(whole.indices.span.count - first, BLOCK)
    offsets: pointer[Size] = places.offsets
    indices: pointer[Size] = read_block(whole.indices, first, count, remote.count, offsets, whole.call, "indices")
    places.count, places.pe_step = count, whole.pes.rank != 0
    places.pes = read_block(whole.pes, first, count if places.pe_step else 1, job.n_pes, pe_buffer, whole.call, "pes")
    spans.offsets_of(remote, indices, count, job.heap, offsets)
    if whole.way == GET and whole.indices.span.count <= structs.LARGEST_POLL:
        place: uint64_t = whole.place
        for k in range(count):
            place += (offsets[k] + (cast(uint64_t, places.pes[k * places.pe_step]) << 40)) * (2 * k + 1)
        whole.place = place
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def fields_of(span: pointer[Span], only: pointer[Field]) -> pointer[Field]:
    """The parts of an item that may be written. If that is all of it, they are listed in ``only``."""
    only[0], only[1] = Field(0, span.itemsize), Field(0, 0)
    return only if span.fields == NULL else span.fields


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def move_all(whole: pointer[Indexed]) -> cython.int:
    offsets, pe_buffer, only = declare(Size[BLOCK]), declare(Size[BLOCK]), declare(Field[2])
    places = declare(Places)
    places.offsets, places.value_step = offsets, whole.step
    # In a small array the lines are in some PE's cache, and to read one before a plain store would move it twice.
    places.prefetches = whole.remote.span.count * whole.remote.span.itemsize > LARGEST_CACHED
    field: pointer[Field] = fields_of(address(whole.remote.span), only)
    while field.nbytes:
        first: Size = 0
        while first < whole.indices.span.count:
            locate(whole, first, address(places), pe_buffer)
            for k in range(places.count if field.offset else 0):
                offsets[k] += field.offset
            places.nbytes, places.values = field.nbytes, whole.packed + first * whole.step + field.offset
            if whole.way == GET:
                selections.copy(GET, address(places))
            else:
                selections.write(address(places), whole.op, whole.remote.element.kind)
            first += BLOCK
        field += 1
    return 0


@cython.cfunc
@cython.with_gil
@cython.nogil
@cython.exceptval(-1, check=False)
def route(whole: pointer[Indexed]) -> cython.int:
    local: pointer[Span] = address(whole.local.span)
    count: Size = whole.indices.span.count
    memory = np.zeros(2 * count + job.n_pes + 1, np.intp)
    offsets: pointer[Size] = numbers_in(memory)
    # Each element's PE, and then its place once they are sorted by PE.
    ranks: pointer[Size] = offsets + count
    ends: pointer[Size] = ranks + count
    sort_by_pe(whole, offsets, ranks, ends)

    reads = [region(address(whole.indices.span)), region(address(whole.pes.span))] if job.observed else []
    packed = bytearray(local.count * local.itemsize if local.ndim else 0)
    if local.ndim:
        whole.packed = packed
        spans.gather(whole.packed, local, local.data, 0, local.count)
    only = declare(Field[2])
    field: pointer[Field] = fields_of(address(whole.remote.span), only)
    while field.nbytes:
        size: Size = field.nbytes
        values: p_char = whole.packed + field.offset
        ordered: Selection = new_selection(count, size, whole.op, whole.remote.element.kind)
        for k in range(count):
            ordered.offsets[ranks[k]] = offsets[k] + field.offset
        for k in range(count if whole.way == PUT else 0):
            spans.copy_bytes(ordered.values + ranks[k] * size, values + k * whole.step, size)
        if job.observed:
            sites.enter(whole.call)
        if whole.way == PUT:
            state.route.scatter(split(ordered, ends), [*reads, region(local)] if job.observed else reads)
        else:
            state.route.gather(split(ordered, ends), reads, region(local) if job.observed else None)
            for k in range(count):
                spans.copy_bytes(values + k * whole.step, ordered.values + ranks[k] * size, size)
        field += 1
    if local.ndim and whole.way == GET:
        spans.scatter(local, local.data, 0, whole.packed, count)
    return 0


@cython.cfunc
@cython.exceptval(-1, check=False)
def sort_by_pe(
    whole: pointer[Indexed], offsets: pointer[Size], ranks: pointer[Size], ends: pointer[Size]
) -> cython.int:
    """A counting sort, which keeps each PE's elements in order. ``ends`` starts as zeros."""
    count: Size = whole.indices.span.count
    pe_buffer = declare(Size[BLOCK])
    places = declare(Places)
    first: Size = 0
    while first < count:
        places.offsets = offsets + first
        locate(whole, first, address(places), pe_buffer)
        for k in range(places.count):
            ranks[first + k] = places.pes[k * places.pe_step]
            ends[ranks[first + k] + 1] += 1
        first += BLOCK
    for pe in range(job.n_pes):
        ends[pe + 1] += ends[pe]
    for k in range(count):
        next_place: pointer[Size] = ends + ranks[k]
        ranks[k] = next_place[0]
        next_place[0] += 1
    return 0


@cython.cfunc
def split(ordered: Selection, ends: pointer[Size]) -> list:
    """Each PE's elements. This PE's come last and the next PE's first, so that the PEs do not all start on PE 0."""
    parts = []
    for step in range(1, job.n_pes + 1):
        pe: Size = (job.pe + step) % job.n_pes
        first: Size = ends[pe - 1] if pe else 0
        if first < ends[pe]:
            ordered.pe = pe
            parts.append(ordered.part(first, ends[pe] - first))
    return parts
