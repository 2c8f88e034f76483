"""Go through a trace in order, and say in words what each event did to which array or team."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from pyshmem.core import wording
from pyshmem.trace.arrays import Array, LiveArrays
from pyshmem.trace.reader import Record, Recording
from pyshmem.trace.team_tree import DESTROY, Team, TeamTree

RACE_HEADING = re.compile(r"Race on (?:part of )?([\w.]+).* on PE (\d+)")


class Meaning(NamedTuple):
    text: str
    touched: tuple[tuple[Array | None, int], ...] = ()
    """The copies that it reads or writes: each an array, if it is known, and a PE."""
    awaited: int | None = None
    """For a collective, the event of the member that came last, if this PE had to wait for it."""


class History:
    def __init__(self, trace: Recording) -> None:
        self.trace = trace
        self.teams = TeamTree(trace)
        self.arrays: dict[Array, set[int]] = {}
        """Each array, and the PEs that logged it."""
        self.freed: set[Array] = set()
        self._heaps = [LiveArrays() for _ in range(trace.n_pes)]
        self.meanings: list[Meaning] = [
            _on_team(record, team) if team else getattr(self, f"_{record.category}")(record)
            for record, team in zip(trace.events, self.teams.of_event, strict=True)
        ]
        for index, last in self._late_arrivals():
            text = f"{self.meanings[index].text} It waits for PE {trace.events[last].pe}, which comes last."
            self.meanings[index] = Meaning(text, awaited=last)

    def _late_arrivals(self) -> Iterator[tuple[int, int]]:
        """Each collective call that waited for a later member's, with that call.

        Members make a team's collectives in the same order, so their first calls belong together, and so on.
        """
        events = self.trace.events
        calls: dict[Team, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for index, (record, team) in enumerate(zip(events, self.teams.of_event, strict=True)):
            if team and record.category == "collective":
                calls[team][record.pe].append(index)
        for team, by_pe in calls.items():
            for together in zip(*(by_pe[pe] for pe in team.members), strict=False):
                last = max(together)
                for index in together:
                    if 0 < events[last].start - events[index].start <= events[index].duration:
                        yield index, last

    def _side(self, record: Record, side: str, otherwise: str) -> tuple[str, Array | None]:
        """The ``remote`` or ``local`` elements of a transfer."""
        args = record.args
        if side not in args:
            return otherwise, None
        start, stop = args[side]
        repeats = tuple(map(tuple, args.get(f"{side}_strides", ())))
        return self._heaps[record.pe].describe(start, stop, args["bytes"], repeats)

    def _transfer(self, record: Record, sentence: str) -> Meaning:
        args, peer = record.args, record.args["peer"]
        there, remote = self._side(record, "remote", "nothing")
        here, local = self._side(record, "local", "a private buffer")
        text = sentence.format(size=wording.size(args["bytes"]), here=here, there=f"{there} on PE {peer}")
        if any(args[side][1] - args[side][0] > args["bytes"] for side in ("remote", "local") if side in args):
            text += " It is strided."
        signal = self._heaps[record.pe].find(args["signal"]) if "signal" in args else None
        if "signal" in args:
            text += f" Then signals: {args['op']} {args['value']}{f' on {signal.name}' if signal else ''}."
        return Meaning(text, ((remote, peer), (signal, peer), (local, record.pe)))

    def _indexed(self, record: Record, verb: str) -> Meaning:
        """One peer's share of a gather or a scatter."""
        args = record.args
        array = self._heaps[record.pe].find(args["remote"][0]) if "remote" in args else None
        elements = f"{wording.counted(args['elements'], 'element')} ({wording.size(args['bytes'])})"
        text = f"{verb} {elements} of {array.name if array else 'the heap'} on PE {args['peer']}, chosen by index."
        return Meaning(text, ((array, args["peer"]),))

    def _put(self, record: Record) -> Meaning:
        if "elements" in record.args:
            return self._indexed(record, "Writes")
        return self._transfer(record, "Writes {size} from {here} to {there}.")

    def _get(self, record: Record) -> Meaning:
        if "elements" in record.args:
            return self._indexed(record, "Reads")
        return self._transfer(record, "Reads {size} from {there} into {here}.")

    def _atomic(self, record: Record) -> Meaning:
        if "elements" in record.args:
            return self._indexed(record, f"Atomic {record.args['op']} on")
        args, (word, array) = record.args, self._side(record, "remote", "")
        there = f"{word} on PE {args['peer']}"
        if "compare_swap" not in record.name or "fetched" not in args:
            operand = f" of {args['value']}" if "value" in args else ""
            condition = f", if it holds {args['expected']}" if "expected" in args else ""
            fetched = f" It held {args['fetched']}." if "fetched" in args else ""
            text = f"Atomic {args['op']}{operand} on {there}{condition}.{fetched}"
        # Release 0.1 wrote one that fails as a fetch.
        elif not args.get("swapped", args["op"] != "fetch"):
            expected = args.get("expected", "the value expected")
            text = f"The compare-and-swap fails: {there} held {args['fetched']}, not {expected}. Nothing is written."
        else:
            text = f"The compare-and-swap succeeds: {there} held {args['fetched']}, and now holds {args['value']}."
        return Meaning(text + _repeats(record), ((array, args["peer"]),))

    def _order(self, record: Record) -> Meaning:
        context = f" on context {record.args['ctx']}" if record.args["ctx"] else ""
        if "fence" in record.name:
            return Meaning(f"Orders this PE's earlier puts{context} before its later ones to the same PE.")
        return Meaning(f"Completes the transfers that this PE started{context}.")

    def _wait(self, record: Record) -> Meaning:
        args, met = record.args, record.args.get("met", True)
        if "lock" in args:
            lock = self._heaps[record.pe].find(args["lock"])
            text = f"Finds that {lock.name if lock else 'the lock'} is taken.{_repeats(record)}"
            return Meaning(text, ((lock, record.pe),))
        lines, touched = [] if met else ["The test is false."], []
        for offset, size, condition, value in args["words"]:
            word, array = self._heaps[record.pe].describe(offset, offset + size, size)
            lines.append(f"{'Until' if met else 'Wanted'} {word} {condition}; it held {value}.")
            touched.append((array, record.pe))
        if (more := args["count"] - len(touched)) > 0:
            lines.append(f"And {more} more words.")
        return Meaning("\n".join(lines) + _repeats(record), tuple(touched))

    def _lock(self, record: Record) -> Meaning:
        array = self._heaps[record.pe].find(record.args["lock"])
        verb, lock = "Takes" if record.category == "lock" else "Releases", array.name if array else "a lock"
        return Meaning(f"{verb} {lock}, as its holder number {record.args['ticket'] + 1}.", ((array, record.pe),))

    _unlock = _lock

    def _collective(self, record: Record) -> Meaning:
        # The event that made the team is not in the file.
        return _on_team(record, None)

    def _allocate(self, record: Record) -> Meaning:
        args = record.args
        name = str(args.get("array") or f"(line {record.at.rpartition(':')[2]})")
        layout = args["dtype"], args["itemsize"], tuple(map(int, args["shape"])), tuple(map(int, args["strides"]))
        array = Array(args["offset"], name, *layout, record.at)
        self._heaps[record.pe].add(array)
        self.arrays.setdefault(array, set()).add(record.pe)
        self.freed.discard(array)
        text = f"Allocates {name}, {wording.size(array.nbytes)} at heap offset {array.offset}."
        return Meaning(text, ((array, record.pe),))

    def _free(self, record: Record) -> Meaning:
        offset = record.args["offset"]
        if (array := self._heaps[record.pe].pop(offset)) is None:
            return Meaning(f"Frees heap offset {offset}.")
        self.freed.add(array)
        return Meaning(f"Frees {array.name}.", ((array, record.pe),))

    def _compute(self, record: Record) -> Meaning:
        return Meaning("Computes, for the time that the program gave to sim.compute.")

    def _unfinished(self, record: Record) -> Meaning:
        return Meaning("This call did not return: it raised, or the job ended.")

    def _stuck(self, record: Record) -> Meaning:
        account = record.args["account"]
        return Meaning(f"PE {record.pe} {account}" if account else "This PE was here when the job was ended.")

    def _race(self, record: Record) -> Meaning:
        args, heap = record.args, self._heaps[record.pe]
        if "offset" in args:
            return Meaning(args["text"], ((heap.find(args["offset"]), args["peer"]),))
        # Release 0.1 names the array and the PE in the text alone.
        named = RACE_HEADING.match(args["text"])
        arrays = [(array, int(named[2])) for array in heap if array.name == named[1]] if named else []
        return Meaning(args["text"], tuple(arrays))

    def _failure(self, record: Record) -> Meaning:
        return Meaning(record.args["text"])

    def _limit(self, record: Record) -> Meaning:
        return Meaning(f"Recording stopped here, after {record.args['events']:,} events of this PE.")


def _repeats(record: Record) -> str:
    repeats = record.args.get("repeats")
    return f" The PE polls {repeats + 1:,} times with this result." if repeats else ""


def _on_team(record: Record, team: Team | None) -> Meaning:
    args = record.args
    name = team.text if team else f"team {args['team']}"
    if record.category == "team":
        return Meaning(f"Joins {name} as its PE {args['members'].index(record.pe)}.")
    if record.name == DESTROY:
        return Meaning(f"Destroys {name}.")
    root = f" The root is its PE {args['root']}." if "root" in args else ""
    source = f" This PE's source is {wording.size(args['bytes'])}." if args["bytes"] else ""
    return Meaning(f"A collective call on {name}.{root}{source}")
