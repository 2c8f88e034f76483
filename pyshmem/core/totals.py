"""An atomic scatter that names the same elements again and again, as a histogram does.

An atomic instruction is slow, and far slower while other PEs want the same cache line. So the updates are first
combined in private memory, and each element then gets one, in the order of the addresses.
"""

from __future__ import annotations

import cython
from cython import NULL, address, cast, declare, p_char, pointer, sizeof
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.stdlib import free, malloc
from cython.cimports.pyshmem.core import atomics, selections, spans, transfer
from cython.cimports.pyshmem.core.indexed_structs import Indexed
from cython.cimports.pyshmem.core.indices import BLOCK, read_block
from cython.cimports.pyshmem.core.selections import Places
from cython.cimports.pyshmem.core.state import job
from cython.cimports.pyshmem.core.structs import FLOAT, SET, Atomic, AtomicOp, Size

FEWEST_UPDATES = declare(Size, 64)
# More totals than this would not stay in the cache.
MOST_TOTALS = declare(Size, 1 << 19)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def pes_named(whole: pointer[Indexed]) -> Size:
    return job.n_pes if whole.pes.rank else 1


def has_many_repeats(whole: pointer[Indexed]) -> cython.bint:
    count: Size = whole.indices.span.count
    if whole.op == SET or count < FEWEST_UPDATES:
        return False
    # A total of float16 could overflow where the updates, taken in any order, do not.
    if whole.remote.element.kind == FLOAT and whole.remote.span.itemsize == 2:
        return False
    return 0 < whole.remote.span.count <= min(2 * count, MOST_TOTALS) // pes_named(whole)


def update_by_totals(whole: pointer[Indexed]) -> cython.int:
    update = declare(Atomic)
    update.op, update.kind, update.size = (
        cast(AtomicOp, whole.op),
        whole.remote.element.kind,
        whole.remote.span.itemsize,
    )
    length, n_pes, untouched = whole.remote.span.count, pes_named(whole), atomics.identity(address(update))
    totals: pointer[uint64_t] = cast(pointer[uint64_t], malloc(length * n_pes * sizeof(uint64_t)))
    if totals == NULL:
        transfer.out_of_memory()
    try:
        for k in range(length * n_pes):
            totals[k] = untouched
        only_pe: Size = add_up(whole, update, totals)
        # From the next PE on, so that the PEs do not all start on PE 0.
        for step in range(n_pes):
            row: Size = (job.pe + 1 + step) % n_pes
            send(whole, totals + row * length, untouched, row if whole.pes.rank else only_pe)
    finally:
        free(totals)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def add_up(whole: pointer[Indexed], update: Atomic, totals: pointer[uint64_t]) -> Size:
    """``totals`` has a row for each PE; or one row if ``pes`` is one number, which is then the result."""
    slots, pe_buffer, bits = declare(Size[BLOCK]), declare(Size[BLOCK]), declare(uint64_t[BLOCK])
    values = declare(Places)
    values.values, values.value_step, values.nbytes = whole.packed, whole.step, update.size
    length: Size = whole.remote.span.count
    row_step: Size = length if whole.pes.rank else 0
    first: Size = 0
    while True:
        count: Size = min(whole.indices.span.count - first, BLOCK)
        indices = read_block(whole.indices, first, count, length, slots, whole.call, "indices")
        pes = read_block(whole.pes, first, count, job.n_pes, pe_buffer, whole.call, "pes")
        for k in range(count):
            slots[k] = pes[k] * row_step + indices[k]
        selections.read_values(address(values), first, count, bits)
        atomics.combine_each(update, totals, slots, bits, count)
        first += count
        if first == whole.indices.span.count:
            return pes[0]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def send(whole: pointer[Indexed], totals: pointer[uint64_t], untouched: uint64_t, pe: Size) -> cython.void:
    remote = address(whole.remote.span)
    offsets, bits = declare(Size[BLOCK]), declare(uint64_t[BLOCK])
    places = declare(Places)
    places.pes, places.pe_step, places.offsets, places.nbytes = address(pe), 0, offsets, remote.itemsize
    # A value is the low end of its 64 bits, which comes first on the CPUs that we run on.
    places.values, places.value_step = cast(p_char, bits), sizeof(uint64_t)
    first: Size = 0
    while first < remote.count:
        count: Size = 0
        for index in range(first, min(first + BLOCK, remote.count)):
            offsets[count], bits[count] = index, totals[index]
            count += totals[index] != untouched
        spans.offsets_of(remote, offsets, count, job.heap, offsets)
        places.count = count
        selections.write(address(places), whole.op, whole.remote.element.kind)
        first += BLOCK
