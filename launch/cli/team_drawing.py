"""Print the teams of a chain of splits, with their two tables."""

from __future__ import annotations

import itertools
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.segment import Segment, Segments

from pyshmem.core import wording
from pyshmem.launch.cli.split_chain import Step, Team, geometry

MOST_TEAMS_DRAWN = 24
MOST_REFUSALS_DRAWN = 4
LEAST_ROOM = 24


def _sample(teams: list[Team]) -> list[Team | int]:
    """The first two and the last team of each kind and size, with the number left out in between."""
    alike = defaultdict(list)
    for index, team in enumerate(teams):
        alike[team.kind, len(team.pes)].append(index)
    chosen = sorted({index for indices in alike.values() for index in (*indices[:2], indices[-1])})
    chosen[MOST_TEAMS_DRAWN - 1 : -1] = []
    rows: list[Team | int] = []
    for previous, index in zip([-1, *chosen], chosen, strict=False):
        if left_out := index - previous - 1:
            rows.append(left_out if left_out > 1 else teams[index - 1])
        rows.append(teams[index])
    return rows


def _pairs(keys: range, values: range, width: int | None) -> str:
    """A table's entries as ``key:value``, without as much of the middle as it takes to fit."""

    def entries(part: slice) -> Iterator[str]:
        return map("{}:{}".format, keys[part], values[part])

    if width is None or len(keys) <= width:
        whole = " ".join(entries(slice(None)))
        if width is None or len(whole) <= width or len(keys) <= 2:
            return whole
    head, tail = f"{keys[0]}:{values[0]}", f" ... {keys[-1]}:{values[-1]}"
    for entry in entries(slice(1, -1)):
        if len(head) + 1 + len(entry) + len(tail) > width:
            break
        head += f" {entry}"
    return head + tail


def _forward(team: Team) -> tuple[range, range]:
    return range(len(team.pes)), team.pes


def _reverse(team: Team) -> tuple[range, range]:
    numbers, pes = _forward(team)
    return (pes, numbers) if pes.step > 0 else (pes[::-1], numbers[::-1])


def _write(console: Console, text: str, style: str = "", dim: str | None = None) -> None:
    """Print lines as they are, with the matches of ``dim`` dimmed. rich's own layout takes seconds at 16384 PEs."""
    styles = itertools.cycle([console.get_style(style or "none"), console.get_style("dim")])
    pieces = re.split(f"({dim})", text) if dim and console.color_system else [text]
    console.print(Segments([*map(Segment, pieces, styles), Segment.line()]), crop=False)


class Drawing:
    """Prints steps. A table is a grid under a row of indices where that fits, and ``from:to`` pairs otherwise."""

    def __init__(self, console: Console, n_pes: int, pe: int | None, everything: bool) -> None:
        self.console = console
        self.n_pes = n_pes
        self.pe = pe
        self.everything = everything
        self.left_out = False
        self.width = console.width

    def step(self, step: Step, total: int) -> None:
        teams = step.teams
        seen = f", {len(teams)} with PE {self.pe}" if self.pe is not None else ""
        _write(self.console, f"{step.title}: {wording.counted(total, 'team')}{seen}", "bold underline")
        if teams:
            rows = teams if self.everything or len(teams) <= MOST_TEAMS_DRAWN else _sample(teams)
            self._table(rows, reverse=False)
            self._table(rows, reverse=True)
        self._refusals(step)

    def _facts(self, team: Team, reverse: bool) -> dict[str, int]:
        if not reverse:
            return geometry(team.pes)
        return {} if self.pe is None else {f"PE {self.pe} is": team.pes.index(self.pe)}

    def _labels(self, teams: list[Team], reverse: bool) -> list[str]:
        """What stands left of the entries, all of one width: the heading, then a line for each team."""
        heading = ["reverse" if reverse else "forward", *self._facts(teams[0], reverse)]
        lines = [heading, *([team.name, *map(str, self._facts(team, reverse).values())] for team in teams)]
        name_width, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
        template = f"{{:<{name_width}}}  " + "".join(f"{{:>{width}}}  " for width in widths)
        return [template.format(*line) for line in lines]

    def _grid_row(self, cells: Sequence[object]) -> str:
        return " ".join(str(cell).rjust(len(str(self.n_pes - 1))) for cell in cells).rstrip()

    def _table(self, rows: Sequence[Team | int], reverse: bool) -> None:
        teams = [row for row in rows if isinstance(row, Team)]
        heading, *team_labels = self._labels(teams, reverse)
        margin = " " * len(heading)
        room = max(self.width - len(margin), LEAST_ROOM)
        source, target = ("world", "team") if reverse else ("team", "world")
        indices = range(self.n_pes if reverse else max(len(team.pes) for team in teams))
        as_grid = len(indices) <= room and len(self._grid_row(indices)) <= room

        def entries(team: Team) -> str:
            keys, values = _reverse(team) if reverse else _forward(team)
            if as_grid:
                absent = "." if reverse else ""
                return self._grid_row([values[keys.index(key)] if key in keys else absent for key in indices])
            if not self.everything:
                return _pairs(keys, values, room)
            pairs = _pairs(keys, values, None)
            return pairs if len(pairs) <= room else f"\n{margin}".join(textwrap.wrap(pairs, room))

        if as_grid:
            heading = f"{margin}{target} PE of each {source} PE\n{heading}{self._grid_row(indices)}"
        else:
            heading += f"{source} PE:{target} PE"
        labels = iter(team_labels)
        body = "".join(
            f"{next(labels)}{entries(row)}\n" if isinstance(row, Team) else f"... {row} more\n" for row in rows
        )
        self.left_out |= "..." in body
        _write(self.console, heading, "bold")
        _write(self.console, body, dim=r"\.{3}(?: \d+ more)?|(?<= )\.|\d+:")

    def _refusals(self, step: Step) -> None:
        names = defaultdict(list)
        for team, reason in step.refused:
            names[reason].append(team.name)
        for reason, parents in names.items():
            shown = parents if self.everything else parents[:MOST_REFUSALS_DRAWN]
            more = f" and {len(parents) - len(shown)} more" if len(parents) > len(shown) else ""
            message = f"Refused by {', '.join(shown)}{more}: {reason}"
            _write(self.console, textwrap.fill(message, max(self.width, LEAST_ROOM)) + "\n", "red")

    def legend(self) -> None:
        _write(self.console, "In reverse tables, a world PE with a dot or no entry is not a member: -1.", "dim")
        if self.left_out:
            _write(self.console, "To see what '...' leaves out, use --all or --json, or pick a --pe.", "dim")
