"""Team arithmetic, with no MPI: who is in a team, and what each member is called there."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex

import cython
import numpy as np
from numpy.typing import NDArray

from pyshmem import team_tables
from pyshmem.bounds import MAX_PES, MAX_TEAMS, as_integer, job_size
from pyshmem.errors import UsageError

__all__ = ["MAX_PES", "MAX_TEAMS", "Layout", "TeamView"]


@cython.cfunc
def _compact(members: Sequence[int]) -> Sequence[int]:
    """A range where one describes the members, so that strided teams of any size cost the same."""
    if isinstance(members, range) and len(members) > 1:
        return members
    first = members[0]
    stride = members[1] - first if len(members) > 1 else 1
    strided = range(first, first + stride * len(members), stride)
    return strided if list(strided) == list(members) else tuple(members)


@cython.cclass
class Layout:
    """An immutable team: its members' world numbers, in team order. Start from ``Layout.world(n)``."""

    _members: Any
    _world_size: Any
    _size: cython.Py_ssize_t
    _pes: Any
    _numbers: Any
    __weakref__: object

    def __init__(self, members: Sequence[int], world_size: int) -> None:
        self._members = _compact(members)
        self._world_size, self._size = world_size, len(members)

    @classmethod
    def world(cls, n: SupportsIndex) -> Layout:
        """The team of all ``n`` PEs."""
        n = job_size(n, "Layout.world", "n")
        return cls(range(n), n)

    @property
    def pes(self) -> tuple[int, ...]:
        """The members' world numbers, in team order."""
        if self._pes is None:
            self._pes = tuple(self._members)
        return self._pes

    @property
    def members(self) -> Sequence[int]:
        """As ``pes``, but a strided team gives a range, which takes no memory."""
        return self._members

    @property
    def size(self) -> int:
        """The number of members."""
        return self._size

    @property
    def start(self) -> int:
        """The first member's world number, or -1 if no stride describes the team."""
        return self._members.start if isinstance(self._members, range) else -1

    @property
    def stride(self) -> int:
        """The step between members in world numbering, or 0 if no stride describes the team."""
        return self._members.step if isinstance(self._members, range) else 0

    @property
    def pe_mapping(self) -> NDArray[np.int32]:
        """Both tables: entry ``i`` is member ``i``'s world number, ``MAX_PES + w`` is PE ``w``'s team number."""
        table = np.full(2 * MAX_PES, -1, np.int32)
        table[: self._size] = self._members
        table[MAX_PES + table[: self._size]] = np.arange(self._size)
        table.flags.writeable = False
        return table

    def number_of(self, world_pe: Any) -> int:
        """The team number of a world PE, or -1 if it is not a member."""
        if isinstance(self._members, range):
            return self._members.index(world_pe) if world_pe in self._members else -1
        if self._numbers is None:
            self._numbers = {pe: number for number, pe in enumerate(self._members)}
        return self._numbers.get(world_pe, -1)

    def translate(self, pe: SupportsIndex, other: Any) -> int:
        """The number in ``other`` of this team's member ``pe``, or -1 if it is outside either team."""
        pe = as_integer(pe, "translate", "pe")
        if not isinstance(other, Layout):
            raise TypeError(f"translate: other must be a Layout, not {type(other).__name__}")
        return other.number_of(self._members[pe]) if 0 <= pe < len(self._members) else -1

    def split_strided(
        self, start: SupportsIndex = 0, stride: SupportsIndex = 1, size: SupportsIndex | None = None
    ) -> Layout:
        """The members ``start, start + stride, ...`` in this team's numbering; by default as many as fit."""
        start, stride = as_integer(start, "split_strided", "start"), as_integer(stride, "split_strided", "stride")
        if not 0 <= start < self._size:
            raise UsageError(f"split_strided: start={start} is out of range; {self._legal()}")
        fitting = len(self._members[start::stride]) if stride else 1
        size = fitting if size is None else as_integer(size, "split_strided", "size")
        if size < 1:
            raise UsageError(f"split_strided: size={size} is out of range; a team has at least 1 member")
        if size > fitting:
            last = start + stride * (size - 1)
            fault = f"ends at PE {last}, but {self._legal()}" if stride else f"repeats PE {start}"
            raise UsageError(
                f"split_strided: start={start}, stride={stride}, size={size} {fault}; use a size of at most {fitting}"
            )
        return Layout(self._members[start :: stride or 1][:size], self._world_size)

    def _legal(self) -> str:
        return f"the parent team has PEs 0 to {self._size - 1}"

    def _width(self, xrange: SupportsIndex) -> int:
        xrange = as_integer(xrange, "split_2d", "xrange")
        if xrange < 1:
            raise UsageError(f"split_2d: xrange={xrange} is out of range; a row has at least 1 PE")
        return min(xrange, self._size)

    def _world(self) -> Layout:
        return Layout.world(self._world_size)

    def _row(self, y: int, width: int) -> Layout:
        return Layout(self._members[y * width : (y + 1) * width], self._world_size)

    def _column(self, x: int, width: int) -> Layout:
        return Layout(self._members[x::width], self._world_size)

    def split_2d(self, xrange: SupportsIndex) -> tuple[list[Layout], list[Layout]]:
        """All rows and all columns of a grid ``xrange`` wide. The last row may be short."""
        width = self._width(xrange)
        rows = [self._row(y, width) for y in range(-(-self._size // width))]
        return rows, [self._column(x, width) for x in range(width)]

    def row_and_column(self, xrange: SupportsIndex, pe: int) -> tuple[Layout, Layout]:
        """The two teams of ``split_2d`` that member ``pe`` is in."""
        width = self._width(xrange)
        return self._row(pe // width, width), self._column(pe % width, width)

    def split(
        self, colors: Iterable[SupportsIndex | None], keys: Iterable[SupportsIndex] | None = None
    ) -> dict[int, Layout]:
        """One team for each colour, ordered by key and then by number in this team. ``None`` opts out."""
        colors = [
            color if color is None or type(color) is int else as_integer(color, "split", "color") for color in colors
        ]
        order = [0] * self._size
        if keys is not None:
            order = [key if type(key) is int else as_integer(key, "split", "key") for key in keys]
        if len(colors) != self._size or len(order) != self._size:
            raise UsageError(
                f"split: got {len(colors)} colors and {len(order)} keys; give one of each for all {self._size} members"
            )
        groups: dict[Any, list[int]] = {color: [] for color in set(colors) if color is not None}
        pes = self.pes
        for number in sorted(range(self._size), key=order.__getitem__) if any(order) else range(self._size):
            if colors[number] is not None:
                groups[colors[number]].append(pes[number])
        return {color: Layout(groups[color], self._world_size) for color in sorted(groups)}

    @cython.annotation_typing(False)
    def at(self, pe: SupportsIndex) -> TeamView:
        """This team as the PE with world number ``pe`` sees it; falsy if that PE is not a member."""
        pe = as_integer(pe, "Layout.at", "pe")
        if not 0 <= pe < self._world_size:
            raise UsageError(f"Layout.at: pe={pe} is out of range; the world has PEs 0 to {self._world_size - 1}")
        return TeamView(self if self.number_of(pe) >= 0 else None, pe)

    def __len__(self) -> int:
        return self._size

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Layout):
            return False
        alike: Layout = other
        return (self._members, self._world_size) == (alike._members, alike._world_size)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._members, self._world_size)

    def __hash__(self) -> int:
        return hash(self._members)

    def __repr__(self) -> str:
        if self._size > 8 and self.stride:
            return f"Layout(start={self.start}, stride={self.stride}, size={self._size})"
        return f"Layout({list(self._members)})"

    def _repr_html_(self, title: str = "Layout") -> str:
        """Jupyter shows this."""
        return team_tables.both_directions(title, self._members, self._world_size, self.number_of)


class TeamView:
    """A ``Layout`` as one PE sees it. It stands in for ``shmem.Team`` in code that only lays teams out."""

    def __init__(self, layout: Layout | None, world_pe: int) -> None:
        self._layout = layout
        self._world_pe = world_pe

    def _valid(self, call: str) -> Layout:
        if self._layout is None:
            raise UsageError(f"PE {self._world_pe}: {call}: the team is invalid on this PE; test it with `if team:`")
        return self._layout

    @property
    def pes(self) -> tuple[int, ...]:
        """The members' world numbers, in team order."""
        return self._valid("pes").pes

    def my_pe(self) -> int:
        """This PE's number in the team."""
        return self._valid("my_pe").number_of(self._world_pe)

    def n_pes(self) -> int:
        """The number of members."""
        return self._valid("n_pes").size

    def translate_pe(self, pe: SupportsIndex | None = None, team: TeamView | None = None) -> int:
        """The number in ``team`` (the world by default) of member ``pe`` (this PE by default), or -1."""
        if team is not None and not isinstance(team, TeamView):
            raise TypeError(f"translate_pe: team must come from Layout.at, not be a {type(team).__name__}")
        if self._layout is None:
            return -1
        other = self._layout._world() if team is None else team._layout
        return -1 if other is None else self._layout.translate(self.my_pe() if pe is None else pe, other)

    def split_strided(
        self,
        start: SupportsIndex = 0,
        stride: SupportsIndex = 1,
        size: SupportsIndex | None = None,
        config: object = None,
        **options: int,
    ) -> TeamView:
        """As ``Team.split_strided``. The configuration has no bearing on a layout."""
        if self._layout is None:
            return self
        return self._layout.split_strided(start, stride, size).at(self._world_pe)

    def split_2d(self, xrange: SupportsIndex, *configs: object, **options: object) -> tuple[TeamView, TeamView]:
        """This PE's row and column, as ``Team.split_2d``."""
        if self._layout is None:
            return self, self
        row, column = self._layout.row_and_column(xrange, self.my_pe())
        return row.at(self._world_pe), column.at(self._world_pe)

    def destroy(self) -> None:
        """Leave this view invalid, as ``Team.destroy`` does."""
        self._layout = None

    def __enter__(self) -> TeamView:
        return self

    def __exit__(self, *exception: object) -> None:
        self.destroy()

    def __bool__(self) -> bool:
        return self._layout is not None

    def __repr__(self) -> str:
        return f"{self._layout!r}.at({self._world_pe})" if self else "TEAM_INVALID"

    def _repr_html_(self) -> str | None:
        return None if self._layout is None else self._layout._repr_html_(f"Layout at PE {self._world_pe}")
