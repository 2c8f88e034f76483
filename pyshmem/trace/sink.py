"""Keep a PE's events, and write them when the job, or a test, ends."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from time import perf_counter_ns
from typing import Any, NamedTuple

from pyshmem.check.events import Race, Unfinished
from pyshmem.core import wording
from pyshmem.core.route import mpi_lock
from pyshmem.trace import chrome, clocks, store
from pyshmem.trace.log import Log
from pyshmem.trace.marks import Marks, Sources

EVENT_LIMIT = 400_000
"""For the whole job; each PE has an equal share."""


class Ending(NamedTuple):
    time: int
    failure: BaseException | None
    account: str
    races: Sequence[Race]
    unfinished: Sequence[Unfinished]


class Part(NamedTuple):
    """One PE's entries."""

    calls: bytearray
    marks: bytes
    notes: list[str]
    """Entries that other PEs may have too, such as source lines."""
    full: bool


def _say(text: str) -> None:
    sys.stderr.write(f"pyshmem: {text}\n")
    sys.stderr.flush()


class Journal:
    """What one PE has recorded for one file."""

    def __init__(self, file: Path, pe: int, n_pes: int) -> None:
        self.file, self.pe, self.n_pes = file, pe, n_pes
        self.start = self.last_end = perf_counter_ns()
        self.share = max(EVENT_LIMIT // n_pes, 1)
        self.sources = Sources(os.getcwd())
        self.log = Log(pe, self.share, self.sources.label)
        self.said_full = False
        self.races: set[Race] = set()
        """Those that are in the file."""
        self.zeros: list[int] = []
        """Each PE's clock at time 0, from the first settle on."""
        self.all_entries: list[bytes | bytearray] = []
        self.all_notes: dict[str, None] = {}
        """On PE 0, what every settle so far has brought."""
        if pe == 0:
            # However the job dies, the trace of an earlier run does not pass for this one's.
            with self._writing():
                store.write(file, [self._opening(self.start)])

    def _opening(self, zero: int) -> bytes:
        program = os.path.basename(sys.argv[0].removesuffix("/__main__.py")) if sys.argv[0] != "-c" else ""
        return chrome.opening(self.n_pes, program, clocks.boot_time() + zero)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        """An exception here would hide the job's own failure, and leave the other PEs waiting."""
        try:
            yield
        except OSError as error:
            _say(f"PE {self.pe} could not write the trace {self.file}: {error.strerror}")

    def _part(self, count: int, zeros: Sequence[int], ending: Ending) -> Part:
        """The first ``count`` pending events, and the marks that follow them."""
        zero, log, marks = zeros[self.pe], self.log, Marks(self.pe, self.sources)
        self.last_end = max([self.last_end, *log.extent()])
        if full := log.full_at is not None and not self.said_full:
            marks.limit(log.full_at - zero, self.share)
        for race in ending.races:
            if race not in self.races:
                marks.race(race, zeros, ending.time - zero)
        unfinished = [call._replace(start=call.start - zero) for call in ending.unfinished]
        marks.ending(ending.failure, ending.account, unfinished, self.last_end - zero, ending.time - zero)
        if not self.zeros:
            marks.entries.append(chrome.metadata("reported", self.pe))
        notes = self.sources.entries()
        if log.shared_members:
            notes.append(chrome.metadata("shared_team", log.shared_members[0], members=log.shared_members))
        return Part(log.entries(count, zero), "".join(marks.entries).encode(), notes, full)

    def settle(self, comm: Any, ending: Ending) -> None:
        count = len(self.log)
        with mpi_lock:
            zeros = self.zeros or clocks.zeros(comm, self.start)
        own = self._part(count, zeros, ending)
        with mpi_lock:
            # PE 0's own part need not be pickled.
            parts = comm.gather(own if self.pe else None)
        if self.pe == 0:
            self._write(zeros[0], [own, *parts[1:]])
        # The file is there when any PE returns. Until then, an abandon must still find the events.
        with mpi_lock:
            comm.Barrier()
        self.log.forget(count)
        self.zeros, self.last_end = zeros, ending.time
        self.said_full |= own.full
        self.races.update(ending.races)

    def _write(self, zero: int, parts: Sequence[Part]) -> None:
        if news := [piece for part in parts for piece in (part.calls, part.marks) if piece]:
            self.all_entries += news
            self.all_notes.update(dict.fromkeys(note for part in parts for note in part.notes))
            with self._writing():
                store.write(self.file, [self._opening(zero), "".join(self.all_notes).encode(), *self.all_entries])
        if full := [pe for pe, part in enumerate(parts) if part.full]:
            _say(f"the trace stops early on {wording.pes(full)}: it holds at most {self.share} events of each PE")

    def abandon(self, ending: Ending) -> None:
        def entries(started: int) -> bytes:
            # With nobody to compare clocks with, the hosts' wall clocks are all there is. One that is slow must not
            # put events before time 0.
            zero = min([started - clocks.boot_time(), *self.log.extent()])
            part = self._part(len(self.log), self.zeros or [zero] * self.n_pes, ending)
            return "".join(part.notes).encode() + part.calls + part.marks

        with self._writing():
            store.add_before_kill(self.file, self._opening(self.start), entries)


# A program that calls init again after finalize gets a new sink, and goes on with the same trace.
_journal = functools.cache(Journal)


class TraceSink:
    """Made on each PE when a trace is asked for. Refuses a ``path`` that it could not write."""

    def __init__(self, path: str | os.PathLike[str], pe: int, n_pes: int) -> None:
        self._journal = _journal(store.usable(path, pe), pe, n_pes)
        self.log = self._journal.log

    def settle(
        self,
        comm: Any,
        failure: BaseException | None,
        stuck: dict[int, str],
        races: Sequence[Race],
        unfinished: Sequence[Unfinished],
    ) -> None:
        """As ``Observer.settle``, so it is collective and may come many times. ``races`` is the same on each PE."""
        pe = self._journal.pe
        self._journal.settle(
            comm, Ending(perf_counter_ns(), failure, stuck.get(pe, ""), () if pe else races, unfinished)
        )

    def abandon(self, failure: BaseException | None, races: Sequence[Race], unfinished: Sequence[Unfinished]) -> None:
        """As ``Observer.abandon``. ``races`` are those that this PE knows of."""
        self._journal.abandon(Ending(perf_counter_ns(), failure, "", races, unfinished))
