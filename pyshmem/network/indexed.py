"""Gather and scatter through the window. A datatype lists the offsets, so that each peer takes one MPI operation."""

from __future__ import annotations

import cython
import numpy as np
from cython import cast, pointer
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.core import atomics, structs
from cython.cimports.pyshmem.core.indices import numbers_in
from cython.cimports.pyshmem.core.selections import Selection
from cython.cimports.pyshmem.core.structs import MAX, MIN, Size
from cython.cimports.pyshmem.network import window
from cython.cimports.pyshmem.network.structs import LARGEST_MESSAGE, Handle

from pyshmem.network.library import lost_memory


@cython.cfunc
def pieces(selection: Selection, most: Size) -> list:
    most = max(min(most, LARGEST_MESSAGE // selection.itemsize), 1)
    return [selection.part(first, min(selection.count - first, most)) for first in range(0, selection.count, most)]


def gather(selections: list[Selection], most: Size) -> None:
    """All the gets start before the first is awaited. Each is for at most ``most`` elements."""
    queues = [pieces(selection, most) for selection in selections]
    handles = np.zeros(len(queues), np.intp)
    requests: pointer[Handle] = cast(pointer[Handle], numbers_in(handles))
    piece: Selection
    k: Size
    while batch := [queue.pop() for queue in queues if queue]:
        try:
            for k, piece in enumerate(batch):
                with cython.nogil:
                    window.get_each(piece.pe, piece.offsets, piece.count, piece.itemsize, piece.values, requests + k)
            for k in range(len(batch)):
                with cython.nogil:
                    window.wait_for(requests + k)
        except BaseException:
            lost_memory.append(batch)
            raise


def scatter(selection: Selection, most: Size, one_at_a_time: cython.bint) -> list[Selection]:
    """Start the operations on the default context. Gives their memory, which must last until they are complete."""
    # MPI lets one operation name an element only once.
    selection = selection.distinct()
    started = by_sign(selection) if selection.op >= MIN and selection.kind == structs.FLOAT else [selection]
    piece: Selection
    for part in started:
        for piece in pieces(part, most):
            with cython.nogil:
                window.put_each(
                    piece.pe, piece.offsets, piece.count, piece.itemsize, piece.values, piece.op, piece.kind
                )
                if one_at_a_time:
                    window.complete(window.bit_of(0), piece.pe)
    return started


@cython.cfunc
def by_sign(floats: Selection) -> list:
    """A minimum or a maximum of floats, as two of integers. MPI does not say what its own do with NaN or with -0.0.

    Against any other float, a positive one compares as its bits do as a signed integer. A negative one compares in
    the opposite way to its bits as an unsigned integer.
    """
    size: Size = floats.itemsize
    positive, negative = floats.empty_like(), floats.empty_like()
    positive.kind, negative.kind, negative.op = structs.SIGNED, structs.UNSIGNED, MIN + MAX - floats.op
    for k in range(floats.count):
        bits: uint64_t = atomics.load(floats.values + k * size, size)
        part: Selection = negative if bits >> (8 * size - 1) else positive
        part.offsets[part.count] = floats.offsets[k]
        memcpy(part.values + part.count * size, floats.values + k * size, size)
        part.count += 1
    return [positive, negative]
