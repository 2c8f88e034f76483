"""Allocate and free symmetric memory. All PEs must make the same calls, with the same shape, dtype and alignment."""

from __future__ import annotations

import enum
import math
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from pyshmem.bounds import WORLD_HANDLE
from pyshmem.core import operands, portability
from pyshmem.core.exchange import CollectiveScope
from pyshmem.core.state import usage_error
from pyshmem.onesided.constants import Array, Index
from pyshmem.runtime.heap_reports import HeapInfo
from pyshmem.runtime.lifecycle import session
from pyshmem.runtime.requests import dimensions, request

Shape = Index | Iterable[Index]
Order = Literal["C", "F"]


class MALLOC(enum.IntFlag):
    """Hints on how memory will be used. In shared memory all uses are alike, so they change nothing."""

    ATOMICS_REMOTE = 1
    SIGNAL_REMOTE = 2


MALLOC_ATOMICS_REMOTE, MALLOC_SIGNAL_REMOTE = MALLOC


def empty(
    shape: Shape, dtype: DTypeLike = float, order: Order = "C", *, align: int | None = None, hints: int | None = None
) -> NDArray[Any]:
    """A new symmetric array, with arbitrary contents. Collective over the world."""
    return session("empty").heap.allocate("empty", shape, dtype, order, align, hints, None, False)


def zeros(
    shape: Shape, dtype: DTypeLike = float, order: Order = "C", *, align: int | None = None, hints: int | None = None
) -> NDArray[Any]:
    """A new symmetric array of zeros. Collective over the world."""
    return session("zeros").heap.allocate("zeros", shape, dtype, order, align, hints, None, True)


def ones(
    shape: Shape, dtype: DTypeLike = float, order: Order = "C", *, align: int | None = None, hints: int | None = None
) -> NDArray[Any]:
    """A new symmetric array of ones. Collective over the world."""
    return session("ones").heap.allocate("ones", shape, dtype, order, align, hints, 1, False)


def new_array(
    shape: Shape,
    dtype: DTypeLike = float,
    order: Order = "C",
    *,
    align: int | None = None,
    hints: int | None = None,
    clear: bool = True,
) -> NDArray[Any]:
    """A new symmetric array, of zeros if ``clear``. Collective over the world."""
    return session("new_array").heap.allocate("new_array", shape, dtype, order, align, hints, None, clear)


def full(
    shape: Shape,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    order: Order = "C",
    *,
    align: int | None = None,
    hints: int | None = None,
) -> NDArray[Any]:
    """A new symmetric array of ``fill_value``, which may differ by PE and is cast as by ``astype``. Collective."""
    heap = session("full").heap
    with CollectiveScope(WORLD_HANDLE, "full") as scope:
        values = np.asarray(fill_value)
        wanted = request("full", shape, values.dtype if dtype is None else dtype, order, align, hints)
        return heap.place(scope, wanted, values, False)


def array(
    obj: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    order: Literal["K", "A", "C", "F"] = "K",
    align: int | None = None,
    hints: int | None = None,
) -> NDArray[Any]:
    """A symmetric copy of ``obj``, whose values may differ by PE. Collective over the world."""
    heap = session("array").heap
    with CollectiveScope(WORLD_HANDLE, "array") as scope:
        values = np.asarray(obj, dtype)
        layout = ("F" if np.isfortran(values) else "C") if order in ("K", "A", "k", "a") else order
        return heap.place(scope, request("array", values.shape, values.dtype, layout, align, hints), values, False)


def alloc(
    count: Index, size: Index = 1, align: int | None = None, hints: int | None = None, clear: bool = True
) -> memoryview:
    """``count * size`` symmetric bytes, zeroed if ``clear``. Collective over the world, unless that is no bytes."""
    return session("alloc").heap.allocate_bytes("alloc", count, size, align, hints, clear)


def fromalloc(
    mem: Array, shape: Shape | None = None, dtype: DTypeLike | None = None, order: Order = "C"
) -> NDArray[Any]:
    """An array over the symmetric memory ``mem``, by default all of it. One length may be -1. Not collective.

    The default dtype is float64, or ``mem``'s own if that is a NumPy array.
    """
    session("fromalloc")
    operands.check_symmetric(mem, "fromalloc")
    memory = np.asarray(mem)
    item = np.dtype(memory.dtype if dtype is None and isinstance(mem, np.ndarray) else dtype)
    request("fromalloc", (), item, order, None, None)
    if shape is None:
        # Bytes may be left over if the dtype was asked for. Under the default one, they show that it is the wrong one.
        shape = -1 if dtype is None else memory.nbytes // item.itemsize
    lengths = shape_within(shape, item, memory.nbytes)
    if not memory.flags.c_contiguous or math.prod(lengths) * item.itemsize > memory.nbytes:
        raise usage_error(
            "fromalloc", f"shape={lengths} of {item} needs more than mem's {memory.nbytes} contiguous bytes"
        )
    return np.ndarray(lengths, item, memory, order=order)


def shape_within(shape: Shape, dtype: np.dtype[Any], nbytes: int) -> tuple[int, ...]:
    """``shape``, with the length that fills ``nbytes`` in place of a -1."""
    lengths = dimensions("fromalloc", shape, -1)
    if -1 not in lengths:
        return lengths
    step = -math.prod(lengths) * dtype.itemsize
    if lengths.count(-1) > 1:
        raise usage_error("fromalloc", f"shape={lengths} is unclear; only one length may be -1")
    if not step or nbytes % step:
        raise usage_error(
            "fromalloc", f"no shape={lengths} of {dtype} fills mem's {nbytes} bytes; give the dtype and every length"
        )
    return tuple(nbytes // step if length == -1 else length for length in lengths)


def realloc(a: Array | None, shape: Shape, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """A symmetric array of a new shape, which starts with the bytes of ``a`` and goes on with zeros.

    ``a`` is a whole symmetric array, which is freed, or None. The default dtype is ``a``'s, or else float64.
    Collective over the world.
    """
    heap = session("realloc").heap
    resized = heap.resize("realloc", a, shape, dtype)
    # From no bytes to no bytes there is no round, in which a target that lacks the call would have refused it.
    portability.check("realloc")
    return resized


def free(mem: Array | None) -> None:
    """Free a whole symmetric array, or what ``alloc`` gave. Collective over the world, but None is ignored at once.

    Views of the array keep their values, and its memory is not used again while one of them lives on any PE.
    """
    session("free").heap.free("free", mem)


def del_array(a: NDArray[Any] | None) -> None:
    """Free a whole symmetric array. Collective over the world."""
    session("del_array").heap.free("del_array", a)


def new_signal() -> NDArray[np.uint64]:
    """A new symmetric signal, set to 0. Collective over the world."""
    return session("new_signal").heap.allocate("new_signal", 1, np.uint64, "C", None, None, None, True)


def del_signal(signal: NDArray[np.uint64]) -> None:
    """Free a symmetric signal from ``new_signal``. Collective over the world."""
    session("del_signal").heap.free("del_signal", signal)


def heap_info() -> HeapInfo:
    """The symmetric heap's size, used and free bytes, largest free piece and allocation count. Not collective."""
    heap = session("heap_info").heap
    portability.check("heap_info")
    return heap.info()
