"""Conversion between element types, rounding once.

A wide value reaches a narrow float in steps, and each step but the last rounds *to odd*: it drops low bits and sets
the lowest kept bit if any was set. That keeps the value on the same side of every tie of the narrow type.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyshmem.errors import UsageError
from pyshmem.tensor.element_types import BY_DTYPE, ElementType, as_dtype, element_type_for
from pyshmem.tensor.formats import FP4_MAGNITUDES, SMALL_FLOATS, decode_all, encode
from pyshmem.tensor.memory import live_location

# Elements converted at a time, so that temporaries stay in cache. Even, so that no packed pair is split.
_BLOCK = 1 << 14


def _odd_float64(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind in "iu" and values.itemsize == 8:
        dropped = values & 0x7FF
        odd = (values - dropped) | ((dropped + 0x7FF) & 0x800)
        values = np.where(abs(values.astype(np.float64)) < 2.0**53, values, odd)
    return values.astype(np.float64, copy=False)


def _odd_float32(values: np.ndarray) -> np.ndarray:
    if values.itemsize <= 2 or values.dtype == np.float32:
        return values.astype(np.float32, copy=False)
    wide = _odd_float64(values)
    narrow = wide.astype(np.float32)
    inexact = (narrow != wide) & np.isfinite(narrow)
    bits = narrow.view(np.uint32)
    bits -= inexact & (abs(narrow) > abs(wide))
    bits |= inexact
    return narrow


def _odd_top_half(values: np.ndarray) -> np.ndarray:
    """The top 16 bits of each float32: enough to choose the code of any 8- or 4-bit float."""
    bits = values.view(np.uint32)
    return (((bits & 0xFFFF) + 0xFFFF) | bits) >> 16


@cache
def _codes_by_top_half(target: ElementType) -> np.ndarray:
    return encode((np.arange(1 << 16, dtype=np.uint32) << 16).view(np.float32), target)


def _saturate(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Floats as integers. C leaves NaN and out-of-range values undefined, and CPUs differ on them."""
    values = values.astype(np.float32) if values.itemsize < 4 else values
    limits = np.iinfo(dtype)
    too_large = values.dtype.type(limits.max + 1)
    result = values.clip(float(limits.min), np.nextafter(too_large, values.dtype.type(0))).astype(dtype)
    if limits.bits > np.finfo(values.dtype).nmant:
        # The float just below too_large falls short of the largest integer.
        np.putmask(result, values >= too_large, dtype.type(limits.max))
    np.putmask(result, np.isnan(values), dtype.type(0))
    return result


def _convert(values: np.ndarray, target: ElementType) -> np.ndarray:
    """A flat, contiguous run of integers or of floats at least 16 bits wide, as ``target``."""
    if target in SMALL_FLOATS:
        codes = _codes_by_top_half(target).take(_odd_top_half(_odd_float32(values)))
        if target in FP4_MAGNITUDES:
            codes = codes[0::2] | (codes[1::2] << 4)
        return codes.view(target.dtype)
    if target is ElementType.bfloat16:
        values = _odd_float32(values)
    elif target.dtype.kind in "iu" and values.dtype.kind not in "biu":
        return _saturate(values, target.dtype)
    return values.astype(target.dtype, copy=False)


@cache
def _values_by_byte(source: ElementType, target: ElementType) -> np.ndarray:
    """Row ``b`` is what the byte ``b`` becomes."""
    return _convert(decode_all(source).ravel(), target).reshape(256, -1)


def _convert_block(block: np.ndarray, source: ElementType | None, target: ElementType) -> np.ndarray:
    if source is None or source not in SMALL_FLOATS:
        return _convert(block, target)
    if target in FP4_MAGNITUDES and source not in FP4_MAGNITUDES:
        # Two bytes make one, so no table indexed by a byte can do it.
        return _convert(_convert_block(block, source, ElementType.float), target)
    return _values_by_byte(source, target).take(block.view(np.uint8), axis=0).ravel()


def _readable(a: ArrayLike) -> np.ndarray:
    """``a`` as a plain, contiguous array in this machine's byte order."""
    if isinstance(a, np.ndarray):
        live_location(a, "tensor.cast", "a")
    array = np.asanyarray(a)
    dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder()
    if dtype not in BY_DTYPE and dtype not in (np.float64, np.bool_):
        if array is not a and dtype.kind in "OSU":
            raise TypeError(f"tensor.cast: a must be an array or numbers of up to 64 bits, not this {type(a).__name__}")
        raise UsageError(
            f"tensor.cast: cannot convert from {dtype}; a must have an element type, float64 or bool, "
            "so convert it with astype first"
        )
    if type(array) is np.ndarray:
        return np.asarray(array, dtype, order="C")
    # A subclass may watch its reads, as symmetric arrays do under the race checker.
    plain = np.empty(array.shape, dtype)
    np.copyto(plain, array)
    return plain


def _result_shape(shape: tuple[int, ...], source: ElementType | None, target: ElementType) -> tuple[int, ...]:
    if (source in FP4_MAGNITUDES) == (target in FP4_MAGNITUDES):
        return shape
    *leading, last = shape or (1,)
    if source in FP4_MAGNITUDES:
        return (*leading, last * 2)
    if last % 2:
        raise UsageError(
            f"tensor.cast: {target} packs pairs along the last axis, whose length must be even, "
            f"but a has shape {shape}; pad it with a zero"
        )
    return (*leading, last // 2)


def cast(a: ArrayLike, element_type: Any) -> np.ndarray:
    """A new array in ``gm`` with the values of ``a`` as ``element_type``.

    Floats round once. They become integers by truncating and saturating, with NaN as 0. Integers wrap.
    The last axis halves on the way into a packed ``fp4x2`` type, and doubles on the way out.
    """
    target = element_type_for(as_dtype(element_type, "tensor.cast"), "tensor.cast")
    array = _readable(a)
    source = BY_DTYPE.get(array.dtype)
    if source is target:
        return array.copy()
    result = np.empty(_result_shape(array.shape, source, target), target.dtype)
    values, result_bytes = array.reshape(-1), result.reshape(-1).view(np.uint8)
    filled = 0
    with np.errstate(all="ignore"):
        for start in range(0, values.size, _BLOCK):
            block = _convert_block(values[start : start + _BLOCK], source, target).view(np.uint8)
            result_bytes[filled : filled + block.size] = block
            filled += block.size
    return result
