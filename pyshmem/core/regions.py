"""Spans as Python objects, for the routes and the event log."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, address, cast, declare, pointer
from cython.cimports import numpy as cnp
from cython.cimports.cpython.buffer import PyBUF_WRITE
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.cpython.memoryview import PyMemoryView_FromMemory
from cython.cimports.cpython.ref import Py_INCREF, PyObject
from cython.cimports.libc.stdint import uintptr_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.core import spans
from cython.cimports.pyshmem.core.state import job
from cython.cimports.pyshmem.core.structs import Size, Span
from numpy.typing import NDArray

cnp.import_array()


class Region:
    """The first ``count`` items, in flat C order, of a view. ``owner`` keeps them alive, unless it is None."""

    if TYPE_CHECKING:
        span: Any
        owner: Any

    @staticmethod
    def of(array: NDArray[Any]) -> Region:
        """All of an array."""
        span = declare(Span)
        describe(cast(cnp.ndarray, array, typecheck=True), address(span))
        return region(address(span))

    @property
    def address(self) -> int:
        return cast(uintptr_t, self.span.data)

    @property
    def offset(self) -> int:
        """Where the first item is in this PE's heap, or -1 if it is elsewhere."""
        offset: Size = self.span.data - job.heap
        return offset if 0 <= offset < job.heap_size else -1

    @property
    def itemsize(self) -> int:
        return self.span.itemsize

    @property
    def count(self) -> int:
        return self.span.count

    @property
    def nbytes(self) -> int:
        return self.span.count * self.span.itemsize

    @property
    def contiguous(self) -> bool:
        return self.span.ndim == 0

    @property
    def shape(self) -> tuple[int, ...]:
        """The view's dimensions, merged where they can be. They may hold more than ``count`` items."""
        return tuple([self.span.shape[axis] for axis in range(self.span.ndim)]) or (self.span.count,)

    @property
    def strides(self) -> tuple[int, ...]:
        return tuple([self.span.strides[axis] for axis in range(self.span.ndim)]) or (self.span.itemsize,)

    @property
    def fields(self) -> list[tuple[int, int]]:
        """The offset and the length of the parts of each item that are written. Only a collective's has several."""
        if self.span.fields == NULL:
            return [(0, self.span.itemsize)]
        count: Size = 0
        while self.span.fields[count].nbytes:
            count += 1
        return [(self.span.fields[at].offset, self.span.fields[at].nbytes) for at in range(count)]

    def array(self) -> NDArray[Any]:
        """The whole view, in place, with opaque items."""
        bounds = spans.extent(address(self.span))
        memory = PyMemoryView_FromMemory(bounds.low, bounds.high - bounds.low, PyBUF_WRITE)
        return np.ndarray(self.shape, f"V{self.span.itemsize}", memory, self.span.data - bounds.low, self.strides)

    def read(self) -> bytes:
        """A packed copy."""
        packed = PyBytes_FromStringAndSize(NULL, self.span.count * self.span.itemsize)
        spans.gather(PyBytes_AS_STRING(packed), address(self.span), self.span.data, 0, self.span.count)
        return packed

    def snapshot(self) -> Region:
        """A contiguous private copy, which owns its memory."""
        return Region.of(np.frombuffer(self.read(), f"V{self.span.itemsize}"))


def region(span: pointer[Span]) -> Region:
    made: Region = Region.__new__(Region)
    spans.flat(address(made.span), span.data, span.itemsize, span.count)
    made.span.owner, made.span.fields, made.span.ndim = span.owner, span.fields, span.ndim
    memcpy(made.span.shape, span.shape, span.ndim * cython.sizeof(Size))
    memcpy(made.span.strides, span.strides, span.ndim * cython.sizeof(Size))
    if span.owner != NULL:
        made.owner = cast(object, span.owner)
    return made


def outlives_call(span: pointer[Span]) -> cython.bint:
    """A private buffer with no owner may be gone before the quiet."""
    return span.owner != NULL or 0 <= span.data - job.heap < job.heap_size


def describe(array: cnp.ndarray, span: pointer[Span]) -> cython.void:
    ndim: cython.int = cnp.PyArray_NDIM(array)
    shape: pointer[Size] = cast(pointer[Size], cnp.PyArray_DIMS(array))
    if cnp.PyArray_IS_C_CONTIGUOUS(array):
        span.data, span.itemsize, span.ndim = cnp.PyArray_BYTES(array), cnp.PyArray_ITEMSIZE(array), 0
        span.count, span.fields = 1, NULL
        for axis in range(ndim):
            span.count *= shape[axis]
    else:
        strides: pointer[Size] = cast(pointer[Size], cnp.PyArray_STRIDES(array))
        spans.shaped(span, cnp.PyArray_BYTES(array), cnp.PyArray_ITEMSIZE(array), ndim, shape, strides)
    span.owner = cast(pointer[PyObject], array)


def locate(place: uintptr_t) -> tuple[int, int] | None:
    """The PE whose heap holds an address, and the offset there."""
    for pe in range(job.n_pes):
        if job.heaps[pe] != NULL and place - cast(uintptr_t, job.heaps[pe]) < cast(uintptr_t, job.heap_size):
            return pe, place - cast(uintptr_t, job.heaps[pe])
    return None


def shifted(array: cnp.ndarray, distance: Size) -> NDArray[Any]:
    """A plain view like ``array``, ``distance`` bytes further on in the same mapping."""
    # NumPy takes over a reference to the dtype.
    Py_INCREF(array.dtype)
    view: cnp.ndarray = PyArray_NewFromDescr(  # type: ignore[name-defined]  # noqa: F821 (declared in regions.pxd)
        np.ndarray,
        array.dtype,
        cnp.PyArray_NDIM(array),
        cnp.PyArray_DIMS(array),
        cnp.PyArray_STRIDES(array),
        cnp.PyArray_BYTES(array) + distance,
        cnp.PyArray_FLAGS(array) & cnp.NPY_ARRAY_WRITEABLE,
        NULL,
    )
    cnp.set_array_base(view, array)
    return view
