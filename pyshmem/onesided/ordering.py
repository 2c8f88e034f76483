"""Contexts, and the calls that order and complete what was issued on one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import cython
from cython import NULL, address, cast, declare, pointer
from cython.cimports.libc.stdint import int64_t
from cython.cimports.pyshmem.core import pool, state, transfer
from cython.cimports.pyshmem.core.operands import index, wrong_type
from cython.cimports.pyshmem.core.state import job, refusal
from cython.cimports.pyshmem.core.structs import Destination, Name, Size
from cython.cimports.pyshmem.core.team_structs import Group
from cython.cimports.pyshmem.core.translate import refuse_pe

from pyshmem.onesided.constants import Index


class Context:
    """A stream of operations on a team. Aliases share ``team``, so that destroying one invalidates them all."""

    if TYPE_CHECKING:
        number: int
        team: Any


def group_of_context(ctx: Any, call: Name) -> pointer[Group]:
    if not job.ready:
        state.prepare(call)
    if ctx is None:
        return pool.groups
    if not isinstance(ctx, Context):
        raise wrong_type(call, "ctx", "a Ctx", ctx)
    group: pointer[Group] = cast(Context, ctx).team.group()
    if group == NULL:
        raise refusal(call, "the context is CTX_INVALID, or it or its team has been destroyed; create a new one")
    return group


def context_number(ctx: Any, call: Name) -> int64_t:
    group_of_context(ctx, call)
    return 0 if ctx is None else cast(Context, ctx).number


def is_invalid(ctx: Any) -> cython.bint:
    """The standard lets a program order and complete ``CTX_INVALID``, which a destroyed context has become."""
    return ctx is not None and isinstance(ctx, Context) and cast(Context, ctx).team.slot < 0


def resolve_pe(to: pointer[Destination], pe: Any, ctx: Any, call: Name) -> cython.int:
    """Find the world number of ``pe``, which counts in the context's team."""
    group: pointer[Group] = group_of_context(ctx, call)
    number: Size = index(pe, call, "pe")
    if not 0 <= number < group.size:
        refuse_pe(number, group.size, call)
    to.ctx, to.pe = 0 if ctx is None else cast(Context, ctx).number, group.members[number]
    return 0


def fence(ctx: Context | None = None) -> None:
    """Deliver this PE's earlier puts, atomics and signals on ``ctx`` to each PE before its later ones to that PE.

    It does not wait for them, and does not order non-blocking gets. Not collective.
    """
    if not is_invalid(ctx):
        transfer.fence(context_number(ctx, "fence"), "fence")


def quiet(ctx: Context | None = None) -> None:
    """Wait until all that this PE issued on ``ctx`` is complete. Not collective."""
    if not is_invalid(ctx):
        transfer.quiet(context_number(ctx, "quiet"), "quiet")


def pe_quiet(pes: Iterable[Index], ctx: Context | None = None) -> None:
    """As ``quiet``, but only for operations on ``pes``. Not collective."""
    if is_invalid(ctx):
        return
    number = context_number(ctx, "pe_quiet")
    if not isinstance(pes, Iterable):
        raise wrong_type("pe_quiet", "pes", "a list of PE numbers", pes)
    to = declare(Destination)
    targets = []
    for pe in pes:
        resolve_pe(address(to), pe, ctx, "pe_quiet")
        targets.append(to.pe)
    if job.routed:
        state.announce("pe_quiet")
        state.route.quiet(number, targets)
    else:
        transfer.quiet(number, "pe_quiet")
