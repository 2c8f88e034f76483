"""transpose and its plans, against NumPy."""

import ctypes
import itertools
import math
import mmap

import numpy as np
import pytest

from pyshmem import kernels, tensor
from pyshmem.errors import UsageError

PERMS = [(1, 0), (0, 2, 1), (1, 0, 2), (0, 2, 1, 3)]
LENGTHS = [0, 1, 1, 2, 3, 3, 4, 5, 8, 16, 17, 31, 64, 65, 130, 257]


def check(rng, shape, perm, dtype):
    """Also that no byte around ``out`` changes, wherever it starts."""
    size, start = math.prod(shape) * np.dtype(dtype).itemsize, int(rng.integers(1, 9)) * 8
    src = np.frombuffer(rng.bytes(size), dtype).reshape(shape)
    room = np.zeros(size + 160, np.uint8)
    out = room[start : start + size].view(dtype).reshape([shape[axis] for axis in perm])
    assert kernels.transpose(src, perm, out) is out
    assert np.array_equal(out, src.transpose(perm)), kernels.plan_transpose(shape, dtype, perm)
    assert not room[:start].any() and not room[start + size :].any()


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "u8"])
def test_random_shapes(dtype):
    rng = np.random.default_rng(1)
    for perm in PERMS * 60:
        shape = rng.choice(LENGTHS, len(perm)).tolist()
        if math.prod(shape) < 1 << 19:
            check(rng, shape, perm, dtype)


@pytest.mark.parametrize(
    ("shape", "perm", "dtype"),
    [
        ((2, 512, 1024), (0, 2, 1), "u4"),
        ((1031, 1021), (1, 0), "u1"),
        ((1024, 1030), (1, 0), "u2"),
        ((3, 2051, 1024), (0, 2, 1), "u8"),
        ((2048, 3000), (1, 0), "u4"),
        ((4099, 4500), (1, 0), "u1"),
        ((1500, 1024, 3), (1, 0, 2), "u4"),
        ((2, 300, 129, 67), (0, 2, 1, 3), "u4"),
        ((130, 131, 257), (1, 0, 2), "u4"),
        ((20, 120_001), (1, 0), "u8"),
        ((5, 3, 300_000), (1, 0, 2), "u4"),
        ((1_500_001, 3), (1, 0), "u4"),
        ((3, 1_500_001), (1, 0), "u4"),
    ],
)
def test_arrays_larger_than_the_caches(shape, perm, dtype):
    check(np.random.default_rng(2), shape, perm, dtype)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((40, 3, 5), "u4"), ((17, 7, 2), "u1"), ((3, 9, 11), "u1"), ((2, 5, 7), "u2"), ((2, 7, 99), "u8")],
)
def test_small_and_thin_matrices(shape, dtype):
    check(np.random.default_rng(5), shape, (0, 2, 1), dtype)


def test_nothing_past_the_source_is_read():
    """Cells of odd sizes move in wider pieces. Here the source lies between two pages that cannot be read."""
    page = mmap.PAGESIZE
    room = np.frombuffer(mmap.mmap(-1, 4 * page), np.uint8)
    room[:] = np.random.default_rng(6).integers(0, 256, room.size)
    for guard in (0, 3):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(room.ctypes.data + guard * page), page, 0) == 0
    for cell in (3, 5, 12, 33):
        size = 33 * 7 * cell
        for src in (room[page:][:size].reshape(33, 7, cell), room[: 3 * page][-size:].reshape(33, 7, cell)):
            for view in (src, src[::-1], src[:, ::-1], np.broadcast_to(src[-1], src.shape)):
                np.testing.assert_array_equal(kernels.transpose(view, (1, 0, 2)), view.transpose(1, 0, 2))


@pytest.mark.parametrize("dtype", ["u1", "u4"])
def test_any_layout(dtype):
    rng = np.random.default_rng(3)

    def view_of_shape(shape):
        order, steps = rng.permutation(len(shape)), rng.choice([1, 1, 1, 1, -1, 2], len(shape))
        room = rng.integers(0, 255, [shape[axis] * abs(steps[axis]) + rng.integers(2) for axis in order], dtype)
        view = room.transpose(np.argsort(order))[tuple(slice(None, None, step) for step in steps)]
        return view[tuple(map(slice, shape))]

    for perm in [*PERMS * 60, *(tuple(rng.permutation(ndim)) for ndim in (3, 4, 5, 6) * 20)]:
        shape = rng.permutation([*rng.choice([1, 3, 20, 70], 2), *rng.integers(1, 5, len(perm) - 2)])
        src, out = view_of_shape(shape), view_of_shape(shape[list(perm)])
        result = kernels.transpose(src, perm)
        assert result.flags.c_contiguous and result.flags.owndata
        np.testing.assert_array_equal(result, src.transpose(perm), strict=True)
        np.testing.assert_array_equal(kernels.transpose(src, perm, out), result)


@pytest.mark.parametrize("dtype", ["bool", "float8_e5m2", "bfloat16", ">f4", "complex64", "datetime64[s]", "S2"])
def test_any_plain_dtype_and_form_of_perm(dtype):
    src = np.arange(24).reshape(2, 3, 4).astype(dtype)
    for perm in ([0, 2, 1], np.int32([0, 2, 1]), np.int64([1, 2, 0])[::-1], tuple(np.int8([0, 2, 1]))):
        result = kernels.transpose(src, perm)
        assert (result.dtype, result.shape) == (src.dtype, (2, 4, 3))
        assert result.tobytes() == src.transpose(0, 2, 1).tobytes()


def test_plans():
    plan = kernels.plan_transpose((8, 100, 200), "float32", np.int32([0, 2, 1]))
    assert (plan.out_shape, plan.tiling) == ((8, 200, 100), "elements")
    assert (plan.batches, plan.rows, plan.columns, plan.cell_bytes) == (8, 100, 200, 4)
    assert plan.block[0] * 4 == plan.vector_bytes
    assert plan.key == kernels.plan_transpose((100, 200), np.int32, (1, 0)).key
    assert plan.key != kernels.plan_transpose((100, 200), np.int16, (1, 0)).key
    assert plan.key in str(plan) and "(8, 100, 200) by (0, 2, 1) -> (8, 200, 100)" in str(plan)

    three = kernels.plan_transpose((50, 60, 3), "float32", (1, 0, 2))
    four = kernels.plan_transpose((2, 50, 60, 3), "float32", (0, 2, 1, 3))
    assert (three.tiling, three.cell_bytes, three.key, three.tile) == ("rows", 12, four.key, four.tile)
    assert four.tiling == "rows"
    assert kernels.plan_transpose((0, 5), "int8", (1, 0)).batches == 0


@pytest.mark.parametrize("shape", [(), (5,), (3, 4), (2, 3, 4), (2, 1, 3, 4), (2, 0, 3, 4), (2, 3, 4, 5, 6)])
def test_every_permutation_on_the_host(shape):
    src = np.arange(math.prod(shape), dtype="u4").reshape(shape)
    for perm in itertools.permutations(range(len(shape))):
        expected = src.transpose(perm)
        result = kernels.transpose(src, perm)
        assert result.flags.c_contiguous and not np.shares_memory(result, src)
        np.testing.assert_array_equal(result, expected, strict=True)
        out = np.zeros_like(expected, order="F")
        assert kernels.transpose(src, perm, out) is out and np.array_equal(out, expected)


def test_merged_axes_reach_the_devices_kernels_but_not_on_the_chip():
    plan = kernels.plan_transpose((2, 8, 100, 64), "float32", (0, 1, 3, 2))
    assert (plan.out_shape, plan.batches, plan.rows, plan.columns) == ((2, 8, 64, 100), 16, 100, 64)
    assert plan.key == kernels.plan_transpose((16, 100, 64), "float32", (0, 2, 1)).key
    assert kernels.plan_transpose((2, 3, 4, 5, 6), "float32", (4, 3, 2, 1, 0)).batches == 60
    with tensor.scope():
        on_chip, host = tensor.empty((2, 2, 4, 4), "float32", "ub"), np.zeros((2, 2, 4, 4), "float32")
        for src, out in ((on_chip, None), (host, on_chip)):
            with pytest.raises(UsageError, match=r"on the chip .* use one of \(1, 0\), \(0, 2, 1\)"):
                kernels.transpose(src, (0, 1, 3, 2), out)


def test_other_libraries_arrays():
    class Foreign:
        def __init__(self, array):
            self.__dlpack__ = array.__dlpack__

    src, result = np.float32([[-2, 0, 3], [4, -5, 6]]), np.zeros((2, 3), "float32")
    out = Foreign(result)
    for kernel, arguments, expected in [
        (kernels.sign, [Foreign(src)], np.sign(src)),
        (kernels.power, [Foreign(src), 2], src * src),
        (kernels.transpose, [Foreign(src.T), (1, 0)], src),
        (kernels.transpose, [Foreign(-src), (0, 1)], -src),
    ]:
        assert kernel(*arguments, out) is out and np.array_equal(result, expected)
