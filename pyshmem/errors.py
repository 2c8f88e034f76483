"""The exceptions that pyshmem raises."""


class ShmemError(RuntimeError):
    """The base of every pyshmem error."""

    pe: int
    """The PE that raised it. Only ``launch.run`` sets this."""


class UsageError(ShmemError, ValueError):
    """A call was refused because of its arguments, and changed nothing."""


class HeapExhaustedError(ShmemError):
    """The symmetric heap, or the machine, has no room for an allocation."""


class MismatchError(ShmemError):
    """The members of a team did not make the same collective call."""


class DeadlockError(ShmemError):
    """No PE can go on, or the job ran past its time limit."""


class PeerFailedError(ShmemError):
    """Another PE failed while this one was waiting."""


class RaceError(ShmemError):
    """The race checker found accesses that nothing orders."""
