"""Transpose a square matrix of which each PE has a band of rows.

pyshmem run -n 4 examples/transpose_bands.py
"""

import numpy as np

from pyshmem import kernels, shmem


def transpose(band, flipped, result):
    """Collective. ``flipped`` is symmetric room for the band's transpose, and ``result`` is symmetric too."""
    rows = len(band)
    kernels.transpose(band, (1, 0), out=flipped)
    # Each PE is owed one square of it. The target is a view that puts the squares of all PEs side by side.
    shmem.alltoall(result.reshape(rows, -1, rows).swapaxes(0, 1), flipped)


def main():
    me, n = shmem.my_pe(), shmem.n_pes()
    matrix = np.random.default_rng(0).random((50 * n, 50 * n), np.float32)
    band = np.split(matrix, n)[me]
    flipped, result = shmem.empty(band.T.shape, band.dtype), shmem.empty(band.shape, band.dtype)
    transpose(band, flipped, result)
    np.testing.assert_array_equal(result, np.split(matrix.T, n)[me])
    print(f"PE {me}: rows {50 * me} to {50 * me + 49} of the transpose match NumPy")


if __name__ == "__main__":
    main()
