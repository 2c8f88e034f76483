"""Put, get and their ordering. The callers have checked the operands, and both spans have the same count."""

from __future__ import annotations

import cython
from cython import NULL, address, cast, declare, p_char, pointer
from cython.cimports.libc.stdint import int64_t, uint32_t
from cython.cimports.libc.stdlib import free, malloc
from cython.cimports.pyshmem.core import polls, sites, spans, state
from cython.cimports.pyshmem.core.atomics import amo_of, perform
from cython.cimports.pyshmem.core.regions import outlives_call, region
from cython.cimports.pyshmem.core.state import job
from cython.cimports.pyshmem.core.structs import (
    GET,
    LARGEST_POLL,
    PUT,
    READS_BETWEEN_PAUSES,
    READS_BETWEEN_SIGNALS,
    WORTH_RELEASING_GIL,
    Atomic,
    Destination,
    Direction,
    Field,
    Name,
    Size,
    Span,
)
from cython.cimports.pyshmem.core.wait import wake
from cython.cimports.pyshmem.platform.gil import release_gil, restore_gil
from cython.cimports.pyshmem.platform.system import ACQUIRE, RELEASE, SEQ_CST, thread_fence


def out_of_memory() -> cython.int:
    raise MemoryError


def move(target: pointer[Span], target_data: p_char, source: pointer[Span], source_data: p_char) -> cython.int:
    nbytes: Size = source.count * source.itemsize
    contiguous: cython.bint = target.ndim == 0 and source.ndim == 0
    staged: p_char = NULL
    if not contiguous and spans.extents_meet(target, (target_data - target.data) - (source_data - source.data), source):
        staged = cast(p_char, malloc(nbytes + 1))
        if staged == NULL:
            return out_of_memory()
    saved = release_gil() if nbytes >= WORTH_RELEASING_GIL else NULL
    if staged == NULL:
        spans.copy(target, target_data, 0, source, source_data, 0, source.count)
    else:
        spans.gather(staged, source, source_data, 0, source.count)
        spans.scatter(target, target_data, 0, staged, source.count)
        free(staged)
    restore_gil(saved)
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def reorder_and_move(target: pointer[Span], to: p_char, source: pointer[Span], origin: p_char) -> cython.int:
    """The copy of a put or a get. It may reorder the axes of both spans, so a route must not be given them."""
    nbytes: Size = source.count * source.itemsize
    if target.ndim | source.ndim == 0 and nbytes < WORTH_RELEASING_GIL:
        spans.copy_bytes(to, origin, nbytes)
        return 0
    if target.ndim > 1:
        spans.into_memory_order(target, source)
    return move(target, to, source, origin)


def route_fields(
    way: Direction,
    to: Destination,
    remote: pointer[Span],
    local: pointer[Span],
    signal: pointer[Atomic],
    nbi: cython.bint,
    call: Name,
) -> cython.int:
    """Send items with gaps one field at a time, so that no route need know of gaps. A signal follows them all."""
    there = declare(Span)
    here = declare(Span)
    field: pointer[Field] = remote.fields
    while field.nbytes:
        spans.one_field(address(there), remote, field)
        spans.one_field(address(here), local, field)
        field += 1
        if signal != NULL and not field.nbytes:
            route_order(to.ctx, False, call)
            return route_transfer(way, to, address(there), address(here), signal, nbi, call)
        route_transfer(way, to, address(there), address(here), NULL, nbi, call)
    # A record with no field at all.
    spans.flat(address(there), remote.data, 1, 0)
    return 0 if signal == NULL else route_transfer(way, to, address(there), address(there), signal, nbi, call)


def route_transfer(
    way: Direction,
    to: Destination,
    remote: pointer[Span],
    local: pointer[Span],
    signal: pointer[Atomic],
    nbi: cython.bint,
    call: Name,
) -> cython.int:
    if remote.fields != NULL and remote.count:
        return route_fields(way, to, remote, local, signal, nbi, call)
    nbi = nbi and outlives_call(local)
    if job.observed:
        sites.enter(call)
    if signal != NULL:
        state.route.put_signal(to.ctx, to.pe, region(remote), region(local), amo_of(signal), nbi)
    elif way == PUT:
        state.route.put(to.ctx, to.pe, region(remote), region(local), nbi)
    else:
        state.route.get(to.ctx, to.pe, region(remote), region(local), nbi)
    return 0


def put(to: Destination, remote: pointer[Span], local: pointer[Span], nbi: cython.bint, call: Name) -> cython.int:
    heap: p_char = job.direct[to.pe]
    if heap == NULL:
        return route_transfer(PUT, to, remote, local, NULL, nbi, call)
    reorder_and_move(remote, heap + (remote.data - job.heap), local, local.data)
    wake(cast(pointer[uint32_t], heap))
    return 0


def get(to: Destination, remote: pointer[Span], local: pointer[Span], nbi: cython.bint, call: Name) -> cython.int:
    heap: p_char = job.direct[to.pe]
    if heap == NULL:
        route_transfer(GET, to, remote, local, NULL, nbi, call)
    else:
        reorder_and_move(local, local.data, remote, heap + (remote.data - job.heap))
    # On a processor that reorders, such as ARM, a later put could otherwise overtake these loads.
    thread_fence(ACQUIRE)
    if not 0 < local.count * local.itemsize <= LARGEST_POLL:
        return polls.after_any_read()
    pause_every: cython.uint = READS_BETWEEN_PAUSES if heap == NULL else READS_BETWEEN_SIGNALS
    return polls.after_get(to.pe, remote.data - job.heap, local.data, local.itemsize, pause_every)


def put_signal(
    to: Destination, remote: pointer[Span], local: pointer[Span], signal: pointer[Atomic], nbi: cython.bint, call: Name
) -> cython.int:
    if job.routed:
        return route_transfer(PUT, to, remote, local, signal, nbi, call)
    reorder_and_move(remote, job.heaps[to.pe] + (remote.data - job.heap), local, local.data)
    perform(signal, job.heaps[to.pe])
    return 0


def route_order(ctx: int64_t, complete: cython.bint, call: Name) -> cython.int:
    if job.observed:
        sites.enter(call)
    if complete:
        state.route.quiet(ctx, None)
    else:
        state.route.fence(ctx)
    return 0


def fence(ctx: int64_t, call: Name) -> cython.int:
    if job.routed:
        route_order(ctx, False, call)
    thread_fence(RELEASE)
    return 0


def quiet(ctx: int64_t, call: Name) -> cython.int:
    if job.routed:
        route_order(ctx, True, call)
    thread_fence(SEQ_CST)
    return 0
