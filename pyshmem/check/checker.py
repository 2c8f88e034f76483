"""One PE's part in checking. It sends its log to PE 0, which analyses all of them as they come."""

from __future__ import annotations

import sys
import time
from typing import Any

from numpy.typing import NDArray

from pyshmem.check import numpy_hooks, reports, thread_hooks, unwatched
from pyshmem.check.merging import END, LogMessage, Merger
from pyshmem.core.wait import until
from pyshmem.core.world import World
from pyshmem.errors import RaceError
from pyshmem.events.races import Race
from pyshmem.events.records import Batch, Tables

ROOT = 0
# In seconds.
PROGRESS_EVERY = 2.0
LAST_SHIPMENTS = 0.4
"""How long a job that is about to be killed waits for them."""

# The hooks do nothing until a checked job starts. Installed here, they cost the simulator's forked PEs nothing.
numpy_hooks.install()
thread_hooks.install()


class Checker:
    """Only ``settle`` and ``abandon`` wait for another PE."""

    def __init__(self, world: World, strict: bool) -> None:
        self._world = world
        self._merger: Any = Merger(world.size, strict) if world.rank == ROOT else None
        self._sent = [0] * len(Tables._fields)
        self._interrupted = False
        if "numba" in sys.modules:
            import pyshmem.check.kernel_hooks  # noqa: F401 (otherwise Numba's entry point imports it)

    def watch_libraries(self) -> None:
        """There is a new array, and the program may have imported a library since the last."""
        if hasattr(sys.modules.get("torch"), "from_numpy"):
            numpy_hooks.watch_torch()

    def used(self, array: NDArray[Any], write: bool, count: int | None) -> None:
        numpy_hooks.note_leading(array, write, count)

    def read(self, batch: Batch) -> None:
        tables: Any = batch.tables
        news = [table[sent:] for table, sent in zip(tables, self._sent, strict=True)]
        self._sent = [sent + len(new) for sent, new in zip(self._sent, news, strict=True)]
        self._send(LogMessage(batch.records.tobytes(), Tables(*news), batch.horizon))
        if self._merger:
            self._catch_up()

    def _send(self, message: LogMessage) -> None:
        if self._merger:
            self._merger.add(ROOT, message)
        else:
            self._world.send(ROOT, message)
            self._world.all_sent()

    def _catch_up(self, progress: Progress | None = None) -> bool:
        """Analyse what has come. True if that was all."""
        while True:
            for pe in self._merger.awaited():
                if pe != ROOT and (message := self._world.receive(pe)):
                    self._merger.add(pe, message)
            started = time.monotonic()
            try:
                if not self._merger.advance():
                    return self._merger.horizon() == END
            except KeyboardInterrupt:
                self._interrupted = True
                raise
            if progress:
                progress.add(time.monotonic() - started, self._merger.analysed)

    def _finish(self, progress: Progress) -> bool:
        return self._catch_up(progress) if self._merger else self._world.all_sent()

    def settle(self) -> RaceError | None:
        """Collective. Every PE gets the races since the last time."""
        self._send(LogMessage(b"", Tables([], [], [], []), END))
        progress = Progress()
        until(lambda: self._finish(progress), lambda: None, "finalize")
        places = self._world.gather(unwatched.take())
        races: list[Race] = []
        if self._merger:
            # An analysis that was cut short has lost records, and would invent races.
            races = [] if self._interrupted else self._merger.reports.races
            if note := unwatched.describe(places, self._merger.reports):
                print(note, file=sys.stderr, flush=True)
            self._merger.restart()
            self._interrupted = False
        return reports.error(self._world.broadcast(races))

    def abandon(self) -> RaceError | None:
        """On PE 0, the races as far as the logs go that come in time."""
        self._send(LogMessage(b"", Tables([], [], [], []), END))
        deadline = time.monotonic() + LAST_SHIPMENTS
        while not self._finish(Progress()) and time.monotonic() < deadline:
            time.sleep(0.005)
        return reports.error(self._merger.reports.races) if self._merger and not self._interrupted else None


class Progress:
    def __init__(self) -> None:
        self._unreported = 0.0

    def add(self, seconds: float, analysed: int) -> None:
        self._unreported += seconds
        if self._unreported > PROGRESS_EVERY:
            self._unreported = 0.0
            print(f"pyshmem: still checking for races; {analysed:,} events so far", file=sys.stderr, flush=True)
