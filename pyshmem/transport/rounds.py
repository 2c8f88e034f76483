"""The exchange of a team whose members are on several nodes: Bruck's all-gather, on one communicator.

In each step a member hands all the posts that it has to up to seven others, so a team of 8 needs one step and one of
16384 needs five. The tag is the team's handle. A message is a run of posts, each after a word that gives its length.
"""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import address, cast, declare, p_char, p_void, pointer
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.cpython.mem import PyMem_Free, PyMem_Malloc
from cython.cimports.libc.stdint import int64_t, uint32_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.core import lock, pool, spans
from cython.cimports.pyshmem.core.records import Describe, Group, Head, Name, Ready, Size
from cython.cimports.pyshmem.core.state import job
from cython.cimports.pyshmem.core.wait import now, wait
from cython.cimports.pyshmem.transport.library import finished, mpi
from cython.cimports.pyshmem.transport.records import RADIX, Handle, Step

from pyshmem.core import wording
from pyshmem.core.route import mpi_lock
from pyshmem.transport import library

SPIN_NANOSECONDS = declare(int64_t, 200_000)
WORD = declare(Size, 8)


def attend(ready: Ready, describe: Describe, subject: p_void, call: Name) -> cython.int:
    """The one wait, for a condition that takes the MPI lock. The caller has released the GIL."""
    if ready(subject):
        return 0
    if not job.crowded:
        start: int64_t = now()
        while now() - start < SPIN_NANOSECONDS:
            if ready(subject):
                return 0
    return wait(ready, describe, subject, cast(pointer[uint32_t], job.heap), call)


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def step_over(subject: p_void) -> cython.int:
    step: pointer[Step] = cast(pointer[Step], subject)
    peer: cython.int = 0
    lock.acquire()
    while peer < step.peers and finished(address(step.receives[peer])) and finished(address(step.sends[peer])):
        peer += 1
    lock.release()
    return peer == step.peers


@cython.cfunc
def describe(subject: p_void) -> Any:
    step: pointer[Step] = cast(pointer[Step], subject)
    with mpi_lock:
        late = [step.sources[peer] for peer in range(step.peers) if not finished(address(step.receives[peer]))]
        # A long message leaves only once its receiver has come.
        late = late or [step.targets[peer] for peer in range(step.peers) if not finished(address(step.sends[peer]))]
    team = wording.team(step.group.handle, pool.layouts[step.group.handle])
    return f"on {team}, for {wording.pes(sorted(late))}" if late else None


@cython.final
@cython.cclass
class Round:
    """What MPI may still use if the wait is abandoned."""

    step: Step
    memory: p_char

    def __dealloc__(self) -> None:
        PyMem_Free(self.memory)


@cython.final
@cython.cclass
class Rounds:
    MPI: Any
    comm: Any
    handle: Handle
    sent: int64_t[::1]
    received: int64_t
    """Counts receives when they are posted."""
    abandoned: list

    def __init__(self, MPI: Any, comm: Any) -> None:
        self.MPI, self.comm = MPI, library.private(comm, MPI)
        self.handle = self.comm.handle
        self.sent = np.zeros(job.n_pes, np.int64)
        self.abandoned = []

    def exchange(self, handle: cython.int, post: bytes, call: str) -> list[bytes]:
        """Every member's post, in team order."""
        group: pointer[Group] = pool.groups + handle
        slot: Size = WORD + cython.sizeof(Head) + group.capacity
        current: Round = Round.__new__(Round)
        # Only the pages that posts fill are touched.
        current.memory = cast(p_char, PyMem_Malloc(group.size * slot))
        if not current.memory:
            raise MemoryError
        current.step.group = group
        nbytes: Size = len(post)
        memcpy(current.memory, address(nbytes), WORD)
        memcpy(current.memory + WORD, PyBytes_AS_STRING(post), nbytes)
        name: Name = call
        try:
            with cython.nogil:
                self.gather(address(current.step), current.memory, slot, name)
        except BaseException:
            self.abandoned.append(current)
            raise
        posts: list[Any] = [None] * group.size
        at: p_char = current.memory
        for distance in range(group.size):
            memcpy(address(nbytes), at, WORD)
            posts[(group.me + distance) % group.size] = PyBytes_FromStringAndSize(at + WORD, nbytes)
            at += WORD + nbytes
        return posts

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def gather(self, step: pointer[Step], memory: p_char, slot: Size, call: Name) -> cython.int:
        """Extend the run in ``memory``, which starts as this member's post, with those of the members after it."""
        group: pointer[Group] = step.group
        known: cython.int = 1
        while known < group.size:
            step.peers = min(RADIX - 1, (group.size - 1) // known)
            lock.acquire()
            for peer in range(step.peers):
                distance: cython.int = (peer + 1) * known
                count: cython.int = min(known, group.size - distance)
                target: cython.int = group.members[(group.me - distance + group.size) % group.size]
                source: cython.int = group.members[(group.me + distance) % group.size]
                step.sources[peer], step.targets[peer], step.sends[peer], step.receives[peer] = source, target, 0, 0
                nbytes: Size = length(memory, count)
                mpi.Isend(memory, nbytes, mpi.BYTE, target, group.handle, self.handle, address(step.sends[peer]))
                inbox: p_char = memory + distance * slot
                receive: pointer[Handle] = address(step.receives[peer])
                mpi.Irecv(inbox, count * slot, mpi.BYTE, source, group.handle, self.handle, receive)
                self.sent[target] += 1
                self.received += 1
            lock.release()
            attend(step_over, describe, step, call)
            end: p_char = memory + length(memory, known)
            for peer in range(step.peers):
                distance = (peer + 1) * known
                nbytes = length(memory + distance * slot, min(known, group.size - distance))
                spans.copy_bytes(end, memory + distance * slot, nbytes)
                end += nbytes
            known *= RADIX
        return 0

    def reset(self) -> None:
        """Collective, and blocks. Take back the receives of abandoned rounds, and swallow what nobody received."""
        MPI, status = self.MPI, self.MPI.Status()
        current: Round
        with mpi_lock:
            sends = []
            for current in self.abandoned:
                for peer in range(current.step.peers):
                    sends.append(MPI.Request.fromhandle(current.step.sends[peer]))
                    if receive := MPI.Request.fromhandle(current.step.receives[peer]):
                        receive.Cancel()
                        receive.Wait(status)
                        self.received -= status.Is_cancelled()
            due = np.zeros(1, np.int64)
            self.comm.Reduce_scatter_block(np.asarray(self.sent), due)
            while self.received < due[0]:
                message = self.comm.Mprobe(status=status)
                message.Recv(bytearray(status.Get_count(MPI.BYTE)))
                self.received += 1
            MPI.Request.Waitall(sends)
            self.abandoned.clear()
            self.comm.Barrier()

    def close(self) -> None:
        self.reset()
        with mpi_lock:
            self.comm.Free()


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def length(run: p_char, posts: cython.int) -> Size:
    """The bytes in the first posts of a run."""
    total: Size = 0
    nbytes: Size = 0
    for _ in range(posts):
        memcpy(address(nbytes), run + total, WORD)
        total += WORD + nbytes
    return total
