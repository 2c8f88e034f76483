"""The analysis against a brute-force happens-before: an explicit graph, sets of bytes, and every way to end a wait."""

import random
import subprocess
import sys
import tracemalloc
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from itertools import combinations, count, product
from typing import NamedTuple

import numpy as np
import pytest

from pyshmem.check.merging import END, LogMessage, Merger
from pyshmem.core.atomics import OPS
from pyshmem.core.observer import COLLECTIVES, COMPARISONS
from pyshmem.events.records import RECORD, ArrayInfo, EventKind, Flag, Site, Tables, TeamInfo

FLAGS = 1024
DATA_WORDS = 12
SEEDS = 200


class Use(NamedTuple):
    site: tuple
    call: int
    owner: int
    bytes: frozenset
    write: bool
    atomic_type: tuple | None
    start: int
    end: int


class Log:
    """All PEs' records. They share their tables, apart from that of teams."""

    def __init__(self, n_pes):
        self.records = [[] for _ in range(n_pes)]
        self.teams = [[] for _ in range(n_pes)]
        self.sites, self.shapes = [], [(0, ())]

    def add(self, head, kind, place=None, **fields):
        pe, stamp, line = head
        self.sites.append(Site("call", "program.py", line))
        if place:
            fields["offset"], step, length = place
            fields["extent"] = step * (length - 1) + 8
            if length > 1 and step > 8:
                fields["detail"] = len(self.shapes)
                self.shapes.append((8, ((length, step),)))
        fields |= {"kind": kind, "stamp": stamp, "site": len(self.sites) - 1}
        self.records[pe].append(tuple(fields.get(name, 0) for name in RECORD.names))

    def collective(self, head, returned, kind, members, epoch, root=0):
        teams = self.teams[head[0]]
        teams.append(TeamInfo(len(members), members, 0, -1))
        facts = {"op": COLLECTIVES.index(kind), "detail": len(teams) - 1, "value": epoch, "peer": root}
        self.add(head, EventKind.COLLECTIVE, returned=returned, **facts)

    def races(self, random=None):
        """With ``random``, each PE ships its log at moments of its own, and what is settled is forgotten at once."""
        merger, arrays = (
            Merger(len(self.records), False),
            [ArrayInfo("program.py", (None, None), "int64", 8, (999,), (8,))],
        )
        if random:
            merger.analysis.sweep_every = merger.analysis.until_sweep = -(1 << 30)
        for pe, listed in enumerate(self.records):
            records, tables = np.array(listed, RECORD), Tables(self.sites, self.shapes, arrays, self.teams[pe])
            while len(records):
                part, records = np.split(records, [random.randint(1, 6) if random else len(records)])
                horizon = int(records["stamp"][0]) - 1 if len(records) else END
                merger.add(pe, LogMessage(part.tobytes(), tables, horizon))
                tables = Tables([], [], [], [])
        while merger.advance():
            pass
        assert merger.horizon() == END
        return {frozenset(access.line for access in race.accesses) for race in merger.reports.races}


def addition(offset, size=8, kind="u"):
    return {"offset": offset, "extent": size, "number": "iufb".index(kind), "op": OPS.index("add"), "value": 1}


def at_least(offset, need, seen):
    return {"offset": offset, "extent": 8, "number": 1, "op": COMPARISONS.index(">="), "value": need, "seen": seen}


class Program:
    """A random run, written down twice: as a log, and as a graph that follows the standard's text."""

    def __init__(self, seed, n_pes, lines=None):
        self.random, self.n_pes, self.lines = random.Random(seed), n_pes, lines
        self.log, self.uses = Log(n_pes), []
        self.stamps, self.nodes, self.words = count(1), count(), count(FLAGS, 8)
        self.before = defaultdict(set)
        self.now = [self.node() for _ in range(n_pes)]
        self.pending, self.issued, self.fenced = defaultdict(list), defaultdict(list), defaultdict(list)
        self.updates = defaultdict(list)
        self.waits = []
        self.lock = None
        for pe in range(n_pes):
            self.log.add(self.head(pe), EventKind.ALLOCATE, extent=2 * FLAGS, peer=pe, flags=Flag.HAS_VALUE)

    def node(self, *earlier):
        node = next(self.nodes)
        self.before[node].update(earlier)
        return node

    def head(self, pe):
        stamp = next(self.stamps)
        self.now[pe] = self.node(self.now[pe])
        line = self.random.randrange(self.lines) if self.lines else stamp
        return pe, stamp, line

    def place(self):
        step, length = self.random.choice((1, 2, 3)), self.random.choice((1, 1, 2, 3))
        first = self.random.randrange(DATA_WORDS - step * (length - 1))
        listed = frozenset(8 * (first + step * i) + byte for i in range(length) for byte in range(8))
        return (8 * first, 8 * step, length), listed

    def use(self, head, owner, listed, write, channel=None, ordered=False, atomic_type=None, after=()):
        """It is complete when the call returns, unless it is left pending on a channel."""
        pe = head[0]
        start = self.node(self.now[pe], *after, *(self.fenced[channel] if ordered else ()))
        end = self.node(start)
        if channel is None:
            self.now[pe] = self.node(self.now[pe], end)
        else:
            self.pending[channel].append(end)
        if ordered:
            self.issued[channel].append(end)
        self.uses.append(Use(head[2], head[1], owner, listed, write, atomic_type, start, end))
        return end

    def channel(self, pe):
        return pe, self.random.choice((0, 0, 0, 1)), self.random.randrange(self.n_pes)

    def touch(self, pe):
        head, (footprint, listed), write = self.head(pe), self.place(), self.random.random() < 0.4
        owner = self.random.choice((pe, pe, self.random.randrange(self.n_pes)))
        self.log.add(
            head, EventKind.STORE if write else EventKind.LOAD, footprint, peer=owner, flags=Flag.WRITES * write
        )
        self.use(head, owner, listed, write)
        # A fence orders a store after the puts before it, but tells the storing thread nothing about them.
        if write:
            self.uses[-1] = self.uses[-1]._replace(start=self.node(self.uses[-1].start, *self.fenced[pe, 0, owner]))

    def transfer(self, pe, signalled=False):
        head, channel, (remote, remote_bytes) = self.head(pe), self.channel(pe), self.place()
        is_put, nbi = signalled or self.random.random() < 0.6, self.random.random() < 0.4
        to, waits = {"ctx": channel[1], "peer": channel[2]}, Flag.NBI * nbi
        self.log.add(head, EventKind.PUT if is_put else EventKind.GET, remote, **to, flags=waits | Flag.WRITES * is_put)
        parts = [self.use(head, channel[2], remote_bytes, is_put, channel if is_put or nbi else None, is_put)]
        if self.random.random() < 0.3:
            local, local_bytes = self.place()
            self.log.add(head, EventKind.BUFFER, local, **to, flags=waits | Flag.WRITES * (not is_put))
            parts.append(self.use(head, pe, local_bytes, not is_put, channel if nbi else None))
        if signalled:
            self.count_up(head, channel, EventKind.SIGNAL, parts[:1], parts[1:])

    def put_signal(self, pe):
        self.transfer(pe, True)

    def atomic(self, pe):
        head, channel = self.head(pe), self.channel(pe)
        size, kind = self.random.choice(((8, "i"), (8, "i"), (8, "f"), (4, "i")))
        offset = 8 * self.random.randrange(3)
        to = {"ctx": channel[1], "peer": channel[2], "flags": Flag.WRITES}
        self.log.add(head, EventKind.ATOMIC, **to, **addition(offset, size, kind))
        self.use(head, channel[2], frozenset(range(offset, offset + size)), True, channel, True, (size, kind))

    def flag_for(self, peer):
        return next(self.words)

    def count_up(self, head, channel, kind, after=(), implied=()):
        word = self.flag_for(channel[2])
        end = self.use(head, channel[2], frozenset(), True, channel, True, None, after)
        self.updates[channel[2], word].append(self.node(end, *implied))
        self.log.add(head, kind, ctx=channel[1], peer=channel[2], flags=Flag.WRITES, **addition(word))

    def signal(self, pe):
        head, channel = self.head(pe), self.channel(pe)
        self.count_up(head, channel, EventKind.ATOMIC)

    def wait(self, pe):
        if words := [word for owner, word in self.updates if owner == pe]:
            word = self.random.choice(words[-2:])
            issued = len(self.updates[pe, word])
            need = self.random.randint(1, issued)
            self.log.add(
                self.head(pe), EventKind.WAIT, peer=pe, **at_least(word, need, self.random.randint(need, issued))
            )
            self.waits.append((self.now[pe], self.updates[pe, word], need))

    def fence(self, pe):
        ctx = self.channel(pe)[1]
        self.log.add(self.head(pe), EventKind.FENCE, ctx=ctx)
        for peer in range(self.n_pes):
            self.fenced[pe, ctx, peer] = list(self.issued[pe, ctx, peer])

    def quiet(self, pe, ctx=None):
        pes = None
        if ctx is None:
            _, ctx, peer = self.channel(pe)
            pes = self.random.choice((None, None, (peer,)))
        self.log.add(self.head(pe), EventKind.QUIET, ctx=ctx, peer=pes[0] if pes else -1)
        for peer in pes or range(self.n_pes):
            self.before[self.now[pe]].update(self.pending.pop((pe, ctx, peer), ()))

    def locking(self, pe):
        holder, released = self.lock or (None, None)
        if holder == pe:
            self.quiet(pe, 0)
            self.log.add(self.head(pe), EventKind.UNLOCK, offset=512)
            self.lock = None, self.now[pe]
        elif holder is None:
            self.log.add(self.head(pe), EventKind.LOCK, offset=512)
            self.before[self.now[pe]].update([released] if released else [])
            self.lock = pe, None

    def collective(self, pe):
        members = tuple(self.random.sample(range(self.n_pes), self.random.choice((2, self.n_pes, self.n_pes))))
        kind = self.random.choice(("barrier", "barrier", "sync", "broadcast", "reduce", "inscan", "split"))
        root, epoch = self.random.randrange(len(members)), next(self.stamps)
        (source, read), (target, written) = self.place(), self.place()
        if kind in ("barrier", "sync", "split"):
            source = target = None
        for member in members if kind == "barrier" else ():
            self.quiet(member, 0)
        entries = [self.node(self.now[member]) for member in members]
        heads = [self.head(member) for member in members]
        for index, member in self.random.sample(list(enumerate(members)), len(members)):
            head = heads[index]
            self.log.collective(head, next(self.stamps), kind, members, epoch, root)
            if source:
                self.log.add(head, EventKind.BUFFER, source)
                self.log.add(head, EventKind.BUFFER, target, flags=Flag.WRITES)
            heard = {"split": [], "broadcast": [entries[root]], "inscan": entries[: index + 1]}.get(kind, entries)
            self.now[member] = left = self.node(self.now[member], *heard)
            if target:
                opened = entries[root if kind == "broadcast" else index]
                self.uses.append(Use(head[2], head[1], member, written, True, None, opened, left))
            if source and (kind != "broadcast" or index == root):
                self.uses.append(Use(head[2], head[1], member, read, False, None, entries[index], left))

    def run(self, steps, without=()):
        moves = [self.touch, self.transfer, self.put_signal, self.atomic, self.signal, self.wait, self.fence]
        moves += [self.quiet, self.locking, self.collective]
        weights = [self.random.choice((0, 1, 1, 3)) + (move == self.touch) for move in moves]
        weights = [weight * (move.__name__ not in without) for move, weight in zip(moves, weights, strict=True)]
        for move in self.random.choices(moves, weights, k=steps):
            move(self.random.randrange(self.n_pes))
        return self

    def races(self):
        """The pairs of lines that are unordered for some choice of the updates that end each wait."""
        conflicts = [
            (a, b)
            for a, b in combinations(self.uses, 2)
            if a.owner == b.owner and a.call != b.call and (a.write or b.write) and a.bytes & b.bytes
            if a.atomic_type is None or a.atomic_type != b.atomic_type
        ]
        found = set()
        for choice in product(*(combinations(updates, need) for _, updates, need in self.waits)):
            graph = self.before | {
                wait: self.before[wait] | set(seen) for (wait, _, _), seen in zip(self.waits, choice, strict=True)
            }
            ancestors = defaultdict(int)
            try:
                for node in TopologicalSorter(graph).static_order():
                    ancestors[node] = 1 << node
                    for earlier in graph[node]:
                        ancestors[node] |= ancestors[earlier]
            except CycleError:
                continue
            for a, b in conflicts:
                if not (ancestors[b.start] >> a.end & 1 or ancestors[a.start] >> b.end & 1):
                    found.add(frozenset((a.site, b.site)))
        return found


class Counting(Program):
    """Several updates share a PE's word, so that a wait can end in many ways."""

    most_waits = 1

    def flag_for(self, peer):
        return FLAGS if len(self.updates.get((peer, FLAGS), ())) < 4 else next(self.words) + 8

    def wait(self, pe):
        if len(self.waits) < self.most_waits:
            super().wait(pe)


class CountingOften(Counting):
    most_waits = 3


def test_finds_exactly_the_unordered_pairs():
    racy = 0
    for seed in range(SEEDS):
        program = Program(seed, 2 + seed % 3).run(10 + seed % 40)
        expected = program.races()
        assert program.log.races() == program.log.races(program.random) == expected, seed
        racy += bool(expected)
    assert SEEDS // 2 < racy < SEEDS


def test_a_wait_learns_only_what_every_way_of_ending_it_implies():
    # An update that follows its own PE's next lock or collective is not considered as a way of ending a wait.
    for seed in range(SEEDS):
        program = Counting(seed, 2 + seed % 2).run(30, without=("locking", "collective"))
        assert program.log.races() == program.races(), seed


@pytest.mark.parametrize("kind, n_lines", [(Program, 6), (CountingOften, None)])
def test_repeated_lines_and_waits_that_depend_on_each_other_invent_no_race(kind, n_lines):
    found = total = 0
    for seed in range(SEEDS):
        program = kind(seed, 2 + seed % 2, n_lines).run(30)
        expected, races = program.races(), program.log.races()
        assert races <= expected and program.log.races(program.random) <= expected, seed
        found, total = found + len(races), total + len(expected)
    assert found > 0.97 * total


def test_memory_stays_flat_over_barrier_separated_steps():
    # In a new process, as tracemalloc also counts other threads, and the interpreter's own tables when they grow.
    program = "import runpy, sys; runpy.run_path(sys.argv[1])['check_memory_stays_flat']()"
    subprocess.run([sys.executable, "-c", program, __file__], check=True, timeout=120)


def check_memory_stays_flat():
    merger, stamps, peaks = Merger(2, False), count(1), []
    tables = Tables([Site("call", "program.py", 1)], [(0, ())], [], [TeamInfo(0, (0, 1), 0, -1)])
    tracemalloc.start()
    for first in range(0, 3000, 100):
        log = Log(2)
        for step in range(first, first + 100):
            for pe in (0, 1):
                head, to = (pe, next(stamps), 1), {"peer": 1 - pe, "flags": Flag.WRITES}
                log.add(head, EventKind.PUT, (8 * FLAGS + 8 * step, 8, 1), **to)
                log.add(head, EventKind.SIGNAL, **to, **addition(FLAGS))
            for pe in (0, 1):
                log.add((pe, next(stamps), 1), EventKind.WAIT, peer=pe, **at_least(FLAGS, step + 1, step + 1))
                log.add((pe, next(stamps), 1), EventKind.LOAD, (8 * FLAGS + 8 * step, 8, 1), peer=pe)
                log.add((pe, next(stamps), 1), EventKind.QUIET, peer=-1)
            for head in [(pe, next(stamps), 1) for pe in (0, 1)]:
                log.collective(head, next(stamps), "barrier", (0, 1), step)
        for pe in (0, 1):
            records = np.array(log.records[pe], RECORD)
            records["site"] = records["detail"] = 0
            merger.add(pe, LogMessage(records.tobytes(), Tables([], [], [], []) if first else tables, next(stamps)))
        merger.advance()
        peaks.append(tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
    assert merger.analysed > 35_000 and not merger.reports.races
    assert peaks[-1] < 1.2 * peaks[len(peaks) // 2]
