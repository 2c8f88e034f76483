# cython: boundscheck=False, wraparound=False, infer_types=True
"""``sign`` and ``power``: checks the arguments, and picks the compiled kernel."""

from numbers import Real
from typing import Any

import cython
import ml_dtypes
import numpy as np
from cython.cimports import numpy as cnp
from cython.cimports.libc.math import INFINITY, fabs
from cython.cimports.libc.stdint import int8_t, int16_t, int32_t, int64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.numpy import npy_intp
from cython.cimports.pyshmem.kernels.structs import MapJob, MapKernel, PyArray_NewLikeArray, View
from cython.cimports.pyshmem.kernels.views import (
    look_at,
    look_at_out,
    may_be_on_chip,
    measure,
    new_array,
    note_access,
    overlap,
    platform,
    read_platform,
    same_shape,
    shape_of,
)
from cython.cimports.pyshmem.kernels.walking import run_map

from pyshmem.errors import UsageError
from pyshmem.kernels.options import ELEMENTS, POWER_ELEMENTS, SIGN_ELEMENTS, PowerAlgo
from pyshmem.teams import whole
from pyshmem.tensor.rules import check_on_chip

cnp.import_array()

# The forms of a kernel. A constant exponent y is the form _CONSTANT + 2y.
_SIGN = cython.declare(cython.int, 0)
_ARRAYS = cython.declare(cython.int, 1)
_SCALAR_BASE = cython.declare(cython.int, 2)
_SCALAR_EXPONENT = cython.declare(cython.int, 3)
_CONSTANT = cython.declare(cython.int, 12)
_KEEP_GIL_BELOW = cython.declare(npy_intp, 1 << 14)

_DTYPES = cython.declare(tuple, tuple(np.dtype(name) for name in ELEMENTS))
_INTRINSIC = cython.declare(object, PowerAlgo.INTRINSIC)
_PRECISE = cython.declare(object, PowerAlgo.DOUBLE_FLOAT_TECH)
_kernels = cython.declare(MapKernel[11 * 2 * 32])
_is_float = cython.declare(cython.bint[11])
_has_sign = cython.declare(cython.bint[11])
_has_power = cython.declare(cython.bint[11])
_lowest = cython.declare(cython.double[11])
_highest = cython.declare(cython.double[11])

for _element, _name in enumerate(ELEMENTS):
    _is_float[_element] = "float" in _name
    _has_sign[_element], _has_power[_element] = _name in SIGN_ELEMENTS, _name in POWER_ELEMENTS
    _limits = (ml_dtypes.finfo if "float" in _name else ml_dtypes.iinfo)(_name)
    _lowest[_element], _highest[_element] = float(_limits.min), float(_limits.max)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _kernel_number(element: npy_intp, precise: cython.bint, form: cython.int) -> npy_intp:
    return (element * 2 + precise) * 32 + form


@cython.cfunc
@cython.with_gil
@cython.exceptval(-1, check=False)
def _load_kernel(element: npy_intp, precise: cython.bint, form: cython.int) -> cython.int:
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
def _refuse_scalar(job: cython.pointer[MapJob], slot: cython.int, element: npy_intp) -> cython.int:
    call, name = _names(job, slot)
    raise UsageError(
        f"{call}: {name} is {job.operands[slot].number:.12g}, which {ELEMENTS[element]} cannot hold; use "
        f"{'a' if _is_float[element] else 'a whole'} number from {_lowest[element]:.12g} to {_highest[element]:.12g}, "
        "or convert the array with astype"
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
def _prepare(job: cython.pointer[MapJob], element: npy_intp, precise: cython.bint, form: cython.int) -> cython.int:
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
def _store_16_bit_float(to: cython.p_char, number: cython.double, element: npy_intp) -> cython.int:
    rounded: cnp.ndarray = new_array(_DTYPES[element], 0, cython.NULL)
    cnp.PyArray_SETITEM(rounded, rounded.data, number)
    memcpy(to, rounded.data, 2)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def _store_scalar(job: cython.pointer[MapJob], slot: cython.int, element: npy_intp) -> cython.int:
    """Gives a scalar operand the arrays' dtype."""
    number: cython.double = job.operands[slot].number
    size: npy_intp = job.operands[2].itemsize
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
def _exponent_form(exponent: cython.double, element: npy_intp) -> cython.int:
    # Beyond -4 and 8, the roundings of repeated multiplication would pass the error bound.
    if (-4 if _is_float[element] else 0) <= exponent <= 8:
        halves: cython.int = cython.cast(cython.int, 2 * exponent)
        if halves == 2 * exponent and (halves % 2 == 0 or abs(halves) == 1):
            return _CONSTANT + halves
    return _SCALAR_EXPONENT


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def _prepare_power(job: cython.pointer[MapJob], element: npy_intp, precise: cython.bint) -> cython.int:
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
def _run(job: cython.pointer[MapJob]) -> cython.int:
    out: cython.pointer[View] = job.operands[2]
    # A result that cannot stay in cache is written past it. Not so if its lines are in cache when they are written:
    # in place, or in new pages that the system has just cleared.
    cached: cython.bint = out.data == job.operands[0].data or out.data == job.operands[1].data
    aligned: cython.bint = cython.cast(cython.size_t, out.data) & (out.itemsize - 1) == 0
    if job.count:
        run_map(job, aligned and not cached and job.count * out.itemsize >= platform().stream_from_bytes)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def sign_views(
    src: cython.pointer[View], out: cython.pointer[View], element: npy_intp, limited: npy_intp, count: npy_intp
) -> cython.int:
    job = cython.declare(MapJob)
    job.operands, job.limited, job.count, job.fresh_out = [src, src, out], limited, count, False
    _prepare(cython.address(job), element, False, _SIGN)
    return _run(cython.address(job))


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def power_views(
    base: cython.pointer[View],
    exponent: cython.pointer[View],
    out: cython.pointer[View],
    element: npy_intp,
    limited: npy_intp,
    count: npy_intp,
    precise: npy_intp,
) -> cython.int:
    job = cython.declare(MapJob)
    job.operands, job.limited, job.count, job.fresh_out = [base, exponent, out], limited, count, False
    _prepare_power(cython.address(job), element, precise)
    return _run(cython.address(job))


@cython.cfunc
@cython.exceptval(-1, check=False)
def _element_of(array: cnp.ndarray, supported: cython.pointer[cython.bint], call: str, name: str) -> npy_intp:
    dtype = array.descr
    element: npy_intp = 0
    while element < len(_DTYPES) and _DTYPES[element] is not dtype:
        element += 1
    if element == len(_DTYPES) and dtype in _DTYPES:
        element = _DTYPES.index(dtype)
    if element == len(_DTYPES) or not supported[element]:
        names = ", ".join([ELEMENTS[at] for at in range(len(_DTYPES)) if supported[at]])
        raise UsageError(f"{call}: {name} is {dtype}, but must be one of {names}; convert it with astype")
    return element


@cython.cfunc
def _result(job: cython.pointer[MapJob], model: cnp.ndarray, out: object, count: object, call: str) -> object:
    """Takes ``count`` and ``out`` into the job, and returns ``out`` or a new array like ``model``."""
    job.limited, job.fresh_out = count is not None, out is None
    if job.limited:
        job.count = count if type(count) is int and 0 <= count < 1 << 62 else _as_count(count, call)
    if out is None:
        out = PyArray_NewLikeArray(model, cnp.NPY_KEEPORDER, cython.NULL, False) if count is None else _zeros(model)
    look_at_out(out, model.descr, job.operands[2], call)
    return out


@cython.cfunc
def _zeros(model: cnp.ndarray) -> object:
    return np.zeros(cython.cast(object, model).shape, model.descr)


@cython.cfunc
def _as_count(count: object, call: str) -> object:
    number = whole(count, call, "count")
    if number.bit_length() > 62:
        raise UsageError(f"{call}: count is {number}; use 0 to the number of elements")
    return number


@cython.cfunc
@cython.exceptval(-1, check=False)
def _finish(
    job: cython.pointer[MapJob], first: Any, second: Any, out: Any, tmp: Any, call: str, scratch: npy_intp
) -> cython.int:
    """The steps that need the arrays themselves. ``second`` is None unless there are two source arrays."""
    on_chip: cython.bint = may_be_on_chip(first) or may_be_on_chip(out)
    if on_chip or tmp is not None or (second is not None and may_be_on_chip(second)):
        sources = [first] if second is None else [first, second]
        check_on_chip(call, sources, None if job.fresh_out else out, tmp, scratch)
    count = job.count if job.limited else None
    note_access(first, False, count)
    note_access(second, False, count)
    note_access(out, True, count)
    if job.count < _KEEP_GIL_BELOW:
        return _run(job)
    with cython.nogil:
        _run(job)
    return 0


def sign(src: np.ndarray, out: np.ndarray | None = None, count: Any = None, tmp: np.ndarray | None = None) -> Any:
    """1 where ``src`` is positive, -1 where it is negative, and +0 at both zeros and NaN. Returns ``out``.

    ``count`` limits the work to the first elements, in C order. ``tmp`` is scratch for operands on the chip.
    """
    views = cython.declare(View[2])
    job = cython.declare(MapJob)
    job.operands = [cython.address(views[0]), cython.address(views[0]), cython.address(views[1])]
    look_at(src, views, "kernels.sign", "src")
    element: npy_intp = _element_of(cython.cast(cnp.ndarray, src), _has_sign, "kernels.sign", "src")
    result = _result(cython.address(job), cython.cast(cnp.ndarray, src), out, count, "kernels.sign")
    _prepare(cython.address(job), element, False, _SIGN)
    _finish(cython.address(job), src, None, result, tmp, "kernels.sign", 768)
    return result


@cython.cfunc
@cython.exceptval(-1, check=False)
def _look_at_scalar(number: object, view: cython.pointer[View], name: str) -> cython.int:
    if type(number) is not float and type(number) is not int:
        if isinstance(number, np.ndarray | np.generic):
            number = number.item()
        if not isinstance(number, Real):
            raise TypeError(
                f"kernels.power: {name} must be a NumPy array or a real number, not {type(number).__name__}"
            )
    view.is_scalar, view.ndim = True, 0
    try:
        view.number = number
    except OverflowError:
        raise UsageError(f"kernels.power: {name} is too large for any dtype; use a smaller number") from None
    return 0


@cython.cfunc
@cython.exceptval(check=False)
def _rank(operand: object) -> cython.int:
    return cython.cast(cnp.ndarray, operand).ndim if cnp.PyArray_Check(operand) else -1


def power(
    base: Any,
    exponent: Any,
    out: np.ndarray | None = None,
    count: Any = None,
    algo: PowerAlgo = PowerAlgo.INTRINSIC,
    tmp: np.ndarray | None = None,
) -> Any:
    """``base ** exponent``, as C99's ``pow`` for floats, and wrapping for integers. Returns ``out``.

    Either operand may be a scalar, which takes the array's dtype. ``count`` and ``tmp`` are as for ``sign``.
    """
    views = cython.declare(View[3])
    job = cython.declare(MapJob)
    job.operands = [cython.address(views[0]), cython.address(views[1]), cython.address(views[2])]
    if algo is not _INTRINSIC and algo is not _PRECISE:
        raise TypeError(f"kernels.power: algo is {algo!r}; use PowerAlgo.INTRINSIC or PowerAlgo.DOUBLE_FLOAT_TECH")
    base_rank, exponent_rank = _rank(base), _rank(exponent)
    if base_rank < 0 and exponent_rank < 0:
        raise TypeError(
            "kernels.power: base or exponent must be a NumPy array, "
            f"but they are {type(base).__name__} and {type(exponent).__name__}"
        )

    # An array with no axes counts as a scalar beside one that has some.
    first, second, name = base, None, "base"
    if exponent_rank < min(base_rank, 1):
        _look_at_scalar(exponent, views + 1, "exponent")
        note_access(exponent, False, None)
    elif base_rank < min(exponent_rank, 1):
        _look_at_scalar(base, views, "base")
        note_access(base, False, None)
        first, name = exponent, "exponent"
    else:
        second = exponent
        look_at(second, views + 1, "kernels.power", "exponent")
    look_at(first, views + cython.cast(cython.int, first is not base), "kernels.power", name)
    model: cnp.ndarray = cython.cast(cnp.ndarray, first)
    element: npy_intp = _element_of(model, _has_power, "kernels.power", name)
    if second is not None and _element_of(second, _has_power, "kernels.power", "exponent") != element:
        raise UsageError(
            f"kernels.power: base is {base.dtype} and exponent is {exponent.dtype}, but they must have one dtype; "
            "convert one with astype"
        )
    result = _result(cython.address(job), model, out, count, "kernels.power")
    _prepare_power(cython.address(job), element, algo is _PRECISE)
    _finish(cython.address(job), first, second, result, tmp, "kernels.power", 2048)
    return result
