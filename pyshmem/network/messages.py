"""The messages of an ``exchange`` whose team spans nodes: one to each member, and one from each.

MPI's own all-to-all counts its displacements in an int, and so could not reach past 2 GiB.
"""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import address, cast, p_char, p_void, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.core import mpi_mutex, pool
from cython.cimports.pyshmem.core.indices import numbers_in
from cython.cimports.pyshmem.core.structs import Size
from cython.cimports.pyshmem.core.team_structs import Group
from cython.cimports.pyshmem.core.wait import wait_for_mpi
from cython.cimports.pyshmem.network.library import finished, mpi
from cython.cimports.pyshmem.network.messages import Requests
from cython.cimports.pyshmem.network.mpi_collectives import describe_transfer
from cython.cimports.pyshmem.network.structs import LARGEST_MESSAGE, Handle

from pyshmem.network.library import lost_memory

cnp.import_array()


@cython.cclass
class Messages:
    """A ``with`` block, inside a collective that the team's members have agreed on."""

    communicators: Any
    group: pointer[Group]
    call: str
    comm: Any

    def __init__(self, communicators: Any, handle: cython.int, call: str) -> None:
        self.communicators, self.group, self.call = communicators, pool.groups + handle, call

    def __enter__(self) -> Messages:
        self.comm = self.communicators.borrow(self.group.handle, self.group.generation, self.call)
        return self

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        if error is None:
            self.communicators.give_back(self.group.handle, self.comm)

    def alltoallv(
        self, sent: cnp.ndarray, sent_counts: cnp.ndarray, received: cnp.ndarray, counts: cnp.ndarray, width: Size
    ) -> None:
        """Each array has the members' rows in turn. The counts say how many, and a row has ``width`` bytes."""
        pieces: Size = (
            2 * self.group.size + (cnp.PyArray_NBYTES(sent) + cnp.PyArray_NBYTES(received)) // LARGEST_MESSAGE
        )
        handles: cnp.ndarray = np.zeros(pieces, np.uintp)
        requests: Requests = Requests(cast(pointer[Handle], cnp.PyArray_BYTES(handles)), 0, 0)
        outgoing, incoming = cnp.PyArray_BYTES(sent), cnp.PyArray_BYTES(received)
        sent_rows, rows = numbers_in(sent_counts), numbers_in(counts)
        comm: Handle = self.comm.handle
        group: pointer[Group] = self.group
        call: cython.p_const_char = self.call
        try:
            with cython.nogil:
                mpi_mutex.acquire()
                own_target = start(address(requests), False, group, incoming, rows, width, comm)
                own_source = start(address(requests), True, group, outgoing, sent_rows, width, comm)
                mpi_mutex.release()
                memcpy(own_target, own_source, rows[group.me] * width)
                wait_for_mpi(all_over, describe, address(requests), call)
        except BaseException:
            lost_memory.append((sent, received))
            raise


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def start(
    requests: pointer[Requests],
    sends: cython.bint,
    group: pointer[Group],
    data: p_char,
    counts: pointer[Size],
    width: Size,
    comm: Handle,
) -> p_char:
    """Under the lock. Start a send or a receive for each other member that has rows. Gives where this member's are."""
    own: p_char = data
    for member in range(group.size):
        end: p_char = data + counts[member] * width
        if member == group.me:
            own, data = data, end
        while data < end:
            nbytes: Size = min(end - data, LARGEST_MESSAGE)
            (mpi.Isend if sends else mpi.Irecv)(
                data, nbytes, mpi.BYTE, member, 0, comm, requests.handles + requests.count
            )
            requests.count += 1
            data += nbytes
    return own


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def all_over(subject: p_void) -> cython.int:
    requests: pointer[Requests] = cast(pointer[Requests], subject)
    mpi_mutex.acquire()
    while requests.count and finished(requests.handles + requests.count - 1):
        requests.count -= 1
    mpi_mutex.release()
    return requests.count == 0


@cython.cfunc
def describe(subject: p_void) -> Any:
    return describe_transfer(address(cast(pointer[Requests], subject).waiting_since))
