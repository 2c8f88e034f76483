"""The exchange of a team whose members are on several nodes: Bruck's all-gather.

In each step a member hands all the posts that it has to up to seven others, so a team of 8 needs one step and one of
16384 needs five. A message is a run of posts.

All teams share one communicator. A tag holds the team's handle and the parity of its epoch, which is enough, as no
member is ever two epochs ahead of another. Messages are counted, so that a reset can clear them away.
"""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import NULL, address, cast, declare, p_char, p_void, pointer, sizeof
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libc.string import memcpy, memmove, memset
from cython.cimports.pyshmem.bounds import CONTROL_HANDLE, MAX_PES
from cython.cimports.pyshmem.core import mpi_mutex, pool
from cython.cimports.pyshmem.core.state import job
from cython.cimports.pyshmem.core.structs import Name, Size
from cython.cimports.pyshmem.core.team_structs import INLINE_BYTES, Group, Head, Mailbox
from cython.cimports.pyshmem.core.wait import wait_for_mpi
from cython.cimports.pyshmem.network.library import finished, mpi
from cython.cimports.pyshmem.network.structs import RADIX, Handle, Step

from pyshmem.core import wording
from pyshmem.core.route import mpi_lock
from pyshmem.network import library

MPI: Any = None
comm: Any = None
comm_handle = declare(Handle)
# The number of messages sent to each PE.
sent = declare(int64_t[MAX_PES])
# Receives are counted when they are posted.
received = declare(int64_t)
# What MPI may still use of the steps whose wait was cut short: the sends, the receives and their memory.
abandoned = declare(list, [])
# For each handle, the memory that the mailbox table points into.
posts = declare(list, [b""] * (CONTROL_HANDLE + 1))


def open(mpi4py: Any, parent: Any) -> None:
    global MPI, comm, comm_handle, received
    MPI, comm = mpi4py, library.private(parent, mpi4py)
    comm_handle, received = comm.handle, 0
    memset(sent, 0, job.n_pes * sizeof(int64_t))
    job.cross_nodes = cross_nodes


@cython.cfunc
@cython.with_gil
@cython.nogil
@cython.exceptval(-1, check=False)
def cross_nodes(group: pointer[Group], call: Name) -> cython.int:
    slot: Size = (sizeof(Head) + group.capacity) & ~15
    memory: bytes = posts[group.handle]
    if len(memory) != group.size * slot:
        # Only the pages that posts fill are touched.
        memory = posts[group.handle] = PyBytes_FromStringAndSize(NULL, group.size * slot)
    run: p_char = PyBytes_AS_STRING(memory)
    own: pointer[Head] = group.own[0].head
    memcpy(run, own, length(cast(p_char, own), 1))
    step = declare(Step)
    try:
        with cython.nogil:
            gather(address(step), group, run, slot, call)
    except BaseException:
        for peer in range(step.peers):
            requests = MPI.Request.fromhandle(step.sends[peer]), MPI.Request.fromhandle(step.receives[peer])
            abandoned.append((*requests, memory))
        posts[group.handle] = b""
        raise
    for distance in range(group.size):
        member: cython.int = (group.me + distance) % group.size
        mailbox: pointer[Mailbox] = group.mailboxes + member
        mailbox.head = cast(pointer[Head], run)
        mailbox.body = mailbox.head.payload
        run += length(run, 1)
    group.arrived = group.size
    job.updates += 1
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def gather(step: pointer[Step], group: pointer[Group], run: p_char, slot: Size, call: Name) -> cython.int:
    """Extend the run, which starts as this member's post, with those of the members after it."""
    global received
    tag: cython.int = (group.epoch & 1) * (CONTROL_HANDLE + 1) + group.handle
    known: cython.int = 1
    while known < group.size:
        step.group, step.peers = group, min(RADIX - 1, (group.size - 1) // known)
        mpi_mutex.acquire()
        for peer in range(step.peers):
            distance: cython.int = (peer + 1) * known
            count: cython.int = min(known, group.size - distance)
            source: cython.int = group.members[(group.me + distance) % group.size]
            target: cython.int = group.members[(group.me - distance + group.size) % group.size]
            step.sources[peer], step.targets[peer] = source, target
            mpi.Isend(run, length(run, count), mpi.BYTE, target, tag, comm_handle, step.sends + peer)
            mpi.Irecv(run + distance * slot, count * slot, mpi.BYTE, source, tag, comm_handle, step.receives + peer)
            sent[target] += 1
            received += 1
        mpi_mutex.release()
        wait_for_mpi(step_over, describe, step, call)
        end: p_char = run + length(run, known)
        for peer in range(step.peers):
            distance = (peer + 1) * known
            nbytes: Size = length(run + distance * slot, min(known, group.size - distance))
            memmove(end, run + distance * slot, nbytes)
            end += nbytes
        known *= RADIX
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def step_over(subject: p_void) -> cython.int:
    step: pointer[Step] = cast(pointer[Step], subject)
    peer: cython.int = 0
    mpi_mutex.acquire()
    while peer < step.peers and finished(step.receives + peer) and finished(step.sends + peer):
        peer += 1
    mpi_mutex.release()
    return peer == step.peers


@cython.cfunc
def describe(subject: p_void) -> Any:
    step: pointer[Step] = cast(pointer[Step], subject)
    with mpi_lock:
        late = [step.sources[peer] for peer in range(step.peers) if not finished(address(step.receives[peer]))]
        # A long message leaves only once its receiver has come.
        late = late or [step.targets[peer] for peer in range(step.peers) if not finished(address(step.sends[peer]))]
    group: pointer[Group] = step.group
    return wording.awaited(group.handle, pool.layouts[group.handle], sorted(late)) if late else None


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def length(run: p_char, count: cython.int) -> Size:
    """The bytes in the first posts of a run. Each is padded, so that its payload is aligned for any number."""
    total: Size = 0
    for _ in range(count):
        total += (sizeof(Head) - INLINE_BYTES + (cast(pointer[Head], run + total).stamp & 0xFFFF) + 15) & ~15
    return total


def reset() -> None:
    """Collective, and blocks. Cancel the receives of abandoned steps, and discard the messages that nobody received."""
    global received
    status = MPI.Status()
    with mpi_lock:
        for _, request, _ in abandoned:
            if request:
                request.Cancel()
                request.Wait(status)
                received -= status.Is_cancelled()
        due = np.zeros(1, np.int64)
        comm.Reduce_scatter_block(np.array([sent[pe] for pe in range(job.n_pes)], np.int64), due)
        while received < due[0]:
            message = comm.Mprobe(MPI.ANY_SOURCE, MPI.ANY_TAG, status)
            message.Recv(bytearray(status.Get_count(MPI.BYTE)))
            received += 1
        MPI.Request.Waitall([request for request, _, _ in abandoned])
        abandoned.clear()
        comm.Barrier()


def close() -> None:
    reset()
    with mpi_lock:
        comm.Free()
