"""The words of a race report: who did what to which elements, and which call is missing."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from pyshmem.check.footprints import Footprint, Offsets, shared_runs
from pyshmem.check.heaps import Allocation, Heaps
from pyshmem.core import wording
from pyshmem.core.sites import quote
from pyshmem.errors import RaceError
from pyshmem.events.races import Race, RacingAccess
from pyshmem.events.records import FIRST_PRIVATE_OFFSET, ArrayInfo, CollectiveKind, EventKind, Flag, Shape, Site
from pyshmem.events.source import array_name

TYPE_NAMES = ("int", "uint", "float", "bfloat")
BARRIERS = (CollectiveKind.BARRIER, CollectiveKind.ALLOCATION, CollectiveKind.DEALLOCATION)
LOCAL = (EventKind.LOAD, EventKind.STORE, EventKind.FREE)
ORDER = "Put barrier_all() between them, or a signal and a wait for it, or hold a lock around both."


class Use(NamedTuple):
    """One of the two accesses of a race."""

    pe: int
    thread: int
    """A PE's first thread has the PE's own number."""
    owner: int
    footprint: Footprint
    site: Site
    kind: int
    flags: int
    number: int | None
    """The type of an atomic."""
    deferred: bool
    ctx: int
    stamp: int
    time: int


class Circumstances(NamedTuple):
    was_issued: bool
    """The later access is known to come after the call of the earlier."""
    has_finished: bool
    """The earlier one's own thread knows that it is over."""
    one_channel: bool
    """A fence would order the two."""
    followed: bool
    """The earlier one's thread has issued more on the same context, such as a flag."""
    partly_seen: bool
    open_early: bool
    """The later one is a collective's target, which a peer may fill early."""
    threaded: bool
    """One of the two PEs has several threads."""
    last_sync: dict[str, int]
    """Of the later one's thread: ``ordering.Synchronisation``."""


class Reports:
    """One race for each pair of source lines. The lists are the tables of the merged log."""

    def __init__(self, n_pes: int) -> None:
        self.sites: list[Site] = []
        self.shapes: list[Shape] = [(0, ())]
        self.arrays: list[ArrayInfo] = []
        self.heaps = Heaps(n_pes)
        self._races: dict[Hashable, tuple[tuple[int, ...], Race]] = {}
        self._implied: set[Hashable] = set()

    @property
    def races(self) -> list[Race]:
        return [race for key, (_, race) in self._races.items() if key not in self._implied]

    def clear(self) -> None:
        self._races.clear()
        self._implied.clear()

    def _wanted(self, key: Hashable, preference: tuple[int, ...]) -> bool:
        return key not in self._races or preference < self._races[key][0]

    def add(self, earlier: Use, later: Use, circumstances: Circumstances, preference: tuple[int, ...]) -> None:
        key = frozenset((earlier.site[1:], later.site[1:]))
        # One sync mends both a collective's race with its own last round, and that with a use of its target between.
        if circumstances.open_early and earlier.kind != EventKind.COLLECTIVE:
            self._implied.add(frozenset((later.site[1:],)))
        if not self._wanted(key, preference):
            return
        starts, stops = shared_runs(earlier.footprint, later.footprint)
        offset = int(starts.min())
        name, where = None, f"freed memory at heap offset {offset} on PE {later.owner}"
        if offset >= FIRST_PRIVATE_OFFSET:
            call = (earlier if earlier.deferred else later).site.call
            offset, where = -1, f"the private buffer of {call} on PE {later.owner}"
        elif allocation := self.heaps.live(later.owner, offset):
            name, where = self._elements(allocation, starts, stops, later.owner)
        sides, remedy = (_side(earlier), _side(later)), self._remedy(earlier, later, circumstances)
        self._races[key] = preference, Race(name, later.owner, sides, where, remedy, offset)

    def add_use_after_free(self, use: Use) -> None:
        allocation = self.heaps.freed(use.pe, use.footprint.start)
        if allocation is None or not self._wanted(key := (use.site, allocation.freed_by), (use.pe,)):
            return
        starts = use.footprint.run_starts()
        name, where = self._elements(allocation, starts, starts + use.footprint.run, use.owner)
        _, file, line = self.sites[allocation.freed_by]
        sides = RacingAccess(use.pe, "free", file, line, "frees it", allocation.freed_at), _side(use)
        remedy = "the array has been freed. Copy what you need before that, or free it later."
        self._races[key] = (use.pe,), Race(name, use.owner, sides, where, remedy, use.footprint.start)

    def _elements(self, allocation: Allocation, starts: Offsets, stops: Offsets, owner: int) -> tuple[str | None, str]:
        """The array's name, and the smallest box around some runs of its bytes."""
        array, parts = self.arrays[allocation.array], []
        ends = np.stack([starts, stops - 1])[:, starts < allocation.offset + allocation.nbytes] - allocation.offset
        ends = np.minimum(ends, allocation.nbytes - 1) // array.itemsize
        for count, stride in zip(array.shape, array.strides, strict=True):
            first, last = ends // max(stride // array.itemsize, 1)
            wraps = bool((first // count != last // count).any())
            low, high = (0, count - 1) if wraps else (int((first % count).min()), int((last % count).max()))
            parts.append(str(low) if low == high else f"{low}:{high + 1}")
        index = f"[{', '.join(parts)}]" if parts else ""
        if name := array_name(array):
            return name, f"{name}{index} on PE {owner}"
        _, file, line = self.sites[allocation.site]
        return None, f"{index or 'the item'} of the array allocated at {file}:{line}, on PE {owner}"

    def _remedy(self, earlier: Use, later: Use, known: Circumstances) -> str:
        sync = known.last_sync
        synced_by = self.sites[sync["site"]].call if sync["kind"] == EventKind.COLLECTIVE else None
        if EventKind.WAIT in (earlier.kind, later.kind):
            return (
                "in OpenSHMEM only an atomic or a signal of the wait's own type may change a word during the wait. "
                "Use one, such as atomic_set, or barrier_all() between."
            )
        if earlier.number is not None and later.number is not None:
            if (earlier.flags ^ later.flags) & Flag.NODE_DOMAIN:
                return (
                    "atomics exclude each other only if their contexts' teams descend from the same one of TEAM_WORLD "
                    "and TEAM_SHARED. Use such contexts, or barrier_all() between."
                )
            if (earlier.number, earlier.footprint) == (later.number, later.footprint):
                return (
                    "in OpenSHMEM updates of a signal exclude each other only if all set it, or all add to it. "
                    "Use one of the two, or barrier_all() between."
                )
            return "atomics exclude each other only if they have one type. Use one dtype, or barrier_all() between."
        if known.open_early:
            call, missing = later.site.call, "sync()" if known.has_finished else "barrier_all()"
            return f"a peer may fill the target of {call} as soon as it enters. Call {missing} before {call}."
        if earlier.kind == EventKind.COLLECTIVE and synced_by == earlier.site.call and earlier.pe != later.pe:
            return (
                f"{synced_by} may still be running on PE {earlier.pe} when it returns elsewhere. Call sync() after it."
            )
        if earlier.deferred and known.was_issued:
            return _completion(earlier, later, known, synced_by)
        if earlier.pe == later.pe:
            return "nothing orders the two threads. Put a join, a lock, an event, a queue or a future between them."
        threads = " A call orders another thread only if the two also synchronise, as by a join."
        order = ORDER + (threads if known.threaded else "")
        if earlier.number is not None or later.number is not None:
            return f"an atomic excludes only other atomics. Use atomics or wait_until on both sides. {order}"
        if synced_by and sync["op"] not in BARRIERS:
            return f"nothing orders the two, not even the {synced_by} before. {order}"
        return f"nothing orders the two. {order}"


def _completion(earlier: Use, later: Use, known: Circumstances, synced_by: str | None) -> str:
    """The earlier call was made in time, but nothing says that it has finished."""
    call, sync = earlier.site.call, known.last_sync
    fence, quiet = ("ctx.fence()", "ctx.quiet() on its context") if earlier.ctx else ("fence()", "quiet()")
    unfinished = f"the {call} may not have finished."
    if known.one_channel:
        return f"the two may arrive in either order. Call {fence} between them."
    if earlier.pe == later.pe:
        why = "" if later.kind in LOCAL else " A fence orders only one context's puts."
        return f"{unfinished} Call {quiet} between them.{why}"
    if synced_by and sync["stamp"] > earlier.stamp:
        if sync["op"] in BARRIERS and earlier.ctx:
            return f"{synced_by} completes only the default context. PE {earlier.pe} must call {quiet} before it."
        return f"{synced_by} does not complete the {call}. PE {earlier.pe} must call {quiet} before it."
    if known.partly_seen:
        return f"the items of one {call} may arrive in any order. Send the flag with put_signal."
    if earlier.kind == EventKind.PUT and earlier.flags & Flag.SIGNALS:
        return (
            f"another update can end PE {later.pe}'s wait before this data arrives. "
            f"Call {fence} after the {call}, or give it a signal of its own."
        )
    if known.followed and sync["kind"] in (EventKind.WAIT, EventKind.ATOMIC) and sync["peer"] == earlier.owner:
        return f"the flag may overtake the data. PE {earlier.pe} must call {fence} between them, or use put_signal."
    return f"{unfinished} PE {earlier.pe} must call {quiet} before it lets PE {later.pe} go on."


def _side(use: Use) -> RacingAccess:
    call, writes = use.site.call, use.flags & Flag.WRITES
    kind = "write" if writes else "read"
    action = f"{kind}s it with {call}"
    if use.kind == EventKind.FREE:
        kind, action = "free", "frees it"
    elif use.kind in LOCAL:
        action = f"{kind}s it" if use.owner == use.pe else f"{kind}s it through ptr"
    elif use.number is not None:
        action = f"{kind}s it atomically, as {TYPE_NAMES[use.number]}{8 * use.footprint.run}, with {call}"
        kind = f"atomic {kind}"
    elif use.kind == EventKind.COLLECTIVE:
        action = f"has it as the {'target' if writes else 'source'} of {call}"
    action += "" if use.thread == use.pe else ", on a thread"
    return RacingAccess(use.pe, kind, use.site.file, use.site.line, action, use.time)


def describe(race: Race) -> str:
    lines = [f"Race on {race.place}"]
    for access in race.accesses:
        lines += [f"  PE {access.pe} {access.action}", f"    {quote(access.file, access.line)}"]
    return "\n".join([*lines, f"  Fix: {race.remedy}"])


def error(races: Sequence[Race]) -> RaceError | None:
    count = wording.counted(len(races), "race")
    return RaceError("\n\n".join([f"the checker found {count}", *map(describe, races)]), races) if races else None
