"""The C entry points of the MPI library that mpi4py has loaded.

mpi4py makes and frees every MPI object, but takes the GIL back before it returns from a call. A thread would then hold
the MPI lock while it waits for a kernel to end, and nobody could serve the other nodes; so traffic goes through these.
Errors in them are fatal, and MPI reports them.
"""

from __future__ import annotations

import ctypes
from typing import Any

import cython
from cython import address, cast, declare, p_void, pointer
from cython.cimports.libc.stdint import intptr_t, uintptr_t
from cython.cimports.pyshmem.network.structs import Handle, Library, Status

mpi = declare(Library)
# MPI cannot call a transfer back, so one that was interrupted may use its memory at any later time.
lost_memory: list[Any] = []

# In the order of Library's first fields.
FUNCTIONS = (
    *("Put", "Get", "Rput", "Rget", "Accumulate", "Fetch_and_op", "Compare_and_swap", "Win_flush"),
    *("Isend", "Irecv", "Iprobe", "Test", "Ibcast", "Iallgather", "Iallgatherv", "Ialltoallv"),
    *("Type_create_hindexed_block", "Type_commit", "Type_free"),
)


def load(MPI: Any) -> None:
    symbols = ctypes.CDLL(MPI.__file__)
    for position, name in enumerate(FUNCTIONS):
        entry: uintptr_t = ctypes.cast(symbols[f"MPI_{name}"], ctypes.c_void_p).value
        cast(pointer[uintptr_t], address(mpi))[position] = entry
    mpi.BYTE, mpi.REQUEST_NULL = MPI.BYTE.handle, MPI.REQUEST_NULL.handle
    mpi.IN_PLACE = cast(p_void, cast(intptr_t, int(MPI.IN_PLACE)))


def private(comm: Any, MPI: Any) -> Any:
    """A copy of a communicator for these functions to use."""
    copy = comm.Dup()
    copy.Set_errhandler(MPI.ERRORS_ARE_FATAL)
    return copy


def finished(request: pointer[Handle]) -> cython.bint:
    """Under the lock. It stays true once it has been."""
    done: cython.int = 0
    status = declare(Status)
    mpi.Test(request, address(done), address(status))
    return done
