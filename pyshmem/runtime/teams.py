"""Give teams their slots in the pool. A team's slot is free on all its members, so its handle is the same on each."""

from __future__ import annotations

import itertools
import struct
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pyshmem.core import pool
from pyshmem.core.exchange import Meeting
from pyshmem.core.observer import Observer
from pyshmem.core.route import Route
from pyshmem.core.state import usage_error
from pyshmem.teams import MAX_TEAMS, Layout

ALL_SLOTS = (1 << MAX_TEAMS) - 1
# The colour, if there is one, and the key; the lengths of the two tables that follow.
OFFER = struct.Struct("<?qqHH")
MOST_ABANDONED = 32

Plan = Callable[[Sequence["Offer"]], Sequence[Layout]]


class Offer(NamedTuple):
    """What a member brings to a split."""

    color: int | None
    key: int
    used: int
    """A bit for each slot."""
    abandoned: Sequence[int]

    def pack(self) -> bytes:
        used = self.used.to_bytes(-(-self.used.bit_length() // 8), "little")
        head = OFFER.pack(self.color is not None, self.color or 0, self.key, len(used), len(self.abandoned))
        return head + used + struct.pack(f"<{len(self.abandoned)}H", *self.abandoned)

    @classmethod
    def unpack(cls, packed: bytes) -> Offer:
        has_color, color, key, length, count = OFFER.unpack_from(packed)
        used = int.from_bytes(packed[OFFER.size : OFFER.size + length], "little")
        abandoned = struct.unpack_from(f"<{count}H", packed, OFFER.size + length) if count else ()
        return cls(color if has_color else None, key, used, abandoned)


def lowest_free(used: int, start: int) -> int:
    """The first free slot from ``start`` on, wrapping round; -1 if there is none."""
    free = ALL_SLOTS & ~used
    free = free >> start << start or free
    return (free & -free).bit_length() - 1


class TeamPool:
    def __init__(self, pe: int, n_pes: int, node: Sequence[int], route: Route, observer: Observer | None) -> None:
        self.pe, self.route, self.observer = pe, route, observer
        self.used = 1 << pool.WORLD_HANDLE | 1 << pool.SHARED_HANDLE
        self.last_epoch = 0
        self.claiming = threading.Lock()
        self.n_contexts: dict[int, int] = {}
        """The ``num_contexts`` that each team was configured with."""
        self.contexts: dict[int, set[int]] = {}
        """The numbers of each team's live contexts."""
        self.abandoned: dict[int, Layout] = {}
        self.serials: dict[int, int] = {}
        """The teams that splits have made, each with its place in the order of creation."""
        self.counter = itertools.count()
        world = Layout.world(n_pes)
        pool.open_team(pool.WORLD_HANDLE, world, 0)
        pool.open_team(pool.SHARED_HANDLE, Layout(node, n_pes), 0)
        pool.open_team(pool.CONTROL_HANDLE, world, 0)

    def split(self, meeting: Meeting, facts: str, plan: Plan, color: int | None = None, key: int = 0) -> list[int]:
        """Make every team that ``plan`` gives, or none. Gives the handles of those that this PE is in."""
        call, parent = meeting.call, meeting.handle
        members = pool.layout_of(parent).pes
        # Threads that split different parents at once may go for one slot. They then try again, further apart.
        for attempt in itertools.count():
            abandoned = list(self.abandoned)[:MOST_ABANDONED]
            meeting.agree(call, facts, Offer(color, key, self.used, abandoned).pack())
            offers = dict(zip(members, map(Offer.unpack, meeting.payloads()), strict=True))
            used = {pe: offer.used for pe, offer in offers.items()}
            if self.reclaim(meeting, offers):
                continue
            own = self.place(call, plan(list(offers.values())), used, attempt and (parent * 37 + attempt) % MAX_TEAMS)
            if (epoch := self.claim(meeting, sum(1 << handle for handle in own))) is not None:
                break
        meeting.record("split")
        for handle, layout in own.items():
            pool.open_team(handle, layout, epoch)
            self.serials[handle] = next(self.counter)
            if self.observer:
                self.observer.team_created(call, parent, handle, layout)
        return list(own)

    def place(self, call: str, layouts: Sequence[Layout], used: dict[int, int], start: int) -> dict[int, Layout]:
        """Choose a slot for every new team, as each member of the parent does alike; give this PE's."""
        own = {}
        for layout in layouts:
            taken = 0
            for pe in layout.pes:
                taken |= used[pe]
            if (handle := lowest_free(taken, start)) < 0:
                fullest = max(layout.pes, key=lambda pe: used[pe].bit_count())
                raise usage_error(
                    call,
                    f"none of the team pool's {MAX_TEAMS} slots is free on every member of the new team "
                    f"(PE {fullest} uses {used[fullest].bit_count()}); destroy teams that are no longer needed",
                )
            for pe in layout.pes:
                used[pe] |= 1 << handle
            if layout.number_of(self.pe) >= 0:
                own[handle] = layout
        return own

    def claim(self, meeting: Meeting, slots: int) -> int | None:
        """Take these slots if every member can take its own. Gives the last epoch of any team that lived in them."""
        with self.claiming:
            claimed = 0 if self.used & slots else slots
            self.used |= claimed
        epochs = [b""]
        try:
            meeting.agree(meeting.call, "", self.last_epoch.to_bytes(8) if claimed == slots else b"")
            epochs = meeting.payloads()
        finally:
            if not all(epochs):
                self.release(claimed)
        return int.from_bytes(max(epochs)) if all(epochs) else None

    def release(self, slots: int) -> None:
        with self.claiming:
            self.used &= ~slots

    def reclaim(self, meeting: Meeting, offers: dict[int, Offer]) -> bool:
        """Free the teams that all their members have abandoned. True if some PE freed one, so the offers are stale."""
        if not any(offer.abandoned for offer in offers.values()):
            return False
        dead = [
            handle
            for handle in offers[self.pe].abandoned
            if all(pe in offers and handle in offers[pe].abandoned for pe in self.abandoned[handle].pes)
        ]
        for handle in dead:
            self.discard(handle)
        meeting.agree(meeting.call, "", bytes([bool(dead)]))
        return b"\1" in meeting.payloads()

    def quiet_contexts(self, handle: int) -> None:
        for number in self.contexts.pop(handle, ()):
            self.route.quiet(number, None)

    def destroy(self, meeting: Meeting, handle: int) -> None:
        self.quiet_contexts(handle)
        meeting.agree("destroy", "")
        meeting.record("destroy")
        meeting.sync()

    def abandon(self, handle: int) -> None:
        """Let go of a team without its other members. A later split frees the slot, if they have all let go."""
        self.quiet_contexts(handle)
        self.abandoned[handle] = pool.layout_of(handle)
        self.close(handle)

    def close(self, handle: int) -> None:
        with self.claiming:
            self.last_epoch = max(self.last_epoch, pool.close_team(handle))

    def discard(self, handle: int) -> None:
        """Free the slot of a team whose mailboxes no member will read again."""
        self.close(handle)
        for table in (self.serials, self.abandoned, self.n_contexts, self.contexts):
            table.pop(handle, None)
        self.release(1 << handle)

    def close_all(self) -> None:
        for handle in (*self.serials, pool.WORLD_HANDLE, pool.SHARED_HANDLE, pool.CONTROL_HANDLE):
            pool.close_team(handle)
