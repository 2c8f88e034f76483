"""Turn the Python arguments of a collective into operands and numbers, as a kernel's are from the start."""

from __future__ import annotations

from typing import Any

import cython
from cython import NULL, address, declare, pointer
from cython.cimports.pyshmem.collectives import checks, dispatch
from cython.cimports.pyshmem.core import operands, pool, validation
from cython.cimports.pyshmem.core.collective_structs import BROADCAST, COLLECT, REDUCE, Pattern
from cython.cimports.pyshmem.core.structs import Name, Operand, Size
from cython.cimports.pyshmem.core.team_structs import Group

from pyshmem.collectives.ops import CODES


def run(pattern: Pattern, target: Any, source: Any, size: Any, team: Any, first: Any, second: Any, name: Name) -> Any:
    """``first`` is the root or the operator; or, with ``second``, the two strides. A collect gives its counts."""
    return parse_and_run(pattern, -1, target, source, size, team, first, second, name)


def run_op(pattern: Pattern, op: cython.int, target: Any, source: Any, size: Any, team: Any, name: Name) -> Any:
    """A reduction whose name says its operator, so that there is none to look up."""
    return parse_and_run(pattern, op, target, source, size, team, None, None, name)


@cython.cfunc
@cython.inline
def parse_and_run(
    pattern: Pattern,
    op: cython.int,
    target: Any,
    source: Any,
    size: Any,
    team: Any,
    first: Any,
    second: Any,
    name: Name,
) -> Any:
    group: pointer[Group] = pool.group_of(team, name)
    written = declare(Operand)
    read = declare(Operand)
    count: Size = 0
    given: pointer[Size] = NULL
    root_or_op: Size = 0
    try:
        # The arrays keep the operands' memory alive.
        target = operands.read(target, address(written), name, "target")
        source = operands.read(source, address(read), name, "source")
        if size is not None:
            count, given = operands.at_least(size, 0, name, "size"), address(count)
        if pattern == BROADCAST:
            root_or_op = operands.index(first, name, "root")
        elif pattern >= REDUCE:
            root_or_op = op if op >= 0 else operands.choice(CODES, first, name, "op")
        elif first is not None or second is not None:
            target_stride: Size = operands.at_least(first, 1, name, "tst")
            source_stride: Size = operands.at_least(second, 1, name, "sst")
            if size is None:
                available: Size = validation.blocks_in(address(read.span), source_stride, 1)
                count, given = checks.even_share(group, available, name), address(count)
            total: Size = min(count, checks.MOST_ITEMS) * group.size
            validation.restride(address(read.span), source_stride, 1, total, name, "source")
            validation.restride(address(written.span), target_stride, 1, total, name, "target")
    except Exception as error:
        dispatch.refuse(group, name, error)
        raise
    if pattern == COLLECT:
        return dispatch.run_collect(group, address(written), address(read), given)
    dispatch.run(pattern, group, address(written), address(read), given, root_or_op, name)
