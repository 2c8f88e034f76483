"""Read and check the arrays of indices and of PE numbers that ``gather``, ``scatter`` and ``exchange`` take."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import NULL, address, cast, declare, p_char, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import uint8_t, uint16_t, uint32_t, uint64_t
from cython.cimports.pyshmem.core import operands, refusals, spans, structs, validation
from cython.cimports.pyshmem.core.atomics import widened
from cython.cimports.pyshmem.core.indices import BLOCK
from cython.cimports.pyshmem.core.state import refusal
from cython.cimports.pyshmem.core.structs import Element, Name, Operand, Size, Span

cnp.import_array()

INT64 = declare(Element)
INT64.itemsize, INT64.kind, INT64.name = 8, structs.SIGNED, "int64"


def numbers_in(array: cnp.ndarray) -> pointer[Size]:
    """The items of a contiguous intp array. A typed memoryview would triple the time to compile its module."""
    return cast(pointer[Size], cnp.PyArray_BYTES(array))


def check_integers(numbers: pointer[Operand], call: Name, argument: Name) -> cython.int:
    validation.local(numbers, False, call, argument)
    # An empty list becomes an array of floats.
    if numbers.element.kind > structs.UNSIGNED and numbers.span.count:
        return refusals.dtype(
            numbers, "use integers, in native byte order (for a mask, np.flatnonzero)", call, argument
        )
    return 0


def check_pes(pes: pointer[Operand], size: Size, count: Size, counted: Name, call: Name) -> cython.int:
    """One number below ``size``, or else ``count`` numbers, which ``read_block`` is still to check."""
    number: Size = 0
    check_integers(pes, call, "pes")
    if pes.rank == 0:
        read_block(pes, 0, 1, size, address(number), call, "pes")
        return 0
    return 0 if pes.span.count == count else refuse_count(pes.span.count, count, counted, call, "pes")


def refuse_count(given: Size, count: Size, counted: Name, call: Name, argument: Name) -> cython.int:
    raise refusal(call, f"{argument} has {given} elements; it needs one for each of the {count} {counted}")


@cython.cfunc
@cython.with_gil
@cython.nogil
def refuse_number(
    numbers: pointer[Operand], place: Size, number: Size, limit: Size, call: Name, argument: Name
) -> cython.int:
    value = cast(object, number) if numbers.element.kind == structs.SIGNED else cast(object, cast(uint64_t, number))
    where = f"{argument}[{place}]" if numbers.rank == 1 else f"{argument}.flat[{place}]" if numbers.rank else argument
    wanted = "a PE number" if argument[0] == ord("p") else "a flat index"
    remedy = f"use {wanted} from 0 to {limit - 1}" if limit else "the array has no elements"
    raise refusal(call, f"{where}={value} is out of range; {remedy}")


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def widen(numbers: pointer[Operand], first: Size, count: Size, buffer: pointer[Size]) -> pointer[Size]:
    span: pointer[Span] = address(numbers.span)
    if numbers.rank == 0:
        number: Size = widened(span.data, numbers.element)
        for k in range(count):
            buffer[k] = number
        return buffer
    data: p_char = span.data + first * span.itemsize
    narrow = declare(Size[BLOCK])
    if span.ndim or cast(Size, data) & (span.itemsize - 1):
        data = cast(p_char, buffer if span.itemsize == 8 else address(narrow[0]))
        spans.gather(data, span, span.data, first, count)
    if span.itemsize == 8:
        return cast(pointer[Size], data)
    # Signed and unsigned numbers are read alike; this takes the sign's weight off those that have one.
    sign: Size = cast(Size, numbers.element.kind == structs.SIGNED) << (8 * span.itemsize - 1)
    if span.itemsize == 4:
        for k in range(count):
            buffer[k] = (cast(pointer[uint32_t], data)[k] ^ sign) - sign
    elif span.itemsize == 2:
        for k in range(count):
            buffer[k] = (cast(pointer[uint16_t], data)[k] ^ sign) - sign
    else:
        for k in range(count):
            buffer[k] = (cast(pointer[uint8_t], data)[k] ^ sign) - sign
    return buffer


def read_block(
    numbers: pointer[Operand], first: Size, count: Size, limit: Size, buffer: pointer[Size], call: Name, argument: Name
) -> pointer[Size]:
    """Up to ``BLOCK`` numbers, each from 0 to below ``limit``: where they are, or else in ``buffer``.

    A single number stands for as many as are asked for.
    """
    block: pointer[Size] = widen(numbers, first, count, buffer)
    # A number is out of range if it, or its distance from the last, has the sign bit. This loop has no branch, and so
    # the compiler vectorizes it.
    signs: uint64_t = 0
    for k in range(count):
        signs |= cast(uint64_t, block[k]) | (cast(uint64_t, limit - 1) - cast(uint64_t, block[k]))
    for k in range(count if signs >> 63 else 0):
        if not 0 <= block[k] < limit:
            refuse_number(numbers, first + k, block[k], limit, call, argument)
    return block


def one_number(operand: pointer[Operand], number: pointer[Size]) -> cython.void:
    operand.element, operand.rank, operand.block.low, operand.freed = address(INT64), 0, NULL, False
    operand.writable = operand.scalar = True
    spans.flat(address(operand.span), cast(p_char, number), 8, 1)


def read_numbers(given: Any, operand: pointer[Operand], call: Name, argument: Name) -> Any:
    """As ``operands.read``, which takes no list, tuple or range."""
    if isinstance(given, (list, tuple, range)):
        try:
            given = np.array(given)
        except ValueError:
            raise refusal(call, f"{argument} is ragged; pass a flat list or an array") from None
    return operands.read(given, operand, call, argument)


def read_pes(given: Any, operand: pointer[Operand], number: pointer[Size], call: Name) -> Any:
    """As ``read_numbers``. If it is one number, that is kept in ``number``."""
    if operands.is_array(given) or isinstance(given, (list, tuple, range)):
        return read_numbers(given, operand, call, "pes")
    number[0] = operands.index(given, call, "pes")
    one_number(operand, number)
    return None
