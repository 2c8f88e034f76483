"""What the core asks of the layers above it, which it may not import. See also ``Route`` and ``Observer``."""

from __future__ import annotations

from typing import Protocol

from pyshmem.core.observer import Collective


class PendingWait(Protocol):
    """A wait in progress. It is valid only until the hook that was given it returns."""

    @property
    def futex(self) -> int:
        """The address of the word that writers wake."""

    def is_over(self) -> bool: ...

    def describe(self) -> str | None:
        """What is awaited; None if that is a transfer, which is bound to end."""

    def pause(self, seconds: float) -> bool:
        """Wait a little longer; true once the wait is over."""


class Starter(Protocol):
    def __call__(self, call: str, /) -> None:
        """A call has found the runtime not ready. Start it, or raise."""


class Supervisor(Protocol):
    def __call__(self, pending: PendingWait, /) -> None:
        """Take over a wait that has grown long, until it ends. Raise if it never will."""


class Scheduler(Protocol):
    """The simulator's, which runs one PE at a time. It stands in for the kernel's scheduler and its futexes."""

    def step(self) -> None:
        """A call begins, and other PEs may run first."""

    def after_collective(self, event: Collective) -> None: ...

    def wait(self, pending: PendingWait) -> None:
        """Let other PEs run until the wait is over."""

    def wake(self, futex: int) -> None: ...

    def poll_failed(self) -> None: ...
