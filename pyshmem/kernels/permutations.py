"""The checks of a permutation that is not one of the device's."""

import os

from pyshmem.core import portability
from pyshmem.errors import UsageError
from pyshmem.runtime.settings import VARIABLES
from pyshmem.targets import TARGETS


def check(perm: tuple[int, ...], ndim: int, call: str) -> None:
    if len(perm) != ndim:
        raise UsageError(f"{call}: perm {perm} has {len(perm)} axes, but the array has {ndim}; name each axis once")
    if sorted(perm) != list(range(ndim)):
        raise UsageError(f"{call}: perm {perm} is no permutation; name each axis from 0 to {ndim - 1} once")


def check_target(call: str) -> None:
    """For a permutation that is not the device's. Kernels need no runtime, so the target may not have been read yet."""
    variable = VARIABLES["target"]
    target = portability.job_target()
    if target is None and (text := os.environ.get(variable.name, "")).strip():
        target = TARGETS[variable.read(text)]
    if target and (objection := target.objection(call, "other permutation", "", "")):
        raise UsageError(f"{call}: {objection}")
