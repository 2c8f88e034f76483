"""The team pool: for each handle, the record that the device API reads and the group that collectives use."""

from __future__ import annotations

import mmap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, address, cast, declare, p_char, pointer, sizeof
from cython.cimports.libc.stdint import int32_t, uint64_t, uintptr_t
from cython.cimports.libc.stdlib import calloc, realloc
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.bounds import CONTROL_HANDLE, MAX_PES, MAX_TEAMS, SHARED_HANDLE
from cython.cimports.pyshmem.core import portability, state
from cython.cimports.pyshmem.core.state import job, refusal
from cython.cimports.pyshmem.core.structs import Name, Size
from cython.cimports.pyshmem.core.team_structs import (
    BODY_BYTES,
    BODY_STRIDE,
    LINE_PAIR,
    Arrivals,
    Group,
    Head,
    Mailbox,
    TeamRecord,
)

from pyshmem.core.state import address_of
from pyshmem.teams import Layout

STAGING_BYTES = 9 << 17
"""Each PE has this much more shared memory, through which ``exchange`` passes private rows."""

groups = cast(pointer[Group], calloc(CONTROL_HANDLE + 1, sizeof(Group)))
layouts: list[Any] = [None] * (CONTROL_HANDLE + 1)

# Only the pages that are touched take memory: one for a team's fields, 32 more once its tables are used.
record_memory = mmap.mmap(-1, MAX_TEAMS * sizeof(TeamRecord), flags=mmap.MAP_PRIVATE)
record_array = np.frombuffer(record_memory, np.int32).reshape(MAX_TEAMS, -1)
record_array.flags.writeable = False
records = declare(pointer[TeamRecord], cast(pointer[TeamRecord], cast(uintptr_t, address_of(record_array))))

mail = declare(p_char)
node_size = declare(Size)
place_in_node = declare(cython.p_int)
places = declare(object)
# 0, 1, 2 and so on. A team of consecutive PEs needs no list of members but this, however large it is.
all_pes = np.arange(MAX_PES, dtype=np.intc)
consecutive = declare(cython.p_int, cast(cython.p_int, cast(uintptr_t, address_of(all_pes))))


def mail_size(pes_in_node: int) -> int:
    """The shared bytes that a node's mailboxes need, and after them its staging areas."""
    return pes_in_node * ((CONTROL_HANDLE + 1) * (3 * LINE_PAIR + 2 * BODY_STRIDE) + STAGING_BYTES)


def staging_areas(handle: cython.int) -> list[int]:
    """The address of each member's, in a team within this node."""
    group: pointer[Group] = groups + handle
    first = cast(uintptr_t, mail) + mail_size(node_size) - node_size * STAGING_BYTES
    return [first + place_in_node[group.members[member]] * STAGING_BYTES for member in range(group.size)]


def attach(mail_address: uintptr_t, node: Sequence[int]) -> None:
    global mail, node_size, places, place_in_node
    mail, node_size, places = cast(p_char, mail_address), job.n_pes, all_pes
    if job.spanning:
        numbers = np.full(job.n_pes, -1, np.intc)
        numbers[list(node)] = range(len(node))
        node_size, places = len(node), numbers
    place_in_node = cast(cython.p_int, cast(uintptr_t, address_of(places)))


def mailbox(group: pointer[Group], member: cython.int, parity: cython.int) -> Mailbox:
    if group.remote:
        return group.mailboxes[member]
    place: Size = place_in_node[group.members[member]]
    head: p_char = group.heads + (3 * place + parity) * LINE_PAIR
    return Mailbox(cast(pointer[Head], head), group.bodies + (2 * place + parity) * BODY_STRIDE)


@cython.cfunc
def list_members(group: pointer[Group], layout: Any) -> cython.int:
    """Fill in ``members``, ``remote`` and ``mailboxes``."""
    size: cython.int = group.size
    group.remote = False
    if layout.stride == 1 and not job.spanning:
        group.members = consecutive + cast(Size, layout.start)
        return 0
    # One block holds the post that goes to other nodes, the table of mailboxes, and the members.
    post_bytes: Size = sizeof(Head) + BODY_BYTES if job.spanning else 0
    table_bytes: Size = size * sizeof(Mailbox) if job.spanning else 0
    memory: p_char = cast(p_char, realloc(group.memory, post_bytes + table_bytes + size * sizeof(cython.int)))
    if memory == NULL:
        raise MemoryError
    group.memory, group.mailboxes = memory, cast(pointer[Mailbox], memory + post_bytes)
    group.members = cast(cython.p_int, memory + post_bytes + table_bytes)
    members: tuple[int, ...] = layout.pes
    for member in range(size):
        group.members[member] = members[member]
        group.remote |= place_in_node[group.members[member]] < 0
    post: pointer[Head] = cast(pointer[Head], memory)
    for member in range(size if group.remote else 0):
        group.mailboxes[member] = Mailbox(post, address(post.payload[0]))
    return 0


def open_team(handle: cython.int, layout: Layout, epoch: uint64_t) -> cython.int:
    """Put a team that this PE belongs to in a free slot. ``epoch`` is at least the last that its members used there."""
    group: pointer[Group] = groups + handle
    size: cython.int = layout.size
    group.handle, group.size, group.me, group.has_pe_mapping = handle, size, layout.number_of(job.pe), False
    restart_team(handle, epoch)
    list_members(group, layout)
    group.heads = mail + handle * node_size * 3 * LINE_PAIR
    group.bodies = mail + (CONTROL_HANDLE + 1) * node_size * 3 * LINE_PAIR + handle * node_size * 2 * BODY_STRIDE
    group.own[0], group.own[1] = mailbox(group, group.me, 0), mailbox(group, group.me, 1)
    group.arrivals = cast(pointer[Arrivals], group.heads + (3 * place_in_node[group.members[0]] + 2) * LINE_PAIR)
    group.capacity = max(512, min(BODY_BYTES, 65536 // size))
    group.staging = group.capacity if job.oversubscribed or group.remote else 256
    group.generation += 1
    group.live = True
    layouts[handle] = layout
    if handle < MAX_TEAMS:
        record: pointer[TeamRecord] = records + handle
        record.mype, record.size, record.team_idx = group.me, size, handle
        record.start, record.stride = layout.start, layout.stride
    return 0


def close_team(handle: cython.int) -> uint64_t:
    """Free a slot, and give the last epoch that this PE posted there."""
    groups[handle].live = False
    layouts[handle] = None
    if handle < MAX_TEAMS:
        records[handle].mype = records[handle].team_idx = -1
        records[handle].size = 0
    return groups[handle].epoch


def epoch_of(handle: cython.int) -> int:
    return groups[handle].epoch


def generation_of(handle: cython.int) -> int:
    """Which of the teams that have had a slot lives there; 0 if none does."""
    return groups[handle].generation if groups[handle].live else 0


def restart_team(handle: cython.int, epoch: uint64_t) -> None:
    """Forget an interrupted collective. Every member gives the same ``epoch``, above any that was posted."""
    group: pointer[Group] = groups + handle
    group.epoch, group.arrived, group.busy = epoch, group.size, False


def layout_of(handle: int) -> Layout:
    return layouts[handle]


def record_of(handle: Size) -> Any:
    """A team's record as a read-only array of its words, or None."""
    if group_at(handle) == NULL:
        return None
    tables(groups + handle)
    return record_array[handle]


class TeamRef:
    """A slot, and which of the teams that have lived there. Generation 0 is whichever lives there now."""

    if TYPE_CHECKING:
        slot: int
        generation: int

    def point_at(self, handle: cython.int) -> cython.void:
        self.slot, self.generation = handle, groups[handle].generation if handle >= 0 else 0

    def group(self) -> pointer[Group]:
        group: pointer[Group] = group_at(self.slot)
        return group if group != NULL and (self.generation == 0 or self.generation == group.generation) else NULL


def group_of(team: Any, call: Name) -> pointer[Group]:
    """The group of a host team; None is the world."""
    if not job.started:
        state.prepare(call)
    if team is None:
        return groups
    if not isinstance(team, TeamRef):
        raise TypeError(f"PE {job.pe}: {call}: team must be a Team, not {type(team).__name__}")
    group: pointer[Group] = cast(TeamRef, team).group()
    if group != NULL:
        if portability.enforced and group.handle == SHARED_HANDLE:
            portability.check_feature(call, "TEAM_SHARED")
        return group
    if cast(TeamRef, team).generation:
        raise refusal(call, "the team has been destroyed; split a new one")
    raise refusal(call, "the team is TEAM_INVALID, which a split gives to a PE it leaves out; test it with `if team:`")


def group_at(handle: Size) -> pointer[Group]:
    return groups + handle if 0 <= handle < MAX_TEAMS and groups[handle].live else NULL


def fill_tables(handle: cython.int) -> cython.int:
    table = layouts[handle].pe_mapping
    memcpy(records[handle].pe_mapping, cast(p_char, cast(uintptr_t, address_of(table))), 2 * MAX_PES * sizeof(int32_t))
    groups[handle].has_pe_mapping = True
    return 0


def tables(group: pointer[Group]) -> pointer[int32_t]:
    if not group.has_pe_mapping:
        fill_tables(group.handle)
    return address(records[group.handle].pe_mapping[0])


def team_my_pe(handle: Size) -> cython.int:
    return -1 if group_at(handle) == NULL else records[handle].mype


def team_n_pes(handle: Size) -> cython.int:
    return -1 if group_at(handle) == NULL else records[handle].size


def world_number(handle: Size, pe: Size) -> cython.int:
    return tables(groups + handle)[pe] if 0 <= pe < team_n_pes(handle) else -1


def number_in(group: pointer[Group], world: cython.int) -> cython.int:
    """A world PE's number in a team, or -1. A strided team needs no table for it."""
    record: pointer[TeamRecord] = records + group.handle
    if record.stride == 0:
        return tables(group)[MAX_PES + world]
    number: cython.int = (world - record.start) // record.stride
    return number if 0 <= number < group.size and group.members[number] == world else -1


def translate_pe(source: Size, pe: Size, target: Size) -> cython.int:
    world: cython.int = world_number(source, pe)
    return -1 if world < 0 or group_at(target) == NULL else tables(groups + target)[MAX_PES + world]
