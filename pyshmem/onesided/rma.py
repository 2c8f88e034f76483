"""Put and get. Elements pair in flat C order, and a remote view means the caller's offsets and strides on that PE."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import NULL, address, cast, declare, p_char, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pyshmem.core import operands, portability, scalars, spans, transfer, validation
from cython.cimports.pyshmem.core.atomics import load, store
from cython.cimports.pyshmem.core.regions import describe
from cython.cimports.pyshmem.core.structs import GET, OTHER, PUT, Destination, Direction, Name, Operand, Size, Span
from cython.cimports.pyshmem.onesided.ordering import Context, resolve_pe
from numpy.typing import ArrayLike

from pyshmem.onesided.constants import Array, Index

cnp.import_array()


def read_source(source: Any, operand: pointer[Operand], target: cnp.ndarray, call: Name) -> cnp.ndarray:
    """As ``operands.read``, for the source of a put, which may also be a list or a scalar."""
    if isinstance(source, cnp.ndarray) or operands.is_array(source):
        return operands.read(source, operand, call, "source")
    portability.check_feature(call, "no array")
    array: cnp.ndarray = operands.read(scalars.elements(source, target, call, "source"), operand, call, "source")
    operand.scalar = operand.rank == 0
    return array


@cython.cfunc
@cython.inline
def read_origin(way: Direction, source: Any, origin: pointer[Operand], target: cnp.ndarray, call: Name) -> cnp.ndarray:
    return read_source(source, origin, target, call) if way == PUT else operands.read(source, origin, call, "source")


@cython.cfunc
@cython.inline
def issue(
    way: Direction, at: Destination, to: pointer[Span], origin: pointer[Span], nbi: cython.bint, call: Name
) -> cython.int:
    return transfer.put(at, to, origin, nbi, call) if way == PUT else transfer.get(at, origin, to, nbi, call)


@cython.cfunc
def put_or_get(
    way: Direction, target: Any, source: Any, pe: Any, size: Any, ctx: Any, nbi: cython.bint, call: Name
) -> cython.int:
    at = declare(Destination)
    to = declare(Operand)
    origin = declare(Operand)
    count: Size = 0
    resolve_pe(address(at), pe, ctx, call)
    written: cnp.ndarray = operands.read(target, address(to), call, "target")
    _kept_alive = read_origin(way, source, address(origin), written, call)
    limit: pointer[Size] = NULL if size is None else operands.optional_index(size, address(count), call, "size")
    validation.transfer(way, address(to), address(origin), limit, call)
    return issue(way, at, address(to.span), address(origin.span), nbi, call)


@cython.cfunc
def strided(
    way: Direction, target: Any, source: Any, pe: Any, tst: Any, sst: Any, bsize: Any, count: Any, ctx: Any, call: Name
) -> cython.int:
    at = declare(Destination)
    to = declare(Operand)
    origin = declare(Operand)
    blocks: Size = 0
    resolve_pe(address(at), pe, ctx, call)
    written: cnp.ndarray = operands.read(target, address(to), call, "target")
    _kept_alive = read_origin(way, source, address(origin), written, call)
    # The "b" of ibput and ibget.
    counted: Name = "nblocks" if call[1] == ord("b") else "size"
    validation.strided(
        way,
        address(to),
        address(origin),
        operands.index(tst, call, "tst"),
        operands.index(sst, call, "sst"),
        operands.index(bsize, call, "bsize"),
        operands.optional_index(count, address(blocks), call, counted),
        call,
        counted,
    )
    return issue(way, at, address(to.span), address(origin.span), False, call)


def put(target: Array, source: ArrayLike, pe: Index, size: Index | None = None, ctx: Context | None = None) -> None:
    """Copy ``source``, or its first ``size`` elements, to ``target`` on ``pe``.

    ``source`` may be reused at once, but the data is sure to have arrived only after a ``quiet`` or a barrier.
    ``target`` must be symmetric; ``source`` is any array, a list or a scalar. Not collective.
    """
    put_or_get(PUT, target, source, pe, size, ctx, False, "put")


def get(target: Array, source: Array, pe: Index, size: Index | None = None, ctx: Context | None = None) -> None:
    """Copy ``source`` on ``pe``, or its first ``size`` elements, to ``target`` here.

    ``source`` must be symmetric; ``target`` is any array. Not collective.
    """
    put_or_get(GET, target, source, pe, size, ctx, False, "get")


def put_nbi(target: Array, source: ArrayLike, pe: Index, size: Index | None = None, ctx: Context | None = None) -> None:
    """As ``put``, but ``source`` must not change until a ``quiet``. ``target`` must be symmetric. Not collective."""
    put_or_get(PUT, target, source, pe, size, ctx, True, "put_nbi")


def get_nbi(target: Array, source: Array, pe: Index, size: Index | None = None, ctx: Context | None = None) -> None:
    """As ``get``, but ``target`` is ready only after a ``quiet``. ``source`` must be symmetric. Not collective."""
    put_or_get(GET, target, source, pe, size, ctx, True, "get_nbi")


def iput(
    target: Array,
    source: ArrayLike,
    pe: Index,
    tst: Index = 1,
    sst: Index = 1,
    size: Index | None = None,
    ctx: Context | None = None,
) -> None:
    """Put every ``sst``-th element of ``source`` in every ``tst``-th of ``target`` on ``pe``.

    By default as many move as both sides hold. ``target`` must be symmetric. Not collective.
    """
    strided(PUT, target, source, pe, tst, sst, 1, size, ctx, "iput")


def iget(
    target: Array,
    source: Array,
    pe: Index,
    tst: Index = 1,
    sst: Index = 1,
    size: Index | None = None,
    ctx: Context | None = None,
) -> None:
    """Get every ``sst``-th element of ``source`` on ``pe`` into every ``tst``-th of ``target``.

    By default as many move as both sides hold. ``source`` must be symmetric. Not collective.
    """
    strided(GET, target, source, pe, tst, sst, 1, size, ctx, "iget")


def ibput(
    target: Array,
    source: ArrayLike,
    pe: Index,
    tst: Index = 1,
    sst: Index = 1,
    bsize: Index = 1,
    nblocks: Index | None = None,
    ctx: Context | None = None,
) -> None:
    """As ``iput``, for ``nblocks`` blocks of ``bsize`` elements. ``target`` must be symmetric. Not collective."""
    strided(PUT, target, source, pe, tst, sst, bsize, nblocks, ctx, "ibput")


def ibget(
    target: Array,
    source: Array,
    pe: Index,
    tst: Index = 1,
    sst: Index = 1,
    bsize: Index = 1,
    nblocks: Index | None = None,
    ctx: Context | None = None,
) -> None:
    """As ``iget``, for ``nblocks`` blocks of ``bsize`` elements. ``source`` must be symmetric. Not collective."""
    strided(GET, target, source, pe, tst, sst, bsize, nblocks, ctx, "ibget")


def p(target: Array, value: Any, pe: Index, ctx: Context | None = None) -> None:
    """Put one value in ``target`` on ``pe``. ``target`` must be one symmetric element. Not collective."""
    at = declare(Destination)
    to = declare(Operand)
    origin = declare(Span)
    resolve_pe(address(at), pe, ctx, "p")
    array: cnp.ndarray = operands.read(target, address(to), "p", "target")
    validation.single(address(to), True, "p", "target")
    word: uint64_t = 0
    if to.element.kind == OTHER:
        converted: cnp.ndarray = scalars.converted(value, array.dtype, "p", "value")
        describe(converted, address(origin))
        if origin.count != 1:
            raise operands.wrong_type("p", "value", "one value", value)
    else:
        spans.flat(address(origin), cast(p_char, address(word)), to.span.itemsize, 1)
        store(origin.data, origin.itemsize, scalars.to_bits(value, array, to.element.kind, "p", "value"))
    transfer.put(at, address(to.span), address(origin), False, "p")


def g(source: Array, pe: Index, ctx: Context | None = None) -> Any:
    """The value of ``source`` on ``pe``. ``source`` must be one symmetric element. Not collective."""
    at = declare(Destination)
    to = declare(Span)
    origin = declare(Operand)
    resolve_pe(address(at), pe, ctx, "g")
    array: cnp.ndarray = operands.read(source, address(origin), "g", "source")
    validation.single(address(origin), False, "g", "source")
    if origin.element.kind == OTHER:
        fetched: cnp.ndarray = np.empty(1, array.dtype)
        describe(fetched, address(to))
        transfer.get(at, address(origin.span), address(to), False, "g")
        return fetched.item()
    word: uint64_t = 0
    spans.flat(address(to), cast(p_char, address(word)), origin.span.itemsize, 1)
    transfer.get(at, address(origin.span), address(to), False, "g")
    return scalars.from_bits(load(to.data, to.itemsize), origin.element.kind, to.itemsize)
