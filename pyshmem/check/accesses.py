"""An access to memory: when it may start, and where it is known to be complete."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from pyshmem.check.events import Event, Update
from pyshmem.check.footprints import Footprint

Clock = Sequence[int]
"""For each PE, the latest of its stamps that happened before."""

Marks = dict[int, int]
"""For each PE that learnt a fact at first hand, the stamp from which it knew."""


def known(marks: Marks, clock: Clock) -> bool:
    for pe, stamp in marks.items():  # noqa: SIM110 (the analysis's innermost loop)
        if clock[pe] >= stamp:
            return True
    return False


@dataclass(slots=True, eq=False)
class Access:
    event: Event
    owner: int
    footprint: Footprint
    write: bool
    clock: Clock
    """What certainly happened before its earliest possible start."""
    done: Marks
    completed: int = 0
    """The stamp by which it had really finished, or 0. ``done`` may give a waiter more credit than that."""
    data: bytes | None = None
    update: Update | None = None
    channel: Channel | None = None
    """Set if fences order it."""
    fenced: int = 0
    """The stamp of the last fence or quiet on its channel."""
    payload: Access | None = None
    """The data that a signal announces."""
    landed: dict[Footprint, Marks] | None = None
    """The words of a longer put that waits have seen arrive."""
    last_sync: Event | None = None
    """The last call that ordered its PE after another, for the report."""
    generous: Access | None = None
    """The same access in the generous pass."""

    def precedes(self, later: Access, clock: Clock) -> bool:
        """Whether this is complete before ``later``, which starts at ``clock``, takes effect."""
        if self.channel is later.channel and self.event.stamp < later.fenced:
            return True
        return known(self.done, clock)


@dataclass(slots=True, eq=False)
class Channel:
    """What one PE has issued to another on one context."""

    ordered: list[Access] = field(default_factory=list)
    """The puts and atomics, oldest first."""
    pending: list[Access] = field(default_factory=list)
    """What the next quiet completes, including gets and this end's buffers."""
    quieted: int = 0
    delivered: dict[int, int] = field(default_factory=dict)
    """How many of ``ordered`` each PE has seen delivered."""

    def deliver(self, fence: int, pe: int, stamp: int) -> None:
        """From ``stamp`` on, ``pe`` knows that all before the fence with stamp ``fence`` has arrived."""
        index = self.delivered.get(pe, 0)
        while index < len(self.ordered) and self.ordered[index].event.stamp < fence:
            self.ordered[index].done.setdefault(pe, stamp)
            index += 1
        self.delivered[pe] = index

    def forget(self, floor: Clock) -> None:
        self.ordered = [access for access in self.ordered if not known(access.done, floor)]
        self.pending = [access for access in self.pending if not known(access.done, floor)]
        self.delivered.clear()
