"""Keep a PE's records, and write them when the job, or a test, ends."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from time import perf_counter_ns
from typing import NamedTuple

from pyshmem.bounds import SHARED_HANDLE
from pyshmem.core import wording
from pyshmem.core.clock import event_time, is_modelled
from pyshmem.core.world import World
from pyshmem.events.races import Race
from pyshmem.events.records import Batch, Unfinished
from pyshmem.trace import chrome, host_clocks, json_events, store
from pyshmem.trace.marks import Marks
from pyshmem.trace.sources import Sources

EVENT_LIMIT = 400_000
"""For the whole job; each PE has an equal share."""


class Ending(NamedTuple):
    time: int
    failure: BaseException | None
    account: str
    """Where this PE waited, in a deadlock."""
    races: Sequence[Race]
    unfinished: Sequence[Unfinished]


class Part(NamedTuple):
    """One PE's entries."""

    events: bytes
    metadata: list[str]
    """Entries that other PEs may have too, such as source lines."""
    full: bool


def _warn(text: str) -> None:
    sys.stderr.write(f"pyshmem: {text}\n")
    sys.stderr.flush()


class PeTrace:
    """What one PE has recorded for one file."""

    def __init__(self, file: Path, pe: int, n_pes: int) -> None:
        self.file, self.pe, self.n_pes = file, pe, n_pes
        self.start = perf_counter_ns()
        self.last_end = event_time()
        self.room = self.share = max(EVENT_LIMIT // n_pes, 1)
        self.sources = Sources(os.getcwd())
        self.pending: list[Batch] = []
        """They become text only when the job or a test ends, so that doing so does not show in the times."""
        self.full_at: int | None = None
        """When the first call began that there was no room for."""
        self.said_full = False
        self.races: set[Race] = set()
        """Those that are in the file."""
        self.zeros: list[int] = []
        """Each PE's clock at time 0, from the first settle on."""
        self.all_events: list[bytes] = []
        self.all_metadata: dict[str, None] = {}
        """On PE 0, what every settle so far has brought."""
        if pe == 0:
            # However the job dies, the trace of an earlier run does not pass for this one's.
            with self._writing():
                store.write(file, [self._opening(self.start)])

    def read(self, batch: Batch) -> None:
        if self.full_at is not None:
            return
        records = json_events.traced(batch.records)
        starts = json_events.call_starts(records)
        if len(starts) > self.room:
            self.full_at = int(records["start"][starts[self.room]])
            records = records[: starts[self.room]]
        self.room -= min(len(starts), self.room)
        if len(records):
            self.pending.append(batch._replace(records=records))

    def _opening(self, zero: int) -> bytes:
        program = os.path.basename(sys.argv[0].removesuffix("/__main__.py")) if sys.argv[0] != "-c" else ""
        return chrome.opening(self.n_pes, program, host_clocks.boot_time() + (self.start if is_modelled() else zero))

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        """An exception here would hide the job's own failure, and leave the other PEs waiting."""
        try:
            yield
        except OSError as error:
            _warn(f"PE {self.pe} could not write the trace {self.file}: {error.strerror}")

    def _part(self, batches: Sequence[Batch], zeros: Sequence[int], ending: Ending) -> Part:
        zero, marks = zeros[self.pe], Marks(self.pe, self.sources)
        text = [json_events.entries(batch.records, batch.tables, self.pe, zero, self.sources) for batch in batches]
        self.last_end = max([self.last_end, *(int(batch.records["end"].max()) for batch in batches)])
        full = False
        if self.full_at is not None and (full := not self.said_full):
            marks.limit(self.full_at - zero, self.share)
        for race in ending.races:
            if race not in self.races:
                marks.race(race, zeros, ending.time - zero)
        unfinished = [call._replace(start=call.start - zero) for call in ending.unfinished]
        marks.ending(ending.failure, ending.account, unfinished, self.last_end - zero, ending.time - zero)
        if not self.zeros:
            marks.entries.append(chrome.metadata("reported", self.pe, zero=zero))
        metadata = self.sources.entries()
        teams = (team for batch in batches for team in batch.tables.teams)
        if shared := next((list(team.members) for team in teams if team.handle == SHARED_HANDLE), None):
            metadata.append(chrome.metadata("shared_team", shared[0], members=shared))
        return Part(b"".join([*text, "".join(marks.entries).encode()]), metadata, full)

    def settle(self, world: World, ending: Ending) -> None:
        batches = list(self.pending)
        zeros = self.zeros or ([0] * self.n_pes if is_modelled() else host_clocks.zeros(world, self.start))
        own = self._part(batches, zeros, ending)
        # PE 0's own part need not be pickled.
        parts = world.gather(own if self.pe else None)
        if self.pe == 0:
            self._write(zeros[0], [own, *parts[1:]])
        # The file is there when any PE returns. Until then, an abandon must still find the events.
        world.broadcast(None)
        del self.pending[: len(batches)]
        self.zeros, self.last_end = zeros, ending.time
        self.said_full |= own.full
        self.races.update(ending.races)

    def _write(self, zero: int, parts: Sequence[Part]) -> None:
        if new := [part.events for part in parts if part.events]:
            self.all_events += new
            self.all_metadata.update(dict.fromkeys(entry for part in parts for entry in part.metadata))
            with self._writing():
                store.write(self.file, [self._opening(zero), "".join(self.all_metadata).encode(), *self.all_events])
        if full := [pe for pe, part in enumerate(parts) if part.full]:
            _warn(f"the trace stops early on {wording.pes(full)}: it holds at most {self.share} events of each PE")

    def abandon(self, ending: Ending) -> None:
        def entries(started: int) -> bytes:
            batches = list(self.pending)
            # With nobody to compare clocks with, the hosts' wall clocks are all there is. One that is slow must not
            # put events before time 0.
            zero = min([started - host_clocks.boot_time(), *(int(batch.records["start"].min()) for batch in batches)])
            part = self._part(batches, self.zeros or [0 if is_modelled() else zero] * self.n_pes, ending)
            return "".join(part.metadata).encode() + part.events

        with self._writing():
            store.add_before_kill(self.file, self._opening(self.start), entries)


# A program that calls init again after finalize gets a new sink, and goes on with the same trace.
_trace_for = functools.cache(PeTrace)


class TraceSink:
    """Made on each PE when a trace is asked for. Refuses a ``path`` that it could not write."""

    def __init__(self, path: str | os.PathLike[str], pe: int, n_pes: int) -> None:
        self._trace = _trace_for(store.usable(path, pe), pe, n_pes)

    def read(self, batch: Batch) -> None:
        self._trace.read(batch)

    def settle(
        self,
        world: World,
        failure: BaseException | None,
        stuck: dict[int, str],
        races: Sequence[Race],
        unfinished: Sequence[Unfinished],
    ) -> None:
        """As ``Observer.settle``, so it is collective and may come many times. ``races`` is the same on each PE."""
        pe = self._trace.pe
        self._trace.settle(world, Ending(event_time(), failure, stuck.get(pe, ""), () if pe else races, unfinished))

    def abandon(self, failure: BaseException | None, races: Sequence[Race], unfinished: Sequence[Unfinished]) -> None:
        """As ``Observer.abandon``. ``races`` are those that this PE knows of."""
        self._trace.abandon(Ending(event_time(), failure, "", races, unfinished))
