"""Pass a token round a ring of PEs. Each one writes its number on it.

pyshmem run -n 4 examples/ring.py
"""

import numpy as np

from pyshmem import shmem

LAPS = 3

me, n = shmem.my_pe(), shmem.n_pes()
token = shmem.full(LAPS * n, -1)
arrivals = shmem.new_signal()

for lap in range(LAPS):
    # PE 0 starts with the token. Otherwise it is here once the PE before has signalled.
    shmem.signal_wait_until(arrivals, "==", lap if me == 0 else lap + 1)
    route = token.copy()
    route[lap * n + me] = me
    # Whoever sees the signal sees the data too, so the ring needs no barrier.
    shmem.put_signal(token, route, (me + 1) % n, arrivals, 1, shmem.SIGNAL.ADD)

if me == 0:
    shmem.signal_wait_until(arrivals, "==", LAPS)
    np.testing.assert_array_equal(token, np.tile(np.arange(n), LAPS))
    print(f"in {LAPS} laps the token visited PEs {token.tolist()}")
