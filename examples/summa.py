"""Multiply two matrices with SUMMA, on the row and column teams of a grid of PEs.

    pyshmem run -n 6 examples/summa.py

A @ B is the sum, over k, of A's k-th panel of columns times B's k-th panel of rows. For each k, the owners broadcast
their pieces of A's panel along the rows of the grid and those of B's down the columns. Each PE adds up its block of C.
"""

import math

import numpy as np

from pyshmem import shmem

PANEL = 8

me, n = shmem.my_pe(), shmem.n_pes()
across = max(x for x in range(1, math.isqrt(n) + 1) if n % x == 0)
down = n // across
row, column = shmem.TEAM_WORLD.split_2d(across)
x, y = row.my_pe(), column.my_pe()

# Every PE makes the same matrices, for the check. The product uses only its own pieces, which are dealt like cards.
height, width, panels = 24, 20, 11
rng = np.random.default_rng(0)
a, b = rng.standard_normal((height * down, panels * PANEL)), rng.standard_normal((panels * PANEL, width * across))
rows, columns = slice(y * height, (y + 1) * height), slice(x * width, (x + 1) * width)
own_a = np.hsplit(a[rows], panels)[x::across]
own_b = np.vsplit(b[:, columns], panels)[y::down]

a_piece, b_piece = shmem.empty((height, PANEL)), shmem.empty((PANEL, width))
c = np.zeros((height, width))
for k in range(panels):
    # A root is a number in the team, not in the world.
    a_root, b_root = k % across, k % down
    if x == a_root:
        a_piece[:] = own_a[k // across]
    if y == b_root:
        b_piece[:] = own_b[k // down]
    shmem.broadcast(a_piece, a_piece, a_root, team=row)
    shmem.broadcast(b_piece, b_piece, b_root, team=column)
    c += a_piece @ b_piece
    # A root may fill our pieces as soon as it enters the next broadcast, so it must know that we are done with them.
    row.sync()
    column.sync()

np.testing.assert_allclose(c, (a @ b)[rows, columns], atol=1e-12)
print(f"PE {me}: block ({y}, {x}) of a {len(a)} x {b.shape[1]} product matches NumPy")
