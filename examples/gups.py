"""Random-access updates (GUPS): every PE XORs random keys into a table that is spread over all PEs.

pyshmem run -n 4 examples/gups.py
"""

import time

import numba
import numpy as np

from pyshmem import device, shmem

WORDS, UPDATES = 1 << 16, 4000  # for each PE


@numba.njit(cache=True)
def update(table, keys):
    words = len(table) * device.n_pes()
    for key in keys:
        pe, at = divmod(key % words, len(table))
        # Two PEs may hit one word at once, so the update is atomic.
        device.atomic_xor(table[at : at + 1], key, pe)
    device.barrier_all()


def keys_of(pe):
    return np.random.default_rng(pe).integers(1 << 62, size=UPDATES)


def main():
    me, n = shmem.my_pe(), shmem.n_pes()
    table, keys = shmem.zeros(WORDS, np.int64), keys_of(me)
    update(table, keys[:0])  # compiles the kernel, or loads it
    start = time.perf_counter()
    update(table, keys)
    seconds = time.perf_counter() - start

    # XOR commutes, so one process that makes every update gets the same table.
    expected = np.zeros(n * WORDS, np.int64)
    for theirs in map(keys_of, range(n)):
        np.bitwise_xor.at(expected, theirs % expected.size, theirs)
    np.testing.assert_array_equal(table, expected.reshape(n, WORDS)[me])
    shmem.barrier_all()
    if me == 0:
        print(f"{n * UPDATES} updates at {n * UPDATES / seconds / 1e9:.4f} GUPS: ok")


if __name__ == "__main__":
    main()
