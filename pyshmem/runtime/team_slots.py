"""Give teams their slots in the pool. A team's slot is free on all its members, so its handle is the same on each.

In a split the parent's members post which slots they use. Each then claims the lowest slot that no member of its new
team uses, and a last round confirms that all could.

Sets of slots are integers with a bit for each. Compiled code keeps the GIL between rounds, so threads need no lock.
"""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import cython
from cython import cast, declare, p_char, pointer, sizeof
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.libc.stdint import int64_t, uint16_t, uint64_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.pyshmem.bounds import CONTROL_HANDLE, MAX_TEAMS, SHARED_HANDLE, WORLD_HANDLE
from cython.cimports.pyshmem.core import pool
from cython.cimports.pyshmem.core.exchange import CollectiveScope, checksum, exchange, inbox, mix, outbox
from cython.cimports.pyshmem.core.structs import Size
from cython.cimports.pyshmem.core.team_structs import BITMAP_BYTES, Offer

from pyshmem.core.observer import Observer
from pyshmem.core.route import Route
from pyshmem.core.state import usage_error
from pyshmem.teams import Layout

# A Python integer, whose shifts do not overflow.
ONE = declare(object, 1)
ALL_SLOTS = declare(object, (ONE << MAX_TEAMS) - 1)
MOST_ABANDONED = declare(Size, 32)
from_bytes = declare(object, int.from_bytes)
# How a member's part in a split went. The highest of the members' outcomes is that of the split.
CLAIMED = declare(cython.int, 0)
FULL = declare(cython.int, 1)
RETRY = declare(cython.int, 2)
CONTENDED = declare(cython.int, 3)

# The pool's slots keep their epochs from one session to the next.
final_epoch = declare(uint64_t, 0)


@cython.cfunc
def lowest_free(used: Any, start: cython.int) -> Any:
    """The bit of the first free slot from ``start`` on, wrapping round; 0 if there is none."""
    if start:
        return lowest_free(used | (ONE << start) - 1, 0) or lowest_free(used, 0)
    return ~used & (used + 1) & ALL_SLOTS


@cython.cfunc
def offer_of(scope: CollectiveScope, member: cython.int) -> pointer[Offer]:
    return cast(pointer[Offer], inbox(scope.group, member))


@cython.cfunc
def abandoned_in(offer: pointer[Offer]) -> pointer[uint16_t]:
    return cast(pointer[uint16_t], offer + 1)


@cython.cfunc
def bitmap_in(offer: pointer[Offer]) -> p_char:
    return cast(p_char, abandoned_in(offer) + offer.n_abandoned)


@cython.cfunc
def used_by_members(scope: CollectiveScope, layout: Any) -> tuple:
    """The slots that any member of a new team uses, and the last epoch of the teams that they have destroyed."""
    used = declare(cython.char[BITMAP_BYTES])
    memset(used, 0, sizeof(used))
    nbytes: Size = 0
    epoch: uint64_t = 0
    for pe in layout.members:
        offer = offer_of(scope, pool.number_in(scope.group, pe))
        for position in range(offer.used_bytes):
            used[position] |= bitmap_in(offer)[position]
        nbytes, epoch = max(nbytes, offer.used_bytes), max(epoch, offer.last_epoch)
    return from_bytes(PyBytes_FromStringAndSize(used, nbytes), "little"), epoch


@cython.cfunc
def has_abandoned(scope: CollectiveScope, pe: cython.int, handle: cython.int) -> cython.bint:
    member: cython.int = pool.number_in(scope.group, pe)
    if member < 0:
        return False
    offer = offer_of(scope, member)
    return handle in [abandoned_in(offer)[position] for position in range(offer.n_abandoned)]


@cython.cfunc
def team_of_color(scope: CollectiveScope, color: Any) -> Any:
    colors, keys = [], []
    for member in range(scope.group.size):
        offer = offer_of(scope, member)
        colors.append(color if offer.has_color and offer.color == color else None)
        keys.append(offer.key)
    return pool.layouts[scope.group.handle].split(colors, keys).get(color)


class TeamPool:
    if TYPE_CHECKING:
        made: int
        last_epoch: int

    def __init__(self, pe: int, n_pes: int, node: Sequence[int], route: Route, observer: Observer | None) -> None:
        self.pe, self.route, self.observer = pe, route, observer
        self.used, self.last_epoch = 1 << WORLD_HANDLE | 1 << SHARED_HANDLE, final_epoch
        self.n_contexts: dict[int, int] = {}
        """The ``num_contexts`` that each team was configured with."""
        self.contexts: dict[int, set[int]] = {}
        """The numbers of each team's live contexts."""
        self.abandoned: dict[int, Layout] = {}
        self.serials: dict[int, int] = {}
        """The teams that splits have made, each with its place in the order of creation."""
        world = Layout.world(n_pes)
        pool.open_team(WORLD_HANDLE, world, 0)
        pool.open_team(SHARED_HANDLE, Layout(node, n_pes), 0)
        pool.open_team(CONTROL_HANDLE, world, 0)

    def split(self, scope: CollectiveScope, arguments: str, layouts: list | None, color: Any, key: int64_t) -> list:
        """Make all the teams or none; without ``layouts``, by colour. Gives the handles of those that this PE is in."""
        parent: cython.int = scope.group.handle
        # The slot where the search starts. Threads that split different parents at once may go for the same slot.
        start: cython.int = 0
        while True:
            claims: dict = {}
            outcome = RETRY
            try:
                outcome = self.claim_slots(scope, arguments, layouts, color, key, start, claims)
                # The outcome stands as the round's signature, so the round itself says whether all have the same.
                if exchange(scope.group, outcome, 0, scope.call) or outcome != CLAIMED:
                    outcome = self.agree_on_failure(scope, outcome)
            except BaseException:
                outcome = RETRY
                raise
            finally:
                for handle in claims if outcome != CLAIMED else ():
                    self.used &= ~(ONE << handle)
            if outcome == CLAIMED:
                break
            if outcome == CONTENDED:
                # By a step that differs from parent to parent, so that the threads move apart.
                start = (start + parent * 37 + 1) % MAX_TEAMS
        scope.record("split")
        for handle, (layout, epoch) in claims.items():
            pool.open_team(handle, layout, epoch)
            self.serials[handle], self.made = self.made, self.made + 1
            if self.observer is not None:
                self.observer.team_created(scope.call, parent, handle, layout)
        return list(claims)

    def claim_slots(
        self,
        scope: CollectiveScope,
        arguments: str,
        layouts: list | None,
        color: Any,
        key: int64_t,
        start: cython.int,
        claims: dict,
    ) -> cython.int:
        """One round for each team that a PE may join: two for a row and a column, and otherwise one."""
        outcome = CLAIMED
        own = [layout for layout in layouts or () if layout.number_of(self.pe) >= 0]
        for axis in range(2 if layouts and len(layouts) > 1 else 1):
            self.offer(scope, arguments, color, key)
            layout = own[axis] if own else None
            if layouts is None:
                layout = team_of_color(scope, color)
            if self.abandoned and self.reclaim(scope):
                outcome = max(outcome, RETRY)
            elif layout is not None:
                used, epoch = used_by_members(scope, layout)
                slot = lowest_free(used, start)
                handle: cython.int = slot.bit_length() - 1
                if not slot:
                    outcome = max(outcome, FULL)
                elif self.used & slot or pool.groups[handle].epoch > epoch:
                    # Since the offer, another thread has taken the slot, or even used it and freed it again.
                    outcome = max(outcome, CONTENDED)
                else:
                    self.used |= slot
                    claims[handle] = layout, epoch
        return outcome

    def offer(self, scope: CollectiveScope, arguments: str, color: Any, key: int64_t) -> cython.int:
        abandoned: list = list(self.abandoned)[:MOST_ABANDONED] if self.abandoned else []
        bitmap: bytes = self.used.to_bytes((cast(Size, self.used.bit_length()) + 7) // 8, "little")
        nbytes: Size = sizeof(Offer) + len(abandoned) * sizeof(uint16_t) + len(bitmap)
        offer: pointer[Offer] = cast(pointer[Offer], outbox(scope.group, nbytes))
        offer[0] = Offer(self.last_epoch, color or 0, key, color is not None, len(abandoned), len(bitmap))
        for position in range(len(abandoned)):
            abandoned_in(offer)[position] = abandoned[position]
        memcpy(bitmap_in(offer), PyBytes_AS_STRING(bitmap), len(bitmap))
        return scope.confirm(mix(checksum(scope.call), checksum(arguments)), arguments, nbytes)

    def agree_on_failure(self, scope: CollectiveScope, outcome: cython.int) -> cython.int:
        """Some member could not claim its slots. Raises if the pool is full; otherwise says why to try again."""
        posts = scope.gather(pickle.dumps((outcome, self.used.bit_count(), -self.pe)))
        outcome, most, fullest = max([pickle.loads(post) for post in posts])
        if outcome == FULL:
            raise usage_error(
                scope.call,
                f"none of the team pool's {MAX_TEAMS} slots is free on every member of the new team "
                f"(PE {-fullest} uses {most}); destroy teams that are no longer needed",
            )
        return outcome

    def reclaim(self, scope: CollectiveScope) -> cython.bint:
        """Free the teams that all their members have abandoned. True if there was one, so the offers are stale."""
        freed: cython.bint = False
        for handle, layout in list(self.abandoned.items()):
            if all([has_abandoned(scope, pe, handle) for pe in layout.pes]):  # noqa: C419 (a generator needs a closure)
                self.discard(handle)
                freed = True
        return freed

    def quiet_contexts(self, handle: cython.int) -> cython.int:
        for number in self.contexts.pop(handle, ()):
            self.route.quiet(number, None)
        return 0

    def destroy(self, scope: CollectiveScope) -> cython.int:
        self.quiet_contexts(scope.group.handle)
        scope.confirm(checksum("destroy"), "", 0)
        scope.record("destroy")
        scope.sync()
        return 0

    def abandon(self, handle: cython.int) -> None:
        """Let go of a team without its other members. A later split frees the slot, if they have all let go."""
        self.quiet_contexts(handle)
        group = pool.groups + handle
        # The next team in the slot would receive the messages of an interrupted collective. Only a reset clears them.
        if not (group.remote and group.arrived < group.size):
            self.abandoned[handle] = pool.layouts[handle]
        self.close(handle)

    def close(self, handle: cython.int) -> cython.int:
        self.last_epoch = max(self.last_epoch, pool.close_team(handle))
        return 0

    def discard(self, handle: cython.int) -> Any:
        """Free the slot of a team whose mailboxes no member will read again."""
        self.close(handle)
        table: dict
        for table in (self.serials, self.abandoned, self.n_contexts, self.contexts):
            table.pop(handle, None)
        self.used &= ~(ONE << handle)

    def close_all(self) -> None:
        global final_epoch
        for handle in (*self.serials, WORLD_HANDLE, SHARED_HANDLE, CONTROL_HANDLE):
            self.close(handle)
        final_epoch = self.last_epoch
