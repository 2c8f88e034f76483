"""Teams by handle. An unused handle, a PE out of range and a non-member all give -1, as on the device."""

from __future__ import annotations

from typing import Any

import cython
from cython import NULL, pointer
from cython.cimports.pyshmem.bounds import WORLD_HANDLE
from cython.cimports.pyshmem.core import exchange, operands, pool, state
from cython.cimports.pyshmem.core.state import job, refusal
from cython.cimports.pyshmem.core.structs import Name, Size
from cython.cimports.pyshmem.core.team_structs import Group

from pyshmem.core.pool import record_of
from pyshmem.device.team_record import TeamRecord
from pyshmem.onesided.constants import Index

TEAM_WORLD = WORLD_HANDLE
TEAM_INVALID = -1


@cython.cfunc
def number(value: Any, call: Name, argument: Name) -> Size:
    if not job.started:
        state.prepare(call)
    if isinstance(value, int) and value.bit_length() > 62:
        return -1
    if isinstance(value, pool.TeamRef):
        raise operands.wrong_type(call, argument, "an integer, such as team.handle", value)
    return operands.index(value, call, argument)


def group_with(team: Any, call: Name) -> pointer[Group]:
    group: pointer[Group] = pool.group_at(number(team, call, "team"))
    if group == NULL:
        raise refusal(call, f"team={team} is not the handle of a live team that this PE is in; pass team.handle")
    return group


def team_my_pe(team: Index) -> int:
    """This PE's number in the team, or -1."""
    return pool.team_my_pe(number(team, "team_my_pe", "team"))


def team_n_pes(team: Index) -> int:
    """The number of members, or -1."""
    return pool.team_n_pes(number(team, "team_n_pes", "team"))


def team_pe_mapping(team: Index, pe: Index) -> int:
    """The world number of member ``pe``, or -1."""
    return pool.world_number(number(team, "team_pe_mapping", "team"), number(pe, "team_pe_mapping", "pe"))


def team_translate_pe(src_team: Index, src_pe: Index, dest_team: Index) -> int:
    """The number in ``dest_team`` of member ``src_pe`` of ``src_team``, or -1."""
    call: Name = "team_translate_pe"
    source: Size = number(src_team, call, "src_team")
    return pool.translate_pe(source, number(src_pe, call, "src_pe"), number(dest_team, call, "dest_team"))


def team_pool(team: Index) -> TeamRecord | None:
    """A read-only view of the very record that the calls above read, or None. Only from Python."""
    words = record_of(number(team, "team_pool", "team"))
    return None if words is None else TeamRecord(words)


def barrier(team: Index = TEAM_WORLD) -> None:
    """``quiet``, then wait for every member. Collective over the team."""
    exchange.synchronize(group_with(team, "barrier"), True, "barrier")


def sync(team: Index = TEAM_WORLD) -> None:
    """Wait for every member, without completing puts. Collective over the team."""
    exchange.synchronize(group_with(team, "sync"), False, "sync")
