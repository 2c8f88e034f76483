"""Which addresses are symmetric.

A host array ends its chain of bases in a ``Block``, which says at once whether it is live and where it ends. A kernel
has only addresses, so two bitmaps, which need no lock to read, say the same for each 64 bytes of the heap.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, cast, declare, p_char, pointer
from cython.cimports import numpy as cnp
from cython.cimports.cpython.buffer import PyBuffer_FillInfo
from cython.cimports.cpython.ref import Py_INCREF
from cython.cimports.libc.stdint import uint64_t, uintptr_t
from cython.cimports.pyshmem.core.regions import PyArray_NewFromDescr
from cython.cimports.pyshmem.core.state import job, refusal
from cython.cimports.pyshmem.core.structs import GRANULE_BITS, MAX_DIMS, Name, Size

from pyshmem.core.regions import locate
from pyshmem.core.sites import bare_name
from pyshmem.platform.sparse_memory import sparse_zeros

cnp.import_array()

GRANULE = 1 << GRANULE_BITS

bitmaps = declare(object)
in_use = declare(pointer[uint64_t])
starts = declare(pointer[uint64_t])


def clear() -> None:
    """Start with an empty heap of the job's size."""
    global bitmaps, in_use, starts
    words: Size = (job.heap_size >> GRANULE_BITS) // 64 + 1
    bitmaps = np.frombuffer(sparse_zeros(2 * words * 8), np.uint64)
    in_use = cast(pointer[uint64_t], cnp.PyArray_DATA(bitmaps))
    starts = in_use + words


class Block:
    """One allocation, as a buffer. It keeps the heap mapped."""

    if TYPE_CHECKING:
        live: bool

    def __init__(self, mapping: Any, offset: int, nbytes: int) -> None:
        self.mapping, self.offset, self.nbytes = mapping, offset, nbytes
        self.data = job.heap + self.offset
        self.mark(True)

    def retire(self) -> None:
        self.mark(False)

    def mark(self, live: cython.bint) -> cython.void:
        self.live = live
        first: Size = self.offset >> GRANULE_BITS
        last: Size = (self.offset + max(self.nbytes, 1) - 1) >> GRANULE_BITS
        for word in range(first // 64, last // 64 + 1):
            bits = bits_between(word, first, last)
            in_use[word] = in_use[word] | bits if live else in_use[word] & ~bits
        bits = bits_between(first // 64, first, first)
        starts[first // 64] = starts[first // 64] | bits if live else starts[first // 64] & ~bits

    def view(self, shape: tuple, dtype: Any, fortran: cython.bint) -> Any:
        """An array over the block's first bytes."""
        lengths = declare(cnp.npy_intp[MAX_DIMS])
        for axis in range(len(shape)):
            lengths[axis] = shape[axis]
        flags: cython.int = cnp.NPY_ARRAY_WRITEABLE | (cnp.NPY_ARRAY_F_CONTIGUOUS if fortran else 0)
        # NumPy takes over a reference to the dtype.
        Py_INCREF(dtype)
        array = PyArray_NewFromDescr(cnp.ndarray, dtype, len(shape), lengths, NULL, self.data, flags, NULL)
        cnp.set_array_base(array, self)
        return array

    def __getbuffer__(self, view: pointer[cython.Py_buffer], flags: cython.int) -> None:
        PyBuffer_FillInfo(view, self, self.data, self.nbytes, False, flags)


def bits_between(word: Size, first: Size, last: Size) -> uint64_t:
    """The bits of a bitmap's word that stand for granules ``first`` to ``last``."""
    bits: uint64_t = ~cast(uint64_t, 0)
    if word == first >> 6:
        bits <<= first & 63
    if word == last >> 6:
        bits &= ~cast(uint64_t, 0) >> (63 - (last & 63))
    return bits


def allocated(low: p_char, high: p_char) -> cython.bint:
    """Whether these bytes lie in one live allocation. An empty range may stand anywhere in the heap."""
    if low < job.heap or high > job.heap + job.heap_size:
        return False
    if low == high:
        return True
    first: Size = (low - job.heap) >> GRANULE_BITS
    last: Size = (high - 1 - job.heap) >> GRANULE_BITS
    if not (in_use[first >> 6] >> (first & 63)) & 1:
        return False
    if first == last:
        return True
    for word in range((first + 1) >> 6, (last >> 6) + 1):
        if starts[word] & bits_between(word, first + 1, last):
            return False
    return (in_use[last >> 6] >> (last & 63)) & 1


def refuse_address(low: p_char, high: p_char, call: Name, argument: Name) -> cython.int:
    place = locate(cast(uintptr_t, low))
    if place is None:
        fault = (
            "is not symmetric; allocate it with shmem.empty, zeros, full or array. "
            "Views of such an array are symmetric, but copies and results of arithmetic are private"
        )
        name = bare_name(call).removesuffix("_nbi")
        if instead := {"get": "gather(a, indices, pe)", "put": "scatter(a, indices, values, pe)"}.get(name):
            fault += f". Indexing with an array, as in a[indices], makes a copy too; use {instead}"
    elif place[0] != job.pe:
        fault = f"is a ptr view of PE {place[0]}'s memory; pass this PE's own array, and choose the PE with `pe`"
    elif not allocated(low, low + 1):
        fault = "has been freed; allocate a new array"
    else:
        fault = f"spans {high - low} bytes and runs past the end of its allocation; keep it inside one array"
    raise refusal(call, f"{argument} {fault}")


def refuse_pe(pe: Size, size: cython.int, call: Name) -> cython.int:
    if job.n_pes == 1:
        remedy = "for more, use `pyshmem run -n N`, or in a notebook launch.cluster(N) and %%px cells"
        raise refusal(call, f"pe={pe} is out of range; this is a job of one PE, number 0; {remedy}")
    raise refusal(call, f"pe={pe} is out of range; use a PE number from 0 to {size - 1}")
