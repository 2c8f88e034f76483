# cython: boundscheck=False, wraparound=False
"""Arrays as plain addresses and strides, so that Python and ``@njit`` callers share the checks and the loops."""

from typing import Any

import cython
import numpy as np
from cython.cimports import numpy as cnp
from cython.cimports.cpython.ref import Py_INCREF
from cython.cimports.pyshmem.core import dlpack, spans, state
from cython.cimports.pyshmem.core.state import job
from cython.cimports.pyshmem.core.structs import Name, Size, Span
from cython.cimports.pyshmem.kernels.structs import Platform, PyArray_NewFromDescr, PyArray_Type, View

from pyshmem.errors import UsageError
from pyshmem.tensor.arguments import require_array, require_writeable
from pyshmem.tensor.element_types import type_name
from pyshmem.tensor.memory import ChipMemory

cnp.import_array()

_platform = cython.declare(Platform)


@cython.cfunc
@cython.with_gil
@cython.exceptval(-1, check=False)
def _ask_numba() -> cython.int:
    from pyshmem.kernels.codegen.machine import this_machine

    machine = this_machine()
    _platform.l1_bytes, _platform.l2_bytes = machine.l1_bytes, machine.l2_bytes
    _platform.stream_from_bytes = machine.l3_bytes // 2
    _platform.vector_bytes = machine.vector_bytes
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def read_platform() -> cython.int:
    return 0 if _platform.vector_bytes else _ask_numba()


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def platform() -> cython.pointer[Platform]:
    """Valid after ``read_platform``."""
    return cython.address(_platform)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def measure(view: cython.pointer[View]) -> cython.void:
    """Sets ``size``, and ``dense``: whether the elements follow one another in C order."""
    view.size, view.dense = 1, True
    for axis in range(view.ndim - 1, -1, -1):
        if view.shape[axis] != 1 and view.strides[axis] != view.size * view.itemsize:
            view.dense = False
        view.size *= view.shape[axis]


@cython.cfunc
def as_numpy(operand: object, call: Name, name: Name) -> object:
    """Another library's array as a NumPy view. Anything else stays as it is."""
    if operand is None or cnp.PyArray_Check(operand) or isinstance(operand, (int, float, cnp.generic)):
        return operand
    return dlpack.view_of(operand, call, name) if hasattr(operand, "__dlpack__") else operand


@cython.cfunc
@cython.exceptval(-1, check=False)
def describe(array: object, view: cython.pointer[View], call: str, name: str) -> cython.int:
    if not cnp.PyArray_Check(array):
        require_array(array, call, name)
    checked: cnp.ndarray = cython.cast(cnp.ndarray, array)
    view.data, view.shape = checked.data, cython.cast(cython.pointer[Size], checked.shape)
    view.strides = cython.cast(cython.pointer[Size], checked.strides)
    view.ndim, view.itemsize, view.is_scalar = checked.ndim, cnp.PyArray_ITEMSIZE(checked), False
    return 0


@cython.cfunc
@cython.exceptval(-1, check=False)
def describe_out(out: object, dtype: Any, view: cython.pointer[View], call: str) -> cython.int:
    describe(out, view, call, "out")
    checked: cnp.ndarray = cython.cast(cnp.ndarray, out)
    if checked.descr is not dtype and checked.descr != dtype:
        raise UsageError(
            f"{call}: out is {type_name(checked.descr)}, but the result is {type_name(dtype)}; "
            "pass an out of that dtype"
        )
    if not cnp.PyArray_ISWRITEABLE(checked):
        require_writeable(checked, call, "out")
    return 0


@cython.cfunc
def _array(
    dtype: object,
    ndim: Size,
    shape: cython.pointer[Size],
    strides: cython.pointer[Size],
    data: cython.p_char,
) -> cnp.ndarray:
    Py_INCREF(dtype)
    return PyArray_NewFromDescr(cython.address(PyArray_Type), dtype, ndim, shape, strides, data, 0, cython.NULL)


@cython.cfunc
def new_array(dtype: object, ndim: Size, shape: cython.pointer[Size]) -> cnp.ndarray:
    return _array(dtype, ndim, shape, cython.NULL, cython.NULL)


@cython.cfunc
def shape_of(view: cython.pointer[View]) -> tuple:
    return tuple([view.shape[axis] for axis in range(view.ndim)])


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def same_shape(first: cython.pointer[View], second: cython.pointer[View]) -> cython.bint:
    axis: Size = 0
    while axis < min(first.ndim, second.ndim) and first.shape[axis] == second.shape[axis]:
        axis += 1
    return axis == first.ndim == second.ndim


@cython.cfunc
def _as_array(view: cython.pointer[View]) -> cnp.ndarray:
    return _array(np.dtype(f"u{view.itemsize}"), view.ndim, view.shape, view.strides, view.data)


@cython.cfunc
@cython.with_gil
@cython.exceptval(-1, check=False)
def _share_memory(first: cython.pointer[View], second: cython.pointer[View]) -> cython.int:
    return np.shares_memory(_as_array(first), _as_array(second))


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def overlap(first: cython.pointer[View], second: cython.pointer[View], count: Size) -> cython.int:
    """Whether two measured views have a byte in common. Of a dense one, only the first ``count`` elements matter."""
    if count == 0:
        return False
    if first.dense and second.dense:
        return -count * second.itemsize < second.data - first.data < count * first.itemsize
    both = cython.declare(Span[2])
    for side in range(2):
        view: cython.pointer[View] = second if side else first
        spans.shaped(both + side, view.data, view.itemsize, view.ndim, view.shape, view.strides)
        both[side].count = count
    return spans.extents_meet(both, 0, both + 1) and _share_memory(first, second)


@cython.cfunc
@cython.exceptval(-1, check=False)
def may_be_on_chip(operand: object) -> cython.bint:
    """A quick filter before the chip's rules."""
    while cnp.PyArray_Check(operand):
        base = cnp.PyArray_BASE(cython.cast(cnp.ndarray, operand))
        if base == cython.NULL:
            return False
        operand = cython.cast(object, base)
    if type(operand) is memoryview:
        return may_be_on_chip(operand.obj)
    owner = getattr(operand, "base", None)
    return type(operand) is ChipMemory or (owner is not None and may_be_on_chip(owner))


@cython.cfunc
@cython.exceptval(-1, check=False)
def note_access(array: object, write: cython.bint, count: object) -> cython.int:
    """Tells the race checker."""
    if job.observed and cnp.PyArray_Check(array):
        state.observer.used(array, write, count)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def lay_out(view: cython.pointer[View], layout: cython.pointer[Span]) -> cython.void:
    """Copies the axes as they are, to be reordered before they are merged."""
    layout.data, layout.itemsize, layout.ndim = view.data, view.itemsize, view.ndim
    for axis in range(view.ndim):
        layout.shape[axis], layout.strides[axis] = view.shape[axis], view.strides[axis]
