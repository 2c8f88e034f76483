"""The runtime's own messages between PEs: at start-up, for the event logs, and in recovery."""

from __future__ import annotations

from typing import Any, Protocol


class World(Protocol):
    """Carries objects that pickle. Under a launcher MPI is behind it, and in the simulator shared files are.

    No alarm interrupts the three collectives, so they are for moments when every PE is known to be here.
    """

    rank: int
    size: int

    def allgather(self, own: Any) -> list[Any]: ...

    def gather(self, own: Any) -> list[Any]:
        """Every PE's object on PE 0, and an empty list elsewhere."""

    def broadcast(self, own: Any) -> Any:
        """PE 0's object."""

    def send(self, pe: int, message: Any) -> None:
        """Returns at once. Messages from one PE to another keep their order."""

    def all_sent(self) -> bool:
        """Move this PE's sends on, and say whether they have all left. It never blocks."""

    def receive(self, pe: int) -> Any:
        """The next message from ``pe``, or None if none has come. It never blocks."""

    def abort(self, status: int) -> None:
        """Kill every PE."""

    def close(self) -> None: ...


def raise_on_all(world: World, own: BaseException | None) -> None:
    """Collective. If any PE has an error, all raise the lowest such PE's."""
    if first := next(filter(None, world.allgather(own)), None):
        raise first
