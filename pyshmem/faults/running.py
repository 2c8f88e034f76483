"""What exits and recovery need of the running session, which lives a layer above them."""

from __future__ import annotations

from typing import Protocol

from pyshmem.core.sites import Site
from pyshmem.errors import RaceError
from pyshmem.faults.alarm import Alarm
from pyshmem.faults.monitor import Monitor


class Running(Protocol):
    pe: int
    n_pes: int
    alarm: Alarm
    monitor: Monitor
    failure: BaseException | None
    """The uncaught exception that is ending this PE."""
    leaving: bool
    """Whether ``stop`` has been called."""

    def complete(self) -> None:
        """Quiet every context."""

    def gather(self, call: str, doing: str, site: Site, payload: bytes = b"") -> list[bytes]:
        """Wait for every PE, whatever state the teams are in, and whatever alarm has been raised."""

    def settle(self, failure: BaseException | None) -> RaceError | None:
        """Once all PEs have gathered: bring the event logs together, and give the races."""

    def start_monitor(self) -> None: ...

    def stop(self, doing: str, site: Site) -> tuple[int | None, RaceError | None]:
        """Collective. Gives the job's exit status, if it has failed, and the races that were found."""

    def kill(self, status: int) -> None:
        """End every PE at once."""
