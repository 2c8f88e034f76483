"""What a thread learns by seeing a value in a word.

Two PEs each put some data and add 1 to a counter, and a third waits for ``>= 1``. Whichever came first in this run,
the other might come first in the next, so the wait vouches for neither PE's data. A wait for ``>= 2`` needs both.

So each update that could help to end the wait gets a weight, and the wait has a need. A fact is certain if the updates
that do not imply it weigh less than the need. Where that cannot be worked out, every update issued so far counts as
seen, which can hide a race but cannot invent one.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
from cython import address, cast, pointer
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.pyshmem.check.accesses import ORDERED, STANDS_IN, Access
from cython.cimports.pyshmem.check.ordering import Ordering, Stream, Timeline, issued_at
from cython.cimports.pyshmem.check.vector_clocks import Moment, latest
from cython.cimports.pyshmem.check.waits import MOST_UNDECIDED, SPARE
from cython.cimports.pyshmem.check.words import ADDS, SETS, SETS_BITS, Update, Word
from cython.cimports.pyshmem.core import structs
from cython.cimports.pyshmem.core.atomics import sign_extended
from cython.cimports.pyshmem.core.structs import Size
from cython.cimports.pyshmem.events.records import Record


class Waits:
    """Its fields describe the wait that is being analysed."""

    if TYPE_CHECKING:
        weights: Any
        stamps: Any

    def __init__(self, ordering: Ordering) -> None:
        self.ordering = ordering
        self.candidates: list = []

    def see_needed(self, timeline: Timeline, word: Word, record: pointer[Record], exact: cython.bint) -> cython.int:
        """``exact`` says that the program was given the word's value, and so knows more than that a condition held."""
        self.timeline, self.word, self.value = timeline, word, record.seen
        self.size, self.is_signed = record.extent, record.number == structs.SIGNED
        self.comparison, self.operand = record.op, record.value
        if exact:
            self.comparison, self.operand = structs.EQ, record.seen
        while True:
            self.known = word.known_to(self.ordering, timeline)
            count: Size = self.take_enough()
            seen: Size = 0
            for index in range(count - MOST_UNDECIDED - 1, -1, -1):
                if self.is_issued(self.known.undecided[index]):
                    seen += 1 + self.see(self.known.undecided[index])
            if not seen:
                break
        if count > MOST_UNDECIDED or not self.weigh(count):
            self.see_all(timeline, word)
        return 0

    def see_all(self, timeline: Timeline, word: Word) -> cython.int:
        self.timeline, self.word, self.known = timeline, word, word.known_to(self.ordering, timeline)
        self.take_all()
        # Newest first, because the newest often implies the rest.
        for update in reversed(self.known.undecided):
            if self.is_issued(update):
                self.see(update)
        return 0

    def meets(self, bits: uint64_t) -> cython.bint:
        unused: cython.int = 64 - 8 * self.size
        bias: uint64_t = cast(uint64_t, self.is_signed) << 63
        value: uint64_t = (bits << unused) ^ bias
        operand: uint64_t = (self.operand << unused) ^ bias
        if value == operand:
            return self.comparison in (structs.EQ, structs.LE, structs.GE)
        if value < operand:
            return self.comparison in (structs.NE, structs.LE, structs.LT)
        return self.comparison in (structs.NE, structs.GE, structs.GT)

    def is_issued(self, update: Update) -> cython.bint:
        """Before the wait ended, in this run. The others were issued later, but need not have been."""
        return update.access.stamp <= self.timeline.stamp or update.access.flags & STANDS_IN

    def see(self, update: Update) -> cython.int:
        now: Moment = self.timeline.now()
        if not self.word.has_arrived(update, self.ordering, address(now)):
            self.ordering.see(self.timeline, address(update.access), self.word.place.offset, self.word.place.extent)
        return 0

    def take_all(self) -> cython.int:
        while self.word.take_next(self.known, self.ordering, self.timeline):
            pass
        return 0

    def take_enough(self) -> Size:
        """How many undecided updates to weigh. A sender may be far ahead, and to leave some out invents no race."""
        added: int64_t = 0
        count: Size = 0
        enough: Size = -1
        while enough < 0 or count < enough + SPARE:
            if count == len(self.known.undecided) and not self.word.take_next(self.known, self.ordering, self.timeline):
                break
            update: Update = self.known.undecided[count]
            count += 1
            # A value that ends the wait at once may yet prove to have been overwritten.
            if enough >= 0 or not self.is_issued(update) or (self.known.is_known and self.meets(self.known.bits)):
                continue
            added += update.bits if update.effect == ADDS else 0
            if (
                update.effect == SETS
                and self.meets(update.bits)
                or update.effect == ADDS
                and self.known.is_known
                and self.meets(self.known.bits + added)
            ):
                enough = count
        return count

    def weigh(self, count: Size) -> cython.bint:
        """Learn what is certain. False if the updates do not explain the wait."""
        effects: cython.int = 0
        update: Update
        for update in self.known.undecided[:count]:
            effects |= 1 << update.effect if self.is_issued(update) else 0
        self.candidates.clear()
        self.total = 0
        if effects == 1 << SETS:
            return self.weigh_sets(count)
        if effects == 1 << ADDS:
            return self.weigh_adds(count)
        if effects == 1 << SETS_BITS and self.comparison == structs.EQ:
            self.see_possible(self.operand, 0)
            return True
        return not effects

    def weigh_sets(self, count: Size) -> cython.bint:
        if self.known.is_known and self.meets(self.known.bits):
            return True
        explained: cython.bint = False
        for index in range(count):
            update: Update = self.known.undecided[index]
            if update.effect == SETS and self.meets(update.bits):
                explained = explained or self.is_issued(update)
                self.weights[self.total] = 1
                self.candidates.append(update)
                self.total += 1
        if explained:
            self.see_certain(1)
        return explained

    def weigh_adds(self, count: Size) -> cython.bint:
        # A countdown is a count upwards with every sign changed.
        sign: int64_t = 0
        issued: int64_t = 0
        alike: cython.bint = True
        for index in range(count):
            update: Update = self.known.undecided[index]
            weight: int64_t = sign_extended(update.bits, self.size) if update.effect == ADDS else 0
            sign = sign or (weight > 0) - (weight < 0)
            if self.is_issued(update):
                if weight * sign < 0:
                    return False
                issued += weight * sign
            if weight * sign > 0:
                self.weights[len(self.candidates)] = weight * sign
                self.candidates.append(update)
                self.total += weight * sign
                alike = alike and self.weights[0] == weight * sign
        start: uint64_t = self.known.bits
        if not self.known.is_known:
            # As if every update had landed, but an unsigned counter cannot have begun below 0.
            start = self.value - sign * (
                issued if self.is_signed or sign < 0 else min(cast(uint64_t, issued), self.value)
            )
        if sign * sign_extended(self.value - start, self.size) < 0:
            return False
        if self.meets(start):
            return True
        need: int64_t = sign * sign_extended(self.operand - start, self.size)
        need = 1 if self.comparison == structs.NE else need + (self.comparison in (structs.LT, structs.GT))
        if not 0 < need <= issued:
            return False
        if self.comparison == structs.EQ and not alike:
            self.see_possible(need, sign)
        else:
            self.see_certain(need)
        return True

    def see_possible(self, change: uint64_t, sign: int64_t) -> cython.int:
        """See each update that may be part of an exact change: a sum, or if ``sign`` is 0, some bits that were set."""
        self.take_all()
        taken: uint64_t = 0
        disjoint: cython.bint = True
        update: Update
        issued: list = [each for each in self.known.undecided if self.is_issued(each)]
        for update in issued:
            disjoint = disjoint and sign > 0 and update.effect == ADDS and not update.bits & taken
            taken |= update.bits
        for update in issued:
            if update.effect == SETS_BITS or disjoint:
                possible: cython.bint = not update.bits & ~change
            else:
                possible = update.effect != ADDS or sign * sign_extended(update.bits, self.size) <= cast(
                    int64_t, change
                )
            if possible:
                self.see(update)
        return 0

    def see_certain(self, need: int64_t) -> cython.int:
        count: Size = len(self.candidates)
        ordering: Ordering = self.ordering
        certain: list = []
        streams: list = []
        moment: Moment
        other: pointer[Access]
        update: Update
        for index in range(count - 1, -1, -1):
            update = self.candidates[index]
            missing: int64_t = 0
            for later in range(count if self.total - self.weights[index] >= need else 0):
                other = address(cast(Update, self.candidates[later]).access)
                moment = issued_at(other)
                if later != index and not ordering.precedes(address(update.access), other, address(moment)):
                    missing += self.weights[later]
                    if missing >= need:
                        break
            if missing < need:
                certain.append(update)
        for update in certain:
            self.see(update)
        if len(certain) == count:
            return 0

        # None of the other updates is certain, but they may all come after the same things.
        for update in self.candidates:
            if update.access.flags & ORDERED and ordering.streams[update.access.stream] not in streams:
                streams += cast(Stream, ordering.streams[update.access.stream]).context
        peer: cython.int = self.word.place.owner
        for stream in streams:
            for index in range(count):
                other = address(cast(Update, self.candidates[index]).access)
                moment = issued_at(other)
                fenced: int64_t = ordering.fenced_before(stream, other, address(moment))
                self.stamps[index] = max(fenced, ordering.arrived(stream, peer, True, address(moment)))
            ordering.deliver(self.timeline, stream, peer, self.certain_stamp(need))
        for thread in range(len(ordering.timelines)):
            now: Moment = self.timeline.now()
            for index in range(count):
                moment = issued_at(address(cast(Update, self.candidates[index]).access))
                self.stamps[index] = latest(address(moment), thread)
            moment = Moment(cython.NULL, 0, thread, self.certain_stamp(need))
            if moment.stamp > latest(address(now), thread):
                self.timeline.learn(address(moment))
        return 0

    def certain_stamp(self, need: int64_t) -> int64_t:
        """The highest of ``stamps`` such that the candidates with a lower one weigh less than the need."""
        count: Size = len(self.candidates)
        best: int64_t = 0
        for index in range(count):
            if self.stamps[index] > best:
                missing: int64_t = 0
                for other in range(count):
                    missing += self.weights[other] if self.stamps[other] < self.stamps[index] else 0
                best = self.stamps[index] if missing < need else best
        return best
