"""The heap's and the teams' part in outliving a failure: drop what it has left on only some PEs."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from pyshmem.bounds import SHARED_HANDLE, WORLD_HANDLE
from pyshmem.core import pool
from pyshmem.core.translate import Block
from pyshmem.errors import RaceError
from pyshmem.faults import recovery
from pyshmem.runtime import lifecycle
from pyshmem.runtime.session import Session

on_reset: list[Callable[[], None]] = []
"""Called on every PE while none is running its program; locks use it to let go."""


class Resources(NamedTuple):
    """The allocations and teams that are alive on this PE."""

    blocks: set[Block]
    teams: set[tuple[int, int]]

    def since(self, earlier: Resources) -> Resources:
        return Resources(self.blocks - earlier.blocks, self.teams - earlier.teams)


def resources() -> Resources:
    running = Session.current
    return (
        Resources(set(running.heap.blocks), set(running.teams.serials.items())) if running else Resources(set(), set())
    )


def discard(leftovers: Resources) -> None:
    """Free what is still alive of ``leftovers``. Every PE calls this straight after a ``checkpoint``."""
    running, alive = lifecycle.session("discard"), resources()
    running.heap.abandon(leftovers.blocks & alive.blocks)
    for handle, _ in leftovers.teams & alive.teams:
        running.teams.discard(handle)


def checkpoint(failure: BaseException | None = None, doing: str = recovery.END_OF_TEST) -> RaceError | None:
    """Collective. Gather the PEs, recover from any failure among them, and give the races so far."""
    running = lifecycle.session("checkpoint")
    return recovery.checkpoint(running, failure, lambda: repair(running), doing)


def repair(running: Session) -> None:
    running.route.reset()
    # An alarm may have cut a collective short on one PE just as another completed it.
    teams = {handle: pool.layout_of(handle) for handle in (WORLD_HANDLE, SHARED_HANDLE, *running.teams.serials)}
    own = (
        max(running.teams.last_epoch, *map(pool.epoch_of, teams)),
        {(handle, hash(layout)) for handle, layout in teams.items() if layout is not None},
    )
    epochs, known = zip(*running.world.allgather(own), strict=True)
    running.heap.reconcile(running.world.allgather)
    for handle, layout in teams.items():
        if layout is not None and all((handle, hash(layout)) in known[pe] for pe in layout.pes):
            pool.restart_team(handle, max(epochs))
        else:
            running.teams.discard(handle)
    running.teams.last_epoch = max(epochs)
    for callback in on_reset:
        callback()
