"""Find pi as the area under 4 / (1 + x^2) from 0 to 1, with one reduction.

pyshmem run -n 4 examples/pi.py
"""

import numpy as np

from pyshmem import shmem

STRIPS = 1_000_000

me, n = shmem.my_pe(), shmem.n_pes()

# The strips are dealt out like cards, so their number need not divide by n.
middles = (np.arange(me, STRIPS, n) + 0.5) / STRIPS
area = shmem.array(np.sum(4 / (1 + middles**2)) / STRIPS)
shmem.sum_reduce(area, area)

np.testing.assert_allclose(area, np.pi, rtol=1e-12)
if me == 0:
    print(f"pi is {area:.12f}, from {STRIPS} strips; the error is {abs(area - np.pi):.1e}")
