"""Lesson 11: raise a long array to a power, a slice on each PE."""

import numpy as np

from pyshmem import kernels, shmem


def powers(values: list[float], exponent: float) -> list[float]:
    """Every PE is given the same values. Each works on one slice, and all return the whole result."""
    me, n = shmem.my_pe(), shmem.n_pes()
    start, stop = len(values) * me // n, len(values) * (me + 1) // n
    whole = shmem.zeros(len(values), np.float32)

    mine = whole[start:stop]
    mine[:] = values[start:stop]
    # exercise: mine = kernels.power(mine, exponent)
    kernels.power(mine, exponent, out=mine)  # the fix

    # Outside its own slice a PE has zeros, so a sum joins the slices.
    shmem.sum_reduce(whole, whole)
    return whole.tolist()


if __name__ == "__main__":
    print(f"PE {shmem.my_pe()} has {powers([1, 2, 3, 4, 5, 6, 7], 2)}")
