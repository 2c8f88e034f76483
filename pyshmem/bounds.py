"""How large a job may be, and the checks of such numbers. A launcher can import this without NumPy."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

from cython.cimports.pyshmem.bounds import MAX_PES

from pyshmem.errors import UsageError

if TYPE_CHECKING:
    # Their values are in bounds.pxd.
    MAX_TEAMS: int
    WORLD_HANDLE: int
    SHARED_HANDLE: int
    CONTROL_HANDLE: int


def as_integer(value: Any, call: str, name: str) -> int:
    """``value`` as an int, or a TypeError that names the argument."""
    try:
        return value if type(value) is int else operator.index(value)
    except TypeError:
        raise TypeError(f"{call}: {name} must be an integer, not {type(value).__name__}") from None


def job_size(value: Any, call: str, name: str = "n_pes") -> int:
    """``value`` as a number of PEs."""
    if not 1 <= (n_pes := as_integer(value, call, name)) <= MAX_PES:
        raise UsageError(f"{call}: {name}={n_pes} is out of range; a job has 1 to {MAX_PES} PEs")
    return n_pes
