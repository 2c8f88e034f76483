# cython: boundscheck=False, wraparound=False
"""``sign`` and ``power`` as Python calls them: from objects to views."""

from numbers import Real
from typing import Any

import cython
import numpy as np
from cython.cimports import numpy as cnp
from cython.cimports.pyshmem.core.structs import KEEP_GIL_BELOW, Size
from cython.cimports.pyshmem.kernels.structs import MapJob, PyArray_NewLikeArray, View
from cython.cimports.pyshmem.kernels.variants import prepare_power, prepare_sign
from cython.cimports.pyshmem.kernels.views import as_numpy, describe, describe_out, may_be_on_chip, note_access
from cython.cimports.pyshmem.kernels.walking import run_map

from pyshmem.bounds import as_integer
from pyshmem.errors import UsageError
from pyshmem.kernels.options import DTYPES, POWER_DTYPES, SIGN_DTYPES, PowerAlgo, unsupported
from pyshmem.tensor.chip_rules import check_on_chip
from pyshmem.tensor.element_types import type_name

cnp.import_array()

_DTYPES = cython.declare(tuple, DTYPES)
_INTRINSIC = cython.declare(object, PowerAlgo.INTRINSIC)
_PRECISE = cython.declare(object, PowerAlgo.DOUBLE_FLOAT_TECH)
_SIGN_DTYPES = cython.declare(tuple, SIGN_DTYPES)
_POWER_DTYPES = cython.declare(tuple, POWER_DTYPES)


@cython.cfunc
@cython.exceptval(-1, check=False)
def _element_of(array: cnp.ndarray, supported: tuple, call: str, name: str) -> Size:
    dtype = array.descr
    # Comparing dtypes that differ is slow, and nearly every array has one of these very objects.
    for candidate in supported:
        if candidate is dtype:
            break
    else:
        if dtype not in supported:
            raise UsageError(f"{call}: {unsupported(name, dtype, supported)}")
        candidate = supported[supported.index(dtype)]
    element: Size = 0
    while _DTYPES[element] is not candidate:
        element += 1
    return element


@cython.cfunc
def _result(job: cython.pointer[MapJob], model: cnp.ndarray, out: object, count: object, call: str) -> object:
    """Takes ``count`` and ``out`` into the job, and returns ``out`` or a new array like ``model``."""
    job.limited, job.fresh_out = count is not None, out is None
    if job.limited:
        job.count = count if type(count) is int and 0 <= count < 1 << 62 else _as_count(count, call)
    if out is None:
        out = PyArray_NewLikeArray(model, cnp.NPY_KEEPORDER, cython.NULL, False) if count is None else _zeros(model)
    describe_out(out, model.descr, job.operands[2], call)
    return out


@cython.cfunc
def _zeros(model: cnp.ndarray) -> object:
    return np.zeros(cython.cast(object, model).shape, model.descr)


@cython.cfunc
def _as_count(count: object, call: str) -> object:
    number = as_integer(count, call, "count")
    if number.bit_length() > 62:
        raise UsageError(f"{call}: count is {number}; use 0 to the number of elements")
    return number


@cython.cfunc
@cython.exceptval(-1, check=False)
def _finish(
    job: cython.pointer[MapJob], first: Any, second: Any, out: Any, tmp: Any, call: str, scratch: Size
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
    if job.count < KEEP_GIL_BELOW:
        run_map(job)
    else:
        with cython.nogil:
            run_map(job)
    return 0


def sign(src: Any, out: Any = None, count: Any = None, tmp: np.ndarray | None = None) -> Any:
    """1 where ``src`` is positive, -1 where it is negative, and +0 at both zeros and NaN. Returns ``out``.

    ``count`` limits the work to the first elements, in C order. ``tmp`` is scratch for operands on the chip.
    """
    views = cython.declare(View[2])
    job = cython.declare(MapJob)
    job.operands = [cython.address(views[0]), cython.address(views[0]), cython.address(views[1])]
    src, target = as_numpy(src, "kernels.sign", "src"), as_numpy(out, "kernels.sign", "out")
    describe(src, views, "kernels.sign", "src")
    element: Size = _element_of(cython.cast(cnp.ndarray, src), _SIGN_DTYPES, "kernels.sign", "src")
    result = _result(cython.address(job), cython.cast(cnp.ndarray, src), target, count, "kernels.sign")
    prepare_sign(cython.address(job), element)
    _finish(cython.address(job), src, None, result, tmp, "kernels.sign", 768)
    return result if out is None else out


@cython.cfunc
@cython.exceptval(-1, check=False)
def _describe_scalar(number: object, view: cython.pointer[View], name: str) -> cython.int:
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
    out: Any = None,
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
    base, exponent = as_numpy(base, "kernels.power", "base"), as_numpy(exponent, "kernels.power", "exponent")
    base_rank, exponent_rank = _rank(base), _rank(exponent)
    if base_rank < 0 and exponent_rank < 0:
        raise TypeError(
            "kernels.power: base or exponent must be a NumPy array, "
            f"but they are {type(base).__name__} and {type(exponent).__name__}"
        )

    # An array with no axes counts as a scalar beside one that has some.
    first, second, name = base, None, "base"
    if exponent_rank < min(base_rank, 1):
        _describe_scalar(exponent, views + 1, "exponent")
        note_access(exponent, False, None)
    elif base_rank < min(exponent_rank, 1):
        _describe_scalar(base, views, "base")
        note_access(base, False, None)
        first, name = exponent, "exponent"
    else:
        second = exponent
        describe(second, views + 1, "kernels.power", "exponent")
    describe(first, views + cython.cast(cython.int, first is not base), "kernels.power", name)
    model: cnp.ndarray = cython.cast(cnp.ndarray, first)
    element: Size = _element_of(model, _POWER_DTYPES, "kernels.power", name)
    if second is not None and _element_of(second, _POWER_DTYPES, "kernels.power", "exponent") != element:
        raise UsageError(
            f"kernels.power: base is {type_name(base.dtype)} and exponent is {type_name(exponent.dtype)}, "
            "but they must have one dtype; convert one with tensor.cast"
        )
    result = _result(cython.address(job), model, as_numpy(out, "kernels.power", "out"), count, "kernels.power")
    prepare_power(cython.address(job), element, algo is _PRECISE)
    _finish(cython.address(job), first, second, result, tmp, "kernels.power", 2048)
    return result if out is None else out
