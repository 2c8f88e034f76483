"""Allocate and free symmetric memory. All PEs must make the same calls, with the same shape, dtype and alignment."""

from __future__ import annotations

import contextlib
import enum
import math
import operator
import sys
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from pyshmem.core import operands
from pyshmem.core.exchange import Meeting
from pyshmem.core.mapping import MAX_ALIGNMENT
from pyshmem.core.pool import WORLD_HANDLE
from pyshmem.core.state import usage_error
from pyshmem.core.translate import GRANULE
from pyshmem.onesided.constants import Array, Index
from pyshmem.runtime import lifecycle
from pyshmem.runtime.heap import Heap, HeapInfo, Request
from pyshmem.teams import whole

Shape = Index | Iterable[Index]
Order = Literal["C", "F"]
MAX_DIMENSIONS = 64


class MALLOC(enum.IntFlag):
    """Hints on how memory will be used. In shared memory all uses are alike, so they change nothing."""

    ATOMICS_REMOTE = 1
    SIGNAL_REMOTE = 2


MALLOC_ATOMICS_REMOTE, MALLOC_SIGNAL_REMOTE = MALLOC


def meet(call: str) -> tuple[Heap, Meeting]:
    return lifecycle.session(call).heap, Meeting(WORLD_HANDLE, call)


def dimensions(call: str, shape: Any) -> tuple[int, ...]:
    try:
        lengths = (
            (shape,) if type(shape) is int else tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
        )
    except TypeError:
        raise usage_error(call, f"shape must be an integer or a tuple of them, not {shape!r}", TypeError) from None
    if lengths and min(lengths) < 0:
        raise usage_error(call, f"shape={shape!r} is out of range; a length cannot be negative")
    return lengths


def request(call: str, shape: Any, dtype: Any, order: Any, align: Any, hints: Any) -> Request:
    dtype = np.dtype(dtype)
    if dtype.hasobject or not dtype.itemsize:
        raise usage_error(call, f"dtype {dtype} cannot be shared between processes; use one of a fixed size")
    if order not in ("C", "F", "c", "f"):
        raise usage_error(call, f"order={order!r} is unknown; use 'C' or 'F'")
    align = GRANULE if align is None else whole(align, call, "align")
    if not 0 < align <= MAX_ALIGNMENT or align & (align - 1):
        raise usage_error(call, f"align={align} is out of range; use a power of two up to {MAX_ALIGNMENT}")
    if hints is not None and not 0 <= whole(hints, call, "hints") <= MALLOC_ATOMICS_REMOTE | MALLOC_SIGNAL_REMOTE:
        raise usage_error(call, f"hints={hints} is unknown; combine members of MALLOC")
    lengths = dimensions(call, shape) + dtype.shape
    if len(lengths) > MAX_DIMENSIONS or math.prod(filter(None, lengths)) * dtype.itemsize > sys.maxsize:
        raise usage_error(call, f"shape={shape!r} is out of range; NumPy takes up to 64 dimensions and 2**63 bytes")
    return Request(lengths, dtype.base, order.upper() if len(lengths) > 1 else "C", align)


def allocate(
    call: str, shape: Any, dtype: Any, order: Any, align: Any, hints: Any, values: Any = None, clear: bool = False
) -> NDArray[Any]:
    heap, meeting = meet(call)
    with meeting:
        return heap.allocate(meeting, call, request(call, shape, dtype, order, align, hints), values, clear)


def release(call: str, array: Any) -> None:
    heap, meeting = meet(call)
    with meeting:
        heap.free(meeting, heap.whole_block(call, array))
    freeze(array)


def freeze(array: Any) -> None:
    """Make a later store through a freed array an error, rather than a change to whatever comes to live there."""
    if isinstance(array, np.ndarray):
        array.flags.writeable = False
    elif isinstance(array, memoryview):
        with contextlib.suppress(BufferError):
            array.release()


def empty(
    shape: Shape, dtype: DTypeLike = float, order: Order = "C", *, align: int | None = None, hints: int | None = None
) -> NDArray[Any]:
    """A new symmetric array, with arbitrary contents. Collective over the world."""
    return allocate("empty", shape, dtype, order, align, hints)


def zeros(
    shape: Shape, dtype: DTypeLike = float, order: Order = "C", *, align: int | None = None, hints: int | None = None
) -> NDArray[Any]:
    """A new symmetric array of zeros. Collective over the world."""
    return allocate("zeros", shape, dtype, order, align, hints, clear=True)


def ones(
    shape: Shape, dtype: DTypeLike = float, order: Order = "C", *, align: int | None = None, hints: int | None = None
) -> NDArray[Any]:
    """A new symmetric array of ones. Collective over the world."""
    return allocate("ones", shape, dtype, order, align, hints, 1)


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
    return allocate("new_array", shape, dtype, order, align, hints, clear=bool(clear))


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
    heap, meeting = meet("full")
    with meeting:
        values = np.asarray(fill_value)
        wanted = request("full", shape, values.dtype if dtype is None else dtype, order, align, hints)
        return heap.allocate(meeting, "full", wanted, values, False)


def array(
    obj: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    order: Literal["K", "A", "C", "F"] = "K",
    align: int | None = None,
    hints: int | None = None,
) -> NDArray[Any]:
    """A symmetric copy of ``obj``, whose values may differ by PE. Collective over the world."""
    heap, meeting = meet("array")
    with meeting:
        values = np.asarray(obj, dtype)
        layout = ("F" if np.isfortran(values) else "C") if order in ("K", "A", "k", "a") else order
        return heap.allocate(
            meeting, "array", request("array", values.shape, values.dtype, layout, align, hints), values, False
        )


def alloc(
    count: Index, size: Index = 1, align: int | None = None, hints: int | None = None, clear: bool = True
) -> memoryview:
    """``count * size`` symmetric bytes, zeroed if ``clear``. Collective over the world."""
    heap, meeting = meet("alloc")
    with meeting:
        count, size = dimensions("alloc", (count, size))
        return heap.allocate(
            meeting, "alloc", request("alloc", count * size, np.uint8, "C", align, hints), None, clear
        ).data


def fromalloc(
    mem: Array, shape: Shape | None = None, dtype: DTypeLike | None = None, order: Order = "C"
) -> NDArray[Any]:
    """An array over the symmetric memory ``mem``; by default all of it, as bytes. Not collective."""
    heap = lifecycle.session("fromalloc").heap
    operands.allocation(mem, "fromalloc")
    memory = np.asarray(mem)
    dtype = np.dtype(memory.dtype if dtype is None else dtype)
    request("fromalloc", (), dtype, order, None, None)
    lengths = (memory.nbytes // dtype.itemsize,) if shape is None else dimensions("fromalloc", shape)
    if not memory.flags.c_contiguous or math.prod(lengths) * dtype.itemsize > memory.nbytes:
        raise usage_error(
            "fromalloc", f"shape={lengths} of {dtype} needs more than mem's {memory.nbytes} contiguous bytes"
        )
    view: NDArray[Any] = np.ndarray(lengths, dtype, memory, order=order)
    return heap.observer.watch(view, heap.pe) if heap.observer else view


def realloc(a: NDArray[Any], shape: Shape) -> NDArray[Any]:
    """A symmetric array of a new shape, which starts with the bytes of ``a`` and goes on with zeros.

    ``a`` must be a whole symmetric array, and is freed. Collective over the world.
    """
    heap, meeting = meet("realloc")
    with meeting:
        block = heap.whole_block("realloc", a)
        old = heap.blocks[block]
        resized = heap.resize(
            meeting, "realloc", block, request("realloc", shape, np.asarray(a).dtype, old.order, old.align, None)
        )
    freeze(a)
    return resized


def free(mem: Array) -> None:
    """Free a whole symmetric array, or what ``alloc`` gave. Collective over the world."""
    release("free", mem)


def del_array(a: NDArray[Any]) -> None:
    """Free a whole symmetric array. Collective over the world."""
    release("del_array", a)


def new_signal() -> NDArray[np.uint64]:
    """A new symmetric signal, set to 0. Collective over the world."""
    return allocate("new_signal", 1, np.uint64, "C", None, None, clear=True)


def del_signal(signal: NDArray[np.uint64]) -> None:
    """Free a symmetric signal from ``new_signal``. Collective over the world."""
    release("del_signal", signal)


def heap_info() -> HeapInfo:
    """The symmetric heap's size, used and free bytes, largest free piece and allocation count. Not collective."""
    return lifecycle.session("heap_info").heap.info()
