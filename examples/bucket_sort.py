"""Sort keys that are spread over the PEs, so that PE 0 ends with the smallest and the last PE with the largest.

    pyshmem run -n 4 examples/bucket_sort.py

Each PE owns one range of values, its bucket. A sender claims room in a bucket with one atomic, and then puts its keys
there. The owner takes no part.
"""

import numpy as np

from pyshmem import shmem

KEY_LIMIT = 2**30


def random_keys(count, pe):
    return np.random.default_rng(pe).integers(KEY_LIMIT, size=count, dtype=np.int32)


def sort(keys):
    """Collective. Gives this PE's bucket, in order. The keys are from 0 up to KEY_LIMIT."""
    me, n = shmem.my_pe(), shmem.n_pes()
    # In order, each bucket's keys are one slice. NumPy sorts faster than it groups.
    keys = np.sort(keys)
    cuts = np.searchsorted(keys, (np.arange(n + 1) * KEY_LIMIT // n).astype(keys.dtype))

    # A symmetric array has one size everywhere: that of the fullest bucket.
    sizes = shmem.array(np.diff(cuts))
    shmem.sum_reduce(sizes, sizes)
    bucket, filled = shmem.empty(sizes.max(), keys.dtype), shmem.zeros(1, int)

    # Each PE starts with its own bucket, so that they do not all write to PE 0 at once.
    for pe in (*range(me, n), *range(me)):
        part = keys[cuts[pe] : cuts[pe + 1]]
        start = shmem.atomic_fetch_add(filled, part.size, pe)
        shmem.put_nbi(bucket[start : start + part.size], part, pe)
    shmem.barrier_all()

    result = np.sort(bucket[: sizes[me]])
    for array in (filled, bucket, sizes):
        shmem.free(array)
    return result


def bucket_sort(keys_per_pe):
    """Collective. Sort so many random keys from each PE."""
    return sort(random_keys(keys_per_pe, shmem.my_pe()))


def main():
    me, n, keys_per_pe = shmem.my_pe(), shmem.n_pes(), 20_000
    bucket = bucket_sort(keys_per_pe)

    size, joined = shmem.array(bucket.size), shmem.empty(n * keys_per_pe, bucket.dtype)
    start = shmem.zeros((), int)
    shmem.sum_exscan(start, size)
    shmem.put(joined[start : start + size], bucket, 0)
    shmem.barrier_all()
    if me == 0:
        expected = np.sort(np.concatenate([random_keys(keys_per_pe, pe) for pe in range(n)]))
        np.testing.assert_array_equal(joined, expected)
        print(f"{joined.size} keys, from {joined[0]} to {joined[-1]}, are in NumPy's order")


if __name__ == "__main__":
    main()
