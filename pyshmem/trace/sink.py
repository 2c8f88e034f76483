"""Keep a PE's events, and write them when the job, or a test, ends."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from threading import get_ident
from time import perf_counter_ns
from typing import Any, NamedTuple

from pyshmem.check.events import Event, Race
from pyshmem.check.sink import Unfinished
from pyshmem.core import wording
from pyshmem.core.route import mpi_lock
from pyshmem.trace import chrome, clocks, store
from pyshmem.trace.encoding import encode
from pyshmem.trace.marks import Marks

EVENT_LIMIT = 400_000
"""For the whole job; each PE has an equal share."""


class Ending(NamedTuple):
    time: int
    failure: BaseException | None
    account: str
    races: Sequence[Race]
    unfinished: Sequence[Unfinished]


def _say(text: str) -> None:
    sys.stderr.write(f"pyshmem: {text}\n")
    sys.stderr.flush()


class Journal:
    """What one PE has recorded for one file."""

    def __init__(self, file: Path, pe: int, n_pes: int) -> None:
        self.file, self.pe, self.n_pes = file, pe, n_pes
        self.folder = os.getcwd()
        self.start = self.last = perf_counter_ns()
        self.share = self.room = max(EVENT_LIMIT // n_pes, 1)
        self.log: list[tuple[int, Event]] = []
        """The events that are not in the file yet, each with its thread."""
        self.full_at: int | None = None
        self.said_full = False
        self.races: set[Race] = set()
        self.zeros: list[int] = []
        self.written: list[bytes] = []
        """On PE 0, the entries of every settle so far."""
        self.sources: dict[str, None] = {}
        if pe == 0:
            # However the job dies, the trace of an earlier run does not pass for this one's.
            with self.writing():
                store.write(file, [self.opening(self.start)])

    def opening(self, zero: int) -> bytes:
        return chrome.opening(self.n_pes, os.path.basename(sys.argv[0]), clocks.boot_time() + zero)

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """An exception here would hide the job's own failure, and leave the other PEs waiting."""
        try:
            yield
        except OSError as error:
            _say(f"PE {self.pe} could not write the trace {self.file}: {error.strerror}")

    def entries(self, count: int, zeros: Sequence[int], ending: Ending) -> tuple[bytes, list[str]]:
        """The first ``count`` events and the marks that follow them; and, apart, the source lines for both."""
        zero, log, marks = zeros[self.pe], self.log[:count], Marks(self.pe, self.folder)
        calls = encode(log, self.pe, zero, marks.label)
        if log:
            self.last = log[-1][1].end
        if self.full_at is not None and not self.said_full:
            marks.limit(self.full_at - zero, self.share)
        for race in ending.races:
            if race not in self.races:
                marks.race(race, zeros)
        unfinished = [call._replace(start=call.start - zero) for call in ending.unfinished]
        marks.ending(ending.failure, ending.account, unfinished, self.last - zero, ending.time - zero)
        if not self.zeros:
            marks.entries.append(chrome.metadata("reported", self.pe))
        return "".join([calls, *marks.entries]).encode(), marks.sources()


# A program that calls init again after finalize gets a new sink, and goes on with the same trace.
_journal = functools.cache(Journal)


class TraceSink:
    """A ``check.sink.Sink``. Refuses a ``path`` that it could not write."""

    def __init__(self, path: str | os.PathLike[str], pe: int, n_pes: int) -> None:
        self._journal = _journal(store.usable(path, pe), pe, n_pes)

    def record(self, event: Event) -> None:
        journal = self._journal
        if journal.room > 0:
            journal.room -= 1
            journal.log.append((get_ident(), event))
        else:
            journal.full_at = journal.full_at or event.start

    def settle(
        self,
        comm: Any,
        failure: BaseException | None,
        stuck: dict[int, str],
        races: Sequence[Race],
        unfinished: Sequence[Unfinished],
    ) -> None:
        journal = self._journal
        pe, count = journal.pe, len(journal.log)
        ending = Ending(perf_counter_ns(), failure, stuck.get(pe, ""), () if pe else races, unfinished)
        with mpi_lock:
            zeros = journal.zeros or clocks.zeros(comm, journal.start)
        full = journal.full_at is not None and not journal.said_full
        own = *journal.entries(count, zeros, ending), full
        with mpi_lock:
            parts = comm.gather(own)
        if pe == 0:
            self._write(zeros[0], *zip(*parts, strict=True))
        # The file is there when any PE returns. Until then, an abandon must still find the events.
        with mpi_lock:
            comm.Barrier()
        del journal.log[:count]
        journal.zeros = zeros
        journal.said_full |= full
        journal.races.update(races)

    def _write(self, zero: int, entries: Sequence[bytes], sources: Sequence[list[str]], full: Sequence[bool]) -> None:
        journal = self._journal
        if any(entries):
            journal.written += entries
            journal.sources.update(dict.fromkeys(chain(*sources)))
            with journal.writing():
                store.write(journal.file, [journal.opening(zero), "".join(journal.sources).encode(), *journal.written])
        if any(full):
            pes = wording.pes(pe for pe, stopped in enumerate(full) if stopped)
            _say(f"the trace stops early on {pes}: it holds at most {journal.share} events of each PE")

    def abandon(self, failure: BaseException | None, races: Sequence[Race], unfinished: Sequence[Unfinished]) -> None:
        journal = self._journal
        ending = Ending(perf_counter_ns(), failure, "", races, unfinished)

        def entries(started: int) -> bytes:
            # With nobody to compare clocks with, the hosts' wall clocks are all there is. One that is slow must not
            # put events before time 0.
            zero = min([started - clocks.boot_time(), *(event.start for _, event in journal.log)])
            zeros = journal.zeros or [zero] * journal.n_pes
            calls, sources = journal.entries(len(journal.log), zeros, ending)
            return "".join(sources).encode() + calls

        with journal.writing():
            store.add_before_kill(journal.file, journal.opening(journal.start), entries)
