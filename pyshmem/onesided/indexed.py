"""Get, put or update many elements of many PEs in one call."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import address, declare
from cython.cimports import numpy as cnp
from cython.cimports.pyshmem.core import indexed, operands, scalars, state
from cython.cimports.pyshmem.core.indices import read_numbers, read_pes
from cython.cimports.pyshmem.core.state import job
from cython.cimports.pyshmem.core.structs import ADD, AND, MAX, MIN, OR, SET, XOR, Operand, Size
from numpy.typing import ArrayLike, NDArray

from pyshmem.onesided.constants import AMO, Array

cnp.import_array()

SCATTER_OPS = {AMO.ADD: ADD, "min": MIN, "max": MAX, AMO.AND: AND, AMO.OR: OR, AMO.XOR: XOR}


def gather(source: Array, indices: ArrayLike, pes: ArrayLike, out: Array | None = None) -> NDArray[Any]:
    """Element ``indices[k]`` of ``source`` on PE ``pes[k]``, for every ``k``: in ``out``, or else in a new array.

    The indices are flat, and ``pes`` may be one number. ``source`` must be symmetric. Not collective.
    """
    remote, places, owners, local = declare(Operand), declare(Operand), declare(Operand), declare(Operand)
    pe: Size = 0
    if not job.ready:
        state.prepare("gather")
    array: cnp.ndarray = operands.read(source, address(remote), "gather", "source")
    numbers = read_numbers(indices, address(places), "gather", "indices")
    _held = read_pes(pes, address(owners), address(pe), "gather")
    result = operands.read(
        np.empty(numbers.shape, array.dtype) if out is None else out, address(local), "gather", "out"
    )
    indexed.gather(address(remote), address(places), address(owners), address(local), "gather")
    return result


def scatter(target: Array, indices: ArrayLike, values: ArrayLike, pes: ArrayLike, op: AMO | str | None = None) -> None:
    """Store ``values[k]`` in element ``indices[k]`` of ``target`` on PE ``pes[k]``, for every ``k``.

    With ``op``, one of add, min, max, and, or and xor, each element is updated atomically instead. The indices are
    flat, and ``values`` and ``pes`` may each be one number. The arguments may be reused at once, but the data is sure
    to have arrived only after a ``quiet`` or a barrier. ``target`` must be symmetric. Not collective.
    """
    remote, places, owners, local = declare(Operand), declare(Operand), declare(Operand), declare(Operand)
    pe: Size = 0
    if not job.ready:
        state.prepare("scatter")
    array: cnp.ndarray = operands.read(target, address(remote), "scatter", "target")
    if not operands.is_array(values):
        values = scalars.elements(values, array, "scatter", "values")
    _held = (
        read_numbers(indices, address(places), "scatter", "indices"),
        operands.read(values, address(local), "scatter", "values"),
        read_pes(pes, address(owners), address(pe), "scatter"),
    )
    code: cython.int = SET if op is None else operands.choice(SCATTER_OPS, op, "scatter", "op")
    indexed.scatter(address(remote), address(places), address(local), address(owners), code, "scatter")
