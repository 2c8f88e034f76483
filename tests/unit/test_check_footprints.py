"""Footprints against the bytes that NumPy really changes."""

import numpy as np

from pyshmem.check.footprints import leading, overlap, scattered, shared_runs

SIZE = 2 * 3 * 4 * 5 * 8


def random_footprint(random):
    """A footprint, and a mask of its bytes."""
    memory = np.zeros(SIZE, np.uint8)
    items = memory.view(random.choice(["u1", "u2", "u8"]))
    if random.random() < 0.2:
        chosen = random.integers(items.size, size=4)
        items[chosen] = np.iinfo(items.dtype).max
        return scattered(chosen * items.itemsize, items.itemsize), memory != 0
    view = items.reshape(4, 5, -1).transpose(random.permutation(3))
    view = view[tuple(slice(random.integers(n), None, random.choice([1, 1, 2, 3, -1, -2])) for n in view.shape)]
    count = int(random.choice([view.size, random.integers(1, view.size + 1)]))
    view.flat[:count] = np.iinfo(items.dtype).max
    offset = view.ctypes.data - memory.ctypes.data
    return leading(offset, view.itemsize, view.shape, view.strides, count), memory != 0


def test_footprints_cover_and_share_exactly_the_right_bytes():
    random, meetings = np.random.default_rng(1), 0
    for _ in range(1000):
        (a, a_bytes), (b, b_bytes) = random_footprint(random), random_footprint(random)
        filled, shared = np.zeros((2, SIZE), bool)
        a.fill(filled, 0, True)
        for start, stop in zip(*shared_runs(a, b), strict=True):
            shared[start:stop] = True
        assert (filled == a_bytes).all()
        assert (shared == a_bytes & b_bytes).all()
        assert overlap(a, b) == overlap(b, a) == shared.any()
        meetings += overlap(a, b)
    assert 100 < meetings < 900
