"""Compute a shard and gather it on every PE in one kernel, sending each tile as soon as it is ready.

pyshmem run -n 4 examples/fused_allgather.py
"""

import numba
import numpy as np

from pyshmem import device, kernels, shmem

SHARD, TILE = 100_000, 4096


@numba.njit(cache=True)
def root_and_gather(gathered, arrived, shard):
    me, n = device.my_pe(), device.n_pes()
    for start in range(0, len(shard), TILE):
        tile = kernels.power(shard[start : start + TILE], 0.5)
        for step in range(n):
            pe = (me + step) % n  # each PE starts with a different peer
            # The signal counts elements. Whoever sees it also sees the tile.
            device.put_signal(gathered[me, start:], tile, pe, arrived, len(tile), device.SIGNAL_ADD)
    device.signal_wait_until(arrived, "==", gathered.size)


def shard_of(pe):
    return np.random.default_rng(pe).random(SHARD, np.float32)


gathered = shmem.empty((shmem.n_pes(), SHARD), np.float32)
root_and_gather(gathered, shmem.new_signal(), shard_of(shmem.my_pe()))

for pe, row in enumerate(gathered):
    np.testing.assert_allclose(row, np.sqrt(shard_of(pe)), rtol=1e-5)
shmem.barrier_all()
if shmem.my_pe() == 0:
    print(f"every PE holds all {gathered.size} square roots: ok")
