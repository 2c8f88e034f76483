"""Signals: words that tell their PE that data has arrived. One is a symmetric uint64 or int32 element."""

from __future__ import annotations

from typing import Any

import cython
from cython import NULL, address, declare, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pyshmem.core import atomics, operands, scalars, state, transfer, validation
from cython.cimports.pyshmem.core.state import job
from cython.cimports.pyshmem.core.structs import (
    ADD,
    FETCH,
    PUT,
    SET,
    Atomic,
    AtomicOp,
    Destination,
    Name,
    Operand,
    Size,
    Span,
)
from cython.cimports.pyshmem.onesided.ordering import Context, resolve_pe
from cython.cimports.pyshmem.onesided.point_to_point import one_word
from cython.cimports.pyshmem.onesided.rma import read_source
from numpy.typing import ArrayLike

from pyshmem.onesided.constants import CMP, SIGNAL, Array, Index

SIGNAL_OPS = declare(dict, {SIGNAL.SET: SET, "set": SET, SIGNAL.ADD: ADD, "add": ADD})


@cython.cfunc
def update(
    atomic: pointer[Atomic], op: AtomicOp, signal: Any, value: Any, target: pointer[Span], call: Name
) -> cython.int:
    word = declare(Operand)
    array: cnp.ndarray = operands.read(signal, address(word), call, "signal")
    validation.signal(atomic, op, address(word), target, call)
    if op != FETCH:
        atomic.value = scalars.to_bits(value, array, atomic.kind, call, "value")
    return 0


@cython.cfunc
def with_put(
    target: Any, source: Any, pe: Any, signal: Any, value: Any, sigop: Any, size: Any, ctx: Any, nbi: cython.bint
) -> cython.int:
    call: Name = "put_signal_nbi" if nbi else "put_signal"
    at = declare(Destination)
    to = declare(Operand)
    origin = declare(Operand)
    atomic = declare(Atomic)
    count: Size = 0
    resolve_pe(address(at), pe, ctx, call)
    written: cnp.ndarray = operands.read(target, address(to), call, "target")
    _held = read_source(source, address(origin), written, call)
    limit: pointer[Size] = operands.optional_index(size, address(count), call, "size")
    validation.transfer(PUT, address(to), address(origin), limit, call)
    op = cython.cast(AtomicOp, operands.choice(SIGNAL_OPS, sigop, call, "sigop"))
    update(address(atomic), op, signal, value, address(to.span), call)
    return transfer.put_signal(at, address(to.span), address(origin.span), address(atomic), nbi, call)


@cython.cfunc
def without_put(op: AtomicOp, signal: Any, value: Any, pe: Any, ctx: Any, call: Name) -> Any:
    at = declare(Destination)
    atomic = declare(Atomic)
    old: uint64_t = 0
    resolve_pe(address(at), pe, ctx, call)
    update(address(atomic), op, signal, value, NULL, call)
    atomics.atomic(at, address(atomic), address(old), NULL, call)
    return scalars.from_bits(old, atomic.kind, atomic.size) if op == FETCH else None


def put_signal(
    target: Array,
    source: ArrayLike,
    pe: Index,
    signal: Array,
    value: Index,
    sigop: SIGNAL | str,
    size: Index | None = None,
    ctx: Context | None = None,
) -> None:
    """Put, then set ``signal`` on ``pe`` to ``value``, or add to it. Whoever sees the signal also sees the data.

    ``target`` and ``signal`` must be symmetric. Not collective.
    """
    with_put(target, source, pe, signal, value, sigop, size, ctx, False)


def put_signal_nbi(
    target: Array,
    source: ArrayLike,
    pe: Index,
    signal: Array,
    value: Index,
    sigop: SIGNAL | str,
    size: Index | None = None,
    ctx: Context | None = None,
) -> None:
    """As ``put_signal``, but ``source`` must not change until a ``quiet``.

    ``target`` and ``signal`` must be symmetric. Not collective.
    """
    with_put(target, source, pe, signal, value, sigop, size, ctx, True)


def signal_set(signal: Array, value: Index, pe: Index, ctx: Context | None = None) -> None:
    """Store ``value`` in ``signal`` on ``pe``. ``signal`` must be symmetric. Not collective."""
    without_put(SET, signal, value, pe, ctx, "signal_set")


def signal_add(signal: Array, value: Index, pe: Index, ctx: Context | None = None) -> None:
    """Add ``value`` to ``signal`` on ``pe``. ``signal`` must be symmetric. Not collective."""
    without_put(ADD, signal, value, pe, ctx, "signal_add")


def signal_fetch(signal: Array) -> int:
    """The value of this PE's ``signal``, which must be symmetric. Not collective."""
    if not job.ready:
        state.prepare("signal_fetch")
    return without_put(FETCH, signal, None, job.pe, None, "signal_fetch")


def signal_wait_until(signal: Array, cmp: CMP | str, value: Index) -> int:
    """Wait until this PE's ``signal`` meets the condition, and give its value. It must be symmetric. Not collective."""
    return one_word(signal, cmp, value, True, "signal_wait_until", "signal")
