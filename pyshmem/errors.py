"""The exceptions that pyshmem raises."""

from collections.abc import Iterable
from typing import Any


class ShmemError(RuntimeError):
    """The base of every pyshmem error."""

    pe: int
    """The PE that raised it. It is set on the way to the caller of a job, such as ``launch.run``."""


class UsageError(ShmemError, ValueError):
    """A call was refused because of its arguments, and changed nothing."""


class HeapExhaustedError(ShmemError):
    """The symmetric heap, or the machine, has no room for an allocation."""


class MismatchError(ShmemError):
    """The members of a team did not make the same collective call."""


class DeadlockError(ShmemError):
    """No PE can go on."""


class JobTimeoutError(DeadlockError):
    """The job ran past its time limit."""


class PeerFailedError(ShmemError):
    """Another PE failed while this one was waiting."""


class RaceError(ShmemError):
    """The race checker found accesses that nothing orders."""

    def __init__(self, text: str = "", races: Iterable[Any] = ()) -> None:
        super().__init__(text)
        self.races = tuple(races)
        """For each race its ``array``, its ``pe`` and its two ``accesses``."""
