"""The words of a race report: who did what to which elements, and which call is missing."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pyshmem.check import events
from pyshmem.check.accesses import Access
from pyshmem.check.events import PRIVATE, UNANNOUNCED, Allocation, Race, Side
from pyshmem.check.footprints import shared_runs
from pyshmem.check.heaps import Heaps
from pyshmem.check.names import array_name
from pyshmem.core.sites import quote
from pyshmem.errors import RaceError

TYPE_NAMES = {"i": "int", "u": "uint", "f": "float", "b": "bfloat"}


def describe(race: Race) -> str:
    lines = [f"Race on {race.place}"]
    for side in (race.first, race.second):
        lines += [f"  PE {side.pe} {side.action}", f"    {quote(*side.site)}"]
    return "\n".join([*lines, f"  Fix: {race.remedy}"])


def error(races: Sequence[Race]) -> RaceError:
    count = "1 race" if len(races) == 1 else f"{len(races)} races"
    return RaceError("\n\n".join([f"the checker found {count}", *map(describe, races)]))


def preference(earlier: Access, later: Access) -> tuple[int, ...]:
    """Of the races between two lines, the lowest is reported: its remedy does the most, and it varies the least."""
    first, second = earlier.event, later.event
    return first.pe == second.pe, later.clock[first.pe] >= first.stamp, later.owner, *sorted((first.pe, second.pe))


def race(earlier: Access, later: Access, heaps: Heaps) -> Race:
    starts, stops = shared_runs(earlier.footprint, later.footprint)
    allocation = heaps.find(later.owner, int(starts[0]))
    if later.footprint.start >= PRIVATE:
        place = f"the private buffer of {earlier.event.call} on PE {later.owner}"
    elif allocation is None:
        place = f"freed memory at heap offset {starts.min()} on PE {later.owner}"
    else:
        ends = np.stack([starts, stops - 1]) - allocation.offset
        place = _elements(allocation, ends // allocation.itemsize, later.owner)
    return Race(_side(earlier), _side(later), place, _remedy(earlier, later))


def _elements(allocation: Allocation, ends: np.ndarray, owner: int) -> str:
    """Names the smallest box around some runs of items, given as a row of first items and a row of last ones."""
    parts = []
    for count, stride in zip(allocation.shape, allocation.strides, strict=True):
        first, last = ends // max(stride // allocation.itemsize, 1)
        wraps = bool((first // count != last // count).any())
        low, high = (0, count - 1) if wraps else (int((first % count).min()), int((last % count).max()))
        parts.append(str(low) if low == high else f"{low}:{high + 1}")
    index = f"[{', '.join(parts)}]" if parts else ""
    if name := array_name(allocation):
        return f"{name}{index} on PE {owner}"
    return f"{index or 'the item'} of the array allocated at {allocation.site[0]}:{allocation.site[1]}, on PE {owner}"


def _side(access: Access) -> Side:
    event, verb = access.event, "writes" if access.write else "reads"
    if event.call == UNANNOUNCED:
        action = "changes it, with a store that NumPy does not announce, at some point before"
    elif isinstance(event, events.Touch):
        action = f"{verb} it" if access.owner == event.pe else f"{verb} it through ptr"
    elif isinstance(event, events.Free):
        action = "frees it"
    elif access.update:
        action = f"{verb} it atomically, as {TYPE_NAMES[access.update.kind]}{8 * access.update.size}, with {event.call}"
    elif isinstance(event, events.TeamCall):
        action = f"has it as the {'target' if access.write else 'source'} of {event.call}"
    else:
        action = f"{verb} it with {event.call}"
    return Side(event.pe, event.start, event.site, action)


def _remedy(earlier: Access, later: Access) -> str:
    first, second = earlier.event, later.event
    if earlier.update and later.update:
        return "atomics exclude each other only if they have one type. Use the same dtype, or barrier_all() between."
    # A member logs a collective as it leaves, which may be after a faster member's next access.
    for call, other in ((first, later), (second, earlier)):
        left = other.last_sync
        if isinstance(call, events.TeamCall) and isinstance(left, events.TeamCall) and call.key == left.key:
            return f"{call.call} may still be running on PE {call.pe} when it returns elsewhere. Call sync() after it."
    if isinstance(second, events.TeamCall) and later.write and later.clock[second.pe] < second.stamp:
        missing = "sync()" if earlier.done else "barrier_all()"
        return f"a peer may fill the target of {second.call} as soon as it enters. Call {missing} before {second.call}."
    if isinstance(first, events.Transfer | events.Atomic) and later.clock[first.pe] >= first.stamp:
        return _completion(first, earlier, later)
    order = "Put barrier_all() between them, or a signal and a wait for it, or hold a lock around both."
    if earlier.update or later.update:
        return f"an atomic excludes only other atomics. Use atomics or wait_until on both sides. {order}"
    if isinstance(later.last_sync, events.TeamCall) and later.last_sync.kind not in ("barrier", "allocate", "free"):
        return f"nothing orders the two, not even the {later.last_sync.call} before. {order}"
    return f"nothing orders the two. {order}"


def _completion(first: events.Transfer | events.Atomic, earlier: Access, later: Access) -> str:
    """The earlier call was made in time, but nothing says that it has finished."""
    second, sync = later.event, later.last_sync
    fence, quiet = ("ctx.fence()", "ctx.quiet() on its context") if first.ctx else ("fence()", "quiet()")
    unfinished = f"the {first.call} may not have finished."
    if earlier.channel and earlier.channel is later.channel:
        return f"the two may arrive in either order. Call {fence} between them."
    if first.pe == second.pe and second.call == UNANNOUNCED:
        return f"{unfinished} Call {quiet} before you change this memory."
    if first.pe == second.pe:
        why = "" if isinstance(second, events.Touch | events.Free) else " A fence orders only one context's puts."
        return f"{unfinished} Call {quiet} between them.{why}"
    if isinstance(sync, events.TeamCall) and sync.stamp > first.stamp:
        if sync.kind in ("barrier", "allocate", "free") and first.ctx:
            return f"{sync.call} completes only the default context. PE {first.pe} must call {quiet} before it."
        return f"{sync.call} does not complete the {first.call}. PE {first.pe} must call {quiet} before it."
    if earlier.landed and any(second.pe in marks for marks in earlier.landed.values()):
        return f"the items of one {first.call} may arrive in any order. Send the flag with put_signal."
    if earlier.payload is None and isinstance(first, events.Transfer) and first.signal and earlier.channel:
        return (
            f"another update can end PE {second.pe}'s wait before this data arrives. "
            f"Call {fence} after the {first.call}, or give it a signal of its own."
        )
    others = earlier.channel.ordered if earlier.channel else ()
    unfenced = any(other.fenced < first.stamp < other.event.stamp for other in others)
    if unfenced and isinstance(sync, events.Wait | events.Atomic) and _flag_owner(sync) == earlier.owner:
        return f"the flag may overtake the data. PE {first.pe} must call {fence} between them, or use put_signal."
    return f"{unfinished} PE {first.pe} must call {quiet} before it lets PE {second.pe} go on."


def _flag_owner(sync: events.Wait | events.Atomic) -> int:
    return sync.pe if isinstance(sync, events.Wait) else sync.peer
