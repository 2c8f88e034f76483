"""The examples as an experienced mpi4py user would write them. They share the examples' local arithmetic."""

import math

import numba
import numpy as np
from bucket_sort import KEY_LIMIT
from heat import relax, share, start_values
from mpi4py import MPI

WORLD = MPI.COMM_WORLD
ME, N = WORLD.rank, WORLD.size
# The most updates that HPC Challenge's rules let a process hold back.
LOOK_AHEAD = 1024


def heat(size, steps):
    """Persistent requests, with the columns as derived datatypes."""
    across = max(x for x in range(1, math.isqrt(N) + 1) if N % x == 0)
    grid = WORLD.Create_cart([N // across, across])
    rows, columns = share(size, N // across, ME // across), share(size, across, ME % across)
    height, width = len(rows), len(columns)
    tiles = list(np.zeros((2, height + 2, width + 2)))
    tiles[0][1:-1, 1:-1] = start_values(rows, columns)
    column = MPI.DOUBLE.Create_vector(height, 1, width + 2).Commit()
    (up, down), (left, right) = grid.Shift(0, 1), grid.Shift(1, 1)
    requests = [[], []]
    for flat, batch in zip((tile.ravel() for tile in tiles), requests, strict=True):
        for peer, halo, edge, layout in [
            (up, (0, 1), (1, 1), (width, MPI.DOUBLE)),
            (down, (height + 1, 1), (height, 1), (width, MPI.DOUBLE)),
            (left, (1, 0), (1, 1), (1, column)),
            (right, (1, width + 1), (1, width), (1, column)),
        ]:
            if peer != MPI.PROC_NULL:
                batch.append(grid.Recv_init([flat[halo[0] * (width + 2) + halo[1] :], *layout], peer))
                batch.append(grid.Send_init([flat[edge[0] * (width + 2) + edge[1] :], *layout], peer))
    for step in range(steps):
        turn = step % 2
        MPI.Prequest.Startall(requests[turn])
        MPI.Request.Waitall(requests[turn])
        relax(tiles[turn], tiles[1 - turn])
    for thing in (*requests[0], *requests[1], column, grid):
        thing.Free()
    return tiles[steps % 2][1:-1, 1:-1].copy()


def exchange(values, counts):
    incoming = np.empty_like(counts)
    WORLD.Alltoall(counts, incoming)
    received = np.empty(incoming.sum(), values.dtype)
    WORLD.Alltoallv([values, counts], [received, incoming])
    return received


def sort(keys):
    keys = np.sort(keys)
    bucket = exchange(keys, np.diff(np.searchsorted(keys, (np.arange(N + 1) * KEY_LIMIT // N).astype(keys.dtype))))
    bucket.sort()
    return bucket


@numba.njit
def by_owner(keys, words, outgoing):
    """One row for each PE: a count, and then its keys."""
    outgoing[:, 0] = 0
    for key in keys:
        row = outgoing[key % (words * len(outgoing)) // words]
        row[0] += 1
        row[row[0]] = key


@numba.njit
def apply_updates(table, incoming):
    for row in incoming:
        for key in row[1 : row[0] + 1]:
            table[key % len(table)] ^= key


def update(table, keys):
    outgoing, incoming = np.empty((2, N, LOOK_AHEAD + 1), keys.dtype)
    for first in range(0, len(keys), LOOK_AHEAD):
        by_owner(keys[first : first + LOOK_AHEAD], len(table), outgoing)
        WORLD.Alltoall(outgoing, incoming)
        apply_updates(table, incoming)


def transpose(band, received, result):
    """The matrix is in bands of rows, which saves the example's regrouping of tiles."""
    WORLD.Alltoall(np.ascontiguousarray(band.T), received)
    result.reshape(len(result), N, -1)[...] = received.transpose(1, 0, 2)
