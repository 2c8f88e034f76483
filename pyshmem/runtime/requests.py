"""Check an allocation's arguments, and boil them down to what all PEs must agree on."""

from __future__ import annotations

import operator
import sys
import zlib
from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import declare
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pyshmem.core import operands
from cython.cimports.pyshmem.core.exchange import mix
from cython.cimports.pyshmem.core.structs import GRANULE_BITS, MAX_DIMS, Size

from pyshmem.core.elements import spelling
from pyshmem.core.state import usage_error
from pyshmem.platform import shared_memory

MAX_ALIGNMENT = declare(Size, shared_memory.MAX_ALIGNMENT)
MAX_BYTES = declare(Size, sys.maxsize)
ALL_HINTS = declare(Size, 3)
MOST_DTYPES = declare(Size, 256)

# For each dtype that has been used: a checksum of its name, and the size and the number of its elements.
dtypes = declare(dict, {})


class Request:
    if TYPE_CHECKING:
        shape: tuple[int, ...]
        dtype: Any
        order: str
        align: int
        nbytes: int
        signature: int

    def __str__(self) -> str:
        return f"shape={self.shape}, dtype={self.dtype}, order={self.order}, align={self.align}"


def dimensions(call: str, shape: Any, least: Size = 0) -> tuple:
    try:
        if type(shape) is int:
            lengths: tuple = (shape,)
        else:
            lengths = tuple(map(operator.index, shape if type(shape) is tuple or np.iterable(shape) else [shape]))
    except TypeError:
        raise usage_error(call, f"shape must be an integer or a tuple of them, not {shape!r}", TypeError) from None
    for length in lengths:
        if length < least:
            raise usage_error(call, f"shape={shape!r} is out of range; a length cannot be negative")
    return lengths


@cython.cfunc
def facts_of(call: str, dtype: Any) -> tuple:
    if (facts := dtypes.get(dtype)) is None:
        if dtype.hasobject or not dtype.itemsize:
            raise usage_error(call, f"dtype {dtype} cannot be shared between processes; use one of a fixed size")
        if len(dtypes) >= MOST_DTYPES:
            dtypes.clear()
        facts = dtypes[dtype] = zlib.crc32(spelling(dtype.base).encode()), dtype.base.itemsize, dtype.shape
    return facts


def request(call: str, shape: Any, dtype: Any, order: Any, align: Any, hints: Any) -> Request:
    dtype = np.dtype(dtype)
    checksum, itemsize, item_shape = facts_of(call, dtype)
    if order not in ("C", "F", "c", "f"):
        raise usage_error(call, f"order={order!r} is unknown; use 'C' or 'F'")
    made: Request = Request.__new__(Request)
    made.align = 0 if align is None else operands.index(align, call, "align")
    made.align = made.align or 1 << GRANULE_BITS
    if not 0 < made.align <= MAX_ALIGNMENT or made.align & (made.align - 1):
        raise usage_error(call, f"align={made.align} is out of range; use a power of two up to {MAX_ALIGNMENT}")
    if hints is not None and not 0 <= operands.index(hints, call, "hints") <= ALL_HINTS:
        raise usage_error(call, f"hints={hints} is unknown; combine members of MALLOC")
    made.shape, made.dtype = dimensions(call, shape) + item_shape, dtype.base if item_shape else dtype
    made.order = "F" if len(made.shape) > 1 and order in ("F", "f") else "C"
    signature: uint64_t = mix(mix(mix(0, checksum), made.align), made.order == "F")
    # NumPy's limit holds for the lengths that are not 0.
    nbytes = itemsize
    for length in made.shape:
        nbytes *= length or 1
        if nbytes > MAX_BYTES or len(made.shape) > MAX_DIMS:
            raise usage_error(call, f"shape={shape!r} is out of range; NumPy takes up to 64 dimensions and 2**63 bytes")
        signature = mix(signature, length)
    made.nbytes, made.signature = 0 if 0 in made.shape else nbytes, signature
    return made
