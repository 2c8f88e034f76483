"""Sort keys that are spread over the PEs, so that PE 0 ends with the smallest and the last PE with the largest.

    pyshmem run -n 4 examples/bucket_sort.py

Each PE owns one range of values, its bucket. Every PE sorts its own keys and notes where each bucket's begin. The
owners then fetch their slices, and the PEs that hold them take no part.
"""

import functools

import numpy as np

from pyshmem import shmem

KEY_LIMIT = 2**30


def random_keys(count, pe):
    return np.random.default_rng(pe).integers(KEY_LIMIT, size=count, dtype=np.int32)


@functools.cache
def bounds(n_pes, dtype):
    return (np.arange(n_pes + 1) * KEY_LIMIT // n_pes).astype(dtype)


def sort(keys):
    """Collective. Gives this PE's bucket, in order. Each PE gives as many keys, from 0 up to KEY_LIMIT."""
    me, n = shmem.my_pe(), shmem.n_pes()
    # Each allocation is a barrier, so the keys and every PE's cuts share one.
    shared = shmem.empty(len(keys) + (n + 1) ** 2, keys.dtype)
    ordered, cuts = shared[: len(keys)], shared[len(keys) :].reshape(n + 1, n + 1)
    # In order, each bucket's keys are one slice. NumPy sorts faster than it groups.
    ordered[:] = keys
    ordered.sort()
    cuts[n] = ordered.searchsorted(bounds(n, keys.dtype))
    # Whoever has a PE's cuts knows that its keys are ready.
    shmem.fcollect(cuts[:n], cuts[n])

    starts, stops = cuts[:n, me].tolist(), cuts[:n, me + 1].tolist()
    bucket, filled = np.empty(sum(stops) - sum(starts), keys.dtype), 0
    for pe, (start, stop) in enumerate(zip(starts, stops, strict=True)):
        shmem.get(bucket[filled : filled + stop - start], ordered[start:stop], pe)
        filled += stop - start
    shmem.free(shared)
    bucket.sort()
    return bucket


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
