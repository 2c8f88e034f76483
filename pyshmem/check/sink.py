"""What the recorder asks of a trace writer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from pyshmem.check.events import Event, Race, Site


class Unfinished(NamedTuple):
    """A collective, wait or lock call that began, and that nothing on its thread has followed."""

    call: str
    site: Site
    start: int


class Sink(Protocol):
    """``pyshmem.trace.sink.TraceSink(path, pe, n_pes)`` is one, made on each PE when a trace is asked for."""

    def record(self, event: Event) -> None:
        """One of this PE's events, as it ends. It may come from any thread, and must not be changed."""

    def settle(
        self,
        comm: Any,
        failure: BaseException | None,
        stuck: dict[int, str],
        races: Sequence[Race],
        unfinished: Sequence[Unfinished],
    ) -> None:
        """As ``Observer.settle``, so it is collective and may come many times. ``races`` is the same on each PE."""

    def abandon(self, failure: BaseException | None, races: Sequence[Race], unfinished: Sequence[Unfinished]) -> None:
        """As ``Observer.abandon``. ``races`` are those that this PE knows of."""
