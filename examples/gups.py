"""Random-access updates (GUPS): every PE XORs random keys into a table that is spread over all PEs.

    pyshmem run -n 4 examples/gups.py

It does so twice: with an atomic for each key, and in batches that the owners apply. Batches are faster in a long run.
"""

import time

import numba
import numpy as np

from pyshmem import device, shmem

WORDS, UPDATES = 1 << 16, 4000  # for each PE; the first is a power of two
BATCH = 1024  # the most updates that HPC Challenge's rules let a process hold back


@numba.njit(cache=True)
def owner(key, n_pes):
    """Chosen by the high bits of a 62-bit key. The low ones choose the word."""
    return (key >> 32) * n_pes >> 30


@numba.njit(cache=True)
def update(table, keys):
    for key in keys:
        at = key & (len(table) - 1)
        # Two PEs may hit one word at once, so the update is atomic.
        device.atomic_xor(table[at : at + 1], key, owner(key, device.n_pes()))
    device.barrier_all()


@numba.njit(cache=True)
def by_owner(keys, rows):
    """One row for each PE: a count, and then its keys."""
    rows[:, 0] = 0
    for key in keys:
        pe = owner(key, len(rows))
        count = rows[pe, 0] + 1
        rows[pe, 0], rows[pe, count] = count, key


@numba.njit(cache=True)
def apply_updates(table, rows):
    for pe in range(len(rows)):
        for key in rows[pe, 1 : rows[pe, 0] + 1]:
            table[key & (len(table) - 1)] ^= key


@numba.njit(cache=True)
def send_batches(table, keys, inboxes):
    me, n = device.my_pe(), device.n_pes()
    rows = np.empty((n, BATCH + 1), keys.dtype)
    for first in range(0, len(keys), BATCH):
        # Two inboxes take turns, so that one barrier a batch is enough.
        inbox = inboxes[first // BATCH % 2]
        by_owner(keys[first : first + BATCH], rows)
        for pe in range(n):
            device.put(inbox[me], rows[pe], pe, rows[pe, 0] + 1)
        device.barrier_all()
        apply_updates(table, inbox)


def update_in_batches(table, keys):
    """Every PE gives the same number of keys."""
    inboxes = shmem.empty((2, shmem.n_pes(), BATCH + 1), keys.dtype)
    send_batches(table, keys, inboxes)
    shmem.free(inboxes)


def keys_of(pe):
    return np.random.default_rng(pe).integers(1 << 62, size=UPDATES)


def main():
    me, n = shmem.my_pe(), shmem.n_pes()
    # XOR commutes, so one process that makes every update gets the same table.
    expected = np.zeros((n, WORDS), np.int64)
    for theirs in map(keys_of, range(n)):
        np.bitwise_xor.at(expected, (theirs // 2**32 * n // 2**30, theirs % WORDS), theirs)

    keys = keys_of(me)
    for method in (update, update_in_batches):
        table = shmem.zeros(WORDS, np.int64)
        method(table, keys[:0])  # compiles the kernel, or loads it
        start = time.perf_counter()
        method(table, keys)
        seconds = time.perf_counter() - start
        np.testing.assert_array_equal(table, expected[me])
        shmem.free(table)
        if me == 0:
            print(f"{method.__name__}: {n * UPDATES} updates at {n * UPDATES / seconds / 1e9:.4f} GUPS: ok")


if __name__ == "__main__":
    main()
