"""Replay a trace: which arrays and teams there were, and what each event did to them, in words."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from pyshmem.core import wording
from pyshmem.trace.reader import Record, Trace

WORLD, SHARED = 0, 1


def size_text(nbytes: int) -> str:
    power = min(max(nbytes.bit_length() - 1, 0) // 10, 4)
    return f"{nbytes / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


class Array(NamedTuple):
    """Allocations that one line makes again and again at one offset count as one."""

    offset: int
    name: str
    dtype: str
    itemsize: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    at: str

    @property
    def nbytes(self) -> int:
        return self.itemsize * math.prod(self.shape)


@dataclass(eq=False)
class Team:
    name: str
    members: tuple[int, ...]
    origin: str = ""
    at: str = ""
    children: dict[tuple[int, tuple[int, ...], str], Team] = field(default_factory=dict)


class Meaning(NamedTuple):
    text: str
    remote: Array | None = None
    """What it touches on its peer."""
    local: Array | None = None
    """What it touches on its own PE."""


@lru_cache(maxsize=4096)
def elements(array: Array, start: int, stop: int, nbytes: int) -> str:
    """Such as ``grid[0, 1:9]``, for ``nbytes`` bytes that lie from ``start`` to ``stop``."""
    if nbytes == array.nbytes:
        return array.name

    def index(offset: int) -> list[int]:
        axes = zip(array.shape, array.strides, strict=True)
        return [(offset - array.offset) // max(stride, 1) % count for count, stride in axes]

    first, last = index(start), index(stop - 1)
    box = list(zip(first, last, array.shape, strict=True))
    if math.prod(max(high - low + 1, 0) for low, high, _ in box) * array.itemsize != nbytes:
        return f"part of {array.name}, from {first} to {last}"
    slices = [str(low) if low == high else ":" if high - low + 1 == n else f"{low}:{high + 1}" for low, high, n in box]
    return f"{array.name}[{', '.join(slices)}]"


class Heap:
    """One PE's live arrays."""

    def __init__(self) -> None:
        self.offsets: list[int] = []
        self.arrays: list[Array] = []

    def add(self, array: Array) -> None:
        # Whatever it overlaps is gone: finalize and the end of a test free arrays without an event.
        self.remove(array.offset, array.offset + array.nbytes)
        if array.nbytes:
            place = bisect_left(self.offsets, array.offset)
            self.offsets.insert(place, array.offset)
            self.arrays.insert(place, array)

    def remove(self, start: int, stop: int) -> None:
        places = slice(bisect_left(self.offsets, start), bisect_left(self.offsets, stop))
        del self.offsets[places], self.arrays[places]

    def find(self, offset: int) -> Array | None:
        place = bisect_right(self.offsets, offset) - 1
        return self.arrays[place] if place >= 0 and offset < self.offsets[place] + self.arrays[place].nbytes else None

    def name(self, extent: list[int], nbytes: int) -> tuple[str, Array | None]:
        start, stop = extent
        array = self.find(start)
        return elements(array, start, stop, nbytes) if array else f"heap offset {start}", array


class History:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.world = Team("TEAM_WORLD", tuple(range(trace.n_pes)))
        self.arrays: dict[Array, set[int]] = {}
        """Each array, and the PEs that logged it."""
        self.freed: set[Array] = set()
        self._heaps = [Heap() for _ in range(trace.n_pes)]
        self._in_row: set[int] = set()
        self._handles = [{WORLD: self.world} for _ in range(trace.n_pes)]
        for members in trace.shared_teams:
            shared = self.world.children[SHARED, members, ""] = Team("TEAM_SHARED", members, "the PEs of one node")
            for pe in members:
                self._handles[pe][SHARED] = shared
        self.meanings: list[Meaning] = [getattr(self, f"_{record.category}")(record) for record in trace.events]

    def _sides(self, record: Record) -> tuple[str, str, Array | None, Array | None]:
        args, heap = record.args, self._heaps[record.pe]
        nbytes = args["bytes"]
        there, remote = heap.name(args["remote"], nbytes) if "remote" in args else ("nothing", None)
        here, local = heap.name(args["local"], nbytes) if "local" in args else ("a private buffer", None)
        return f"{there} on PE {args['peer']}", here, remote, local

    def _put(self, record: Record) -> Meaning:
        args, (there, here, remote, local) = record.args, self._sides(record)
        text = f"Writes {size_text(args['bytes'])} from {here} to {there}."
        if "signal" in args:
            signal = self._heaps[record.pe].find(args["signal"])
            text += f" Then signals: {args['op']} {args['value']}{f' on {signal.name}' if signal else ''}."
        return Meaning(text, remote, local)

    def _get(self, record: Record) -> Meaning:
        there, here, remote, local = self._sides(record)
        return Meaning(f"Reads {size_text(record.args['bytes'])} from {there} into {here}.", remote, local)

    def _atomic(self, record: Record) -> Meaning:
        args, (there, _, remote, _) = record.args, self._sides(record)
        operand = f" of {args['value']}" if "value" in args else ""
        fetched = f" It held {args['fetched']}." if "fetched" in args else ""
        return Meaning(f"Atomic {args['op']}{operand} on {there}.{fetched}", remote)

    def _order(self, record: Record) -> Meaning:
        context = f" on context {record.args['ctx']}" if record.args["ctx"] else ""
        if "fence" in record.name:
            return Meaning(f"Orders this PE's earlier puts{context} before its later ones to the same PE.")
        return Meaning(f"Completes the transfers that this PE started{context}.")

    def _wait(self, record: Record) -> Meaning:
        lines, array = [], None
        for offset, size, condition, value in record.args["words"]:
            word, array = self._heaps[record.pe].name([offset, offset + size], size)
            lines.append(f"Until {word} {condition}; it held {value}.")
        if (more := record.args["count"] - len(lines)) > 0:
            lines.append(f"And {more} more words.")
        return Meaning("\n".join(lines), None, array)

    def _lock(self, record: Record) -> Meaning:
        array = self._heaps[record.pe].find(record.args["lock"])
        verb, lock = "Takes" if record.category == "lock" else "Releases", array.name if array else "a lock"
        return Meaning(f"{verb} {lock}, as its holder number {record.args['ticket'] + 1}.", None, array)

    _unlock = _lock

    def _collective(self, record: Record) -> Meaning:
        args = record.args
        team = self._handles[record.pe].get(args["team"])
        on = _team_text(team) if team else f"team {args['team']}"
        root = f" The root is its PE {args['root']}." if "root" in args else ""
        source = f" This PE's source is {size_text(args['bytes'])}." if args["bytes"] else ""
        return Meaning(f"A collective call on {on}.{root}{source}")

    def _allocate(self, record: Record) -> Meaning:
        args = record.args
        layout = args["dtype"], args["itemsize"], tuple(map(int, args["shape"])), tuple(map(int, args["strides"]))
        array = Array(
            args["offset"], str(args.get("array") or f"(line {record.at.rpartition(':')[2]})"), *layout, record.at
        )
        self._heaps[record.pe].add(array)
        self.arrays.setdefault(array, set()).add(record.pe)
        self.freed.discard(array)
        return Meaning(f"Allocates {array.name}, {size_text(array.nbytes)} at heap offset {array.offset}.", None, array)

    def _free(self, record: Record) -> Meaning:
        heap, offset = self._heaps[record.pe], record.args["offset"]
        if (array := heap.find(offset)) is None:
            return Meaning(f"Frees heap offset {offset}.")
        heap.remove(offset, offset + 1)
        self.freed.add(array)
        return Meaning(f"Frees {array.name}.", None, array)

    def _team(self, record: Record) -> Meaning:
        handles, handle, members = self._handles[record.pe], record.args["team"], tuple(record.args["members"])
        parent = handles.get(record.args["parent"], self.world)
        new = Team(f"team {handle}", members, record.name, record.at)
        if record.name == "split_2d":
            # Each PE joins its row, and then its column.
            self._in_row ^= {record.pe}
            new.origin = f"{'row' if record.pe in self._in_row else 'column'} of split_2d"
        team = handles[handle] = parent.children.setdefault((handle, members, record.at), new)
        return Meaning(f"Joins {_team_text(team)} as its PE {members.index(record.pe)}.")

    def _unfinished(self, record: Record) -> Meaning:
        return Meaning("This call did not return: it raised, or the job ended.")

    def _stuck(self, record: Record) -> Meaning:
        account = record.args["account"]
        return Meaning(f"PE {record.pe} {account}" if account else "This PE was here when the job was ended.")

    def _race(self, record: Record) -> Meaning:
        return Meaning(record.args["text"])

    _failure = _race

    def _limit(self, record: Record) -> Meaning:
        return Meaning(f"Recording stopped here, after {record.args['events']:,} events of this PE.")


@lru_cache(maxsize=4096)
def _team_text(team: Team) -> str:
    return f"{team.name} ({wording.pes(team.members)})"
