"""Check the arguments that Python callers give, and describe their arrays for ``validation``."""

from __future__ import annotations

import enum
from typing import Any

import cython
import numpy as np
from cython import NULL, address, cast, declare, pointer
from cython.cimports import numpy as cnp
from cython.cimports.cpython.buffer import PyObject_CheckBuffer
from cython.cimports.cpython.dict import PyDict_Next
from cython.cimports.cpython.long import PyLong_AsLongAndOverflow, PyLong_CheckExact
from cython.cimports.cpython.number import PyNumber_AsSsize_t
from cython.cimports.cpython.ref import PyObject
from cython.cimports.pyshmem.core import dlpack, spans, validation
from cython.cimports.pyshmem.core.elements import element_of
from cython.cimports.pyshmem.core.regions import describe
from cython.cimports.pyshmem.core.state import refusal
from cython.cimports.pyshmem.core.structs import Name, Operand, Size, Span
from cython.cimports.pyshmem.core.translate import Block

from pyshmem.core.state import usage_error

cnp.import_array()

ENUM_TYPE = declare(object, enum.EnumType)


def wrong_type(call: Name, argument: Name, wanted: Any, value: Any) -> Any:
    return usage_error(call, f"{argument} must be {wanted}, not {type(value).__name__}", TypeError)


def index(value: Any, call: Name, argument: Name) -> Size:
    overflow: cython.int = 0
    if PyLong_CheckExact(value):
        number: Size = PyLong_AsLongAndOverflow(value, address(overflow))
        if not overflow:
            return number
    try:
        return PyNumber_AsSsize_t(value, OverflowError)
    except TypeError:
        raise wrong_type(call, argument, "an integer", value) from None
    except OverflowError:
        raise refusal(call, f"{argument}={value} is out of range; it does not fit in 64 bits") from None


def at_least(value: Any, least: Size, call: Name, argument: Name) -> Size:
    return validation.at_least(index(value, call, argument), least, call, argument)


def optional_index(value: Any, place: pointer[Size], call: Name, argument: Name) -> pointer[Size]:
    """``place``, holding the number; or NULL for None."""
    if value is None:
        return NULL
    place[0] = index(value, call, argument)
    return place


def choice(table: dict, value: Any, call: Name, argument: Name) -> cython.int:
    """The code of an enum member, or of its name in any case. The table starts with a member."""
    # Members of different enums may be equal, as SIGNAL.SET and CMP.EQ are.
    if type(type(value)) is ENUM_TYPE:
        position: Size = 0
        member: pointer[PyObject] = NULL
        PyDict_Next(table, address(position), address(member), NULL)
        if type(value) is not type(cast(object, member)):
            raise refusal(call, wrong_enum(table, argument, f"{type(value).__name__}.{value.name}"))
    elif not isinstance(value, (int, str)):
        raise wrong_type(call, argument, "one of its constants, or a string", value)
    code = table.get(value)
    if code is None and isinstance(value, str):
        code = table.get(value.strip().lower())
    if code is None:
        names = ", ".join([str(name) for name in table if isinstance(name, str)])
        raise refusal(call, f"{argument}={value!r} is unknown; use one of {names}")
    return code


def wrong_enum(table: dict[Any, int], argument: str, given: str) -> str:
    member = next(iter(table))
    right = type(member).__name__
    return f"{argument} takes a member of {right}, such as {right}.{member.name}, not {given}"


def is_array(operand: Any) -> cython.bint:
    """Whether ``as_array`` takes it, unlike a list or a number."""
    if isinstance(operand, cnp.ndarray):
        return True
    if isinstance(operand, (int, float, list, cnp.generic)):
        return False
    return PyObject_CheckBuffer(operand) or hasattr(operand, "__dlpack__")


def as_array(operand: Any, call: Name, argument: Name) -> cnp.ndarray:
    if isinstance(operand, cnp.ndarray):
        return cast(cnp.ndarray, operand)
    if isinstance(operand, np.generic):
        hint = "indexing with a[0] makes a copy of the element, so write a[0:1]"
        raise usage_error(
            call, f"{argument} must be an array, not one {type(operand).__name__} scalar; {hint}", TypeError
        )
    if hasattr(operand, "__dlpack__"):
        return dlpack.view_of(operand, call, argument)
    if not PyObject_CheckBuffer(operand):
        raise wrong_type(call, argument, "a NumPy array, or another that speaks DLPack", operand)
    try:
        return np.asarray(memoryview(operand))
    except ValueError as error:
        raise refusal(call, f"{argument} has been freed, or is no plain buffer ({error})") from None


def block_of(array: cnp.ndarray) -> Block:
    """The allocation that an array is a view of, or None."""
    base: pointer[PyObject] = cnp.PyArray_BASE(array)
    while base != NULL and isinstance(cast(object, base), cnp.ndarray):
        base = cnp.PyArray_BASE(cast(cnp.ndarray, base))
    if base == NULL:
        return None
    owner = cast(object, base)
    if isinstance(owner, Block):
        return cast(Block, owner)
    # A memoryview, or the stand-in that as_strided makes.
    owner = owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)
    if isinstance(owner, cnp.ndarray):
        return block_of(owner)
    return owner if isinstance(owner, Block) else None


def read(given: Any, operand: pointer[Operand], call: Name, argument: Name) -> cnp.ndarray:
    """Describe an array. ``operand`` points into the result, so the caller must hold on to that."""
    array: cnp.ndarray = as_array(given, call, argument)
    describe(array, address(operand.span))
    operand.element = element_of(array)
    if operand.element.fields != NULL:
        spans.keep_to_fields(address(operand.span), operand.element.fields)
    operand.rank, operand.lengths = cnp.PyArray_NDIM(array), cast(pointer[Size], cnp.PyArray_DIMS(array))
    operand.writable, operand.scalar = cnp.PyArray_ISWRITEABLE(array), False
    note_block(operand, array)
    return array


@cython.cfunc
@cython.inline
@cython.exceptval(-1, check=False)
def note_block(operand: pointer[Operand], array: cnp.ndarray) -> cython.int:
    block: Block = block_of(array)
    if block is None:
        operand.block.low, operand.block.high, operand.freed = NULL, NULL, False
    else:
        operand.block.low, operand.block.high, operand.freed = block.data, block.data + block.nbytes, not block.live
    return 0


def symmetric(given: Any, span: pointer[Span], written: cython.bint, call: Name, argument: Name) -> cnp.ndarray:
    """``read``, for a caller that wants only the span of an array that lies in one live allocation."""
    operand = declare(Operand)
    array: cnp.ndarray = read(given, address(operand), call, argument)
    validation.symmetric(address(operand), written, call, argument)
    describe(array, span)
    spans.keep_to_fields(span, operand.element.fields)
    return array


def check_symmetric(operand: Any, call: str) -> None:
    span = declare(Span)
    symmetric(operand, address(span), False, call, "the array")
