# cython: boundscheck=False, wraparound=False
"""``transpose`` and ``plan_transpose``: checks the arguments, and runs the plan."""

import math
from collections.abc import Sequence
from typing import Any

import cython
import numpy as np
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import int32_t, int64_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.core.structs import KEEP_GIL_BELOW, MAX_DIMS, Size, Span
from cython.cimports.pyshmem.kernels.structs import (
    NPY_ITEM_REFCOUNT,
    Geometry,
    Platform,
    Tiling,
    View,
)
from cython.cimports.pyshmem.kernels.tiling import choose_tiling, run_tiling, variant_of
from cython.cimports.pyshmem.kernels.views import (
    as_numpy,
    describe,
    describe_out,
    lay_out,
    may_be_on_chip,
    measure,
    new_array,
    note_access,
    overlap,
    platform,
    same_shape,
    shape_of,
)

from pyshmem.bounds import as_integer
from pyshmem.errors import UsageError
from pyshmem.kernels import permutations
from pyshmem.kernels.options import PERMUTATIONS, TransposePlan
from pyshmem.tensor.chips import Location
from pyshmem.tensor.element_types import as_dtype
from pyshmem.tensor.memory import live_location

cnp.import_array()


@cython.cfunc
@cython.exceptval(-1, check=False)
def _refuse_perm(perm: tuple, ndim: Size, call: str) -> cython.int:
    """On the chip and in compiled code, only the device's permutations will do."""
    permutations.check(perm, ndim, call)
    devices = ", ".join(map(str, PERMUTATIONS))
    raise UsageError(f"{call}: perm {perm} is not supported on the chip or in a kernel; use one of {devices}")


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _entry(perm: cython.pointer[View], at: Size) -> int64_t:
    narrow = cython.declare(int32_t)
    wide = cython.declare(int64_t)
    if perm.itemsize == 4:
        memcpy(cython.address(narrow), perm.data + at * perm.strides[0], 4)
        return narrow
    memcpy(cython.address(wide), perm.data + at * perm.strides[0], 8)
    return wide


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _is_devices(axes: cython.pointer[Size], ndim: Size) -> cython.bint:
    """Each of the device's permutations swaps two neighbouring axes."""
    if not 2 <= ndim <= 4:
        return False
    first: Size = ndim == 4 or (ndim == 3 and axes[0] == 0)
    axis: Size = 0
    while axis < ndim and axes[axis] == axis + (axis == first) - (axis == first + 1):
        axis += 1
    return axis == ndim


@cython.cfunc
@cython.exceptval(-1, check=False)
def _read_perm(perm: object, ndim: Size, axes: cython.pointer[Size], call: str) -> cython.bint:
    """Fills in ``axes``, and says whether the permutation is one of the device's."""
    if cnp.PyArray_Check(perm):
        note_access(perm, False, None)
        perm = cnp.PyArray_ToList(perm)
    if type(perm) is not tuple and type(perm) is not list and not isinstance(perm, Sequence):
        raise TypeError(f"{call}: perm must be a sequence or an array of integers, not {type(perm).__name__}")
    length: Size = 0
    for entry in perm:
        axis = entry if type(entry) is int else as_integer(entry, call, "each axis in perm")
        axes[min(length, MAX_DIMS - 1)] = axis if 0 <= axis < MAX_DIMS else -1
        length += 1
    if length == ndim and _is_devices(axes, ndim):
        return True
    named: uint64_t = 0
    for at in range(min(length, ndim)):
        named |= cython.cast(uint64_t, 1) << axes[at] if 0 <= axes[at] < ndim else 0
    if length != ndim or cython.cast(object, named).bit_count() != ndim:
        permutations.check(tuple(map(int, perm)), ndim, call)
    permutations.check_target(call)
    return False


@cython.cfunc
@cython.exceptval(-1, check=False)
def _check_dtype(dtype: cnp.dtype, call: str) -> cython.int:
    if dtype.itemsize not in (1, 2, 4, 8) or dtype.flags & NPY_ITEM_REFCOUNT:
        raise UsageError(f"{call}: {dtype} is not supported; items must be plain data of 1, 2, 4 or 8 bytes")
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _permute(src: cython.pointer[View], axes: cython.pointer[Size], permuted: cython.pointer[Span]) -> cython.void:
    permuted.data, permuted.itemsize, permuted.ndim = src.data, src.itemsize, src.ndim
    for axis in range(src.ndim):
        permuted.shape[axis], permuted.strides[axis] = src.shape[axes[axis]], src.strides[axes[axis]]


@cython.cfunc
@cython.with_gil
@cython.exceptval(-1, check=False)
def _refuse_out(out: cython.pointer[View], result: cython.pointer[View]) -> cython.int:
    if same_shape(out, result):
        raise UsageError("kernels.transpose: out overlaps src; pass an array apart from it, or none")
    raise UsageError(
        f"kernels.transpose: out has shape {shape_of(out)}, but the result has shape {shape_of(result)}; "
        "pass an out of that shape"
    )


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def _check_out(src: cython.pointer[View], out: cython.pointer[View], permuted: cython.pointer[Span]) -> cython.int:
    result = cython.declare(View)
    result.ndim, result.shape = permuted.ndim, permuted.shape
    measure(src)
    measure(out)
    if not same_shape(out, cython.address(result)) or overlap(src, out, src.size):
        _refuse_out(out, cython.address(result))
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def _run(out: cython.pointer[View], layouts: cython.pointer[Span]) -> cython.int:
    """``layouts[1]`` is the source with its axes permuted."""
    tiling = cython.declare(Tiling)
    if out.size == 0:
        return 0
    lay_out(out, layouts)
    choose_tiling(layouts, out.itemsize, cython.address(tiling))
    return run_tiling(cython.address(tiling), layouts)


@cython.cfunc
@cython.with_gil
@cython.exceptval(-1, check=False)
def _refuse_perm_view(perm: cython.pointer[View], ndim: Size) -> cython.int:
    return _refuse_perm(tuple([_entry(perm, at) for at in range(perm.shape[0])]), ndim, "kernels.transpose")


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def transpose_views(src: cython.pointer[View], perm: cython.pointer[View], out: cython.pointer[View]) -> cython.int:
    layouts = cython.declare(Span[2])
    axes = cython.declare(Size[4])
    for at in range(min(perm.shape[0], 4)):
        axes[at] = _entry(perm, at)
    if perm.shape[0] != src.ndim or not _is_devices(axes, src.ndim):
        _refuse_perm_view(perm, src.ndim)
    _permute(src, axes, layouts + 1)
    _check_out(src, out, layouts + 1)
    return _run(out, layouts)


def transpose(src: Any, perm: Any, out: Any = None) -> Any:
    """A copy of ``src`` with its axes in the order ``perm``: ``out``, or else a new contiguous array."""
    views = cython.declare(View[2])
    layouts = cython.declare(Span[2])
    src, target = as_numpy(src, "kernels.transpose", "src"), as_numpy(out, "kernels.transpose", "out")
    describe(src, views, "kernels.transpose", "src")
    dtype: cnp.dtype = cython.cast(cnp.ndarray, src).descr
    _check_dtype(dtype, "kernels.transpose")
    axes = cython.declare(Size[MAX_DIMS])
    is_devices = _read_perm(perm, views[0].ndim, axes, "kernels.transpose")
    _permute(views, axes, layouts + 1)
    result: Any = new_array(dtype, layouts[1].ndim, layouts[1].shape) if out is None else target
    describe_out(result, dtype, views + 1, "kernels.transpose")
    _check_out(views, views + 1, layouts + 1)
    if may_be_on_chip(src) or may_be_on_chip(result):
        # This also refuses a tensor that was freed.
        locations = {live_location(src, "kernels.transpose", "src"), live_location(result, "kernels.transpose", "out")}
        if not is_devices and locations != {Location.gm}:
            _refuse_perm(tuple(map(int, perm)), views[0].ndim, "kernels.transpose")
    note_access(src, False, None)
    note_access(result, True, None)
    if views[0].size < KEEP_GIL_BELOW:
        _run(views + 1, layouts)
    else:
        with cython.nogil:
            _run(views + 1, layouts)
    return result if out is None else out


@cython.cfunc
@cython.exceptval(-1, check=False)
def _lay_out_dense(shape: tuple, itemsize: Size, layout: cython.pointer[Span]) -> cython.int:
    """An empty array is planned as if each 0 were 1."""
    layout.ndim = len(shape)
    for axis in range(layout.ndim - 1, -1, -1):
        layout.shape[axis], layout.strides[axis] = max(shape[axis], 1), itemsize
        itemsize *= layout.shape[axis]
    return 0


def plan_transpose(shape: Any, dtype: Any, perm: Any) -> TransposePlan:
    """What ``transpose`` runs for a contiguous source of this shape and dtype, into a contiguous ``out``."""
    layouts = cython.declare(Span[3])
    source = cython.declare(View)
    tiling = cython.declare(Tiling)
    call = "kernels.plan_transpose"
    if not np.iterable(shape):
        raise TypeError(f"{call}: shape must be a sequence of integers, not {type(shape).__name__}")
    shape, dtype = tuple([as_integer(length, call, "each length in shape") for length in shape]), as_dtype(dtype, call)
    _check_dtype(dtype, call)
    if (
        len(shape) > MAX_DIMS
        or min(shape, default=0) < 0
        or math.prod([max(length, 1) for length in shape]) * dtype.itemsize >= 1 << 62
    ):
        raise UsageError(f"{call}: no array has shape {shape}; lengths must be 0 or more, and fit in memory")
    axes = cython.declare(Size[MAX_DIMS])
    _read_perm(perm, len(shape), axes, call)
    order = tuple([axes[axis] for axis in range(len(shape))])
    out_shape = tuple([shape[axis] for axis in order])
    _lay_out_dense(out_shape, dtype.itemsize, layouts)
    _lay_out_dense(shape, dtype.itemsize, layouts + 2)
    source.data, source.ndim, source.shape, source.strides = (
        cython.NULL,
        len(shape),
        layouts[2].shape,
        layouts[2].strides,
    )
    _permute(cython.address(source), axes, layouts + 1)
    choose_tiling(layouts, dtype.itemsize, cython.address(tiling))
    geometry: Geometry = tiling.geometry
    machine: cython.pointer[Platform] = platform()
    return TransposePlan(
        shape=shape,
        dtype=dtype,
        perm=order,
        out_shape=out_shape,
        tiling="elements" if order and order[len(order) - 1] != len(order) - 1 else "rows",
        batches=geometry.batches.length * tiling.repeats if all(shape) else 0,
        rows=geometry.rows.length,
        columns=geometry.columns.length,
        cell_bytes=geometry.cell,
        tile=(min(geometry.tile_rows, geometry.rows.length), min(geometry.tile_columns, geometry.columns.length)),
        block=(tiling.block_rows, tiling.block_columns),
        stage=(tiling.stage_rows, tiling.stage_columns) if tiling.stage_rows else None,
        key="{}-{}B-{}x{}".format(*variant_of(cython.address(tiling))),
        vector_bytes=machine.vector_bytes,
        l1_bytes=machine.l1_bytes,
        l2_bytes=machine.l2_bytes,
    )
