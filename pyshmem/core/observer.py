"""What the runtime tells the event log, beside the one-sided operations that reach it as a ``Route``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import NDArray

from pyshmem.core.world import World
from pyshmem.errors import RaceError
from pyshmem.teams import Layout

if TYPE_CHECKING:
    from pyshmem.core.regions import Region
    from pyshmem.core.translate import Block

COMPARISONS = ("", "==", "!=", ">", "<=", "<", ">=")
"""By the values of ``CMP``."""
COLLECTIVES = (
    *("barrier", "sync", "broadcast", "collect", "alltoall", "reduce", "inscan", "exscan", "reduce_scatter"),
    *("allocate", "free", "split", "destroy"),
)
"""In the order of the event log's ``CollectiveKind``."""
COSTS = ("latency", "bandwidth", "compute", "wait")
"""What a prediction's time is spent on."""


class Collective(NamedTuple):
    """One member's part in a collective that succeeded. ``(handle, layout.pes[0], epoch)`` is the same on each."""

    call: str
    """The name that the program used."""
    kind: str
    """One of ``COLLECTIVES``."""
    handle: int
    layout: Layout
    epoch: int
    root: int = -1
    """A team number."""
    reads: Region | None = None
    """This member's source."""
    writes: Region | None = None
    """This member's target."""


class WaitResult(NamedTuple):
    """A word of this PE's heap that a wait or a test looked at."""

    offset: int
    size: int
    signed: bool
    cmp: str
    """One of ``COMPARISONS``."""
    operand: int
    value: int
    """What the word held just after."""


class Observer:
    """Every method is called on the thread that made the SHMEM call, so ``sites.caller()`` is the user's line.

    This base class does nothing with what it is told.
    """

    def used(self, array: NDArray[Any], write: bool, count: int | None) -> None:
        """Compiled code of ours reads or writes an array for the program: its first ``count`` items, or all."""

    def begin(self, call: str) -> None:
        """A collective, wait, test or lock call starts. No matching event follows if it fails."""

    def collective(self, event: Collective) -> None:
        """A collective has ended. The quiet of a barrier, an allocation or a free has gone down the route already."""

    def wait_ended(self, call: str, words: Sequence[WaitResult]) -> None:
        """A wait or a test succeeded."""

    def test_failed(self, call: str, word: WaitResult) -> None:
        """A test was false. ``word`` is the first that it found wanting."""

    def lock_busy(self, call: str, lock: int) -> None:
        """A test of the lock at heap offset ``lock`` did not get it."""

    def acquired(self, call: str, lock: int, ticket: int) -> None:
        """This PE holds the lock at heap offset ``lock``. Tickets count its holders from 0."""

    def releasing(self, call: str, lock: int, ticket: int) -> None:
        """This PE has made its quiet and is about to let go of the lock."""

    def allocated(self, block: Block, array: NDArray[Any]) -> None:
        """Called once the initial values are stored, before the allocation's collective ends."""

    def freed(self, block: Block) -> None:
        """Called after the free's collective."""

    def team_created(self, call: str, parent: int, handle: int, layout: Layout) -> None:
        """This PE is a member of a new team, split from the team with handle ``parent``."""

    def context_created(self, number: int, handle: int) -> None:
        """This PE has a new context, on the team with that handle."""

    def settle(self, world: World, failure: BaseException | None, stuck: dict[int, str]) -> RaceError | None:
        """Bring the logs together, and give every PE the races not yet reported.

        Every PE calls this together: when the runtime stops, and
        between tests. ``failure`` is what is ending the job or the test; ``stuck`` says where each PE waited, if
        that was a deadlock.
        """
        return None

    def abandon(self, failure: BaseException | None) -> None:
        """The job is about to be killed, and some PE will never call ``settle``. May run on another thread."""
