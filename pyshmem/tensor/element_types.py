"""The chip's element types, each a distinct NumPy dtype."""

from contextlib import suppress
from enum import Enum
from typing import Any

import ml_dtypes
import numpy as np

from pyshmem.errors import UsageError
from pyshmem.tensor.arguments import member_named, require_array


def _coded(name: str) -> np.dtype:
    """One byte of a format that NumPy cannot compute with. The field's name tells the formats apart."""
    return np.dtype([(name, np.uint8)])


class ElementType(Enum):
    """An element type. NumPy and ``shmem`` take a member wherever they take a dtype."""

    int8 = np.dtype(np.int8)
    int16 = np.dtype(np.int16)
    int32 = np.dtype(np.int32)
    int64 = np.dtype(np.int64)
    uint8 = np.dtype(np.uint8)
    uint16 = np.dtype(np.uint16)
    uint32 = np.dtype(np.uint32)
    uint64 = np.dtype(np.uint64)
    half = np.dtype(np.float16)
    float = np.dtype(np.float32)
    bfloat16 = np.dtype(ml_dtypes.bfloat16)
    fp8_e5m2 = np.dtype(ml_dtypes.float8_e5m2)
    fp8_e4m3fn = np.dtype(ml_dtypes.float8_e4m3fn)
    fp8_e8m0 = np.dtype(ml_dtypes.float8_e8m0fnu)
    hifloat8 = _coded("hifloat8")
    fp4x2_e2m1 = _coded("fp4x2_e2m1")
    fp4x2_e1m2 = _coded("fp4x2_e1m2")

    @property
    def dtype(self) -> np.dtype:
        """The dtype of arrays of this type."""
        return self.value

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"ElementType.{self.name}"


BY_DTYPE = {member.dtype: member for member in ElementType}
_NAMES = ", ".join(ElementType.__members__)


def type_name(dtype: np.dtype) -> str:
    """What messages call a dtype."""
    return str(BY_DTYPE.get(dtype, dtype))


def as_dtype(value: Any, call: str) -> np.dtype:
    """The dtype meant by a member, a member's name, or anything that NumPy takes for one."""
    # Our names come first: to NumPy, "float" is 64 bits wide.
    if isinstance(value, str) and (member := member_named(ElementType, value)):
        return member.dtype
    if value is not None:
        with suppress(TypeError, ValueError, SyntaxError):
            return np.dtype(value)
    if isinstance(value, str):
        raise UsageError(f"{call}: there is no element type {value!r}; use one of {_NAMES}")
    raise TypeError(f"{call}: expected an ElementType, its name or a dtype, not {type(value).__name__}")


def element_type_for(dtype: np.dtype, call: str) -> ElementType:
    if dtype not in BY_DTYPE:
        hint = " (ElementType.float is float32)" if dtype == np.float64 else ""
        raise UsageError(f"{call}: {dtype} is not an element type of the chip; use one of {_NAMES}{hint}")
    return BY_DTYPE[dtype]


def element_type_of(a: np.ndarray) -> ElementType:
    """The element type of any array or view."""
    require_array(a, "tensor.element_type_of", "a")
    return element_type_for(a.dtype, "tensor.element_type_of")
