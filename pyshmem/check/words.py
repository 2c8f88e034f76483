"""The words that threads wait on: every update of each, and what each thread knows it to hold."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
from cython import address, cast, declare, pointer, sizeof
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libc.string import memset
from cython.cimports.pyshmem.check.accesses import IS_ATOMIC, Access, Index
from cython.cimports.pyshmem.check.footprints import overlap
from cython.cimports.pyshmem.check.ordering import Ordering, Timeline, issued_at
from cython.cimports.pyshmem.check.vector_clocks import Clock, Moment
from cython.cimports.pyshmem.check.words import ADDS, SETS, SETS_BITS, UNKNOWN
from cython.cimports.pyshmem.core import structs
from cython.cimports.pyshmem.core.structs import Size
from cython.cimports.pyshmem.events.records import Flag, Record

MOST_IDLE = declare(Size, 4096)


class Update:
    """One write to a word. ``clock`` keeps that of ``access`` alive."""

    if TYPE_CHECKING:
        access: Any
        clock: Any
        effect: int
        bits: int


class KnownValue:
    """A word as one thread knows it: its ``bits`` after the updates that have surely arrived, and the others.

    It has ``taken`` only the word's oldest updates into account.
    """

    if TYPE_CHECKING:
        is_known: bool
        bits: int
        last: Any
        last_set: Any
        taken: int
        undecided: list

    def apply(self, update: Update, ordering: Ordering) -> cython.int:
        # Additions give the same sum in any order.
        previous: Update = self.last_set if update.effect == ADDS else self.last
        moment: Moment = issued_at(address(update.access))
        in_order = previous is None or ordering.precedes(
            address(previous.access), address(update.access), address(moment)
        )
        if not in_order or update.effect > ADDS:
            self.is_known = False
        elif update.effect == SETS:
            self.is_known, self.bits = True, update.bits
        else:
            self.bits += update.bits
        self.last = update
        if update.effect != ADDS:
            self.last_set = update
        return 0


class Word:
    """``settled`` is what it holds after the updates that every thread knows of, which have been dropped."""

    if TYPE_CHECKING:
        place: Any

    def __init__(self) -> None:
        self.settled = KnownValue()
        self.updates: list = []
        self.known_values: dict = {}

    def add(self, write: pointer[Access], record: pointer[Record]) -> cython.int:
        """``record`` is NULL if what was written is no longer known."""
        update: Update = Update.__new__(Update)
        update.access, update.clock, update.effect = write[0], cast(Clock, write.clock), UNKNOWN
        self.updates.append(update)
        distance: int64_t = self.place.offset - write.offset
        if not record or distance < 0 or distance + self.place.extent > write.extent:
            return 0
        if not write.flags & IS_ATOMIC:
            if record.flags & Flag.HAS_VALUE:
                update.effect, update.bits = SETS, bits_at(record.value, distance)
        elif write.extent == self.place.extent:
            update.bits = record.value
            if record.op <= structs.COMPARE_SWAP:
                update.effect = SETS
            elif record.op == structs.ADD and record.number <= structs.UNSIGNED:
                update.effect = ADDS
            elif record.op == structs.OR:
                update.effect = SETS_BITS
        return 0

    def has_arrived(self, update: Update, ordering: Ordering, moment: pointer[Moment]) -> cython.bint:
        if ordering.is_complete(address(update.access), moment):
            return True
        if update.access.extent == self.place.extent:
            return False
        return (self.place.offset, self.place.extent) in ordering.words_arrived(address(update.access), moment)

    def known_to(self, ordering: Ordering, timeline: Timeline) -> KnownValue:
        known: KnownValue = self.known_values.get(timeline)  # type: ignore[assignment]
        if known is None:
            known = self.known_values[timeline] = KnownValue.__new__(KnownValue)
            known.is_known, known.bits, known.undecided = self.settled.is_known, self.settled.bits, []
        now: Moment = timeline.now()
        kept: Size = 0
        for update in known.undecided:
            if self.has_arrived(update, ordering, address(now)):
                known.apply(update, ordering)
            else:
                known.undecided[kept] = update
                kept += 1
        del known.undecided[kept:]
        return known

    def take_next(self, known: KnownValue, ordering: Ordering, timeline: Timeline) -> cython.bint:
        """Give ``known`` one more undecided update, if there is one."""
        now: Moment = timeline.now()
        while known.taken < len(self.updates):
            update: Update = self.updates[known.taken]
            known.taken += 1
            if not self.has_arrived(update, ordering, address(now)):
                known.undecided.append(update)
                return True
            known.apply(update, ordering)
        return False


@cython.cfunc
@cython.exceptval(check=False)
def bits_at(repeated: uint64_t, distance: int64_t) -> uint64_t:
    """What lies ``distance`` bytes into memory that is filled with ``repeated``."""
    shift: cython.int = 8 * (distance & 7)
    return repeated >> shift | repeated << (64 - shift) if shift else repeated


def place_of(owner: cython.int, offset: int64_t, extent: int64_t) -> Access:
    place = declare(Access)
    memset(address(place), 0, sizeof(Access))
    place.owner, place.offset, place.extent = owner, offset, extent
    return place


class Words:
    """In the index, a word's ``site`` is its place in ``words``."""

    def __init__(self, n_pes: cython.int) -> None:
        self.index = Index(n_pes)
        self.words: list = []

    def at(self, record: pointer[Record]) -> Word:
        """The word that a record names, or None if it is not followed."""
        place: Access = place_of(record.peer, record.offset, record.extent)
        for hit in range(self.index.find(address(place))):
            other: pointer[Access] = self.index.accesses + self.index.found[hit]
            if other.offset == place.offset and other.extent == place.extent:
                return self.words[other.site]
        return None  # type: ignore[return-value]

    def follow(self, record: pointer[Record], writes: Index) -> cython.int:
        if self.at(record) is not None:
            return 0
        word: Word = Word()
        word.place = place_of(record.peer, record.offset, record.extent)
        word.place.site = len(self.words)
        self.words.append(word)
        self.index.add(address(word.place), False)
        for index in sorted({writes.found[hit] for hit in range(writes.find(address(word.place)))}):
            word.add(writes.accesses + cast(Size, index), cython.NULL)
        return 0

    def write(self, write: pointer[Access], record: pointer[Record], pattern: Any) -> cython.int:
        for hit in range(self.index.find(write)):
            place: pointer[Access] = self.index.accesses + self.index.found[hit]
            word: Word = self.words[place.site]
            previous: Size = len(word.updates) - 1
            # A search may find a word twice.
            if previous >= 0 and is_same(address(cast(Update, word.updates[previous]).access), write):
                continue
            if overlap(write.offset, write.extent, pattern, place.offset, place.extent, None):
                word.add(write, record)
        return 0

    def allocate(self, record: pointer[Record]) -> cython.int:
        block: Access = place_of(record.peer, record.offset, record.extent)
        for hit in range(self.index.find(address(block))):
            word: Word = self.words[self.index.accesses[self.index.found[hit]].site]
            word.settled, word.updates, word.known_values = KnownValue(), [], {}
            word.settled.is_known = record.flags & Flag.HAS_VALUE
            word.settled.bits = bits_at(record.value, word.place.offset - record.offset)
        return 0

    def forget(self, ordering: Ordering, floor: pointer[Moment]) -> Size:
        left: Size = len(self.words)
        word: Word
        for word in self.words:
            known: Size = 0
            while known < len(word.updates) and word.has_arrived(word.updates[known], ordering, floor):
                word.settled.apply(word.updates[known], ordering)
                known += 1
            if known:
                del word.updates[:known]
                word.known_values.clear()
            left += len(word.updates)
        return left

    def drop_idle(self) -> cython.int:
        """A program may use each of a million flags once. A word that is dropped loses only its known value."""
        if len(self.words) <= MOST_IDLE:
            return 0
        self.words = [each for each in self.words if cast(Word, each).updates]
        self.index = Index(self.index.n_spaces // 2)
        word: Word
        for number, word in enumerate(self.words):
            word.place.site = number
            self.index.add(address(word.place), False)
        return 0


@cython.cfunc
@cython.exceptval(check=False)
def is_same(a: pointer[Access], b: pointer[Access]) -> cython.bint:
    return a.stamp == b.stamp and a.offset == b.offset and a.site == b.site and a.kind == b.kind
