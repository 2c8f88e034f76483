"""What the kernels refuse, the chip's rules, and the race checker's hook."""

import numpy as np
import pytest

from pyshmem import kernels, tensor
from pyshmem.core import state
from pyshmem.core.direct import Direct
from pyshmem.core.observer import Observer
from pyshmem.core.route import Route
from pyshmem.errors import UsageError
from pyshmem.kernels import plan_transpose, power, sign, transpose

X = np.arange(-8, 8, dtype=np.float32).reshape(4, 4)
REFUSED = {
    UsageError: [
        (lambda out: sign(X.astype("uint8"), out), "src is uint8, but must be one of float, half, .* tensor.cast"),
        (lambda out: sign(X.astype(">f4"), out), "src is >f4"),
        (lambda out: sign(X.astype("float64"), out), "out is float, but the result is float64"),
        (lambda out: sign(X[:2], out), r"out has shape \(4, 4\), but src has shape \(2, 4\)"),
        (lambda out: sign(X, np.broadcast_to(out, out.shape)), "out is read-only"),
        (lambda out: sign(out[:3], out[1:]), "out overlaps src"),
        (lambda out: sign(out.T, out), "out overlaps src"),
        (lambda out: sign(out[::-1], out), "out overlaps src"),
        (lambda out: sign(X, out, 17), "count is 17, but src has 16 elements; use 0 to 16"),
        (lambda out: sign(X, out[:1], 5), "count is 5, but out has 4 elements"),
        (lambda out: sign(X, out, -1), "count is -1"),
        (lambda out: sign(X, out, 1 << 70), f"count is {1 << 70}"),
        (lambda out: power(X.astype("float64"), 2, out), "base is float64, but must be one of"),
        (lambda out: power(X, X.astype("float16"), out), "must have one dtype"),
        (lambda out: power(X, X[0], out), r"exponent has shape \(4,\), but base has shape \(4, 4\)"),
        (lambda out: power(X[:3], out[:3], out[1:]), "out overlaps exponent"),
        (lambda out: power(X, 1e39, out), r"exponent is 1e\+39, but the array is float"),
        (lambda out: power(10**400, X, out), "base is too large"),
        (lambda out: power(X.astype("int32"), 0.5, out.view("int32")), "exponent is 0.5, .* a whole number"),
        (lambda out: power(X.astype("int32"), np.nan, out.view("int32")), "exponent is nan"),
        (lambda out: power(-1, X.astype("int32").view("uint32"), out.view("uint32")), "base is -1, .* 0 to 4294967295"),
        (lambda out: transpose(X, (1, 1), out), "no permutation; name each axis from 0 to 1"),
        (lambda out: transpose(X, (1 << 70, 0), out), "no permutation"),
        (lambda out: transpose(X, range(9), out), "has 9 axes"),
        (lambda out: transpose(X[None], (2, 1, 0), out[None]), r"the result has shape \(4, 4, 1\)"),
        (lambda out: transpose(out, (0, 1), out), "out overlaps src"),
        (lambda out: transpose(X, (0, 2, 1), out), "has 3 axes, but the array has 2"),
        (lambda out: transpose(X[:2], (1, 0), out), r"the result has shape \(4, 2\)"),
        (lambda out: transpose(out, (1, 0), out), "out overlaps src"),
        (lambda out: transpose(X.view("int32"), (1, 0), out), "out is float, but the result is int32"),
        (lambda out: transpose(X.astype(object), (1, 0), out), "object is not supported"),
        (lambda out: transpose(X.astype(complex), (1, 0), out), "1, 2, 4 or 8 bytes"),
        (lambda out: plan_transpose((4, -1), "int8", (1, 0)), "no array has shape"),
        (lambda out: plan_transpose((1 << 40, 1 << 40), "int8", (1, 0)), "no array has shape"),
    ],
    TypeError: [
        (lambda out: sign(X.tolist(), out), "src must be a NumPy array, not list"),
        (lambda out: sign(X, [0]), "out must be a NumPy array"),
        (lambda out: sign(X, out, 2.0), "count must be an integer"),
        (lambda out: sign(X, out, tmp=768), "tmp must be a NumPy array"),
        (lambda out: power(2, 3, out), "base or exponent must be a NumPy array"),
        (lambda out: power(X, "2", out), "exponent must be a NumPy array or a real number, not str"),
        (lambda out: power(1j, X, out), "not complex"),
        (lambda out: power(X, 2, out, algo="fast"), "use PowerAlgo.INTRINSIC or"),
        (lambda out: transpose(X, None, out), "perm must be a sequence"),
        (lambda out: transpose(X, np.array([1.0, 0.0]), out), "each axis in perm must be an integer"),
        (lambda out: plan_transpose(4, "int8", (1, 0)), "shape must be a sequence"),
    ],
}


@pytest.mark.parametrize(("error", "call", "message"), [(error, *case) for error in REFUSED for case in REFUSED[error]])
def test_a_refused_call_writes_nothing(error, call, message):
    out = X + 0.5
    with pytest.raises(error, match=message):
        call(out)
    np.testing.assert_array_equal(out, X + 0.5)


def test_the_chips_rules_apply_to_tensors():
    with tensor.scope():
        x, out = (tensor.empty((4, 4), "float32", "ub") for _ in range(2))
        tensor.copy(x, X)
        out[:] = 5
        for call, message in [
            (lambda: sign(x, x), "out overlaps the source"),
            (lambda: sign(X, out), "the source is in gm"),
            (lambda: power(X, x, np.empty_like(X)), "source 1 is in gm"),
            (lambda: sign(np.asarray(memoryview(x))[1:], out[:3]), "16 bytes past"),
            (lambda: power(x, 2, out, tmp=tensor.empty(768, "uint8", "ub")), "at least 2048"),
        ]:
            with pytest.raises(UsageError, match=message):
                call()
        assert (out == 5).all()
        np.testing.assert_array_equal(sign(x, out, tmp=tensor.empty(768, "uint8", "ub")), np.sign(X))
        np.testing.assert_array_equal(power(x, 2, out), X * X)
        np.testing.assert_array_equal(transpose(x, (1, 0), out), X.T)
    for call in (lambda: sign(x), lambda: transpose(x, (1, 0))):
        with pytest.raises(UsageError, match="was freed"):
            call()


def test_a_full_ub_leaves_no_scratch():
    with tensor.scope():
        x, out = (tensor.empty((128 << 10) - 512, "int8", "ub") for _ in range(2))
        sign(x, out)
        with pytest.raises(UsageError, match="needs 2048 bytes of scratch, but only 1024"):
            power(x, 2, out)


def test_accesses_are_noted():
    notes = []

    class Log(Observer):
        def used(self, array, write, count):
            notes.append((id(array), write, count))

    a, b, out = (X.copy() for _ in range(3))
    transport = Direct()
    state.connect(Route(transport), transport, Log())
    try:
        kernels.power(a, b, out, 5)
        kernels.transpose(a, (1, 0), out)
        with pytest.raises(UsageError):
            kernels.sign(a, out, 99)
    finally:
        state.detach()
    expected = [(a, False, 5), (b, False, 5), (out, True, 5), (a, False, None), (out, True, None)]
    assert notes == [(id(array), write, count) for array, write, count in expected]
