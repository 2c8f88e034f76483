"""Rebuild a run's teams from its events: who split what, and which were destroyed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from string import ascii_lowercase

from pyshmem.bounds import SHARED_HANDLE, WORLD_HANDLE
from pyshmem.core import wording
from pyshmem.trace.reader import Record, Recording

DESTROY = "destroy"


@dataclass(eq=False)
class Team:
    """Teams that one line makes again and again, with the same handle and members, count as one."""

    name: str
    members: tuple[int, ...]
    origin: str = ""
    at: str = ""
    destroyed: bool = False
    children: dict[tuple[int, tuple[int, ...], str], Team] = field(default_factory=dict)

    @cached_property
    def text(self) -> str:
        return f"{self.name} ({wording.pes(self.members)})"


class TeamTree:
    def __init__(self, trace: Recording) -> None:
        self.world = Team("TEAM_WORLD", tuple(range(trace.n_pes)))
        self._handles = [{WORLD_HANDLE: self.world} for _ in range(trace.n_pes)]
        self._awaiting_column: set[int] = set()
        for members in trace.shared_teams:
            shared = self.world.children[SHARED_HANDLE, members, ""] = Team(
                "TEAM_SHARED", members, "the PEs of one node"
            )
            for pe in members:
                self._handles[pe][SHARED_HANDLE] = shared
        self.of_event = [self._apply(record) for record in trace.events]
        """The team that each event joins or is called on, if any."""
        self._tell_apart()

    def walk(self) -> Iterator[tuple[Team, int]]:
        """Each team and its depth, parents first. It keeps its own stack, since a chain of splits may be very long."""
        stack = [(self.world, 0)]
        while stack:
            team, depth = stack.pop()
            yield team, depth
            stack += [(team.children[key], depth + 1) for key in sorted(team.children, reverse=True)]

    def _apply(self, record: Record) -> Team | None:
        if record.category == "team":
            return self._join(record)
        if record.category != "collective":
            return None
        team = self._handles[record.pe].get(record.args["team"])
        if team and record.name == DESTROY:
            team.destroyed = True
        return team

    def _join(self, record: Record) -> Team:
        handles, handle, members = self._handles[record.pe], record.args["team"], tuple(record.args["members"])
        parent = handles.get(record.args["parent"], self.world)
        new = Team(f"team {handle}", members, record.name, record.at)
        if record.name.endswith("split_2d"):
            # Each PE joins its row, and then its column.
            self._awaiting_column ^= {record.pe}
            new.origin = f"{'row' if record.pe in self._awaiting_column else 'column'} of split_2d"
        if handle in handles:
            # The handle was free, so its last team is gone: finalize and the end of a test leave no event.
            handles[handle].destroyed = True
        team = handles[handle] = parent.children.setdefault((handle, members, record.at), new)
        team.destroyed = False
        return team

    def _tell_apart(self) -> None:
        """The rows of a grid share one handle, so they become team 2a, team 2b and so on."""
        namesakes = defaultdict(list)
        for team, _ in self.walk():
            if team.name.startswith("team "):
                namesakes[team.name].append(team)
        for teams in namesakes.values():
            for number, team in enumerate(teams if len(teams) > 1 else ()):
                team.name += _letters(number)


def _letters(number: int) -> str:
    """a to z, then aa, ab and so on."""
    carry, letter = divmod(number, len(ascii_lowercase))
    return (_letters(carry - 1) if carry else "") + ascii_lowercase[letter]
