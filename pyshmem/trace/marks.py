"""The entries that are not calls: races, failures and calls that never returned."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyshmem.core import sites, wording
from pyshmem.errors import DeadlockError
from pyshmem.events.races import Race
from pyshmem.events.records import Unfinished
from pyshmem.trace import chrome
from pyshmem.trace.sources import Sources

BLAMELESS = ("PeerFailedError", "Skipped")
"""They end a PE or a test without being its fault. The second is pytest's."""


class Marks:
    """Collects one PE's entries. Times are nanoseconds from time 0."""

    def __init__(self, pe: int, sources: Sources) -> None:
        self.pe, self._label, self._text = pe, sources.label, sources.shorten
        self.entries: list[str] = []

    def _add(self, category: str, name: str, pe: int, start: int, end: int | None, /, **args: Any) -> None:
        start = max(start, 0)
        phase, extent = ("i", {"s": "t"}) if end is None else ("X", {"dur": max(end - start, 0) / 1000})
        self.entries.append(chrome.entry(phase, pe, name, args=args, cat=category, ts=start / 1000, **extent))

    def race(self, race: Race, zeros: Sequence[int], now: int) -> None:
        sides = race.accesses
        place = self._text(race.place)
        accounts = [f"PE {side.pe} {side.action}, at {self._label(side.file, side.line)}" for side in sides]
        text = "\n".join([f"Race on {place}", *accounts, f"Fix: {race.remedy}"])
        where = {"peer": race.pe, "offset": race.offset}
        for side in sides:
            # In a killed job, another host's zero is a guess.
            time = min(side.time - zeros[side.pe], now)
            self._add("race", "race", side.pe, time, None, at=self._label(side.file, side.line), text=text, **where)

    def limit(self, time: int, share: int) -> None:
        self._add("limit", "event limit", self.pe, time, None, events=share)

    def ending(
        self, failure: BaseException | None, account: str, unfinished: Sequence[Unfinished], last: int, now: int
    ) -> None:
        """How this PE stopped. ``account`` is where it was in a deadlock, and ``last`` when its last call ended."""
        deadlocked = bool(account) or isinstance(failure, DeadlockError)
        error = self._text(wording.summary(failure)) if failure else ""
        cause = {"text": error, "account": self._text(account)} if deadlocked else {}
        for (call, file, line), start, _ in unfinished:
            at = self._label(file, line)
            self._add("stuck" if deadlocked else "unfinished", call, self.pe, start, now, at=at, **cause)
        # Nobody notes when an exception is raised, so its mark follows the PE's last call.
        time = max([last, *(call.start for call in unfinished)])
        if deadlocked:
            if not unfinished:
                self._add("stuck", "stopped", self.pe, time, None, **cause)
        elif failure is not None and type(failure).__name__ not in BLAMELESS:
            self._add("failure", type(failure).__name__, self.pe, time, None, text=error, **self._origin(failure))

    def _origin(self, failure: BaseException) -> dict[str, str]:
        site = sites.raised_at(failure)
        return {"at": self._label(*site)} if site else {}
