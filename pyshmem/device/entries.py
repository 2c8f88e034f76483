"""What kernels call for one-sided operations: the checks and the primitives of the host API. None needs the GIL."""

from __future__ import annotations

import cython
from cython import NULL, address, cast, declare, p_char, pointer, pp_char
from cython.cimports import numpy as cnp
from cython.cimports.cpython.ref import PyObject
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pyshmem.core import (
    atomics,
    exchange,
    indexed,
    operands,
    pool,
    state,
    structs,
    transfer,
    validation,
)
from cython.cimports.pyshmem.core.state import job
from cython.cimports.pyshmem.core.structs import GET, PUT, Atomic, AtomicOp, Destination, Name, Operand, Size, Span
from cython.cimports.pyshmem.core.translate import refuse_pe
from cython.cimports.pyshmem.device import refusals
from cython.cimports.pyshmem.onesided.atomics import INCREMENT

cnp.import_array()

# For calls.py, which is not compiled and so cannot read the enums.
DIRECTIONS = PUT, GET
QUORUMS = structs.ALL, structs.ANY, structs.SOME


def start(call: Name) -> cython.int:
    return 0 if job.started else state.prepare(call)


def ready(call: Name) -> cython.int:
    return 0 if job.ready else state.prepare(call)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def resolve_pe(to: pointer[Destination], pe: Size, call: Name) -> cython.int:
    """A kernel uses the default context, and world numbers."""
    ready(call)
    to.ctx, to.pe = 0, pe
    return 0 if cast(cython.size_t, pe) < cast(cython.size_t, job.n_pes) else refuse_pe(pe, job.n_pes, call)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def one_item(span: pointer[Span], data: p_char, itemsize: Size) -> cython.void:
    span.data, span.owner, span.itemsize, span.count, span.fields, span.ndim = data, NULL, itemsize, 1, NULL, 0


def find_block(operand: pointer[Operand], parent: pointer[PyObject]) -> cython.int:
    """For a read-only array, which may be one that was freed. Its address cannot tell once another has taken its place.

    ``parent`` is the Python array that the kernel was given, or NULL.
    """
    operand.block.low, operand.freed = NULL, False
    if parent != NULL and 0 <= operand.span.data - job.heap < job.heap_size:
        with cython.gil:
            if isinstance(cast(object, parent), cnp.ndarray):
                operands.note_block(operand, cast(cnp.ndarray, parent))
    return 0


def my_pe(call: Name, result: pointer[Size]) -> cython.int:
    start(call)
    result[0] = job.pe
    return 0


def n_pes(call: Name, result: pointer[Size]) -> cython.int:
    start(call)
    result[0] = job.n_pes
    return 0


def team_my_pe(call: Name, team: Size, result: pointer[Size]) -> cython.int:
    start(call)
    result[0] = pool.team_my_pe(team)
    return 0


def team_n_pes(call: Name, team: Size, result: pointer[Size]) -> cython.int:
    start(call)
    result[0] = pool.team_n_pes(team)
    return 0


def team_pe_mapping(call: Name, team: Size, pe: Size, result: pointer[Size]) -> cython.int:
    start(call)
    result[0] = pool.world_number(team, pe)
    return 0


def team_translate_pe(call: Name, src_team: Size, src_pe: Size, dest_team: Size, result: pointer[Size]) -> cython.int:
    start(call)
    result[0] = pool.translate_pe(src_team, src_pe, dest_team)
    return 0


def put(
    call: Name, target: pointer[Operand], source: pointer[Operand], pe: Size, size: pointer[Size], nbi: Size
) -> cython.int:
    to = declare(Destination)
    resolve_pe(address(to), pe, call)
    validation.transfer(PUT, target, source, size, call)
    return transfer.put(to, address(target.span), address(source.span), nbi, call)


def get(
    call: Name, target: pointer[Operand], source: pointer[Operand], pe: Size, size: pointer[Size], nbi: Size
) -> cython.int:
    to = declare(Destination)
    resolve_pe(address(to), pe, call)
    validation.transfer(GET, target, source, size, call)
    return transfer.get(to, address(source.span), address(target.span), nbi, call)


def strided(
    call: Name,
    way: Size,
    target: pointer[Operand],
    source: pointer[Operand],
    pe: Size,
    tst: Size,
    sst: Size,
    size: pointer[Size],
) -> cython.int:
    to = declare(Destination)
    resolve_pe(address(to), pe, call)
    validation.strided(cast(structs.Direction, way), target, source, tst, sst, 1, size, call, "size")
    if way == PUT:
        return transfer.put(to, address(target.span), address(source.span), False, call)
    return transfer.get(to, address(source.span), address(target.span), False, call)


def p(call: Name, target: pointer[Operand], value: p_char, pe: Size) -> cython.int:
    to = declare(Destination)
    local = declare(Span)
    resolve_pe(address(to), pe, call)
    validation.single(target, True, call, "target")
    one_item(address(local), value, target.span.itemsize)
    return transfer.put(to, address(target.span), address(local), False, call)


def g(call: Name, source: pointer[Operand], pe: Size, result: p_char) -> cython.int:
    to = declare(Destination)
    local = declare(Span)
    resolve_pe(address(to), pe, call)
    validation.single(source, False, call, "source")
    one_item(address(local), result, source.span.itemsize)
    return transfer.get(to, address(source.span), address(local), False, call)


def gather(
    call: Name, source: pointer[Operand], indices: pointer[Operand], pes: pointer[Operand], out: pointer[Operand]
) -> cython.int:
    ready(call)
    return indexed.gather(source, indices, pes, out, call)


def scatter(
    call: Name,
    target: pointer[Operand],
    indices: pointer[Operand],
    values: pointer[Operand],
    pes: pointer[Operand],
    op: Size,
) -> cython.int:
    """``op`` is 0, which is SET, if the program left it out."""
    ready(call)
    return indexed.scatter(target, indices, values, pes, op, call)


def ptr(call: Name, target: pointer[Operand], pe: Size, result: pp_char) -> cython.int:
    to = declare(Destination)
    resolve_pe(address(to), pe, call)
    validation.symmetric(target, False, call, "target")
    offset: Size = target.span.data - job.heap
    result[0] = NULL if state.reachable_heap(pe) == NULL else job.heaps[pe] + offset
    return 0


def atomic(
    call: Name,
    op: Size,
    fetch: pointer[Operand],
    word: pointer[Operand],
    cond: p_char,
    value: p_char,
    one: p_char,
    pe: Size,
    result: p_char,
) -> cython.int:
    """The old value goes to ``result``, or to ``fetch``; at least one of them is NULL."""
    to = declare(Destination)
    operation = declare(Atomic)
    old: uint64_t = 0
    resolve_pe(address(to), pe, call)
    fetches: cython.bint = fetch != NULL or result != NULL
    if op == INCREMENT:
        op, value = structs.ADD, one
    elif op == structs.SET and fetches:
        op = structs.SWAP
    argument: Name = "source" if op == structs.FETCH else "target"
    validation.atomic(address(operation), cast(AtomicOp, op), word, call, argument)
    operation.fetches = fetches
    if value != NULL:
        operation.value = atomics.load(value, operation.size)
    elif op != structs.FETCH:
        refusals.no_value(call)
    if cond != NULL:
        operation.cond = atomics.load(cond, operation.size)
    if fetch != NULL:
        validation.receiver(fetch, word, call)
    atomics.atomic(to, address(operation), address(old), NULL if fetch == NULL else address(fetch.span), call)
    if result != NULL:
        atomics.store(result, operation.size, old)
    return 0


def put_signal(
    call: Name,
    target: pointer[Operand],
    source: pointer[Operand],
    pe: Size,
    size: pointer[Size],
    nbi: Size,
    signal: pointer[Operand],
    value: p_char,
    op: Size,
) -> cython.int:
    to = declare(Destination)
    operation = declare(Atomic)
    resolve_pe(address(to), pe, call)
    validation.transfer(PUT, target, source, size, call)
    validation.signal(address(operation), cast(AtomicOp, op), signal, address(target.span), call)
    operation.value = atomics.load(value, operation.size)
    return transfer.put_signal(to, address(target.span), address(source.span), address(operation), nbi, call)


def signal_update(call: Name, op: Size, signal: pointer[Operand], value: p_char, pe: Size) -> cython.int:
    to = declare(Destination)
    operation = declare(Atomic)
    old: uint64_t = 0
    resolve_pe(address(to), pe, call)
    validation.signal(address(operation), cast(AtomicOp, op), signal, NULL, call)
    operation.value = atomics.load(value, operation.size)
    return atomics.atomic(to, address(operation), address(old), NULL, call)


def signal_fetch(call: Name, signal: pointer[Operand], result: p_char) -> cython.int:
    to = declare(Destination)
    operation = declare(Atomic)
    old: uint64_t = 0
    ready(call)
    to.ctx, to.pe = 0, job.pe
    validation.signal(address(operation), structs.FETCH, signal, NULL, call)
    atomics.atomic(to, address(operation), address(old), NULL, call)
    atomics.store(result, operation.size, old)
    return 0


def fence(call: Name) -> cython.int:
    ready(call)
    return transfer.fence(0, call)


def quiet(call: Name) -> cython.int:
    ready(call)
    return transfer.quiet(0, call)


def synchronize(call: Name, team: Size, complete: Size) -> cython.int:
    start(call)
    if pool.group_at(team) == NULL:
        refusals.team(call, team)
    return exchange.synchronize(pool.groups + team, complete, call)
