"""The one round that every collective is built on.

A member posts its call's signature and a small payload for the team's next epoch, then reads every other member's.
Two mailboxes alternate: nobody can post epoch ``e + 2`` before all have posted ``e + 1``, and so have read ``e``.
"""

from __future__ import annotations

from types import TracebackType
from typing import TYPE_CHECKING, Any

import cython
from cython import address, cast, declare, p_char, p_void, pointer
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.bounds import CONTROL_HANDLE
from cython.cimports.pyshmem.core import pool, portability, sites, state, transfer
from cython.cimports.pyshmem.core.state import job, refusal
from cython.cimports.pyshmem.core.structs import Name, Size
from cython.cimports.pyshmem.core.team_structs import INLINE_BYTES, Group, Head, Mailbox
from cython.cimports.pyshmem.core.wait import wait, wake
from cython.cimports.pyshmem.platform.system import ACQUIRE, RELEASE, load64, store64

from pyshmem.core import wording
from pyshmem.core.observer import Collective
from pyshmem.core.state import usage_error
from pyshmem.errors import MismatchError, ShmemError, UsageError

REFUSED = declare(uint64_t, 1)
SYNC = declare(uint64_t, 2)
BARRIER = declare(uint64_t, 3)
SHARE_EVERY = declare(cython.int, 32)


def mix(signature: uint64_t, fact: uint64_t) -> uint64_t:
    signature = (signature ^ fact) * cast(uint64_t, 0x1E3779B97F4A7C15)
    return signature ^ (signature >> 29)


def checksum(text: Name) -> uint64_t:
    signature: uint64_t = 0
    while text[0]:
        signature, text = mix(signature, text[0]), text + 1
    return signature


def refuse_entry(group: pointer[Group], call: Name) -> cython.int:
    if job.broken:
        raise ShmemError(
            f"PE {job.pe}: {call}: this team cannot be used since one of its collectives was interrupted, "
            "because its members no longer agree on where they are; let the program end"
        )
    raise refusal(call, "another thread is in a collective on this team; give each thread a team of its own")


@cython.cfunc
@cython.with_gil
@cython.nogil
@cython.exceptval(-1, check=False)
def check_portability(group: pointer[Group], call: Name) -> cython.int:
    """If the job's target lacks the collective, this member still posts a refusal: the others may be in another."""
    try:
        return portability.check_call(call)
    except UsageError as error:
        try:
            refuse(group, call, error)
        finally:
            group.busy = False
        raise


def enter(group: pointer[Group], call: Name) -> cython.int:
    """Start a collective. The caller clears ``group.busy`` when it is done."""
    if not job.ready:
        state.prepare(call)
    # Members are missing only if the last round was interrupted.
    if group.busy or group.arrived < group.size:
        return refuse_entry(group, call)
    if job.observed:
        state.begin(call)
    group.busy = True
    return check_portability(group, call) if portability.enforced else 0


def outbox(group: pointer[Group], nbytes: Size) -> p_char:
    """Where to write the payload of the next round."""
    mailbox: pointer[Mailbox] = address(group.own[(group.epoch + 1) & 1])
    return address(mailbox.head.payload[0]) if nbytes <= INLINE_BYTES else mailbox.body


def posted(group: pointer[Group], member: cython.int) -> Mailbox:
    """A member's mailbox for the round in progress, or else the last."""
    return pool.mailbox(group, member, group.epoch & 1)


def inbox(group: pointer[Group], member: cython.int) -> p_char:
    """A member's payload in the last round. It lasts until this PE's next round."""
    mailbox: Mailbox = posted(group, member)
    return address(mailbox.head.payload[0]) if mailbox.head.stamp & 0xFFFF <= INLINE_BYTES else mailbox.body


def inbox_bytes(group: pointer[Group], member: cython.int) -> bytes:
    return PyBytes_FromStringAndSize(inbox(group, member), posted(group, member).head.stamp & 0xFFFF)


def all_arrived(subject: p_void) -> cython.int:
    """Go on through the members' posts, and compare each signature with the first member's.

    If each of a thousand members read a thousand posts, a round would take a million reads. So after every
    ``SHARE_EVERY`` posts a member says how far it has come, and the others go on from there.
    """
    group: pointer[Group] = cast(pointer[Group], subject)
    checked: pointer[uint64_t] = address(group.arrivals.checked[group.epoch & 1])
    if group.size > SHARE_EVERY:
        shared: uint64_t = load64(checked, ACQUIRE)
        if shared >> 16 == group.epoch and cast(cython.int, shared & 0x7FFF) > group.arrived:
            group.arrived, group.differs = shared & 0x7FFF, shared >> 15 & 1
    first: pointer[Head] = posted(group, 0).head
    while group.arrived < group.size:
        head: pointer[Head] = posted(group, group.arrived).head
        if load64(address(head.epoch), ACQUIRE) < group.epoch:
            return 0
        group.differs |= (head.stamp ^ first.stamp) >> 16 != 0
        group.arrived += 1
        if group.arrived % SHARE_EVERY == 0:
            store64(checked, group.epoch << 16 | group.differs << 15 | group.arrived, RELEASE)
    return 1


def describe(subject: p_void) -> Any:
    group: pointer[Group] = cast(pointer[Group], subject)
    late = [group.members[member] for member in range(group.size) if posted(group, member).head.epoch < group.epoch]
    return wording.awaited(group.handle, pool.layouts[group.handle], late)


def bare_round(group: pointer[Group], signature: uint64_t, nbytes: Size, call: Name) -> cython.int:
    """Post, and wait for every member's post. If the wait raises, the group is unusable until a reset."""
    group.epoch += 1
    head: pointer[Head] = group.own[group.epoch & 1].head
    head.stamp = signature << 16 | nbytes
    store64(address(head.epoch), group.epoch, RELEASE)
    group.arrived, group.differs = 0, False
    if group.remote:
        job.cross_nodes(group, call)
        for member in range(group.size):
            group.differs |= (posted(group, member).head.stamp ^ head.stamp) >> 16 != 0
        return 0
    # Futexes alternate too, or each member that left a round would wake those that are asleep in the next.
    futex = address(group.arrivals.futex[group.epoch & 1])
    wait(all_arrived, describe, group, futex, call)
    wake(futex)
    return 0


def exchange(group: pointer[Group], signature: uint64_t, nbytes: Size, call: Name) -> cython.int:
    """One round; 1 if the signatures differ, which every member then sees."""
    bare_round(group, signature, nbytes, call)
    return group.differs


def share(handle: cython.int, payload: bytes, call: str) -> list[bytes]:
    """Every member's payload, from a round inside a collective that all have agreed on."""
    group: pointer[Group] = pool.groups + handle
    memcpy(outbox(group, len(payload)), PyBytes_AS_STRING(payload), len(payload))
    bare_round(group, 0, len(payload), call)
    return [inbox_bytes(group, member) for member in range(group.size)]


def mismatch(group: pointer[Group], call: Name, account: Any) -> Any:
    """After a round with differing signatures, share each member's account of its call, and make the error."""
    name = state.announce(call)
    accounts = share(group.handle, wording.pack_account(name + account, sites.caller(), group.capacity), call)
    return MismatchError(wording.mismatch(job.pe, name, group.handle, pool.layouts[group.handle], accounts))


def refuse(group: pointer[Group], call: Name, error: Any) -> cython.int:
    """Post a refusal, so that the others do not wait for ever. The caller then raises."""
    if exchange(group, REFUSED, 0, call):
        mismatch(group, call, f"{wording.REFUSED_WITH}{wording.summary(error)}")
    return 0


def log_round(group: pointer[Group], call: Name, kind: Name) -> cython.int:
    event = Collective(state.announce(call), kind, group.handle, pool.layouts[group.handle], group.epoch)
    return state.log_collective(event)


def disagree(group: pointer[Group], call: Name) -> cython.int:
    error = mismatch(group, call, "()")
    group.busy = False
    raise error


@cython.cfunc
@cython.with_gil
@cython.nogil
@cython.exceptval(-1, check=False)
def quiet_before_post(group: pointer[Group], call: Name) -> cython.int:
    """If this is interrupted, nothing has been posted, and the team can still be used."""
    try:
        return transfer.quiet(0, call)
    except BaseException:
        group.busy = False
        raise


def synchronize(group: pointer[Group], complete: cython.bint, call: Name) -> cython.int:
    """A sync; or, if it must also complete this PE's operations on the default context, a barrier."""
    enter(group, call)
    # Within a node the round's own release and acquire do the work of a quiet.
    if complete and job.routed:
        quiet_before_post(group, call)
    if exchange(group, BARRIER if complete else SYNC, 0, call):
        return disagree(group, call)
    group.busy = False
    if job.observed:
        log_round(group, call, "barrier" if complete else "sync")
    return 0


class CollectiveScope:
    """A collective that is written in Python, as a ``with`` block. An error before the first round is a refusal."""

    if TYPE_CHECKING:
        posted: bool

    def __init__(self, handle: cython.int, call: str) -> None:
        self.group, self.call = pool.groups + handle, call

    def __enter__(self) -> CollectiveScope:
        if self.group.handle != CONTROL_HANDLE:
            enter(self.group, self.call)
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        try:
            if not self.posted and isinstance(error, Exception):
                refuse(self.group, self.call, error)
        finally:
            self.group.busy = False
        # NumPy and Layout know of no PE.
        if (
            error is not None
            and isinstance(error, (OverflowError, TypeError, ValueError))
            and not str(error).startswith("PE ")
        ):
            text = str(error).removeprefix(f"{self.call}: ")
            raise usage_error(self.call, text, TypeError if isinstance(error, TypeError) else UsageError) from None

    def quiet(self) -> cython.int:
        return transfer.quiet(0, self.call)

    def confirm(self, signature: uint64_t, facts: Any, nbytes: Size) -> cython.int:
        """A round in which all members must give the same signature. Only if they do not are ``facts`` made text."""
        self.posted = True
        if exchange(self.group, signature, nbytes, self.call):
            raise mismatch(self.group, self.call, f"({facts})")
        return 0

    def gather(self, payload: bytes) -> list[bytes]:
        """A round in which all members must be in the same call. Gives their payloads."""
        memcpy(outbox(self.group, len(payload)), PyBytes_AS_STRING(payload), len(payload))
        self.confirm(checksum(self.call), "", len(payload))
        return [inbox_bytes(self.group, member) for member in range(self.group.size)]

    def sync(self) -> None:
        """A round in which nothing is read, so a member that leaves it may reuse its mailboxes for another team."""
        bare_round(self.group, 0, 0, self.call)

    def record(self, kind: Name) -> cython.int:
        return log_round(self.group, self.call, kind) if job.observed else 0
