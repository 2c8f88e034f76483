"""``exchange``: send each row of a private array to a member of its own.

Peers cannot read private memory. So a member sorts its rows by destination into memory that they can, behind a table
that says where each one's rows end. That is a *chunk*. If every member's rows fit in its mailbox, one round does it.
Otherwise the chunks pass through the two halves of each PE's staging area in turn, one round for each. Across nodes
all the rows are sorted at once, and the network sends each member its own.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import address, cast, declare, p_char, pointer, sizeof
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import uint64_t, uintptr_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.bounds import MAX_PES
from cython.cimports.pyshmem.collectives.row_sorting import Rows, note_destinations, sort
from cython.cimports.pyshmem.core import exchange as rounds
from cython.cimports.pyshmem.core import operands, pool, refusals, state, validation
from cython.cimports.pyshmem.core.exchange import CollectiveScope
from cython.cimports.pyshmem.core.indices import check_pes, numbers_in, read_pes
from cython.cimports.pyshmem.core.regions import region
from cython.cimports.pyshmem.core.state import job, refusal
from cython.cimports.pyshmem.core.structs import WORTH_RELEASING_GIL, Operand, Size
from cython.cimports.pyshmem.core.team_structs import Group
from numpy.typing import ArrayLike, NDArray

from pyshmem.core.observer import Collective
from pyshmem.core.pool import STAGING_BYTES, staging_areas
from pyshmem.core.tokens import Token
from pyshmem.onesided.constants import Array

if TYPE_CHECKING:
    from pyshmem.core.pool import TeamRef

cnp.import_array()

EXCHANGE = declare(uint64_t, rounds.checksum("exchange"))
# A staging area has the number of rows for each member, and then its two halves.
TABLE_BYTES = declare(Size, MAX_PES * sizeof(Size))
HALF = declare(Size, (STAGING_BYTES - TABLE_BYTES) // 2)

staging_token = Token()


@cython.final
@cython.cclass
class Arguments:
    """As a mismatch report words them."""

    items: Any

    def __str__(self) -> str:
        return f"rows of shape {self.items.shape[1:]}, dtype={self.items.dtype}"


def exchange(items: Array, pes: ArrayLike, team: TeamRef | None = None) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Send row ``k`` of ``items`` to member ``pes[k]``, or all of them to member ``pes``.

    Gives the rows that came here, by sender and then in the sender's order, and how many came from each member.
    Collective. Members may have different numbers of rows, but of one shape and dtype.
    """
    rows = declare(Rows)
    source, members = declare(Operand), declare(Operand)
    member: Size = 0
    group: pointer[Group] = pool.group_of(team, "exchange")
    scope: CollectiveScope
    with CollectiveScope(group.handle, "exchange") as scope:
        array: cnp.ndarray = operands.read(items, address(source), "exchange", "items")
        numbers = read_pes(pes, address(members), address(member), "exchange")
        validation.local(address(source), False, "exchange", "items")
        if source.rank == 0:
            raise refusal("exchange", "items has no dimensions; pass an array of rows, as in a.reshape(1)")
        if array.dtype.hasobject:
            refusals.dtype(address(source), "Python objects cannot leave their process", "exchange", "items")
        check_pes(address(members), group.size, source.lengths[0], "rows", "exchange")
        contiguous: cnp.ndarray = cnp.PyArray_GETCONTIGUOUS(array)
        rows.group, rows.data, rows.count = group, cnp.PyArray_BYTES(contiguous), source.lengths[0]
        rows.width = source.span.itemsize
        signature: uint64_t = rounds.mix(EXCHANGE, source.element.fingerprint)
        for axis in range(1, source.rank):
            signature, rows.width = rounds.mix(signature, source.lengths[axis]), rows.width * source.lengths[axis]
        _tables = note_destinations(address(rows), address(members))

        facts: Arguments = Arguments.__new__(Arguments)
        facts.items = array
        counts: cnp.ndarray = new_counts(group.size)
        if agree(scope, address(rows), signature, facts):
            received = from_mailboxes(address(rows), array, counts)
        else:
            try:
                received = (across_nodes if group.remote else through_staging)(address(rows), array, counts)
            except BaseException:
                # The others may be anywhere in the call.
                group.arrived = 0
                raise
        if job.observed:
            log(group, address(source), numbers, received)
        return received, counts


@cython.cfunc
def log(group: pointer[Group], source: pointer[Operand], pes: Any, received: Any) -> cython.int:
    target = declare(Operand)
    operands.read(received, address(target), "exchange", "items")
    facts = group.handle, pool.layouts[group.handle], group.epoch, -1
    call = state.announce("exchange")
    state.log_collective(
        Collective(call, "alltoall", *facts, region(address(source.span)), region(address(target.span)))
    )
    if pes is not None:
        state.observer.used(pes, False, None)
    return 0


@cython.cfunc
def new_counts(length: cnp.npy_intp) -> cnp.ndarray:
    return cnp.PyArray_EMPTY(1, address(length), cnp.NPY_INTP, 0)


@cython.cfunc
def new_rows(like: cnp.ndarray, counts: cnp.ndarray) -> cnp.ndarray:
    total: Size = 0
    for member in range(len(counts)):
        total += numbers_in(counts)[member]
    return np.empty((total, *cast(object, like).shape[1:]), like.dtype)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def write_chunk(rows: pointer[Rows], first: Size, count: Size, skip: Size, width: Size, chunk: p_char) -> cython.void:
    table_bytes: Size = rows.group.size * sizeof(Size)
    sort(rows, first, count, skip, width, chunk + table_bytes)
    memcpy(chunk, rows.cursors, table_bytes)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def count_in(chunk: p_char, member: Size) -> Size:
    ends: pointer[Size] = cast(pointer[Size], chunk)
    return ends[member] - (ends[member - 1] if member else 0)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def read_chunk(group: pointer[Group], chunk: p_char, width: Size, target: p_char) -> Size:
    """Copy this member's rows, and give their number."""
    count: Size = count_in(chunk, group.me)
    first: Size = cast(pointer[Size], chunk)[group.me] - count
    memcpy(target, chunk + group.size * sizeof(Size) + first * width, count * width)
    return count


@cython.cfunc
def agree(scope: CollectiveScope, rows: pointer[Rows], signature: uint64_t, facts: Any) -> cython.bint:
    """The first round. A member posts its number of rows, and then the rows if they fit. True if all did."""
    group: pointer[Group] = rows.group
    header: Size = (1 + group.size) * sizeof(Size)
    fits: cython.bint = header + rows.count * rows.width <= group.capacity
    nbytes: Size = header + rows.count * rows.width if fits else sizeof(Size)
    post: p_char = rounds.outbox(group, nbytes)
    cast(pointer[Size], post)[0] = rows.count
    if fits:
        write_chunk(rows, 0, rows.count, 0, rows.width, post + sizeof(Size))
    scope.confirm(signature, facts, nbytes)
    return header + most_rows(group) * rows.width <= group.capacity


@cython.cfunc
@cython.exceptval(check=False)
def most_rows(group: pointer[Group]) -> Size:
    """Just after the first round."""
    most: Size = 0
    for member in range(group.size):
        most = max(most, cast(pointer[Size], rounds.inbox(group, member))[0])
    return most


@cython.cfunc
def from_mailboxes(rows: pointer[Rows], like: cnp.ndarray, counts: cnp.ndarray) -> cnp.ndarray:
    group: pointer[Group] = rows.group
    for member in range(group.size):
        numbers_in(counts)[member] = count_in(rounds.inbox(group, member) + sizeof(Size), group.me)
    received: cnp.ndarray = new_rows(like, counts)
    target: p_char = cnp.PyArray_BYTES(received)
    for member in range(group.size):
        target += rows.width * read_chunk(group, rounds.inbox(group, member) + sizeof(Size), rows.width, target)
    return received


@cython.cfunc
def through_staging(rows: pointer[Rows], like: cnp.ndarray, counts: cnp.ndarray) -> cnp.ndarray:
    group: pointer[Group] = rows.group
    most: Size = most_rows(group)
    # For each member: its staging area, and where its next row goes.
    tables: cnp.ndarray = new_counts(2 * group.size)
    areas: pointer[p_char] = cast(pointer[p_char], numbers_in(tables))
    targets: pointer[p_char] = areas + group.size
    for member, area in enumerate(staging_areas(group.handle)):
        areas[cast(Size, member)] = cast(p_char, cast(uintptr_t, area))
    with staging_token.turn(group.handle, "exchange"):
        memcpy(areas[group.me], rows.sent, group.size * sizeof(Size))
        rounds.bare_round(group, 0, 0, "exchange")
        for sender in range(group.size):
            numbers_in(counts)[sender] = cast(pointer[Size], areas[sender])[group.me]
        received: cnp.ndarray = new_rows(like, counts)
        target: p_char = cnp.PyArray_BYTES(received)
        for sender in range(group.size):
            targets[sender], target = target, target + numbers_in(counts)[sender] * rows.width
        if most * rows.width >= WORTH_RELEASING_GIL:
            with cython.nogil:
                pass_chunks(rows, most, areas, targets)
        else:
            pass_chunks(rows, most, areas, targets)
    return received


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def pass_chunks(rows: pointer[Rows], most: Size, areas: pointer[p_char], targets: pointer[p_char]) -> cython.int:
    """A member writes a half again only after the next round, which shows that all have read it.

    A row that is larger than a half goes in pieces, each a chunk of its own.
    """
    group: pointer[Group] = rows.group
    room: Size = HALF - group.size * sizeof(Size)
    per_chunk: Size = max(room // max(rows.width, 1), 1)
    half: Size = 0
    first: Size = 0
    while first < most:
        skip: Size = 0
        while skip < rows.width:
            width: Size = min(rows.width - skip, room)
            count: Size = max(min(rows.count - first, per_chunk), 0)
            write_chunk(rows, first, count, skip, width, areas[group.me] + TABLE_BYTES + half)
            rounds.bare_round(group, 0, 0, "exchange")
            for member in range(group.size):
                targets[member] += width * read_chunk(group, areas[member] + TABLE_BYTES + half, width, targets[member])
            skip, half = skip + width, HALF - half
        first += per_chunk
    # After this, another team may have the staging area.
    return rounds.bare_round(group, 0, 0, "exchange")


@cython.cfunc
def across_nodes(rows: pointer[Rows], like: cnp.ndarray, counts: cnp.ndarray) -> cnp.ndarray:
    group: pointer[Group] = rows.group
    packed: cnp.ndarray = np.empty(rows.count * rows.width, np.uint8)
    data: p_char = cnp.PyArray_BYTES(packed)
    with cython.nogil:
        sort(rows, 0, rows.count, 0, rows.width, data)
    sent: cnp.ndarray = new_counts(group.size)
    memcpy(numbers_in(sent), rows.sent, group.size * sizeof(Size))
    ones = np.ones(group.size, np.intp)
    with state.transport.team_messages(group.handle, "exchange") as messages:
        messages.alltoallv(sent, ones, counts, ones, sizeof(Size))
        received: cnp.ndarray = new_rows(like, counts)
        messages.alltoallv(packed, sent, received, counts, rows.width)
    return received
