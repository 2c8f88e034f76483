"""Teams and their contexts, as objects. Each refers to the other, so they share a module."""

from __future__ import annotations

import contextlib
import enum
import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import cython
from cython import NULL, cast, pointer
from cython.cimports.pyshmem.bounds import SHARED_HANDLE, WORLD_HANDLE
from cython.cimports.pyshmem.core import exchange, operands, pool, portability, state, transfer
from cython.cimports.pyshmem.core.exchange import CollectiveScope
from cython.cimports.pyshmem.core.pool import TeamRef
from cython.cimports.pyshmem.core.state import job, refusal
from cython.cimports.pyshmem.core.structs import Name, Size
from cython.cimports.pyshmem.core.team_structs import Group
from cython.cimports.pyshmem.onesided.ordering import Context, context_number, is_invalid
from cython.cimports.pyshmem.onesided.queries import peer_view
from cython.cimports.pyshmem.runtime.team_slots import TeamPool
from numpy.typing import NDArray

from pyshmem.core import wording
from pyshmem.core.pool import layout_of
from pyshmem.errors import UsageError
from pyshmem.onesided.constants import Array, Index
from pyshmem.runtime import lifecycle


class CTX(enum.IntFlag):
    """Promises about a context's use. They allow optimisations that shared memory does not need."""

    PRIVATE = 1
    SERIALIZED = 2
    NOSTORE = 4


CTX_PRIVATE, CTX_SERIALIZED, CTX_NOSTORE = CTX


class CTX_SESSION(enum.IntFlag):
    """Hints on the calls in a session. Shared memory gains nothing by batching them."""

    BATCH = 1


CTX_SESSION_BATCH = CTX_SESSION.BATCH

context_numbers = itertools.count(1)


@cython.cfunc
def team_at(handle: cython.int) -> Any:
    team: Team = Team.__new__(Team)
    team.point_at(handle)
    return team


@cython.cfunc
def live_group(team: TeamRef, call: Name) -> pointer[Group]:
    """NULL for TEAM_INVALID; a destroyed team is an error."""
    if not job.started:
        state.prepare(call)
    return NULL if team.slot < 0 else pool.group_of(team, call)


@cython.cfunc
def configured(call: str, name: str, config: Any, keywords: dict | None) -> Size:
    """The count ``name``, from a dict or a keyword and in any case; by default 0. No call has a second option."""
    if config is None and not keywords:
        return 0
    if not isinstance(config, Mapping | None):
        raise operands.wrong_type(call, "config", "a dict", config)
    value = 0
    for key, given in {**(config or {}), **(keywords or {})}.items():
        if str(key).lower() != name:
            raise refusal(call, f"there is no option {key!r}; the one option is {name}")
        value = given
    count: Size = operands.at_least(value, 0, call, name)
    if count and name == "num_contexts":
        portability.check_feature(call, "contexts")
    return count


@cython.cclass
class Team(TeamRef):
    """An ordered set of PEs. ``Team(other)`` is an alias of ``other``; a ``with`` block destroys it at the end."""

    if TYPE_CHECKING:
        slot: int
        generation: int

    def __init__(self, team: Team | None = None) -> None:
        self.slot = -1 if team is None else team.slot
        self.generation = 0 if team is None else team.generation

    @property
    def handle(self) -> int:
        """The team's index in the pool, which is the same on every member and is what the device API takes; or -1."""
        if self.slot == SHARED_HANDLE:
            portability.check_feature("Team.handle", "TEAM_SHARED")
        return self.slot if self else -1

    @property
    def pes(self) -> tuple[int, ...]:
        """The members' world numbers, in team order."""
        return layout_of(pool.group_of(self, "Team.pes").handle).pes

    def my_pe(self) -> int:
        """This PE's number in the team. Not collective."""
        return pool.group_of(self, "Team.my_pe").me

    def n_pes(self) -> int:
        """The number of members. Not collective."""
        return pool.group_of(self, "Team.n_pes").size

    def translate_pe(self, pe: Index | None = None, team: Team | None = None) -> int:
        """The number in ``team`` (by default the world) of member ``pe`` (by default this PE).

        It is -1 for a PE outside either team. Not collective.
        """
        source: pointer[Group] = live_group(self, "translate_pe")
        target: pointer[Group] = pool.groups if team is None else live_group(team, "translate_pe")
        number: Size = -1 if pe is None else operands.index(pe, "translate_pe", "pe")
        if source == NULL or target == NULL:
            return -1
        number = source.me if pe is None else number
        return pool.number_in(target, source.members[number]) if 0 <= number < source.size else -1

    def get_config(self) -> dict[str, int]:
        """The options that the team was made with. Not collective."""
        handle = pool.group_of(self, "get_config").handle
        return {"num_contexts": lifecycle.session("get_config").teams.n_contexts.get(handle, 0)}

    def split_strided(
        self,
        start: Index = 0,
        stride: Index = 1,
        size: Index | None = None,
        config: Mapping[str, int] | None = None,
        **options: int,
    ) -> Team:
        """The team of members ``start, start + stride, ...`` of this one, by default as many as fit.

        Members left out get ``TEAM_INVALID``. Collective over this team.
        """
        if live_group(self, "split_strided") == NULL:
            return Team()
        teams: TeamPool = lifecycle.session("split_strided").teams
        n_contexts = 0
        with CollectiveScope(self.slot, "split_strided") as scope:
            n_contexts = configured("split_strided", "num_contexts", config, options)
            layout = layout_of(self.slot).split_strided(start, stride, size)
            if portability.enforced and int(stride) < 1:
                portability.check_feature("split_strided", "stride below 1")
            facts = f"start={int(start)}, stride={int(stride)}, size={layout.size}"
            handles = teams.split(scope, facts, [layout], None, 0)
        if handles and n_contexts:
            teams.n_contexts[handles[0]] = n_contexts
        return team_at(handles[0] if handles else -1)

    def split_2d(
        self,
        xrange: Index,
        xaxis_config: Mapping[str, int] | None = None,
        yaxis_config: Mapping[str, int] | None = None,
    ) -> tuple[Team, Team]:
        """This PE's row and column in a grid that is ``xrange`` wide; the last row may be short.

        The two configurations are the row's and the column's. Collective over this team.
        """
        if live_group(self, "split_2d") == NULL:
            return Team(), Team()
        teams: TeamPool = lifecycle.session("split_2d").teams
        row_contexts = column_contexts = 0
        with CollectiveScope(self.slot, "split_2d") as scope:
            row_contexts = configured("split_2d", "num_contexts", xaxis_config, None)
            column_contexts = configured("split_2d", "num_contexts", yaxis_config, None)
            parent = layout_of(self.slot)
            layouts = list(parent.row_and_column(xrange, pool.groups[self.slot].me))
            row, column = teams.split(scope, f"xrange={min(int(xrange), parent.size)}", layouts, None, 0)
        if row_contexts or column_contexts:
            teams.n_contexts.update({row: row_contexts, column: column_contexts})
        return team_at(row), team_at(column)

    def split(self, color: Index | None, key: Index = 0) -> Team:
        """The team of the members that give the same ``color``, ordered by ``key``; None gives ``TEAM_INVALID``.

        Collective over this team.
        """
        if live_group(self, "split") == NULL:
            return Team()
        teams: TeamPool = lifecycle.session("split").teams
        with CollectiveScope(self.slot, "split") as scope:
            own_color = None if color is None else cast(object, operands.index(color, "split", "color"))
            handles = teams.split(scope, "", None, own_color, operands.index(key, "split", "key"))
        return team_at(handles[0] if handles else -1)

    def create_ctx(self, options: int = 0) -> Ctx:
        """A new context, on which ``pe`` is a number in this team. Not collective."""
        return Ctx.create(options, self)

    def sync(self) -> None:
        """Wait for every member, without completing puts. Collective over the team."""
        exchange.synchronize(pool.group_of(self, "sync"), False, "sync")

    def barrier(self) -> None:
        """``quiet``, then wait for every member. Collective over the team."""
        exchange.synchronize(pool.group_of(self, "barrier"), True, "barrier")

    def ptr(self, target: Array, pe: Index) -> NDArray[Any] | None:
        """As ``shmem.ptr``, with ``pe`` a number in this team; None on ``TEAM_INVALID``. Not collective."""
        group: pointer[Group] = live_group(self, "ptr")
        return None if group == NULL else peer_view(target, pe, pool.group_of(self, "ptr"), "ptr")

    def destroy(self) -> None:
        """Free the team and its contexts, unless it is predefined. Collective over the team."""
        if self.generation and self.group() != NULL:
            teams: TeamPool = lifecycle.session("destroy").teams
            with CollectiveScope(self.slot, "destroy") as scope:
                teams.destroy(scope)
            teams.discard(self.slot)
        elif not self.generation and self is not TEAM_WORLD and self is not TEAM_SHARED:
            self.slot = -1

    def __enter__(self) -> Team:
        return self

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        if kind is None:
            self.destroy()
        elif self.generation and self.group() != NULL:
            # The other members may be anywhere, and waiting for them would bury the exception under a deadlock.
            lifecycle.session("destroy").teams.abandon(self.slot)

    def __bool__(self) -> bool:
        return self.slot >= 0 and (self.generation == 0 or self.group() != NULL)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Team):
            return NotImplemented
        alias: Team = other
        return (self.slot == alias.slot and self.generation == alias.generation) or not (self or alias)

    def __hash__(self) -> int:
        return self.slot

    def __copy__(self) -> Team:
        return Team(self)

    def __reduce__(self) -> Any:
        if self.generation or self.slot < 0:
            raise UsageError("a team belongs to one job and cannot be pickled; split it inside the function")
        original = TEAM_WORLD if self.slot == WORLD_HANDLE else TEAM_SHARED
        return repr(self) if self is original else (Team, (original,))

    def __repr__(self) -> str:
        if not self:
            return "TEAM_INVALID"
        if self.generation == 0:
            return "TEAM_WORLD" if self.slot == WORLD_HANDLE else "TEAM_SHARED"
        return f"<{wording.team(self.slot, layout_of(self.slot))}>"

    def _repr_html_(self) -> str | None:
        """Jupyter shows this."""
        return layout_of(self.slot)._repr_html_(repr(self).strip("<>")) if self else None


@cython.cfunc
def predefined(handle: cython.int) -> Any:
    team: Team = Team()
    team.slot = handle
    return team


TEAM_WORLD: Team = predefined(WORLD_HANDLE)
TEAM_SHARED: Team = predefined(SHARED_HANDLE)
TEAM_INVALID: Team = Team()


@cython.cclass
class Ctx(Context):
    """A stream of operations that is ordered and completed apart from the others. ``Ctx(other)`` is an alias."""

    if TYPE_CHECKING:
        number: int
        team: Any

    def __init__(self, ctx: Ctx | None = None) -> None:
        self.number, self.team = (-1, Team()) if ctx is None else (ctx.number, ctx.team)

    @staticmethod
    def create(options: int = 0, team: Team | None = None) -> Ctx:
        """A new context on ``team``, by default the world. Not collective."""
        group: pointer[Group] = pool.group_of(team, "create_ctx")
        portability.check_feature("create_ctx", "contexts")
        if not 0 <= operands.index(options, "create_ctx", "options") <= CTX_PRIVATE | CTX_SERIALIZED | CTX_NOSTORE:
            raise refusal("create_ctx", f"options={options} is unknown; combine members of CTX")
        made: Ctx = Ctx()
        made.number = next(context_numbers)
        made.team.point_at(group.handle)
        lifecycle.session("create_ctx").teams.contexts.setdefault(group.handle, set()).add(made.number)
        if job.observed:
            state.observer.context_created(made.number, group.handle)
        return made

    def get_team(self) -> Team:
        """The context's team. Not collective."""
        context_number(self, "get_team")
        return predefined(self.team.slot) if self.team.slot <= SHARED_HANDLE else team_at(self.team.slot)

    def fence(self) -> None:
        """``shmem.fence`` on this context. Not collective."""
        if not is_invalid(self):
            transfer.fence(context_number(self, "fence"), "fence")

    def quiet(self) -> None:
        """``shmem.quiet`` on this context. Not collective."""
        if not is_invalid(self):
            transfer.quiet(context_number(self, "quiet"), "quiet")

    def session(
        self, options: int = 0, config: Mapping[str, int] | None = None, **keywords: int
    ) -> contextlib.AbstractContextManager[Ctx]:
        """A ``with`` block that marks a batch of calls. As in the standard it is a hint, and completes nothing.

        ``options`` combines members of ``CTX_SESSION``, and ``total_ops`` may be configured. Not collective.
        """
        if not is_invalid(self):
            context_number(self, "session")
        if not 0 <= operands.index(options, "session", "options") <= CTX_SESSION_BATCH:
            raise refusal("session", f"options={options} is unknown; combine members of CTX_SESSION")
        configured("session", "total_ops", config, keywords)
        return contextlib.nullcontext(self)

    def destroy(self) -> None:
        """Quiet the context and free it, unless it is ``CTX_DEFAULT``. Not collective."""
        if self.number > 0 and self:
            transfer.quiet(self.number, "destroy")
            lifecycle.session("destroy").teams.contexts[self.team.slot].discard(self.number)
            self.team.point_at(-1)
        elif self is not CTX_DEFAULT:
            self.team = Team()

    def __enter__(self) -> Ctx:
        return self

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        self.destroy()

    def __bool__(self) -> bool:
        return bool(self.team)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Ctx):
            return NotImplemented
        return self.number == cast(Ctx, other).number or not (self or other)

    def __hash__(self) -> int:
        return self.number

    def __repr__(self) -> str:
        return "CTX_INVALID" if not self else f"<context {self.number}>" if self.number else "CTX_DEFAULT"


@cython.cfunc
def default_context() -> Any:
    ctx: Ctx = Ctx()
    ctx.number, ctx.team = 0, predefined(WORLD_HANDLE)
    return ctx


CTX_DEFAULT: Ctx = default_context()
CTX_INVALID: Ctx = Ctx()
