# cython: boundscheck=False, wraparound=False
"""Checks the operands of ``sign`` or ``power`` against one another and picks the kernel, with or without the GIL."""

import cython
import ml_dtypes
from cython.cimports import numpy as cnp
from cython.cimports.libc.math import INFINITY, fabs
from cython.cimports.libc.stdint import int8_t, int16_t, int32_t, int64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.core.structs import Size
from cython.cimports.pyshmem.kernels.structs import MapJob, MapKernel, View
from cython.cimports.pyshmem.kernels.views import measure, new_array, overlap, read_platform, same_shape, shape_of
from cython.cimports.pyshmem.kernels.walking import run_map

from pyshmem.errors import UsageError
from pyshmem.kernels.options import DTYPES, ELEMENTS
from pyshmem.tensor.element_types import type_name

cnp.import_array()

# The forms of a kernel. A constant exponent y is the form _CONSTANT + 2y.
_SIGN = cython.declare(cython.int, 0)
_ARRAYS = cython.declare(cython.int, 1)
_SCALAR_BASE = cython.declare(cython.int, 2)
_SCALAR_EXPONENT = cython.declare(cython.int, 3)
_CONSTANT = cython.declare(cython.int, 12)

_kernels = cython.declare(MapKernel[11 * 2 * 32])
_is_float = cython.declare(cython.bint[11])
_lowest = cython.declare(cython.double[11])
_highest = cython.declare(cython.double[11])

for _element, _name in enumerate(ELEMENTS):
    _is_float[_element] = "float" in _name
    _limits = (ml_dtypes.finfo if "float" in _name else ml_dtypes.iinfo)(_name)
    _lowest[_element], _highest[_element] = float(_limits.min), float(_limits.max)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _kernel_number(element: Size, precise: cython.bint, form: cython.int) -> Size:
    return (element * 2 + precise) * 32 + form


@cython.cfunc
@cython.with_gil
@cython.exceptval(-1, check=False)
def _load_kernel(element: Size, precise: cython.bint, form: cython.int) -> cython.int:
    from pyshmem.kernels.codegen.compiler import kernel_address
    from pyshmem.kernels.codegen.power import emit_constant_power, emit_power
    from pyshmem.kernels.codegen.sign import emit_sign

    address: cython.size_t
    if form == _SIGN:
        address = kernel_address(emit_sign, ELEMENTS[element])
    elif form > _SCALAR_EXPONENT:
        address = kernel_address(emit_constant_power, ELEMENTS[element], precise, form - _CONSTANT)
    else:
        kinds = ["scalar" if form == scalar else "array" for scalar in (_SCALAR_BASE, _SCALAR_EXPONENT)]
        address = kernel_address(emit_power, ELEMENTS[element], precise, *kinds)
    _kernels[_kernel_number(element, precise, form)] = cython.cast(MapKernel, address)
    return 0


@cython.cfunc
def _names(job: cython.pointer[MapJob], slot: cython.int) -> tuple:
    """What a message calls the function, and one of its operands."""
    if job.operands[0] == job.operands[1]:
        return "kernels.sign", "out" if slot == 2 else "src"
    return "kernels.power", ("base", "exponent", "out")[slot]


@cython.cfunc
@cython.with_gil
@cython.exceptval(-1, check=False)
def _refuse_size(job: cython.pointer[MapJob], slot: cython.int, model: cython.int) -> cython.int:
    call, name = _names(job, slot)
    if job.limited:
        size = job.operands[slot].size
        raise UsageError(f"{call}: count is {job.count}, but {name} has {size} elements; use 0 to {size}")
    raise UsageError(
        f"{call}: {name} has shape {shape_of(job.operands[slot])}, but {_names(job, model)[1]} has shape "
        f"{shape_of(job.operands[model])}; give them one shape (see np.broadcast_to), or pass count"
    )


@cython.cfunc
@cython.with_gil
@cython.exceptval(-1, check=False)
def _refuse_overlap(job: cython.pointer[MapJob], slot: cython.int) -> cython.int:
    call, name = _names(job, slot)
    raise UsageError(f"{call}: out overlaps {name} in part; pass {name} itself as out, or an array apart from it")


@cython.cfunc
@cython.with_gil
@cython.exceptval(-1, check=False)
def _refuse_scalar(job: cython.pointer[MapJob], slot: cython.int, element: Size) -> cython.int:
    call, name = _names(job, slot)
    raise UsageError(
        f"{call}: {name} is {job.operands[slot].number:.12g}, but the array is {type_name(DTYPES[element])}; use "
        f"{'a' if _is_float[element] else 'a whole'} number from {_lowest[element]:.12g} to {_highest[element]:.12g}, "
        "or convert the array with tensor.cast"
    )


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _in_place(source: cython.pointer[View], out: cython.pointer[View]) -> cython.bint:
    if source.data != out.data or (source.dense and out.dense):
        return source.data == out.data
    alike: cython.bint = same_shape(source, out)
    for axis in range(out.ndim):
        alike = alike and (out.shape[axis] == 1 or source.strides[axis] == out.strides[axis])
    return alike


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def _prepare(job: cython.pointer[MapJob], element: Size, precise: cython.bint, form: cython.int) -> cython.int:
    """Checks the operands against one another, and finds the kernel."""
    model: cython.int = job.operands[0].is_scalar
    for slot in range(3):
        view: cython.pointer[View] = job.operands[slot]
        measure(view)
        if view.is_scalar:
            continue
        if not (0 <= job.count <= view.size if job.limited else same_shape(view, job.operands[model])):
            _refuse_size(job, slot, model)
    out: cython.pointer[View] = job.operands[2]
    if not job.limited:
        job.count = out.size
    for slot in range(2):
        view = job.operands[slot]
        if not view.is_scalar and not _in_place(view, out) and overlap(view, out, job.count):
            _refuse_overlap(job, slot)
    if _kernels[_kernel_number(element, precise, form)] == cython.NULL:
        read_platform()
        _load_kernel(element, precise, form)
    job.kernel = _kernels[_kernel_number(element, precise, form)]
    return 0


@cython.cfunc
@cython.with_gil
@cython.exceptval(-1, check=False)
def _store_16_bit_float(to: cython.p_char, number: cython.double, element: Size) -> cython.int:
    rounded: cnp.ndarray = new_array(DTYPES[element], 0, cython.NULL)
    cnp.PyArray_SETITEM(rounded, rounded.data, number)
    memcpy(to, rounded.data, 2)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def _store_scalar(job: cython.pointer[MapJob], slot: cython.int, element: Size) -> cython.int:
    """Gives a scalar operand the arrays' dtype."""
    number: cython.double = job.operands[slot].number
    size: Size = job.operands[2].itemsize
    job.operands[slot].data = job.scalar
    if _is_float[element]:
        if _highest[element] < fabs(number) < INFINITY:
            _refuse_scalar(job, slot, element)
        if size == 2:
            return _store_16_bit_float(job.scalar, number, element)
        cython.cast(cython.p_float, job.scalar)[0] = number
    elif not _lowest[element] <= number <= _highest[element] or cython.cast(int64_t, number) != number:
        _refuse_scalar(job, slot, element)
    elif size == 4:
        cython.cast(cython.pointer[int32_t], job.scalar)[0] = cython.cast(int64_t, number)
    elif size == 2:
        cython.cast(cython.pointer[int16_t], job.scalar)[0] = cython.cast(int64_t, number)
    else:
        cython.cast(cython.pointer[int8_t], job.scalar)[0] = cython.cast(int64_t, number)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _exponent_form(exponent: cython.double, element: Size) -> cython.int:
    # Beyond -4 and 8, the roundings of repeated multiplication would pass the error bound.
    if (-4 if _is_float[element] else 0) <= exponent <= 8:
        halves: cython.int = cython.cast(cython.int, 2 * exponent)
        if halves == 2 * exponent and (halves % 2 == 0 or abs(halves) == 1):
            return _CONSTANT + halves
    return _SCALAR_EXPONENT


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def prepare_power(job: cython.pointer[MapJob], element: Size, precise: cython.bint) -> cython.int:
    form: cython.int = _ARRAYS
    if job.operands[0].is_scalar:
        _store_scalar(job, 0, element)
        form = _SCALAR_BASE
    elif job.operands[1].is_scalar:
        _store_scalar(job, 1, element)
        form = _exponent_form(job.operands[1].number, element)
    return _prepare(job, element, precise and _is_float[element], form)


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def prepare_sign(job: cython.pointer[MapJob], element: Size) -> cython.int:
    return _prepare(job, element, False, _SIGN)


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def sign_views(
    src: cython.pointer[View], out: cython.pointer[View], element: Size, limited: Size, count: Size
) -> cython.int:
    job = cython.declare(MapJob)
    job.operands, job.limited, job.count = [src, src, out], limited, count
    prepare_sign(cython.address(job), element)
    run_map(cython.address(job))
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def power_views(
    base: cython.pointer[View],
    exponent: cython.pointer[View],
    out: cython.pointer[View],
    element: Size,
    limited: Size,
    count: Size,
    precise: Size,
) -> cython.int:
    job = cython.declare(MapJob)
    job.operands, job.limited, job.count = [base, exponent, out], limited, count
    prepare_power(cython.address(job), element, precise)
    run_map(cython.address(job))
    return 0
