"""Check one member's call, and boil it down to the signature that all members must share. Only errors take the GIL."""

from __future__ import annotations

import cython
import numpy as np
from cython import NULL, pointer
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pyshmem.collectives import ops
from cython.cimports.pyshmem.core import exchange, portability, spans, validation
from cython.cimports.pyshmem.core.collective_structs import (
    ALLTOALL,
    BROADCAST,
    COLLECT,
    FCOLLECT,
    REDUCE,
    REDUCE_SCATTER,
    Call,
)
from cython.cimports.pyshmem.core.exchange import mix
from cython.cimports.pyshmem.core.regions import region
from cython.cimports.pyshmem.core.state import job, refusal
from cython.cimports.pyshmem.core.structs import Name, Operand, Size, Span
from cython.cimports.pyshmem.core.team_structs import Group

from pyshmem.collectives.ops import DTYPE_KINDS, KIND_NAMES, OP
from pyshmem.core import sites
from pyshmem.core.regions import Region

# More than any array has, and few enough that a product with the number of members cannot overflow.
MOST_ITEMS = 1 << 48


def check(call: pointer[Call], target: pointer[Operand], source: pointer[Operand], size: pointer[Size]) -> cython.int:
    validation.symmetric(target, True, call.name, "target")
    validation.symmetric(source, False, call.name, "source")
    validation.same_dtype(target, source, call.name, "target and source")
    if portability.enforced:
        portability.check_pair(target, source, call.name)
    if call.pattern == BROADCAST and not 0 <= call.root_or_op < call.group.size:
        return refuse_root(call)
    if call.pattern >= REDUCE and not ops.choose(call):
        return refuse_op(call)
    members: Size = call.group.size
    sent: Size = members if call.pattern == ALLTOALL or call.pattern == REDUCE_SCATTER else 1
    if size != NULL:
        call.count = validation.at_least(size[0], 0, call.name, "size")
        validation.shorten(call.source, min(call.count, MOST_ITEMS) * sent, call.name, "source")
    else:
        call.count = call.source.count if sent == 1 else even_share(call.group, call.source.count, call.name)
        if source.rank > 1 and target.rank > 1 and not blocks_keep_rows(call, target, source):
            validation.same_rows(target, source, call.name)
    if call.pattern != COLLECT:
        received: Size = members if call.pattern == ALLTOALL or call.pattern == FCOLLECT else 1
        validation.shorten(call.target, call.count * received, call.name, "target")
    check_overlap(call)
    call.signature = mix(mix(call.root_or_op << 4 | call.pattern, 1 << 30), call.element.fingerprint)
    if call.pattern == COLLECT:
        # Members slice the source as they like, so only its allocation is compared.
        allocation: Size = source.block.low - job.heap if source.block.low else 0
        call.signature = with_layout(mix(call.signature, allocation), call.target)
    elif call.count:
        call.signature = with_layout(with_layout(mix(call.signature, call.count), call.target), call.source)
    return 0


def even_share(group: pointer[Group], count: Size, name: Name) -> Size:
    if count % group.size:
        with cython.gil:
            fault = f"source has {count} elements, which {group.size} members cannot share evenly"
            raise refusal(name, f"{fault}; pad it, or give `size`, the number for each member")
    return count // group.size


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def blocks_keep_rows(call: pointer[Call], target: pointer[Operand], source: pointer[Operand]) -> cython.bint:
    """Whether a call that joins or splits the members' blocks leaves rows whole, though a put would refuse the shapes.

    Blocks of shape (2, 3) may be joined with an axis more, as (n, 2, 3), or with a row for each, as (n, 6).
    """
    splits: cython.bint = call.pattern == ALLTOALL or call.pattern == REDUCE_SCATTER
    if not (splits or call.pattern == COLLECT or call.pattern == FCOLLECT):
        return False
    same_rows: cython.bint = True
    for axis in range(1, min(target.rank, source.rank)):
        same_rows = same_rows and target.lengths[target.rank - axis] == source.lengths[source.rank - axis]
    row: Size = row_length(target)
    if same_rows or call.count == 0 or row == call.count:
        return True
    return splits and row_length(source) == call.count and row != 0 and call.count % row == 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def row_length(operand: pointer[Operand]) -> Size:
    length: Size = 1
    for axis in range(1, operand.rank):
        length *= operand.lengths[axis]
    return length


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def check_overlap(call: pointer[Call]) -> cython.int:
    target, source = call.target, call.source
    call.in_place = False
    if call.count == 0 or not spans.extents_meet(target, 0, source):
        return 0
    may_be_same: cython.bint = call.pattern == BROADCAST or call.pattern >= REDUCE
    alike: cython.bint = target.count == 1 or with_layout(0, target) == with_layout(0, source)
    call.in_place = may_be_same and alike and target.data == source.data
    return 0 if call.in_place else refuse_if_shared(call, may_be_same)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def with_layout(signature: uint64_t, span: pointer[Span]) -> uint64_t:
    """Mix in where the items are. The outermost length is left out, as it does not move any."""
    signature = mix(signature, span.data - job.heap)
    for axis in range(span.ndim):
        signature = mix(mix(signature, span.strides[axis]), span.shape[axis] if axis else 0)
    return signature


@cython.cfunc
@cython.with_gil
@cython.nogil
def refuse_root(call: pointer[Call]) -> cython.int:
    remedy = f"use a team number from 0 to {call.group.size - 1}"
    raise refusal(call.name, f"root={call.root_or_op} is out of range; {remedy}")


@cython.cfunc
@cython.with_gil
@cython.nogil
def refuse_op(call: pointer[Call]) -> cython.int:
    fault = f"{list(OP)[call.root_or_op]} cannot reduce dtype {call.element.name}"
    raise refusal(call.name, f"{fault}; it takes {KIND_NAMES[DTYPE_KINDS[call.root_or_op]]}, in native byte order")


@cython.cfunc
@cython.with_gil
@cython.nogil
def refuse_if_shared(call: pointer[Call], may_be_same: cython.bint) -> cython.int:
    """Two views may interleave, as the columns of a matrix do, and still share no item."""
    if np.shares_memory(region(call.target).array(), region(call.source).array()):
        remedy = "pass the very same array, or two apart" if may_be_same else "use two separate arrays"
        raise refusal(call.name, f"target and source overlap; {remedy}")
    return 0


@cython.cfunc
def place(span: pointer[Span]) -> str:
    where = region(span)
    variables = sites.variables().items()
    names = (
        name for name, value in variables if isinstance(value, np.ndarray) and Region.of(value).offset == where.offset
    )
    name = next((f"`{name}` " for name in names), "")
    return f"{name}at heap offset {where.offset}" + ("" if where.contiguous else f" with strides {where.strides}")


def report_mismatch(call: pointer[Call]) -> cython.int:
    """Raise the error that shows every member's arguments."""
    facts = [f"size={call.count}", f"dtype={call.element.name}"]
    if call.pattern == BROADCAST:
        facts.append(f"root={call.root_or_op}")
    if call.pattern >= REDUCE:
        facts.append(f"op={list(OP)[call.root_or_op]}")
    facts += [f"target {place(call.target)}", f"source {place(call.source)}"]
    raise exchange.mismatch(call.group, call.name, f"({', '.join(facts)})")
