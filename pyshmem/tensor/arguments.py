"""Argument checks that several tensor calls share."""

from enum import Enum
from typing import TypeVar

import numpy as np

from pyshmem.errors import UsageError

Member = TypeVar("Member", bound=Enum)


def require_array(value: object, call: str, name: str) -> None:
    if not isinstance(value, np.ndarray):
        raise TypeError(f"{call}: {name} must be a NumPy array, not {type(value).__name__}")


def require_writeable(array: np.ndarray, call: str, name: str) -> None:
    if not array.flags.writeable:
        raise UsageError(f"{call}: {name} is read-only; pass an array that can be written")


def member_named(members: type[Member], name: str) -> Member | None:
    """The member with this name, in any case."""
    return members.__members__.get(name.strip().lower())
