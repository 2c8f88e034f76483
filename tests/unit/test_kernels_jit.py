"""The kernels inside @njit."""

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError

import pyshmem.kernels.jit  # noqa: F401
from pyshmem import kernels
from pyshmem.errors import UsageError
from pyshmem.kernels import PowerAlgo

X = np.random.default_rng(0).uniform(-2, 2, (3, 20, 37)).astype(np.float32)


def elementwise(x, out):
    size = np.abs(x)
    kernels.sign(x, out, count=100)
    return (
        out,
        kernels.sign(x[:, ::2]),
        kernels.power(size, x),
        kernels.power(x, 2, count=7),
        kernels.power(1.5, x, out=size, algo=PowerAlgo.DOUBLE_FLOAT_TECH),
    )


def transposes(x, perm):
    return (
        kernels.transpose(x, (0, 2, 1)),
        kernels.transpose(x, perm),
        kernels.transpose(x[0], [1, 0]),
        kernels.transpose(x.reshape(3, 4, 5, 37), (0, 2, 1, 3)),
        kernels.transpose(x[1].T, (1, 0), out=np.empty((20, 37), x.dtype)),
    )


@pytest.mark.parametrize(("function", "second"), [(elementwise, np.full_like(X, 7)), (transposes, np.int32([1, 0, 2]))])
def test_same_results_as_from_python(function, second):
    for compiled, plain in zip(numba.njit(function)(X, second.copy()), function(X, second.copy()), strict=True):
        np.testing.assert_array_equal(compiled, plain, strict=True)


@pytest.mark.parametrize("nogil", [False, True])
def test_same_errors_as_from_python(nogil):
    @numba.njit(nogil=nogil)
    def run(x, perm, out, count):
        kernels.sign(x, out, count)
        kernels.transpose(x, perm, out)

    x = np.ones((4, 4), np.float32)
    for perm, out, count, message in [
        ((1, 0), np.zeros_like(x), 17, "count is 17, but src has 16"),
        ((1, 0), np.zeros_like(x), -1, "count is -1"),
        ((0, 1), np.zeros_like(x), 0, r"perm \(0, 1\) is not supported"),
        ((1, 0), np.zeros((2, 8), np.float32), 0, r"out has shape \(2, 8\)"),
        ((1, 0), x, 0, "out overlaps src"),
    ]:
        before = out.copy()
        with pytest.raises(UsageError, match=message):
            run(x, perm, out, count)
        np.testing.assert_array_equal(out, before)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, y: kernels.sign(x, y), "must be a writeable array of float32"),
        (lambda x, y: kernels.power(y, 2), "is float64, but must be one of"),
        (lambda x, y: kernels.power(x, y), "a real number or an array of float32"),
        (lambda x, y: kernels.transpose(x, (1.0, 0.0)), "must be a tuple, a list"),
    ],
)
def test_wrong_types_do_not_compile(function, message):
    with pytest.raises(TypingError, match=message):
        numba.njit(function)(X, X.astype(np.float64))
