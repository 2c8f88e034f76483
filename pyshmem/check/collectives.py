"""What a collective orders, by the standard's rules and not by the way in which we happen to carry it out."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
from cython import NULL, address, cast, p_char, pointer, sizeof
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.cpython.ref import PyObject
from cython.cimports.pyshmem.check.accesses import OPEN_EARLY, Access
from cython.cimports.pyshmem.check.conflicts import Conflicts
from cython.cimports.pyshmem.check.ordering import Ordering, Timeline, known_to_all, known_to_any
from cython.cimports.pyshmem.check.vector_clocks import Clock, Moment, latest
from cython.cimports.pyshmem.check.words import Words
from cython.cimports.pyshmem.core.structs import Size
from cython.cimports.pyshmem.events.records import CollectiveKind, EventKind, Flag, Record


class Member:
    """A thread inside a collective. ``buffers`` holds the accesses to its source and its target."""

    if TYPE_CHECKING:
        timeline: Any
        entered: int
        returned: int
        buffers: bytearray
        has_source: bool
        in_place: bool


class Collectives:
    """A record's ``detail`` is a place in ``memberships``: a team, its size and the member's number in it."""

    def __init__(
        self, ordering: Ordering, conflicts: Conflicts, words: Words, memberships: list, strict: cython.bint
    ) -> None:
        self.strict = strict
        self.ordering, self.conflicts, self.words, self.memberships = ordering, conflicts, words, memberships
        self.entered: dict = {}

    def enter(self, timeline: Timeline, record: pointer[Record]) -> cython.int:
        if record.op in (CollectiveKind.SPLIT, CollectiveKind.DESTROY):
            return 0
        team, _, number = self.memberships[record.detail]
        member: Member = Member.__new__(Member)
        member.timeline, member.entered, member.returned = timeline, record.stamp, record.returned
        member.has_source = record.seen != 0
        timeline.joining = self.entered.setdefault((team, record.value), {})[number] = member
        return 0

    def add_buffer(self, timeline: Timeline, access: pointer[Access]) -> cython.bint:
        """False if the buffer is not that of a collective."""
        member: Member = timeline.joining
        if member is None or member.entered != access.stamp:
            return False
        # It is in use until the member returns, which is later than anything that its peers hear of here.
        access.kind, access.stamp = EventKind.COLLECTIVE, member.returned
        # The source comes first.
        if access.flags & Flag.WRITES and member.buffers:
            member.in_place |= cast(pointer[Access], cast(p_char, member.buffers)).offset == access.offset
        member.buffers = (member.buffers or bytearray()) + PyBytes_FromStringAndSize(
            cast(p_char, access), sizeof(Access)
        )
        return True

    def leave(self, timeline: Timeline, record: pointer[Record]) -> cython.int:
        """No member leaves before all have entered. So the first to leave does the work for all."""
        timeline.joining = None
        team, size, _ = self.memberships[record.detail]
        members: dict = self.entered.pop((team, record.value), None)
        if members is None:
            return 0
        timelines: list = [cast(Member, each).timeline for each in members.values()]
        # A member that failed inside the call has no record of it, and the others get the benefit of the doubt.
        whole: cython.bint = len(members) == size
        kind: cython.int = record.op if whole else CollectiveKind.SYNC
        member: Member
        moves_data: cython.bint = CollectiveKind.BROADCAST <= kind <= CollectiveKind.REDUCE_SCATTER
        # With nothing to move, a library may return at once.
        if self.strict and moves_data and True not in [member.has_source for member in members.values()]:
            return 0
        # Reductions may work in place, so they cannot write to a member that has yet to enter. The standard counts on
        # that only for a target that is the source too.
        open_early: cython.bint = self.strict and moves_data and not cast(Member, members[0]).in_place
        earliest: Clock = None
        if kind == CollectiveKind.BROADCAST:
            earliest = known_to_any([cast(Member, members[record.peer]).timeline])
        elif open_early or kind in (CollectiveKind.COLLECT, CollectiveKind.ALLTOALL):
            earliest = known_to_all(timelines)
        for number, member in members.items():
            if member.buffers is not None:
                moment: Moment = member.timeline.now() if earliest is None else earliest.at(-1, 0)
                self.use_buffers(
                    member, address(moment), record.op != CollectiveKind.BROADCAST or number == record.peer
                )

        if kind in (CollectiveKind.BROADCAST, CollectiveKind.INSCAN, CollectiveKind.EXSCAN):
            heard: Clock = earliest if kind == CollectiveKind.BROADCAST else Clock()
            for number in range(size):
                member = members[number]
                moment = member.timeline.now()
                if kind != CollectiveKind.BROADCAST:
                    heard.absorb(address(moment))
                moment = heard.at(-1, 0)
                member.timeline.learn(address(moment))
        else:
            heard = known_to_any(timelines if whole else self.ordering.timelines)
            for member in members.values():
                member.timeline.clock = heard
        return 0

    def use_buffers(self, member: Member, target_open: pointer[Moment], reads: cython.bint) -> cython.int:
        now: Moment = member.timeline.now()
        for index in range(len(member.buffers) // cast(Size, sizeof(Access))):
            access: pointer[Access] = cast(pointer[Access], cast(p_char, member.buffers)) + index
            if access.flags & Flag.WRITES:
                access.flags |= OPEN_EARLY if latest(target_open, access.thread) < member.entered else 0
                access.clock = cast(pointer[PyObject], member.timeline.clock)
                member.timeline.share_clock()
                self.conflicts.check(access, target_open, False)
                self.words.write(access, NULL, self.conflicts.patterns[access.shape])
            elif reads:
                self.conflicts.check(access, address(now), False)
        return 0
